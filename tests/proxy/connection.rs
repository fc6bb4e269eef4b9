//! Topology, versions and limits.

use artemis_core_codec::packet::*;
use artemis_core_codec::proxy::ProxyError;
use artemis_core_codec::types::*;
use artemis_core_codec::{FrameError, PREAMBLE, Packet, Version};
use bytes::BytesMut;

use crate::{Error, LATEST, Line, SESSION, encode, message, session_request};

const CONTROL: ChannelId = ChannelId::CONTROL;

fn proxy_error(outcome: Result<(), Error>) -> ProxyError {
    *outcome.unwrap_err().downcast().unwrap()
}

#[test]
fn every_form_of_topology_and_redirect_names_the_proxy() {
    let news = |host, port| {
        let connector = |name: &str| Some(Connector::tcp(name.into(), host, port));
        let node = NodeInfo::new("node".into(), LATEST)
            .with_primary(connector("primary"))
            .with_backup(connector("backup"));
        let mut news = vec![node.clone().for_version(None)];
        news.extend([122, 130, 136].map(|version| node.clone().for_version(Version(version))));
        news.push(DisconnectV3::new().with_target_connector(connector("target")).into());
        news
    };
    let mut line = Line::open(0, -1);
    for packet in news("broker", 61616) {
        line.broker_sends(ChannelId::PING, packet).unwrap();
    }
    assert_eq!(line.client_reads(), news("proxy", 1));
}

#[test]
fn versions_that_the_crate_lacks_are_lowered() {
    let greetings = |version| -> [Packet; 3] {
        let handshake = Handshake::with_plain_credentials(version, "ada", "secret");
        let request = CreateSessionV2::new("name".into(), SESSION, version);
        [
            Connect::new().with_handshake(handshake).into(),
            SubscribeTopologyV2::new(version).into(),
            request.into(),
        ]
    };
    let answers = |version| -> [Packet; 3] {
        let reply = ConnectResponse::new(true).with_handshake(Handshake::new(version));
        [
            reply.into(),
            NodeInfo::new("node".into(), version).into(),
            CreateSessionResponse::new(version).into(),
        ]
    };
    for (announced, passed) in [(Version(140), LATEST), (Version(131), Version(131))] {
        let mut line = Line::new(0);
        for (index, (greeting, answer)) in
            greetings(announced).into_iter().zip(answers(announced)).enumerate()
        {
            let channel = if index == 1 { ChannelId::PING } else { CONTROL };
            line.client_sends(channel, greeting).unwrap();
            line.broker_sends(channel, answer).unwrap();
        }
        assert!(line.outbox.to_broker.starts_with(PREAMBLE));
        assert_eq!(line.broker_reads(), greetings(passed));
        assert_eq!(line.client_reads(), answers(passed));
    }
}

#[test]
fn large_frames_pass_once_a_session_is_accepted() {
    let large = SendMessage::new(message("orders", 2 << 20));
    let mut refused = Line::new(0);
    refused.client_sends(CONTROL, session_request(SESSION)).unwrap();
    refused.broker_sends(CONTROL, Exception::new(ExceptionCode::SECURITY_EXCEPTION)).unwrap();
    let error = proxy_error(refused.client_sends(SESSION, large.clone()));
    assert!(matches!(error, ProxyError::Frame(FrameError::TooLarge { limit: 0x10_0000, .. })));

    let mut line = Line::open(0, -1);
    line.client_sends(SESSION, large.clone()).unwrap();
    line.broker_sends(SESSION, Deliver::new(large.message.clone(), ConsumerId(0))).unwrap();
    assert_eq!((line.broker_reads(), line.client_reads().len()), (vec![large.into()], 1));
}

#[test]
fn a_stream_may_arrive_a_byte_at_a_time() {
    let stream = [&PREAMBLE[..], &encode(ChannelId::PING, &Ping::new(1000))].concat();
    let (mut line, mut received) = (Line::new(0), BytesMut::new());
    for &byte in &stream {
        received.extend([byte]);
        line.proxy.handle_client_bytes(&mut received, &mut line.outbox).unwrap();
    }
    assert_eq!((&line.outbox.to_broker[..], received.len()), (&stream[..], 0));
}

#[test]
fn no_session_is_reattached() {
    let mut line = Line::new(0);
    line.client_sends(CONTROL, Reattach::new("name".into(), 7)).unwrap();
    assert_eq!(line.broker_reads(), [Reattach::new("".into(), 7).into()]);
}

#[test]
fn sessions_that_are_refused_or_closed_are_forgotten() {
    let mut line = Line::open(0, -1);
    for channel in (11..25_000).map(ChannelId) {
        line.client_sends(CONTROL, session_request(channel)).unwrap();
        if channel.0 % 2 == 0 {
            line.broker_sends(CONTROL, Exception::new(ExceptionCode::SECURITY_EXCEPTION)).unwrap();
        } else {
            line.broker_sends(CONTROL, CreateSessionResponse::new(LATEST)).unwrap();
            line.client_sends(channel, CloseSession::new()).unwrap();
            line.broker_sends(channel, NullResponse::new()).unwrap();
        }
    }
    assert_eq!(format!("{:?}", line.proxy).matches("closing").count(), 1);
}

#[test]
fn a_stranger_may_ask_for_only_so_many_sessions_at_once() {
    let mut line = Line::new(0);
    let mut ask = |channel| line.client_sends(CONTROL, session_request(ChannelId(channel)));
    (10..26).for_each(|channel| ask(channel).unwrap());
    assert!(matches!(proxy_error(ask(26)), ProxyError::TooMany { limit: 16, .. }));
}

#[test]
fn what_came_before_a_bad_frame_is_passed_on() {
    let mut line = Line::open(0, -1);
    let bad = Raw {
        packet_type: artemis_core_codec::PacketType::SESS_FLOWTOKEN,
        payload: Payload(&[0][..]),
    };
    let mut received = encode(SESSION, &Commit::new());
    received.extend(encode(SESSION, &bad));
    let outcome = line.proxy.handle_client_bytes(&mut received, &mut line.outbox);
    assert!(matches!(proxy_error(outcome), ProxyError::Decode(_)));
    assert_eq!(line.broker_reads(), [Commit::new().into()]);
}
