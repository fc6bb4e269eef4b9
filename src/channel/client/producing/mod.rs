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

mod held;
mod lookup;
mod outgoing;
mod producer;
mod routes;
mod transfer;
mod unsettled;

use std::{
    boxed::Box,
    collections::{BTreeSet, VecDeque},
    time::{Duration, Instant},
};

pub(super) use routes::RouteId;

use self::{
    held::{Held, Holds, Pumped, Stream},
    outgoing::{Editor, Marks},
    producer::{Activity, Producers},
    routes::{Finding, Routes},
    transfer::{CHUNK_SIZE, Transfer},
    unsettled::Unsettled,
};
use super::{
    Error, Event, IfNoQueue, Producer, ProducerSettings, Readiness, Recovery, Reply, RequestId,
    SendMode, SessionSettings,
    link::Link,
    requests::{Purpose, Requests},
    session::Context,
};
use crate::{
    SimpleString,
    credit::{self, Acquire, AcquireError, CreditManager, Mode},
    large::Chunk,
    message::{Headers, Message},
    packet::{CreditRequest, SendMessage},
    types::{CorrelationId, ProducerId, RoutingType},
};

/// One message's identity, and the settings that it was sent under.
#[derive(Clone, Copy)]
struct Send {
    id: RequestId,
    producer: ProducerId,
    mode: SendMode,
    if_no_queue: IfNoQueue,
    credit_timeout: Option<Duration>,
    durable: bool,
    asks_reply: bool,
    /// An earlier copy may have arrived.
    repeated: bool,
    /// An earlier copy was accepted, and the caller has been told.
    settled: bool,
}

impl Send {
    #[inline]
    fn write(self, link: &mut Link, requests: &mut Requests, message: Message<&[u8]>) {
        let packet = SendMessage::new(message)
            .with_requires_response(self.asks_reply)
            .with_correlation_id(CorrelationId(self.id.0))
            .with_producer_id(self.producer);
        requests.send(link, &packet, self.id, Purpose::Send);
    }

    #[inline]
    fn once_written(self) -> Activity {
        if self.mode == SendMode::Wait { Activity::Awaiting(self.id) } else { Activity::Idle }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Offline,
    /// Messages from the last connection go first, one by one. This is the current one.
    Resending(Option<RequestId>),
    Open,
}

pub(super) struct Sending {
    pub(super) credits: CreditManager,
    producers: Producers,
    routes: Routes,
    holds: Holds,
    unsettled: Unsettled,
    to_resend: VecDeque<Box<Transfer>>,
    /// Calls that wait for a lookup.
    checks: BTreeSet<RequestId>,
    /// A refusal can come for an address that no send waits for, which ends no block.
    blocked: BTreeSet<SimpleString>,
    editor: Editor,
    flow: Flow,
    closing: bool,
    recovery: Recovery,
    cache_limit: usize,
    /// A message's resend id is this plus its request id.
    origin: u128,
}

impl Sending {
    pub(super) fn new(link: &mut Link, settings: &SessionSettings) -> Self {
        Self {
            credits: CreditManager::new(settings.credits.with_mode(Mode::Waiting)),
            producers: Producers::default(),
            routes: Routes::default(),
            holds: Holds::default(),
            unsettled: Unsettled::default(),
            to_resend: VecDeque::new(),
            checks: BTreeSet::new(),
            blocked: BTreeSet::new(),
            editor: Editor::default(),
            flow: Flow::Offline,
            closing: false,
            recovery: settings.recovery,
            cache_limit: settings.resend_cache_limit.max(1),
            origin: link.random(),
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
        if self.flow != Flow::Offline {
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
        if self.flow != Flow::Offline {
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
            _ if self.flow != Flow::Open || !link.has_room() => Readiness::Busy,
            Readiness::Ready if !session_has_room || self.cache_is_full() => Readiness::Busy,
            own => own,
        })
    }

    #[inline]
    fn cache_is_full(&self) -> bool {
        self.unsettled.copied_bytes() >= self.cache_limit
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
        let has_room = session_has_room && !self.cache_is_full();
        let possible = self.flow == Flow::Open && (has_room || !self.holds.is_empty());
        possible.then(|| self.producers.next_in_line(has_room))?
    }

    /// Whether every message has been written and answered.
    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.is_written() && self.unsettled.is_empty() && self.routes.is_idle()
    }

    pub(super) fn is_written(&self) -> bool {
        self.holds.is_empty() && self.to_resend.is_empty()
    }

    #[inline]
    fn resend_id(&self, cx: &Context, id: RequestId, durable: bool) -> Option<u128> {
        let wanted =
            self.recovery == Recovery::All || self.recovery == Recovery::Durable && durable;
        (wanted && !cx.transaction.covers_sends()).then(|| self.origin.wrapping_add(id.0 as u128))
    }

    /// Checks a message's headers, and gives it an id and its producer's credit.
    #[inline]
    fn begin(
        &mut self,
        cx: &mut Context,
        producer: ProducerId,
        headers: &Headers<&[u8]>,
    ) -> Result<(Send, Marks), Error> {
        let marks = Marks::of(headers)?;
        cx.transaction.check_work()?;
        let state = self.producers.get_mut(producer)?;
        state.turn_to(headers.address, &mut self.credits)?;
        let transacted = cx.transaction.covers_sends();
        let mode = state.mode(headers.durable && !transacted);
        let send = Send {
            id: cx.link.next_request(),
            producer,
            mode,
            if_no_queue: state.settings.if_no_queue,
            credit_timeout: state.settings.credit_timeout,
            // Some rejections leave a transaction free to commit, but those would meet every send.
            asks_reply: mode != SendMode::FireAndForget || transacted && !state.proven,
            repeated: false,
            settled: false,
            durable: headers.durable,
        };
        Ok((send, marks))
    }

    #[inline]
    pub(super) fn send(
        &mut self,
        cx: &mut Context,
        producer: ProducerId,
        message: Message<&[u8]>,
    ) -> Result<RequestId, Error> {
        let (mut send, marks) = self.begin(cx, producer, &message.headers)?;
        let inflated_size = marks.inflated_size(&message)?;
        let resend_id = self.resend_id(cx, send.id, message.headers.durable);
        // Only a reply tells that a message needn't be sent again.
        send.asks_reply |= resend_id.is_some();

        let state = self.producers.get_mut(producer)?;
        let credit = state.credit()?;
        // Without an address, it would go wherever the session's first message went.
        let headers = Headers { address: Some(credit.address().borrowed()), ..message.headers };
        let headers = self.editor.edit(headers, marks, inflated_size.is_some(), resend_id)?;
        let message = Message { headers, ..message };
        let cost = message.credit_cost();
        cx.transaction.note_work();

        if cost > CHUNK_SIZE {
            send.asks_reply = true;
            let mut transfer = Transfer::upload(send, marks.routing, headers);
            transfer.push(&message.body, inflated_size.or(Some(message.body.len() as i64)));
            transfer.repeatable = resend_id.is_some();
            self.holds.insert(Held::new(Box::new(transfer), Some(credit.clone())));
            state.activity = Activity::Holding(send.id);
            self.pump(cx, send.id);
            return Ok(send.id);
        }

        let copy = || {
            let mut transfer = Transfer::whole(send, marks.routing, message);
            transfer.repeatable = resend_id.is_some();
            Box::new(transfer)
        };
        let payment = self.credits.acquire(credit, cost as u32, cx.link.now)?;
        let destination = (credit.address().borrowed(), marks.routing);
        let route = self.routes.admit(cx.link, cx.requests, destination, send.if_no_queue, send.id);
        state.activity = if let (Some(route), Acquire::Paid) = (route, payment) {
            send.write(cx.link, cx.requests, message);
            if send.asks_reply {
                self.unsettled.push(send, route, resend_id.map(|_| copy()));
            }
            send.once_written()
        } else {
            self.holds.insert(Held::new(copy(), Some(credit.clone())));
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
        let (mut send, marks) = self.begin(cx, producer, &headers)?;
        send.asks_reply = true;
        if send.mode == SendMode::FireAndForget {
            send.mode = SendMode::Pipeline;
        }
        let state = self.producers.get_mut(producer)?;
        let credit = state.credit()?;
        let headers = Headers { address: Some(credit.address().borrowed()), ..headers };
        let transfer = Box::new(Transfer::upload(send, marks.routing, headers));
        let mut held = Held::new(transfer, Some(credit.clone()));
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
        let durable = self.holds.get_mut(id).is_some_and(|held| held.transfer.send.durable);
        let resend_id = self.resend_id(cx, id, durable);
        let held = self.holds.get_mut(id).ok_or(Error::NotReady)?;
        let (transfer, stream) = (&mut held.transfer, held.stream.as_mut().ok_or(Error::NotReady)?);
        if stream.compressed.is_none() {
            let compressed = chunk.compressed.unwrap_or(stream.marks.compressed);
            let headers =
                self.editor.edit(transfer.headers(), stream.marks, compressed, resend_id)?;
            **transfer = Transfer::upload(transfer.send, transfer.routing, headers);
            (transfer.repeatable, stream.compressed) = (resend_id.is_some(), Some(compressed));
        }
        stream.bytes += chunk.bytes.len() as i64;
        let body_size = match stream.compressed {
            Some(true) => {
                chunk.body_size.map(|size| size as i64).or(stream.marks.size).unwrap_or(-1)
            }
            _ => stream.bytes,
        };
        transfer.push(&chunk.bytes, (!chunk.continues).then_some(body_size));
        transfer.repeatable &= transfer.size() <= self.cache_limit;
        self.producers.advance(transfer.send, Activity::Holding(id));
        self.pump(cx, id);
        Ok(())
    }

    /// Looks an address up for a call, which `Event::Replied` answers.
    pub(super) fn check(
        &mut self,
        cx: &mut Context,
        id: RequestId,
        address: &SimpleString,
        routing: Option<RoutingType>,
        policy: IfNoQueue,
    ) {
        match self.routes.admit(cx.link, cx.requests, (address.borrowed(), routing), policy, id) {
            Some(_) => cx.link.emit(Event::Replied { id, result: Ok(Reply::Done) }),
            None => drop(self.checks.insert(id)),
        }
    }

    pub(super) fn distrust_routes(&mut self) {
        self.routes.distrust();
    }

    fn pump(&mut self, cx: &mut Context, id: RequestId) {
        if self.flow != Flow::Open && self.flow != Flow::Resending(Some(id)) {
            return;
        }
        let pumped = self.holds.pump(cx.link, cx.requests, &mut self.routes, &mut self.credits, id);
        let Some(held) = self.holds.get_mut(id) else { return };
        let send = held.transfer.send;
        match pumped {
            Pumped::Waiting if self.closing && held.lacks_credit() => {
                self.withdraw(cx, id, Error::Closed)
            }
            Pumped::Waiting => self.producers.advance(send, Activity::Holding(id)),
            Pumped::WantsChunk => self.producers.advance(send, Activity::Uploading(id)),
            Pumped::Failed(error) => self.withdraw(cx, id, error),
            Pumped::Written(route) => {
                let transfer = self.holds.remove(id, &mut self.credits).map(|held| held.transfer);
                if send.asks_reply {
                    self.unsettled.push(send, route, transfer.filter(|it| it.repeatable));
                }
                self.producers.advance(send, send.once_written());
            }
        }
    }

    /// Fails a message that is held.
    fn withdraw(&mut self, cx: &mut Context, id: RequestId, error: Error) {
        if let Some(held) = self.holds.remove(id, &mut self.credits) {
            self.settle(cx, held.transfer.send, Err(error));
        }
    }

    /// Fails all that is held or was to be sent again.
    pub(super) fn withdraw_all(&mut self, cx: &mut Context, error: &Error) {
        while let Some(transfer) = self.to_resend.pop_front() {
            self.settle(cx, transfer.send, Err(error.clone()));
        }
        self.holds.ids().into_iter().for_each(|id| self.withdraw(cx, id, error.clone()));
    }

    /// From now on nothing waits for credit or for the caller.
    pub(super) fn close(&mut self, cx: &mut Context) {
        self.closing = true;
        for id in self.holds.ids() {
            if self
                .holds
                .get_mut(id)
                .is_some_and(|it| it.lacks_credit() || !it.transfer.is_complete())
            {
                self.withdraw(cx, id, Error::Closed);
            }
        }
    }

    #[inline]
    fn settle(&mut self, cx: &mut Context, send: Send, result: Result<(), Error>) {
        if send.settled {
            return;
        }
        self.producers.advance(send, Activity::Idle);
        let result = result.map_err(|error| {
            if error != Error::Cancelled {
                cx.transaction.doom();
            }
            match (cx.transaction.covers_sends(), send.repeated) {
                (true, _) => error.not_done(),
                (false, true) => error.in_doubt(),
                (false, false) => error,
            }
        });
        if send.mode != SendMode::FireAndForget || result.is_err() {
            let producer = Producer(cx.requests.session(), send.producer);
            cx.link.emit(Event::Settled { id: send.id, producer, result });
        }
    }

    #[inline]
    pub(super) fn handle_reply(&mut self, cx: &mut Context, answer: Result<(), Error>) {
        let Some((send, outcome)) = self.unsettled.answer(answer) else { return };
        if send.mode == SendMode::FireAndForget
            && let Ok(state) = self.producers.get_mut(send.producer)
        {
            state.proven = outcome.is_ok();
        }
        self.settle(cx, send, outcome);
    }

    /// Follows every reply of the session, which leaves so many requests `open`.
    #[inline]
    pub(super) fn forget_stored(&mut self, open: usize) {
        self.unsettled.forget_stored(open);
    }

    /// How many messages have been accepted and would still be sent again.
    #[inline]
    pub(super) fn accepted(&self) -> usize {
        self.unsettled.accepted()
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
                        result if self.checks.remove(&id) => {
                            cx.link
                                .emit(Event::Replied { id, result: result.map(|()| Reply::Done) });
                        }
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
        while self.flow != Flow::Offline {
            if let Some(event) = self.credits.poll_event() {
                self.handle_credit_event(cx, event);
            } else if self.holds.upload_due() && cx.link.has_room() {
                self.holds.take_due_upload().into_iter().for_each(|id| self.pump(cx, id));
            } else if let Flow::Resending(current) = self.flow
                && current.is_none_or(|id| self.holds.get_mut(id).is_none())
            {
                self.resend_next(cx);
            } else {
                return;
            }
        }
    }

    fn resend_next(&mut self, cx: &mut Context) {
        let Some(transfer) = self.to_resend.pop_front() else {
            self.flow = Flow::Open;
            return self.holds.ids().into_iter().for_each(|id| self.pump(cx, id));
        };
        let id = transfer.send.id;
        self.flow = Flow::Resending(Some(id));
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
        self.holds.first_deadline().map(|(deadline, _)| deadline)
    }

    pub(super) fn handle_timeout(&mut self, cx: &mut Context) {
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
                    copy.send.repeated = copy.rewind();
                    to_resend.push_back(copy);
                }
                None => self.settle(cx, send, Err(error.clone().in_doubt())),
            }
        }
        for id in self.holds.ids() {
            let Some(mut held) = self.holds.take_fresh(id, &mut self.credits) else { continue };
            if !held.transfer.rewind() || cx.transaction.covers_sends() {
                self.settle(cx, held.transfer.send, Err(error.clone()));
            } else if held.transfer.send.repeated {
                to_resend.push_back(held.transfer);
            } else {
                self.holds.insert(held);
            }
        }
        to_resend.append(&mut self.to_resend);
        (self.to_resend, self.routes, self.flow) = (to_resend, Routes::default(), Flow::Offline);
        for id in core::mem::take(&mut self.checks) {
            cx.link.emit(Event::Replied { id, result: Err(error.clone()) });
        }
    }

    /// Carries on in a new session. On another node, nothing could be told from a first copy.
    pub(super) fn resume(&mut self, cx: &mut Context, left_behind: Option<Error>) {
        if let Some(error) = left_behind {
            while let Some(transfer) = self.to_resend.pop_front() {
                self.settle(cx, transfer.send, Err(error.clone()));
            }
        }
        self.producers.announce_all(cx.link, cx.requests);
        self.credits.reset();
        self.flow = Flow::Resending(None);
    }
}
