//! Which cursor each address has, and how much they may hold.

use std::{collections::HashMap, env, path::PathBuf};

use artemis_core_codec::{
    SimpleString,
    credit::{AddressSettings, DiskPolicy, GranterSettings, Policy},
};

/// Where a [`Cursor`](super::Cursor)'s messages wait while its consumers lag.
///
/// Whatever the kind, a durable message of a durable queue is also in the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CursorKind {
    /// All in memory. A full address's policy applies, and [`Policy::Page`] blocks.
    #[doc(alias = "vmCursor")]
    Memory,
    /// In memory until the address is full, and then in a temporary file.
    #[doc(alias = "fileCursor")]
    File,
    /// As `File`, but durable messages are read back from the store, and not written twice.
    #[default]
    #[doc(alias = "storeCursor")]
    Store,
}

/// The cursors of a [`Depot`](super::Depot), and the limits on its memory and its disk.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(alias = "systemUsage")]
pub struct Limits {
    /// The limits on memory and on all files together, and what reaching them does to a producer.
    ///
    /// By default an address pages at 16 MiB and all of them at 256 MiB, and a full disk refuses.
    pub granter: GranterSettings,
    /// The kind of cursor, for an address that has none of its own.
    pub cursor: CursorKind,
    /// The addresses that have a cursor and limits of their own.
    pub addresses: HashMap<SimpleString, (CursorKind, AddressSettings)>,
    /// The disk is full when the store's records take this many bytes. By default there is no limit.
    pub max_store_bytes: Option<u64>,
    /// The same for the temporary file.
    pub max_temporary_bytes: Option<u64>,
    /// Where that file goes. It has no name. The default is the system's temporary folder.
    pub temporary_folder: PathBuf,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            granter: GranterSettings::new()
                .with_address_defaults(AddressSettings::new().with_max_bytes(Some(16 << 20)))
                .with_global_max_bytes(Some(256 << 20))
                .with_disk_policy(DiskPolicy::Fail)
                .with_exempt_prefixes(Vec::new()),
            cursor: CursorKind::default(),
            addresses: HashMap::new(),
            max_store_bytes: None,
            max_temporary_bytes: None,
            temporary_folder: env::temp_dir(),
        }
    }
}

impl Limits {
    /// An address's cursor, and the settings that the granter needs for it.
    pub(super) fn of(&self, address: &[u8]) -> (CursorKind, AddressSettings) {
        let defaults = (self.cursor, self.granter.address_defaults);
        match self.addresses.get(address).copied().unwrap_or(defaults) {
            (CursorKind::Memory, settings) if settings.policy == Policy::Page => {
                (CursorKind::Memory, settings.with_policy(Policy::Block))
            }
            rules => rules,
        }
    }

    /// The settings of an address that has none of its own.
    pub(super) fn defaults(&self) -> AddressSettings {
        // No text has an odd number of bytes.
        self.of(&[0]).1
    }
}
