//! One session's way from a producer's message to its outcome.
//!
//! ```text
//!            checked           queue found, credit paid              reply
//!   send ─────────────▶ held ───────────────────────────▶ unsettled ───────▶ settled
//!                        ▲                                    │
//!                        └─────────── to resend ◀─────────────┘ the connection is lost
//! ```
//!
//! A message that can go at once is never held.

mod backlog;
mod held;
mod intake;
mod lookup;
mod outgoing;
mod producer;
mod routes;
mod send;
mod transfer;
mod unsettled;
mod witnesses;

use std::{
    boxed::Box,
    collections::{BTreeSet, VecDeque},
    time::Instant,
    vec::Vec,
};

pub(super) use routes::{Destination, RouteId};
pub(super) use witnesses::{Witness, Witnesses};

use self::{
    backlog::Backlog,
    held::{Held, Holds, Pumped, Stream},
    intake::Intake,
    outgoing::Marks,
    producer::{Activity, Producers},
    routes::{Finding, Routes},
    send::{History, Receipt},
    transfer::{CHUNK_SIZE, Transfer},
    unsettled::Unsettled,
};
use super::{
    Error, Event, Producer, ProducerSettings, Readiness, Reply, RequestId, SendMode,
    SessionSettings, link::Link, session::Context,
};
use crate::{
    SimpleString,
    credit::{self, Acquire, AcquireError, CreditManager, Mode},
    large::Chunk,
    message::{Headers, Message},
    packet::CreditRequest,
    types::ProducerId,
};

pub(super) struct Sending {
    pub(super) credits: CreditManager,
    producers: Producers,
    intake: Intake,
    pub(super) routes: Routes,
    holds: Holds,
    pub(super) unsettled: Unsettled,
    backlog: Backlog,
    /// A refusal can come for an address that no send waits for, which ends no block.
    blocked: BTreeSet<SimpleString>,
    closing: bool,
}

impl Sending {
    pub(super) fn new(link: &mut Link, settings: &SessionSettings) -> Self {
        Self {
            credits: CreditManager::new(settings.credits.with_mode(Mode::Waiting)),
            producers: Producers::default(),
            routes: Routes::default(),
            holds: Holds::default(),
            intake: Intake::new(link, settings),
            unsettled: Unsettled::new(settings.resend_cache_limit),
            backlog: Backlog::default(),
            blocked: BTreeSet::new(),
            closing: false,
        }
    }

    pub(super) fn create(
        &mut self,
        cx: &mut Context,
        settings: ProducerSettings,
    ) -> Result<ProducerId, Error> {
        let address = settings.address.as_ref().map(SimpleString::borrowed);
        Marks::of(&Headers { address, ..Headers::default() })?;
        if address.is_some_and(|address| address.is_empty()) {
            return Err(Error::WrongAddress);
        }
        let credit = address.map(|address| self.credits.producer(&address)).transpose()?;
        let id = self.producers.insert(settings, credit);
        if self.backlog.is_online() {
            self.producers.announce(cx.link, cx.requests, id);
        }
        Ok(id)
    }

    pub(super) fn cancel(&mut self, cx: &mut Context, producer: ProducerId) -> Result<(), Error> {
        if let Some(id) = self.producers.get(producer)?.unfinished() {
            self.withdraw(cx, id, Error::Cancelled);
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, cx: &mut Context, producer: ProducerId) -> Result<(), Error> {
        self.cancel(cx, producer)?;
        self.producers.remove(producer);
        if self.backlog.is_online() {
            self.producers.announce(cx.link, cx.requests, producer);
        }
        Ok(())
    }

    /// `session_has_room` is for new messages. An upload that has begun needs only the output.
    #[inline]
    pub(super) fn readiness(
        &self,
        link: &Link,
        id: ProducerId,
        session_has_room: bool,
    ) -> Result<Readiness, Error> {
        Ok(match self.producers.get(id)?.readiness() {
            _ if !self.backlog.is_cleared() || !link.has_room() => Readiness::Busy,
            Readiness::Ready if !session_has_room || self.unsettled.is_full() => Readiness::Busy,
            own => own,
        })
    }

    pub(super) fn watch(&mut self, id: ProducerId) {
        self.producers.watch(id);
    }

    /// Whether anything may be waiting for no more than room in the output.
    #[inline]
    pub(super) fn wants_room(&self) -> bool {
        self.producers.has_line() || self.holds.upload_due()
    }

    pub(super) fn next_ready(&mut self, session_has_room: bool) -> Option<ProducerId> {
        let has_room = session_has_room && !self.unsettled.is_full();
        let possible = self.backlog.is_cleared() && (has_room || !self.holds.is_empty());
        possible.then(|| self.producers.next_in_line(has_room))?
    }

    /// Whether every message has been written and answered.
    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.is_written() && self.unsettled.is_empty() && self.routes.is_idle()
    }

    pub(super) fn is_written(&self) -> bool {
        self.holds.is_empty() && self.backlog.is_empty()
    }

    #[inline]
    pub(super) fn send(
        &mut self,
        cx: &mut Context,
        producer: ProducerId,
        message: Message<&[u8]>,
    ) -> Result<RequestId, Error> {
        let state = self.producers.get_mut(producer)?;
        let (send, marks) =
            self.intake.begin(cx, (producer, state), &mut self.credits, &message.headers)?;
        let inflated_size = marks.inflated_size(&message)?;
        let credit = state.credit()?;
        // Without an address, it would go wherever the session's first message went.
        let headers = Headers { address: Some(credit.address().borrowed()), ..message.headers };
        let headers = self.intake.finish(send, headers, marks, inflated_size.is_some())?;
        let message = Message { headers, ..message };
        let cost = message.credit_cost();
        cx.transaction.note_work();

        if cost > CHUNK_SIZE {
            let mut transfer = Box::new(Transfer::upload(send, headers));
            transfer.push(&message.body, inflated_size.or(Some(message.body.len() as i64)));
            self.holds.insert(Held::new(transfer, Some(credit.clone())));
            state.activity = Activity::Holding(send.id);
            self.pump(cx, send.id);
            return Ok(send.id);
        }

        let payment = self.credits.acquire(credit, cost as u32, cx.link.now)?;
        let route =
            self.routes.admit(cx.link, cx.requests, send.destination(credit.address().borrowed()));
        state.activity = if let (Some(route), Acquire::Paid) = (route, payment) {
            send.write(cx.link, cx.requests, message);
            let copy = send.repeatable.then(|| self.unsettled.copy(send, message));
            self.unsettled.push(send, route, copy);
            send.once_written()
        } else {
            self.holds.insert(Held::new(self.unsettled.copy(send, message), Some(credit.clone())));
            self.holds.note_try(send.id, Some(payment), route.is_none(), cx.link.now);
            Activity::Holding(send.id)
        };
        Ok(send.id)
    }

    pub(super) fn start_upload(
        &mut self,
        cx: &mut Context,
        producer: ProducerId,
        headers: Headers<&[u8]>,
    ) -> Result<RequestId, Error> {
        let state = self.producers.get_mut(producer)?;
        let (send, marks) =
            self.intake.begin(cx, (producer, state), &mut self.credits, &headers)?;
        let credit = state.credit()?;
        let headers = Headers { address: Some(credit.address().borrowed()), ..headers };
        let mut held = Held::new(Box::new(Transfer::upload(send, headers)), Some(credit.clone()));
        held.stream = Some(Stream { marks, compressed: None, bytes: 0 });
        self.holds.insert(held);
        state.activity = Activity::Uploading(send.id);
        cx.transaction.note_work();
        Ok(send.id)
    }

    pub(super) fn send_chunk(
        &mut self,
        cx: &mut Context,
        producer: ProducerId,
        chunk: Chunk<'_>,
    ) -> Result<(), Error> {
        let id = self.producers.get(producer)?.unfinished().ok_or(Error::NotReady)?;
        let Some(Held { transfer, stream: Some(stream), .. }) = self.holds.get_mut(id) else {
            return Err(Error::NotReady);
        };
        self.intake.extend(transfer, stream, chunk)?;
        self.producers.advance(transfer.send.receipt(), Activity::Holding(id));
        self.pump(cx, id);
        Ok(())
    }

    fn pump(&mut self, cx: &mut Context, id: RequestId) {
        let pumped = self.holds.pump(cx.link, cx.requests, &mut self.routes, &mut self.credits, id);
        let Some(held) = self.holds.get_mut(id) else { return };
        let send = held.transfer.send;
        match pumped {
            Pumped::Waiting if self.closing && held.lacks_credit() => {
                self.withdraw(cx, id, Error::Closed)
            }
            Pumped::Waiting => self.producers.advance(send.receipt(), Activity::Holding(id)),
            Pumped::WantsChunk => self.producers.advance(send.receipt(), Activity::Uploading(id)),
            Pumped::Failed(error) => self.withdraw(cx, id, error),
            Pumped::Written(route) => {
                let transfer = self.holds.remove(id, &mut self.credits).map(|held| held.transfer);
                self.unsettled.push(send, route, transfer.filter(|_| send.repeatable));
                self.producers.advance(send.receipt(), send.once_written());
            }
        }
    }

    /// Fails a message that is held.
    fn withdraw(&mut self, cx: &mut Context, id: RequestId, error: Error) {
        if let Some(held) = self.holds.remove(id, &mut self.credits) {
            self.fail(cx, held.transfer.send.receipt(), error);
        }
    }

    /// Fails all that is held or was to be sent again.
    pub(super) fn withdraw_all(&mut self, cx: &mut Context, error: &Error) {
        self.drop_backlog(cx, error);
        self.holds.ids().into_iter().for_each(|id| self.withdraw(cx, id, error.clone()));
    }

    fn drop_backlog(&mut self, cx: &mut Context, error: &Error) {
        while let Some(transfer) = self.backlog.discard() {
            self.fail(cx, transfer.send.receipt(), error.clone());
        }
    }

    /// From now on nothing waits for credit or for the caller.
    pub(super) fn close(&mut self, cx: &mut Context) {
        self.closing = true;
        for id in self.holds.ids() {
            if self.holds.get_mut(id).is_some_and(|it| it.needs_others()) {
                self.withdraw(cx, id, Error::Closed);
            }
        }
    }

    /// Reports a message's outcome, unless that was done on an earlier connection.
    #[inline]
    fn settle(&mut self, cx: &mut Context, send: Receipt, failure: Option<Box<Error>>) {
        if send.history == History::Accepted {
            return;
        }
        self.producers.advance(send, Activity::Idle);
        let producer = Producer(cx.requests.session(), send.producer);
        if let Some(error) = failure {
            if *error != Error::Cancelled {
                cx.transaction.doom();
            }
            let result = Err(send.failure(*error, cx.transaction.covers_sends()));
            cx.link.emit(Event::Settled { id: send.id, producer, result });
        } else if send.mode != SendMode::FireAndForget {
            cx.link.events.push_accepted(send.id, producer);
        }
    }

    fn fail(&mut self, cx: &mut Context, send: Receipt, error: Error) {
        self.settle(cx, send, Some(Box::new(error)));
    }

    /// The `refusal` is boxed so that an acceptance travels in a register.
    #[inline]
    pub(super) fn handle_reply(&mut self, cx: &mut Context, refusal: Option<Box<Error>>) {
        let Some((send, failure)) = self.unsettled.answer(refusal) else { return };
        if send.mode == SendMode::FireAndForget
            && let Ok(state) = self.producers.get_mut(send.producer)
        {
            state.proven = failure.is_none() && state.settings.address.is_some();
        }
        self.settle(cx, send, failure);
    }

    /// Follows every reply of the session, which leaves so many requests `open`.
    #[inline]
    pub(super) fn forget_stored(&mut self, link: &mut Link, open: usize) {
        self.unsettled.forget_stored(open, |copy| {
            if !copy.send.has_own_id {
                link.witnesses.record(copy.address(), self.intake.resend_id(copy.send.id));
            }
        });
    }

    pub(super) fn handle_chunk_reply(
        &mut self,
        cx: &mut Context,
        id: RequestId,
        answer: Result<(), Error>,
    ) {
        let Some(held) = self.holds.get_mut(id) else { return };
        held.unanswered_chunks -= 1;
        match answer {
            Ok(()) => self.pump(cx, id),
            Err(error) => self.withdraw(cx, id, error.not_done()),
        }
    }

    pub(super) fn handle_route_reply(
        &mut self,
        cx: &mut Context,
        id: RouteId,
        reply: Result<Reply, Error>,
    ) {
        match self.routes.handle_reply(cx.link, cx.requests, id, reply) {
            Finding::Nothing => {}
            Finding::Gone(route, error) => {
                self.unsettled.doubt(route, &error);
                cx.transaction.doom();
            }
            Finding::Looked(waiters, result) => {
                for id in waiters {
                    self.holds.note_try(id, None, false, cx.link.now);
                    match result.clone() {
                        Ok(()) => self.pump(cx, id),
                        Err(error) => self.withdraw(cx, id, error),
                    }
                }
            }
        }
    }

    /// Does all that has become possible.
    #[inline]
    pub(super) fn advance(&mut self, cx: &mut Context) {
        if self.credits.has_ready()
            || self.credits.has_pending()
            || self.holds.upload_due()
            || !self.backlog.is_cleared()
        {
            self.catch_up(cx);
        }
    }

    fn catch_up(&mut self, cx: &mut Context) {
        while self.backlog.is_online() {
            if let Some(event) = self.credits.poll_event() {
                self.handle_credit_event(cx, event);
            } else if self.holds.upload_due() && cx.link.has_room() {
                self.holds.take_due_upload().into_iter().for_each(|id| self.pump(cx, id));
            } else if self.backlog.is_due(|id| self.holds.get_mut(id).is_some())
                && self.unsettled.takes_resend()
            {
                self.resend_next(cx);
            } else {
                return;
            }
        }
    }

    fn resend_next(&mut self, cx: &mut Context) {
        let Some(transfer) = self.backlog.advance() else {
            return self.holds.ids().into_iter().for_each(|id| self.pump(cx, id));
        };
        let id = transfer.send.id;

        self.holds.insert(Held::new(transfer, None));
        self.pump(cx, id);
    }

    fn handle_credit_event(&mut self, cx: &mut Context, event: credit::Event) {
        let session = cx.requests.session();
        match event {
            credit::Event::Request { address, credits } => {
                cx.requests.tell(cx.link, &CreditRequest::new(credits, address));
            }
            credit::Event::Ready(ticket) => {
                if let Some(outcome) = self.credits.claim(ticket)
                    && let Some(id) = self.holds.redeem(ticket)
                {
                    match outcome {
                        Ok(()) => self.pump(cx, id),
                        Err(error) => self.withdraw(cx, id, error.into()),
                    }
                }
            }
            credit::Event::Blocked(address) => {
                if self.blocked.insert(address.clone()) {
                    cx.link.emit(Event::Blocked(session, address));
                }
            }
            credit::Event::Unblocked(address) | credit::Event::Refused(address) => {
                if self.blocked.remove(&address) {
                    cx.link.emit(Event::Unblocked(session, address));
                }
            }
        }
    }

    #[inline]
    pub(super) fn deadline(&self) -> Option<Instant> {
        // While the backlog waits, nothing asks for credit.
        self.backlog.deadline().or_else(|| Some(self.holds.first_deadline()?.0))
    }

    pub(super) fn handle_timeout(&mut self, cx: &mut Context) {
        self.backlog.handle_timeout(cx.link.now);
        while let Some((deadline, id)) = self.holds.first_deadline()
            && deadline <= cx.link.now
        {
            let address = self.holds.get_mut(id).map(|held| held.transfer.address().detach());
            self.withdraw(cx, id, AcquireError::TimedOut(address.unwrap_or_default()).into());
        }
    }

    /// Keeps what can go out on another connection, and settles the rest.
    pub(super) fn handle_cut(&mut self, cx: &mut Context, error: &Error) {
        let mut to_resend = VecDeque::new();
        for (send, copy) in self.unsettled.take_all() {
            match copy {
                Some(mut copy) => {
                    copy.rewind();
                    copy.send.history = copy.send.history.max(History::MayHaveArrived);
                    to_resend.push_back(copy);
                }
                None => self.fail(cx, send, error.clone().in_doubt()),
            }
        }
        for id in self.holds.ids() {
            let Some(mut held) = self.holds.take_fresh(id, &mut self.credits) else { continue };
            if !held.transfer.rewind() || cx.transaction.covers_sends() {
                self.fail(cx, held.transfer.send.receipt(), error.clone());
            } else if held.transfer.send.history != History::Unwritten {
                to_resend.push_back(held.transfer);
            } else {
                self.holds.insert(held);
            }
        }

        // Chosen now, since other sessions may store later ids before this one resumes.
        for transfer in &mut to_resend {
            transfer.witness = transfer.witness.or(cx.link.witnesses.of(transfer.address()));
        }
        self.backlog.handle_cut(to_resend, cx.link.version);
        self.routes.handle_cut(cx.link, error);
    }

    /// Carries on in a new session. On another node, nothing could be told from a first copy.
    ///
    /// If this gives witnesses, nothing is sent until the broker has been asked about them.
    pub(super) fn resume(&mut self, cx: &mut Context, left_behind: Option<Error>) -> Vec<Witness> {
        if let Some(error) = left_behind {
            self.drop_backlog(cx, &error);
            cx.link.witnesses = Witnesses::default();
        }
        self.producers.announce_all(cx.link, cx.requests);
        self.credits.reset();
        let witnesses = self.backlog.witnesses();
        self.backlog.resume(cx.link.now, !witnesses.is_empty());
        witnesses
    }

    pub(super) fn conclude_inquiry(
        &mut self,
        cx: &mut Context,
        forgotten: &BTreeSet<SimpleString>,
    ) {
        for transfer in self.backlog.conclude_inquiry(forgotten) {
            self.fail(cx, transfer.send.receipt(), Error::Forgotten);
        }
    }
}
