//! Repeatable choices, from a seed or from a fuzzer's bytes.

use std::collections::VecDeque;

/// SplitMix64, after any bytes that were given.
#[derive(Clone, Debug)]
pub struct Dice {
    state: u64,
    script: VecDeque<u8>,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { state: seed, script: VecDeque::new() }
    }

    /// Each choice takes as few of `bytes` as it needs, so that changing one changes one choice.
    pub fn scripted(bytes: &[u8]) -> Self {
        Self { state: 0, script: bytes.iter().copied().collect() }
    }

    /// Whether any of the given bytes are left.
    pub fn is_scripted(&self) -> bool {
        !self.script.is_empty()
    }

    /// A number from 0 to `limit - 1`, or 0.
    pub fn below(&mut self, limit: usize) -> usize {
        let limit = limit.max(1) as u64;
        if self.is_scripted() {
            let width = (limit.ilog2() as usize / 8 + 1).min(self.script.len());
            let bytes = self.script.drain(..width);
            return (bytes.fold(0, |sum, byte| sum << 8 | u64::from(byte)) % limit) as usize;
        }
        self.state = self.state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((mixed ^ mixed >> 31) % limit) as usize
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}
