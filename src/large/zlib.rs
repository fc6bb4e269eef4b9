//! A compressed body is one zlib stream, cut into chunks afterwards.

use alloc::{borrow::Cow, vec::Vec};
use core::fmt;

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};

use super::LargeMessageError;
use crate::{Storage, message::Message};

/// The most that one step of inflating yields.
const PIECE_SIZE: usize = 64 << 10;

pub(super) const DEFAULT_LEVEL: u32 = 6;

/// The body of an ordinary message, inflated if it is compressed. Java sends a compressed body that
/// fits one chunk as an ordinary message.
///
/// # Errors
/// If the properties are malformed, or the body is corrupt or inflates to more than `limit` bytes.
pub fn inflate<B: Storage>(
    message: &Message<B>,
    limit: usize,
) -> Result<Cow<'_, [u8]>, LargeMessageError> {
    let mut input = &*message.body;
    if !message.headers.is_compressed()? {
        return Ok(input.into());
    }
    let mut inflater = Inflater::new(limit as u64);
    let mut body = Vec::new();
    while let piece @ [_, ..] = inflater.next_piece(&mut input, true)? {
        body.extend_from_slice(piece);
    }
    Ok(body.into())
}

/// A body that is whole in memory, compressed at a zlib level from 1 to 9. Mark its message with
/// [`LARGE_COMPRESSED`](crate::message::keys::LARGE_COMPRESSED) and
/// [`LARGE_SIZE`](crate::message::keys::LARGE_SIZE).
pub fn deflate(mut body: &[u8], level: u32) -> Vec<u8> {
    let (mut deflater, mut compressed) = (Deflater::new(PIECE_SIZE, level), Vec::new());
    while let Some((piece, last)) = deflater.next_chunk(&mut body, true) {
        compressed.extend_from_slice(piece);
        if last {
            break;
        }
    }
    compressed
}

pub(super) struct Inflater {
    pub(super) limit: u64,
    stream: Decompress,
    piece: Vec<u8>,
    ended: bool,
}

impl Inflater {
    pub(super) fn new(limit: u64) -> Self {
        Self {
            limit,
            stream: Decompress::new(true),
            piece: Vec::with_capacity(PIECE_SIZE),
            ended: false,
        }
    }

    /// Empty once `input` is used up.
    pub(super) fn next_piece(
        &mut self,
        input: &mut &[u8],
        at_end: bool,
    ) -> Result<&[u8], LargeMessageError> {
        self.piece.clear();
        while !self.ended && self.piece.is_empty() {
            let before = self.stream.total_in();
            let status = self.stream.decompress_vec(input, &mut self.piece, FlushDecompress::None);
            self.ended = status.or(Err(LargeMessageError::Corrupt))? == Status::StreamEnd;
            let taken = (self.stream.total_in() - before) as usize;
            *input = &input[taken..];
            if taken == 0 {
                break;
            }
        }
        if self.stream.total_out() > self.limit {
            return Err(LargeMessageError::TooLarge { limit: self.limit });
        }
        if self.ended {
            // As in Java, bytes after the end of the stream are ignored.
            *input = &[];
        } else if self.piece.is_empty() && at_end {
            return Err(LargeMessageError::Corrupt);
        }
        Ok(&self.piece)
    }
}

pub(super) struct Deflater {
    stream: Compress,
    chunk: Vec<u8>,
    filled: usize,
}

impl Deflater {
    pub(super) fn new(chunk_size: usize, level: u32) -> Self {
        let stream = Compress::new(Compression::new(level.min(9)), true);
        Self { stream, chunk: alloc::vec![0; chunk_size], filled: 0 }
    }

    /// A full chunk or the last one, and whether it is the last. `None` once `input` is used up.
    pub(super) fn next_chunk(&mut self, input: &mut &[u8], at_end: bool) -> Option<(&[u8], bool)> {
        let flush = if at_end { FlushCompress::Finish } else { FlushCompress::None };
        while at_end || !input.is_empty() {
            let before = (self.stream.total_in(), self.stream.total_out());
            // Compressing fails only if `at_end` is taken back.
            let status = self.stream.compress(input, &mut self.chunk[self.filled..], flush).ok()?;
            *input = &input[(self.stream.total_in() - before.0) as usize..];
            self.filled += (self.stream.total_out() - before.1) as usize;

            let last = status == Status::StreamEnd;
            if last || self.filled == self.chunk.len() {
                return Some((&self.chunk[..core::mem::take(&mut self.filled)], last));
            }
        }
        None
    }
}

// By hand, since the buffers hold message bodies.
impl fmt::Debug for Inflater {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inflater").field("limit", &self.limit).finish_non_exhaustive()
    }
}

impl fmt::Debug for Deflater {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deflater").finish_non_exhaustive()
    }
}
