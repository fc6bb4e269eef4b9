//! An application that does all that a client can, at random, and keeps a ledger of the outcomes.
//!
//! It has no I/O, so the simulation, the fuzzer and the tests against Artemis all run it.

mod branch;
mod receiver;
mod sender;
mod worker;

use std::{
    collections::{HashMap, HashSet},
    time::Instant,
};

use artemis_core_codec::channel::client::*;
use interop_kit::{
    Dice,
    ledger::{Ledger, Outcome, Unit},
};

use self::worker::Worker;

/// What one session does. It sends to its queue, and is that queue's only consumer.
#[derive(Clone)]
pub struct Role {
    pub queue: String,
    pub session: SessionSettings,
    /// `None` leaves the messages in the queue.
    pub consumer: Option<ConsumerSettings>,
    /// One message in so many is large, is not durable, or has the application's own duplicate id.
    pub large: usize,
    pub transient: usize,
    pub own_id: usize,
}

impl Role {
    pub fn new(queue: &str, transactions: Transactions, recovery: Recovery) -> Self {
        let session =
            SessionSettings::new().with_transactions(transactions).with_recovery(recovery);
        Self { queue: queue.into(), session, consumer: None, large: 60, transient: 5, own_id: 5 }
    }

    pub fn consuming(self, ack_mode: AckMode, window: u32) -> Self {
        let consumer = ConsumerSettings::new().with_ack_mode(ack_mode).with_window(window);
        Self { consumer: Some(consumer), ..self }
    }
}

/// What the workers share.
pub struct Office {
    pub client: Client,
    pub ledger: Ledger,
    pub dice: Dice,
    pub now: Instant,
    /// Whether to finish what has been begun, and start nothing new.
    pub winding_down: bool,
    /// For each message: its worker, and whether it is durable.
    messages: Vec<(usize, bool)>,
    pending: HashMap<RequestId, (usize, Pending)>,
}

/// What an outcome is awaited for.
enum Pending {
    /// One or more units outside a transaction: merged acknowledgements share an id.
    Units(Vec<Work>),
    /// The message with this number, in a transaction.
    Enlisted(u64),
    Commit(Work),
    Rollback(Work),
    Branch,
    Other,
}

/// A unit, and how it changes its queue's length.
#[derive(Clone, Copy)]
struct Work {
    unit: Unit,
    sends: usize,
    acks: usize,
}

impl Office {
    fn begin(&mut self) -> Work {
        Work { unit: self.ledger.begin(), sends: 0, acks: 0 }
    }
}

pub struct Application {
    pub office: Office,
    workers: Vec<Worker>,
    /// How many outcomes and messages there have been.
    pub progress: usize,
    pub resumptions: usize,
}

impl Application {
    pub fn new(client: Client, roles: Vec<Role>, dice: Dice, now: Instant) -> Self {
        let (ledger, messages, pending) = Default::default();
        let mut office =
            Office { client, ledger, dice, now, winding_down: false, messages, pending };
        let workers = roles.into_iter().enumerate();
        let workers =
            workers.map(|(index, role)| Worker::start(&mut office, index, role)).collect();
        Self { office, workers, progress: 0, resumptions: 0 }
    }

    /// Does one thing, if it can.
    pub fn act(&mut self) {
        let index = self.office.dice.below(self.workers.len());
        self.workers[index].act(&mut self.office);
    }

    /// Takes all events. Gives the error if the connection has been lost.
    pub fn take_events(&mut self) -> Option<ConnectionError> {
        let mut lost = None;
        while let Some(event) = self.office.client.poll_event() {
            match event {
                Event::Settled { id, result, .. } => self.conclude(id, result),
                Event::Replied { id, result } => self.conclude(id, result.map(drop)),
                Event::Interrupted(error) => lost = Some(error),
                Event::Failed(error) => panic!("the client gave up: {error}"),
                Event::Resumed { .. } => self.resumptions += 1,
                event => {
                    self.progress +=
                        usize::from(matches!(event, Event::Message(..) | Event::Chunk(..)));
                    self.workers.iter_mut().for_each(|it| it.handle(&mut self.office, &event));
                }
            }
        }
        lost
    }

    fn conclude(&mut self, id: RequestId, result: Result<(), Error>) {
        let (worker, pending) = self.office.pending.remove(&id).expect("one outcome for each id");
        self.progress += 1;
        self.workers[worker].conclude(&mut self.office, id, pending, result);
    }

    /// The broker has been killed, and has forgotten what was not durable. Gives the next number.
    pub fn excuse_transient_messages(&mut self) -> usize {
        let transient = (0..).zip(&self.office.messages).filter(|(_, (_, durable))| !durable);
        transient.for_each(|(number, _)| self.office.ledger.excuse(number));
        self.office.messages.len()
    }

    /// The numbers of those among the last `count` messages that went to `queue`.
    pub fn latest(&self, queue: &str, count: usize) -> impl Iterator<Item = u64> {
        let latest = self.office.messages.iter().enumerate().rev().take(count);
        let latest =
            latest.filter(move |(_, (worker, _))| self.workers[*worker].role.queue == queue);
        latest.map(|(number, _)| number as u64)
    }

    pub fn open_requests(&self) -> HashSet<RequestId> {
        self.office.pending.keys().copied().collect()
    }

    /// What has yet to happen before all is settled.
    pub fn unsettled(&self) -> Option<String> {
        let queue = |worker: usize| &self.workers[worker].role.queue;
        if let Some((id, (worker, _))) = self.office.pending.iter().next() {
            return Some(format!("{id:?} of {} has no outcome", queue(*worker)));
        }
        let worker = self.workers.iter().find(|worker| !worker.is_at_rest())?;
        Some(format!("{} is still at work", worker.role.queue))
    }

    /// The same, or before all that can be has been consumed.
    pub fn unfinished(&self) -> Option<String> {
        if let Some(unsettled) = self.unsettled() {
            return Some(unsettled);
        }
        let mut owed =
            self.office.ledger.owed().map(|it| (it, self.office.messages[it as usize].0));
        let (number, _) = owed.find(|(_, it)| self.workers[*it].role.consumer.is_some())?;
        Some(format!("still to come is {}", self.office.ledger.history(number)))
    }
}

fn outcome_of(result: &Result<(), Error>) -> Outcome {
    match result {
        Ok(()) => Outcome::Done,
        Err(Error::InDoubt(_)) => Outcome::InDoubt,
        Err(_) => Outcome::NotDone,
    }
}
