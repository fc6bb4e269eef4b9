//! From `str` to UTF-16.

use alloc::{boxed::Box, vec::Vec};

use super::{BLOCK, Unit, widen};

#[inline]
pub fn encode(text: &str) -> Box<[u8]> {
    if text.is_ascii() {
        // This skips the zeroing that `append` needs.
        return text.bytes().map(widen).collect::<Vec<_>>().into_flattened().into();
    }
    let mut bytes = Vec::new();
    append(text, &mut bytes);
    bytes.into()
}

#[inline]
pub fn append(text: &str, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + 2 * room_for(text), 0);
    let size = encode_into(text, &mut out[start..]).unwrap_or_default();
    out.truncate(start + size);
}

/// Enough code units for `text`. A long one is counted, or it could take three times its memory.
#[inline]
fn room_for(text: &str) -> usize {
    if text.len() < 1 << 15 {
        return text.len();
    }
    let units_of = |byte: u8| u8::from(!is_continuation(byte)) + u8::from(byte >= 0xF0);
    let (blocks, rest) = text.as_bytes().as_chunks::<64>();
    let counts = blocks.iter().map(|block| block.iter().fold(0, |sum, &byte| sum + units_of(byte)));
    counts.chain(rest.iter().copied().map(units_of)).map(usize::from).sum()
}

/// Writes `text` at the start of `out` and returns its size there, if it fits.
#[inline]
pub fn encode_into(text: &str, out: &mut [u8]) -> Option<usize> {
    let (text, out) = (text.as_bytes(), out.as_chunks_mut().0);
    // Keys and addresses are short and nearly always ASCII, so widen first and check on the way.
    if text.len() <= out.len().min(2 * BLOCK) {
        let mut seen = 0;
        for (slot, &byte) in out.iter_mut().zip(text) {
            seen |= byte;
            *slot = widen(byte);
        }
        if seen.is_ascii() {
            return Some(2 * text.len());
        }
    }
    transcode(text, out).map(|count| 2 * count)
}

/// Converts valid UTF-8, and returns the number of code units if they fit.
fn transcode(mut text: &[u8], out: &mut [Unit]) -> Option<usize> {
    let mut count = 0;
    while let (Some(block), Some(slots)) = (text.first_chunk(), out[count..].first_chunk_mut()) {
        let (read, written) = match highest(block) {
            ..0x80 => ascii_blocks(text, &mut out[count..]),
            0x80..0xE0 => two_byte_block(block, slots),
            _ => match three_byte_run(text, &mut out[count..]) {
                (0, _) => any_chars(text, BLOCK, &mut out[count..])?,
                progress => progress,
            },
        };
        (text, count) = (&text[read..], count + written);
    }
    Some(count + any_chars(text, text.len(), &mut out[count..])?.1)
}

/// A block, and the byte after it that its last character may need.
type Block = [u8; BLOCK + 1];
/// How many bytes were read, and how many code units were written.
type Progress = (usize, usize);

#[inline]
fn highest(block: &Block) -> u8 {
    block[..BLOCK].iter().fold(0, |highest, &byte| highest.max(byte))
}

#[inline(never)]
fn ascii_blocks(text: &[u8], out: &mut [Unit]) -> Progress {
    let mut count = 0;
    for (block, slots) in text.as_chunks::<BLOCK>().0.iter().zip(out.as_chunks_mut().0) {
        if !block.is_ascii() {
            break;
        }
        *slots = block.map(widen);
        count += BLOCK;
    }
    (count, count)
}

/// Alphabets mix characters of one and two bytes in a way that no branch predictor can learn. But
/// one or two start in every pair of bytes, so each pair writes two units, and keeps those it has.
#[inline(never)]
fn two_byte_block(block: &Block, out: &mut [Unit; 2 * BLOCK]) -> Progress {
    let (mut units, mut counts) = ([[[0; 2]; 2]; BLOCK / 2], [0; BLOCK / 2]);
    convert_pairs(block, &mut units, &mut counts);
    let mut count = 0;
    for index in 0..BLOCK / 2 {
        // The remainder changes nothing, but proves that the write is in bounds.
        out[count % BLOCK..][..2].copy_from_slice(&units[index]);
        count += usize::from(counts[index]);
    }
    (BLOCK + usize::from(is_continuation(block[BLOCK])), count)
}

#[inline(never)]
fn convert_pairs(block: &Block, units: &mut [[Unit; 2]; BLOCK / 2], counts: &mut [u16; BLOCK / 2]) {
    let select = |mask: u16, set: u16, clear: u16| set & mask | clear & !mask;
    let mask = |bytes: u16, bit: u32| (bytes >> bit & 1).wrapping_neg();
    let unit =
        |bytes: u16| select(mask(bytes, 7), (bytes & 0x1F) << 6 | bytes >> 8 & 0x3F, bytes & 0x7F);
    let (even, odd) = (block.as_chunks().0, block[1..].as_chunks().0);
    for index in 0..BLOCK / 2 {
        let (even, odd) = (u16::from_le_bytes(even[index]), u16::from_le_bytes(odd[index]));
        let continues = mask(even, 7) & !mask(even, 6);
        units[index] =
            [select(continues, unit(odd), unit(even)).to_le_bytes(), unit(odd).to_le_bytes()];
        counts[index] = 2 - (even >> 7 & 1);
    }
}

#[inline]
fn is_continuation(byte: u8) -> bool {
    (0x80..0xC0).contains(&byte)
}

/// Chinese and Japanese: two characters of three bytes at a time, side by side in a word.
#[inline]
fn three_byte_run(mut text: &[u8], out: &mut [Unit]) -> Progress {
    const BOTH: u64 = 1 << 24 | 1;
    let mut count = 0;
    for slots in out.as_chunks_mut().0 {
        let Some(&bytes) = text.first_chunk() else { break };
        let word = u64::from_be_bytes(bytes) >> 16;
        if word & (0xF0_0000 * BOTH) != 0xE0_0000 * BOTH {
            break;
        }
        let units = word >> 4 & (0xF000 * BOTH) | word >> 2 & (0xFC0 * BOTH) | word & (0x3F * BOTH);
        *slots = [(units >> 24) as u16, units as u16].map(u16::to_le_bytes);
        (text, count) = (&text[6..], count + 2);
    }
    (3 * count, count)
}

/// Converts the characters that start in the first `size` bytes, if they fit.
#[inline]
fn any_chars(text: &[u8], size: usize, out: &mut [Unit]) -> Option<Progress> {
    let (mut rest, mut count) = (text, 0);
    while rest.len() > text.len() - size {
        let ([first, second], units, after) = first_char(rest)?;
        *out.get_mut(count)? = first.to_le_bytes();
        if units == 2 {
            *out.get_mut(count + 1)? = second.to_le_bytes();
        }
        (rest, count) = (after, count + units);
    }
    Some((text.len() - rest.len(), count))
}

/// As much of the encoding as fits, and its whole size.
pub const fn encode_const<const SIZE: usize>(text: &str) -> ([u8; SIZE], usize) {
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
