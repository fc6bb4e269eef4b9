//! What is checked and put right in a message before it goes.

use crate::{
    ContentError, SimpleString,
    channel::client::{Error, link::MAX_FRAME_SIZE},
    message::{Body, Headers, Message, Properties, PropertiesBuilder, Value, keys},
    simple_string,
    types::RoutingType,
};

type Key = SimpleString<&'static [u8]>;

/// Artemis's bridges use it. Unlike [`keys::DUPLICATE_ID`], the broker checks it atomically and
/// removes it, so a consumer that sends the message on doesn't make it a duplicate.
pub(super) const RESEND_ID: Key = simple_string!("_AMQ_BRIDGE_DUP");
const DUPLICATE_ID: Key = simple_string!(keys::DUPLICATE_ID);
const ROUTING_TYPE: Key = simple_string!(keys::ROUTING_TYPE);
const COMPRESSED: Key = simple_string!(keys::LARGE_COMPRESSED);
const SIZE: Key = simple_string!(keys::LARGE_SIZE);
const SCHEDULED: Key = simple_string!(keys::SCHEDULED_DELIVERY);
const MARKER: Key = simple_string!(keys::FORCED_DELIVERY);
const ROUTE_TO: Key = simple_string!("_AMQ_ROUTE_TO");

/// Leaves room for the frame around the headers, and for what the client adds to them.
const MAX_HEADERS_SIZE: usize = MAX_FRAME_SIZE - 1024;

/// What a message's properties mean to the client.
#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    pub(super) routing: Option<RoutingType>,
    pub(super) compressed: bool,
    /// The size of the body before compression.
    pub(super) size: Option<i64>,
    pub(super) has_own_id: bool,
}

impl Marks {
    /// # Errors
    /// If a broker would accept the message and never deliver it.
    #[inline]
    pub(super) fn of(headers: &Headers<&[u8]>) -> Result<Self, Error> {
        if !(0..=9).contains(&headers.priority) {
            return Err(Error::Unfit("a priority must be from 0 to 9"));
        }
        if headers.expiration < 0 {
            return Err(Error::Unfit("an expiration must not be negative"));
        }
        if headers.credit_cost() > MAX_HEADERS_SIZE {
            return Err(Error::Unfit("its address and properties take more than 127 KiB"));
        }
        let mut marks = Self::default();
        for property in headers.properties.select(|key| key.as_bytes().starts_with(b"_")) {
            let (key, value) = property?;
            marks.note(key, value)?;
        }
        Ok(marks)
    }

    fn note(&mut self, key: SimpleString<&[u8]>, value: Value<'_>) -> Result<(), Error> {
        if key == ROUTING_TYPE {
            let routing =
                if let Value::Byte(code) = value { RoutingType::from_code(code) } else { None };
            self.routing =
                Some(routing.ok_or(Error::Unfit("a routing type must be a byte, 0 or 1"))?);
        } else if key == COMPRESSED {
            self.compressed =
                value.as_bool().ok_or(Error::Unfit("the mark of compression must be a boolean"))?;
        } else if key == SIZE {
            self.size = Some(value.as_i64().unwrap_or(-1));
        } else if key == DUPLICATE_ID || key == RESEND_ID {
            self.has_own_id |= value != Value::Null;
        } else if key == SCHEDULED && value.as_i64().is_none() {
            return Err(Error::Unfit("a delivery time must be a whole number"));
        } else if key == MARKER || key.as_bytes().starts_with(ROUTE_TO.as_bytes()) {
            return Err(Error::Unfit("it has a property that only brokers may set"));
        }
        Ok(())
    }

    /// The size before compression, if `message` really is compressed. The marks may be left over
    /// from a message that was inflated on receipt.
    ///
    /// # Errors
    /// If consumers couldn't read the body.
    #[inline]
    pub(super) fn inflated_size(&self, message: &Message<&[u8]>) -> Result<Option<i64>, Error> {
        let body = &*message.body;
        if self.compressed && starts_as_zlib(body) && self.size != Some(body.len() as i64) {
            let size = self.size.filter(|&size| size >= 0);
            return size.ok_or(Error::Unfit("a compressed body needs its original size")).map(Some);
        }
        if !body.is_empty() {
            Body::parse(message.headers.message_type, body)?;
        }
        Ok(None)
    }
}

fn starts_as_zlib(body: &[u8]) -> bool {
    let header = body.first_chunk().map_or(0, |&bytes| u16::from_be_bytes(bytes));
    header & 0x8F00 == 0x0800 && header.is_multiple_of(31)
}

/// Rewrites properties, in memory that is reused.
#[derive(Default)]
pub(super) struct Editor(PropertiesBuilder);

impl Editor {
    /// Makes the marks say whether the body is `compressed`, and adds an id for resending unless
    /// the application has given one, which the broker would then ignore.
    #[inline]
    pub(super) fn edit<'a>(
        &'a mut self,
        headers: Headers<&'a [u8]>,
        marks: Marks,
        compressed: bool,
        resend_id: Option<u128>,
    ) -> Result<Headers<&'a [u8]>, Error> {
        let resend_id = resend_id.filter(|_| !marks.has_own_id);
        let marks_agree = marks.compressed == compressed && (compressed || marks.size.is_none());
        if marks_agree && resend_id.is_none() {
            return Ok(headers);
        }
        let compressed = (!marks_agree).then_some(compressed);
        Ok(Headers {
            properties: self.rewrite(headers.properties, compressed, resend_id)?,
            ..headers
        })
    }

    fn rewrite(
        &mut self,
        properties: Properties<&[u8]>,
        compressed: Option<bool>,
        resend_id: Option<u128>,
    ) -> Result<Properties<&[u8]>, ContentError> {
        self.0.copy_from(properties)?;
        match compressed {
            None => &mut self.0,
            Some(true) => self.0.set(COMPRESSED, true),
            Some(false) => self.0.remove(COMPRESSED).remove(SIZE),
        };
        if let Some(id) = resend_id {
            self.0.set(RESEND_ID, &id.to_be_bytes()[..]);
        }
        Ok(self.0.build())
    }
}
