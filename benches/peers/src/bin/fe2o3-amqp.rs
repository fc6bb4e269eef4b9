//! fe2o3-amqp. It sends with its defaults, where Nagle's algorithm helps. They hold a receiver to a
//! few thousand messages a second, so that gets `TCP_NODELAY` and as much credit as ramqp.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use fe2o3_amqp::{
    Connection, Receiver, Sender, Session,
    connection::ConnectionHandle,
    link::receiver::CreditMode,
    sasl_profile::SaslProfile,
    session::SessionHandle,
    types::{
        messaging::{Data, Header, Message},
        primitives::Binary,
    },
};
use peers::{BODY, DEEP, Job, PASSWORD, Subject, USER};
use tokio::net::TcpStream;

struct Fe2o3 {
    sending: Link,
    receiving: Link,
}

struct Link {
    session: SessionHandle<()>,
    _connection: ConnectionHandle<()>,
}

impl Link {
    async fn open(port: u16, nodelay: bool) -> Result<Self> {
        let socket = TcpStream::connect(("127.0.0.1", port)).await?;
        socket.set_nodelay(nodelay)?;
        let mut connection = Connection::builder()
            .container_id(format!("fe2o3-amqp-{}", socket.local_addr()?.port()))
            .sasl_profile(SaslProfile::Plain { username: USER.into(), password: PASSWORD.into() })
            .open_with_stream(socket)
            .await?;
        Ok(Self { session: Session::begin(&mut connection).await?, _connection: connection })
    }
}

impl Subject for Fe2o3 {
    async fn open(port: u16) -> Result<Self> {
        Ok(Self {
            sending: Link::open(port, false).await?,
            receiving: Link::open(port, true).await?,
        })
    }

    async fn send(&mut self, job: &Job, in_flight: usize) -> Result<u64> {
        let mut sender =
            Sender::attach(&mut self.sending.session, "sender", job.queue.as_str()).await?;
        let (mut outcomes, mut turns, mut sent) = (VecDeque::new(), job.turns(1).fuse(), 0);
        loop {
            while outcomes.len() < in_flight && turns.next().is_some() {
                let header = job.durable.then(|| Header { durable: true, ..Header::default() });
                let message = Message::builder().header(header).data(Binary::from(BODY)).build();
                outcomes.push_back(sender.send_batchable(message).await?);
            }
            let Some(outcome) = outcomes.pop_front() else { break };
            ensure!(outcome.await?.is_accepted(), "a message was not accepted");
            sent += 1;
        }
        sender.close().await?;
        Ok(sent)
    }

    async fn send_batch(&mut self, job: &Job) -> Result<u64> {
        self.send(job, DEEP).await
    }

    async fn receive(&mut self, job: &Job) -> Result<u64> {
        let mut receiver = Receiver::builder()
            .name("receiver")
            .source(job.queue.as_str())
            .credit_mode(CreditMode::Auto(1000))
            .attach(&mut self.receiving.session)
            .await?;
        for _ in 0..job.messages {
            let delivery = receiver.recv::<Data>().await?;
            ensure!(delivery.body().0[..] == *BODY, "a body has changed");
            receiver.accept(&delivery).await?;
        }
        receiver.close().await?;
        Ok(job.messages)
    }
}

fn main() -> Result<()> {
    peers::serve::<Fe2o3>()
}
