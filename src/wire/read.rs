//! The parsers' leaves.
//!
//! nom's own number parsers and `take` aren't inlined across crates without LTO, which makes a
//! credit frame ten times slower. So the leaves are ours, and nom composes them.

use nom::{
    Err, IResult,
    combinator::cond,
    error::{ErrorKind, ParseError},
};
pub use nom::{Finish, Parser};

use super::Nullable;
use crate::{ContentError, DecodeError, PacketType, Problem, Version};

pub type Parsed<'a, T> = IResult<&'a [u8], T, Fault>;

/// A parse failure, before anyone knows which packet it belongs to.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    problem: Problem,
    /// The address of the bad value, which stays right however the input was sliced.
    address: usize,
    field: Option<&'static str>,
}

impl Fault {
    #[inline]
    pub fn new(at: &[u8], problem: Problem) -> Self {
        Self { problem, address: at.as_ptr().addr(), field: None }
    }

    /// The innermost name wins.
    #[inline]
    pub fn in_field(self, name: &'static str) -> Self {
        Self { field: self.field.or(Some(name)), ..self }
    }

    #[inline]
    pub fn in_frame(self, packet_type: PacketType, frame: &[u8]) -> DecodeError {
        DecodeError {
            packet_type,
            field: self.field.unwrap_or("payload"),
            offset: self.offset_in(frame),
            problem: self.problem(),
        }
    }

    #[inline]
    pub fn in_content(self, part: &'static str, bytes: &[u8]) -> ContentError {
        ContentError { part, offset: self.offset_in(bytes), problem: self.problem() }
    }

    /// Parsers leave a length's sign for later. With a choice of problems on their way out, the
    /// compiler makes their callers test each result twice.
    #[inline]
    fn problem(self) -> Problem {
        match self.problem {
            Problem::PastEnd(length) if length.is_negative() => Problem::BadLength(length),
            other => other,
        }
    }

    #[inline]
    fn offset_in(self, bytes: &[u8]) -> usize {
        self.address.saturating_sub(bytes.as_ptr().addr())
    }
}

impl ParseError<&[u8]> for Fault {
    fn from_error_kind(input: &[u8], _: ErrorKind) -> Self {
        Self::new(input, Problem::Truncated)
    }

    fn append(_: &[u8], _: ErrorKind, other: Self) -> Self {
        other
    }
}

#[inline]
pub fn fail<T>(at: &[u8], problem: Problem) -> Parsed<'_, T> {
    rarely();
    Err(Err::Error(Fault::new(at, problem)))
}

/// Moves the calling branch out of the hot path.
#[cold]
#[inline]
pub fn rarely() {}

/// A value with one encoding at every version.
pub trait Parse<'a>: Sized {
    fn parse(input: &'a [u8]) -> Parsed<'a, Self>;
}

/// A value that has no length of its own: it takes whatever its packet's other fields leave.
pub trait ParseRest<'a>: Sized {
    fn parse_rest(bytes: &'a [u8], version: Version) -> Result<Self, Fault>;
}

/// Parses an `A` and converts it.
#[inline]
pub fn parse_as<'a, A: Parse<'a>, T>(input: &'a [u8], convert: impl Fn(A) -> T) -> Parsed<'a, T> {
    A::parse.map(convert).parse(input)
}

/// Parses a `T`, and names it if that fails.
#[inline]
pub fn named<'a, T: Parse<'a>>(input: &'a [u8], name: &'static str) -> Parsed<'a, T> {
    T::parse(input).map_err(|error| error.map(|fault| fault.in_field(name)))
}

impl<const N: usize> Parse<'_> for [u8; N] {
    #[inline]
    fn parse(input: &[u8]) -> Parsed<'_, Self> {
        match input.split_first_chunk() {
            Some((bytes, rest)) => Ok((rest, *bytes)),
            None => fail(input, Problem::Truncated),
        }
    }
}

macro_rules! parse_big_endian {
    ($($number:ty),*) => {$(
        impl Parse<'_> for $number {
            #[inline]
            fn parse(input: &[u8]) -> Parsed<'_, Self> {
                parse_as(input, Self::from_be_bytes)
            }
        }
    )*};
}

parse_big_endian!(u8, i8, u16, i16, i32, i64, f32, f64);

impl Parse<'_> for bool {
    #[inline]
    fn parse(input: &[u8]) -> Parsed<'_, Self> {
        parse_as(input, |byte: u8| byte != 0)
    }
}

impl<'a, T: Parse<'a> + Nullable> Parse<'a> for Option<T> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        let (input, present) = bool::parse(input)?;
        cond(present, T::parse).parse(input)
    }
}

/// An i32 length, then that many bytes.
impl<'a> Parse<'a> for &'a [u8] {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        let (rest, length) = i32::parse(input)?;
        // A negative length extends to more than any slice holds, so one check serves both.
        match rest.split_at_checked(length as usize) {
            Some((bytes, rest)) => Ok((rest, bytes)),
            None => fail(input, Problem::PastEnd(length)),
        }
    }
}

/// A count of items that take at least a byte each.
#[inline]
pub fn count(input: &[u8]) -> Parsed<'_, usize> {
    match i32::parse(input)? {
        (rest, count) if count as usize <= rest.len() => Ok((rest, count as usize)),
        (_, count) => fail(input, Problem::PastEnd(count)),
    }
}

/// Checks `count` items, and returns the bytes that they take.
#[inline]
pub fn items<'a, T: Parse<'a>>(input: &'a [u8], count: usize) -> Parsed<'a, &'a [u8]> {
    let rest = (0..count).try_fold(input, |rest, _| T::parse(rest).map(|(rest, _)| rest))?;
    Ok((rest, consumed(input, rest)))
}

/// The start of `input` that a parser took, given what it left.
#[inline]
pub fn consumed<'a>(input: &'a [u8], rest: &[u8]) -> &'a [u8] {
    &input[..input.len() - rest.len()]
}

/// Reads named fields one after another.
#[derive(Clone, Debug)]
pub struct Reader<'a> {
    pub rest: &'a [u8],
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn read<T: Parse<'a>>(&mut self) -> Result<T, Fault> {
        match T::parse(self.rest) {
            Ok((rest, value)) => {
                self.rest = rest;
                Ok(value)
            }
            Err(Err::Error(fault) | Err::Failure(fault)) => Err(fault),
            Err(Err::Incomplete(_)) => Err(Fault::new(self.rest, Problem::Truncated)),
        }
    }

    #[inline]
    pub fn field<T: Parse<'a>>(&mut self, name: &'static str) -> Result<T, Fault> {
        self.read().map_err(|fault| fault.in_field(name))
    }

    /// Reads a field from everything but the last `trailer` bytes.
    #[inline(always)]
    pub fn field_before<T: ParseRest<'a>>(
        &mut self,
        name: &'static str,
        trailer: usize,
        version: Version,
    ) -> Result<T, Fault> {
        let Some(length) = self.rest.len().checked_sub(trailer) else {
            rarely();
            return Err(Fault::new(self.rest, Problem::Truncated).in_field(name));
        };
        let bytes;
        (bytes, self.rest) = self.rest.split_at(length);
        T::parse_rest(bytes, version)
    }
}
