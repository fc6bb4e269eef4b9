//! Small races on the thread-safe manager: every interleaving, or for the longer ones every
//! interleaving up to a number of preemptions.
//!
//! This compiles the crate's own `credit` and `sync` modules with loom's mutex and atomics in place
//! of the standard ones, so it needs no special flags. Loom reports a lost wake-up as a deadlock.

use artemis_core_codec::{ChannelId, SimpleString, Storage};
use loom::future::block_on;
use loom::{sync as threading, thread};

#[allow(dead_code, unused_imports)]
#[path = "../../src/credit/mod.rs"]
mod credit;
#[path = "../../src/settings.rs"]
mod settings;
#[allow(dead_code, unused_imports)]
#[path = "../../src/sync/mod.rs"]
mod sync;

use credit::{AcquireError, CreditSettings, Event, Window};
use sync::{Events, SharedCreditManager, SharedProducer};

fn orders() -> SimpleString {
    "orders".into()
}

/// Runs `race` on a manager with a window of 1,000 bytes, whose opening request is on its way.
fn model(preemptions: Option<usize>, race: fn(SharedCreditManager, &mut Events, SharedProducer)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = preemptions;
    builder.check(move || {
        let settings = CreditSettings::new().with_window(Window::new(1_000).unwrap());
        let (manager, mut events) = SharedCreditManager::new(settings);
        let producer = manager.producer(&orders()).unwrap();
        assert!(events.try_recv().is_some());
        race(manager, &mut events, producer);
    });
}

fn send(producer: &SharedProducer, cost: u32) -> thread::JoinHandle<Result<(), AcquireError>> {
    let producer = producer.clone();
    thread::spawn(move || block_on(producer.acquire(cost)))
}

/// Leaves a balance of 900, of which sends can spend 399 without the lock.
fn fund(manager: &SharedCreditManager, producer: &SharedProducer) {
    manager.handle_grant(&orders(), 1_000).unwrap();
    producer.try_acquire(100).unwrap();
}

fn balance(manager: &SharedCreditManager) -> i64 {
    manager.snapshot(&orders()).unwrap().balance
}

#[test]
fn a_grant_wakes_two_senders() {
    model(Some(2), |manager, _, producer| {
        let senders = [send(&producer, 200), send(&producer, 300)];
        manager.handle_grant(&orders(), 500).unwrap();
        assert_eq!(senders.map(|sender| sender.join().unwrap()), [Ok(()), Ok(())]);
        assert_eq!(balance(&manager), 0);
    });
}

#[test]
fn a_sleeping_writer_hears_of_a_request() {
    model(None, |manager, events, producer| {
        manager.handle_grant(&orders(), 500).unwrap();
        let sender = send(&producer, 900);
        assert_eq!(
            block_on(events.recv()),
            Some(Event::Request { address: orders(), credits: 900 })
        );
        manager.handle_grant(&orders(), 900).unwrap();
        assert_eq!(sender.join().unwrap(), Ok(()));
    });
}

#[test]
fn a_sleeping_writer_hears_of_a_close() {
    model(None, |manager, events, _| {
        let closer = thread::spawn(move || manager.close());
        assert_eq!(block_on(events.recv()), None);
        closer.join().unwrap();
    });
}

#[test]
fn sends_with_and_without_the_lock_spend_no_credit_twice() {
    model(Some(3), |manager, _, producer| {
        fund(&manager, &producer);
        let others = [300, 350].map(|cost| {
            let producer = producer.clone();
            thread::spawn(move || producer.try_acquire(cost).map_or(0, |()| cost))
        });
        let mine = producer.try_acquire(500).map_or(0, |()| 500);
        let spent = mine + others.map(|other| other.join().unwrap()).iter().sum::<u32>();
        assert!([650, 800, 850].contains(&spent));
        assert_eq!(balance(&manager), 900 - i64::from(spent));
    });
}

#[test]
fn anonymous_and_named_sends_spend_no_credit_twice() {
    model(None, |manager, _, producer| {
        fund(&manager, &producer);
        let named = thread::spawn(move || producer.try_acquire(150));
        manager.try_acquire_anonymous(&orders(), 200).unwrap();
        assert_eq!((named.join().unwrap(), balance(&manager)), (Ok(()), 550));
    });
}

#[test]
fn dropping_every_manager_ends_every_wait() {
    model(Some(3), |manager, events, producer| {
        let sender = send(&producer, 100);
        let clone = manager.clone();
        let dropper = thread::spawn(move || drop(clone));
        drop(manager);
        while block_on(events.recv()).is_some() {}
        assert_eq!(sender.join().unwrap(), Err(AcquireError::Closed(orders())));
        dropper.join().unwrap();
    });
}

#[test]
fn a_grant_during_a_send_loses_nothing() {
    model(None, |manager, _, producer| {
        fund(&manager, &producer);
        let sender = send(&producer, 300);
        manager.handle_grant(&orders(), 100).unwrap();
        assert_eq!((sender.join().unwrap(), balance(&manager)), (Ok(()), 700));
    });
}

#[test]
fn a_sender_that_gives_up_passes_its_turn_on() {
    model(Some(3), |manager, _, producer| {
        let patient = send(&producer, 100);
        let impatient = thread::spawn(move || block_on(producer.acquire_until(400, async {})));
        manager.handle_grant(&orders(), 500).unwrap();
        assert_eq!(patient.join().unwrap(), Ok(()));
        match impatient.join().unwrap() {
            Ok(()) => assert_eq!(balance(&manager), 0),
            Err(error) => {
                assert_eq!((error, balance(&manager)), (AcquireError::TimedOut(orders()), 400));
            }
        }
    });
}

#[test]
fn a_refusal_fails_a_sender_or_leaves_it_asking_again() {
    model(Some(4), |manager, events, producer| {
        let sender = send(&producer, 100);
        manager.handle_refusal(&orders(), 500).unwrap();
        let expected = match block_on(events.recv()).unwrap() {
            Event::Blocked(_) => Err(AcquireError::Full(orders())),
            _ => {
                let request = Event::Request { address: orders(), credits: 500 };
                assert_eq!(block_on(events.recv()), Some(request));
                manager.handle_grant(&orders(), 500).unwrap();
                Ok(())
            }
        };
        assert_eq!(sender.join().unwrap(), expected);
    });
}

/// ARTEMIS-1506.
#[test]
fn acquire_grant_reset_and_close_all_return() {
    model(Some(2), |manager, _, producer| {
        let sender = send(&producer, 100);
        let (granter, resetter) = (manager.clone(), manager.clone());
        let grant = thread::spawn(move || granter.handle_grant(&orders(), 500).unwrap());
        let reset = thread::spawn(move || resetter.reset());
        manager.close();
        let outcome = sender.join().unwrap();
        assert!(matches!(outcome, Ok(()) | Err(AcquireError::Reset(_) | AcquireError::Closed(_))));
        grant.join().unwrap();
        reset.join().unwrap();
        assert_eq!(producer.try_acquire(0), Err(AcquireError::Closed(orders())));
    });
}
