//! Full addresses.

use std::time::Duration;

use artemis_core_codec::credit::{AcquireError, CreditSettings, Window};

use super::*;

/// Sends until the broker withholds credit, and returns the send that waits for it.
pub fn send_until_stalled(peer: &mut Peer, producer: Producer, address: &str) -> RequestId {
    for _ in 0..2000 {
        let id = peer.send(producer, address, false);
        // A broker with room grants before it answers a later call. One grant may be too little.
        let stalled = (0..3)
            .all(|_| peer.is_busy(producer) && peer.call(QueueQuery::new(address.into())).is_ok());
        if stalled && peer.is_busy(producer) {
            return id;
        }
    }
    panic!("{address} never blocked");
}

#[test]
fn block_stalls_one_address_beside_a_flowing_one_until_it_is_drained() {
    for broker in Broker::each() {
        let mut peer = Peer::open(broker, SessionSettings::new());
        let stalled = peer.producer("block.stalled", pipelined());
        let waiting = send_until_stalled(&mut peer, stalled, "block.stalled");

        let flowing = peer.producer("flowing", ProducerSettings::new());
        for number in 0..500 {
            peer.send(flowing, "flowing", number % 10 == 0);
        }
        peer.until(|peer| peer.accepted("flowing").len() == 500);
        assert_eq!(broker.drain("flowing"), peer.accepted("flowing"));
        assert_eq!(peer.sent[&waiting].outcome, None);
        assert!(peer.blocked.contains(&artemis_core_codec::SimpleString::from("block.stalled")));

        let mut received = broker.drain("block.stalled");
        peer.settle();
        received.extend(broker.drain("block.stalled"));
        assert_eq!(peer.failures(), []);
        assert_eq!(received, peer.accepted("block.stalled"));
    }
}

#[test]
fn a_deadline_fails_the_blocked_send_and_the_producer_carries_on() {
    for broker in Broker::each() {
        let address = "block.deadline";
        let mut peer = Peer::open(broker, SessionSettings::new());
        let filler = peer.producer(address, pipelined());
        send_until_stalled(&mut peer, filler, address);
        peer.client.close_producer(filler, Instant::now()).unwrap();

        let deadline = Duration::from_millis(200);
        let settings = pipelined().with_credit_timeout(Some(deadline));
        let producer = peer.client.create_producer(peer.session, settings).unwrap();
        let start = Instant::now();
        peer.send(producer, address, false);
        peer.settle();
        assert!(start.elapsed() >= deadline);
        assert_eq!(
            peer.failures(),
            [Error::Cancelled, AcquireError::TimedOut(address.into()).into()]
        );

        let mut received = broker.drain(address);
        peer.until(|peer| peer.blocked.is_empty());
        let last = peer.send(producer, address, false);
        peer.settle();
        assert_eq!(peer.sent[&last].outcome, Some(Ok(())));
        received.extend(broker.drain(address));
        assert_eq!(received, peer.accepted(address));
    }
}

#[test]
fn fail_is_an_error_for_every_message_that_is_not_queued() {
    for broker in Broker::each() {
        for (address, window) in [("fail.window", Window::DEFAULT), ("fail.off", Window::OFF)] {
            let credits = CreditSettings::new().with_window(window);
            let mut peer = Peer::open(broker, SessionSettings::new().with_credits(credits));
            let producer = peer.producer(address, ProducerSettings::new());
            for _ in 0..400 {
                peer.send(producer, address, false);
            }
            peer.settle();

            let failures = peer.failures();
            let rejected = |error| code_of(error) == Some(ExceptionCode::ADDRESS_FULL);
            let refused = Error::from(AcquireError::Full(address.into()));
            assert!(failures.iter().any(rejected), "{failures:?}");
            assert!(
                failures.iter().all(|error| rejected(error) || *error == refused),
                "{failures:?}"
            );
            assert_eq!(failures.contains(&refused), window != Window::OFF);
            assert!((1..400).contains(&failures.len()));
            assert_eq!(broker.drain(address), peer.accepted(address));
        }
    }
}

/// Sends ten times the address's limit, all of which is accepted.
fn overfill(broker: &Broker, address: &str) -> Vec<u64> {
    let mut peer = Peer::open(broker, SessionSettings::new());
    let producer = peer.producer(address, pipelined());
    for _ in 0..2000 {
        peer.send(producer, address, true);
    }
    peer.settle();
    assert_eq!(peer.failures(), []);
    peer.accepted(address)
}

#[test]
fn page_keeps_everything() {
    for broker in Broker::each() {
        let accepted = overfill(broker, "page.all");
        assert_eq!(broker.manage("address.page.all isPaging"), "true");
        assert_eq!(broker.drain("page.all"), accepted);
    }
}

#[test]
fn drop_accepts_everything_and_keeps_what_fits() {
    for broker in Broker::each() {
        let accepted = overfill(broker, "drop.most");
        let received = broker.drain("drop.most");
        assert!((1..=200).contains(&received.len()), "{} messages", received.len());
        assert_eq!(received, accepted[..received.len()]);
    }
}
