//! Any body survives splitting and reassembly, and any bytes are safe to inflate.

#![no_main]

use std::num::NonZeroUsize;

use artemis_core_codec::{
    large::{self, LargeMessageError, Reassembler, Splitter},
    message::{MessageBuilder, MessageType},
    packet::{DeliverChunk, DeliverLarge},
    types::{ConsumerId, Payload},
};
use libfuzzer_sys::fuzz_target;

const LIMIT: usize = 1 << 16;

fuzz_target!(|input: &[u8]| {
    let [flags, size, damage, body @ ..] = input else { return };
    let chunk_size = NonZeroUsize::MIN.saturating_add(usize::from(*size) * 4);
    let mut builder = MessageBuilder::new();
    let mut splitter = match flags & 1 {
        0 => Splitter::new(chunk_size),
        _ => Splitter::compressing(chunk_size, builder.properties_mut()),
    };

    let mut wire = Vec::new();
    let (first, second) = body.split_at(body.len().min(usize::from(*damage)));
    for (mut piece, at_end) in [(first, false), (second, true)] {
        while let Some(chunk) = splitter.next_chunk(&mut piece, at_end) {
            assert!(chunk.to_send().chunk.len() <= chunk_size.get());
            wire.extend_from_slice(&chunk.to_send().chunk);
        }
    }
    assert_eq!(reassemble(&builder, &wire, chunk_size.get()).as_deref(), Ok(body));

    let at = usize::from(*damage) % wire.len().max(1);
    wire.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= flags);
    for hostile in [&wire[..], body] {
        let whole = large::inflate(&builder.bytes(hostile), LIMIT).map(Vec::from);
        assert_eq!(reassemble(&builder, hostile, chunk_size.get()).ok(), whole.ok());
    }
});

fn reassemble(
    builder: &MessageBuilder,
    wire: &[u8],
    step: usize,
) -> Result<Vec<u8>, LargeMessageError> {
    let consumer = ConsumerId(0);
    let start = DeliverLarge::new(consumer, wire.len() as i64, builder.headers(MessageType::BYTES));
    let mut reassembler = Reassembler::for_delivery(&start)?.with_max_inflated_size(LIMIT as u64);
    let mut body = Vec::new();
    for (bytes, continues) in wire.chunks(step).map(|bytes| (bytes, true)).chain([(&[][..], false)])
    {
        let mut chunk = DeliverChunk::new(Payload(bytes), continues, consumer).into();
        while let Some(piece) = reassembler.next_piece(&mut chunk)? {
            body.extend_from_slice(piece);
        }
    }
    assert!(reassembler.is_complete());
    Ok(body)
}
