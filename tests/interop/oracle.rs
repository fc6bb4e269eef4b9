//! Random values written by Artemis and read by us, and the other way round.

use std::collections::{BTreeMap, BTreeSet};

use artemis_core_codec::message::{
    Body, Message, MessageBuilder, MessageType, StreamBuilder, Value,
};
use artemis_core_codec::types::ExceptionCode;
use artemis_core_codec::{ChannelId, Frame, JavaString, PacketType, Version, strategies};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value as Json, json};

use crate::java_view::{self, Exact, exact::typed, unhex};
use interop_kit::{Java, Release};

/// Random packets of each type at each version, in each direction.
const ROUNDS: usize = 12;

/// `oracle.Oracle`, whose class comment lists its commands.
pub struct Oracle(Java);

impl Oracle {
    pub fn start() -> Self {
        Self(Java::start(Release::Newest, "oracle.Oracle", &[]))
    }

    fn ask(&mut self, command: &str) -> Json {
        let line = self.0.ask(command);
        serde_json::from_str(&line).unwrap_or_else(|error| panic!("{error}: {line}"))
    }

    fn list(&mut self, command: &str) -> Vec<Json> {
        serde_json::from_value(self.ask(command)).unwrap()
    }

    pub fn decode(&mut self, frame: &[u8], version: Version) -> Json {
        self.ask(&format!("decode {version} {}", hex::encode(frame)))
    }

    fn read_body(&mut self, message: Message<&[u8]>) -> Json {
        let (code, body) = (message.headers.message_type.0, &message.body[..]);
        self.ask(&format!("read {code} {}", hex::encode(body)))
    }
}

/// An endless run of a strategy's values, the same each time.
pub fn seeded<S: Strategy>(strategy: S) -> impl Iterator<Item = S::Value> {
    let mut runner = TestRunner::deterministic();
    std::iter::repeat_with(move || strategy.new_tree(&mut runner).unwrap().current())
}

/// Java's decoder overwrites six bits of a user id to make it a time-based UUID. We keep them.
pub fn stamp_user_id(description: &mut Json) {
    for path in ["/fields/headers/user_id", "/fields/message/headers/user_id"] {
        if let Some(id) = description.pointer_mut(path).filter(|id| !id.is_null()) {
            let mut bytes = unhex(id);
            bytes[6] = bytes[6] & 0x0F | 0x10;
            bytes[8] = bytes[8] & 0x3F | 0x80;
            *id = json!(hex::encode(bytes));
        }
    }
}

/// Each type at each version that has it, as (type, version).
fn every_layout() -> BTreeSet<(i8, i32)> {
    let versions = |packet_type: PacketType| {
        let since = packet_type.role().unwrap().since.unwrap_or(Version::OLDEST);
        (since.0..=Version::LATEST.0).map(move |version| (packet_type.0, version))
    };
    let types = java_view::registered_types();
    types.into_iter().flat_map(versions).collect()
}

#[test]
fn we_read_and_rewrite_what_java_writes() {
    let mut oracle = Oracle::start();
    let (mut compared, mut count) = (BTreeSet::new(), 0);
    let versions = (Version::OLDEST.0..=Version::LATEST.0).flat_map(|version| [version; ROUNDS]);
    for (seed, version) in versions.enumerate() {
        for sample in oracle.list(&format!("packets {version} {seed}")) {
            let bytes = unhex(&sample["hex"]);
            let frame = Frame::new(&bytes[..]).unwrap();
            java_view::assert_agrees(frame, &sample);
            compared.insert((frame.packet_type().0, version));
            count += 1;
        }
    }
    assert_eq!(compared, every_layout());
    println!("{count} frames compared");
}

#[test]
fn java_reads_what_we_write() {
    let mut oracle = Oracle::start();
    let mut channels = seeded(any::<i64>().prop_map(ChannelId));
    let mut runner = TestRunner::deterministic();
    for (code, version) in every_layout() {
        let version = Version(version);
        let packets = strategies::packet_of(PacketType(code), version);
        for channel in channels.by_ref().take(ROUNDS) {
            let packet = packets.new_tree(&mut runner).unwrap().current();
            let bytes = java_view::encode(&packet, channel, version);
            let frame = Frame::new(&bytes[..]).unwrap();
            assert_eq!(frame.channel(), channel);
            let mut ours = java_view::describe(frame, packet.borrowed(), version).unwrap();
            stamp_user_id(&mut ours);
            assert_eq!(ours, oracle.decode(&bytes, version));
        }
    }
    println!("{} frames compared", every_layout().len() * ROUNDS);
}

#[test]
fn packet_types_and_exception_codes_are_javas() {
    let java = Oracle::start().ask("constants");
    let types = PacketType::NAMED.iter();
    let types = BTreeMap::from_iter(types.map(|named| (named.name().unwrap(), named)));
    assert_eq!(json!(types), java["packet_types"]);
    let codes = ExceptionCode::NAMED.iter();
    let codes = BTreeMap::from_iter(codes.map(|named| (named.name().unwrap(), named)));
    assert_eq!(json!(codes), java["exception_codes"]);
}

#[test]
fn strings_have_javas_encodings_and_hash_codes() {
    let mut oracle = Oracle::start();
    for seed in 0..20 {
        let samples = oracle.list(&format!("strings {seed}"));
        assert_eq!(samples.len(), 100);
        samples.iter().for_each(java_view::assert_string_agrees);
    }
}

#[test]
fn we_read_the_bodies_that_jms_writes() {
    let mut oracle = Oracle::start();
    for seed in 0..1000 {
        let [text, map, stream] = oracle.list(&format!("bodies {seed}")).try_into().unwrap();
        for sample in [text, map, stream] {
            let message_type = MessageType(serde_json::from_value(sample["type"].clone()).unwrap());
            let content = match Body::parse(message_type, &unhex(&sample["hex"])).unwrap() {
                Body::Text(text) => text.exact(),
                Body::Map(map) => map.exact(),
                Body::Stream(items) => items.map(|item| typed(item?)).collect(),
                other => panic!("{other:?} from {sample}"),
            };
            assert_eq!(content.unwrap(), sample["content"], "{sample}");
        }
    }
}

#[test]
fn jms_reads_the_bodies_that_we_write() {
    let mut oracle = Oracle::start();
    let mut builder = MessageBuilder::new();
    // JMS gives keys and text as Java strings, which have no room for an odd last byte.
    let whole_units = |bytes: &[u8]| bytes.len().is_multiple_of(2);
    let texts = strategies::simple_string().prop_filter("odd", |text| whole_units(text.as_bytes()));
    let maps = strategies::properties().prop_filter("odd", |map| {
        map.iter().flatten().all(|(key, value)| {
            whole_units(key.as_bytes())
                && value.as_string().is_none_or(|text| whole_units(text.as_bytes()))
        })
    });

    for (text, map, string) in seeded((texts, maps, strategies::java_string())).take(1000) {
        assert_eq!(Ok(oracle.read_body(builder.text(&text))), text.exact());
        assert_eq!(Ok(oracle.read_body(builder.map(map.borrowed()))), map.exact());

        let (mut stream, mut items) = (StreamBuilder::new(), Vec::new());
        for (_, value) in map.iter().flatten() {
            let item = as_stream_item(value, &string);
            items.push(typed(item.clone()).unwrap());
            stream.push(item);
        }
        assert_eq!(oracle.read_body(builder.stream(&stream)), json!(items));
    }
}

fn as_stream_item<'a>(value: Value<'a>, string: &JavaString) -> Value<'a, JavaString> {
    match value {
        Value::Null => Value::Null,
        Value::Bool(value) => value.into(),
        Value::Byte(value) => value.into(),
        Value::Bytes(value) => value.into(),
        Value::Short(value) => value.into(),
        Value::Int(value) => value.into(),
        Value::Long(value) => value.into(),
        Value::Float(value) => value.into(),
        Value::Double(value) => value.into(),
        Value::String(_) => Value::String(string.clone()),
        Value::Char(value) => Value::Char(value),
    }
}
