//! The ids that an address has seen lately.

use std::{
    collections::{HashSet, VecDeque},
    io,
};

use bytes::Bytes;

use crate::{cursor::Shelf, store::List};

/// Artemis's `id-cache-size`.
const CAPACITY: usize = 20_000;

#[derive(Debug)]
pub(super) struct DuplicateIds {
    list: List,
    seen: HashSet<Bytes>,
    /// Oldest first, each with its index in the store if it is there.
    in_order: VecDeque<(Bytes, Option<u64>)>,
    next_index: u64,
}

impl DuplicateIds {
    pub(super) fn new(list: List) -> Self {
        Self { list, seen: HashSet::new(), in_order: VecDeque::new(), next_index: 0 }
    }

    pub(super) fn load(&mut self, shelf: &mut Shelf) -> io::Result<()> {
        shelf.scan(self.list.through(self.list), |key, id| {
            self.next_index = key.index + 1;
            self.remember(Bytes::copy_from_slice(id), Some(key.index));
            Ok(true)
        })
    }

    pub(super) fn contains(&self, id: &[u8]) -> bool {
        self.seen.contains(id)
    }

    /// The id of a `durable` message goes into the same commit as the message.
    pub(super) fn insert(&mut self, id: Bytes, durable: bool, mut shelf: Option<&mut Shelf>) {
        let index = shelf.as_mut().filter(|_| durable).map(|shelf| {
            shelf.stage(self.list.key(self.next_index), Some(id.clone()));
            self.next_index += 1;
            self.next_index - 1
        });
        self.remember(id, index);
        self.shrink_to(CAPACITY, shelf);
    }

    fn remember(&mut self, id: Bytes, index: Option<u64>) {
        self.seen.insert(id.clone());
        self.in_order.push_back((id, index));
    }

    pub(super) fn retract(&mut self, id: &[u8]) {
        self.seen.remove(id);
        if let Some(position) = self.in_order.iter().rposition(|(other, _)| other == id) {
            self.in_order.remove(position);
        }
    }

    pub(super) fn shrink_to(&mut self, count: usize, mut shelf: Option<&mut Shelf>) {
        for (id, index) in self.in_order.drain(..self.in_order.len().saturating_sub(count)) {
            self.seen.remove(&id);
            if let Some((shelf, index)) = shelf.as_mut().zip(index) {
                shelf.set(self.list.key(index), None);
            }
        }
    }
}
