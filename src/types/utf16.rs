//! Between `str` and little-endian UTF-16, with ASCII paths that the compiler vectorises.

use alloc::{boxed::Box, string::String, vec::Vec};

#[inline]
pub(super) fn units(bytes: &[u8]) -> impl Iterator<Item = u16> + Clone {
    bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair))
}

#[inline]
fn widen(byte: u8) -> [u8; 2] {
    u16::from(byte).to_le_bytes()
}

#[inline]
pub(super) fn encode(text: &str) -> Box<[u8]> {
    // Widening first and checking on the way saves a pass, and no text needs more room.
    let mut seen = 0;
    let widened = text.bytes().map(|byte| {
        seen |= byte;
        widen(byte)
    });
    let mut bytes = widened.collect::<Vec<_>>().into_flattened();
    if !seen.is_ascii() {
        let size = transcode(text, &mut bytes).unwrap_or_default();
        bytes.truncate(size);
    }
    bytes.into()
}

/// Writes `text` at the start of `out` and returns its size there, if it fits.
#[inline]
pub(super) fn encode_into(text: &str, out: &mut [u8]) -> Option<usize> {
    let mut seen = 0;
    for (slot, byte) in out.as_chunks_mut().0.iter_mut().zip(text.bytes()) {
        seen |= byte;
        *slot = widen(byte);
    }
    let size = 2 * text.len();
    if seen.is_ascii() && size <= out.len() { Some(size) } else { transcode(text, out) }
}

/// As much of the encoding as fits, and its whole size.
pub(super) const fn encode_const<const SIZE: usize>(text: &str) -> ([u8; SIZE], usize) {
    let (mut out, mut size, mut text) = ([0; SIZE], 0, text.as_bytes());
    while let Some((units, count, rest)) = first_char(text) {
        let mut index = 0;
        while index < 2 * count {
            if size < SIZE {
                out[size] = units[index / 2].to_le_bytes()[index % 2];
            }
            (index, size) = (index + 1, size + 1);
        }
        text = rest;
    }
    (out, size)
}

/// The code units of the first character of valid UTF-8, how many they are, and the rest.
#[inline]
const fn first_char(text: &[u8]) -> Option<([u16; 2], usize, &[u8])> {
    const fn bits(byte: &u8, mask: u8, shift: u32) -> u16 {
        ((*byte & mask) as u16) << shift
    }
    Some(match text {
        [a @ ..0x80, rest @ ..] => ([*a as u16, 0], 1, rest),
        [a @ ..0xE0, b, rest @ ..] => ([bits(a, 0x1F, 6) | bits(b, 0x3F, 0), 0], 1, rest),
        [a @ ..0xF0, b, c, rest @ ..] => {
            ([bits(a, 0x0F, 12) | bits(b, 0x3F, 6) | bits(c, 0x3F, 0), 0], 1, rest)
        }
        [a, b, c, d, rest @ ..] => {
            let high = bits(a, 0x07, 8) | bits(b, 0x3F, 2) | bits(c, 0x30, 0) >> 4;
            ([0xD7C0 + high, 0xDC00 | bits(c, 0x0F, 6) | bits(d, 0x3F, 0)], 2, rest)
        }
        _ => return None,
    })
}

fn transcode(text: &str, out: &mut [u8]) -> Option<usize> {
    let slots = out.as_chunks_mut().0;
    let mut count = 0;
    for unit in text.encode_utf16() {
        *slots.get_mut(count)? = unit.to_le_bytes();
        count += 1;
    }
    Some(2 * count)
}

#[inline]
pub(super) fn append(text: &str, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + 2 * text.len(), 0);
    let size = encode_into(text, &mut out[start..]).unwrap_or_default();
    out.truncate(start + size);
}

/// The text of `bytes`, if all of it is ASCII.
#[inline]
pub(super) fn decode_ascii(bytes: &[u8]) -> Option<String> {
    if units(bytes).fold(0, |all, unit| all | unit) >= 0x80 {
        return None;
    }
    String::from_utf8(units(bytes).map(|unit| unit as u8).collect()).ok()
}

/// The text of `bytes`, unless they hold a lone surrogate.
pub(super) fn decode(bytes: &[u8]) -> Option<String> {
    let mut text = String::with_capacity(bytes.len() / 2 * 3);
    for decoded in char::decode_utf16(units(bytes)) {
        text.push(decoded.ok()?);
    }
    Some(text)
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
