use alloc::{string::String, vec::Vec};
use core::{
    borrow::Borrow,
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    str::Utf8Error,
};

use bytes::Bytes;

use super::{
    text::{self, text_traits},
    utf16,
};
use crate::{
    InvalidText, Storage,
    storage::with_storage,
    wire::{Nullable, Parse, Parsed, Sink, Write, parse_as},
};

/// Artemis's string for addresses, queue names and properties: little-endian UTF-16.
///
/// On the wire it is an i32 count of bytes, then those bytes; `Option<SimpleString>` is the nullable
/// form. As in Java, the bytes are never checked: lone surrogates and an odd last byte pass through,
/// and equality is byte equality.
///
/// ```
/// use std::collections::HashMap;
/// use artemis_core_codec::SimpleString;
///
/// let address = SimpleString::from("orders");
/// assert_eq!(address, "orders");
/// assert_eq!(address.as_bytes(), b"o\0r\0d\0e\0r\0s\0");
///
/// // Any form looks up a map by its bytes, without allocating.
/// let queued = HashMap::from([(address, 3)]);
/// let mut buffer = [0; 64];
/// let key = SimpleString::from_str_in("orders", &mut buffer).expect("32 code units fit");
/// assert_eq!(queued[key.as_bytes()], 3);
/// ```
#[derive(Clone, Copy, Default)]
pub struct SimpleString<B: Storage = Bytes>(B);

impl<B: Storage> SimpleString<B> {
    /// Wraps bytes that are already little-endian UTF-16.
    #[inline]
    pub const fn from_utf16le(bytes: B) -> Self {
        Self(bytes)
    }

    /// The bytes, without their length prefix.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_ref()
    }

    /// Gives up the storage.
    #[inline]
    pub fn into_bytes(self) -> B {
        self.0
    }

    /// Whether there are no bytes at all.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.as_bytes().is_empty()
    }

    /// The UTF-16 code units. An odd last byte is not part of the text.
    #[inline]
    pub fn units(&self) -> impl Iterator<Item = u16> + Clone {
        utf16::units(self.as_bytes())
    }

    /// The text, exactly.
    ///
    /// # Errors
    /// If there is a lone surrogate or an odd last byte.
    #[inline]
    pub fn try_to_string(&self) -> Result<String, InvalidText> {
        if !self.as_bytes().len().is_multiple_of(2) {
            return Err(InvalidText);
        }
        utf16::decode(self.as_bytes()).ok_or(InvalidText)
    }

    /// The text, with U+FFFD for each lone surrogate and without an odd last byte.
    #[inline]
    pub fn to_string_lossy(&self) -> String {
        utf16::decode_lossy(self.as_bytes())
    }

    /// What `hashCode()` returns in Java. Artemis picks message-group buckets with it.
    #[doc(alias = "hashCode")]
    pub fn java_hash_code(&self) -> i32 {
        let step =
            |hash: i32, &byte: &u8| hash.wrapping_mul(31).wrapping_add(i32::from(byte as i8));
        self.as_bytes().iter().fold(0, step)
    }

    /// The address in a fully qualified queue name: `a` for `a::q`. Other names come back whole.
    #[doc(alias = "FQQN")]
    pub fn bare_address(&self) -> SimpleString<&[u8]> {
        let bytes = self.as_bytes();
        // Few names have a colon, and a search that never stops early is vectorised.
        if !bytes.iter().fold(false, |found, &byte| found | (byte == b':')) {
            return self.borrowed();
        }
        let separator = bytes.as_chunks().0.array_windows().position(|&pair| pair == [*b":\0"; 2]);
        SimpleString(separator.map_or(bytes, |index| &bytes[..2 * index]))
    }
}

impl<'a> SimpleString<&'a [u8]> {
    /// Encodes `text` into `buffer` rather than onto the heap, or returns `None` if it doesn't fit.
    /// Twice `text.len()` is always enough.
    #[inline]
    pub fn from_str_in(text: &str, buffer: &'a mut [u8]) -> Option<Self> {
        let length = utf16::encode_into(text, buffer)?;
        Some(Self(&buffer[..length]))
    }
}

/// A [`SimpleString`] that is encoded at compile time, from any constant `&str`.
///
/// It is a `SimpleString<&'static [u8]>`, which is `Copy`. [`SimpleString::from_static`] gives the
/// shared form, which is free too.
///
/// ```
/// use artemis_core_codec::{SimpleString, message::keys, simple_string};
///
/// const GROUP_ID: SimpleString<&[u8]> = simple_string!(keys::GROUP_ID);
/// const ORDERS: SimpleString = SimpleString::from_static(simple_string!("orders"));
/// assert_eq!(GROUP_ID, "_AMQ_GROUP_ID");
/// assert_eq!(ORDERS, SimpleString::from("orders"));
/// ```
#[macro_export]
macro_rules! simple_string {
    ($text:expr $(,)?) => {
        $crate::SimpleString::<&'static [u8]>::from_utf16le(
            &const {
                $crate::SimpleString::encode_const::<
                    { $crate::SimpleString::encode_const::<0>($text).1 },
                >($text)
                .0
            },
        )
    };
}

impl SimpleString {
    /// Checks and converts UTF-8. For text beyond ASCII, this is quicker than going through
    /// [`str::from_utf8`].
    ///
    /// # Errors
    /// If `bytes` are not UTF-8.
    #[inline]
    pub fn from_utf8(bytes: &[u8]) -> Result<Self, Utf8Error> {
        // The vectorised check doesn't say where it failed.
        simdutf8::basic::from_utf8(bytes).or_else(|_| str::from_utf8(bytes)).map(Self::from)
    }

    /// The shared form of a [`simple_string!`](crate::simple_string), with no copy and no count.
    #[inline]
    pub const fn from_static(string: SimpleString<&'static [u8]>) -> Self {
        Self(Bytes::from_static(string.0))
    }

    /// For `simple_string!`: as much of the encoding as fits, and its whole size.
    #[doc(hidden)]
    pub const fn encode_const<const SIZE: usize>(text: &str) -> ([u8; SIZE], usize) {
        utf16::encode_const(text)
    }
}

with_storage!(SimpleString, |this, store| SimpleString(store(this.as_bytes())));
text_traits!(SimpleString);

impl From<&str> for SimpleString {
    #[inline]
    fn from(text: &str) -> Self {
        Self(utf16::encode(text).into())
    }
}

/// Collects UTF-16 code units.
impl FromIterator<u16> for SimpleString {
    fn from_iter<I: IntoIterator<Item = u16>>(units: I) -> Self {
        Self(units.into_iter().flat_map(u16::to_le_bytes).collect())
    }
}

impl<B: Storage, C: Storage> PartialEq<SimpleString<C>> for SimpleString<B> {
    #[inline]
    fn eq(&self, other: &SimpleString<C>) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl<B: Storage> PartialEq<str> for SimpleString<B> {
    #[inline]
    fn eq(&self, other: &str) -> bool {
        utf16::equals(self.as_bytes(), other)
    }
}

impl<B: Storage> PartialOrd for SimpleString<B> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// By bytes, so that it agrees with `Borrow<[u8]>`. Beyond Latin-1 that is not the order of the text.
impl<B: Storage> Ord for SimpleString<B> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_bytes().cmp(other.as_bytes())
    }
}

impl<B: Storage> Hash for SimpleString<B> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_bytes().hash(state);
    }
}

impl<B: Storage> Borrow<[u8]> for SimpleString<B> {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl<B: Storage> fmt::Debug for SimpleString<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::debug(self.units(), f)?;
        match self.as_bytes().as_chunks::<2>().1 {
            [odd] => write!(f, " + {odd:#04x}"),
            _ => Ok(()),
        }
    }
}

impl<B: Storage> Nullable for SimpleString<B> {
    const PRESENT: u8 = 1;
}

impl<'a> Parse<'a> for SimpleString<&'a [u8]> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        parse_as(input, Self)
    }
}

impl<B: Storage> Write for SimpleString<B> {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        self.as_bytes().write(sink);
    }
}

/// A `str`, a `String` or a [`SimpleString`], wherever any of them will do.
pub trait Text: sealed::Utf16 {}

impl<T: sealed::Utf16 + ?Sized> Text for T {}

mod sealed {
    use super::*;

    pub trait Utf16 {
        fn append_utf16le(&self, out: &mut Vec<u8>);
        fn equals_utf16le(&self, bytes: &[u8]) -> bool;
    }

    impl Utf16 for str {
        #[inline]
        fn append_utf16le(&self, out: &mut Vec<u8>) {
            utf16::append(self, out);
        }

        #[inline]
        fn equals_utf16le(&self, bytes: &[u8]) -> bool {
            utf16::equals(bytes, self)
        }
    }

    impl<B: Storage> Utf16 for SimpleString<B> {
        #[inline]
        fn append_utf16le(&self, out: &mut Vec<u8>) {
            out.extend_from_slice(self.as_bytes());
        }

        #[inline]
        fn equals_utf16le(&self, bytes: &[u8]) -> bool {
            // Keys tend to differ at their end, and that is compared without a call.
            let own = self.as_bytes();
            own.len() == bytes.len() && own.last_chunk::<4>() == bytes.last_chunk() && own == bytes
        }
    }

    macro_rules! by_deref {
        ($([$($generics:tt)*] $name:ty),*) => {$(
            impl<$($generics)*> Utf16 for $name {
                #[inline]
                fn append_utf16le(&self, out: &mut Vec<u8>) {
                    (**self).append_utf16le(out);
                }

                #[inline]
                fn equals_utf16le(&self, bytes: &[u8]) -> bool {
                    (**self).equals_utf16le(bytes)
                }
            }
        )*};
    }

    by_deref!([] String, [T: Utf16 + ?Sized] &T);
}
