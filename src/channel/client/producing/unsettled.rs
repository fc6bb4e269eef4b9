//! Messages that have been written and may have to be written again, oldest first.
//!
//! A reply is not quite the end. Artemis replies once it has finished as many writes as the session
//! had begun, whichever they are. On an address that pages, later messages' writes finish first and
//! count, so a broker that is killed can lose what it accepted last. A copy is therefore kept until
//! the requests that followed its message could no longer have made up the number.

use std::{boxed::Box, collections::VecDeque, vec::Vec};

use super::{
    RouteId,
    send::{History, Receipt, Send},
    transfer::Transfer,
};
use crate::{channel::client::Error, message::Message};

/// How many writes a request is taken to finish ahead of its turn.
const WRITES_PER_REQUEST: u64 = 2;
/// How many messages are sent again before any reply. Each reply allows one more under way.
const FIRST_RESENDS: u64 = 8;
/// How much memory of copies that are no longer needed is kept for the next.
const MAX_SPARE_BYTES: usize = 1 << 20;

struct Written {
    send: Receipt,
    route: RouteId,
    /// For sending it again.
    copy: Option<Box<Transfer>>,
    /// Why the broker's yes may not mean that a queue has it.
    doubt: Option<Box<Error>>,
}

#[derive(Default)]
pub(in crate::channel::client) struct Unsettled {
    queue: VecDeque<Written>,
    /// Durable messages that were accepted, each with the count of `replies` at that time.
    accepted: VecDeque<(u64, Box<Transfer>)>,
    replies: u64,
    copied_bytes: usize,
    max_copied_bytes: usize,
    spares: VecDeque<Box<Transfer>>,
    spare_bytes: usize,
}

impl Unsettled {
    pub(super) fn new(max_copied_bytes: usize) -> Self {
        Self { max_copied_bytes: max_copied_bytes.max(1), ..Self::default() }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.copied_bytes >= self.max_copied_bytes
    }

    /// A backlog starts slowly, so that a connection that won't last long settles some of it.
    #[inline]
    pub(super) fn takes_resend(&self) -> bool {
        (self.queue.len() as u64) < FIRST_RESENDS + self.replies
    }

    #[inline]
    pub(super) fn copy(&mut self, send: Send, message: Message<&[u8]>) -> Box<Transfer> {
        let Some(mut spare) = self.spares.pop_back() else {
            return Box::new(Transfer::whole(send, message, Vec::new()));
        };
        self.spare_bytes -= spare.reusable().unwrap_or_default();
        spare.refill(send, message);
        spare
    }

    #[inline]
    fn release(&mut self, copy: Box<Transfer>) {
        self.copied_bytes -= copy.size();
        if let Some(size) =
            copy.reusable().filter(|size| self.spare_bytes + size <= MAX_SPARE_BYTES)
        {
            self.spare_bytes += size;
            self.spares.push_back(copy);
        }
    }

    /// Takes a message that has been written, unless no reply will come for it.
    #[inline]
    pub(super) fn push(&mut self, send: Send, route: RouteId, copy: Option<Box<Transfer>>) {
        if send.asks_reply {
            self.copied_bytes += copy.as_ref().map_or(0, |copy| copy.size());
            self.queue.push_back(Written { send: send.receipt(), route, copy, doubt: None });
        }
    }

    /// How many messages have been accepted and would still be sent again.
    #[inline]
    pub(in crate::channel::client) fn accepted(&self) -> usize {
        self.accepted.len()
    }

    /// The oldest message, and why it has failed, given the broker's `refusal` if there was one.
    #[inline]
    pub(super) fn answer(
        &mut self,
        refusal: Option<Box<Error>>,
    ) -> Option<(Receipt, Option<Box<Error>>)> {
        let Written { send, copy, doubt, .. } = self.queue.pop_front()?;
        let failure = refusal.or(doubt);
        match copy {
            // Only once, or a line that is cut often would carry nothing else.
            Some(mut copy)
                if failure.is_none() && copy.send.durable && send.history != History::Accepted =>
            {
                copy.send.history = History::Accepted;
                self.accepted.push_back((self.replies, copy));
            }
            Some(copy) => self.release(copy),
            None => {}
        }
        Some((send, failure))
    }

    /// Lets go of the accepted copies that are surely `stored`, now that so many requests are `open`.
    #[inline]
    pub(super) fn forget_stored(&mut self, open: usize, mut stored: impl FnMut(&Transfer)) {
        let (now, needed) = (self.replies, WRITES_PER_REQUEST * open as u64);
        while let Some((_, copy)) = self.accepted.pop_front_if(|(then, _)| now - *then >= needed) {
            stored(&copy);
            self.release(copy);
        }
        self.replies += 1;
    }

    /// Gives up all messages, each with its copy if it has one.
    pub(super) fn take_all(
        &mut self,
    ) -> impl Iterator<Item = (Receipt, Option<Box<Transfer>>)> + use<> {
        let Self { queue, accepted, .. } =
            core::mem::replace(self, Self::new(self.max_copied_bytes));
        let accepted = accepted.into_iter().map(|(_, copy)| (copy.send.receipt(), Some(copy)));
        accepted.chain(queue.into_iter().map(|written| (written.send, written.copy)))
    }

    pub(super) fn doubt(&mut self, route: RouteId, error: &Error) {
        for written in self.queue.iter_mut().filter(|written| written.route == route) {
            written.doubt = Some(Box::new(error.clone().in_doubt()));
        }
    }
}
