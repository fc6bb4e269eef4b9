//! Finds an address's slot by its name, quickly, and in bounded time whatever names peers choose.

use core::hash::{BuildHasher, Hasher};
use std::collections::HashMap;
use std::vec::Vec;

use foldhash::fast::RandomState;

use crate::SimpleString;

/// A fast hash picks a bucket of two. Names that find theirs full go to a map with the standard
/// library's keyed hash, so names chosen to collide cost that map's time and one comparison more.
#[derive(Debug, Default)]
pub(super) struct Index<S = RandomState> {
    /// None, or a power of two.
    buckets: Vec<[Cell; 2]>,
    hasher: S,
    overflow: HashMap<SimpleString, usize>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Cell {
    /// Part of the hash, which is never 0, or 0 if the cell is free.
    tag: u32,
    slot: u32,
}

impl<S: BuildHasher> Index<S> {
    #[inline]
    fn bucket_and_tag(&self, name: &[u8]) -> (usize, u32) {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(name);
        let hash = hasher.finish();
        (hash as usize & self.buckets.len().wrapping_sub(1), (hash >> 32) as u32 | 1)
    }

    #[inline(always)]
    pub(super) fn find(&self, name: &[u8], has_name: impl Fn(usize) -> bool) -> Option<usize> {
        let (bucket, tag) = self.bucket_and_tag(name);
        let cells = self.buckets.get(bucket)?;
        // Tags in a bucket differ, so there is one candidate, and no branch to pick it.
        let cell = cells[usize::from(cells[0].tag != tag)];
        if cell.tag == tag && has_name(cell.slot as usize) {
            return Some(cell.slot as usize);
        }
        self.find_overflowed(name)
    }

    fn find_overflowed(&self, name: &[u8]) -> Option<usize> {
        self.overflow.get(name).copied()
    }

    /// Adds a new name. `all` are the slots and names, that one included.
    pub(super) fn insert<'a>(
        &mut self,
        slot: usize,
        name: &SimpleString,
        all: impl ExactSizeIterator<Item = (usize, &'a SimpleString)>,
    ) {
        if 2 * all.len() <= self.buckets.len() {
            return self.place(slot, name);
        }
        self.buckets = std::vec![Default::default(); (2 * all.len()).next_power_of_two()];
        self.overflow.clear();
        all.for_each(|(slot, name)| self.place(slot, name));
    }

    fn place(&mut self, slot: usize, name: &SimpleString) {
        let (bucket, tag) = self.bucket_and_tag(name.as_bytes());
        let cells = &mut self.buckets[bucket];
        let tag_is_new = cells.iter().all(|cell| cell.tag != tag);
        match (cells.iter_mut().find(|cell| cell.tag == 0), u32::try_from(slot)) {
            (Some(free), Ok(slot)) if tag_is_new => *free = Cell { tag, slot },
            _ => drop(self.overflow.insert(name.clone(), slot)),
        }
    }

    pub(super) fn remove(&mut self, slot: usize, name: &[u8]) {
        let (bucket, tag) = self.bucket_and_tag(name);
        let is_it = |cell: &&mut Cell| cell.tag == tag && cell.slot as usize == slot;
        match self.buckets[bucket].iter_mut().find(is_it) {
            Some(cell) => *cell = Cell::default(),
            None => drop(self.overflow.remove(name)),
        }
    }
}

#[cfg(test)]
mod tests {
    use core::cell::Cell;
    use core::hash::BuildHasherDefault;

    use super::*;

    /// What a peer that had broken the fast hash would achieve.
    #[derive(Default)]
    struct Colliding;

    impl Hasher for Colliding {
        fn write(&mut self, _: &[u8]) {}

        fn finish(&self) -> u64 {
            0
        }
    }

    fn finds_what_it_holds<S: BuildHasher + Default>() {
        let names: Vec<SimpleString> = (0..1_000).map(|n| std::format!("{n}").into()).collect();
        let mut index = Index::<S>::default();
        for (slot, name) in names.iter().enumerate() {
            index.insert(slot, name, names[..=slot].iter().enumerate());
        }
        for slot in (1..names.len()).step_by(2) {
            index.remove(slot, names[slot].as_bytes());
        }
        for (slot, name) in names.iter().enumerate() {
            let compared = Cell::new(false);
            let has_name = |slot: usize| {
                assert!(!compared.replace(true), "a second comparison");
                names[slot] == *name
            };
            assert_eq!(index.find(name.as_bytes(), has_name), (slot % 2 == 0).then_some(slot));
        }
    }

    #[test]
    fn a_lookup_compares_one_name_even_if_every_fast_hash_collides() {
        finds_what_it_holds::<RandomState>();
        finds_what_it_holds::<BuildHasherDefault<Colliding>>();
    }
}
