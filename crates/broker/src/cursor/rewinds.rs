//! Where messages have come into a lane before its end, so that readers go back no further.

use std::collections::VecDeque;

/// A reader that has missed more than this many may go back further than it has to.
const REMEMBERED: usize = 64;

/// Each rewind's number and position. One is left out once a later one is as low, so both rise.
#[derive(Debug, Default)]
pub(super) struct Rewinds(VecDeque<(u64, u64)>);

impl Rewinds {
    pub(super) fn count(&self) -> u64 {
        self.0.back().map_or(0, |&(number, _)| number)
    }

    pub(super) fn add(&mut self, position: u64) {
        let number = self.count() + 1;
        self.0.truncate(self.0.partition_point(|&(_, earlier)| earlier < position));
        self.0.push_back((number, position));
        if self.0.len() > REMEMBERED {
            self.0[1].1 = self.0[0].1;
            self.0.pop_front();
        }
    }

    /// The lowest position of all but the first `count`.
    pub(super) fn lowest_after(&self, count: u64) -> Option<u64> {
        let first = self.0.partition_point(|&(number, _)| number <= count);
        self.0.get(first).map(|&(_, position)| position)
    }
}
