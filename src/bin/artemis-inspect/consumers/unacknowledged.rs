//! The messages that a consumer holds, in the order of their delivery.

use artemis_core_codec::types::MessageId;
use hashlink::LinkedHashSet;

use crate::survey::Room;

/// A node of the list, and its share of the table.
const ID_WEIGHT: usize = 64;

#[derive(Default)]
pub struct Unacknowledged {
    ids: LinkedHashSet<MessageId>,
    /// The set never gives memory back, so room is reserved for the most that it has held.
    capacity: usize,
    /// How many older ones there was no room for.
    forgotten: u64,
    /// Whether an acknowledgement may have covered any number of those.
    is_uncounted: bool,
}

impl Unacknowledged {
    #[inline]
    pub fn add(&mut self, id: MessageId, room: &mut Room<'_>) {
        let mut is_full = self.ids.len() == self.capacity;
        if is_full && room.reserve_spare(ID_WEIGHT) {
            (self.capacity, is_full) = (self.capacity + 1, false);
        }
        if is_full {
            self.forgotten += 1;
            if self.ids.pop_front().is_none() {
                return;
            }
        }
        self.ids.insert(id);
    }

    #[inline]
    pub fn remove(&mut self, id: MessageId) {
        if !self.ids.remove(&id) {
            self.forgotten = self.forgotten.saturating_sub(1);
        }
    }

    #[inline]
    pub fn remove_up_to(&mut self, id: MessageId) {
        if self.ids.contains(&id) {
            while self.ids.pop_front().is_some_and(|oldest| oldest != id) {}
            (self.forgotten, self.is_uncounted) = (0, false);
        } else {
            self.is_uncounted |= self.forgotten > 0;
        }
    }

    pub fn clear(&mut self) {
        // One by one, since clearing the table takes as long as it is large.
        while self.ids.pop_front().is_some() {}
        (self.forgotten, self.is_uncounted) = (0, false);
    }

    pub fn count(&self) -> Option<u64> {
        (!self.is_uncounted).then_some(self.ids.len() as u64 + self.forgotten)
    }

    pub fn weight(&self) -> usize {
        self.capacity * ID_WEIGHT
    }
}
