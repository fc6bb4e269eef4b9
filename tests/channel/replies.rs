use std::collections::BTreeSet;
use std::time::Instant;

use artemis_core_codec::channel::broker::ReplyTo;
use artemis_core_codec::credit::{ConnectionId, Granter, GranterSettings, SessionId};
use artemis_core_codec::message::MessageBuilder;
use artemis_core_codec::packet::*;
use artemis_core_codec::types::{
    Connector, ConsumerId, CorrelationId, ExceptionCode, MessageId, Payload,
};
use artemis_core_codec::{ChannelId, Encode, PacketType, SimpleString, Version, strategies};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::{SESSION, frame, recorded_frames};

fn samples(packet_type: PacketType) -> impl Iterator<Item = Packet> {
    let strategy = strategies::packet_of(packet_type, Version::LATEST);
    let mut runner = TestRunner::deterministic();
    (0..32).map(move |_| strategy.new_tree(&mut runner).unwrap().current())
}

#[test]
fn artemis_answered_the_same_requests_with_the_same_ids() {
    for name in ["normal", "block", "fail"] {
        let [requests, replies] =
            ["client", "broker"].map(|end| recorded_frames(&format!("{name}.{end}")));
        for channel in BTreeSet::from_iter(requests.iter().map(|frame| frame.channel())) {
            let [requests, replies] = [&requests, &replies].map(|frames| {
                let frames = frames.iter().filter(move |frame| frame.channel() == channel);
                frames.map(|frame| frame.decode(Version::LATEST).unwrap())
            });
            let awaited: Vec<_> =
                requests.filter_map(|one| ReplyTo::of(&one, Version::LATEST)).collect();
            let replies: Vec<_> =
                replies.filter(|one| one.packet_type().role().unwrap().is_response).collect();
            assert_eq!(awaited.len(), replies.len(), "{name}, channel {channel}");
            for (reply_to, reply) in awaited.into_iter().zip(replies) {
                match reply {
                    Packet::NullResponse(reply) => assert_eq!(reply_to.success(), reply),
                    Packet::Exception(reply) => {
                        let text = reply.message.as_ref().unwrap().to_string_lossy();
                        assert_eq!(reply_to.failure(reply.code, text), reply);
                    }
                    _ => assert_eq!(reply_to, ReplyTo::UNCORRELATED),
                }
            }
        }
    }
}

#[test]
fn a_request_is_answered_always_never_or_as_its_flag_says() {
    use PacketType as Type;
    const NEVER: [Type; 11] = [
        Type::SUBSCRIBE_TOPOLOGY,
        Type::SUBSCRIBE_TOPOLOGY_V2,
        Type::SESS_START,
        Type::SESS_PRODUCER_REQUEST_CREDITS,
        Type::CREATE_PRODUCER,
        Type::REMOVE_PRODUCER,
        Type::SESS_SEND_LARGE,
        Type::SESS_FLOWTOKEN,
        Type::SESS_EXPIRED,
        Type::SESS_FORCE_CONSUMER_DELIVERY,
        Type::SESS_XA_FAILED,
    ];
    for &packet_type in Type::NAMED {
        let from_client = packet_type.role().is_some_and(|role| role.sender == Sender::Client);
        for packet in samples(packet_type) {
            let fields = serde_json::to_value(&packet).unwrap();
            let declined = fields["requires_response"] == false
                || (packet_type == Type::SESS_ADD_METADATA2
                    && fields["requires_confirmation"] == false);
            let waits = from_client && !declined && !NEVER.contains(&packet_type);
            assert_eq!(ReplyTo::of(&packet, Version::LATEST).is_some(), waits, "{packet:?}");
        }
    }
}

#[test]
fn an_exception_has_an_id_only_if_its_request_has_room_for_one() {
    let (id, none) = (CorrelationId(7), CorrelationId::NONE);
    let send = SendMessage::new(MessageBuilder::new().bytes(b"").detach()).with_correlation_id(id);
    let chunk = SendChunk::new(Payload::default(), false).with_correlation_id(Some(id));
    let acknowledge = Acknowledge::new(ConsumerId(0), MessageId(1)).with_requires_response(true);
    let cases: [(Packet, _, _); 5] = [
        (send.into(), 130, Some(id)),
        (chunk.into(), 130, Some(id)),
        (Commit::new().with_correlation_id(Some(id)).into(), 132, Some(id)),
        (Commit::new().into(), 132, Some(none)),
        (acknowledge.into(), 136, None),
    ];
    for (request, since, expected) in cases {
        for (version, expected) in [(since - 1, None), (since, expected)] {
            let reply_to = ReplyTo::of(&request, Version(version)).unwrap();
            assert_eq!(reply_to.failure(ExceptionCode::ADDRESS_FULL, "").correlation_id, expected);
            assert_eq!(reply_to.success().correlation_id, expected.or(Some(none)));
        }
    }
}

#[test]
fn a_credit_reply_echoes_its_request() {
    let (session, address) = (SessionId::new(ConnectionId(1), SESSION), SimpleString::from("a::q"));
    let mut granter = Granter::new(GranterSettings::new());
    granter.handle_request(session, &address, 10, Instant::now()).unwrap();
    granter.block(&address).unwrap();
    granter.handle_request(session, &address, 20, Instant::now()).unwrap();
    let replies = [(); 2].map(|()| Packet::from(granter.poll_reply().unwrap()));
    assert_eq!(replies[0], CreditGrant::new(10, address.clone()).into());
    assert_eq!(replies[1], CreditRefusal::new(20, address).into());
}

/// Checks the type code at each version, given the version where each code starts. Every older form
/// has the leading fields of the newest, so its bytes must agree as far as they go.
#[track_caller]
fn assert_forms(newest: &Packet, for_version: impl Fn(Version) -> Packet, codes: &[(i32, i8)]) {
    let newest = frame(ChannelId::PING, newest.clone());
    for version in (122..=136).map(Version) {
        let form = for_version(version);
        let (_, code) = codes.iter().rfind(|(since, _)| *since <= version.0).unwrap();
        assert_eq!(form.packet_type(), PacketType(*code), "at {version}");
        assert!(form.encoded_len(version).is_ok());
        let form = frame(ChannelId::PING, form);
        assert!(form.payload().iter().zip(newest.payload()).all(|(a, b)| a == b), "at {version}");
    }
}

#[test]
fn query_replies_take_the_form_of_the_version() {
    let queues = samples(PacketType::SESS_QUEUEQUERY_RESP_V3);
    for packet in queues.chain(samples(PacketType::SESS_BINDINGQUERY_RESP_V5)) {
        match &packet {
            Packet::QueueQueryResponseV3(reply) => {
                let codes = [(122, 46), (126, -7), (129, -14)];
                assert_forms(&packet, |version| reply.clone().for_version(version), &codes);
            }
            Packet::BindingQueryResponseV5(reply) => {
                let codes = [(122, 50), (126, -8), (127, -10), (129, -15), (135, -22)];
                assert_forms(&packet, |version| reply.clone().for_version(version), &codes);
            }
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn topology_takes_the_form_that_artemis_sends() {
    let connector = Some(Connector {
        name: "netty".into(),
        factory_class_name: "Factory".into(),
        parameters: Default::default(),
    });
    let lone = TopologyV4::new("node".into(), Version::LATEST).with_unique_event_id(9);
    let clustered = [(122, 114), (125, 122), (131, -17)];
    for (news, codes) in [
        (lone.clone(), &[(122, 114), (131, -17)][..]),
        (lone.clone().with_primary(connector.clone()), &clustered),
        (lone.clone().with_backup(connector.clone()), &clustered),
        (lone.with_primary(connector).with_exit(true), &[(122, 114)]),
    ] {
        assert_forms(&news.clone().into(), |version| news.clone().for_version(version), codes);
        for version in [None, Some(Version(121))] {
            assert_eq!(news.clone().for_version(version).packet_type(), PacketType(110));
        }
    }
}

#[test]
fn a_disconnect_takes_the_form_of_the_version() {
    let (node, target) = (|| Some("node".into()), || Some("target".into()));
    let notice = DisconnectV3::new().with_node_id(node()).with_target_node_id(target());
    let middle = DisconnectV2::new().with_node_id(node()).with_scale_down_node_id(target());
    let forms: [(&[Option<i32>], Packet); 3] = [
        (&[None, Some(124)], Disconnect::new().with_node_id(node()).into()),
        (&[Some(125), Some(130)], middle.into()),
        (&[Some(131)], notice.clone().into()),
    ];
    for (versions, form) in forms {
        for version in versions {
            assert_eq!(notice.clone().for_version(version.map(Version)), form);
        }
    }
}
