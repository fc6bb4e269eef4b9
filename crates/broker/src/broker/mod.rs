//! The broker: one thread that takes turns of reading, committing and writing.
//!
//! | Module | Job |
//! |---|---|
//! | `sockets` | The turns, and all network I/O |
//! | `hub` | Each request |
//! | `producers`, `metadata` | What sessions own |
//! | `intake`, `letters` | Whether a message is taken, and where it goes |
//! | `post` | A message's way from its send to its removal |
//! | `directory`, `address`, `queue` | What exists, and who gets which message |

mod address;
mod clients;
mod definitions;
mod directory;
mod duplicates;
mod hub;
mod intake;
mod letters;
mod metadata;
mod post;
mod producers;
mod queue;
mod settings;
mod sockets;

use std::{
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    thread::{self, JoinHandle},
};

use thiserror::Error;

pub use self::settings::Settings;
use self::{hub::Hub, post::Post, sockets::Sockets};
use crate::store::{FileStore, OpenError, Store};

/// A running broker, on a thread of its own. Dropping it stops it, and frees its port and folder.
#[derive(Debug)]
#[must_use = "the broker stops when this is dropped"]
pub struct Broker {
    address: SocketAddr,
    stop: mio::Waker,
    thread: Option<JoinHandle<io::Result<()>>>,
}

/// A broker could not start.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum StartError {
    /// The data folder can't be used.
    #[error(transparent)]
    Folder(#[from] OpenError),
    /// The folder for temporary files can't be written.
    #[error("cannot write to {path:?}: {error}")]
    TemporaryFolder {
        /// The folder.
        path: PathBuf,
        /// The system's error.
        error: io::Error,
    },
    /// The port is taken, or the system has no sockets or threads to spare.
    #[error("cannot listen on port {} of {}: {error}", address.port(), address.ip())]
    Listen {
        /// Where it was to listen.
        address: SocketAddr,
        /// The system's error.
        error: io::Error,
    },
    /// An address in the settings is too long, or there are too many.
    #[error("cannot apply the limits: {0}")]
    Limits(io::Error),
}

impl Broker {
    /// Starts a broker on a free loopback port that keeps nothing when it stops.
    ///
    /// # Errors
    /// As [`Settings::start`].
    pub fn temporary() -> Result<Self, StartError> {
        Settings::temporary().start()
    }

    /// Starts a broker on a free loopback port that keeps durable queues and messages in `folder`.
    ///
    /// # Errors
    /// As [`Settings::start`].
    pub fn persistent(folder: impl AsRef<Path>) -> Result<Self, StartError> {
        Settings::persistent(folder.as_ref()).start()
    }

    fn start(settings: Settings) -> Result<Self, StartError> {
        let Settings { folder, socket, users, limits, mut connections, max_deliveries } = settings;
        let path = limits.temporary_folder.clone();
        tempfile::tempfile_in(&path)
            .map_err(|error| StartError::TemporaryFolder { path, error })?;
        let cannot_listen = |error| StartError::Listen { address: socket, error };
        let (sockets, address, stop) = Sockets::listen(socket).map_err(cannot_listen)?;

        let store = folder.as_ref().map(FileStore::open).transpose()?;
        let post = Post::open(
            store.map(|store| Box::new(store) as Box<dyn Store>),
            limits,
            max_deliveries,
        );
        let post = post.and_then(|mut post| {
            connections.node_id = definitions::node_id(&mut post.depot)?;
            Ok(post)
        });
        let post = post.map_err(|error| match &folder {
            Some(folder) if error.kind() != io::ErrorKind::Other => {
                OpenError::of(folder, error).into()
            }
            _ => StartError::Limits(error),
        })?;
        let hub = Hub::new(post, users, connections);
        let thread = thread::Builder::new().name("broker".into()).spawn(|| sockets.serve(hub));
        Ok(Self { address, stop, thread: Some(thread.map_err(cannot_listen)?) })
    }

    /// Where it listens.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The port of that address.
    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// That address as clients take it: `tcp://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("tcp://{}", self.address)
    }

    /// Serves until the process ends.
    ///
    /// # Errors
    /// If the broker can't go on.
    pub fn wait(mut self) -> io::Result<()> {
        self.join()
    }

    /// Stops as dropping does: tells the clients, and writes what is unwritten.
    ///
    /// # Errors
    /// If that write fails, or the broker had stopped by itself.
    pub fn stop(mut self) -> io::Result<()> {
        self.stop.wake()?;
        self.join()
    }

    fn join(&mut self) -> io::Result<()> {
        let Some(thread) = self.thread.take() else { return Ok(()) };
        thread.join().unwrap_or_else(|_| Err(io::Error::other("the broker's thread panicked")))
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if let Err(error) = self.stop.wake().and_then(|()| self.join()) {
            log::error!("the broker did not stop cleanly: {error}");
        }
    }
}
