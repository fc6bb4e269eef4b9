//! Frames that wait for credit, or for their turn to upload. A producer holds one at most.

use std::{time::Instant, vec::Vec};

use super::{
    Error, Event, Session,
    link::Link,
    pending::{Pending, Purpose, Send},
    produce::Producers,
};
use crate::{
    credit::{self, Acquire, AcquireError, CreditManager, Ticket},
    packet::CreditRequest,
    types::ProducerId,
};

#[derive(Clone, Copy)]
pub(super) struct Held {
    send: Send,
    purpose: Purpose,
    cost: u32,
    /// `None` until it has asked for credit.
    ticket: Option<Ticket>,
    deadline: Option<Instant>,
}

impl Held {
    /// No frame is larger than an `i32` can say.
    #[inline]
    pub(super) fn new(send: Send, purpose: Purpose, cost: usize) -> Self {
        Self { send, purpose, cost: cost as u32, ticket: None, deadline: None }
    }

    /// Pays, or else gives a ticket to wait with.
    #[inline]
    pub(super) fn acquire(
        &self,
        credits: &mut CreditManager,
        credit: &credit::Producer,
        now: Instant,
    ) -> Result<Option<Ticket>, AcquireError> {
        Ok(match credits.acquire(credit, self.cost, now)? {
            Acquire::Paid => None,
            Acquire::Queued(ticket) => Some(ticket),
        })
    }
}

impl Producers {
    pub(super) fn wait(&mut self, held: Held, ticket: Ticket, now: Instant) {
        let id = held.send.producer;
        let Some(state) = self.states.get_mut(&id) else { return };
        let deadline = held.deadline.or_else(|| now.checked_add(state.settings.credit_timeout?));
        state.held = Some(Held { ticket: Some(ticket), deadline, ..held });
        self.tickets.insert(ticket, id);
        self.deadlines.extend(deadline.map(|deadline| (deadline, id)));
    }

    /// Does all that has become possible: credit requests, held frames, the next upload.
    #[inline]
    pub(super) fn advance(&mut self, link: &mut Link, pending: &mut Pending) {
        loop {
            if let Some(event) = self.credits.poll_event() {
                self.handle_credit_event(link, pending, event);
            } else if let Some(held) = self.next_of_upload() {
                self.ask(link, pending, held);
            } else {
                return;
            }
        }
    }

    /// The frame of the upload whose turn it is, if that has yet to ask for credit.
    #[inline]
    fn next_of_upload(&self) -> Option<Held> {
        self.states.get(self.uploads.front()?)?.held.filter(|held| held.ticket.is_none())
    }

    fn handle_credit_event(
        &mut self,
        link: &mut Link,
        pending: &mut Pending,
        event: credit::Event,
    ) {
        let session = Session(pending.channel);
        match event {
            credit::Event::Request { address, credits } => {
                pending.write_one_way(link, &CreditRequest::new(credits, address));
            }
            credit::Event::Ready(ticket) => {
                if let Some(&id) = self.tickets.get(&ticket)
                    && let Some(outcome) = self.credits.claim(ticket)
                {
                    self.finish(link, pending, id, outcome);
                }
            }
            credit::Event::Blocked(address) => {
                self.blocked.insert(address.clone());
                link.events.push_back(Event::Blocked(session, address));
            }
            credit::Event::Unblocked(address) | credit::Event::Refused(address) => {
                if self.blocked.remove(&address) {
                    link.events.push_back(Event::Unblocked(session, address));
                }
            }
        }
    }

    fn ask(&mut self, link: &mut Link, pending: &mut Pending, held: Held) {
        let id = held.send.producer;
        let credit = self.states.get(&id).and_then(|state| state.credit.as_ref());
        match credit.map_or(Ok(None), |credit| held.acquire(&mut self.credits, credit, link.now)) {
            Ok(Some(ticket)) => self.wait(held, ticket, link.now),
            outcome => self.finish(link, pending, id, outcome.map(drop)),
        }
    }

    /// Writes a producer's frame if it has been paid for, and fails its send if not.
    fn finish(
        &mut self,
        link: &mut Link,
        pending: &mut Pending,
        id: ProducerId,
        outcome: Result<(), AcquireError>,
    ) {
        if let Err(error) = outcome {
            return self.withdraw(link, Session(pending.channel), id, error.into());
        }
        let (Some(held), Some(state)) = (self.take_held(id), self.states.get(&id)) else { return };
        pending.write_encoded(link, &state.frame, held.purpose);
        if let Purpose::LastChunk(_) = held.purpose {
            self.take_upload(id);
        }
    }

    fn take_held(&mut self, id: ProducerId) -> Option<Held> {
        let held = self.states.get_mut(&id)?.held.take()?;
        if let Some(ticket) = held.ticket {
            self.tickets.remove(&ticket);
            self.credits.cancel(ticket);
        }
        if let Some(deadline) = held.deadline {
            self.deadlines.remove(&(deadline, id));
        }
        Some(held)
    }

    fn take_upload(&mut self, id: ProducerId) -> Option<Send> {
        let send = self.states.get_mut(&id)?.upload.take()?;
        self.uploads.remove(self.uploads.iter().position(|&other| other == id)?);
        Some(send)
    }

    /// Fails the message that a producer holds, or its unfinished upload.
    fn withdraw(&mut self, link: &mut Link, session: Session, id: ProducerId, error: Error) {
        let held = self.take_held(id).map(|held| held.send);
        if let Some(send) = self.take_upload(id).or(held) {
            self.settle(link, session, send, Err(error));
        }
    }

    pub(super) fn withdraw_all(&mut self, link: &mut Link, session: Session, error: &Error) {
        for id in self.ids() {
            self.withdraw(link, session, id, error.clone());
        }
        self.credits.close();
    }

    pub(super) fn cancel(
        &mut self,
        link: &mut Link,
        pending: &mut Pending,
        id: ProducerId,
    ) -> Result<(), Error> {
        self.states.get(&id).ok_or(Error::Closed)?;
        self.withdraw(link, Session(pending.channel), id, Error::Cancelled);
        self.advance(link, pending);
        Ok(())
    }

    pub(super) fn hold_anything(&self) -> bool {
        !self.tickets.is_empty() || !self.uploads.is_empty()
    }

    /// Carries on in a session that is being recreated. The broker has lost an upload that had
    /// begun; whatever else is held asks for credit again, in the same order.
    pub(super) fn restart(&mut self, link: &mut Link, pending: &mut Pending) {
        // With a confirmation window, only an upload's opening frame is one-way.
        if let Some(&id) = self.uploads.front()
            && let Some(state) = self.states.get(&id)
            && state.held.is_none_or(|held| held.purpose != Purpose::OneWay)
        {
            self.withdraw(link, Session(pending.channel), id, Error::SessionLost);
        }
        self.credits.reset();
        for (ticket, id) in core::mem::take(&mut self.tickets) {
            self.credits.cancel(ticket);
            if let Some(held) = self.states.get(&id).and_then(|state| state.held) {
                self.ask(link, pending, held);
            }
        }
        self.advance(link, pending);
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    pub(super) fn handle_timeout(&mut self, link: &mut Link, pending: &mut Pending) {
        while let Some(&(deadline, id)) = self.deadlines.first()
            && deadline <= link.now
        {
            let credit = self.states.get(&id).and_then(|state| state.credit.as_ref());
            let address = credit.map(|credit| credit.address().clone()).unwrap_or_default();
            self.deadlines.pop_first();
            self.finish(link, pending, id, Err(AcquireError::TimedOut(address)));
            // The next upload's turn may come, with a deadline that has passed too.
            self.advance(link, pending);
        }
    }

    fn ids(&self) -> Vec<ProducerId> {
        self.states.keys().copied().collect()
    }
}
