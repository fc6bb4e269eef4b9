//! One TCP connection: its handshake, its pings, and the requests that open sessions on it.

use std::{collections::VecDeque, time::Instant};

use super::{
    ConnectionError, Rejection, Sessions,
    link::Link,
    session::{SessionState, State},
};
use crate::{
    ChannelId, Frame, PREAMBLE, Packet, Version,
    channel::{ClientKeepalive, VersionTracker},
    packet::{Connect, Sender, SubscribeTopologyV2},
    types::Handshake,
};

/// A request on the control channel. They go one at a time, so one round of retries at older
/// versions serves all sessions.
#[derive(Clone, Copy)]
enum Request {
    Connect,
    Create(ChannelId, Version),
    Reattach(ChannelId),
}

pub(super) struct Control {
    pub(super) keepalive: ClientKeepalive,
    versions: VersionTracker,
    open: Option<(Request, Instant)>,
    /// Sessions that are yet to be created or reattached.
    queue: VecDeque<ChannelId>,
    /// Artemis 2.57 and later say their version in the handshake.
    modern_broker: bool,
}

impl Control {
    pub(super) fn start(link: &mut Link, sessions: &Sessions) -> Self {
        let own = link.own_version();
        let handshake = match &link.settings.credentials {
            Some(it) => Handshake::with_plain_credentials(own, &it.username, it.password.expose()),
            None => Handshake::new(own),
        };
        link.output.extend_from_slice(PREAMBLE);
        link.write(ChannelId::CONTROL, &Connect::new().with_handshake(handshake));
        Self {
            keepalive: ClientKeepalive::new(link.settings.ttl, link.now),
            versions: VersionTracker::client(own),
            open: Some((Request::Connect, link.now)),
            queue: sessions.keys().copied().collect(),
            modern_broker: false,
        }
    }

    pub(super) fn due_since(&self) -> Option<Instant> {
        self.open.map(|(_, since)| since)
    }

    pub(super) fn enqueue(&mut self, link: &mut Link, sessions: &Sessions, channel: ChannelId) {
        self.queue.push_back(channel);
        self.ask_next(link, sessions);
    }

    fn ask_next(&mut self, link: &mut Link, sessions: &Sessions) {
        while self.open.is_none()
            && let Some(channel) = self.queue.pop_front()
        {
            self.open = sessions.get(&channel).map(|session| (self.ask(link, session), link.now));
        }
    }

    fn ask(&self, link: &mut Link, session: &SessionState) -> Request {
        let channel = session.pending.channel;
        if session.state == State::Detached {
            session.write_reattach(link);
            return Request::Reattach(channel);
        }
        session.write_create(link, self.versions.offer());
        Request::Create(channel, self.versions.offer())
    }

    /// Takes a frame from outside the sessions.
    pub(super) fn handle_frame(
        &mut self,
        link: &mut Link,
        sessions: &mut Sessions,
        frame: Frame<&[u8]>,
    ) -> Result<(), ConnectionError> {
        let unexpected = ConnectionError::Unexpected(frame.packet_type());
        let role = frame.packet_type().role();
        match self.versions.decode(frame)? {
            Packet::Disconnect(_) | Packet::DisconnectV2(_) => {
                Err(ConnectionError::Disconnected(None))
            }
            Packet::DisconnectV3(it) => Err(ConnectionError::Disconnected(it.reason)),
            Packet::SlowConsumerKill(_) => Err(ConnectionError::SlowConsumer),
            reply if role.is_some_and(|role| role.is_response) => {
                let (request, _) = self.open.take().ok_or(unexpected.clone())?;
                self.handle_reply(link, sessions, request, reply).ok_or(unexpected)??;
                sessions.retain(|_, session| session.state != State::Ended);
                self.ask_next(link, sessions);
                Ok(())
            }
            _ if role.is_some_and(|role| role.sender == Sender::Client) => Err(unexpected),
            // Echoed pings, and news of the cluster.
            _ => Ok(()),
        }
    }

    /// `None` if `reply` doesn't answer `request`.
    fn handle_reply(
        &mut self,
        link: &mut Link,
        sessions: &mut Sessions,
        request: Request,
        reply: Packet<&[u8]>,
    ) -> Option<Result<(), ConnectionError>> {
        match (request, reply) {
            (Request::Connect, Packet::ConnectResponse(reply)) => {
                self.modern_broker = reply.handshake.version().is_some();
                // Older brokers learn the version from nothing else before a reattach.
                link.write(ChannelId::PING, &SubscribeTopologyV2::new(link.own_version()));
            }
            (Request::Connect, Packet::Exception(it)) => {
                return Some(Err(ConnectionError::Refused(it.into())));
            }
            (Request::Create(channel, _), Packet::CreateSessionResponse(_)) => {
                let version = self.versions.version()?;
                if version < link.version.unwrap_or(Version::OLDEST) {
                    return Some(Err(ConnectionError::Version(version)));
                }
                link.version = Some(version);
                sessions.get_mut(&channel)?.handle_created(link);
            }
            (Request::Create(channel, offered), Packet::Exception(it)) => {
                // The broker's own version may have arrived since the offer.
                let mut versions = self.versions;
                let outdated = versions.offer() < offered;
                if versions.retry(it.code).is_some() {
                    self.versions = if outdated { self.versions } else { versions };
                    self.queue.push_front(channel);
                } else {
                    sessions.get_mut(&channel)?.handle_refused(link, Rejection::from(it));
                }
            }
            // The session's close may have been among the replies that the broker sent again.
            (Request::Reattach(channel), _) if !sessions.contains_key(&channel) => {}
            (Request::Reattach(channel), Packet::ReattachResponse(reply)) => {
                let session = sessions.get_mut(&channel)?;
                if reply.reattached {
                    session.handle_reattached(link, reply.last_confirmed_command_id);
                } else {
                    session.handle_not_reattached(link, self.modern_broker);
                    self.queue.push_front(channel);
                }
            }
            (Request::Reattach(channel), Packet::Exception(it)) => {
                sessions.get_mut(&channel)?.handle_refused(link, it.into());
            }
            _ => return None,
        }
        Some(Ok(()))
    }
}
