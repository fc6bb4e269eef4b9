//! Where a cursor's messages are stored, and whom they are charged to.

use artemis_core_codec::{
    SimpleString,
    credit::{Admission, Decision, Policy},
};

use super::{CursorKind, Depot, Held, Message};
use crate::store::{Key, List};

#[derive(Debug)]
pub(super) struct Home {
    number: u64,
    address: SimpleString,
    policy: Policy,
    pub(super) kind: CursorKind,
    pub(super) durable: bool,
    /// From this position on, even durable messages are paged to the temporary file.
    pub(super) read_from_store_until: u64,
}

impl Home {
    pub(super) fn new(number: u64, address: SimpleString, durable: bool, depot: &Depot) -> Self {
        let (kind, settings) = depot.limits.of(address.as_bytes());
        let durable = durable && depot.shelves.durable.is_some();
        Self { number, address, policy: settings.policy, kind, durable, read_from_store_until: 0 }
    }

    /// The messages before `position` were found in the store.
    pub(super) fn recovered(&mut self, position: u64) {
        self.read_from_store_until =
            if self.kind == CursorKind::Store { u64::MAX } else { position };
    }

    pub(super) fn key(&self, priority: u8, position: u64) -> Key {
        List::Lane { cursor: self.number, priority }.key(position)
    }

    pub(super) fn key_of(&self, held: &Held) -> Key {
        self.key(held.priority, held.position)
    }

    pub(super) fn limits_memory_only(&self) -> bool {
        self.policy == Policy::Page
    }

    pub(super) fn hold(&self, message: Message, position: u64) -> Held {
        Held {
            position,
            priority: message.priority(),
            stored: self.durable && message.is_durable(),
            fits: true,
            deliveries: 0,
            charge: message.charge(self.policy),
            message,
        }
    }

    pub(super) fn has_room(&self, depot: &Depot) -> bool {
        // BLOCK accepts whatever has been paid for, but memory needn't hold it.
        depot.granter.admit(&self.address) == Admission::Accept
            && (self.policy != Policy::Block
                || depot.granter.status(&self.address).decision == Decision::Grant)
    }

    /// An address that the granter has no room for goes uncounted, and is refused new messages.
    pub(super) fn charge(&self, bytes: u64, depot: &mut Depot) {
        let _ = depot.granter.add_message(&self.address, bytes);
    }

    pub(super) fn discharge(&self, bytes: u64, depot: &mut Depot) {
        let _ = depot.granter.remove_message(&self.address, bytes);
    }
}
