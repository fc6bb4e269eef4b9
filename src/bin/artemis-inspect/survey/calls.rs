//! A session's requests that await a reply. The broker answers them in order.

use std::collections::VecDeque;

use artemis_core_codec::PacketType;

use super::Room;
use crate::read::{Place, Side, Time};

/// This many are timed one by one. Beyond that, those that are alike are counted.
const TIMED_SINGLY: usize = 4;

/// When a packet was sent, and where it is in its stream.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub time: Option<Time>,
    pub offset: u64,
}

impl From<Place<'_>> for Mark {
    #[inline]
    fn from(place: Place<'_>) -> Self {
        Self { time: place.time, offset: place.offset }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub kind: PacketType,
    /// The row that it was made for, by the book's own numbering.
    pub row: Option<u64>,
    pub sent: Mark,
}

impl Call {
    /// Whether the fate of messages hangs on it.
    pub fn is_send_or_commit(&self) -> bool {
        matches!(
            self.kind,
            PacketType::SESS_SEND
                | PacketType::SESS_SEND_CONTINUATION
                | PacketType::SESS_COMMIT
                | PacketType::SESS_XA_PREPARE
                | PacketType::SESS_XA_COMMIT
        )
    }

    pub fn name(&self) -> &'static str {
        match self.kind {
            PacketType::SESS_SEND | PacketType::SESS_SEND_CONTINUATION => "a send",
            PacketType::SESS_COMMIT | PacketType::SESS_XA_COMMIT => "a commit",
            other => other.name().unwrap_or("a request"),
        }
    }
}

#[derive(Default)]
pub struct Calls {
    /// Runs of calls. A run has the time of its last, so that no wait is overstated.
    waiting: VecDeque<(Call, u64)>,
    broker_losses: u64,
    /// The broker has dealt with the client's stream up to here.
    pub answered_up_to: u64,
    pub longest_wait: Time,
    /// Whether a commit has had its reply.
    pub has_commit: bool,
}

impl Calls {
    /// A gap in the broker's stream may hide any number of replies.
    #[inline]
    pub fn note_losses(&mut self, losses: [u64; 2]) {
        if self.broker_losses != losses[Side::Broker as usize] {
            self.broker_losses = losses[Side::Broker as usize];
            self.waiting.clear();
        }
    }

    #[inline]
    pub fn push(&mut self, call: Call, room: &mut Room<'_>) {
        let runs = self.waiting.len();
        let is_full = runs == self.waiting.capacity();
        if let Some((last, count)) = self.waiting.back_mut().filter(|_| runs >= TIMED_SINGLY) {
            let is_alike = (last.kind, last.row) == (call.kind, call.row);
            if is_alike || is_full && !room.reserve_spare(runs * size_of::<(Call, u64)>()) {
                last.row = last.row.filter(|_| is_alike);
                last.sent.time = call.sent.time;
                *count += 1;
                return;
            }
        }
        self.waiting.push_back((call, 1));
    }

    /// The call that a reply at `now` answers, unless that is not in the input.
    #[inline]
    pub fn answer(&mut self, now: Option<Time>) -> Option<Call> {
        let (call, count) = self.waiting.front_mut()?;
        let call = *call;
        *count -= 1;
        if *count == 0 {
            self.waiting.pop_front();
        }
        self.answered_up_to = call.sent.offset;
        self.has_commit |=
            matches!(call.kind, PacketType::SESS_COMMIT | PacketType::SESS_XA_COMMIT);
        if let Some((since, now)) = call.sent.time.zip(now) {
            self.longest_wait = self.longest_wait.max(now.saturating_sub(since));
        }
        Some(call)
    }

    pub fn oldest(&self) -> Option<Call> {
        self.waiting.front().map(|&(call, _)| call)
    }
}
