use alloc::vec::Vec;
use core::fmt;

use bytes::Bytes;

use super::{JavaString, Secret, list::RawList};
use crate::{
    Problem, Storage, Version,
    storage::with_storage,
    wire::{Parse, Parsed, Parser, Sink, Write, fail, items, parse_as, write_length},
};

const VERSION: i16 = 1;
const MECHANISM: i16 = 2;
const AUTH_DATA: i16 = 3;

const BOOL: i8 = 0;
const STRING: i8 = 1;
const INT: i8 = 2;
const LONG: i8 = 3;
const BYTE: i8 = 4;
const BYTES: i8 = 5;

const HEADER_SIZE: usize = size_of::<i32>() + size_of::<u16>();
/// Artemis refuses more.
const MAX_ENTRIES: u16 = 10;

/// What peers from Artemis 2.57 on tell each other in [`Connect`](crate::packet::Connect) and its
/// reply: a version and, from the client, credentials.
///
/// On the wire: an i32 size that includes itself, a u16 count of at most 10, then entries of an i16
/// key, a type tag and a value. Unknown keys are kept, and never shown.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Handshake<B: Storage = Bytes>(RawList<B>);

struct Entry<'a> {
    key: i16,
    value: EntryValue<'a>,
}

enum EntryValue<'a> {
    Int(i32),
    String(JavaString<&'a [u8]>),
    Bytes(&'a [u8]),
    Other,
}

impl Handshake {
    /// Announces `version`.
    pub fn new(version: Version) -> Self {
        Self::default().with(VERSION, INT, &version)
    }

    /// Announces `version` and authenticates with SASL PLAIN.
    pub fn with_plain_credentials(version: Version, username: &str, password: &str) -> Self {
        let auth_data = ["", username, password].join("\0");
        Self::new(version).with(MECHANISM, STRING, &JavaString::from("PLAIN")).with(
            AUTH_DATA,
            BYTES,
            auth_data.as_bytes(),
        )
    }

    /// Lets `change` replace the version, and keeps every other entry.
    pub(crate) fn change_version(&mut self, mut change: impl FnMut(&mut Version)) {
        let (mut entries, mut rest) = (self.0.items.to_vec(), &self.0.items[..]);
        while let Ok((after, entry)) = Entry::parse(rest) {
            rest = after;
            if let Entry { key: VERSION, value: EntryValue::Int(announced) } = entry {
                let (mut version, end) = (Version(announced), entries.len() - rest.len());
                change(&mut version);
                entries[end - size_of::<i32>()..end].copy_from_slice(&version.0.to_be_bytes());
            }
        }
        self.0.items = entries.into();
    }

    fn with(self, key: i16, tag: i8, value: &(impl Write + ?Sized)) -> Self {
        let mut entries = Vec::from(self.0.items);
        key.write(&mut entries);
        value.write_tagged(tag, &mut entries);
        Self(RawList { count: self.0.count + 1, items: entries.into() })
    }
}

impl<B: Storage> Handshake<B> {
    fn last<'a, T>(&'a self, key: i16, pick: impl Fn(EntryValue<'a>) -> Option<T>) -> Option<T> {
        self.0.iter().filter(|entry: &Entry| entry.key == key).filter_map(|e| pick(e.value)).last()
    }

    /// The sender's own newest version.
    pub fn version(&self) -> Option<Version> {
        self.last(VERSION, |value| match value {
            EntryValue::Int(version) => Some(Version(version)),
            _ => None,
        })
    }

    /// The SASL mechanism. Artemis knows only `PLAIN`.
    pub fn mechanism(&self) -> Option<JavaString<&[u8]>> {
        self.last(MECHANISM, |value| match value {
            EntryValue::String(mechanism) => Some(mechanism),
            _ => None,
        })
    }

    /// The mechanism's data. For `PLAIN` that is a NUL, the user name, a NUL and the password, in
    /// UTF-8.
    pub fn auth_data(&self) -> Option<Secret<&[u8]>> {
        self.last(AUTH_DATA, |value| match value {
            EntryValue::Bytes(data) => Some(Secret::new(data)),
            _ => None,
        })
    }
}

with_storage!(Handshake, |this, store| Handshake(this.0.map(store)));

impl<B: Storage> fmt::Debug for Handshake<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handshake")
            .field("version", &self.version())
            .field("mechanism", &self.mechanism())
            .field("auth_data", &self.auth_data())
            .finish()
    }
}

#[cfg(feature = "serde")]
impl<B: Storage> serde::Serialize for Handshake<B> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;

        let mut handshake = serializer.serialize_struct("Handshake", 3)?;
        handshake.serialize_field("version", &self.version())?;
        handshake.serialize_field("mechanism", &self.mechanism())?;
        handshake.serialize_field("auth_data", &self.auth_data())?;
        handshake.end()
    }
}

impl<'a> Parse<'a> for Entry<'a> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        (i16::parse, EntryValue::parse).map(|(key, value)| Self { key, value }).parse(input)
    }
}

impl<'a> Parse<'a> for EntryValue<'a> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        match i8::parse(input)? {
            (rest, INT) => parse_as(rest, Self::Int),
            (rest, STRING) => parse_as(rest, Self::String),
            (rest, BYTES) => parse_as(rest, Self::Bytes),
            (rest, BOOL | BYTE) => parse_as(rest, |_: i8| Self::Other),
            (rest, LONG) => parse_as(rest, |_: i64| Self::Other),
            (_, tag) => fail(input, Problem::UnknownTag(tag)),
        }
    }
}

impl<'a> Parse<'a> for Handshake<&'a [u8]> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        let (at_count, size) = i32::parse(input)?;
        if size as usize > input.len() {
            return fail(input, Problem::PastEnd(size));
        }
        let (rest, count) = u16::parse(at_count)?;
        if count > MAX_ENTRIES {
            return fail(at_count, Problem::BadLength(count.into()));
        }
        let (rest, items) = items::<Entry>(rest, count.into())?;
        if size as usize != HEADER_SIZE + items.len() {
            return fail(input, Problem::BadLength(size));
        }
        Ok((rest, Self(RawList { count: count.into(), items })))
    }
}

impl<B: Storage> Write for Handshake<B> {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        let entries = self.0.items.as_ref();
        write_length(HEADER_SIZE + entries.len(), sink);
        (self.0.count as u16).write(sink);
        sink.put(entries);
    }
}
