//! A message's way through the broker: routed, staged, committed, delivered, and removed or returned.

use std::{
    collections::{BTreeSet, VecDeque},
    io, mem,
    time::{Duration, Instant},
};

use artemis_core_codec::{
    channel::broker::{Refusal, Responder, Returned},
    packet::NewQueue,
    types::RoutingType,
};
use smallvec::SmallVec;

use super::{
    address::Targets,
    clients::{ClientId, Clients, Delivered},
    directory::{Directory, disk_failed},
    intake::Intake,
    letters::{DuplicateId, Fate, Letter},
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
    /// What waits for the next commit, in order.
    staged: Vec<Work>,
    /// The queues that may have something to deliver. Each gets one frame a round.
    listed: VecDeque<QueueId>,
    /// When to look at a queue's scheduled and expiring messages, in milliseconds since the epoch.
    alarms: BTreeSet<(i64, QueueId)>,
    intake: Intake,
    max_deliveries: Option<u32>,
}

/// What one request changes, all or nothing.
struct Work {
    client: ClientId,
    reply: Responder,
    added: SmallVec<Delivered, 1>,
    ids: SmallVec<DuplicateId, 1>,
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
            intake: Intake::new(&depot),
            directory,
            depot,
            staged: Vec::new(),
            listed: VecDeque::new(),
            max_deliveries,
        };
        [Fate::Undeliverable, Fate::Expired].into_iter().for_each(|fate| _ = post.queue_for(fate));
        Ok(post)
    }

    /// See [`Intake::route`].
    pub(super) fn route(
        &mut self,
        name: &[u8],
        contents: Contents<'_>,
        told: bool,
    ) -> Result<Option<Letter>, Refusal> {
        self.intake.route(name, contents, told, &mut self.directory, &mut self.depot)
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
        for Letter { message, targets, id, .. } in letters {
            if let Some(id) = id {
                self.directory.remember(&id, message.is_durable(), &mut self.depot);
                work.ids.push(id);
            }
            self.stage(message, targets, &mut work.added);
        }
        for Delivered { queue, held } in &work.removed {
            self.directory.owner(*queue).cursor.stage_removal(held, &mut self.depot);
        }
        work.needs_disk = staged(&self.depot) > before
            || (sync && self.depot.shelves.durable.as_ref().is_some_and(Shelf::has_changes));
        if work.needs_disk || !self.staged.is_empty() {
            self.staged.push(work);
        } else {
            self.finish(work, Ok(()), clients);
        }
    }

    fn stage(&mut self, message: Message, targets: Targets, staged: &mut SmallVec<Delivered, 1>) {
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
            self.give_back_delivered(work.removed);
            work.ids.iter().for_each(|id| self.directory.retract(id));
        }
        clients.answer(work.client, work.reply, outcome);
    }

    fn push(&mut self, Delivered { queue: id, held }: Delivered) {
        let Some(queue) = self.directory.queues.get_mut(&id) else {
            return self.remove(Delivered { queue: id, held });
        };
        let (expiration, due_before) = (held.message().expiration(), queue.cursor.next_due());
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
        self.directory.owner(queue).cursor.forget(held, &mut self.depot);
        self.directory.bury(queue);
    }

    /// Removes a message that was acknowledged. The disk follows soon.
    pub(super) fn remove(&mut self, Delivered { queue, held }: Delivered) {
        self.directory.owner(queue).cursor.remove(held, &mut self.depot);
        self.directory.bury(queue);
    }

    pub(super) fn give_back_delivered(&mut self, messages: Vec<Delivered>) {
        self.give_back(messages.into_iter().map(|message| Returned { message, delivered: true }));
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
                    let expiration = message.held.message().expiration();
                    queue.cursor.put_back(message.held, delivered, &mut self.depot);
                    self.expect_expiry(message.queue, expiration);
                    self.list(message.queue);
                }
            }
        }
    }

    /// Moves a message to the queue for its fate. Both halves go into one commit.
    pub(super) fn divert(&mut self, message: Delivered, fate: Fate) {
        let from = &self.directory.owner(message.queue).definition.queue_name;
        let (mut copy, address) = (message.held.message().contents(), fate.address());
        let properties = fate.properties(&copy, from, epoch_millis());
        copy.headers.properties = properties.build();
        (copy.headers.address, copy.headers.expiration) = (Some(address.borrowed()), 0);
        let targets = self
            .queue_for(fate)
            .and_then(|()| self.directory.route(address.as_bytes(), &copy, None, &mut self.depot));
        match targets.and_then(|targets| Ok((self.intake.number(copy)?, targets))) {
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
        if let Some(queue) = self.directory.remove_queue(id, &mut self.depot) {
            clear(queue, &mut self.depot);
        }
        self.directory.bury(id);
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
                    self.depot.write_backlog();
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
            queue.passed_over = 0;
            self.divert(Delivered { queue: id, held }, Fate::Expired);
            self.depot.write_backlog();
        }
        self.expect_expiry(id, next.unwrap_or(0));
    }
}

fn clear(queue: &mut Queue, depot: &mut Depot) {
    if let Err(error) = queue.cursor.clear(depot) {
        log::error!("cannot empty the queue {:?}: {error}", queue.definition.queue_name);
    }
}
