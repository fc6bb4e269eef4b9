//! The messages that a consumer has handed out, and their acknowledgements.
//!
//! Asked to acknowledge up to a message that it doesn't hold, Artemis takes back all that it does.
//! So only a message in this list is ever named.
//!
//! Artemis also closes a lost connection's session while it is still at work on its packets. An
//! acknowledgement that joins a transaction during its rollback strands the message until the broker
//! restarts. So those of a transaction are written when it ends, and in as few packets as can be.

use std::collections::{BTreeMap, VecDeque};

use crate::{
    channel::client::{
        AckMode, Error, Event, Reply, RequestId, Transactions, requests::Purpose, session::Context,
    },
    packet::{Acknowledge, IndividualAcknowledge},
    types::{ConsumerId, MessageId},
};

/// Which messages an acknowledgement covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::channel::client) enum Scope {
    One,
    AndEarlier,
}

/// Acknowledgements that will be written together.
#[derive(Default)]
struct Batch {
    /// For those that have had no outcome yet.
    id: Option<RequestId>,
    through: Option<MessageId>,
    /// By their place in the order of delivery.
    singles: BTreeMap<u64, MessageId>,
}

pub(super) struct Acknowledgements {
    consumer: ConsumerId,
    mode: AckMode,
    /// In the order of their delivery, and numbered so.
    taken: VecDeque<(u64, MessageId)>,
    deliveries: u64,
    batch: Option<Batch>,
}

impl Acknowledgements {
    pub(super) fn new(consumer: ConsumerId, mode: AckMode) -> Self {
        Self { consumer, mode, taken: VecDeque::new(), deliveries: 0, batch: None }
    }

    #[inline]
    pub(super) fn handle_taken(&mut self, message: MessageId) {
        self.deliveries += 1;
        self.taken.push_back((self.deliveries, message));
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.taken.is_empty()
    }

    #[inline]
    pub(super) fn has_batch(&self) -> bool {
        self.batch.is_some()
    }

    pub(super) fn reports_outcomes(&self) -> bool {
        self.mode != AckMode::FireAndForget
    }

    #[inline]
    pub(super) fn position(&self, message: MessageId) -> Result<usize, Error> {
        match self.taken.iter().position(|&(_, taken)| taken == message) {
            Some(place) => Ok(place),
            None => Err(Error::NotHeld),
        }
    }

    pub(super) fn remove(&mut self, message: MessageId) -> Result<(), Error> {
        self.taken.remove(self.position(message)?);
        Ok(())
    }

    /// With an `id` of its own, an acknowledgement is merged with no other.
    #[inline]
    pub(super) fn add(
        &mut self,
        cx: &mut Context,
        message: MessageId,
        scope: Scope,
        id: Option<RequestId>,
    ) -> Result<RequestId, Error> {
        let place = self.position(message)?;
        let alone = self.mode != AckMode::Merged || id.is_some();
        if alone && place == 0 && self.batch.is_none() && !cx.transaction.covers_sends() {
            // The usual case needs no batch.
            let id = id.unwrap_or_else(|| cx.link.next_request());
            self.taken.pop_front();
            self.write_through(cx, message, self.reports_outcomes().then_some(id));
            return Ok(id);
        }
        if alone {
            self.conclude(cx);
        }
        let batch = self.batch.get_or_insert_default();
        let id = *batch.id.get_or_insert_with(|| id.unwrap_or_else(|| cx.link.next_request()));
        let mut last = self.taken[place];
        if scope == Scope::AndEarlier || place == 0 {
            self.taken.drain(..=place);
            let oldest_open = self.taken.front().map_or(u64::MAX, |&(number, _)| number);
            while let Some(single) =
                batch.singles.first_entry().filter(|it| *it.key() < oldest_open)
            {
                last = last.max(single.remove_entry());
            }
            batch.through = Some(last.1);
        } else {
            self.taken.remove(place);
            batch.singles.insert(last.0, message);
        }
        if alone {
            self.conclude(cx);
        }
        Ok(id)
    }

    /// Leads to the batch's outcome. In a transaction it stays unwritten, and should it fail later,
    /// so does the transaction.
    pub(super) fn conclude(&mut self, cx: &mut Context) {
        if !cx.transaction.covers_sends() {
            return self.flush(cx);
        }
        let id = self.batch.as_mut().and_then(|batch| batch.id.take());
        if let Some(id) = id.filter(|_| self.reports_outcomes()) {
            cx.link.emit(Event::Replied { id, result: Ok(Reply::Done) });
        }
    }

    /// Only the last packet asks for a reply. What fails the others, a consumer that has gone or
    /// storage that has failed, fails that one too.
    pub(super) fn flush(&mut self, cx: &mut Context) {
        let Some(Batch { id, through, singles }) = self.batch.take() else { return };
        let id = id.filter(|_| self.reports_outcomes());
        for (count, &message) in (1..).zip(singles.values()) {
            if cx.transaction.kind() == Transactions::None {
                // Even here, it would join a transaction that the close of the session has rolled
                // back. A commit puts a new one in its place.
                cx.requests.commit(cx.link, Purpose::Optional);
            }
            let asks = id.is_some() && through.is_none() && count == singles.len();
            let packet =
                IndividualAcknowledge::new(self.consumer, message).with_requires_response(asks);
            cx.requests.ask(cx.link, &packet, Purpose::Acknowledge(id));
        }
        if let Some(message) = through {
            self.write_through(cx, message, id);
        }
    }

    #[inline]
    fn write_through(&self, cx: &mut Context, message: MessageId, id: Option<RequestId>) {
        let packet = Acknowledge::new(self.consumer, message).with_requires_response(id.is_some());
        cx.requests.ask(cx.link, &packet, Purpose::Acknowledge(id));
    }

    /// For a transaction that is about to be rolled back.
    pub(super) fn acknowledge_taken(&mut self, cx: &mut Context) {
        if let Some(&(_, last)) = self.taken.back() {
            cx.requests.tell(cx.link, &Acknowledge::new(self.consumer, last));
        }
    }

    /// Forgets what was taken. A batch will now never be written, so its transaction can't commit.
    pub(super) fn clear(&mut self, cx: &mut Context) {
        self.taken.clear();
        let Some(batch) = self.batch.take() else { return };
        cx.transaction.doom();
        if let Some(id) = batch.id {
            cx.link.emit(Event::Replied { id, result: Err(Error::NotHeld) });
        }
    }
}
