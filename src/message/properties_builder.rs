use alloc::{string::String, vec::Vec};
use core::{fmt, hash::BuildHasher};

use super::{Properties, Value, value::STRING};
use crate::{
    ContentError, SimpleString, Storage,
    types::Text,
    wire::{Sink, Write},
};

/// The marker, and a count that is kept up to date.
const BLOCK_HEADER: [u8; 5] = [1, 0, 0, 0, 0];
/// Room for a usual set of properties, so that building one allocates once.
const USUAL_SIZE: usize = 512;
const USUAL_COUNT: usize = 16;

/// Writes [`Properties`] straight into their wire form. [`clear`](Self::clear) and reuse it, and
/// nothing is allocated.
#[derive(Clone, Default)]
pub struct PropertiesBuilder {
    /// Empty, or a well-formed block.
    block: Vec<u8>,
    /// A hash of each key, so that setting a new key needn't parse the others.
    key_hashes: Vec<u32>,
}

impl PropertiesBuilder {
    /// No properties yet.
    #[inline]
    pub const fn new() -> Self {
        Self { block: Vec::new(), key_hashes: Vec::new() }
    }

    /// Sets `key`, replacing any value that it had.
    #[inline]
    pub fn set(&mut self, key: impl Text, value: impl PropertyValue) -> &mut Self {
        let start = self.open_entry();
        let mut hash = hash_key(append_text(&key, &mut self.block));
        if self.key_hashes.contains(&hash) {
            self.block.truncate(start);
            self.remove(&key).open_entry();
            hash = hash_key(append_text(&key, &mut self.block));
        }
        value.append_value(&mut self.block);
        self.close_entry(hash);
        self
    }

    /// Removes `key`, if it is there.
    pub fn remove(&mut self, key: impl Text) -> &mut Self {
        let is_other = |other: &[u8]| !key.equals_utf16le(other);
        // Our own block is always well formed.
        if let Ok(others) = Self::copy_of(self.build(), is_other) {
            *self = others;
        }
        self
    }

    /// Removes every property, and keeps the memory.
    #[inline]
    pub fn clear(&mut self) -> &mut Self {
        self.block.clear();
        self.key_hashes.clear();
        self
    }

    /// The properties so far.
    #[inline]
    pub fn build(&self) -> Properties<&[u8]> {
        Properties(&self.block)
    }

    pub(super) fn copy_of(
        properties: Properties<&[u8]>,
        keep: impl Fn(&[u8]) -> bool,
    ) -> Result<Self, ContentError> {
        let mut copy = Self::new();
        copy.copy_from(properties, keep)?;
        Ok(copy)
    }

    /// Replaces the properties with those whose key passes `keep`, and reuses the memory.
    pub(crate) fn copy_from(
        &mut self,
        properties: Properties<&[u8]>,
        keep: impl Fn(&[u8]) -> bool,
    ) -> Result<(), ContentError> {
        self.clear();
        properties.for_each(|(key, _), entry| {
            if keep(key.as_bytes()) {
                self.open_entry();
                self.block.put(entry);
                self.close_entry(hash_key(key.as_bytes()));
            }
        })
    }

    /// Where the next entry starts.
    #[inline]
    fn open_entry(&mut self) -> usize {
        if self.block.is_empty() {
            self.block.reserve(USUAL_SIZE);
            self.key_hashes.reserve(USUAL_COUNT);
            self.block.put_array(BLOCK_HEADER);
        }
        self.block.len()
    }

    #[inline]
    fn close_entry(&mut self, key_hash: u32) {
        self.key_hashes.push(key_hash);
        let count = self.key_hashes.len() as i32;
        self.block[1..BLOCK_HEADER.len()].copy_from_slice(&count.to_be_bytes());
    }
}

impl fmt::Debug for PropertiesBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.build().fmt(f)
    }
}

#[inline]
fn hash_key(key: &[u8]) -> u32 {
    foldhash::fast::FixedState::default().hash_one(key) as u32
}

/// Appends `text` as a `SimpleString`, and returns its bytes.
#[inline]
pub(super) fn append_text<'a>(text: &(impl Text + ?Sized), out: &'a mut Vec<u8>) -> &'a [u8] {
    let start = out.len();
    0i32.write(out);
    text.append_utf16le(out);
    let (prefix, bytes) = out[start..].split_at_mut(size_of::<i32>());
    prefix.copy_from_slice(&(bytes.len() as i32).to_be_bytes());
    bytes
}

/// What a property can be set to: `bool`, `i8` to `i64`, `f32`, `f64`, `&[u8]`, `&str`, `String`,
/// a [`SimpleString`] or a [`Value`].
pub trait PropertyValue: sealed::Append {}

impl<T: sealed::Append> PropertyValue for T {}

mod sealed {
    use super::*;

    pub trait Append {
        fn append_value(self, out: &mut Vec<u8>);
    }

    macro_rules! as_values {
        ($($name:ty),*) => {$(
            impl Append for $name {
                #[inline]
                fn append_value(self, out: &mut Vec<u8>) {
                    <Value>::from(self).write(out);
                }
            }
        )*};
    }

    macro_rules! as_strings {
        ($([$($generics:tt)*] $name:ty),*) => {$(
            impl<$($generics)*> Append for $name {
                #[inline]
                fn append_value(self, out: &mut Vec<u8>) {
                    STRING.write(out);
                    append_text(&self, out);
                }
            }
        )*};
    }

    as_values!(bool, i8, i16, i32, i64, f32, f64, &[u8], Value<'_>);
    as_strings!([] String, [B: Storage] SimpleString<B>, [T: Text + ?Sized] &T);
}
