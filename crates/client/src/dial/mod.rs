//! Opens a socket to the right broker, for a first connection and after each loss.

mod cluster;
mod route;
mod stream;
#[cfg(test)]
mod tests;
mod tls;

use std::{fmt, io, sync::Arc, time::Duration};

use artemis_core_codec::channel::client::{ClusterTopology, Endpoint};
use tokio::{
    net::TcpStream,
    task,
    time::{self, Instant},
};

pub(crate) use cluster::{Cluster, Spread};
pub(crate) use route::Retry;
pub(crate) use stream::Stream;
pub(crate) use tls::{Pem, Tls};

use crate::Settings;
use route::{Declined, Known, Route};

/// An error names no more brokers than this.
const MAX_FAILURES: usize = 8;

#[derive(Debug)]
pub(crate) struct Dialled {
    pub stream: Stream,
    /// The broker as it was dialled, then by its IP address.
    pub names: Vec<Endpoint>,
}

/// No broker could be reached, and the attempts are spent.
#[derive(Clone, Debug)]
pub struct DialError {
    failures: Vec<(Endpoint, Arc<io::Error>)>,
}

impl DialError {
    /// The last brokers that were tried, each with what went wrong there.
    pub fn failures(&self) -> impl Iterator<Item = (&Endpoint, &io::Error)> {
        self.failures.iter().map(|(broker, error)| (broker, &**error))
    }
}

impl fmt::Display for DialError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.failures.is_empty() {
            return f.write_str("the connection was lost, and reconnecting is off");
        }
        self.failures().enumerate().try_for_each(|(index, (broker, error))| {
            write!(
                f,
                "{} {broker}: {error}",
                if index == 0 { "can't connect to" } else { "; nor to" }
            )
        })
    }
}

impl std::error::Error for DialError {}

#[derive(Debug)]
pub(crate) struct Dialler {
    route: Route,
    tls: Arc<Tls>,
    timeout: Duration,
    /// Kept here until it is over, so that a cancelled `dial` skips nothing.
    attempt: Option<(Endpoint, Instant)>,
    /// The broker that took the last connection, until the sessions are up there.
    unproven: Option<Endpoint>,
    error: DialError,
}

enum Failure {
    /// Trying again may help.
    Network(io::Error),
    Tls(io::Error),
}

impl Dialler {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            route: Route::new(settings),
            tls: Arc::new(settings.tls.clone()),
            timeout: settings.retry.connect_timeout,
            attempt: None,
            unproven: None,
            error: DialError { failures: Vec::new() },
        }
    }

    /// Tries brokers until one accepts. Unless [`established`](Self::established) was called since,
    /// the last one counts as failed. If this is cancelled, the next call repeats the attempt.
    pub(crate) async fn dial(&mut self) -> Result<Dialled, DialError> {
        if let Some(broker) = self.unproven.take() {
            // With TLS 1.3, a broker judges the client's certificate only after the handshake.
            let fault = match broker.tls {
                true => "it opened no session; it may want a client certificate that it trusts",
                false => "it opened no session; it may expect TLS, or serve another protocol",
            };
            self.record(broker, io::Error::other(fault));
        }
        loop {
            self.attempt = self.attempt.take().or_else(|| self.route.next(Instant::now()));
            let (broker, start) = self.attempt.clone().ok_or_else(|| self.error.clone())?;
            if start > Instant::now() {
                time::sleep_until(start).await;
            }
            let outcome = time::timeout(self.timeout, self.connect(&broker)).await;
            self.attempt = None;
            match outcome.unwrap_or_else(|_| Err(Failure::Network(io::ErrorKind::TimedOut.into())))
            {
                Ok(dialled) => {
                    self.unproven = Some(broker);
                    return Ok(dialled);
                }
                Err(Failure::Tls(error)) if self.route.depends_on(&broker) => {
                    return Err(DialError { failures: vec![(broker, error.into())] });
                }
                Err(Failure::Tls(error)) => {
                    tracing::warn!(%broker, %error, "TLS failed");
                    self.record(broker, error);
                }
                Err(Failure::Network(error)) => self.record(broker, error),
            }
        }
    }

    async fn connect(&self, broker: &Endpoint) -> Result<Dialled, Failure> {
        let mut tls = None;
        if broker.tls {
            let settings = self.tls.clone();
            let connector = task::spawn_blocking(move || settings.connector()).await;
            let connector = connector.map_err(io::Error::from).and_then(|it| it);
            let name = self.tls.server_name(broker);
            tls = Some((connector.map_err(Failure::Tls)?, name.map_err(Failure::Tls)?));
        }
        let socket = TcpStream::connect((broker.host.as_str(), broker.port)).await?;
        socket.set_nodelay(true)?;
        let peer = socket.peer_addr()?;
        // Dialling a free local port again and again, a socket at last meets itself.
        if peer == socket.local_addr()? {
            return Err(Failure::Network(io::ErrorKind::ConnectionRefused.into()));
        }
        let stream = match tls {
            None => Stream::Plain(socket),
            Some((connector, name)) => Stream::Tls(connector.connect(name, socket).await?.into()),
        };
        let by_address = Endpoint::new(peer.ip().to_string(), broker.port, broker.tls);
        Ok(Dialled { stream, names: vec![broker.clone(), by_address] })
    }

    fn record(&mut self, broker: Endpoint, error: io::Error) {
        tracing::debug!(%broker, %error, "can't connect");
        let failures = &mut self.error.failures;
        failures.retain(|(earlier, _)| *earlier != broker);
        if failures.len() == MAX_FAILURES {
            failures.remove(0);
        }
        failures.push((broker, error.into()));
    }

    pub(crate) fn learn(&mut self, topology: &ClusterTopology) {
        let own = topology.own();
        let others = || topology.nodes().filter(|node| own.is_none_or(|own| own.id != node.id));
        self.route.learn(Known {
            primary: own.and_then(|own| own.primary.clone()),
            backup: own.and_then(|own| own.backup.clone()),
            other_primaries: others().filter_map(|node| node.primary.clone()).collect(),
            other_backups: others().filter_map(|node| node.backup.clone()).collect(),
        });
    }

    /// The broker sends this client elsewhere.
    pub(crate) fn redirect(&mut self, target: Endpoint) {
        self.unproven = None;
        if let Err(declined) = self.route.redirect(target.clone()) {
            let reason = match declined {
                Declined::Plain => "a TLS connection was redirected there, and it has no TLS",
                Declined::TooMany => "the client was redirected too many times",
            };
            tracing::warn!(%target, reason, "not following a redirect");
            self.record(target, io::Error::other(reason));
        }
    }

    /// The sessions are up, so the next loss starts with all its attempts.
    pub(crate) fn established(&mut self) {
        self.unproven = None;
        self.error.failures.clear();
        self.route.established(Instant::now());
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if tls::is_refusal(&error) { Self::Tls(error) } else { Self::Network(error) }
    }
}
