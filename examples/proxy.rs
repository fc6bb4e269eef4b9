//! A proxy that gives one tenant its own names on a shared broker or cluster: the client's `orders`
//! is the broker's `acme.orders`. docs/proxy.md explains it.
//!
//! ```sh
//! cargo run --example proxy -- --prefix acme. --listen 127.0.0.1:61617 --broker 127.0.0.1:61616
//! ```

use std::collections::{HashMap, hash_map::Entry};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use artemis_core_codec::proxy::{Outbox, Proxy, Rewrite};
use artemis_core_codec::{ChannelId, Packet, SimpleString, types::Connector};
use bytes::BytesMut;
use clap::Parser;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

/// A peer isn't read while this many bytes wait for the other.
const BACKLOG: usize = 256 << 10;

/// Puts a prefix on every address and queue name.
#[derive(Parser)]
struct Tenant {
    /// What the tenant's names start with on the broker.
    #[arg(long, value_parser = |text: &str| Ok::<_, String>(SimpleString::from(text)))]
    prefix: SimpleString,
    /// Where clients connect. Each other node of a cluster gets a free port beside it.
    #[arg(long, default_value = "127.0.0.1:61617")]
    listen: SocketAddr,
    /// The broker's host and port.
    #[arg(long, default_value = "127.0.0.1:61616")]
    broker: String,
    /// Our port for each broker.
    #[arg(skip)]
    ports: Mutex<HashMap<String, u16>>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let tenant = Arc::new(Tenant::parse());
    tenant.port_for(tenant.broker.clone(), tenant.listen.port())?;
    std::future::pending().await
}

impl Tenant {
    /// The port that leads to `broker`. If there is none yet, `wanted` is opened.
    fn port_for(self: &Arc<Self>, broker: String, wanted: u16) -> Result<u16> {
        let mut ports = self.ports.lock().unwrap();
        let entry = match ports.entry(broker.clone()) {
            Entry::Occupied(known) => return Ok(*known.get()),
            Entry::Vacant(entry) => entry,
        };
        let listener = std::net::TcpListener::bind((self.listen.ip(), wanted))?;
        listener.set_nonblocking(true)?;
        let local = listener.local_addr()?;
        println!("listening on {local} for {broker:?}");
        tokio::spawn(self.clone().accept(TcpListener::from_std(listener)?, broker));
        Ok(*entry.insert(local.port()))
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, broker: String) {
        loop {
            let Ok((client, peer)) = listener.accept().await else {
                // Out of file descriptors, most likely.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (tenant, broker) = (self.clone(), broker.clone());
            tokio::spawn(async move {
                relay(tenant, client, &broker)
                    .await
                    .inspect_err(|error| eprintln!("{peer}: {error}"))
            });
        }
    }
}

async fn relay(tenant: Arc<Tenant>, mut client: TcpStream, broker: &str) -> Result<()> {
    let mut broker = TcpStream::connect(broker).await?;
    client.set_nodelay(true).and(broker.set_nodelay(true))?;
    let mut proxy = Proxy::new(Names { tenant, reached_at: client.local_addr()?.ip() });
    let ((mut client_in, mut client_out), (mut broker_in, mut broker_out)) =
        (client.split(), broker.split());
    let (mut from_client, mut from_broker, mut out) =
        (BytesMut::new(), BytesMut::new(), Outbox::default());

    let outcome = async {
        loop {
            from_client.reserve(16 << 10);
            from_broker.reserve(16 << 10);
            let moved = tokio::select! {
                read = client_in.read_buf(&mut from_client), if out.to_broker.len() < BACKLOG => read,
                read = broker_in.read_buf(&mut from_broker), if out.to_client.len() < BACKLOG => read,
                written = client_out.write_buf(&mut out.to_client), if !out.to_client.is_empty() => written,
                written = broker_out.write_buf(&mut out.to_broker), if !out.to_broker.is_empty() => written,
            };
            if moved? == 0 {
                return Ok(());
            }
            proxy.handle_client_bytes(&mut from_client, &mut out)?;
            proxy.handle_broker_bytes(&mut from_broker, &mut out)?;
        }
    }
    .await;
    // A peer's last words, such as a redirect, still go to the other.
    let rest = async {
        tokio::join!(client_out.write_all(&out.to_client), broker_out.write_all(&out.to_broker))
    };
    let _ = timeout(Duration::from_secs(30), rest).await;
    outcome
}

struct Names {
    tenant: Arc<Tenant>,
    reached_at: IpAddr,
}

impl Rewrite for Names {
    type Error = Box<dyn std::error::Error + Send + Sync>;

    fn advertise(&mut self, broker: &Connector) -> Result<Connector> {
        let target = broker.host_and_port().ok_or("a broker has no TCP connector")?;
        let port = self.tenant.port_for(target, 0)?;
        Ok(Connector::tcp(broker.name.clone(), &self.reached_at.to_string(), port))
    }

    fn on_client_packet(&mut self, _: ChannelId, packet: &mut Packet) -> Result<()> {
        let prefix = self.tenant.prefix.as_bytes();
        Ok(packet.visit_names(|_, name| {
            *name = SimpleString::from_utf16le([prefix, name.as_bytes()].concat().into());
        })?)
    }

    fn on_broker_packet(&mut self, _: ChannelId, packet: &mut Packet) -> Result<()> {
        let prefix = self.tenant.prefix.as_bytes();
        Ok(packet.visit_names(|_, name| {
            if name.as_bytes().starts_with(prefix) {
                *name = SimpleString::from_utf16le(name.clone().into_bytes().slice(prefix.len()..));
            }
        })?)
    }
}
