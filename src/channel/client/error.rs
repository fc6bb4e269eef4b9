use core::{fmt, time::Duration};
use std::boxed::Box;

use thiserror::Error;

use super::Endpoint;
use crate::{
    ContentError, DecodeError, EncodeError, FrameError, JavaString, PacketType, SimpleString,
    Version,
    channel::TtlExpired,
    credit::{AcquireError, NegativeCredits},
    dispatch::DispatchError,
    packet::Exception,
    types::{DisconnectReason, ExceptionCode},
};

/// Why a send, a call, a consumer or a session failed.
///
/// Every request ends in one of three ways: `Ok` is **done**, [`InDoubt`](Self::InDoubt) is **in
/// doubt**, and any other error is **not done**.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The broker may or may not have acted, for the reason inside.
    #[error("the outcome is in doubt: {0}")]
    InDoubt(Box<Error>),
    /// The broker said no.
    #[error(transparent)]
    Rejected(#[from] Rejection),
    /// The broker failed an XA request.
    #[error("the broker answered XA error {code}{}", Suffix(.message.as_ref()))]
    Xa {
        /// The standard XA code, such as -4 for `XAER_NOTA`.
        code: i32,
        /// The broker's description.
        message: Option<JavaString>,
    },
    /// The address is full, or stayed blocked past the producer's timeout.
    #[error(transparent)]
    Credit(#[from] AcquireError),
    /// The connection failed.
    #[error(transparent)]
    Connection(#[from] ConnectionError),
    /// The transaction lost some of its work, to a failed send or a lost connection, so all of it
    /// was rolled back.
    #[error("the transaction was rolled back")]
    RolledBack,
    /// The broker no longer has the ids by which it would know a second copy, so the message was not
    /// sent again after a lost connection. This is always the cause of a doubt.
    #[error("the connection was lost, and the broker would no longer know a second copy")]
    Forgotten,
    /// An XA session sends and acknowledges only within a branch.
    #[error("the XA session has no branch under way")]
    NoBranch,
    /// No queue would have taken the message.
    #[error("address {address:?} {reason}")]
    #[non_exhaustive]
    NoQueue {
        /// Where the message was to go.
        address: SimpleString,
        /// What is wrong with that address.
        reason: &'static str,
    },
    /// A broker would cut the connection over this, or accept it and then lose it.
    #[error("this can't be sent: {0}")]
    Unfit(&'static str),
    /// The consumer doesn't hold the message. It has been acknowledged already, or was
    /// [voided](super::Event::Voided) and will be delivered again.
    #[error("the message was acknowledged already, or has gone back to its queue")]
    NotHeld,
    /// The broker ended the consumer, as it does when the queue is deleted.
    #[error("the broker ended the consumer; its queue may have been deleted")]
    ConsumerEnded,
    /// The session, producer or consumer has been closed.
    #[error("the session, producer or consumer is closed")]
    Closed,
    /// It was withdrawn with [`Client::cancel`](super::Client::cancel).
    #[error("the send was cancelled")]
    Cancelled,
    /// Not now: the session isn't open yet, or the producer's [`Readiness`](super::Readiness) is
    /// another, or an XA branch is under way.
    #[error("not ready for this yet; try again after more input or output")]
    NotReady,
    /// The message has no address, or another than its producer.
    #[error("a message needs an address, and it must be its producer's if that has one")]
    WrongAddress,
    /// The packet has a method of its own, or is no request for this kind of session.
    #[error("{0} can't be sent with this method on this session")]
    WrongPacket(PacketType),
    /// The packet can't be encoded.
    #[error(transparent)]
    Encode(#[from] EncodeError),
    /// The message's properties or body are malformed.
    #[error(transparent)]
    Content(#[from] ContentError),
}

impl Error {
    /// Whether the broker may have acted all the same.
    pub fn is_in_doubt(&self) -> bool {
        matches!(self, Self::InDoubt(_))
    }

    pub(super) fn in_doubt(self) -> Self {
        if self.is_in_doubt() { self } else { Self::InDoubt(Box::new(self)) }
    }

    /// For a step that failed before anything could take effect.
    pub(super) fn not_done(self) -> Self {
        if let Self::InDoubt(cause) = self { *cause } else { self }
    }

    pub(super) fn is_rejection(&self, code: ExceptionCode) -> bool {
        matches!(self, Self::Rejected(rejection) if rejection.code == code)
    }
}

/// Why a connection ended. Close the socket.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConnectionError {
    /// The socket closed or failed.
    #[error("the connection to the broker was lost")]
    Lost,
    /// The broker sent nothing for a whole TTL.
    #[error(transparent)]
    Silent(#[from] TtlExpired),
    /// The broker left a request unanswered for this long.
    #[error("the broker left a request unanswered for {0:?}")]
    NoReply(Duration),
    /// The broker announced the end of the connection, with a reason if it gave one.
    #[error("the broker ended the connection{}", Suffix(.0.map(|reason| std::format!("{reason:?}"))))]
    Disconnected(Option<DisconnectReason>),
    /// A router sends the client to this broker.
    #[error("the broker redirected the client to {0}")]
    Redirected(Endpoint),
    /// The broker can't serve this client now, with its words if it gave any. It may be starting,
    /// or waiting for another node's messages.
    #[error("the broker can't serve this client now{}", Suffix(.0.as_ref()))]
    Unavailable(Option<Rejection>),
    /// The broker sent a reply that fits no request, as it does when its storage fails.
    #[error("the broker sent {0}, which answers no request")]
    StrayReply(PacketType),
    /// The broker cut the connection because a consumer was too slow.
    #[error("the broker ended the connection because a consumer was too slow")]
    SlowConsumer,
    /// The broker refused the connection, as it does a wrong password from Artemis 2.57 on.
    #[error(transparent)]
    Refused(Rejection),
    /// The broker's version is too old.
    #[error("the broker speaks protocol version {0}, which this connection can't use")]
    Version(Version),
    /// The broker sent a packet that makes no sense there and then.
    #[error("the broker sent {0}, which a client can't act on")]
    Unexpected(PacketType),
    /// The stream can't be cut into frames.
    #[error(transparent)]
    Frame(#[from] FrameError),
    /// A packet is malformed.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// One of the client's own packets can't be encoded.
    #[error(transparent)]
    Encode(#[from] EncodeError),
    /// The broker granted or refused a negative amount.
    #[error(transparent)]
    Credits(#[from] NegativeCredits),
}

impl ConnectionError {
    /// Whether another connection might fare better.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Lost
                | Self::Silent(_)
                | Self::NoReply(_)
                | Self::Disconnected(_)
                | Self::Redirected(_)
                | Self::Unavailable(_)
                | Self::StrayReply(_)
        )
    }
}

impl From<DispatchError<Self>> for ConnectionError {
    fn from(error: DispatchError<Self>) -> Self {
        match error {
            DispatchError::Decode(error) => error.into(),
            DispatchError::Unexpected(packet_type) => Self::Unexpected(packet_type),
            DispatchError::Handler { source, .. } => source,
        }
    }
}

/// The [`Exception`] that the broker answered with.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error("the broker answered {code}{}", Suffix(.message.as_ref()))]
#[non_exhaustive]
pub struct Rejection {
    /// The kind of failure.
    pub code: ExceptionCode,
    /// The broker's description.
    pub message: Option<JavaString>,
}

impl Rejection {
    /// Whether a broker that refuses a session this way may accept it later.
    pub(super) fn is_passing(&self) -> bool {
        // A router that turns a client away for good says so with REMOTE_DISCONNECT.
        self.code == ExceptionCode::SESSION_CREATION_REJECTED
            || !self.is_decision() && self.code != ExceptionCode::REMOTE_DISCONNECT
    }

    /// Whether the broker decided against the request. After any other code, such as a failure of
    /// its storage, it may have done some or all of the work.
    pub(super) fn is_decision(&self) -> bool {
        use ExceptionCode as Code;
        matches!(
            self.code,
            Code::UNSUPPORTED_PACKET
                | Code::QUEUE_DOES_NOT_EXIST
                | Code::QUEUE_EXISTS
                | Code::INVALID_FILTER_EXPRESSION
                | Code::ILLEGAL_STATE
                | Code::SECURITY_EXCEPTION
                | Code::ADDRESS_DOES_NOT_EXIST
                | Code::ADDRESS_EXISTS
                | Code::INCOMPATIBLE_CLIENT_SERVER_VERSIONS
                | Code::LARGE_MESSAGE_ERROR_BODY
                | Code::TRANSACTION_ROLLED_BACK
                | Code::SESSION_CREATION_REJECTED
                | Code::DUPLICATE_ID_REJECTED
                | Code::DUPLICATE_METADATA
                | Code::INTERCEPTOR_REJECTED_PACKET
                | Code::INVALID_TRANSIENT_QUEUE_USE
                | Code::TRANSACTION_TIMEOUT
                | Code::ADDRESS_FULL
                | Code::CLUSTER_SECURITY_EXCEPTION
                | Code::NOT_IMPLEMTNED_EXCEPTION
                | Code::MAX_CONSUMER_LIMIT_EXCEEDED
                | Code::UNEXPECTED_ROUTING_TYPE_FOR_ADDRESS
                | Code::INVALID_QUEUE_CONFIGURATION
                | Code::DELETE_ADDRESS_ERROR
        )
    }
}

impl From<Exception<&[u8]>> for Rejection {
    fn from(exception: Exception<&[u8]>) -> Self {
        Self { code: exception.code, message: exception.message.map(|text| text.detach()) }
    }
}

struct Suffix<T>(Option<T>);

impl<T: fmt::Display> fmt::Display for Suffix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|text| write!(f, ": {text}"))
    }
}
