//! The broker numbers the packets that a proxy adds too, and the client knows nothing of them.

use alloc::collections::VecDeque;

/// Translates the command ids in a broker's confirmations. Ids wrap, as in Java.
#[derive(Debug, Default)]
pub(super) struct Numbering {
    /// The id that the broker will give the next packet.
    next: i32,
    /// The ids of the added packets that it has yet to confirm.
    unconfirmed: VecDeque<i32>,
    /// How many it has confirmed.
    confirmed: i32,
}

impl Numbering {
    pub(super) fn count_forwarded(&mut self) {
        self.next = self.next.wrapping_add(1);
    }

    pub(super) fn count_inserted(&mut self) {
        self.unconfirmed.push_back(self.next);
        self.count_forwarded();
    }

    /// The client's id for the last of its packets that `command_id` covers.
    pub(super) fn for_client(&mut self, command_id: i32) -> i32 {
        while self.unconfirmed.pop_front_if(|id| command_id.wrapping_sub(*id) >= 0).is_some() {
            self.confirmed = self.confirmed.wrapping_add(1);
        }
        command_id.wrapping_sub(self.confirmed)
    }
}
