//! The steps of acquiring and polling, which the thread-safe manager takes one by one.

use std::time::Instant;

use super::output::Pending;
use super::{Acquire, CreditManager, Event, Producer, Ticket};
use crate::credit::AcquireError;

impl CreditManager {
    #[cold]
    pub(crate) fn try_acquire_from_ledger(
        &mut self,
        producer: &Producer,
        cost: u32,
        now: Instant,
    ) -> Result<(), AcquireError> {
        match self.slot_of(producer)? {
            Some(slot) => self.pay_or_turn_away(slot, cost, now),
            None => Ok(()),
        }
    }

    #[cold]
    pub(crate) fn acquire_from_ledger(
        &mut self,
        producer: &Producer,
        cost: u32,
        now: Instant,
    ) -> Result<Acquire, AcquireError> {
        let Some(slot) = self.slot_of(producer)? else {
            return Ok(Acquire::Paid);
        };
        let serial = self.next_serial;
        self.next_serial += 1;
        Ok(self.update(slot, |account, outbox| {
            if account.pay(cost, now, outbox) {
                return Acquire::Paid;
            }
            let ticket = Ticket { serial, slot };
            account.enqueue(ticket, cost);
            Acquire::Queued(ticket)
        }))
    }

    #[inline]
    pub(crate) fn has_ready(&self) -> bool {
        !self.outbox.ready.is_empty()
    }

    #[inline]
    pub(crate) fn has_pending(&self) -> bool {
        !self.outbox.pending.is_empty()
    }

    /// The next ticket with an outcome, passing over those claimed or cancelled meanwhile.
    pub(crate) fn poll_ready(&mut self) -> Option<Ticket> {
        loop {
            let ticket = self.outbox.ready.pop_front()?;
            if self.is_waiting(ticket) || self.failed.contains_key(&ticket) {
                return Some(ticket);
            }
        }
    }

    /// The next event other than [`Event::Ready`].
    pub(crate) fn poll_pending(&mut self) -> Option<Event> {
        let (slot, amount) = match self.outbox.pending.pop_front()? {
            Pending::Notice(event) => return Some(event),
            Pending::Request { slot, amount } => (slot, amount),
        };
        // A packet carries an i32, so more than that goes in parts.
        let credits = i32::try_from(amount).unwrap_or(i32::MAX);
        let rest = amount - i64::from(credits);
        if rest > 0 {
            let rest = Pending::Request { slot, amount: rest };
            self.outbox.pending.push_front(rest);
        }
        let account = &mut self.table.accounts[slot];
        account.ledger.request_sent(credits.into());
        let address = account.address.clone();
        Some(Event::Request { address, credits })
    }
}
