//! The confirmation window, and sessions that outlive their connection.

use PacketType as Type;
use artemis_core_codec::{channel::ConfirmationError, message::keys};

use crate::script::*;

const TAKEN: ExceptionCode = ExceptionCode::DUPLICATE_METADATA;

fn resumable() -> SessionSettings {
    unmetered().with_confirmation_window(Some(42))
}

fn reattach(script: &mut Script, last_confirmed: i32) {
    script.written();
    script.feed(ChannelId::CONTROL, ReattachResponse::new(last_confirmed, true));
    assert_eq!(script.types(), [Type::SESS_XA_GET_TIMEOUT]);
}

fn pass_fence(script: &mut Script) {
    script.reply(XaGetTimeoutResponse::new(300));
    let resumed = Event::Resumed { session: script.session, reattached: true };
    assert_eq!(script.events().pop(), Some(resumed));
}

fn assert_lost(script: &mut Script) {
    let closed = Event::SessionClosed { session: script.session, result: Err(Error::SessionLost) };
    assert_eq!(script.events().pop(), Some(closed));
    assert_eq!(script.client.close_session(script.session, script.now), Err(Error::Closed));
}

#[test]
fn packets_are_confirmed_at_the_window_with_pings_and_before_closing() {
    let mut script = Script::open(130, resumable());
    let confirmed = |number| Packet::from(PacketsConfirmed::new(number));
    script.reply(NullResponse::new());
    assert_eq!(script.written(), []);
    script.reply(NullResponse::new());
    assert_eq!(script.written(), [confirmed(1)]);
    script.reply(NullResponse::new());
    script.pass(30 * SECOND);
    assert_eq!(script.written(), [Ping::new(60_000).into(), confirmed(2)]);
    script.reply(NullResponse::new());
    script.client.close_session(script.session, script.now).unwrap();
    assert_eq!(script.written(), [confirmed(3), CloseSession::new().into()]);
}

#[test]
fn resendable_messages_get_a_duplicate_id_unless_they_have_one() {
    let ids = |settings| {
        let mut script = Script::open(130, settings);
        let producer = script.producer(to("a").with_mode(SendMode::Pipeline));
        let mut builder = MessageBuilder::new();
        for key in ["kept", "kept", keys::DUPLICATE_ID] {
            script
                .client
                .send(producer, &builder.property(key, &b"own"[..]).bytes(&[]), script.now)
                .unwrap();
        }
        let headers = script.sends().into_iter().map(|send| send.message.headers);
        let headers = headers.inspect(|it| assert!(it.properties.get("kept").unwrap().is_some()));
        Vec::from_iter(headers.map(|it| it.duplicate_id().unwrap().map(Vec::from)))
    };
    assert_eq!(ids(unmetered()), [None, None, Some(b"own".into())]);
    let (ours, others) = (ids(resumable()), ids(resumable()));
    assert!(ours[0] != ours[1] && ours[0] != others[0] && ours[0].is_some());
    assert_eq!(ours[2], Some(b"own".into()));
}

#[test]
fn a_rejected_send_takes_no_number() {
    let mut script = Script::open(130, resumable());
    let producer = script.producer(to("a"));
    script.send(producer);
    let rejected = script.sends()[0].correlation_id;
    let expire = |id| Packet::from(Expire::new(ConsumerId(0), MessageId(id)));
    (1..=2).for_each(|id| script.client.one_way(script.session, expire(id)).unwrap());
    script.reject(rejected);

    script.cut();
    let [Packet::SubscribeTopologyV2(subscribe), Packet::Reattach(request)] = &script.written()[..]
    else {
        panic!()
    };
    assert_eq!((subscribe.client_version, request.last_confirmed_command_id), (Version(130), 0));
    // The session's start was number 0, so number 1 is the first of the two.
    reattach(&mut script, 1);
    pass_fence(&mut script);
    assert_eq!(script.written().split_first().unwrap().0, &expire(2));
}

#[test]
fn a_send_that_is_still_being_stored_is_not_sent_again() {
    let mut script = Script::open(130, resumable());
    let producer = script.producer(to("a").with_mode(SendMode::FireAndForget));
    (0..2).for_each(|_| _ = script.send(producer));
    let sends = script.sends();
    script.cut();
    reattach(&mut script, 0);
    assert_eq!(script.readiness(producer), Readiness::Busy);
    script.accept(sends[0].correlation_id);
    assert_eq!((script.sends(), script.events()), (vec![], vec![]));
    pass_fence(&mut script);
    assert_eq!(script.sends(), sends[1..]);
}

#[test]
fn a_broker_without_xa_can_refuse_the_fence_but_not_ignore_it() {
    let mut script = Script::open(130, resumable());
    script.cut();
    reattach(&mut script, 0);
    script.reply(NullResponse::new());
    script.reject(CorrelationId(3));
    script.pass(30 * SECOND);
    assert_eq!(script.events(), [Event::Interrupted(ConnectionError::NoReply(30 * SECOND))]);

    script.client.reconnect(script.now).unwrap();
    script.greet();
    reattach(&mut script, 0);
    script.reply(Exception::new(ExceptionCode::UNSUPPORTED_PACKET));
    assert_eq!(script.events(), [Event::Resumed { session: script.session, reattached: true }]);
}

#[test]
fn a_session_that_is_not_reattached_is_lost() {
    let refusals: [Packet; 2] = [
        ReattachResponse::new(-1, false).into(),
        Exception::new(ExceptionCode::INTERNAL_ERROR).into(),
    ];
    for refusal in refusals {
        let mut script = Script::open(130, resumable());
        script.cut();
        script.feed(ChannelId::CONTROL, refusal);
        assert_lost(&mut script);
    }
}

#[test]
fn a_close_can_be_answered_during_the_reattach() {
    let mut script = Script::open(130, resumable());
    script.client.close_session(script.session, script.now).unwrap();
    script.cut();
    script.reply(NullResponse::new());
    script.feed(ChannelId::CONTROL, ReattachResponse::new(1, true));
    assert_eq!(script.events(), [Event::SessionClosed { session: script.session, result: Ok(()) }]);
}

#[test]
fn abandoning_fails_what_an_interruption_kept() {
    let mut script = Script::open(130, resumable());
    assert_eq!(script.client.reconnect(script.now), Err(Error::NotReady));
    let producer = script.producer(to("a"));
    let id = script.send(producer);
    script.client.handle_disconnect(script.now);
    script.call(Commit::new());
    script.pass(3600 * SECOND);
    assert_eq!((script.settled(), script.written()), (vec![], vec![]));
    script.client.abandon();
    assert_eq!(script.settled(), [(id, Err(LOST))]);
}

#[test]
fn the_resend_cache_is_bounded_when_nothing_is_confirmed() {
    let mut script = Script::open(130, resumable().with_resend_cache_limit(130));
    let mut start = || script.client.one_way(script.session, StartSession::new()).is_ok();
    assert_eq!((0..100).take_while(|_| start()).count(), 20);
    assert_eq!(script.failure(), ConfirmationError::Overflow { limit: 130 }.into());
}

#[test]
fn a_broker_that_never_reattaches_is_not_told_of_the_window() {
    for (version, window) in [(136, 42), (137, -1)] {
        let mut script = Script::start(version, ClientSettings::new(), resumable());
        script.greet();
        let Some(Packet::CreateSession(create)) = script.written().pop() else { panic!() };
        assert_eq!(create.confirmation_window_size, window);
    }
    // So it confirms nothing, expects no confirmations, and one-way packets aren't kept for it.
    let mut script = Script::open(137, resumable().with_resend_cache_limit(130));
    for _ in 0..100 {
        script.client.one_way(script.session, StartSession::new()).unwrap();
        script.reply(NullResponse::new());
    }
    assert_eq!(script.types(), [Type::SESS_START; 100]);
}

#[test]
fn a_new_session_resends_only_once_the_old_one_has_closed() {
    let mut script = Script::start(137, ClientSettings::new(), resumable());
    script.greet();
    script.created();
    let claim = script.written().pop().unwrap();
    assert_eq!((claim.packet_type(), script.events()), (Type::SESS_UNIQUE_ADD_METADATA, vec![]));
    script.reply(NullResponse::new());
    let producer = script.producer(to("a"));
    let ids = [(); 3].map(|()| script.send(producer));
    let sends = script.sends();
    script.accept(sends[0].correlation_id);

    script.cut();
    assert_eq!(script.types(), [Type::SUBSCRIBE_TOPOLOGY_V2, Type::CREATESESSION]);
    script.created();
    for pause in [10, 10, 20, 40].map(Duration::from_millis) {
        assert_eq!(script.written(), std::slice::from_ref(&claim));
        script.reply(Exception::new(TAKEN));
        script.pass(Duration::ZERO);
        assert_eq!(
            (script.client.poll_timeout(), script.written()),
            (Some(script.now + pause), vec![])
        );
        script.pass(pause);
    }
    script.written();
    script.reply(NullResponse::new());
    assert_eq!(script.events(), [Event::Resumed { session: script.session, reattached: false }]);
    let written = script.written();
    assert_eq!(
        written[..2].iter().map(Packet::packet_type).collect::<Vec<_>>(),
        [Type::SESS_START, Type::CREATE_PRODUCER]
    );
    assert_eq!(written[2..], [sends[1].clone().into(), sends[2].clone().into()]);
    script.accept(sends[1].correlation_id);
    assert_eq!(script.settled(), [(ids[1], Ok(()))]);
}

#[test]
fn an_old_session_that_never_closes_loses_the_new_one() {
    let mut script = Script::open(137, resumable());
    script.cut();
    script.created();
    for _ in 0..90 {
        script.reply(Exception::new(TAKEN));
        script.pass(SECOND);
    }
    assert_eq!(script.events(), []);
    script.reply(Exception::new(TAKEN));
    assert_eq!(script.types().last(), Some(&Type::SESS_CLOSE));
    assert_lost(&mut script);
}

#[test]
fn a_session_is_not_replaced_on_a_broker_that_refuses_or_is_older() {
    let mut script = Script::open(137, resumable());
    script.cut();
    script.created();
    script.reply(Exception::new(ExceptionCode::INTERNAL_ERROR));
    assert_lost(&mut script);

    let mut script = Script::open(137, resumable());
    script.cut();
    script.feed(ChannelId::CONTROL, Exception::new(ExceptionCode::SECURITY_EXCEPTION));
    assert_lost(&mut script);

    let mut script = Script::open(137, resumable());
    script.version = Version(136);
    script.cut();
    assert_lost(&mut script);
}

#[test]
fn a_session_that_is_unsafe_to_replace_ends_with_its_connection() {
    let transacted = Script::open(137, resumable().with_transactions(Transactions::Local));
    let mut unclaimed = Script::start(137, ClientSettings::new(), resumable());
    unclaimed.greet();
    unclaimed.created();
    unclaimed.reply(Exception::new(ExceptionCode::UNSUPPORTED_PACKET));
    assert_eq!(unclaimed.events(), [Event::SessionOpened(unclaimed.session)]);
    let mut unopened = Script::start(130, ClientSettings::new(), resumable());
    unopened.greet();
    for mut script in [transacted, unclaimed, unopened] {
        script.client.handle_disconnect(script.now);
        assert_eq!(script.failure(), ConnectionError::Lost);
    }
}

#[test]
fn a_new_session_keeps_held_messages_and_loses_what_had_begun() {
    let mut script = Script::open(137, SessionSettings::new().with_confirmation_window(Some(42)));
    let consumer = script.consumer(1);
    let [begun, queued, held] = ["a", "b", "c"].map(|address| script.producer(to(address)));
    script.grant("a", 32_768);
    let upload = script.upload(begun);
    script.upload(queued);
    script.send(held);
    let call = script.call(StopSession::new());

    script.cut();
    let lost = [
        Event::Replied { id: call, result: Err(Error::SessionLost) },
        Event::ConsumerClosed { consumer, result: Err(Error::SessionLost) },
        Event::Settled { id: upload, producer: begun, result: Err(Error::SessionLost) },
    ];
    assert_eq!(script.events()[..3], lost);

    // The upload whose turn has come has sent nothing, so a second cut spares it.
    script.cut();
    script.created();
    script.reply(NullResponse::new());
    assert!(script.types().contains(&Type::SESS_PRODUCER_REQUEST_CREDITS));
    ["b", "c"].into_iter().for_each(|address| script.grant(address, 65_536));
    let mut types = script.types();
    types.retain(|&it| it != Type::SESS_PRODUCER_REQUEST_CREDITS);
    assert_eq!((types, script.settled()), (vec![Type::SESS_SEND_LARGE, Type::SESS_SEND], vec![]));
}

#[test]
fn confirmations_make_room_in_the_resend_cache() {
    let mut script = Script::open(130, resumable().with_resend_cache_limit(130));
    for number in 0..100 {
        script.client.one_way(script.session, StartSession::new()).unwrap();
        script.reply(PacketsConfirmed::new(number));
    }
    assert_eq!(script.events(), []);
}

#[test]
fn a_replacement_that_is_retried_at_an_older_version_keeps_its_messages() {
    let mut script = Script::open(137, resumable());
    let producer = script.producer(to("a"));
    script.send(producer);
    let sends = script.sends();

    script.cut();
    let too_new = Exception::new(ExceptionCode::INCOMPATIBLE_CLIENT_SERVER_VERSIONS);
    script.feed(ChannelId::CONTROL, too_new);
    script.created();
    script.reply(NullResponse::new());
    assert_eq!(script.sends(), sends);
}
