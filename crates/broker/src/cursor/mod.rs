//! Message cursors, as in ActiveMQ Classic: the messages that wait on one queue, in order.
//!
//! While its consumers keep up, a [`Cursor`] hands each message over from memory. When they lag and
//! the address is full, new messages wait on disk and are paged in 256 KiB at a time. Once the
//! consumers have caught up, it hands them over directly again. [`CursorKind`] says which disk.
//!
//! All cursors share one [`Depot`], which holds the store, the temporary file and the limits.
//!
//! A message goes in in two steps, so that many share one sync and none is seen before it is safe:
//!
//! ```
//! use artemis_core_broker::{cursor::*, store::FileStore};
//! use artemis_core_codec::message::MessageBuilder;
//!
//! let folder = tempfile::tempdir()?;
//! let mut depot = Depot::new(Some(Box::new(FileStore::open(&folder)?)), Limits::default())?;
//! let mut cursor = Cursor::open(1, "orders".into(), true, &mut depot)?;
//!
//! let mut builder = MessageBuilder::new();
//! let message = Message::new(builder.text("two coffees").into())?;
//! let staged = cursor.stage(message.clone(), &mut depot);
//! depot.commit()?; // if this fails, `forget` it instead
//! cursor.push(staged, &mut depot);
//!
//! let held = cursor.take(&mut Bookmark::default(), &mut depot, |_| true)?.unwrap();
//! assert_eq!(*held.message(), message);
//! cursor.remove(held, &mut depot); // it was acknowledged
//! depot.commit()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// A cursor is a `Lane` of messages for each priority, and a `Home` that says where they are stored.
// The depot has a `Shelf` for the store and one for the temporary file, where changes gather.
mod bodies;
mod depot;
mod home;
mod lane;
mod limits;
mod message;
mod rewinds;
mod shelf;

use std::{collections::BTreeMap, io, time::SystemTime};

use artemis_core_codec::SimpleString;

pub use self::{
    bodies::{Bodies, BodyId},
    depot::Depot,
    limits::{CursorKind, Limits},
    message::{Body, Contents, Held, Message},
};
use self::{
    home::Home,
    lane::{Found, Lane, Place},
};
pub(crate) use self::{
    message::{decode, encode},
    shelf::Shelf,
};
use crate::store::List;

const PRIORITIES: usize = 10;

/// The messages that wait on one queue: by priority, and then in order of arrival.
///
/// Under [`Policy::Page`](artemis_core_codec::credit::Policy::Page) the address's limits count
/// what is in memory. Under the other policies they count every message until it is removed.
#[derive(Debug)]
pub struct Cursor {
    home: Home,
    lanes: [Lane; PRIORITIES],
    /// By the time when they are due, and their position. They stay in memory.
    scheduled: BTreeMap<(i64, u64), Held>,
    next_position: u64,
    total: u64,
}

/// How far one reader has searched a [`Cursor`], so that it needn't look at a message twice. Use
/// it with one cursor, and one test of what is wanted.
#[derive(Clone, Debug, Default)]
pub struct Bookmark([Place; PRIORITIES]);

impl Cursor {
    /// Opens the cursor of a queue on `address`, of the kind that the depot's limits give that
    /// address. A `durable` one has the messages that were stored under its `number` before.
    ///
    /// # Errors
    /// If the store can't be read, or the number is 2⁵⁶ or more.
    pub fn open(
        number: u64,
        address: SimpleString,
        durable: bool,
        depot: &mut Depot,
    ) -> io::Result<Self> {
        if number > List::MAX_NUMBER {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "a cursor's number must be below 2⁵⁶",
            ));
        }
        let home = Home::new(number, address, durable, depot);
        let mut cursor = Self {
            home,
            lanes: Default::default(),
            scheduled: BTreeMap::new(),
            next_position: 0,
            total: 0,
        };
        if cursor.home.durable {
            (0..PRIORITIES as u8).try_for_each(|priority| cursor.recover(priority, depot))?;
            cursor.home.recovered(cursor.next_position);
        }
        Ok(cursor)
    }

    fn recover(&mut self, priority: u8, depot: &mut Depot) -> io::Result<()> {
        let mut from = Some(0);
        while let Some(start) = from.take() {
            let (mut found, mut size) = (Vec::new(), 0);
            let keys = self.home.key(priority, start)..self.home.key(priority, u64::MAX);
            depot.shelves.get(true).scan(keys, |key, record| {
                found.push(lane::read(&self.home, key.index, record)?);
                size += record.len();
                from = (size >= 1 << 20).then_some(key.index + 1);
                Ok(from.is_none())
            })?;
            for held in found {
                self.next_position = self.next_position.max(held.position + 1);
                depot.highest_recovered_id =
                    depot.highest_recovered_id.max(held.message.contents().headers.message_id);
                self.admit(&held, depot);
                if let Some(held) = self.schedule(held) {
                    self.page_out(held, true, depot);
                }
            }
        }
        Ok(())
    }

    /// How many messages can be taken now.
    pub fn len(&self) -> u64 {
        self.lanes.iter().map(Lane::len).sum()
    }

    /// Whether none can.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many of those are only on disk. With none, new messages are handed over directly.
    pub fn paged(&self) -> u64 {
        self.lanes.iter().map(Lane::paged).sum()
    }

    /// How many messages it answers for: those that wait, are scheduled or are held.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// Gives a new message its place, and adds it to the depot's next commit if it is durable.
    ///
    /// After that commit, [`push`](Self::push) all that you staged before you take or peek again.
    /// If it fails, [`forget`](Self::forget) them. Ask the granter whether to admit it first.
    pub fn stage(&mut self, message: Message, depot: &mut Depot) -> Held {
        let held =
            Held { fits: self.home.has_room(depot), ..self.home.hold(message, self.next_position) };
        self.next_position += 1;
        self.admit(&held, depot);
        if held.stored {
            depot.shelves.get(true).stage(self.home.key_of(&held), Some(held.message.record()));
            depot.report_disk();
        }
        held
    }

    fn admit(&mut self, held: &Held, depot: &mut Depot) {
        self.total += 1;
        self.home.charge(held.charge, depot);
        if let Some(body) = held.message.large_body() {
            depot.bodies().hold(body);
        }
    }

    /// Lets a staged message be taken: now, or [when it is due](Self::release_due).
    pub fn push(&mut self, staged: Held, depot: &mut Depot) {
        let Some(held) = self.schedule(staged) else { return };
        let lane = &mut self.lanes[usize::from(held.priority)];
        if self.home.kind == CursorKind::Memory || !lane.would_page(&held) {
            lane.add_apart(&held);
            return lane.cache(held, false);
        }
        let in_store = held.stored && held.position < self.home.read_from_store_until;
        if !in_store {
            depot.shelves.temporary.set(self.home.key_of(&held), Some(held.message.record()));
            depot.report_disk();
        }
        self.page_out(held, in_store, depot);
    }

    /// Keeps a message that is not yet due, and returns any other.
    fn schedule(&mut self, held: Held) -> Option<Held> {
        let Some(due) = held.message.due().filter(|&due| due > epoch_millis()) else {
            return Some(held);
        };
        self.lanes[usize::from(held.priority)].add_apart(&held);
        self.scheduled.insert((due, held.position), held);
        None
    }

    fn page_out(&mut self, held: Held, in_store: bool, depot: &mut Depot) {
        self.lanes[usize::from(held.priority)].add_paged(held.position, in_store);
        if self.home.limits_memory_only() {
            self.home.discharge(held.charge, depot);
        }
    }

    /// When the next scheduled message is due, in milliseconds since the epoch.
    pub fn next_due(&self) -> Option<i64> {
        self.scheduled.first_key_value().map(|((due, _), _)| *due)
    }

    /// Lets the messages be taken that are due at `epoch_millis`.
    pub fn release_due(&mut self, epoch_millis: i64) {
        while let Some(entry) =
            self.scheduled.first_entry().filter(|entry| entry.key().0 <= epoch_millis)
        {
            let held = entry.remove();
            self.lanes[usize::from(held.priority)].cache(held, true);
        }
    }

    /// Hands out the first message that is `wanted`, wherever it is.
    ///
    /// # Errors
    /// If the disk can't be read. Nothing is lost.
    pub fn take(
        &mut self,
        bookmark: &mut Bookmark,
        depot: &mut Depot,
        wanted: impl FnMut(&Contents<'_>) -> bool,
    ) -> io::Result<Option<Held>> {
        self.take_within(true, bookmark, depot, wanted)
    }

    /// As [`take`](Self::take). Unless it is `deep`, it looks no further than one page in.
    pub(crate) fn take_within(
        &mut self,
        deep: bool,
        bookmark: &mut Bookmark,
        depot: &mut Depot,
        wanted: impl FnMut(&Contents<'_>) -> bool,
    ) -> io::Result<Option<Held>> {
        self.lanes.iter().zip(&mut bookmark.0).for_each(|(lane, place)| lane.rewind(place));
        let found = self.find(deep, bookmark, depot, wanted)?;
        Ok(found.and_then(|(priority, found)| self.lanes[priority].take(found, &self.home, depot)))
    }

    /// Shows a browser the next message that is `wanted`, with its deliveries so far, and leaves it.
    ///
    /// # Errors
    /// As [`take`](Self::take).
    pub fn peek(
        &mut self,
        bookmark: &mut Bookmark,
        depot: &mut Depot,
        wanted: impl FnMut(&Contents<'_>) -> bool,
    ) -> io::Result<Option<(Message, i32)>> {
        let found = self.find(true, bookmark, depot, wanted)?;
        Ok(found.map(|(priority, found)| self.lanes[priority].peek(found)))
    }

    fn find(
        &mut self,
        deep: bool,
        bookmark: &mut Bookmark,
        depot: &mut Depot,
        mut wanted: impl FnMut(&Contents<'_>) -> bool,
    ) -> io::Result<Option<(usize, Found)>> {
        for (priority, lane) in
            self.lanes.iter_mut().enumerate().rev().filter(|(_, lane)| lane.len() > 0)
        {
            let place = &mut bookmark.0[priority];
            if let Some(found) =
                lane.find(&self.home, priority as u8, place, deep, depot, &mut wanted)?
            {
                return Ok(Some((priority, found)));
            }
        }
        Ok(None)
    }

    /// Returns a message to its place. If it was `delivered`, the count is kept across restarts.
    pub fn put_back(&mut self, mut held: Held, delivered: bool, depot: &mut Depot) {
        held.deliveries = held.deliveries.saturating_add(delivered.into());
        if delivered
            && held.stored
            && let Ok(record) = held.message.contents().to_record(held.deliveries)
        {
            depot.shelves.get(true).set(self.home.key_of(&held), Some(record));
        }
        self.lanes[usize::from(held.priority)].cache(held, true);
    }

    /// Removes a message for good. The store follows with the next commit that succeeds.
    pub fn remove(&mut self, held: Held, depot: &mut Depot) {
        if held.stored {
            depot.shelves.get(true).set(self.home.key_of(&held), None);
        }
        self.forget(held, depot);
    }

    /// Adds a message's removal to the depot's next commit, for a transaction. After that commit,
    /// [`forget`](Self::forget) it, or if it fails, [put it back](Self::put_back).
    pub fn stage_removal(&self, held: &Held, depot: &mut Depot) {
        if held.stored {
            depot.shelves.get(true).stage(self.home.key_of(held), None);
        }
    }

    /// Lets go of a message that is not in the store.
    pub fn forget(&mut self, held: Held, depot: &mut Depot) {
        self.total -= 1;
        self.lanes[usize::from(held.priority)].forget(held.position);
        self.home.discharge(held.charge, depot);
        if let Some(body) = held.message.large_body() {
            depot.bodies().release(body);
        }
    }

    /// Removes every message that is not held.
    ///
    /// # Errors
    /// As [`take`](Self::take).
    pub fn clear(&mut self, depot: &mut Depot) -> io::Result<()> {
        self.release_due(i64::MAX);
        let mut bookmark = Bookmark::default();
        while let Some(held) = self.take(&mut bookmark, depot, |_| true)? {
            self.remove(held, depot);
            depot.write_backlog();
        }
        Ok(())
    }
}

pub(crate) fn epoch_millis() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}
