//! What the protocol asks of a client, without the socket and the clock.
//!
//! A [`Client`] is one connection with its sessions, producers and consumers. `examples/client`
//! drives one with tokio.

mod call;
mod connection;
mod consume;
mod control;
mod error;
mod event;
mod hold;
mod link;
mod pending;
mod produce;
mod reattach;
mod recreate;
mod send;
mod session;
mod settings;

use core::fmt;
use std::{collections::BTreeMap, time::Instant};

use bytes::BytesMut;
pub use call::Reply;
pub use error::{ConnectionError, Error, Rejection};
pub use event::{Consumer, Event, Producer, Readiness, RequestId, Session};
pub use settings::{
    ClientSettings, ConsumerSettings, ProducerSettings, SendMode, SessionSettings, Transactions,
};

use self::{control::Control, link::Link, session::SessionState};
use crate::{ChannelId, Framer, Packet, Version};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/client.md")]
struct Manual;

type Sessions = BTreeMap<ChannelId, SessionState>;

/// The client's end of a connection.
///
/// Its methods never wait. Each queues bytes or events, and you move them in a loop:
///
/// 1. Write the [`output`](Self::output) to the socket, and call [`handle_written`](Self::handle_written).
/// 2. Pass what you read to [`handle_input`](Self::handle_input), or call
///    [`handle_disconnect`](Self::handle_disconnect).
/// 3. Call [`handle_timeout`](Self::handle_timeout) by the time that [`poll_timeout`](Self::poll_timeout) gives.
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
    framer: Framer,
    partial_frame: BytesMut,
    sessions: Sessions,
    next_channel: ChannelId,
}

enum Phase {
    Connected(Control),
    Interrupted(ConnectionError),
    Failed(ConnectionError),
}

/// Sessions and calls.
impl Client {
    /// A client for a socket that was connected at `now`. Its handshake is in the output.
    pub fn new(settings: ClientSettings, now: Instant) -> Self {
        let mut client = Self {
            link: Link::new(settings, now),
            phase: Phase::Interrupted(ConnectionError::Lost),
            framer: Framer::new(),
            partial_frame: BytesMut::new(),
            sessions: Sessions::new(),
            next_channel: ChannelId::FIRST_SESSION,
        };
        client.connect();
        client
    }

    /// The version in force, once a session has been opened.
    pub fn version(&self) -> Option<Version> {
        self.link.version
    }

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
        self.link.now = now;
        let channel = self.next_channel;
        self.next_channel.0 += 1;
        self.sessions.insert(channel, SessionState::new(channel, settings, now));
        if let Phase::Connected(control) = &mut self.phase {
            control.enqueue(&mut self.link, &mut self.sessions, channel);
        }
        self.act_on_fault();
        Ok(Session(channel))
    }

    /// Closes a session. What has been sent is settled first; what a producer still holds fails
    /// with [`Error::Closed`]. [`Event::SessionClosed`] follows.
    ///
    /// # Errors
    /// If the session is not open.
    pub fn close_session(&mut self, session: Session, now: Instant) -> Result<(), Error> {
        self.with_session(session, now, SessionState::close)
    }

    /// Sends a request about queues, addresses, metadata or transactions. [`Event::Replied`]
    /// follows. Any number of calls may be open at once.
    ///
    /// # Errors
    /// If the session is not open, or the packet is no such request or too new for the broker. To
    /// end a transaction while a producer holds a message is [`Error::NotReady`].
    pub fn call(
        &mut self,
        session: Session,
        request: impl Into<Packet>,
        now: Instant,
    ) -> Result<RequestId, Error> {
        self.with_session(session, now, |state, link| state.call(link, request.into()))
    }

    /// Sends a packet that has no reply: [`StartSession`](crate::packet::StartSession),
    /// [`Expire`](crate::packet::Expire) or [`ForceDelivery`](crate::packet::ForceDelivery).
    ///
    /// # Errors
    /// If the session is not open, or the packet is another.
    pub fn one_way(&mut self, session: Session, packet: impl Into<Packet>) -> Result<(), Error> {
        self.with_session(session, self.link.now, |state, link| state.one_way(link, &packet.into()))
    }

    #[inline]
    fn check_alive(&self) -> Result<(), Error> {
        match &self.phase {
            Phase::Failed(error) => Err(error.clone().into()),
            _ => Ok(()),
        }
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
        let state = self.sessions.get_mut(&session.0).ok_or(Error::Closed)?;
        state.check_usable()?;
        let result = action(state, &mut self.link);
        self.act_on_fault();
        result
    }
}

/// Leaves out the buffers and the sessions' names, which are as secret as the password.
impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("version", &self.link.version)
            .field("connected", &matches!(self.phase, Phase::Connected(_)))
            .field("sessions", &self.sessions.len())
            .finish_non_exhaustive()
    }
}
