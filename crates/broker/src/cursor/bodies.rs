//! The bodies of large messages, which are never in memory whole.

use std::{collections::BTreeMap, io};

use bytes::Bytes;

use super::shelf::{Shelf, Shelves};
use crate::store::{List, damaged};

/// Names the body of a large message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BodyId(pub(super) u64);

#[derive(Debug, Default)]
pub(super) struct Catalogue {
    entries: BTreeMap<BodyId, Entry>,
    next: u64,
}

#[derive(Debug, Default)]
struct Entry {
    /// Where each chunk ends.
    ends: Vec<u64>,
    holders: u64,
    durable: bool,
}

impl Catalogue {
    /// The bodies in a store. They have no holders until their cursors are opened.
    pub(super) fn load(shelf: &mut Shelf) -> io::Result<Self> {
        let mut catalogue = Self::default();
        shelf.scan(List::Body(0).through(List::Body(List::MAX_NUMBER)), |key, _| {
            catalogue.stored(BodyId(List::number(key))).ends.push(key.index + 1);
            Ok(true)
        })?;
        Ok(catalogue)
    }

    /// An empty body has no chunks, so only its message tells of it.
    fn stored(&mut self, id: BodyId) -> &mut Entry {
        self.next = self.next.max(id.0 + 1);
        self.entries.entry(id).or_insert(Entry { durable: true, ..Entry::default() })
    }
}

/// The large bodies in a [`Depot`](super::Depot). Each lasts while anything holds it.
#[derive(Debug)]
pub struct Bodies<'a> {
    pub(super) catalogue: &'a mut Catalogue,
    pub(super) shelves: &'a mut Shelves,
}

impl Bodies<'_> {
    /// Starts an empty body, which you hold. That of a durable message must be `durable`.
    pub fn create(&mut self, durable: bool) -> BodyId {
        let id = BodyId(self.catalogue.next);
        *self.catalogue.stored(id) = Entry { ends: Vec::new(), holders: 1, durable };
        id
    }

    /// Adds `bytes` to a body, and returns its size.
    pub fn append(&mut self, id: BodyId, bytes: &[u8]) -> u64 {
        let entry = self.catalogue.stored(id);
        let size = entry.ends.last().unwrap_or(&0) + bytes.len() as u64;
        if !bytes.is_empty() {
            entry.ends.push(size);
            let chunk = Bytes::copy_from_slice(bytes);
            self.shelves.get(entry.durable).set(List::Body(id.0).key(size - 1), Some(chunk));
        }
        size
    }

    /// Shows `read` some of a body from `offset` on, or nothing at its end.
    ///
    /// # Errors
    /// If the disk fails.
    pub fn read<T>(
        &mut self,
        id: BodyId,
        offset: u64,
        read: impl FnOnce(&[u8]) -> T,
    ) -> io::Result<T> {
        let entry = self.catalogue.stored(id);
        let Some(&end) = entry.ends.get(entry.ends.partition_point(|&end| end <= offset)) else {
            return if offset == 0 { Ok(read(&[])) } else { Err(damaged("a large message")) };
        };
        let (mut read, mut outcome) = (Some(read), None);
        let list = List::Body(id.0);
        self.shelves.get(entry.durable).scan(list.key(end - 1)..list.key(end), |_, chunk| {
            let start = chunk.len().checked_sub((end - offset) as usize);
            outcome = start.zip(read.take()).map(|(start, read)| read(&chunk[start..]));
            Ok(false)
        })?;
        outcome.ok_or_else(|| damaged("a large message"))
    }

    /// Adds a holder. A cursor is one for each of its messages.
    pub fn hold(&mut self, id: BodyId) {
        self.catalogue.stored(id).holders += 1;
    }

    /// Removes a holder, and with the last one the body.
    pub fn release(&mut self, id: BodyId) {
        let entry = self.catalogue.stored(id);
        entry.holders = entry.holders.saturating_sub(1);
        if entry.holders == 0 {
            let shelf = self.shelves.get(entry.durable);
            entry.ends.iter().for_each(|end| shelf.set(List::Body(id.0).key(end - 1), None));
            self.catalogue.entries.remove(&id);
        }
    }

    pub(super) fn release_unheld(&mut self) {
        let unheld = self.catalogue.entries.iter().filter(|(_, entry)| entry.holders == 0);
        unheld.map(|(&id, _)| id).collect::<Vec<_>>().into_iter().for_each(|id| self.release(id));
    }
}
