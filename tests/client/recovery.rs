//! Sessions that outlive their connections.

use PacketType as Type;
use artemis_core_codec::message::keys;

use crate::script::*;

const RESEND_ID: &str = "_AMQ_BRIDGE_DUP";

fn open(recovery: Recovery) -> (Script, Producer) {
    let mut script = Script::open(136, unmetered().with_recovery(recovery));
    let producer = script.producer(to("a").with_mode(SendMode::Pipeline));
    (script, producer)
}

fn send_durable(script: &mut Script, producer: Producer) -> RequestId {
    script.client.send(producer, &message(true), script.now).unwrap()
}

#[test]
fn only_a_message_that_may_be_resent_and_has_no_id_gets_one() {
    let own = MessageBuilder::new().property(keys::DUPLICATE_ID, "mine").bytes(&[]).detach();
    let cases = [
        (Recovery::Off, message(true), false),
        (Recovery::Durable, message(true), true),
        (Recovery::Durable, message(false), false),
        (Recovery::All, message(false), true),
        (Recovery::All, own, false),
    ];
    for (recovery, message, stamped) in cases {
        let (mut script, producer) = open(recovery);
        script.client.send(producer, &message, script.now).unwrap();
        let sent = script.sends().remove(0).message;
        assert_eq!(sent.headers.properties.get(RESEND_ID).unwrap().is_some(), stamped);
        assert_eq!(sent.headers.duplicate_id(), message.headers.duplicate_id());
    }
}

#[test]
fn messages_are_resent_as_they_were_once_the_old_session_has_closed() {
    let (mut script, producer) = open(Recovery::Durable);
    let (durable, transient) = (send_durable(&mut script, producer), script.send(producer));
    let first = script.sends().remove(0);
    script.cut("node");
    assert_eq!(script.settled(), [(transient, Err(in_doubt(LOST)))]);
    for _ in 0..3 {
        assert_eq!(script.types(), [Type::SESS_UNIQUE_ADD_METADATA]);
        script.reply(Exception::new(ExceptionCode::DUPLICATE_METADATA));
        assert_eq!((script.written(), script.readiness(producer)), (vec![], Readiness::Busy));
        script.pass(SECOND);
    }
    script.agree();
    assert_eq!(script.agree().pop(), Some(first.into()));
    assert_eq!(script.settled(), [(durable, Ok(()))]);
}

#[test]
fn a_second_copy_that_is_rejected_or_has_nowhere_to_go_is_in_doubt() {
    for node in ["node", "another"] {
        let (mut script, producer) = open(Recovery::Durable);
        send_durable(&mut script, producer);
        script.cut(node);
        script.agree();
        let resent = script.sends();
        assert_eq!(resent.len(), usize::from(node == "node"));
        resent.iter().for_each(|send| script.reject(send.correlation_id));
        assert!(matches!(script.settled()[..], [(_, Err(Error::InDoubt(_)))]));
    }
}

#[test]
fn a_message_accepted_while_others_were_under_way_is_resent_and_settled_once() {
    for (answered, resent) in [(1, 6), (4, 6), (5, 3), (6, 0)] {
        let (mut script, producer) = open(Recovery::Durable);
        let ids = [(); 6].map(|()| send_durable(&mut script, producer));
        let sends = script.sends();
        sends[..answered].iter().for_each(|send| script.accept(send.correlation_id));
        script.cut("node");
        script.agree();
        if (1..6).contains(&resent) {
            script.answer_inquiry(|_| true);
        }
        let again = script.sends();
        assert_eq!(again, sends[6 - resent..], "after {answered}");
        again.iter().for_each(|send| script.accept(send.correlation_id));
        assert_eq!(script.settled(), ids.map(|id| (id, Ok(()))));
    }
}

#[test]
fn an_upload_starts_again_unless_it_is_too_long_to_keep() {
    for (limit, outcome) in [(10_000, Ok(())), (1500, Err(LOST))] {
        let settings = unmetered().with_recovery(Recovery::Durable).with_resend_cache_limit(limit);
        let mut script = Script::open(130, settings);
        let producer = script.producer(to("a"));
        let id = script.upload(producer);
        (0..2).for_each(|_| script.chunk(producer, false));
        let first = script.agree();
        script.cut("node");
        script.agree();
        if outcome.is_ok() {
            assert_eq!(script.agree()[1..], first);
            script.chunk(producer, true);
            script.agree();
        }
        assert_eq!(script.settled(), [(id, outcome)]);
    }
}

#[test]
fn metadata_temporary_queues_consumers_and_a_stop_are_restored() {
    let mut script = Script::open(136, unmetered().with_recovery(Recovery::Durable));
    let consumer = script.holder(AckMode::Confirmed, 1);
    let metadata = |value: &str| AddMetadataV2::new("key".into(), value.into());
    let temporary = |name: &str| NewQueue::new(name.into(), name.into()).with_temporary(true);
    script.call(metadata("old"));
    script.call(metadata("new"));
    script.call(temporary("kept"));
    script.call(temporary("deleted"));
    script.call(DeleteQueue::new("deleted".into()));
    script.call(StopSession::new());
    script.agree();

    script.cut("node");
    script.agree();
    assert_eq!(script.agree(), [metadata("new").into()]);
    // The old connection's clean-up deletes the first that is made.
    for _ in 0..2 {
        assert_eq!(script.agree(), [temporary("kept").into()]);
        assert_eq!(script.written(), []);
        script.pass(SECOND);
    }
    assert_eq!(script.written(), [temporary("kept").into()]);
    script.reply(Exception::new(ExceptionCode::QUEUE_EXISTS));
    assert_eq!(types_of(&script.agree()), [Type::SESS_CREATECONSUMER]);
    assert_eq!(script.types(), [Type::SESS_FLOWTOKEN]);
    assert!(
        script
            .events()
            .ends_with(&[Event::Resumed { session: script.session }, Event::Voided(consumer)])
    );
}

#[test]
fn an_old_session_that_never_closes_costs_the_connection_and_not_the_session() {
    let (mut script, _) = open(Recovery::Durable);
    script.cut("node");
    script.events();
    for _ in 0..100 {
        if script.types().contains(&Type::SESS_UNIQUE_ADD_METADATA) {
            script.reply(Exception::new(ExceptionCode::DUPLICATE_METADATA));
        }
        script.pass(SECOND);
    }
    assert!(matches!(
        script.events()[..],
        [Event::Interrupted(ConnectionError::Unavailable(Some(_)))]
    ));
}

#[test]
fn abandoning_settles_what_an_interruption_kept() {
    let (mut script, producer) = open(Recovery::All);
    let id = script.send(producer);
    script.client.handle_disconnect(script.now);
    let call = script.call(DeleteQueue::new("q".into()));
    assert_eq!(script.events(), [Event::Interrupted(ConnectionError::Lost)]);
    script.client.abandon();
    let expected = [
        Event::Settled { id, producer, result: Err(in_doubt(LOST)) },
        Event::Replied { id: call, result: Err(LOST) },
        Event::SessionClosed { session: script.session, result: Err(LOST) },
        Event::Failed(ConnectionError::Lost),
    ];
    assert_eq!(script.events(), expected);
}

#[test]
fn nothing_is_written_after_a_request_to_close() {
    let (mut script, _) = open(Recovery::Off);
    let consumer = script.consumer(ConsumerSettings::new().with_window(1));
    script.client.close_session(script.session, script.now).unwrap();
    script.reply(DisconnectConsumer::new(consumer.id()));
    script.events();
    assert_eq!(script.types().pop(), Some(Type::SESS_CLOSE));
}

#[test]
fn connections_that_each_carry_one_message_get_through_them_all() {
    let (mut script, producer) = open(Recovery::Durable);
    let ids = [(); 6].map(|()| send_durable(&mut script, producer));
    for _ in 0..12 {
        script.sends().first().inspect(|send| script.accept(send.correlation_id));
        script.cut("node");
        script.agree();
    }
    assert_eq!(script.settled(), ids.map(|id| (id, Ok(()))));
}

#[test]
fn a_backlog_doubles_its_pace_with_each_round_trip() {
    let (mut script, producer) = open(Recovery::All);
    (0..100).for_each(|_| _ = script.send(producer));
    script.cut("node");
    script.agree();
    let rounds = [(); 4]
        .map(|()| script.agree().iter().filter(|it| matches!(it, Packet::SendMessage(_))).count());
    assert_eq!(rounds, [9, 18, 36, 37]);
}

#[test]
fn a_queue_is_asked_for_again_before_its_consumer_and_its_messages() {
    let (mut script, producer) = open(Recovery::All);
    script.call(NewQueue::new("a".into(), "a".into()));
    script
        .client
        .create_consumer(script.session, "a".into(), ConsumerSettings::new(), script.now)
        .unwrap();
    script.send(producer);
    script.cut("node");
    script.agree();
    assert!(script.types().ends_with(&[
        Type::CREATE_QUEUE_V2,
        Type::SESS_CREATECONSUMER,
        Type::SESS_SEND
    ]));
}

#[test]
fn a_copy_whose_id_is_not_checked_atomically_lets_the_first_finish() {
    for (version, has_own_id) in [(136, true), (131, false)] {
        let mut script = Script::open(version, unmetered().with_recovery(Recovery::Durable));
        let producer = script.producer(to("a"));
        let mut builder = MessageBuilder::new();
        if has_own_id {
            builder.property(keys::DUPLICATE_ID, "mine");
        }
        script.client.send(producer, &builder.text("tea"), script.now).unwrap();
        let first = script.sends();
        for _ in 0..2 {
            script.cut("node");
            script.pass(Duration::ZERO);
            script.agree();
            assert_eq!(script.sends(), []);
            script.pass(Duration::from_millis(99));
        }
        assert_eq!(script.client.poll_timeout(), Some(script.now + Duration::from_millis(2)));
        script.pass(Duration::from_millis(2));
        assert_eq!(script.sends(), first);
    }
}
