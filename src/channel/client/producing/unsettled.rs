//! Messages that have been written and may have to be written again, oldest first.
//!
//! A reply is not quite the end. Artemis replies once it has finished as many writes as the session
//! had begun, whichever they are. On an address that pages, later messages' writes finish first and
//! count, so a broker that is killed can lose what it accepted last. A copy is therefore kept until
//! the requests that followed its message could no longer have made up the number.

use std::{boxed::Box, collections::VecDeque};

use super::{RouteId, Send, transfer::Transfer};
use crate::channel::client::Error;

struct Written {
    send: Send,
    route: RouteId,
    /// For sending it again.
    copy: Option<Box<Transfer>>,
    /// Why the broker's yes may not mean that a queue has it.
    doubt: Option<Box<Error>>,
}

/// How many writes a request is taken to finish ahead of its turn.
const WRITES_PER_REQUEST: u64 = 2;

#[derive(Default)]
pub(super) struct Unsettled {
    queue: VecDeque<Written>,
    /// Durable messages that were accepted, each with the count of `replies` at that time.
    accepted: VecDeque<(u64, Box<Transfer>)>,
    replies: u64,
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

    /// How many messages have been accepted and would still be sent again.
    #[inline]
    pub(super) fn accepted(&self) -> usize {
        self.accepted.len()
    }

    /// The oldest message, and what the broker's answer means for it.
    #[inline]
    pub(super) fn answer(
        &mut self,
        answer: Result<(), Error>,
    ) -> Option<(Send, Result<(), Error>)> {
        let Written { send, copy, doubt, .. } = self.queue.pop_front()?;
        let outcome = answer.and(doubt.map_or(Ok(()), |doubt| Err(doubt.in_doubt())));
        match copy {
            Some(mut copy) if outcome.is_ok() && send.durable => {
                copy.send.settled = true;
                self.accepted.push_back((self.replies, copy));
            }
            Some(copy) => self.copied_bytes -= copy.size(),
            None => {}
        }
        Some((send, outcome))
    }

    /// Follows every reply of the session, which leaves so many requests `open`.
    #[inline]
    pub(super) fn forget_stored(&mut self, open: usize) {
        while let Some((then, copy)) = self.accepted.front()
            && self.replies - then >= WRITES_PER_REQUEST * open as u64
        {
            self.copied_bytes -= copy.size();
            self.accepted.pop_front();
        }
        self.replies += 1;
    }

    /// Gives up all messages, each with its copy if it has one.
    pub(super) fn take_all(
        &mut self,
    ) -> impl Iterator<Item = (Send, Option<Box<Transfer>>)> + use<> {
        let Self { queue, accepted, .. } = core::mem::take(self);
        let accepted = accepted.into_iter().map(|(_, copy)| (copy.send, Some(copy)));
        accepted.chain(queue.into_iter().map(|written| (written.send, written.copy)))
    }

    pub(super) fn doubt(&mut self, route: RouteId, error: &Error) {
        for written in self.queue.iter_mut().filter(|written| written.route == route) {
            written.doubt = Some(Box::new(error.clone()));
        }
    }
}
