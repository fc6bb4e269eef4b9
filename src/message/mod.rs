//! Messages: a lazy view of one on the wire, and a builder.
//!
//! Decoding reads the [`Headers`] and finds the body, in a time that doesn't depend on its size.
//! [`Properties`] and the [`Body`] are parsed when you ask for them.
//!
//! A broker changes a message by assigning to its fields. The body is not copied, and
//! [`Encode::encode_vectored`](crate::Encode::encode_vectored) leaves it where it is:
//!
//! ```
//! use artemis_core_codec::{
//!     ChannelId, Encode, Version,
//!     message::MessageBuilder,
//!     packet::Deliver,
//!     types::{ConsumerId, MessageId},
//! };
//!
//! # let mut builder = MessageBuilder::new();
//! # let received = builder.address("orders").bytes(&[7; 1000]);
//! let mut properties = received.headers.properties.to_builder()?;
//! properties.set("hops", 1);
//!
//! let mut message = received;
//! message.headers.message_id = MessageId(42);
//! message.headers.properties = properties.build();
//!
//! let delivery = Deliver::new(message, ConsumerId(0));
//! let mut scratch = Vec::new();
//! let [head, body, trailer] = delivery.encode_vectored(ChannelId(10), Version::LATEST, &mut scratch)?;
//! assert!(std::ptr::eq(body, &*received.body));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod body;
mod builder;
mod headers;
pub mod keys;
mod properties;
mod properties_builder;
mod seen_keys;
mod stream;
mod value;

pub use body::{Body, MessageType};
pub use builder::MessageBuilder;
use bytes::Bytes;
pub use headers::Headers;
pub use properties::Properties;
pub use properties_builder::{PropertiesBuilder, PropertyValue};
pub use stream::{Stream, StreamBuilder};
pub use value::Value;

use crate::{
    ContentError, Problem, Storage, Version,
    frame::HEADER_SIZE,
    storage::with_storage,
    types::Payload,
    wire::{Fault, ParseRest, Reader, Sink, WriteRest, measure, rarely, write_length},
};

/// Before this version, an extra i32 follows the body.
const CURRENT_LAYOUT: Version = Version::ROUTING_TYPES;
const END_OF_MESSAGE_SIZE: usize = size_of::<i32>();

/// A message that fits in one frame.
///
/// On the wire: an i32 that is the body's length plus 13, the body, then the [`Headers`]. Below
/// version 129 that number is 4 higher, and an unused i32 follows the body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(bound = ""))]
#[doc(alias = "CoreMessage")]
pub struct Message<B: Storage = Bytes> {
    /// The body as it travels. [`content`](Self::content) interprets it.
    pub body: Payload<B>,
    /// The headers and properties.
    pub headers: Headers<B>,
}

impl<B: Storage> Message<B> {
    /// The body, read as the message's type says.
    ///
    /// # Errors
    /// If the body doesn't fit its type, or is compressed, or the properties are malformed.
    #[inline]
    pub fn content(&self) -> Result<Body<'_>, ContentError> {
        if self.headers.is_compressed()? {
            return Err(ContentError { part: "body", offset: 0, problem: Problem::Compressed });
        }
        Body::parse(self.headers.message_type, &self.body)
    }

    /// The producer credits that sending this message takes, at any version.
    #[inline]
    pub fn credit_cost(&self) -> usize {
        measure(|counter| self.write_rest(CURRENT_LAYOUT, counter))
    }
}

with_storage!(Message, |this, store| Message {
    body: this.body.map_storage(store),
    headers: this.headers.map_storage(store),
});

#[inline]
fn gap_after_body(version: Version) -> usize {
    if version < CURRENT_LAYOUT { END_OF_MESSAGE_SIZE } else { 0 }
}

impl<'a> ParseRest<'a> for Message<&'a [u8]> {
    #[inline(always)]
    fn parse_rest(bytes: &'a [u8], version: Version) -> Result<Self, Fault> {
        let mut reader = Reader { rest: bytes };
        let end_of_body: i32 = reader.field("end_of_body")?;
        let gap = gap_after_body(version);
        // A number that is too small wraps around to more than any slice holds.
        let body_size = (end_of_body as usize).wrapping_sub(HEADER_SIZE + gap);
        let Some((body, after_body)) = reader.rest.split_at_checked(body_size) else {
            rarely();
            let too_small = end_of_body < (HEADER_SIZE + gap) as i32;
            let problem = if too_small {
                Problem::BadLength(end_of_body)
            } else {
                Problem::PastEnd(end_of_body)
            };
            return Err(Fault::new(bytes, problem).in_field("end_of_body"));
        };
        reader.rest = after_body;
        if gap > 0 {
            reader.field::<i32>("end_of_message")?;
        }
        Ok(Self { body: Payload(body), headers: Headers::parse_rest(reader.rest, version)? })
    }
}

impl<B: Storage> WriteRest for Message<B> {
    const DEPENDS_ON_VERSION: bool = true;

    #[inline]
    fn write_rest(&self, version: Version, sink: &mut impl Sink) {
        let gap = gap_after_body(version);
        let end_of_body = HEADER_SIZE + self.body.len() + gap;
        write_length(end_of_body, sink);
        sink.put_body(&self.body);
        if gap > 0 {
            write_length(end_of_body + size_of::<i32>() + self.headers.credit_cost(), sink);
        }
        self.headers.write_rest(version, sink);
    }

    #[inline]
    fn body(&self) -> Option<&[u8]> {
        Some(&self.body)
    }
}
