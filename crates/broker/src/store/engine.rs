//! The store on redb: one table of [packs](super::pack), each under the key of its last record.

use std::{
    fmt, io,
    ops::{ControlFlow, Range},
    panic::{self, AssertUnwindSafe},
    path::Path,
};

use redb::{Database, ReadableDatabase, ReadableTable, Table, TableDefinition};

use super::{
    Change, Key, OpenError, Store, Visitor, damaged,
    file::EngineFile,
    folder, pack,
    witness::{WITNESS_FILE, Witness},
};

const PACKS: TableDefinition<'_, u128, &[u8]> = TableDefinition::new("packs");
/// Holds the [`Totals`], after every list.
const TOTALS: u128 = u128::MAX;
/// Enough for the upper pages of the tree. The system caches the rest.
const CACHE_SIZE: usize = 2 << 20;

/// A [`Store`] in one file, kept by [redb].
pub struct FileStore {
    /// After an error the engine refuses everything until it is reopened.
    database: Option<Database>,
    file: EngineFile,
    totals: Totals,
    witness: Option<Witness>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Totals {
    commits: u64,
    bytes: u64,
}

impl FileStore {
    /// Opens and locks the data folder at `path`, and checks all of it. A missing or empty folder
    /// becomes a new one.
    ///
    /// # Errors
    /// If the folder is in use, foreign, of a newer format or damaged. It is left untouched.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        let path = path.as_ref();
        let store = folder::open(path)?;
        Ok(Self {
            witness: Some(Witness::open(path).map_err(|error| OpenError::of(path, error))?),
            ..store
        })
    }

    /// A store in a file without a name in `folder`. It never syncs, and vanishes when dropped.
    ///
    /// # Errors
    /// If the file can't be made.
    pub fn temporary(folder: impl AsRef<Path>) -> io::Result<Self> {
        Self::create(EngineFile::lock(tempfile::tempfile_in(folder)?, false)?)
    }

    pub(super) fn create(file: EngineFile) -> io::Result<Self> {
        let mut store =
            Self { database: Some(start(&file)?), file, totals: Totals::default(), witness: None };
        store.commit(&[])?;
        Ok(store)
    }

    /// Writes nothing unless every checksum is right.
    pub(super) fn verify(file: EngineFile, witnessed_commits: u64) -> io::Result<Self> {
        file.hold_writes();
        // The engine asserts on some kinds of damage.
        let checked = panic::catch_unwind(AssertUnwindSafe(|| {
            let mut database = start(&file)?;
            database.check_integrity().map_err(to_io)?;
            io::Result::Ok((read_totals(&database)?, database))
        }));
        let (totals, database) = checked.unwrap_or_else(|_| Err(damaged("a page")))?;
        if totals.commits < witnessed_commits {
            let reason = format!(
                "the store has lost its last commit; to go on without it, delete the file `{WITNESS_FILE}`"
            );
            return Err(io::Error::new(io::ErrorKind::InvalidData, reason));
        }
        file.release_writes()?;
        Ok(Self { database: Some(database), file, totals, witness: None })
    }

    fn database(&mut self) -> io::Result<&Database> {
        let database = match self.database.take() {
            Some(database) => database,
            None => {
                let database = start(&self.file)?;
                self.totals = read_totals(&database)?;
                database
            }
        };
        Ok(self.database.insert(database))
    }

    fn write(&mut self, mut changes: &[Change]) -> io::Result<()> {
        let transaction = self.database()?.begin_write().map_err(to_io)?;
        let mut totals = Totals { commits: self.totals.commits + 1, ..self.totals };
        {
            let mut table = transaction.open_table(PACKS).map_err(to_io)?;
            let mut buffers = Default::default();
            while !changes.is_empty() {
                repack(&mut table, &mut changes, &mut totals.bytes, &mut buffers)?;
            }
            let record = [totals.commits, totals.bytes].map(u64::to_le_bytes);
            table.insert(TOTALS, record.as_flattened()).map_err(to_io)?;
        }
        transaction.commit().map_err(to_io)?;
        self.totals = totals;
        self.witness.iter_mut().for_each(|witness| witness.write(totals.commits));
        Ok(())
    }

    fn read(&mut self, keys: Range<Key>, visit: Visitor<'_>) -> io::Result<ControlFlow<()>> {
        let table =
            self.database()?.begin_read().map_err(to_io)?.open_table(PACKS).map_err(to_io)?;
        for entry in
            table.range(row(keys.start)..=last_row(keys.end).min(TOTALS - 1)).map_err(to_io)?
        {
            let (row, pack) = entry.map_err(to_io)?;
            for record in pack::records(pack.value()) {
                let (index, bytes) = record?;
                let key = Key { list: (row.value() >> 64) as u64, index };
                if key >= keys.end {
                    return Ok(ControlFlow::Continue(()));
                }
                if key >= keys.start && visit(key, bytes).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl Store for FileStore {
    fn commit(&mut self, changes: &[Change]) -> io::Result<()> {
        self.database()?;
        let before = self.totals.commits;
        self.write(changes).or_else(|error| {
            self.database = None;
            // A commit that failed at its very end can have taken effect all the same.
            if self.database().is_ok() && self.totals.commits > before {
                return Ok(());
            }
            // The engine reuses a page only in the commits after the one that freed it. Without
            // these, a full disk could stay full however much had been removed.
            if self.write(&[]).and_then(|()| self.write(&[])).is_err() {
                self.database = None;
            }
            Err(error)
        })
    }

    fn scan(&mut self, keys: Range<Key>, visit: Visitor<'_>) -> io::Result<ControlFlow<()>> {
        self.read(keys, visit).inspect_err(|_| self.database = None)
    }

    fn size(&self) -> u64 {
        self.totals.bytes
    }
}

impl fmt::Debug for FileStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileStore").field("size", &self.size()).finish_non_exhaustive()
    }
}

/// Takes the changes that fall into one pack, or after the last of a list, and makes them.
fn repack(
    table: &mut Table<'_, u128, &[u8]>,
    changes: &mut &[Change],
    size: &mut u64,
    (old, new): &mut (Vec<u8>, Vec<u8>),
) -> io::Result<()> {
    let first = changes[0].0;
    let found = table
        .range(row(first)..=last_row(first).min(TOTALS - 1))
        .map_err(to_io)?
        .next()
        .transpose()
        .map_err(to_io)?;
    old.clear();
    let found = found.map(|(row, pack)| {
        old.extend_from_slice(pack.value());
        row.value()
    });
    if let Some(row) = found {
        table.remove(row).map_err(to_io)?;
        *size -= old.len() as u64;
    }
    let (inside, rest) = changes.split_at(
        changes.partition_point(|(key, _)| row(*key) <= found.unwrap_or(last_row(first))),
    );
    *changes = rest;

    let (mut merged, mut inside) = (Vec::new(), inside.iter().peekable());
    for record in pack::records(old) {
        let (index, bytes) = record?;
        let mut replaced = false;
        while let Some((key, set)) = inside.next_if(|(key, _)| key.index <= index) {
            replaced = key.index == index;
            merged.extend(set.as_deref().map(|bytes| (key.index, bytes)));
        }
        merged.extend((!replaced).then_some((index, bytes)));
    }
    merged.extend(inside.filter_map(|(key, bytes)| Some((key.index, bytes.as_deref()?))));

    let mut merged = &merged[..];
    while let Some(index) = pack::fill(new, &mut merged) {
        table.insert(row(Key { index, ..first }), &new[..]).map_err(to_io)?;
        *size += new.len() as u64;
    }
    Ok(())
}

fn row(key: Key) -> u128 {
    u128::from(key.list) << 64 | u128::from(key.index)
}

/// The end of `key`'s list.
fn last_row(key: Key) -> u128 {
    row(Key { index: u64::MAX, ..key })
}

fn start(file: &EngineFile) -> io::Result<Database> {
    Database::builder().set_cache_size(CACHE_SIZE).create_with_backend(file.clone()).map_err(to_io)
}

fn read_totals(database: &Database) -> io::Result<Totals> {
    let table = database.begin_read().map_err(to_io)?.open_table(PACKS).map_err(to_io)?;
    let record = table.get(TOTALS).map_err(to_io)?;
    match record.as_ref().map(|record| record.value().as_chunks()) {
        Some((&[commits, bytes], [])) => {
            Ok(Totals { commits: u64::from_le_bytes(commits), bytes: u64::from_le_bytes(bytes) })
        }
        _ => Err(damaged("the summary")),
    }
}

fn to_io(error: impl Into<redb::Error>) -> io::Error {
    match error.into() {
        redb::Error::Io(error) => error,
        other => io::Error::new(io::ErrorKind::InvalidData, other.to_string()),
    }
}
