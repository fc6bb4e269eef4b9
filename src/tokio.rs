//! A codec for [`tokio_util::codec`]'s `Framed`, `FramedRead` and `FramedWrite`.

use std::io;

use bytes::{Buf, BytesMut};
use thiserror::Error;
use tokio_util::codec::{Decoder, Encoder};

use crate::{
    ChannelId, Encode, EncodeError, Frame, FrameError, Framer, PREAMBLE, Storage, Version,
    channel::broker::Gate,
    credit::NegativeCredits,
    dispatch::{self, CreditHandler, DispatchError},
};

/// Reads [`Frame`]s, and writes frames or packets.
///
/// It yields frames rather than packets, because one frame can change the version that the next is
/// decoded at. The read buffer grows with the bytes received, never by a length that was promised.
///
/// To write a packet, give its channel and the connection's version with it.
///
/// ```
/// use artemis_core_codec::{ChannelId, PacketType, packet::Ping, tokio::FrameCodec};
/// use tokio_util::codec::{Decoder, Encoder};
///
/// let mut wire = bytes::BytesMut::new();
/// FrameCodec::client().encode((ChannelId::PING, None, Ping::new(60_000)), &mut wire)?;
/// assert!(wire.starts_with(b"ARTEMIS"));
///
/// let frame = FrameCodec::broker().decode(&mut wire)?.expect("one whole frame");
/// assert_eq!(frame.packet_type(), PacketType::PING);
/// # Ok::<(), artemis_core_codec::tokio::CodecError>(())
/// ```
#[derive(Clone, Debug)]
pub struct FrameCodec {
    framer: Framer,
    owes_preamble: bool,
}

/// Reading or writing through a [`FrameCodec`] failed.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum CodecError {
    /// The transport failed. Close the connection.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The stream can't be cut into frames any more. Close the connection.
    #[error(transparent)]
    Frame(#[from] FrameError),
    /// A packet can't be encoded. None of it was written.
    #[error(transparent)]
    Encode(#[from] EncodeError),
    /// A [`CreditCodec`] met a bad credit packet, and has passed over it.
    #[error(transparent)]
    Credit(#[from] DispatchError<NegativeCredits>),
}

impl FrameCodec {
    /// For the end that connects. It writes the [`PREAMBLE`] before its first frame.
    #[inline]
    pub const fn client() -> Self {
        Self { framer: Framer::new(), owes_preamble: true }
    }

    /// For the end that accepts. Its peer is a stranger at first, so frames are limited to 1 MiB
    /// until you [raise that](Self::set_max_frame_size) to [`Gate::max_frame_size`].
    ///
    /// A proxy has no gate. One that only forwards frames raises the limit to
    /// [`Framer::DEFAULT_MAX_FRAME_SIZE`]; `proxy::Proxy` cuts frames itself.
    pub fn broker() -> Self {
        Self { framer: Framer::new(), owes_preamble: false }
            .with_max_frame_size(Gate::UNAUTHENTICATED_MAX_FRAME_SIZE)
    }

    /// The same codec with another [limit](Self::set_max_frame_size).
    #[must_use]
    pub fn with_max_frame_size(mut self, size: usize) -> Self {
        self.set_max_frame_size(size);
        self
    }

    /// Refuses incoming frames of more than `size` bytes, from the next frame on.
    pub fn set_max_frame_size(&mut self, size: usize) {
        self.framer.set_max_frame_size(size);
    }

    /// A codec that gives grants and refusals to `handler`, and yields only the other frames.
    pub fn with_credit_handler<H>(self, handler: H) -> CreditCodec<H> {
        CreditCodec { frames: self, handler }
    }

    #[inline]
    fn open(&mut self, out: &mut BytesMut) {
        if core::mem::take(&mut self.owes_preamble) {
            out.extend_from_slice(PREAMBLE);
        }
    }
}

impl Decoder for FrameCodec {
    type Item = Frame;
    type Error = CodecError;

    #[inline]
    fn decode(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, CodecError> {
        Ok(self.framer.split_shared(input)?)
    }

    fn decode_eof(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, CodecError> {
        let frame = self.decode(input)?;
        if frame.is_none() {
            self.framer.finish(input)?;
        }
        Ok(frame)
    }
}

/// Forwards a frame as it is.
impl<B: Storage> Encoder<Frame<B>> for FrameCodec {
    type Error = CodecError;

    #[inline]
    fn encode(&mut self, frame: Frame<B>, out: &mut BytesMut) -> Result<(), CodecError> {
        self.open(out);
        out.extend_from_slice(frame.as_bytes());
        Ok(())
    }
}

/// Writes a packet to a channel, at a [`Version`] or `None`.
impl<V: Into<Option<Version>>, P: Encode> Encoder<(ChannelId, V, P)> for FrameCodec {
    type Error = CodecError;

    #[inline]
    fn encode(
        &mut self,
        (channel, version, packet): (ChannelId, V, P),
        out: &mut BytesMut,
    ) -> Result<(), CodecError> {
        self.open(out);
        Ok(packet.encode(channel, version, out)?)
    }
}

/// A client's [`FrameCodec`] that applies the broker's grants and refusals as it reads.
///
/// They are handled where they lie in the read buffer, in order with the other frames, which saves
/// the reference count that a yielded frame takes. A session with a confirmation window must count
/// these frames too, so it needs the plain codec.
///
/// ```
/// use artemis_core_codec::credit::{CreditSettings, Sessions};
/// use artemis_core_codec::packet::{CreditGrant, Ping};
/// use artemis_core_codec::{ChannelId, Encode, PacketType, SimpleString};
/// use artemis_core_codec::{credit::CreditManager, tokio::FrameCodec};
/// use tokio_util::codec::Decoder;
///
/// let (channel, orders) = (ChannelId(10), SimpleString::from("orders"));
/// let mut credits = CreditManager::new(CreditSettings::new());
/// let _producer = credits.producer(&orders)?;
/// let mut codec = FrameCodec::client().with_credit_handler(Sessions::new());
/// codec.handler.insert(channel, credits);
///
/// let mut wire = bytes::BytesMut::new();
/// CreditGrant::new(32_768, orders.clone()).encode(channel, None, &mut wire)?;
/// Ping::new(60_000).encode(ChannelId::PING, None, &mut wire)?;
///
/// assert_eq!(codec.decode(&mut wire)?.unwrap().packet_type(), PacketType::PING);
/// assert_eq!(codec.handler.get(channel).unwrap().snapshot(&orders).unwrap().balance, 32_768);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CreditCodec<H> {
    /// The codec for all other frames.
    pub frames: FrameCodec,
    /// Usually [`Sessions`](crate::credit::Sessions) of thread-safe managers, which wake their
    /// senders themselves.
    pub handler: H,
}

impl<H: CreditHandler<Error = NegativeCredits>> Decoder for CreditCodec<H> {
    type Item = Frame;
    type Error = CodecError;

    #[inline]
    fn decode(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, CodecError> {
        let (mut unread, mut outcome) = (&input[..], Ok(()));
        // A copy of the framer looks ahead, so that any other frame, or an error, stays unread.
        let (mut ahead, mut rest) = (self.frames.framer.clone(), unread);
        while let Ok(Some(frame)) = ahead.split(&mut rest) {
            let dispatched = dispatch::credits(frame, &mut self.handler);
            if matches!(dispatched, Ok(Some(_))) {
                break;
            }
            (self.frames.framer, unread) = (ahead.clone(), rest);
            if let Err(error) = dispatched {
                outcome = Err(error);
                break;
            }
        }
        input.advance(input.len() - unread.len());
        outcome?;
        self.frames.decode(input)
    }

    fn decode_eof(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, CodecError> {
        self.decode(input)?.map_or_else(|| self.frames.decode_eof(input), |frame| Ok(Some(frame)))
    }
}

impl<H, T> Encoder<T> for CreditCodec<H>
where
    FrameCodec: Encoder<T, Error = CodecError>,
{
    type Error = CodecError;

    #[inline]
    fn encode(&mut self, item: T, out: &mut BytesMut) -> Result<(), CodecError> {
        self.frames.encode(item, out)
    }
}
