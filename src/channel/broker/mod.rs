//! What the protocol asks of a broker, whatever it does with the messages.
//!
//! Keep a `Connection` for each socket, and one `credit::Granter` for all. Both need `std`, and
//! `docs/broker.md` has a whole broker on them. The machine is made of these parts, for a broker
//! that needs what it leaves out, such as XA or reattaching:
//!
//! | Job | Use |
//! |---|---|
//! | Keep strangers out, agree on a version, open sessions | [`Gate`], [`Credentials`](super::Credentials) |
//! | Answer exactly the requests that wait, with the right correlation id | [`ReplyTo`] |
//! | Answer a credit request | `Packet::from` a `credit::Reply` |
//! | Pick the packet that a client's version expects | `for_version` on [`QueueQueryResponseV3`], [`BindingQueryResponseV5`], [`TopologyV4`] and [`DisconnectV3`] |
//! | Deliver no faster than a consumer allows | [`ConsumerBalance`] |
//! | Know what an acknowledgement covers | [`Unacknowledged`] |
//! | End a consumer's wait on an empty queue | [`ForceDelivery::marker`] |
//!
//! [`QueueQueryResponseV3`]: crate::packet::QueueQueryResponseV3::for_version
//! [`BindingQueryResponseV5`]: crate::packet::BindingQueryResponseV5::for_version
//! [`TopologyV4`]: crate::packet::TopologyV4::for_version
//! [`DisconnectV3`]: crate::packet::DisconnectV3::for_version
//! [`ForceDelivery::marker`]: crate::packet::ForceDelivery::marker

mod consumer;
mod gate;
mod reply;

#[cfg(feature = "std")]
mod connection;
#[cfg(feature = "std")]
mod consuming;
#[cfg(feature = "std")]
mod delivery;
#[cfg(feature = "std")]
mod outbox;
#[cfg(feature = "std")]
mod producing;
#[cfg(feature = "std")]
mod queues;
#[cfg(feature = "std")]
mod replies;
#[cfg(feature = "std")]
mod request;
#[cfg(feature = "std")]
mod session;

pub use consumer::{ConsumerBalance, Unacknowledged};
pub use gate::{Gate, GateError, Inbound, SessionError};
pub use reply::ReplyTo;
#[cfg(feature = "std")]
pub use {
    connection::{Connection, ConnectionSettings, FatalError},
    delivery::{ChunkSlot, Demand, MessageSlot},
    request::{Answer, ConsumerKey, Refusal, Request, Responder, Returned},
};

#[cfg(all(doctest, feature = "std"))]
#[doc = include_str!("../../../docs/broker.md")]
struct Manual;
