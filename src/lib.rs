//! Apache Artemis's core protocol, without I/O.

#![no_std]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

// Each module uses only those above it.
mod open_enum;
mod packet_type;
mod version;

mod error;
mod storage;

mod wire;

pub mod types;

mod frame;

pub mod message;

pub mod packet;

pub mod dispatch;
pub mod large;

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
