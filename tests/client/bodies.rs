//! The checks on a message's size and body, and the marks that describe it.

use artemis_core_codec::{message::keys, types::Payload};

use crate::script::*;

const ZLIB: [u8; 8] = [0x78, 0x9C, 3, 0, 0, 0, 0, 1];

/// The first packet that goes out for `message`.
fn send(message: Message<&[u8]>) -> Result<Packet, Error> {
    let mut script = Script::open(130, unmetered());
    let producer = script.producer(to("a"));
    script.client.send(producer, &message, script.now)?;
    Ok(script.written().remove(0))
}

fn marks(message: Message<&[u8]>) -> (bool, Option<i64>) {
    let Ok(Packet::SendMessage(sent)) = send(message) else { panic!() };
    (sent.message.headers.is_compressed().unwrap(), sent.message.headers.large_size().unwrap())
}

#[test]
fn a_message_goes_whole_up_to_100_kib() {
    let mut builder = MessageBuilder::new();
    let room = (100 << 10) - builder.address("a").bytes(&[]).credit_cost();
    let first = |size| send(builder.bytes(&vec![7; size])).unwrap().packet_type();
    assert_eq!([room, room + 1].map(first), [PacketType::SESS_SEND, PacketType::SESS_SEND_LARGE]);
}

#[test]
fn headers_may_take_127_kib() {
    let with_essay =
        |size| MessageBuilder::new().property("essay", &vec![0; size][..]).bytes(&[]).detach();
    let room = (127 << 10) - with_essay(0).headers.credit_cost();
    assert!(send(with_essay(room).borrowed()).is_ok());
    assert!(matches!(send(with_essay(room + 1).borrowed()), Err(Error::Unfit(_))));

    let Script { mut client, session, .. } = Script::open(136, unmetered());
    assert!(matches!(
        client.create_producer(session, to(&"a".repeat(66_000))),
        Err(Error::Unfit(_))
    ));
}

#[test]
fn a_delivery_time_may_be_a_number_and_another_property_anything() {
    let mut builder = MessageBuilder::new();
    builder.property(keys::SCHEDULED_DELIVERY, 5_i64).property("_own", "text");
    assert!(send(builder.bytes(&[])).is_ok());
}

#[test]
fn a_body_must_be_empty_or_of_its_type() {
    let mut builder = MessageBuilder::new();
    let text = builder.text("tea");
    assert!(send(Message { body: Payload(&[][..]), ..text }).is_ok());
    let cut_short = Message { body: Payload(&text.body[..6]), ..text };
    assert!(matches!(send(cut_short), Err(Error::Content(_))));
}

#[test]
fn only_a_body_that_starts_as_zlib_keeps_the_marks_of_compression() {
    let mut builder = MessageBuilder::new();
    builder.property(keys::LARGE_COMPRESSED, true).property(keys::LARGE_SIZE, 1000_i64);
    assert_eq!(marks(builder.bytes(&ZLIB)), (true, Some(1000)));
    for (wrong, body) in [("method", [0, 31]), ("checksum", [0x78, 0x9D])] {
        assert_eq!(marks(builder.bytes(&body)), (false, None), "{wrong}");
    }
    builder.property(keys::LARGE_SIZE, "long");
    assert!(matches!(send(builder.bytes(&ZLIB)), Err(Error::Unfit(_))));
}

#[test]
fn either_mark_alone_is_removed_from_a_plain_body() {
    let [mut flagged, mut sized] = [(); 2].map(|()| MessageBuilder::new());
    assert_eq!(marks(flagged.property(keys::LARGE_COMPRESSED, true).bytes(&[7])), (false, None));
    assert_eq!(marks(sized.property(keys::LARGE_SIZE, 9_i64).bytes(&[7])), (false, None));
}

#[test]
fn only_the_last_chunk_gives_a_size_which_is_that_before_compression() {
    for (compressed, given, size) in [(false, -1, 16), (true, 1000, 1000), (true, -1, -1)] {
        let mut script = Script::open(130, unmetered());
        let (producer, mut builder) = (script.producer(to("a")), MessageBuilder::new());
        let headers = builder.property(keys::LARGE_COMPRESSED, compressed).bytes(&[]).headers;
        script.client.start_upload(producer, &headers, script.now).unwrap();
        let sizes = [true, false].map(|continues| {
            let chunk = SendChunk::new(Payload(&ZLIB[..]), continues).with_message_body_size(given);
            script.client.send_chunk(producer, chunk.into(), script.now).unwrap();
            let Some(Packet::SendChunk(sent)) = script.agree().pop() else { panic!() };
            sent.message_body_size
        });
        assert_eq!(sizes, [-1, size]);
    }
}
