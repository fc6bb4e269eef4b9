use alloc::collections::BTreeSet;
use core::mem;

use thiserror::Error;

use crate::{
    ChannelId, DecodeError, Frame, Framer, JavaString, Packet, PacketType, Storage, Version,
    channel::VersionTracker,
    packet::{
        Connect, ConnectResponse, CreateSessionResponse, CreateSessionV2, Exception, Ping,
        Reattach, Sender, TopologyV4,
    },
    types::{ExceptionCode, Handshake},
};

/// Stands between a connection and a broker, and passes only what the client may send by now.
///
/// Until you [open a session](Self::open_session), that is pings, one `Connect`, one topology
/// subscription, and requests to create or reattach a session, each on its own channel and in a
/// frame of at most 1 MiB. Everything else, queue creation included, passes only on the channel of
/// an open session. The gate acts on none of it: who may do what is for you to decide.
///
/// ```
/// use artemis_core_codec::{
///     ChannelId, Encode, Frame, Version,
///     channel::{Credentials, broker::{Gate, Inbound}},
///     packet::CreateSession,
/// };
///
/// # let mut bytes = Vec::new();
/// # CreateSession::new("name".into(), ChannelId(10), Version(130))
/// #     .with_username(Some("ada".into()))
/// #     .with_password(Some("secret".into()))
/// #     .encode(ChannelId::CONTROL, None, &mut bytes)?;
/// # let frame = Frame::new(&bytes[..]).unwrap();
/// let mut gate = Gate::new();
/// assert_eq!(gate.max_frame_size(), 1 << 20);
///
/// if let Inbound::CreateSession(request) = gate.admit(frame)?
///     && Credentials::of_session(&request)?.is_some_and(|given| given.are("ada", "secret"))
/// {
///     let response = gate.open_session(request.session_channel, request.version)?;
///     # let mut out = Vec::new();
///     response.encode(ChannelId::CONTROL, gate.version(), &mut out)?;
/// }
/// assert_eq!(gate.version(), Some(Version(130)));
/// assert_eq!(gate.max_frame_size(), 128 << 20); // pass this on to the framer
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Gate {
    versions: VersionTracker,
    /// Fixed by the first session, so it also says that the client has authenticated.
    agreed: Option<Version>,
    sessions: BTreeSet<ChannelId>,
    connected: bool,
    subscribed: bool,
    max_frame_size: usize,
    max_sessions: usize,
}

/// A frame that has passed a [`Gate`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inbound<'a> {
    /// Echo it.
    Ping(Ping<&'a [u8]>),
    /// Check any [credentials](crate::channel::Credentials::of_connect), and answer with
    /// [`Gate::connect_response`] or an exception. It opens nothing.
    Connect(Connect<&'a [u8]>),
    /// The client asks about the cluster, and Java's waits for an answer before it logs in.
    /// [`Gate::lone_topology`] gives nothing away; name other nodes only to those who may know.
    Topology {
        /// Whether the client claims to be another broker.
        cluster_connection: bool,
    },
    /// Authenticate it, then call [`Gate::open_session`]. The older request comes in this form too.
    CreateSession(CreateSessionV2<&'a [u8]>),
    /// It carries no credentials, only a session's name. Unless you have other proof that the
    /// session is this client's, answer that it was not reattached.
    Reattach(Reattach<&'a [u8]>),
    /// The frame belongs to the open session on its channel. Decode it at this version.
    Session(Version),
    /// An authenticated client wrote to a channel without a session, as happens just after one
    /// closes. Artemis ignores such a frame.
    Stray,
}

/// The client broke the protocol. Close the connection.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum GateError {
    /// The packet is not on the allow-list.
    #[error("{packet_type} on channel {channel} is not allowed before authentication")]
    Unauthenticated {
        /// The frame's type.
        packet_type: PacketType,
        /// Its channel.
        channel: ChannelId,
    },
    /// The packet travels the other way, or on another channel.
    #[error("{packet_type} is not a packet that a client sends on channel {channel}")]
    Misplaced {
        /// The frame's type.
        packet_type: PacketType,
        /// Its channel.
        channel: ChannelId,
    },
    /// The packet may come only once.
    #[error("{0} came a second time")]
    Repeated(PacketType),
    /// The frame is over [`Gate::max_frame_size`].
    #[error("a frame of {size} bytes is over the limit of {limit}")]
    TooLarge {
        /// The frame's size.
        size: usize,
        /// The limit in force.
        limit: usize,
    },
    /// Messages under way would be misread at the new version.
    #[error("the client announced another version after a session was opened at {0}")]
    VersionChanged(Version),
    /// The packet is malformed.
    #[error(transparent)]
    Decode(#[from] DecodeError),
}

/// A session can't be opened. Answer with [`to_exception`](Self::to_exception); the connection can
/// stay.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum SessionError {
    /// A client that is too new tries again with an older version.
    #[error("protocol version {0} is not between {old} and {new}", old = Version::OLDEST, new = Version::LATEST)]
    Version(Version),
    /// The channel is reserved, or has a session already.
    #[error("channel {0} is not free for a session")]
    Channel(ChannelId),
    /// The [limit](Gate::with_max_sessions) is reached.
    #[error("the connection has {0} sessions, which is the limit")]
    TooMany(usize),
}

impl SessionError {
    /// The answer to the request.
    pub fn to_exception(self) -> Exception {
        let code = match self {
            Self::Version(_) => ExceptionCode::INCOMPATIBLE_CLIENT_SERVER_VERSIONS,
            // Java retries SESSION_CREATION_REJECTED without end.
            Self::Channel(_) | Self::TooMany(_) => ExceptionCode::ILLEGAL_STATE,
        };
        super::ReplyTo::UNCORRELATED.failure(code, self)
    }
}

impl Gate {
    /// The largest frame before authentication: 1 MiB.
    pub const UNAUTHENTICATED_MAX_FRAME_SIZE: usize = 1 << 20;
    /// How many sessions a connection may have unless you set another limit.
    pub const DEFAULT_MAX_SESSIONS: usize = 10_000;

    /// A gate for a new connection to a broker that speaks [`Version::LATEST`].
    pub const fn new() -> Self {
        Self {
            versions: VersionTracker::broker(Version::LATEST),
            agreed: None,
            sessions: BTreeSet::new(),
            connected: false,
            subscribed: false,
            max_frame_size: Framer::DEFAULT_MAX_FRAME_SIZE,
            max_sessions: Self::DEFAULT_MAX_SESSIONS,
        }
    }

    /// Sets the largest frame after authentication. The default is the [`Framer`]'s.
    #[must_use]
    pub fn with_max_frame_size(self, max_frame_size: usize) -> Self {
        Self { max_frame_size, ..self }
    }

    /// Sets how many sessions may be open at once.
    #[must_use]
    pub fn with_max_sessions(self, max_sessions: usize) -> Self {
        Self { max_sessions, ..self }
    }

    /// Whether a session has been opened, even if it has closed since.
    #[inline]
    pub fn is_authenticated(&self) -> bool {
        self.agreed.is_some()
    }

    /// The version in force, once the client has announced its own.
    #[inline]
    pub fn version(&self) -> Option<Version> {
        self.versions.version()
    }

    /// The version to answer with. Before the client has announced one, only packets that all
    /// versions read alike are due, so the oldest will do.
    #[inline]
    pub fn reply_version(&self) -> Version {
        self.version().unwrap_or(Version::OLDEST)
    }

    /// The largest frame that may come next. Give it to the framer before each frame, which then
    /// refuses a longer one from its first four bytes instead of buffering it.
    #[inline]
    pub fn max_frame_size(&self) -> usize {
        match self.agreed {
            Some(_) => self.max_frame_size,
            None => self.max_frame_size.min(Self::UNAUTHENTICATED_MAX_FRAME_SIZE),
        }
    }

    /// Sorts a frame from the client. A session's frames are not decoded.
    ///
    /// # Errors
    /// If the client may not send this now. Nothing was decoded that is not on the allow-list.
    #[inline]
    pub fn admit<'a>(&mut self, frame: Frame<&'a [u8]>) -> Result<Inbound<'a>, GateError> {
        let (size, limit) = (frame.size(), self.max_frame_size());
        if size > limit {
            return Err(GateError::TooLarge { size, limit });
        }
        let (packet_type, channel) = (frame.packet_type(), frame.channel());
        let home = home_channel(packet_type);
        if home == Some(channel) {
            return self.admit_listed(frame);
        }
        let version = self.agreed.ok_or(GateError::Unauthenticated { packet_type, channel })?;
        let from_broker = packet_type
            .role()
            .is_some_and(|role| !matches!(role.sender, Sender::Client | Sender::Both));
        if home.is_some() || from_broker || channel < ChannelId::FIRST_SESSION {
            return Err(GateError::Misplaced { packet_type, channel });
        }
        Ok(if self.sessions.contains(&channel) {
            Inbound::Session(version)
        } else {
            Inbound::Stray
        })
    }

    fn admit_listed<'a>(&mut self, frame: Frame<&'a [u8]>) -> Result<Inbound<'a>, GateError> {
        let mut versions = self.versions;
        let inbound = match versions.decode(frame)? {
            Packet::Ping(ping) => Inbound::Ping(ping),
            Packet::Connect(connect) => Inbound::Connect(connect),
            Packet::SubscribeTopology(request) => {
                Inbound::Topology { cluster_connection: request.cluster_connection }
            }
            Packet::SubscribeTopologyV2(request) => {
                Inbound::Topology { cluster_connection: request.cluster_connection }
            }
            Packet::CreateSession(request) => Inbound::CreateSession(request.into()),
            Packet::CreateSessionV2(request) => Inbound::CreateSession(request),
            _ => Inbound::Reattach(frame.decode_as(None)?),
        };
        let repeated = match inbound {
            Inbound::Connect(_) => mem::replace(&mut self.connected, true),
            Inbound::Topology { .. } => mem::replace(&mut self.subscribed, true),
            _ => false,
        };
        if repeated {
            return Err(GateError::Repeated(frame.packet_type()));
        }
        if let Some(agreed) = self.agreed.filter(|&agreed| versions.version() != Some(agreed)) {
            return Err(GateError::VersionChanged(agreed));
        }
        self.versions = versions;
        Ok(inbound)
    }

    /// Opens `channel` to a client that you have authenticated, and returns the answer to its
    /// request. To reattach a session instead, give the channel and version that it had.
    ///
    /// # Errors
    /// If this crate doesn't speak the version, or there is no room for the session.
    pub fn open_session(
        &mut self,
        channel: ChannelId,
        version: Version,
    ) -> Result<CreateSessionResponse, SessionError> {
        self.agreed = Some(self.check_session(channel, version)?);
        self.sessions.insert(channel);
        self.versions.accept_session(version);
        Ok(CreateSessionResponse::new(Version::LATEST))
    }

    /// The version that a session would be opened at.
    pub(super) fn check_session(
        &self,
        channel: ChannelId,
        version: Version,
    ) -> Result<Version, SessionError> {
        let agreed = self.version().unwrap_or(version);
        let spoken = Version::OLDEST..=Version::LATEST;
        if let Some(other) = [version, agreed].into_iter().find(|one| !spoken.contains(one)) {
            return Err(SessionError::Version(other));
        }
        if channel < ChannelId::FIRST_SESSION || self.sessions.contains(&channel) {
            return Err(SessionError::Channel(channel));
        }
        if self.sessions.len() >= self.max_sessions {
            return Err(SessionError::TooMany(self.max_sessions));
        }
        Ok(agreed)
    }

    /// Shuts a session's channel. Later frames on it are [strays](Inbound::Stray).
    pub fn close_session(&mut self, channel: ChannelId) {
        self.sessions.remove(&channel);
    }

    /// The answer to a [`Connect`] from any client, whichever node it was connected to.
    ///
    /// Artemis says no only while it waits for that node to scale down into it. A broker that does
    /// the same clears [`ok_to_failover`](ConnectResponse::ok_to_failover) meanwhile.
    pub fn connect_response<B: Storage>(_request: &Connect<B>, _node_id: &str) -> ConnectResponse {
        ConnectResponse::new(true).with_handshake(Handshake::new(Version::LATEST))
    }

    /// The whole topology of a broker without a cluster: itself, wherever the client reached it.
    /// Send it on [`ChannelId::PING`].
    pub fn lone_topology(&self, node_id: &str) -> Packet {
        TopologyV4::new(JavaString::from(node_id), Version::LATEST)
            .with_last(true)
            .for_version(self.version())
    }
}

impl Default for Gate {
    fn default() -> Self {
        Self::new()
    }
}

/// The allow-list: the packets that need no session, each with the one channel that it may use.
#[inline]
fn home_channel(packet_type: PacketType) -> Option<ChannelId> {
    match packet_type {
        PacketType::PING | PacketType::SUBSCRIBE_TOPOLOGY | PacketType::SUBSCRIBE_TOPOLOGY_V2 => {
            Some(ChannelId::PING)
        }
        PacketType::CONNECT
        | PacketType::CREATESESSION
        | PacketType::CREATESESSION_V2
        | PacketType::REATTACH_SESSION => Some(ChannelId::CONTROL),
        _ => None,
    }
}
