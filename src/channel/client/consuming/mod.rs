//! One session's consumers.

mod acknowledgements;
mod consumer;
mod inbox;
mod window;

use core::mem;
use std::{collections::BTreeMap, time::Instant, vec::Vec};

pub(super) use acknowledgements::Scope;
pub(super) use inbox::{Kind, Label, News};

use self::consumer::{ConsumerState, State};
use super::{
    ConnectionError, ConsumerSettings, Error, Event, Reply, RequestId, requests::Purpose,
    round_robin::RoundRobin, session::Context,
};
use crate::{
    Frame, Packet, SimpleString,
    packet::{CloseConsumer, Expire, ForceDelivery},
    types::{ConsumerId, MessageId},
};

#[derive(Default)]
pub(super) struct Consumers {
    states: BTreeMap<ConsumerId, ConsumerState>,
    next_id: i64,
    /// Those that may have something for the caller.
    with_news: RoundRobin<ConsumerId>,
    /// Those with acknowledgements that are not yet written, and since when an outcome is due.
    merging: Vec<ConsumerId>,
    merging_since: Option<Instant>,
    /// Rollbacks under way. Until they are done, whatever arrives has been taken back.
    rollbacks: usize,
    /// The requests for non-durable shared queues, until a consumer of each has been opened.
    shared_queues: BTreeMap<SimpleString, Packet>,
}

impl Consumers {
    /// Whether a rollback would take anything back.
    pub(super) fn any(&self) -> bool {
        self.states.values().any(|state| !state.is_browser())
    }

    pub(super) fn any_taken(&self) -> bool {
        self.states.values().any(|state| !state.acknowledgements.is_empty())
    }

    pub(super) fn any_unwritten(&self) -> bool {
        !self.merging.is_empty()
    }

    pub(super) fn is_rolling_back(&self) -> bool {
        self.rollbacks > 0
    }

    #[inline]
    fn get(&mut self, id: ConsumerId) -> Result<&mut ConsumerState, Error> {
        match self.states.get_mut(&id) {
            Some(state) if state.state != State::Closing => Ok(state),
            _ => Err(Error::Closed),
        }
    }

    pub(super) fn check_open(&mut self, id: ConsumerId) -> Result<(), Error> {
        self.get(id).map(drop)
    }

    pub(super) fn plan(
        &mut self,
        cx: &Context,
        queue: SimpleString,
        settings: ConsumerSettings,
    ) -> Result<ConsumerId, Error> {
        let id = ConsumerId(self.next_id);
        let state = ConsumerState::new(id, queue, settings);
        cx.fit(state.request().clone().into())?;
        self.next_id += 1;
        self.states.insert(id, state);
        Ok(id)
    }

    pub(super) fn open(&mut self, cx: &mut Context, id: ConsumerId) {
        if let Ok(state) = self.get(id) {
            state.open(cx, false);
        }
    }

    /// Whether a consumer has never been open. If so it waits for its turn again, since an earlier
    /// call may create its queue.
    pub(super) fn plan_again(&mut self, id: ConsumerId) -> bool {
        self.get(id).is_ok_and(ConsumerState::plan_again)
    }

    pub(super) fn note_shared_queue(&mut self, name: SimpleString, request: Packet) {
        self.shared_queues.insert(name, request);
    }

    pub(super) fn handle_opened(
        &mut self,
        cx: &mut Context,
        id: ConsumerId,
        reply: Result<Reply, Error>,
    ) {
        match (reply, self.states.get_mut(&id)) {
            (Ok(Reply::Queue(queue)), Some(state)) => {
                let shared = self.shared_queues.remove(&state.request().queue_name);
                state.handle_opened(cx, &queue, shared);
            }
            (reply, _) => self.end(cx, id, reply.map(drop).map_err(Error::not_done)),
        }
    }

    /// Any `error` is reported at once, and the broker is told all the same, or it would keep the
    /// consumer for as long as the session.
    pub(super) fn close(&mut self, cx: &mut Context, id: ConsumerId, error: Option<Error>) {
        let Ok(state) = self.get(id) else { return };
        state.state = State::Closing;
        if error.is_none() {
            state.acknowledgements.flush(cx);
        }
        state.void(cx);
        cx.requests.ask(cx.link, &CloseConsumer::new(id), Purpose::CloseConsumer(id));
        if let Some(error) = error {
            self.end(cx, id, Err(error));
        }
    }

    pub(super) fn end(&mut self, cx: &mut Context, id: ConsumerId, result: Result<(), Error>) {
        if let Some(mut state) = self.states.remove(&id) {
            state.void(cx);
            cx.link.emit(Event::ConsumerClosed { consumer: state.handle(cx), result });
        }
    }

    pub(super) fn end_all(&mut self, cx: &mut Context, result: &Result<(), Error>) {
        while let Some((&id, _)) = self.states.first_key_value() {
            self.end(cx, id, result.clone());
        }
    }

    #[inline]
    pub(super) fn handle_delivery(
        &mut self,
        cx: &mut Context,
        id: ConsumerId,
        frame: Frame<&[u8]>,
        kind: Kind,
    ) -> Result<(), ConnectionError> {
        let rolling_back = self.is_rolling_back();
        // The broker takes back what it delivered to a consumer that has since closed.
        let Ok(state) = self.get(id) else { return Ok(()) };
        if let Kind::Marker { .. } = kind {
            state.forced = None;
        } else if rolling_back && !state.is_browser() {
            state.drop_frame(frame.size());
            return Ok(());
        }
        let had_news = state.has_news();
        if !state.handle_frame(cx.link, kind, frame) {
            return Err(ConnectionError::Unexpected(frame.packet_type()));
        }
        if !had_news {
            self.with_news.insert(id);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn has_news(&self) -> bool {
        !self.with_news.is_empty()
    }

    /// Takes from the consumers in turn.
    #[inline]
    pub(super) fn poll(&mut self, cx: &mut Context) -> Option<(ConsumerId, News)> {
        loop {
            let id = self.with_news.first()?;
            let news = match self.get(id) {
                Ok(state) if !state.paused => state.take(cx),
                Ok(state) if state.has_news() && state.polled => {
                    state.polled = false;
                    Some(News::Readable)
                }
                _ => None,
            };
            self.with_news.next_turn(news.is_some());
            if let Some(news) = news {
                return Some((id, news));
            }
        }
    }

    /// While the session is not `attentive`, nothing is handed out.
    #[inline]
    pub(super) fn receive(
        &mut self,
        cx: &mut Context,
        id: ConsumerId,
        attentive: bool,
    ) -> Result<Option<News>, Error> {
        let state = self.get(id)?;
        let news = attentive.then(|| state.take(cx)).flatten();
        state.polled = news.is_none();
        match (&news, state.has_news()) {
            (None, true) => self.with_news.insert(id),
            (None, false) => state.want(cx),
            (Some(_), _) => {}
        }
        Ok(news)
    }

    pub(super) fn set_paused(
        &mut self,
        cx: &mut Context,
        id: ConsumerId,
        paused: bool,
    ) -> Result<(), Error> {
        let state = self.get(id)?;
        state.paused = paused;
        state.top_up(cx);
        self.with_news.insert(id);
        Ok(())
    }

    pub(super) fn force_delivery(
        &mut self,
        cx: &mut Context,
        request: &ForceDelivery,
    ) -> Result<(), Error> {
        let state = self.get(request.consumer_id)?;
        state.forced = Some(request.sequence);
        if !state.has_news() {
            state.want(cx);
        }
        if state.state == State::Open {
            cx.requests.tell(cx.link, request);
        }
        Ok(())
    }

    pub(super) fn expire(&mut self, cx: &mut Context, request: &Expire) -> Result<(), Error> {
        let state = self.get(request.consumer_id)?;
        state.acknowledgements.remove(request.message_id)?;
        // A merged acknowledgement that comes later may reach past it, so this can't wait.
        cx.requests.tell(cx.link, request);
        state.top_up(cx);
        Ok(())
    }

    pub(super) fn check_held(&mut self, id: ConsumerId, message: MessageId) -> Result<(), Error> {
        self.get(id)?.acknowledgements.position(message).map(drop)
    }

    pub(super) fn reports_outcomes(&mut self, id: ConsumerId) -> bool {
        self.get(id).map_or(true, |state| state.acknowledgements.reports_outcomes())
    }

    #[inline]
    pub(super) fn acknowledge(
        &mut self,
        cx: &mut Context,
        (consumer, message, scope): (ConsumerId, MessageId, Scope),
        id: Option<RequestId>,
    ) -> Result<RequestId, Error> {
        cx.transaction.check_work()?;
        let state = self.get(consumer)?;
        let was_merging = state.acknowledgements.has_batch();
        let id = state.acknowledgements.add(cx, message, scope, id)?;
        cx.transaction.note_work();
        state.top_up(cx);
        if state.acknowledgements.has_batch() {
            self.merging.extend((!was_merging).then_some(consumer));
            self.merging_since.get_or_insert(cx.link.now);
        }
        Ok(id)
    }

    #[inline]
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.merging_since
    }

    pub(super) fn handle_timeout(&mut self, cx: &mut Context) {
        if self.merging_since.take().is_some() {
            self.merging.retain(|id| {
                self.states.get_mut(id).is_some_and(|state| {
                    state.acknowledgements.conclude(cx);
                    state.acknowledgements.has_batch()
                })
            });
        }
    }

    /// Writes the acknowledgements that were waiting to be merged.
    pub(super) fn flush(&mut self, cx: &mut Context) {
        self.merging_since = None;
        for id in self.merging.drain(..) {
            self.states.get_mut(&id).into_iter().for_each(|state| state.acknowledgements.flush(cx));
        }
    }

    pub(super) fn acknowledge_taken(&mut self, cx: &mut Context) {
        self.states.values_mut().for_each(|state| state.acknowledgements.acknowledge_taken(cx));
    }

    pub(super) fn begin_rollback(&mut self, cx: &mut Context) {
        self.rollbacks += 1;
        for (&id, state) in self.states.iter_mut().filter(|(_, state)| !state.is_browser()) {
            state.void(cx);
            self.with_news.insert(id);
        }
    }

    pub(super) fn finish_rollback(&mut self, cx: &mut Context) {
        self.rollbacks -= 1;
        self.states.values_mut().for_each(|state| state.top_up(cx));
        // Artemis lets a browser go on, but drops the rest of its large message.
        let cut_short = self.states.iter().filter(|(_, it)| it.is_browser() && it.awaits_chunks());
        for id in cut_short.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.close(cx, id, Some(Error::RolledBack));
        }
    }

    pub(super) fn handle_cut(&mut self, cx: &mut Context) {
        (self.rollbacks, self.merging_since) = (0, None);
        self.merging.clear();
        for (id, mut state) in mem::take(&mut self.states) {
            state.void(cx);
            let closed = state.state == State::Closing;
            if state.state == State::Open {
                state.state = State::Opening;
            }
            self.with_news.insert(id);
            self.states.insert(id, state);
            if closed {
                self.end(cx, id, Ok(()));
            }
        }
    }

    pub(super) fn resume(&mut self, cx: &mut Context, elsewhere: bool) {
        let lost = self.states.values_mut().filter(|state| state.state == State::Opening);
        lost.for_each(|state| state.open(cx, elsewhere));
    }
}
