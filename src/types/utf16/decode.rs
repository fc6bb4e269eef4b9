//! From UTF-16 to `String`.

use alloc::string::String;

use super::{BLOCK, Unit, units};

/// Text is converted into this many bytes at a time, which stay in the cache for their check.
const SCRATCH_SIZE: usize = 2048;
/// Up to this many bytes, ASCII is quicker without the scratch space.
const SHORT: usize = 2048;
/// Three bytes for each code unit, and room to write four at the last.
const ROOM: usize = 4 * BLOCK + 4;

/// The text without an odd last byte, unless it has a lone surrogate.
#[inline]
pub fn decode(bytes: &[u8]) -> Option<String> {
    if bytes.len() <= SHORT && is_ascii(bytes.as_chunks().0) {
        return String::from_utf8(units(bytes).map(|unit| unit as u8).collect()).ok();
    }
    let (text, exact) = transcode(bytes.as_chunks().0);
    exact.then_some(text)
}

/// The same, with U+FFFD for each lone surrogate.
#[inline]
pub fn decode_lossy(bytes: &[u8]) -> String {
    decode(bytes).unwrap_or_else(|| transcode(bytes.as_chunks().0).0)
}

#[inline]
fn is_ascii(text: &[Unit]) -> bool {
    units(text.as_flattened()).fold(0, |all, unit| all | unit) < 0x80
}

/// The lossy text, and whether it is exact.
fn transcode(mut rest: &[Unit]) -> (String, bool) {
    let mut text = String::with_capacity(rest.len() + 2 * rest.len().min(4 * BLOCK));
    let mut exact = true;
    while rest.len() >= BLOCK {
        let (mut scratch, mut size) = ([0; SCRATCH_SIZE], 0);
        while let (Some(block), Some(out)) = (rest.first_chunk(), scratch[size..].first_chunk_mut())
        {
            let (read, written) = convert_block(block, out).unwrap_or_else(|| {
                // Never between the halves of a pair.
                let ends_high = u16::from_le_bytes(block[BLOCK - 1]) & 0xFC00 == 0xD800;
                let (read, mut written) = (BLOCK - usize::from(ends_high), 0);
                for c in chars(&block[..read], &mut exact) {
                    written += c.encode_utf8(&mut out[written..]).len();
                }
                (read, written)
            });
            (rest, size) = (&rest[read..], size + written);
        }
        // Safe Rust makes text from bytes only through a check, and this one is vectorised.
        text.push_str(simdutf8::basic::from_utf8(&scratch[..size]).expect("whole characters"));
    }
    text.extend(chars(rest, &mut exact));
    (text, exact)
}

#[inline]
fn chars(text: &[Unit], exact: &mut bool) -> impl Iterator<Item = char> {
    char::decode_utf16(units(text.as_flattened())).map(|decoded| {
        *exact &= decoded.is_ok();
        decoded.unwrap_or(char::REPLACEMENT_CHARACTER)
    })
}

/// How many code units were read and bytes written, or `None` if the block has a surrogate.
#[inline]
fn convert_block(block: &[Unit; BLOCK], out: &mut [u8; ROOM]) -> Option<(usize, usize)> {
    if is_ascii(block) {
        out[..BLOCK].copy_from_slice(&block.map(|unit| u16::from_le_bytes(unit) as u8));
        return Some((BLOCK, BLOCK));
    }
    mixed_block(block, out).map(|written| (BLOCK, written))
}

/// Works out each unit's bytes and their number, then writes each over the padding of the last.
#[inline(never)]
fn mixed_block(block: &[Unit; BLOCK], out: &mut [u8; ROOM]) -> Option<usize> {
    if units(block.as_flattened()).fold(false, |any, unit| any | (unit & 0xF800 == 0xD800)) {
        return None;
    }
    let (mut encoded, mut sizes) = ([[0; 2]; BLOCK], [0; BLOCK]);
    for index in 0..BLOCK {
        let unit = u16::from_le_bytes(block[index]);
        let last = 0x80 | unit & 0x3F;
        let first_two = match unit {
            ..0x80 => unit,
            0x80..0x800 => 0xC0 | unit >> 6 | last << 8,
            _ => 0x80E0 | unit >> 12 | unit << 2 & 0x3F00,
        };
        encoded[index] = [first_two, last];
        sizes[index] = 1 + u16::from(unit >= 0x80) + u16::from(unit >= 0x800);
    }
    let mut written = 0;
    for index in 0..BLOCK {
        let word = u32::from(encoded[index][0]) | u32::from(encoded[index][1]) << 16;
        // The remainder changes nothing, but proves that the write is in bounds.
        out[written % (4 * BLOCK)..][..4].copy_from_slice(&word.to_le_bytes());
        written += usize::from(sizes[index]);
    }
    Some(written)
}
