//! A session's accounts, by address and by slot.

use core::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashlink::LinkedHashSet;
use slab::Slab;

use super::Sizes;
use super::account::Account;

/// Only the application adds addresses, so a fast hash is safe: a peer can merely look one up.
#[derive(Debug)]
pub(super) struct Table {
    pub(super) accounts: Slab<Account>,
    slots: HashTable<usize>,
    hasher: RandomState,
    /// Oldest first.
    idle: LinkedHashSet<usize>,
    /// How many slots that holds without allocating.
    idle_room: usize,
    max_idle: usize,
}

impl Table {
    pub(super) fn new(max_idle: usize) -> Self {
        Self {
            accounts: Slab::new(),
            slots: HashTable::new(),
            hasher: RandomState::default(),
            idle: LinkedHashSet::new(),
            idle_room: 0,
            max_idle,
        }
    }

    #[inline]
    pub(super) fn find(&self, address: &[u8]) -> Option<usize> {
        let matches = |&slot: &usize| self.accounts[slot].address.as_bytes() == address;
        self.slots.find(hash(&self.hasher, address), matches).copied()
    }

    pub(super) fn insert(&mut self, open: impl FnOnce(usize) -> Account) -> usize {
        let slot = self.accounts.vacant_key();
        self.accounts.insert(open(slot));
        self.reserve_idle();
        let rehash = |&slot: &usize| hash(&self.hasher, self.accounts[slot].address.as_bytes());
        self.slots.insert_unique(rehash(&slot), slot, rehash);
        slot
    }

    /// A grant can make an account idle, and must not allocate. The set reuses the nodes of removed
    /// entries, and while it is at most half full, its table too.
    fn reserve_idle(&mut self) {
        let room = self.accounts.capacity().min(self.max_idle.saturating_add(1));
        if room > self.idle_room {
            self.idle_room = room;
            self.idle.reserve(2 * room);
            let placeholders = usize::MAX - (room - self.idle.len())..usize::MAX;
            self.idle.extend(placeholders.clone());
            self.idle.retain(|slot| !placeholders.contains(slot));
        }
    }

    /// Notes whether an account is idle after a change. This may evict one, even that one.
    pub(super) fn review(&mut self, slot: usize) {
        if !self.accounts[slot].is_idle() {
            self.idle.remove(&slot);
            return;
        }
        // Unlike `insert`, this leaves one that was idle already in its place.
        self.idle.replace(slot);
        if self.idle.len() > self.max_idle
            && let Some(oldest) = self.idle.pop_front()
        {
            let account = self.accounts.remove(oldest);
            let hash = hash(&self.hasher, account.address.as_bytes());
            if let Ok(entry) = self.slots.find_entry(hash, |&slot| slot == oldest) {
                entry.remove();
            }
        }
    }

    pub(super) fn take_all(&mut self) -> Slab<Account> {
        core::mem::replace(self, Self::new(self.max_idle)).accounts
    }

    pub(super) fn sizes(&self) -> Sizes {
        Sizes { addresses: self.slots.len(), idle: self.idle.len() }
    }
}

#[inline]
fn hash(state: &RandomState, address: &[u8]) -> u64 {
    let mut hasher = state.build_hasher();
    hasher.write(address);
    hasher.finish()
}
