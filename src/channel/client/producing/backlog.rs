//! The messages that a lost connection left, which go first on the next.

use std::{boxed::Box, collections::VecDeque};

use super::transfer::Transfer;
use crate::channel::client::RequestId;

/// ```text
///   Offline ──▶ Resending ──▶ Open
///      ▲────────────┴───────────┘ the connection is lost
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Flow {
    #[default]
    Offline,
    /// One by one. This is the current one.
    Resending(Option<RequestId>),
    Open,
}

#[derive(Default)]
pub(super) struct Backlog {
    flow: Flow,
    queue: VecDeque<Box<Transfer>>,
}

impl Backlog {
    #[inline]
    pub(super) fn is_online(&self) -> bool {
        self.flow != Flow::Offline
    }

    /// Whether new messages may go.
    #[inline]
    pub(super) fn is_cleared(&self) -> bool {
        self.flow == Flow::Open
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Whether it is time for [`advance`](Self::advance).
    #[inline]
    pub(super) fn is_due(&self, is_held: impl FnOnce(RequestId) -> bool) -> bool {
        matches!(self.flow, Flow::Resending(current) if !current.is_some_and(is_held))
    }

    /// The next message to send again. After the last, the backlog is cleared.
    pub(super) fn advance(&mut self) -> Option<Box<Transfer>> {
        let next = self.queue.pop_front();
        self.flow = next.as_ref().map_or(Flow::Open, |it| Flow::Resending(Some(it.send.id)));
        next
    }

    /// Takes out the next message, which is not to be sent after all.
    pub(super) fn discard(&mut self) -> Option<Box<Transfer>> {
        self.queue.pop_front()
    }

    /// `written` came before any that were still waiting to go again.
    pub(super) fn handle_cut(&mut self, mut written: VecDeque<Box<Transfer>>) {
        written.append(&mut self.queue);
        (self.queue, self.flow) = (written, Flow::Offline);
    }

    pub(super) fn resume(&mut self) {
        self.flow = Flow::Resending(None);
    }
}
