//! Small buffers are used again, and large ones are let go.

use allocation_counter::measure;

use crate::script::*;

fn resending() -> (Script, Producer) {
    let mut script = Script::open(136, unmetered().with_recovery(Recovery::All));
    let producer = script.producer(to("a"));
    script.written();
    (script, producer)
}

#[test]
fn only_a_small_buffer_for_a_split_frame_is_kept() {
    for (size, kept) in [(100_000, true), (2 << 20, false)] {
        let mut script = Script::open(136, unmetered());
        let message = MessageBuilder::new().bytes(&vec![7; size]).detach();
        let frame = script.encode(ChannelId(99), Deliver::new(message, ConsumerId(0)));
        let held = measure(|| {
            frame.chunks(60_000).for_each(|piece| script.client.handle_input(piece, script.now));
        });
        assert_eq!(held.bytes_current > 1000, kept, "{held:?}");
    }
}

#[test]
fn a_hundred_sends_under_way_reuse_the_copies_of_the_last_hundred() {
    let ((mut script, producer), message) = (resending(), message(false));
    let mut burst = || {
        let made = measure(|| {
            (0..100).for_each(|_| _ = script.client.send(producer, &message, script.now).unwrap());
        });
        script.agree();
        assert_eq!(script.settled().len(), 100);
        made.count_total
    };
    assert!(burst() > 100 && burst() < 10);
}

#[test]
fn a_burst_that_ebbs_leaves_little_memory_behind() {
    let (mut script, producer) = resending();
    let message = MessageBuilder::new().durable(false).bytes(&[7; 100_000]).detach();
    let held = measure(|| {
        let mut under_way = std::collections::VecDeque::new();
        for round in 0..120 {
            script.client.send(producer, &message, script.now).unwrap();
            under_way.push_back(script.sends()[0].correlation_id);
            if round >= 60 {
                under_way.drain(..2).for_each(|id| script.accept(id));
            }
        }
        assert_eq!(script.settled().len(), 120);
    });
    assert!(held.bytes_current < 2 << 20, "{held:?}");
}

#[test]
fn messages_stay_themselves_as_the_buffers_kept_for_reuse_reach_their_limit() {
    let mut script = Script::open(136, unmetered());
    let consumer = script.consumer(ConsumerSettings::new().with_window(4 << 20));
    let of = |byte, size| {
        Deliver::new(MessageBuilder::new().bytes(&vec![byte; size]).detach(), consumer.id())
    };
    let size = (64 << 10) - script.encode(CHANNEL, of(0, 0)).len();
    let deliveries = Vec::from_iter((0..20).map(|byte| of(byte, size)).chain([of(20, 500_000)]));
    deliveries.iter().for_each(|delivery| script.reply(delivery.clone()));
    let expected = deliveries.into_iter().map(|delivery| Event::Message(consumer, delivery));
    assert!(script.events().into_iter().eq(expected));
}
