//! One session: opening it, routing what arrives on it, and ending it.

use core::mem;
use std::{collections::BTreeMap, format, time::Instant};

use super::{
    ConnectionError, Consumer, Error, Event, Rejection, Reply, RequestId, Session, SessionSettings,
    Transactions,
    call::{Answer, ends_transaction, prepare},
    consume::Flow,
    link::{Link, random},
    pending::{Pending, Purpose},
    produce::Producers,
};
use crate::{
    ChannelId, Encode, Frame, JavaString, Packet, PacketType, Version,
    channel::ConfirmationWindow,
    packet::{CloseSession, CreateSession, NullResponse, StartSession},
    types::{ConsumerId, Secret},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// Waiting for the broker to create it, or its replacement.
    Creating,
    /// Created, and waiting for the answer to its claim.
    Claiming {
        began: Instant,
        since: Instant,
    },
    /// The session that it replaces still has the claim.
    Pausing {
        began: Instant,
        until: Instant,
    },
    Open,
    /// Its connection is gone, or its reattach is under way.
    Detached,
    /// Reattached, and waiting for the broker to finish with what the old connection brought.
    Fencing {
        since: Instant,
    },
    Ended,
}

pub(super) struct SessionState {
    pub(super) settings: SessionSettings,
    pub(super) name: Secret<JavaString>,
    /// Unlike the name, it passes to the sessions that replace this one.
    pub(super) claim: JavaString,
    pub(super) state: State,
    /// Whether it has ever been open.
    pub(super) opened: bool,
    closing: bool,
    pub(super) pending: Pending,
    pub(super) producers: Producers,
    pub(super) consumers: BTreeMap<ConsumerId, Flow>,
    pub(super) next_consumer: i64,
}

pub(super) fn new_name() -> JavaString {
    format!("{:032x}", random()).as_str().into()
}

impl SessionSettings {
    fn window_size(&self) -> Option<i32> {
        self.confirmation_window.map(|size| size.clamp(1, i32::MAX as u32) as i32)
    }

    pub(super) fn new_window(&self) -> Option<ConfirmationWindow> {
        let window = ConfirmationWindow::new(self.window_size()? as usize);
        Some(window.with_cache_limit(self.resend_cache_limit))
    }
}

impl SessionState {
    pub(super) fn new(channel: ChannelId, settings: SessionSettings, now: Instant) -> Self {
        Self {
            name: Secret::new(new_name()),
            claim: new_name(),
            state: State::Creating,
            opened: false,
            closing: false,
            pending: Pending::new(channel, None, now),
            producers: Producers::new(&settings),
            consumers: BTreeMap::new(),
            next_consumer: 0,
            settings,
        }
    }

    #[inline]
    pub(super) fn handle(&self) -> Session {
        Session(self.pending.channel)
    }

    /// Chooses how a new session is to outlive its connection, if it is to.
    ///
    /// A broker that never reattaches is not told of the window, or it would keep a cut session
    /// and its consumers' messages for a whole TTL. A transaction doesn't survive there.
    pub(super) fn plan_recovery(&mut self, reattaches: bool) {
        let recoverable = reattaches || self.settings.transactions == Transactions::None;
        self.pending.window = self.settings.new_window().filter(|_| recoverable);
        self.pending.reattaches = reattaches && self.pending.window.is_some();
    }

    pub(super) fn write_create(&self, link: &mut Link, version: Version) {
        let transactions = self.settings.transactions;
        let window = self.settings.window_size().filter(|_| self.pending.reattaches);
        let credentials = link.settings.credentials.as_ref();
        let create = CreateSession::new(self.name.clone(), self.pending.channel, version)
            .with_username(credentials.map(|it| it.username.as_str().into()))
            .with_password(credentials.map(|it| it.password.expose().as_str().into()))
            .with_xa(transactions == Transactions::Xa)
            .with_auto_commit_sends(transactions == Transactions::None)
            .with_auto_commit_acks(transactions == Transactions::None)
            .with_confirmation_window_size(window.unwrap_or(-1));
        link.write(ChannelId::CONTROL, &create);
    }

    pub(super) fn handle_created(&mut self, link: &mut Link) {
        if self.pending.window.is_some() && !self.pending.reattaches {
            self.claim(link, link.now);
        } else {
            self.open(link);
        }
    }

    pub(super) fn open(&mut self, link: &mut Link) {
        let session = self.handle();
        self.state = State::Open;
        self.pending.attach(link, false);
        if mem::replace(&mut self.opened, true) {
            link.events.push_back(Event::Resumed { session, reattached: false });
        } else {
            self.pending.write_one_way(link, &StartSession::new());
            link.events.push_back(Event::SessionOpened(session));
        }
    }

    pub(super) fn handle_refused(&mut self, link: &mut Link, rejection: Rejection) {
        // Only a new session has nothing that the broker may have acted on.
        self.end(link, Err(if self.opened { Error::SessionLost } else { rejection.into() }));
    }

    #[inline]
    pub(super) fn check_usable(&self) -> Result<(), Error> {
        match (self.opened, self.closing) {
            (false, _) => Err(Error::NotReady),
            (true, true) => Err(Error::Closed),
            (true, false) => Ok(()),
        }
    }

    pub(super) fn call(
        &mut self,
        link: &mut Link,
        mut request: Packet,
    ) -> Result<RequestId, Error> {
        let expect = prepare(&mut request, link.version)?;
        if ends_transaction(&request) && self.producers.hold_anything() {
            return Err(Error::NotReady);
        }
        let id = link.next_request();
        self.pending.write(link, &request, Purpose::Call(id, expect))?;
        Ok(id)
    }

    pub(super) fn one_way(&mut self, link: &mut Link, packet: &Packet) -> Result<(), Error> {
        match packet {
            Packet::StartSession(_) | Packet::Expire(_) | Packet::ForceDelivery(_) => {
                Ok(self.pending.write(link, packet, Purpose::OneWay)?)
            }
            other => Err(Error::WrongPacket(other.packet_type())),
        }
    }

    pub(super) fn close(&mut self, link: &mut Link) -> Result<(), Error> {
        self.producers.withdraw_all(link, self.handle(), &Error::Closed);
        self.closing = true;
        if self.state == State::Open {
            self.pending.confirm(link, ConfirmationWindow::flush);
        }
        Ok(self.pending.write(link, &CloseSession::new(), Purpose::CloseSession)?)
    }

    #[inline]
    pub(super) fn handle_frame(
        &mut self,
        link: &mut Link,
        frame: Frame<&[u8]>,
    ) -> Result<(), ConnectionError> {
        if self.state != State::Open && !(self.opened && self.pending.reattaches) {
            return self.handle_early_frame(link, frame);
        }
        match frame.packet_type() {
            // One comes for every send, so it skips the enum of all packets.
            PacketType::NULL_RESPONSE => {
                let reply: NullResponse<_> = frame.decode_as(link.version)?;
                self.handle_answer(link, Answer::done(reply.correlation_id));
            }
            PacketType::SESS_RECEIVE_MSG
            | PacketType::SESS_RECEIVE_LARGE_MSG
            | PacketType::SESS_RECEIVE_CONTINUATION => self.handle_delivery(link, frame)?,
            _ => self.handle_packet(link, frame.decode(link.version)?)?,
        }
        self.pending.confirm(link, |window| window.handled(&frame));
        Ok(())
    }

    /// Nothing but a claim has been sent yet, so nothing else can be answered.
    #[cold]
    fn handle_early_frame(
        &mut self,
        link: &mut Link,
        frame: Frame<&[u8]>,
    ) -> Result<(), ConnectionError> {
        let unexpected = ConnectionError::Unexpected(frame.packet_type());
        let State::Claiming { began, .. } = self.state else { return Err(unexpected) };
        let answer = Answer::of(frame.decode(link.version)?).ok_or(unexpected)?;
        self.handle_claim_answer(link, began, answer);
        Ok(())
    }

    fn handle_packet(
        &mut self,
        link: &mut Link,
        packet: Packet<&[u8]>,
    ) -> Result<(), ConnectionError> {
        let credits = &mut self.producers.credits;
        match packet {
            Packet::CreditGrant(grant) => credits.handle_grant(&grant.address, grant.credits)?,
            Packet::CreditRefusal(it) => credits.handle_refusal(&it.address, it.credits)?,
            // During a reattach the number may include the fence, which is not in the cache.
            Packet::PacketsConfirmed(_) if self.state != State::Open => {}
            Packet::PacketsConfirmed(it) => self.pending.handle_confirmed(it.command_id),
            Packet::DisconnectConsumer(it) => {
                self.end_consumer(link, it.consumer_id, Err(Error::Closed));
            }
            Packet::SlowConsumerKill(_) => return Err(ConnectionError::SlowConsumer),
            other => {
                let unexpected = ConnectionError::Unexpected(other.packet_type());
                self.handle_answer(link, Answer::of(other).ok_or(unexpected)?);
            }
        }
        self.producers.advance(link, &mut self.pending);
        Ok(())
    }

    #[inline]
    fn handle_answer(&mut self, link: &mut Link, answer: Answer) {
        match self.pending.complete(link, &answer) {
            Some(purpose) => self.settle(link, purpose, answer.result.map_err(Error::Rejected)),
            None => self.handle_stray_answer(link, &answer),
        }
    }

    #[inline]
    pub(super) fn settle(
        &mut self,
        link: &mut Link,
        purpose: Purpose,
        result: Result<Reply, Error>,
    ) {
        match purpose {
            Purpose::OneWay | Purpose::Chunk(_) => {}
            Purpose::Message(send) | Purpose::LastChunk(send) => {
                self.producers.settle(link, self.handle(), send, result.map(drop));
            }
            Purpose::Call(id, _) => link.events.push_back(Event::Replied { id, result }),
            Purpose::OpenConsumer(id) if result.is_ok() => self.start_consumer(link, id),
            Purpose::OpenConsumer(id) | Purpose::CloseConsumer(id) => {
                self.end_consumer(link, id, result.map(drop));
            }
            Purpose::CloseSession => self.end(link, result.map(drop)),
        }
    }

    /// Fails whatever is still open, and then reports `result`.
    pub(super) fn end(&mut self, link: &mut Link, result: Result<(), Error>) {
        if mem::replace(&mut self.state, State::Ended) == State::Ended {
            return;
        }
        let session = self.handle();
        let error = result.clone().err().unwrap_or(Error::Closed);
        let pending = mem::replace(&mut self.pending, Pending::new(session.0, None, link.now));
        for (purpose, _) in pending.iter() {
            self.settle(link, purpose, Err(error.clone()));
        }
        self.producers.withdraw_all(link, session, &error);
        self.end_consumers(link, &result);
        link.events.push_back(Event::SessionClosed { session, result });
    }

    pub(super) fn end_consumers(&mut self, link: &mut Link, result: &Result<(), Error>) {
        for id in mem::take(&mut self.consumers).into_keys() {
            let consumer = Consumer(self.handle(), id);
            link.events.push_back(Event::ConsumerClosed { consumer, result: result.clone() });
        }
    }

    /// Since when the broker has owed this session a reply.
    pub(super) fn due_since(&self) -> Option<Instant> {
        match self.state {
            State::Fencing { since } | State::Claiming { since, .. } => Some(since),
            _ => self.pending.due_since(),
        }
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        let pause = match self.state {
            State::Pausing { until, .. } => Some(until),
            _ => None,
        };
        pause.into_iter().chain(self.producers.poll_timeout()).min()
    }

    pub(super) fn handle_timeout(&mut self, link: &mut Link) {
        self.producers.handle_timeout(link, &mut self.pending);
        if let State::Pausing { began, until } = self.state
            && until <= link.now
        {
            self.claim(link, began);
        }
    }
}
