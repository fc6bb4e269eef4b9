//! Bounds the memory of all sessions and rows that have not been printed yet.

use super::{Failure, Omission};

const MAX_WEIGHT: usize = 16 << 20;

/// Whether it is time to print what is finished.
#[inline]
pub fn is_scarce(total: usize) -> bool {
    total > MAX_WEIGHT / 8 * 7
}

/// The bytes that one session takes, and those that all take together.
pub struct Room<'a> {
    pub(super) own: &'a mut usize,
    pub(super) total: &'a mut usize,
}

impl Room<'_> {
    pub fn reserve(&mut self, size: usize) -> Result<(), Failure> {
        self.reserve_below(size, MAX_WEIGHT).then_some(()).ok_or(Failure::Omitted(Omission::Room))
    }

    /// For detail that can be done without, which must leave room for rows.
    #[inline]
    pub fn reserve_spare(&mut self, size: usize) -> bool {
        self.reserve_below(size, MAX_WEIGHT / 2)
    }

    #[inline]
    fn reserve_below(&mut self, size: usize, limit: usize) -> bool {
        let fits = *self.total + size <= limit;
        if fits {
            *self.own += size;
            *self.total += size;
        }
        fits
    }

    pub fn release(&mut self, size: usize) {
        *self.own -= size;
        *self.total -= size;
    }
}
