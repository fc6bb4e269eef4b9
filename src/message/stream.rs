use alloc::vec::Vec;
use core::fmt;

use super::Value;
use crate::{
    ContentError, JavaString,
    types::Payload,
    wire::{Reader, Write},
};

/// The items of a stream body, in order. A malformed one is an error, and the last item.
#[derive(Clone)]
pub struct Stream<'a> {
    body: &'a [u8],
    reader: Reader<'a>,
}

impl<'a> Stream<'a> {
    pub(super) fn new(body: &'a [u8]) -> Self {
        Self { body, reader: Reader { rest: body } }
    }
}

impl<'a> Iterator for Stream<'a> {
    type Item = Result<Value<'a, JavaString<&'a [u8]>>, ContentError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.reader.rest.is_empty() {
            return None;
        }
        Some(self.reader.read().map_err(|fault| {
            self.reader.rest = &[];
            fault.in_content("body", self.body)
        }))
    }
}

impl fmt::Debug for Stream<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stream").field(&Payload(self.reader.rest)).finish()
    }
}

/// Writes a stream body, for [`MessageBuilder::stream`](super::MessageBuilder::stream).
///
/// ```
/// use artemis_core_codec::message::{Body, MessageBuilder, StreamBuilder, Value};
///
/// let mut items = StreamBuilder::new();
/// items.push(7).push(Value::String("seven".into()));
///
/// let mut builder = MessageBuilder::new();
/// let message = builder.stream(&items);
/// let Body::Stream(mut stream) = message.content()? else { panic!("not a stream") };
/// assert_eq!(stream.next(), Some(Ok(Value::Int(7))));
/// # Ok::<(), artemis_core_codec::ContentError>(())
/// ```
#[derive(Clone, Default)]
pub struct StreamBuilder(pub(super) Vec<u8>);

impl StreamBuilder {
    /// No items yet.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Appends an item.
    pub fn push<'a>(&mut self, value: impl Into<Value<'a, JavaString>>) -> &mut Self {
        value.into().write(&mut self.0);
        self
    }
}

impl fmt::Debug for StreamBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StreamBuilder").field(&Payload(&self.0[..])).finish()
    }
}
