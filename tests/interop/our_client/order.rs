//! The order in which a consumer gets one producer's messages, while that is still sending.

use std::{thread, time::Duration};

use interop_kit::relay::Relay;

use super::*;

const COUNT: usize = 2000;
/// The consumer starts after so many, which fill an address that pages.
const HEAD_START: usize = 400;

/// How many messages come after a later one.
fn late(broker: &Broker, queue: &str, recovery: Recovery, mode: SendMode, cuts: bool) -> usize {
    let relay = Relay::start(broker.port);
    let client = logged_in().with_reply_timeout(Duration::from_secs(if cuts { 3 } else { 30 }));
    let mut sender =
        Peer::connect(relay.port(), client, SessionSettings::new().with_recovery(recovery));
    let producer = sender.producer(queue, ProducerSettings::new().with_mode(mode));
    if cuts {
        relay.wreak_havoc(1, 400_000);
        relay.cut();
    }
    (0..HEAD_START).for_each(|_| _ = sender.send(producer, queue, true));
    let mut numbers: Vec<_> = thread::scope(|scope| {
        scope.spawn(|| {
            (HEAD_START..COUNT).for_each(|_| _ = sender.send(producer, queue, true));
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
fn order_matrix() {
    for broker in Broker::each() {
        let mut n = 0;
        for prefix in ["page", "plain"] {
            for (recovery, mode, cuts) in [
                (Recovery::Off, SendMode::Pipeline, false),
                (Recovery::Durable, SendMode::Pipeline, false),
                (Recovery::Durable, SendMode::Pipeline, true),
                (Recovery::Durable, SendMode::Wait, false),
            ] {
                n += 1;
                late(broker, &format!("{prefix}.order{n}"), recovery, mode, cuts);
            }
        }
    }
}
