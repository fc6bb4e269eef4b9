//! Sends to and receives from an Artemis broker.
//!
//! ```text
//! cargo run --example client -- send orders --count 1000
//! cargo run --example client -- receive orders
//! ```

mod connection;
mod receive;
mod send;

use std::{env, process::ExitCode, time::Duration};

use artemis_core_codec::channel::{Credentials, client::ClientSettings};
use clap::{Parser, Subcommand};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Sends to and receives from an Artemis broker.
#[derive(Parser)]
#[command(name = "client")]
struct Options {
    /// The broker's host and port.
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

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Options { broker, user, password, command } = Options::parse();
    let password = password.or_else(|| env::var("ARTEMIS_PASSWORD").ok()).unwrap_or_default();
    let credentials = user.map(|user| Credentials::new(user, password));
    let settings = ClientSettings::new().with_credentials(credentials);

    let result = match command {
        Command::Send(options) => send::run(&broker, settings, options).await,
        Command::Receive(options) => receive::run(&broker, settings, options).await,
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
