//! One address's credit, and the sends that wait for it.

use std::boxed::Box;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Instant;

use super::ledger::Ledger;
use super::output::Outbox;
use super::producer::{Hold, Spendable};
use super::tuner::Tuner;
use super::{CreditSettings, Event, Mode, Snapshot, Ticket};
use crate::SimpleString;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Flowing,
    Blocked { since: Instant },
    Refused,
}

/// Every change goes through [`Account::update`], which keeps the promise that matters most: a
/// blocked address has a request outstanding.
#[derive(Debug)]
pub(super) struct Account {
    pub(super) address: SimpleString,
    pub(super) spendable: Arc<Spendable>,
    /// `Some` until the manager learns that the last handle is gone.
    pub(super) hold: Option<Weak<Hold>>,
    pub(super) ledger: Ledger,
    /// `None` if the window is fixed.
    tuner: Option<Box<Tuner>>,
    slot: usize,
    mode: Mode,
    state: State,
    /// The cost of each queued send. Tickets sort in order of arrival.
    waiters: BTreeMap<Ticket, u32>,
    /// The first waiter, once it has been reported ready.
    announced: Option<Ticket>,
    /// The cheapest send that went away unpaid. The block lasts until a retry would succeed.
    turned_away: Option<u32>,
}

impl Account {
    pub(super) fn open(
        address: SimpleString,
        slot: usize,
        window: u32,
        settings: &CreditSettings,
        outbox: &mut Outbox,
    ) -> Self {
        let (mode, max_window) = (settings.mode, settings.max_window.min(i32::MAX as u32));
        let mut ledger = match mode {
            Mode::Waiting => Ledger::new(window, 0),
            Mode::Overdraft => Ledger::new(window, window),
        };
        outbox.request(slot, ledger.ask_before(0));
        Self {
            address,
            spendable: Arc::default(),
            hold: None,
            ledger,
            tuner: (max_window > window).then(|| Box::new(Tuner::new(window, max_window))),
            slot,
            mode,
            state: State::Flowing,
            waiters: BTreeMap::new(),
            announced: None,
            turned_away: None,
        }
    }

    #[inline]
    pub(super) fn is_blocked(&self) -> bool {
        matches!(self.state, State::Blocked { .. })
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.hold.is_none() && self.ledger.requested() == 0 && self.waiters.is_empty()
    }

    /// Makes a change with the whole balance in the ledger, then works out what follows from it.
    pub(super) fn update<R>(
        &mut self,
        outbox: &mut Outbox,
        change: impl FnOnce(&mut Self, &mut Outbox) -> R,
    ) -> R {
        self.ledger.take_back(self.spendable.empty());
        let result = change(self, outbox);
        if self.is_blocked() {
            self.work_towards_unblocking(outbox);
        }
        if self.state == State::Flowing {
            self.spendable.fill(self.ledger.lend());
        }
        result
    }

    fn work_towards_unblocking(&mut self, outbox: &mut Outbox) {
        let needed = self.needed();
        if self.ledger.balance() < needed {
            let request = match self.mode {
                Mode::Waiting => self.ledger.ask_for_shortfall(needed),
                Mode::Overdraft => self.ledger.ask_for_debt(),
            };
            outbox.request(self.slot, request);
        } else if let Some((&first, _)) = self.waiters.first_key_value() {
            if self.announced.replace(first) != Some(first) {
                outbox.ready.push_back(first);
            }
        } else {
            self.turned_away = None;
            self.state = State::Flowing;
            outbox.notify(Event::Unblocked(self.address.clone()));
        }
    }

    /// The balance that the next send in line is waiting for.
    fn needed(&self) -> i64 {
        match self.mode {
            Mode::Waiting => self.first_cost().or(self.turned_away).unwrap_or(0).into(),
            Mode::Overdraft => 1,
        }
    }

    fn first_cost(&self) -> Option<u32> {
        self.waiters.first_key_value().map(|(_, &cost)| cost)
    }

    /// Debits a new send if it may go now. If not, the caller queues it or turns it away.
    pub(super) fn pay(&mut self, cost: u32, now: Instant, outbox: &mut Outbox) -> bool {
        let Some(mut tuner) = self.tuner.take() else {
            return self.debit(cost, now, outbox);
        };
        let was_quiet = self.ledger.requested() == 0;
        tuner.before_send(&mut self.ledger, now);
        let paid = self.debit(cost, now, outbox);
        tuner.after_send(&self.ledger, was_quiet, self.is_blocked(), now);
        self.tuner = Some(tuner);
        paid
    }

    fn debit(&mut self, cost: u32, now: Instant, outbox: &mut Outbox) -> bool {
        if !self.waiters.is_empty() {
            return false;
        }
        if self.state == State::Refused {
            self.state = State::Flowing;
        }
        let cost = i64::from(cost);
        outbox.request(self.slot, self.ledger.ask_before(cost));
        let (paid, blocked) = match self.mode {
            Mode::Waiting => (cost <= self.ledger.balance(), cost > self.ledger.balance()),
            Mode::Overdraft => (true, cost >= self.ledger.balance()),
        };
        if paid {
            self.ledger.spend(cost);
        }
        if blocked && !self.is_blocked() {
            self.state = State::Blocked { since: now };
            outbox.notify(Event::Blocked(self.address.clone()));
        }
        paid
    }

    pub(super) fn turn_away(&mut self, cost: u32) {
        self.turned_away = Some(self.turned_away.map_or(cost, |other| other.min(cost)));
    }

    pub(super) fn enqueue(&mut self, ticket: Ticket, cost: u32) {
        self.waiters.insert(ticket, cost);
    }

    pub(super) fn is_waiting(&self, ticket: Ticket) -> bool {
        self.waiters.contains_key(&ticket)
    }

    /// Debits a queued send if it has been announced. Nothing else can spend its credit meanwhile.
    pub(super) fn claim(&mut self, ticket: Ticket, outbox: &mut Outbox) -> bool {
        if self.announced != Some(ticket) {
            return false;
        }
        let Some(cost) = self.waiters.remove(&ticket) else {
            return false;
        };
        self.ledger.spend(cost.into());
        self.ask_for_first(outbox);
        true
    }

    pub(super) fn cancel(&mut self, ticket: Ticket) {
        if let Some(cost) = self.waiters.remove(&ticket)
            && self.waiters.is_empty()
        {
            self.turn_away(cost);
        }
    }

    /// A send asks when its turn comes, so a queue asks what one sender after another would.
    fn ask_for_first(&mut self, outbox: &mut Outbox) {
        if let Some(cost) = self.first_cost() {
            outbox.request(self.slot, self.ledger.ask_before(cost.into()));
        }
    }

    /// Takes a refusal, and returns the sends that it fails.
    pub(super) fn refuse(&mut self, amount: i64, outbox: &mut Outbox) -> BTreeMap<Ticket, u32> {
        self.ledger.refuse(amount);
        if let Some(tuner) = &mut self.tuner {
            tuner.fall_back(&mut self.ledger);
        }
        self.turned_away = None;
        if self.state != State::Refused {
            self.state = State::Refused;
            outbox.notify(Event::Refused(self.address.clone()));
        }
        self.take_waiters()
    }

    /// Starts again on a new session, and returns the sends that this fails. A blocked address
    /// stays blocked until the first of them could be retried.
    pub(super) fn reset(&mut self, outbox: &mut Outbox) -> BTreeMap<Ticket, u32> {
        self.turned_away = self.first_cost().or(self.turned_away);
        if let Some(tuner) = &mut self.tuner {
            tuner.reset(&mut self.ledger);
        }
        let request = self.ledger.reset(self.needed());
        outbox.request(self.slot, Some(request));
        if self.state == State::Refused {
            self.state = State::Flowing;
        }
        self.take_waiters()
    }

    pub(super) fn take_waiters(&mut self) -> BTreeMap<Ticket, u32> {
        core::mem::take(&mut self.waiters)
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        Snapshot {
            address: self.address.clone(),
            balance: self.ledger.balance() + self.spendable.peek(),
            requested: self.ledger.requested(),
            window: self.ledger.window(),
            waiters: self.waiters.len(),
            producers: self.hold.as_ref().map_or(0, Weak::strong_count),
            blocked_since: match self.state {
                State::Blocked { since } => Some(since),
                State::Flowing | State::Refused => None,
            },
            refused: self.state == State::Refused,
        }
    }
}

/// Handles outlive a closed session, and must not go on spending its credit.
impl Drop for Account {
    fn drop(&mut self) {
        self.spendable.empty();
    }
}
