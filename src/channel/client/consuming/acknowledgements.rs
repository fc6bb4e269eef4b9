//! The messages that a consumer has handed out, and their acknowledgements.
//!
//! Asked to acknowledge up to a message that it doesn't hold, Artemis takes back all that it does.
//! So only a message in this list is ever named.
//!
//! Artemis also closes a lost connection's session while it is still at work on its packets. An
//! acknowledgement that joins a transaction during its rollback strands the message until the broker
//! restarts. So merged ones are written when their transaction ends, and no sooner.

use std::{collections::VecDeque, vec::Vec};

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
    singles: Vec<MessageId>,
}

pub(super) struct Acknowledgements {
    consumer: ConsumerId,
    mode: AckMode,
    /// In the order of their delivery.
    taken: VecDeque<MessageId>,
    batch: Option<Batch>,
}

impl Acknowledgements {
    pub(super) fn new(consumer: ConsumerId, mode: AckMode) -> Self {
        Self { consumer, mode, taken: VecDeque::new(), batch: None }
    }

    #[inline]
    pub(super) fn handle_taken(&mut self, message: MessageId) {
        self.taken.push_back(message);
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
        match self.taken.iter().position(|&taken| taken == message) {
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
        if alone {
            self.flush(cx);
        }
        let batch = self.batch.get_or_insert_default();
        let id = *batch.id.get_or_insert_with(|| id.unwrap_or_else(|| cx.link.next_request()));
        if scope == Scope::AndEarlier || place == 0 {
            self.taken.drain(..=place);
            batch.through = Some(message);
        } else {
            self.taken.remove(place);
            batch.singles.push(message);
        }
        if alone {
            self.flush(cx);
        }
        Ok(id)
    }

    /// Gives the batch its outcome unwritten. Should it fail later, so does its transaction.
    pub(super) fn promise(&mut self, cx: &mut Context) {
        if let Some(id) = self.batch.as_mut().and_then(|batch| batch.id.take()) {
            cx.link.emit(Event::Replied { id, result: Ok(Reply::Done) });
        }
    }

    /// Only the last packet asks for a reply. What fails the others, a consumer that has gone or
    /// storage that has failed, fails that one too.
    pub(super) fn flush(&mut self, cx: &mut Context) {
        let Some(Batch { id, through, singles }) = self.batch.take() else { return };
        let id = id.filter(|_| self.reports_outcomes());
        // These go first, since the other may reach past them.
        for (count, &message) in (1..).zip(&singles) {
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
            let packet =
                Acknowledge::new(self.consumer, message).with_requires_response(id.is_some());
            cx.requests.ask(cx.link, &packet, Purpose::Acknowledge(id));
        }
    }

    /// For a transaction that is about to be rolled back.
    pub(super) fn acknowledge_taken(&mut self, cx: &mut Context) {
        if let Some(&last) = self.taken.back() {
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
