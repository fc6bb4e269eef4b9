//! `kill -9` of a primary under load loses nothing, doubles nothing, and makes no outcome false.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use artemis_core_client::{Connection, Consumer, ConsumerOptions, Delivery, Queue, Result, Topic};
use interop_kit::{
    Artemis, PASSWORD, PATIENCE, Release, USER,
    layouts::Pair,
    ledger::{Ledger, Outcome, Unit},
};
use tokio::{task::JoinSet, time::timeout};

use crate::{connect, next_broker, soon, take_text, until};

const IN_FLIGHT: usize = 32;
const BATCH: usize = 5;
/// How much each worker does before the kill, and again after it.
const STEPS: usize = 100;

/// Small files make a short sync. The ledger knows nothing of dead letters.
const BROKER: &str = "
    <journal-file-size>1048576</journal-file-size>
    <address-settings><address-setting match='#'>
      <max-delivery-attempts>-1</max-delivery-attempts>
    </address-setting></address-settings>";

#[derive(Clone, Copy)]
enum Worker {
    /// Sends to `singles`.
    Sender,
    /// Sends to `batches`.
    Batcher,
    /// Takes from `singles`.
    Taker,
    /// Takes from `batches` and sends to `results`, in transactions.
    Mover,
}

struct Load {
    connection: Connection,
    ledger: Mutex<Ledger>,
    steps: [AtomicUsize; 4],
    stopping: AtomicBool,
}

impl Load {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    fn settle(&self, worker: Worker, unit: Unit, result: &Result) {
        let outcome = match result {
            Ok(()) => Outcome::Done,
            Err(error) if error.is_in_doubt() => Outcome::InDoubt,
            Err(_) => Outcome::NotDone,
        };
        self.ledger().settle(unit, outcome);
        self.steps[worker as usize].fetch_add(result.is_ok().into(), Relaxed);
    }

    async fn send(&self) -> Result {
        let producer = self.connection.producer(Queue("singles")).await?;
        let (mut in_flight, mut sizes) = (VecDeque::new(), (1..=200).cycle());
        loop {
            while in_flight.len() < IN_FLIGHT && !self.stopping.load(Relaxed) {
                let size = sizes.next().map_or(0, |it| if it == 50 { 250_000 } else { it * 10 });
                let unit = self.ledger().begin();
                in_flight
                    .push_back((unit, producer.send(self.ledger().send(unit, "singles", size))));
            }
            let Some((unit, sending)) = in_flight.pop_front() else { return Ok(()) };
            // A durable send is never in doubt: it is sent again.
            sending.await?;
            self.settle(Worker::Sender, unit, &Ok(()));
        }
    }

    async fn send_batches(&self) -> Result {
        let producer = self.connection.producer(Queue("batches")).await?;
        while !self.stopping.load(Relaxed) {
            let unit = self.ledger().begin();
            let bodies = [(); BATCH].map(|()| self.ledger().send(unit, "batches", 100));
            self.settle(Worker::Batcher, unit, &producer.send_batch(bodies).await);
        }
        Ok(())
    }

    /// The next delivery, entered as part of a new unit, or `None` once it is time to stop.
    async fn next(&self, consumer: &mut Consumer) -> Result<Option<(Delivery, Unit)>> {
        while !self.stopping.load(Relaxed) {
            let Ok(next) = timeout(Duration::from_millis(50), consumer.next()).await else {
                continue;
            };
            let delivery = next.expect("the consumer has ended")?;
            let mut ledger = self.ledger();
            let (unit, receipt) = (ledger.begin(), ledger.deliver(0, delivery.bytes()?));
            ledger.acknowledge(unit, receipt.expect("a body is corrupt"));
            return Ok(Some((delivery, unit)));
        }
        Ok(None)
    }

    async fn take(&self) -> Result {
        let mut consumer = self.connection.consumer(Queue("singles")).await?;
        while let Some((delivery, unit)) = self.next(&mut consumer).await? {
            self.settle(Worker::Taker, unit, &delivery.ack_confirmed().await);
        }
        consumer.close().await
    }

    async fn transact(&self) -> Result {
        let mut transaction = self.connection.transaction().await?;
        let mut consumer = transaction.consumer(Queue("batches")).await?;
        let producer = transaction.producer(Queue("results")).await?;
        while let Some((delivery, unit)) = self.next(&mut consumer).await? {
            let body = self.ledger().send(unit, "results", 100);
            // If either fails, so must the commit.
            let _ = (producer.send(body).await, delivery.ack().await);
            self.settle(Worker::Mover, unit, &transaction.commit().await);
        }
        transaction.close().await
    }

    async fn run(self: Arc<Self>, worker: Worker) -> Result {
        match worker {
            Worker::Sender => self.send().await,
            Worker::Batcher => self.send_batches().await,
            Worker::Taker => self.take().await,
            Worker::Mover => self.transact().await,
        }
    }

    async fn watch_progress(&self, workers: &mut JoinSet<Result>) {
        self.steps.iter().for_each(|steps| steps.store(0, Relaxed));
        tokio::select! {
            () = until(async || self.steps.iter().all(|steps| steps.load(Relaxed) >= STEPS)) => {}
            ended = workers.join_next() => panic!("a worker has ended: {ended:?}"),
        }
    }
}

async fn fail_over(mut pair: Pair, stop: impl FnOnce(&mut Artemis)) -> Result {
    // The URL names only the primary.
    let connection = connect(&pair.primary).await;
    let mut changes = connection.status();
    assert_eq!(next_broker(&mut changes).await.port, pair.primary.port());
    let (ledger, steps, stopping) = Default::default();
    let load = Arc::new(Load { connection, ledger, steps, stopping });
    let workers = [Worker::Sender, Worker::Batcher, Worker::Taker, Worker::Mover];
    let mut workers = JoinSet::from_iter(workers.map(|worker| load.clone().run(worker)));

    load.watch_progress(&mut workers).await;
    stop(&mut pair.primary);
    assert_eq!(next_broker(&mut changes).await.port, pair.backup.port());
    load.watch_progress(&mut workers).await;
    load.stopping.store(true, Relaxed);
    soon(workers.join_all()).await.into_iter().collect::<Result>()?;

    let mut held = Vec::new();
    for queue in ["singles", "batches", "results"] {
        let browsing = ConsumerOptions::new().browsing();
        let mut browser = load.connection.consumer_with(Queue(queue), browsing).await?;
        while let Some(message) = soon(browser.next()).await {
            held.extend(load.ledger().identify(0, message?.bytes()?));
        }
    }
    let tally = load.ledger().close(held);
    println!("{tally}");
    assert!(tally.is_clean(), "{tally}");
    load.connection.close().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shared_store_pair_fails_over_under_load() -> Result {
    fail_over(Pair::shared_store(Release::Newest, BROKER), Artemis::kill).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replicated_pair_fails_over_under_load() -> Result {
    fail_over(Pair::replicated(Release::Newest, BROKER), Artemis::kill).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pair_of_the_middle_release_fails_over_under_load() -> Result {
    fail_over(Pair::shared_store(Release::Middle, BROKER), Artemis::kill).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pair_of_the_oldest_release_fails_over_under_load() -> Result {
    fail_over(Pair::shared_store(Release::Oldest, BROKER), Artemis::kill).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_primary_hands_over_under_load() -> Result {
    let hand_over =
        |primary: &mut Artemis| assert_eq!(primary.manage("broker forceFailover"), "null");
    fail_over(Pair::replicated(Release::Newest, BROKER), hand_over).await
}

#[tokio::test(flavor = "multi_thread")]
async fn topics_and_requests_carry_on_through_a_failover_and_back() -> Result {
    let mut pair = Pair::shared_store(Release::Newest, BROKER);
    let (primary, backup) = (pair.primary.port(), pair.backup.port());
    let url = format!(
        "(tcp://localhost:{backup},tcp://localhost:{primary})?ha=true&reconnectAttempts=-1\
         &user={USER}&password={PASSWORD}&clientID=shop&callTimeout={}",
        PATIENCE.as_millis()
    );
    let connection = Connection::open(&url).await?;
    let mut changes = connection.status();
    let news = connection.producer(Topic("news")).await?;
    let mut listeners = Vec::new();
    for options in [
        ConsumerOptions::new(),
        ConsumerOptions::new().with_shared("crew"),
        ConsumerOptions::new().with_durable("log"),
    ] {
        listeners.push(connection.consumer_with(Topic("news"), options).await?);
    }

    for (turn, port) in [primary, backup, primary].into_iter().enumerate() {
        match turn {
            0 => {}
            1 => pair.primary.kill(),
            // The backup gives way.
            _ => pair.primary.restart(),
        }
        assert_eq!(next_broker(&mut changes).await.port, port);
        // A plain subscription misses what is sent before it has been restored.
        until(async || {
            connection.attribute("address.news", "queueCount").await.is_ok_and(|it| it == 3)
        })
        .await;
        soon(news.send(turn.to_string())).await?;
        for listener in &mut listeners {
            assert_eq!(take_text(listener).await, turn.to_string());
        }
        assert!(Connection::open(&url).await.is_err(), "the client id has been let go");
    }
    connection.close().await
}
