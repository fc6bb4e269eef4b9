use alloc::{borrow::Cow, string::String, vec::Vec};
use core::{
    fmt,
    hash::{Hash, Hasher},
    iter,
};

use bytes::Bytes;

use super::{
    text::{self, text_traits},
    utf16,
};
use crate::{
    InvalidText, Problem, Storage,
    storage::with_storage,
    wire::{Nullable, Parse, Parsed, Sink, Write, consumed, fail, write_length},
};

/// From this many code units, text takes the UTF form.
const UTF_FROM: usize = 9;
/// From this many code units, text is written as a `SimpleString`.
const SIMPLE_FROM: usize = 4095;

/// A `java.lang.String`, as Artemis writes session names, user names and error messages.
///
/// It stays in its wire form, so decoding never transcodes. That form is an i32 count of UTF-16 code
/// units, then:
///
/// | Code units | What follows |
/// |---|---|
/// | up to 8 | big-endian UTF-16 |
/// | 9 to 4,094 | a u16 count of bytes, then each code unit in one to three bytes, as UTF-8 would write it |
/// | from 4,095 | a [`SimpleString`](super::SimpleString) |
///
/// ```
/// use artemis_core_codec::JavaString;
///
/// let name = JavaString::from("session-1");
/// assert_eq!(name, "session-1");
/// assert_eq!(name.to_string_lossy(), "session-1");
/// ```
#[derive(Clone, Copy, Default)]
pub struct JavaString<B: Storage = Bytes>(
    /// The whole checked encoding, or nothing for the empty string.
    B,
);

#[derive(Clone, Copy)]
enum Form {
    BigEndian,
    Utf,
    LittleEndian,
}

impl Form {
    #[inline]
    fn for_units(count: usize) -> Self {
        match count {
            ..UTF_FROM => Self::BigEndian,
            UTF_FROM..SIMPLE_FROM => Self::Utf,
            _ => Self::LittleEndian,
        }
    }

    /// Splits the first code unit off `text`.
    #[inline]
    fn next_unit(self, text: &[u8]) -> Option<(u16, &[u8])> {
        // As in Java, overlong forms are accepted and continuation bytes aren't checked.
        let bits = |byte: &u8, mask: u8, shift: u32| u16::from(byte & mask) << shift;
        match (self, text) {
            (Self::BigEndian, [a, b, rest @ ..]) => Some((u16::from_be_bytes([*a, *b]), rest)),
            (Self::LittleEndian, [a, b, rest @ ..]) => Some((u16::from_le_bytes([*a, *b]), rest)),
            (Self::Utf, [a @ ..0x80, rest @ ..]) => Some((u16::from(*a), rest)),
            (Self::Utf, [a @ 0xC0..0xE0, b, rest @ ..]) => {
                Some((bits(a, 0x1F, 6) | bits(b, 0x3F, 0), rest))
            }
            (Self::Utf, [a @ 0xE0..0xF0, b, c, rest @ ..]) => {
                Some((bits(a, 0x0F, 12) | bits(b, 0x3F, 6) | bits(c, 0x3F, 0), rest))
            }
            _ => None,
        }
    }
}

impl<B: Storage> JavaString<B> {
    fn form_and_text(&self) -> (Form, &[u8]) {
        let (count, rest) = self.0.as_ref().split_first_chunk().unwrap_or((&[0; 4], &[]));
        let form = Form::for_units(u32::from_be_bytes(*count) as usize);
        let second_length = match form {
            Form::BigEndian => 0,
            Form::Utf => size_of::<u16>(),
            Form::LittleEndian => size_of::<i32>(),
        };
        (form, rest.get(second_length..).unwrap_or_default())
    }

    /// The UTF-16 code units.
    pub fn units(&self) -> impl Iterator<Item = u16> + Clone {
        let (form, mut text) = self.form_and_text();
        iter::from_fn(move || {
            let unit;
            (unit, text) = form.next_unit(text)?;
            Some(unit)
        })
    }

    /// The text as it stands, if it is UTF-8 too. Decoding lets in no UTF-8 that means other text.
    fn as_utf8(&self) -> Option<&str> {
        match self.form_and_text() {
            (Form::Utf, text) => str::from_utf8(text).ok(),
            _ => None,
        }
    }

    /// The text, exactly.
    ///
    /// # Errors
    /// If there is a lone surrogate.
    pub fn try_to_string(&self) -> Result<String, InvalidText> {
        self.as_utf8()
            .map(String::from)
            .or_else(|| utf16::decode(&self.to_utf16le()))
            .ok_or(InvalidText)
    }

    /// The text, with U+FFFD for each lone surrogate.
    pub fn to_string_lossy(&self) -> String {
        self.as_utf8().map_or_else(|| utf16::decode_lossy(&self.to_utf16le()), String::from)
    }

    fn to_utf16le(&self) -> Cow<'_, [u8]> {
        match self.form_and_text() {
            (Form::LittleEndian, text) => Cow::Borrowed(text),
            _ => self.units().flat_map(u16::to_le_bytes).collect(),
        }
    }
}

with_storage!(JavaString, |this, store| JavaString(store(this.0.as_ref())));
text_traits!(JavaString);

impl JavaString {
    fn from_utf16le(bytes: &[u8]) -> Self {
        let (units, count) = (utf16::units(bytes), bytes.len() / 2);
        let mut out = Vec::with_capacity(8 + 2 * count);
        write_length(count, &mut out);
        match Form::for_units(count) {
            Form::BigEndian => out.extend(units.flat_map(u16::to_be_bytes)),
            Form::Utf => {
                0u16.write(&mut out);
                units.for_each(|unit| write_utf_unit(unit, &mut out));
                // At most three bytes for each of 4,094 code units.
                let size = (out.len() - 6) as u16;
                out[4..6].copy_from_slice(&size.to_be_bytes());
            }
            Form::LittleEndian => bytes.write(&mut out),
        }
        Self(out.into())
    }
}

fn write_utf_unit(unit: u16, out: &mut Vec<u8>) {
    let six_bits = |shift: u32| 0x80 | (unit >> shift) as u8 & 0x3F;
    match unit {
        ..0x80 => out.push(unit as u8),
        0x80..0x800 => out.extend([0xC0 | (unit >> 6) as u8, six_bits(0)]),
        _ => out.extend([0xE0 | (unit >> 12) as u8, six_bits(6), six_bits(0)]),
    }
}

impl From<&str> for JavaString {
    fn from(text: &str) -> Self {
        if !matches!(Form::for_units(text.len()), Form::Utf) || !text.is_ascii() {
            return Self::from_utf16le(&utf16::encode(text));
        }
        let mut out = Vec::with_capacity(6 + text.len());
        write_length(text.len(), &mut out);
        (text.len() as u16).write(&mut out);
        out.put(text.as_bytes());
        Self(out.into())
    }
}

/// Collects UTF-16 code units.
impl FromIterator<u16> for JavaString {
    fn from_iter<I: IntoIterator<Item = u16>>(units: I) -> Self {
        Self::from_utf16le(super::SimpleString::from_iter(units).as_bytes())
    }
}

impl<B: Storage, C: Storage> PartialEq<JavaString<C>> for JavaString<B> {
    fn eq(&self, other: &JavaString<C>) -> bool {
        self.0.as_ref() == other.0.as_ref() || self.units().eq(other.units())
    }
}

impl<B: Storage> PartialEq<str> for JavaString<B> {
    fn eq(&self, other: &str) -> bool {
        self.as_utf8().map_or_else(|| self.units().eq(other.encode_utf16()), |text| text == other)
    }
}

impl<B: Storage> Hash for JavaString<B> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(self.units().count());
        self.units().for_each(|unit| state.write_u16(unit));
    }
}

impl<B: Storage> fmt::Debug for JavaString<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::debug(self.units(), f)
    }
}

impl<B: Storage> Nullable for JavaString<B> {
    const PRESENT: u8 = 1;
}

impl<'a> Parse<'a> for JavaString<&'a [u8]> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        let (rest, count) = i32::parse(input)?;
        // In the longer forms the count only picks the form; Java never compares it with the text.
        let (rest, _) = match usize::try_from(count).map(Form::for_units) {
            Ok(Form::BigEndian) => match rest.split_at_checked(2 * count as usize) {
                Some((text, rest)) => (rest, text),
                None => return fail(input, Problem::PastEnd(count)),
            },
            Ok(Form::Utf) => utf(rest)?,
            Ok(Form::LittleEndian) => <&[u8]>::parse(rest)?,
            Err(_) => return fail(input, Problem::PastEnd(count)),
        };
        Ok((rest, Self(consumed(input, rest))))
    }
}

#[inline]
fn utf(input: &[u8]) -> Parsed<'_, &[u8]> {
    let (rest, size) = u16::parse(input)?;
    let Some((text, rest)) = rest.split_at_checked(size.into()) else {
        return fail(input, Problem::PastEnd(size.into()));
    };
    let unread = if text.is_ascii() { &[] } else { skip_utf(text) };
    if unread.is_empty() { Ok((rest, text)) } else { fail(unread, Problem::BadText) }
}

/// What is left of `text` after its last readable code unit.
fn skip_utf(mut text: &[u8]) -> &[u8] {
    while let Some((_, rest)) = Form::Utf.next_unit(text) {
        text = rest;
    }
    text
}

impl<B: Storage> Write for JavaString<B> {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        match self.0.as_ref() {
            [] => 0i32.write(sink),
            encoded => sink.put(encoded),
        }
    }
}
