//! The sums and waits of one session and address.

use std::collections::VecDeque;

use super::spans::Spans;
use crate::{
    read::{Side, Time},
    survey::{Announced, Exceptions, Mark},
};

/// Java has two or three requests out. Beyond this, one is timed with the one before it.
const MAX_PENDING: usize = 16;

struct Pending {
    amount: i64,
    sent: Mark,
}

#[derive(Default)]
pub struct Account {
    /// In UTF-16.
    pub address: Box<[u8]>,
    pub requested: i64,
    pub granted: i64,
    pub refused: i64,
    pub spent: i64,
    pub refusals: u64,
    pub has_accepted_send: bool,
    pub exceptions: Exceptions,
    pub announced: Announced,
    pub largest_cost: i64,
    /// Chunks are paid for after they are sent, so a client may owe this much.
    pub largest_chunk: i64,
    /// How many requests were timed from request to answer, and how long they took together.
    answers: u64,
    answer_time: Time,
    pub longest_wait: Option<Time>,
    pub stalls: Spans,
    pub refusal_times: Spans,
    /// Whether a gap since the last answer could hide a request or an answer.
    pub is_in_doubt: bool,
    pending: VecDeque<Pending>,
    losses: Option<[u64; 2]>,
}

impl Account {
    pub fn new(address: &[u8]) -> Self {
        Self { address: address.into(), ..Self::default() }
    }

    /// Takes the connection's counts of losses. A request can't be timed across a lost answer.
    #[inline]
    pub fn note_losses(&mut self, losses: [u64; 2]) {
        if let Some(before) = self.losses.replace(losses).filter(|before| *before != losses) {
            self.is_in_doubt = true;
            if before[Side::Broker as usize] != losses[Side::Broker as usize] {
                self.pending.clear();
            }
        }
    }

    pub fn request(&mut self, amount: i32, sent: Mark) {
        let amount = i64::from(amount);
        self.requested = self.requested.saturating_add(amount);
        if self.pending.len() == MAX_PENDING {
            let last = &mut self.pending[MAX_PENDING - 1];
            last.amount = last.amount.saturating_add(amount.max(0));
        } else if amount > 0 {
            self.pending.push_back(Pending { amount, sent });
        }
    }

    pub fn grant(&mut self, amount: i32, now: Option<Time>, stall: Time) {
        self.granted = self.granted.saturating_add(amount.into());
        self.answer(amount.into(), now, stall);
    }

    pub fn refuse(&mut self, amount: i32, now: Option<Time>, stall: Time) {
        self.refused = self.refused.saturating_add(amount.into());
        self.refusals += 1;
        self.note_refusal(now);
        self.answer(amount.into(), now, stall);
    }

    pub fn note_refusal(&mut self, now: Option<Time>) {
        if let Some(now) = now {
            self.refusal_times.add(now, now);
        }
    }

    /// Answers come in order. Artemis's late grant of a refused request finds nothing pending.
    fn answer(&mut self, mut amount: i64, now: Option<Time>, stall: Time) {
        self.is_in_doubt = false;
        while let Some(oldest) = self.pending.front_mut().filter(|_| amount > 0) {
            let (covered, since) = (amount.min(oldest.amount), oldest.sent.time);
            amount -= covered;
            oldest.amount -= covered;
            if oldest.amount == 0 {
                self.pending.pop_front();
            }
            if let Some(wait) = self.note_wait(since, now, stall) {
                self.answers += 1;
                self.answer_time = self.answer_time.saturating_add(wait);
            }
        }
    }

    fn note_wait(&mut self, since: Option<Time>, now: Option<Time>, stall: Time) -> Option<Time> {
        let (since, now) = since.zip(now)?;
        let wait = now.saturating_sub(since);
        self.longest_wait = self.longest_wait.max(Some(wait));
        if wait >= stall {
            self.stalls.add(since, now);
        }
        Some(wait)
    }

    /// The oldest request that has no answer.
    pub fn oldest_pending(&self) -> Option<Mark> {
        self.pending.front().map(|request| request.sent)
    }

    #[inline]
    pub fn spend(&mut self, cost: usize) {
        self.largest_cost = self.largest_cost.max(cost as i64);
        self.spent += cost as i64;
    }

    pub fn spend_on_chunk(&mut self, cost: usize) {
        self.spend(cost);
        self.largest_chunk = self.largest_chunk.max(cost as i64);
    }

    pub fn unanswered(&self) -> i64 {
        self.pending.iter().fold(0, |sum, request| sum.saturating_add(request.amount))
    }

    /// Of the requests that were answered.
    pub fn mean_wait(&self) -> Option<Time> {
        self.answer_time.checked_div(self.answers)
    }
}
