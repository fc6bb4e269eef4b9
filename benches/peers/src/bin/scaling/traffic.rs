//! A row's senders and consumers.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use artemis_core_client::{
    Connection, Consumer, ConsumerOptions, Destination, Message, Producer, Queue, Settings, Topic,
};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use peers::IN_FLIGHT;
use tokio::{task::JoinSet, time::sleep};

use crate::rows::{Pattern, Row, Selectors};

const SEND_FOR: Duration = Duration::from_millis(500);
const BACKLOG: u64 = 50_000;
/// Large bodies, and those that many subscribers get, have fewer in flight: what a consumer's window
/// holds, so that it can keep up.
const BYTES_IN_FLIGHT: usize = 1 << 20;

pub struct Traffic {
    row: Row,
    body: Bytes,
    connections: Vec<Connection>,
    producers: Vec<Producer>,
    consumers: Vec<Consumer>,
}

impl Traffic {
    pub async fn open(row: Row, settings: Settings) -> Result<Self> {
        let (body, settings) =
            (vec![b'x'; row.size].into(), settings.with_max_message_size(row.size));
        let mut traffic =
            Self { row, body, connections: vec![], producers: vec![], consumers: vec![] };
        for _ in 0..row.connections {
            traffic.connections.push(Connection::open(settings.clone()).await?);
        }
        for n in 0..row.connections.max(row.addresses) {
            traffic.producers.push(traffic.connection(n).producer(traffic.destination(n)).await?);
        }
        if row.pattern != Pattern::Backlog {
            traffic.open_consumers().await?;
        }
        Ok(traffic)
    }

    fn connection(&self, n: usize) -> &Connection {
        &self.connections[n % self.row.connections]
    }

    fn destination(&self, n: usize) -> Destination {
        let name = format!("scaling.{}", n % self.row.addresses);
        if self.row.pattern == Pattern::Topic { Topic(name).into() } else { Queue(name).into() }
    }

    async fn open_consumers(&mut self) -> Result<()> {
        for n in 0..self.row.consumers {
            let selector = match self.row.selectors {
                Selectors::Absent => String::new(),
                Selectors::Few => format!("share = {n}"),
                Selectors::None if n + 1 < self.row.consumers => {
                    format!("share = {}", -2 - n as i64)
                }
                Selectors::All | Selectors::None => "share >= 0".into(),
            };
            let options = ConsumerOptions::new().with_selector(selector);
            self.consumers
                .push(self.connection(n).consumer_with(self.destination(n), options).await?);
        }
        Ok(())
    }

    pub async fn send_unwanted(&self) -> Result<()> {
        let message = Message::from(self.body.clone()).with_property("share", -1);
        let sends =
            stream::iter(0..self.row.unwanted).map(|_| self.producers[0].send(message.clone()));
        Ok(sends.buffer_unordered(IN_FLIGHT).try_collect().await?)
    }

    /// Gives the number of deliveries, once all have been taken.
    pub async fn run(&mut self) -> Result<u64> {
        let (row, received) = (self.row, Arc::new(AtomicU64::new(0)));
        let copies = if row.pattern == Pattern::Topic { row.consumers } else { 1 };
        let (mut senders, mut consumers) = (JoinSet::new(), JoinSet::new());
        let in_flight = match row.pattern {
            Pattern::Requests => 1,
            _ => IN_FLIGHT.min(BYTES_IN_FLIGHT / row.size / copies) / row.senders,
        };
        let end = Instant::now() + SEND_FOR;
        for n in 0..row.senders {
            let (connection, body) = (self.connection(n).clone(), self.body.clone());
            let producer = self.producers[n % self.producers.len()].clone();
            senders.spawn(send(row, connection, producer, body, in_flight.max(1), end));
        }
        let mut consume_all = |traffic: &mut Self| {
            for consumer in traffic.consumers.drain(..) {
                consumers.spawn(consume(row, consumer, received.clone()));
            }
        };
        consume_all(self);
        let sent = senders.join_all().await.into_iter().sum::<Result<u64>>()?;
        if row.pattern == Pattern::Backlog {
            self.open_consumers().await?;
            consume_all(self);
        }
        while received.load(Relaxed) < sent * copies as u64 {
            if let Some(ended) = consumers.try_join_next() {
                bail!("a consumer has ended: {:?}", ended?);
            }
            sleep(Duration::from_millis(1)).await;
        }
        // Its answer comes once the broker has dealt with the acknowledgements.
        self.connection(0).queue_info("none").await?;
        consumers.detach_all();
        Ok(received.load(Relaxed))
    }

    pub async fn close(self) -> Result<()> {
        Ok(try_join_all(self.connections.iter().map(Connection::close)).await.map(drop)?)
    }
}

async fn send(
    row: Row,
    connection: Connection,
    producer: Producer,
    body: Bytes,
    in_flight: usize,
    end: Instant,
) -> Result<u64> {
    let turns = (0..).take_while(|&n| match row.pattern {
        Pattern::Backlog => n < BACKLOG,
        // Reading the clock for each message would show in the fastest rows.
        _ => n % in_flight as u64 != 0 || n == 0 || Instant::now() < end,
    });
    let message = |n| {
        let message = Message::from(body.clone()).with_durable(row.durable);
        match row.selectors {
            Selectors::Absent => message,
            _ => message.with_property("share", (n % row.consumers as u64) as i32),
        }
    };
    if row.pattern == Pattern::Requests {
        let requests =
            stream::iter(turns).then(|n| connection.request(producer.destination(), message(n)));
        return Ok(requests.try_fold(0, |count, _| async move { Ok(count + 1) }).await?);
    }
    let sends = stream::iter(turns).map(|n| producer.send(message(n))).buffer_unordered(in_flight);
    Ok(sends.try_fold(0, |count, ()| async move { Ok(count + 1) }).await?)
}

async fn consume(row: Row, mut consumer: Consumer, received: Arc<AtomicU64>) -> Result<()> {
    loop {
        let delivery = consumer.next().await.context("it was closed")??;
        ensure!(delivery.bytes()?.len() == row.size, "a body has changed");
        if row.pattern == Pattern::Requests {
            delivery.reply(Message::default().with_durable(row.durable)).await?;
        }
        delivery.ack().await?;
        received.fetch_add(1, Relaxed);
    }
}
