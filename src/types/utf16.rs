//! Between `str` and little-endian UTF-16, with ASCII paths that the compiler vectorises.

use alloc::{string::String, vec::Vec};

#[inline]
pub(super) fn units(bytes: &[u8]) -> impl Iterator<Item = u16> + Clone {
    bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair))
}

#[inline]
fn widen(byte: u8) -> [u8; 2] {
    u16::from(byte).to_le_bytes()
}

#[inline]
pub(super) fn encode(text: &str) -> Vec<u8> {
    if text.is_ascii() {
        return text.bytes().map(widen).collect::<Vec<_>>().into_flattened();
    }
    let mut bytes = Vec::new();
    append(text, &mut bytes);
    bytes
}

#[inline]
pub(super) fn append(text: &str, out: &mut Vec<u8>) {
    if text.is_ascii() {
        out.extend(text.bytes().flat_map(widen));
    } else {
        out.reserve(2 * text.chars().map(char::len_utf16).sum::<usize>());
        text.encode_utf16().for_each(|unit| out.extend_from_slice(&unit.to_le_bytes()));
    }
}

/// The text of `bytes`, if all of it is ASCII.
#[inline]
pub(super) fn decode_ascii(bytes: &[u8]) -> Option<String> {
    if units(bytes).fold(0, |all, unit| all | unit) >= 0x80 {
        return None;
    }
    String::from_utf8(units(bytes).map(|unit| unit as u8).collect()).ok()
}

#[inline]
pub(super) fn equals(bytes: &[u8], text: &str) -> bool {
    // Only ASCII takes as many code units as it takes bytes of UTF-8; other text takes fewer.
    if bytes.len() == 2 * text.len() {
        units(bytes)
            .zip(text.bytes())
            .all(|(unit, byte)| unit == u16::from(byte) && byte.is_ascii())
    } else {
        bytes.len() < 2 * text.len()
            && !text.is_ascii()
            && bytes.len().is_multiple_of(2)
            && units(bytes).eq(text.encode_utf16())
    }
}
