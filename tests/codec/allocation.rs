//! What must not allocate.

use std::{collections::HashMap, hint::black_box};

use allocation_counter::measure;
use artemis_core_codec::{
    Encode, Framer, SimpleString, dispatch,
    large::Splitter,
    message::{MessageBuilder, Value},
    packet::{CreditGrant, SendMessage},
};

use crate::{CHANNEL, LATEST, dispatch::Total, encode, frame, golden};

#[track_caller]
fn assert_allocates_nothing(run: impl FnOnce()) {
    assert_eq!(measure(run).count_total, 0);
}

#[test]
fn decoding_and_encoding_any_packet() {
    let mut out = Vec::with_capacity(1 << 16);
    for (bytes, version) in golden() {
        out.clear();
        assert_allocates_nothing(|| {
            let frame = frame(&bytes);
            frame.decode(version).unwrap().encode(frame.channel(), version, &mut out).unwrap();
        });
        assert_eq!(out, bytes);
    }
}

#[test]
fn framing_and_dispatching() {
    let (stream, mut total) = (encode(&CreditGrant::new(1, "a".into())).repeat(9), Total(0));
    assert_allocates_nothing(|| {
        let (mut framer, mut unread) = (Framer::new(), &stream[..]);
        while let Some(frame) = framer.split(&mut unread).unwrap() {
            dispatch::credits(frame, &mut total).unwrap();
        }
    });
    assert_eq!(total.0, 9);
}

#[test]
fn comparing_and_looking_up_a_string() {
    let table = HashMap::from([(SimpleString::from("été"), 1)]);
    assert_allocates_nothing(|| {
        let mut buffer = [0; 16];
        let key = SimpleString::from_str_in("été", &mut buffer).unwrap();
        assert!(key == "été" && table.contains_key(key.as_bytes()));
    });
}

#[test]
fn building_and_reading_messages_with_a_reused_builder() {
    let (mut builder, mut out) = (MessageBuilder::new(), Vec::with_capacity(1024));
    let mut send = |number: i32, region: &str| {
        builder.address("orders").property("region", region).property("number", number);
        let message = builder.text("two coffees");
        assert_eq!(message.headers.properties.get("number"), Ok(Some(Value::Int(number))));
        SendMessage::new(message).encode(CHANNEL, LATEST, &mut out).unwrap();
    };
    send(1, "eu-west");
    send(2, "eu-west");
    assert_allocates_nothing(|| {
        send(3, "us");
        send(4, "eu-west");
    });
}

#[test]
fn splitting_a_large_body() {
    let body = vec![7; 1 << 20];
    assert_allocates_nothing(|| {
        let (mut splitter, mut unsent) = (Splitter::default(), &body[..]);
        while black_box(splitter.next_chunk(&mut unsent, true)).is_some() {}
    });
}
