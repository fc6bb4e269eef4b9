//! A message as cursors keep it.

use std::{fmt, io};

use artemis_core_codec::{
    ChannelId, Encode, EncodeError, Frame, PacketType, Version,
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

/// A message in one allocation, which its clones share.
#[derive(Clone, Eq)]
pub struct Message(pub(super) Bytes);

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
        contents.to_record(0).map(Self)
    }

    /// Finds the headers and the body, in a time that doesn't depend on their size.
    pub fn contents(&self) -> Contents<'_> {
        Contents::of_record(&self.0).expect("a message is checked when it is made").0
    }

    /// The bytes that it takes in memory.
    pub fn size(&self) -> u64 {
        self.0.len() as u64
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

    pub(crate) fn large_body(&self) -> Option<BodyId> {
        match self.body {
            Body::Large { id, .. } => Some(id),
            Body::Inline(_) => None,
        }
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
