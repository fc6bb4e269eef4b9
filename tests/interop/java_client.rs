//! The unmodified Java core client against the example broker.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::ops::Range;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{fs, thread};

use artemis_core_codec::{Framer, PacketType};

use crate::programs::ExampleBroker;
use interop_kit::{Java, Release};

const FULL: &str = "ActiveMQAddressFullException";
const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

#[test]
fn the_newest_client_uses_our_broker() {
    run_scenarios(Release::Newest);
}

#[test]
fn the_oldest_client_uses_our_broker() {
    run_scenarios(Release::Oldest);
}

/// They share a JVM, and each has a broker of its own.
fn run_scenarios(release: Release) {
    let mut client = Client { java: Java::start(release, "scenario.Client", &[]), release };
    macro_rules! run {
        ($($scenario:ident),*) => {$(
            eprintln!("{release:?}: {}", stringify!($scenario));
            $scenario(&mut client);
        )*};
    }
    run!(
        creates_produces_consumes_and_acknowledges,
        needs_the_password,
        works_with_every_window,
        sends_and_receives_large_messages,
        block_stalls_until_the_queue_is_drained,
        a_parked_producer_is_refused_at_the_deadline,
        fail_throws_and_loses_nothing,
        drop_discards_only_what_does_not_fit,
        page_keeps_ten_times_the_limit_out_of_memory,
        a_full_disk_throws_and_loses_nothing,
        reconnects_and_gets_the_unacknowledged_again
    );
}

fn creates_produces_consumes_and_acknowledges(client: &mut Client) {
    let _broker = client.start_broker("", "");
    assert_eq!(client.java.ask("create q"), "ActiveMQQueueExistsException");
    assert_eq!(client.java.ask("consume missing"), "ActiveMQNonExistentQueueException");
    assert_eq!(client.java.ask("queues q"), "[q]");
    assert_eq!(client.java.ask("queues missing"), "[]");
    let refused = client.send("missing", 0..1, 10, Kind::Durable);
    assert_eq!(refused, (0, "ActiveMQNonExistentQueueException".into()));

    client.send_all(0..10, 100, Kind::Durable);
    client.send_all(10..20, 0, Kind::Transient);
    client.order("consume q");
    assert_eq!(client.java.ask("receive 5 last"), ids(0..5));
    assert_eq!(client.java.ask("receive 2 none"), ids(5..7));
    assert_eq!(client.java.ask("receive 3 each"), ids(7..10));
    client.order("close-consumer");
    assert_eq!(client.drain(), ids((5..7).chain(10..20)));
    client.order("disconnect");
}

fn needs_the_password(client: &mut Client) {
    let broker = ExampleBroker::start("--user ada --password sésame");
    let connect = format!("connect tcp://127.0.0.1:{}", broker.port);
    client.order(&connect);
    assert_eq!(client.java.ask("login ada wrong"), "ActiveMQSecurityException");
    assert_eq!(client.java.ask("login eve sésame"), "ActiveMQSecurityException");
    client.order("login ada sésame");
    client.order("create q");
    client.order("disconnect");

    if client.release == Release::Newest {
        assert_eq!(client.java.ask(&format!("{connect} ada wrong")), "ActiveMQSecurityException");
        client.order("disconnect");
        client.order(&format!("{connect} ada sésame"));
        client.order("login ada sésame");
        client.order("disconnect");
    }
}

fn works_with_every_window(client: &mut Client) {
    for options in [
        "consumerWindowSize=0&producerWindowSize=1024",
        "consumerWindowSize=-1&producerWindowSize=-1",
        "confirmationWindowSize=4096&blockOnAcknowledge=true",
    ] {
        let _broker = client.start_broker("", options);
        client.send_all(0..100, KIB, Kind::Transient);
        client.send_all(100..102, 300 * KIB, Kind::Durable);
        client.send_all(102..110, KIB, Kind::Durable);
        assert_eq!(client.drain(), ids(0..110), "{options}");
        client.order("disconnect");
    }
}

fn sends_and_receives_large_messages(client: &mut Client) {
    for options in ["", "compressLargeMessage=true"] {
        let _broker = client.start_broker("--max-bytes 65536", options);
        client.send_all(0..1, 3 * MIB, Kind::Streamed);
        client.send_all(1..2, 10, Kind::Durable);
        client.send_all(2..4, 200 * KIB, Kind::Transient);
        client.send_all(4..5, 0, Kind::Streamed);
        assert_eq!(client.drain(), ids(0..5), "{options}");
        client.order("disconnect");
    }
}

fn block_stalls_until_the_queue_is_drained(client: &mut Client) {
    for kind in [Kind::Durable, Kind::Transient] {
        let broker = client.start_broker("--policy block --max-bytes 65536", "");
        client.start_sending("q", 0..500, KIB, kind);
        broker.process.wait_for_log("the address is at its limit on bytes");
        // The limit, and at most two windows of 64 KiB that were granted before it was reached.
        let sent: usize = client.java.ask("await-blocked").parse().unwrap();
        assert!((50..192).contains(&sent), "blocked after {sent}");

        client.order("consume q");
        assert_eq!(client.java.ask("receive 500 all"), ids(0..500));
        assert_eq!(client.await_sent(), (500, "ok".into()));
        client.order("close-consumer");
        assert_eq!(client.drain(), "");
        client.order("disconnect");
    }
}

fn a_parked_producer_is_refused_at_the_deadline(client: &mut Client) {
    let _broker = client.start_broker("--policy block --max-messages 10 --park-timeout-ms 500", "");
    let start = Instant::now();
    let (accepted, outcome) = client.send("q", 0..500, KIB, Kind::Durable);
    assert!(start.elapsed() >= Duration::from_millis(500), "it was refused without waiting");
    assert_eq!(outcome, FULL);
    assert!(accepted >= 10);
    assert_eq!(client.drain(), ids(0..accepted));
    client.order("disconnect");
}

/// Against Artemis, the transient sends that are under way when the address fills are lost.
fn fail_throws_and_loses_nothing(client: &mut Client) {
    for kind in [Kind::Durable, Kind::Transient] {
        let _broker = client.start_broker("--policy fail --max-messages 20", "");
        let (accepted, outcome) = client.send("q", 0..500, KIB, kind);
        assert_eq!(outcome, FULL);
        match kind {
            Kind::Durable => assert_eq!(accepted, 20),
            _ => assert!((20..150).contains(&accepted), "{accepted} were accepted"),
        }
        assert_eq!(client.drain(), ids(0..accepted));

        // Java spends a refusal on whichever send comes next, so those still under way fail one each.
        let mut retries = (0..5).map(|_| client.send("q", 500..501, KIB, kind));
        assert!(retries.any(|(accepted, _)| accepted == 1), "it never recovered");
        assert_eq!(client.drain(), "500");
        client.order("disconnect");
    }
}

fn drop_discards_only_what_does_not_fit(client: &mut Client) {
    let _broker = client.start_broker("--policy drop --max-messages 20", "");
    client.send_all(0..200, KIB, Kind::Durable);
    assert_eq!(client.drain(), ids(0..20));
    client.send_all(200..210, KIB, Kind::Durable);
    assert_eq!(client.drain(), ids(200..210));
    client.order("disconnect");
}

fn page_keeps_ten_times_the_limit_out_of_memory(client: &mut Client) {
    const LIMIT: usize = 4 * MIB;
    const SIZE: usize = 16 * KIB;
    const COUNT: usize = 10 * LIMIT / SIZE;

    let broker = client.start_broker(&format!("--policy page --max-bytes {LIMIT}"), "");
    let idle = peak_memory(&broker);
    client.send_all(0..COUNT, SIZE, Kind::Transient);
    client.send_all(COUNT..COUNT + 1, SIZE, Kind::Durable);
    assert_eq!(client.java.ask("depth q"), (COUNT + 1).to_string());

    // With room in memory again, new messages still must not overtake those in the pages.
    client.order("consume q");
    assert_eq!(client.java.ask("receive 1000 all"), ids(0..1000));
    client.order("close-consumer");
    client.send_all(COUNT + 1..COUNT + 100, SIZE, Kind::Durable);
    assert_eq!(client.drain(), ids(1000..COUNT + 100));

    let growth = peak_memory(&broker) - idle;
    eprintln!("the broker grew by {} KiB", growth / KIB);
    assert!(growth < 3 * LIMIT, "the broker grew by {growth} bytes");
    client.order("disconnect");
}

fn a_full_disk_throws_and_loses_nothing(client: &mut Client) {
    for kind in [Kind::Durable, Kind::Transient] {
        let _broker = client.start_broker("--max-bytes 10000 --max-disk-bytes 100000", "");
        let (accepted, outcome) = client.send("q", 0..1000, KIB, kind);
        assert_eq!(outcome, FULL);
        assert!(accepted >= 80, "{accepted} were accepted");
        assert_eq!(client.drain(), ids(0..accepted));
        client.order("disconnect");
    }
}

fn reconnects_and_gets_the_unacknowledged_again(client: &mut Client) {
    let broker = ExampleBroker::start("");
    let (port, connections) = relay(broker.port, 2);
    client.connect(port, "reconnectAttempts=5&retryInterval=10&blockOnAcknowledge=true");
    let (opening, socket) = connections.recv().unwrap();
    match client.release {
        Release::Newest => assert_eq!(opening, PacketType::CONNECT),
        Release::Middle | Release::Oldest => assert_eq!(opening, PacketType::SUBSCRIBE_TOPOLOGY_V2),
    }

    client.send_all(0..4, KIB, Kind::Durable);
    client.order("consume q");
    assert_eq!(client.java.ask("receive 2 all"), "0 1");
    assert_eq!(client.java.ask("receive 2 none"), "2 3");
    socket.shutdown(Shutdown::Both).unwrap();
    client.order("await-reconnect");
    assert_eq!(connections.recv().unwrap().0, PacketType::CONNECT);
    assert_eq!(client.java.ask("receive 2 all"), "2x2 3x2");
    client.send_all(4..8, KIB, Kind::Durable);
    assert_eq!(client.java.ask("receive -1 all"), ids(4..8));
    client.order("disconnect");
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    /// Java waits for the reply.
    Durable,
    /// Java asks for no reply.
    Transient,
    /// Durable, with a stream for a body.
    Streamed,
}

/// Drives `scenario.Client`.
struct Client {
    java: Java,
    release: Release,
}

impl Client {
    #[track_caller]
    fn order(&mut self, command: &str) {
        assert_eq!(self.java.ask(command), "ok", "{command}");
    }

    /// Logs in, and creates the queue `q`.
    fn connect(&mut self, port: u16, options: &str) {
        // With credentials for the connection itself, the newest client opens with CONNECT.
        let credentials = if self.release == Release::Newest { " any one" } else { "" };
        self.order(&format!("connect tcp://127.0.0.1:{port}?{options}{credentials}"));
        self.order("login any one");
        self.order("create q");
    }

    fn start_broker(&mut self, flags: &str, client_options: &str) -> ExampleBroker {
        let broker = ExampleBroker::start(flags);
        self.connect(broker.port, client_options);
        broker
    }

    fn start_sending(&mut self, address: &str, ids: Range<usize>, size: usize, kind: Kind) {
        self.order(&format!("start-sending {address} {} {} {size} {kind:?}", ids.start, ids.end));
    }

    /// How many sends returned normally, and then "ok" or the exception.
    fn await_sent(&mut self) -> (usize, String) {
        let line = self.java.ask("await-sent");
        let (accepted, outcome) = line.split_once(' ').unwrap();
        (accepted.parse().unwrap(), outcome.into())
    }

    fn send(&mut self, to: &str, ids: Range<usize>, size: usize, kind: Kind) -> (usize, String) {
        self.start_sending(to, ids, size, kind);
        self.await_sent()
    }

    #[track_caller]
    fn send_all(&mut self, ids: Range<usize>, size: usize, kind: Kind) {
        assert_eq!(self.send("q", ids.clone(), size, kind), (ids.len(), "ok".into()));
    }

    /// Takes and acknowledges all that is in `q`, and checks that none of it comes back.
    fn drain(&mut self) -> String {
        let depth = self.java.ask("depth q");
        self.order("consume q");
        // `receiveImmediate` alone could stop early: it can overtake Java's own flow tokens.
        let received = self.java.ask(&format!("receive {depth} all"));
        assert_eq!(self.java.ask("receive -1 all"), "");
        self.order("close-consumer");
        assert_eq!(self.java.ask("depth q"), "0");
        received
    }
}

fn ids(ids: impl Iterator<Item = usize>) -> String {
    ids.map(|id| id.to_string()).collect::<Vec<_>>().join(" ")
}

fn peak_memory(broker: &ExampleBroker) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", broker.process.child.id())).unwrap();
    let mut words = status.split_whitespace().skip_while(|&word| word != "VmHWM:");
    words.nth(1).unwrap().parse::<usize>().unwrap() * KIB
}

/// Passes `count` connections on to the broker. For each it gives the first packet that is not a
/// ping, and the socket to cut.
fn relay(broker_port: u16, count: usize) -> (u16, Receiver<(PacketType, TcpStream)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (sender, connections) = mpsc::channel();
    thread::spawn(move || {
        for mut client in listener.incoming().take(count).map(Result::unwrap) {
            let mut broker = TcpStream::connect(("127.0.0.1", broker_port)).unwrap();
            pipe(&broker, &client);
            let (mut framer, mut unread) = (Framer::new(), bytes::BytesMut::new());
            let opening = loop {
                match framer.split_shared(&mut unread).unwrap().map(|frame| frame.packet_type()) {
                    None | Some(PacketType::PING) => {}
                    Some(opening) => break opening,
                }
                let mut byte = [0];
                client.read_exact(&mut byte).unwrap();
                broker.write_all(&byte).unwrap();
                unread.extend(byte);
            };
            pipe(&client, &broker);
            sender.send((opening, client)).unwrap();
        }
    });
    (port, connections)
}

fn pipe(from: &TcpStream, to: &TcpStream) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    thread::spawn(move || {
        // A cut connection ends in an error, which only has to be passed on.
        let _ = io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Both)
    });
}
