//! A window that tunes itself, on a fake clock.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use artemis_core_codec::SimpleString;
use artemis_core_codec::credit::{Acquire, CreditManager, CreditSettings, Event, Producer};

const SMALL: i64 = 1 << 16;
const LARGE: i64 = 1 << 20;
const FAST: Duration = Duration::from_micros(4);
const NEAR: Duration = Duration::from_micros(300);

/// Senders of 1 KiB messages, and a broker that grants each request after a delay.
struct Link {
    credits: CreditManager,
    producer: Producer,
    now: Instant,
    delay: Duration,
    grants: VecDeque<(Instant, i32)>,
    /// How many sends may be queued at once.
    senders: usize,
    queued: usize,
}

impl Link {
    fn new(delay: Duration, senders: usize) -> Self {
        let mut credits = CreditManager::new(CreditSettings::new().with_max_window(1 << 20));
        let producer = credits.producer(&SimpleString::from("orders")).unwrap();
        let (now, grants) = (Instant::now(), VecDeque::new());
        Self { credits, producer, now, delay, grants, senders, queued: 0 }
    }

    /// Sends with a `pause` before each, and returns how many had to queue.
    fn send(&mut self, count: usize, pause: Duration) -> usize {
        let mut stalls = 0;
        for _ in 0..count {
            self.now += pause;
            self.exchange();
            if self.credits.acquire(&self.producer, 1_024, self.now).unwrap() != Acquire::Paid {
                stalls += 1;
                self.queued += 1;
            }
            self.exchange();
            while self.queued == self.senders {
                self.now = self.grants[0].0;
                self.exchange();
            }
        }
        stalls
    }

    fn exchange(&mut self) {
        while let Some(&(_, amount)) = self.grants.front().filter(|(due, _)| *due <= self.now) {
            self.grants.pop_front();
            self.credits.handle_grant(self.producer.address(), amount).unwrap();
        }
        while let Some(event) = self.credits.poll_event() {
            match event {
                Event::Request { credits, .. } => {
                    self.grants.push_back((self.now + self.delay, credits));
                }
                Event::Ready(ticket) => {
                    self.credits.claim(ticket).unwrap().unwrap();
                    self.queued -= 1;
                }
                _ => {}
            }
        }
    }

    fn window(&self) -> i64 {
        self.credits.snapshot(self.producer.address()).unwrap().window
    }

    fn widened(senders: usize) -> Self {
        let mut link = Self::new(NEAR, senders);
        link.send(2_000, FAST);
        assert_eq!(link.window(), LARGE);
        link
    }
}

#[test]
fn a_fast_sender_soon_stops_stalling() {
    for senders in [1, 256] {
        assert_eq!(Link::widened(senders).send(20_000, FAST), 0);
    }
}

#[test]
fn the_window_grows_for_a_distant_broker() {
    for senders in [1, 256] {
        let mut link = Link::new(Duration::from_millis(150), senders);
        link.send(5_000, FAST);
        assert_eq!(link.window(), LARGE);
    }
}

#[test]
fn a_slow_sender_keeps_the_small_window() {
    let mut link = Link::new(NEAR, 1);
    for _ in 0..2_000 {
        link.send(1, Duration::from_millis(2));
        assert_eq!(link.window(), SMALL);
    }
}

#[test]
fn a_sender_that_slows_down_gives_the_window_back() {
    let mut link = Link::widened(1);
    link.send(1_500, Duration::from_millis(10));
    assert_eq!(link.window(), SMALL);
}

#[test]
fn the_window_is_small_for_as_long_as_grants_are_withheld() {
    for senders in [1, 256] {
        let mut link = Link::widened(senders);
        link.delay = Duration::from_millis(60);
        link.send(2_000, FAST);
        for _ in 0..2_000 {
            link.send(1, FAST);
            assert_eq!(link.window(), SMALL);
        }
        link.delay = NEAR;
        link.send(3_000, FAST);
        assert_eq!(link.window(), LARGE);
    }
}

#[test]
fn a_refusal_or_a_reset_returns_to_the_small_window() {
    let mut link = Link::widened(1);
    link.credits.handle_refusal(link.producer.address(), 1 << 19).unwrap();
    assert_eq!(link.window(), SMALL);

    let mut link = Link::widened(1);
    link.credits.reset();
    let request = Event::Request { address: link.producer.address().clone(), credits: 1 << 16 };
    assert_eq!(link.credits.poll_event(), Some(request));
}
