//! A message as cursors keep it.

use std::{fmt, io, sync::Arc};

use artemis_core_codec::{
    ChannelId, Encode, EncodeError, Frame, PacketType, Version,
    credit::Policy,
    message::{self, Headers},
    packet::{Deliver, DeliverLarge},
    types::{ConsumerId, Payload},
};
use bytes::Bytes;

use super::BodyId;
use crate::store::damaged;

/// A record is the frame that would deliver the message at this version. It counts the deliveries
/// so far, and a large message has its body's number in place of a consumer's.
const LAYOUT: Version = Version(136);

/// A message. Its clones share it.
#[derive(Clone)]
pub struct Message(Arc<Shared>);

/// The record, and what a cursor would otherwise parse it for at every step.
struct Shared {
    record: Bytes,
    priority: u8,
    durable: bool,
    expiration: i64,
    due: Option<i64>,
    large_body: Option<BodyId>,
    whole_size: u64,
}

/// What a [`Message`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contents<'a> {
    /// The headers and properties.
    pub headers: Headers<&'a [u8]>,
    /// The body.
    pub body: Body<'a>,
}

/// A message's body, or where to find it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body<'a> {
    /// It is in the message.
    Inline(Payload<&'a [u8]>),
    /// It is in the depot's [`Bodies`](super::Bodies).
    Large {
        /// Which one.
        id: BodyId,
        /// How many bytes it has.
        size: u64,
    },
}

impl Message {
    /// Copies `contents`.
    ///
    /// # Errors
    /// If they pass 2 GiB.
    pub fn new(contents: Contents<'_>) -> Result<Self, EncodeError> {
        Ok(Self::of(contents.to_record(0)?, &contents))
    }

    pub(super) fn of(record: Bytes, contents: &Contents<'_>) -> Self {
        let headers = &contents.headers;
        Self(Arc::new(Shared {
            record,
            priority: headers.priority.clamp(0, 9) as u8,
            durable: headers.durable,
            expiration: headers.expiration,
            due: headers.scheduled_delivery().ok().flatten(),
            large_body: if let Body::Large { id, .. } = contents.body { Some(id) } else { None },
            whole_size: contents.size(),
        }))
    }

    /// Finds the headers and the body, in a time that doesn't depend on their size.
    #[inline]
    pub fn contents(&self) -> Contents<'_> {
        Contents::of_record(&self.0.record).expect("a message is checked when it is made").0
    }

    /// The bytes that it takes in memory.
    pub fn size(&self) -> u64 {
        self.0.record.len() as u64
    }

    /// What it counts for. Only under PAGE do the limits leave out a body that is on disk.
    pub(super) fn charge(&self, policy: Policy) -> u64 {
        if policy == Policy::Page { self.size() } else { self.0.whole_size }
    }

    pub(super) fn record(&self) -> Bytes {
        self.0.record.clone()
    }

    pub(super) fn priority(&self) -> u8 {
        self.0.priority
    }

    pub(super) fn due(&self) -> Option<i64> {
        self.0.due
    }

    pub(crate) fn is_durable(&self) -> bool {
        self.0.durable
    }

    pub(crate) fn expiration(&self) -> i64 {
        self.0.expiration
    }

    pub(crate) fn large_body(&self) -> Option<BodyId> {
        self.0.large_body
    }
}

impl Eq for Message {}

impl<'a> From<message::Message<&'a [u8]>> for Contents<'a> {
    fn from(message: message::Message<&'a [u8]>) -> Self {
        Self { headers: message.headers, body: Body::Inline(message.body) }
    }
}

/// A record's count of deliveries is no part of its message.
impl PartialEq for Message {
    fn eq(&self, other: &Self) -> bool {
        self.contents() == other.contents()
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.contents().fmt(f)
    }
}

impl<'a> Contents<'a> {
    pub(super) fn to_record(self, deliveries: i32) -> Result<Bytes, EncodeError> {
        let Self { headers, body } = self;
        match body {
            Body::Inline(body) => encode(
                &Deliver::new(message::Message { body, headers }, ConsumerId(0))
                    .with_delivery_count(deliveries),
            ),
            Body::Large { id, size } => encode(
                &DeliverLarge::new(ConsumerId(id.0 as i64), size as i64, headers)
                    .with_delivery_count(deliveries),
            ),
        }
    }

    /// The contents, and the deliveries so far.
    #[inline]
    pub(super) fn of_record(record: &'a [u8]) -> io::Result<(Self, i32)> {
        let read = |frame: Frame<&'a [u8]>| match frame.packet_type() {
            PacketType::SESS_RECEIVE_MSG => {
                let Deliver { message, delivery_count, .. } = frame.decode_as(LAYOUT).ok()?;
                Some((
                    Self { headers: message.headers, body: Body::Inline(message.body) },
                    delivery_count,
                ))
            }
            _ => {
                let start: DeliverLarge<_> = frame.decode_as(LAYOUT).ok()?;
                let body = Body::Large {
                    id: BodyId(start.consumer_id.0 as u64),
                    size: start.large_message_size as u64,
                };
                Some((Self { headers: start.headers, body }, start.delivery_count))
            }
        };
        Frame::new(record).and_then(read).ok_or_else(|| damaged("a message"))
    }

    /// The message's size with its body, wherever that is.
    pub(crate) fn size(&self) -> u64 {
        match self.body {
            Body::Inline(body) => {
                message::Message { body, headers: self.headers }.credit_cost() as u64
            }
            Body::Large { size, .. } => self.headers.credit_cost() as u64 + size,
        }
    }
}

/// A packet as a record of the store.
pub(crate) fn encode(packet: &impl Encode) -> Result<Bytes, EncodeError> {
    let mut record = Vec::with_capacity(packet.encoded_len(LAYOUT)?);
    packet.encode(ChannelId::FIRST_SESSION, LAYOUT, &mut record)?;
    Ok(record.into())
}

/// The packet in such a record.
pub(crate) fn decode(record: &[u8]) -> Option<artemis_core_codec::Packet<&[u8]>> {
    Frame::new(record)?.decode(LAYOUT).ok()
}

/// A message that a [`Cursor`](super::Cursor) has handed out. Give it back to that cursor, one way
/// or another: until then it counts toward its address's limits.
#[derive(Debug)]
#[must_use]
pub struct Held {
    pub(super) message: Message,
    pub(super) position: u64,
    pub(super) priority: u8,
    pub(super) stored: bool,
    /// Whether memory had room when it arrived.
    pub(super) fits: bool,
    pub(super) deliveries: i32,
    /// What the granter has been told.
    pub(super) charge: u64,
}

impl Held {
    /// The message.
    pub fn message(&self) -> &Message {
        &self.message
    }

    /// How often it has been delivered and put back.
    pub fn deliveries(&self) -> i32 {
        self.deliveries
    }
}
