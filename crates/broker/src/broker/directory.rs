//! The addresses and queues that exist.

use std::{
    collections::{BTreeSet, HashMap},
    io,
};

use artemis_core_codec::{
    Packet, SimpleString,
    channel::broker::Refusal,
    packet::{AddressInfo, NewQueue, QueueInfo},
    types::{ExceptionCode, RoutingType},
};

use super::{
    address::{self, Address, Targets, owned},
    clients::ClientId,
    definitions,
    letters::DuplicateId,
    queue::{Lifetime, Queue, QueueId, Queues},
};
use crate::{
    cursor::{Contents, Cursor, Depot, decode},
    store::{List, damaged},
};

/// Of each. The granter's table has room for as many addresses.
const MAX_ENTRIES: usize = 100_000;

#[derive(Default)]
pub(super) struct Directory {
    pub(super) queues: Queues,
    /// Deleted queues whose messages are still with consumers or in transactions.
    deleted: Queues,
    names: HashMap<SimpleString, QueueId>,
    addresses: HashMap<SimpleString, Address>,
    /// The queues that end with a connection.
    owned: BTreeSet<(ClientId, QueueId)>,
    next_number: u64,
}

impl Directory {
    /// Makes again what the store defines, and clears the store of all else.
    pub(super) fn load(depot: &mut Depot) -> io::Result<Self> {
        let (mut directory, mut queues) = (Self::default(), Vec::new());
        let Some(shelf) = &mut depot.shelves.durable else { return Ok(directory) };
        shelf.scan(List::Definitions.through(List::Definitions), |key, record| {
            directory.next_number = key.index + 1;
            match decode(record) {
                Some(Packet::CreateQueueV2(queue)) => queues.push((key.index, queue.detach())),
                Some(Packet::CreateAddress(request)) => {
                    let mut address = Address::new(key.index, request.auto_created);
                    (address.routing_types, address.stored) =
                        (request.routing_types.iter().collect(), true);
                    directory.addresses.insert(request.address.detach(), address);
                }
                _ => return Err(damaged("a definition")),
            }
            Ok(true)
        })?;
        let mut ids =
            directory.addresses.values_mut().flat_map(|address| &mut address.duplicate_ids);
        ids.try_for_each(|ids| ids.load(shelf))?;
        for (id, definition) in queues {
            let selector =
                definitions::selector(definition.filter.as_ref().map(SimpleString::borrowed));
            let cursor = Cursor::open(id, definition.address.clone(), true, depot)?;
            let selector = selector.map_err(|_| damaged("a selector"))?;
            directory.add(id, Queue::new(id, definition, selector, Lifetime::Unlimited, cursor))?;
        }
        depot.sweep(|number| directory.queues.contains_key(&number))?;
        let numbers: std::collections::HashSet<_> =
            directory.addresses.values().map(|address| address.number).collect();
        let last = List::DuplicateIds { address: List::MAX_NUMBER, from_bridge: true };
        let all_ids = List::DuplicateIds { address: 0, from_bridge: false }.through(last);
        depot.sweep_lists(all_ids, |number| numbers.contains(&number))?;
        Ok(directory)
    }

    fn add(&mut self, id: QueueId, queue: Queue) -> io::Result<()> {
        self.addresses
            .get_mut(&queue.definition.address)
            .ok_or_else(|| damaged("an address"))?
            .queues
            .push(id);
        self.names.insert(queue.definition.queue_name.clone(), id);
        if let Lifetime::Connection(client) = queue.lifetime {
            self.owned.insert((client, id));
        }
        self.queues.insert(id, queue);
        Ok(())
    }

    fn take_number(&mut self) -> u64 {
        self.next_number += 1;
        self.next_number - 1
    }

    pub(super) fn address(&mut self, name: &[u8]) -> Option<&mut Address> {
        self.addresses.get_mut(name)
    }

    /// The same name, without a copy.
    pub(super) fn address_name(&self, name: &[u8]) -> Option<SimpleString> {
        self.addresses.get_key_value(name).map(|(name, _)| name.clone())
    }

    pub(super) fn has_seen(&self, id: &DuplicateId) -> bool {
        let address = self.addresses.get(&id.address);
        address.is_some_and(|address| {
            address.duplicate_ids[usize::from(id.from_bridge)].contains(&id.bytes)
        })
    }

    pub(super) fn remember(&mut self, id: &DuplicateId, durable: bool, depot: &mut Depot) {
        let Some(address) = self.addresses.get_mut(&id.address) else { return };
        if durable && !std::mem::replace(&mut address.stored, true) {
            definitions::store(address.number, &address.definition(id.address.clone()), depot);
        }
        let ids = &mut address.duplicate_ids[usize::from(id.from_bridge)];
        ids.insert(id.bytes.clone(), durable, depot.shelves.durable.as_mut());
    }

    /// Takes back an id whose message was not accepted after all.
    pub(super) fn retract(&mut self, id: &DuplicateId) {
        if let Some(address) = self.addresses.get_mut(&id.address) {
            address.duplicate_ids[usize::from(id.from_bridge)].retract(&id.bytes);
        }
    }

    /// The queue that a held message came from, even if it has been deleted since.
    pub(super) fn owner(&mut self, id: QueueId) -> &mut Queue {
        self.queues
            .get_mut(&id)
            .or_else(|| self.deleted.get_mut(&id))
            .expect("a queue outlives its messages")
    }

    /// Drops a deleted queue once its last message is back.
    pub(super) fn bury(&mut self, id: QueueId) {
        if self.deleted.get(&id).is_some_and(|queue| queue.cursor.total() == 0) {
            self.deleted.remove(&id);
        }
    }

    /// Creates an address, or adds to it. It survives a restart once anything `durable` needs it.
    pub(super) fn create_address(
        &mut self,
        name: &[u8],
        routing_types: impl IntoIterator<Item = RoutingType>,
        auto_created: bool,
        durable: bool,
        depot: &mut Depot,
    ) -> Result<(), Refusal> {
        definitions::check_name(name)?;
        if self.addresses.len() >= MAX_ENTRIES && !self.addresses.contains_key(name) {
            return Err(too_many("addresses"));
        }
        let number = self.take_number();
        let address =
            self.addresses.entry(owned(name)).or_insert_with(|| Address::new(number, auto_created));
        let before = (address.routing_types.len(), address.stored);
        for routing_type in routing_types {
            if !address.routing_types.contains(&routing_type) {
                address.routing_types.push(routing_type);
            }
        }
        address.stored |= durable;
        if address.stored && before != (address.routing_types.len(), true) {
            definitions::store(address.number, &address.definition(owned(name)), depot);
        }
        Ok(())
    }

    /// A `shared` queue may exist already, if it is the same.
    pub(super) fn create_queue(
        &mut self,
        mut definition: NewQueue,
        shared: bool,
        lifetime: Lifetime,
        depot: &mut Depot,
    ) -> Result<(), Refusal> {
        definition.queue_name = owned(address::queue_name(definition.queue_name.as_bytes()));
        definition.address = definition.address.bare_address().detach();
        definition.durable &= lifetime == Lifetime::Unlimited;
        if let Some(id) = self.names.get(&definition.queue_name) {
            let existing = &self.queues[id].definition;
            return match (
                shared,
                (&existing.address, &existing.filter) == (&definition.address, &definition.filter),
            ) {
                (true, true) => Ok(()),
                (true, false) => Err(Refusal::new(
                    ExceptionCode::INVALID_TRANSIENT_QUEUE_USE,
                    "the queue exists with another address or selector",
                )),
                (false, _) => {
                    Err(Refusal::new(ExceptionCode::QUEUE_EXISTS, "the queue exists already"))
                }
            };
        }
        definitions::check_queue(&definition)?;
        let selector =
            definitions::selector(definition.filter.as_ref().map(SimpleString::borrowed))?;
        definition.filter = definition.filter.filter(|_| selector.is_some());
        definition.trailing = Default::default();
        if self.queues.len() >= MAX_ENTRIES {
            return Err(too_many("queues"));
        }
        let routing_type = definition.routing_type.unwrap_or(RoutingType::Multicast);
        self.create_address(
            definition.address.as_bytes(),
            [routing_type],
            true,
            definition.durable,
            depot,
        )?;

        let id = self.take_number();
        let cursor = Cursor::open(id, definition.address.clone(), definition.durable, depot)
            .map_err(disk_failed)?;
        if definition.durable {
            definitions::store(id, &definition, depot);
        }
        self.add(id, Queue::new(id, definition, selector, lifetime, cursor)).map_err(disk_failed)
    }

    /// A connection has closed. Gives those of its queues that the caller must delete.
    pub(super) fn disown(&mut self, client: ClientId) -> Vec<QueueId> {
        let owned = self.owned.range((client, 0)..=(client, QueueId::MAX));
        let mut ids = Vec::from_iter(owned.map(|&(_, id)| id));
        ids.retain(|&id| {
            self.owned.remove(&(client, id));
            let queue = self.owner(id);
            // Another connection's consumer keeps it for as long as it stays.
            queue.lifetime = Lifetime::Consumers;
            !queue.has_consumers()
        });
        ids
    }

    /// Unlinks a queue. The caller clears its cursor, and [buries](Self::bury) it.
    pub(super) fn remove_queue(&mut self, id: QueueId, depot: &mut Depot) -> Option<&mut Queue> {
        let queue = self.queues.remove(&id)?;
        let NewQueue { queue_name, address: name, durable, .. } = &queue.definition;
        self.names.remove(queue_name);
        if let Lifetime::Connection(client) = queue.lifetime {
            self.owned.remove(&(client, id));
        }
        if *durable {
            definitions::remove(id, depot);
        }
        let address = self.addresses.get_mut(name)?;
        address.queues.retain(|&other| other != id);
        if address.queues.is_empty() && address.auto_created {
            if address.stored {
                definitions::remove(address.number, depot);
            }
            address
                .duplicate_ids
                .iter_mut()
                .for_each(|ids| ids.shrink_to(0, depot.shelves.durable.as_mut()));
            self.addresses.remove(name);
        }
        Some(self.deleted.entry(id).or_insert(queue))
    }

    pub(super) fn find(&self, name: &[u8]) -> Result<QueueId, Refusal> {
        let missing =
            || Refusal::new(ExceptionCode::QUEUE_DOES_NOT_EXIST, "the queue does not exist");
        self.names.get(address::queue_name(name)).copied().ok_or_else(missing)
    }

    pub(super) fn describe_queue(&self, name: &[u8]) -> QueueInfo {
        let absent = || {
            let (address, queue) = (address::split(name).0, address::queue_name(name));
            QueueInfo::new(false)
                .with_durable(true)
                .with_name(Some(owned(queue)))
                .with_address(Some(owned(address)))
        };
        let found = self.names.get(address::queue_name(name));
        found.map_or_else(absent, |id| self.queues[id].describe()).with_auto_create_queues(true)
    }

    pub(super) fn describe_address(&self, name: &[u8]) -> AddressInfo {
        let address = self.addresses.get(address::split(name).0);
        let queues = address.iter().flat_map(|address| &address.queues);
        let supports = |routing_type| {
            address.is_some_and(|address| address.routing_types.contains(&routing_type))
        };
        AddressInfo::new(address.is_some())
            .with_queue_names(
                queues.map(|id| self.queues[id].definition.queue_name.clone()).collect(),
            )
            .with_auto_create_addresses(true)
            .with_auto_create_queues(true)
            .with_supports_anycast(supports(RoutingType::Anycast))
            .with_supports_multicast(supports(RoutingType::Multicast))
    }

    /// The queues that a message for `name` goes to. As in Artemis, one that gives its routing type
    /// creates what it needs.
    pub(super) fn route(
        &mut self,
        name: &[u8],
        message: &Contents<'_>,
        only: Option<RoutingType>,
        depot: &mut Depot,
    ) -> Result<Targets, Refusal> {
        let (bare, queue) = address::split(name);
        if let Some(address) = self.addresses.get_mut(bare)
            && only.is_none_or(|only| address.routing_types.contains(&only))
        {
            if let Some(queue) = queue {
                if let Some(&id) = self
                    .names
                    .get(queue)
                    .filter(|id| self.queues[id].definition.address.as_bytes() == bare)
                {
                    return Ok(self.queues[&id].wants(message).then_some(id).into_iter().collect());
                }
            } else {
                let targets = address.route(message, only, &self.queues);
                let is_anycast = |id| self.queues[id].routing_type() == RoutingType::Anycast;
                if !targets.is_empty()
                    || only != Some(RoutingType::Anycast)
                    || address.queues.iter().any(is_anycast)
                {
                    return Ok(targets);
                }
            }
        }

        definitions::check_name(bare)?;
        let nowhere =
            || Refusal::new(ExceptionCode::QUEUE_DOES_NOT_EXIST, "the address has no queue");
        let routing_type = only.ok_or_else(nowhere)?;
        let known = self
            .addresses
            .get(bare)
            .is_some_and(|address| address.routing_types.contains(&routing_type));
        if !known {
            self.create_address(bare, only, true, false, depot)?;
        } else {
            let queue =
                NewQueue::new(owned(bare), owned(queue.unwrap_or(bare))).with_routing_type(only);
            self.create_queue(queue.with_auto_created(true), false, Lifetime::Unlimited, depot)?;
        }
        self.route(name, message, only, depot)
    }
}

fn too_many(what: &str) -> Refusal {
    Refusal::illegal(format_args!("the broker has {MAX_ENTRIES} {what}, which is the limit"))
}

pub(super) fn disk_failed(error: io::Error) -> Refusal {
    let full = matches!(
        error.kind(),
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge
    );
    let code = if full { ExceptionCode::ADDRESS_FULL } else { ExceptionCode::IO_ERROR };
    Refusal::new(code, format_args!("the broker's disk has failed: {error}"))
}
