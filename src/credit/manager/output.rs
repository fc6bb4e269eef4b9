//! What the manager tells its caller.

use std::collections::VecDeque;
use std::time::Instant;

use crate::SimpleString;

/// Something for the caller of a [`CreditManager`](super::CreditManager) to do, or to know.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// Send this to the broker as a [`CreditRequest`](crate::packet::CreditRequest), on the
    /// session's channel. Dropping it would block the address for ever.
    Request {
        /// The address to ask for.
        address: SimpleString,
        /// Always positive.
        credits: i32,
    },
    /// A queued send has its outcome: [`claim`](super::CreditManager::claim) it. The thread-safe
    /// manager does that itself, and never reports this.
    Ready(Ticket),
    /// A send found too little credit, or in overdraft left none. `Unblocked` or `Refused` follows,
    /// unless the session closes.
    Blocked(SimpleString),
    /// The blocked address has credit again, and no send is queued on it.
    Unblocked(SimpleString),
    /// The broker refused credit. The address is no longer blocked, and its next send asks again.
    Refused(SimpleString),
}

/// The outcome of [`CreditManager::acquire`](super::CreditManager::acquire).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "a queued send holds up its address until it is claimed or cancelled"]
pub enum Acquire {
    /// The cost was debited: send the message.
    Paid,
    /// Nothing was debited yet: keep the message until [`Event::Ready`] names this ticket.
    Queued(Ticket),
}

/// A send's place in the queue of its address. Give it back with
/// [`claim`](super::CreditManager::claim), for the send's outcome, or with
/// [`cancel`](super::CreditManager::cancel).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket {
    pub(super) serial: u64,
    pub(super) slot: usize,
}

/// The state of one address, for metrics and for finding out why a producer is blocked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Snapshot {
    /// The address.
    pub address: SimpleString,
    /// Credit in hand, in bytes. Negative only in overdraft.
    pub balance: i64,
    /// Bytes asked for and not answered yet, counting requests that are still to be polled.
    pub requested: i64,
    /// The window now, in bytes, rounded down to an even number.
    pub window: i64,
    /// How many sends are queued.
    pub waiters: usize,
    /// How many handles to the address exist.
    pub producers: usize,
    /// When the address became blocked, if it is.
    pub blocked_since: Option<Instant>,
    /// Whether the broker has refused credit since the last send.
    pub refused: bool,
}

/// How many addresses a manager holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sizes {
    /// All of them.
    pub addresses: usize,
    /// Those with no producer, no waiting send and no request outstanding.
    pub idle: usize,
}

/// An event that is yet to be polled.
#[derive(Debug)]
pub(super) enum Pending {
    /// An address with a request is never evicted, so the slot is enough.
    Request {
        slot: usize,
        amount: i64,
    },
    Notice(Event),
}

/// Everything that is yet to be polled. Each item stems from a call by the application, so a peer
/// can't make it grow.
#[derive(Debug, Default)]
pub(super) struct Outbox {
    pub(super) pending: VecDeque<Pending>,
    pub(super) ready: VecDeque<Ticket>,
}

impl Outbox {
    /// Makes room in advance, so that sends and grants needn't allocate.
    pub(super) fn reserve_for(&mut self, addresses: usize) {
        // An opening request, a send's request, Blocked and Unblocked.
        let pending = 4 * addresses;
        self.pending.reserve(pending.saturating_sub(self.pending.len()));
        self.ready.reserve(addresses.saturating_sub(self.ready.len()));
    }

    pub(super) fn request(&mut self, slot: usize, amount: Option<i64>) {
        if let Some(amount) = amount {
            self.pending.push_back(Pending::Request { slot, amount });
        }
    }

    pub(super) fn notify(&mut self, event: Event) {
        self.pending.push_back(Pending::Notice(event));
    }

    pub(super) fn discard_requests(&mut self) {
        self.pending.retain(|pending| matches!(pending, Pending::Notice(_)));
    }
}
