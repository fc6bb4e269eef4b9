//! Clients and a broker on a fake clock, joined by the real codec and dispatcher.
//!
//! A string of bytes chooses the settings and every step, so the fuzzer drives this too. These are
//! checked after each step:
//!
//! 1. A blocked address has a request outstanding, or about to be polled.
//! 2. Balance plus requested stays under its bound.
//! 3. No credit is spent twice, made up or lost.
//! 4. A blocked address holds up nothing else.
//! 5. The granter answers each request once, in order.
//! 6. Tables hold only what is in use, and what the caps allow.

mod broker;
mod client;

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use artemis_core_codec::credit::{ConnectionId, SessionId, Sessions};
use artemis_core_codec::{ChannelId, Encode, Frame, Framer, SimpleString, dispatch};

use self::broker::Broker;
pub use self::broker::BrokerKind;
use self::client::Client;

const ADDRESSES: [&str; 5] = ["a", "a::q", "b", "c", "activemq.management"];
const CONNECTIONS: u64 = 2;
const CLIENTS: u64 = 3;

/// How often each situation came up.
pub type Tally = BTreeMap<&'static str, u64>;

/// The script, the clock and the tally.
struct Stage<'a> {
    script: &'a [u8],
    now: Instant,
    tally: Tally,
    addresses: [SimpleString; ADDRESSES.len()],
}

impl Stage<'_> {
    fn below(&mut self, bound: usize) -> usize {
        usize::from(*self.script.split_off_first().unwrap_or(&0)) % bound
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn address(&mut self) -> SimpleString {
        let index = self.below(ADDRESSES.len());
        self.addresses[index].clone()
    }

    fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }
}

/// A frame on its way, with what the checks need to know of it.
struct Parcel {
    bytes: Vec<u8>,
    session: SessionId,
    address: SimpleString,
    credits: i32,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Request,
    Grant,
    Refusal,
    /// Artemis's second answer to a request that it refused.
    LateGrant,
}

impl Parcel {
    fn new(kind: Kind, session: SessionId, address: SimpleString, credits: i32) -> Self {
        use artemis_core_codec::packet::{CreditGrant, CreditRefusal, CreditRequest};
        let (mut bytes, name, channel) = (Vec::new(), address.borrowed(), session.channel);
        let encoded = match kind {
            Kind::Request => CreditRequest::new(credits, name).encode(channel, None, &mut bytes),
            Kind::Refusal => CreditRefusal::new(credits, name).encode(channel, None, &mut bytes),
            _ => CreditGrant::new(credits, name).encode(channel, None, &mut bytes),
        };
        encoded.unwrap();
        Self { bytes, session, address, credits, kind }
    }

    fn frame(&self) -> Frame<&[u8]> {
        Framer::new().split(&mut &self.bytes[..]).unwrap().unwrap()
    }
}

#[derive(Default)]
struct Connection {
    managers: Sessions,
    to_broker: VecDeque<Parcel>,
    to_client: VecDeque<Parcel>,
}

struct World<'a> {
    stage: Stage<'a>,
    broker: Broker,
    connections: [Connection; CONNECTIONS as usize],
    clients: Vec<Client>,
}

/// Plays `script`, and panics if an invariant breaks.
pub fn run(kind: BrokerKind, script: &[u8]) -> Tally {
    let addresses = ADDRESSES.map(SimpleString::from);
    let mut stage = Stage { script, now: Instant::now(), tally: Tally::new(), addresses };
    let broker = Broker::new(kind, &mut stage);
    let mut connections = <[Connection; CONNECTIONS as usize]>::default();
    let clients = (0..CLIENTS)
        .map(|index| {
            // Both connections use the same channel numbers.
            let channel = ChannelId((index / CONNECTIONS * 1_000_000) as i64);
            let session = SessionId::new(ConnectionId(index % CONNECTIONS), channel);
            let managers = &mut connections[session.connection.0 as usize].managers;
            Client::new(session, managers, &mut stage)
        })
        .collect();
    let mut world = World { stage, broker, connections, clients };
    while !world.stage.script.is_empty() {
        world.step();
        world.check();
    }
    world.finish();
    world.stage.tally
}

impl World<'_> {
    fn step(&mut self) {
        let index = self.stage.below(self.clients.len());
        let (stage, client) = (&mut self.stage, &mut self.clients[index]);
        let link = client.session.connection.0 as usize;
        let connection = &mut self.connections[link];
        match stage.below(64) {
            0..24 => client.act(&mut connection.managers, stage),
            24..34 => client.drain(connection),
            34..42 => self.deliver_request(link),
            42..50 => self.deliver_answer(link),
            50..58 => self.broker.act(stage),
            58..60 => {
                let millis = stage.pick(&[0, 1, 2, 3, 4, 5, 7, 60, 900]);
                stage.now += Duration::from_millis(millis);
                self.broker.handle_timeout(stage);
            }
            60..62 => self.run_until_quiet(),
            62 => {
                self.broker.close_session(client.session);
                client.restart(&mut connection.managers, stage);
            }
            _ => {
                self.broker.close_connection(client.session.connection);
                let on_link = |client: &&mut Client| client.session.connection.0 as usize == link;
                for client in self.clients.iter_mut().filter(on_link) {
                    client.restart(&mut connection.managers, stage);
                }
            }
        }
        self.collect_answers();
    }

    fn deliver_request(&mut self, link: usize) {
        if let Some(parcel) = self.connections[link].to_broker.pop_front()
            && self.clients.iter().any(|client| client.session == parcel.session)
        {
            self.broker.receive(&parcel, &mut self.stage);
        }
    }

    fn collect_answers(&mut self) {
        for parcel in self.broker.answers(&mut self.stage) {
            self.connections[parcel.session.connection.0 as usize].to_client.push_back(parcel);
        }
    }

    fn deliver_answer(&mut self, link: usize) {
        let connection = &mut self.connections[link];
        let Some(parcel) = connection.to_client.pop_front() else { return };
        assert!(dispatch::credits(parcel.frame(), &mut connection.managers).unwrap().is_none());
        if let Some(client) = self.clients.iter_mut().find(|it| it.session == parcel.session) {
            client.expect_answer(&parcel, &mut connection.managers, &mut self.stage);
        }
    }

    /// Delivers everything, until only the broker's limits hold anybody up.
    fn run_until_quiet(&mut self) {
        for round in 0.. {
            assert!(round < 10_000, "requests and answers chase each other for ever");
            for client in &mut self.clients {
                let connection = &mut self.connections[client.session.connection.0 as usize];
                while client.claim_ready(connection, &mut self.stage) {}
            }
            if self.connections.iter().all(|it| it.to_broker.len() + it.to_client.len() == 0) {
                break;
            }
            for link in 0..self.connections.len() {
                self.deliver_request(link);
                self.collect_answers();
                self.deliver_answer(link);
            }
        }
        for client in &self.clients {
            let managers = &self.connections[client.session.connection.0 as usize].managers;
            for address in client.blocked_addresses(managers) {
                assert!(self.broker.withholds(client.session, &address), "invariant 4");
                self.stage.count("stalled");
            }
        }
    }

    fn check(&mut self) {
        for client in &mut self.clients {
            let managers = &mut self.connections[client.session.connection.0 as usize].managers;
            client.check(managers, &mut self.stage);
        }
        self.broker.check(&self.stage);
    }

    /// Once the broker is empty, every send must finish.
    fn finish(&mut self) {
        self.broker.empty(&self.stage);
        self.collect_answers();
        self.run_until_quiet();
        self.check();
        self.broker.assert_empty();
        for client in &self.clients {
            let managers = &self.connections[client.session.connection.0 as usize].managers;
            assert_eq!(client.blocked_addresses(managers), [] as [SimpleString; 0]);
            assert!(!client.has_queued_sends());
        }
    }
}
