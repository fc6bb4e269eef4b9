//! Tells a builder that a key is new without parsing the keys before it.

use core::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashSet;

use super::Properties;

/// Up to this many keys, a bit for each is enough, and needs no memory.
const FEW: usize = 16;

/// May take a new key for an old one, which costs a search, but never the other way round.
#[derive(Clone, Default)]
pub(super) struct SeenKeys {
    bits: u64,
    /// Empty, or the hash of every key. Without it, setting many keys would take quadratic time.
    hashes: Option<HashSet<u64, RandomState>>,
}

impl SeenKeys {
    /// Notes a key that was copied in, while there are no hashes.
    #[inline]
    pub(super) fn note(&mut self, key: &[u8]) {
        self.bits |= bit_for(key);
    }

    /// Notes `key`, and returns whether it may be among the `count` `others`.
    #[inline]
    pub(super) fn insert(&mut self, key: &[u8], count: usize, others: Properties<&[u8]>) -> bool {
        let bit = bit_for(key);
        let suspect = self.bits & bit != 0;
        self.bits |= bit;
        if count >= FEW {
            return self.insert_hash(key, others);
        }
        self.forget_hashes();
        suspect
    }

    fn insert_hash(&mut self, key: &[u8], others: Properties<&[u8]>) -> bool {
        let hashes = self.hashes.get_or_insert_default();
        let hasher = hashes.hasher().clone();
        if hashes.is_empty() {
            hashes.reserve(8 * FEW);
            hashes.extend(others.iter().flatten().map(|(key, _)| hasher.hash_one(key)));
        }
        !hashes.insert(hasher.hash_one(key))
    }

    /// Called when a key goes or isn't hashed, so that the hashes neither pile up nor fall behind.
    #[inline]
    pub(super) fn forget_hashes(&mut self) {
        if let Some(hashes) = &mut self.hashes {
            hashes.clear();
        }
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.bits = 0;
    }
}

/// Reads single bytes, since a wider load of a key that was only just written would stall.
#[inline]
fn bit_for(key: &[u8]) -> u64 {
    let [first, .., last, _] = *key else { return 1 };
    1 << ((key.len() + 5 * usize::from(first) + usize::from(last)) % 64)
}
