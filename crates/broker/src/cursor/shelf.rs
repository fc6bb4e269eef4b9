//! A store, with the changes that it has yet to be given.

use std::{
    collections::BTreeMap,
    io,
    ops::{ControlFlow, Range},
    path::PathBuf,
};

use bytes::Bytes;

use crate::store::{Change, FileStore, Key, Store, Visitor};

/// What a waiting change costs, beside its bytes.
const CHANGE_SIZE: u64 = 64;

#[derive(Debug)]
pub(crate) struct Shelf {
    store: Option<Box<dyn Store>>,
    /// Where to make a temporary store, once something has to be written.
    folder: PathBuf,
    /// Reads see these, and a failed commit keeps them.
    waiting: BTreeMap<Key, Option<Bytes>>,
    waiting_bytes: u64,
    /// Reads don't see these, and a failed commit drops them.
    staged: Vec<Change>,
    staged_bytes: u64,
}

impl Shelf {
    pub(super) fn new(store: Option<Box<dyn Store>>, folder: PathBuf) -> Self {
        Self {
            store,
            folder,
            waiting: BTreeMap::new(),
            waiting_bytes: 0,
            staged: Vec::new(),
            staged_bytes: 0,
        }
    }

    pub(crate) fn set(&mut self, key: Key, record: Option<Bytes>) {
        self.waiting_bytes += size(&record);
        if let Some(replaced) = self.waiting.insert(key, record) {
            self.waiting_bytes -= size(&replaced);
        }
    }

    pub(crate) fn stage(&mut self, key: Key, record: Option<Bytes>) {
        self.staged_bytes += size(&record);
        self.staged.push((key, record));
    }

    /// Turns the staged changes from the `first` on into ones that wait until they can be written.
    pub(crate) fn unstage(&mut self, first: usize) {
        for (key, record) in self.staged.split_off(first) {
            self.staged_bytes -= size(&record);
            self.set(key, record);
        }
    }

    pub(crate) fn staged(&self) -> usize {
        self.staged.len()
    }

    pub(crate) fn has_changes(&self) -> bool {
        !(self.staged.is_empty() && self.waiting.is_empty())
    }

    /// The memory that the waiting changes take.
    pub(super) fn backlog(&self) -> u64 {
        self.waiting_bytes + self.waiting.len() as u64 * CHANGE_SIZE
    }

    pub(super) fn size(&self) -> u64 {
        self.store.as_ref().map_or(0, |store| store.size()) + self.waiting_bytes + self.staged_bytes
    }

    /// Writes the waiting changes, and the staged ones if `all`.
    pub(super) fn commit(&mut self, all: bool) -> io::Result<()> {
        let mut changes = Vec::new();
        if all {
            (changes, self.staged_bytes) = (std::mem::take(&mut self.staged), 0);
        }
        changes.extend(self.waiting.iter().map(|(key, record)| (*key, record.clone())));
        // The sort is stable, so a staged change wins over a waiting one.
        changes.sort_by_key(|(key, _)| *key);
        changes.dedup_by_key(|(key, _)| *key);
        if self.store.is_none() && changes.iter().any(|(_, record)| record.is_some()) {
            self.store = Some(Box::new(FileStore::temporary(&self.folder)?));
        }
        if let Some(store) = self.store.as_mut().filter(|_| !changes.is_empty()) {
            store.commit(&changes)?;
        }
        self.waiting.clear();
        self.waiting_bytes = 0;
        Ok(())
    }

    /// Shows `visit` the records in `keys`, until it returns `false`.
    pub(crate) fn scan(
        &mut self,
        keys: Range<Key>,
        mut visit: impl FnMut(Key, &[u8]) -> io::Result<bool>,
    ) -> io::Result<()> {
        let mut outcome = Ok(());
        if keys.start < keys.end {
            let _ = self.merge(keys, &mut |key, record| match visit(key, record) {
                Ok(true) => ControlFlow::Continue(()),
                other => {
                    outcome = other.map(drop);
                    ControlFlow::Break(())
                }
            })?;
        }
        outcome
    }

    fn merge(&mut self, mut keys: Range<Key>, visit: Visitor<'_>) -> io::Result<ControlFlow<()>> {
        let mut waiting = self.waiting.range(keys.clone()).peekable();
        // The store is slow to ask, and has nothing to add to a run without gaps.
        while let Some((&key, change)) = waiting.next_if(|(key, _)| **key == keys.start) {
            if change.iter().try_for_each(|record| visit(key, record)).is_break() {
                return Ok(ControlFlow::Break(()));
            }
            keys.start.index += 1;
        }
        let mut with_waiting = |key, record: &[u8]| {
            while let Some((&newer, change)) = waiting.next_if(|(newer, _)| **newer <= key) {
                change.iter().try_for_each(|record| visit(newer, record))?;
                if newer == key {
                    return ControlFlow::Continue(());
                }
            }
            visit(key, record)
        };
        if let Some(store) = self.store.as_mut().filter(|_| !keys.is_empty())
            && store.scan(keys, &mut with_waiting)?.is_break()
        {
            return Ok(ControlFlow::Break(()));
        }
        Ok(waiting
            .try_for_each(|(&key, change)| change.iter().try_for_each(|record| visit(key, record))))
    }
}

fn size(record: &Option<Bytes>) -> u64 {
    record.as_ref().map_or(0, |bytes| bytes.len() as u64)
}

/// The two places on disk.
#[derive(Debug)]
pub(crate) struct Shelves {
    /// `None` if nothing is to survive a restart.
    pub(crate) durable: Option<Shelf>,
    pub(super) temporary: Shelf,
}

impl Shelves {
    pub(super) fn get(&mut self, durable: bool) -> &mut Shelf {
        self.durable.as_mut().filter(|_| durable).unwrap_or(&mut self.temporary)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unstaged_change_is_counted_once_and_read_at_once() {
        let mut shelf = Shelf::new(None, PathBuf::new());
        let key = |index| Key { list: 0, index };
        assert!(!shelf.has_changes());
        shelf.stage(key(0), Some("staged".into()));
        shelf.stage(key(1), Some("unstaged".into()));
        assert!(shelf.has_changes());

        shelf.unstage(1);
        let mut read = Vec::new();
        let note = |key, _: &[u8]| {
            read.push(key);
            Ok(true)
        };
        shelf.scan(key(0)..key(2), note).unwrap();
        assert_eq!((read, shelf.size()), (vec![key(1)], 14));
        shelf.unstage(0);
        assert!(shelf.has_changes());
    }
}
