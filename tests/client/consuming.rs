//! Deliveries and flow tokens.

use artemis_core_codec::{message::keys, types::Payload};
use bytes::Bytes;

use crate::script::*;

fn tokens(script: &mut Script) -> Vec<i32> {
    let credits = |packet| match packet {
        Packet::FlowToken(token) => token.credits,
        other => panic!("not a flow token: {other:?}"),
    };
    script.written().into_iter().map(credits).collect()
}

/// A delivery and its frame's size.
fn delivery(consumer: Consumer) -> (Deliver, i32) {
    let delivery = Deliver::new(message(false), consumer.id());
    let size = delivery.encoded_len(Version::LATEST).unwrap();
    (delivery, size as i32)
}

#[test]
fn tokens_go_back_at_half_the_window() {
    let mut script = Script::open(136, unmetered());
    let other = script.consumer(1);
    let size = delivery(other).1;
    let consumer = script.consumer(4 * size as u32);
    assert_eq!((consumer.id(), tokens(&mut script)), (ConsumerId(1), vec![4 * size]));

    let (delivery, _) = delivery(consumer);
    for expected in [vec![], vec![2 * size], vec![]] {
        script.reply(delivery.clone());
        assert_eq!(script.events(), [Event::Message(consumer, delivery.clone())]);
        assert_eq!(tokens(&mut script), expected);
    }
}

#[test]
fn a_window_never_becomes_one_of_the_commands() {
    let mut script = Script::open(136, unmetered());
    for (window, granted) in [(0, 1), (u32::MAX, i32::MAX)] {
        script.consumer(window);
        assert_eq!(tokens(&mut script), [granted]);
    }
}

#[test]
fn a_paused_consumer_withholds_its_tokens() {
    let mut script = Script::open(136, unmetered());
    let consumer = script.consumer(1);
    script.client.set_paused(consumer, true).unwrap();
    let (delivery, size) = delivery(consumer);
    script.reply(delivery);
    assert_eq!(tokens(&mut script), [1]);
    script.client.set_paused(consumer, false).unwrap();
    assert_eq!(tokens(&mut script), [size]);
}

#[test]
fn each_frame_of_a_large_message_is_paid_back_and_a_marker_is_free() {
    let mut script = Script::open(136, unmetered());
    let consumer = script.consumer(1);
    script.written();
    let start = DeliverLarge::new(consumer.id(), 3, message(true).headers);
    let chunk = DeliverChunk::new(Payload(Bytes::from("abc")), false, consumer.id());
    let mut builder = MessageBuilder::new();
    let marker =
        Deliver::new(builder.property(keys::FORCED_DELIVERY, 7_i64).bytes(&[]), consumer.id());
    script.reply(start.clone());
    script.reply(chunk.clone());
    script.reply(marker.with_delivery_count(0));

    let sizes = [start.encoded_len(script.version), chunk.encoded_len(script.version)];
    assert_eq!(tokens(&mut script), sizes.map(|size| size.unwrap() as i32));
    let events = [
        Event::LargeMessage(consumer, start),
        Event::Chunk(consumer, chunk),
        Event::Marker(consumer, 7),
    ];
    assert_eq!(script.events(), events);

    // A producer can set the property too, and its message must not vanish.
    script.reply(marker);
    assert_eq!(script.events(), [Event::Message(consumer, marker.detach())]);
}

#[test]
fn acknowledgements_are_answered() {
    let mut script = Script::open(136, unmetered());
    let (consumer, message) = (script.consumer(1), MessageId(4));
    script.written();
    let all = script.client.acknowledge(consumer, message, script.now).unwrap();
    let one = script.client.acknowledge_one(consumer, message, script.now).unwrap();
    let expected: [Packet; 2] = [
        Acknowledge::new(consumer.id(), message).with_requires_response(true).into(),
        IndividualAcknowledge::new(consumer.id(), message).with_requires_response(true).into(),
    ];
    assert_eq!(script.written(), expected);
    (0..2).for_each(|_| script.reply(NullResponse::new()));
    assert_eq!(
        script.events(),
        [all, one].map(|id| Event::Replied { id, result: Ok(Reply::Done) })
    );
}

#[test]
fn a_consumer_that_cannot_be_created_gets_no_tokens() {
    let mut script = Script::open(136, unmetered());
    let filter = Some(SimpleString::from("a ="));
    let settings =
        ConsumerSettings::new().with_filter(filter.clone()).with_browse_only(true).with_priority(3);
    let consumer =
        script.client.create_consumer(script.session, "q".into(), settings, script.now).unwrap();
    script.client.set_paused(consumer, false).unwrap();
    script.reply(Exception::new(ExceptionCode::INVALID_FILTER_EXPRESSION));

    let create = CreateConsumer::new(consumer.id(), "q".into()).with_filter(filter);
    assert_eq!(script.written(), [create.with_browse_only(true).with_priority(3).into()]);
    let [Event::ConsumerClosed { result, .. }] = &script.events()[..] else { panic!() };
    assert_eq!(code_of(result), ExceptionCode::INVALID_FILTER_EXPRESSION);
}

#[test]
fn either_end_can_close_a_consumer() {
    let mut script = Script::open(136, unmetered());
    let (ours, theirs) = (script.consumer(1), script.consumer(1));
    script.client.close_consumer(ours, script.now).unwrap();
    script.reply(NullResponse::new());
    script.reply(DisconnectConsumer::new(theirs.id()));
    script.reply(delivery(ours).0);
    let closed = [(ours, Ok(())), (theirs, Err(Error::Closed))];
    assert_eq!(
        script.events(),
        closed.map(|(consumer, result)| Event::ConsumerClosed { consumer, result })
    );
    assert_eq!(script.client.acknowledge(theirs, MessageId(1), script.now), Err(Error::Closed));
}
