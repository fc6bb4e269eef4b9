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

fn window(size: u32) -> ConsumerSettings {
    ConsumerSettings::new().with_window(size)
}

fn frame_size(packet: &impl Encode) -> i32 {
    packet.encoded_len(Version::LATEST).unwrap() as i32
}

#[test]
fn credit_returns_as_messages_are_taken_and_not_as_they_arrive() {
    let mut script = Script::open(136, unmetered());
    let size = frame_size(&Deliver::new(message(false), ConsumerId(0)));
    let consumer = script.consumer(window(4 * size as u32));
    (0..4).for_each(|id| script.reply(delivery(consumer, id)));
    assert_eq!(tokens(&mut script), [4 * size]);
    for (id, expected) in [(0, vec![]), (1, vec![2 * size]), (2, vec![])] {
        assert_eq!(
            script.client.poll_event(),
            Some(Event::Message(consumer, delivery(consumer, id)))
        );
        assert_eq!(tokens(&mut script), expected);
    }
}

#[test]
fn with_a_window_of_0_the_next_message_is_asked_for_once_none_is_held() {
    let mut script = Script::open(136, unmetered());
    let consumer = script.consumer(window(0));
    script.reply(delivery(consumer, 0));
    assert_eq!((script.events().len(), tokens(&mut script)), (1, vec![1]));
    script.acknowledge(consumer, 0).unwrap();
    let token = FlowToken::new(consumer.id(), frame_size(&delivery(consumer, 0)));
    assert_eq!(script.written()[1..], [token.into()]);
}

#[test]
fn a_window_that_the_broker_announces_replaces_only_the_default() {
    for (settings, granted) in [(ConsumerSettings::new(), 500), (window(2000), 2000)] {
        let mut script = Script::open(136, unmetered());
        script.client.create_consumer(script.session, "q".into(), settings, script.now).unwrap();
        script.written();
        script.reply(QueueInfo::new(true).with_default_consumer_window_size(Some(500)));
        assert_eq!(tokens(&mut script), [granted]);
    }
}

#[test]
fn a_broker_that_ignores_the_window_loses_the_connection() {
    let mut script =
        Script::open_with(136, ClientSettings::new().with_max_frame_size(500), unmetered());
    let consumer = script.consumer(window(1000).with_paused(true));
    (0..20).for_each(|id| script.reply(delivery(consumer, id)));
    assert_eq!(script.failure(), ConnectionError::Unexpected(PacketType::SESS_RECEIVE_MSG));
}

#[test]
fn a_message_that_has_expired_goes_back_as_such() {
    let clock = || std::time::UNIX_EPOCH + 10 * SECOND;
    let mut script = Script::open_with(136, ClientSettings::new().with_clock(clock), unmetered());
    let consumer = script.holder(AckMode::Confirmed, 0);
    let [stale, fresh] = [10_000, 10_001].map(|expiration| {
        let mut delivery = delivery(consumer, expiration);
        delivery.message.headers.expiration = expiration;
        script.reply(delivery.clone());
        delivery
    });
    assert_eq!(script.events(), [Event::Message(consumer, fresh)]);
    assert_eq!(
        script.written(),
        [Expire::new(consumer.id(), stale.message.headers.message_id).into()]
    );
}

#[test]
fn a_window_never_becomes_one_of_the_commands() {
    let mut script = Script::open(136, unmetered());
    for (size, granted) in [(0, 1), (u32::MAX, i32::MAX)] {
        script.consumer(window(size));
        assert_eq!(tokens(&mut script), [granted]);
    }
}

#[test]
fn a_paused_consumer_keeps_its_messages_until_it_is_asked() {
    let mut script = Script::open(136, unmetered());
    let consumer = script.consumer(window(1).with_paused(true));
    assert_eq!(script.client.receive(consumer), Ok(None));
    (0..2).for_each(|id| script.reply(delivery(consumer, id)));
    assert_eq!((script.events(), tokens(&mut script)), (vec![Event::Readable(consumer)], vec![1]));
    assert_eq!(
        script.client.receive(consumer),
        Ok(Some(Event::Message(consumer, delivery(consumer, 0))))
    );
    script.client.set_paused(consumer, false).unwrap();
    assert_eq!(script.events(), [Event::Message(consumer, delivery(consumer, 1))]);
}

#[test]
fn each_frame_of_a_large_message_is_paid_back_and_a_marker_is_free() {
    let mut script = Script::open(136, unmetered());
    let consumer = script.consumer(window(1));
    script.written();
    let start = DeliverLarge::new(consumer.id(), 3, message(true).headers);
    let chunk = DeliverChunk::new(Payload(Bytes::from("abc")), false, consumer.id());
    let mut builder = MessageBuilder::new();
    let marker =
        Deliver::new(builder.property(keys::FORCED_DELIVERY, 7_i64).bytes(&[]), consumer.id());
    script.reply(start.clone());
    script.reply(chunk.clone());
    script.reply(marker.with_delivery_count(0));

    let sizes = [frame_size(&start), frame_size(&chunk)];
    let events = [
        Event::LargeMessage(consumer, start),
        Event::Chunk(consumer, chunk),
        Event::Marker(consumer, 7),
    ];
    assert_eq!(script.events(), events);
    assert_eq!(tokens(&mut script), sizes);

    // A producer can set the property too, and its message must not vanish.
    script.reply(marker);
    assert_eq!(script.events(), [Event::Message(consumer, marker.detach())]);
}

#[test]
fn only_a_message_that_is_held_is_acknowledged() {
    let mut script = Script::open(136, unmetered());
    let consumer = script.holder(AckMode::Confirmed, 5);
    let all = script.acknowledge(consumer, 1).unwrap();
    let one = script.client.acknowledge_one(consumer, MessageId(3), script.now).unwrap();
    for id in [0, 1, 3, 5] {
        assert_eq!(script.acknowledge(consumer, id), Err(Error::NotHeld));
    }
    let expected: [Packet; 3] = [
        Acknowledge::new(consumer.id(), MessageId(1)).with_requires_response(true).into(),
        Commit::new().with_correlation_id(Some(CorrelationId(3))).into(),
        IndividualAcknowledge::new(consumer.id(), MessageId(3)).with_requires_response(true).into(),
    ];
    assert_eq!(script.agree(), expected);
    assert_eq!(script.replies(), [all, one].map(|id| (id, Ok(Reply::Done))));
}

#[test]
fn acknowledgements_can_be_merged_or_go_without_a_reply() {
    for (mode, written, replies) in [(AckMode::Merged, 1, 1), (AckMode::FireAndForget, 3, 0)] {
        let mut script = Script::open(136, unmetered());
        let consumer = script.holder(mode, 4);
        (0..3).for_each(|id| {
            _ = script.client.acknowledge_one(consumer, MessageId(id), script.now).unwrap()
        });
        script.pass(Duration::ZERO);
        let packets = script.agree();
        let last =
            Acknowledge::new(consumer.id(), MessageId(2)).with_requires_response(replies > 0);
        assert_eq!((packets.len(), packets.last()), (written, Some(&last.into())));
        assert_eq!(script.replies().len(), replies);
    }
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
    let (ours, theirs) = (script.consumer(window(1)), script.consumer(window(1)));
    script.client.close_consumer(ours, script.now).unwrap();
    script.reply(NullResponse::new());
    script.reply(DisconnectConsumer::new(theirs.id()));
    assert_eq!(script.written().pop(), Some(CloseConsumer::new(theirs.id()).into()));
    script.reply(delivery(ours, 0));
    let closed = [(ours, Ok(())), (theirs, Err(Error::ConsumerEnded))];
    assert_eq!(
        script.events(),
        closed.map(|(consumer, result)| Event::ConsumerClosed { consumer, result })
    );
    assert_eq!(script.client.acknowledge(theirs, MessageId(1), script.now), Err(Error::Closed));
}

#[test]
fn a_consumer_that_is_closing_is_closed_to_its_caller() {
    let mut script = Script::open(136, unmetered());
    let consumer = script.holder(AckMode::Confirmed, 0);
    let closes = [(); 2].map(|()| script.client.close_consumer(consumer, script.now));
    assert_eq!(closes, [Ok(()), Err(Error::Closed)]);
}

#[test]
fn consumers_take_turns() {
    let mut script = Script::open(136, unmetered());
    let [a, b, c] = [(); 3].map(|()| script.holder(AckMode::Confirmed, 0));
    [a, a, b, b, c, c].into_iter().for_each(|consumer| script.reply(delivery(consumer, 0)));
    assert_eq!(script.events(), [a, b, c, a, b, c].map(|it| Event::Message(it, delivery(it, 0))));
}

#[test]
fn a_broker_may_fill_the_window_again_and_again() {
    let mut script =
        Script::open_with(136, ClientSettings::new().with_max_frame_size(500), unmetered());
    let consumer = script.consumer(window(10_000));
    for _ in 0..3 {
        (0..50).for_each(|id| script.reply(delivery(consumer, id)));
        assert_eq!(script.events().len(), 50);
    }
}

#[test]
fn a_browser_has_nothing_to_acknowledge() {
    let mut script = Script::open(136, unmetered());
    let browser = script.consumer(ConsumerSettings::new().with_browse_only(true));
    script.reply(delivery(browser, 0));
    assert_eq!((script.events().len(), script.acknowledge(browser, 0)), (1, Err(Error::NotHeld)));
}

#[test]
fn a_large_message_that_has_expired_goes_back_after_its_last_chunk() {
    let mut script = Script::open(136, unmetered());
    let (consumer, mut headers) = (script.holder(AckMode::Confirmed, 0), message(true).headers);
    (headers.expiration, headers.message_id) = (1, MessageId(5));
    script.reply(DeliverLarge::new(consumer.id(), 6, headers));
    let expire = Expire::new(consumer.id(), MessageId(5));
    for (continues, written) in [(true, vec![]), (false, vec![expire.into()])] {
        script.reply(DeliverChunk::new(Payload(Bytes::from("abc")), continues, consumer.id()));
        assert_eq!((script.events(), script.written()), (vec![], written));
    }
}

#[test]
fn a_message_that_the_caller_expires_is_no_longer_held() {
    let mut script = Script::open(136, unmetered());
    let expire = Expire::new(script.holder(AckMode::Confirmed, 1).id(), MessageId(0));
    let tries = [(); 2].map(|()| script.client.one_way(script.session, expire.clone()));
    assert_eq!((tries, script.written()), ([Ok(()), Err(Error::NotHeld)], vec![expire.into()]));
}

#[test]
fn a_forced_delivery_waits_for_its_consumer_and_brings_credit_for_a_message() {
    for open_first in [true, false] {
        let mut script = Script::open(136, unmetered());
        let Script { client, session, now, .. } = &mut script;
        let consumer = client
            .create_consumer(*session, "q".into(), window(0).with_paused(true), *now)
            .unwrap();
        let force = ForceDelivery::new(consumer.id(), 7);
        open_first.then(|| script.reply(QueueInfo::new(true)));
        script.client.one_way(script.session, force.clone()).unwrap();
        (!open_first).then(|| script.reply(QueueInfo::new(true)));
        assert_eq!(script.written()[1..], [FlowToken::new(consumer.id(), 1).into(), force.into()]);
    }
}

#[test]
fn only_a_merged_acknowledgement_asks_for_a_timeout_at_once() {
    for (mode, at_once) in [(AckMode::Merged, true), (AckMode::Confirmed, false)] {
        let mut script = Script::open(136, unmetered());
        let consumer = script.holder(mode, 1);
        script.acknowledge(consumer, 0).unwrap();
        assert_eq!(script.client.poll_timeout() == Some(script.now), at_once);
    }
}

#[test]
fn acknowledgements_out_of_order_go_as_one_where_no_gap_is_left() {
    let mut script = Script::open(136, unmetered().with_transactions(Transactions::Implicit));
    let consumer = script.holder(AckMode::Merged, 7);
    for id in [6, 2, 5, 3, 1, 0] {
        script.client.acknowledge_one(consumer, MessageId(id), script.now).unwrap();
    }
    script.pass(Duration::ZERO);
    let expected: [Packet; 3] = [
        IndividualAcknowledge::new(consumer.id(), MessageId(5)).into(),
        IndividualAcknowledge::new(consumer.id(), MessageId(6)).into(),
        Acknowledge::new(consumer.id(), MessageId(3)).with_requires_response(true).into(),
    ];
    assert_eq!((script.agree(), script.replies().len()), (expected.into(), 1));
}
