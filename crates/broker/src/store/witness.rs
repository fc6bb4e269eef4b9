//! A file that says how many commits the store has made.
//!
//! After a crash, the engine takes a damaged last commit for an unfinished one, and drops it. This
//! tells the two apart. It is written after each sync and needs none itself, since it may lag.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    path::Path,
};

pub(super) const WITNESS_FILE: &str = "commits";

#[derive(Debug)]
pub(super) struct Witness(File);

impl Witness {
    /// The store has made at least this many. A crash can leave the file missing or blank.
    pub(super) fn read(folder: &Path) -> u64 {
        let mut count = [0; 8];
        let read =
            File::open(folder.join(WITNESS_FILE)).and_then(|mut file| file.read_exact(&mut count));
        read.map_or(0, |()| u64::from_le_bytes(count))
    }

    pub(super) fn open(folder: &Path) -> io::Result<Self> {
        File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(folder.join(WITNESS_FILE))
            .map(Self)
    }

    pub(super) fn write(&mut self, commits: u64) {
        // A failure only makes it lag.
        let _ = self.0.rewind().and_then(|()| self.0.write_all(&commits.to_le_bytes()));
    }
}
