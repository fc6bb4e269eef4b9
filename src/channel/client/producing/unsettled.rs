//! Messages that have been written and await their replies, oldest first.

use std::{boxed::Box, collections::VecDeque};

use super::{RouteId, Send, transfer::Transfer};
use crate::channel::client::Error;

pub(super) struct Written {
    pub(super) send: Send,
    route: RouteId,
    /// For sending it again.
    pub(super) copy: Option<Box<Transfer>>,
    /// Why the broker's yes may not mean that a queue has it.
    doubt: Option<Box<Error>>,
}

impl Written {
    /// What the broker's answer means for this message.
    #[inline]
    pub(super) fn outcome(self, answer: Result<(), Error>) -> Result<(), Error> {
        answer.and(self.doubt.map_or(Ok(()), |doubt| Err(doubt.in_doubt())))
    }
}

#[derive(Default)]
pub(super) struct Unsettled {
    queue: VecDeque<Written>,
    copied_bytes: usize,
}

impl Unsettled {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    #[inline]
    pub(super) fn copied_bytes(&self) -> usize {
        self.copied_bytes
    }

    #[inline]
    pub(super) fn push(&mut self, send: Send, route: RouteId, copy: Option<Box<Transfer>>) {
        self.copied_bytes += copy.as_ref().map_or(0, |copy| copy.size());
        self.queue.push_back(Written { send, route, copy, doubt: None });
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Written> {
        let written = self.queue.pop_front()?;
        self.copied_bytes -= written.copy.as_ref().map_or(0, |copy| copy.size());
        Some(written)
    }

    pub(super) fn doubt(&mut self, route: RouteId, error: &Error) {
        for written in self.queue.iter_mut().filter(|written| written.route == route) {
            written.doubt = Some(Box::new(error.clone()));
        }
    }
}
