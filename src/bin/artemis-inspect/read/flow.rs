//! Puts the segments of one TCP connection in order.
//!
//! A segment waits for the bytes before it, and also for those of the other side that it
//! acknowledges. So an answer never comes before its request, however the capture was shuffled.

use std::{collections::BTreeMap, io};

use super::{Observer, SECOND, Side, Time, conversation::Conversation, link::Segment};

/// More than Linux's largest default receive window, which bounds what can follow a lost segment.
const MAX_HELD: usize = 8 << 20;
/// What holding a segment takes besides its payload.
const HELD_OVERHEAD: usize = 160;
/// How long after their receiver has had them bytes may still turn up in the capture.
const WAIT_FOR_SEGMENT: Time = SECOND;

struct Held {
    payload: Box<[u8]>,
    /// How much of the other side's stream its sender had received.
    follows: u64,
    time: Option<Time>,
}

impl Held {
    fn weight(&self) -> usize {
        self.payload.len() + HELD_OVERHEAD
    }
}

/// One direction. Positions are stream offsets.
#[derive(Default)]
struct Half {
    /// The sequence number of offset 0.
    origin: Option<u32>,
    /// All before this has been passed on.
    next: u64,
    /// The end of the furthest segment.
    sent: u64,
    acknowledged: u64,
    /// The other side no longer waits for bytes before this.
    excused: u64,
    has_fin: bool,
    held: BTreeMap<u64, Held>,
}

impl Half {
    /// Sequence numbers wrap, so this is the matching offset nearest to `next`.
    fn offset(&self, sequence: u32) -> Option<i64> {
        let expected = self.origin?.wrapping_add(self.next as u32);
        Some(self.next as i64 + i64::from(sequence.wrapping_sub(expected) as i32))
    }

    /// A FIN is acknowledged like a byte, so one more than was seen proves no loss.
    fn has_reached(&self, acknowledged: u64) -> bool {
        acknowledged <= self.next.max(self.excused) + 1
    }
}

pub struct Flow {
    conversation: Conversation,
    halves: [Half; 2],
    held_weight: usize,
    is_closed: bool,
}

impl Flow {
    pub fn new(conversation: Conversation) -> Self {
        Self { conversation, halves: Default::default(), held_weight: 0, is_closed: false }
    }

    pub fn number(&self) -> u64 {
        self.conversation.connection.number
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub fn buffered(&self) -> usize {
        self.held_weight + self.conversation.buffered()
    }

    /// False if `segment` belongs to a later connection between the same ports.
    pub fn owns(&self, side: Side, segment: &Segment<'_>) -> bool {
        let half = &self.halves[side as usize];
        match half.offset(segment.sequence) {
            Some(offset) if segment.syn => offset == -1,
            Some(offset) if self.is_closed && !segment.payload.is_empty() => {
                offset.abs_diff(half.next as i64) <= MAX_HELD as u64
            }
            Some(_) => true,
            None => !(segment.syn && self.is_closed),
        }
    }

    pub fn add(
        &mut self,
        side: Side,
        segment: &Segment<'_>,
        time: Option<Time>,
        observer: &mut impl Observer,
    ) -> io::Result<()> {
        let connection = &mut self.conversation.connection;
        connection.seen[side as usize] = true;
        if segment.rst || segment.fin {
            connection.closed.get_or_insert((side, time));
        }
        if segment.rst {
            self.is_closed = true;
            return Ok(());
        }
        connection.is_snapped[side as usize] |= segment.missing > 0;
        let since = &mut connection.not_reading_since[side as usize];
        *since = since.or(time).filter(|_| segment.is_window_full);

        let sequence = segment.sequence.wrapping_add(segment.syn.into());
        if segment.syn {
            self.open(side, sequence);
            if let Some(acknowledgement) = segment.acknowledgement {
                self.open(side.other(), acknowledgement);
            }
        }

        let other = &mut self.halves[side.other() as usize];
        let follows = segment.acknowledgement.and_then(|number| other.offset(number));
        let follows = follows.map_or(0, |offset| offset.max(0) as u64);
        other.acknowledged = other.acknowledged.max(follows);
        self.conversation.connection.received[side.other() as usize] = other.acknowledged;
        let is_in_turn = other.has_reached(follows);

        let half = &mut self.halves[side as usize];
        half.has_fin |= segment.fin;
        let size = segment.payload.len() as i64 + i64::from(segment.missing);
        if size > 0 {
            half.origin.get_or_insert(sequence);
            let offset = half.offset(sequence).unwrap_or_default();
            half.sent = half.sent.max((offset + size).max(0) as u64);
            let repeated = (half.next as i64 - offset).max(0);
            let offset = (offset + repeated) as u64;
            match segment.payload.get(repeated as usize..) {
                None | Some([]) => {}
                Some(new) if offset == half.next && is_in_turn => {
                    self.pass(side, new, time, observer)?
                }
                Some(new) => self.hold(side, offset, Held { payload: new.into(), follows, time }),
            }
        }
        self.is_closed |= self.halves.iter().all(|half| half.has_fin);
        if self.held_weight > 0 {
            self.release(observer, |flow| flow.held_weight > MAX_HELD || flow.is_overdue(time))?;
        }
        Ok(())
    }

    fn open(&mut self, side: Side, origin: u32) {
        let half = &mut self.halves[side as usize];
        if half.origin.is_none() {
            half.origin = Some(origin);
            self.conversation.expect_opening(side);
        }
    }

    fn pass(
        &mut self,
        side: Side,
        bytes: &[u8],
        time: Option<Time>,
        observer: &mut impl Observer,
    ) -> io::Result<()> {
        self.halves[side as usize].next += bytes.len() as u64;
        self.conversation.advance_clock(time);
        self.conversation.push(side, bytes, observer)
    }

    fn hold(&mut self, side: Side, offset: u64, segment: Held) {
        let held = &mut self.halves[side as usize].held;
        if held.get(&offset).is_none_or(|earlier| earlier.weight() < segment.weight()) {
            self.held_weight += segment.weight();
            self.held_weight -= held.insert(offset, segment).map_or(0, |earlier| earlier.weight());
        }
    }

    /// The first held segment of each side, with its offset.
    fn heads(&self) -> impl Iterator<Item = (Side, u64, &Held)> {
        Side::BOTH.into_iter().filter_map(|side| {
            let (&offset, held) = self.halves[side as usize].held.first_key_value()?;
            Some((side, offset, held))
        })
    }

    /// Whether the wait is for bytes that arrived long ago, and so will not be sent again.
    fn is_overdue(&self, now: Option<Time>) -> bool {
        self.halves.iter().any(|half| !half.has_reached(half.acknowledged))
            && self.heads().any(|(_, _, held)| {
                held.time
                    .zip(now)
                    .is_some_and(|(since, now)| now.saturating_sub(since) > WAIT_FOR_SEGMENT)
            })
    }

    /// Passes on what is in turn, and what is not for as long as `must_go_on`.
    fn release(
        &mut self,
        observer: &mut impl Observer,
        must_go_on: impl Fn(&Self) -> bool,
    ) -> io::Result<()> {
        loop {
            let ranked = self.heads().map(|(side, offset, held)| {
                let is_early = !self.halves[side.other() as usize].has_reached(held.follows);
                let is_after_gap = offset > self.halves[side as usize].next;
                ((is_early || is_after_gap, is_early, held.time), side)
            });
            match ranked.min_by_key(|&(rank, _)| rank) {
                Some(((must_wait, ..), side)) if !must_wait || must_go_on(self) => {
                    self.pass_first_held(side, observer)?;
                }
                _ => return Ok(()),
            }
        }
    }

    fn pass_first_held(&mut self, side: Side, observer: &mut impl Observer) -> io::Result<()> {
        let Some((offset, held)) = self.halves[side as usize].held.pop_first() else {
            return Ok(());
        };
        self.held_weight -= held.weight();
        let other = &mut self.halves[side.other() as usize];
        if !other.has_reached(held.follows) {
            other.excused = held.follows;
        }
        self.conversation.advance_clock(held.time);
        self.skip_to(side, offset, observer)?;
        let repeated = self.halves[side as usize].next - offset;
        let new = held.payload.get(repeated as usize..).unwrap_or_default();
        self.pass(side, new, held.time, observer)
    }

    fn skip_to(&mut self, side: Side, offset: u64, observer: &mut impl Observer) -> io::Result<()> {
        let half = &mut self.halves[side as usize];
        let size = offset.saturating_sub(half.next);
        half.next += size;
        if size == 0 { Ok(()) } else { self.conversation.gap(side, size, observer) }
    }

    /// Tells the observer the time, unless bytes that it hasn't seen may yet change the picture.
    pub fn tick(&mut self, now: Time, observer: &mut impl Observer) -> io::Result<()> {
        self.release(observer, |flow| flow.is_overdue(Some(now)))?;
        let is_told = self.held_weight == 0
            && self.halves.iter().all(|half| half.has_reached(half.acknowledged));
        if is_told { observer.tick(&self.conversation.connection, now) } else { Ok(()) }
    }

    /// Gives up all its memory.
    pub fn shed(&mut self, observer: &mut impl Observer) -> io::Result<()> {
        self.release(observer, |_| true)?;
        Side::BOTH.into_iter().try_for_each(|side| self.conversation.shed(side, observer))
    }

    pub fn end(mut self, now: Option<Time>, observer: &mut impl Observer) -> io::Result<()> {
        self.release(observer, |_| true)?;
        for side in Side::BOTH {
            let half = &self.halves[side as usize];
            let is_all_seen = half.acknowledged <= half.sent + 1;
            let end =
                if is_all_seen { half.sent } else { half.acknowledged - u64::from(half.has_fin) };
            self.skip_to(side, end, observer)?;
            self.conversation.finish(side, observer)?;
        }
        observer.end(&self.conversation.connection, now)
    }
}
