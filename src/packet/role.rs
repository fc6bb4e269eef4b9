//! What a packet is for, as opposed to how it is laid out.

use crate::{PacketType, Version};

/// Which end of a connection sends a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sender {
    /// Only clients.
    Client,
    /// Only brokers.
    Broker,
    /// Either end.
    Both,
    /// A broker, to another broker. Whichever of the two opened the connection, no client sends or
    /// reads it.
    BetweenBrokers,
}

/// The facts about a packet type that its layout doesn't show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Role {
    /// Who sends it.
    pub sender: Sender,
    /// Whether it completes a call.
    pub is_response: bool,
    /// The [newest form](super::Packet::into_newest) of the reply that it can ask for.
    /// [`Encode::expected_reply`](super::Encode::expected_reply) says whether a packet does.
    pub reply: Option<PacketType>,
    /// The first version that has it, unless all do.
    pub since: Option<Version>,
    /// Whether decoding it needs the version.
    pub layout_depends_on_version: bool,
    /// Two packets decide this by a field, so it is public only on `Frame`.
    pub(super) confirmed: bool,
}

pub(super) const FROM_CLIENT: Role = Role {
    sender: Sender::Client,
    is_response: false,
    reply: None,
    since: None,
    layout_depends_on_version: false,
    confirmed: true,
};
pub(super) const FROM_BROKER: Role = Role { sender: Sender::Broker, ..FROM_CLIENT };
pub(super) const FROM_BOTH: Role = Role { sender: Sender::Both, ..FROM_CLIENT };
pub(super) const RESPONSE: Role = Role { is_response: true, ..FROM_BROKER };
pub(super) const BETWEEN_BROKERS: Role = Role { sender: Sender::BetweenBrokers, ..FROM_CLIENT };
pub(super) const BROKERS_RESPONSE: Role = Role { is_response: true, ..BETWEEN_BROKERS };

impl Role {
    pub(super) const fn since(self, version: i32) -> Self {
        Self { since: Some(Version(version)), ..self }
    }

    /// The confirmation window doesn't number it.
    pub(super) const fn unconfirmed(self) -> Self {
        Self { confirmed: false, ..self }
    }
}
