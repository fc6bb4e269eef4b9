//! A small broker for demos and tests. It listens on loopback and keeps nothing across restarts.
//!
//! ```text
//! cargo run --example broker -- --policy block --max-bytes 65536
//! ```
//!
//! One thread serves all connections. Each [`connection`] owns its [`session`]s, whose [`consumer`]s
//! pull from the queues in the shared [`store`]. A queue's messages wait in its [`cursor`].

mod connection;
mod consumer;
mod cursor;
mod disk;
mod outbox;
mod refusal;
mod session;
mod store;

use std::{
    cell::RefCell, env, error::Error, net::Ipv4Addr, path::PathBuf, process::ExitCode, rc::Rc,
    time::Duration,
};

use artemis_core_codec::credit::{
    AddressSettings, ConnectionId, DiskPolicy, GranterSettings, Policy,
};
use clap::{Parser, ValueEnum};
use tokio::{net::TcpListener, task, time};

use crate::{disk::Disk, store::Store};

/// A small core-protocol broker for demos and tests. It keeps nothing across restarts.
#[derive(Parser)]
struct Options {
    /// The port on 127.0.0.1; 0 takes a free one
    #[arg(long, default_value_t = 61616)]
    port: u16,
    /// Admit only this user [default: anyone]
    #[arg(long)]
    user: Option<String>,
    /// That user's password. Other users can see flags, so prefer the variable ARTEMIS_PASSWORD
    #[arg(long, requires = "user")]
    password: Option<String>,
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
    /// Where those files go. They have no names, and vanish with the broker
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

impl Options {
    fn login(&self) -> Result<Option<(String, String)>, &'static str> {
        let Some(user) = self.user.clone() else { return Ok(None) };
        let password = self.password.clone().or_else(|| env::var("ARTEMIS_PASSWORD").ok());
        Ok(Some((user, password.ok_or("--user needs --password or ARTEMIS_PASSWORD")?)))
    }

    fn limits(&self) -> GranterSettings {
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
        GranterSettings::new()
            .with_address_defaults(address)
            .with_global_max_bytes(Some(self.global_max_bytes))
            .with_disk_max_bytes(Some(self.max_disk_bytes))
            .with_disk_policy(DiskPolicy::Fail)
            .with_exempt_prefixes(Vec::new())
    }
}

/// What the connections share.
struct Broker {
    store: RefCell<Store>,
    /// The one user and password, unless anyone may connect.
    login: Option<(String, String)>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let Err(error) = task::LocalSet::new().run_until(listen(Options::parse())).await else {
        return ExitCode::SUCCESS;
    };
    eprintln!("broker: {error}");
    ExitCode::FAILURE
}

async fn listen(options: Options) -> Result<(), Box<dyn Error>> {
    let Options { port, page_dir, .. } = &options;
    let disk = Disk::open(page_dir.clone())
        .map_err(|error| format!("cannot write to {}: {error}", page_dir.display()))?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, *port))
        .await
        .map_err(|error| format!("cannot listen on port {port}: {error}"))?;
    let broker = Rc::new(Broker {
        store: RefCell::new(Store::new(options.limits(), disk)),
        login: options.login()?,
    });
    println!("listening on {}", listener.local_addr()?);
    eprintln!("this broker keeps nothing across restarts, not even durable messages");

    for id in (0..).map(ConnectionId) {
        match listener.accept().await {
            Ok((socket, peer)) => {
                let broker = broker.clone();
                task::spawn_local(async move {
                    if let Err(error) = connection::serve(socket, id, &broker).await {
                        eprintln!("{peer}: {error}");
                    }
                });
            }
            // Most likely out of file descriptors. Stopping would lose every message.
            Err(error) => {
                eprintln!("cannot accept a connection: {error}");
                time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
    Ok(())
}
