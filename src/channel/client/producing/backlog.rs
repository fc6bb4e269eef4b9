//! The messages that a lost connection left, which go first on the next.
//!
//! Artemis goes on with a lost connection's messages after it has closed their session, and nothing
//! shows when it has finished. A second copy that catches up with the first is taken too, unless its
//! id is checked atomically. So other ids wait for a grace period.

use std::{
    boxed::Box,
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::{Duration, Instant},
    vec::Vec,
};

use super::{Witness, transfer::Transfer};
use crate::{SimpleString, Version, channel::client::RequestId};

/// Credit limits what a broker has yet to handle to a few milliseconds of work for each address.
const GRACE: Duration = Duration::from_millis(200);

/// It outlasts further cuts, so that short connections get through a backlog too.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Grace {
    #[default]
    Over,
    /// It begins once the old session has closed.
    Due,
    Until(Instant),
}

/// ```text
///   Offline ──▶ (Inquiring) ──▶ Resending ──▶ Open
///      ▲─────────────┴──────────────┴───────────┘ the connection is lost
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Flow {
    #[default]
    Offline,
    /// The broker is being asked whether it still knows the ids.
    Inquiring,
    /// One by one. This is the current one.
    Resending(Option<RequestId>),
    Open,
}

#[derive(Default)]
pub(super) struct Backlog {
    flow: Flow,
    grace: Grace,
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
            && self.grace == Grace::Over
    }

    #[inline]
    pub(super) fn deadline(&self) -> Option<Instant> {
        if let Grace::Until(end) = self.grace { Some(end) } else { None }
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        if self.deadline().is_some_and(|end| end <= now) {
            self.grace = Grace::Over;
        }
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

    /// For each address, that of its oldest message.
    pub(super) fn witnesses(&self) -> Vec<Witness> {
        let newest_first = self.queue.iter().rev();
        let mut oldest = BTreeMap::new();
        oldest.extend(newest_first.filter_map(|it| Some((it.address().detach(), it.witness?))));
        oldest.into_iter().map(|(address, resend_id)| Witness { address, resend_id }).collect()
    }

    /// Ends the inquiry, and takes out the messages for the addresses whose ids are `forgotten`.
    pub(super) fn conclude_inquiry(
        &mut self,
        forgotten: &BTreeSet<SimpleString>,
    ) -> VecDeque<Box<Transfer>> {
        let unsafe_to_repeat;
        (unsafe_to_repeat, self.queue) =
            self.queue.drain(..).partition(|it| forgotten.contains(&it.address().detach()));
        self.flow = Flow::Resending(None);
        unsafe_to_repeat
    }

    /// `written` came before any that were still waiting to go again, and went at `version`.
    pub(super) fn handle_cut(&mut self, mut written: VecDeque<Box<Transfer>>, version: Version) {
        let is_atomic =
            |it: &Transfer| !it.send.has_own_id && version >= Version::ATOMIC_BRIDGE_IDS;
        if !written.iter().all(|transfer| is_atomic(transfer)) {
            self.grace = Grace::Due;
        }
        written.append(&mut self.queue);
        (self.queue, self.flow) = (written, Flow::Offline);
    }

    pub(super) fn resume(&mut self, now: Instant, inquires: bool) {
        if self.queue.is_empty() {
            self.grace = Grace::Over;
        } else if self.grace == Grace::Due {
            self.grace = Grace::Until(now + GRACE);
        }
        self.flow = if inquires { Flow::Inquiring } else { Flow::Resending(None) };
    }
}
