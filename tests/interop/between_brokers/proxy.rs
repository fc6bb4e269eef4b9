//! Java's JMS client, through `examples/proxy.rs`, to a secured cluster.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::sync::LazyLock;

use artemis_core_codec::{Packet, Version};
use interop_kit::{Artemis, Java, Release, layouts};

use super::tap::Tap;
use crate::programs::{Running, build_example};

/// Longer than the rest of a delivery, so that the broker's count runs far ahead of the client's.
static PREFIX: LazyLock<String> = LazyLock::new(|| "tenant-".repeat(30) + ".");

/// Two nodes. `xml` makes the rest of the first one's configuration from its port.
fn cluster(xml: impl Fn(u16) -> String) -> [Artemis; 2] {
    layouts::cluster(
        Release::Newest,
        |index, port| if index == 0 { xml(port) } else { String::new() },
    )
}

struct Example {
    _process: Running,
    output: BufReader<std::process::ChildStdout>,
    /// The broker's port for each of the proxy's.
    routes: BTreeMap<u16, u16>,
}

impl Example {
    /// Starts the proxy and a client of it.
    fn start(broker_port: u16, url_options: &str) -> (Self, Java) {
        let mut command = Command::new(build_example("proxy"));
        command.args(["--prefix", &PREFIX, "--listen", "127.0.0.1:0", "--broker"]);
        let mut process = Running::start(command.arg(format!("127.0.0.1:{broker_port}")));
        let output = BufReader::new(process.child.stdout.take().unwrap());
        let mut proxy = Self { _process: process, output, routes: BTreeMap::new() };
        let url = format!("tcp://127.0.0.1:{}{url_options}", proxy.next_port());
        (proxy, Java::start(Release::Newest, "jms.Crowd", &[&url]))
    }

    /// Reads `listening on 127.0.0.1:1 for "127.0.0.1:2"`.
    fn next_port(&mut self) -> u16 {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        let port = |part: &str| part.split([' ', '"']).next().unwrap().parse::<u16>().unwrap();
        let ports = Vec::from_iter(line.split(':').skip(1).map(port));
        self.routes.insert(ports[0], ports[1]);
        ports[0]
    }

    /// The broker that each of the client's connections leads to. Panics if one goes round the proxy.
    fn brokers_of(&mut self, client: &mut Java) -> Vec<u16> {
        let ports = client.ask("ports");
        if self.routes.len() < 2 {
            self.next_port();
        }
        let route = |port: &str| self.routes.get(&port.parse().unwrap()).copied();
        ports
            .split(' ')
            .map(|port| route(port).expect("a connection goes round the proxy"))
            .collect()
    }
}

#[test]
fn a_default_client_moves_200_000_messages_and_never_goes_round() {
    let mut nodes = cluster(|_| String::new());
    let (mut proxy, mut client) = Example::start(nodes[0].port(), "");
    assert_eq!(client.ask("talk"), "2097152 reply news null");
    assert_eq!(client.ask("move 200000"), "200000");

    let brokers = proxy.brokers_of(&mut client);
    let mut added = 0;
    for node in &mut nodes {
        assert!(brokers.contains(&node.port()), "the client spreads its connections");
        assert!(node.manage("queue.orders getName").starts_with("error"));
        added +=
            node.manage(&format!("queue.{}orders getMessagesAdded", *PREFIX)).parse().unwrap_or(0);
    }
    assert_eq!(added, 200_000);
}

#[test]
fn a_redirected_client_stays_behind_the_proxy() {
    let nodes = cluster(|port| {
        format!(
            "<acceptors><acceptor name='core'>tcp://127.0.0.1:{port}?protocols=CORE;router=away</acceptor></acceptors>
             <connection-routers><connection-router name='away'>
               <key-type>USER_NAME</key-type>
               <local-target-filter>ACTIVEMQ.CLUSTER.ADMIN.USER</local-target-filter>
               <policy name='FIRST_ELEMENT'/>
               <pool>
                 <username>ada</username><password>secret</password>
                 <check-period>200</check-period>
                 <static-connectors><connector-ref>other</connector-ref></static-connectors>
               </pool>
             </connection-router></connection-routers>"
        )
    });
    // With a confirmation window, the broker would reveal a packet that the proxy has added.
    let options = "?reconnectAttempts=30&retryInterval=100&confirmationWindowSize=1000&consumerWindowSize=4000";
    let (mut proxy, mut client) = Example::start(nodes[0].port(), options);
    assert_eq!(proxy.brokers_of(&mut client), [nodes[1].port(); 4]);
    assert_eq!(client.ask("move 2000"), "2000");
}

#[test]
fn the_oldest_release_gets_no_more_than_it_grants() {
    let tap = Tap::start();
    let _broker = Artemis::start_on(Release::Oldest, tap.broker_port, "");
    let (_proxy, mut client) = Example::start(tap.port, "");
    assert_eq!(client.ask("move 10000"), "10000");

    let (mut granted, mut received) = (0, 0);
    for frame in tap.frames() {
        match frame.decode(Version(130)).unwrap() {
            Packet::CreditGrant(grant) => granted += grant.credits as usize,
            Packet::SendMessage(send) => received += send.message.credit_cost(),
            _ => {}
        }
    }
    println!("{received} bytes for {granted} of credit");
    assert!((received..received + received / 5).contains(&granted));
    assert_eq!(client.ask("talk"), "2097152 reply news null");
}
