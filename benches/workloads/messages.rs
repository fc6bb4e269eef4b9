//! Ordinary and large messages.

use std::hint::black_box;

use artemis_core_codec::{
    Encode, Frame, Framer, SimpleString,
    large::{Reassembler, Splitter},
    message::{Body, Message, MessageBuilder, MessageType, Properties},
    packet::{Deliver, DeliverChunk, DeliverLarge, SendMessage},
    types::{ConsumerId, MessageId},
};
use bytes::{Bytes, BytesMut};

use crate::{CHANNEL, Suite, VERSION, ascii};

const LARGE: usize = 10 << 20;

pub fn add(suite: &mut Suite) {
    for (suffix, body, properties) in [
        ("", 1024, 8),
        ("_body_16", 16, 8),
        ("_body_10485760", LARGE, 8),
        ("_properties_0", 1024, 0),
        ("_properties_200", 1024, 200),
    ] {
        let sample = || Sample::new(body, properties);
        suite.add(&format!("send_decode{suffix}"), 1, || decode(sample().frame()));
        suite.add(&format!("send_property{suffix}"), 1, || property(sample().frame()));
        suite.add(&format!("send_build{suffix}"), 1, || build(sample()));
    }
    suite.add("send_read_all", 1, || read_all(Sample::new(1024, 8)));
    suite.add("send_read_by_name", 1, || read_by_name(Sample::new(1024, 8)));
    suite.add("send_decode_shared", 1, || decode_shared(Sample::new(1024, 8).frame()));
    suite.add("send_forward", 1, || forward(Sample::new(1024, 8).frame()));
    suite.add("large_split", 1, large_split);
    suite.add("large_reassemble", 1, large_reassemble);
    suite.add("floor_copy_10485760", 1, plain_copy);
}

/// With a body of 1 KiB and 8 properties, and not durable.
pub fn sample_message() -> Message {
    let mut message = decode_send(&Sample::new(1024, 8).frame()).message.detach();
    message.headers.durable = false;
    message
}

struct Sample {
    address: String,
    body: Vec<u8>,
    keys: Vec<String>,
}

impl Sample {
    fn new(body: usize, properties: usize) -> Self {
        let keys = (0..properties).map(|index| format!("property{index}")).collect();
        Self { address: ascii(24), body: vec![7; body], keys }
    }

    /// With a new builder, as Java starts with a new message.
    #[inline]
    fn encode(&self, out: &mut BytesMut) {
        let mut builder = MessageBuilder::new();
        builder.address(&self.address).timestamp(1_767_225_600_000);
        for (index, key) in self.keys.iter().enumerate() {
            match index % 4 {
                0 => builder.property(key, black_box("eu-west-1")),
                1 => builder.property(key, index as i32),
                2 => builder.property(key, index as i64),
                _ => builder.property(key, true),
            };
        }
        SendMessage::new(builder.bytes(&self.body))
            .encode(CHANNEL, black_box(VERSION), out)
            .unwrap();
    }

    fn frame(&self) -> Bytes {
        let mut out = BytesMut::new();
        self.encode(&mut out);
        out.freeze()
    }
}

#[inline]
fn decode_send(bytes: &[u8]) -> SendMessage<&[u8]> {
    Frame::new(black_box(bytes)).unwrap().decode_as(black_box(VERSION)).unwrap()
}

fn decode(bytes: Bytes) -> impl FnMut() {
    move || {
        black_box(&decode_send(&bytes));
    }
}

fn decode_shared(bytes: Bytes) -> impl FnMut() {
    let frame = Frame::new(bytes).unwrap();
    move || {
        black_box(black_box(&frame).decode(black_box(VERSION)).as_ref().unwrap());
    }
}

fn property(bytes: Bytes) -> impl FnMut() {
    move || {
        let send = decode_send(&bytes);
        black_box(&send.message.headers.properties.get(black_box("property5")).unwrap());
    }
}

/// Decodes a send, copies its body to `out`, and returns its properties.
#[inline]
fn read_body<'a>(bytes: &'a [u8], out: &mut [u8]) -> Properties<&'a [u8]> {
    let message = decode_send(bytes).message;
    let Ok(Body::Bytes(body)) = message.content() else { panic!("not bytes") };
    out.copy_from_slice(body);
    black_box(out);
    message.headers.properties
}

fn read_all(sample: Sample) -> impl FnMut() {
    let (bytes, mut out) = (sample.frame(), sample.body);
    move || {
        for property in read_body(&bytes, &mut out).iter() {
            black_box(&property.unwrap());
        }
    }
}

fn read_by_name(sample: Sample) -> impl FnMut() {
    let (bytes, mut out) = (sample.frame(), sample.body);
    let names: Vec<SimpleString> = sample.keys.into_iter().map(SimpleString::from).collect();
    move || {
        let properties = read_body(&bytes, &mut out);
        for name in &names {
            black_box(&properties.get(name).unwrap().unwrap());
        }
    }
}

fn build(sample: Sample) -> impl FnMut() {
    let mut out = BytesMut::new();
    move || {
        out.clear();
        black_box(&sample).encode(&mut out);
        black_box(&out);
    }
}

/// What a broker does: decode a send, give it an id, and encode it as a delivery.
fn forward(bytes: Bytes) -> impl FnMut() {
    let mut out = BytesMut::new();
    move || {
        let mut message = decode_send(&bytes).message;
        message.headers.message_id = MessageId(black_box(42));
        out.clear();
        Deliver::new(message, ConsumerId(0)).encode(CHANNEL, black_box(VERSION), &mut out).unwrap();
        black_box(&out);
    }
}

/// Cuts 10 MiB into chunks, and encodes each into a reused buffer.
fn large_split() -> impl FnMut() {
    let body = vec![7; LARGE];
    let mut out = BytesMut::new();
    move || {
        let (mut splitter, mut unsent) = (Splitter::default(), black_box(&body[..]));
        while let Some(chunk) = splitter.next_chunk(&mut unsent, true) {
            out.clear();
            chunk.to_send().encode(CHANNEL, VERSION, &mut out).unwrap();
            black_box(&out);
        }
    }
}

/// Decodes the chunks of 10 MiB, and copies each to a reused buffer as a write would.
fn large_reassemble() -> impl FnMut() {
    let (body, consumer) = (vec![7; LARGE], ConsumerId(0));
    let (mut splitter, mut unsent, mut stream) = (Splitter::default(), &body[..], Vec::new());
    while let Some(chunk) = splitter.next_chunk(&mut unsent, true) {
        chunk.to_delivery(consumer).encode(CHANNEL, VERSION, &mut stream).unwrap();
    }
    let start = DeliverLarge::new(
        consumer,
        LARGE as i64,
        MessageBuilder::new().headers(MessageType::BYTES).detach(),
    );
    let mut out = Vec::new();
    move || {
        let mut reassembler = Reassembler::for_delivery(&start).unwrap();
        let (mut framer, mut unread) = (Framer::new(), black_box(&stream[..]));
        while let Some(frame) = framer.split(&mut unread).unwrap() {
            let mut chunk = frame.decode_as::<DeliverChunk<_>>(VERSION).unwrap().into();
            while let Some(piece) = reassembler.next_piece(&mut chunk).unwrap() {
                out.clear();
                out.extend_from_slice(piece);
                black_box(&out);
            }
        }
        assert!(reassembler.is_complete());
    }
}

/// The floor for the workloads that move 10 MiB.
fn plain_copy() -> impl FnMut() {
    let (from, mut to) = (vec![7_u8; LARGE], vec![0; LARGE]);
    move || {
        to.copy_from_slice(black_box(&from));
        black_box(&to[..]);
    }
}
