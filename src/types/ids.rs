//! Identifiers, each a type of its own so that two can't be swapped.

use core::fmt;

use super::ExceptionCode;
use crate::{
    storage::without_storage,
    wire::{Parse, Parsed, Sink, Write, parse_as, transparent},
};

macro_rules! ids {
    ($($(#[$meta:meta])* $name:ident($repr:ty);)*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize))]
        pub struct $name(pub $repr);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        transparent!($name);
        without_storage!($name);
    )*};
}

ids! {
    /// The channel that a frame travels on. Each session has its own, which the client picks.
    ChannelId(i64);
    /// A consumer within a session, numbered by the client.
    ConsumerId(i64);
    /// A producer within a session, numbered by the client.
    #[doc(alias = "senderID")]
    ProducerId(i32);
    /// A message, numbered by the broker.
    MessageId(i64);
    /// Ties a reply to its request. The broker copies it unchanged.
    CorrelationId(i64);
    /// A record in a broker's journal.
    RecordId(i64);
    /// A transaction in a broker's journal.
    TransactionId(i64);
}

transparent!(ExceptionCode);
without_storage!(ExceptionCode, UserId);

impl ChannelId {
    /// Carries pings, topology and disconnects.
    pub const PING: Self = Self(0);
    /// Carries the requests that create and reattach sessions.
    pub const CONTROL: Self = Self(1);
    /// Carries a primary's data to its backup.
    pub const REPLICATION: Self = Self(2);
    /// Carries what the nodes of a cluster ask of each other.
    pub const CLUSTER: Self = Self(3);
    /// Carries requests to federate.
    pub const FEDERATION: Self = Self(4);
    /// The lowest id that a session may take.
    pub const FIRST_SESSION: Self = Self(10);
}

impl CorrelationId {
    /// The id in the reply to a request that has none. Java clients ignore such a reply if it
    /// carries anything else.
    pub const NONE: Self = Self(-1);
}

/// These have no marker: they are there if there is room for them.
macro_rules! optional_by_room {
    ($($name:ident),*) => {$(
        impl Parse<'_> for Option<$name> {
            #[inline]
            fn parse(input: &[u8]) -> Parsed<'_, Self> {
                if input.len() < size_of::<$name>() {
                    return Ok((input, None));
                }
                parse_as(input, Some)
            }
        }

        impl Write for Option<$name> {
            #[inline]
            fn write(&self, sink: &mut impl Sink) {
                if let Some(id) = self {
                    id.write(sink);
                }
            }
        }
    )*};
}

optional_by_room!(CorrelationId, RecordId);

/// The sender's own id for a message: a UUID, which JMS shows as the message id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct UserId(pub [u8; 16]);

/// Unlike every other marker, only 1 means present.
impl Parse<'_> for Option<UserId> {
    #[inline]
    fn parse(input: &[u8]) -> Parsed<'_, Self> {
        match u8::parse(input)? {
            (input, 1) => parse_as(input, |bytes| Some(UserId(bytes))),
            (input, _) => Ok((input, None)),
        }
    }
}

impl Write for Option<UserId> {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        u8::from(self.is_some()).write(sink);
        if let Some(UserId(bytes)) = *self {
            sink.put_array(bytes);
        }
    }
}
