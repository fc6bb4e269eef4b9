//! What the Rust subjects share. `benches/java/src/bench/EndToEnd.java` is their twin.
//!
//! A subject takes the broker's loopback port, connects, and prints `0`. It then does one [`Job`]
//! for each line of its input, and prints how many messages it moved.

use std::{
    env,
    future::Future,
    io,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::{runtime::Builder, task};

pub const USER: &str = "bench";
pub const PASSWORD: &str = "bench";
pub const BODY: &[u8] = &[b'x'; 1024];
pub const IN_FLIGHT: usize = 256;
/// In flight for an AMQP client's batch: all the credit that Artemis gives it.
pub const DEEP: usize = 1000;

/// One way of moving messages. Each method but `open` gives their number, once all have an outcome.
#[allow(async_fn_in_trait, reason = "nothing is spawned")]
pub trait Subject: Sized {
    async fn open(port: u16) -> Result<Self>;

    /// Keeps `in_flight` sends going, and checks that the broker took each.
    async fn send(&mut self, job: &Job, in_flight: usize) -> Result<u64>;

    /// Sends in the subject's fastest way that still learns every outcome.
    async fn send_batch(&mut self, job: &Job) -> Result<u64>;

    /// Reads each body, and acknowledges each message.
    async fn receive(&mut self, job: &Job) -> Result<u64>;

    /// Sends and receives at once, until all that was sent has arrived.
    async fn pipe(&mut self, _: &Job) -> Result<u64> {
        bail!("only our client measures brokers")
    }
}

/// A line of input after its first word: `QUEUE DURABLE MESSAGES MILLISECONDS`. It ends at
/// whichever limit comes first.
pub struct Job {
    pub queue: String,
    pub durable: bool,
    pub messages: u64,
    end: Instant,
}

impl Job {
    /// An item for each unit of `size` messages that there is time to start.
    pub fn turns(&self, size: usize) -> impl Iterator<Item = u64> + use<> {
        // Reading the clock for each message would show in the fastest rows.
        let end = self.end;
        (0..self.messages).step_by(size).take_while(move |n| n % 64 != 0 || Instant::now() < end)
    }

    /// Runs `send` for each turn, `in_flight` at a time.
    pub async fn pipeline<F: Future<Output = Result<()>>>(
        &self,
        size: usize,
        in_flight: usize,
        mut send: impl FnMut() -> F,
    ) -> Result<u64> {
        let sends = stream::iter(self.turns(size)).map(|_| send()).buffer_unordered(in_flight);
        sends.try_fold(0, async |sent, ()| Ok(sent + size as u64)).await
    }
}

/// Runs on one thread, which costs each subject the least CPU, unless `WORKERS` asks for more.
pub fn serve<S: Subject>() -> Result<()> {
    let port = env::args().nth(1).context("the broker's port is missing")?.parse()?;
    let runtime = match env::var("WORKERS") {
        Ok(count) => {
            Builder::new_multi_thread().worker_threads(count.parse()?).enable_all().build()?
        }
        Err(_) => Builder::new_current_thread().enable_all().build()?,
    };
    runtime.block_on(async {
        let mut subject = S::open(port).await?;
        println!("0");
        // The connection's own tasks must keep running between jobs.
        while let Some(line) = task::spawn_blocking(|| io::stdin().lines().next()).await? {
            println!("{}", run(&mut subject, &line?).await?);
        }
        Ok(())
    })
}

async fn run(subject: &mut impl Subject, line: &str) -> Result<u64> {
    let [action, queue, durable, messages, time] = Vec::from_iter(line.split(' '))[..] else {
        bail!("not a job: {line}");
    };
    let job = Job {
        queue: queue.into(),
        durable: durable.parse()?,
        messages: messages.parse()?,
        end: Instant::now() + Duration::from_millis(time.parse()?),
    };
    match action {
        "send" => subject.send(&job, IN_FLIGHT).await,
        "send_one" => subject.send(&job, 1).await,
        "send_batch" => subject.send_batch(&job).await,
        "receive" => subject.receive(&job).await,
        "pipe" => subject.pipe(&job).await,
        _ => bail!("not a job: {line}"),
    }
}
