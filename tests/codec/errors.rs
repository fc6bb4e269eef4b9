//! What bad frames and impossible packets are told.

use artemis_core_codec::{
    Encode, EncodeError, PacketType, Problem, Version,
    message::MessageBuilder,
    packet::{CreateProducer, CreditGrant, Ping, SendMessage},
    types::ProducerId,
};

use crate::{CHANNEL, LATEST, encode, frame, frame_of};

#[test]
fn a_decode_error_names_packet_field_and_offset() {
    use {PacketType as T, Problem::*};
    let cases = [
        (T::SESS_PRODUCER_CREDITS, "", "credits", 13, Truncated),
        (T::SESS_PRODUCER_CREDITS, "00000001 0000", "address", 17, Truncated),
        (T::SESS_PRODUCER_FAIL_CREDITS, "00000001 ffffffff", "address", 17, BadLength(-1)),
        (T::SESS_PRODUCER_REQUEST_CREDITS, "00000001 00000003 6100", "address", 17, PastEnd(3)),
        (T::SESS_BINDINGQUERY_RESP, "ff 00000005 00000000", "queue_names", 14, PastEnd(5)),
        (T::SESS_BINDINGQUERY_RESP, "ff 80000000", "queue_names", 14, BadLength(i32::MIN)),
        (T::SESS_BINDINGQUERY_RESP, "ff 00000002 00000000 00", "queue_names", 22, Truncated),
        (T::CREATE_ADDRESS, "00000000 00000001 02 ff00", "routing_types", 21, UnknownTag(2)),
        (T::REATTACH_SESSION, "fffffffe", "name", 13, BadLength(-2)),
        (T::REATTACH_SESSION, "00000002 0061", "name", 13, PastEnd(2)),
        (T::REATTACH_SESSION, "00000009 0009 61", "name", 17, PastEnd(9)),
        (T::REATTACH_SESSION, "00000009 0005 61f09f9880", "name", 20, BadText),
        (T::CONNECT, "00 00000006 000b", "handshake", 18, BadLength(11)),
        (T::CONNECT, "00 00000007 0000 00", "handshake", 14, BadLength(7)),
        (T::CONNECT, "00 00000009 0000", "handshake", 14, PastEnd(9)),
        (T::SESS_RECEIVE_MSG, "0000", "message", 13, Truncated),
        (
            T::SESS_RECEIVE_MSG,
            "0000000c 000000000000000000000000",
            "end_of_body",
            13,
            BadLength(12),
        ),
        (T::SESS_RECEIVE_MSG, "0000000e 000000000000000000000000", "end_of_body", 13, PastEnd(14)),
        (T::SESS_RECEIVE_MSG, "0000000d 000000000000000000000000", "message_id", 17, Truncated),
    ];
    for (packet_type, payload, field, offset, problem) in cases {
        let error = frame(&frame_of(packet_type, payload)).decode(LATEST).unwrap_err();
        assert_eq!(
            (error.packet_type, error.field, error.offset, error.problem),
            (packet_type, field, offset, problem)
        );
    }
}

#[test]
fn a_decode_error_reads_as_a_sentence() {
    let bytes = frame_of(PacketType::SESS_PRODUCER_CREDITS, "00000001 00000007 6100");
    assert_eq!(
        frame(&bytes).decode(None).unwrap_err().to_string(),
        "cannot decode SESS_PRODUCER_CREDITS (80): `address` at frame offset 17: \
         a length of 7 reaches past the end"
    );
}

#[test]
fn a_frame_is_not_decoded_as_another_type() {
    let error = frame(&encode(&Ping::new(1))).decode_as::<CreditGrant<_>>(None).unwrap_err();
    assert_eq!(error.packet_type, PacketType::PING);
    assert_eq!(error.problem, Problem::OtherPacket(PacketType::SESS_PRODUCER_CREDITS));
}

#[test]
fn a_version_is_never_guessed() {
    let builder = MessageBuilder::new();
    let send = SendMessage::new(builder.bytes(b"body"));
    assert_eq!(frame(&encode(&send)).decode(None).unwrap_err().problem, Problem::VersionUnknown);
    assert_eq!(refusal(&send, None), EncodeError::VersionUnknown(PacketType::SESS_SEND));
}

/// The error from encoding `packet`, which must leave the buffer as it was.
fn refusal(packet: &impl Encode, version: Option<Version>) -> EncodeError {
    let mut out = vec![1, 2, 3];
    let error = packet.encode(CHANNEL, version, &mut out).unwrap_err();
    assert_eq!(out, [1, 2, 3]);
    assert_eq!(packet.encoded_len(version), Err(error));
    assert_eq!(packet.encode_vectored(CHANNEL, version, &mut out), Err(error));
    error
}

#[test]
fn a_packet_that_the_version_lacks_is_not_encoded() {
    let create: CreateProducer = CreateProducer::new(ProducerId(1));
    assert_eq!(create.encoded_len(Version(134)), Ok(18));
    assert_eq!(refusal(&create, None), EncodeError::VersionUnknown(PacketType::CREATE_PRODUCER));
    assert_eq!(
        refusal(&create, Some(Version(133))).to_string(),
        "CREATE_PRODUCER (-20) needs protocol version 134, but the connection speaks 133"
    );
}

#[test]
fn a_buffer_without_room_is_left_alone() {
    let (ping, mut buffer) = (Ping::new(-1), [7; 21]);
    let no_room = EncodeError::NoRoom { packet_type: PacketType::PING, size: 21, room: 20 };
    assert_eq!(ping.encode(CHANNEL, None, &mut &mut buffer[..20]), Err(no_room));
    assert_eq!(buffer, [7; 21]);
    assert_eq!(ping.encode(CHANNEL, None, &mut &mut buffer[..]), Ok(()));
    assert_eq!(buffer[..], encode(&ping));
}

#[test]
fn a_handshake_may_have_ten_entries() {
    let entries = "0009 0400".repeat(10);
    let bytes = frame_of(PacketType::CONNECT, &format!("00 0000002e 000a {entries}"));
    assert_eq!(frame(&bytes).decode(None).map(|packet| encode(&packet)), Ok(bytes.clone()));
}
