use core::fmt;

use super::{Properties, Stream};
use crate::{
    ContentError, SimpleString,
    open_enum::open_enum,
    wire::{Reader, transparent},
};

open_enum! {
    /// How a message's body is encoded. The embedded types hold another protocol's message on its
    /// way between brokers.
    pub struct MessageType(pub i8) {
        DEFAULT = 0,
        OBJECT = 2,
        TEXT = 3,
        BYTES = 4,
        MAP = 5,
        STREAM = 6,
        EMBEDDED = 7,
        LARGE_EMBEDDED = 8,
    }
}

transparent!(MessageType);

/// A body, read as its [`MessageType`] says. `Debug` shows only which kind it is.
#[derive(Clone)]
#[non_exhaustive]
pub enum Body<'a> {
    /// A nullable [`SimpleString`].
    Text(Option<SimpleString<&'a [u8]>>),
    /// The whole body: for bytes messages, and for every type that has no structure here.
    Bytes(&'a [u8]),
    /// One block of properties.
    Map(Properties<&'a [u8]>),
    /// Tagged values, up to the end of the body.
    Stream(Stream<'a>),
    /// A serialized Java object, which is never interpreted.
    Object(Option<&'a [u8]>),
}

impl<'a> Body<'a> {
    /// Reads a body that was reassembled or inflated. For any other, use
    /// [`Message::content`](super::Message::content).
    ///
    /// # Errors
    /// If `body` doesn't start as `message_type` requires.
    #[inline]
    pub fn parse(message_type: MessageType, body: &'a [u8]) -> Result<Self, ContentError> {
        let mut reader = Reader { rest: body };
        match message_type {
            MessageType::TEXT => reader.read().map(Self::Text),
            MessageType::MAP => reader.read().map(Self::Map),
            MessageType::STREAM => Ok(Self::Stream(Stream::new(body))),
            MessageType::OBJECT if body.is_empty() => Ok(Self::Object(None)),
            MessageType::OBJECT => reader.read().map(|object| Self::Object(Some(object))),
            _ => Ok(Self::Bytes(body)),
        }
        .map_err(|fault| fault.in_content("body", body))
    }
}

impl fmt::Debug for Body<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Text(_) => "Text(..)",
            Self::Bytes(_) => "Bytes(..)",
            Self::Map(_) => "Map(..)",
            Self::Stream(_) => "Stream(..)",
            Self::Object(_) => "Object(..)",
        })
    }
}
