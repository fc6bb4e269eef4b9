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
    /// Nothing. It waits for credit, a reply, its turn to upload, room in the output, the end of a
    /// transaction, or a connection.
    Busy,
}

/// Something that happened to a [`Client`](super::Client). It deals with its sessions' credit itself,
/// so its caller never meets [`credit::Event`](crate::credit::Event) or that module's `Producer`.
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
        /// `Ok` if a queue has it, or will when its transaction commits. A topic without
        /// subscribers and a full address under the DROP policy also accept a message.
        result: Result<(), Error>,
    },
    /// The outcome of a call or an acknowledgement. It comes once for each id.
    Replied {
        /// The call.
        id: RequestId,
        /// What the broker answered.
        result: Result<Reply, Error>,
    },
    /// The producer is no longer busy. It comes once after [`poll_ready`](super::Client::poll_ready)
    /// or a send has found it so.
    Ready(Producer),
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
    /// All that the consumer has handed out and that is unacknowledged, a half-read large message
    /// too, has gone back to the queue and will come again. A browser starts from the beginning.
    Voided(Consumer),
    /// A paused consumer has something to [`receive`](super::Client::receive). It comes once after
    /// that has found nothing.
    Readable(Consumer),
    /// The cluster's [`ClusterTopology`](super::ClusterTopology) has changed.
    TopologyChanged,
    /// The connection is gone, but sessions with [`Recovery`](super::Recovery) are kept. Close the
    /// socket, then [`reconnect`](super::Client::reconnect) or [`abandon`](super::Client::abandon).
    Interrupted(ConnectionError),
    /// The session has been restored on the new connection.
    Resumed {
        /// The session.
        session: Session,
    },
    /// The last event. Everything pending has failed with this error, and so will later calls.
    Failed(ConnectionError),
}

impl Consumer {
    /// Its id on the wire, for [`Client::one_way`](super::Client::one_way).
    pub fn id(self) -> ConsumerId {
        self.1
    }
}
