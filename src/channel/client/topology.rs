//! The nodes of the broker's cluster, and which of them a connection has reached.

use core::{fmt, net::IpAddr};
use std::{collections::BTreeMap, string::String, vec::Vec};

use crate::{packet::NodeInfo, types::Connector};

/// Counting those that have left. News of any more is ignored.
const MAX_NODES: usize = 1024;
/// All that a secured broker tells a client that has yet to log in.
const DUMMY_NODE: &str = "00000000-0000-0000-0000-000000000000";

/// Where a broker listens. It is a peer's text, so `Display` escapes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Endpoint {
    /// A name or an IP address, without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// Whether the broker expects TLS there.
    pub tls: bool,
}

impl Endpoint {
    /// An endpoint.
    pub fn new(host: impl Into<String>, port: u16, tls: bool) -> Self {
        Self { host: host.into(), port, tls }
    }

    /// `None` unless it is a TCP connector.
    pub(super) fn of(connector: &Connector<&[u8]>) -> Option<Self> {
        let (host, port) = connector.tcp_address()?;
        let tls = connector.text("sslEnabled", "false").eq_ignore_ascii_case("true");
        Some(Self::new(host, port, tls))
    }

    fn is_same_place(&self, other: &Self) -> bool {
        self.port == other.port
            && (self.host.eq_ignore_ascii_case(&other.host) || self.is_local() && other.is_local())
    }

    fn is_local(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (open, close) = if self.host.contains(':') { ("[", "]") } else { ("", "") };
        write!(f, "{open}{}{close}:{}", self.host.escape_debug(), self.port)
    }
}

/// A broker and its backup, which share an id and their messages.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Node {
    /// The id. It is a peer's text.
    pub id: String,
    /// The one that serves now. A broker outside a cluster doesn't say.
    pub primary: Option<Endpoint>,
    /// The one that takes over if that fails.
    pub backup: Option<Endpoint>,
}

struct Entry {
    event: i64,
    /// `None` once it has left, so that older news can't bring it back.
    node: Option<Node>,
}

/// Where a session was open. Only there does the broker know the ids of its messages.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Node(String),
    /// One of several nodes, none of which announces the endpoint that was dialled.
    Unknown,
    /// The broker had not said, so there is only the endpoint to go by.
    Dialled(Option<Endpoint>),
}

/// What the broker has said of its cluster. It outlasts the connection, until the next one has news.
#[derive(Default)]
pub struct ClusterTopology {
    entries: BTreeMap<String, Entry>,
    own: Option<Node>,
    dialled: Vec<Endpoint>,
    heard: Heard,
}

/// How much has come on this connection.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Heard {
    #[default]
    Nothing,
    Some,
    All,
}

impl ClusterTopology {
    /// The nodes that are up.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.entries.values().filter_map(|entry| entry.node.as_ref())
    }

    /// The node that the client is connected to, or was last, if that can be told. Its backup is
    /// where to reconnect.
    pub fn own(&self) -> Option<&Node> {
        self.own.as_ref()
    }

    pub(super) fn handle_connect(&mut self) {
        self.dialled.clear();
        self.heard = Heard::Nothing;
    }

    pub(super) fn handle_dialled(&mut self, endpoint: Endpoint) {
        self.dialled.push(endpoint);
    }

    /// Whether it changes anything that a driver could dial.
    pub(super) fn handle_news(&mut self, news: &NodeInfo<&[u8]>) -> bool {
        if news.node_id == DUMMY_NODE {
            return false;
        }
        if self.heard == Heard::Nothing {
            (self.entries, self.own, self.heard) = (BTreeMap::new(), None, Heard::Some);
        }
        if news.last {
            self.heard = Heard::All;
        }
        let changed = self.record(news);
        let is_own = |node: &&Node| match &self.own {
            Some(own) => own.id == node.id,
            None => self.heard == Heard::All && self.entries.len() == 1 || self.was_dialled(node),
        };
        // A node that stops says so first, and then its backup is needed most.
        let own = self.nodes().find(is_own).cloned();
        self.own = own.or(self.own.take());
        changed && (news.exit || news.primary.is_some() || news.backup.is_some())
    }

    fn record(&mut self, news: &NodeInfo<&[u8]>) -> bool {
        let id = news.node_id.to_string_lossy();
        if self.entries.len() >= MAX_NODES && !self.entries.contains_key(&id) {
            return false;
        }
        let event = news.unique_event_id;
        let entry = self.entries.entry(id.clone()).or_insert(Entry { event, node: None });
        let old = entry.node.clone();
        let fills_gap = !news.exit && old.as_ref().is_some_and(|node| node.primary.is_none());
        if event < entry.event && !fills_gap {
            return false;
        }
        let endpoint = |connector: &Option<_>| connector.as_ref().and_then(Endpoint::of);
        let (primary, backup) = old.clone().map_or((None, None), |it| (it.primary, it.backup));
        let primary = endpoint(&news.primary).or(primary);
        // A backup that has taken over announces only that it is the primary.
        let backup = endpoint(&news.backup).or(backup).filter(|it| Some(it) != primary.as_ref());
        entry.event = entry.event.max(event);
        entry.node = (!news.exit).then_some(Node { id, primary, backup });
        entry.node != old
    }

    fn was_dialled(&self, node: &Node) -> bool {
        let mut endpoints = node.primary.iter().chain(&node.backup);
        endpoints.any(|endpoint| self.dialled.iter().any(|it| it.is_same_place(endpoint)))
    }

    pub(super) fn place(&self) -> Place {
        match (self.heard, &self.own) {
            (Heard::Nothing, _) | (Heard::Some, None) => {
                Place::Dialled(self.dialled.first().cloned())
            }
            (_, Some(own)) => Place::Node(own.id.clone()),
            (Heard::All, None) => Place::Unknown,
        }
    }

    /// Whether this connection has reached `place`, or `None` until the broker has said enough.
    pub(super) fn is_at(&self, place: &Place) -> Option<bool> {
        match (place, self.place()) {
            (Place::Unknown, _) => Some(false),
            (Place::Dialled(endpoint), _) => Some(endpoint.as_ref() == self.dialled.first()),
            (Place::Node(_), Place::Dialled(_)) => None,
            (_, here) => Some(here == *place),
        }
    }
}

impl fmt::Debug for ClusterTopology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.nodes()).finish()
    }
}
