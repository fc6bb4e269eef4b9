//! The crate's client against real brokers. Java's client receives what ours reports accepted.

mod example;
mod peer;
mod policies;

use std::time::Instant;

use artemis_core_codec::{
    Version,
    channel::client::*,
    large::Splitter,
    message::{MessageBuilder, MessageType},
    packet::{BindingQuery, Commit, DeleteQueue, ForceDelivery, Rollback},
    types::{ExceptionCode, MessageId},
};

use self::peer::{Artemis, Peer};
use interop_kit::Release;

fn pipelined() -> ProducerSettings {
    ProducerSettings::new().with_mode(SendMode::Pipeline)
}

fn code_of(error: &Error) -> Option<ExceptionCode> {
    match error {
        Error::Rejected(it) | Error::Connection(ConnectionError::Refused(it)) => Some(it.code),
        _ => None,
    }
}

/// The number and id of the next message.
fn receive(peer: &mut Peer) -> (i64, MessageId) {
    peer.expect(|event| {
        let Event::Message(_, delivery) = event else { return None };
        let headers = &delivery.message.headers;
        let number = headers.properties.get("number").unwrap().unwrap().as_i64().unwrap();
        Some((number, headers.message_id))
    })
}

#[test]
fn the_handshake_finds_each_brokers_version() {
    for (broker, version) in Artemis::each().zip([Version::LATEST, Version(130)]) {
        let peer = Peer::open(&broker, SessionSettings::new());
        assert_eq!(peer.client.version(), Some(version));
    }
}

#[test]
fn a_wrong_password_is_a_security_error() {
    for broker in Artemis::each() {
        let peer = Peer::connect(&broker, "wrong", SessionSettings::new());
        let Event::SessionClosed { result: Err(error), .. } = &peer.events[0] else {
            panic!("{:?}", peer.events)
        };
        assert_eq!(code_of(error), Some(ExceptionCode::SECURITY_EXCEPTION), "{error}");
        assert_eq!(matches!(error, Error::Connection(_)), broker.release == Release::Newest);
    }
}

#[test]
fn calls_get_their_own_replies() {
    for broker in Artemis::each() {
        let mut peer = Peer::open(&broker, SessionSettings::new());
        peer.create_queue("calls", true);
        let Ok(Reply::Address(reply)) = peer.call(BindingQuery::new("calls".into())) else {
            panic!()
        };
        assert!(reply.queue_names.iter().eq(["calls"].map(artemis_core_codec::SimpleString::from)));
        assert_eq!(peer.call(DeleteQueue::new("calls".into())), Ok(Reply::Done));
        let error = peer.call(DeleteQueue::new("calls".into())).unwrap_err();
        assert_eq!(code_of(&error), Some(ExceptionCode::QUEUE_DOES_NOT_EXIST));
    }
}

#[test]
fn a_transaction_keeps_only_what_is_committed() {
    for broker in Artemis::each() {
        let settings = SessionSettings::new().with_transactions(Transactions::Local);
        let mut peer = Peer::open(&broker, settings);
        let producer = peer.producer("transacted", ProducerSettings::new());
        for end in [Rollback::new().into(), artemis_core_codec::Packet::from(Commit::new())] {
            peer.send(producer, "transacted", true);
            peer.settle();
            assert_eq!(peer.call(end), Ok(Reply::Done));
        }
        assert_eq!(broker.drain("transacted"), [1]);
    }
}

#[test]
fn one_anonymous_producer_reaches_1500_addresses() {
    for broker in Artemis::each() {
        let mut peer = Peer::open(&broker, SessionSettings::new());
        let addresses: Vec<_> = (0..1500).map(|number| format!("many.{number}")).collect();
        addresses.iter().for_each(|address| peer.create_queue(address, false));
        let producer = peer.client.create_producer(peer.session, pipelined()).unwrap();
        // The second round meets addresses that the first pushed out of the credit table.
        for address in addresses.iter().chain(&addresses) {
            peer.send(producer, address, false);
        }
        peer.settle();
        assert_eq!(peer.failures(), []);
        for address in &addresses {
            assert_eq!(broker.drain(address), peer.accepted(address));
        }
    }
}

#[test]
fn uploads_that_start_together_all_arrive() {
    for broker in Artemis::each() {
        let mut peer = Peer::open(&broker, SessionSettings::new());
        peer.create_queue("uploads", true);
        let body = vec![7; 350_000];
        let mut uploads = [0, 1, 2].map(|number| {
            let producer = peer.client.create_producer(peer.session, pipelined()).unwrap();
            let mut builder = MessageBuilder::new();
            let headers =
                builder.address("uploads").property("number", number).headers(MessageType::BYTES);
            let id = peer.client.start_upload(producer, &headers, Instant::now()).unwrap();
            peer.note(id, "uploads");
            (producer, Splitter::default(), &body[number as usize..])
        });
        let wants =
            |peer: &Peer, producer| peer.client.readiness(producer) == Ok(Readiness::WantsChunk);
        while uploads.iter().any(|(.., unsent)| !unsent.is_empty()) {
            peer.until(|peer| uploads.iter().any(|upload| wants(peer, upload.0)));
            let (producer, splitter, unsent) =
                uploads.iter_mut().rfind(|upload| wants(&peer, upload.0)).unwrap();
            let chunk = splitter.next_chunk(unsent, true).unwrap();
            peer.client.send_chunk(*producer, chunk, Instant::now()).unwrap();
        }
        peer.settle();
        assert_eq!(peer.accepted("uploads"), [0, 1, 2]);
        assert_eq!(broker.drain_sized("uploads"), [(0, 350_000), (1, 349_999), (2, 349_998)]);
    }
}

#[test]
fn a_paused_consumer_gets_one_window_and_then_the_rest() {
    for broker in Artemis::each() {
        let mut peer = Peer::open(&broker, SessionSettings::new());
        peer.create_queue("consumed", true);
        broker.ask("fill consumed 500");
        let (session, settings) = (peer.session, ConsumerSettings::new().with_window(10_000));
        let consumer =
            peer.client.create_consumer(session, "consumed".into(), settings, Instant::now());
        let consumer = consumer.unwrap();
        peer.expect(|event| matches!(event, Event::ConsumerOpened(_)).then_some(()));
        peer.client.set_paused(consumer, true).unwrap();
        peer.until(|peer| peer.events.len() >= 9);
        peer.client.one_way(session, ForceDelivery::new(consumer.id(), 7)).unwrap();
        peer.expect(|event| (*event == Event::Marker(consumer, 7)).then_some(()));
        assert!(peer.events.len() <= 10, "{} messages", peer.events.len());

        peer.client.set_paused(consumer, false).unwrap();
        let (numbers, ids): (Vec<_>, Vec<_>) = (0..500).map(|_| receive(&mut peer)).unzip();
        assert_eq!(numbers, Vec::from_iter(0..500));
        peer.client.acknowledge(consumer, ids[496], Instant::now()).unwrap();
        peer.client.acknowledge_one(consumer, ids[498], Instant::now()).unwrap();
        peer.client.close_session(session, Instant::now()).unwrap();
        peer.expect(|event| {
            (*event == Event::SessionClosed { session, result: Ok(()) }).then_some(())
        });
        assert_eq!(broker.drain("consumed"), [497, 499]);
    }
}
