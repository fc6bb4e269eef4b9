//! The engine's file, which can be opened without being changed.

use std::{
    fs::File,
    io,
    ops::Range,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use redb::{DatabaseError, StorageBackend, backends::FileBackend};

/// A locked file. Clones share it, so the lock outlasts the engine's reopening.
#[derive(Clone, Debug)]
pub(super) struct EngineFile(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    file: FileBackend,
    /// The same file.
    handle: File,
    syncs: bool,
    /// The engine writes even to open a file. Until that is known to be sound, the writes wait here.
    held: Mutex<Option<Vec<Operation>>>,
}

#[derive(Debug)]
enum Operation {
    Write(u64, Vec<u8>),
    Resize(u64),
    Sync,
}

impl EngineFile {
    pub(super) fn lock(file: File, syncs: bool) -> Result<Self, DatabaseError> {
        Ok(Self(Arc::new(Shared {
            handle: file.try_clone()?,
            file: FileBackend::new(file)?,
            syncs,
            held: Mutex::new(None),
        })))
    }

    pub(super) fn hold_writes(&self) {
        *self.held() = Some(Vec::new());
    }

    pub(super) fn release_writes(&self) -> io::Result<()> {
        let held = self.held().take();
        held.into_iter().flatten().try_for_each(|operation| match operation {
            Operation::Write(offset, bytes) => self.write(offset, &bytes),
            Operation::Resize(length) => self.set_len(length),
            Operation::Sync => self.sync_data(false),
        })
    }

    fn held(&self) -> MutexGuard<'_, Option<Vec<Operation>>> {
        self.0.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says whether the operation has to wait.
    fn hold(&self, operation: impl FnOnce() -> Operation) -> bool {
        self.held().as_mut().map(|held| held.push(operation())).is_some()
    }
}

impl StorageBackend for EngineFile {
    fn len(&self) -> io::Result<u64> {
        let resized = self.held().iter().flatten().rev().find_map(|operation| match operation {
            Operation::Resize(length) => Some(*length),
            _ => None,
        });
        resized.map_or_else(|| self.0.file.len(), Ok)
    }

    fn read(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        if self.held().is_none() {
            return self.0.file.read(offset, length);
        }
        // A damaged file can ask for any length.
        let end = offset.saturating_add(length as u64);
        if end > self.len()? {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let on_disk = self.0.file.len()?.clamp(offset, end) - offset;
        let mut bytes = self.0.file.read(offset, on_disk as usize)?;
        bytes.resize(length, 0);
        for operation in self.held().iter().flatten() {
            if let Operation::Write(start, written) = operation {
                let (from, to) = (offset.max(*start), end.min(start + written.len() as u64));
                if from < to {
                    let part = |base| (from - base) as usize..(to - base) as usize;
                    bytes[part(offset)].copy_from_slice(&written[part(*start)]);
                }
            }
        }
        Ok(bytes)
    }

    fn set_len(&self, length: u64) -> io::Result<()> {
        if self.hold(|| Operation::Resize(length)) {
            return Ok(());
        }
        let before = self.0.file.len()?;
        self.0.file.set_len(length)?;
        // A free page in a hole can't be written on a full disk, and then not even a removal commits.
        if length > before
            && let Err(error) = allocate(&self.0.handle, before..length)
        {
            self.0.file.set_len(before)?;
            return Err(error);
        }
        Ok(())
    }

    fn sync_data(&self, eventual: bool) -> io::Result<()> {
        if !self.0.syncs || self.hold(|| Operation::Sync) {
            Ok(())
        } else {
            self.0.file.sync_data(eventual)
        }
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        if self.hold(|| Operation::Write(offset, bytes.into())) {
            Ok(())
        } else {
            self.0.file.write(offset, bytes)
        }
    }
}

#[cfg(target_os = "linux")]
fn allocate(file: &File, bytes: Range<u64>) -> io::Result<()> {
    use rustix::{
        fs::{FallocateFlags, fallocate},
        io::Errno,
    };
    match fallocate(file, FallocateFlags::empty(), bytes.start, bytes.end - bytes.start) {
        Err(Errno::OPNOTSUPP) => Ok(()),
        outcome => Ok(outcome?),
    }
}

#[cfg(not(target_os = "linux"))]
fn allocate(_: &File, _: Range<u64>) -> io::Result<()> {
    Ok(())
}
