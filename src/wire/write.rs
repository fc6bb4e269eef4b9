//! The encoders' leaves. A length is the encoder run against a counter.

use alloc::vec::Vec;

use bytes::BufMut;

use super::Nullable;
use crate::Version;

/// Where an encoder writes.
pub trait Sink {
    fn put(&mut self, bytes: &[u8]);

    /// Writes a value of fixed size.
    #[inline]
    fn put_array<const N: usize>(&mut self, bytes: [u8; N]) {
        self.put(&bytes);
    }

    /// Writes a message body or chunk, which a vectored write leaves where it is.
    #[inline]
    fn put_body(&mut self, bytes: &[u8]) {
        self.put(bytes);
    }
}

impl Sink for Vec<u8> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

/// Writes into a caller's buffer, whose room has been checked.
#[derive(Debug)]
pub struct Buffer<'a, M>(pub &'a mut M);

impl<M: BufMut> Sink for Buffer<'_, M> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.0.put_slice(bytes);
    }
}

#[derive(Debug)]
pub struct Counter(usize);

impl Sink for Counter {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        // Only a 32-bit address space holds few enough bytes for a sum of slices to wrap.
        self.0 = match usize::BITS {
            64 => self.0.wrapping_add(bytes.len()),
            _ => self.0.saturating_add(bytes.len()),
        };
    }
}

/// How many bytes `write` produces.
#[inline]
pub fn measure(write: impl FnOnce(&mut Counter)) -> usize {
    let mut counter = Counter(0);
    write(&mut counter);
    counter.0
}

/// A value with one encoding at every version.
///
/// Writing can't fail: a length too large for its prefix makes the frame too large as well, and
/// that is checked before anything is written.
pub trait Write {
    fn write(&self, sink: &mut impl Sink);

    #[inline]
    fn write_tagged(&self, tag: i8, sink: &mut impl Sink) {
        tag.write(sink);
        self.write(sink);
    }

    /// What `write` passes to [`Sink::put_body`].
    #[inline]
    fn body(&self) -> Option<&[u8]> {
        None
    }
}

/// The counterpart of [`ParseRest`](super::ParseRest).
pub trait WriteRest {
    const DEPENDS_ON_VERSION: bool;

    fn write_rest(&self, version: Version, sink: &mut impl Sink);

    /// What `write_rest` passes to [`Sink::put_body`].
    #[inline]
    fn body(&self) -> Option<&[u8]> {
        None
    }
}

/// A value that older versions write as a smaller type.
pub trait Narrow {
    type Older: Write;

    /// `None` if the value doesn't fit.
    fn narrow(&self) -> Option<Self::Older>;
}

impl Narrow for i64 {
    type Older = i32;

    #[inline]
    fn narrow(&self) -> Option<i32> {
        i32::try_from(*self).ok()
    }
}

macro_rules! write_big_endian {
    ($($number:ty),*) => {$(
        impl Write for $number {
            #[inline]
            fn write(&self, sink: &mut impl Sink) {
                sink.put_array(self.to_be_bytes());
            }

            // In one piece, since each write checks the buffer's room.
            #[inline]
            fn write_tagged(&self, tag: i8, sink: &mut impl Sink) {
                let mut bytes = [tag as u8; 1 + size_of::<Self>()];
                bytes[1..].copy_from_slice(&self.to_be_bytes());
                sink.put_array(bytes);
            }
        }
    )*};
}

write_big_endian!(u8, i8, u16, i16, i32, i64, f32, f64);

impl Write for bool {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        (-i8::from(*self)).write(sink);
    }

    #[inline]
    fn write_tagged(&self, tag: i8, sink: &mut impl Sink) {
        (-i8::from(*self)).write_tagged(tag, sink);
    }
}

impl<T: Write + Nullable> Write for Option<T> {
    #[inline(always)]
    fn write(&self, sink: &mut impl Sink) {
        match self {
            Some(value) => value.write_tagged(T::PRESENT as i8, sink),
            None => 0u8.write(sink),
        }
    }
}

/// An i32 length, then the bytes.
impl Write for [u8] {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        write_length(self.len(), sink);
        sink.put(self);
    }
}

#[inline]
pub fn write_length(length: usize, sink: &mut impl Sink) {
    (length as i32).write(sink);
}
