//! The sends that wait for their producer to be ready, and those that wait for their outcomes.

use std::{
    collections::VecDeque,
    task::Waker,
    time::{Instant, SystemTime},
};

use artemis_core_codec::{
    channel::client::{self, Client, Producer, Readiness, RequestId, Session},
    packet::{Commit, Rollback},
    types::RoutingType,
};
use foldhash::HashMap;
use tokio::sync::oneshot;

use super::{Hurry, stamp::Stamper};
use crate::{Error, Message, Result};

/// With fewer sends than this at the broker, it could run out of work while more gather.
const PLENTY: usize = 16;

pub(crate) type Outcome = oneshot::Sender<Result>;

/// What all outboxes hand their work to.
pub(crate) struct Desk {
    pub(crate) client: Client,
    pub(crate) stamper: Stamper,
    /// Whose batch each open commit ends.
    pub(crate) commits: HashMap<RequestId, Producer>,
    /// How often the driver has written the output.
    pub(crate) writes: u64,
    /// How many more replies the producer that was answered last is waiting for.
    pub(crate) replies_due: usize,
}

impl Desk {
    pub(crate) fn new(client: Client) -> Self {
        Self {
            client,
            stamper: Stamper::new(),
            commits: HashMap::default(),
            writes: 0,
            replies_due: 0,
        }
    }
}

/// A send's place among its producer's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket(u64);

#[allow(clippy::large_enum_variant, reason = "a send must not allocate for its message")]
pub(crate) enum Work {
    One(Message),
    Batch(Batch),
}

/// Messages that go in one transaction.
#[derive(Default)]
pub(crate) struct Batch {
    messages: Vec<Message>,
    given: usize,
    /// `Some` once its transaction has begun.
    first: Option<RequestId>,
    failure: Option<Error>,
}

impl Batch {
    pub(crate) fn new(messages: Vec<Message>) -> Self {
        Self { messages, ..Self::default() }
    }
}

struct Job {
    ticket: Ticket,
    work: Work,
    outcome: Outcome,
}

impl Job {
    /// Its batch, if that began no later than `id`.
    fn batch_begun_by(&mut self, id: Option<RequestId>) -> Option<&mut Batch> {
        let Work::Batch(batch) = &mut self.work else { return None };
        batch.first.is_some_and(|first| id.is_none_or(|id| first <= id)).then_some(batch)
    }
}

pub(crate) struct Outbox {
    producer: Producer,
    session: Session,
    routing: Option<RoutingType>,
    queue: VecDeque<Job>,
    sent: HashMap<RequestId, Outcome>,
    committing: VecDeque<(RequestId, Job)>,
    /// The message that the codec was given last, and so the only one that it can still hold.
    latest: Option<Ticket>,
    /// Why that one is being cancelled.
    cancelling: Option<Error>,
    last_ticket: u64,
    /// How many messages have gone to the output since which of the driver's writes.
    unwritten: (usize, u64),
    /// Whether its last handle has gone.
    pub(crate) released: bool,
    /// The first failure since this was last taken.
    pub(crate) failure: Option<Error>,
    /// A commit or an upload that waits for the queue to empty or the producer to be ready.
    pub(crate) waker: Option<Waker>,
}

impl Outbox {
    pub(crate) fn new(producer: Producer, session: Session, routing: Option<RoutingType>) -> Self {
        Self {
            producer,
            session,
            routing,
            queue: VecDeque::new(),
            sent: HashMap::default(),
            committing: VecDeque::new(),
            latest: None,
            cancelling: None,
            last_ticket: 0,
            unwritten: (0, 0),
            released: false,
            failure: None,
            waker: None,
        }
    }

    pub(crate) fn session(&self) -> Session {
        self.session
    }

    pub(crate) fn has_queued(&self) -> bool {
        !self.queue.is_empty()
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.queue.is_empty() && self.sent.is_empty() && self.committing.is_empty()
    }

    /// For a send that didn't go through the queue.
    pub(crate) fn expect(&mut self, id: RequestId, outcome: Outcome) {
        self.sent.insert(id, outcome);
    }

    #[inline]
    pub(crate) fn push(&mut self, desk: &mut Desk, work: Work, outcome: Outcome) -> Ticket {
        self.last_ticket += 1;
        let ticket = Ticket(self.last_ticket);
        self.queue.push_back(Job { ticket, work, outcome });
        if self.queue.len() == 1 {
            self.pump(desk);
        }
        ticket
    }

    /// Whether the send that was just pushed can wait, since the broker has twice as many to work on.
    #[inline]
    pub(crate) fn hurry(&mut self, desk: &Desk) -> Hurry {
        let (count, writes) = self.unwritten;
        let unwritten = if writes == desk.writes { count + 1 } else { 1 };
        self.unwritten = (unwritten, desk.writes);
        let written = self.sent.len().saturating_sub(unwritten);
        if self.queue.is_empty() && written >= PLENTY.max(2 * unwritten) {
            Hurry::CanWait
        } else {
            Hurry::Now
        }
    }

    /// Gives the codec as much as it takes now.
    #[inline]
    pub(crate) fn pump(&mut self, desk: &mut Desk) {
        let (now, time) = (Instant::now(), SystemTime::now());
        while let Some(job) = self.queue.front_mut() {
            let message = match &job.work {
                Work::One(message) => Some(message),
                Work::Batch(batch) => batch.messages.get(batch.given),
            };
            let commits = message.is_none();
            let given = match message.map(|message| desk.stamper.stamp(message, self.routing, time))
            {
                Some(Ok(message)) => desk.client.send(self.producer, &message, now),
                Some(Err(error)) => {
                    self.fail(desk, 0, error);
                    continue;
                }
                // Until its last message has been written, the batch can still be withdrawn.
                None if desk.client.poll_ready(self.producer) == Ok(Readiness::Busy) => return,
                None => desk.client.call(self.session, Commit::new(), now),
            };
            match (given, &mut job.work) {
                (Err(client::Error::NotReady), _) => return,
                (Err(error), _) => self.fail(desk, 0, error.into()),
                (Ok(id), Work::Batch(batch)) if !commits => {
                    batch.given += 1;
                    batch.first.get_or_insert(id);
                }
                (Ok(id), Work::Batch(_)) => {
                    desk.commits.insert(id, self.producer);
                    self.committing.extend(self.queue.pop_front().map(|job| (id, job)));
                }
                (Ok(id), Work::One(_)) => {
                    self.latest = Some(job.ticket);
                    self.sent.extend(self.queue.pop_front().map(|job| (id, job.outcome)));
                }
            }
        }
        self.wake();
    }

    fn wake(&mut self) {
        self.waker.take().into_iter().for_each(Waker::wake);
    }

    /// Fails a job with `error`, unless it has been written.
    pub(crate) fn withdraw(&mut self, desk: &mut Desk, ticket: Ticket, error: Error) {
        if let Ok(place) = self.queue.binary_search_by_key(&ticket.0, |job| job.ticket.0) {
            self.fail(desk, place, error);
            self.pump(desk);
        } else if self.latest == Some(ticket)
            && desk.client.cancel(self.producer, Instant::now()).is_ok()
        {
            self.cancelling = Some(error);
        }
    }

    fn fail(&mut self, desk: &mut Desk, place: usize, error: Error) {
        let Some(mut job) = self.queue.remove(place) else { return };
        if job.batch_begun_by(None).is_some() {
            // This fails only if the session has gone, and its transaction with it.
            drop(desk.client.call(self.session, Rollback::new(), Instant::now()));
        }
        self.failure.get_or_insert_with(|| error.clone());
        drop(job.outcome.send(Err(error)));
    }

    pub(crate) fn fail_queued(&mut self, desk: &mut Desk, error: &Error) {
        while self.has_queued() {
            self.fail(desk, 0, error.clone());
        }
        self.wake();
    }

    #[inline]
    pub(crate) fn handle_settled(
        &mut self,
        desk: &mut Desk,
        id: RequestId,
        result: Result<(), client::Error>,
    ) {
        let result = result.map_err(|error| match error {
            client::Error::Cancelled => self.cancelling.take().unwrap_or(Error::Closed),
            other => other.into(),
        });
        match (self.sent.remove(&id), result) {
            (Some(outcome), result) => {
                desk.replies_due = self.sent.len();
                if let Err(error) = &result {
                    self.failure.get_or_insert_with(|| error.clone());
                    self.wake();
                }
                drop(outcome.send(result));
            }
            // The commit will say that nothing was kept, and then the batch goes again.
            (None, Ok(()) | Err(Error::Connection(_))) => {}
            (None, Err(error)) => {
                let mut committing = self.committing.iter_mut().filter(|(commit, _)| id < *commit);
                if let Some(batch) = committing.find_map(|(_, job)| job.batch_begun_by(Some(id))) {
                    batch.failure.get_or_insert(error);
                } else if self
                    .queue
                    .front_mut()
                    .and_then(|job| job.batch_begun_by(Some(id)))
                    .is_some()
                {
                    self.fail(desk, 0, error);
                    self.pump(desk);
                }
            }
        }
    }

    pub(crate) fn handle_committed(
        &mut self,
        desk: &mut Desk,
        id: RequestId,
        result: Result<(), client::Error>,
    ) {
        let place = self.committing.iter().position(|(commit, _)| *commit == id);
        let Some((_, mut job)) = place.and_then(|place| self.committing.remove(place)) else {
            return;
        };
        let Work::Batch(batch) = &mut job.work else { return };
        match (result, batch.failure.take()) {
            (Err(client::Error::RolledBack), None) => {
                (batch.given, batch.first) = (0, None);
                // Nothing is wrong with it, so it goes again, ahead of those that came after it.
                if let Some(begun) = self.queue.front_mut().and_then(|job| job.batch_begun_by(None))
                {
                    (begun.given, begun.first) = (0, None);
                    drop(desk.client.call(self.session, Rollback::new(), Instant::now()));
                }
                let place = self.queue.partition_point(|other| other.ticket.0 < job.ticket.0);
                self.queue.insert(place, job);
                self.pump(desk);
            }
            (Err(client::Error::RolledBack), Some(error)) => drop(job.outcome.send(Err(error))),
            (result, _) => drop(job.outcome.send(result.map_err(Error::from))),
        }
    }
}
