//! `client receive`.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use artemis_core_codec::{
    channel::client::{ClientSettings, ConsumerSettings, Event, SessionSettings},
    large::Reassembler,
    message::Body,
};
use tokio::time::timeout;

use crate::{Result, connection::Connection, seconds};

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

pub async fn run(broker: &str, settings: ClientSettings, options: Options) -> Result {
    let mut connection = Connection::open(broker, settings, SessionSettings::new()).await?;
    let (session, queue) = (connection.session, options.queue.as_str().into());
    connection.ensure_queue(&queue).await?;
    let settings = ConsumerSettings::new().with_window(options.window);
    let consumer = connection.client.create_consumer(session, queue, settings, Instant::now())?;

    let (mut received, mut large) = (0, None);
    let patience = options.deadline.unwrap_or(Duration::MAX);
    while options.count != Some(received) {
        let Ok(event) = timeout(patience, connection.next_event()).await else { break };
        let id = match event? {
            Event::Message(_, delivery) => {
                match delivery.message.content()? {
                    Body::Text(text) => writeln!(io::stdout(), "{}", text.unwrap_or_default())?,
                    _ => write_body(&delivery.message.body)?,
                }
                delivery.message.headers.message_id
            }
            Event::LargeMessage(_, start) => {
                large = Some((start.headers.message_id, Reassembler::for_delivery(&start)?));
                continue;
            }
            Event::Chunk(_, chunk) => {
                let (id, body) = large.as_mut().ok_or("a chunk came outside a large message")?;
                let mut chunk = chunk.borrowed().into();
                while let Some(piece) = body.next_piece(&mut chunk)? {
                    write_body(piece)?;
                }
                if body.is_complete() { *id } else { continue }
            }
            Event::ConsumerClosed { result: Err(error), .. }
            | Event::Replied { result: Err(error), .. } => return Err(error.into()),
            _ => continue,
        };
        // The broker keeps a message until it is acknowledged, so that comes last.
        io::stdout().flush()?;
        connection.client.acknowledge(consumer, id, Instant::now())?;
        received += 1;
    }

    connection.client.close_session(session, Instant::now())?;
    loop {
        match connection.next_event().await? {
            Event::Replied { result, .. } => drop(result?),
            Event::SessionClosed { .. } => break,
            _ => {}
        }
    }
    eprintln!("received {received}");
    match large {
        Some((_, body)) if !body.is_complete() => Err("the last message is incomplete".into()),
        _ => Ok(()),
    }
}

/// A terminal would obey control characters, so it gets them escaped.
fn write_body(bytes: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if out.is_terminal() { write!(out, "{}", bytes.escape_ascii()) } else { out.write_all(bytes) }
}
