//! What sessions see of each other. The JMS scenarios compare the everyday cases with Artemis.

use artemis_core_broker::Broker;
use artemis_core_codec::{
    ChannelId, PREAMBLE, Packet, PacketType,
    packet::*,
    types::{ExceptionCode, Payload},
};

use crate::peer::*;

#[test]
fn consumers_on_one_connection_take_turns() {
    let broker = Broker::temporary().unwrap();
    let mut peer = Peer::with_queues(broker.port(), &["shared", "one", "other"]);
    // Backlogs, each far larger than a connection's buffer.
    for (queue, count) in [("shared", 200), ("one", 100), ("other", 100)] {
        (0..count).for_each(|number| peer.put(message(queue, number, 50_000)).unwrap());
    }
    peer.call(StopSession::new()).unwrap();
    ["shared", "shared", "one", "other"].into_iter().for_each(|queue| _ = peer.consume(queue, -1));
    peer.send(StartSession::new());
    let mut counts = [0; 4];
    (0..200).for_each(|_| counts[peer.receive().unwrap().consumer.0 as usize] += 1);
    assert!(counts.iter().all(|&count| count >= 30), "{counts:?}");
}

#[test]
fn a_consumer_of_higher_priority_is_served_first_and_an_exclusive_queue_has_one() {
    let broker = Broker::temporary().unwrap();
    let mut peer = Peer::with_queues(broker.port(), &["ranked"]);
    peer.call(queue("exclusive").with_exclusive(Some(true))).unwrap();
    peer.consume("ranked", -1);
    let high = peer.consume_with("ranked", -1, |request| request.with_priority(1));
    let [first, second] = [(); 2].map(|()| peer.consume("exclusive", -1));
    peer.depth("ranked");
    for (queue, consumer) in [("ranked", high), ("exclusive", first)] {
        for number in 0..3 {
            peer.put(message(queue, number, 10)).unwrap();
            assert_eq!(peer.receive().unwrap().consumer, consumer);
        }
    }
    peer.call(CloseConsumer::new(first)).unwrap();
    assert_eq!(peer.receive_all(second).len(), 3);
}

#[test]
fn a_unique_label_is_free_once_its_session_has_ended_and_its_work_is_done() {
    let folder = tempfile::tempdir().unwrap();
    let broker = Broker::persistent(&folder).unwrap();
    let claim = || AddUniqueMetadata::new("key".into(), "value".into());
    let (mut first, mut second) =
        (Peer::with_queues(broker.port(), &["q"]), Peer::open(broker.port(), false));
    assert!(first.call(claim()).is_ok() && first.call(claim()).is_ok());
    assert_eq!(second.call(claim()).unwrap_err(), ExceptionCode::DUPLICATE_METADATA);
    (0..50)
        .for_each(|number| first.post(message("q", number, 1_000).with_requires_response(false)));
    drop(first);
    while second.call(claim()).is_err() {}
    assert_eq!(second.depth("q"), Some(50));
}

#[test]
fn of_two_transactions_with_one_id_only_the_first_commits() {
    let broker = Broker::temporary().unwrap();
    let mut peer = Peer::with_queues(broker.port(), &["q"]);
    let mut senders = [1, 2].map(|number| {
        let mut sender = Peer::open(broker.port(), true);
        sender
            .put(message_with("q", number, 150_000, |builder| {
                builder.property("_AMQ_DUPL_ID", "id")
            }))
            .unwrap();
        sender
    });
    let outcomes = senders.each_mut().map(|sender| sender.call(Commit::new()).map(drop));
    assert_eq!(outcomes, [Ok(()), Err(ExceptionCode::DUPLICATE_ID_REJECTED)]);
    assert_eq!(peer.drain_numbers("q"), [1]);
}

#[test]
fn an_address_remembers_20_000_ids() {
    let broker = Broker::temporary().unwrap();
    let mut peer = Peer::open(broker.port(), false);
    peer.call(queue("q").with_filter(Some("number < 2".into()))).unwrap();
    for number in (0..=20_000).chain([1, 0]) {
        let send = message_with("q", number, 0, |builder| {
            builder.property("_AMQ_BRIDGE_DUP", &number.to_be_bytes()[..])
        });
        peer.post(send.with_requires_response(false));
    }
    assert_eq!(peer.drain_numbers("q"), [0, 1, 0]);
}

#[test]
fn a_queue_can_go_while_a_transaction_has_its_messages() {
    let broker = Broker::temporary().unwrap();
    let (mut peer, mut transacted) =
        (Peer::open(broker.port(), false), Peer::open(broker.port(), true));
    for ending in [Packet::from(Commit::new()), Rollback::new().into()] {
        peer.call(queue("q")).unwrap();
        peer.put(message("q", 1, 150_000)).unwrap();
        assert_eq!(transacted.drain_numbers("q"), [1]);
        transacted.put(message("q", 2, 10)).unwrap();
        peer.call(DeleteQueue::new("q".into())).unwrap();
        transacted.call(ending).unwrap();
        assert_eq!(peer.depth("q"), None);
    }
}

#[test]
fn a_purging_queue_holds_messages_only_for_a_consumer() {
    let broker = Broker::temporary().unwrap();
    let mut peer = Peer::open(broker.port(), false);
    peer.call(queue("q").with_purge_on_no_consumers(true)).unwrap();
    peer.put(message("q", 1, 10)).unwrap();
    let consumer = peer.consume("q", 0);
    peer.put(message("q", 2, 10)).unwrap();
    assert_eq!(peer.browse("q"), [2]);
    peer.call(CloseConsumer::new(consumer)).unwrap();
    assert_eq!(peer.depth("q"), Some(0));
}

#[test]
fn a_message_that_the_client_finds_expired_moves() {
    let broker = Broker::temporary().unwrap();
    let mut peer = Peer::with_queues(broker.port(), &["q"]);
    peer.put(message("q", 1, 150_000)).unwrap();
    let consumer = peer.consume("q", -1);
    let received = peer.receive().unwrap();
    peer.send(Expire::new(consumer, received.headers.message_id));
    assert_eq!((peer.drain_numbers("ExpiryQueue"), peer.depth("q")), (vec![1], Some(0)));
}

#[test]
fn another_broker_is_told_that_there_is_no_cluster() {
    let broker = Broker::temporary().unwrap();
    let mut peer = Peer::connect(broker.port(), PREAMBLE);
    peer.send_on(
        ChannelId(3),
        Raw { packet_type: PacketType::CLUSTER_CONNECT, payload: Payload(&[][..]) },
    );
    assert_eq!(peer.reply().unwrap_err(), ExceptionCode::UNSUPPORTED_PACKET);
    peer.send_on(ChannelId::PING, Ping::new(-1));
    assert_eq!(peer.next(), Some(Ping::new(-1).into()));
}

#[test]
fn a_message_expires_without_a_consumer() {
    let broker = Broker::temporary().unwrap();
    let mut peer = Peer::with_queues(broker.port(), &["q"]);
    peer.consume("ExpiryQueue", -1);
    peer.put(message_with("q", 1, 10, |builder| builder.expiration(1))).unwrap();
    assert_eq!(peer.receive().unwrap().number, 1);
}
