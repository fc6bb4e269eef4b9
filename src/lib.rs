//! Apache Artemis's core protocol without I/O: a zero-copy codec for all 108 packets, producer flow
//! control for both ends, and state machines for a client, a broker and a proxy. You bring the
//! socket, the clock and the runtime.
//!
//! To send and receive messages, take the crate `artemis-core-client`, and to start a broker in a
//! test, `artemis-core-broker`. Both are built on this one.
//!
//! ```
//! use artemis_core_codec::{ChannelId, Encode, Framer, Packet, Version, packet::CreditGrant};
//!
//! let mut wire = Vec::new();
//! CreditGrant::new(32_768, "orders".into()).encode(ChannelId(10), Version::LATEST, &mut wire)?;
//!
//! let (mut framer, mut unread) = (Framer::new(), &wire[..]);
//! let frame = framer.split(&mut unread)?.expect("one whole frame");
//! match frame.decode(Version::LATEST)? {
//!     Packet::CreditGrant(grant) => assert_eq!(grant.address, "orders"),
//!     other => panic!("unexpected {other:?}"),
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Where to start
//!
//! | To | Use |
//! |---|---|
//! | Cut a stream into frames | [`Framer`], or the codec in `tokio` |
//! | Read and write packets | [`Frame::decode`], [`Encode`] and the structs in [`packet`] |
//! | Read and build messages | [`message`], and [`large`] for those that travel in chunks |
//! | Route packets to a handler | [`dispatch`] |
//! | Hold producers to their credit, at either end | [`credit`], and `sync` for many threads |
//! | Write a client | [`channel::client`] |
//! | Write a broker | [`channel::broker`] |
//! | Write a proxy | [`proxy`], and [`Packet::visit_names`] to rename |
//!
//! # Borrowed and shared
//!
//! Packets are generic over their [`Storage`]. Decoding a `Frame<&[u8]>` gives a packet that borrows
//! from your buffer and costs a few nanoseconds. Decoding a `Frame<Bytes>` gives one that shares the
//! buffer and can outlive the call. `detach` copies either, for values that you keep.
//!
//! # Errors
//!
//! | Error | Means | Then |
//! |---|---|---|
//! | [`FrameError`] | The stream can't be cut into frames | Close the connection |
//! | [`DecodeError`] | One frame is malformed | The next is still readable |
//! | [`ContentError`] | A message's properties or body are malformed | Its packet is still good |
//! | [`EncodeError`] | A packet doesn't fit the version or the buffer | Nothing was written |
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `std` (default) | [`credit`], [`channel::client`], [`channel::broker::Connection`] and the keepalives. The rest needs only `alloc` |
//! | `sync` | A credit manager for many threads and tasks, on any runtime |
//! | `tokio` | A `tokio_util` codec |
//! | `compression` | zlib for large messages |
//! | `serde` | `Serialize` for packets, which hides secrets and bodies as `Debug` does |
//! | `proptest` | Strategies for your own tests |
//! | `cli` | The `artemis-inspect` binary |

#![no_std]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

// tests/loom compiles `credit` and `sync` with loom's primitives under this name.
#[cfg(feature = "std")]
use std::sync as threading;

// Each module uses only those above it, which tests/layers.rs checks.
mod open_enum;
#[cfg(feature = "std")]
mod settings;

mod packet_type;
mod version;

#[cfg(feature = "proptest")]
mod generate;

mod error;
mod storage;

mod wire;

pub mod types;

mod frame;

pub mod message;

pub mod packet;

#[cfg(feature = "std")]
pub mod credit;

#[cfg(feature = "sync")]
pub mod sync;

pub mod dispatch;
pub mod large;

pub mod channel;

pub mod proxy;

#[cfg(feature = "tokio")]
pub mod tokio;

#[cfg(feature = "proptest")]
pub mod strategies;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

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
