use artemis_core_codec::packet::{NullResponse, Ping};
use artemis_core_codec::tokio::{CodecError, FrameCodec};
use artemis_core_codec::{ChannelId, Frame, FrameError, PREAMBLE, Version};
use bytes::BytesMut;
use tokio_util::codec::{Decoder, Encoder};

use crate::{SESSION, frame, recorded_frames, recording};

/// Does as `FramedRead` would with a stream that arrives in reads of `size` bytes, and then ends.
fn read(mut codec: FrameCodec, stream: &[u8], size: usize) -> Result<Vec<Frame>, CodecError> {
    let (mut buffer, mut frames) = (BytesMut::new(), Vec::new());
    for piece in stream.chunks(size) {
        buffer.extend_from_slice(piece);
        while let Some(frame) = codec.decode(&mut buffer)? {
            frames.push(frame);
        }
    }
    assert_eq!(codec.decode_eof(&mut buffer)?, None);
    Ok(frames)
}

#[test]
fn a_conversation_is_read_and_forwarded_byte_for_byte() {
    let (client, broker) = (FrameCodec::client, FrameCodec::broker);
    for (name, mut writer, reader) in
        [("fail.client", client(), broker()), ("fail.broker", broker(), client())]
    {
        let (stream, frames) = (recording(name), recorded_frames(name));
        for size in [1, 7, 4096] {
            assert_eq!(read(reader.clone(), &stream, size).unwrap(), frames);
        }
        let mut written = BytesMut::new();
        frames.into_iter().for_each(|frame| writer.encode(frame, &mut written).unwrap());
        assert_eq!(written, stream);
    }
}

#[test]
fn a_packet_that_cannot_be_encoded_leaves_the_stream_whole() {
    let (mut codec, mut written) = (FrameCodec::client(), BytesMut::new());
    let error = codec.encode((SESSION, None, NullResponse::new()), &mut written).unwrap_err();
    assert!(matches!(error, CodecError::Encode(_)), "{error}");
    codec.encode((SESSION, Version::LATEST, NullResponse::new()), &mut written).unwrap();
    assert_eq!(written, [PREAMBLE, frame(SESSION, NullResponse::new()).as_bytes()].concat());
}

#[test]
fn the_end_of_the_stream_yields_whole_frames_and_reports_a_cut_one() {
    let ping = frame(ChannelId::PING, Ping::new(1));
    let mut rest = BytesMut::from(&[ping.as_bytes(), &ping.as_bytes()[..20]].concat()[..]);
    let mut codec = FrameCodec::client();
    assert_eq!(codec.decode_eof(&mut rest).unwrap(), Some(ping));
    let error = codec.decode_eof(&mut rest).unwrap_err();
    assert!(matches!(error, CodecError::Frame(FrameError::CutOff { offset: 21, received: 20 })));
}

#[test]
fn a_promised_length_is_checked_at_once_and_reserves_nothing() {
    for (codec, limit) in [
        (FrameCodec::broker(), 1 << 20),
        (FrameCodec::client(), 128 << 20),
        (FrameCodec::broker().with_max_frame_size(2 << 20), 2 << 20),
    ] {
        let prefix = |size: u32| BytesMut::from(&(size - 4).to_be_bytes()[..]);
        let mut within = prefix(limit);
        assert_eq!(codec.clone().decode(&mut within).unwrap(), None);
        assert_eq!(within.capacity(), 4);
        let error = codec.clone().decode(&mut prefix(limit + 1)).unwrap_err();
        assert!(error.to_string().ends_with(&format!("over the limit of {limit}")), "{error}");
    }
}

#[test]
fn another_protocol_is_named() {
    let openings: [(&str, &[u8]); 7] = [
        ("TLS", b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03"),
        ("TLS", b"\x15\x03\x03\x00\x02\x02\x46"),
        ("AMQP", b"AMQP\x00\x01\x00\x00"),
        ("AMQP", b"AMQP\x03\x01\x00\x00"),
        ("STOMP", b"CONNECT\naccept-version:1.2\n\n\0"),
        ("STOMP", b"STOMP\r\naccept-version:1.2\r\n\r\n\0"),
        ("OpenWire", b"\x00\x00\x01\x6e\x01ActiveMQ\x00\x00\x00\x0c\x01"),
    ];
    for (protocol, opening) in openings {
        for codec in [FrameCodec::client(), FrameCodec::broker()] {
            for size in [1, opening.len()] {
                let error = read(codec.clone(), opening, size).unwrap_err().to_string();
                assert!(error.starts_with(&format!("the peer speaks {protocol},")), "{error}");
            }
        }
    }
}
