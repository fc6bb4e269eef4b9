//! ramqp, with its defaults.

use std::time::Duration;

use anyhow::{Result, ensure};
use peers::{BODY, DEEP, Job, PASSWORD, Subject, USER};
use ramqp::{
    Connection, Message, Session,
    types::messaging::{Body, DeliveryState, Header},
};
use tokio::time::timeout;

struct Ramqp {
    session: Session,
    _connection: Connection,
}

impl Subject for Ramqp {
    async fn open(port: u16) -> Result<Self> {
        let url = format!("amqp://{USER}:{PASSWORD}@127.0.0.1:{port}");
        // Its handshake often hangs, which is not what is measured.
        let connection = loop {
            if let Ok(connection) = timeout(Duration::from_secs(1), Connection::open(&url)).await {
                break connection?;
            }
        };
        Ok(Self { session: connection.begin_session().await?, _connection: connection })
    }

    async fn send(&mut self, job: &Job, in_flight: usize) -> Result<u64> {
        let producer = self.session.create_producer(&job.queue).await?;
        let send = async || {
            let header = job.durable.then(|| Header { durable: true, ..Header::default() });
            let outcome = producer.send(Message { header, ..Message::data(BODY) }).await?;
            ensure!(matches!(outcome, DeliveryState::Accepted(_)), "{outcome:?}");
            Ok(())
        };
        let sent = job.pipeline(1, in_flight, send).await?;
        producer.detach().await?;
        Ok(sent)
    }

    /// Transactions, a deeper pipeline and the `high_throughput` preset were no faster.
    async fn send_batch(&mut self, job: &Job) -> Result<u64> {
        self.send(job, DEEP).await
    }

    async fn receive(&mut self, job: &Job) -> Result<u64> {
        let mut consumer = self.session.create_consumer(&job.queue).await?;
        for _ in 0..job.messages {
            let delivery = consumer.recv().await?;
            let body = delivery.message()?.body;
            ensure!(matches!(&body, Body::Data(parts) if parts[0] == BODY), "{body:?}");
            consumer.accept(&delivery).await?;
        }
        consumer.detach().await?;
        Ok(job.messages)
    }
}

fn main() -> Result<()> {
    peers::serve::<Ramqp>()
}
