use std::{io, sync::Arc};

use artemis_core_codec::{
    ContentError,
    channel::client::{self, ConnectionError, Rejection},
    credit::AcquireError,
    large::LargeMessageError,
};
use thiserror::Error;

use crate::{DialError, SettingsError};

/// The result of any call of this crate.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a call failed.
///
/// After [`InDoubt`](Self::InDoubt) the broker may have acted. After any other error it has not.
#[derive(Clone, Debug, Error)]
#[non_exhaustive]
pub enum Error {
    /// The broker may or may not have acted, for the reason inside.
    #[error("the outcome is in doubt: {0}")]
    InDoubt(Box<Error>),
    /// The URL or a setting can't be used.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// No broker could be reached.
    #[error(transparent)]
    Dial(#[from] DialError),
    /// The connection failed.
    #[error(transparent)]
    Connection(ConnectionError),
    /// The broker said no.
    #[error(transparent)]
    Rejected(Rejection),
    /// The broker failed an XA request.
    #[error("the broker answered XA error {code}: {message:?}")]
    Xa {
        /// The standard XA code, such as -4 for `XAER_NOTA`.
        code: i32,
        /// The broker's description.
        message: String,
    },
    /// The broker refused credit for the address, or withheld it past the producer's deadline.
    #[error(transparent)]
    Credit(AcquireError),
    /// No queue would have taken the message.
    #[error("address {address:?} {reason}")]
    NoQueue {
        /// Where the message was to go.
        address: String,
        /// What is wrong with that address.
        reason: &'static str,
    },
    /// The transaction lost some of its work, so all of it was rolled back.
    #[error("the transaction was rolled back")]
    RolledBack,
    /// The broker no longer has the ids by which it would know a second copy, so the message was not
    /// sent again after a lost connection. This is always the cause of a doubt.
    #[error("the connection was lost, and the broker would no longer know a second copy")]
    Forgotten,
    /// The delivery was acknowledged already, or has gone back to its queue and will come again.
    #[error("the message was acknowledged already, or has gone back to its queue")]
    NotHeld,
    /// The broker ended the consumer, as it does when the queue is deleted.
    #[error("the broker ended the consumer; its queue may have been deleted")]
    ConsumerEnded,
    /// The connection, or the consumer or transaction that this belongs to, has been closed.
    #[error("the connection, consumer or transaction has been closed or dropped")]
    Closed,
    /// No answer came in time.
    #[error("timed out waiting for {0}")]
    TimedOut(&'static str),
    /// The message is larger than [the limit](crate::Settings::with_max_message_size).
    #[error("the body is over the limit of {limit} bytes; read it with Delivery::reader")]
    TooLarge {
        /// The limit in force.
        limit: usize,
    },
    /// The body is of another type, or malformed.
    #[error("the message can't be read that way: {0}")]
    Unreadable(String),
    /// What was asked for makes no sense, or a broker would accept it and then lose it.
    #[error("{0}")]
    Invalid(String),
    /// A management operation failed. This has its resource and the broker's words.
    #[error("the management call failed: {0:?}")]
    Management(String),
    /// The source of a streamed body failed.
    #[error("can't read the body: {0}")]
    Io(Arc<io::Error>),
}

impl Error {
    /// Whether the broker may have acted all the same.
    pub fn is_in_doubt(&self) -> bool {
        matches!(self, Self::InDoubt(_))
    }
}

impl From<client::Error> for Error {
    fn from(error: client::Error) -> Self {
        use client::Error as Codec;
        match error {
            Codec::InDoubt(cause) => Self::InDoubt(Box::new((*cause).into())),
            Codec::Connection(error) => Self::Connection(error),
            Codec::Rejected(rejection) => Self::Rejected(rejection),
            Codec::Xa { code, message } => {
                Self::Xa { code, message: message.unwrap_or_default().to_string_lossy() }
            }
            Codec::Credit(error) => Self::Credit(error),
            Codec::NoQueue { address, reason, .. } => {
                Self::NoQueue { address: address.to_string_lossy(), reason }
            }
            Codec::RolledBack => Self::RolledBack,
            Codec::Forgotten => Self::Forgotten,
            Codec::NotHeld => Self::NotHeld,
            Codec::ConsumerEnded => Self::ConsumerEnded,
            Codec::Closed | Codec::Cancelled => Self::Closed,
            Codec::NotReady => Self::Invalid("another XA branch is under way".into()),
            other => Self::Invalid(other.to_string()),
        }
    }
}

impl From<ContentError> for Error {
    fn from(error: ContentError) -> Self {
        Self::Unreadable(error.to_string())
    }
}

impl From<LargeMessageError> for Error {
    fn from(error: LargeMessageError) -> Self {
        Self::Unreadable(error.to_string())
    }
}
