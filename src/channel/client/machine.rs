//! The client's public face. Each method passes its work to the part that owns it.

use core::{fmt, mem};
use std::{boxed::Box, time::Instant};

use bytes::Buf;

use super::{
    ClientSettings, ConnectionError, Consumer, ConsumerSettings, Endpoint, Error, Event, IfNoQueue,
    Producer, ProducerSettings, Readiness, RequestId, Session, SessionSettings, Topology,
    agenda::Step,
    connection::Connection,
    consuming::{Consumers, Scope},
    link::Link,
    patience::Progress,
    producing::Sending,
    session::{Context, SessionState},
    sessions::Sessions,
};
use crate::{
    Encode, Packet, SimpleString, Storage, Version,
    large::Chunk,
    message::{Headers, Message},
    packet::BindingQuery,
    types::{MessageId, RoutingType},
};

/// The client's end of a connection.
///
/// Its methods never wait. Each queues bytes or events, and you move them in a loop:
///
/// 1. Write the [`output`](Self::output) to the socket, and call [`handle_written`](Self::handle_written).
/// 2. Pass what you read to [`handle_input`](Self::handle_input), or call
///    [`handle_disconnect`](Self::handle_disconnect).
/// 3. Call [`handle_timeout`](Self::handle_timeout) after either, and by the time that
///    [`poll_timeout`](Self::poll_timeout) gives.
/// 4. Drain [`poll_event`](Self::poll_event), and send while a producer is [ready](Self::readiness).
///
/// Every send and call that returns an id gets exactly one outcome, however the connection ends.
///
/// ```
/// use artemis_core_codec::{channel::client::*, message::MessageBuilder};
/// use std::time::Instant;
/// # use artemis_core_codec::{ChannelId, Encode, Version, packet::*};
/// # let mut from_broker = Vec::new();
/// # ConnectResponse::new(true).encode(ChannelId::CONTROL, None, &mut from_broker)?;
/// # CreateSessionResponse::new(Version::LATEST).encode(ChannelId::CONTROL, None, &mut from_broker)?;
///
/// let now = Instant::now();
/// let mut client = Client::new(ClientSettings::new(), now);
/// let session = client.open_session(SessionSettings::new(), now)?;
/// assert!(client.output().starts_with(b"ARTEMIS"));
///
/// client.handle_input(&from_broker, now);
/// assert_eq!(client.poll_event(), Some(Event::SessionOpened(session)));
///
/// let producer = client.create_producer(session, ProducerSettings::new())?;
/// let id = client.send(producer, &MessageBuilder::new().address("orders").text("tea"), now)?;
/// assert_eq!(client.poll_event(), Some(Event::Blocked(session, "orders".into())));
///
/// // The connection drops before any credit has come.
/// client.handle_disconnect(now);
/// let result = Err(Error::Connection(ConnectionError::Lost));
/// assert_eq!(client.poll_event(), Some(Event::Settled { id, producer, result }));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Client {
    link: Link,
    phase: Phase,
    sessions: Sessions,
    topology: Topology,
    /// Whether `poll_event` has stopped short to let a ping out.
    yielded: bool,
}

enum Phase {
    Connected(Box<Connection>),
    Interrupted(ConnectionError),
    Failed(ConnectionError),
}

/// Driving.
impl Client {
    /// A client for a socket that was connected at `now`. Its handshake is in the output.
    pub fn new(settings: ClientSettings, now: Instant) -> Self {
        let mut client = Self {
            link: Link::new(settings, now),
            phase: Phase::Interrupted(ConnectionError::Lost),
            sessions: Sessions::default(),
            topology: Topology::default(),
            yielded: false,
        };
        client.connect();
        client
    }

    /// The version in force, once a session has been opened on this connection.
    pub fn version(&self) -> Option<Version> {
        if let Phase::Connected(it) = &self.phase { it.control.version() } else { None }
    }

    /// The broker's cluster, and the backup to reconnect to.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// Says where the socket leads, right after [`new`](Self::new) or
    /// [`reconnect`](Self::reconnect), once for each name that it has. In a cluster, nothing else
    /// tells which node the client has reached.
    pub fn handle_dialled(&mut self, endpoint: Endpoint) {
        self.topology.handle_dialled(endpoint);
    }

    /// The bytes to write to the broker. Report each write to [`handle_written`](Self::handle_written).
    #[inline]
    pub fn output(&self) -> &[u8] {
        &self.link.output
    }

    /// The first `count` bytes of the [output](Self::output) have been written.
    #[inline]
    pub fn handle_written(&mut self, count: usize) {
        // A failure may have emptied the output while the write was under way.
        self.link.output.advance(count.min(self.link.output.len()));
        if let Phase::Connected(connection) = &mut self.phase {
            connection.progress.handle_written(count);
        }
        if let Some(ready) = self.sessions.poll_ready(&mut self.link) {
            self.link.emit(ready);
        }
    }

    /// Takes bytes from the broker, however they were split or joined.
    pub fn handle_input(&mut self, bytes: &[u8], now: Instant) {
        self.drive(now, |it, link, sessions, topology| {
            it.handle_input(link, sessions, topology, bytes)
        });
    }

    /// The socket has closed or failed.
    pub fn handle_disconnect(&mut self, now: Instant) {
        self.drive(now, |_, _, _, _| Err(ConnectionError::Lost));
    }

    /// The next thing that happened. Drain these after each input and output.
    ///
    /// A consumer's credit goes back as you take its messages. If you work through them for so long
    /// that a ping falls due, this gives `None` once, to let you write.
    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        let Self { link, sessions, .. } = self;
        if let Some(event) = link.events.pop_front().or_else(|| sessions.poll_ready(link)) {
            return Some(event);
        }
        let ping_is_due = matches!(&self.phase, Phase::Connected(it) if it.ping_is_due(link));
        if sessions.has_news() && !mem::replace(&mut self.yielded, ping_is_due) && ping_is_due {
            return None;
        }
        sessions.poll_news(link).or_else(|| link.events.pop_front())
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next. Any other call can change it.
    #[inline]
    pub fn poll_timeout(&self) -> Option<Instant> {
        let own =
            if let Phase::Connected(it) = &self.phase { it.deadline(&self.link) } else { None };
        own.into_iter().chain(self.sessions.deadline()).min()
    }

    /// Pings, writes merged acknowledgements, and acts on the deadlines that have passed. Calling
    /// it early does no harm.
    ///
    /// Pass in any input that is waiting first, since it may hold the reply that is overdue.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.drive(now, |it, link, sessions, topology| it.handle_timeout(link, sessions, topology));
        if let Phase::Interrupted(_) = self.phase {
            // No reply is awaited now, so this only clears timers.
            drop(self.sessions.handle_timeout(&mut self.link, &Progress::new(now)));
        }
    }

    /// Starts over on a new socket, after [`Event::Interrupted`]. For each session that was kept,
    /// [`Event::Resumed`] or [`Event::SessionClosed`] follows.
    ///
    /// The socket may lead to any broker. Unsettled messages are sent again only if that is the
    /// same node or its backup, and are otherwise in doubt.
    ///
    /// # Errors
    /// If the client has failed for good, or is still connected.
    pub fn reconnect(&mut self, now: Instant) -> Result<(), Error> {
        self.check_alive()?;
        let Phase::Interrupted(_) = self.phase else { return Err(Error::NotReady) };
        self.link.now = now;
        self.connect();
        Ok(())
    }

    /// Gives up, connected or not. Everything pending fails, and [`Event::Failed`] comes last.
    pub fn abandon(&mut self) {
        match &self.phase {
            Phase::Connected(_) => self.disconnect(ConnectionError::Lost, false),
            Phase::Interrupted(error) => self.disconnect(error.clone(), false),
            Phase::Failed(_) => {}
        }
    }

    fn connect(&mut self) {
        self.topology.handle_connect();
        match Connection::start(&mut self.link, &self.sessions, &self.topology) {
            Ok(connection) => self.phase = Phase::Connected(Box::new(connection)),
            Err(error) => self.disconnect(error, false),
        }
    }

    #[inline]
    fn drive(
        &mut self,
        now: Instant,
        action: impl FnOnce(
            &mut Connection,
            &mut Link,
            &mut Sessions,
            &mut Topology,
        ) -> Result<(), ConnectionError>,
    ) {
        self.link.now = now;
        if let Phase::Connected(connection) = &mut self.phase
            && let Err(error) =
                action(connection, &mut self.link, &mut self.sessions, &mut self.topology)
        {
            let may_recover = error.is_transient();
            self.disconnect(error, may_recover);
        }
    }

    #[cold]
    fn disconnect(&mut self, error: ConnectionError, may_recover: bool) {
        let (place, mut recovers) = (self.topology.place(), false);
        for channel in self.sessions.channels() {
            self.sessions.with(&mut self.link, channel, |session, link| {
                if may_recover && session.recovers() {
                    recovers = true;
                    session.handle_cut(link, &error, &place);
                } else {
                    session.end(link, Err(error.clone().into()));
                }
            });
        }
        self.link.output.clear();
        self.link.temporary_queues.handle_cut();
        let (phase, event) = match recovers {
            true => (Phase::Interrupted(error.clone()), Event::Interrupted(error)),
            false => (Phase::Failed(error.clone()), Event::Failed(error)),
        };
        self.phase = phase;
        self.link.emit(event);
    }
}

/// Sessions and calls.
impl Client {
    /// Opens a session, at older versions if the broker refuses newer ones.
    /// [`Event::SessionOpened`] or [`Event::SessionClosed`] follows.
    ///
    /// # Errors
    /// If the connection has failed.
    pub fn open_session(
        &mut self,
        settings: SessionSettings,
        now: Instant,
    ) -> Result<Session, Error> {
        self.check_alive()?;
        let channel = self.sessions.insert(&mut self.link, &settings);
        self.drive(now, |connection, link, sessions, topology| {
            connection.control.enqueue(channel);
            connection.control.advance(link, sessions, topology)
        });
        Ok(Session(channel))
    }

    /// Closes a session, and rolls back its transaction. What has been sent is settled first; what
    /// lacks credit or chunks fails with [`Error::Closed`]. [`Event::SessionClosed`] follows.
    ///
    /// # Errors
    /// If the session is not open.
    pub fn close_session(&mut self, session: Session, now: Instant) -> Result<(), Error> {
        self.with_session(session, now, |state, link| {
            state.close(link);
            Ok(())
        })
    }

    /// Sends a request about queues, addresses, metadata or transactions. [`Event::Replied`]
    /// follows. Any number of calls may be open at once, and they take effect in order.
    ///
    /// # Errors
    /// If the session is not open, or the packet is no such request or too new for the broker.
    pub fn call(
        &mut self,
        session: Session,
        request: impl Into<Packet>,
        now: Instant,
    ) -> Result<RequestId, Error> {
        self.with_session(session, now, |state, link| state.call(link, request.into()))
    }

    /// Does for `address` what a send would do first: finds or creates a queue, or a topic if
    /// `routing` is multicast. [`Event::Replied`] follows.
    ///
    /// # Errors
    /// If the session is not open.
    pub fn check_address(
        &mut self,
        session: Session,
        address: SimpleString,
        routing: Option<RoutingType>,
        if_no_queue: IfNoQueue,
        now: Instant,
    ) -> Result<RequestId, Error> {
        self.with_session(session, now, |state, link| {
            state.parts(link).0.fit(BindingQuery::new(address.clone()).into())?;
            let id = link.next_request();
            state.enqueue(Step::CheckAddress(id, address, routing, if_no_queue));
            Ok(id)
        })
    }

    /// Sends a packet that has no reply: [`StartSession`](crate::packet::StartSession),
    /// [`Expire`](crate::packet::Expire) or [`ForceDelivery`](crate::packet::ForceDelivery).
    ///
    /// # Errors
    /// If the packet is another, or what it names is closed or not held.
    pub fn one_way(&mut self, session: Session, packet: impl Into<Packet>) -> Result<(), Error> {
        self.with_session(session, self.link.now, |state, link| {
            let (mut cx, _, consumers) = state.parts(link);
            match packet.into() {
                Packet::StartSession(_) => state.enqueue(Step::Start),
                Packet::Expire(request) => consumers.expire(&mut cx, &request)?,
                Packet::ForceDelivery(request) => consumers.force_delivery(&mut cx, &request)?,
                other => return Err(Error::WrongPacket(other.packet_type())),
            }
            Ok(())
        })
    }

    #[inline]
    fn check_alive(&self) -> Result<(), Error> {
        if let Phase::Failed(error) = &self.phase { Err(error.clone().into()) } else { Ok(()) }
    }

    #[inline]
    fn with_session<T>(
        &mut self,
        session: Session,
        now: Instant,
        action: impl FnOnce(&mut SessionState, &mut Link) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.check_alive()?;
        self.link.now = now;
        let result = self.sessions.with(&mut self.link, session.0, |state, link| {
            state.check_usable()?;
            action(state, link)
        });
        result.unwrap_or(Err(Error::Closed))
    }

    #[inline]
    fn with_parts<T>(
        &mut self,
        session: Session,
        now: Instant,
        action: impl FnOnce(&mut Context, &mut Sending, &mut Consumers) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.with_session(session, now, |state, link| {
            let (mut cx, sending, consumers) = state.parts(link);
            action(&mut cx, sending, consumers)
        })
    }
}

/// Sending. These fail if the session or the producer is closed.
impl Client {
    /// Creates a producer, which is ready at once.
    pub fn create_producer(
        &mut self,
        session: Session,
        settings: ProducerSettings,
    ) -> Result<Producer, Error> {
        let id =
            self.with_parts(session, self.link.now, |cx, sending, _| sending.create(cx, settings))?;
        Ok(Producer(session, id))
    }

    /// What the producer can take now.
    #[inline]
    pub fn readiness(&self, Producer(session, id): Producer) -> Result<Readiness, Error> {
        self.check_alive()?;
        let state = self.sessions.get(session.0).ok_or(Error::Closed)?;
        state.check_usable()?;
        state.readiness(&self.link, id)
    }

    /// As [`readiness`](Self::readiness). If it is busy, [`Event::Ready`] follows once it isn't.
    pub fn poll_ready(&mut self, producer: Producer) -> Result<Readiness, Error> {
        let readiness = self.readiness(producer)?;
        if readiness == Readiness::Busy {
            self.with_parts(producer.0, self.link.now, |_, sending, _| {
                sending.watch(producer.1);
                Ok(())
            })?;
        }
        Ok(readiness)
    }

    /// Sends a message of any size. [`Event::Settled`] follows.
    ///
    /// If it can't all go at once, the client holds it and the producer is busy until it has gone
    /// or failed. Producers for other addresses carry on.
    ///
    /// # Errors
    /// If the producer is not [`Readiness::Ready`], or the message is unfit. Nothing follows then.
    #[inline]
    pub fn send<B: Storage>(
        &mut self,
        producer: Producer,
        message: &Message<B>,
        now: Instant,
    ) -> Result<RequestId, Error> {
        self.when(Readiness::Ready, producer, now, |cx, sending| {
            sending.send(cx, producer.1, message.borrowed())
        })
    }

    /// Starts a message whose body follows through [`send_chunk`](Self::send_chunk), in constant
    /// memory. A session writes one large message at a time, and the others wait their turn.
    /// [`Event::Settled`] follows the last chunk, or ends the upload early with an error.
    ///
    /// # Errors
    /// As [`send`](Self::send).
    pub fn start_upload<B: Storage>(
        &mut self,
        producer: Producer,
        headers: &Headers<B>,
        now: Instant,
    ) -> Result<RequestId, Error> {
        self.when(Readiness::Ready, producer, now, |cx, sending| {
            sending.start_upload(cx, producer.1, headers.borrowed())
        })
    }

    /// Sends the next chunk from a [`Splitter`](crate::large::Splitter), or from a delivery.
    ///
    /// # Errors
    /// If the producer is not at [`Readiness::WantsChunk`].
    pub fn send_chunk(
        &mut self,
        producer: Producer,
        chunk: Chunk<'_>,
        now: Instant,
    ) -> Result<(), Error> {
        self.when(Readiness::WantsChunk, producer, now, |cx, sending| {
            sending.send_chunk(cx, producer.1, chunk)
        })
    }

    /// Withdraws the message that the producer holds, or its unfinished upload, if it has either.
    /// That send fails with [`Error::Cancelled`].
    pub fn cancel(&mut self, Producer(session, id): Producer, now: Instant) -> Result<(), Error> {
        self.with_parts(session, now, |cx, sending, _| sending.cancel(cx, id))
    }

    /// [Cancels](Self::cancel) and closes a producer. What it has sent is still settled.
    pub fn close_producer(
        &mut self,
        Producer(session, id): Producer,
        now: Instant,
    ) -> Result<(), Error> {
        self.with_parts(session, now, |cx, sending, _| sending.remove(cx, id))
    }

    #[inline]
    fn when<T>(
        &mut self,
        needed: Readiness,
        Producer(session, id): Producer,
        now: Instant,
        action: impl FnOnce(&mut Context, &mut Sending) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.with_session(session, now, |state, link| {
            let readiness = state.readiness(link, id)?;
            let (mut cx, sending, _) = state.parts(link);
            if readiness == Readiness::Busy {
                sending.watch(id);
            }
            if readiness == needed { action(&mut cx, sending) } else { Err(Error::NotReady) }
        })
    }
}

/// Receiving. These fail if the session or the consumer is closed.
impl Client {
    /// Starts consuming from `queue`. [`Event::ConsumerOpened`] or [`Event::ConsumerClosed`] follows.
    pub fn create_consumer(
        &mut self,
        session: Session,
        queue: SimpleString,
        settings: ConsumerSettings,
        now: Instant,
    ) -> Result<Consumer, Error> {
        self.with_session(session, now, |state, link| {
            let (cx, _, consumers) = state.parts(link);
            let id = consumers.plan(&cx, queue, settings)?;
            state.enqueue(Step::OpenConsumer(id));
            Ok(Consumer(session, id))
        })
    }

    /// Keeps a consumer's messages out of [`poll_event`](Self::poll_event), or lets them in again.
    /// At most its window arrives meanwhile.
    pub fn set_paused(
        &mut self,
        Consumer(session, id): Consumer,
        paused: bool,
    ) -> Result<(), Error> {
        self.with_parts(session, self.link.now, |cx, _, consumers| {
            consumers.set_paused(cx, id, paused)
        })
    }

    /// Takes the consumer's next message, chunk, marker or [`Event::Voided`], paused or not. If there
    /// is none, a consumer with a window of 0 asks for one, and a paused one will report
    /// [`Event::Readable`].
    #[inline]
    pub fn receive(&mut self, Consumer(session, id): Consumer) -> Result<Option<Event>, Error> {
        self.with_session(session, self.link.now, |state, link| {
            let attentive = state.is_attentive();
            let (mut cx, _, consumers) = state.parts(link);
            consumers.receive(&mut cx, id, attentive)
        })
    }

    /// Acknowledges a message and all that the consumer took before it. [`Event::Replied`] follows,
    /// as its [`AckMode`](super::AckMode) says.
    ///
    /// # Errors
    /// [`Error::NotHeld`] if the message has been acknowledged or voided.
    #[inline]
    pub fn acknowledge(
        &mut self,
        Consumer(session, id): Consumer,
        message: MessageId,
        now: Instant,
    ) -> Result<RequestId, Error> {
        self.with_session(session, now, |state, link| {
            state.acknowledge(link, (id, message, Scope::AndEarlier))
        })
    }

    /// As [`acknowledge`](Self::acknowledge), for that message alone.
    #[inline]
    pub fn acknowledge_one(
        &mut self,
        Consumer(session, id): Consumer,
        message: MessageId,
        now: Instant,
    ) -> Result<RequestId, Error> {
        self.with_session(session, now, |state, link| {
            state.acknowledge(link, (id, message, Scope::One))
        })
    }

    /// Closes a consumer. [`Event::ConsumerClosed`] follows.
    pub fn close_consumer(
        &mut self,
        Consumer(session, id): Consumer,
        now: Instant,
    ) -> Result<(), Error> {
        self.with_session(session, now, |state, link| {
            state.parts(link).2.check_open(id)?;
            state.enqueue(Step::CloseConsumer(id));
            Ok(())
        })
    }
}

/// Leaves out the buffers and the settings, which hold messages and a password.
impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("version", &self.version())
            .field("connected", &matches!(self.phase, Phase::Connected(_)))
            .field("sessions", &self.sessions.len())
            .finish_non_exhaustive()
    }
}
