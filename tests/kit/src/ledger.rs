//! Checks what a client said against what a broker did. It knows no client's API.
//!
//! Work is done in [`Unit`]s, each with one [`Outcome`]: a send, an acknowledgement or a whole
//! transaction. A message is known by its body, which the ledger makes.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::LazyLock;

use crate::Dice;

/// A body starts with its number, so none is shorter than this.
pub const MIN_BODY_SIZE: usize = size_of::<u64>();

/// What a client said became of a unit of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    NotDone,
    InDoubt,
}

/// Sends and acknowledgements that take effect together or not at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Unit(usize);

/// One copy of a message in a broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt {
    /// The message's place among all that were sent, from 0.
    pub number: u64,
    /// The id that the broker gave this copy.
    pub copy: i64,
}

struct Entry {
    unit: Unit,
    stream: usize,
    size: usize,
    perishable: bool,
    /// The broker's ids for it that consumers have seen, and their acknowledgements.
    copies: Vec<(i64, Vec<Unit>)>,
}

/// The record of one test.
#[derive(Default)]
pub struct Ledger {
    entries: Vec<Entry>,
    outcomes: Vec<Option<Outcome>>,
    streams: HashMap<String, usize>,
    /// For each stream, the highest number that has been delivered.
    latest: Vec<u64>,
    /// The faults that show as they happen.
    seen: Tally,
}

impl Ledger {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn begin(&mut self) -> Unit {
        self.outcomes.push(None);
        Unit(self.outcomes.len() - 1)
    }

    /// The body of a new message. Messages of one `stream` are expected in order.
    pub fn send(&mut self, unit: Unit, stream: &str, size: usize) -> Vec<u8> {
        let next = self.streams.len();
        let stream = *self.streams.entry(stream.to_owned()).or_insert(next);
        self.latest.resize(self.streams.len(), 0);
        let size = size.max(MIN_BODY_SIZE);
        self.entries.push(Entry { unit, stream, size, perishable: false, copies: Vec::new() });
        body(self.entries.len() as u64 - 1, size)
    }

    /// Takes a message out of its unit, as not sent.
    pub fn withdraw(&mut self, number: u64) {
        let unit = self.begin();
        self.settle(unit, Outcome::NotDone);
        self.entries[number as usize].unit = unit;
    }

    /// Allows a message to vanish, as one that isn't durable does when its broker is killed.
    pub fn excuse(&mut self, number: u64) {
        self.entries[number as usize].perishable = true;
    }

    /// A consumer has been given `body`, under the broker's id `copy`. `None` if it is corrupt.
    pub fn deliver(&mut self, copy: i64, body: &[u8]) -> Option<Receipt> {
        let receipt = self.identify(copy, body)?;
        let entry = &mut self.entries[receipt.number as usize];
        if entry.copies.is_empty() {
            let latest = &mut self.latest[entry.stream];
            self.seen.late += usize::from(receipt.number < *latest);
            *latest = receipt.number.max(*latest);
        }
        match entry.copies.iter().find(|(id, _)| *id == copy) {
            None => entry.copies.push((copy, Vec::new())),
            Some((_, acks)) if acks.iter().any(|it| self.outcomes[it.0] == Some(Outcome::Done)) => {
                self.seen
                    .false_outcomes
                    .push(format!("{} came after its acknowledgement", receipt.number));
            }
            Some(_) => {}
        }
        Some(receipt)
    }

    /// Checks a body without counting a delivery. `None` if it is corrupt.
    pub fn identify(&mut self, copy: i64, bytes: &[u8]) -> Option<Receipt> {
        let number = number_of(bytes);
        let entry = number.and_then(|number| Some((number, self.entries.get(number as usize)?)));
        let whole = entry.filter(|(number, entry)| bytes == body(*number, entry.size));
        if whole.is_none() {
            self.seen.corrupt.push(format!("{number:?} with {} bytes", bytes.len()));
        }
        whole.map(|(number, _)| Receipt { number, copy })
    }

    pub fn acknowledge(&mut self, unit: Unit, receipt: Receipt) {
        let copies = &mut self.entries[receipt.number as usize].copies;
        let copy = copies.iter_mut().find(|(id, _)| *id == receipt.copy);
        copy.expect("a receipt comes from a delivery").1.push(unit);
    }

    /// Each unit has one outcome. A second is a false one.
    pub fn settle(&mut self, unit: Unit, outcome: Outcome) {
        if self.outcomes[unit.0].replace(outcome).is_some() {
            self.seen.false_outcomes.push(format!("{unit:?} has two outcomes"));
        }
    }

    /// Something that should have happened by now has not.
    pub fn stall(&mut self, what: impl Into<String>) {
        self.seen.stalls.push(what.into());
    }

    /// All that is known of a message, for a report.
    pub fn history(&self, number: u64) -> String {
        let Entry { unit, stream, size, copies, .. } = &self.entries[number as usize];
        let stream = self.streams.iter().find(|(_, index)| *index == stream).unwrap().0;
        let outcome = |unit: &Unit| (unit.0, self.outcomes[unit.0]);
        let copies = copies.iter().map(|(id, acks)| (id, Vec::from_iter(acks.iter().map(outcome))));
        let (sent, copies) = (outcome(unit), Vec::from_iter(copies));
        format!("{number}: {size} bytes in {stream}, sent {sent:?}, acknowledged {copies:?}")
    }

    /// The tally, and the histories of the first messages that it finds lost or doubled.
    pub fn report(&self, tally: &Tally) -> String {
        let histories =
            tally.lost.iter().chain(&tally.doubled).take(20).map(|&it| self.history(it));
        [tally.to_string()].into_iter().chain(histories).collect::<Vec<_>>().join("\n")
    }

    /// How many units have no outcome yet.
    pub fn unsettled(&self) -> usize {
        self.outcomes.iter().filter(|outcome| outcome.is_none()).count()
    }

    /// The messages that must still be in their queues, by the outcomes so far.
    pub fn owed(&self) -> impl Iterator<Item = u64> {
        let owed = |entry: &Entry| {
            let mut acks = entry.copies.iter().flat_map(|(_, acks)| acks);
            self.outcomes[entry.unit.0] == Some(Outcome::Done)
                && !entry.perishable
                && acks.all(|ack| self.outcomes[ack.0] == Some(Outcome::NotDone))
        };
        (0..).zip(&self.entries).filter(move |(_, entry)| owed(entry)).map(|(number, _)| number)
    }

    /// Compares the outcomes so far with what the broker holds. Units without one may go either way.
    pub fn audit(&self, held: impl IntoIterator<Item = Receipt>) -> Tally {
        let mut tally = self.seen.clone();
        let mut holdings = vec![Vec::new(); self.entries.len()];
        held.into_iter().for_each(|it| holdings[it.number as usize].push(it.copy));
        tally.lost = self.owed().filter(|&number| holdings[number as usize].is_empty()).collect();

        let mut arrivals = BTreeMap::<Unit, [bool; 2]>::new();
        for (number, (entry, held)) in (0..).zip(self.entries.iter().zip(&holdings)) {
            let gone = entry.copies.iter().filter(|(copy, _)| !held.contains(copy));
            let copies = held.len() + gone.count();
            if copies > 1 {
                tally.doubled.push(number);
            }
            for (copy, acks) in &entry.copies {
                let done = acks.iter().filter(|it| self.outcomes[it.0] == Some(Outcome::Done));
                if done.count() + usize::from(held.contains(copy)) > 1 {
                    tally.false_outcomes.push(format!("{number} outlived its acknowledgement"));
                }
            }
            match self.outcomes[entry.unit.0] {
                Some(Outcome::Done) => tally.done += 1,
                Some(Outcome::NotDone) if copies > 0 => {
                    tally.false_outcomes.push(format!("{number} is there, but was not sent"));
                }
                Some(Outcome::NotDone) => tally.not_done += 1,
                Some(Outcome::InDoubt) => {
                    tally.in_doubt += 1;
                    arrivals.entry(entry.unit).or_default()[copies.min(1)] |= !entry.perishable;
                }
                None => {}
            }
        }
        let torn = arrivals.into_iter().filter(|(_, arrived)| *arrived == [true; 2]);
        tally
            .false_outcomes
            .extend(torn.map(|(unit, _)| format!("only part of {unit:?} is there")));
        tally
    }

    /// As [`audit`](Self::audit), at the end: a unit without an outcome has stalled.
    pub fn close(&self, held: impl IntoIterator<Item = Receipt>) -> Tally {
        let mut tally = self.audit(held);
        let open = self.outcomes.iter().enumerate().filter(|(_, outcome)| outcome.is_none());
        tally.stalls.extend(open.map(|(unit, _)| format!("Unit({unit}) has no outcome")));
        tally
    }
}

/// The result of an audit. The counts are of messages sent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub done: usize,
    pub not_done: usize,
    pub in_doubt: usize,
    /// First delivered after a later message of their stream. This alone is no fault.
    pub late: usize,
    pub lost: Vec<u64>,
    pub doubled: Vec<u64>,
    pub corrupt: Vec<String>,
    pub false_outcomes: Vec<String>,
    pub stalls: Vec<String>,
}

impl Tally {
    pub fn is_clean(&self) -> bool {
        self.lost.is_empty()
            && self.doubled.is_empty()
            && self.corrupt.is_empty()
            && self.false_outcomes.is_empty()
            && self.stalls.is_empty()
    }
}

/// The counts, with the first few faults of each kind.
impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn faults<T: fmt::Debug>(f: &mut fmt::Formatter<'_>, name: &str, all: &[T]) -> fmt::Result {
            write!(f, ", {} {name}", all.len())?;
            if all.is_empty() { Ok(()) } else { write!(f, " {:?}", &all[..all.len().min(8)]) }
        }
        let Self { done, not_done, in_doubt, late, .. } = self;
        write!(f, "{done} done, {not_done} not done, {in_doubt} in doubt, {late} late")?;
        faults(f, "lost", &self.lost)?;
        faults(f, "doubled", &self.doubled)?;
        faults(f, "corrupt", &self.corrupt)?;
        faults(f, "false outcomes", &self.false_outcomes)?;
        faults(f, "stalls", &self.stalls)
    }
}

/// The number that a body from [`Ledger::send`] starts with.
pub fn number_of(body: &[u8]) -> Option<u64> {
    body.first_chunk().map(|&bytes| u64::from_be_bytes(bytes))
}

/// Bodies are cut from one pool, which is quick without optimization. Its length shares no factor
/// with a chunk's, so a chunk that is missing, repeated or another message's shows.
fn body(number: u64, size: usize) -> Vec<u8> {
    static POOL: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let mut dice = Dice::new(0);
        (0..65_537).map(|_| dice.below(256) as u8).collect()
    });
    let mut body = Vec::with_capacity(size);
    body.extend(number.to_be_bytes());
    let mut start = (number as usize).wrapping_mul(7919) % POOL.len();
    while body.len() < size {
        let piece = &POOL[std::mem::take(&mut start)..];
        body.extend_from_slice(&piece[..piece.len().min(size - body.len())]);
    }
    body
}
