//! What is made again on a new connection, and how long the client waits for it.

use PacketType as Type;

use crate::script::*;

fn open() -> Script {
    Script::open(136, unmetered().with_recovery(Recovery::All))
}

fn temporary(name: &str) -> NewQueue {
    NewQueue::new(name.into(), name.into()).with_temporary(true)
}

/// Follows the client's deadlines until it writes. Gives the milliseconds that this took.
fn next_write(script: &mut Script) -> u128 {
    let start = script.now;
    while script.client.output().is_empty() {
        script.pass(script.client.poll_timeout().unwrap() - script.now);
    }
    (script.now - start).as_millis()
}

#[test]
fn only_a_passing_refusal_of_a_session_that_recovers_is_worth_another_connection() {
    use ExceptionCode as Code;
    for (recovery, code, interrupted) in [
        (Recovery::All, Code::SESSION_CREATION_REJECTED, true),
        (Recovery::All, Code::INTERNAL_ERROR, true),
        (Recovery::All, Code::REMOTE_DISCONNECT, false),
        (Recovery::All, Code::SECURITY_EXCEPTION, false),
        (Recovery::Off, Code::SESSION_CREATION_REJECTED, false),
    ] {
        let session = unmetered().with_recovery(recovery);
        let mut script = Script::start(136, ClientSettings::new(), session);
        script.greet();
        script.feed(ChannelId::CONTROL, Exception::new(code));
        match &script.events()[..] {
            [Event::Interrupted(ConnectionError::Unavailable(_))] => assert!(interrupted, "{code}"),
            [Event::SessionClosed { .. }] => assert!(!interrupted, "{code}"),
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn no_session_recovers_from_what_would_happen_again() {
    let mut script = open();
    script.reply(SlowConsumerKill::new());
    assert_eq!(script.failure(), ConnectionError::SlowConsumer);
    assert!(format!("{:?}", script.client).contains("connected: false"));
}

#[test]
fn pauses_for_the_old_session_double_up_to_a_second_and_are_no_timeout() {
    let client = ClientSettings::new().with_reply_timeout(SECOND / 10);
    let mut script = Script::open_with(136, client, unmetered().with_recovery(Recovery::All));
    script.cut("node");
    let pauses = [(); 12].map(|()| {
        assert_eq!(script.types(), [Type::SESS_UNIQUE_ADD_METADATA]);
        script.reply(Exception::new(ExceptionCode::DUPLICATE_METADATA));
        next_write(&mut script)
    });
    assert_eq!(pauses, [2, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1000, 1000]);
}

#[test]
fn a_broker_that_never_says_which_node_it_is_costs_the_connection() {
    let mut script = open();
    script.client.handle_disconnect(script.now);
    script.client.reconnect(script.now).unwrap();
    script.greet();
    script.created();
    script.reply(NullResponse::new());
    script.events();
    script.pass(30 * SECOND);
    assert_eq!(script.events(), [Event::Interrupted(ConnectionError::NoReply(30 * SECOND))]);
}

#[test]
fn every_setting_that_was_accepted_is_made_again_in_order() {
    let settings = unmetered().with_recovery(Recovery::All).with_transactions(Transactions::Xa);
    let mut script = Script::open(136, settings);
    let label = |key: &str| AddMetadataV2::new(key.into(), "value".into());
    let unique = AddUniqueMetadata::new("unique".into(), "value".into());
    let kept: [(Packet, Packet); 4] = [
        (label("first").into(), NullResponse::new().into()),
        (unique.into(), NullResponse::new().into()),
        (XaSetTimeout::new(5).into(), XaSetTimeoutResponse::new(true).into()),
        (label("last").into(), NullResponse::new().into()),
    ];
    for (request, reply) in kept.clone() {
        script.call(request);
        script.reply(reply);
    }
    script.call(label("refused"));
    script.reply(Exception::new(ExceptionCode::ILLEGAL_STATE));

    script.cut("node");
    script.agree();
    for (request, reply) in kept {
        assert_eq!(script.written(), [request]);
        script.reply(reply);
    }
    assert_eq!(script.types(), [Type::SESS_START]);
}

#[test]
fn a_setting_that_is_refused_the_second_time_ends_the_session() {
    let mut script = open();
    script.call(AddMetadataV2::new("key".into(), "value".into()));
    script.agree();
    script.cut("node");
    script.agree();
    script.reply(Exception::new(ExceptionCode::SECURITY_EXCEPTION));
    let Some(Event::SessionClosed { result, .. }) = script.events().pop() else { panic!() };
    assert_eq!(code_of(&result), ExceptionCode::SECURITY_EXCEPTION);
}

#[test]
fn a_temporary_queue_that_was_not_deleted_is_made_again_and_checked_after_200_ms() {
    let mut script = open();
    script.call(temporary("q"));
    script.agree();
    script.call(DeleteQueue::new("q".into()));
    script.reply(Exception::new(ExceptionCode::ILLEGAL_STATE));
    script.cut("node");
    script.agree();
    assert_eq!(script.agree(), [temporary("q").into()]);
    assert_eq!(next_write(&mut script), 200);
}

#[test]
fn the_old_connection_is_waited_for_no_longer_than_its_ttl_and_a_reply() {
    let (exists, vanishes) = (Exception::new(ExceptionCode::QUEUE_EXISTS), NullResponse::new());
    for reply in [Packet::from(exists), vanishes.into()] {
        let mut script = open();
        script.call(temporary("q"));
        script.agree();
        script.cut("node");
        script.agree();
        let resumed = (0..100).position(|_| {
            script.reply(reply.clone());
            script.pass(SECOND);
            script.events().contains(&Event::Resumed { session: script.session })
        });
        assert_eq!(resumed, Some(90));
    }
}

#[test]
fn a_consumers_queue_is_made_again_wherever_it_may_be_missing() {
    let info = || {
        let named = QueueInfo::new(true).with_address(Some("a".into())).with_name(Some("q".into()));
        named.with_durable(true)
    };
    let shared = |durable| Some(NewSharedQueue::new("a".into(), "q".into()).with_durable(durable));
    let (plain, as_shared) = (Some(Type::CREATE_QUEUE_V2), Some(Type::CREATE_SHARED_QUEUE_V2));
    for (created, info, node, again) in [
        (None, info(), "node", None),
        (None, info(), "another", plain),
        (None, info().with_durable(false), "node", plain),
        (None, info().with_auto_created(true), "node", plain),
        (None, info().with_durable(false).with_temporary(true), "node", None),
        (shared(false), info().with_durable(false).with_temporary(true), "node", as_shared),
        (shared(true), info(), "another", plain),
    ] {
        let mut script = open();
        created.map(|request| script.call(request));
        script.agree();
        let Script { client, session, now, .. } = &mut script;
        client.create_consumer(*session, "q".into(), ConsumerSettings::new(), *now).unwrap();
        script.reply(info.clone());
        script.cut(node);
        script.agree();
        let expected = again.into_iter().chain([Type::SESS_CREATECONSUMER, Type::SESS_START]);
        assert_eq!(script.types(), Vec::from_iter(expected), "{info:?} on {node}");
    }
}

#[test]
fn a_browser_is_told_that_it_starts_over() {
    let mut script = open();
    let browser = script.consumer(ConsumerSettings::new().with_browse_only(true));
    script.cut("node");
    script.agree();
    assert_eq!(script.events().pop(), Some(Event::Voided(browser)));
}

#[test]
fn a_producer_made_without_a_connection_is_announced_and_ready_on_the_next() {
    let mut script = open();
    script.client.handle_disconnect(script.now);
    let producer = script.producer(to("a"));
    assert_eq!(script.client.poll_ready(producer), Ok(Readiness::Busy));
    assert_eq!(script.events(), [Event::Interrupted(ConnectionError::Lost)]);
    script.cut("node");
    script.agree();
    assert_eq!(script.types(), [Type::SESS_START, Type::CREATE_PRODUCER]);
    assert_eq!(
        script.events(),
        [Event::Resumed { session: script.session }, Event::Ready(producer)]
    );
}

#[test]
fn a_closing_session_needs_another_connection_only_for_its_messages() {
    for (owes, closes_first) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut script = open();
        let (session, producer) = (script.session, script.producer(to("a")));
        owes.then(|| script.send(producer));
        if !closes_first {
            script.client.handle_disconnect(script.now);
        }
        script.client.close_session(session, script.now).unwrap();
        script.client.handle_disconnect(script.now);
        let closed = Event::SessionClosed { session, result: Ok(()) };
        assert_eq!(script.events().contains(&closed), !owes);
        if owes {
            script.cut("node");
            script.agree();
            assert!(types_of(&script.agree()).ends_with(&[Type::SESS_SEND, Type::SESS_CLOSE]));
            assert_eq!(script.events().pop(), Some(closed));
        }
    }
}
