//! A connection's handshake, and the requests that open sessions on it.

use std::{collections::VecDeque, time::Instant};

use super::{
    ClusterTopology, ConnectionError, Endpoint, Event, Rejection, Transactions,
    inquiry::Inquiry,
    link::Link,
    reply_timeout::{Progress, Wait},
    sessions::Sessions,
};
use crate::{
    ChannelId, Encode, Frame, PREAMBLE, Packet, PacketType, Version,
    channel::VersionTracker,
    packet::{Connect, CreateSessionV2, DisconnectV3, Sender, SubscribeTopologyV2},
    types::{DisconnectReason, Handshake, Secret},
};

/// ```text
///   Connecting ──▶ (Introducing) ──▶ Idle ──▶ Creating ──▶ (Restoring) ──▶ (Inquiring) ──▶ Idle ...
/// ```
///
/// Sessions open one at a time. So one round of retries at older versions serves them all, and the
/// temporary queues are back before any consumer needs one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Connecting,
    /// A client id can be sent only to a broker that has said its version, as its topology does.
    Introducing,
    Idle,
    Creating(ChannelId, Version),
    Restoring(ChannelId),
    Inquiring,
}

pub(super) struct Control {
    state: State,
    wait: Option<Wait>,
    versions: VersionTracker,
    queue: VecDeque<ChannelId>,
    inquiry: Option<Inquiry>,
    /// Whether a session has been created, and so the version can no longer change.
    settled: bool,
}

impl Control {
    pub(super) fn start(
        link: &mut Link,
        sessions: &Sessions,
        topology: &ClusterTopology,
    ) -> Result<Self, ConnectionError> {
        let own = own_version(link);
        let handshake = match &link.settings.credentials {
            Some(it) => Handshake::with_plain_credentials(own, &it.username, it.password.expose()),
            None => Handshake::new(own),
        };
        // A node that is to be given that node's messages refuses until it has them.
        let last_node = topology.own().map(|node| node.id.as_str().into());
        link.output.extend_from_slice(PREAMBLE);
        let connect = Connect::new().with_node_id(last_node).with_handshake(handshake);
        connect.encode(ChannelId::CONTROL, None, &mut link.output)?;
        Ok(Self {
            state: State::Connecting,
            wait: Some(Wait::new(link.now)),
            versions: VersionTracker::client(own),
            queue: sessions.channels().into(),
            inquiry: None,
            settled: false,
        })
    }

    pub(super) fn version(&self) -> Option<Version> {
        self.versions.version().filter(|_| self.settled)
    }

    pub(super) fn enqueue(&mut self, channel: ChannelId) {
        self.queue.push_back(channel);
    }

    pub(super) fn deadline(&self, link: &Link) -> Option<Instant> {
        self.wait?.deadline(link.settings.reply_timeout)
    }

    pub(super) fn handle_timeout(
        &mut self,
        link: &Link,
        progress: &Progress,
    ) -> Result<(), ConnectionError> {
        self.wait
            .as_mut()
            .map_or(Ok(()), |wait| progress.review(wait, link.now, link.settings.reply_timeout))
    }

    /// Resumes the session that is being restored if it can, and asks for the next.
    #[inline]
    pub(super) fn advance(
        &mut self,
        link: &mut Link,
        sessions: &mut Sessions,
        topology: &ClusterTopology,
    ) -> Result<(), ConnectionError> {
        if let State::Restoring(channel) = self.state {
            let witnesses =
                sessions.with(link, channel, |session, link| session.try_to_resume(link, topology));
            match sessions.get(channel).filter(|session| !session.is_open()) {
                None => (self.state, self.wait) = (State::Idle, None),
                Some(session) if session.awaits_topology() => {
                    self.wait = self.wait.or(Some(Wait::new(link.now)))
                }
                Some(_) => {}
            }
            if let Some(witnesses) = witnesses.flatten().filter(|it| !it.is_empty()) {
                let inquiry = Inquiry::new(link, channel, sessions.next_channel(), witnesses);
                self.inquire(link, inquiry)?;
            }
        }
        if let Some(inquiry) = self.inquiry.take_if(|inquiry| inquiry.is_over()) {
            (self.state, self.wait) = (State::Idle, None);
            sessions.with(link, inquiry.subject, |session, link| {
                let (mut cx, sending, _) = session.parts(link);
                sending.conclude_inquiry(&mut cx, &inquiry.forgotten);
            });
        }
        while self.state == State::Idle
            && let Some(channel) = self.queue.pop_front()
        {
            if let Some(session) = sessions.get(channel) {
                self.create(link, channel, session.transactions())?;
            }
        }
        Ok(())
    }

    fn create(
        &mut self,
        link: &mut Link,
        channel: ChannelId,
        kind: Transactions,
    ) -> Result<(), ConnectionError> {
        // Artemis keeps a transaction for every session but an XA one that is outside a branch. An
        // acknowledgement that joins it just as the connection ends can strand its message there.
        let request = self
            .request_for_session(link, channel)
            .with_xa(matches!(kind, Transactions::Implicit | Transactions::Xa))
            .with_auto_commit_sends(matches!(kind, Transactions::None | Transactions::Implicit))
            .with_auto_commit_acks(kind == Transactions::None);
        self.state = State::Creating(channel, request.version);
        self.ask(link, request)
    }

    fn inquire(&mut self, link: &mut Link, inquiry: Inquiry) -> Result<(), ConnectionError> {
        let request = self.request_for_session(link, inquiry.channel).with_xa(true);
        (self.state, self.inquiry) = (State::Inquiring, Some(inquiry));
        self.ask(link, request.with_auto_commit_sends(false).with_auto_commit_acks(true))
    }

    fn request_for_session(&self, link: &mut Link, channel: ChannelId) -> CreateSessionV2 {
        let name = Secret::new(link.random_name());
        let credentials = link.settings.credentials.as_ref();
        CreateSessionV2::new(name, channel, self.versions.offer())
            .with_username(credentials.map(|it| it.username.as_str().into()))
            .with_password(credentials.map(|it| it.password.expose().as_str().into()))
            .with_client_id(link.settings.client_id.as_deref().map(Into::into))
    }

    fn ask(&mut self, link: &mut Link, request: CreateSessionV2) -> Result<(), ConnectionError> {
        let version = self.versions.version().filter(|_| request.client_id.is_some());
        self.wait = Some(Wait::new(link.now));
        Ok(request.for_version(version).encode(ChannelId::CONTROL, version, &mut link.output)?)
    }

    /// Takes a frame on a channel that no session has. Those for one that has ended are dropped.
    pub(super) fn handle_other_channel(
        &mut self,
        link: &mut Link,
        frame: Frame<&[u8]>,
    ) -> Result<(), ConnectionError> {
        match &self.inquiry {
            Some(inquiry) if inquiry.channel == frame.channel() => {
                self.pass_to_inquiry(link, frame.decode(link.version)?)
            }
            _ => Ok(()),
        }
    }

    fn pass_to_inquiry(
        &mut self,
        link: &mut Link,
        reply: Packet<&[u8]>,
    ) -> Result<(), ConnectionError> {
        self.wait = Some(Wait::new(link.now));
        self.inquiry.as_mut().map_or(Ok(()), |inquiry| inquiry.handle_reply(link, reply))
    }

    /// Takes a frame from outside the sessions.
    pub(super) fn handle_frame(
        &mut self,
        link: &mut Link,
        sessions: &mut Sessions,
        topology: &mut ClusterTopology,
        frame: Frame<&[u8]>,
    ) -> Result<(), ConnectionError> {
        let packet = self.versions.decode(frame)?.into_newest();
        if let Some(version) = self.version().filter(|&version| version != link.version) {
            return Err(ConnectionError::Version(version));
        }
        match (packet, self.state) {
            (Packet::DisconnectV3(notice), _) => return Err(farewell(&notice)),
            (Packet::SlowConsumerKill(_), _) => return Err(ConnectionError::SlowConsumer),
            (Packet::TopologyV4(news), state) => {
                if topology.handle_news(&news) {
                    link.emit(Event::TopologyChanged);
                }
                if state == State::Introducing {
                    (self.state, self.wait) = (State::Idle, None);
                }
            }
            (Packet::ConnectResponse(reply), State::Connecting) => {
                if !reply.ok_to_failover {
                    return Err(ConnectionError::Unavailable(None));
                }
                SubscribeTopologyV2::new(own_version(link)).encode(
                    ChannelId::PING,
                    None,
                    &mut link.output,
                )?;
                (self.state, self.wait) = match (&link.settings.client_id, self.versions.version())
                {
                    (Some(_), None) => (State::Introducing, Some(Wait::new(link.now))),
                    _ => (State::Idle, None),
                };
            }
            (Packet::Exception(it), State::Connecting) => {
                let rejection = Rejection::from(it);
                return Err(match rejection.is_passing() {
                    true => ConnectionError::Unavailable(Some(rejection)),
                    false => ConnectionError::Refused(rejection),
                });
            }
            (Packet::CreateSessionResponse(_), State::Creating(channel, offered)) => {
                link.version = self.versions.version().unwrap_or(offered);
                if link.version < Version::OLDEST {
                    return Err(ConnectionError::Version(link.version));
                }
                (self.state, self.wait, self.settled) = (State::Restoring(channel), None, true);
                if sessions
                    .with(link, channel, |session, link| session.handle_created(link))
                    .is_none()
                {
                    // It was closed meanwhile.
                    crate::packet::CloseSession::new().encode(channel, None, &mut link.output)?;
                }
            }
            (Packet::Exception(it), State::Creating(channel, offered)) => {
                (self.state, self.wait) = (State::Idle, None);
                self.handle_refusal(link, sessions, channel, offered, it.into())?;
            }
            (
                reply @ (Packet::CreateSessionResponse(_) | Packet::Exception(_)),
                State::Inquiring,
            ) => self.pass_to_inquiry(link, reply)?,
            _ => return ignore_if_harmless(frame.packet_type()),
        }
        Ok(())
    }

    fn handle_refusal(
        &mut self,
        link: &mut Link,
        sessions: &mut Sessions,
        channel: ChannelId,
        offered: Version,
        rejection: Rejection,
    ) -> Result<(), ConnectionError> {
        // The broker's own version may have arrived since the offer.
        let mut versions = self.versions;
        let outdated = versions.offer() < offered;
        if versions.retry(rejection.code).is_some() {
            self.versions = if outdated { self.versions } else { versions };
            self.queue.push_front(channel);
        } else if rejection.is_passing() && sessions.get(channel).is_some_and(|it| it.recovers()) {
            return Err(ConnectionError::Unavailable(Some(rejection)));
        } else {
            sessions.with(link, channel, |session, link| session.end(link, Err(rejection.into())));
        }
        Ok(())
    }
}

fn own_version(link: &Link) -> Version {
    link.settings.version.clamp(Version::OLDEST, Version::LATEST)
}

fn farewell(notice: &DisconnectV3<&[u8]>) -> ConnectionError {
    let redirects = matches!(
        notice.reason,
        Some(DisconnectReason::Redirect | DisconnectReason::RedirectOnCriticalError)
    );
    let target = notice.target_connector.as_ref().filter(|_| redirects).and_then(Endpoint::of);
    target.map_or(ConnectionError::Disconnected(notice.reason), ConnectionError::Redirected)
}

fn ignore_if_harmless(packet_type: PacketType) -> Result<(), ConnectionError> {
    match packet_type.role() {
        Some(role) if role.is_response || role.sender == Sender::Client => {
            Err(ConnectionError::Unexpected(packet_type))
        }
        _ => Ok(()),
    }
}
