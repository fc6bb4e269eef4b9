//! `client receive`.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use artemis_core_client::{Body, Connection, ConsumerOptions, Delivery, Queue, Settings};
use tokio::{io::AsyncReadExt, time::timeout};

use crate::{Result, seconds};

#[derive(clap::Args)]
pub struct Options {
    /// The queue. It is created if it doesn't exist.
    queue: String,
    /// Stops after this many messages. [default: never]
    #[arg(long)]
    count: Option<u64>,
    /// Stops once nothing has come for this many seconds. [default: wait for ever]
    #[arg(long, value_parser = seconds)]
    deadline: Option<Duration>,
    /// How many bytes the broker may deliver ahead.
    #[arg(long, default_value_t = 1 << 20)]
    window: u32,
}

pub async fn run(settings: Settings, options: Options) -> Result {
    // A larger body is written as it comes.
    let connection = Connection::open(settings.with_max_message_size(4 << 20)).await?;
    let window = ConsumerOptions::new().with_window(options.window);
    let mut consumer = connection.consumer_with(Queue(options.queue), window).await?;

    let mut received = 0;
    while options.count != Some(received) {
        let next = timeout(options.deadline.unwrap_or(Duration::MAX), consumer.next());
        let Ok(Some(delivery)) = next.await else { break };
        let delivery = delivery?;
        write_out(&delivery).await?;
        // The broker keeps a message until it is acknowledged, so that comes last.
        delivery.ack().await?;
        received += 1;
    }
    connection.close().await?;
    eprintln!("received {received}");
    Ok(())
}

async fn write_out(delivery: &Delivery) -> io::Result<()> {
    let mut out = io::stdout();
    if let Ok(Body::Text(text)) = delivery.body() {
        return writeln!(out, "{}", text.unwrap_or_default());
    }
    let (mut body, mut piece) = (delivery.reader(), Vec::with_capacity(64 << 10));
    while body.read_buf(&mut piece).await? > 0 {
        // A terminal would obey control characters, so it gets them escaped.
        match out.is_terminal() {
            true => write!(out, "{}", piece.escape_ascii())?,
            false => out.write_all(&piece)?,
        }
        piece.clear();
    }
    out.flush()
}
