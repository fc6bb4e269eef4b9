//! What the granter tells the broker.

use std::time::Instant;

use thiserror::Error;

use crate::{ChannelId, SimpleString};

/// The broker's own number for a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(pub u64);

/// A session, among all that a broker has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId {
    /// The connection that it is on.
    pub connection: ConnectionId,
    /// Its channel on that connection.
    pub channel: ChannelId,
}

impl SessionId {
    /// The session on `channel` of `connection`.
    pub const fn new(connection: ConnectionId, channel: ChannelId) -> Self {
        Self { connection, channel }
    }
}

/// Why a request or a message was held back. The wire carries no cause, so log it.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// [`Granter::block`](super::Granter::block) was called.
    #[error("an operator has blocked the address")]
    Operator,
    /// [`disk_max_bytes`](super::GranterSettings::disk_max_bytes) is reached.
    #[error("the disk is at its limit")]
    Disk,
    /// [`max_bytes`](super::AddressSettings::max_bytes) is reached.
    #[error("the address is at its limit on bytes")]
    AddressBytes,
    /// [`max_messages`](super::AddressSettings::max_messages) is reached.
    #[error("the address is at its limit on messages")]
    AddressMessages,
    /// [`global_max_bytes`](super::GranterSettings::global_max_bytes) is reached.
    #[error("the broker's memory is at its limit")]
    GlobalMemory,
    /// [`max_addresses`](super::GranterSettings::max_addresses) is reached.
    #[error("the table of addresses is full")]
    TooManyAddresses,
    /// [`max_address_len`](super::GranterSettings::max_address_len) is exceeded.
    #[error("the address is too long")]
    AddressTooLong,
    /// [`max_parked`](super::GranterSettings::max_parked) is reached, or its share for a connection.
    #[error("too many credit requests are parked")]
    TooManyParked,
}

/// What becomes of a credit request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// A grant is queued.
    Grant,
    /// The reply will be queued when there is room, or when the request times out.
    Park(Cause),
    /// A refusal is queued.
    Refuse(Cause),
}

/// What to do with a message that has arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Admission {
    /// Keep it in memory, and [report](super::Granter::add_message) it.
    Accept,
    /// Write it to disk.
    Page,
    /// Discard it, and tell the sender nothing.
    Drop(Cause),
    /// Discard it, and answer that the address is full.
    Reject(Cause),
}

/// A [`Granter`](super::Granter)'s one answer to a credit request. `Packet::from` makes its packet.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// Where to send it.
    pub session: SessionId,
    /// The request's address, byte for byte.
    pub address: SimpleString,
    /// The request's amount.
    pub credits: i32,
    /// `None` for a [`CreditGrant`](crate::packet::CreditGrant); otherwise the cause of a
    /// [`CreditRefusal`](crate::packet::CreditRefusal).
    pub refusal: Option<Cause>,
}

/// What is held in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The size of the messages.
    pub bytes: u64,
    /// Their number.
    pub messages: u64,
}

impl Usage {
    pub(super) fn changed(self, removed: Self, added: Self) -> Option<Self> {
        let change = |total: u64, removed, added| total.checked_sub(removed)?.checked_add(added);
        Some(Self {
            bytes: change(self.bytes, removed.bytes, added.bytes)?,
            messages: change(self.messages, removed.messages, added.messages)?,
        })
    }
}

/// The state of one address, for metrics and for finding out why its producers are blocked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AddressStatus {
    /// What it holds in memory.
    pub usage: Usage,
    /// What its limits and policy say to a request now.
    pub decision: Decision,
    /// How many requests are parked on it.
    pub parked: usize,
    /// When the oldest of them arrived.
    pub parked_since: Option<Instant>,
}
