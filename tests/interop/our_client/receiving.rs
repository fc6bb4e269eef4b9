//! What a consumer holds, and what it acknowledges.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::*;

/// How many messages the broker has handed out, once it has dealt with all that `peer` has written.
fn delivering(broker: &Broker, peer: &mut Peer, queue: &str) -> usize {
    peer.call(QueueQuery::new(queue.into())).unwrap();
    broker.manage(&format!("queue.{queue} getDeliveringCount")).parse().unwrap()
}

#[test]
fn a_window_bounds_what_is_delivered_ahead() {
    for broker in Broker::each() {
        Peer::stock(broker, "windowed", 500);
        let mut peer = Peer::open(broker, SessionSettings::new());
        let consumer = peer.consumer("windowed", ConsumerSettings::new().with_window(10_000));
        let mut taken = vec![peer.take(consumer)];
        for _ in 0..20 {
            assert!(delivering(broker, &mut peer, "windowed") <= 10);
        }
        taken.extend((1..500).map(|_| peer.take(consumer)));
        assert!(taken.iter().map(|it| it.number).eq(0..500));
        peer.client.acknowledge(consumer, taken[496].id, Instant::now()).unwrap();
        peer.client.acknowledge_one(consumer, taken[498].id, Instant::now()).unwrap();
        peer.close();
        assert_eq!(broker.drain("windowed"), [497, 499]);
    }
}

#[test]
fn a_window_of_0_prefetches_nothing_whoever_asks_for_it() {
    for broker in Broker::each() {
        for (queue, window) in
            [("unbuffered", 0), ("slow.announced", ConsumerSettings::new().window)]
        {
            Peer::stock(broker, queue, 20);
            let mut peer = Peer::open(broker, SessionSettings::new());
            let consumers =
                [(); 2].map(|()| peer.consumer(queue, ConsumerSettings::new().with_window(window)));
            for number in 0..20 {
                let taken = peer.take(consumers[number % 2]);
                assert_eq!(taken.number, number as u64);
                assert_eq!(delivering(broker, &mut peer, queue), 1);
                peer.acknowledge(consumers[number % 2], taken).unwrap();
            }
        }
    }
}

#[test]
fn an_acknowledgement_out_of_order_takes_nothing_back() {
    for broker in Broker::each() {
        Peer::stock(broker, "disorder", 5);
        let mut peer = Peer::open(broker, SessionSettings::new());
        let consumer = peer.consumer("disorder", ConsumerSettings::new());
        let taken = [(); 5].map(|()| peer.take(consumer));
        assert_eq!(peer.acknowledge(consumer, taken[1]), Ok(Reply::Done));
        assert_eq!(peer.acknowledge(consumer, taken[0]), Err(Error::NotHeld));
        assert_eq!(peer.acknowledge(consumer, taken[4]), Ok(Reply::Done));
        peer.close();
        assert_eq!(broker.drain("disorder"), [0_u64; 0]);
    }
}

#[test]
fn a_message_that_expires_while_prefetched_is_not_handed_out() {
    const HOUR: Duration = Duration::from_secs(3600);
    for broker in Broker::each() {
        let client = logged_in().with_clock(|| SystemTime::now() + 2 * HOUR);
        let mut peer = Peer::connect(broker.port, client, SessionSettings::new());
        let soon =
            (SystemTime::now() + HOUR).duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
        let mut builder = MessageBuilder::new();
        for (number, expiration, size) in [(0, soon, 8), (1, soon, 300_000), (2, 0, 8)] {
            peer.publish(
                &builder.address("stale").expiration(expiration).bytes(&body(number, size)),
            )
            .unwrap();
        }
        let consumer = peer.consumer("stale", ConsumerSettings::new());
        let taken = peer.take(consumer);
        assert_eq!(taken.number, 2);
        peer.acknowledge(consumer, taken).unwrap();
        assert_eq!(broker.drain("expired"), [0, 1]);
    }
}

#[test]
fn a_deleted_queue_ends_its_consumer_at_both_ends() {
    for broker in Broker::each() {
        Peer::stock(broker, "doomed", 1);
        let mut peer = Peer::open(broker, SessionSettings::new());
        peer.call(AddMetadataV2::new("purpose".into(), "doomed".into())).unwrap();
        let consumer = peer.consumer("doomed", ConsumerSettings::new());
        assert_eq!(broker.manage("broker destroyQueue doomed true"), "null");
        peer.await_event(Event::ConsumerClosed { consumer, result: Err(Error::ConsumerEnded) });
        peer.call(QueueQuery::new("doomed".into())).unwrap();
        assert_eq!(broker.session_with("doomed")["consumerCount"], 0);
    }
}
