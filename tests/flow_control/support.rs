//! Shorthand for the tests.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use artemis_core_codec::credit::{
    Acquire, AddressSettings, Cause, ConnectionId, CreditManager, CreditSettings, Decision, Event,
    Granter, GranterSettings, Mode, Policy, Producer, SessionId, Ticket, Window,
};
use artemis_core_codec::{ChannelId, SimpleString};

pub fn name(text: &str) -> SimpleString {
    text.into()
}

/// The fake clock's reading, `millis` after its start.
pub fn at(millis: u64) -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    *START + Duration::from_millis(millis)
}

pub fn window(bytes: u32) -> CreditSettings {
    CreditSettings::new().with_window(Window::new(bytes).unwrap())
}

pub fn overdraft(bytes: u32) -> CreditSettings {
    window(bytes).with_mode(Mode::Overdraft)
}

pub fn events(manager: &mut CreditManager) -> Vec<Event> {
    std::iter::from_fn(|| manager.poll_event()).collect()
}

/// The address of [`OneProducer`].
pub fn orders() -> SimpleString {
    name("orders")
}

pub fn request(credits: i32) -> Event {
    Event::Request { address: orders(), credits }
}

pub fn blocked() -> Event {
    Event::Blocked(orders())
}

pub fn unblocked() -> Event {
    Event::Unblocked(orders())
}

pub fn refused() -> Event {
    Event::Refused(orders())
}

/// A session with one producer.
pub struct OneProducer {
    pub manager: CreditManager,
    pub producer: Producer,
}

impl OneProducer {
    pub fn new(settings: CreditSettings) -> Self {
        let mut manager = CreditManager::new(settings);
        let producer = manager.producer(&orders()).unwrap();
        Self { manager, producer }
    }

    /// With its opening request granted.
    pub fn funded(settings: CreditSettings) -> Self {
        let mut session = Self::new(settings);
        for credits in session.requests() {
            session.grant(credits);
        }
        session
    }

    pub fn events(&mut self) -> Vec<Event> {
        events(&mut self.manager)
    }

    /// The amounts asked for. Other events are discarded.
    pub fn requests(&mut self) -> Vec<i32> {
        let amount = |event| match event {
            Event::Request { credits, .. } => Some(credits),
            _ => None,
        };
        self.events().into_iter().filter_map(amount).collect()
    }

    pub fn try_send(&mut self, cost: u32) -> bool {
        self.manager.try_acquire(&self.producer, cost, at(0)).is_ok()
    }

    #[track_caller]
    pub fn queue(&mut self, cost: u32) -> Ticket {
        match self.manager.acquire(&self.producer, cost, at(0)).unwrap() {
            Acquire::Queued(ticket) => ticket,
            Acquire::Paid => panic!("{cost} bytes were paid at once"),
        }
    }

    pub fn grant(&mut self, credits: i32) {
        self.manager.handle_grant(self.producer.address(), credits).unwrap();
    }

    pub fn refuse(&mut self, credits: i32) {
        self.manager.handle_refusal(self.producer.address(), credits).unwrap();
    }

    /// The balance, and the amount requested.
    pub fn books(&self) -> (i64, i64) {
        let snapshot = self.manager.snapshot(self.producer.address()).unwrap();
        (snapshot.balance, snapshot.requested)
    }
}

pub fn session(connection: u64, channel: i64) -> SessionId {
    SessionId::new(ConnectionId(connection), ChannelId(channel))
}

/// Settings under which any address is full at 100 bytes.
pub fn full_at_100(policy: Policy) -> GranterSettings {
    let address = AddressSettings::new().with_policy(policy).with_max_bytes(Some(100));
    GranterSettings::new().with_address_defaults(address)
}

/// Asks from session 1 of connection 1, when the clock starts.
pub fn ask(granter: &mut Granter, address: &str, credits: i32) -> Decision {
    granter.handle_request(session(1, 1), &name(address), credits, at(0)).unwrap()
}

/// The amount of each reply, with its cause if it is a refusal.
pub fn replies(granter: &mut Granter) -> Vec<(i32, Option<Cause>)> {
    std::iter::from_fn(|| granter.poll_reply()).map(|it| (it.credits, it.refusal)).collect()
}

/// A seeded source of numbers below a bound.
pub fn dice() -> impl FnMut(u32) -> u32 {
    use proptest::prelude::RngExt;
    use proptest::test_runner::{RngAlgorithm, TestRng};
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::XorShift);
    move |bound| rng.random_range(0..bound)
}
