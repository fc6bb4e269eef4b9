//! The table of addresses, and what each one with parked requests is waiting for.

use std::collections::BTreeSet;
use std::time::Instant;

use hashlink::LinkedHashSet;
use slab::Slab;

use super::Cause;
use super::index::Index;
use super::rules::Standing;
use crate::SimpleString;

/// What will end the wait of an address's oldest parked request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Wait {
    pub(super) cause: Cause,
    pub(super) deadline: Option<Instant>,
}

#[derive(Debug)]
pub(super) struct Address {
    pub(super) name: SimpleString,
    pub(super) standing: Standing,
    wait: Option<Wait>,
}

impl Address {
    #[inline]
    pub(super) fn has_parked(&self) -> bool {
        self.wait.is_some()
    }
}

#[derive(Debug, Default)]
pub(super) struct Addresses {
    pub(super) entries: Slab<Address>,
    slots: Index,
    on_disk: LinkedHashSet<usize>,
    on_memory: LinkedHashSet<usize>,
    deadlines: BTreeSet<(Instant, usize)>,
}

impl Addresses {
    #[inline]
    pub(super) fn find(&self, name: &[u8]) -> Option<usize> {
        self.slots.find(name, |slot| self.entries[slot].name.as_bytes() == name)
    }

    pub(super) fn insert(&mut self, name: SimpleString) -> usize {
        let slot = self.entries.insert(Address { name, standing: Standing::default(), wait: None });
        let all = self.entries.iter().map(|(slot, address)| (slot, &address.name));
        self.slots.insert(slot, &self.entries[slot].name, all);
        slot
    }

    /// Records what an address now waits for, and drops it if there is nothing left to remember.
    pub(super) fn file(&mut self, slot: usize, wait: Option<Wait>) {
        let before = core::mem::replace(&mut self.entries[slot].wait, wait);
        let cause = |wait: Option<Wait>| wait.map(|wait| wait.cause);
        if cause(before) != cause(wait) {
            if let Some(line) = cause(before).and_then(|cause| self.line(cause)) {
                line.remove(&slot);
            }
            if let Some(line) = cause(wait).and_then(|cause| self.line(cause)) {
                line.insert(slot);
            }
        }
        if let Some(deadline) = before.and_then(|wait| wait.deadline) {
            self.deadlines.remove(&(deadline, slot));
        }
        if let Some(deadline) = wait.and_then(|wait| wait.deadline) {
            self.deadlines.insert((deadline, slot));
        }
        if wait.is_none() && self.entries[slot].standing == Standing::default() {
            let address = self.entries.remove(slot);
            self.slots.remove(slot, address.name.as_bytes());
        }
    }

    /// The addresses that wait for a broker-wide release, in the order that they began to.
    fn line(&mut self, cause: Cause) -> Option<&mut LinkedHashSet<usize>> {
        match cause {
            Cause::Disk => Some(&mut self.on_disk),
            Cause::GlobalMemory => Some(&mut self.on_memory),
            _ => None,
        }
    }

    pub(super) fn pop_waiting_on(&mut self, cause: Cause) -> Option<usize> {
        self.line(cause)?.pop_front()
    }

    pub(super) fn first_deadline(&self) -> Option<(Instant, usize)> {
        self.deadlines.first().copied()
    }
}
