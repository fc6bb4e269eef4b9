//! Compressed large messages, on 1 MiB of text.

use std::hint::black_box;

use artemis_core_codec::{
    large::{Chunk, Reassembler, Splitter},
    message::{MessageBuilder, MessageType},
    packet::{DeliverChunk, DeliverLarge},
    types::{ConsumerId, Payload},
};

use crate::{Suite, numbered_address, shuffled};

pub fn add(suite: &mut Suite) {
    suite.add("zlib_deflate", 1, || {
        let (body, mut builder) = (body(), MessageBuilder::new());
        move || deflate(black_box(&body), &mut builder, |chunk| _ = black_box(chunk))
    });
    suite.add("zlib_inflate", 1, inflate);
}

fn body() -> Vec<u8> {
    let text: String = shuffled((1 << 20) / 24, 100_000).map(numbered_address).collect();
    text.into_bytes()
}

fn deflate(mut body: &[u8], builder: &mut MessageBuilder, mut send: impl FnMut(Chunk<'_>)) {
    let mut splitter =
        Splitter::compressing(Splitter::DEFAULT_CHUNK_SIZE, builder.properties_mut());
    while let Some(chunk) = splitter.next_chunk(&mut body, true) {
        send(chunk);
    }
}

fn inflate() -> impl FnMut() {
    let (mut builder, mut wire, consumer) = (MessageBuilder::new(), Vec::new(), ConsumerId(0));
    deflate(&body(), &mut builder, |chunk| wire.extend_from_slice(&chunk.to_send().chunk));
    move || {
        let start =
            DeliverLarge::new(consumer, wire.len() as i64, builder.headers(MessageType::BYTES));
        let mut reassembler = Reassembler::for_delivery(&start).unwrap();
        let mut chunk = DeliverChunk::new(Payload(black_box(&wire[..])), false, consumer).into();
        while black_box(reassembler.next_piece(&mut chunk).unwrap()).is_some() {}
        assert!(reassembler.is_complete());
    }
}
