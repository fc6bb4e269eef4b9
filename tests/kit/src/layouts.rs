//! Brokers that work together, on loopback and without discovery.

use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::{Artemis, PATIENCE, Release, free_port};

/// Panics if `condition` doesn't come true.
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "waited in vain until {what}");
        thread::sleep(Duration::from_millis(50));
    }
}

/// The part of a `broker.xml` that makes a node of a cluster, given where the others reach it and
/// where it reaches another.
pub fn node(own_port: u16, other_port: u16) -> String {
    format!(
        "<connectors>
           <connector name='own'>tcp://127.0.0.1:{own_port}</connector>
           <connector name='other'>tcp://127.0.0.1:{other_port}</connector>
         </connectors>
         <cluster-connections><cluster-connection name='cluster'>
           <connector-ref>own</connector-ref>
           <retry-interval>100</retry-interval>
           <static-connectors><connector-ref>other</connector-ref></static-connectors>
         </cluster-connection></cluster-connections>"
    )
}

/// Waits until a broker has a bridge to each of `others` nodes.
pub fn wait_for_cluster(broker: &mut Artemis, others: usize) {
    wait_until("the cluster forms", || {
        broker.manage("clusterconnection.cluster getNodes").matches("127.0.0.1:").count() >= others
    });
}

/// `N` nodes that know each other. `xml` makes the rest of each one's configuration from its index
/// and port.
pub fn cluster<const N: usize>(
    release: Release,
    xml: impl Fn(usize, u16) -> String,
) -> [Artemis; N] {
    let ports = [(); N].map(|()| free_port());
    let mut nodes = thread::scope(|scope| {
        let starting: [_; N] = std::array::from_fn(|index| {
            let port = ports[index];
            let xml = node(port, ports[(index + 1) % N]) + &xml(index, port);
            scope.spawn(move || Artemis::start_on(release, port, &xml))
        });
        starting.map(|node| node.join().unwrap())
    });
    nodes.iter_mut().for_each(|node| wait_for_cluster(node, N - 1));
    nodes
}

/// A broker, and a backup that is ready to take over. The names in their `broker.xml` are the oldest
/// release's, which the newest still takes.
pub struct Pair {
    pub primary: Artemis,
    pub backup: Artemis,
    _store: Option<TempDir>,
}

impl Pair {
    /// Both use one folder, and whoever holds its lock serves.
    pub fn shared_store(release: Release, xml: &str) -> Self {
        let store = tempfile::tempdir().unwrap();
        let folders = ["journal", "bindings", "paging", "large-messages"].map(|name| {
            format!("<{name}-directory>{}</{name}-directory>", store.path().join(name).display())
        });
        let pair = Self::start(release, "shared-store", &(folders.concat() + xml));
        Self { _store: Some(store), ..pair }
    }

    /// The backup keeps a copy.
    pub fn replicated(release: Release, xml: &str) -> Self {
        let mut pair = Self::start(release, "replication", xml);
        wait_until("the backup has all files", || {
            pair.backup.manage("server isReplicaSync") == "true"
        });
        pair
    }

    fn start(release: Release, policy: &str, xml: &str) -> Self {
        let start = |own, other, role| {
            let policy = format!("<ha-policy><{policy}><{role}/></{policy}></ha-policy>");
            Artemis::start_on(release, own, &(node(own, other) + &policy + xml))
        };
        let (first, second) = (free_port(), free_port());
        let (mut primary, backup) = (start(first, second, "master"), start(second, first, "slave"));
        wait_until("the backup is announced", || {
            primary.manage("broker listNetworkTopology").contains(&format!(":{second}"))
        });
        Self { primary, backup, _store: None }
    }
}

/// A broker that serves nobody, and sends each client on to the first of `targets` that is up.
pub fn router(targets: &[u16]) -> Artemis {
    let port = free_port();
    let each = |xml: fn(&u16) -> String| String::from_iter(targets.iter().map(xml));
    let connectors =
        each(|to| format!("<connector name='to-{to}'>tcp://127.0.0.1:{to}</connector>"));
    let references = each(|to| format!("<connector-ref>to-{to}</connector-ref>"));
    let xml = format!(
        "<acceptors>
           <acceptor name='door'>tcp://127.0.0.1:{port}?protocols=CORE;router=door</acceptor>
         </acceptors>
         <connectors>{connectors}</connectors>
         <connection-routers><connection-router name='door'>
           <policy name='FIRST_ELEMENT'/>
           <pool>
             <username>ada</username><password>secret</password>
             <check-period>200</check-period>
             <static-connectors>{references}</static-connectors>
           </pool>
         </connection-router></connection-routers>"
    );
    Artemis::start_on(Release::Newest, port, &xml)
}
