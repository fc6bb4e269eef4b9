use std::num::NonZeroUsize;

use allocation_counter::measure;
use artemis_core_codec::{
    large::{self, Chunk, LargeMessageError, Reassembler, Splitter},
    message::{MessageBuilder, MessageType},
    packet::{DeliverChunk, DeliverLarge, SendChunk, SendLarge},
    types::{ConsumerId, Payload},
};
use proptest::{collection::vec, prelude::*};

use crate::seeded;

const CONSUMER: ConsumerId = ConsumerId(0);

fn drain(
    reassembler: &mut Reassembler,
    mut chunk: Chunk<'_>,
) -> Result<Vec<u8>, LargeMessageError> {
    let mut body = Vec::new();
    while let Some(piece) = reassembler.next_piece(&mut chunk)? {
        body.extend_from_slice(piece);
    }
    Ok(body)
}

fn delivery(builder: &MessageBuilder, size: i64) -> Reassembler {
    let start = DeliverLarge::new(CONSUMER, size, builder.headers(MessageType::BYTES));
    Reassembler::for_delivery(&start).unwrap()
}

fn delivered(bytes: &[u8], continues: bool) -> Chunk<'_> {
    DeliverChunk::new(Payload(bytes), continues, CONSUMER).into()
}

/// A builder that marks its messages as compressed, and `body` as it then travels.
fn compressed(body: &[u8]) -> (MessageBuilder, Vec<u8>) {
    let (mut builder, mut unsent, mut wire) = (MessageBuilder::new(), body, Vec::new());
    let mut splitter =
        Splitter::compressing(Splitter::DEFAULT_CHUNK_SIZE, builder.properties_mut());
    while let Some(chunk) = splitter.next_chunk(&mut unsent, true) {
        wire.extend_from_slice(&chunk.to_send().chunk);
    }
    (builder, wire)
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_body_passes_producer_broker_and_consumer_whole(
        reads in vec(vec(0..4_u8, 0..300), 1..5),
        chunk_size in 1..200_usize,
        compress in any::<bool>(),
    ) {
        let (mut builder, size) = (MessageBuilder::new(), NonZeroUsize::new(chunk_size).unwrap());
        let mut splitter = match compress {
            true => Splitter::compressing(size, builder.properties_mut()),
            false => Splitter::new(size),
        };
        let mut broker = Reassembler::for_upload(&SendLarge::new(builder.headers(MessageType::BYTES)))?;
        let mut stored = Vec::new();
        for (index, read) in reads.iter().enumerate() {
            let mut unsent = &read[..];
            while let Some(chunk) = splitter.next_chunk(&mut unsent, index == reads.len() - 1) {
                let send = chunk.to_send();
                prop_assert!(send.chunk.len() <= chunk_size && !broker.is_complete());
                prop_assert_eq!(send.requires_response, !send.continues);
                prop_assert_eq!(send.message_body_size, if send.continues { -1 } else { reads.concat().len() as i64 });
                stored.extend(drain(&mut broker, send.into())?);
            }
            prop_assert!(unsent.is_empty());
        }
        prop_assert!(broker.is_complete());

        let (mut consumer, mut received) = (delivery(&builder, stored.len() as i64), Vec::new());
        let (mut splitter, mut unsent) = (Splitter::new(size), &stored[..]);
        while let Some(chunk) = splitter.next_chunk(&mut unsent, true) {
            received.extend(drain(&mut consumer, chunk.to_delivery(CONSUMER).into())?);
        }
        prop_assert!(consumer.is_complete());
        prop_assert_eq!(&received, &reads.concat());
        let message = builder.bytes(&stored);
        prop_assert_eq!(large::inflate(&message, received.len())?, received);
    }
}

#[test]
fn chunks_must_add_up_to_the_announced_size() {
    let builder = MessageBuilder::new();
    let wrong = |received| Err(LargeMessageError::WrongSize { announced: 3, received });
    assert_eq!(drain(&mut delivery(&builder, 3), delivered(b"ab", false)), wrong(2));
    assert_eq!(drain(&mut delivery(&builder, 3), delivered(b"abcd", true)), wrong(4));

    let mut upload = Reassembler::for_upload(&SendLarge::new(builder.headers(MessageType::BYTES)));
    let last = SendChunk::new(Payload(&b"ab"[..]), false).with_message_body_size(3);
    assert_eq!(drain(upload.as_mut().unwrap(), last.into()), wrong(2));
}

#[test]
fn nothing_follows_the_last_chunk() {
    let mut reassembler = delivery(&MessageBuilder::new(), 1);
    drain(&mut reassembler, delivered(b"a", false)).unwrap();
    assert_eq!(drain(&mut reassembler, delivered(b"b", false)), Err(LargeMessageError::AfterEnd));
}

#[test]
fn a_damaged_or_cut_zlib_stream_is_an_error() {
    let (builder, wire) = compressed(b"two coffees");
    let mut damaged = wire.clone();
    *damaged.last_mut().unwrap() ^= 1;
    for bad in (0..wire.len()).map(|size| &wire[..size]).chain([&damaged[..]]) {
        assert_eq!(large::inflate(&builder.bytes(bad), 99), Err(LargeMessageError::Corrupt));
    }
}

#[test]
fn a_zlib_bomb_stops_at_the_limit_in_little_memory() {
    let (builder, bomb) = compressed(&vec![0; 8 << 20]);
    assert!(bomb.len() < 16 << 10);
    let limit = 4 << 20;
    let allocated = measure(|| {
        let mut reassembler = delivery(&builder, bomb.len() as i64).with_max_inflated_size(limit);
        let (mut chunk, mut size) = (delivered(&bomb, false), 0);
        let error = loop {
            match reassembler.next_piece(&mut chunk) {
                Ok(piece) => size += piece.unwrap().len() as u64,
                Err(error) => break error,
            }
        };
        assert_eq!(error, LargeMessageError::TooLarge { limit });
        assert!(size <= limit);
    });
    assert!(allocated.bytes_max < 256 << 10, "{allocated:?}");
    let refusal = LargeMessageError::TooLarge { limit: 1000 };
    assert_eq!(large::inflate(&builder.bytes(&bomb), 1000), Err(refusal));
}
