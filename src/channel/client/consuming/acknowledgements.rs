//! The messages that a consumer has handed out, and their acknowledgements.
//!
//! Asked to acknowledge up to a message that it doesn't hold, Artemis takes back all that it does.
//! So only a message in this list is ever named.

use std::{collections::VecDeque, vec::Vec};

use crate::{
    channel::client::{AckMode, Error, RequestId, requests::Purpose, session::Context},
    packet::{Acknowledge, IndividualAcknowledge},
    types::{ConsumerId, MessageId},
};

/// Which messages an acknowledgement covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::channel::client) enum Scope {
    One,
    AndEarlier,
}

/// Acknowledgements that will be written together, and get one outcome.
struct Batch {
    id: RequestId,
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
        let cumulative = scope == Scope::AndEarlier || place == 0;
        // Several packets have one outcome only if a commit follows them.
        let alone = self.mode != AckMode::Merged
            || id.is_some()
            || !cumulative && !cx.transaction.is_implicit();
        if alone {
            self.flush(cx);
        }
        let batch = self.batch.get_or_insert_with(|| {
            let id = id.unwrap_or_else(|| cx.link.next_request());
            Batch { id, through: None, singles: Vec::new() }
        });
        if cumulative {
            self.taken.drain(..=place);
            batch.through = Some(message);
        } else {
            self.taken.remove(place);
            batch.singles.push(message);
        }
        let id = batch.id;
        if alone {
            self.flush(cx);
        }
        Ok(id)
    }

    pub(super) fn flush(&mut self, cx: &mut Context) {
        let Some(batch) = self.batch.take() else { return };
        let id = self.reports_outcomes().then_some(batch.id);
        let commits = cx.transaction.is_implicit();
        let asks = id.is_some() && !commits;
        // These go first, since the other may reach past them.
        for message in batch.singles {
            let packet =
                IndividualAcknowledge::new(self.consumer, message).with_requires_response(asks);
            cx.requests.ask(cx.link, &packet, Purpose::Acknowledge(id));
        }
        if let Some(message) = batch.through {
            let packet = Acknowledge::new(self.consumer, message).with_requires_response(asks);
            cx.requests.ask(cx.link, &packet, Purpose::Acknowledge(id));
        }
        if commits {
            cx.requests.commit(cx.link, Purpose::Acknowledge(id));
        }
    }

    /// Acknowledges all that was taken, in a transaction that is about to be rolled back. The broker
    /// counts a delivery only against such messages.
    pub(super) fn count_deliveries(&mut self, cx: &mut Context) {
        if let Some(&last) = self.taken.back() {
            cx.requests.tell(cx.link, &Acknowledge::new(self.consumer, last));
        }
    }

    /// Forgets what was taken. Gives the id of a batch that will now never be written.
    pub(super) fn clear(&mut self) -> Option<RequestId> {
        self.taken.clear();
        self.batch.take().map(|batch| batch.id)
    }
}
