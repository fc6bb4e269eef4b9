//! One TCP connection: its handshake, its pings, and the requests that open sessions on it.

use std::{collections::VecDeque, time::Instant};

use super::{
    ConnectionError, Error, Sessions,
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
    /// Artemis stopped reattaching in 2.57, the first release to say its version in the handshake.
    reattaches: bool,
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
            reattaches: true,
        }
    }

    pub(super) fn due_since(&self) -> Option<Instant> {
        self.open.map(|(_, since)| since)
    }

    pub(super) fn enqueue(&mut self, link: &mut Link, sessions: &mut Sessions, channel: ChannelId) {
        self.queue.push_back(channel);
        self.ask_next(link, sessions);
    }

    fn ask_next(&mut self, link: &mut Link, sessions: &mut Sessions) {
        while self.open.is_none()
            && let Some(channel) = self.queue.pop_front()
        {
            let request = sessions.get_mut(&channel).and_then(|session| self.ask(link, session));
            self.open = request.map(|request| (request, link.now));
        }
        sessions.retain(|_, session| session.state != State::Ended);
    }

    fn ask(&self, link: &mut Link, session: &mut SessionState) -> Option<Request> {
        let channel = session.pending.channel;
        match session.state {
            State::Creating if session.opened => {}
            State::Creating => session.plan_recovery(self.reattaches),
            State::Detached if session.pending.reattaches => {
                session.write_reattach(link);
                return Some(Request::Reattach(channel));
            }
            State::Detached if !self.reattaches => session.prepare_replacement(link),
            _ => {
                session.end(link, Err(Error::SessionLost));
                return None;
            }
        }
        session.write_create(link, self.versions.offer());
        Some(Request::Create(channel, self.versions.offer()))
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
                self.reattaches = reply.handshake.version().is_none();
                // Older brokers learn the version from nothing else before a reattach.
                link.write(ChannelId::PING, &SubscribeTopologyV2::new(link.own_version()));
            }
            (Request::Connect, Packet::Exception(it)) => {
                return Some(Err(ConnectionError::Refused(it.into())));
            }
            (Request::Create(channel, _), Packet::CreateSessionResponse(_)) => {
                let version = self.versions.version()?;
                // Frames that are held or cached have the layouts of the first version.
                if version < Version::OLDEST || link.version.is_some_and(|first| first != version) {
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
                    sessions.get_mut(&channel)?.handle_refused(link, it.into());
                }
            }
            // The session's close may have been among the replies that the broker sent again.
            (Request::Reattach(channel), _) if !sessions.contains_key(&channel) => {}
            (Request::Reattach(channel), Packet::ReattachResponse(reply)) => {
                let session = sessions.get_mut(&channel)?;
                if reply.reattached {
                    session.handle_reattached(link, reply.last_confirmed_command_id);
                } else {
                    session.end(link, Err(Error::SessionLost));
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
