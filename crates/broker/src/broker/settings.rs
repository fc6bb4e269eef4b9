use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use artemis_core_codec::{
    channel::{Credentials, broker::ConnectionSettings},
    credit::AddressSettings,
};

use super::{Broker, StartError};
use crate::cursor::{CursorKind, Limits};

/// How to start a [`Broker`]. There is no default, since you must say what becomes of durable
/// messages.
///
/// ```
/// use artemis_core_broker::{AddressSettings, Policy, Settings, cursor::CursorKind};
///
/// let small = AddressSettings::new().with_policy(Policy::Block).with_max_messages(Some(100));
/// let broker = Settings::temporary()
///     .with_user("ada", "secret")
///     .with_address("orders", CursorKind::Memory, small)
///     .start()?;
/// # Ok::<(), artemis_core_broker::StartError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Settings {
    pub(super) folder: Option<PathBuf>,
    pub(super) socket: SocketAddr,
    pub(super) users: Vec<Credentials>,
    pub(super) limits: Limits,
    pub(super) connections: ConnectionSettings,
    pub(super) max_deliveries: Option<u32>,
}

impl Settings {
    /// For a broker that keeps nothing when it stops, not even durable messages.
    pub fn temporary() -> Self {
        Self {
            folder: None,
            socket: (Ipv4Addr::LOCALHOST, 0).into(),
            users: Vec::new(),
            limits: Limits::default(),
            connections: ConnectionSettings::new(),
            max_deliveries: Some(10),
        }
    }

    /// For a broker that keeps durable queues and messages in `folder`, which it creates if need be.
    pub fn persistent(folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..Self::temporary() }
    }

    /// Sets the port. The default, 0, takes a free one.
    pub fn with_port(mut self, port: u16) -> Self {
        self.socket.set_port(port);
        self
    }

    /// Sets where to listen, in place of 127.0.0.1. There is no TLS, so trust that network.
    pub fn with_socket_addr(self, socket: SocketAddr) -> Self {
        Self { socket, ..self }
    }

    /// Adds a user, who may do anything. Without any, anyone may connect.
    pub fn with_user(mut self, username: &str, password: &str) -> Self {
        self.users.push(Credentials::new(username, password));
        self
    }

    /// Replaces all the cursors and limits.
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Sets the limits and the policy of every address that has none of its own.
    pub fn with_address_defaults(mut self, defaults: AddressSettings) -> Self {
        self.limits.granter = self.limits.granter.with_address_defaults(defaults);
        self
    }

    /// Gives one address its own cursor, limits and policy.
    pub fn with_address(
        mut self,
        address: &str,
        cursor: CursorKind,
        settings: AddressSettings,
    ) -> Self {
        self.limits.addresses.insert(address.into(), (cursor, settings));
        self
    }

    /// Sets the limits of each connection. The node id is not taken: a temporary broker has a random
    /// one, and a data folder keeps its own.
    pub fn with_connections(self, connections: ConnectionSettings) -> Self {
        Self { connections, ..self }
    }

    /// Sets after how many deliveries a message moves to the queue `DLQ`. The default is 10, and
    /// `None` is never.
    pub fn with_max_deliveries(self, max_deliveries: Option<u32>) -> Self {
        Self { max_deliveries, ..self }
    }

    /// Starts the broker. When this returns, clients can connect.
    ///
    /// # Errors
    /// If a folder or the port can't be used.
    pub fn start(self) -> Result<Broker, StartError> {
        Broker::start(self)
    }
}
