//! Recordings of the Java client talking to an Artemis broker, replayed without Java.

mod java_view;

use std::convert::Infallible;

use artemis_core_codec::dispatch::{self, CreditHandler, CreditRequestHandler, SessionHandler};
use artemis_core_codec::message::{Body, Value};
use artemis_core_codec::packet::*;
use artemis_core_codec::types::ExceptionCode;
use artemis_core_codec::{ChannelId, Frame, Framer, PREAMBLE, Version};
use bytes::{Bytes, BytesMut};
use java_view::{testdata, testdata_lines};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value as Json;

const VERSION: Version = Version::LATEST;
const RECORDINGS: [&str; 6] = [
    "normal.client",
    "normal.broker",
    "block.client",
    "block.broker",
    "fail.client",
    "fail.broker",
];

fn stream(recording: &str) -> Vec<u8> {
    testdata(&format!("conversations/{recording}.bin"))
}

/// The frames of a recording, split in place.
fn frames(recording: &str) -> Vec<Frame> {
    let stream = stream(recording);
    let (mut framer, mut rest) = (Framer::new(), &stream[..]);
    let frames = std::iter::from_fn(|| framer.split(&mut rest).unwrap());
    let frames = frames.map(|frame| frame.detach()).collect();
    framer.finish(rest).unwrap();
    frames
}

/// The frames of a recording that arrives in reads of these sizes, over and over.
fn frames_in_reads(recording: &str, sizes: &[usize]) -> Vec<Frame> {
    let mut unread = Bytes::from(stream(recording));
    let (mut framer, mut buffer, mut frames) = (Framer::new(), BytesMut::new(), Vec::new());
    for &size in sizes.iter().cycle() {
        buffer.extend_from_slice(&unread.split_to(size.min(unread.len())));
        while let Some(frame) = framer.split_shared(&mut buffer).unwrap() {
            frames.push(frame);
        }
        if unread.is_empty() {
            break;
        }
    }
    framer.finish(&buffer).unwrap();
    frames
}

#[test]
fn every_frame_decodes_to_what_java_read_and_encodes_to_its_bytes() {
    for recording in RECORDINGS {
        let java = testdata_lines(&format!("conversations/{recording}.jsonl"));
        let frames = frames(recording);
        assert_eq!(frames.len(), java.len(), "{recording}");
        for (frame, java) in frames.iter().zip(&java) {
            java_view::assert_agrees(frame.borrowed(), java);
        }
        let from_client = recording.ends_with("client");
        assert_eq!(stream(recording).starts_with(PREAMBLE), from_client);
    }
}

#[test]
fn single_bytes_give_the_same_frames() {
    for recording in RECORDINGS {
        assert_eq!(frames_in_reads(recording, &[1]), frames(recording));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_chunking_gives_the_same_frames(
        recording in prop::sample::select(&RECORDINGS[..]),
        sizes in prop::collection::vec(prop_oneof![1..16_usize, 1..5000_usize], 1..12),
    ) {
        prop_assert_eq!(frames_in_reads(recording, &sizes), frames(recording));
    }
}

/// Keeps all that the dispatchers hand over.
#[derive(Default)]
struct Handled(Vec<(ChannelId, Packet)>);

macro_rules! keep {
    ($($method:ident($packet:ident)),*) => {$(
        fn $method(&mut self, channel: ChannelId, packet: $packet<&[u8]>) -> Result<(), Infallible> {
            self.0.push((channel, packet.detach().into()));
            Ok(())
        }
    )*};
}

impl CreditHandler for Handled {
    type Error = Infallible;
    keep!(on_grant(CreditGrant), on_refusal(CreditRefusal));
}

impl CreditRequestHandler for Handled {
    type Error = Infallible;
    keep!(on_request(CreditRequest));
}

impl SessionHandler for Handled {
    keep!(
        on_message(Deliver),
        on_large_message(DeliverLarge),
        on_chunk(DeliverChunk),
        on_consumer_disconnect(DisconnectConsumer),
        on_slow_consumer_kill(SlowConsumerKill),
        on_exception(Exception)
    );
}

/// What reaches the handler of the end that received a recording. Other frames must come back whole.
fn dispatch(recording: &str) -> Vec<(ChannelId, Packet)> {
    let mut handled = Handled::default();
    for frame in frames_in_reads(recording, &[3, 700]) {
        let before = handled.0.len();
        let returned = if recording.ends_with("client") {
            dispatch::credit_requests(frame.clone(), &mut handled)
        } else if frame.channel() >= ChannelId::FIRST_SESSION {
            dispatch::session(frame.clone(), VERSION, &mut handled)
        } else {
            dispatch::credits(frame.clone(), &mut handled)
        };
        let expected = (handled.0.len() == before).then_some(frame);
        assert_eq!(returned, Ok(expected));
    }
    handled.0
}

#[test]
fn handlers_get_their_packets_in_order() {
    let for_a_handler = |java: &&Json| {
        let name = java["name"].as_str().unwrap();
        name.ends_with("CREDITS") || name.starts_with("SESS_RECEIVE") || name == "EXCEPTION"
    };
    for recording in RECORDINGS {
        let java = testdata_lines(&format!("conversations/{recording}.jsonl"));
        let java: Vec<_> = java.iter().filter(for_a_handler).collect();
        let handled = dispatch(recording);
        assert_eq!(handled.len(), java.len(), "{recording}");
        for ((channel, packet), java) in handled.iter().zip(java) {
            let frame = java_view::encode(packet, *channel, VERSION);
            java_view::assert_agrees(Frame::new(&frame[..]).unwrap(), java);
        }
    }
}

/// The credits requested, granted and refused in a conversation.
fn credit_totals(conversation: &str) -> [i32; 3] {
    let mut totals = [0; 3];
    for side in ["client", "broker"] {
        for (_, packet) in dispatch(&format!("{conversation}.{side}")) {
            match packet {
                Packet::CreditRequest(request) => totals[0] += request.credits,
                Packet::CreditGrant(grant) => totals[1] += grant.credits,
                Packet::CreditRefusal(refusal) => totals[2] += refusal.credits,
                _ => {}
            }
        }
    }
    totals
}

#[test]
fn a_blocked_address_grants_every_request_in_the_end() {
    let [requested, granted, refused] = credit_totals("block");
    assert!(requested > 0);
    assert_eq!((granted, refused), (requested, 0));
}

#[test]
fn a_failing_address_refuses_requests_and_sends() {
    let [requested, granted, refused] = credit_totals("fail");
    assert!(granted > 0 && refused > 0);
    assert_eq!(granted + refused, requested);
    assert!(dispatch("fail.broker").iter().any(|(_, packet)| {
        matches!(packet, Packet::Exception(exception) if exception.code == ExceptionCode::ADDRESS_FULL)
    }));
}

#[test]
fn deliveries_hold_what_the_jms_client_was_told_to_send() {
    let deliveries = dispatch("normal.broker").into_iter();
    let messages = deliveries.filter_map(|(_, packet)| match packet {
        Packet::Deliver(delivery) => Some(delivery.message),
        _ => None,
    });
    let [text, map, stream, object, bytes, compressed] = &messages.collect::<Vec<_>>()[..] else {
        panic!("six messages came whole");
    };

    assert!(matches!(text.content(), Ok(Body::Text(Some(text))) if text == "Hello, 世界 🚀"));
    let properties = &text.headers.properties;
    assert_eq!(properties.get("p4"), Ok(Some(Value::Long(64_000_000_000))));
    assert_eq!(properties.get("p10"), Ok(Some(Value::Null)));
    assert!(matches!(map.content(), Ok(Body::Map(map))
        if map.get("k7") == Ok(Some(Value::Char('€' as u16)))));
    assert!(matches!(stream.content(), Ok(Body::Stream(items))
        if items.clone().nth(6) == Some(Ok(Value::Double(-2.25)))));
    // Java's serialization starts with a magic number.
    assert!(matches!(object.content(), Ok(Body::Object(Some([0xAC, 0xED, ..])))));
    assert!(matches!(bytes.content(), Ok(Body::Bytes(bytes)) if bytes.len() == 100));
    assert_eq!(compressed.headers.is_compressed(), Ok(true));
    assert_eq!(compressed.headers.large_size(), Ok(Some(22_005)));
}
