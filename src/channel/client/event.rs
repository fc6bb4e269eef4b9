//! What the client tells its caller, and the handles that it names things by.

use super::{ConnectionError, Error, Reply};
use crate::{
    ChannelId, SimpleString,
    packet::{Deliver, DeliverChunk, DeliverLarge},
    types::{ConsumerId, ProducerId},
};

/// A session of one [`Client`](super::Client).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Session(pub(super) ChannelId);

/// A producer of one [`Client`](super::Client).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Producer(pub(super) Session, pub(super) ProducerId);

/// A consumer of one [`Client`](super::Client).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Consumer(pub(super) Session, pub(super) ConsumerId);

/// A send or a call. A client numbers them in rising order, and never uses a number twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub(super) i64);

/// What a producer can take now. It changes with input, output and timeouts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    /// A message, or the start of a large one.
    Ready,
    /// The next chunk of its large message.
    WantsChunk,
    /// Nothing. It waits for credit, a reply, its turn to upload, room in the output, or a
    /// connection.
    Busy,
}

/// Something that happened.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The session can be used.
    SessionOpened(Session),
    /// The session has ended or could not be opened. All its sends and calls have been settled.
    SessionClosed {
        /// The session.
        session: Session,
        /// `Ok` if it was closed as you asked.
        result: Result<(), Error>,
    },
    /// A send's outcome. It comes once for each, unless it was
    /// [fire-and-forget](super::SendMode::FireAndForget).
    Settled {
        /// The send.
        id: RequestId,
        /// Who sent it.
        producer: Producer,
        /// `Ok` if the broker accepted it. Artemis also accepts, and discards, a message for an
        /// address with no queue, or a full one under its DROP policy.
        result: Result<(), Error>,
    },
    /// A call's outcome. It comes once for each.
    Replied {
        /// The call.
        id: RequestId,
        /// What the broker answered.
        result: Result<Reply, Error>,
    },
    /// A send waits for credit. That is usual for a moment; if it lasts, the address is full.
    Blocked(Session, SimpleString),
    /// The broker has granted or refused the credit that the address waited for.
    Unblocked(Session, SimpleString),
    /// The broker has created the consumer.
    ConsumerOpened(Consumer),
    /// The consumer has ended or could not be created. The broker takes back what it had not
    /// acknowledged.
    ConsumerClosed {
        /// The consumer.
        consumer: Consumer,
        /// `Ok` if it was closed as you asked.
        result: Result<(), Error>,
    },
    /// A message.
    Message(Consumer, Deliver),
    /// The start of a large message. A [`Reassembler`](crate::large::Reassembler) checks the rest.
    LargeMessage(Consumer, DeliverLarge),
    /// The next part of the consumer's large message.
    Chunk(Consumer, DeliverChunk),
    /// The answer to a [`ForceDelivery`](crate::packet::ForceDelivery), with its sequence number.
    Marker(Consumer, i64),
    /// The connection is gone, but sessions with a confirmation window are kept. Close the socket,
    /// then [`reconnect`](super::Client::reconnect) or [`abandon`](super::Client::abandon).
    Interrupted(ConnectionError),
    /// The session carries on over the new connection.
    Resumed {
        /// The session.
        session: Session,
        /// If false, it had to be recreated: see [`Client::reconnect`](super::Client::reconnect).
        reattached: bool,
    },
    /// The last event. Everything pending has failed with this error, and so will later calls.
    Failed(ConnectionError),
}
