//! How primitives are read and written. A field's Rust type chooses its encoding.
//!
//! The items are `pub` only so that sealed public traits can mention them.

mod read;
mod write;

pub use read::*;
pub use write::*;

/// A type that can be null on the wire: a zero byte, or a marker and then the value.
pub trait Nullable {
    /// Artemis writes 1 before strings and `FF` before other values. Any non-zero byte is read.
    const PRESENT: u8 = 0xFF;
}

impl Nullable for bool {}
impl Nullable for i32 {}
impl Nullable for i64 {}

/// Gives newtypes the encoding of their only field.
macro_rules! transparent {
    ($($name:path),*) => {$(
        impl<'a> $crate::wire::Parse<'a> for $name {
            #[inline]
            fn parse(input: &'a [u8]) -> $crate::wire::Parsed<'a, Self> {
                $crate::wire::parse_as(input, Self)
            }
        }

        impl $crate::wire::Write for $name {
            #[inline]
            fn write(&self, sink: &mut impl $crate::wire::Sink) {
                $crate::wire::Write::write(&self.0, sink);
            }
        }
    )*};
}

transparent!(crate::Version);

pub(crate) use transparent;
