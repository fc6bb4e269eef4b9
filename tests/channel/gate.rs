use artemis_core_codec::channel::broker::{Gate, GateError, Inbound, SessionError};
use artemis_core_codec::packet::*;
use artemis_core_codec::types::{ExceptionCode, Handshake, Payload};
use artemis_core_codec::{ChannelId, Frame, PacketType, Version};

use crate::{SESSION, frame, recorded_frames};

const PING: ChannelId = ChannelId::PING;
const CONTROL: ChannelId = ChannelId::CONTROL;
const MIB: usize = 1 << 20;

const ALLOWED: [(PacketType, ChannelId); 7] = [
    (PacketType::PING, PING),
    (PacketType::SUBSCRIBE_TOPOLOGY, PING),
    (PacketType::SUBSCRIBE_TOPOLOGY_V2, PING),
    (PacketType::CONNECT, CONTROL),
    (PacketType::CREATESESSION, CONTROL),
    (PacketType::CREATESESSION_V2, CONTROL),
    (PacketType::REATTACH_SESSION, CONTROL),
];

fn open(version: i32) -> Gate {
    let mut gate = Gate::new();
    gate.open_session(SESSION, Version(version)).unwrap();
    gate
}

fn zeroes(packet_type: PacketType, channel: ChannelId, size: usize) -> Frame {
    frame(channel, Raw { packet_type, payload: Payload(&vec![0; size - 13][..]) })
}

/// Every type code, with no payload, on every reserved channel and two others.
fn every_frame() -> impl Iterator<Item = Frame> {
    let on_each_channel =
        |code| (-1..12).map(move |id| zeroes(PacketType(code), ChannelId(id), 13));
    (i8::MIN..=i8::MAX).flat_map(on_each_channel)
}

#[test]
fn a_stranger_gets_only_the_allow_list_decoded() {
    for frame in every_frame() {
        let (packet_type, channel) = (frame.packet_type(), frame.channel());
        let error = Gate::new().admit(frame.borrowed()).unwrap_err();
        if ALLOWED.contains(&(packet_type, channel)) {
            assert!(matches!(error, GateError::Decode(_)), "{error}");
        } else {
            assert_eq!(error, GateError::Unauthenticated { packet_type, channel });
        }
    }
}

#[test]
fn after_authentication_only_an_open_session_takes_more() {
    for frame in every_frame() {
        let (packet_type, channel) = (frame.packet_type(), frame.channel());
        let misplaced = channel < SESSION
            || ALLOWED.iter().any(|&(allowed, _)| allowed == packet_type)
            || packet_type
                .role()
                .is_some_and(|role| matches!(role.sender, Sender::Broker | Sender::BetweenBrokers));
        match open(130).admit(frame.borrowed()) {
            Err(GateError::Decode(_)) => assert!(ALLOWED.contains(&(packet_type, channel))),
            other if misplaced => {
                assert_eq!(other, Err(GateError::Misplaced { packet_type, channel }))
            }
            other if channel == SESSION => assert_eq!(other, Ok(Inbound::Session(Version(130)))),
            other => assert_eq!(other, Ok(Inbound::Stray)),
        }
    }
}

#[test]
fn no_request_authenticates_by_itself() {
    let handshake = Handshake::with_plain_credentials(Version::LATEST, "ada", "secret");
    let connect = Connect::new().with_handshake(handshake);
    let create = CreateSessionV2::new("name".into(), SESSION, Version::LATEST);
    let reattach = Reattach::new("name".into(), 4);
    let subscribe = SubscribeTopologyV2::new(Version::LATEST).with_cluster_connection(true);
    let create_queue = CreateQueue::new("a".into(), "q".into());

    let mut gate = Gate::new();
    for (request, expected) in [
        (frame(PING, Ping::new(5)), Inbound::Ping(Ping::new(5).borrowed())),
        (frame(CONTROL, connect.clone()), Inbound::Connect(connect.borrowed())),
        (frame(PING, subscribe), Inbound::Topology { cluster_connection: true }),
        (frame(CONTROL, create.clone()), Inbound::CreateSession(create.borrowed())),
        (frame(CONTROL, reattach.clone()), Inbound::Reattach(reattach.borrowed())),
    ] {
        assert_eq!(gate.admit(request.borrowed()), Ok(expected));
        assert_eq!((gate.is_authenticated(), gate.max_frame_size()), (false, MIB));
        for channel in [CONTROL, SESSION] {
            assert_eq!(
                gate.admit(frame(channel, create_queue.clone()).borrowed())
                    .unwrap_err()
                    .to_string(),
                format!(
                    "CREATE_QUEUE (34) on channel {channel} is not allowed before authentication"
                )
            );
        }
    }
}

#[test]
fn the_older_session_request_keeps_every_field() {
    macro_rules! filled {
        ($request:ident) => {
            $request::new("name".into(), ChannelId(12), Version(129))
                .with_username(Some("ada".into()))
                .with_password(Some("secret".into()))
                .with_min_large_message_size(7)
                .with_xa(true)
                .with_auto_commit_acks(false)
                .with_confirmation_window_size(9)
                .with_default_address(Some("orders".into()))
        };
    }
    assert_eq!(
        Gate::new().admit(frame(CONTROL, filled!(CreateSession)).borrowed()),
        Ok(Inbound::CreateSession(filled!(CreateSessionV2).borrowed()))
    );
}

#[test]
fn frames_are_limited_to_1_mib_until_a_session_is_opened() {
    let small = || Gate::new().with_max_frame_size(100);
    let large = || Gate::new().with_max_frame_size(2 * MIB);
    for (mut gate, before, after) in [(small(), 100, 100), (large(), MIB, 2 * MIB)] {
        for (channel, limit) in [(10, before), (11, after)] {
            assert_eq!(gate.max_frame_size(), limit);
            assert!(gate.admit(zeroes(PacketType::PING, PING, limit).borrowed()).is_ok());
            assert_eq!(
                gate.admit(zeroes(PacketType::PING, PING, limit + 1).borrowed()),
                Err(GateError::TooLarge { size: limit + 1, limit })
            );
            gate.open_session(ChannelId(channel), Version::LATEST).unwrap();
        }
    }
    assert_eq!((Gate::default().max_frame_size(), open(136).max_frame_size()), (MIB, 128 * MIB));
}

#[test]
fn the_handshake_and_the_subscription_come_once() {
    let connect = frame(CONTROL, Connect::new());
    let old = frame(PING, SubscribeTopology::new());
    let new = frame(PING, SubscribeTopologyV2::new(Version(130)));
    for (first, second) in [(&connect, &connect), (&old, &new), (&new, &old)] {
        let mut gate = Gate::new();
        gate.admit(first.borrowed()).unwrap();
        assert_eq!(gate.admit(second.borrowed()), Err(GateError::Repeated(second.packet_type())));
    }
}

#[test]
fn the_version_is_fixed_by_the_first_session() {
    let subscribe = |version| frame(PING, SubscribeTopologyV2::new(Version(version)));
    let mut gate = open(130);
    assert_eq!(gate.admit(subscribe(134).borrowed()), Err(GateError::VersionChanged(Version(130))));
    gate.open_session(ChannelId(11), Version(134)).unwrap();
    assert_eq!((gate.version(), gate.reply_version()), (Some(Version(130)), Version(130)));
    assert!(open(130).admit(subscribe(130).borrowed()).is_ok());
}

#[test]
fn a_session_needs_a_version_that_we_speak() {
    let mut gate = Gate::new();
    for version in [121, 137].map(Version) {
        let error = gate.open_session(SESSION, version).unwrap_err();
        assert_eq!(error, SessionError::Version(version));
        assert_eq!(error.to_exception().code, ExceptionCode::INCOMPATIBLE_CLIENT_SERVER_VERSIONS);
    }
    assert!(!gate.is_authenticated());
    assert_eq!((gate.version(), gate.reply_version()), (None, Version::OLDEST));
    assert_eq!(gate.open_session(SESSION, Version(122)).unwrap().server_version, Version::LATEST);

    // A newer client comes down to ours. One that subscribed at too old a version can't go up.
    for (announced, outcome) in [(140, Ok(())), (121, Err(SessionError::Version(Version(121))))] {
        let mut gate = Gate::new();
        gate.admit(frame(PING, SubscribeTopologyV2::new(Version(announced))).borrowed()).unwrap();
        assert_eq!(gate.open_session(SESSION, Version::LATEST).map(drop), outcome);
    }
}

#[test]
fn a_session_needs_a_free_channel() {
    let mut gate = open(136);
    for channel in [-1, 0, 1, 9, 10].map(ChannelId) {
        assert_eq!(
            gate.open_session(channel, Version::LATEST),
            Err(SessionError::Channel(channel))
        );
    }
    gate.close_session(SESSION);
    assert!(gate.is_authenticated());
    assert_eq!(gate.admit(frame(SESSION, StartSession::new()).borrowed()), Ok(Inbound::Stray));
    assert!(gate.open_session(SESSION, Version::LATEST).is_ok());
}

#[test]
fn sessions_are_limited() {
    for (mut gate, limit) in [(Gate::new(), 10_000), (Gate::new().with_max_sessions(2), 2)] {
        let mut tries = (10..20_000).map(|id| gate.open_session(ChannelId(id), Version::LATEST));
        assert!(tries.by_ref().take(limit).all(|opened| opened.is_ok()));
        let error = tries.next().unwrap().unwrap_err();
        assert_eq!(error, SessionError::TooMany(limit));
        let exception = error.to_exception();
        assert_eq!(exception.code, ExceptionCode::ILLEGAL_STATE);
        assert_eq!(exception.message.unwrap().to_string_lossy(), error.to_string());
    }
}

#[test]
fn a_client_of_any_node_may_fail_over() {
    for last_node in [None, Some("here"), Some("there")] {
        let request = Connect::new().with_node_id(last_node.map(Into::into));
        let response = Gate::connect_response(&request, "here");
        assert!(response.ok_to_failover);
        assert_eq!(response.handshake.version(), Some(Version::LATEST));
    }
}

#[test]
fn the_lone_topology_names_no_connector() {
    let node = || "node".into();
    let newest = TopologyV4::new(node(), Version::LATEST).with_last(true);
    assert_eq!(open(131).lone_topology("node"), newest.into());
    assert_eq!(open(130).lone_topology("node"), TopologyV2::new(node()).with_last(true).into());
    assert_eq!(Gate::new().lone_topology("node"), Topology::new(node()).with_last(true).into());
}

#[test]
fn all_that_the_java_client_sent_passes() {
    for name in ["normal.client", "block.client", "fail.client"] {
        let mut gate = Gate::new();
        for frame in recorded_frames(name) {
            let inbound = gate.admit(frame.borrowed()).unwrap();
            assert_eq!(inbound == Inbound::Session(Version(136)), frame.channel() >= SESSION);
            if let Inbound::CreateSession(request) = inbound {
                gate.open_session(request.session_channel, request.version).unwrap();
            }
        }
        assert!(gate.is_authenticated());
    }
}
