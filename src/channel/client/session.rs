//! One session: its parts, and its life across connections.
//!
//! ```text
//!   New ──▶ Open ──▶ Offline ──▶ Restoring ──▶ Open ...
//!                       ▲            │
//!                       └────────────┘ the next connection is lost too
//! ```
//!
//! It can end in any of these.

use std::{boxed::Box, collections::VecDeque, time::Instant, vec::Vec};

use super::{
    ConnectionError, Error, Event, Readiness, Recovery, Reply, RequestId, SessionSettings,
    Transactions,
    agenda::{Agenda, Step},
    calls::Call,
    consuming::{Consumers, Scope},
    link::{Link, MAX_FRAME_SIZE},
    producing::{Sending, Witness},
    recovery::Restoration,
    reply::Answer,
    reply_timeout::Progress,
    requests::{Purpose, Requests},
    topology::{ClusterTopology, Place},
    transaction::Transaction,
};
use crate::{
    ChannelId, Encode, Packet,
    types::{ConsumerId, MessageId, ProducerId},
};

/// What a session's parts write to and report through.
pub(super) struct Context<'a> {
    pub(super) link: &'a mut Link,
    pub(super) requests: &'a mut Requests,
    pub(super) transaction: &'a mut Transaction,
}

impl Context<'_> {
    /// The caller's request in a form that this broker takes.
    pub(super) fn fit(&self, request: Packet) -> Result<Packet, Error> {
        let request = match request {
            Packet::CreateQueueV2(queue) => queue.for_version(self.link.version),
            other => other,
        };
        match request.encoded_len(self.link.version)? {
            ..=MAX_FRAME_SIZE => Ok(request),
            _ => Err(Error::Unfit("the request takes more than 128 KiB")),
        }
    }
}

/// Borrows a session's [`Context`], and leaves its other fields free.
macro_rules! context {
    ($session:ident, $link:ident) => {
        &mut Context {
            link: $link,
            requests: &mut $session.requests,
            transaction: &mut $session.transaction,
        }
    };
}

/// Where a session was last open, and why it no longer is.
#[derive(Clone)]
struct Loss {
    place: Place,
    error: ConnectionError,
}

enum Phase {
    New,
    Open,
    Offline(Loss),
    Restoring(Loss, Restoration),
    Ended,
}

pub(super) struct SessionState {
    phase: Phase,
    closing: bool,
    recovery: Recovery,
    max_pending: usize,
    requests: Requests,
    transaction: Transaction,
    agenda: Agenda,
    sending: Sending,
    consumers: Consumers,
}

impl SessionState {
    pub(super) fn new(link: &mut Link, channel: ChannelId, settings: &SessionSettings) -> Self {
        Self {
            phase: Phase::New,
            closing: false,
            recovery: settings.recovery,
            max_pending: settings.max_pending.max(1),
            requests: Requests::new(channel),
            transaction: Transaction::new(settings.transactions),
            agenda: Agenda::default(),
            sending: Sending::new(link, settings),
            consumers: Consumers::default(),
        }
    }

    pub(super) fn transactions(&self) -> Transactions {
        self.transaction.kind()
    }

    pub(super) fn recovers(&self) -> bool {
        self.recovery != Recovery::Off
    }

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open)
    }

    #[inline]
    pub(super) fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Ended)
    }

    /// Whether the broker has created it on this connection.
    #[inline]
    pub(super) fn is_on_the_wire(&self) -> bool {
        matches!(self.phase, Phase::Open | Phase::Restoring(..))
    }

    #[inline]
    pub(super) fn check_usable(&self) -> Result<(), Error> {
        match self.phase {
            Phase::New => Err(Error::NotReady),
            _ if self.closing => Err(Error::Closed),
            _ => Ok(()),
        }
    }

    #[inline]
    pub(super) fn parts<'a>(
        &'a mut self,
        link: &'a mut Link,
    ) -> (Context<'a>, &'a mut Sending, &'a mut Consumers) {
        let cx = Context { link, requests: &mut self.requests, transaction: &mut self.transaction };
        (cx, &mut self.sending, &mut self.consumers)
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.agenda.is_clear()
            && self.requests.len() + self.sending.unsettled.accepted() < self.max_pending
    }

    /// Whether messages may be handed out. One taken now could be voided by a waiting rollback.
    #[inline]
    pub(super) fn is_attentive(&self) -> bool {
        self.agenda.is_clear()
    }

    #[inline]
    pub(super) fn readiness(&self, link: &Link, producer: ProducerId) -> Result<Readiness, Error> {
        self.sending.readiness(link, producer, self.has_room())
    }

    #[inline]
    pub(super) fn wants_room(&self) -> bool {
        self.sending.wants_room()
    }

    pub(super) fn next_ready(&mut self) -> Option<ProducerId> {
        let has_room = self.has_room();
        self.sending.next_ready(has_room)
    }

    #[inline]
    pub(super) fn has_news(&self) -> bool {
        self.consumers.has_news() && self.is_attentive()
    }

    pub(super) fn enqueue(&mut self, step: Step) {
        self.agenda.push(step);
    }

    pub(super) fn call(&mut self, link: &mut Link, request: Packet) -> Result<RequestId, Error> {
        let id = link.next_request();
        let call = Call::new(id, request)?;
        if !self.transaction.allows(&call.request) {
            return Err(Error::WrongPacket(call.request.packet_type()));
        }
        self.parts(link).0.fit(call.request.clone())?;
        self.agenda.push(Step::Call(Box::new(call)));
        Ok(id)
    }

    #[inline]
    pub(super) fn acknowledge(
        &mut self,
        link: &mut Link,
        what: (ConsumerId, MessageId, Scope),
    ) -> Result<RequestId, Error> {
        if self.agenda.is_clear() {
            return self.consumers.acknowledge(context!(self, link), what, None);
        }
        self.consumers.check_held(what.0, what.1)?;
        let id = link.next_request();
        self.agenda.push(Step::Acknowledge(id, what));
        Ok(id)
    }

    pub(super) fn close(&mut self, link: &mut Link) {
        self.closing = true;
        self.sending.close(context!(self, link));
        self.end_if_nothing_is_owed(link);
        self.agenda.push(Step::Close);
    }

    /// A session that is closing needs another connection only to settle its messages.
    fn end_if_nothing_is_owed(&mut self, link: &mut Link) {
        if self.closing && matches!(self.phase, Phase::Offline(_)) && self.sending.is_written() {
            self.end(link, Ok(()));
        }
    }

    /// Does all that has become possible.
    #[inline]
    pub(super) fn advance(&mut self, link: &mut Link) {
        if self.is_open() {
            let cx = context!(self, link);
            self.sending.advance(cx);
            while !self.agenda.is_clear()
                && self.agenda.advance(cx, &mut self.sending, &mut self.consumers)
            {
                self.sending.advance(cx);
            }
        }
    }

    /// The broker has created the session, or one to take its place.
    pub(super) fn handle_created(&mut self, link: &mut Link) {
        let cx = context!(self, link);
        if let Phase::Offline(loss) = &self.phase {
            self.phase = Phase::Restoring(loss.clone(), Restoration::begin(cx, &self.agenda.setup));
            return;
        }
        if self.recovery != Recovery::Off {
            self.agenda.setup.take_lock(cx);
        }
        self.phase = Phase::Open;
        self.agenda.start(cx, &self.consumers);
        self.sending.resume(cx, None);
        cx.link.emit(Event::SessionOpened(cx.requests.session()));
    }

    /// Whether all that keeps it from resuming is not knowing which node this is.
    pub(super) fn awaits_topology(&self) -> bool {
        matches!(&self.phase, Phase::Restoring(_, restoration) if restoration.is_done())
    }

    /// If it resumes, gives the witnesses that the broker must be asked about.
    pub(super) fn try_to_resume(
        &mut self,
        link: &mut Link,
        topology: &ClusterTopology,
    ) -> Option<Vec<Witness>> {
        let Phase::Restoring(loss, restoration) = &self.phase else { return None };
        let same = topology.is_at(&loss.place).filter(|_| restoration.is_done())?;
        let left_behind = (!same).then(|| loss.error.clone().into());
        self.phase = Phase::Open;
        let cx = context!(self, link);
        cx.link.emit(Event::Resumed { session: cx.requests.session() });
        self.consumers.resume(cx, !same);
        self.agenda.start(cx, &self.consumers);
        let witnesses = self.sending.resume(cx, left_behind);
        // Calls go first, since one may create the queue that the messages are for.
        while self.agenda.advance(cx, &mut self.sending, &mut self.consumers) {}
        Some(witnesses)
    }

    // Inlined, an acceptance is never built in memory.
    #[inline(always)]
    pub(super) fn handle_answer(
        &mut self,
        link: &mut Link,
        answer: Answer,
    ) -> Result<(), ConnectionError> {
        match self.requests.complete(link, &answer) {
            Some(Purpose::Send) if answer.result.is_ok() => {
                self.sending.handle_reply(context!(self, link), None)
            }
            Some(purpose) => self.conclude(link, purpose, answer.result)?,
            None => return Err(ConnectionError::StrayReply(answer.packet_type)),
        }
        self.sending.forget_stored(link, self.requests.len());
        Ok(())
    }

    fn conclude(
        &mut self,
        link: &mut Link,
        purpose: Purpose,
        result: Result<Reply, Error>,
    ) -> Result<(), ConnectionError> {
        let cx = context!(self, link);
        match purpose {
            Purpose::Send => self.sending.handle_reply(cx, result.err().map(Box::new)),
            Purpose::Chunk(id) => self.sending.handle_chunk_reply(cx, id, result.map(drop)),
            Purpose::Route(id) => self.sending.handle_route_reply(cx, id, result),
            Purpose::Acknowledge(Some(id)) => cx.link.emit(Event::Replied { id, result }),
            Purpose::Call(call) => {
                self.agenda.handle_reply(cx, &call, result, &mut self.consumers)?
            }
            Purpose::OpenConsumer(id) => self.consumers.handle_opened(cx, id, result),
            Purpose::CloseConsumer(id) => self.consumers.end(cx, id, result.map(drop)),
            Purpose::BeforeClose => self.agenda.handle_round_trip(),
            Purpose::CloseSession => self.end(link, result.map(drop)),
            Purpose::Restore => {
                let Phase::Restoring(_, restoration) = &mut self.phase else { return Ok(()) };
                match restoration.handle_reply(cx, &self.agenda.setup, result.map(drop)) {
                    Ok(()) => {}
                    Err(Error::Connection(error)) => return Err(error),
                    Err(error) => {
                        cx.requests.tell(cx.link, &crate::packet::CloseSession::new());
                        self.end(link, Err(error));
                    }
                }
            }
            Purpose::Acknowledge(None) | Purpose::Vital | Purpose::Optional => {}
        }
        Ok(())
    }

    #[inline]
    pub(super) fn deadline(&mut self, link: &Link) -> Option<Instant> {
        let reply =
            self.requests.wait().and_then(|wait| wait.deadline(link.settings.reply_timeout));
        let pause = if let Phase::Restoring(_, it) = &self.phase { it.deadline() } else { None };
        let earlier = |a: Option<Instant>, b| a.zip(b).map(|(a, b)| a.min(b)).or(a).or(b);
        earlier(earlier(reply, pause), earlier(self.sending.deadline(), self.consumers.deadline()))
    }

    pub(super) fn handle_timeout(
        &mut self,
        link: &mut Link,
        progress: &Progress,
    ) -> Result<(), ConnectionError> {
        if let Some(wait) = self.requests.wait() {
            progress.review(wait, link.now, link.settings.reply_timeout)?;
        }
        let cx = context!(self, link);
        self.consumers.handle_timeout(cx);
        self.sending.handle_timeout(cx);
        if let Phase::Restoring(_, restoration) = &mut self.phase {
            restoration.handle_timeout(cx, &self.agenda.setup);
        }
        Ok(())
    }

    /// The connection is gone. The session waits for the next, if it recovers.
    pub(super) fn handle_cut(&mut self, link: &mut Link, error: &ConnectionError, place: &Place) {
        self.void_requests(link, &error.clone().into());
        self.phase = match core::mem::replace(&mut self.phase, Phase::Ended) {
            Phase::Open => Phase::Offline(Loss { place: place.clone(), error: error.clone() }),
            Phase::Restoring(loss, _) => Phase::Offline(loss),
            other => other,
        };
        self.end_if_nothing_is_owed(link);
    }

    fn void_requests(&mut self, link: &mut Link, error: &Error) {
        self.transaction.handle_cut(self.consumers.any_taken());
        let (cx, mut unanswered) = (context!(self, link), VecDeque::new());
        self.sending.handle_cut(cx, error);
        for purpose in cx.requests.take_all() {
            match purpose {
                Purpose::Acknowledge(Some(id)) => {
                    cx.link.emit(Event::Replied { id, result: Err(error.clone().in_doubt()) })
                }
                Purpose::Call(call) => unanswered.push_back(Step::Call(call)),
                Purpose::OpenConsumer(id) if self.consumers.plan_again(id) => {
                    unanswered.push_back(Step::OpenConsumer(id))
                }
                Purpose::CloseSession => unanswered.push_back(Step::Close),
                _ => {}
            }
        }
        self.agenda.handle_cut(cx, unanswered, error, &mut self.consumers);
        self.consumers.handle_cut(cx);
    }

    /// Fails whatever is still open, and then reports `result`.
    pub(super) fn end(&mut self, link: &mut Link, result: Result<(), Error>) {
        if matches!(core::mem::replace(&mut self.phase, Phase::Ended), Phase::Ended) {
            return;
        }
        let error = result.clone().err().map_or(Error::Closed, Error::not_done);
        self.void_requests(link, &error);
        let cx = context!(self, link);
        self.sending.withdraw_all(cx, &error);
        self.agenda.fail(cx, &error, &mut self.consumers);
        self.consumers.end_all(cx, &result);
        cx.link.emit(Event::SessionClosed { session: cx.requests.session(), result });
    }
}
