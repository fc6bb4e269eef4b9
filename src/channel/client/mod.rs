//! What the protocol asks of a client, without the socket and the clock.
//!
//! A [`Client`] is one connection with its sessions, producers and consumers. The crate
//! `artemis-core-client` drives one with tokio.

mod agenda;
mod buffers;
mod calls;
mod connection;
mod consuming;
mod control;
mod engine;
mod error;
mod event;
mod events;
mod inbound;
mod inquiry;
mod link;
mod machine;
mod producing;
mod recovery;
mod reply;
mod reply_timeout;
mod requests;
mod round_robin;
mod session;
mod sessions;
mod settings;
mod topology;
mod transaction;

pub use error::{ConnectionError, Error, Rejection};
pub use event::{Consumer, Event, Producer, Readiness, RequestId, Session};
pub use machine::Client;
pub use reply::Reply;
pub use settings::{
    AckMode, ClientSettings, ConsumerSettings, IfNoQueue, ProducerSettings, Recovery, SendMode,
    SessionSettings, Transactions,
};
pub use topology::{ClusterTopology, Endpoint, Node};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/client.md")]
struct Manual;
