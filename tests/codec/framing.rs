use artemis_core_codec::{
    ForeignProtocol, Frame, FrameError, Framer, PREAMBLE, PacketType, packet::Ping, strategies,
};
use bytes::BytesMut;
use proptest::{collection::vec, prelude::*};

use crate::{CHANNEL, LATEST, encode, frame, frame_of, seeded, unhex};

fn first_frame(mut stream: &[u8]) -> Result<Option<Frame<&[u8]>>, FrameError> {
    Framer::new().split(&mut stream)
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn reads_of_any_size_give_the_frames_that_were_sent(
        packets in vec(strategies::packet(LATEST), 0..6),
        preamble in any::<bool>(),
        read_size in 1..200_usize,
    ) {
        let sent: Vec<_> = packets.iter().map(encode).collect();
        let stream = [if preamble { PREAMBLE.to_vec() } else { vec![] }, sent.concat()].concat();

        let (mut framer, mut buffer, mut received) = (Framer::new(), BytesMut::new(), Vec::new());
        for read in stream.chunks(read_size) {
            buffer.extend_from_slice(read);
            while let Some(frame) = framer.split_shared(&mut buffer)? {
                received.push(frame.as_bytes().to_vec());
            }
        }
        prop_assert_eq!(received, sent);
        prop_assert_eq!(framer.finish(&buffer), Ok(()));
        prop_assert_eq!(framer.position(), stream.len() as u64);
    }
}

#[test]
fn a_frame_shows_its_parts() {
    let bytes = frame_of(PacketType(-22), "abcd");
    let frame = frame(&bytes);
    assert_eq!((frame.packet_type(), frame.channel()), (PacketType(-22), CHANNEL));
    assert_eq!((frame.payload(), frame.size()), (&[0xAB, 0xCD][..], 15));
    assert_eq!(
        format!("{frame:?}"),
        "Frame { packet_type: SESS_BINDINGQUERY_RESP_V5 (-22), channel: 10, payload: <2 bytes> }"
    );
}

#[test]
fn only_one_whole_frame_is_a_frame() {
    let ping = encode(&Ping::new(1));
    assert_eq!(Frame::new(&[&ping[..], &[0]].concat()[..]), None);
    assert_eq!(Frame::new(&unhex("00000008 0a 00000000000000")[..]), None);
}

#[test]
fn the_limit_is_checked_from_the_first_four_bytes() {
    let limit = 128 << 20;
    assert_eq!(first_frame(&(limit - 4_u32).to_be_bytes()), Ok(None));
    let refusal = first_frame(&(limit - 3_u32).to_be_bytes()).unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "the frame at stream offset 0 is 134217729 bytes long, over the limit of 134217728"
    );
}

#[test]
fn the_limit_can_be_set_but_not_past_javas() {
    let ping = encode(&Ping::new(1));
    let split = |limit, mut stream: &[u8]| {
        Framer::new().with_max_frame_size(limit).split(&mut stream).map(|frame| frame.is_some())
    };
    assert_eq!(split(21, &ping), Ok(true));
    assert_eq!(split(20, &ping), Err(FrameError::TooLarge { offset: 0, size: 21, limit: 20 }));
    assert!(matches!(split(12, &[0, 0, 0, 9]), Err(FrameError::TooLarge { size: 13, .. })));
    assert_eq!(split(usize::MAX, &unhex("7ffffffb")), Ok(false));
    assert!(matches!(split(usize::MAX, &unhex("7ffffffc")), Err(FrameError::TooLarge { .. })));
}

#[test]
fn an_impossible_length_is_refused_where_it_stands_and_for_good() {
    for length in [i32::MIN, -1, 0, 8] {
        let stream = [PREAMBLE, &encode(&Ping::new(1))[..], &length.to_be_bytes()].concat();
        let (mut framer, mut buffer) = (Framer::new(), BytesMut::from(&stream[..]));
        assert!(framer.split_shared(&mut buffer).unwrap().is_some());
        for _ in 0..2 {
            let refusal = FrameError::BadLength { offset: 28, length };
            assert_eq!(framer.split_shared(&mut buffer), Err(refusal));
        }
    }
}

#[test]
fn a_preamble_counts_only_at_the_start() {
    let (mut framer, mut stream) = (Framer::default(), &b"ARTEMISARTEMIS"[..]);
    assert!(matches!(framer.split(&mut stream), Err(FrameError::TooLarge { offset: 7, .. })));
}

#[test]
fn a_stream_that_ends_inside_a_frame_says_so() {
    let (mut framer, mut stream) = (Framer::new(), &b"ARTEMIS\0\0\0\x09\x43"[..]);
    assert_eq!(framer.split(&mut stream), Ok(None));
    assert_eq!(framer.finish(stream), Err(FrameError::CutOff { offset: 7, received: 5 }));
}

#[test]
fn other_protocols_are_named() {
    use ForeignProtocol::*;
    let openings: [(&[u8], _, _); 9] = [
        (b"\x16\x03\x01\x02\x00\x01", Tls, "TLS"),
        (b"\x15\x03\x03\x00\x02", Tls, "TLS"),
        (b"AMQP\x03\x01\x00\x00", Amqp, "AMQP"),
        (b"CONNECT\naccept-version:1.2", Stomp, "STOMP"),
        (b"ERROR\n", Stomp, "STOMP"),
        (b"\0\0\x01\x52\x01ActiveMQ\0\0\0\x0c", OpenWire, "OpenWire"),
        (b"\x10\x0c\x00\x04MQTT", Mqtt, "MQTT"),
        (b"GET / HTTP/1.1\r\n", Http, "HTTP"),
        (b"HTTP/1.1 400", Http, "HTTP"),
    ];
    for (opening, protocol, name) in openings {
        let refusal = first_frame(opening).unwrap_err();
        assert_eq!(refusal, FrameError::Foreign(protocol));
        assert!(refusal.to_string().starts_with(&format!("the peer speaks {name},")));
    }
    // OpenWire's first command has type 1, but so may a core frame.
    assert!(first_frame(&frame_of(PacketType(1), "")).unwrap().is_some());
}
