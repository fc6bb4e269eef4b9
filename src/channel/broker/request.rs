//! What a [`Connection`](super::Connection) asks of its broker.

use std::{
    borrow::Cow, boxed::Box, fmt::Display, marker::PhantomData, string::String, string::ToString,
    vec::Vec,
};

use thiserror::Error;

use crate::{
    ChannelId, JavaString, Packet, SimpleString, Version,
    channel::Credentials,
    message::{Headers, Message},
    packet::{AddressInfo, CreateAddress, CreateConsumer, NewQueue, QueueInfo},
    types::{ConsumerId, ExceptionCode},
};

/// What a client wants, the same at every version. `T` is your handle on a delivered message.
///
/// [Answer](super::Connection::answer) each `reply` once, now or later and in any order.
#[derive(Debug)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Request<'a, T> {
    /// The handshake has `credentials`. A refusal ends the connection; a success opens nothing.
    Login { credentials: Credentials, reply: Responder },
    /// Authenticate a new session. If you accept, it stays open until `CloseSession` or
    /// [`close`](super::Connection::close).
    OpenSession { credentials: Option<Credentials>, reply: Responder },
    /// Discard the session's uncommitted sends and its upload, end its consumers, and put
    /// `returned` back.
    CloseSession { returned: Vec<Returned<T>>, reply: Responder },
    /// Label the session. If the label is `unique` and another session has it, refuse with
    /// [`DUPLICATE_METADATA`](ExceptionCode::DUPLICATE_METADATA).
    Metadata {
        key: JavaString<&'a [u8]>,
        value: JavaString<&'a [u8]>,
        unique: bool,
        reply: Responder,
    },

    /// Create an address, or add routing types to it.
    CreateAddress { address: CreateAddress<&'a [u8]>, reply: Responder },
    /// Create a queue. A `shared` one may exist already, and unless it is durable it goes with its
    /// last consumer. A temporary one goes with the connection.
    CreateQueue { queue: Box<NewQueue<&'a [u8]>>, shared: bool, reply: Responder },
    /// Delete a queue and its messages.
    DeleteQueue { name: SimpleString<&'a [u8]>, reply: Responder },
    /// Describe a queue. One that doesn't exist is no reason to refuse.
    QueueQuery { name: SimpleString<&'a [u8]>, reply: Responder<QueueInfo> },
    /// Describe an address, likewise.
    AddressQuery { address: SimpleString<&'a [u8]>, reply: Responder<AddressInfo> },

    /// Pass this to the [`Granter`](crate::credit::Granter), and its reply to
    /// [`answer_credit`](super::Connection::answer_credit).
    Credit { address: SimpleString<&'a [u8]>, credits: i32 },
    /// Take a message for `address`, which is the session's default if the message names none. Keep
    /// a `transacted` one aside until `Commit`. Answer for any other durable one when it is on disk.
    ///
    /// After a lost connection, a client asks whether you still know a duplicate id by a `transacted`
    /// send whose reply it doesn't await, and rolls that back. If you do, refuse it with
    /// [`DUPLICATE_ID_REJECTED`](ExceptionCode::DUPLICATE_ID_REJECTED). Otherwise the client sends
    /// nothing a second time.
    Send {
        address: SimpleString<Cow<'a, [u8]>>,
        message: Message<&'a [u8]>,
        transacted: bool,
        reply: Responder,
    },
    /// Make room for a large message's body, in place of any unfinished one on this session.
    StartUpload { headers: Headers, reply: Responder },
    /// Append `bytes` to that body.
    ContinueUpload { bytes: &'a [u8], reply: Responder },
    /// Append the last `bytes`, and take the message as for `Send`. These `headers` have its address.
    FinishUpload { headers: Headers, bytes: &'a [u8], transacted: bool, reply: Responder },
    /// Discard that body. Its sender has been told why.
    AbortUpload,

    /// Attach a consumer to a queue, and describe the queue.
    CreateConsumer { consumer: CreateConsumer<&'a [u8]>, reply: Responder<QueueInfo> },
    /// Detach a consumer, and put `returned` back.
    CloseConsumer { consumer: ConsumerId, returned: Vec<Returned<T>>, reply: Responder },
    /// Deliver what this consumer can have now, then answer. The client takes that for "no more".
    Flush { consumer: ConsumerId, reply: Responder },
    /// Remove these for good. Acknowledgements in a transaction come with its `Commit` instead.
    Acknowledge { messages: Vec<T>, reply: Responder },
    /// The client found that this message had expired.
    Expire { message: T },

    /// Take the session's transacted sends and remove `acknowledged`, all or nothing. If you
    /// refuse, discard the former and put the latter back.
    Commit { acknowledged: Vec<T>, reply: Responder },
    /// Discard the session's transacted sends, and put `returned` back. The commit of a failed
    /// transaction comes as this too.
    Rollback { returned: Vec<Returned<T>>, reply: Responder },
}

/// A message that was delivered, and goes back to its queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Returned<T> {
    /// Your handle.
    pub message: T,
    /// Whether the delivery counts. It doesn't if the message only sat in the client's buffer.
    pub delivered: bool,
}

/// A consumer, among all on its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConsumerKey {
    /// Its session.
    pub session: ChannelId,
    /// Its number there.
    pub id: ConsumerId,
}

/// The duty to answer one request with an `A` or a [`Refusal`]. The session's later replies wait
/// for it.
#[derive(Debug)]
#[must_use = "the session's later replies wait for this answer"]
pub struct Responder<A = ()> {
    pub(super) channel: ChannelId,
    pub(super) number: u64,
    awaited: bool,
    answer: PhantomData<fn(A)>,
}

impl<A> Responder<A> {
    pub(super) fn new(channel: ChannelId, number: u64, awaited: bool) -> Self {
        Self { channel, number, awaited, answer: PhantomData }
    }

    /// Whether the client waits for the answer. If it doesn't, a refused send fails its
    /// transaction, or outside one ends the connection, since nothing else would tell the sender.
    pub fn is_awaited(&self) -> bool {
        self.awaited
    }
}

/// What a request can succeed with: `()`, [`QueueInfo`] or [`AddressInfo`].
pub trait Answer: sealed::IntoReply {}

impl<A: sealed::IntoReply> Answer for A {}

mod sealed {
    use super::*;

    pub trait IntoReply {
        /// `None` for a plain success.
        fn into_reply(self, version: Version) -> Option<Packet>;
    }

    impl IntoReply for () {
        #[inline]
        fn into_reply(self, _: Version) -> Option<Packet> {
            None
        }
    }

    impl IntoReply for QueueInfo {
        fn into_reply(self, version: Version) -> Option<Packet> {
            Some(self.for_version(version))
        }
    }

    impl IntoReply for AddressInfo {
        fn into_reply(self, version: Version) -> Option<Packet> {
            Some(self.for_version(version))
        }
    }
}

/// Why a request failed, as its sender will hear it.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error("{reason}")]
#[non_exhaustive]
pub struct Refusal {
    /// Decides which exception a Java client throws.
    pub code: ExceptionCode,
    /// Its message.
    pub reason: String,
}

impl Refusal {
    /// A refusal of any kind.
    pub fn new(code: ExceptionCode, reason: impl Display) -> Self {
        Self { code, reason: reason.to_string() }
    }

    /// The request makes no sense now.
    pub fn illegal(reason: impl Display) -> Self {
        Self::new(ExceptionCode::ILLEGAL_STATE, reason)
    }

    /// "This broker does not support `what`".
    pub fn unsupported(what: impl Display) -> Self {
        let reason = format_args!("this broker does not support {what}").to_string();
        Self { code: ExceptionCode::UNSUPPORTED_PACKET, reason }
    }
}
