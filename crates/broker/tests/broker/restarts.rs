//! What survives a restart, in this release and from earlier ones.

use std::{env, fs, io, path::Path};

use artemis_core_broker::Broker;
use artemis_core_codec::{
    ChannelId, PREAMBLE, Packet, Version,
    message::keys,
    packet::*,
    types::{ExceptionCode, Payload, RoutingType},
};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};

use crate::peer::*;

/// The year 3000.
const MUCH_LATER: i64 = 32_503_680_000_000;

fn with_id(key: &str, number: i64) -> SendMessage {
    message_with("ids", number, 10, |builder| builder.property(key, &[number as u8][..]))
}

/// Leaves one of each kind of record, beside things that must not last.
fn fill(broker: &Broker) {
    let mut peer = Peer::with_queues(broker.port(), &["q", "ids", "deleted"]);
    peer.call(CreateAddress::new("empty".into(), [RoutingType::Multicast].into_iter().collect()))
        .unwrap();
    peer.call(queue("transient").with_durable(false)).unwrap();
    peer.call(queue("temporary").with_temporary(true)).unwrap();
    for (name, filter) in [("all", None), ("odd", Some("number % 2 = 1".into()))] {
        peer.call(NewQueue::new("topic".into(), name.into()).with_filter(filter)).unwrap();
    }
    for send in [
        message("q", 1, 10),
        message("q", 2, 10),
        message_with("q", 3, 10, |builder| builder.durable(false)),
        message("q", 4, 250_000),
        message_with("q", 5, 10, |builder| builder.property(keys::SCHEDULED_DELIVERY, MUCH_LATER)),
        message("topic", 1, 150_000),
        message("topic", 2, 10),
        message("deleted", 1, 150_000),
        message("transient", 1, 150_000),
        with_id("_AMQ_DUPL_ID", 1),
        with_id("_AMQ_BRIDGE_DUP", 2),
    ] {
        peer.put(send).unwrap();
    }
    peer.call(DeleteQueue::new("deleted".into())).unwrap();
    assert_eq!(peer.drain_numbers("ids"), [1, 2]);

    let consumer = peer.consume("q", 1);
    let first = peer.receive().unwrap();
    peer.acknowledge(&first).unwrap();
    peer.send(FlowToken::new(consumer, 0));
    peer.send(FlowToken::new(consumer, 1));
    assert_eq!(peer.receive().unwrap().number, 2);
    peer.call(Rollback::new().with_consider_last_message_as_delivered(true)).unwrap();
    peer.call(CloseConsumer::new(consumer)).unwrap();
    peer.put(message_with("q", 6, 10, |builder| builder.priority(9))).unwrap();

    let mut uncommitted = Peer::open(broker.port(), true);
    uncommitted.put(message("q", 7, 150_000)).unwrap();
    uncommitted.send(SendLarge::new(message("q", 8, 0).message.headers));
    uncommitted.call(SendChunk::new(Payload(&b"half"[..]), true)).unwrap();
}

fn check(broker: &Broker) {
    let mut peer = Peer::open(broker.port(), false);
    assert_eq!(
        ["q", "transient", "temporary", "deleted"].map(|name| peer.depth(name)),
        [Some(4), None, None, None]
    );
    let Ok(Packet::BindingQueryResponseV5(empty)) = peer.call(BindingQuery::new("empty".into()))
    else {
        panic!()
    };
    assert!(empty.exists && empty.supports_multicast && !empty.supports_anycast);

    let drained = peer.drain("q").into_iter().map(|one| (one.number, one.deliveries));
    assert_eq!(Vec::from_iter(drained), [(6, 1), (2, 2), (4, 1)]);
    assert_eq!(peer.depth("q"), Some(1), "the scheduled one");

    peer.put(message("topic", 4, 10)).unwrap();
    assert_eq!((peer.drain_numbers("odd"), peer.drain_numbers("all")), (vec![1], vec![1, 2, 4]));
    for send in
        [with_id("_AMQ_DUPL_ID", 1), with_id("_AMQ_BRIDGE_DUP", 2), with_id("_AMQ_BRIDGE_DUP", 1)]
    {
        peer.put(send).unwrap();
    }
    assert_eq!(peer.drain_numbers("ids"), [1]);
    assert_eq!(peer.call(queue("q")).unwrap_err(), ExceptionCode::QUEUE_EXISTS);
}

#[test]
fn all_that_is_durable_survives_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let broker = Broker::persistent(&folder).unwrap();
    fill(&broker);
    broker.stop().unwrap();
    if let Some(fixture) = env::var_os("WRITE_FIXTURE") {
        fs::create_dir(&fixture).unwrap();
        fs::copy(folder.path().join("format"), Path::new(&fixture).join("format")).unwrap();
        let packed = fs::File::create(Path::new(&fixture).join("store.redb.gz")).unwrap();
        let mut store = fs::File::open(folder.path().join("store.redb")).unwrap();
        io::copy(&mut store, &mut GzEncoder::new(packed, Compression::best())).unwrap();
    }
    check(&Broker::persistent(&folder).unwrap());
}

/// A new format adds a folder, by the test above with `WRITE_FIXTURE` set. None is ever changed.
#[test]
fn the_folders_of_earlier_releases_open() {
    let fixtures = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/folders")).unwrap();
    let fixtures = Vec::from_iter(fixtures.map(|entry| entry.unwrap().path()));
    assert!(!fixtures.is_empty());
    for fixture in fixtures {
        let folder = tempfile::tempdir().unwrap();
        fs::copy(fixture.join("format"), folder.path().join("format")).unwrap();
        let mut packed = GzDecoder::new(fs::File::open(fixture.join("store.redb.gz")).unwrap());
        io::copy(&mut packed, &mut fs::File::create(folder.path().join("store.redb")).unwrap())
            .unwrap();
        check(&Broker::persistent(&folder).unwrap());
    }
}

#[test]
fn a_temporary_broker_keeps_nothing_and_frees_its_port() {
    let broker = Broker::temporary().unwrap();
    let (port, mut peer) = (broker.port(), Peer::with_queues(broker.port(), &["q"]));
    peer.put(message("q", 1, 10)).unwrap();
    drop(broker);
    assert!(matches!(peer.next(), Some(Packet::DisconnectV3(_))));
    let broker = artemis_core_broker::Settings::temporary().with_port(port).start().unwrap();
    assert_eq!(Peer::open(broker.port(), false).depth("q"), None);
}

#[test]
fn a_node_id_lasts_as_long_as_the_messages() {
    let node_id = |broker: Result<Broker, _>| {
        let broker = broker.unwrap();
        let mut peer = Peer::connect(broker.port(), PREAMBLE);
        peer.send_on(ChannelId::PING, SubscribeTopologyV2::new(Version::LATEST));
        let Some(Packet::TopologyV4(node)) = peer.next() else { panic!("no topology") };
        node.node_id
    };
    let [one, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let first = node_id(Broker::persistent(&one));
    assert_eq!(node_id(Broker::persistent(&one)), first);
    assert_ne!(node_id(Broker::persistent(&other)), first);
    assert_ne!(node_id(Broker::temporary()), node_id(Broker::temporary()));
}
