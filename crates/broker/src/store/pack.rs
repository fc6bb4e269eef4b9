//! Neighbouring records of one list, as one value of the engine.
//!
//! The engine's cost is mostly for each value, and a queue's records come and go in runs. A pack is
//! a sequence of records: a little-endian u64 index, a u32 length, and the bytes.

use std::{io, iter};

use super::damaged;

const HEADER_SIZE: usize = 12;
/// With the engine's own header, this fills a page of 32 KiB.
const MAX_SIZE: usize = (32 << 10) - 64;

pub(super) type Record<'a> = (u64, &'a [u8]);

pub(super) fn records(mut pack: &[u8]) -> impl Iterator<Item = io::Result<Record<'_>>> {
    iter::from_fn(move || {
        let rest = std::mem::take(&mut pack);
        (!rest.is_empty()).then(|| {
            let record;
            (record, pack) = split_first(rest).ok_or_else(|| damaged("a record"))?;
            Ok(record)
        })
    })
}

fn split_first(pack: &[u8]) -> Option<(Record<'_>, &[u8])> {
    let (index, rest) = pack.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (bytes, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    Some(((u64::from_le_bytes(*index), bytes), rest))
}

/// Fills `pack` with as many of `records` as fit, and at least one. Returns the last one's index.
pub(super) fn fill(pack: &mut Vec<u8>, records: &mut &[Record<'_>]) -> Option<u64> {
    pack.clear();
    let mut last = None;
    while let [(index, bytes), rest @ ..] = *records
        && (pack.is_empty() || pack.len() + HEADER_SIZE + bytes.len() <= MAX_SIZE)
    {
        pack.extend_from_slice(&index.to_le_bytes());
        pack.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
        pack.extend_from_slice(bytes);
        (last, *records) = (Some(*index), rest);
    }
    last
}
