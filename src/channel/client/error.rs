use core::{fmt, time::Duration};

use thiserror::Error;

use crate::{
    ContentError, DecodeError, EncodeError, FrameError, JavaString, PacketType, Version,
    channel::{ConfirmationError, TtlExpired},
    credit::{AcquireError, NegativeCredits},
    packet::Exception,
    types::{DisconnectReason, ExceptionCode},
};

/// Why a send, a call, a consumer or a session failed.
///
/// After [`Connection`](Self::Connection) and [`SessionLost`](Self::SessionLost) the broker may or
/// may not have acted. After any other it has not.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The broker said no.
    #[error(transparent)]
    Rejected(#[from] Rejection),
    /// The address is full, or stayed blocked past the producer's timeout.
    #[error(transparent)]
    Credit(#[from] AcquireError),
    /// The connection failed.
    #[error(transparent)]
    Connection(#[from] ConnectionError),
    /// After a reconnect, the broker no longer had the session.
    #[error("the broker no longer has the session")]
    SessionLost,
    /// The session, producer or consumer has been closed, by either end.
    #[error("the session, producer or consumer is closed")]
    Closed,
    /// It was withdrawn with [`Client::cancel`](super::Client::cancel).
    #[error("the send was cancelled")]
    Cancelled,
    /// Not now: the session isn't open yet, or the producer's [`Readiness`](super::Readiness) is
    /// another, or a transaction would end before a message that the client still holds.
    #[error("not ready for this yet; try again after more input or output")]
    NotReady,
    /// The message has no address, or another than its producer.
    #[error("a message needs an address, and it must be its producer's if that has one")]
    WrongAddress,
    /// The packet has a method of its own, or is no request of this kind.
    #[error("{0} can't be sent with this method")]
    WrongPacket(PacketType),
    /// The packet can't be encoded.
    #[error(transparent)]
    Encode(#[from] EncodeError),
    /// The message's properties are malformed.
    #[error(transparent)]
    Content(#[from] ContentError),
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
    /// The broker cut the connection because a consumer was too slow.
    #[error("the broker ended the connection because a consumer was too slow")]
    SlowConsumer,
    /// The broker refused the connection, as it does a wrong password from Artemis 2.57 on.
    #[error(transparent)]
    Refused(Rejection),
    /// The broker's version is too old, or not the one that open sessions use.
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
    /// The broker confirms nothing.
    #[error(transparent)]
    Confirmation(#[from] ConfirmationError),
}

impl ConnectionError {
    /// Whether another connection might fare better.
    pub(super) fn is_transient(&self) -> bool {
        matches!(self, Self::Lost | Self::Silent(_) | Self::NoReply(_) | Self::Disconnected(_))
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
