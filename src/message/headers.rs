use bytes::Bytes;

use super::{MessageType, Properties, Value, keys};
use crate::{
    ContentError, Problem, SimpleString, Storage, Version,
    storage::with_storage,
    types::{MessageId, RoutingType, UserId},
    wire::{Fault, ParseRest, Reader, Sink, Write, WriteRest, measure},
};

/// A well-known key's name for errors, and its wire form for the search.
macro_rules! key {
    ($name:ident) => {
        (keys::$name, crate::simple_string!(keys::$name))
    };
}

/// All of a message but its body. The fields are in wire order, the same at every version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(bound = ""))]
#[non_exhaustive]
pub struct Headers<B: Storage = Bytes> {
    /// Assigned by the broker, whatever the sender wrote.
    pub message_id: MessageId,
    /// Where the message goes. `None` means the session's default address.
    pub address: Option<SimpleString<B>>,
    /// The sender's own id.
    pub user_id: Option<UserId>,
    /// How the body is encoded.
    pub message_type: MessageType,
    /// Whether the message survives a broker's restart.
    pub durable: bool,
    /// When the message expires, in milliseconds since the epoch; 0 for never.
    pub expiration: i64,
    /// When it was sent, in milliseconds since the epoch.
    pub timestamp: i64,
    /// From 0, the lowest, to 9.
    pub priority: i8,
    /// The application's properties and [Artemis's own](keys).
    pub properties: Properties<B>,
}

/// Durable, of priority 4, and otherwise empty.
impl<B: Storage> Default for Headers<B> {
    #[inline]
    fn default() -> Self {
        Self {
            message_id: MessageId(0),
            address: None,
            user_id: None,
            message_type: MessageType::DEFAULT,
            durable: true,
            expiration: 0,
            timestamp: 0,
            priority: 4,
            properties: Properties::default(),
        }
    }
}

/// The accessors for [well-known properties](keys) fail if the properties are malformed, or if the
/// one asked for has the wrong type.
impl<B: Storage> Headers<B> {
    /// The producer credits that the start of a large message takes.
    #[inline]
    pub fn credit_cost(&self) -> usize {
        measure(|counter| self.write_rest(Version::LATEST, counter))
    }

    /// Whether the body is one zlib stream. An ordinary message can be compressed too.
    pub fn is_compressed(&self) -> Result<bool, ContentError> {
        Ok(self.well_known(key!(LARGE_COMPRESSED), Value::as_bool)?.unwrap_or(false))
    }

    /// The size of a large or compressed body before compression, if the sender gave it.
    pub fn large_size(&self) -> Result<Option<i64>, ContentError> {
        self.well_known(key!(LARGE_SIZE), Value::as_i64)
    }

    /// The only kind of queue that the message should reach.
    pub fn routing_type(&self) -> Result<Option<RoutingType>, ContentError> {
        let code = self.well_known(key!(ROUTING_TYPE), |value| value.as_i64()?.try_into().ok())?;
        Ok(code.and_then(RoutingType::from_code))
    }

    /// When to deliver the message, in milliseconds since the epoch.
    pub fn scheduled_delivery(&self) -> Result<Option<i64>, ContentError> {
        self.well_known(key!(SCHEDULED_DELIVERY), Value::as_i64)
    }

    /// The message's group.
    pub fn group_id(&self) -> Result<Option<SimpleString<&[u8]>>, ContentError> {
        self.well_known(key!(GROUP_ID), Value::as_string)
    }

    /// The id that duplicate detection compares. A string counts as its bytes.
    pub fn duplicate_id(&self) -> Result<Option<&[u8]>, ContentError> {
        self.well_known(key!(DUPLICATE_ID), |value| {
            value.as_bytes().or_else(|| Some(value.as_string()?.into_bytes()))
        })
    }

    /// The sequence number, if this is the broker's answer to a
    /// [`ForceDelivery`](crate::packet::ForceDelivery) rather than a real message.
    pub fn forced_delivery_sequence(&self) -> Result<Option<i64>, ContentError> {
        self.well_known(key!(FORCED_DELIVERY), Value::as_i64)
    }

    #[inline]
    fn well_known<'a, T>(
        &'a self,
        (name, key): (&'static str, SimpleString<&[u8]>),
        convert: impl FnOnce(Value<'a>) -> Option<T>,
    ) -> Result<Option<T>, ContentError> {
        let wrong_type = ContentError { part: name, offset: 0, problem: Problem::WrongValueType };
        match self.properties.get(key)? {
            None | Some(Value::Null) => Ok(None),
            Some(value) => convert(value).map(Some).ok_or(wrong_type),
        }
    }
}

with_storage!(Headers, |this, store| Headers {
    message_id: this.message_id,
    address: this.address.map_storage(store),
    user_id: this.user_id,
    message_type: this.message_type,
    durable: this.durable,
    expiration: this.expiration,
    timestamp: this.timestamp,
    priority: this.priority,
    properties: this.properties.map_storage(store),
});

impl<'a> ParseRest<'a> for Headers<&'a [u8]> {
    // Out of line, the fields would come back through memory, and be slow to read from there.
    #[inline(always)]
    fn parse_rest(bytes: &'a [u8], _: Version) -> Result<Self, Fault> {
        let mut reader = Reader { rest: bytes };
        Ok(Self {
            message_id: reader.field("message_id")?,
            address: reader.field("address")?,
            user_id: reader.field("user_id")?,
            message_type: reader.field("message_type")?,
            durable: reader.field("durable")?,
            expiration: reader.field("expiration")?,
            timestamp: reader.field("timestamp")?,
            priority: reader.field("priority")?,
            properties: reader.field("properties")?,
        })
    }
}

impl<B: Storage> WriteRest for Headers<B> {
    const DEPENDS_ON_VERSION: bool = false;

    #[inline]
    fn write_rest(&self, _: Version, sink: &mut impl Sink) {
        self.message_id.write(sink);
        self.address.write(sink);
        self.user_id.write(sink);
        // In one piece, since each write checks the buffer's room.
        let mut fixed = [0; 19];
        fixed[0] = self.message_type.0 as u8;
        // Inside a message, true is 1 rather than FF.
        fixed[1] = self.durable.into();
        fixed[2..10].copy_from_slice(&self.expiration.to_be_bytes());
        fixed[10..18].copy_from_slice(&self.timestamp.to_be_bytes());
        fixed[18] = self.priority as u8;
        sink.put_array(fixed);
        self.properties.write(sink);
    }
}
