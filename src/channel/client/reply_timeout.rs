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

/// A socket takes small writes for a long time after its peer has gone. So a write is progress only
/// if it is this large, or the socket would take no more.
const BULK: usize = 16 << 10;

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

    unechoed_pings: VecDeque<Instant>,
    latest_echoed_ping: Option<Instant>,
}

impl Progress {
    pub(super) fn new(now: Instant) -> Self {
        Self { moved: now, wrote: false, unechoed_pings: VecDeque::new(), latest_echoed_ping: None }
    }

    pub(super) fn handle_ping(&mut self, now: Instant) {
        self.unechoed_pings.push_back(now);
    }

    pub(super) fn handle_echo(&mut self) {
        self.latest_echoed_ping = self.unechoed_pings.pop_front().or(self.latest_echoed_ping);
    }

    #[inline]
    pub(super) fn handle_written(&mut self, count: usize, left: usize) {
        self.wrote |= count >= BULK || count > 0 && left > 0;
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
