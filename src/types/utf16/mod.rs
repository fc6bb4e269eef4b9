//! Between `str` and little-endian UTF-16, for every string and body.
//!
//! Long text goes in blocks, each by the cheapest route that its characters allow, so an accent
//! slows down only its own block. The loops over a block have no branches, so that the compiler
//! vectorises them, and some are kept out of line because it then does so reliably.

mod decode;
mod encode;

pub(super) use self::decode::{decode, decode_lossy};
pub(super) use self::encode::{append, encode, encode_const, encode_into};

/// A code unit as it is stored.
type Unit = [u8; 2];

/// How many bytes of UTF-8, or code units, are converted at a time.
const BLOCK: usize = 32;

#[inline]
pub(super) fn units(bytes: &[u8]) -> impl Iterator<Item = u16> + Clone {
    bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair))
}

#[inline]
fn widen(byte: u8) -> Unit {
    u16::from(byte).to_le_bytes()
}

#[inline]
pub(super) fn equals(bytes: &[u8], text: &str) -> bool {
    // Only ASCII takes as many code units as it takes bytes of UTF-8; other text takes fewer.
    if bytes.len() == 2 * text.len() {
        // From the end, since keys and addresses tend to share their start.
        let mut pairs = bytes.as_chunks().0.iter().zip(text.bytes()).rev();
        pairs.all(|(&unit, byte)| unit == widen(byte) && byte.is_ascii())
    } else {
        bytes.len() < 2 * text.len()
            && !text.is_ascii()
            && bytes.len().is_multiple_of(2)
            && units(bytes).eq(text.encode_utf16())
    }
}
