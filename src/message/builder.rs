use alloc::vec::Vec;
use core::fmt;

use super::{
    Headers, Message, MessageType, Properties, PropertiesBuilder, PropertyValue, StreamBuilder,
    keys, properties_builder::append_text,
};
use crate::{
    SimpleString,
    types::{Payload, RoutingType, Text, UserId},
    wire::Write,
};

const USUAL_ADDRESS_SIZE: usize = 128;

/// Builds messages that borrow from it and from their body.
///
/// Set the headers, then finish with the method for the kind of body. Reuse the builder for the
/// next message, and nothing is allocated. Messages are durable and of priority 4 unless you say
/// otherwise. This crate reads no clock, so the timestamp is 0 until you set it.
///
/// ```
/// use artemis_core_codec::{ChannelId, Encode, Version, message::MessageBuilder, packet::SendMessage};
///
/// let mut builder = MessageBuilder::new();
/// let message = builder.address("orders").property("region", "eu").text("two coffees");
///
/// let mut out = Vec::new();
/// SendMessage::new(message).encode(ChannelId(10), Version::LATEST, &mut out)?;
/// assert_eq!(out.len(), 13 + message.credit_cost() + 13);
/// # Ok::<(), artemis_core_codec::EncodeError>(())
/// ```
#[derive(Clone, Default)]
pub struct MessageBuilder {
    /// Only the fields of fixed size are used.
    fixed: Headers<&'static [u8]>,
    address: Option<Vec<u8>>,
    properties: PropertiesBuilder,
    body: Vec<u8>,
}

impl MessageBuilder {
    /// A builder with no address and no properties.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets where the message goes.
    #[inline]
    pub fn address(&mut self, address: impl Text) -> &mut Self {
        let bytes = self.address.get_or_insert_with(|| Vec::with_capacity(USUAL_ADDRESS_SIZE));
        bytes.clear();
        address.append_utf16le(bytes);
        self
    }

    /// Sets [`Headers::durable`].
    #[inline]
    pub fn durable(&mut self, durable: bool) -> &mut Self {
        self.fixed.durable = durable;
        self
    }

    /// Sets [`Headers::priority`].
    #[inline]
    pub fn priority(&mut self, priority: i8) -> &mut Self {
        self.fixed.priority = priority;
        self
    }

    /// Sets [`Headers::expiration`].
    #[inline]
    pub fn expiration(&mut self, epoch_millis: i64) -> &mut Self {
        self.fixed.expiration = epoch_millis;
        self
    }

    /// Sets [`Headers::timestamp`].
    #[inline]
    pub fn timestamp(&mut self, epoch_millis: i64) -> &mut Self {
        self.fixed.timestamp = epoch_millis;
        self
    }

    /// Sets [`Headers::user_id`].
    #[inline]
    pub fn user_id(&mut self, user_id: UserId) -> &mut Self {
        self.fixed.user_id = Some(user_id);
        self
    }

    /// Lets the message reach only queues of this kind.
    pub fn routing_type(&mut self, routing_type: RoutingType) -> &mut Self {
        self.property(crate::simple_string!(keys::ROUTING_TYPE), routing_type as i8)
    }

    /// Sets a property, replacing any value that it had.
    #[inline]
    pub fn property(&mut self, key: impl Text, value: impl PropertyValue) -> &mut Self {
        self.properties.set(key, value);
        self
    }

    /// The properties so far, to remove, clear or replace.
    #[inline]
    pub fn properties_mut(&mut self) -> &mut PropertiesBuilder {
        &mut self.properties
    }

    /// The headers alone, as a large message starts.
    #[inline]
    pub fn headers(&self, message_type: MessageType) -> Headers<&[u8]> {
        Headers {
            address: self.address.as_deref().map(SimpleString::from_utf16le),
            message_type,
            properties: self.properties.build(),
            ..self.fixed
        }
    }

    /// A bytes message.
    #[inline]
    pub fn bytes<'a>(&'a self, body: &'a [u8]) -> Message<&'a [u8]> {
        self.finish(MessageType::BYTES, body)
    }

    /// A text message.
    #[inline]
    pub fn text(&mut self, text: impl Text) -> Message<&[u8]> {
        self.body.clear();
        self.body.push(<SimpleString as crate::wire::Nullable>::PRESENT);
        append_text(&text, &mut self.body);
        self.finish(MessageType::TEXT, &self.body)
    }

    /// A map message.
    pub fn map<'a>(&'a self, map: Properties<&'a [u8]>) -> Message<&'a [u8]> {
        self.finish(MessageType::MAP, if map.0.is_empty() { &[0] } else { map.0 })
    }

    /// A stream message.
    pub fn stream<'a>(&'a self, items: &'a StreamBuilder) -> Message<&'a [u8]> {
        self.finish(MessageType::STREAM, &items.0)
    }

    /// An object message, from bytes that Java serialized.
    pub fn object(&mut self, serialized: &[u8]) -> Message<&[u8]> {
        self.body.clear();
        serialized.write(&mut self.body);
        self.finish(MessageType::OBJECT, &self.body)
    }

    #[inline]
    fn finish<'a>(&'a self, message_type: MessageType, body: &'a [u8]) -> Message<&'a [u8]> {
        Message { body: Payload(body), headers: self.headers(message_type) }
    }
}

impl fmt::Debug for MessageBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MessageBuilder").field(&self.headers(MessageType::DEFAULT)).finish()
    }
}
