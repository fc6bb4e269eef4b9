//! `client send`.

use std::{path::PathBuf, time::Duration};

use artemis_core_client::{Connection, Message, Producer, Settings, Status, Window};
use futures_util::{StreamExt, stream};
use tokio::fs::File;

use crate::{Result, destination_of, seconds};

#[derive(clap::Args)]
pub struct Options {
    /// The queue, whose address the messages go to. It is created if it doesn't exist.
    queue: String,
    /// What each message says, after its number.
    #[arg(default_value = "hello")]
    text: String,
    /// Streams this file as a large message, instead of a text.
    #[arg(long, conflicts_with = "text")]
    file: Option<PathBuf>,
    /// How many messages to send.
    #[arg(long, default_value_t = 1)]
    count: u64,
    /// Lets the broker keep the messages in memory only.
    #[arg(long)]
    non_durable: bool,
    /// The producer window in bytes, or -1 for none. [default: from 65536, growing]
    #[arg(long, allow_negative_numbers = true)]
    window: Option<i32>,
    /// Fails a message that has waited this many seconds for credit. [default: wait for ever]
    #[arg(long, value_parser = seconds)]
    deadline: Option<Duration>,
    /// [default: wait if durable, or else pipeline]
    #[arg(long)]
    mode: Option<Mode>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Mode {
    /// Waits for each message's outcome before sending the next.
    Wait,
    /// Sends ahead, and still learns each outcome.
    Pipeline,
    /// The same, since this client always learns the outcome.
    FireAndForget,
}

pub async fn run(settings: Settings, options: Options) -> Result {
    let window = options.window.map(Window::try_from).transpose()?;
    let connection =
        Connection::open(window.into_iter().fold(settings, Settings::with_producer_window)).await?;
    let destination = destination_of(&connection, options.queue.clone()).await?;
    let producer = connection.producer(destination).await?;
    let producer = options.deadline.into_iter().fold(producer, Producer::with_deadline);

    let waits =
        options.file.is_some() || options.mode.map_or(!options.non_durable, |it| it == Mode::Wait);
    let sends = stream::iter(1..=options.count).map(|number| send(&producer, &options, number));
    let mut outcomes = sends.buffered(if waits { 1 } else { 256 });
    let (mut accepted, mut failed, mut unknown) = (0, 0, 0);
    let mut changes = connection.status();
    loop {
        let number = accepted + failed + unknown + 1;
        tokio::select! {
            outcome = outcomes.next() => match outcome.transpose()? {
                None => break,
                Some(Ok(())) => accepted += 1,
                Some(Err(error)) => {
                    *if error.is_in_doubt() { &mut unknown } else { &mut failed } += 1;
                    eprintln!("message {number} failed: {error}");
                }
            },
            Some(Status::Blocked(_)) = changes.next() => {
                eprintln!("blocked at message {number}: the broker withholds credit");
            }
        }
    }
    match unknown {
        0 => println!("accepted {accepted}, failed {failed}"),
        _ => println!("accepted {accepted}, failed {failed}, unknown {unknown}"),
    }
    connection.close().await?;
    if accepted < options.count { Err("not every message was accepted".into()) } else { Ok(()) }
}

/// The outer error is this program's, and the inner one the message's.
async fn send(
    producer: &Producer,
    options: &Options,
    number: u64,
) -> Result<artemis_core_client::Result> {
    let durable = !options.non_durable;
    let Some(path) = &options.file else {
        let message = Message::from(format!("{number} {}", options.text));
        return Ok(producer.send(message.with_durable(durable)).await);
    };
    let file = File::open(path)
        .await
        .map_err(|error| format!("can't read {}: {error}", path.display()))?;
    Ok(producer.send_reader(Message::default().with_durable(durable), file).await)
}
