use bytes::{Buf, Bytes, BytesMut};

use super::{Frame, HEADER_SIZE, MAX_SIZE, PREAMBLE, PREFIX_SIZE, foreign};
use crate::FrameError;

/// Cuts one direction of a connection into frames, however the bytes were split or joined.
///
/// It holds no bytes: what it hasn't taken stays in your buffer, and it never reserves room for a
/// frame that has only been promised. A [`PREAMBLE`] at the start of the stream is skipped.
///
/// ```
/// use artemis_core_codec::{Framer, PacketType};
///
/// let mut input: &[u8] = b"ARTEMIS\0\0\0\x09\x43\0\0\0\0\0\0\0\x0a\0\0";
/// let mut framer = Framer::new();
/// let frame = framer.split(&mut input)?.expect("one whole frame");
/// assert_eq!(frame.packet_type(), PacketType::SESS_START);
///
/// assert_eq!(framer.split(&mut input)?, None); // read more, and call again
/// assert!(framer.finish(input).is_err()); // or, at the end of the stream, report the cut
/// # Ok::<(), artemis_core_codec::FrameError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Framer {
    max_frame_size: usize,
    position: u64,
}

impl Framer {
    /// The limit unless you set another: 128 MiB.
    pub const DEFAULT_MAX_FRAME_SIZE: usize = 128 << 20;

    /// A framer at the start of a stream.
    #[inline]
    pub const fn new() -> Self {
        Self { max_frame_size: Self::DEFAULT_MAX_FRAME_SIZE, position: 0 }
    }

    /// The same framer with another [limit](Self::set_max_frame_size).
    #[must_use]
    pub fn with_max_frame_size(mut self, size: usize) -> Self {
        self.set_max_frame_size(size);
        self
    }

    /// Refuses frames of more than `size` bytes, prefix included, from their first four bytes.
    /// No frame can be larger than 2 GiB.
    pub fn set_max_frame_size(&mut self, size: usize) {
        self.max_frame_size = size.min(MAX_SIZE);
    }

    /// How many bytes of the stream have been taken, which is where the next frame starts.
    #[inline]
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Takes the next frame off `input`, or returns `None` until all of it is there.
    ///
    /// # Errors
    /// If the length prefix is impossible or over the limit, or the peer speaks another protocol.
    /// Nothing more is taken, so the error repeats.
    #[inline]
    pub fn split<'a>(
        &mut self,
        input: &mut &'a [u8],
    ) -> Result<Option<Frame<&'a [u8]>>, FrameError> {
        if self.position == 0 {
            match opening(input)? {
                Some(preamble) => self.take(input, preamble),
                None => return Ok(None),
            };
        }
        let Some(&prefix) = input.first_chunk() else { return Ok(None) };
        let size = u64::from(u32::from_be_bytes(prefix)) + PREFIX_SIZE as u64;
        if size < HEADER_SIZE as u64 || size > self.max_frame_size as u64 {
            return Err(refusal(self.position, i32::from_be_bytes(prefix), self.max_frame_size));
        }
        Ok((input.len() >= size as usize).then(|| Frame(self.take(input, size as usize))))
    }

    /// As [`split`](Self::split), but the frame shares `input`'s memory and can outlive the call.
    ///
    /// # Errors
    /// As [`split`](Self::split).
    #[inline]
    pub fn split_shared(
        &mut self,
        input: &mut BytesMut,
    ) -> Result<Option<Frame<Bytes>>, FrameError> {
        let mut rest = &input[..];
        let size = self.split(&mut rest).map(|frame| frame.map(|frame| frame.size()));
        let preamble = input.len() - rest.len() - size.ok().flatten().unwrap_or(0);
        input.advance(preamble);
        Ok(size?.map(|size| Frame(input.split_to(size).freeze())))
    }

    /// Checks, at the end of the stream, that no part of a frame is left in `unread`.
    ///
    /// # Errors
    /// [`FrameError::CutOff`] if there is.
    pub fn finish(&self, unread: &[u8]) -> Result<(), FrameError> {
        match unread.len() {
            0 => Ok(()),
            received => Err(FrameError::CutOff { offset: self.position, received }),
        }
    }

    #[inline]
    fn take<'a>(&mut self, input: &mut &'a [u8], size: usize) -> &'a [u8] {
        let taken;
        (taken, *input) = input.split_at(size);
        self.position += size as u64;
        taken
    }
}

impl Default for Framer {
    fn default() -> Self {
        Self::new()
    }
}

/// The size of the preamble that `start` opens with, or `None` if it is too early to say.
#[cold]
fn opening(start: &[u8]) -> Result<Option<usize>, FrameError> {
    if start.starts_with(PREAMBLE) {
        Ok(Some(PREAMBLE.len()))
    } else if PREAMBLE.starts_with(start) {
        Ok(None)
    } else {
        foreign::recognise(start).map_or(Ok(Some(0)), |protocol| Err(FrameError::Foreign(protocol)))
    }
}

#[cold]
#[inline]
fn refusal(offset: u64, length: i32, limit: usize) -> FrameError {
    match u64::try_from(length).map(|length| length + PREFIX_SIZE as u64) {
        Ok(size) if size >= HEADER_SIZE as u64 => FrameError::TooLarge { offset, size, limit },
        _ => FrameError::BadLength { offset, length },
    }
}
