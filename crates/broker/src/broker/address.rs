//! An address: which of its queues a message goes to.

use artemis_core_codec::{SimpleString, packet::CreateAddress, types::RoutingType};
use smallvec::SmallVec;

use super::{
    duplicates::DuplicateIds,
    queue::{QueueId, Queues},
};
use crate::{cursor::Contents, store::List};

pub(super) type Targets = SmallVec<QueueId, 2>;

#[derive(Debug)]
pub(super) struct Address {
    pub(super) number: u64,
    pub(super) routing_types: Vec<RoutingType>,
    /// It was made on first use, so it goes with its last queue.
    pub(super) auto_created: bool,
    /// Its definition is in the store.
    pub(super) stored: bool,
    pub(super) queues: Vec<QueueId>,
    /// Those of applications, and those of bridges.
    pub(super) duplicate_ids: [DuplicateIds; 2],
    /// Its anycast queues take turns.
    next_anycast: usize,
}

impl Address {
    pub(super) fn new(number: u64, auto_created: bool) -> Self {
        let ids =
            |from_bridge| DuplicateIds::new(List::DuplicateIds { address: number, from_bridge });
        Self {
            number,
            routing_types: Vec::new(),
            auto_created,
            stored: false,
            queues: Vec::new(),
            duplicate_ids: [false, true].map(ids),
            next_anycast: 0,
        }
    }

    pub(super) fn definition(&self, name: SimpleString) -> CreateAddress {
        CreateAddress::new(name, self.routing_types.iter().copied().collect())
            .with_auto_created(self.auto_created)
    }

    /// Every multicast queue that wants the message, and one anycast queue.
    pub(super) fn route(
        &mut self,
        message: &Contents<'_>,
        only: Option<RoutingType>,
        queues: &Queues,
    ) -> Targets {
        let mut targets = Targets::new();
        let (mut anycast_taken, first) = (false, self.next_anycast);
        for index in (first..self.queues.len()).chain(0..first.min(self.queues.len())) {
            let id = self.queues[index];
            let queue = &queues[&id];
            let anycast = queue.routing_type() == RoutingType::Anycast;
            if only.is_some_and(|only| only != queue.routing_type())
                || (anycast && anycast_taken)
                || !queue.wants(message)
            {
                continue;
            }
            if anycast {
                (anycast_taken, self.next_anycast) = (true, index + 1);
            }
            targets.push(id);
        }
        targets
    }
}

/// The address in `address::queue`, and the queue if there is one.
pub(super) fn split(name: &[u8]) -> (&[u8], Option<&[u8]>) {
    let length = SimpleString::from_utf16le(name).bare_address().as_bytes().len();
    (&name[..length], name.get(length + 2 * "::".len()..))
}

/// The queue in `address::queue`. Other names come back whole.
pub(super) fn queue_name(name: &[u8]) -> &[u8] {
    split(name).1.unwrap_or(name)
}

pub(super) fn owned(name: &[u8]) -> SimpleString {
    SimpleString::from_utf16le(name).detach()
}
