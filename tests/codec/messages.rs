use std::collections::BTreeMap;

use artemis_core_codec::{
    ContentError, Encode, PacketType, Problem, SimpleString, Version,
    message::{
        Body, Headers, MessageBuilder, MessageType, PropertiesBuilder, StreamBuilder, Value, keys,
    },
    packet::{SendChunk, SendLarge, SendMessage},
    strategies,
    types::{Payload, RoutingType, UserId},
};
use proptest::{collection::vec, prelude::*};

use crate::{LATEST, encode, frame, frame_of, seeded, unhex};

/// Headers whose properties are these bytes.
fn headers_with(properties: &str) -> Headers {
    let fixed = "0000000000000000 00 00 00 01 0000000000000000 0000000000000000 04";
    let bytes = frame_of(PacketType::SESS_SEND_LARGE, &format!("{fixed}{properties}"));
    frame(&bytes).decode_as::<SendLarge<_>>(None).unwrap().headers.detach()
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn the_builder_behaves_as_a_map(steps in vec(("[abc]{0,2}[xé]?", 0..60_u8, "[a-z]{0,3}"), 0..120)) {
        let (mut builder, mut model) = (PropertiesBuilder::new(), BTreeMap::new());
        for (key, step, value) in steps {
            match step {
                0 => (builder.clear(), model.clear()).1,
                1 => builder = builder.build().to_builder()?,
                2..12 => _ = (builder.remove(&key), model.remove(&key)),
                12..30 => _ = (builder.set(SimpleString::from(&*key), &value), model.insert(key, value)),
                _ => _ = (builder.set(&key, value.clone()), model.insert(key, value)),
            }
            let properties = builder.build();
            let entries = properties.iter().map(Result::unwrap);
            let mut entries: Vec<_> = entries.map(|(key, value)| (key.to_string(), value.as_string().unwrap().to_string())).collect();
            entries.sort();
            prop_assert_eq!(entries, Vec::from_iter(model.clone()));
            prop_assert_eq!(properties == Default::default(), model.is_empty());
        }
    }

    #[test]
    fn a_credit_cost_is_the_size_that_artemis_counts(message in strategies::message()) {
        let send = SendMessage::new(message.borrowed());
        prop_assert_eq!(message.credit_cost(), send.encoded_len(Version(129))? - 13 - 1);
        prop_assert_eq!(message.headers.credit_cost(), encode(&SendLarge::new(message.headers.borrowed())).len() - 13);
        let chunk = SendChunk::new(message.body, true);
        prop_assert_eq!(chunk.credit_cost(LATEST), encode(&chunk).len());
    }
}

#[test]
fn a_repeated_key_means_its_last_value_and_is_replaced_whole() {
    let twice = headers_with("01 00000003 000000026b00 0301 000000026a00 0305 000000026b00 0302");
    assert_eq!(twice.properties.get("k"), Ok(Some(Value::Byte(2))));

    let mut builder = twice.properties.to_builder().unwrap();
    assert_eq!(builder.build().get("k"), Ok(Some(Value::Byte(2))));
    assert_eq!(builder.clone().set("k", 3_i8).build().get("k"), Ok(Some(Value::Byte(3))));
    assert_eq!(format!("{:?}", builder.remove("k")), r#"{"j": 5i8}"#);
}

#[test]
fn malformed_properties_are_an_error_wherever_they_are_read() {
    let cases = [
        ("01 00000002 000000026b00 0301 000000026a00 01", 19, Problem::UnknownTag(1)),
        ("01 00000002 000000026b00 0301 000000", 13, Problem::Truncated),
        ("01 7fffffff 000000026b00 0301", 1, Problem::PastEnd(i32::MAX)),
        ("01 ffffffff", 1, Problem::BadLength(-1)),
    ];
    for (bytes, offset, problem) in cases {
        let headers = headers_with(bytes);
        let error = headers.properties.get("k").unwrap_err();
        assert_eq!((error.part, error.offset, error.problem), ("properties", offset, problem));
        assert_eq!(headers.properties.iter().last(), Some(Err(error)));
        assert_eq!(headers.properties.to_builder().unwrap_err(), error);
        assert_eq!(headers.is_compressed(), Err(error));
        assert!(format!("{headers:?}").contains("<malformed>: cannot read"));
    }
}

#[test]
fn the_builder_sets_each_header() {
    let mut builder = MessageBuilder::new();
    builder.address("other").address("a").durable(false).priority(9).expiration(2).timestamp(3);
    let headers = builder.user_id(UserId([1; 16])).headers(MessageType::TEXT);
    let expected = "0000000000000000 01000000026100 0101010101010101010101010101010101 03 00 \
                    0000000000000002 0000000000000003 09 00";
    assert_eq!(encode(&SendLarge::new(headers))[13..], unhex(expected));
}

#[test]
fn well_known_properties_have_their_types() -> Result<(), ContentError> {
    let mut builder = MessageBuilder::new();
    assert_eq!(builder.headers(MessageType::BYTES).routing_type()?, None);
    builder
        .routing_type(RoutingType::Anycast)
        .property(keys::LARGE_SIZE, 5_i64)
        .property(keys::SCHEDULED_DELIVERY, 6)
        .property(keys::FORCED_DELIVERY, 7_i64)
        .property(keys::GROUP_ID, "g")
        .property(keys::DUPLICATE_ID, "d")
        .property(keys::LARGE_COMPRESSED, Value::Null);
    let headers = builder.headers(MessageType::BYTES);
    assert_eq!(headers.routing_type()?, Some(RoutingType::Anycast));
    assert_eq!((headers.large_size()?, headers.scheduled_delivery()?), (Some(5), Some(6)));
    assert_eq!(headers.forced_delivery_sequence()?, Some(7));
    assert_eq!(headers.group_id()?.unwrap(), "g");
    assert_eq!(headers.duplicate_id()?, Some(&b"d\0"[..]));
    assert!(!headers.is_compressed()?);

    let error = builder.property(keys::GROUP_ID, 1).bytes(b"").headers.group_id().unwrap_err();
    assert_eq!((error.part, error.problem), (keys::GROUP_ID, Problem::WrongValueType));
    Ok(())
}

#[test]
fn each_kind_of_body_reads_back() -> Result<(), ContentError> {
    let mut builder = MessageBuilder::new();
    assert!(matches!(builder.text("é").content()?, Body::Text(Some(text)) if text == "é"));
    assert!(matches!(builder.bytes(b"raw").content()?, Body::Bytes(b"raw")));
    assert!(matches!(builder.object(b"java").content()?, Body::Object(Some(b"java"))));

    let mut map = PropertiesBuilder::new();
    assert_eq!(builder.map(map.build()).body, Payload(&[0][..]));
    let map = map.set("k", 1.5).build();
    assert!(matches!(builder.map(map).content()?, Body::Map(read) if read == map));

    let mut items = StreamBuilder::new();
    let message = builder.stream(items.push(true).push(Value::Null));
    let Body::Stream(stream) = message.content()? else { panic!() };
    assert_eq!(stream.collect::<Result<Vec<_>, _>>()?, [Value::Bool(true), Value::Null]);
    Ok(())
}

#[test]
fn a_body_that_does_not_fit_its_type_is_an_error() {
    let error = Body::parse(MessageType::TEXT, &unhex("01 00000004 6100")).unwrap_err();
    assert_eq!((error.part, error.offset, error.problem), ("body", 1, Problem::PastEnd(4)));

    let bytes = unhex("0307 00 0307");
    let Ok(Body::Stream(mut stream)) = Body::parse(MessageType::STREAM, &bytes) else { panic!() };
    assert_eq!(stream.next(), Some(Ok(Value::Byte(7))));
    assert_eq!(stream.next().unwrap().unwrap_err().problem, Problem::UnknownTag(0));
    assert_eq!(stream.next(), None);
}

#[test]
fn a_compressed_body_is_not_mistaken_for_content() {
    let mut builder = MessageBuilder::new();
    let message = builder.property(keys::LARGE_COMPRESSED, true).bytes(b"x");
    assert_eq!(message.content().unwrap_err().problem, Problem::Compressed);
}

#[test]
fn a_builder_takes_a_copy_and_still_replaces_its_keys() {
    use artemis_core_codec::message::{PropertiesBuilder, Value};
    let mut copy = PropertiesBuilder::new();
    for count in [40, 20, 3, 0] {
        let mut source = PropertiesBuilder::new();
        for index in 0..count {
            source.set(format!("{count}.{index}"), index);
        }
        copy.copy_from(source.build()).unwrap();
        assert_eq!(copy.build(), source.build());
        let key = format!("{count}.0");
        let changed = copy.set(&key, true).build();
        assert_eq!(changed.get(&key), Ok(Some(Value::Bool(true))));
        assert_eq!(changed.iter().count(), count.max(1) as usize);
    }
}
