//! What the protocol asks of a client, without the socket and the clock.
//!
//! A [`Client`] is one connection with its sessions, producers and consumers. The crate
//! `artemis-core-client` drives one with tokio.

mod agenda;
mod calls;
mod connection;
mod consuming;
mod control;
mod engine;
mod error;
mod event;
mod inbound;
mod link;
mod machine;
mod patience;
mod producing;
mod recovery;
mod reply;
mod requests;
mod rota;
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
pub use topology::{Endpoint, Node, Topology};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/client.md")]
struct Manual;
