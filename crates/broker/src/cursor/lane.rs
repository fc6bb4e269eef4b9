//! A cursor's waiting messages of one priority.
//!
//! ```text
//!         in memory          |  in the store or the temporary file
//!   ---- cached -------------|---- paged -------------------------|--> position
//!                        paged_from                              end
//! ```
//!
//! A message that a selector has taken from the right and put back is cached too.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    ops::Range,
};

use bytes::Bytes;

use super::{Contents, Depot, Held, Home, Message, rewinds::Rewinds};

/// How many bytes are read from one shelf at a time.
const PAGE_SIZE: usize = 256 << 10;

#[derive(Debug, Default)]
pub(super) struct Lane {
    cached: BTreeMap<u64, Held>,
    paged: u64,
    paged_from: u64,
    /// Where the paged end in the temporary file, and in the store.
    paged_until: [u64; 2],
    end: u64,
    /// In the store from `paged_from` on, but not among the paged.
    taken: BTreeSet<u64>,
    rewinds: Rewinds,
}

/// How far one reader has searched a lane.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    /// Nothing that it wants is before this.
    next: u64,
    /// The same for the temporary file and for the store alone.
    next_paged: [u64; 2],
    /// How many of the lane's it has allowed for.
    rewinds: u64,
}

pub(super) enum Found {
    Cached(u64),
    Paged { held: Held, in_store: bool },
}

impl Lane {
    pub(super) fn len(&self) -> u64 {
        self.cached.len() as u64 + self.paged
    }

    pub(super) fn paged(&self) -> u64 {
        self.paged
    }

    /// Whether a new message must go to disk to stay in order, or may because memory is short.
    pub(super) fn would_page(&self, held: &Held) -> bool {
        held.position >= self.end && (self.paged > 0 || !(held.fits || self.cached.is_empty()))
    }

    /// Counts a new message that is on disk.
    pub(super) fn add_paged(&mut self, position: u64, in_store: bool) {
        if self.paged == 0 {
            self.paged_from = position;
        }
        self.paged += 1;
        self.end = position + 1;
        self.paged_until[usize::from(in_store)] = self.end;
    }

    /// Notes a new message that is not among the paged.
    pub(super) fn add_apart(&mut self, held: &Held) {
        if held.stored && self.paged > 0 && held.position >= self.paged_from {
            self.taken.insert(held.position);
        }
        if held.position < self.end {
            self.rewinds.add(held.position);
        }
        self.end = self.end.max(held.position + 1);
    }

    pub(super) fn cache(&mut self, held: Held, again: bool) {
        if again {
            self.rewinds.add(held.position);
        }
        self.cached.insert(held.position, held);
    }

    pub(super) fn forget(&mut self, position: u64) {
        self.taken.remove(&position);
    }

    /// The first message from `place` on that is `wanted`. Only a `deep` search goes on to the disk.
    pub(super) fn find(
        &mut self,
        home: &Home,
        priority: u8,
        place: &mut Place,
        deep: bool,
        depot: &mut Depot,
        wanted: &mut impl FnMut(&Contents<'_>) -> bool,
    ) -> io::Result<Option<Found>> {
        if self.paged > 0
            && self.cached.first_key_value().is_none_or(|(&first, _)| first >= self.paged_from)
        {
            self.page_in(home, priority, depot)?;
        }
        let cached =
            self.cached.range(place.next..).find(|(_, held)| wanted(&held.message.contents()));
        let mut first = cached.map_or(self.end, |(&position, _)| position);
        let mut found = cached.map(|_| Found::Cached(first));
        if self.paged > 0 && first > self.paged_from {
            if !deep {
                return Ok(found);
            }
            for in_store in [false, true] {
                let next = &mut place.next_paged[usize::from(in_store)];
                let from = self.paged_from.max(place.next).max(*next);
                self.scan(home, priority, in_store, from..first, depot, |position, record| {
                    let is_wanted = wanted(&Contents::of_record(record)?.0);
                    if is_wanted {
                        (first, found) = (
                            position,
                            Some(Found::Paged { held: read(home, position, record)?, in_store }),
                        );
                    }
                    Ok(!is_wanted)
                })?;
                *next = from.max(first);
            }
        }
        place.next = first + u64::from(found.is_some());
        Ok(found)
    }

    /// Takes the search in memory back to any message that has come in behind it.
    pub(super) fn rewind(&self, place: &mut Place) {
        if let Some(position) = self.rewinds.lowest_after(place.rewinds) {
            (place.next, place.rewinds) = (place.next.min(position), self.rewinds.count());
        }
    }

    pub(super) fn peek(&self, found: Found) -> (Message, i32) {
        let held = match &found {
            Found::Cached(position) => &self.cached[position],
            Found::Paged { held, .. } => held,
        };
        (held.message.clone(), held.deliveries)
    }

    pub(super) fn take(&mut self, found: Found, home: &Home, depot: &mut Depot) -> Option<Held> {
        match found {
            Found::Cached(position) => self.cached.remove(&position),
            Found::Paged { held, in_store } => {
                if in_store {
                    self.taken.insert(held.position);
                }
                self.unpage(&held, in_store, home, depot);
                Some(held)
            }
        }
    }

    /// Caches the next run of paged messages.
    fn page_in(&mut self, home: &Home, priority: u8, depot: &mut Depot) -> io::Result<()> {
        let (mut page, mut end) = (Vec::new(), self.end);
        for in_store in [false, true] {
            let mut size = 0;
            self.scan(
                home,
                priority,
                in_store,
                self.paged_from..end,
                depot,
                |position, record| {
                    page.push((read(home, position, record)?, in_store));
                    size += record.len();
                    if size >= PAGE_SIZE {
                        end = position + 1;
                    }
                    Ok(size < PAGE_SIZE)
                },
            )?;
        }
        for (held, in_store) in page.into_iter().filter(|(held, _)| held.position < end) {
            self.unpage(&held, in_store, home, depot);
            self.cached.insert(held.position, held);
        }
        self.paged_from = end;
        self.taken = self.taken.split_off(&end);
        Ok(())
    }

    fn unpage(&mut self, held: &Held, in_store: bool, home: &Home, depot: &mut Depot) {
        self.paged -= 1;
        if !in_store {
            depot.shelves.temporary.set(home.key(held.priority, held.position), None);
        }
        if home.limits_memory_only() {
            home.charge(held.charge, depot);
        }
    }

    /// Shows `visit` the paged messages on one shelf.
    fn scan(
        &self,
        home: &Home,
        priority: u8,
        in_store: bool,
        Range { start, end }: Range<u64>,
        depot: &mut Depot,
        mut visit: impl FnMut(u64, &[u8]) -> io::Result<bool>,
    ) -> io::Result<()> {
        let end = end.min(self.paged_until[usize::from(in_store)]);
        let keys = home.key(priority, start)..home.key(priority, end);
        depot.shelves.get(in_store).scan(keys, |key, record| {
            Ok(self.taken.contains(&key.index) || visit(key.index, record)?)
        })
    }
}

pub(super) fn read(home: &Home, position: u64, record: &[u8]) -> io::Result<Held> {
    let (contents, deliveries) = Contents::of_record(record)?;
    Ok(Held {
        deliveries,
        ..home.hold(Message::of(Bytes::copy_from_slice(record), &contents), position)
    })
}
