//! Every wait has an end, but progress is never a timeout.

use crate::script::*;

#[test]
fn the_deadline_runs_from_when_a_request_became_the_oldest() {
    let settings = ClientSettings::new().with_reply_timeout(5 * SECOND);
    let mut script = Script::open_with(136, settings, unmetered());
    script.pass(10 * SECOND);
    script.call(StopSession::new());
    script.pass(4 * SECOND);
    let second = script.call(DeleteQueue::new("q".into()));
    script.reply(NullResponse::new());
    script.pass(4 * SECOND);
    assert_eq!(script.events().len(), 1);
    script.pass(SECOND);
    assert_eq!(script.replies(), [(second, Err(in_doubt(ConnectionError::NoReply(5 * SECOND))))]);
}

#[test]
fn deliveries_ahead_of_a_reply_are_progress() {
    let mut script = Script::open(136, unmetered());
    let consumer = script.holder(AckMode::Confirmed, 1);
    let acknowledgement = script.acknowledge(consumer, 0).unwrap();
    for id in 1..=12_000 {
        script.reply(delivery(consumer, id));
        assert!(matches!(script.events()[..], [Event::Message(..)]));
        script.written();
        script.pass(Duration::from_millis(5));
    }
    script.reply(NullResponse::new());
    assert_eq!(script.replies(), [(acknowledgement, Ok(Reply::Done))]);
}

#[test]
fn a_slow_write_is_progress() {
    let settings = ClientSettings::new().with_max_output(8 << 20);
    let mut script = Script::open_with(136, settings, unmetered());
    let producer = script.producer(to("a"));
    script
        .client
        .send(producer, &MessageBuilder::new().bytes(&vec![7; 4 << 20]), script.now)
        .unwrap();
    for _ in 0..41 {
        script.client.handle_written(100_000);
        script.pass(SECOND);
    }
    assert_eq!(script.events(), []);
}

#[test]
fn progress_does_not_hide_a_lost_reply_for_ever() {
    let mut script = Script::open(136, unmetered());
    let consumer = script.holder(AckMode::Confirmed, 0);
    script.feed(ChannelId::PING, Ping::new(60_000));
    script.call(QueueQuery::new("q".into()));
    let gave_up = (0..200).position(|id| {
        script.reply(delivery(consumer, id));
        if script.types().contains(&PacketType::PING) {
            script.feed(ChannelId::PING, Ping::new(60_000));
        }
        script.pass(SECOND);
        script.events().contains(&Event::Failed(ConnectionError::NoReply(30 * SECOND)))
    });
    assert!(gave_up.is_some_and(|seconds| (85..=90).contains(&seconds)), "{gave_up:?}");
}

#[test]
fn a_caller_that_works_through_a_long_backlog_is_interrupted_for_a_ping() {
    let mut script = Script::open(136, unmetered());
    let consumer = script.holder(AckMode::FireAndForget, 0);
    (0..100).for_each(|id| script.reply(delivery(consumer, id)));
    let mut taken = 0;
    while script.client.poll_event().is_some() {
        script.now += SECOND;
        script.acknowledge(consumer, taken).unwrap();
        taken += 1;
    }
    script.pass(Duration::ZERO);
    assert_eq!((taken, script.types().pop()), (30, Some(PacketType::PING)));
}

#[test]
fn small_writes_that_nothing_answers_are_no_progress() {
    let mut script = Script::open(136, unmetered());
    for _ in 0..30 {
        script.call(QueueQuery::new("q".into()));
        script.written();
        script.pass(SECOND);
    }
    assert_eq!(script.failure(), ConnectionError::NoReply(30 * SECOND));
}

#[test]
fn a_write_is_progress_if_it_is_large_or_the_socket_took_no_more() {
    for (size, written, is_progress) in
        [(20_000, usize::MAX, true), (100, 10, true), (100, 0, false)]
    {
        let mut script = Script::open(136, unmetered());
        let producer = script.producer(to("a"));
        let message = MessageBuilder::new().bytes(&vec![7; size]).detach();
        script.client.send(producer, &message, script.now).unwrap();
        script.pass(20 * SECOND);
        script.client.handle_written(written.min(script.client.output().len()));
        script.pass(10 * SECOND);
        assert_eq!(script.events().is_empty(), is_progress, "{written} of {size}");
    }
}

#[test]
fn the_echo_of_a_ping_is_no_progress() {
    let mut script = Script::open(136, unmetered());
    script.call(QueueQuery::new("q".into()));
    script.pass(20 * SECOND);
    script.feed(ChannelId::PING, Ping::new(60_000));
    script.pass(10 * SECOND);
    assert_eq!(script.failure(), ConnectionError::NoReply(30 * SECOND));
}

#[test]
fn a_poll_that_finds_nothing_does_not_use_up_the_interruption_for_a_ping() {
    let mut script = Script::open(136, unmetered());
    let consumer = script.holder(AckMode::Confirmed, 0);
    script.now += 30 * SECOND;
    script.grant("a", 0);
    assert_eq!(script.client.poll_event(), None);
    script.reply(delivery(consumer, 0));
    assert_eq!([(); 2].map(|()| script.events().len()), [0, 1]);
}
