use core::fmt;

use crate::{
    JavaString, Problem, SimpleString, Storage,
    types::Payload,
    wire::{Parse, Parsed, Sink, Write, fail, parse_as},
};

const NULL: i8 = 0;
const BOOL: i8 = 2;
const BYTE: i8 = 3;
const BYTES: i8 = 4;
const SHORT: i8 = 5;
const INT: i8 = 6;
const LONG: i8 = 7;
const FLOAT: i8 = 8;
const DOUBLE: i8 = 9;
pub(super) const STRING: i8 = 10;
const CHAR: i8 = 11;

/// A property, an entry of a map body or, with [`JavaString`] for `S`, an item of a stream body.
///
/// On the wire it is the tag given here, then the value.
#[derive(Clone, Copy, PartialEq)]
pub enum Value<'a, S = SimpleString<&'a [u8]>> {
    /// Tag 0; in a stream, a null string.
    Null,
    /// Tag 2.
    Bool(bool),
    /// Tag 3.
    Byte(i8),
    /// Tag 4. `Debug` and `Serialize` show only the length.
    Bytes(&'a [u8]),
    /// Tag 5.
    Short(i16),
    /// Tag 6.
    Int(i32),
    /// Tag 7.
    Long(i64),
    /// Tag 8.
    Float(f32),
    /// Tag 9.
    Double(f64),
    /// Tag 10.
    String(S),
    /// Tag 11: one UTF-16 code unit.
    Char(u16),
}

impl<'a, S> Value<'a, S> {
    /// The value, if it is a boolean.
    pub fn as_bool(self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(value) } else { None }
    }

    /// The value, if it is an integer of any width.
    pub fn as_i64(self) -> Option<i64> {
        match self {
            Self::Byte(value) => Some(value.into()),
            Self::Short(value) => Some(value.into()),
            Self::Int(value) => Some(value.into()),
            Self::Long(value) => Some(value),
            _ => None,
        }
    }

    /// The value, if it is a float or a double.
    pub fn as_f64(self) -> Option<f64> {
        match self {
            Self::Float(value) => Some(value.into()),
            Self::Double(value) => Some(value),
            _ => None,
        }
    }

    /// The value, if it is a string.
    pub fn as_string(self) -> Option<S> {
        if let Self::String(value) = self { Some(value) } else { None }
    }

    /// The value, if it is bytes.
    pub fn as_bytes(self) -> Option<&'a [u8]> {
        if let Self::Bytes(value) = self { Some(value) } else { None }
    }
}

macro_rules! from_primitives {
    ($($variant:ident($from:ty)),*) => {$(
        impl<'a, S> From<$from> for Value<'a, S> {
            #[inline]
            fn from(value: $from) -> Self {
                Self::$variant(value)
            }
        }
    )*};
}

from_primitives!(
    Bool(bool),
    Byte(i8),
    Bytes(&'a [u8]),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64)
);

impl<S: fmt::Debug> fmt::Debug for Value<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Byte(value) => write!(f, "{value}i8"),
            Self::Bytes(value) => Payload(*value).fmt(f),
            Self::Short(value) => write!(f, "{value}i16"),
            Self::Int(value) => write!(f, "{value}i32"),
            Self::Long(value) => write!(f, "{value}i64"),
            Self::Float(value) => write!(f, "{value:?}f32"),
            Self::Double(value) => write!(f, "{value:?}f64"),
            Self::String(value) => value.fmt(f),
            Self::Char(unit) => write!(f, "'\\u{{{unit:x}}}'"),
        }
    }
}

/// As the bare value. A lone surrogate in a `Char` becomes U+FFFD.
#[cfg(feature = "serde")]
impl<S: serde::Serialize> serde::Serialize for Value<'_, S> {
    fn serialize<T: serde::Serializer>(&self, serializer: T) -> Result<T::Ok, T::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Bool(value) => value.serialize(serializer),
            Self::Byte(value) => value.serialize(serializer),
            Self::Bytes(value) => Payload(*value).serialize(serializer),
            Self::Short(value) => value.serialize(serializer),
            Self::Int(value) => value.serialize(serializer),
            Self::Long(value) => value.serialize(serializer),
            Self::Float(value) => value.serialize(serializer),
            Self::Double(value) => value.serialize(serializer),
            Self::String(value) => value.serialize(serializer),
            Self::Char(unit) => char::from_u32((*unit).into())
                .unwrap_or(char::REPLACEMENT_CHARACTER)
                .serialize(serializer),
        }
    }
}

/// Properties and streams share their tags, but spell null, true and strings differently.
/// The string type stands for the dialect.
pub trait Dialect: Sized {
    const NULL: &[u8];
    const TRUE: u8;

    fn write_string(&self, sink: &mut impl Sink);
}

impl<B: Storage> Dialect for SimpleString<B> {
    const NULL: &[u8] = &[NULL as u8];
    const TRUE: u8 = 1;

    #[inline]
    fn write_string(&self, sink: &mut impl Sink) {
        self.write(sink);
    }
}

impl<B: Storage> Dialect for JavaString<B> {
    const NULL: &[u8] = &[STRING as u8, 0];
    const TRUE: u8 = 0xFF;

    #[inline]
    fn write_string(&self, sink: &mut impl Sink) {
        Some(self.borrowed()).write(sink);
    }
}

impl<'a, S> Value<'a, S> {
    #[inline(always)]
    fn parse_with(
        input: &'a [u8],
        null_has_a_tag: bool,
        string: impl FnOnce(&'a [u8]) -> Parsed<'a, Self>,
    ) -> Parsed<'a, Self> {
        match i8::parse(input)? {
            (rest, NULL) if null_has_a_tag => Ok((rest, Self::Null)),
            (rest, BOOL) => parse_as(rest, Self::Bool),
            (rest, BYTE) => parse_as(rest, Self::Byte),
            (rest, BYTES) => parse_as(rest, Self::Bytes),
            (rest, SHORT) => parse_as(rest, Self::Short),
            (rest, INT) => parse_as(rest, Self::Int),
            (rest, LONG) => parse_as(rest, Self::Long),
            (rest, FLOAT) => parse_as(rest, Self::Float),
            (rest, DOUBLE) => parse_as(rest, Self::Double),
            (rest, STRING) => string(rest),
            (rest, CHAR) => parse_as(rest, Self::Char),
            (_, tag) => fail(input, Problem::UnknownTag(tag)),
        }
    }
}

impl<'a> Parse<'a> for Value<'a> {
    // A search drops most values, and then only their lengths are read.
    #[inline(always)]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        Self::parse_with(input, true, |rest| parse_as(rest, Self::String))
    }
}

impl<'a> Parse<'a> for Value<'a, JavaString<&'a [u8]>> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        let or_null = |string: Option<_>| string.map_or(Self::Null, Self::String);
        Self::parse_with(input, false, |rest| parse_as(rest, or_null))
    }
}

impl<S: Dialect> Write for Value<'_, S> {
    // The caller nearly always knows the variant, so that only one arm is left.
    #[inline(always)]
    fn write(&self, sink: &mut impl Sink) {
        match self {
            Self::Null => sink.put(S::NULL),
            Self::Bool(value) => (if *value { S::TRUE } else { 0 }).write_tagged(BOOL, sink),
            Self::Byte(value) => value.write_tagged(BYTE, sink),
            Self::Bytes(value) => value.write_tagged(BYTES, sink),
            Self::Short(value) => value.write_tagged(SHORT, sink),
            Self::Int(value) => value.write_tagged(INT, sink),
            Self::Long(value) => value.write_tagged(LONG, sink),
            // Java writes every NaN the same way.
            Self::Float(value) if value.is_nan() => 0x7FC0_0000_i32.write_tagged(FLOAT, sink),
            Self::Double(value) if value.is_nan() => (0x7FF8_i64 << 48).write_tagged(DOUBLE, sink),
            Self::Float(value) => value.write_tagged(FLOAT, sink),
            Self::Double(value) => value.write_tagged(DOUBLE, sink),
            Self::String(value) => {
                STRING.write(sink);
                value.write_string(sink);
            }
            Self::Char(unit) => unit.write_tagged(CHAR, sink),
        }
    }
}
