//! `Ok` means that a queue has the message, whatever its size or origin.

use artemis_core_codec::{
    large::{Reassembler, Splitter},
    message::{Message, MessageType},
    types::Payload,
};

use super::*;

#[test]
fn a_send_creates_its_queue_or_fails() {
    for broker in Broker::each() {
        let (mut peer, mut builder) =
            (Peer::open(broker, SessionSettings::new()), MessageBuilder::new());
        assert_eq!(peer.publish(&builder.address("new").bytes(&body(0, 8))), Ok(()));
        assert_eq!(broker.drain("new"), [0]);

        let refused = peer.publish(&builder.address("manual.new").text("tea"));
        assert!(matches!(refused, Err(Error::NoQueue { .. })), "{refused:?}");

        peer.call(DeleteQueue::new("new".into())).unwrap();
        let message = builder.address("new").routing_type(RoutingType::Anycast);
        assert_eq!(peer.publish(&message.bytes(&body(1, 8))), Ok(()));
        assert_eq!(broker.drain("new"), [1]);
    }
}

#[test]
fn a_queue_that_another_deletes_is_missed() {
    for broker in Broker::each() {
        let (mut peer, queue) = (Peer::open(broker, SessionSettings::new()), "manual.deleted");
        peer.call(CreateAddress::new(queue.into(), [RoutingType::Anycast].into_iter().collect()))
            .unwrap();
        let producer = peer.producer(queue, pipelined());
        peer.send(producer, queue, true);
        peer.settle();
        Peer::open(broker, SessionSettings::new()).call(DeleteQueue::new(queue.into())).unwrap();
        (0..10).for_each(|_| _ = peer.send(producer, queue, true));
        peer.settle();
        assert_eq!(peer.accepted(queue), [0]);
    }
}

#[test]
fn a_topic_never_becomes_a_queue() {
    for broker in Broker::each() {
        let (mut peer, mut builder) =
            (Peer::open(broker, SessionSettings::new()), MessageBuilder::new());
        peer.call(CreateAddress::new(
            "news".into(),
            [RoutingType::Multicast].into_iter().collect(),
        ))
        .unwrap();
        // The oldest doesn't say that the address is a topic.
        let unmarked = peer.publish(&builder.address("news").text("tea"));
        assert_eq!(unmarked.is_ok(), broker.release != Release::Oldest, "{unmarked:?}");
        assert_eq!(peer.publish(&builder.routing_type(RoutingType::Multicast).text("tea")), Ok(()));
        if broker.release != Release::Oldest {
            assert!(peer.publish(&builder.routing_type(RoutingType::Anycast).text("tea")).is_err());
        }
        assert_eq!(broker.manage("address.news getQueueNames"), "[]");
    }
}

#[test]
fn a_user_who_may_not_send_is_told_so_at_any_size() {
    for broker in Broker::each() {
        let guest = logged_in().with_credentials(Some(Credentials::new("guest", "secret")));
        let mut peer = Peer::connect(broker.port, guest, SessionSettings::new());
        peer.create_queue("forbidden");
        for size in [8, 300_000] {
            let error =
                peer.publish(&MessageBuilder::new().address("forbidden").bytes(&body(0, size)));
            assert_eq!(code_of(&error.unwrap_err()), Some(ExceptionCode::SECURITY_EXCEPTION));
        }
        assert_eq!(broker.count("forbidden"), 0);
    }
}

#[test]
fn send_takes_any_size() {
    for broker in Broker::each() {
        let (mut peer, mut builder) =
            (Peer::open(broker, SessionSettings::new()), MessageBuilder::new());
        builder.address("sizes");
        let sizes = [8, 102_300, 102_400, 102_401, 131_000, 204_800, 3_000_000];
        let mut messages = sizes.map(|size| builder.bytes(&body(7, size)).detach()).to_vec();
        messages.push(builder.text("é".repeat(66_000).as_str()).detach());
        builder.property("note", &[1; 120_000][..]);
        messages.extend([0, 20_000].map(|size| builder.bytes(&vec![1; size]).detach()));
        for message in &messages {
            assert_eq!(peer.publish(message), Ok(()));
        }
        let arrived = broker.drain_bodies("sizes");
        assert!(
            arrived.iter().map(|(_, body)| &body[..]).eq(messages.iter().map(|it| &it.body[..]))
        );
    }
}

#[test]
fn a_compressed_message_can_be_sent_on_as_it_came_or_inflated() {
    for broker in Broker::each() {
        let mut peer = Peer::open(broker, SessionSettings::new());
        peer.create_queue("compressed");
        broker.fill("compressed", 1, 400_000);
        let consumer = peer.consumer("compressed", ConsumerSettings::new());
        let Event::Message(_, Deliver { mut message, .. }) = peer.receive(consumer) else {
            panic!()
        };
        assert_eq!(message.headers.is_compressed(), Ok(true));
        message.headers.address = Some("forwarded".into());

        let start =
            DeliverLarge::new(consumer.id(), message.body.len() as i64, message.headers.clone());
        let mut reassembler = Reassembler::for_delivery(&start).unwrap();
        let mut chunk = DeliverChunk::new(Payload(&message.body[..]), false, consumer.id()).into();
        let mut inflated = Vec::new();
        while let Some(piece) = reassembler.next_piece(&mut chunk).unwrap() {
            inflated.extend_from_slice(piece);
        }
        assert_eq!(peer.publish(&message), Ok(()));
        let mut message: Message<&[u8]> = message.borrowed();
        message.body = Payload(&inflated);
        assert_eq!(peer.publish(&message), Ok(()));

        let arrived = broker.drain_bodies("forwarded");
        assert!(arrived.iter().map(|(_, body)| body).eq([&body(0, 400_000); 2]));
    }
}

#[test]
fn one_anonymous_producer_reaches_300_addresses() {
    for broker in Broker::each() {
        let credits = artemis_core_codec::credit::CreditSettings::new().with_max_idle(100);
        let mut peer = Peer::open(broker, SessionSettings::new().with_credits(credits));
        let addresses: Vec<_> = (0..300).map(|number| format!("many.{number}")).collect();
        addresses.iter().for_each(|address| peer.create_queue(address));
        let producer = peer.client.create_producer(peer.session, pipelined()).unwrap();
        // The second round meets addresses that the first pushed out of the credit table.
        for address in addresses.iter().chain(&addresses) {
            peer.send(producer, address, false);
        }
        peer.settle();
        assert_eq!(peer.failures(), []);
        for address in &addresses {
            assert_eq!(broker.count(address), 2);
        }
    }
}

#[test]
fn uploads_that_start_together_all_arrive() {
    for broker in Broker::each() {
        let mut peer = Peer::open(broker, SessionSettings::new());
        peer.create_queue("uploads");
        let body = vec![7; 350_000];
        let mut uploads = [0, 1, 2].map(|number| {
            let producer = peer.client.create_producer(peer.session, pipelined()).unwrap();
            let mut builder = MessageBuilder::new();
            let headers = builder.address("uploads").headers(MessageType::BYTES);
            let id = peer.client.start_upload(producer, &headers, Instant::now()).unwrap();
            peer.note(id, "uploads");
            (producer, Splitter::default(), &body[number..])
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
        let mut sizes: Vec<_> =
            broker.drain_bodies("uploads").iter().map(|it| it.1.len()).collect();
        sizes.sort();
        assert_eq!(sizes, [349_998, 349_999, 350_000]);
    }
}
