//! The engine's file, which can be opened without being changed.

use std::{
    fs::File,
    io,
    ops::Range,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use redb::{BackendError, StorageBackend, backends::FileBackend};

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
    /// Fails with [`WouldBlock`](io::ErrorKind::WouldBlock) if another has the lock.
    pub(super) fn lock(file: File, syncs: bool) -> io::Result<Self> {
        file.try_lock()?;
        Ok(Self(Arc::new(Shared {
            handle: file.try_clone()?,
            file: FileBackend::new(file),
            syncs,
            held: Mutex::new(None),
        })))
    }

    pub(super) fn hold_writes(&self) {
        *self.held() = Some(Vec::new());
    }

    pub(super) fn release_writes(&self) -> Result<(), BackendError> {
        let held = self.held().take();
        held.into_iter().flatten().try_for_each(|operation| match operation {
            Operation::Write(offset, bytes) => self.write(offset, &bytes),
            Operation::Resize(length) => self.set_len(length),
            Operation::Sync => self.sync_data(),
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
    fn len(&self) -> Result<u64, BackendError> {
        let resized = self.held().iter().flatten().rev().find_map(|operation| match operation {
            Operation::Resize(length) => Some(*length),
            _ => None,
        });
        resized.map_or_else(|| self.0.file.len(), Ok)
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<(), BackendError> {
        if self.held().is_none() {
            return self.0.file.read(offset, bytes);
        }
        let end = offset.saturating_add(bytes.len() as u64);
        if end > self.len()? {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let on_disk = self.0.file.len()?.clamp(offset, end) - offset;
        let (stored, grown) = bytes.split_at_mut(on_disk as usize);
        self.0.file.read(offset, stored)?;
        grown.fill(0);
        for operation in self.held().iter().flatten() {
            if let Operation::Write(start, written) = operation {
                let (from, to) = (offset.max(*start), end.min(start + written.len() as u64));
                if from < to {
                    let part = |base| (from - base) as usize..(to - base) as usize;
                    bytes[part(offset)].copy_from_slice(&written[part(*start)]);
                }
            }
        }
        Ok(())
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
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
            return Err(error.into());
        }
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        if !self.0.syncs || self.hold(|| Operation::Sync) {
            Ok(())
        } else {
            self.0.file.sync_data()
        }
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), BackendError> {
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
