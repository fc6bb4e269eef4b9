//! For each address, the last resend id that the broker has stored for any session of the client.
//!
//! A broker forgets an address's ids oldest first. While it knows this one, it knows those of all
//! later messages that have reached it.

use core::mem;

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use super::outgoing::RESEND_ID;
use crate::{
    SimpleString,
    message::{Message, MessageBuilder},
};

/// At least so many addresses have their witness kept: those that were sent to last.
const GENERATION: usize = 10_000;

pub(in crate::channel::client) struct Witness {
    pub address: SimpleString,
    pub(super) resend_id: u128,
}

impl Witness {
    /// An empty message with the same address and id.
    pub(in crate::channel::client) fn stand_in(&self) -> Message {
        let mut builder = MessageBuilder::new();
        builder.address(&self.address).durable(false);
        builder.property(RESEND_ID, &self.resend_id.to_be_bytes()[..]).bytes(&[]).detach()
    }
}

#[derive(Default)]
pub(in crate::channel::client) struct Witnesses {
    recent: HashMap<SimpleString, u128, RandomState>,
    older: HashMap<SimpleString, u128, RandomState>,
}

impl Witnesses {
    #[inline]
    pub(super) fn record(&mut self, address: SimpleString<&[u8]>, id: u128) {
        if let Some(witness) = self.recent.get_mut(address.as_bytes()) {
            *witness = id;
            return;
        }
        if self.recent.len() == GENERATION {
            self.older = mem::take(&mut self.recent);
        }
        self.recent.insert(address.detach(), id);
    }

    pub(super) fn of(&self, address: SimpleString<&[u8]>) -> Option<u128> {
        let address = address.as_bytes();
        self.recent.get(address).or_else(|| self.older.get(address)).copied()
    }
}
