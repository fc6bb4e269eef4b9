//! Connections that end in mid-stream.

use artemis_core_codec::credit::{CreditSettings, Window};

use super::{policies::send_until_stalled, *};

fn resumable() -> SessionSettings {
    SessionSettings::new().with_confirmation_window(Some(4096))
}

/// Artemis 2.57 no longer reattaches, so there the client recreates the session.
fn expect_resumed(peer: &mut Peer, broker: &Artemis) {
    let reattached = peer.expect(|event| match event {
        Event::Resumed { reattached, .. } => Some(*reattached),
        Event::SessionClosed { .. } => panic!("{event:?}"),
        _ => None,
    });
    assert_eq!(reattached, broker.release == Release::Oldest);
}

#[test]
fn cuts_lose_and_double_nothing() {
    for broker in Artemis::each() {
        for (name, window) in [("window", Window::DEFAULT), ("off", Window::OFF)] {
            let credits = CreditSettings::new().with_window(window);
            let mut peer = Peer::open(&broker, resumable().with_credits(credits));
            let addresses = [format!("cut.{name}"), format!("fail.cut.{name}")];
            let producers = addresses.each_ref().map(|address| peer.producer(address, pipelined()));
            for cut in 0..12 {
                for number in 0..90 {
                    peer.send(producers[number % 2], &addresses[number % 2], number % 3 > 0);
                }
                peer.cut(cut % 11);
                expect_resumed(&mut peer, &broker);
            }
            peer.settle();

            let failures = peer.failures();
            assert!(
                failures.iter().any(|error| code_of(error) == Some(ExceptionCode::ADDRESS_FULL))
            );
            assert_eq!(peer.accepted(&addresses[0]).len(), 12 * 45, "{failures:?}");
            for address in &addresses {
                let mut received = broker.drain(address);
                // A closed session's last durable messages can reach the queue after later ones.
                if broker.release == Release::Newest {
                    received.sort();
                }
                assert_eq!(received, peer.accepted(address), "{address}");
            }
        }
    }
}

#[test]
fn a_cut_consumer_carries_on_or_is_reported_lost() {
    for broker in Artemis::each() {
        let mut peer = Peer::open(&broker, resumable());
        peer.create_queue("cut.consumer", true);
        broker.ask("fill cut.consumer 300");
        let (queue, settings) =
            ("cut.consumer".into(), ConsumerSettings::new().with_window(30_000));
        let consumer = peer.client.create_consumer(peer.session, queue, settings, Instant::now());
        let consumer = consumer.unwrap();
        for expected in 0..300 {
            let (number, id) = receive(&mut peer);
            assert_eq!(number, expected);
            peer.client.acknowledge(consumer, id, Instant::now()).unwrap();
            if number % 50 == 25 {
                peer.cut(5);
                expect_resumed(&mut peer, &broker);
                if broker.release == Release::Newest {
                    let lost = Event::ConsumerClosed { consumer, result: Err(Error::SessionLost) };
                    assert!(peer.events.contains(&lost));
                    break;
                }
            }
        }
        if broker.release == Release::Oldest {
            let is_done = |event: &&Event| matches!(event, Event::Replied { result: Ok(_), .. });
            peer.until(|peer| peer.events.iter().filter(is_done).count() == 300);
            assert_eq!(broker.drain("cut.consumer"), [0; 0]);
        }
    }
}

#[test]
fn a_killed_broker_fails_every_pending_send() {
    for release in Release::ALL {
        let broker = Artemis::start(release);
        let mut peer = Peer::open(&broker, SessionSettings::new());
        let (stalled, flowing) =
            (peer.producer("block.a", pipelined()), peer.producer("b", pipelined()));
        send_until_stalled(&mut peer, stalled, "block.a");
        assert_eq!(broker.ask("count block.a"), peer.accepted("block.a").len().to_string());
        for _ in 0..10 {
            peer.send(flowing, "b", true);
        }

        drop(broker);
        let error = peer.expect(|event| match event {
            Event::Failed(error) => Some(Error::from(error.clone())),
            _ => None,
        });
        assert_eq!(error, ConnectionError::Lost.into());
        assert_eq!(peer.failures(), vec![error.clone(); 11]);
        assert_eq!(peer.client.call(peer.session, Commit::new(), Instant::now()), Err(error));
    }
}
