//! Every packet type, through the general `Packet` enum; recorded traffic; and a proxy.

use std::{collections::BTreeMap, hint::black_box};

use artemis_core_codec::{
    ChannelId, Encode, Frame, Framer, Packet, SimpleString,
    message::MessageBuilder,
    packet::{Acknowledge, CreateSessionResponse, CreateSessionV2, CreditRequest, SendMessage},
    proxy::{Outbox, Proxy, Rewrite},
    types::{Connector, ConsumerId, MessageId},
};
use bytes::BytesMut;

use crate::{CHANNEL, Suite, VERSION};

const RECORDINGS: [&[u8]; 2] = [
    include_bytes!("../../testdata/conversations/normal.client.bin"),
    include_bytes!("../../testdata/conversations/normal.broker.bin"),
];

pub fn add(suite: &mut Suite) {
    suite.add("recorded_traffic", decode_recordings(), || {
        || {
            decode_recordings();
        }
    });
    // The same packet as `encode_SESS_ACKNOWLEDGE`, without the enum's dispatch.
    suite.add("floor_encode_acknowledge_struct", 1, || {
        let packet = Acknowledge::new(ConsumerId(0), MessageId(42));
        let mut out = BytesMut::with_capacity(4096);
        move || encode(&packet, &mut out)
    });
    for size in [100, 10_000, 1_000_000] {
        suite.add(&format!("scaling_proxy_send_{size}"), 1, || proxy_send(size));
    }
    for (name, bytes) in &typical_frames() {
        suite.add(&format!("decode_{name}"), 1, || {
            || {
                let frame = Frame::new(black_box(&bytes[..])).unwrap();
                let packet = frame.decode(black_box(VERSION));
                black_box((frame.channel(), packet.as_ref().unwrap()));
            }
        });
        suite.add(&format!("encode_{name}"), 1, || {
            let packet = Frame::new(&bytes[..]).unwrap().decode(VERSION).unwrap();
            let mut out = BytesMut::with_capacity(4096);
            move || encode(&packet, &mut out)
        });
    }
}

/// Puts a prefix on every name that a client sends.
struct Tenant;

impl Rewrite for Tenant {
    type Error = Box<dyn std::error::Error>;

    fn advertise(&mut self, broker: &Connector) -> Result<Connector, Self::Error> {
        Ok(broker.clone())
    }

    fn on_client_packet(&mut self, _: ChannelId, packet: &mut Packet) -> Result<(), Self::Error> {
        Ok(packet.visit_names(|_, name| {
            *name = SimpleString::from_utf16le([b"t\0.\0", name.as_bytes()].concat().into());
        })?)
    }
}

/// A send with two properties, from the bytes read to the bytes to write, renamed and accounted for.
fn proxy_send(body_size: usize) -> impl FnMut() {
    let (mut proxy, mut outbox, mut received) =
        (Proxy::new(Tenant), Outbox::default(), BytesMut::new());
    let control = ChannelId::CONTROL;
    CreateSessionV2::new("name".into(), CHANNEL, VERSION)
        .encode(control, VERSION, &mut received)
        .unwrap();
    proxy.handle_client_bytes(&mut received, &mut outbox).unwrap();
    CreateSessionResponse::new(VERSION).encode(control, VERSION, &mut received).unwrap();
    proxy.handle_broker_bytes(&mut received, &mut outbox).unwrap();
    CreditRequest::new(32_768, "orders".into()).encode(CHANNEL, VERSION, &mut received).unwrap();

    let (mut builder, body, mut send) = (MessageBuilder::new(), vec![7; body_size], Vec::new());
    let message =
        builder.address("orders").property("region", "eu").property("attempt", 1).bytes(&body);
    SendMessage::new(message).encode(CHANNEL, VERSION, &mut send).unwrap();
    move || {
        outbox.to_broker.clear();
        received.extend_from_slice(&send);
        proxy.handle_client_bytes(&mut received, black_box(&mut outbox)).unwrap();
    }
}

#[inline(always)]
fn encode(packet: &impl Encode, out: &mut BytesMut) {
    out.clear();
    assert!(black_box(packet).encode(black_box(CHANNEL), black_box(VERSION), out).is_ok());
    black_box(out);
}

/// The first golden sample of each type at the newest version.
fn typical_frames() -> BTreeMap<String, Vec<u8>> {
    let mut frames = BTreeMap::new();
    for line in include_str!("../../testdata/golden.jsonl").lines() {
        let sample: serde_json::Value = serde_json::from_str(line).unwrap();
        if sample["version"] == VERSION.0 {
            let [name, hex] = ["name", "hex"].map(|key| sample[key].as_str().unwrap());
            frames.entry(name.to_owned()).or_insert_with(|| hex::decode(hex).unwrap());
        }
    }
    frames
}

/// Returns the number of frames.
fn decode_recordings() -> usize {
    let mut frames = 0;
    for mut unread in black_box(RECORDINGS) {
        let mut framer = Framer::new();
        while let Some(frame) = framer.split(&mut unread).unwrap() {
            black_box(frame.decode(black_box(VERSION)).as_ref().unwrap());
            frames += 1;
        }
    }
    frames
}
