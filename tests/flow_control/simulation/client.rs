//! One session, and separate books of what its manager should hold.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use artemis_core_codec::SimpleString;
use artemis_core_codec::credit::{
    Acquire, AcquireError, CreditManager, CreditSettings, Event, Mode, Producer, SessionId,
    Sessions, Snapshot, Ticket, Window,
};

use super::{Connection, Kind, Parcel, Stage};

#[derive(Default)]
struct Books {
    balance: i64,
    deepest_debt: i64,
    largest_cost: i64,
    largest_window: i64,
    handles: Vec<Producer>,
    queue: VecDeque<(Ticket, u32)>,
    /// Whether the broker has answered anything twice. Only then may credit be discarded.
    surplus: bool,
}

pub(super) struct Client {
    pub(super) session: SessionId,
    settings: CreditSettings,
    books: BTreeMap<SimpleString, Books>,
    /// Bytes polled as requests whose first answer has not arrived.
    unanswered: BTreeMap<SimpleString, i64>,
    failed: BTreeMap<Ticket, AcquireError>,
    ready: BTreeSet<Ticket>,
    reported_blocked: BTreeSet<SimpleString>,
}

impl Client {
    pub(super) fn new(session: SessionId, managers: &mut Sessions, stage: &mut Stage) -> Self {
        let window = stage.pick(&[1_000, 1_000, 101, 65_536, 2, 3, i32::MAX, -1]);
        let settings = CreditSettings::new()
            .with_window(Window::try_from(window).unwrap())
            .with_max_window(stage.pick(&[0, 0, 16_000, 1 << 20, u32::MAX]))
            .with_mode(stage.pick(&[Mode::Waiting, Mode::Waiting, Mode::Overdraft]))
            .with_max_idle(stage.below(4));
        managers.insert(session.channel, CreditManager::new(settings));
        Self {
            session,
            settings,
            books: BTreeMap::new(),
            unanswered: BTreeMap::new(),
            failed: BTreeMap::new(),
            ready: BTreeSet::new(),
            reported_blocked: BTreeSet::new(),
        }
    }

    fn manager<'a>(&self, managers: &'a mut Sessions) -> &'a mut CreditManager {
        managers.get_mut(self.session.channel).unwrap()
    }

    fn window(&self) -> Option<i64> {
        self.settings.window.bytes().map(i64::from)
    }

    fn books(&mut self, address: &SimpleString) -> &mut Books {
        let opening = self.window().filter(|_| self.settings.mode == Mode::Overdraft);
        let new = || Books { balance: opening.unwrap_or(0), ..Books::default() };
        self.books.entry(address.clone()).or_insert_with(new)
    }

    /// Does one of the things that an application does.
    pub(super) fn act(&mut self, managers: &mut Sessions, stage: &mut Stage) {
        let (manager, address) = (self.manager(managers), stage.address());
        match stage.below(16) {
            0..3 => {
                let handle = manager.producer(&address).unwrap();
                self.books(&address).handles.push(handle);
            }
            3 => drop(self.books.get_mut(&address).and_then(|books| books.handles.pop())),
            4..13 => self.send(manager, &address, stage),
            action => {
                let queued = self.books.values().flat_map(|books| &books.queue);
                let tickets: Vec<_> =
                    queued.map(|&(ticket, _)| ticket).chain(self.failed.keys().copied()).collect();
                if !tickets.is_empty() {
                    let ticket = stage.pick(&tickets);
                    match action {
                        13 => self.cancel(manager, ticket, stage),
                        _ => self.claim(manager, ticket, stage),
                    }
                }
            }
        }
    }

    fn send(&mut self, manager: &mut CreditManager, address: &SimpleString, stage: &mut Stage) {
        let half = self.settings.window.bytes().unwrap_or(100) / 2;
        let any = stage.below(256) as u32;
        let huge = if any == 0 { u32::MAX } else { any * 40 };
        let cost = stage.pick(&[0, 1, any, any, half / 3, half - 1, half, half + 1, huge]);
        let always_pays = self.window().is_none() || self.settings.mode == Mode::Overdraft;
        let books = self.books(address);
        let affordable = books.queue.is_empty() && books.balance >= cost.into();

        let tried = |outcome: Result<(), AcquireError>| match outcome {
            Ok(()) => Some(Acquire::Paid),
            Err(error) => {
                assert_eq!(error, AcquireError::WouldBlock(address.clone()));
                None
            }
        };
        let outcome = match (books.handles.last(), stage.below(3)) {
            (None, 0) => tried(manager.try_acquire_anonymous(address, cost, stage.now)),
            (Some(handle), 0) => tried(manager.try_acquire(handle, cost, stage.now)),
            (Some(handle), _) => Some(manager.acquire(handle, cost, stage.now).unwrap()),
            (None, _) => {
                let handle = manager.producer(address).unwrap();
                Some(manager.acquire(&handle, cost, stage.now).unwrap())
            }
        };
        assert_eq!(outcome == Some(Acquire::Paid), always_pays || affordable, "invariant 3");
        books.largest_cost = books.largest_cost.max(cost.into());
        match outcome {
            Some(Acquire::Paid) => {
                books.balance -= i64::from(cost);
                books.deepest_debt = books.deepest_debt.max(-books.balance);
                stage.count("paid");
            }
            Some(Acquire::Queued(ticket)) => books.queue.push_back((ticket, cost)),
            None => stage.count("would block"),
        }
    }

    fn claim(&mut self, manager: &mut CreditManager, ticket: Ticket, stage: &mut Stage) {
        let outcome = manager.claim(ticket);
        self.ready.remove(&ticket);
        if let Some(error) = self.failed.remove(&ticket) {
            stage.count(if matches!(error, AcquireError::Full(_)) { "full" } else { "reset" });
            return assert_eq!(outcome, Some(Err(error)));
        }
        let its_turn = |books: &&mut Books| books.affordable_ticket() == Some(ticket);
        let Some(books) = self.books.values_mut().find(its_turn) else {
            return assert_eq!(outcome, None, "served out of turn");
        };
        assert_eq!(outcome, Some(Ok(())));
        books.balance -= i64::from(books.queue.pop_front().unwrap().1);
        stage.count("claimed");
    }

    fn cancel(&mut self, manager: &mut CreditManager, ticket: Ticket, stage: &mut Stage) {
        manager.cancel(ticket);
        assert_eq!(manager.claim(ticket), None);
        self.failed.remove(&ticket);
        self.ready.remove(&ticket);
        self.books.values_mut().for_each(|books| books.queue.retain(|&(it, _)| it != ticket));
        stage.count("cancelled");
    }

    /// Polls every event. After that the events must have told the whole story.
    pub(super) fn drain(&mut self, connection: &mut Connection) {
        let manager = self.manager(&mut connection.managers);
        while let Some(event) = manager.poll_event() {
            match event {
                Event::Request { address, credits } => {
                    assert!(credits > 0);
                    *self.unanswered.entry(address.clone()).or_default() += i64::from(credits);
                    let request = Parcel::new(Kind::Request, self.session, address, credits);
                    connection.to_broker.push_back(request);
                }
                Event::Ready(ticket) => drop(self.ready.insert(ticket)),
                Event::Blocked(address) => assert!(self.reported_blocked.insert(address)),
                Event::Unblocked(address) => assert!(self.reported_blocked.remove(&address)),
                Event::Refused(address) => drop(self.reported_blocked.remove(&address)),
                other => panic!("unexpected {other:?}"),
            }
        }
        for Snapshot { address, requested, .. } in manager.snapshots() {
            let unanswered = self.unanswered.get(&address).copied().unwrap_or(0);
            assert!(requested <= unanswered, "invariant 1: waits for an answer that won't come");
        }
        let affordable = self.books.values().filter_map(Books::affordable_ticket);
        assert_eq!(self.ready, affordable.chain(self.failed.keys().copied()).collect());
        let blocked = self.blocked_addresses(&connection.managers);
        assert_eq!(self.reported_blocked, blocked.into_iter().collect());
    }

    /// Claims one ticket that was reported ready, if there is one.
    pub(super) fn claim_ready(&mut self, connection: &mut Connection, stage: &mut Stage) -> bool {
        self.drain(connection);
        let Some(&ticket) = self.ready.first() else { return false };
        let manager = self.manager(&mut connection.managers);
        self.claim(manager, ticket, stage);
        self.note_evictions(manager, stage);
        true
    }

    /// Books an answer that the manager has just been given.
    pub(super) fn expect_answer(
        &mut self,
        it: &Parcel,
        managers: &mut Sessions,
        stage: &mut Stage,
    ) {
        let (manager, credits, window) =
            (self.manager(managers), i64::from(it.credits), self.window());
        if it.kind != Kind::LateGrant {
            *self.unanswered.get_mut(&it.address).unwrap() -= credits;
        }
        let Some(books) = self.books.get_mut(&it.address) else {
            return assert_eq!(manager.snapshot(&it.address), None, "an answer created an entry");
        };
        if it.kind == Kind::Refusal {
            books.balance = books.balance.min(0);
            let error = AcquireError::Full(it.address.clone());
            self.failed.extend(books.queue.drain(..).map(|(ticket, _)| (ticket, error.clone())));
        } else {
            let before = books.balance;
            books.balance += credits;
            books.surplus |= stage.tally.contains_key("late grant");
            if let Some(Snapshot { balance, .. }) = manager.snapshot(&it.address)
                && books.surplus
                && (before.max(window.unwrap())..books.balance).contains(&balance)
            {
                books.balance = balance;
                stage.count("surplus discarded");
            }
        }
        self.note_evictions(manager, stage);
    }

    /// Moves to a new session, keeping the manager as on failover, or closing it.
    pub(super) fn restart(&mut self, managers: &mut Sessions, stage: &mut Stage) {
        let mut manager = managers.remove(self.session.channel).unwrap();
        self.session.channel.0 += 1;
        self.unanswered.clear();
        let close = stage.below(3) == 0;
        let error = if close { AcquireError::Closed } else { AcquireError::Reset };
        for (address, books) in &mut self.books {
            books.balance = 0;
            let tickets = books.queue.drain(..).map(|(ticket, _)| (ticket, error(address.clone())));
            self.failed.extend(tickets);
        }
        if !close {
            manager.reset();
            managers.insert(self.session.channel, manager);
            return;
        }
        manager.close();
        for (&ticket, error) in &self.failed {
            assert_eq!(manager.claim(ticket), Some(Err(error.clone())));
        }
        for handle in self.books.values().flat_map(|books| &books.handles) {
            let closed = AcquireError::Closed(handle.address().clone());
            assert_eq!(manager.try_acquire(handle, 0, stage.now), Err(closed));
            stage.count("closed");
        }
        assert_eq!(manager.sizes().addresses, 0);
        *self = Self::new(self.session, managers, stage);
    }

    fn note_evictions(&mut self, manager: &CreditManager, stage: &mut Stage) {
        if self.window().is_none() {
            return;
        }
        self.books.retain(|address, books| {
            if manager.snapshot(address).is_some() {
                return true;
            }
            assert!(books.handles.is_empty() && books.queue.is_empty(), "evicted while in use");
            let unanswered = self.unanswered.get(address).is_some_and(|&bytes| bytes > 0);
            assert!(!unanswered || books.surplus, "evicted with a request outstanding");
            stage.count("evicted");
            false
        });
    }

    pub(super) fn check(&mut self, managers: &mut Sessions, stage: &mut Stage) {
        let manager = self.manager(managers);
        let sizes = manager.sizes();
        self.note_evictions(manager, stage);
        let Some(window) = self.window() else {
            return assert_eq!((sizes.addresses, manager.poll_event()), (0, None));
        };
        let mut idle = 0;
        for (address, books) in &mut self.books {
            let actual = manager.snapshot(address).unwrap();
            let widest = window.max(self.settings.max_window.into());
            assert!((window - 1..=widest).contains(&actual.window));
            if actual.window > window {
                stage.count("widened");
            }
            books.largest_window = books.largest_window.max(actual.window);
            let window = window.max(books.largest_window);
            assert_eq!(actual.balance, books.balance, "invariant 3");
            assert_eq!(actual.waiters, books.queue.len());
            assert_eq!(actual.producers, books.handles.len());

            assert!(books.queue.is_empty() || actual.blocked_since.is_some());
            if actual.blocked_since.is_some() && books.affordable_ticket().is_none() {
                assert!(actual.requested > 0, "invariant 1");
            }

            let cap = window.max(2 * books.largest_cost);
            let in_flight = window.max(books.largest_cost) + books.deepest_debt;
            let bound = if books.surplus { cap + in_flight } else { cap };
            assert!(actual.balance <= cap && actual.requested >= 0, "invariant 2");
            assert!(actual.balance + actual.requested <= bound, "invariant 2");
            idle += usize::from(actual.producers + actual.waiters == 0 && actual.requested == 0);
        }
        assert_eq!((sizes.addresses, sizes.idle), (self.books.len(), idle), "invariant 6");
        assert!(idle <= self.settings.max_idle, "invariant 6");
    }

    pub(super) fn blocked_addresses(&self, managers: &Sessions) -> Vec<SimpleString> {
        let snapshots = managers.get(self.session.channel).unwrap().snapshots();
        snapshots.filter(|it| it.blocked_since.is_some()).map(|it| it.address).collect()
    }

    pub(super) fn has_queued_sends(&self) -> bool {
        !self.failed.is_empty() || self.books.values().any(|books| !books.queue.is_empty())
    }
}

impl Books {
    fn affordable_ticket(&self) -> Option<Ticket> {
        let &(ticket, cost) = self.queue.front()?;
        (self.balance >= cost.into()).then_some(ticket)
    }
}
