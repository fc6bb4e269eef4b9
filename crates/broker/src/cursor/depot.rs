//! What all cursors share.

use std::{
    io,
    ops::Range,
    time::{Duration, Instant},
};

use artemis_core_codec::{SimpleString, credit::Granter, types::MessageId};

use super::{
    Bodies, Limits, Message,
    bodies::Catalogue,
    shelf::{Shelf, Shelves},
};
use crate::store::{Key, List, Store};

/// How long a change that nobody waits for may stay unwritten.
const WRITE_DELAY: Duration = Duration::from_millis(10);
/// With this many bytes of them, they are written at once.
const WRITE_SIZE: u64 = 2 << 20;
/// The delay for the temporary file alone. No restart needs it, and what is consumed meanwhile, such
/// as a large body, is never written.
const TEMPORARY_DELAY: Duration = Duration::from_millis(100);
/// How long the disk counts as full after it has failed, at least.
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// Room past a limit on the disk, for messages whose credit was granted before it was reached.
const RESERVE: u64 = 16 << 20;

/// The granter, the store and the temporary file, for any number of [`Cursor`](super::Cursor)s.
///
/// Cursors report to the granter, so its replies to producers follow the [`Limits`]. Changes gather
/// here until you [`commit`](Self::commit), and share one sync.
#[derive(Debug)]
pub struct Depot {
    /// Pass it credit requests, ask it whether to admit each message, and drain its replies.
    pub granter: Granter,
    pub(super) limits: Limits,
    pub(crate) shelves: Shelves,
    pub(crate) highest_recovered_id: MessageId,
    catalogue: Catalogue,
    /// When the oldest unwritten change was first seen.
    unwritten_since: Option<Instant>,
    /// The disk has failed, and counts as full until then.
    retry_at: Option<Instant>,
    /// What the granter has been told.
    disk_full: bool,
}

impl Depot {
    /// A depot on `store`. With `None`, not even durable messages outlast it.
    ///
    /// # Errors
    /// If the store can't be read, or the granter has no room for an address in the limits.
    pub fn new(store: Option<Box<dyn Store>>, limits: Limits) -> io::Result<Self> {
        let shelf = |store| Shelf::new(store, limits.temporary_folder.clone());
        let mut shelves =
            Shelves { durable: store.map(|store| shelf(Some(store))), temporary: shelf(None) };
        let catalogue =
            shelves.durable.as_mut().map(Catalogue::load).transpose()?.unwrap_or_default();

        // The granter knows one limit on the disk. The others show as usage beyond any limit.
        let disk_max_bytes = limits.granter.disk_max_bytes.or(Some(u64::MAX));
        let settings = limits.granter.clone().with_disk_max_bytes(disk_max_bytes);
        let mut granter = Granter::new(settings.with_address_defaults(limits.defaults()));
        for address in limits.addresses.keys() {
            granter
                .configure(address, Some(limits.of(address.as_bytes()).1))
                .map_err(io::Error::other)?;
        }
        let mut depot = Self {
            granter,
            limits,
            shelves,
            catalogue,
            unwritten_since: None,
            retry_at: None,
            disk_full: false,
            highest_recovered_id: MessageId(0),
        };
        depot.report_disk();
        Ok(depot)
    }

    /// The bodies of large messages.
    pub fn bodies(&mut self) -> Bodies<'_> {
        Bodies { catalogue: &mut self.catalogue, shelves: &mut self.shelves }
    }

    /// Counts a message that no cursor has yet, such as an uncommitted one, toward its address's
    /// limits, and holds its large body.
    pub fn reserve(&mut self, message: &Message) {
        let (address, bytes) = self.charge_for(message);
        // An address that the granter has no room for is refused its next message.
        let _ = self.granter.add_message(&address, bytes);
        message.large_body().into_iter().for_each(|body| self.bodies().hold(body));
    }

    /// Undoes [`reserve`](Self::reserve). If a cursor is to have the message, stage it first.
    pub fn unreserve(&mut self, message: &Message) {
        let (address, bytes) = self.charge_for(message);
        let _ = self.granter.remove_message(&address, bytes);
        message.large_body().into_iter().for_each(|body| self.bodies().release(body));
    }

    fn charge_for<'a>(&self, message: &'a Message) -> (SimpleString<&'a [u8]>, u64) {
        let address = message.contents().headers.address.unwrap_or_default();
        (address, message.charge(self.limits.of(address.bare_address().as_bytes()).1.policy))
    }

    /// Removes what a crash has left of deleted cursors and unfinished uploads. Call it once every
    /// cursor that `exists` has been opened.
    ///
    /// # Errors
    /// If the store can't be read.
    pub fn sweep(&mut self, exists: impl Fn(u64) -> bool) -> io::Result<()> {
        self.bodies().release_unheld();
        let last = List::Lane { cursor: List::MAX_NUMBER, priority: 9 };
        self.sweep_lists(List::Lane { cursor: 0, priority: 0 }.through(last), exists)
    }

    /// Removes the lists in `keys` whose owner no longer `exists`.
    pub(crate) fn sweep_lists(
        &mut self,
        mut keys: Range<Key>,
        exists: impl Fn(u64) -> bool,
    ) -> io::Result<()> {
        while let Some(shelf) = &mut self.shelves.durable {
            let (mut found, mut next) = (Vec::new(), None);
            shelf.scan(keys.clone(), |key, _| {
                if exists(List::number(key)) {
                    next = Some(Key { list: key.list + 1, index: 0 });
                } else if found.len() == 10_000 {
                    next = Some(key);
                } else {
                    found.push(key);
                }
                Ok(next.is_none())
            })?;
            found.into_iter().for_each(|key| shelf.set(key, None));
            self.write_backlog();
            let Some(next) = next else { break };
            keys.start = next;
        }
        Ok(())
    }

    /// Writes and syncs everything so far, all or nothing.
    ///
    /// # Errors
    /// If the store fails, as on a full disk. What was staged is dropped, and the other changes are
    /// kept for the next try. The disk counts as full for a second or more.
    pub fn commit(&mut self) -> io::Result<()> {
        self.write(true)
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next. Any change may bring it forward.
    pub fn poll_timeout(&mut self, now: Instant) -> Option<Instant> {
        self.report_disk();
        if self.backlog() > 0 {
            self.unwritten_since.get_or_insert(now);
        }
        let write = match self.retry_at {
            Some(retry_at) => Some(retry_at),
            None => self.write_due(),
        };
        write.into_iter().chain(self.granter.poll_timeout()).min()
    }

    /// Writes the changes that nobody waits for, and times out parked producers.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.retry_at.take_if(|retry_at| *retry_at <= now);
        if self.retry_at.is_none() && self.write_due().is_some_and(|due| due <= now) {
            self.write_waiting();
        }
        self.report_disk();
        self.granter.handle_timeout(now);
    }

    /// Writes the changes that nobody waits for if they take much memory. Call it now and then
    /// while you make many.
    pub fn write_backlog(&mut self) {
        if self.backlog() >= WRITE_SIZE && self.retry_at.is_none() {
            self.write_waiting();
        }
    }

    /// Whether to refuse even a message that has been paid for: the disk is 16 MiB past a limit, or
    /// has failed and left that much unwritten.
    pub fn is_exhausted(&self) -> bool {
        (self.retry_at.is_some() && self.backlog() >= RESERVE) || self.is_past_a_limit(RESERVE)
    }

    /// The bytes in the store, and those in the temporary file.
    pub fn disk_usage(&self) -> (u64, u64) {
        (self.shelves.durable.as_ref().map_or(0, Shelf::size), self.shelves.temporary.size())
    }

    fn is_past_a_limit(&self, reserve: u64) -> bool {
        let (store, temporary) = self.disk_usage();
        let past = |used: u64, limit: Option<u64>| {
            limit.is_some_and(|limit| used >= limit.saturating_add(reserve))
        };
        past(store, self.limits.max_store_bytes)
            || past(temporary, self.limits.max_temporary_bytes)
            || past(store + temporary, self.limits.granter.disk_max_bytes)
    }

    pub(super) fn report_disk(&mut self) {
        let full = self.retry_at.is_some() || self.is_past_a_limit(0);
        if std::mem::replace(&mut self.disk_full, full) != full {
            self.granter.set_disk_usage(if full { u64::MAX } else { 0 });
        }
    }

    /// Removals make room only once they are written, so on a full disk they don't wait.
    fn write_due(&self) -> Option<Instant> {
        let delay = if self.store_backlog() > 0 { WRITE_DELAY } else { TEMPORARY_DELAY };
        self.unwritten_since.map(|since| if self.disk_full { since } else { since + delay })
    }

    fn store_backlog(&self) -> u64 {
        self.shelves.durable.as_ref().map_or(0, Shelf::backlog)
    }

    fn backlog(&self) -> u64 {
        self.store_backlog() + self.shelves.temporary.backlog()
    }

    fn write_waiting(&mut self) {
        // A failure has been logged, and loses nothing.
        let _ = self.write(false);
    }

    fn write(&mut self, staged_too: bool) -> io::Result<()> {
        let start = Instant::now();
        let stored = self.shelves.durable.as_mut().map_or(Ok(()), |shelf| shelf.commit(staged_too));
        let paged = self.shelves.temporary.commit(false);
        match stored.as_ref().and(paged.as_ref()) {
            Ok(()) => self.unwritten_since = None,
            Err(error) => {
                log::error!("cannot write to the disk, so sends are refused: {error}");
                // A store checks all of itself after a failure, which must not take all our time.
                self.retry_at = Some(Instant::now() + RETRY_DELAY.max(10 * start.elapsed()));
            }
        }
        self.report_disk();
        stored
    }
}
