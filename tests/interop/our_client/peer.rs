//! Both ends of a scenario: a real broker, and the crate's client on a blocking socket.

use std::collections::{BTreeMap, HashSet};
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use artemis_core_codec::channel::Credentials;
use artemis_core_codec::{
    Packet, SimpleString, channel::client::*, message::MessageBuilder, packet::CreateQueueV2,
    types::RoutingType,
};

use interop_kit::{Java, Release};

/// Long enough for a loaded machine; it only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);
pub const BODY_SIZE: usize = 1000;

/// A `scenario.RemoteBroker`.
#[derive(Clone)]
pub struct Artemis {
    pub release: Release,
    pub port: u16,
    java: Arc<Mutex<Java>>,
}

impl Artemis {
    pub fn start(release: Release) -> Self {
        let mut java = Java::start(release, "scenario.RemoteBroker", &[]);
        Self { release, port: java.line().parse().unwrap(), java: Arc::new(Mutex::new(java)) }
    }

    /// One broker for each release, which the tests share.
    pub fn each() -> impl Iterator<Item = Self> {
        static BROKERS: LazyLock<[Artemis; 3]> = LazyLock::new(|| Release::ALL.map(Artemis::start));
        BROKERS.iter().cloned().inspect(|broker| eprintln!("against {:?}", broker.release))
    }

    pub fn ask(&self, command: &str) -> String {
        self.java.lock().unwrap().ask(command)
    }

    /// The number and body size of each message that Java's client takes from `queue`.
    pub fn drain_sized(&self, queue: &str) -> Vec<(i32, usize)> {
        let line = self.ask(&format!("drain {queue}"));
        let messages = line.split_whitespace().map(|message| message.split_once(':').unwrap());
        messages.map(|(number, size)| (number.parse().unwrap(), size.parse().unwrap())).collect()
    }

    pub fn drain(&self, queue: &str) -> Vec<i32> {
        let messages = self.drain_sized(queue);
        assert!(messages.iter().all(|&(_, size)| size == BODY_SIZE), "{messages:?}");
        messages.into_iter().map(|(number, _)| number).collect()
    }
}

pub struct Sent {
    pub number: i32,
    pub address: String,
    pub outcome: Option<Result<(), Error>>,
}

pub struct Peer {
    pub client: Client,
    pub session: Session,
    pub sent: BTreeMap<RequestId, Sent>,
    pub blocked: HashSet<SimpleString>,
    /// All events but those that `sent` and `blocked` record.
    pub events: Vec<Event>,
    socket: TcpStream,
    port: u16,
}

fn connect(port: u16) -> TcpStream {
    let socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
    socket.set_nodelay(true).unwrap();
    socket.set_read_timeout(Some(Duration::from_millis(50))).unwrap();
    socket
}

impl Peer {
    pub fn connect(broker: &Artemis, password: &str, settings: SessionSettings) -> Self {
        let credentials = Some(Credentials::new("ada", password));
        let client = ClientSettings::new().with_credentials(credentials);
        let mut client = Client::new(client, Instant::now());
        let session = client.open_session(settings, Instant::now()).unwrap();
        let (sent, blocked, events) = Default::default();
        let (socket, port) = (connect(broker.port), broker.port);
        let mut peer = Self { client, session, sent, blocked, events, socket, port };
        peer.until(|peer| !peer.events.is_empty());
        peer
    }

    pub fn open(broker: &Artemis, settings: SessionSettings) -> Self {
        let mut peer = Self::connect(broker, "secret", settings);
        assert_eq!(peer.events.pop(), Some(Event::SessionOpened(peer.session)));
        peer
    }

    pub fn flush(&mut self) {
        match self.socket.write_all(self.client.output()) {
            Ok(()) => self.client.handle_written(self.client.output().len()),
            Err(_) => self.client.handle_disconnect(Instant::now()),
        }
    }

    pub fn until(&mut self, done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        let mut buffer = [0; 16 << 10];
        loop {
            self.take_events();
            if done(self) {
                return;
            }
            assert!(start.elapsed() < PATIENCE, "stuck after {:?}", self.events.last());
            self.flush();
            match self.socket.read(&mut buffer).map_err(|error| error.kind()) {
                Err(ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) => {}
                Ok(0) | Err(_) => self.client.handle_disconnect(Instant::now()),
                Ok(count) => self.client.handle_input(&buffer[..count], Instant::now()),
            }
            self.client.handle_timeout(Instant::now());
        }
    }

    fn take_events(&mut self) {
        while let Some(event) = self.client.poll_event() {
            match event {
                Event::Settled { id, result, .. } => {
                    let earlier = self.sent.get_mut(&id).unwrap().outcome.replace(result);
                    assert_eq!(earlier, None, "settled twice");
                }
                Event::Blocked(_, address) => assert!(self.blocked.insert(address)),
                Event::Unblocked(_, address) => assert!(self.blocked.remove(&address)),
                other => self.events.push(other),
            }
        }
    }

    /// Writes only so many tenths of the output, reads no more, and carries on over a new socket.
    pub fn cut(&mut self, tenths: usize) {
        let output = self.client.output();
        self.socket.write_all(&output[..output.len() * tenths / 10]).unwrap();
        self.socket = connect(self.port);
        self.client.handle_disconnect(Instant::now());
        self.client.reconnect(Instant::now()).unwrap();
    }

    /// Takes the first event that `pick` wants.
    pub fn expect<T>(&mut self, pick: impl Fn(&Event) -> Option<T>) -> T {
        self.until(|peer| peer.events.iter().any(|event| pick(event).is_some()));
        let index = self.events.iter().position(|event| pick(event).is_some()).unwrap();
        pick(&self.events.remove(index)).unwrap()
    }

    pub fn call(&mut self, request: impl Into<Packet>) -> Result<Reply, Error> {
        let call = self.client.call(self.session, request, Instant::now()).unwrap();
        self.expect(|event| match event {
            Event::Replied { id, result } if *id == call => Some(result.clone()),
            _ => None,
        })
    }

    pub fn create_queue(&mut self, name: &str, durable: bool) {
        let create = CreateQueueV2::new(name.into(), name.into()).with_durable(durable);
        assert_eq!(
            self.call(create.with_routing_type(Some(RoutingType::Anycast))),
            Ok(Reply::Done)
        );
    }

    /// A producer for a new durable queue.
    pub fn producer(&mut self, queue: &str, settings: ProducerSettings) -> Producer {
        self.create_queue(queue, true);
        let settings = settings.with_address(Some(queue.into()));
        self.client.create_producer(self.session, settings).unwrap()
    }

    pub fn is_busy(&self, producer: Producer) -> bool {
        self.client.readiness(producer) == Ok(Readiness::Busy)
    }

    /// Sends the next number once the producer is ready.
    pub fn send(&mut self, producer: Producer, address: &str, durable: bool) -> RequestId {
        self.until(|peer| !peer.is_busy(producer));
        let mut builder = MessageBuilder::new();
        builder.address(address).durable(durable).property("number", self.sent.len() as i32);
        let message = builder.bytes(&[7; BODY_SIZE]);
        let id = self.client.send(producer, &message, Instant::now()).unwrap();
        self.note(id, address)
    }

    pub fn note(&mut self, id: RequestId, address: &str) -> RequestId {
        let number = self.sent.len() as i32;
        self.sent.insert(id, Sent { number, address: address.into(), outcome: None });
        id
    }

    pub fn settle(&mut self) {
        self.until(|peer| peer.sent.values().rev().all(|sent| sent.outcome.is_some()));
    }

    pub fn accepted(&self, address: &str) -> Vec<i32> {
        let sent = self.sent.values().filter(|sent| sent.address == address);
        sent.filter(|sent| sent.outcome == Some(Ok(()))).map(|sent| sent.number).collect()
    }

    pub fn failures(&self) -> Vec<Error> {
        self.sent.values().filter_map(|sent| sent.outcome.clone()?.err()).collect()
    }
}
