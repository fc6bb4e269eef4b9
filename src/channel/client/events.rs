//! The events that wait for the caller, oldest first.

use std::collections::VecDeque;

use super::{Event, Producer, RequestId};

/// An [`Event`] is as large as a message's headers, so the one that comes for every send waits in
/// a few bytes instead.
enum Entry {
    Accepted(RequestId, Producer),
    Other,
}

#[derive(Default)]
pub(super) struct Events {
    order: VecDeque<Entry>,
    others: VecDeque<Event>,
}

impl Events {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    #[inline]
    pub(super) fn push(&mut self, event: Event) {
        self.others.push_back(event);
        self.order.push_back(Entry::Other);
    }

    /// Adds an [`Event::Settled`] that is `Ok`.
    #[inline]
    pub(super) fn push_accepted(&mut self, id: RequestId, producer: Producer) {
        self.order.push_back(Entry::Accepted(id, producer));
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Event> {
        match self.order.pop_front()? {
            Entry::Accepted(id, producer) => Some(Event::Settled { id, producer, result: Ok(()) }),
            Entry::Other => self.others.pop_front(),
        }
    }
}
