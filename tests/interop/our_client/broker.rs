//! A real broker, with Java's client as the other end of its queues.

use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};
use std::{fs, thread};

use bytes::Buf;
use interop_kit::{Artemis, Java, Release, ledger::number_of};

pub const BODY_SIZE: usize = 1000;

/// An address that starts with a policy's name, such as `block.a`, is full at 200 KB.
fn configuration() -> String {
    let setting =
        |name: &str, xml: &str| format!("<address-setting match='{name}'>{xml}</address-setting>");
    let full = |policy: &str| {
        let sizes =
            "<max-size-bytes>200000</max-size-bytes><page-size-bytes>50000</page-size-bytes>";
        let xml = format!("{sizes}<address-full-policy>{policy}</address-full-policy>");
        setting(&format!("{}.#", policy.to_lowercase()), &xml)
    };
    let settings = [
        // Every cut counts a delivery.
        setting(
            "#",
            "<max-delivery-attempts>-1</max-delivery-attempts><auto-delete-queues>false</auto-delete-queues><expiry-address>expired</expiry-address>",
        ),
        setting(
            "poison.#",
            "<max-delivery-attempts>3</max-delivery-attempts><dead-letter-address>dead</dead-letter-address>",
        ),
        setting(
            "manual.#",
            "<auto-create-queues>false</auto-create-queues><auto-create-addresses>false</auto-create-addresses>",
        ),
        setting("slow.#", "<default-consumer-window-size>0</default-consumer-window-size>"),
        ["BLOCK", "FAIL", "PAGE", "DROP"].map(full).concat(),
    ];
    let queue = |name| {
        format!("<address name='{name}'><anycast><queue name='{name}'/></anycast></address>")
    };
    format!(
        "<address-settings>{}</address-settings><addresses>{}</addresses>",
        settings.concat(),
        ["dead", "expired"].map(queue).concat()
    )
}

pub struct Broker {
    pub release: Release,
    pub port: u16,
    artemis: Mutex<Artemis>,
    witness: Mutex<Option<Java>>,
}

impl Broker {
    pub fn start(release: Release) -> Self {
        let artemis = Artemis::start(release, &configuration());
        Self { release, port: artemis.port(), artemis: artemis.into(), witness: None.into() }
    }

    /// One broker for each release, which the tests share.
    pub fn each() -> impl Iterator<Item = &'static Self> {
        static BROKERS: LazyLock<[Broker; 3]> = LazyLock::new(|| Release::ALL.map(Broker::start));
        BROKERS.iter().inspect(|broker| eprintln!("against {:?}", broker.release))
    }

    /// As `kill -9`, and then a start on the same files.
    pub fn restart(&self) {
        self.artemis.lock().unwrap().restart();
        *self.witness.lock().unwrap() = None;
    }

    pub fn manage(&self, command: &str) -> String {
        self.artemis.lock().unwrap().manage(command)
    }

    pub fn count(&self, queue: &str) -> usize {
        let count = self.manage(&format!("queue.{queue} getMessageCount"));
        count.parse().unwrap_or_else(|_| panic!("{count}"))
    }

    /// How many messages the broker counts as delivered and unacknowledged.
    pub fn delivering(&self, queue: &str) -> usize {
        self.manage(&format!("queue.{queue} getDeliveringCount")).parse().unwrap()
    }

    /// The same once the queue's consumers have gone. No client can get these before a restart.
    pub fn stranded(&self, queue: &str) -> usize {
        let start = Instant::now();
        while self.delivering(queue) > 0 && start.elapsed() < Duration::from_secs(10) {
            thread::sleep(Duration::from_millis(20));
        }
        self.delivering(queue)
    }

    /// The description of the session whose metadata gives this `purpose`.
    pub fn session_with(&self, purpose: &str) -> serde_json::Value {
        let sessions: Vec<serde_json::Value> =
            serde_json::from_str(&self.manage("broker listAllSessionsAsJSON")).unwrap();
        sessions.into_iter().find(|it| it["metadata"]["purpose"] == purpose).expect(purpose)
    }

    fn ask_java(&self, command: &str) {
        let start = || Java::start(self.release, "scenario.Witness", &[&self.port.to_string()]);
        assert_eq!(self.witness.lock().unwrap().get_or_insert_with(start).ask(command), "done");
    }

    /// Java's client sends messages numbered from 0, and compresses them if they are large.
    pub fn fill(&self, address: &str, count: usize, size: usize) {
        self.ask_java(&format!("fill {address} {count} {size}"));
    }

    /// The id and the body of each message that Java's client takes from `queue`.
    pub fn drain_bodies(&self, queue: &str) -> Vec<(i64, Vec<u8>)> {
        let file = tempfile::NamedTempFile::new().unwrap();
        self.ask_java(&format!("drain {queue} {} {}", self.count(queue), file.path().display()));
        let records = fs::read(file).unwrap();
        let (mut rest, mut messages) = (&records[..], Vec::new());
        while !rest.is_empty() {
            let (id, size) = (rest.get_i64(), rest.get_u32() as usize);
            messages.push((id, rest.split_off(..size).unwrap().to_vec()));
        }
        messages
    }

    /// The numbers of the messages that Java's client takes from `queue`.
    pub fn drain(&self, queue: &str) -> Vec<u64> {
        self.drain_bodies(queue).iter().map(|(_, body)| number_of(body).unwrap()).collect()
    }
}
