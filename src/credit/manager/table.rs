//! A session's accounts, by address and by slot.

use core::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use slab::Slab;

use super::Sizes;
use super::account::Account;
use super::idle::IdleQueue;

/// Only the application adds addresses, so a fast hash is safe: a peer can merely look one up.
#[derive(Debug)]
pub(super) struct Table {
    pub(super) accounts: Slab<Account>,
    slots: HashTable<usize>,
    hasher: RandomState,
    idle: IdleQueue,
    max_idle: usize,
}

impl Table {
    pub(super) fn new(max_idle: usize) -> Self {
        Self {
            accounts: Slab::new(),
            slots: HashTable::new(),
            hasher: RandomState::default(),
            idle: IdleQueue::new(),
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
        self.idle.make_link(slot);
        let rehash = |&slot: &usize| hash(&self.hasher, self.accounts[slot].address.as_bytes());
        self.slots.insert_unique(rehash(&slot), slot, rehash);
        slot
    }

    /// Notes whether an account is idle after a change. This may evict one, even that one.
    pub(super) fn review(&mut self, slot: usize) {
        if !self.accounts[slot].is_idle() {
            return self.idle.remove(slot);
        }
        self.idle.insert(slot);
        if self.idle.len() > self.max_idle
            && let Some(oldest) = self.idle.pop_oldest()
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
