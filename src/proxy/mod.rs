//! The rules of standing between a client and a broker while changing what they say.
//!
//! A [`Proxy`] serves one connection. It does no I/O: give it the bytes that each peer sent, and
//! write out what it leaves in the [`Outbox`]. Your [`Rewrite`] changes the packets, and the proxy
//! deals with what follows from that:
//!
//! | Left alone | Would | So the proxy |
//! |---|---|---|
//! | Topology and redirects | Lead clients straight to the brokers | Asks you what to [advertise](Rewrite::advertise) |
//! | Deliveries that change size | Drain a consumer's credit until it stops | Translates flow tokens |
//! | Sends that change size | Spend credit that the broker never gave | Translates requests and grants |
//! | A limit on frames for strangers | Cut off large frames | Raises it once a session is accepted |
//! | Versions past [`Version::LATEST`] | Bring in layouts that it can't read | Lowers them |
//! | Reattaching a session | Carry on from balances that it never saw | Has the broker refuse, so that the client makes a new one |
//!
//! ```
//! use artemis_core_codec::{
//!     ChannelId, Encode, PREAMBLE, Packet,
//!     packet::QueueQuery,
//!     proxy::{Outbox, Proxy, Rewrite},
//!     types::Connector,
//! };
//!
//! struct Shout;
//!
//! impl Rewrite for Shout {
//!     type Error = Box<dyn std::error::Error>;
//!
//!     fn advertise(&mut self, broker: &Connector) -> Result<Connector, Self::Error> {
//!         Ok(Connector::tcp(broker.name.clone(), "127.0.0.1", 61617))
//!     }
//!
//!     fn on_client_packet(&mut self, _: ChannelId, packet: &mut Packet) -> Result<(), Self::Error> {
//!         Ok(packet.visit_names(|_, name| *name = name.to_string_lossy().to_uppercase().into())?)
//!     }
//! }
//!
//! let (mut received, mut expected) = (bytes::BytesMut::new(), PREAMBLE.to_vec());
//! QueueQuery::new("orders".into()).encode(ChannelId(10), None, &mut received)?;
//! QueueQuery::new("ORDERS".into()).encode(ChannelId(10), None, &mut expected)?;
//!
//! let mut outbox = Outbox::default();
//! Proxy::new(Shout).handle_client_bytes(&mut received, &mut outbox)?;
//! assert_eq!(outbox.to_broker, expected);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod consumer;
mod numbering;
mod producer;
mod session;
mod sessions;

use bytes::BytesMut;
use thiserror::Error;

use self::{
    session::{Cost, send_cost},
    sessions::Sessions,
};
use crate::{
    ChannelId, DecodeError, Encode, EncodeError, Frame, FrameError, Framer, PREAMBLE, Packet,
    Version,
    channel::{VersionTracker, broker::Gate},
    packet::Part,
    types::Connector,
};

#[cfg(doctest)]
#[doc = include_str!("../../docs/proxy.md")]
struct Manual;

/// What your proxy does to the packets of one connection.
///
/// Change any field but those that count: credits, command ids, and the ids of channels and
/// consumers. An error ends the connection.
pub trait Rewrite {
    /// Why a connection ends.
    type Error: From<ProxyError>;

    /// Where a client should connect to reach `broker`, which is a node of the cluster or the target
    /// of a redirect. Clients keep to the proxy only if the answer names it.
    ///
    /// A redirected client expects another broker there, so give each its own port or host.
    fn advertise(&mut self, broker: &Connector) -> Result<Connector, Self::Error>;

    /// Changes a packet on its way to the broker.
    fn on_client_packet(&mut self, _: ChannelId, _: &mut Packet) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Changes a packet on its way to the client.
    fn on_broker_packet(&mut self, _: ChannelId, _: &mut Packet) -> Result<(), Self::Error> {
        Ok(())
    }
}

/// The bytes that wait to be written. Take from the front of each what you have written, and stop
/// reading from a peer while the other's buffer is long.
#[derive(Clone, Default)]
pub struct Outbox {
    /// For the client.
    pub to_client: BytesMut,
    /// For the broker. It starts with the [`PREAMBLE`].
    pub to_broker: BytesMut,
}

/// Shows only sizes, since the bytes hold passwords.
impl core::fmt::Debug for Outbox {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let Self { to_client, to_broker } = self;
        f.debug_struct("Outbox")
            .field("to_client", &to_client.len())
            .field("to_broker", &to_broker.len())
            .finish()
    }
}

/// The connection can't go on. Write out what the [`Outbox`] holds, and close both ends.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProxyError {
    /// A peer's stream can't be cut into frames.
    #[error(transparent)]
    Frame(#[from] FrameError),
    /// A peer sent a malformed frame.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// A changed packet can't be encoded.
    #[error(transparent)]
    Encode(#[from] EncodeError),
    /// The client has more of something than the proxy keeps track of.
    #[error("the client has more than {limit} {what}")]
    TooMany {
        /// What it has too many of.
        what: &'static str,
        /// The limit.
        limit: usize,
    },
}

/// One client's connection, and the one that was opened to a broker for it.
#[derive(Debug)]
pub struct Proxy<R> {
    rewrite: R,
    from_client: Framer,
    from_broker: Framer,
    max_frame_size: usize,
    owes_preamble: bool,
    versions: VersionTracker,
    sessions: Sessions,
}

impl<R: Rewrite> Proxy<R> {
    /// A connection on which nothing has been said yet.
    pub fn new(rewrite: R) -> Self {
        Self {
            rewrite,
            from_client: Framer::new(),
            from_broker: Framer::new(),
            max_frame_size: Framer::DEFAULT_MAX_FRAME_SIZE,
            owes_preamble: true,
            versions: VersionTracker::observer(),
            sessions: Sessions::default(),
        }
    }

    /// Refuses frames of more than `size` bytes from either peer. The default is 128 MiB. Until the
    /// broker has accepted a session, a client's frames are also held to 1 MiB.
    #[must_use]
    pub fn with_max_frame_size(mut self, size: usize) -> Self {
        self.max_frame_size = size;
        self.from_broker.set_max_frame_size(size);
        self
    }

    /// Passes on the whole frames at the front of `received`, and leaves the rest there.
    ///
    /// # Errors
    /// A [`ProxyError`], or one of your own. The frames before the bad one are in `outbox`.
    pub fn handle_client_bytes(
        &mut self,
        received: &mut BytesMut,
        outbox: &mut Outbox,
    ) -> Result<(), R::Error> {
        let stranger =
            (!self.sessions.any_accepted()).then_some(Gate::UNAUTHENTICATED_MAX_FRAME_SIZE);
        self.from_client
            .set_max_frame_size(self.max_frame_size.min(stranger.unwrap_or(usize::MAX)));

        while let Some(frame) = self.from_client.split_shared(received).map_err(ProxyError::from)? {
            let (mut packet, version) = self.decode(&frame)?;
            let cost = send_cost(&packet, version);
            self.rewrite.on_client_packet(frame.channel(), &mut packet)?;
            self.sessions.handle_client_packet(&frame, &mut packet, cost, version)?;
            if core::mem::take(&mut self.owes_preamble) {
                outbox.to_broker.extend_from_slice(PREAMBLE);
            }
            encode(&packet, frame.channel(), version, &mut outbox.to_broker)?;
        }
        Ok(())
    }

    /// As [`handle_client_bytes`](Self::handle_client_bytes), for what the broker sent. This can leave
    /// bytes for both peers.
    ///
    /// # Errors
    /// The same.
    pub fn handle_broker_bytes(
        &mut self,
        received: &mut BytesMut,
        outbox: &mut Outbox,
    ) -> Result<(), R::Error> {
        while let Some(frame) = self.from_broker.split_shared(received).map_err(ProxyError::from)? {
            let (channel, (mut packet, version)) = (frame.channel(), self.decode(&frame)?);
            self.sessions.handle_broker_packet(channel, &mut packet);
            self.advertise(&mut packet)?;
            self.rewrite.on_broker_packet(channel, &mut packet)?;

            let start = outbox.to_client.len();
            encode(&packet, channel, version, &mut outbox.to_client)?;
            let cost = Cost { client: outbox.to_client.len() - start, broker: frame.size() };
            if let Some(token) = self.sessions.handle_delivery(channel, &packet, cost) {
                encode(&token.into(), channel, version, &mut outbox.to_broker)?;
            }
        }
        Ok(())
    }

    /// The packet with any version that it announces lowered to ours, and the version in force.
    fn decode(&mut self, frame: &Frame) -> Result<(Packet, Version), ProxyError> {
        self.versions.observe(frame)?;
        let known = self.versions.version_for(frame.packet_type());
        let version = known.map(|version| version.min(Version::LATEST));
        let mut packet = frame.decode(version)?;
        if frame.channel() < ChannelId::FIRST_SESSION {
            packet.parts(&mut |part| {
                if let Part::Version(announced) = part {
                    *announced = Version::LATEST.min(*announced);
                }
            });
        }
        Ok((packet, version.unwrap_or(Version::LATEST)))
    }

    fn advertise(&mut self, packet: &mut Packet) -> Result<(), R::Error> {
        let mut outcome = Ok(());
        packet.parts(&mut |part| {
            if let (Part::Connector(connector), Ok(())) = (part, &outcome) {
                outcome = self.rewrite.advertise(connector).map(|ours| *connector = ours);
            }
        });
        outcome
    }
}

fn encode(
    packet: &Packet,
    channel: ChannelId,
    version: Version,
    out: &mut BytesMut,
) -> Result<(), ProxyError> {
    // Whether a version has the packet at all is between the peers.
    let since = packet.packet_type().role().and_then(|role| role.since);
    Ok(packet.encode(channel, version.max(since.unwrap_or(version)), out)?)
}
