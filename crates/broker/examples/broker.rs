//! The broker as a program. It listens on loopback, and stores under the current folder.
//!
//! ```text
//! cargo run --example broker -- --policy block --max-bytes 65536
//! ```

use std::{env, error::Error, io::Write, path::PathBuf, process::ExitCode, time::Duration};

use artemis_core_broker::{
    Settings,
    cursor::{CursorKind, Limits},
};
use artemis_core_codec::credit::{AddressSettings, Policy};
use clap::{Parser, ValueEnum};

/// A small core-protocol broker for demos and tests.
#[derive(Parser)]
struct Options {
    /// The port on 127.0.0.1; 0 takes a free one
    #[arg(long, default_value_t = 61616)]
    port: u16,
    /// Where durable queues and messages are kept
    #[arg(long, default_value = "broker-data")]
    data_dir: PathBuf,
    /// Keep nothing across restarts, not even durable messages
    #[arg(long, conflicts_with = "data_dir")]
    temporary: bool,
    /// Admit only this user [default: anyone]
    #[arg(long)]
    user: Option<String>,
    /// That user's password. Other users can see flags, so prefer the variable ARTEMIS_PASSWORD
    #[arg(long, requires = "user")]
    password: Option<String>,
    /// Where messages wait while their consumers lag
    #[arg(long, value_enum, default_value_t = Cursor::Store)]
    cursor: Cursor,
    /// What to do when an address is full
    #[arg(long, value_enum, default_value_t = WhenFull::Page)]
    policy: WhenFull,
    /// An address is full with this many bytes
    #[arg(long, default_value_t = 16 << 20)]
    max_bytes: u64,
    /// An address is full with this many messages [default: no limit]
    #[arg(long)]
    max_messages: Option<u64>,
    /// Every address is full with this many bytes in all of them
    #[arg(long, default_value_t = 256 << 20)]
    global_max_bytes: u64,
    /// Refuse a producer that has been blocked for this many milliseconds [default: never]
    #[arg(long)]
    park_timeout_ms: Option<u64>,
    /// Refuse messages when the broker's files take this many bytes
    #[arg(long, default_value_t = 4 << 30)]
    max_disk_bytes: u64,
    /// Where the temporary file goes. It has no name, and vanishes with the broker
    #[arg(long, default_value_os_t = env::temp_dir())]
    page_dir: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum WhenFull {
    /// Write new messages to a file
    Page,
    /// Make producers wait
    Block,
    /// Give producers an error
    Fail,
    /// Discard new messages
    Drop,
}

#[derive(Clone, Copy, ValueEnum)]
enum Cursor {
    /// In memory
    Memory,
    /// In the temporary file
    File,
    /// In the store if they are durable, and else in that file
    Store,
}

impl Options {
    fn settings(&self) -> Result<Settings, &'static str> {
        let settings = if self.temporary {
            Settings::temporary()
        } else {
            Settings::persistent(&self.data_dir)
        };
        let settings = settings.with_port(self.port).with_limits(self.limits());
        let Some(user) = &self.user else { return Ok(settings) };
        let password = self.password.clone().or_else(|| env::var("ARTEMIS_PASSWORD").ok());
        Ok(settings
            .with_user(user, &password.ok_or("--user needs --password or ARTEMIS_PASSWORD")?))
    }

    fn limits(&self) -> Limits {
        let address = AddressSettings::new()
            .with_policy(match self.policy {
                WhenFull::Page => Policy::Page,
                WhenFull::Block => Policy::Block,
                WhenFull::Fail => Policy::Fail,
                WhenFull::Drop => Policy::Drop,
            })
            .with_max_bytes(Some(self.max_bytes))
            .with_max_messages(self.max_messages)
            .with_park_timeout(self.park_timeout_ms.map(Duration::from_millis));
        let mut limits = Limits::default();
        limits.granter.address_defaults = address;
        limits.granter.global_max_bytes = Some(self.global_max_bytes);
        limits.granter.disk_max_bytes = Some(self.max_disk_bytes);
        limits.temporary_folder = self.page_dir.clone();
        limits.cursor = match self.cursor {
            Cursor::Memory => CursorKind::Memory,
            Cursor::File => CursorKind::File,
            Cursor::Store => CursorKind::Store,
        };
        limits
    }
}

fn main() -> ExitCode {
    let log = env_logger::Env::new().default_filter_or("warn");
    env_logger::Builder::from_env(log)
        .format(|out, record| writeln!(out, "{}", record.args()))
        .init();
    let Err(error) = serve(&Options::parse()) else { return ExitCode::SUCCESS };
    eprintln!("broker: {error}");
    ExitCode::FAILURE
}

fn serve(options: &Options) -> Result<(), Box<dyn Error>> {
    let broker = options.settings()?.start()?;
    println!("listening on {}", broker.local_addr());
    match options.temporary {
        true => eprintln!("this broker keeps nothing across restarts, not even durable messages"),
        false => eprintln!("durable messages are kept in {}", options.data_dir.display()),
    }
    Ok(broker.wait()?)
}
