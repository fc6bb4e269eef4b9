//! `client send`.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use artemis_core_codec::{
    channel::client::{
        ClientSettings, Event, Producer, ProducerSettings, Readiness, RequestId, SendMode,
        SessionSettings,
    },
    credit::{CreditSettings, Window},
    large::Splitter,
    message::{MessageBuilder, MessageType},
};
use tokio::{fs::File, io::AsyncReadExt, time::timeout};

use crate::{Result, connection::Connection, seconds};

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
    /// The producer window in bytes, or -1 for none.
    #[arg(long, default_value_t = 65_536, allow_negative_numbers = true)]
    window: i32,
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
    /// Asks for no outcome, so a message that the broker rejects is lost without a word.
    FireAndForget,
}

pub async fn run(broker: &str, settings: ClientSettings, options: Options) -> Result {
    let credits = CreditSettings::new().with_window(Window::try_from(options.window)?);
    let session = SessionSettings::new().with_credits(credits);
    let mut connection = Connection::open(broker, settings, session).await?;
    let address = connection.ensure_queue(&options.queue.as_str().into()).await?;

    let settings =
        ProducerSettings::new().with_address(Some(address)).with_credit_timeout(options.deadline);
    let settings = match options.mode {
        None => settings,
        Some(Mode::Wait) => settings.with_mode(SendMode::Wait),
        Some(Mode::Pipeline) => settings.with_mode(SendMode::Pipeline),
        Some(Mode::FireAndForget) => settings.with_mode(SendMode::FireAndForget),
    };
    let producer = connection.client.create_producer(connection.session, settings)?;
    let mut sender = Sender { connection, producer, tally: Tally::default(), blocked: false };

    let sending = sender.send_all(&options).await;
    let closing = sender.close().await;
    let Tally { sent, accepted, failed, .. } = sender.tally;
    match sent - accepted - failed {
        0 => println!("accepted {accepted}, failed {failed}"),
        unknown => println!("accepted {accepted}, failed {failed}, unknown {unknown}"),
    }
    sending.and(closing)?;
    if failed > 0 { Err("not every message was accepted".into()) } else { Ok(()) }
}

struct Sender {
    connection: Connection,
    producer: Producer,
    tally: Tally,
    blocked: bool,
}

#[derive(Default)]
struct Tally {
    sent: u64,
    accepted: u64,
    failed: u64,
    /// The number of each message whose outcome is still to come.
    unsettled: HashMap<RequestId, u64>,
}

impl Sender {
    async fn send_all(&mut self, options: &Options) -> Result {
        let mut builder = MessageBuilder::new();
        builder.durable(!options.non_durable);
        for number in 1..=options.count {
            self.ready().await?;
            if let Some(path) = &options.file {
                self.upload(&builder, path).await?;
            } else {
                let message = builder.text(format!("{number} {}", options.text).as_str());
                let id = self.connection.client.send(self.producer, &message, Instant::now())?;
                self.tally.sent = number;
                if options.mode != Some(Mode::FireAndForget) {
                    self.tally.unsettled.insert(id, number);
                }
            }
        }
        // The producer may still hold the last message, for want of credit.
        self.ready().await.map(drop)
    }

    async fn upload(&mut self, builder: &MessageBuilder, path: &Path) -> Result {
        let unreadable = |error| format!("can't read {}: {error}", path.display());
        let mut file = File::open(path).await.map_err(unreadable)?;
        let headers = builder.headers(MessageType::BYTES);
        let id = self.connection.client.start_upload(self.producer, &headers, Instant::now())?;
        self.tally.sent += 1;
        self.tally.unsettled.insert(id, self.tally.sent);

        let mut splitter = Splitter::default();
        let mut buffer = vec![0; Splitter::DEFAULT_CHUNK_SIZE.get()];
        // The producer stops wanting chunks after the last one, or once the upload has failed.
        while self.ready().await? == Readiness::WantsChunk {
            let count = file.read(&mut buffer).await.map_err(unreadable)?;
            if let Some(chunk) = splitter.next_chunk(&mut &buffer[..count], count == 0) {
                self.connection.client.send_chunk(self.producer, chunk, Instant::now())?;
            }
        }
        Ok(())
    }

    /// Drives the connection until the producer can take something.
    async fn ready(&mut self) -> Result<Readiness> {
        let mut shown = false;
        loop {
            while let Some(event) = self.connection.client.poll_event() {
                self.note(event);
            }
            let readiness = self.connection.client.readiness(self.producer)?;
            if readiness != Readiness::Busy {
                return Ok(readiness);
            }
            // A moment's wait for credit is usual. A whole second means that the address is full.
            let quiet = timeout(Duration::from_secs(1), self.connection.drive()).await.is_err();
            if quiet && self.blocked && !shown {
                eprintln!("blocked at message {}: the broker withholds credit", self.tally.sent);
                shown = true;
            }
        }
    }

    /// The broker answers in order, so every send is settled before the session has closed.
    async fn close(&mut self) -> Result {
        self.connection.client.close_session(self.connection.session, Instant::now())?;
        loop {
            match self.connection.next_event().await? {
                Event::SessionClosed { .. } => return Ok(()),
                event => self.note(event),
            }
        }
    }

    fn note(&mut self, event: Event) {
        match event {
            Event::Settled { id, result, .. } => {
                let tally = &mut self.tally;
                // Under fire-and-forget only the latest message can fail, while it awaits credit.
                let number = tally.unsettled.remove(&id).unwrap_or(tally.sent);
                match result {
                    Ok(()) => tally.accepted += 1,
                    Err(error) => {
                        tally.failed += 1;
                        eprintln!("message {number} failed: {error}");
                    }
                }
            }
            Event::Blocked(..) => self.blocked = true,
            Event::Unblocked(..) => self.blocked = false,
            _ => {}
        }
    }
}
