//! Frames: a length, a type, a channel and a payload.

mod foreign;
mod framer;

use core::fmt;

use bytes::Bytes;
pub use framer::Framer;

use crate::{ChannelId, MapStorage, PacketType, Storage, storage::with_storage, types::Payload};

/// What a client sends once, before its first frame.
pub const PREAMBLE: &[u8; 7] = b"ARTEMIS";

/// The length prefix, which doesn't count itself.
pub(crate) const PREFIX_SIZE: usize = 4;
/// The prefix, the type and the channel.
pub(crate) const HEADER_SIZE: usize = 13;
/// Java addresses a whole frame with an `int`.
pub(crate) const MAX_SIZE: usize = i32::MAX as usize;

/// One whole frame, not yet decoded. A proxy forwards [`as_bytes`](Self::as_bytes) as they are.
///
/// | Offset | Type | Field |
/// |---|---|---|
/// | 0 | i32 | the length of what follows |
/// | 4 | i8 | the [`PacketType`] |
/// | 5 | i64 | the [`ChannelId`] |
/// | 13 | | the payload |
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame<B: Storage = Bytes>(B);

impl<B: Storage> Frame<B> {
    /// Takes `bytes` as a frame, if they are exactly one. For a stream, use a [`Framer`].
    #[inline]
    pub fn new(bytes: B) -> Option<Self> {
        let size = bytes.as_ref().len();
        let length = u32::from_be_bytes(*bytes.as_ref().first_chunk()?) as usize;
        ((HEADER_SIZE..=MAX_SIZE).contains(&size) && length == size - PREFIX_SIZE)
            .then_some(Self(bytes))
    }

    #[inline]
    fn header(&self) -> [u8; HEADER_SIZE] {
        self.as_bytes().first_chunk().copied().unwrap_or_default()
    }

    /// The type of the packet inside.
    #[inline]
    pub fn packet_type(&self) -> PacketType {
        PacketType(self.header()[PREFIX_SIZE] as i8)
    }

    /// The channel that the frame travels on.
    #[inline]
    pub fn channel(&self) -> ChannelId {
        let [_, _, _, _, _, channel @ ..] = self.header();
        ChannelId(i64::from_be_bytes(channel))
    }

    /// Everything after the header.
    #[inline]
    pub fn payload(&self) -> &[u8] {
        payload(self.as_bytes())
    }

    /// The whole frame, length prefix included.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_ref()
    }

    /// Gives up the storage, which holds the whole frame.
    #[inline]
    pub fn into_bytes(self) -> B {
        self.0
    }

    /// The size of the whole frame, which is what confirmation windows and consumer credits count.
    #[inline]
    pub fn size(&self) -> usize {
        self.as_bytes().len()
    }
}

#[inline]
pub(crate) fn payload(frame: &[u8]) -> &[u8] {
    &frame[HEADER_SIZE.min(frame.len())..]
}

impl Frame<Bytes> {
    /// The shared form of something decoded from [`self.borrowed()`](Self::borrowed), without copying.
    /// Bytes that lie outside this frame are copied.
    #[inline]
    pub fn share<T: MapStorage>(&self, borrowed: &T) -> T::With<Bytes> {
        let frame = self.0.as_ptr_range();
        borrowed.map_storage(|bytes| {
            let part = bytes.as_ptr_range();
            if bytes.is_empty() {
                Bytes::new()
            } else if frame.start <= part.start && part.end <= frame.end {
                // `slice_ref` would check all this again, out of line.
                let start = part.start.addr() - frame.start.addr();
                self.0.slice(start..start + bytes.len())
            } else {
                Bytes::copy_from_slice(bytes)
            }
        })
    }
}

with_storage!(Frame, |this, store| Frame(store(this.as_bytes())));

impl<B: Storage> fmt::Debug for Frame<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frame")
            .field("packet_type", &self.packet_type())
            .field("channel", &self.channel().0)
            .field("payload", &Payload(self.payload()))
            .finish()
    }
}
