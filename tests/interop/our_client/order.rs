//! The order in which a consumer gets one producer's messages, while that is still sending.

use std::{thread, time::Duration};

use interop_kit::relay::Relay;

use super::*;

const COUNT: usize = 600;

/// How many messages come after a later one.
fn late(broker: &Broker, queue: &str, recovery: Recovery, mode: SendMode, cuts: bool) -> usize {
    let relay = Relay::start(broker.port);
    let client = logged_in().with_reply_timeout(Duration::from_secs(if cuts { 3 } else { 30 }));
    let mut sender =
        Peer::connect(relay.port(), client, SessionSettings::new().with_recovery(recovery));
    // Nobody reads the second subscription, so an address that has begun to page goes on.
    for name in [queue, &format!("{queue}.unread")] {
        let subscription = NewQueue::new(queue.into(), name.into());
        sender.call(subscription.with_routing_type(Some(RoutingType::Multicast))).unwrap();
    }
    let producer = sender
        .client
        .create_producer(sender.session, ProducerSettings::new().with_mode(mode))
        .unwrap();
    if cuts {
        relay.wreak_havoc(1, 800_000);
        relay.cut();
    }

    let mut numbers: Vec<_> = thread::scope(|scope| {
        scope.spawn(|| {
            (0..COUNT).for_each(|_| _ = sender.send(producer, queue, true));
            sender.settle();
        });
        let mut receiver = Peer::open(broker, SessionSettings::new());
        let consumer =
            receiver.consumer(queue, ConsumerSettings::new().with_ack_mode(AckMode::FireAndForget));
        let take = |_| {
            let taken = receiver.take(consumer);
            receiver.client.acknowledge(consumer, taken.id, Instant::now()).unwrap();
            taken.number
        };
        (0..COUNT).map(take).collect()
    });
    let mut highest = 0;
    let late = numbers.iter().filter(|&&number| {
        highest = number.max(highest);
        number < highest
    });
    let late = late.count();
    eprintln!("{queue}, {recovery:?}, {mode:?}, {} cuts: {late} of {COUNT} late", relay.cuts());
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(0..COUNT as u64));
    late
}

#[test]
fn cuts_keep_order() {
    for broker in Broker::each() {
        assert_eq!(late(broker, "ordered", Recovery::Durable, SendMode::Pipeline, true), 0);
    }
}

#[test]
fn an_address_that_pages_keeps_order_without_ids_or_without_pipelining() {
    let broker = Broker::each().next().unwrap();
    assert_eq!(late(broker, "page.bare", Recovery::Off, SendMode::Pipeline, false), 0);
    assert_eq!(late(broker, "page.patient", Recovery::Durable, SendMode::Wait, true), 0);
    // With both, some come late. They must all come, and once.
    late(broker, "page.hasty", Recovery::Durable, SendMode::Pipeline, false);
}
