use core::fmt;

use bytes::Bytes;

use super::{PropertiesBuilder, Value};
use crate::{
    ContentError, SimpleString, Storage,
    storage::with_storage,
    types::Text,
    wire::{Fault, Finish, Parse, Parsed, Reader, Sink, Write, count},
};

/// A message's properties, or a map body, still in wire form.
///
/// That form is a zero byte if there are none. Otherwise it is 1, an i32 count, then for each a
/// [`SimpleString`] key and a tagged [`Value`]. Equality compares those bytes, so order matters.
///
/// ```
/// use artemis_core_codec::message::{PropertiesBuilder, Value};
///
/// let mut builder = PropertiesBuilder::new();
/// let properties = builder.set("region", "eu").set("attempt", 2).build();
/// assert_eq!(properties.get("attempt")?, Some(Value::Int(2)));
/// assert_eq!(properties.get("colour")?, None);
/// # Ok::<(), artemis_core_codec::ContentError>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[doc(alias = "TypedProperties")]
pub struct Properties<B: Storage = Bytes>(
    /// From the marker on, spare bytes included. Empty stands for a lone zero.
    pub(super) B,
);

pub(super) type Entry<'a> = (SimpleString<&'a [u8]>, Value<'a>);

/// The marker and count that open a block.
struct Count(usize);

impl Parse<'_> for Count {
    #[inline]
    fn parse(input: &[u8]) -> Parsed<'_, Self> {
        match input {
            [] | [0, ..] => Ok((input, Self(0))),
            [_, rest @ ..] => count(rest).map(|(rest, count)| (rest, Self(count))),
        }
    }
}

// Out of line, each entry would come back through memory.
#[inline(always)]
pub(super) fn read_entry<'a>(reader: &mut Reader<'a>) -> Result<Entry<'a>, Fault> {
    let key = reader.read()?;
    let value;
    (reader.rest, value) = Value::parse(reader.rest).finish()?;
    Ok((key, value))
}

/// A walk through a block. It notices only that an entry is malformed, and finds out how afterwards.
struct Entries<'a, F> {
    all: Properties<&'a [u8]>,
    rest: &'a [u8],
    left: usize,
    wanted: F,
}

impl<'a, F: Fn(SimpleString<&[u8]>) -> bool> Iterator for Entries<'a, F> {
    type Item = Result<Entry<'a>, ContentError>;

    // Out of line, each entry would come back through memory.
    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            self.left = self.left.checked_sub(1)?;
            let Ok((value, key)) = SimpleString::parse(self.rest) else { break };
            if (self.wanted)(key) {
                let Ok((rest, value)) = <Value>::parse(value) else { break };
                self.rest = rest;
                return Some(Ok((key, value)));
            }
            let Ok((rest, _)) = <Value>::parse(value) else { break };
            self.rest = rest;
        }
        self.left = 0;
        Some(Err(first_error(self.all)))
    }
}

#[cold]
fn first_error(malformed: Properties<&[u8]>) -> ContentError {
    malformed.for_each(|_, _| {}).expect_err("the same parsers have just failed on it")
}

impl<B: Storage> Properties<B> {
    /// The value of `key`, found without allocating. If the key repeats the last one wins, as in Java.
    ///
    /// # Errors
    /// If any of the properties is malformed.
    #[inline]
    pub fn get(&self, key: impl Text) -> Result<Option<Value<'_>>, ContentError> {
        let mut found = None;
        for entry in self.select(|candidate| key.equals_utf16le(candidate.as_bytes())) {
            found = Some(entry?.1);
        }
        Ok(found)
    }

    /// The keys and values, in wire order. A malformed one is an error, and the last item.
    #[inline]
    pub fn iter(
        &self,
    ) -> impl Iterator<Item = Result<(SimpleString<&[u8]>, Value<'_>), ContentError>> {
        self.select(|_| true)
    }

    /// As [`iter`](Self::iter), for the keys that are `wanted`. The others' values are only checked.
    #[inline]
    pub(crate) fn select(
        &self,
        wanted: impl Fn(SimpleString<&[u8]>) -> bool,
    ) -> impl Iterator<Item = Result<Entry<'_>, ContentError>> {
        // A count that is malformed reads as one entry that is.
        let (rest, Count(left)) = Count::parse(self.0.as_ref()).unwrap_or((&[], Count(1)));
        Entries { all: self.borrowed(), rest, left, wanted }
    }

    /// A copy to change.
    ///
    /// # Errors
    /// If any of the properties is malformed.
    pub fn to_builder(&self) -> Result<PropertiesBuilder, ContentError> {
        let mut builder = PropertiesBuilder::new();
        builder.copy_from(self.borrowed())?;
        Ok(builder)
    }

    /// Calls `visit` with each entry and its bytes.
    #[inline]
    pub(super) fn for_each<'a>(
        &'a self,
        mut visit: impl FnMut(Entry<'a>, &'a [u8]),
    ) -> Result<(), ContentError> {
        let mut reader = Reader { rest: self.0.as_ref() };
        let Count(count) = reader.read().map_err(|fault| self.locate(fault))?;
        for _ in 0..count {
            let start = reader.rest;
            let entry = read_entry(&mut reader).map_err(|fault| self.locate(fault))?;
            visit(entry, crate::wire::consumed(start, reader.rest));
        }
        Ok(())
    }

    #[inline]
    fn locate(&self, fault: Fault) -> ContentError {
        fault.in_content("properties", self.0.as_ref())
    }

    /// Every entry, with a malformed one as a last entry that holds the error.
    fn shown(&self) -> impl Iterator<Item = (Shown<SimpleString<&[u8]>>, Shown<Value<'_>>)> {
        self.iter().map(|entry| match entry {
            Ok((key, value)) => (Shown::Value(key), Shown::Value(value)),
            Err(error) => {
                (Shown::Text("<malformed>".into()), Shown::Text(alloc::format!("{error}")))
            }
        })
    }
}

#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(untagged))]
enum Shown<T> {
    Value(T),
    Text(alloc::string::String),
}

impl<T: fmt::Debug> fmt::Debug for Shown<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(value) => value.fmt(f),
            Self::Text(text) => f.write_str(text),
        }
    }
}

with_storage!(Properties, |this, store| Properties(store(this.0.as_ref())));

impl<B: Storage> fmt::Debug for Properties<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.shown()).finish()
    }
}

/// As a map. A malformed property ends it, with the error under the key `<malformed>`.
#[cfg(feature = "serde")]
impl<B: Storage> serde::Serialize for Properties<B> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.shown())
    }
}

/// Properties come last wherever they appear, so they take all that is left, unread.
impl<'a> Parse<'a> for Properties<&'a [u8]> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        u8::parse(input)?;
        Ok((&[], Self(if input == [0] { &[] } else { input })))
    }
}

impl<B: Storage> Write for Properties<B> {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        match self.0.as_ref() {
            [] => 0u8.write(sink),
            block => sink.put(block),
        }
    }
}
