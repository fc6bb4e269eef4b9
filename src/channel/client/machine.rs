//! The client's public face. Each method passes its work to the part that owns it.

use core::fmt;
use std::time::Instant;

use super::{
    ClientSettings, ClusterTopology, ConnectionError, Consumer, ConsumerSettings, Endpoint, Error,
    Event, IfNoQueue, Producer, ProducerSettings, Readiness, RequestId, Session, SessionSettings,
    agenda::Step, consuming::Scope, engine::Engine, producing::Destination,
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
pub struct Client(Engine);

/// Driving.
impl Client {
    /// A client for a socket that was connected at `now`. Its handshake is in the output.
    pub fn new(settings: ClientSettings, now: Instant) -> Self {
        Self(Engine::new(settings, now))
    }

    /// The version in force, once a session has been opened on this connection.
    pub fn version(&self) -> Option<Version> {
        self.0.version()
    }

    /// The broker's cluster, and the backup to reconnect to.
    pub fn topology(&self) -> &ClusterTopology {
        &self.0.topology
    }

    /// Says where the socket leads, right after [`new`](Self::new) or
    /// [`reconnect`](Self::reconnect), once for each name that it has. In a cluster, nothing else
    /// tells which node the client has reached.
    pub fn handle_dialled(&mut self, endpoint: Endpoint) {
        self.0.topology.handle_dialled(endpoint);
    }

    /// The bytes to write to the broker. Report each write to [`handle_written`](Self::handle_written).
    #[inline]
    pub fn output(&self) -> &[u8] {
        &self.0.link.output
    }

    /// The first `count` bytes of the [output](Self::output) have been written.
    #[inline]
    pub fn handle_written(&mut self, count: usize) {
        self.0.handle_written(count);
    }

    /// Takes bytes from the broker, however they were split or joined.
    pub fn handle_input(&mut self, bytes: &[u8], now: Instant) {
        self.0.drive(now, |it, link, sessions, topology| {
            it.handle_input(link, sessions, topology, bytes)
        });
    }

    /// The socket has closed or failed.
    pub fn handle_disconnect(&mut self, now: Instant) {
        self.0.drive(now, |_, _, _, _| Err(ConnectionError::Lost));
    }

    /// The next thing that happened. Drain these after each input and output.
    ///
    /// A consumer's credit goes back as you take its messages. If you work through them for so long
    /// that a ping falls due, this gives `None` once, to let you write.
    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        self.0.poll_event()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next. Any other call can change it.
    #[inline]
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.0.poll_timeout()
    }

    /// Pings, writes merged acknowledgements, and acts on the deadlines that have passed. Calling
    /// it early does no harm.
    ///
    /// Pass in any input that is waiting first, since it may hold the reply that is overdue.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.0.handle_timeout(now);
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
        self.0.reconnect(now)
    }

    /// Gives up, connected or not. Everything pending fails, and [`Event::Failed`] comes last.
    pub fn abandon(&mut self) {
        self.0.abandon();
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
        self.0.check_alive()?;
        let channel = self.0.sessions.insert(&mut self.0.link, &settings);
        self.0.drive(now, |connection, link, sessions, topology| {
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
        self.0.with_session(session, now, |state, link| {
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
        self.0.with_session(session, now, |state, link| state.call(link, request.into()))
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
        self.0.with_session(session, now, |state, link| {
            state.parts(link).0.fit(BindingQuery::new(address.clone()).into())?;
            let id = link.next_request();
            state.enqueue(Step::CheckAddress(Destination {
                address,
                routing,
                policy: if_no_queue,
                waiter: id,
            }));
            Ok(id)
        })
    }

    /// Sends a packet that has no reply: [`StartSession`](crate::packet::StartSession),
    /// [`Expire`](crate::packet::Expire) or [`ForceDelivery`](crate::packet::ForceDelivery).
    ///
    /// # Errors
    /// If the packet is another, or what it names is closed or not held.
    pub fn one_way(&mut self, session: Session, packet: impl Into<Packet>) -> Result<(), Error> {
        self.0.with_session(session, self.0.link.now, |state, link| {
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
}

/// Sending. These fail if the session or the producer is closed.
impl Client {
    /// Creates a producer, which is ready at once.
    pub fn create_producer(
        &mut self,
        session: Session,
        settings: ProducerSettings,
    ) -> Result<Producer, Error> {
        let id = self
            .0
            .with_parts(session, self.0.link.now, |cx, sending, _| sending.create(cx, settings))?;
        Ok(Producer(session, id))
    }

    /// What the producer can take now.
    #[inline]
    pub fn readiness(&self, Producer(session, id): Producer) -> Result<Readiness, Error> {
        self.0.check_alive()?;
        let state = self.0.sessions.get(session.0).ok_or(Error::Closed)?;
        state.check_usable()?;
        state.readiness(&self.0.link, id)
    }

    /// As [`readiness`](Self::readiness). If it is busy, [`Event::Ready`] follows once it isn't.
    pub fn poll_ready(&mut self, producer: Producer) -> Result<Readiness, Error> {
        let readiness = self.readiness(producer)?;
        if readiness == Readiness::Busy {
            self.0.with_parts(producer.0, self.0.link.now, |_, sending, _| {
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
        self.0.when(Readiness::Ready, producer, now, |cx, sending| {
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
        self.0.when(Readiness::Ready, producer, now, |cx, sending| {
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
        self.0.when(Readiness::WantsChunk, producer, now, |cx, sending| {
            sending.send_chunk(cx, producer.1, chunk)
        })
    }

    /// Withdraws the message that the producer holds, or its unfinished upload, if it has either.
    /// That send fails with [`Error::Cancelled`].
    pub fn cancel(&mut self, Producer(session, id): Producer, now: Instant) -> Result<(), Error> {
        self.0.with_parts(session, now, |cx, sending, _| sending.cancel(cx, id))
    }

    /// [Cancels](Self::cancel) and closes a producer. What it has sent is still settled.
    pub fn close_producer(
        &mut self,
        Producer(session, id): Producer,
        now: Instant,
    ) -> Result<(), Error> {
        self.0.with_parts(session, now, |cx, sending, _| sending.remove(cx, id))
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
        self.0.with_session(session, now, |state, link| {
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
        self.0.with_parts(session, self.0.link.now, |cx, _, consumers| {
            consumers.set_paused(cx, id, paused)
        })
    }

    /// Takes the consumer's next message, chunk, marker or [`Event::Voided`], paused or not. If there
    /// is none, a consumer with a window of 0 asks for one, and a paused one will report
    /// [`Event::Readable`].
    #[inline]
    pub fn receive(&mut self, consumer: Consumer) -> Result<Option<Event>, Error> {
        let news = self.0.with_session(consumer.0, self.0.link.now, |state, link| {
            let attentive = state.is_attentive();
            let (mut cx, _, consumers) = state.parts(link);
            consumers.receive(&mut cx, consumer.1, attentive)
        })?;
        Ok(news.map(|news| news.into_event(consumer, &mut self.0.link)))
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
        self.0.with_session(session, now, |state, link| {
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
        self.0.with_session(session, now, |state, link| {
            state.acknowledge(link, (id, message, Scope::One))
        })
    }

    /// Closes a consumer. [`Event::ConsumerClosed`] follows.
    pub fn close_consumer(
        &mut self,
        Consumer(session, id): Consumer,
        now: Instant,
    ) -> Result<(), Error> {
        self.0.with_session(session, now, |state, link| {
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
            .field("connected", &self.0.is_connected())
            .field("sessions", &self.0.sessions.len())
            .finish_non_exhaustive()
    }
}
