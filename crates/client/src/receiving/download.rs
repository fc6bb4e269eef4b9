//! A large or compressed body on its way in.

use artemis_core_codec::{
    large::Reassembler,
    message::{Headers, keys},
    packet::{Deliver, DeliverChunk, DeliverLarge},
    types::MessageId,
};
use bytes::{Buf, Bytes};

use crate::{Message, Result};

pub(super) struct Download {
    start: DeliverLarge,
    reassembler: Result<Reassembler>,
    /// What is left of the latest chunk.
    chunk: Option<DeliverChunk>,
}

impl Download {
    pub(super) fn new(start: DeliverLarge) -> Self {
        let mut download = Self {
            reassembler: Reassembler::for_delivery(&start).map_err(Into::into),
            start,
            chunk: None,
        };
        if let Some(size) = download.size() {
            download.reassembler = download.reassembler.map(|it| it.with_max_inflated_size(size));
        }
        download
    }

    /// Java sends a compressed body that fits one chunk as an ordinary message.
    pub(super) fn of_compressed(delivery: Deliver) -> Self {
        let Deliver { message, consumer_id, delivery_count, .. } = delivery;
        let start = DeliverLarge::new(consumer_id, message.body.len() as i64, message.headers);
        let mut download = Self::new(start.with_delivery_count(delivery_count));
        download.push(DeliverChunk::new(message.body, false, consumer_id));
        download
    }

    pub(super) fn message_id(&self) -> MessageId {
        self.start.headers.message_id
    }

    pub(super) fn delivery_count(&self) -> i32 {
        self.start.delivery_count
    }

    /// The size that the body is said to have, once inflated.
    pub(super) fn size(&self) -> Option<u64> {
        let size = match self.start.headers.is_compressed() {
            Ok(true) => self.start.headers.large_size().ok()??,
            _ => self.start.large_message_size,
        };
        size.try_into().ok()
    }

    pub(super) fn push(&mut self, chunk: DeliverChunk) {
        self.chunk = Some(chunk);
    }

    pub(super) fn is_complete(&self) -> bool {
        self.reassembler.as_ref().is_ok_and(Reassembler::is_complete)
    }

    /// Appends the next piece of the body. False if that takes another chunk, or it is complete.
    pub(super) fn read(&mut self, out: &mut Vec<u8>) -> Result<bool> {
        let reassembler = self.reassembler.as_mut().map_err(|error| error.clone())?;
        let Some(packet) = &mut self.chunk else { return Ok(false) };
        let mut chunk = packet.borrowed().into();
        let piece = reassembler.next_piece(&mut chunk)?;
        out.extend_from_slice(piece.unwrap_or_default());
        let (more, left) = (piece.is_some(), chunk.to_send().chunk.len());
        packet.chunk.0.advance(packet.chunk.len() - left);
        if !more {
            self.chunk = None;
        }
        Ok(more)
    }

    /// The message, without the marks of how its body travelled.
    pub(super) fn message(&self, body: Result<Bytes>) -> Message {
        let headers: Headers = self.start.headers.clone();
        Message::received(headers, body)
            .without_property(keys::LARGE_COMPRESSED)
            .without_property(keys::LARGE_SIZE)
    }
}
