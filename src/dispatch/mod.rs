//! Routes frames to handlers by their type byte.
//!
//! Only the packets that a handler takes are decoded. Any other frame comes back whole, for you to
//! decode, queue or forward. Handlers get borrowed packets, so dispatching allocates nothing.
//!
//! | Function | For | Handler |
//! |---|---|---|
//! | [`credits`] | clients | [`CreditHandler`] |
//! | [`session`] | clients | [`SessionHandler`] |
//! | [`credit_requests`] | brokers | [`CreditRequestHandler`] |
//!
//! ```
//! use std::convert::Infallible;
//! use artemis_core_codec::{
//!     ChannelId, Encode, Framer,
//!     dispatch::{self, CreditHandler},
//!     packet::{CreditGrant, CreditRefusal},
//! };
//!
//! struct Balance(i64);
//!
//! impl CreditHandler for Balance {
//!     type Error = Infallible;
//!
//!     fn on_grant(&mut self, _: ChannelId, grant: CreditGrant<&[u8]>) -> Result<(), Infallible> {
//!         self.0 += i64::from(grant.credits);
//!         Ok(())
//!     }
//!
//!     fn on_refusal(&mut self, _: ChannelId, _: CreditRefusal<&[u8]>) -> Result<(), Infallible> {
//!         self.0 = 0;
//!         Ok(())
//!     }
//! }
//!
//! # let mut received = Vec::new();
//! # CreditGrant::new(32_768, "orders".into()).encode(ChannelId(10), None, &mut received)?;
//! let (mut framer, mut balance) = (Framer::new(), Balance(0));
//! let mut input = &received[..];
//! while let Some(frame) = framer.split(&mut input)? {
//!     if let Some(other) = dispatch::credits(frame, &mut balance)? {
//!         println!("no credit packet: {other:?}");
//!     }
//! }
//! assert_eq!(balance.0, 32_768);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod credit;
#[cfg(feature = "std")]
mod machines;
mod session;

pub use credit::{CreditHandler, CreditRequestHandler, credit_requests, credits};
pub use session::{SessionHandler, session};
use thiserror::Error;

use crate::{ChannelId, DecodeError, Frame, PacketType, Version, packet::Decode, wire::rarely};

/// One frame was not handled. The frames after it are still readable.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum DispatchError<E> {
    /// The frame is malformed.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// The packet travels the other way, or has no place on a session.
    #[error("{0} is not a packet that this end of a session receives")]
    Unexpected(PacketType),
    /// The handler returned an error.
    #[error("the handler of {packet_type} failed")]
    Handler {
        /// The packet that it was given.
        packet_type: PacketType,
        /// Its error.
        source: E,
    },
}

/// Decodes `frame` as the packet that `handle` takes, and calls it.
#[inline]
fn deliver<'a, P: Decode<'a>, E>(
    frame: Frame<&'a [u8]>,
    version: Option<Version>,
    handle: impl FnOnce(ChannelId, P) -> Result<(), E>,
) -> Result<(), DispatchError<E>> {
    handle(frame.channel(), frame.decode_as(version)?).map_err(|source| {
        rarely();
        DispatchError::Handler { packet_type: P::TYPE, source }
    })
}
