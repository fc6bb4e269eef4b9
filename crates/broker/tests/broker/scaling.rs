//! Work that must not grow with what waits, and what the shortcuts for that must not miss.

use std::time::Instant;

use artemis_core_broker::{Broker, cursor::*};
use artemis_core_codec::{
    ChannelId, Encode, PREAMBLE, Packet, SimpleString, Version, credit::Admission,
    message::MessageBuilder, packet::*, types::ConsumerId,
};

use crate::peer::*;

/// With messages whose timestamps count from 0.
fn filled(count: i64) -> (Depot, Cursor) {
    let mut depot = Depot::new(None, Limits::default()).unwrap();
    let mut cursor = Cursor::open(1, "q".into(), false, &mut depot).unwrap();
    for number in 0..count {
        let message = Message::new(MessageBuilder::new().timestamp(number).bytes(&[]).into());
        let staged = cursor.stage(message.unwrap(), &mut depot);
        cursor.push(staged, &mut depot);
    }
    (depot, cursor)
}

#[test]
fn a_reader_goes_back_only_as_far_as_what_was_put_back() {
    let ((mut depot, mut cursor), mut bookmark, mut looks) =
        (filled(1_001), Bookmark::default(), 0);
    for _ in 0..100 {
        let is_last = |message: &Contents<'_>| {
            looks += 1;
            message.headers.timestamp == 1_000
        };
        let held = cursor.take(&mut bookmark, &mut depot, is_last).unwrap().unwrap();
        cursor.put_back(held, true, &mut depot);
    }
    assert_eq!(looks, 1_000 + 100);
}

#[test]
fn a_reader_misses_none_of_very_many_that_were_put_back() {
    let ((mut depot, mut cursor), mut bookmark) = (filled(300), Bookmark::default());
    for kept_back in [0, 1, 100, 299] {
        let take = || cursor.take(&mut bookmark, &mut depot, |_| true).unwrap();
        let mut all = Vec::from_iter(std::iter::from_fn(take));
        let numbers = all.iter().map(|held| held.message().contents().headers.timestamp);
        assert!(numbers.eq(0..300));
        all.rotate_left(kept_back);
        all.into_iter().for_each(|held| cursor.put_back(held, false, &mut depot));
    }
}

#[test]
fn a_large_body_that_is_consumed_soon_is_never_written() {
    let mut limits = Limits::default();
    limits.temporary_folder = "/no such folder".into();
    let mut depot = Depot::new(None, limits).unwrap();
    let body = depot.bodies().create(false);
    for _ in 0..4 {
        depot.bodies().append(body, &[7; 1 << 18]);
        depot.write_backlog();
    }
    assert_eq!(depot.bodies().read(body, (3 << 18) - 2, <[u8]>::to_vec).unwrap(), [7, 7]);
    depot.bodies().release(body);
    depot.handle_timeout(Instant::now());
    // A failed write would have made the disk count as full.
    assert_eq!(depot.granter.admit(&SimpleString::from("q")), Admission::Accept);
}

fn select(peer: &mut Peer, selector: &str) -> ConsumerId {
    peer.consume_with("q", -1, |request| request.with_filter(Some(selector.into())))
}

#[test]
fn messages_that_all_have_passed_over_hide_no_others() {
    let broker = Broker::temporary().unwrap();
    let mut peer = Peer::with_queues(broker.port(), &["q"]);
    let soon = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 + 200;
    let large = select(&mut peer, "number >= 10");
    peer.put(message("q", 1, 10)).unwrap();
    peer.put(message_with("q", 2, 10, |builder| builder.expiration(soon))).unwrap();
    peer.put(message_with("q", 3, 10, |builder| builder.expiration(soon))).unwrap();
    while peer.depth("q") != Some(1) {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    peer.put(message("q", 10, 10)).unwrap();
    assert_eq!(peer.receive().map(|one| (one.consumer, one.number)), Some((large, 10)));
    let small = select(&mut peer, "number < 10");
    assert_eq!(peer.receive().map(|one| (one.consumer, one.number)), Some((small, 1)));
}

#[test]
fn each_of_many_consumers_on_a_connection_is_woken() {
    let broker = Broker::temporary().unwrap();
    let mut peer = Peer::with_queues(broker.port(), &["q"]);
    peer.call(StopSession::new()).unwrap();
    for number in 0..200 {
        select(&mut peer, &format!("number = {number}"));
    }
    // Most have nothing to take, and the others more than the connection's output holds.
    (180..200).for_each(|number| peer.put(message("q", number, 50_000)).unwrap());
    peer.send(StartSession::new());
    let mut numbers = Vec::from_iter((0..20).map(|_| peer.receive().unwrap().number));
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(180..200));
}

#[test]
fn sends_share_a_sync_though_their_producer_asks_after_its_address() {
    let folder = tempfile::tempdir().unwrap();
    let broker = Broker::persistent(&folder).unwrap();
    let commits = || {
        let witness = std::fs::read(folder.path().join("commits")).unwrap();
        u64::from_le_bytes(*witness.first_chunk().unwrap())
    };
    let _owner = Peer::with_queues(broker.port(), &["q"]);
    let (before, mut bytes) = (commits(), PREAMBLE.to_vec());
    let mut add = |channel, packet: Packet| packet.encode(channel, Version::LATEST, &mut bytes);
    let session = CreateSession::new("name".into(), SESSION, Version::LATEST);
    add(ChannelId::CONTROL, session.with_auto_commit_sends(true).into()).unwrap();
    for number in 0..50 {
        add(SESSION, message("q", number, 10).into()).unwrap();
        add(SESSION, BindingQuery::new("q".into()).into()).unwrap();
    }
    let mut peer = Peer::connect(broker.port(), &bytes);
    (0..=100).for_each(|_| _ = peer.reply().unwrap());
    assert!((1..10).contains(&(commits() - before)));
}

#[test]
fn a_connection_takes_only_its_own_unused_temporary_queues_with_it() {
    let broker = Broker::temporary().unwrap();
    let (mut owner, mut other) =
        (Peer::open(broker.port(), false), Peer::open(broker.port(), false));
    for name in ["deleted", "unused", "used"] {
        owner.call(queue(name).with_temporary(true)).unwrap();
    }
    owner.call(DeleteQueue::new("deleted".into())).unwrap();
    other.call(queue("foreign").with_temporary(true)).unwrap();
    let consumer = other.consume("used", -1);
    drop(owner);
    while other.depth("unused").is_some() {}
    assert_eq!(["used", "foreign"].map(|name| other.depth(name)), [Some(0); 2]);
    other.call(CloseConsumer::new(consumer)).unwrap();
    assert_eq!(other.depth("used"), None);
}
