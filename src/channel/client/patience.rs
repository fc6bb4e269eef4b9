//! When an unanswered request means that the connection is lost.
//!
//! A reply can be late because bytes ahead of it are still moving, so progress postpones the
//! deadline. Progress alone could do that for ever. But once a later ping has been echoed, nothing
//! is ahead of the reply any more, and the broker gets one last period.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::ConnectionError;

/// The wait for one reply.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    began: Instant,
    period_began: Instant,
    last_period: bool,
}

impl Wait {
    #[inline]
    pub(super) fn new(now: Instant) -> Self {
        Self { began: now, period_began: now, last_period: false }
    }

    #[inline]
    pub(super) fn deadline(&self, timeout: Duration) -> Option<Instant> {
        self.period_began.checked_add(timeout)
    }
}

/// The movement of bytes on one connection, other than pings.
pub(super) struct Progress {
    moved: Instant,
    /// Writes are reported without the time, so they are dated at the next timeout or input.
    wrote: bool,
    unwritten_ping_bytes: usize,
    unechoed_pings: VecDeque<Instant>,
    latest_echoed_ping: Option<Instant>,
}

impl Progress {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            moved: now,
            wrote: false,
            unwritten_ping_bytes: 0,
            unechoed_pings: VecDeque::new(),
            latest_echoed_ping: None,
        }
    }

    pub(super) fn handle_ping(&mut self, size: usize, now: Instant) {
        self.unwritten_ping_bytes += size;
        self.unechoed_pings.push_back(now);
    }

    pub(super) fn handle_echo(&mut self) {
        self.latest_echoed_ping = self.unechoed_pings.pop_front().or(self.latest_echoed_ping);
    }

    #[inline]
    pub(super) fn handle_written(&mut self, count: usize) {
        self.wrote |= count > self.unwritten_ping_bytes;
        self.unwritten_ping_bytes = self.unwritten_ping_bytes.saturating_sub(count);
    }

    #[inline]
    pub(super) fn handle_time(&mut self, now: Instant, read: bool) {
        if core::mem::take(&mut self.wrote) || read {
            self.moved = now;
        }
    }

    /// Postpones `wait` if it is over and there is reason to.
    pub(super) fn review(
        &self,
        wait: &mut Wait,
        now: Instant,
        timeout: Duration,
    ) -> Result<(), ConnectionError> {
        if wait.deadline(timeout).is_none_or(|deadline| now < deadline) {
            return Ok(());
        }
        if wait.last_period || now.saturating_duration_since(self.moved) >= timeout {
            return Err(ConnectionError::NoReply(timeout));
        }
        wait.last_period = self.latest_echoed_ping > Some(wait.began);
        wait.period_began = if wait.last_period { now } else { self.moved };
        Ok(())
    }
}
