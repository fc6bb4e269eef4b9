//! The crate's client on a blocking socket, for tests that go step by step.

use std::collections::{BTreeMap, HashSet};
use std::time::Instant;

use artemis_core_codec::{
    Packet, SimpleString, Storage,
    channel::client::*,
    message::{Message, MessageBuilder},
    packet::NewQueue,
    types::{MessageId, RoutingType},
};
use interop_kit::{PATIENCE, ledger::number_of};

use super::{
    broker::{BODY_SIZE, Broker},
    socket::{Socket, logged_in},
};

pub struct Sent {
    pub number: u64,
    pub address: String,
    pub outcome: Option<Result<(), Error>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Taken {
    pub number: u64,
    pub id: MessageId,
    pub deliveries: i32,
}

pub struct Peer {
    pub client: Client,
    pub session: Session,
    pub sent: BTreeMap<RequestId, Sent>,
    pub blocked: HashSet<SimpleString>,
    /// All events but those that `sent` and `blocked` record.
    pub events: Vec<Event>,
    socket: Socket,
    port: u16,
}

pub fn body(number: u64, size: usize) -> Vec<u8> {
    [&number.to_be_bytes()[..], &vec![0; size - size_of::<u64>()]].concat()
}

impl Peer {
    pub fn connect(port: u16, client: ClientSettings, settings: SessionSettings) -> Self {
        let mut client = Client::new(client, Instant::now());
        let session = client.open_session(settings, Instant::now()).unwrap();
        let (sent, blocked, events) = Default::default();
        let socket = Socket::connect(port);
        let mut peer = Self { client, session, sent, blocked, events, socket, port };
        peer.until(|peer| !peer.events.is_empty());
        peer
    }

    pub fn open(broker: &Broker, settings: SessionSettings) -> Self {
        let mut peer = Self::connect(broker.port, logged_in(), settings);
        assert_eq!(peer.events.pop(), Some(Event::SessionOpened(peer.session)));
        peer
    }

    pub fn until(&mut self, done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        loop {
            self.take_events();
            if done(self) {
                return;
            }
            assert!(start.elapsed() < PATIENCE / 3, "stuck after {:?}", self.events.last());
            self.socket.exchange(&mut self.client);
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
                Event::Ready(_) | Event::Readable(_) | Event::TopologyChanged => {}
                Event::Interrupted(_) => {
                    self.socket = Socket::connect(self.port);
                    self.client.reconnect(Instant::now()).unwrap();
                }
                other => self.events.push(other),
            }
        }
    }

    /// Drops the socket, and waits until the session is restored on another.
    pub fn cut(&mut self) {
        self.client.handle_disconnect(Instant::now());
        self.await_event(Event::Resumed { session: self.session });
    }

    /// Ends the connection right behind what is in the output.
    pub fn vanish(&mut self) {
        self.client.handle_timeout(Instant::now());
        self.socket.end_with(self.client.output());
    }

    /// Takes the first event that `pick` wants.
    pub fn expect<T>(&mut self, pick: impl Fn(&Event) -> Option<T>) -> T {
        self.until(|peer| peer.events.iter().any(|event| pick(event).is_some()));
        let index = self.events.iter().position(|event| pick(event).is_some()).unwrap();
        pick(&self.events.remove(index)).unwrap()
    }

    pub fn await_event(&mut self, wanted: Event) {
        self.expect(|event| (*event == wanted).then_some(()));
    }

    pub fn reply(&mut self, call: RequestId) -> Result<Reply, Error> {
        self.expect(|event| match event {
            Event::Replied { id, result } if *id == call => Some(result.clone()),
            _ => None,
        })
    }

    pub fn call(&mut self, request: impl Into<Packet>) -> Result<Reply, Error> {
        let call = self.client.call(self.session, request, Instant::now()).unwrap();
        self.reply(call)
    }

    pub fn close(mut self) {
        self.client.close_session(self.session, Instant::now()).unwrap();
        self.await_event(Event::SessionClosed { session: self.session, result: Ok(()) });
    }

    pub fn create_queue(&mut self, name: &str) {
        let create = NewQueue::new(name.into(), name.into());
        self.call(create.with_routing_type(Some(RoutingType::Anycast))).unwrap();
    }

    /// A producer for a new durable queue.
    pub fn producer(&mut self, queue: &str, settings: ProducerSettings) -> Producer {
        self.create_queue(queue);
        let settings = settings.with_address(Some(queue.into()));
        self.client.create_producer(self.session, settings).unwrap()
    }

    pub fn is_busy(&self, producer: Producer) -> bool {
        self.client.readiness(producer) == Ok(Readiness::Busy)
    }

    /// Sends the next number once the producer is ready.
    pub fn send(&mut self, producer: Producer, address: &str, durable: bool) -> RequestId {
        self.until(|peer| !peer.is_busy(producer));
        let (mut builder, body) = (MessageBuilder::new(), body(self.sent.len() as u64, BODY_SIZE));
        let message = builder.address(address).durable(durable).bytes(&body);
        let id = self.client.send(producer, &message, Instant::now()).unwrap();
        self.note(id, address)
    }

    /// Sends a message through a producer of its own, and gives the outcome.
    pub fn publish<B: Storage>(&mut self, message: &Message<B>) -> Result<(), Error> {
        let producer = self.client.create_producer(self.session, ProducerSettings::new()).unwrap();
        self.until(|peer| !peer.is_busy(producer));
        let id = self.client.send(producer, message, Instant::now())?;
        self.note(id, "");
        self.settle();
        self.sent[&id].outcome.clone().unwrap()
    }

    /// Fills a new queue with messages numbered from 0.
    pub fn stock(broker: &Broker, queue: &str, count: usize) {
        let mut peer = Self::open(broker, SessionSettings::new());
        let producer = peer.producer(queue, ProducerSettings::new().with_mode(SendMode::Pipeline));
        (0..count).for_each(|_| _ = peer.send(producer, queue, true));
        peer.settle();
        assert_eq!(peer.failures(), []);
    }

    /// A consumer that hands out only what is asked for.
    pub fn consumer(&mut self, queue: &str, settings: ConsumerSettings) -> Consumer {
        let settings = settings.with_paused(true);
        let consumer =
            self.client.create_consumer(self.session, queue.into(), settings, Instant::now());
        self.await_event(Event::ConsumerOpened(consumer.clone().unwrap()));
        consumer.unwrap()
    }

    /// The consumer's next event other than `Voided`.
    pub fn receive(&mut self, consumer: Consumer) -> Event {
        let start = Instant::now();
        loop {
            match self.client.receive(consumer).unwrap() {
                Some(Event::Voided(_)) => {}
                Some(event) => return event,
                None => self.socket.exchange(&mut self.client),
            }
            assert!(start.elapsed() < PATIENCE / 3, "nothing came");
        }
    }

    /// The next message. Of a large one, only the first chunk is read.
    pub fn take(&mut self, consumer: Consumer) -> Taken {
        let (headers, deliveries, body) = match self.receive(consumer) {
            Event::Message(_, it) => (it.message.headers, it.delivery_count, it.message.body),
            Event::LargeMessage(_, it) => match self.receive(consumer) {
                Event::Chunk(_, first) => (it.headers, it.delivery_count, first.chunk),
                other => panic!("{other:?}"),
            },
            other => panic!("{other:?}"),
        };
        Taken { number: number_of(&body).unwrap(), id: headers.message_id, deliveries }
    }

    pub fn acknowledge(&mut self, consumer: Consumer, taken: Taken) -> Result<Reply, Error> {
        let id = self.client.acknowledge(consumer, taken.id, Instant::now())?;
        self.reply(id)
    }

    pub fn note(&mut self, id: RequestId, address: &str) -> RequestId {
        let number = self.sent.len() as u64;
        self.sent.insert(id, Sent { number, address: address.into(), outcome: None });
        id
    }

    pub fn settle(&mut self) {
        self.until(|peer| peer.sent.values().rev().all(|sent| sent.outcome.is_some()));
    }

    pub fn accepted(&self, address: &str) -> Vec<u64> {
        let sent = self.sent.values().filter(|sent| sent.address == address);
        sent.filter(|sent| sent.outcome == Some(Ok(()))).map(|sent| sent.number).collect()
    }

    pub fn failures(&self) -> Vec<Error> {
        self.sent.values().filter_map(|sent| sent.outcome.clone()?.err()).collect()
    }
}
