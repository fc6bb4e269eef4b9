//! Values that `Debug` and `Serialize` don't show.

use core::{fmt, ops::Deref};

use bytes::Bytes;

use crate::{
    MapStorage, Storage,
    storage::with_storage,
    wire::{Nullable, Parse, Parsed, Sink, Write, parse_as, write_length},
};

const HIDDEN: &str = "<hidden>";

/// A password or token. `Debug` and `Serialize` show `<hidden>`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Secret<T>(T);

impl<T> Secret<T> {
    /// Hides `value`.
    pub const fn new(value: T) -> Self {
        Self(value)
    }

    /// The value, for checking or sending; not for logs.
    pub const fn expose(&self) -> &T {
        &self.0
    }
}

impl From<&str> for Secret<super::JavaString> {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl<T> fmt::Debug for Secret<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

#[cfg(feature = "serde")]
impl<T> serde::Serialize for Secret<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(HIDDEN)
    }
}

impl<T: MapStorage> MapStorage for Secret<T> {
    type With<C: Storage> = Secret<T::With<C>>;

    #[inline]
    fn map_storage<'a, C: Storage>(
        &'a self,
        store: impl Fn(&'a [u8]) -> C + Copy,
    ) -> Self::With<C> {
        Secret(self.0.map_storage(store))
    }
}

impl<T: Nullable> Nullable for Secret<T> {
    const PRESENT: u8 = T::PRESENT;
}

impl<'a, T: Parse<'a>> Parse<'a> for Secret<T> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        parse_as(input, Self)
    }
}

impl<T: Write> Write for Secret<T> {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        self.0.write(sink);
    }
}

/// A message body, a chunk of one, or replicated data. `Debug` and `Serialize` show only its length.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Payload<B: Storage = Bytes>(pub B);

with_storage!(Payload, |this, store| Payload(store(this)));

impl<B: Storage> Deref for Payload<B> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.0.as_ref()
    }
}

impl<B: Storage> fmt::Debug for Payload<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} bytes>", self.len())
    }
}

/// As `{"length": 1024}`.
#[cfg(feature = "serde")]
impl<B: Storage> serde::Serialize for Payload<B> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("length", self.len())])
    }
}

impl<'a> Parse<'a> for Payload<&'a [u8]> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        parse_as(input, Self)
    }
}

impl<B: Storage> Write for Payload<B> {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        write_length(self.len(), sink);
        sink.put_body(self);
    }

    #[inline]
    fn body(&self) -> Option<&[u8]> {
        Some(self)
    }
}

/// How a decoded packet ended, kept so that it encodes to the same bytes.
///
/// An older peer stops before the last groups of fields; those read as their defaults, and are left
/// out again unless you set one. A newer peer adds bytes that this crate doesn't know. They may be
/// credentials, so `Debug` shows only their length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Trailing<B: Storage = Bytes> {
    /// How many tail groups came.
    pub(crate) groups: u8,
    pub(crate) unknown: Payload<B>,
}

impl<B: Storage> Trailing<B> {
    pub(crate) const ALL_GROUPS: u8 = u8::MAX;

    /// The bytes after the last known field.
    #[inline]
    pub fn unknown_bytes(&self) -> &[u8] {
        &self.unknown
    }
}

/// Every known field and nothing more, as current Artemis writes a packet.
impl<B: Storage> Default for Trailing<B> {
    #[inline]
    fn default() -> Self {
        Self { groups: Self::ALL_GROUPS, unknown: Payload::default() }
    }
}

with_storage!(Trailing, |this, store| Trailing {
    groups: this.groups,
    unknown: this.unknown.map_storage(store),
});
