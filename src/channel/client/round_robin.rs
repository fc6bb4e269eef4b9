//! Keys that take turns.

use core::hash::Hash;

use hashlink::LinkedHashSet;

pub(super) struct RoundRobin<K>(LinkedHashSet<K>);

impl<K> Default for RoundRobin<K> {
    fn default() -> Self {
        Self(LinkedHashSet::default())
    }
}

impl<K: Copy + Eq + Hash> RoundRobin<K> {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(super) fn first(&self) -> Option<K> {
        self.0.front().copied()
    }

    /// One that is there already keeps its place.
    #[inline]
    pub(super) fn insert(&mut self, key: K) {
        if self.0.back() != Some(&key) {
            self.join(key);
        }
    }

    // Out of line, so that the test above is not.
    #[inline(never)]
    fn join(&mut self, key: K) {
        self.0.replace(key);
    }

    /// Ends the first key's turn. If it `stays`, it goes to the back.
    #[inline]
    pub(super) fn next_turn(&mut self, stays: bool) {
        if !stays {
            self.0.pop_front();
        } else if let Some(key) = self.first().filter(|_| self.0.len() > 1) {
            self.0.to_back(&key);
        }
    }
}
