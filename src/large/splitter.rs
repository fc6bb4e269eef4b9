use core::num::NonZeroUsize;

use super::Chunk;
#[cfg(feature = "compression")]
use super::zlib::{DEFAULT_LEVEL, Deflater};
use crate::types::Payload;

/// Cuts one body into [`Chunk`]s as it is read, without copying it.
#[derive(Debug)]
pub struct Splitter {
    chunk_size: NonZeroUsize,
    taken: u64,
    finished: bool,
    #[cfg(feature = "compression")]
    deflater: Option<Deflater>,
}

impl Splitter {
    /// Java's chunk size, and the body size above which it sends a message as a large one.
    pub const DEFAULT_CHUNK_SIZE: NonZeroUsize = NonZeroUsize::new(100 << 10).unwrap();

    /// A splitter whose chunks hold at most `chunk_size` bytes.
    pub fn new(chunk_size: NonZeroUsize) -> Self {
        Self {
            chunk_size,
            taken: 0,
            finished: false,
            #[cfg(feature = "compression")]
            deflater: None,
        }
    }

    /// A splitter that also compresses the body, and says so in the message's `properties`.
    #[cfg(feature = "compression")]
    pub fn compressing(
        chunk_size: NonZeroUsize,
        properties: &mut crate::message::PropertiesBuilder,
    ) -> Self {
        properties.set(crate::message::keys::LARGE_COMPRESSED, true);
        Self {
            deflater: Some(Deflater::new(chunk_size.get(), DEFAULT_LEVEL)),
            ..Self::new(chunk_size)
        }
    }

    /// The same splitter, compressing at a zlib level from 1, the fastest, to 9, the smallest.
    #[cfg(feature = "compression")]
    #[must_use]
    pub fn with_compression(self, level: u32) -> Self {
        Self { deflater: Some(Deflater::new(self.chunk_size.get(), level)), ..self }
    }

    /// Takes the next chunk off `input`. Call it until it returns `None`, then read more of the body.
    ///
    /// `at_end` says that nothing follows `input`; only then does the last chunk come. After that
    /// chunk, nothing more is taken.
    pub fn next_chunk<'a, 'input: 'a>(
        &'a mut self,
        input: &mut &'input [u8],
        at_end: bool,
    ) -> Option<Chunk<'a>> {
        if self.finished {
            return None;
        }
        let before = input.len();
        #[cfg(feature = "compression")]
        let compressed = self.deflater.is_some();
        #[cfg(not(feature = "compression"))]
        let compressed = false;
        #[cfg(feature = "compression")]
        let cut = match &mut self.deflater {
            Some(deflater) => deflater.next_chunk(input, at_end),
            None => cut(input, at_end, self.chunk_size),
        };
        #[cfg(not(feature = "compression"))]
        let cut = cut(input, at_end, self.chunk_size);
        self.taken += (before - input.len()) as u64;

        let (bytes, last) = cut?;
        self.finished = last;
        Some(Chunk {
            bytes: Payload(bytes),
            continues: !last,
            compressed: Some(compressed),
            body_size: last.then_some(self.taken),
        })
    }
}

impl Default for Splitter {
    fn default() -> Self {
        Self::new(Self::DEFAULT_CHUNK_SIZE)
    }
}

/// The next chunk's bytes, and whether it is the last.
fn cut<'a>(input: &mut &'a [u8], at_end: bool, size: NonZeroUsize) -> Option<(&'a [u8], bool)> {
    let bytes = input.split_off(..size.get().min(input.len()))?;
    (at_end || !bytes.is_empty()).then_some((bytes, at_end && input.is_empty()))
}
