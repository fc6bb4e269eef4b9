//! A message's way through the broker: routed, staged, committed, delivered, and removed or returned.

use std::{
    collections::{BTreeSet, VecDeque},
    io, mem,
    time::{Duration, Instant},
};

use artemis_core_codec::{
    SimpleString,
    channel::broker::{Refusal, Responder, Returned},
    credit::{Admission, Cause},
    packet::NewQueue,
    types::{ExceptionCode, MessageId, RoutingType},
};
use smallvec::SmallVec;

use super::{
    address::{self, Targets},
    clients::{ClientId, Clients, Delivered},
    directory::{Directory, disk_failed},
    letters::{DuplicateId, Envelope, Fate, Letter},
    queue::{Lifetime, Queue, QueueId, Seat, Step},
};
use crate::{
    cursor::{Bookmark, Contents, Depot, Limits, Message, Shelf, epoch_millis},
    store::Store,
};

/// The least time between two searches of a queue for expired messages.
const EXPIRY_PERIOD_MILLIS: i64 = 1_000;

pub(super) struct Post {
    pub(super) directory: Directory,
    pub(super) depot: Depot,
    /// Deleted queues whose messages are still with consumers or in transactions.
    deleted: super::queue::Queues,
    /// What waits for the next commit, in order.
    staged: Vec<Work>,
    /// The queues that may have something to deliver. Each gets one frame a round.
    listed: VecDeque<QueueId>,
    /// When to look at a queue's scheduled and expiring messages, in milliseconds since the epoch.
    alarms: BTreeSet<(i64, QueueId)>,
    last_id: MessageId,
    max_deliveries: Option<u32>,
}

/// What one request changes, all or nothing.
struct Work {
    client: ClientId,
    reply: Responder,
    added: SmallVec<[Delivered; 1]>,
    ids: SmallVec<[DuplicateId; 1]>,
    removed: Vec<Delivered>,
    /// If not, it waits only to keep its place in the order.
    needs_disk: bool,
}

impl Post {
    pub(super) fn open(
        store: Option<Box<dyn Store>>,
        limits: Limits,
        max_deliveries: Option<u32>,
    ) -> io::Result<Self> {
        let mut depot = Depot::new(store, limits)?;
        let directory = Directory::load(&mut depot)?;
        let mut post = Self {
            alarms: directory.queues.keys().map(|&id| (0, id)).collect(),
            directory,
            depot,
            deleted: Default::default(),
            staged: Vec::new(),
            listed: VecDeque::new(),
            // Ids are given more slowly than a thousand a microsecond, so none from before recurs.
            last_id: MessageId(epoch_millis() * 1_000_000),
            max_deliveries,
        };
        [Fate::Undeliverable, Fate::Expired].into_iter().for_each(|fate| _ = post.queue_for(fate));
        Ok(post)
    }

    /// Checks a message that has arrived for `name`, and finds its queues. `None` drops it.
    ///
    /// A sender that isn't `told` would never hear that its address is full. Its message is kept,
    /// and it learns when its next credit is refused.
    pub(super) fn route(
        &mut self,
        name: &[u8],
        contents: Contents<'_>,
        told: bool,
    ) -> Result<Option<Letter>, Refusal> {
        let arrived = contents.headers;
        let envelope = Envelope::read(&arrived)?;
        let address = SimpleString::from_utf16le(name);
        let stripped = envelope.strip(&arrived)?;
        let mut contents = contents;
        contents.headers.address = Some(address);
        contents.headers.properties =
            stripped.as_ref().map_or(arrived.properties, |properties| properties.build());
        let targets =
            self.directory.route(name, &contents, envelope.routing_type, &mut self.depot)?;
        let id = envelope.duplicate_id(address::split(name).0);

        // A message that was accepted before must not be refused now.
        if !id.as_ref().is_some_and(|id| self.has_seen(id)) {
            let granter = &self.depot.granter;
            match granter.admit(&address) {
                _ if self.depot.is_exhausted() => return Err(full(Cause::Disk)),
                Admission::Drop(_) => return Ok(None),
                Admission::Reject(cause) if told => return Err(full(cause)),
                // A scheduled message can't be paged.
                _ if envelope.scheduled
                    && granter
                        .settings()
                        .global_max_bytes
                        .is_some_and(|limit| granter.usage().bytes >= limit) =>
                {
                    return Err(full(Cause::GlobalMemory));
                }
                _ => {}
            }
        }
        Ok(Some(Letter { message: self.number(contents)?, targets, id }))
    }

    fn number(&mut self, mut contents: Contents<'_>) -> Result<Message, Refusal> {
        self.last_id.0 += 1;
        contents.headers.message_id = self.last_id;
        Message::new(contents).map_err(Refusal::illegal)
    }

    pub(super) fn has_seen(&mut self, id: &DuplicateId) -> bool {
        let address = self.directory.address(id.address.as_bytes());
        address.is_some_and(|address| {
            address.duplicate_ids[usize::from(id.from_bridge)].contains(&id.bytes)
        })
    }

    /// Adds `letters` and removes `removed`, all or nothing, and answers once that is on disk. With
    /// `sync`, the answer also waits for the changes that were made without staging.
    pub(super) fn submit(
        &mut self,
        (client, reply): (ClientId, Responder),
        letters: impl IntoIterator<Item = Letter>,
        removed: Vec<Delivered>,
        sync: bool,
        clients: &mut Clients,
    ) {
        let staged = |depot: &Depot| depot.shelves.durable.as_ref().map(Shelf::staged);
        let before = staged(&self.depot);
        let mut work = Work {
            client,
            reply,
            added: SmallVec::new(),
            ids: SmallVec::new(),
            removed,
            needs_disk: false,
        };
        for Letter { message, targets, id } in letters {
            if let Some(id) = id {
                self.remember(&id, message.contents().headers.durable);
                work.ids.push(id);
            }
            self.stage(message, targets, &mut work.added);
        }
        for Delivered { queue, held } in &work.removed {
            owner(&mut self.directory, &mut self.deleted, *queue)
                .cursor
                .stage_removal(held, &mut self.depot);
        }
        work.needs_disk = staged(&self.depot) > before || (sync && before.is_some());
        if work.needs_disk || !self.staged.is_empty() {
            self.staged.push(work);
        } else {
            self.finish(work, Ok(()), clients);
        }
    }

    fn remember(&mut self, id: &DuplicateId, durable: bool) {
        let name = id.address.as_bytes();
        if durable && self.directory.address(name).is_some_and(|address| !address.stored) {
            // The address exists, so this can't fail.
            let _ = self.directory.create_address(name, None, true, true, &mut self.depot);
        }
        if let Some(address) = self.directory.address(name) {
            let ids = &mut address.duplicate_ids[usize::from(id.from_bridge)];
            ids.insert(id.bytes.clone(), durable, self.depot.shelves.durable.as_mut());
        }
    }

    fn stage(&mut self, message: Message, targets: Targets, staged: &mut SmallVec<[Delivered; 1]>) {
        let messages = std::iter::repeat_n(message, targets.len());
        for (id, message) in targets.into_iter().zip(messages) {
            if let Some(queue) = self.directory.queues.get_mut(&id) {
                staged.push(Delivered {
                    queue: id,
                    held: queue.cursor.stage(message, &mut self.depot),
                });
            }
        }
    }

    /// Commits what is staged, with one sync, and answers for it.
    pub(super) fn settle(&mut self, clients: &mut Clients) {
        if self.staged.is_empty() {
            return;
        }
        let outcome = self.depot.commit().map_err(disk_failed);

        for work in mem::take(&mut self.staged) {
            let outcome = if work.needs_disk { outcome.clone() } else { Ok(()) };
            self.finish(work, outcome, clients);
        }
    }

    fn finish(&mut self, work: Work, outcome: Result<(), Refusal>, clients: &mut Clients) {
        if outcome.is_ok() {
            work.added.into_iter().for_each(|added| self.push(added));
            work.removed.into_iter().for_each(|removed| self.forget(removed));
        } else {
            work.added.into_iter().for_each(|added| self.forget(added));
            self.give_back(
                work.removed.into_iter().map(|message| Returned { message, delivered: true }),
            );
            for id in work.ids {
                if let Some(address) = self.directory.address(id.address.as_bytes()) {
                    address.duplicate_ids[usize::from(id.from_bridge)].retract(&id.bytes);
                }
            }
        }
        clients.answer(work.client, work.reply, outcome);
    }

    fn push(&mut self, Delivered { queue: id, held }: Delivered) {
        let Some(queue) = self.directory.queues.get_mut(&id) else {
            return self.remove(Delivered { queue: id, held });
        };
        let (expiration, due_before) =
            (held.message().contents().headers.expiration, queue.cursor.next_due());
        queue.cursor.push(held, &mut self.depot);
        if let Some(due) = queue.cursor.next_due().filter(|&due| Some(due) != due_before) {
            self.alarms.insert((due, id));
        }
        self.expect_expiry(id, expiration);
        self.list(id);
    }

    fn expect_expiry(&mut self, id: QueueId, expiration: i64) {
        if expiration != 0
            && let Some(queue) = self.directory.queues.get_mut(&id)
        {
            let time = expiration.max(epoch_millis() + EXPIRY_PERIOD_MILLIS);
            if queue.next_expiry.is_none_or(|next| time < next) {
                queue.next_expiry = Some(time);
                self.alarms.insert((time, id));
            }
        }
    }

    fn forget(&mut self, Delivered { queue, held }: Delivered) {
        owner(&mut self.directory, &mut self.deleted, queue).cursor.forget(held, &mut self.depot);
        self.bury(queue);
    }

    /// Removes a message that was acknowledged. The disk follows soon.
    pub(super) fn remove(&mut self, Delivered { queue, held }: Delivered) {
        owner(&mut self.directory, &mut self.deleted, queue).cursor.remove(held, &mut self.depot);
        self.bury(queue);
    }

    /// Drops a deleted queue once its last message is back.
    fn bury(&mut self, id: QueueId) {
        if self.deleted.get(&id).is_some_and(|queue| queue.cursor.total() == 0) {
            self.deleted.remove(&id);
        }
    }

    pub(super) fn give_back(&mut self, returned: impl IntoIterator<Item = Returned<Delivered>>) {
        for Returned { message, delivered } in returned {
            let deliveries = message.held.deliveries().unsigned_abs() + 1;
            match self.directory.queues.get_mut(&message.queue) {
                None => self.remove(message),
                Some(_)
                    if delivered
                        && self.max_deliveries.is_some_and(|limit| deliveries >= limit) =>
                {
                    self.divert(message, Fate::Undeliverable);
                }
                Some(queue) => {
                    let expiration = message.held.message().contents().headers.expiration;
                    queue.cursor.put_back(message.held, delivered, &mut self.depot);
                    self.expect_expiry(message.queue, expiration);
                    self.list(message.queue);
                }
            }
        }
    }

    /// Moves a message to the queue for its fate. Both halves go into one commit.
    pub(super) fn divert(&mut self, message: Delivered, fate: Fate) {
        let from =
            &owner(&mut self.directory, &mut self.deleted, message.queue).definition.queue_name;
        let (mut copy, address) = (message.held.message().contents(), fate.address());
        let properties = fate.properties(&copy, from, epoch_millis());
        copy.headers.properties = properties.build();
        (copy.headers.address, copy.headers.expiration) = (Some(address.borrowed()), 0);
        let targets = self
            .queue_for(fate)
            .and_then(|()| self.directory.route(address.as_bytes(), &copy, None, &mut self.depot));
        match targets.and_then(|targets| Ok((self.number(copy)?, targets))) {
            Ok((copy, targets)) => self.add_now(copy, targets),
            Err(refusal) => {
                log::error!("dropping a message that cannot move to {address:?}: {refusal}")
            }
        }
        self.remove(message);
    }

    /// Adds a message of the broker's own, which nobody waits for.
    pub(super) fn add_now(&mut self, message: Message, targets: Targets) {
        let (first, mut added) =
            (self.depot.shelves.durable.as_ref().map_or(0, Shelf::staged), SmallVec::new());
        self.stage(message, targets, &mut added);
        self.depot.shelves.durable.iter_mut().for_each(|shelf| shelf.unstage(first));
        added.into_iter().for_each(|added| self.push(added));
    }

    fn queue_for(&mut self, fate: Fate) -> Result<(), Refusal> {
        let name = fate.address();
        if self.directory.address(name.as_bytes()).is_some_and(|address| !address.queues.is_empty())
        {
            return Ok(());
        }
        let queue = NewQueue::new(name.clone(), name).with_routing_type(Some(RoutingType::Anycast));
        self.directory.create_queue(queue, false, Lifetime::Unlimited, &mut self.depot)
    }

    /// Deletes a queue that has no consumers.
    pub(super) fn delete_queue(&mut self, id: QueueId) {
        if let Some(mut queue) = self.directory.remove_queue(id, &mut self.depot) {
            clear(&mut queue, &mut self.depot);
            self.deleted.insert(id, queue);
            self.bury(id);
        }
    }

    /// Takes a consumer off its queue, once its messages have been given back.
    pub(super) fn detach(&mut self, id: QueueId, seat: Seat) {
        let Some(queue) = self.directory.queues.get_mut(&id) else { return };
        queue.detach(seat, &mut self.depot);
        if queue.has_consumers() {
            self.list(id);
        } else if queue.lifetime == Lifetime::Consumers {
            self.delete_queue(id);
        } else if queue.definition.purge_on_no_consumers {
            clear(queue, &mut self.depot);
        }
    }

    pub(super) fn wake(&mut self, id: QueueId, seat: Seat) {
        if let Some(queue) = self.directory.queues.get_mut(&id) {
            queue.wake(seat);
            self.list(id);
        }
    }

    fn list(&mut self, id: QueueId) {
        if self
            .directory
            .queues
            .get_mut(&id)
            .is_some_and(|queue| !mem::replace(&mut queue.listed, true))
        {
            self.listed.push_back(id);
        }
    }

    pub(super) fn has_deliveries(&self) -> bool {
        !self.listed.is_empty()
    }

    /// Delivers all that can be.
    pub(super) fn dispatch(&mut self, clients: &mut Clients) {
        while let Some(id) = self.listed.pop_front() {
            let Some(queue) = self.directory.queues.get_mut(&id) else { continue };
            match queue.step(clients, &mut self.depot) {
                Step::Idle => {
                    queue.listed = false;
                    continue;
                }
                Step::Delivered => {}
                Step::Expired(held) => {
                    self.divert(Delivered { queue: id, held }, Fate::Expired);
                    self.depot.relieve();
                }
            }
            self.listed.push_back(id);
        }
    }

    pub(super) fn poll_timeout(&mut self, now: Instant) -> Option<Instant> {
        // The wall clock can be set, so it is read again every second.
        let alarm = self
            .alarms
            .first()
            .map(|(time, _)| time.saturating_sub(epoch_millis()).clamp(0, 1_000));
        let alarm = alarm.map(|millis| now + Duration::from_millis(millis as u64));
        alarm.into_iter().chain(self.depot.poll_timeout(now)).min()
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        while let Some(&(time, id)) = self.alarms.first()
            && let millis = epoch_millis()
            && time <= millis
        {
            self.alarms.pop_first();
            let Some(queue) = self.directory.queues.get_mut(&id) else { continue };
            queue.cursor.release_due(millis);
            self.alarms.extend(queue.cursor.next_due().map(|due| (due, id)));
            if queue.next_expiry.take_if(|next| *next <= millis).is_some() {
                self.expire(id, millis);
            }
            self.list(id);
        }
        self.depot.handle_timeout(now);
    }

    /// Moves the expired messages that are in memory. The others go when their turn comes.
    fn expire(&mut self, id: QueueId, now: i64) {
        let (mut bookmark, mut next) = (Bookmark::default(), None);
        while let Some(queue) = self.directory.queues.get_mut(&id) {
            let has_expired = |message: &Contents<'_>| match message.headers.expiration {
                0 => false,
                time if time <= now => true,
                time => {
                    next = Some(time.min(next.unwrap_or(time)));
                    false
                }
            };
            let Ok(Some(held)) =
                queue.cursor.take_within(false, &mut bookmark, &mut self.depot, has_expired)
            else {
                break;
            };
            self.divert(Delivered { queue: id, held }, Fate::Expired);
            self.depot.relieve();
        }
        self.expect_expiry(id, next.unwrap_or(0));
    }
}

fn owner<'a>(
    directory: &'a mut Directory,
    deleted: &'a mut super::queue::Queues,
    id: QueueId,
) -> &'a mut Queue {
    directory
        .queues
        .get_mut(&id)
        .or_else(|| deleted.get_mut(&id))
        .expect("a queue outlives its messages")
}

fn clear(queue: &mut Queue, depot: &mut Depot) {
    if let Err(error) = queue.cursor.clear(depot) {
        log::error!("cannot empty the queue {:?}: {error}", queue.definition.queue_name);
    }
}

pub(super) fn full(cause: Cause) -> Refusal {
    Refusal::new(ExceptionCode::ADDRESS_FULL, cause)
}
