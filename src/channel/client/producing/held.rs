//! Messages that can't be written yet, and what each waits for.

use std::{
    boxed::Box,
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Instant,
    vec::Vec,
};

use super::{RouteId, outgoing::Marks, routes::Routes, transfer::Transfer};
use crate::{
    channel::client::{Error, RequestId, link::Link, requests::Requests},
    credit::{self, Acquire, CreditManager, Ticket},
};

pub(super) struct Held {
    pub(super) transfer: Box<Transfer>,
    /// `None` for a message that is sent again, which has been paid for.
    credit: Option<credit::Producer>,
    payment: Payment,
    awaits_lookup: bool,
    /// A rejected chunk doesn't end the upload at the broker, so the last waits for all the others.
    pub(super) unanswered_chunks: usize,
    /// For a body that comes through `send_chunk`.
    pub(super) stream: Option<Stream>,
}

pub(super) struct Stream {
    pub(super) marks: Marks,
    /// `None` until the first chunk has shown whether the body is compressed.
    pub(super) compressed: Option<bool>,
    pub(super) bytes: i64,
}

#[derive(Clone, Copy)]
enum Payment {
    Due,
    Queued(Ticket, Option<Instant>),
    Made,
}

impl Held {
    pub(super) fn new(transfer: Box<Transfer>, credit: Option<credit::Producer>) -> Self {
        let payment = Payment::Due;
        Self { transfer, credit, payment, awaits_lookup: false, unanswered_chunks: 0, stream: None }
    }

    pub(super) fn lacks_credit(&self) -> bool {
        matches!(self.payment, Payment::Queued(..))
    }

    /// Whether it waits for credit, or for chunks from the caller.
    pub(super) fn needs_others(&self) -> bool {
        self.lacks_credit() || !self.transfer.is_complete()
    }
}

/// How far [`Holds::pump`] got.
pub(super) enum Pumped {
    Waiting,
    WantsChunk,
    Written(RouteId),
    Failed(Error),
}

#[derive(Default)]
pub(super) struct Holds {
    all: BTreeMap<RequestId, Held>,
    tickets: BTreeMap<Ticket, RequestId>,
    deadlines: BTreeSet<(Instant, RequestId)>,
    /// The broker discards an unfinished upload when another starts, so only the first may write.
    uploads: VecDeque<RequestId>,
    /// Whether the first upload can go on as soon as the output has room.
    upload_due: bool,
}

impl Holds {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn ids(&self) -> Vec<RequestId> {
        self.all.keys().copied().collect()
    }

    pub(super) fn get_mut(&mut self, id: RequestId) -> Option<&mut Held> {
        self.all.get_mut(&id)
    }

    pub(super) fn insert(&mut self, held: Held) {
        self.all.insert(held.transfer.send.id, held);
    }

    pub(super) fn remove(&mut self, id: RequestId, credits: &mut CreditManager) -> Option<Held> {
        self.leave_queue(id, Payment::Due).inspect(|&ticket| credits.cancel(ticket));
        let held = self.all.remove(&id)?;
        if let Some(place) =
            self.uploads.iter().position(|&other| held.transfer.is_upload() && other == id)
        {
            self.uploads.remove(place);
            self.upload_due = !self.uploads.is_empty();
        }
        Some(held)
    }

    /// Takes it out of every queue, as if it had just been given.
    pub(super) fn take_fresh(
        &mut self,
        id: RequestId,
        credits: &mut CreditManager,
    ) -> Option<Held> {
        let held = self.remove(id, credits)?;
        Some(Held { stream: held.stream, ..Held::new(held.transfer, held.credit) })
    }

    fn leave_queue(&mut self, id: RequestId, then: Payment) -> Option<Ticket> {
        let held = self.all.get_mut(&id)?;
        let Payment::Queued(ticket, deadline) = held.payment else { return None };
        held.payment = then;
        self.tickets.remove(&ticket);
        if let Some(deadline) = deadline {
            self.deadlines.remove(&(deadline, id));
        }
        Some(ticket)
    }

    /// The message that `ticket` was for, which counts as paid from now on.
    pub(super) fn redeem(&mut self, ticket: Ticket) -> Option<RequestId> {
        let id = *self.tickets.get(&ticket)?;
        self.leave_queue(id, Payment::Made).map(|_| id)
    }

    /// Records what a first try has set going.
    pub(super) fn note_try(
        &mut self,
        id: RequestId,
        payment: Option<Acquire>,
        looking: bool,
        now: Instant,
    ) {
        let Some(held) = self.all.get_mut(&id) else { return };
        held.awaits_lookup = looking;
        held.payment = match payment {
            None => return,
            Some(Acquire::Paid) => Payment::Made,
            Some(Acquire::Queued(ticket)) => {
                let deadline = held.transfer.send.credit_timeout.and_then(|it| now.checked_add(it));
                self.tickets.insert(ticket, id);
                self.deadlines.extend(deadline.map(|deadline| (deadline, id)));
                Payment::Queued(ticket, deadline)
            }
        };
    }

    #[inline]
    pub(super) fn first_deadline(&self) -> Option<(Instant, RequestId)> {
        self.deadlines.first().copied()
    }

    #[inline]
    pub(super) fn upload_due(&self) -> bool {
        self.upload_due
    }

    pub(super) fn take_due_upload(&mut self) -> Option<RequestId> {
        self.upload_due = false;
        self.uploads.front().copied()
    }

    /// Writes as many of a message's frames as may go now.
    pub(super) fn pump(
        &mut self,
        link: &mut Link,
        requests: &mut Requests,
        routes: &mut Routes,
        credits: &mut CreditManager,
        id: RequestId,
    ) -> Pumped {
        loop {
            let Some(held) = self.all.get_mut(&id) else { return Pumped::Waiting };
            let Some(next) = held.transfer.next(link.version) else { return Pumped::WantsChunk };
            if held.awaits_lookup
                || held.lacks_credit()
                || next.is_last && held.unanswered_chunks > 0
            {
                return Pumped::Waiting;
            }
            if held.transfer.is_upload() {
                if !self.uploads.contains(&id) {
                    self.uploads.push_back(id);
                }
                let its_turn = self.uploads.front() == Some(&id);
                if !its_turn || !link.has_room() {
                    self.upload_due |= its_turn;
                    return Pumped::Waiting;
                }
            }
            let route = routes.admit(
                link,
                requests,
                held.transfer.send.destination(held.transfer.address()),
            );
            let payment = match (&held.credit, held.payment) {
                (Some(credit), Payment::Due) => {
                    match credits.acquire(credit, next.cost, link.now) {
                        Ok(payment) => payment,
                        Err(error) => return Pumped::Failed(error.into()),
                    }
                }
                _ => Acquire::Paid,
            };
            let (Some(route), Acquire::Paid) = (route, payment) else {
                self.note_try(id, Some(payment), route.is_none(), link.now);
                return Pumped::Waiting;
            };
            held.payment = Payment::Due;
            held.unanswered_chunks += usize::from(held.transfer.write_next(link, requests));
            if next.is_last {
                return Pumped::Written(route);
            }
        }
    }
}
