//! Real brokers talking to each other, and Java's client talking to them through our proxy.

mod links;
mod proxy;
mod tap;

use std::thread;
use std::time::{Duration, Instant};

use interop_kit::{Artemis, PATIENCE};

/// The part of a `broker.xml` that makes a node of a cluster, given where the others reach it and
/// where it reaches another.
fn node(own_port: u16, other_port: u16) -> String {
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

fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "waited in vain until {what}");
        thread::sleep(Duration::from_millis(50));
    }
}

/// Waits until a broker has a bridge to another node.
fn wait_for_cluster(broker: &mut Artemis) {
    wait_until("the cluster forms", || {
        broker.manage("clusterconnection.cluster getNodes").contains("127.0.0.1")
    });
}
