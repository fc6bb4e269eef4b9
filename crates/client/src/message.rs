//! One type for every message, whatever its size or compression.

use std::{
    fmt,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use artemis_core_codec::{
    SimpleString,
    message::{
        self as wire, Body, Headers, MessageBuilder, MessageType, Properties, PropertiesBuilder,
        PropertyValue, StreamBuilder, Value, keys,
    },
    types::UserId,
};
use bytes::Bytes;
use uuid::{Builder, Variant, Version};

use crate::{Destination, Error, Result};

/// A body, its headers and its properties. A clone shares the body.
///
/// A `&str` or `String` converts to a text message, and a `Vec<u8>`, `Bytes` or `&[u8]` to a bytes
/// message. It is durable unless you say otherwise. Each send gives it a new id and timestamp.
///
/// ```
/// use artemis_core_client::Message;
/// use std::time::Duration;
///
/// let order = Message::from("tea").with_property("cups", 2).with_time_to_live(Duration::from_secs(60));
/// assert_eq!(order.text()?, "tea");
/// assert_eq!(order.property("cups").and_then(|cups| cups.as_i64()), Some(2));
/// # Ok::<(), artemis_core_client::Error>(())
/// ```
#[derive(Clone)]
pub struct Message {
    pub(crate) headers: Headers,
    /// As it travels, but never compressed. A received message may have an error in its place.
    pub(crate) body: Result<Bytes, Box<Error>>,
    /// Takes the place of the headers' properties from their first change.
    edited: Option<Box<PropertiesBuilder>>,
    pub(crate) time_to_live: Option<Duration>,
    pub(crate) delay: Option<Duration>,
    /// Whether the next send keeps its id, since a reply will name it.
    pub(crate) keeps_id: bool,
    /// Whether any duplicate id came with it from a broker, which has therefore seen that id.
    pub(crate) duplicate_id_is_spent: bool,
}

/// Making one.
impl Message {
    /// A JMS `MapMessage`.
    pub fn from_map(entries: &PropertiesBuilder) -> Self {
        Self::copied(MessageBuilder::new().map(entries.build()))
    }

    /// A JMS `StreamMessage`.
    pub fn from_stream(items: &StreamBuilder) -> Self {
        Self::copied(MessageBuilder::new().stream(items))
    }

    /// A JMS `ObjectMessage`, from bytes that Java serialized.
    pub fn from_object(serialized: &[u8]) -> Self {
        Self::copied(MessageBuilder::new().object(serialized))
    }

    fn copied(message: wire::Message<&[u8]>) -> Self {
        Self::of_type(message.headers.message_type, Bytes::copy_from_slice(&message.body))
    }

    #[inline]
    fn of_type(message_type: MessageType, body: Bytes) -> Self {
        let mut headers = Headers::default();
        headers.message_type = message_type;
        Self { duplicate_id_is_spent: false, ..Self::received(headers, Ok(body)) }
    }

    #[inline]
    pub(crate) fn received(headers: Headers, body: Result<Bytes>) -> Self {
        let body = body.map_err(Box::new);
        Self {
            headers,
            body,
            edited: None,
            time_to_live: None,
            delay: None,
            keeps_id: false,
            duplicate_id_is_spent: true,
        }
    }

    /// Sets a property to a `bool`, an integer, a float, a string or bytes.
    #[must_use]
    pub fn with_property(mut self, name: &str, value: impl PropertyValue) -> Self {
        self.duplicate_id_is_spent &= name != keys::DUPLICATE_ID;
        self.edit().set(name, value);
        self
    }

    /// Removes a property.
    #[must_use]
    pub fn without_property(mut self, name: &str) -> Self {
        self.edit().remove(name);
        self
    }

    fn edit(&mut self) -> &mut PropertiesBuilder {
        self.edited.get_or_insert_with(|| {
            // A send must fail rather than go without the properties that couldn't be read.
            let copy = self.headers.properties.to_builder();
            Box::new(
                copy.map_err(|error| self.body = Err(Box::new(error.into()))).unwrap_or_default(),
            )
        })
    }

    /// Whether it survives a broker's restart, and is sent again after a lost connection.
    #[must_use]
    #[inline]
    pub fn with_durable(mut self, durable: bool) -> Self {
        self.headers.durable = durable;
        self
    }

    /// From 0, the lowest, to 9. The default is 4.
    #[must_use]
    pub fn with_priority(mut self, priority: u8) -> Self {
        self.headers.priority = priority.try_into().unwrap_or(i8::MAX);
        self
    }

    /// It expires this long after it is sent. As in JMS, zero means never.
    #[must_use]
    pub fn with_time_to_live(self, time_to_live: Duration) -> Self {
        Self { time_to_live: Some(time_to_live), ..self }
    }

    /// The broker holds it back for this long after it is sent.
    #[must_use]
    pub fn with_delay(self, delay: Duration) -> Self {
        Self { delay: Some(delay), ..self }
    }

    /// The broker holds it back until then.
    #[must_use]
    pub fn with_delivery_time(self, time: SystemTime) -> Self {
        Self { delay: None, ..self }.with_property(keys::SCHEDULED_DELIVERY, epoch_millis(time))
    }

    /// Messages of one group go to one consumer, in order. `JMSXGroupID`.
    #[must_use]
    pub fn with_group(self, group: &str) -> Self {
        self.with_property(keys::GROUP_ID, group)
    }

    /// `JMSXGroupSeq`. -1 closes the group.
    #[must_use]
    pub fn with_group_sequence(self, sequence: i32) -> Self {
        self.with_property(keys::GROUP_SEQUENCE, sequence)
    }

    /// `JMSCorrelationID`.
    #[must_use]
    pub fn with_correlation_id(self, id: &str) -> Self {
        self.with_property(keys::JMS_CORRELATION_ID, id)
    }

    /// `JMSReplyTo`.
    #[must_use]
    pub fn with_reply_to(self, destination: impl Into<Destination>) -> Self {
        self.with_property(keys::JMS_REPLY_TO, destination.into().to_jms())
    }

    /// `JMSType`.
    #[must_use]
    pub fn with_jms_type(self, jms_type: &str) -> Self {
        self.with_property(keys::JMS_TYPE, jms_type)
    }

    /// The broker drops a message whose id it has seen lately on that address, so a send that was
    /// in doubt can be repeated before 20,000 other messages with such an id have reached it. In a
    /// transaction, a second copy fails the commit.
    ///
    /// A received message is sent on without the id that it came with, or the broker would drop it
    /// from a retry or a replay of the dead-letter queue. Set the id again to keep it.
    #[must_use]
    pub fn with_duplicate_id(self, id: &str) -> Self {
        self.with_property(keys::DUPLICATE_ID, id)
    }
}

/// Reading one.
impl Message {
    /// The body, read as its type says.
    ///
    /// # Errors
    /// If it is malformed, or [too large](Error::TooLarge) to have been kept in memory.
    pub fn body(&self) -> Result<Body<'_>> {
        Ok(Body::parse(self.headers.message_type, self.raw_body()?)?)
    }

    /// The text of a text message. A null text is empty.
    ///
    /// # Errors
    /// As [`body`](Self::body), or if it is of another type or not valid Unicode.
    pub fn text(&self) -> Result<String> {
        let Body::Text(text) = self.body()? else { return Err(self.is_not("text")) };
        text.unwrap_or_default()
            .try_to_string()
            .map_err(|error| Error::Unreadable(error.to_string()))
    }

    /// The bytes of a bytes message.
    ///
    /// # Errors
    /// As [`body`](Self::body), or if it is of another type.
    #[inline]
    pub fn bytes(&self) -> Result<&Bytes> {
        match self.headers.message_type {
            MessageType::BYTES | MessageType::DEFAULT => self.raw_body(),
            _ => Err(self.is_not("bytes")),
        }
    }

    fn is_not(&self, wanted: &str) -> Error {
        Error::Unreadable(format!("its type is {}, not {wanted}", self.headers.message_type))
    }

    #[inline]
    pub(crate) fn raw_body(&self) -> Result<&Bytes> {
        self.body.as_ref().map_err(|error| Error::clone(error))
    }

    /// All properties, Artemis's own among them.
    #[inline]
    pub fn properties(&self) -> Properties<&[u8]> {
        self.edited.as_ref().map_or(self.headers.properties.borrowed(), |edited| edited.build())
    }

    /// A property. `None` also if the properties are malformed, which [`properties`](Self::properties) tells.
    pub fn property(&self, name: &str) -> Option<Value<'_>> {
        match &self.edited {
            Some(edited) => edited.get(name),
            None => self.headers.properties.get(name).ok()?,
        }
    }

    /// A property that is a string.
    pub fn string_property(&self, name: &str) -> Option<String> {
        self.property(name)?.as_string().as_ref().map(SimpleString::to_string_lossy)
    }

    /// `JMSMessageID`, such as `ID:7f9c…`, once it has been received.
    pub fn id(&self) -> Option<String> {
        self.headers.user_id.map(jms_id)
    }

    /// `JMSCorrelationID`, if it is a string.
    pub fn correlation_id(&self) -> Option<String> {
        self.string_property(keys::JMS_CORRELATION_ID)
    }

    /// `JMSReplyTo`.
    pub fn reply_to(&self) -> Option<Destination> {
        self.string_property(keys::JMS_REPLY_TO).as_deref().map(Destination::from_jms)
    }

    /// `JMSType`.
    pub fn jms_type(&self) -> Option<String> {
        self.string_property(keys::JMS_TYPE)
    }

    /// `JMSXGroupID`.
    pub fn group(&self) -> Option<String> {
        self.string_property(keys::GROUP_ID)
    }

    /// `JMSXGroupSeq`.
    pub fn group_sequence(&self) -> Option<i32> {
        self.property(keys::GROUP_SEQUENCE)?.as_i64()?.try_into().ok()
    }

    /// The address that it was sent to, once it has been received.
    pub fn address(&self) -> Option<String> {
        self.headers.address.as_ref().map(SimpleString::to_string_lossy)
    }

    /// Whether it survives a broker's restart.
    pub fn is_durable(&self) -> bool {
        self.headers.durable
    }

    /// From 0, the lowest, to 9.
    pub fn priority(&self) -> u8 {
        self.headers.priority.max(0) as u8
    }

    /// When it was sent, by the sender's clock.
    pub fn timestamp(&self) -> Option<SystemTime> {
        time_of(self.headers.timestamp)
    }

    /// When it expires. Sent on, it keeps that unless it gets a new time to live.
    pub fn expiration(&self) -> Option<SystemTime> {
        time_of(self.headers.expiration)
    }
}

/// Java shows any user id as a time-based UUID, whatever its version and variant were.
pub(crate) fn jms_id(UserId(bytes): UserId) -> String {
    let uuid = Builder::from_bytes(bytes).with_version(Version::Mac).with_variant(Variant::RFC4122);
    format!("ID:{}", uuid.as_uuid())
}

#[inline]
pub(crate) fn epoch_millis(time: SystemTime) -> i64 {
    millis(time.duration_since(UNIX_EPOCH).unwrap_or_default())
}

#[inline]
pub(crate) fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

fn time_of(epoch_millis: i64) -> Option<SystemTime> {
    let millis = u64::try_from(epoch_millis).ok().filter(|&millis| millis > 0)?;
    UNIX_EPOCH.checked_add(Duration::from_millis(millis))
}

/// A bytes message with an empty body.
impl Default for Message {
    fn default() -> Self {
        Bytes::new().into()
    }
}

impl From<Bytes> for Message {
    #[inline]
    fn from(body: Bytes) -> Self {
        Self::of_type(MessageType::BYTES, body)
    }
}

impl From<Vec<u8>> for Message {
    fn from(body: Vec<u8>) -> Self {
        Bytes::from(body).into()
    }
}

impl From<&[u8]> for Message {
    fn from(body: &[u8]) -> Self {
        Bytes::copy_from_slice(body).into()
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        Self::copied(MessageBuilder::new().text(text))
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&Self> for Message {
    #[inline]
    fn from(message: &Self) -> Self {
        message.clone()
    }
}

/// Leaves out the body.
impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message")
            .field("id", &self.id())
            .field("type", &self.headers.message_type)
            .field("size", &self.body.as_ref().map(Bytes::len))
            .field("properties", &self.properties())
            .finish_non_exhaustive()
    }
}
