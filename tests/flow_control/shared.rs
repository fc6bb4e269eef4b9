//! The thread-safe manager, polled by hand, on threads and on a runtime. See also tests/loom.

use std::future::{pending, ready};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use artemis_core_codec::credit::{AcquireError, CreditSettings, Event, NegativeCredits, Window};
use artemis_core_codec::sync::{Events, SharedCreditManager, SharedProducer};

use crate::support::*;

/// A manager with a window of 1,000 bytes, whose opening request is on its way.
fn open() -> (SharedCreditManager, Events, SharedProducer) {
    let (manager, mut events) = SharedCreditManager::new(window(1_000));
    let producer = manager.producer(&orders()).unwrap();
    assert_eq!(events.try_recv(), Some(request(500)));
    (manager, events, producer)
}

/// Counts its wake-ups. It uses the manager as it wakes, which would deadlock under the lock.
struct Alarm(AtomicUsize, SharedCreditManager);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.1.sizes();
        self.0.fetch_add(1, Relaxed);
    }
}

/// A future that is polled by hand.
struct Task<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + Send + 'a>>,
    alarm: Arc<Alarm>,
}

impl<'a, T> Task<'a, T> {
    #[track_caller]
    fn waiting(manager: &SharedCreditManager, future: impl Future<Output = T> + Send + 'a) -> Self {
        let alarm = Arc::new(Alarm(AtomicUsize::new(0), manager.clone()));
        let mut task = Self { future: Box::pin(future), alarm };
        assert!(task.poll().is_pending());
        task
    }

    fn poll(&mut self) -> Poll<T> {
        self.future.as_mut().poll(&mut Context::from_waker(&Waker::from(self.alarm.clone())))
    }

    fn wakes(&self) -> usize {
        self.alarm.0.load(Relaxed)
    }
}

fn balance(manager: &SharedCreditManager) -> i64 {
    manager.snapshot(&orders()).unwrap().balance
}

#[test]
fn a_grant_wakes_only_the_first_sender_who_then_wakes_the_next() {
    let (manager, _events, producer) = open();
    let mut first = Task::waiting(&manager, producer.acquire(300));
    let mut second = Task::waiting(&manager, producer.acquire(200));
    manager.handle_grant(&orders(), 299).unwrap();
    assert_eq!((first.wakes(), second.wakes()), (0, 0));
    manager.handle_grant(&orders(), 201).unwrap();
    assert_eq!((first.wakes(), second.wakes()), (1, 0));
    assert_eq!(producer.try_acquire(1), Err(AcquireError::WouldBlock(orders())));
    assert_eq!((second.poll(), balance(&manager)), (Poll::Pending, 500));

    assert_eq!((first.poll(), second.wakes()), (Poll::Ready(Ok(())), 1));
    assert_eq!((second.poll(), balance(&manager)), (Poll::Ready(Ok(())), 0));
}

#[test]
fn dropping_a_woken_sender_loses_no_credit_and_wakes_the_next() {
    let (manager, _events, producer) = open();
    let first = Task::waiting(&manager, producer.acquire(300));
    let mut second = Task::waiting(&manager, producer.acquire(500));
    manager.handle_grant(&orders(), 500).unwrap();
    drop(first);
    assert_eq!((second.wakes(), second.poll()), (1, Poll::Ready(Ok(()))));
}

#[test]
fn only_the_latest_waker_is_woken_and_none_is_kept() {
    let (manager, _events, producer) = open();
    let mut task = Task::waiting(&manager, producer.acquire(1));
    let new = Arc::new(Alarm(AtomicUsize::new(0), manager.clone()));
    let old = std::mem::replace(&mut task.alarm, new);
    assert!(task.poll().is_pending());
    let Task { future, alarm: cancelled } = Task::waiting(&manager, producer.acquire(1));
    drop(future);
    manager.handle_grant(&orders(), 500).unwrap();
    assert_eq!((old.0.load(Relaxed), task.wakes()), (0, 1));
    assert_eq!([&old, &cancelled, &task.alarm].map(Arc::strong_count), [1, 1, 1]);
}

#[test]
fn a_refusal_a_reset_and_a_close_each_wake_everybody_with_their_own_error() {
    type Ending = fn(&SharedCreditManager, &mut Option<Events>);
    let endings: [(Ending, _); 4] = [
        (|it, _| it.handle_refusal(&orders(), 500).unwrap(), AcquireError::Full(orders())),
        (|it, _| it.reset(), AcquireError::Reset(orders())),
        (|it, _| it.close(), AcquireError::Closed(orders())),
        (|_, events| *events = None, AcquireError::Closed(orders())),
    ];
    for (end, error) in endings {
        let (manager, events, producer) = open();
        let tasks = [1, 2, 3].map(|cost| Task::waiting(&manager, producer.acquire(cost)));
        let mut events = Some(events);
        end(&manager, &mut events);
        for mut task in tasks {
            assert_eq!((task.wakes(), task.poll()), (1, Poll::Ready(Err(error.clone()))));
        }
    }
}

#[test]
fn a_sender_gets_its_request_out_before_it_sleeps() {
    let (manager, mut events, producer) = open();
    let mut writer = Task::waiting(&manager, events.recv());
    manager.handle_grant(&orders(), 500).unwrap();
    assert_eq!(writer.wakes(), 0);
    let _sender = Task::waiting(&manager, producer.acquire(900));
    assert_eq!((writer.wakes(), writer.poll()), (1, Poll::Ready(Some(request(900)))));
    drop(writer);
    assert_eq!(events.recv_blocking(), Some(blocked()));

    let mut writer = Task::waiting(&manager, events.recv());
    manager.close();
    assert_eq!((writer.wakes(), writer.poll()), (1, Poll::Ready(None)));
}

#[tokio::test]
async fn a_deadline_fails_only_a_send_that_must_wait() {
    let (manager, _events, producer) = open();
    assert_eq!(producer.acquire_until(1, ready(())).await, Err(AcquireError::TimedOut(orders())));
    let mut task = Task::waiting(&manager, producer.acquire_until(1, pending::<()>()));
    manager.handle_grant(&orders(), 500).unwrap();
    assert_eq!(task.poll(), Poll::Ready(Ok(())));
    assert_eq!(producer.acquire_until(499, ready(())).await, Ok(()));
    assert_eq!(balance(&manager), 0);
}

#[test]
fn a_blocking_send_times_out_no_sooner_than_its_deadline() {
    let (manager, _events, producer) = open();
    let deadline = Instant::now() + Duration::from_millis(20);
    let outcome = producer.acquire_blocking(1, Some(deadline));
    assert_eq!(outcome, Err(AcquireError::TimedOut(orders())));
    assert!(Instant::now() >= deadline);
    assert_eq!(manager.snapshots()[0].waiters, 0);
    manager.handle_grant(&orders(), 500).unwrap();
    assert_eq!((producer.acquire_blocking(1, Some(deadline)), balance(&manager)), (Ok(()), 499));
}

#[test]
fn a_send_that_empties_the_balance_still_asks_and_closing_voids_what_is_left() {
    let (manager, mut events, producer) = open();
    manager.handle_grant(&orders(), 1_000).unwrap();
    assert_eq!([1, 499].map(|cost| producer.try_acquire(cost)), [Ok(()), Ok(())]);
    assert_eq!((events.try_recv(), balance(&manager)), (None, 500));
    producer.try_acquire(0).unwrap();
    assert_eq!(events.try_recv(), Some(request(500)));

    manager.close();
    assert_eq!(producer.try_acquire(0), Err(AcquireError::Closed(orders())));
}

#[test]
fn anonymous_sends_and_dropped_handles_reach_the_table() {
    let (manager, _events, producer) = open();
    assert_eq!(producer.address(), &orders());
    assert_eq!(manager.handle_grant(&orders(), -1), Err(NegativeCredits(-1)));
    let outcome = manager.try_acquire_anonymous(&orders(), 1);
    assert_eq!(outcome, Err(AcquireError::WouldBlock(orders())));
    manager.handle_grant(&orders(), 1_000).unwrap();
    assert_eq!((manager.try_acquire_anonymous(&orders(), 1), balance(&manager)), (Ok(()), 999));
    drop(producer);
    assert_eq!(manager.sizes().idle, 1);
}

#[test]
fn with_the_window_off_only_closing_stops_a_send() {
    let (manager, mut events) =
        SharedCreditManager::new(CreditSettings::new().with_window(Window::OFF));
    let producer = manager.producer(&orders()).unwrap();
    assert_eq!((producer.acquire_blocking(u32::MAX, None), events.try_recv()), (Ok(()), None));
    manager.close();
    assert_eq!(producer.acquire_blocking(0, None), Err(AcquireError::Closed(orders())));
}

#[test]
fn threads_and_tasks_together_spend_exactly_what_was_granted() {
    const COSTS: [u32; 4] = [1, 170, 500, 2_345];
    const SENDS: u32 = 500;
    let (manager, mut events, producer) = open();
    let deadline = Some(Instant::now() + Duration::from_secs(300));
    manager.handle_grant(&orders(), 500).unwrap();

    let senders = thread::spawn({
        let manager = manager.clone();
        move || {
            let runtime =
                tokio::runtime::Builder::new_multi_thread().worker_threads(2).build().unwrap();
            let tasks = COSTS.map(|cost| {
                let producer = producer.clone();
                runtime.spawn(async move {
                    for _ in 0..SENDS {
                        producer.acquire(cost).await.unwrap();
                    }
                })
            });
            thread::scope(|scope| {
                for cost in COSTS {
                    let send =
                        move |producer: &SharedProducer| producer.acquire_blocking(cost, deadline);
                    let producer = &producer;
                    scope.spawn(move || (0..SENDS).for_each(|_| send(producer).unwrap()));
                }
            });
            tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
            // A new address's request tells the broker below that the senders are done.
            manager.producer(&name("done")).unwrap();
        }
    });

    let mut granted = 500;
    loop {
        match events.recv_blocking().unwrap() {
            Event::Request { address, .. } if address != orders() => break,
            Event::Request { address, credits } => {
                manager.handle_grant(&address, credits).unwrap();
                granted += i64::from(credits);
            }
            _ => {}
        }
    }
    senders.join().unwrap();
    assert_eq!(granted - balance(&manager), i64::from(2 * SENDS * COSTS.iter().sum::<u32>()));
}

#[test]
fn dropping_the_last_manager_ends_every_wait() {
    let orders = artemis_core_codec::SimpleString::from("orders");
    let closed = Err(AcquireError::Closed(orders.clone()));
    let (manager, mut events) = SharedCreditManager::new(CreditSettings::new());
    let producer = manager.producer(&orders).unwrap();
    let last = manager.clone();
    drop(manager);
    std::thread::scope(|scope| {
        let sender = scope.spawn(|| producer.acquire_blocking(100, None));
        while events.recv_blocking().expect("a clone keeps it open")
            != Event::Blocked(orders.clone())
        {}
        let writer = scope.spawn(|| events.recv_blocking());
        drop(last);
        assert_eq!(sender.join().unwrap(), closed);
        assert_eq!(writer.join().unwrap(), None);
    });
    assert_eq!(producer.acquire_blocking(0, None), closed);
}
