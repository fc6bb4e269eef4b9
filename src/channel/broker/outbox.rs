//! The bytes that a connection has yet to write.

use std::vec::Vec;

use crate::{ChannelId, Encode, EncodeError, Version};

/// With this much unwritten, deliveries pause.
const DELIVERY_LIMIT: usize = 256 << 10;
/// With this much unwritten, a client that doesn't read its replies is no longer read either.
const INPUT_LIMIT: usize = 4 << 20;
/// A buffer that has grown past this is given back as soon as it is empty.
const KEPT_CAPACITY: usize = 1 << 20;

pub(super) struct Outbox {
    pub(super) version: Version,
    bytes: Vec<u8>,
    written: usize,
}

impl Outbox {
    pub(super) fn new(version: Version) -> Self {
        Self { version, bytes: Vec::new(), written: 0 }
    }

    #[inline]
    pub(super) fn send(
        &mut self,
        channel: ChannelId,
        packet: &impl Encode,
    ) -> Result<(), EncodeError> {
        packet.encode(channel, self.version, &mut self.bytes)
    }

    #[inline]
    pub(super) fn unwritten(&self) -> &[u8] {
        &self.bytes[self.written..]
    }

    pub(super) fn advance(&mut self, count: usize) {
        self.written += count.min(self.unwritten().len());
        // Moving the rest only once it is the smaller part keeps the cost linear.
        if self.written >= self.unwritten().len() {
            self.bytes.drain(..self.written);
            self.written = 0;
            if self.bytes.capacity() > KEPT_CAPACITY {
                self.trim();
            }
        }
    }

    /// Frees the buffer if it is empty.
    pub(super) fn trim(&mut self) {
        if self.bytes.is_empty() {
            self.bytes = Vec::new();
        }
    }

    #[inline]
    pub(super) fn has_room_to_deliver(&self) -> bool {
        self.unwritten().len() < DELIVERY_LIMIT
    }

    #[inline]
    pub(super) fn has_room_to_reply(&self) -> bool {
        self.unwritten().len() < INPUT_LIMIT
    }
}
