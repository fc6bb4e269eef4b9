//! Where cursors keep what is not in memory: a small trait, and its implementation on [redb].

mod engine;
mod file;
mod folder;
mod pack;
mod witness;

use std::{
    fmt::Debug,
    io,
    ops::{ControlFlow, Range},
};

use bytes::Bytes;
pub use engine::FileStore;
pub use folder::OpenError;

/// Names a record. Records are ordered by list, and then by index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// What the record belongs to, such as one priority of one queue.
    pub list: u64,
    /// Its place there. Most lists grow at the end and shrink at the start.
    pub index: u64,
}

/// Sets a record, or with `None` removes it if it exists.
pub type Change = (Key, Option<Bytes>);

/// Receives records, and says whether to go on.
pub type Visitor<'a> = &'a mut dyn FnMut(Key, &[u8]) -> ControlFlow<()>;

/// An ordered map of records that changes atomically.
pub trait Store: Debug + Send {
    /// Makes all of `changes`, which are sorted and name no key twice. When it returns, they
    /// survive a crash.
    ///
    /// # Errors
    /// If none was made. The store must stay usable.
    fn commit(&mut self, changes: &[Change]) -> io::Result<()>;

    /// Shows `visit` the records in `keys`, in order, and says whether it broke off.
    ///
    /// # Errors
    /// If they can't be read.
    fn scan(&mut self, keys: Range<Key>, visit: Visitor<'_>) -> io::Result<ControlFlow<()>>;

    /// About how many bytes the records take.
    fn size(&self) -> u64;
}

/// What a list holds. With the records' own layouts, these numbers are the data folder's format.
#[derive(Clone, Copy, Debug)]
pub(crate) enum List {
    /// The requests that created the addresses and queues, by their numbers.
    Definitions,
    /// An address's latest duplicate ids, in order of arrival.
    DuplicateIds { address: u64, from_bridge: bool },
    /// A large message's chunks, by the offset of their last byte.
    Body(u64),
    /// One record: the broker's node id.
    NodeId,
    /// A cursor's messages of one priority, in order of arrival.
    Lane { cursor: u64, priority: u8 },
}

impl List {
    const NUMBER_BITS: u32 = 56;

    pub(crate) fn key(self, index: u64) -> Key {
        let (kind, number) = match self {
            Self::Definitions => (0, 0),
            Self::DuplicateIds { address, from_bridge } => (1 + u8::from(from_bridge), address),
            Self::Body(number) => (3, number),
            Self::NodeId => (4, 0),
            Self::Lane { cursor, priority } => (16 + priority, cursor),
        };
        Key { list: u64::from(kind) << Self::NUMBER_BITS | number, index }
    }

    /// The number of the address, body or cursor that `key` belongs to.
    pub(crate) fn number(key: Key) -> u64 {
        key.list & Self::MAX_NUMBER
    }

    pub(crate) const MAX_NUMBER: u64 = (1 << Self::NUMBER_BITS) - 1;

    /// Every key from the start of this list to the end of `last`.
    pub(crate) fn through(self, last: Self) -> Range<Key> {
        self.key(0)..last.key(u64::MAX)
    }
}

pub(crate) fn damaged(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("{what} in the store is damaged"))
}
