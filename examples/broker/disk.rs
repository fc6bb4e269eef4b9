//! Nameless files, each deleted when the last [`Extent`] of it is dropped.
//!
//! Their I/O blocks the broker's one thread. A real broker would hand it to others.

use std::{
    cell::Cell,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
    rc::Rc,
};

pub struct Disk {
    folder: PathBuf,
    used: Rc<Cell<u64>>,
}

impl Disk {
    /// Fails now, rather than with the first message, if the folder takes no files.
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        let disk = Self { folder, used: Rc::default() };
        disk.create()?;
        Ok(disk)
    }

    /// The whole of a new, empty file.
    pub fn create(&self) -> io::Result<Extent> {
        let file = tempfile::tempfile_in(&self.folder)?;
        let file = CountedFile { file, size: Cell::new(0), disk_used: self.used.clone() };
        Ok(Extent { file: Rc::new(file), start: 0, end: 0 })
    }

    pub fn used(&self) -> u64 {
        self.used.get()
    }
}

struct CountedFile {
    file: File,
    size: Cell<u64>,
    disk_used: Rc<Cell<u64>>,
}

impl CountedFile {
    fn at(&self, offset: u64) -> io::Result<&File> {
        (&self.file).seek(SeekFrom::Start(offset))?;
        Ok(&self.file)
    }
}

impl Drop for CountedFile {
    fn drop(&mut self) {
        self.disk_used.update(|used| used - self.size.get());
    }
}

/// A run of bytes in a file. Reading takes them off its front.
#[derive(Clone)]
pub struct Extent {
    file: Rc<CountedFile>,
    start: u64,
    end: u64,
}

impl Extent {
    pub fn len(&self) -> u64 {
        self.end - self.start
    }

    pub fn file_size(&self) -> u64 {
        self.file.size.get()
    }

    /// Whether another extent keeps the file alive.
    pub fn is_shared(&self) -> bool {
        Rc::strong_count(&self.file) > 1
    }

    /// Grows an extent that ends its file, by all of `bytes` or, if that fails, by none.
    pub fn append(&mut self, mut bytes: impl Read) -> io::Result<()> {
        let added = io::copy(&mut bytes, &mut self.file.at(self.end)?)?;
        self.end += added;
        self.file.size.set(self.end);
        self.file.disk_used.update(|used| used + added);
        Ok(())
    }

    /// Takes up to `size` bytes off the front, without reading them.
    pub fn split_to(&mut self, size: u64) -> Self {
        let front = Self { end: self.start + size.min(self.len()), ..self.clone() };
        self.start = front.end;
        front
    }

    pub fn to_vec(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.len() as usize];
        self.clone().read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

impl Read for Extent {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.len().min(buffer.len() as u64) as usize;
        self.file.at(self.start)?.read_exact(&mut buffer[..size])?;
        self.start += size as u64;
        Ok(size)
    }
}
