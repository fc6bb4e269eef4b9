//! `artemis-core-client`, with its defaults.

use anyhow::{Context, Result, ensure};
use artemis_core_client::{Connection, Consumer, Message, Queue};
use bytes::Bytes;
use futures_util::TryFutureExt;
use peers::{BODY, IN_FLIGHT, Job, PASSWORD, Subject, USER};

const BATCH: usize = 128;
/// About as many messages as the AMQP clients have in flight in this row.
const BATCHES_IN_FLIGHT: usize = 8;

struct Ours(Connection);

fn message(job: &Job) -> Message {
    Message::from(Bytes::from_static(BODY)).with_durable(job.durable)
}

/// Whether it was the empty message that ends a pipe.
async fn take(consumer: &mut Consumer) -> Result<bool> {
    let delivery = consumer.next().await.context("the consumer has ended")??;
    let body = delivery.bytes()?;
    ensure!(body == BODY || body.is_empty(), "a body has changed");
    delivery.ack().await?;
    Ok(body.is_empty())
}

impl Subject for Ours {
    async fn open(port: u16) -> Result<Self> {
        Ok(Self(Connection::open(format!("tcp://{USER}:{PASSWORD}@127.0.0.1:{port}")).await?))
    }

    async fn send(&mut self, job: &Job, in_flight: usize) -> Result<u64> {
        let producer = self.0.producer(Queue(&job.queue)).await?;
        job.pipeline(1, in_flight, || producer.send(message(job)).err_into()).await
    }

    async fn send_batch(&mut self, job: &Job) -> Result<u64> {
        let producer = self.0.producer(Queue(&job.queue)).await?;
        let send = || producer.send_batch((0..BATCH).map(|_| message(job))).err_into();
        job.pipeline(BATCH, BATCHES_IN_FLIGHT, send).await
    }

    async fn receive(&mut self, job: &Job) -> Result<u64> {
        let mut consumer = self.0.consumer(Queue(&job.queue)).await?;
        for _ in 0..job.messages {
            take(&mut consumer).await?;
        }
        consumer.close().await?;
        Ok(job.messages)
    }

    async fn pipe(&mut self, job: &Job) -> Result<u64> {
        let producer = self.0.producer(Queue(&job.queue)).await?;
        let mut consumer = self.0.consumer(Queue(&job.queue)).await?;
        let receiving = tokio::spawn(async move {
            let mut received = 0;
            while !take(&mut consumer).await? {
                received += 1;
            }
            consumer.close().await?;
            anyhow::Ok(received)
        });
        let sent = job.pipeline(1, IN_FLIGHT, || producer.send(message(job)).err_into()).await?;
        producer.send(Message::default().with_durable(job.durable)).await?;
        let received = receiving.await??;
        ensure!(received == sent, "{sent} were sent, and {received} arrived");
        Ok(sent)
    }
}

fn main() -> Result<()> {
    peers::serve::<Ours>()
}
