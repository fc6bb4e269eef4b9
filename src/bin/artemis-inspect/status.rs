//! How a run ends.

use std::process::ExitCode;

/// The exit status. 2 is taken by mistakes on the command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Found = 0,
    Unreadable = 1,
    NothingFound = 3,
}

impl Status {
    /// What could not be read may have held something, so that comes first.
    pub fn of(is_all_read: bool, is_anything_found: bool) -> Self {
        match (is_all_read, is_anything_found) {
            (false, _) => Self::Unreadable,
            (true, false) => Self::NothingFound,
            (true, true) => Self::Found,
        }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}
