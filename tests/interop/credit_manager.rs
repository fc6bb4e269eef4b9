//! The same single-sender scripts, on our credit manager and on Artemis's.
//!
//! After each step both must have made the same requests, and agree on every address's balance, its
//! amount requested and whether it is blocked. `credit.Scripts` describes the format.

use std::collections::BTreeMap;
use std::time::Instant;

use artemis_core_codec::SimpleString;
use artemis_core_codec::credit::{
    Acquire, CreditManager, CreditSettings, Event, Mode, Producer, Window,
};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use interop_kit::{Java, Release};

const WINDOWS: [i32; 8] = [65_536, 1_000, 1_001, 1_024, 1 << 24, 2, 3, -1];
const SCRIPTS_PER_SETTING: usize = 60;
const STEPS: usize = 300;
const ADDRESSES: [&str; 3] = ["a", "a::q", "b"];

/// Our manager, and a record of what it was told and what it did.
struct Session {
    settings: CreditSettings,
    manager: CreditManager,
    producers: Vec<Producer>,
    unanswered: Vec<(SimpleString, i32)>,
    sender_waits: bool,
    script: Vec<String>,
    reports: Vec<String>,
}

impl Session {
    fn new(window: i32, mode: Mode) -> Self {
        let settings =
            CreditSettings::new().with_window(Window::try_from(window).unwrap()).with_mode(mode);
        Self {
            settings,
            manager: CreditManager::new(settings),
            producers: Vec::new(),
            unanswered: Vec::new(),
            sender_waits: false,
            script: vec![format!("{window} {mode:?}")],
            reports: Vec::new(),
        }
    }

    fn open(&mut self, address: &SimpleString) {
        self.producers.push(self.manager.producer(address).unwrap());
        self.record("open", address, 0);
    }

    fn send(&mut self, verb: &str, producer: &Producer, cost: u32) {
        self.sender_waits =
            self.manager.acquire(producer, cost, Instant::now()).unwrap() != Acquire::Paid;
        self.record(verb, producer.address(), cost.into());
    }

    fn grant(&mut self, address: &SimpleString, credits: i32) {
        self.manager.handle_grant(address, credits).unwrap();
        self.record("grant", address, credits.into());
    }

    fn reset(&mut self) {
        self.manager.reset();
        self.unanswered.clear();
        self.record("reset", &"all".into(), 0);
    }

    /// Java's reset asks again for all that was unspent, where ours asks for a window. In overdraft
    /// it also keeps the old session's balance.
    fn resets_as_java_does(&self) -> bool {
        let window = i64::from(self.settings.window.bytes().unwrap_or(0) / 2 * 2);
        self.settings.mode == Mode::Waiting
            && self.manager.snapshots().all(|it| it.balance + it.requested <= window)
    }

    fn take_random_step(&mut self, rng: &mut TestRng) {
        let mut below = |bound: usize| rng.random_range(0..bound);
        let address = SimpleString::from(ADDRESSES[below(ADDRESSES.len())]);
        let half = self.settings.window.bytes().unwrap_or(100) / 2;
        let balance = self.manager.snapshot(&address).map_or(0, |it| it.balance.max(1) as u32);
        let (small, large) = (below(half as usize / 4 + 1), below(half as usize * 6));
        let edges = [0, half, balance, balance.saturating_sub(half)];
        let near_an_edge = (edges[below(edges.len())] + below(3) as u32).saturating_sub(1);
        let cost = [small as u32, small as u32, large as u32, near_an_edge][below(4)];
        // Java counts in 32 bits, and a cost of about the balance can double it.
        let cost = cost.min(1 << 26);
        let named = self.producers.iter().position(|it| *it.address() == address);

        match (below(32), named) {
            (roll, _) if self.sender_waits || (roll < 12 && !self.unanswered.is_empty()) => {
                let (address, credits) = self.unanswered.remove(below(self.unanswered.len()));
                self.grant(&address, credits);
            }
            (12 | 13, _) => self.open(&address),
            (14 | 15, Some(index)) => {
                self.producers.remove(index);
                self.record("close", &address, 0);
            }
            (16, _) if self.resets_as_java_does() => self.reset(),
            (20.., Some(index)) => self.send("send", &self.producers[index].clone(), cost),
            _ => {
                let producer = self.manager.producer(&address).unwrap();
                self.send("anonymous", &producer, cost);
            }
        }
    }

    fn record(&mut self, verb: &str, address: &SimpleString, amount: i64) {
        let mut report = Vec::new();
        while let Some(event) = self.manager.poll_event() {
            match event {
                Event::Request { address, credits } => {
                    report.push(format!("{address}+{credits}"));
                    self.unanswered.push((address, credits));
                }
                Event::Ready(ticket) => {
                    assert_eq!(self.manager.claim(ticket), Some(Ok(())));
                    self.sender_waits = false;
                }
                _ => {}
            }
        }
        let sorted: BTreeMap<_, _> =
            self.manager.snapshots().map(|it| (it.address.to_string(), it)).collect();
        report.extend(sorted.iter().map(|(address, it)| {
            format!("{address}={}/{}/{}", it.balance, it.requested, it.blocked_since.is_some())
        }));
        self.script.push(format!("{verb} {address} {amount}"));
        self.reports.push(report.join(" "));
    }

    fn javas_reports(&self, java: &mut Java) -> Vec<String> {
        java.ask(&self.script.join(";")).split(';').map(String::from).collect()
    }
}

fn start_java() -> Java {
    Java::start(Release::Newest, "credit.Scripts", &[])
}

#[test]
fn random_scripts_make_the_same_requests_as_java() {
    let (mut java, mut rng) = (start_java(), TestRng::deterministic_rng(RngAlgorithm::XorShift));
    for mode in [Mode::Waiting, Mode::Overdraft] {
        let (mut requests, mut blocked) = (0, 0);
        for window in WINDOWS.repeat(SCRIPTS_PER_SETTING) {
            let mut session = Session::new(window, mode);
            (0..STEPS).for_each(|_| session.take_random_step(&mut rng));
            let theirs = session.javas_reports(&mut java);
            assert_eq!(theirs.len(), STEPS);
            for (step, (ours, theirs)) in session.reports.iter().zip(&theirs).enumerate() {
                assert_eq!(ours, theirs, "after {:?}", &session.script[..step + 2]);
                requests += ours.matches('+').count();
                blocked += usize::from(ours.contains("true"));
            }
        }
        println!("{mode:?}: {requests} equal requests, {blocked} steps with a blocked address");
        assert!(requests > 10_000 && blocked > 10_000, "the scripts did too little");
    }
}

#[test]
fn surplus_grants_and_a_reset_differ_from_java_as_documented() {
    let (mut java, address) = (start_java(), SimpleString::from("a"));
    let mut last_reports = |session: &Session| {
        [session.reports.last().unwrap().clone(), session.javas_reports(&mut java).pop().unwrap()]
    };

    let mut session = Session::new(1_000, Mode::Waiting);
    session.open(&address);
    (0..5).for_each(|_| session.grant(&address, 500));
    assert_eq!(last_reports(&session), ["a=1000/0/false", "a=2500/-2000/false"]);

    let mut session = Session::new(1_000, Mode::Overdraft);
    session.open(&address);
    session.reset();
    assert_eq!(last_reports(&session), ["a+1000 a=0/1000/false", "a+1000 a=1000/1000/false"]);
}
