//! The rules of a conversation, as state machines without I/O. None of them reads a clock: methods
//! that need the time take it as an argument.

pub mod broker;
#[cfg(feature = "std")]
pub mod client;

mod confirmation;
mod credentials;
#[cfg(feature = "std")]
mod keepalive;
mod version;

pub use confirmation::{ConfirmationError, ConfirmationWindow};
pub use credentials::{BadCredentials, Credentials};
#[cfg(feature = "std")]
pub use keepalive::{BrokerKeepalive, ClientKeepalive, DEFAULT_TTL, TtlExpired};
pub use version::VersionTracker;
