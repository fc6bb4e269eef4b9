//! The order in which idle addresses are evicted.

use std::vec::Vec;

/// A queue of slots that any slot can leave in constant time.
///
/// A grant can make an address idle, and must not allocate, as a linked hash set would for its node.
/// So the links are made in advance. They form a ring through link 0, and slot `n` has link `n + 1`.
/// A slot that is not queued links to itself.
#[derive(Debug)]
pub(super) struct IdleQueue {
    links: Vec<Link>,
    len: usize,
}

#[derive(Clone, Copy, Debug)]
struct Link {
    older: usize,
    newer: usize,
}

impl Link {
    fn alone(index: usize) -> Self {
        Self { older: index, newer: index }
    }
}

impl IdleQueue {
    pub(super) fn new() -> Self {
        Self { links: Vec::from([Link::alone(0)]), len: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn make_link(&mut self, slot: usize) {
        self.links.extend((self.links.len()..=slot + 1).map(Link::alone));
    }

    /// Queues the slot as the newest, unless it is queued already.
    pub(super) fn insert(&mut self, slot: usize) {
        let index = slot + 1;
        if self.links[index].newer == index {
            let older = self.links[0].older;
            self.links[index] = Link { older, newer: 0 };
            self.links[older].newer = index;
            self.links[0].older = index;
            self.len += 1;
        }
    }

    pub(super) fn remove(&mut self, slot: usize) {
        let index = slot + 1;
        let Link { older, newer } = self.links[index];
        if newer != index {
            self.links[older].newer = newer;
            self.links[newer].older = older;
            self.links[index] = Link::alone(index);
            self.len -= 1;
        }
    }

    pub(super) fn pop_oldest(&mut self) -> Option<usize> {
        let slot = self.links[0].newer.checked_sub(1)?;
        self.remove(slot);
        Some(slot)
    }
}
