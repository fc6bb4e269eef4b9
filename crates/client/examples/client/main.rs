//! Sends to and receives from an Artemis broker.
//!
//! ```text
//! cargo run --example client -- send orders --count 1000
//! cargo run --example client -- receive orders
//! ```

mod receive;
mod send;

use std::{env, process::ExitCode, time::Duration};

use artemis_core_client::{Connection, Destination, Settings};
use artemis_core_codec::types::RoutingType;
use clap::{Parser, Subcommand};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Sends to and receives from an Artemis broker.
#[derive(Parser)]
#[command(name = "client")]
struct Options {
    /// The broker's host and port, or a URL.
    #[arg(long, global = true, default_value = "127.0.0.1:61616")]
    broker: String,
    /// Who connects.
    #[arg(long, global = true)]
    user: Option<String>,
    /// Their password. Other users can see flags, so prefer the variable ARTEMIS_PASSWORD.
    #[arg(long, global = true)]
    password: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Sends messages, and counts those that the broker accepted and those that failed.
    Send(send::Options),
    /// Writes messages to standard output: a line for each text, other bodies as they are.
    Receive(receive::Options),
}

fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    duration.ok_or("expected a number of seconds, such as 2.5")
}

/// Where messages for `queue` go: its address if it exists, or else a new queue of that name.
async fn destination_of(connection: &Connection, queue: String) -> Result<Destination> {
    let info = connection.queue_info(&queue).await?;
    Ok(match info.and_then(|info| Some((info.address?.to_string_lossy(), info.routing_type))) {
        Some((address, Some(RoutingType::Multicast))) => Destination::Topic(address),
        Some((address, _)) => Destination::Queue(address),
        None => Destination::Queue(queue),
    })
}

async fn run(Options { broker, user, password, command }: Options) -> Result {
    let mut settings: Settings = broker.parse()?;
    if let Some(user) = user {
        let password = password.or_else(|| env::var("ARTEMIS_PASSWORD").ok());
        settings = settings.with_credentials(user, password.unwrap_or_default());
    }
    match command {
        Command::Send(options) => send::run(settings, options).await,
        Command::Receive(options) => receive::run(settings, options).await,
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Err(error) = run(Options::parse()).await else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
