//! The data folder: a file that names its format, the engine's file, which is also the lock, and a
//! [witness](super::witness).

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use redb::StorageBackend;
use thiserror::Error;

use super::{FileStore, file::EngineFile, witness::Witness};

const FORMAT_FILE: &str = "format";
const FORMAT_NAME: &str = "artemis-core-broker";
const FORMAT: u32 = 1;
const STORE_FILE: &str = "store.redb";
/// The engine's file until the folder is complete.
const UNFINISHED_FILE: &str = "store.new";

/// A data folder can't be used. Nothing in it has been changed.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum OpenError {
    /// Another broker has it open.
    #[error("the data folder {0:?} is in use by another broker")]
    Locked(PathBuf),
    /// It holds something else.
    #[error("{0:?} is not this broker's data folder, and is not empty")]
    Foreign(PathBuf),
    /// A later release wrote it.
    #[error("the data folder {path:?} has format {format}, and this release reads up to {FORMAT}")]
    Newer {
        /// The folder.
        path: PathBuf,
        /// Its format.
        format: u32,
    },
    /// A file is missing, cut short or fails its checksums.
    #[error("the data folder {path:?} is damaged: {reason}")]
    Damaged {
        /// The folder.
        path: PathBuf,
        /// What is wrong.
        reason: String,
    },
    /// The system refused.
    #[error("cannot open the data folder {path:?}: {error}")]
    Io {
        /// The folder.
        path: PathBuf,
        /// The system's error.
        error: io::Error,
    },
}

impl OpenError {
    pub(crate) fn of(path: &Path, error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => {
                Self::Damaged { path: path.into(), reason: error.to_string() }
            }
            io::ErrorKind::WouldBlock => Self::Locked(path.into()),
            _ => Self::Io { path: path.into(), error },
        }
    }
}

pub(super) fn open(path: &Path) -> Result<FileStore, OpenError> {
    let failed = |error| OpenError::of(path, error);
    let damaged = |reason: String| OpenError::Damaged { path: path.into(), reason };
    fs::create_dir_all(path).map_err(failed)?;
    let names = list(path).map_err(failed)?;
    let has = |name: &str| names.iter().any(|other| other == name);
    if names
        .iter()
        .all(|name| name == UNFINISHED_FILE || (name == FORMAT_FILE && has(UNFINISHED_FILE)))
    {
        return create(path).map_err(failed);
    }
    match has(FORMAT_FILE).then(|| read_format(path)).transpose().map_err(failed)?.flatten() {
        Some(format) if format > FORMAT => Err(OpenError::Newer { path: path.into(), format }),
        Some(FORMAT) if has(STORE_FILE) => {
            let file = lock(OpenOptions::new(), &path.join(STORE_FILE)).map_err(failed)?;
            // The engine would take an empty file for a new one.
            if file.len().map_err(|error| failed(error.into()))? == 0 {
                return Err(damaged(format!("{STORE_FILE} is empty")));
            }
            FileStore::verify(file, Witness::read(path)).map_err(failed)
        }
        Some(FORMAT) => Err(damaged(format!("{STORE_FILE} is missing"))),
        _ if has(STORE_FILE) => {
            Err(damaged(format!("the file `{FORMAT_FILE}` is missing or names no format")))
        }
        _ => Err(OpenError::Foreign(path.into())),
    }
}

/// Leaves out what systems and tools put into any folder.
fn list(path: &Path) -> io::Result<Vec<String>> {
    let names =
        fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| {
        !matches!(name.as_str(), "lost+found" | ".DS_Store" | ".gitkeep" | ".gitignore")
    });
    Ok(names)
}

fn read_format(path: &Path) -> io::Result<Option<u32>> {
    let mut bytes = Vec::new();
    File::open(path.join(FORMAT_FILE))?.take(100).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(text
        .trim_start_matches('\u{feff}')
        .strip_prefix(FORMAT_NAME)
        .and_then(|rest| rest.trim().parse().ok()))
}

/// The rename comes last, so a crash leaves a folder that is complete or can be started again.
fn create(path: &Path) -> io::Result<FileStore> {
    let mut options = OpenOptions::new();
    options.create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let (unfinished, finished) = (path.join(UNFINISHED_FILE), path.join(STORE_FILE));
    let file = lock(options, &unfinished)?;
    // Another broker has won the race to create it.
    if finished.try_exists()? {
        return Err(io::ErrorKind::WouldBlock.into());
    }
    file.set_len(0)?;
    let store = FileStore::create(file)?;
    let mut format = File::create(path.join(FORMAT_FILE))?;
    writeln!(format, "{FORMAT_NAME} {FORMAT}")?;
    format.sync_all()?;
    fs::rename(unfinished, finished)?;
    #[cfg(unix)]
    for folder in [path, &path.join("..")] {
        File::open(folder)?.sync_all()?;
    }
    Ok(store)
}

fn lock(mut options: OpenOptions, path: &Path) -> io::Result<EngineFile> {
    EngineFile::lock(options.read(true).write(true).open(path)?, true)
}
