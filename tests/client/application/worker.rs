//! One session of the application.

use artemis_core_codec::{
    Packet,
    channel::client::*,
    packet::{Commit, NewQueue, QueueQuery, Rollback},
    types::{ExceptionCode, RoutingType},
};
use interop_kit::ledger::Outcome;

use super::{
    Office, Pending, Role, Work,
    branch::{Branch, Next},
    outcome_of,
    receiver::Receiver,
    sender::Sender,
};

/// Sending pauses while a queue that has a consumer is this long.
const MAX_BACKLOG: usize = 60;

pub struct Worker {
    pub role: Role,
    index: usize,
    session: Session,
    /// Empty unless the session is open.
    senders: Vec<Sender>,
    receiver: Receiver,
    /// The transaction under way.
    work: Option<Work>,
    branch: Option<Branch>,
    /// At most the queue's length.
    backlog: usize,
}

impl Worker {
    pub fn start(office: &mut Office, index: usize, role: Role) -> Self {
        let session = office.client.open_session(role.session.clone(), office.now).unwrap();
        let (senders, receiver) = Default::default();
        Self { role, index, session, senders, receiver, work: None, branch: None, backlog: 0 }
    }

    pub fn is_at_rest(&self) -> bool {
        self.work.is_none()
            && self.branch.is_none()
            && self.receiver.is_empty()
            && self.senders.iter().all(|sender| !sender.is_waiting)
    }

    pub fn act(&mut self, office: &mut Office) {
        if self.senders.is_empty() {
            return;
        }
        self.receiver.receive(office);
        let is_xa = self.role.session.transactions == Transactions::Xa;
        if is_xa && self.work.is_none() {
            if self.branch.is_none() && !(office.winding_down && self.receiver.is_empty()) {
                let (branch, start) = Branch::start(office.begin());
                self.branch = Some(branch);
                self.call(office, start, Pending::Branch);
            }
            return self.senders.iter_mut().for_each(|sender| sender.upload(office));
        }
        match office.dice.below(400) {
            0..200 => self.send(office),
            200..360 => self.acknowledge(office),
            360..390 => self.end_transaction(office, true),
            _ if office.winding_down => {}
            390..393 => self.end_transaction(office, false),
            393..395 => self.call(office, QueueQuery::new(self.queue()), Pending::Other),
            395..397 => office.client.cancel(self.senders[0].producer, office.now).unwrap(),
            397 if office.dice.one_in(4) => self.receiver.close(office),
            398 if !is_xa && office.dice.one_in(8) => {
                self.senders.clear();
                office.client.close_session(self.session, office.now).unwrap();
            }
            _ => {}
        }
    }

    fn queue(&self) -> artemis_core_codec::SimpleString {
        self.role.queue.as_str().into()
    }

    fn call(&mut self, office: &mut Office, request: impl Into<Packet>, pending: Pending) {
        let id = office.client.call(self.session, request, office.now).unwrap();
        office.pending.insert(id, (self.index, pending));
    }

    /// The transaction that new work joins, if the session has them.
    fn transaction(&mut self, office: &mut Office) -> Option<&mut Work> {
        match self.role.session.transactions {
            Transactions::None | Transactions::Implicit => None,
            _ => Some(self.work.get_or_insert_with(|| office.begin())),
        }
    }

    fn send(&mut self, office: &mut Office) {
        let lane = office.dice.below(self.senders.len());
        self.senders[lane].upload(office);
        let is_ready = self.senders[lane].readiness(office) == Readiness::Ready;
        let is_full = self.role.consumer.is_some() && self.backlog > MAX_BACKLOG;
        if !is_ready || is_full || office.winding_down {
            return;
        }
        let number = office.messages.len() as u64;
        let (unit, pending) = match self.transaction(office) {
            Some(work) => {
                work.sends += 1;
                (work.unit, Pending::Enlisted(number))
            }
            None => {
                let work = Work { sends: 1, ..office.begin() };
                (work.unit, Pending::Units(vec![work]))
            }
        };
        let durable = !office.dice.one_in(self.role.transient);
        office.messages.push((self.index, durable));
        match self.senders[lane].send(office, &self.role, unit, durable) {
            Ok(id) => drop(office.pending.insert(id, (self.index, pending))),
            Err(error) => assert_eq!(error, Error::RolledBack),
        }
    }

    fn acknowledge(&mut self, office: &mut Office) {
        let Some((id, receipts)) = self.receiver.acknowledge(office) else { return };
        let transaction = self.transaction(office).map(|work| {
            work.acks += receipts.len();
            *work
        });
        let work = transaction.unwrap_or_else(|| Work { acks: receipts.len(), ..office.begin() });
        receipts.into_iter().for_each(|receipt| office.ledger.acknowledge(work.unit, receipt));
        let has_outcome = self.role.consumer.as_ref().unwrap().ack_mode != AckMode::FireAndForget;
        match (transaction, has_outcome) {
            (Some(_), true) => drop(office.pending.insert(id, (self.index, Pending::Other))),
            (Some(_), false) => {}
            (None, true) => {
                let new = (self.index, Pending::Units(Vec::new()));
                let (_, Pending::Units(all)) = office.pending.entry(id).or_insert(new) else {
                    panic!("{id:?} was given twice")
                };
                all.push(work);
            }
            (None, false) => self.settle(office, work, Outcome::InDoubt),
        }
    }

    fn end_transaction(&mut self, office: &mut Office, commit: bool) {
        match (self.work.take(), &mut self.branch) {
            (Some(work), Some(branch)) => {
                let end = branch.end(&mut office.dice, work, commit);
                self.call(office, end, Pending::Branch);
            }
            (Some(work), None) if commit => self.call(office, Commit::new(), Pending::Commit(work)),
            (Some(work), None) => self.call(office, Rollback::new(), Pending::Rollback(work)),
            (None, _) if commit => {}
            (None, _) => self.call(office, Rollback::new(), Pending::Other),
        }
    }

    fn settle(&mut self, office: &mut Office, work: Work, outcome: Outcome) {
        office.ledger.settle(work.unit, outcome);
        self.backlog += if outcome == Outcome::Done { work.sends } else { 0 };
        if outcome != Outcome::NotDone {
            self.backlog = self.backlog.saturating_sub(work.acks);
        }
    }

    pub fn conclude(
        &mut self,
        office: &mut Office,
        id: RequestId,
        pending: Pending,
        result: Result<(), Error>,
    ) {
        self.senders.iter_mut().for_each(|sender| sender.handle_settled(id));
        match pending {
            Pending::Units(all) => {
                all.into_iter().for_each(|work| self.settle(office, work, outcome_of(&result)))
            }
            Pending::Enlisted(number) if result == Err(Error::Cancelled) => {
                office.ledger.withdraw(number)
            }
            Pending::Commit(work) => self.settle(office, work, outcome_of(&result)),
            Pending::Rollback(work) => self.settle(office, work, Outcome::NotDone),
            Pending::Branch => match self.branch.as_mut().unwrap().handle_reply(result) {
                Next::Work(work) => self.work = Some(work),
                Next::Ask(request) => self.call(office, *request, Pending::Branch),
                Next::Finish(work, outcome) => {
                    self.branch = None;
                    self.settle(office, work, outcome);
                }
            },
            Pending::Enlisted(_) | Pending::Other => {}
        }
    }

    pub fn handle(&mut self, office: &mut Office, event: &Event) {
        match event {
            Event::Ready(producer) => {
                let own = self.senders.iter_mut().filter(|sender| sender.producer == *producer);
                own.for_each(|sender| sender.is_waiting = false);
            }
            Event::SessionOpened(session) if *session == self.session => self.set_up(office),
            Event::SessionClosed { session, result } if *session == self.session => {
                assert!(result.is_ok() || self.role.session.recovery == Recovery::Off, "{event:?}");
                self.work
                    .take()
                    .into_iter()
                    .for_each(|it| self.settle(office, it, Outcome::NotDone));
                *self = Self {
                    backlog: self.backlog,
                    ..Self::start(office, self.index, self.role.clone())
                };
            }
            Event::ConsumerClosed { consumer, result } if self.receiver.is(*consumer) => {
                let missing = |it: &Error| matches!(it, Error::Rejected(it) if it.code == ExceptionCode::QUEUE_DOES_NOT_EXIST);
                assert!(!result.as_ref().is_err_and(missing), "{event:?}");
                self.receiver = Receiver::default();
                self.consume(office);
            }
            _ => self.receiver.handle(office, event),
        }
    }

    /// The session may have ended since it was opened. An event will say so.
    fn set_up(&mut self, office: &mut Office) {
        let queue = NewQueue::new(self.queue(), self.queue());
        let queue = queue.with_routing_type(Some(RoutingType::Anycast));
        let Ok(id) = office.client.call(self.session, queue, office.now) else { return };
        office.pending.insert(id, (self.index, Pending::Other));
        for mode in [SendMode::Pipeline, SendMode::Pipeline, SendMode::Wait] {
            let settings = ProducerSettings::new().with_address(Some(self.queue())).with_mode(mode);
            let producer = office.client.create_producer(self.session, settings).unwrap();
            self.senders.push(Sender::new(producer));
        }
        self.consume(office);
    }

    fn consume(&mut self, office: &mut Office) {
        let paused = self.role.consumer.as_ref().is_some_and(|it| it.paused);
        if let Some(settings) = self.role.consumer.clone()
            && let Ok(consumer) =
                office.client.create_consumer(self.session, self.queue(), settings, office.now)
        {
            self.receiver = Receiver::new(consumer, paused);
        }
    }
}
