//! Apache Artemis's core protocol, without I/O.

#![no_std]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

// tests/loom compiles `credit` and `sync` with loom's primitives under this name.
#[cfg(feature = "std")]
use std::sync as threading;

// Each module uses only those above it.
mod open_enum;
mod packet_type;
#[cfg(feature = "std")]
mod settings;
mod version;

mod error;
mod storage;

mod wire;

pub mod types;

mod frame;

pub mod message;

pub mod packet;

#[cfg(feature = "std")]
pub mod credit;

pub mod dispatch;
pub mod large;

pub mod channel;

#[cfg(feature = "tokio")]
pub mod tokio;

#[cfg(feature = "sync")]
pub mod sync;

#[cfg(feature = "proptest")]
pub mod strategies;

pub use error::{
    ContentError, DecodeError, EncodeError, ForeignProtocol, FrameError, InvalidText, Problem,
};
pub use frame::{Frame, Framer, PREAMBLE};
#[doc(no_inline)]
pub use packet::{Encode, Packet};
pub use packet_type::PacketType;
pub use storage::{MapStorage, Storage};
#[doc(no_inline)]
pub use types::{ChannelId, JavaString, SimpleString};
pub use version::Version;
