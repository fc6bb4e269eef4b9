//! Connections that end, or crawl.

use std::{thread, time::Duration};

use artemis_core_codec::message::keys;
use interop_kit::relay::Relay;

use super::{policies::send_until_stalled, *};

fn recovering() -> SessionSettings {
    SessionSettings::new().with_recovery(Recovery::All)
}

#[test]
fn a_message_that_a_consumer_sends_back_is_no_duplicate() {
    for broker in Broker::each() {
        let mut peer = Peer::open(broker, recovering());
        peer.publish(&MessageBuilder::new().address("requeued").bytes(&body(3, 8))).unwrap();
        let consumer = peer.consumer("requeued", ConsumerSettings::new().with_window(0));
        let Event::Message(_, Deliver { message, .. }) = peer.receive(consumer) else { panic!() };
        assert_eq!(message.headers.properties.get("_AMQ_BRIDGE_DUP"), Ok(None));

        Peer::open(broker, SessionSettings::new()).publish(&message).unwrap();
        peer.client.acknowledge(consumer, message.headers.message_id, Instant::now()).unwrap();
        peer.close();
        assert_eq!(broker.drain("requeued"), [3]);
    }
}

#[test]
fn a_message_is_not_sent_again_once_the_broker_has_forgotten_its_id() {
    let outage = |broker: &Broker, others: usize, outcome: Result<(), Error>| {
        let queue = format!("crowded.{others}");
        let mut peer = Peer::open(broker, recovering());
        let producer = peer.producer(&queue, ProducerSettings::new());
        peer.send(producer, &queue, true);
        let unanswered = peer.send(producer, &queue, true);
        peer.vanish();
        while broker.count(&queue) < 2 {
            thread::sleep(Duration::from_millis(10));
        }

        let mut crowd = Peer::open(broker, recovering());
        let crowding = crowd.client.create_producer(crowd.session, pipelined()).unwrap();
        (0..others).for_each(|_| _ = crowd.send(crowding, &queue, true));
        crowd.settle();

        peer.cut();
        peer.settle();
        assert_eq!(peer.sent[&unanswered].outcome, Some(outcome));
        peer.send(producer, &queue, true);
        peer.settle();
        assert_eq!(broker.count(&queue), others + 3);
        broker.manage(&format!("queue.{queue} removeAllMessages"));
    };
    thread::scope(|scope| {
        for broker in Broker::each() {
            scope.spawn(move || {
                outage(broker, 100, Ok(()));
                outage(broker, 20_001, Err(Error::InDoubt(Error::Forgotten.into())));
            });
        }
    });
}

#[test]
fn a_session_comes_back_with_its_consumers_queues_metadata_and_stop() {
    for broker in Broker::each() {
        Peer::stock(broker, "restored", 3);
        let mut peer = Peer::open(broker, recovering());
        let temporary = NewQueue::new("fleeting".into(), "fleeting".into()).with_durable(false);
        peer.call(temporary.with_temporary(true).with_routing_type(Some(RoutingType::Anycast)))
            .unwrap();
        peer.call(AddMetadataV2::new("purpose".into(), "restored".into())).unwrap();
        let claim = AddUniqueMetadata::new("jms-client-id".into(), "restored".into());
        peer.call(claim.clone()).unwrap();
        let [kept, fleeting] =
            ["restored", "fleeting"].map(|it| peer.consumer(it, ConsumerSettings::new()));
        let first = peer.take(kept);
        peer.call(StopSession::new()).unwrap();

        peer.cut();
        assert_eq!(peer.acknowledge(kept, first), Err(Error::NotHeld));
        peer.publish(&MessageBuilder::new().address("fleeting").bytes(&body(9, 8))).unwrap();
        assert_eq!(broker.session_with("restored")["consumerCount"], 2, "{:?}", peer.events);
        assert_eq!(broker.manage("queue.fleeting isTemporary"), "true");
        assert_eq!(broker.manage("queue.restored getDeliveringCount"), "0");
        let clash = Peer::open(broker, SessionSettings::new()).call(claim).unwrap_err();
        assert_eq!(code_of(&clash), Some(ExceptionCode::DUPLICATE_METADATA));

        peer.client.one_way(peer.session, StartSession::new()).unwrap();
        assert_eq!([kept, kept, kept, fleeting].map(|it| peer.take(it).number), [0, 1, 2, 9]);
    }
}

#[test]
fn a_slow_line_is_no_timeout() {
    let broker = Broker::each().next().unwrap();
    let relay = Relay::start(broker.port);
    let timeout = Duration::from_secs(2);
    let mut peer = Peer::connect(
        relay.port(),
        logged_in().with_reply_timeout(timeout),
        SessionSettings::new(),
    );
    relay.throttle(Some(400_000));
    let (start, body) = (Instant::now(), body(0, 2 << 20));
    assert_eq!(peer.publish(&MessageBuilder::new().address("crawling").bytes(&body)), Ok(()));
    assert!(start.elapsed() > 2 * timeout);
}

#[test]
fn a_killed_broker_settles_every_pending_send() {
    let broker = Broker::start(Release::Newest);
    let mut peer = Peer::open(&broker, SessionSettings::new());
    let (stalled, flowing) =
        (peer.producer("block.a", pipelined()), peer.producer("b", pipelined()));
    peer.send(flowing, "b", true);
    send_until_stalled(&mut peer, stalled, "block.a");
    peer.send(flowing, "b", true);
    peer.until(|peer| !peer.is_busy(flowing) && peer.accepted("b").len() == 2);
    (0..10).for_each(|_| _ = peer.send(flowing, "b", true));

    drop(broker);
    peer.await_event(Event::Failed(ConnectionError::Lost));
    let lost = Error::from(ConnectionError::Lost);
    assert_eq!(peer.failures()[0], lost, "it had not been written");
    assert_eq!(peer.failures()[1..], vec![Error::InDoubt(lost.clone().into()); 10]);
    assert_eq!(peer.client.call(peer.session, Commit::new(), Instant::now()), Err(lost));
}

/// In a session with a transaction on the broker, about one such exit in a hundred strands some.
#[test]
fn a_consumer_that_exits_strands_no_message() {
    const EXITS: usize = 300;
    let broker = Broker::each().next().unwrap();
    Peer::stock(broker, "exits", 10 * EXITS);
    for exit in 0..EXITS {
        let kind = [Transactions::None, Transactions::Implicit, Transactions::Local][exit % 3];
        let mut peer = Peer::open(broker, SessionSettings::new().with_transactions(kind));
        let settings = ConsumerSettings::new().with_ack_mode(AckMode::Merged).with_window(12_000);
        let consumer = peer.consumer("exits", settings);
        let taken: Vec<_> = (0..10).map(|_| peer.take(consumer)).collect();
        for place in [0, 1, 2, 3, 8, 7, 6, 5] {
            peer.client.acknowledge_one(consumer, taken[place].id, Instant::now()).unwrap();
        }
        if exit % 2 == 0 {
            peer.client.close_session(peer.session, Instant::now()).unwrap();
        }
        peer.vanish();
    }
    assert_eq!(broker.stranded("exits"), 0);
}

/// The broker goes on with a lost connection's messages after it has closed their session.
#[test]
fn a_second_copy_never_catches_up_with_the_first() {
    let resend = |broker: &Broker, has_own_id: bool| {
        let queue = format!("chased.{has_own_id}");
        let mut peer = Peer::open(broker, recovering());
        let settings = ProducerSettings::new().with_mode(SendMode::Pipeline);
        let producer = peer.producer(&queue, settings);
        for _ in 0..super::ledger::setting("CHASES", 15) {
            peer.until(|peer| !peer.is_busy(producer));
            while !peer.is_busy(producer) {
                let (mut builder, body) = (MessageBuilder::new(), body(peer.sent.len() as u64, 8));
                if has_own_id {
                    builder.property(keys::DUPLICATE_ID, &body[..]);
                }
                let id = peer.client.send(producer, &builder.bytes(&body), Instant::now());
                peer.note(id.unwrap(), &queue);
            }
            peer.vanish();
            peer.cut();
            peer.settle();
        }
        assert_eq!((peer.failures(), broker.count(&queue)), (vec![], peer.sent.len()));
        eprintln!("{:?}, {queue}: {} sent", broker.release, peer.sent.len());
    };
    thread::scope(|scope| {
        for broker in Broker::each() {
            scope.spawn(move || resend(broker, false));
            scope.spawn(move || resend(broker, true));
        }
    });
}
