//! The broker's end of one connection.

use std::{
    boxed::Box,
    collections::BTreeMap,
    fmt,
    ops::RangeInclusive,
    string::String,
    time::{Duration, Instant},
    vec::Vec,
};

use thiserror::Error;

use super::{
    Answer, ConsumerKey, Demand, Gate, GateError, Inbound, Refusal, ReplyTo, Request, Responder,
    Returned, consuming::Ready, outbox::Outbox, replies::Debt, session::Session,
};
use crate::{
    ChannelId, DecodeError, EncodeError, Frame, FrameError, Framer, Packet, PacketType, Version,
    channel::{BadCredentials, BrokerKeepalive, Credentials, TtlExpired},
    credit::Reply,
    packet::{ConnectResponse, DisconnectV3, ReattachResponse},
    settings::settings,
    types::{DisconnectReason, ExceptionCode},
};

/// Replication, the cluster and federation.
const BETWEEN_BROKERS: RangeInclusive<i64> = 2..=4;

settings! {
    /// What a [`Connection`] calls its broker, and its limits.
    pub struct ConnectionSettings {
        /// The broker's name in the topology. The default is `broker`.
        node_id: String = "broker".into(),
        /// The largest frame after authentication. The default is 128 MiB.
        max_frame_size: usize = Framer::DEFAULT_MAX_FRAME_SIZE,
        /// How many sessions may be open. The default is 10,000.
        max_sessions: usize = Gate::DEFAULT_MAX_SESSIONS,
        /// How many consumers a session may have. The default is 10,000.
        max_consumers: usize = 10_000,
        /// How long a client may stay silent. By default its pings decide.
        ttl_override: Option<Duration> = None,
    }
}

/// The connection can't go on. Write what is [unwritten](Connection::unwritten), and close it.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum FatalError {
    /// The stream can't be cut into frames.
    #[error(transparent)]
    Frame(#[from] FrameError),
    /// The client sent what it may not.
    #[error(transparent)]
    Gate(#[from] GateError),
    /// A session's packet is malformed.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// A reply is too large for a frame.
    #[error(transparent)]
    Encode(#[from] EncodeError),
    /// The client has been silent for too long.
    #[error(transparent)]
    Silent(#[from] TtlExpired),
    /// There is no telling whether the client waits for a reply to this.
    #[error("packet type {0} is unknown")]
    UnknownPacket(PacketType),
    /// The credentials in the handshake were refused.
    #[error("the login failed: {0}")]
    LoginFailed(Refusal),
    /// A send was refused whose sender awaits no reply. Hanging up is the only way to tell it.
    #[error("a send that awaits no reply failed: {0}")]
    SendFailed(Refusal),
}

/// A request on the control channel that the broker has yet to answer.
enum Opening<T> {
    Login(ConnectResponse),
    Session(ChannelId, Version, Box<Session<T>>),
}

/// The broker's end of a connection, with all its sessions, as a state machine without I/O.
///
/// Bytes go in and [`Request`]s come out; answers and deliveries go in and bytes come out. It keeps
/// the handshake, versions, pings, the order of replies, confirmations, consumer credit and each
/// transaction's acknowledgements to itself. `T` is your handle on a message that you deliver.
///
/// | When | Call |
/// |---|---|
/// | Bytes have arrived | [`handle_activity`](Self::handle_activity), then [`poll_request`](Self::poll_request) until it gives `None` |
/// | A request is done | [`answer`](Self::answer) |
/// | A queue has a message, or [`poll_ready`](Self::poll_ready) names its consumer | [`demand`](Self::demand) |
/// | The socket can be written | [`unwritten`](Self::unwritten) and [`handle_written`](Self::handle_written) |
/// | [`poll_timeout`](Self::poll_timeout) has come | [`handle_timeout`](Self::handle_timeout) |
/// | The socket has closed, or any call has failed | [`close`](Self::close) |
///
/// It refuses XA transactions and the packets between brokers with an exception, and never reattaches
/// a session. It does take a session that is marked XA and commits either its sends or its
/// acknowledgements at once, as this crate's client makes them. A branch there can only be rolled
/// back.
pub struct Connection<T> {
    settings: ConnectionSettings,
    framer: Framer,
    gate: Gate,
    keepalive: BrokerKeepalive,
    opening: Option<Opening<T>>,
    sessions: BTreeMap<ChannelId, Session<T>>,
    requests: u64,
    ready: Ready,
    out: Outbox,
}

impl<T> Connection<T> {
    /// For a socket accepted at `now`.
    pub fn new(settings: ConnectionSettings, now: Instant) -> Self {
        let gate = Gate::new()
            .with_max_frame_size(settings.max_frame_size)
            .with_max_sessions(settings.max_sessions);
        let keepalive = BrokerKeepalive::new(now);
        Self {
            framer: Framer::new(),
            keepalive: settings
                .ttl_override
                .map_or(keepalive, |ttl| keepalive.with_ttl_override(ttl)),
            opening: None,
            sessions: BTreeMap::new(),
            requests: 0,
            ready: Ready::new(),
            out: Outbox::new(gate.reply_version()),
            gate,
            settings,
        }
    }

    /// Bytes arrived at `now`.
    #[inline]
    pub fn handle_activity(&mut self, now: Instant) {
        self.keepalive.handle_activity(now);
    }

    /// Takes frames off `input` until one needs the broker, and returns it with its session.
    ///
    /// After `None`, keep the rest of `input`. Offer it again with the next bytes, and after you
    /// have answered late: a login, a transacted send or a piece of an upload holds up what depends
    /// on its outcome.
    ///
    /// # Errors
    /// If the client breaks the protocol.
    #[inline]
    pub fn poll_request<'a>(
        &mut self,
        input: &mut &'a [u8],
    ) -> Result<Option<(ChannelId, Request<'a, T>)>, FatalError> {
        while self.opening.is_none() {
            let (mut framer, mut rest) = (self.framer.clone(), *input);
            framer.set_max_frame_size(self.gate.max_frame_size());
            let Some(frame) = framer.split(&mut rest)? else { break };
            let channel = frame.channel();
            if self
                .sessions
                .get(&channel)
                .is_some_and(|session| session.must_wait(frame.packet_type()))
            {
                break;
            }
            (self.framer, *input) = (framer, rest);
            if BETWEEN_BROKERS.contains(&channel.0) {
                self.refuse(
                    channel,
                    &Refusal::unsupported("clustering, replication or federation"),
                )?;
                continue;
            }
            let request = match self.gate.admit(frame)? {
                Inbound::Session(version) => {
                    self.handle_session(frame, version)?.map(|request| (channel, request))
                }
                inbound => self.handle_control(inbound)?,
            };
            if request.is_some() {
                return Ok(request);
            }
        }
        Ok(None)
    }

    #[inline]
    fn handle_session<'a>(
        &mut self,
        frame: Frame<&'a [u8]>,
        version: Version,
    ) -> Result<Option<Request<'a, T>>, FatalError> {
        let Some(session) =
            self.sessions.get_mut(&frame.channel()).filter(|session| !session.is_closing())
        else {
            return Ok(None);
        };
        let packet = frame.decode(version)?;
        if let Packet::Raw(raw) = packet {
            return Err(FatalError::UnknownPacket(raw.packet_type));
        }
        self.requests += 1;
        let debt = Debt {
            number: self.requests,
            reply_to: ReplyTo::of(&packet, version),
            counted: frame.counts_for_confirmation().then(|| frame.size()),
        };
        let request = session.handle(packet, debt, &mut self.ready);
        session.write_replies(&mut self.out, &mut self.ready)?;
        Ok(request)
    }

    fn handle_control<'a>(
        &mut self,
        inbound: Inbound<'_>,
    ) -> Result<Option<(ChannelId, Request<'a, T>)>, FatalError> {
        self.out.version = self.gate.reply_version();
        let reply = Responder::new(ChannelId::CONTROL, 0, true);
        let unreadable =
            |error: BadCredentials| Refusal::new(ExceptionCode::SECURITY_EXCEPTION, error);
        match inbound {
            Inbound::Ping(ping) => {
                self.out.trim();
                self.out.send(ChannelId::PING, &self.keepalive.handle_ping(&ping))?;
                self.sessions
                    .values_mut()
                    .try_for_each(|session| session.replies.confirm(&mut self.out))?;
            }
            Inbound::Connect(request) => {
                self.opening =
                    Some(Opening::Login(Gate::connect_response(&request, &self.settings.node_id)));
                match Credentials::of_connect(&request).map_err(unreadable) {
                    Ok(Some(credentials)) => {
                        return Ok(Some((
                            ChannelId::CONTROL,
                            Request::Login { credentials, reply },
                        )));
                    }
                    other => self.open(other.map(drop))?,
                }
            }
            Inbound::Topology { .. } => {
                self.out.send(ChannelId::PING, &self.gate.lone_topology(&self.settings.node_id))?;
            }
            Inbound::CreateSession(request) => {
                let channel = request.session_channel;
                // Checked first, so that a session that the broker accepts is sure to open.
                let checked = match self.gate.check_session(channel, request.version) {
                    Err(error) => Err(Refusal::new(error.to_exception().code, error)),
                    Ok(_)
                        if request.xa
                            && !request.auto_commit_sends
                            && !request.auto_commit_acks =>
                    {
                        Err(Refusal::unsupported("XA"))
                    }
                    Ok(_) => Credentials::of_session(&request).map_err(unreadable),
                };
                match checked {
                    Ok(credentials) => {
                        let session = Box::new(Session::new(&request, self.settings.max_consumers));
                        self.opening = Some(Opening::Session(channel, request.version, session));
                        return Ok(Some((channel, Request::OpenSession { credentials, reply })));
                    }
                    Err(refusal) => self.refuse(ChannelId::CONTROL, &refusal)?,
                }
            }
            // Its only proof is a session's name, and Artemis itself no longer reattaches.
            Inbound::Reattach(_) => {
                self.out.send(ChannelId::CONTROL, &ReattachResponse::new(-1, false))?
            }
            Inbound::Session(_) | Inbound::Stray => {}
        }
        Ok(None)
    }

    fn refuse(&mut self, channel: ChannelId, refusal: &Refusal) -> Result<(), EncodeError> {
        self.out.send(channel, &ReplyTo::UNCORRELATED.failure(refusal.code, refusal))
    }

    fn open(&mut self, outcome: Result<(), Refusal>) -> Result<(), FatalError> {
        match (self.opening.take(), outcome) {
            (Some(Opening::Login(response)), Ok(())) => {
                self.out.send(ChannelId::CONTROL, &response)?
            }
            (Some(Opening::Login(_)), Err(refusal)) => {
                self.refuse(ChannelId::CONTROL, &refusal)?;
                return Err(FatalError::LoginFailed(refusal));
            }
            (Some(Opening::Session(channel, version, session)), Ok(())) => {
                if let Ok(response) = self.gate.open_session(channel, version) {
                    self.sessions.insert(channel, *session);
                    self.out.version = self.gate.reply_version();
                    self.out.send(ChannelId::CONTROL, &response)?;
                }
            }
            (Some(Opening::Session(..)), Err(refusal)) => {
                self.refuse(ChannelId::CONTROL, &refusal)?
            }
            (None, _) => {}
        }
        Ok(())
    }

    /// Gives a request its outcome. The reply goes out after those to the session's earlier
    /// requests, if the client awaits one.
    ///
    /// # Errors
    /// [`LoginFailed`](FatalError::LoginFailed) and [`SendFailed`](FatalError::SendFailed).
    #[inline]
    pub fn answer<A: Answer>(
        &mut self,
        reply: Responder<A>,
        outcome: Result<A, Refusal>,
    ) -> Result<(), FatalError> {
        if reply.channel == ChannelId::CONTROL {
            return self.open(outcome.map(drop));
        }
        let Some(session) = self.sessions.get_mut(&reply.channel) else { return Ok(()) };
        session.answer(
            reply.number,
            outcome.map(|answer| answer.into_reply(self.out.version).map(Box::new)),
        );
        if session.write_replies(&mut self.out, &mut self.ready)? {
            self.sessions.remove(&reply.channel);
            self.gate.close_session(reply.channel);
        }
        Ok(())
    }

    /// Sends a grant or a refusal of credit, unless its session has closed.
    ///
    /// # Errors
    /// If the frame would pass 2 GiB.
    pub fn answer_credit(&mut self, reply: Reply) -> Result<(), FatalError> {
        let channel = reply.session.channel;
        if self.sessions.get(&channel).is_some_and(|session| !session.is_closing()) {
            self.out.send(channel, &Packet::from(reply))?;
        }
        Ok(())
    }

    /// The next consumer that has become able to take something. Call it until it gives `None`,
    /// after requests, answers and writes.
    #[inline]
    pub fn poll_ready(&mut self) -> Option<ConsumerKey> {
        while self.out.has_room_to_deliver() {
            let key = self.ready.pop_front()?;
            if self
                .sessions
                .get_mut(&key.session)
                .is_some_and(|session| session.consuming.unlist(key.id))
            {
                return Some(key);
            }
        }
        None
    }

    /// What a consumer can take now. After `None`, [`poll_ready`](Self::poll_ready) says when to
    /// ask again.
    #[inline]
    pub fn demand(&mut self, consumer: ConsumerKey) -> Option<Demand<'_, T>> {
        self.sessions.get_mut(&consumer.session)?.consuming.demand(
            consumer.id,
            &mut self.out,
            &mut self.ready,
        )
    }

    /// The bytes to write.
    #[inline]
    pub fn unwritten(&self) -> &[u8] {
        self.out.unwritten()
    }

    /// The first `count` of them were written at `now`.
    pub fn handle_written(&mut self, count: usize, now: Instant) {
        // The client's pings go unread meanwhile, but it is evidently alive.
        if count > 0 && !self.wants_input() {
            self.keepalive.handle_activity(now);
        }
        self.out.advance(count);
    }

    /// Whether to read from the socket. Not while the client leaves 4 MiB of replies unread.
    #[inline]
    pub fn wants_input(&self) -> bool {
        self.out.has_room_to_reply()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next. Only a ping brings it forward.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.keepalive.poll_timeout()
    }

    /// Checks the client's TTL at `now`.
    ///
    /// # Errors
    /// If it has been silent for all of it.
    pub fn handle_timeout(&mut self, now: Instant) -> Result<(), FatalError> {
        Ok(self.keepalive.handle_timeout(now)?)
    }

    /// Tells the client that the broker is stopping.
    ///
    /// # Errors
    /// If the node id is too large for a frame.
    pub fn announce_shutdown(&mut self) -> Result<(), FatalError> {
        let notice = DisconnectV3::new()
            .with_node_id(Some(self.settings.node_id.as_str().into()))
            .with_reason(Some(DisconnectReason::ShutDown));
        self.out.send(ChannelId::PING, &notice.for_version(self.gate.version()))?;
        Ok(())
    }

    /// Ends every session. Treat each as a [`Request::CloseSession`] that needs no answer.
    pub fn close(&mut self) -> Vec<(ChannelId, Vec<Returned<T>>)> {
        self.opening = None;
        let open = std::mem::take(&mut self.sessions)
            .into_iter()
            .filter(|(_, session)| !session.is_closing());
        open.map(|(channel, mut session)| (channel, session.close(true))).collect()
    }
}

/// Leaves out the buffers, which hold messages.
impl<T> fmt::Debug for Connection<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("gate", &self.gate)
            .field("unwritten", &self.unwritten().len())
            .finish_non_exhaustive()
    }
}
