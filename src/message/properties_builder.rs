use alloc::{string::String, vec::Vec};
use core::fmt;

use super::{Properties, Value, properties::read_entry, seen_keys::SeenKeys, value::STRING};
use crate::{
    ContentError, SimpleString, Storage,
    types::Text,
    wire::{Reader, Sink, Write},
};

/// The marker and the count.
const HEADER_SIZE: usize = 5;
/// Room for a usual set of properties, so that building one allocates once.
const USUAL_SIZE: usize = 512;

/// Writes [`Properties`] straight into their wire form. Reuse it, and nothing is allocated.
#[derive(Clone, Default)]
pub struct PropertiesBuilder {
    /// Empty, or a well-formed block.
    block: Vec<u8>,
    count: usize,
    seen: SeenKeys,
}

impl PropertiesBuilder {
    /// No properties yet.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets `key`, replacing any value that it had.
    #[inline]
    pub fn set(&mut self, key: impl Text, value: impl PropertyValue) -> &mut Self {
        let start = self.open_entry();
        append_text(&key, &mut self.block);
        let (others, new) = self.block.split_at(start);
        if self.seen.insert(&new[size_of::<i32>()..], self.count, Properties(others)) {
            self.cut_out(&key);
        }
        value.append_value(&mut self.block);
        self.set_count(self.count + 1);
        self
    }

    /// Removes `key`, if it is there.
    pub fn remove(&mut self, key: impl Text) -> &mut Self {
        self.cut_out(&key);
        self.seen.forget_hashes();
        if self.count == 0 { self.clear() } else { self }
    }

    /// Removes every property, and keeps the memory.
    #[inline]
    pub fn clear(&mut self) -> &mut Self {
        self.block.clear();
        self.count = 0;
        self.seen.clear();
        self
    }

    /// The value of `key`.
    pub fn get(&self, key: impl Text) -> Option<Value<'_>> {
        let (mut reader, mut found) = (Reader { rest: self.block.get(HEADER_SIZE..)? }, None);
        for _ in 0..self.count {
            let (other, value) = read_entry(&mut reader).ok()?;
            found = key.equals_utf16le(other.as_bytes()).then_some(value).or(found);
        }
        found
    }

    /// The properties so far.
    #[inline]
    pub fn build(&self) -> Properties<&[u8]> {
        Properties(&self.block)
    }

    /// Replaces the properties with a copy of these, and keeps the memory.
    ///
    /// # Errors
    /// If any of them is malformed. The builder is then empty.
    pub fn copy_from(&mut self, properties: Properties<&[u8]>) -> Result<(), ContentError> {
        self.clear().seen.forget_hashes();
        let (mut count, mut size) = (0, 0);
        properties.for_each(|(key, _), entry| {
            self.seen.note(key.as_bytes());
            (count, size) = (count + 1, size + entry.len());
        })?;
        if count > 0 {
            self.open_entry();
            self.block.put(&properties.0[HEADER_SIZE..][..size]);
            self.set_count(count);
        }
        Ok(())
    }

    /// Where the next entry starts.
    #[inline]
    fn open_entry(&mut self) -> usize {
        if self.block.is_empty() {
            if self.block.capacity() == 0 {
                // Quicker than growing from nothing.
                self.block = Vec::with_capacity(USUAL_SIZE);
            }
            self.block.put_array::<HEADER_SIZE>([1, 0, 0, 0, 0]);
        }
        self.block.len()
    }

    #[inline]
    fn set_count(&mut self, count: usize) {
        self.count = count;
        self.block[1..HEADER_SIZE].copy_from_slice(&(count as i32).to_be_bytes());
    }

    /// Closes the block up over each counted entry that has `key`. A peer's block may repeat it.
    #[inline(never)]
    fn cut_out(&mut self, key: &impl Text) {
        let (mut read, mut kept) = (HEADER_SIZE, HEADER_SIZE);
        for _ in 0..self.count {
            let mut reader = Reader { rest: &self.block[read..] };
            let found = read_entry(&mut reader)
                .is_ok_and(|(other, _)| key.equals_utf16le(other.as_bytes()));
            let end = self.block.len() - reader.rest.len();
            if found {
                self.set_count(self.count - 1);
            } else {
                if kept != read {
                    self.block.copy_within(read..end, kept);
                }
                kept += end - read;
            }
            read = end;
        }
        if kept != read {
            self.block.drain(kept..read);
        }
    }
}

impl fmt::Debug for PropertiesBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.build().fmt(f)
    }
}

/// Appends `text` as a `SimpleString`.
#[inline]
pub(super) fn append_text(text: &(impl Text + ?Sized), out: &mut Vec<u8>) {
    let start = out.len();
    0i32.write(out);
    text.append_utf16le(out);
    let (prefix, bytes) = out[start..].split_at_mut(size_of::<i32>());
    prefix.copy_from_slice(&(bytes.len() as i32).to_be_bytes());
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
