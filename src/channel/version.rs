use crate::{
    DecodeError, Frame, Packet, PacketType, Storage, Version, packet::Sender, types::ExceptionCode,
    wire::rarely,
};

/// Works out a connection's [`Version`] from its frames, for a client, a broker or an observer.
///
/// Each peer announces its own newest version, and the lower one is in force. It can change between
/// two frames of one read, so show each frame to the tracker before you decode the next.
///
/// | Announced by | In |
/// |---|---|
/// | the client | `Connect` (Artemis 2.57 on) and `SubscribeTopologyV2`; failing those, the first session request that is accepted |
/// | the broker | `ConnectResponse` (Artemis 2.57 on), `TopologyV4` and `CreateSessionResponse` |
///
/// ```
/// use artemis_core_codec::{
///     ChannelId, Encode, Frame, Version, channel::VersionTracker, packet::CreateSessionResponse,
///     types::ExceptionCode,
/// };
///
/// let mut tracker = VersionTracker::client(Version(131));
/// assert_eq!((tracker.offer(), tracker.version()), (Version(131), None));
///
/// // An old broker refuses the session, and accepts the next try.
/// let refusal = ExceptionCode::INCOMPATIBLE_CLIENT_SERVER_VERSIONS;
/// assert_eq!(tracker.retry(refusal), Some(Version(130)));
/// # let mut bytes = Vec::new();
/// # CreateSessionResponse::new(Version(130)).encode(ChannelId::CONTROL, None, &mut bytes)?;
/// # let response = Frame::new(&bytes[..]).unwrap();
/// tracker.observe(&response)?;
/// assert_eq!(tracker.version(), Some(Version(130)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VersionTracker {
    client: Option<Version>,
    broker: Option<Version>,
    /// The version of the latest session request.
    offered: Option<Version>,
}

impl VersionTracker {
    /// For a client that announces `own`, usually [`Version::LATEST`]. Show it the frames received.
    pub const fn client(own: Version) -> Self {
        Self { client: Some(own), ..Self::observer() }
    }

    /// For a broker that announces `own`. Show it the frames received, and report each
    /// [accepted session](Self::accept_session).
    pub const fn broker(own: Version) -> Self {
        Self { broker: Some(own), ..Self::observer() }
    }

    /// For a proxy or an inspector. Show it the frames of both directions, in order.
    pub const fn observer() -> Self {
        Self { client: None, broker: None, offered: None }
    }

    /// The version in force, once both peers have announced theirs.
    #[inline]
    pub fn version(&self) -> Option<Version> {
        Some(self.client?.min(self.broker?))
    }

    /// The version to decode or encode a packet of this type with.
    ///
    /// That is [`version`](Self::version), except that an exception can refuse the handshake itself.
    /// Its length shows whether it has a correlation id, so the newest layout reads any of them.
    /// Also, a primary below version 131 never tells its backup its version. Up to there, the packets
    /// between brokers all have one layout.
    #[inline]
    pub fn version_for(&self, packet_type: PacketType) -> Option<Version> {
        self.version().or_else(|| self.version_if_unannounced(packet_type))
    }

    fn version_if_unannounced(&self, packet_type: PacketType) -> Option<Version> {
        if packet_type.role()?.sender == Sender::BetweenBrokers {
            return Some(self.client?.min(Version::LAST_WITH_BARE_TOPOLOGY));
        }
        (packet_type == PacketType::EXCEPTION).then_some(Version::LATEST)
    }

    /// What the client has announced.
    pub fn client_version(&self) -> Option<Version> {
        self.client
    }

    /// What the broker has announced.
    pub fn broker_version(&self) -> Option<Version> {
        self.broker
    }

    /// Takes note of any version that `frame` announces. Other frames cost one look at their type.
    ///
    /// # Errors
    /// If a packet that announces a version is malformed. Nothing changes.
    #[inline]
    pub fn observe<B: Storage>(&mut self, frame: &Frame<B>) -> Result<(), DecodeError> {
        if let PacketType::CONNECT
        | PacketType::CONNECT_RESPONSE
        | PacketType::SUBSCRIBE_TOPOLOGY_V2
        | PacketType::CLUSTER_TOPOLOGY_V4
        | PacketType::CREATESESSION
        | PacketType::CREATESESSION_V2
        | PacketType::CREATESESSION_RESP = frame.packet_type()
        {
            rarely();
            self.learn(frame.borrowed())?;
        }
        Ok(())
    }

    /// [Observes](Self::observe) `frame`, and decodes it at the version in force.
    ///
    /// # Errors
    /// As [`Frame::decode`].
    #[inline]
    pub fn decode<'a>(&mut self, frame: Frame<&'a [u8]>) -> Result<Packet<&'a [u8]>, DecodeError> {
        self.observe(&frame)?;
        frame.decode(self.version_for(frame.packet_type()))
    }

    fn learn(&mut self, frame: Frame<&[u8]>) -> Result<(), DecodeError> {
        match frame.decode(None)? {
            Packet::Connect(connect) => self.client = connect.handshake.version().or(self.client),
            Packet::SubscribeTopologyV2(subscribe) => self.client = Some(subscribe.client_version),
            Packet::CreateSession(create) => self.offered = Some(create.version),
            Packet::CreateSessionV2(create) => self.offered = Some(create.version),
            Packet::ConnectResponse(reply) => {
                self.broker = reply.handshake.version().or(self.broker)
            }
            Packet::TopologyV4(topology) => self.broker = Some(topology.server_version),
            Packet::CreateSessionResponse(reply) => {
                self.broker = Some(reply.server_version);
                self.client = self.client.or(self.offered);
            }
            _ => {}
        }
        Ok(())
    }

    /// For a broker: a session was accepted at `version`, which counts unless the client has
    /// announced one before.
    pub fn accept_session(&mut self, version: Version) {
        self.client.get_or_insert(version);
    }

    /// For a client: the version to put in a session request. It is no newer than the broker's, if
    /// that is known, which saves a round of refusals.
    pub fn offer(&self) -> Version {
        [self.client, self.broker, self.offered]
            .into_iter()
            .flatten()
            .min()
            .unwrap_or(Version::LATEST)
    }

    /// For a client whose session request was refused with `code`: the version to try next, on the
    /// same connection and a new channel. `None` means that the refusal stands.
    pub fn retry(&mut self, code: ExceptionCode) -> Option<Version> {
        let refused = self.offer();
        if code != ExceptionCode::INCOMPATIBLE_CLIENT_SERVER_VERSIONS || refused <= Version::OLDEST
        {
            return None;
        }
        self.offered = Some(Version(refused.0 - 1));
        self.offered
    }
}
