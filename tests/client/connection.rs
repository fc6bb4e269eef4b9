//! The handshake, pings, and the ways that a connection ends.

use artemis_core_codec::channel::Credentials;
use artemis_core_codec::{
    ForeignProtocol, FrameError,
    types::{Connector, DisconnectReason},
};

use crate::script::*;

const TOO_NEW: ExceptionCode = ExceptionCode::INCOMPATIBLE_CLIENT_SERVER_VERSIONS;

fn start(version: i32) -> Script {
    Script::start(version, ClientSettings::new(), SessionSettings::new())
}

fn request(script: &mut Script) -> CreateSession {
    match script.written().pop() {
        Some(Packet::CreateSession(create)) => create,
        other => panic!("not a session request: {other:?}"),
    }
}

#[test]
fn the_handshake_carries_the_credentials_and_debug_does_not() {
    let settings = ClientSettings::new().with_credentials(Some(Credentials::new("ada", "hunter2")));
    let mut script = Script::start(137, settings.clone(), SessionSettings::new());
    let [Packet::Connect(connect), Packet::Ping(ping)] = &script.written()[..] else { panic!() };
    assert_eq!(
        connect.handshake,
        Handshake::with_plain_credentials(Version::LATEST, "ada", "hunter2")
    );
    assert_eq!(ping.ttl_millis, 60_000);
    assert_eq!(script.client.call(script.session, Commit::new(), script.now), Err(Error::NotReady));

    script.greet();
    let create = request(&mut script);
    let expected = CreateSession::new(create.name.clone(), CHANNEL, Version::LATEST)
        .with_username(Some("ada".into()))
        .with_password(Some("hunter2".into()));
    assert_eq!(create, expected);
    assert_eq!(script.client.version(), None);

    script.created();
    assert_eq!(script.types(), [PacketType::SESS_START]);
    assert_eq!(script.client.version(), Some(Version::LATEST));
    assert!(!format!("{settings:?}").contains("hunter2"));
    let shown = "Client { version: Some(Version(136)), connected: true, sessions: 1, .. }";
    assert_eq!(format!("{:?}", script.client), shown);
}

#[test]
fn transactions_set_the_session_flags() {
    for (transactions, flags) in [
        (Transactions::None, (false, true, true)),
        (Transactions::Implicit, (true, true, false)),
        (Transactions::Local, (false, false, false)),
        (Transactions::Xa, (true, false, false)),
    ] {
        let session = SessionSettings::new().with_transactions(transactions);
        let mut script = Script::start(136, ClientSettings::new(), session);
        script.greet();
        let create = request(&mut script);
        assert_eq!((create.xa, create.auto_commit_sends, create.auto_commit_acks), flags);
    }
}

#[test]
fn older_versions_are_tried_once_for_all_sessions() {
    let mut script = start(130);
    let second = script.client.open_session(SessionSettings::new(), script.now).unwrap();
    script.greet();
    for version in (131..=136).rev() {
        assert_eq!(request(&mut script).version, Version(version));
        script.feed(ChannelId::CONTROL, Exception::new(TOO_NEW));
    }
    let first = request(&mut script);
    script.created();
    let next = request(&mut script);
    assert_eq!((first.version, next.version), (Version(130), Version(130)));
    assert_eq!((first.session_channel, next.session_channel), (ChannelId(10), ChannelId(11)));
    assert_ne!(first.name, next.name);
    script.created();
    assert_eq!(script.events(), [script.session, second].map(Event::SessionOpened));
    assert_eq!(script.client.version(), Some(Version(130)));
}

#[test]
fn a_version_in_the_topology_cuts_the_retries_short() {
    let mut script = start(132);
    script.greet();
    script.feed(
        ChannelId::PING,
        TopologyV4::new(artemis_core_codec::JavaString::from("node"), Version(132)),
    );
    script.feed(ChannelId::CONTROL, Exception::new(TOO_NEW));
    assert_eq!(request(&mut script).version, Version(132));
}

#[test]
fn a_refused_session_closes_and_leaves_the_connection() {
    for (code, refusals) in [(TOO_NEW, 15), (ExceptionCode::SECURITY_EXCEPTION, 1)] {
        let mut script = start(136);
        script.greet();
        (0..refusals).for_each(|_| script.feed(ChannelId::CONTROL, Exception::new(code)));
        let [Event::SessionClosed { result, .. }] = &script.events()[..] else { panic!() };
        assert_eq!(code_of(result), code);
        assert_eq!(script.client.close_session(script.session, script.now), Err(Error::Closed));
        assert!(script.client.open_session(SessionSettings::new(), script.now).is_ok());
    }
}

#[test]
fn a_refused_handshake_fails_the_connection() {
    let mut script = start(137);
    let refusal =
        Exception::new(ExceptionCode::SECURITY_EXCEPTION).with_message(Some("no\n".into()));
    script.feed(ChannelId::CONTROL, refusal);
    assert_eq!(script.failure().to_string(), r"the broker answered SECURITY_EXCEPTION (105): no\n");
}

#[test]
fn only_versions_that_the_crate_speaks_are_used() {
    let mut script = start(121);
    script.greet();
    script.created();
    assert_eq!(script.failure(), ConnectionError::Version(Version(121)));

    for (own, used) in [(0, 122), (129, 129), (999, 136)] {
        let settings = ClientSettings::new().with_version(Version(own));
        let script = Script::open_with(136, settings, unmetered());
        assert_eq!(script.client.version(), Some(Version(used)));
    }
}

#[test]
fn pings_keep_the_connection_and_silence_ends_it() {
    let mut script = Script::open(136, unmetered());
    assert_eq!(script.client.poll_timeout(), Some(script.now + 30 * SECOND));
    script.pass(30 * SECOND);
    assert_eq!(script.types(), [PacketType::PING]);
    script.feed(ChannelId::PING, Ping::new(60_000));
    script.pass(59 * SECOND);
    assert_eq!(script.events(), []);
    script.pass(SECOND);
    assert!(matches!(script.failure(), ConnectionError::Silent(_)));
    assert_eq!(script.client.poll_timeout(), None);
}

#[test]
fn an_unanswered_handshake_times_out() {
    let mut script = start(136);
    script.pass(30 * SECOND);
    assert_eq!(script.failure(), ConnectionError::NoReply(30 * SECOND));
}

#[test]
fn input_may_be_split_anywhere() {
    for size in 1..50 {
        let mut script = Script::open(136, unmetered());
        let calls = [(); 3].map(|()| script.call(StopSession::new()));
        let bytes = script.encode(CHANNEL, NullResponse::new()).repeat(3);
        bytes.chunks(size).for_each(|piece| script.client.handle_input(piece, script.now));
        assert_eq!(script.events(), calls.map(|id| Event::Replied { id, result: Ok(Reply::Done) }));
    }
}

#[test]
fn packets_that_end_the_connection() {
    use ConnectionError::{Disconnected, Redirected, SlowConsumer, Unexpected};
    let redirect = DisconnectV3::new()
        .with_reason(Some(DisconnectReason::Redirect))
        .with_target_connector(Some(Connector::tcp("c".into(), "b", 2)));
    let reason = Some(DisconnectReason::ShutDown);
    let cases: [(_, Packet, _); 8] = [
        (ChannelId::PING, Disconnect::new().into(), Disconnected(None)),
        (ChannelId::PING, redirect.into(), Redirected(Endpoint::new("b", 2, false))),
        (ChannelId::PING, DisconnectV3::new().with_reason(reason).into(), Disconnected(reason)),
        (ChannelId::CONTROL, SlowConsumerKill::new().into(), SlowConsumer),
        (CHANNEL, SlowConsumerKill::new().into(), SlowConsumer),
        (CHANNEL, StartSession::new().into(), Unexpected(PacketType::SESS_START)),
        (ChannelId::PING, StartSession::new().into(), Unexpected(PacketType::SESS_START)),
        (ChannelId::CONTROL, NullResponse::new().into(), Unexpected(PacketType::NULL_RESPONSE)),
    ];
    for (channel, packet, error) in cases {
        let mut script = Script::open(136, unmetered());
        script.feed(ChannelId(99), packet.clone());
        assert_eq!(script.events(), []);
        script.feed(channel, packet);
        assert_eq!(script.failure(), error);
    }
}

#[test]
fn foreign_and_oversized_input_is_named() {
    let mut script = start(136);
    script.client.handle_input(b"AMQP\0\x01\0\0", script.now);
    assert_eq!(script.failure(), FrameError::Foreign(ForeignProtocol::Amqp).into());

    let mut script =
        Script::open_with(136, ClientSettings::new().with_max_frame_size(99), unmetered());
    script.client.handle_input(&96_u32.to_be_bytes(), script.now);
    assert!(matches!(
        script.failure(),
        ConnectionError::Frame(FrameError::TooLarge { size: 100, .. })
    ));
}

#[test]
fn a_failure_settles_everything_and_later_calls_fail_at_once() {
    let mut script = Script::open(136, SessionSettings::new());
    let (session, consumer) = (script.session, script.consumer(ConsumerSettings::new()));
    let producers = ["a", "b", "c"].map(|address| script.producer(to(address)));
    script.grant("a", 1000);
    let sends = [script.send(producers[0]), script.send(producers[1]), script.upload(producers[2])];
    let call = script.call(StopSession::new());
    script.events();

    script.client.handle_disconnect(script.now);
    let settled = |at: usize, error| Event::Settled {
        id: sends[at],
        producer: producers[at],
        result: Err(error),
    };
    let expected = [
        settled(0, in_doubt(LOST)),
        settled(1, LOST),
        settled(2, LOST),
        Event::Replied { id: call, result: Err(in_doubt(LOST)) },
        Event::ConsumerClosed { consumer, result: Err(LOST) },
        Event::SessionClosed { session, result: Err(LOST) },
        Event::Failed(ConnectionError::Lost),
    ];
    assert_eq!(script.events(), expected);

    let (client, now) = (&mut script.client, script.now);
    assert_eq!(client.call(session, Commit::new(), now), Err(LOST));
    assert_eq!(client.readiness(producers[0]), Err(LOST));
    assert_eq!(client.open_session(unmetered(), now), Err(LOST));
    assert_eq!(client.reconnect(now), Err(LOST));
    client.handle_written(1000);
    client.handle_disconnect(now);
    client.abandon();
    assert_eq!((client.poll_event(), client.output().len()), (None, 0));
}

#[test]
fn the_defaults_are_as_documented() {
    let (client, session) = (ClientSettings::new(), SessionSettings::new());
    assert_eq!((client.max_frame_size, client.max_output), (134_217_728, 262_144));
    assert_eq!((session.resend_cache_limit, session.max_pending), (8_388_608, 10_000));
    assert_eq!(ConsumerSettings::new().window, 1_048_576);
}

#[test]
fn a_broker_cannot_change_the_version_under_an_open_session() {
    for other in [129, 134].map(Version) {
        let mut script = Script::open(130, SessionSettings::new());
        script.client.open_session(SessionSettings::new(), script.now).unwrap();
        script.feed(ChannelId::CONTROL, CreateSessionResponse::new(other));
        assert_eq!(script.failure(), ConnectionError::Version(other));
    }
}

#[test]
fn the_topology_gives_the_backup_of_the_node_that_was_dialled() {
    let mut script = start(136);
    script.client.handle_dialled(Endpoint::new("b", 1, false));
    script.greet();
    for (host, last) in [("a", false), ("b", true)] {
        let at = |port| Some(Connector::tcp("c".into(), host, port));
        let news = NodeInfo::new(JavaString::from(host), script.version);
        script.feed(ChannelId::PING, news.with_primary(at(1)).with_backup(at(2)).with_last(last));
    }
    assert_eq!(script.events(), [Event::TopologyChanged, Event::TopologyChanged]);
    let topology = script.client.topology();
    assert_eq!(topology.nodes().count(), 2);
    assert_eq!(topology.own().unwrap().backup, Some(Endpoint::new("b", 2, false)));
}

#[test]
fn a_client_id_waits_until_the_broker_has_said_its_version() {
    for (version, sent) in [(130, false), (136, true)] {
        let settings = ClientSettings::new().with_client_id(Some("till".into()));
        let mut script = Script::start(version, settings, SessionSettings::new());
        script.greet();
        assert_eq!(script.types().pop(), Some(PacketType::SUBSCRIBE_TOPOLOGY_V2));
        script.announce("node");
        let [request] = &script.written()[..] else { panic!() };
        assert_eq!(
            matches!(request, Packet::CreateSessionV2(it) if it.client_id == Some("till".into())),
            sent
        );
    }
}

#[test]
fn the_handshake_has_a_deadline() {
    let settings = ClientSettings::new().with_reply_timeout(5 * SECOND);
    let script = Script::start(136, settings, SessionSettings::new());
    assert_eq!(script.client.poll_timeout(), Some(script.now + 5 * SECOND));
}

#[test]
fn a_session_takes_nothing_before_it_is_created() {
    let mut script = start(136);
    script.greet();
    script.grant("a", 1000);
    assert_eq!(script.failure(), ConnectionError::Unexpected(PacketType::SESS_PRODUCER_CREDITS));
}

#[test]
fn a_brokers_packet_that_is_merely_misplaced_is_ignored() {
    let mut script = Script::open(136, unmetered());
    script.feed(ChannelId::CONTROL, Ping::new(5));
    assert_eq!(script.events(), []);
}

#[test]
fn a_seed_decides_the_sessions_name() {
    let [first, again, other] = [1, 1, 2].map(|seed| {
        let settings = ClientSettings::new().with_seed(Some(seed));
        let mut script = Script::start(136, settings, SessionSettings::new());
        script.greet();
        request(&mut script).name
    });
    assert!(first == again && first != other);
}
