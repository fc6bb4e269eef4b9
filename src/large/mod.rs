//! Large messages as streams, in memory that doesn't grow with the message.
//!
//! A large message travels as its headers ([`SendLarge`](crate::packet::SendLarge) or
//! [`DeliverLarge`](crate::packet::DeliverLarge)) and then its body in [`Chunk`]s. A [`Splitter`]
//! cuts the body up, and a [`Reassembler`] checks the chunks and hands the body on. With the
//! `compression` feature they also deflate and inflate it.
//!
//! ```
//! use artemis_core_codec::{
//!     large::{Reassembler, Splitter},
//!     message::{MessageBuilder, MessageType},
//!     packet::SendLarge,
//! };
//!
//! let body = vec![7; 250_000];
//! let mut builder = MessageBuilder::new();
//! let start = SendLarge::new(builder.address("films").headers(MessageType::BYTES));
//!
//! let mut splitter = Splitter::default();
//! let mut reassembler = Reassembler::for_upload(&start)?;
//! let (mut unsent, mut received) = (&body[..], Vec::new());
//! while let Some(chunk) = splitter.next_chunk(&mut unsent, true) {
//!     let packet = chunk.to_send(); // what the client encodes and the broker decodes
//!
//!     let mut chunk = packet.into();
//!     while let Some(piece) = reassembler.next_piece(&mut chunk)? {
//!         received.extend_from_slice(piece);
//!     }
//! }
//! assert!(reassembler.is_complete());
//! assert_eq!(received, body);
//! # Ok::<(), artemis_core_codec::large::LargeMessageError>(())
//! ```

mod reassembler;
mod splitter;
#[cfg(feature = "compression")]
mod zlib;

pub use reassembler::Reassembler;
pub use splitter::Splitter;
use thiserror::Error;
#[cfg(feature = "compression")]
pub use zlib::{deflate, inflate};

use crate::{
    ContentError,
    packet::{DeliverChunk, SendChunk},
    types::{ConsumerId, Payload},
};

/// A piece of a large message's body, whichever way it travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chunk<'a> {
    pub(crate) bytes: Payload<&'a [u8]>,
    pub(crate) continues: bool,
    /// Whether the body is compressed. One that is only passed on leaves that to its headers.
    pub(crate) compressed: Option<bool>,
    /// The size of the whole body before compression, if the last chunk gives it.
    pub(crate) body_size: Option<u64>,
}

impl<'a> Chunk<'a> {
    /// The packet that uploads this chunk. Only the last one asks for a reply.
    pub fn to_send(self) -> SendChunk<&'a [u8]> {
        SendChunk::new(self.bytes, self.continues)
            .with_message_body_size(self.body_size.map_or(-1, |size| size as i64))
            .with_requires_response(!self.continues)
    }

    /// The packet that delivers this chunk to `consumer`.
    pub fn to_delivery(self, consumer: ConsumerId) -> DeliverChunk<&'a [u8]> {
        DeliverChunk::new(self.bytes, self.continues, consumer)
    }
}

impl<'a> From<SendChunk<&'a [u8]>> for Chunk<'a> {
    fn from(packet: SendChunk<&'a [u8]>) -> Self {
        let body_size = packet.message_body_size.try_into().ok();
        Self { bytes: packet.chunk, continues: packet.continues, compressed: None, body_size }
    }
}

impl<'a> From<DeliverChunk<&'a [u8]>> for Chunk<'a> {
    fn from(packet: DeliverChunk<&'a [u8]>) -> Self {
        Self { bytes: packet.chunk, continues: packet.continues, compressed: None, body_size: None }
    }
}

/// A large or compressed body can't be trusted. Discard what you have of it.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum LargeMessageError {
    /// The headers' properties are malformed.
    #[error(transparent)]
    Headers(#[from] ContentError),
    /// The chunks don't add up to the size that the peer gave.
    #[error("a large message was announced with {announced} bytes, but {received} came")]
    WrongSize {
        /// The size given.
        announced: u64,
        /// The bytes in the chunks so far.
        received: u64,
    },
    /// A chunk came after the last one.
    #[error("a chunk came after the end of its large message")]
    AfterEnd,
    /// The body is compressed, and this build can't inflate it.
    #[error("the body is compressed; enable the `compression` feature of artemis-core-codec")]
    CompressionDisabled,
    /// The body is not a whole zlib stream.
    #[error("the compressed body is corrupt or cut off")]
    Corrupt,
    /// The body inflates to more than the limit.
    #[error("the compressed body inflates to more than the limit of {limit} bytes")]
    TooLarge {
        /// The limit in force.
        limit: u64,
    },
}
