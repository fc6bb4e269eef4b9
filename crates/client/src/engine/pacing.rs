//! When the driver runs, and when it writes.
//!
//! A system call costs more than a dozen messages do. So what can wait gathers for a moment:
//! acknowledgements that nobody awaits, and sends while the broker has plenty of earlier ones to
//! work on. The first of a run goes at once, and anything else takes the rest along.

use std::{
    task::Waker,
    time::{Duration, Instant},
};

const GATHER_FOR: Duration = Duration::from_millis(1);

/// Whether an action's bytes can wait for company.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hurry {
    Now,
    CanWait,
}

#[derive(Default)]
pub(super) struct Pacing {
    /// The driver, while it sleeps.
    pub(super) waker: Option<Waker>,
    pub(super) timer: Option<Instant>,
    /// It can't write now, and will look at the output when it can.
    pub(super) stuck: bool,
    gather_until: Option<Instant>,
    /// How much of the output can wait.
    gathered: usize,
    /// Whether anything that could wait has come since the last write.
    busy: bool,
}

impl Pacing {
    /// An action has taken the output from `before` bytes to `after`. Gives the driver if it must
    /// run, which it also must if the `deadline` is sooner than it knows.
    #[inline]
    pub(super) fn handle_action(
        &mut self,
        hurry: Hurry,
        (before, after): (usize, usize),
        deadline: impl FnOnce() -> Option<Instant>,
    ) -> Option<Waker> {
        self.busy |= hurry == Hurry::CanWait;
        if hurry == Hurry::CanWait && self.gather_until.is_some() && before == self.gathered {
            self.gathered = after;
            return None;
        }
        self.gather_until = None;
        let sooner = |deadline| self.timer.is_none_or(|timer| deadline < timer);
        self.waker.take_if(|_| after > 0 && !self.stuck || deadline().is_some_and(sooner))
    }

    /// As [`handle_action`](Self::handle_action), for one that has no effect on deadlines.
    #[inline]
    pub(super) fn handle_output(&mut self, length: usize) -> Option<Waker> {
        self.waker.take_if(|_| length > self.gathered && !self.stuck)
    }

    /// Until when the driver may leave an output of `length` bytes, and the codec's timeouts.
    pub(super) fn gathers(&self, length: usize, now: Instant) -> Option<Instant> {
        self.gather_until.filter(|&until| now < until && length <= self.gathered)
    }

    pub(super) fn handle_write(&mut self, now: Instant) {
        self.gathered = 0;
        self.gather_until = std::mem::take(&mut self.busy).then(|| now + GATHER_FOR);
    }

    pub(super) fn gather_until(&self) -> Option<Instant> {
        self.gather_until
    }
}
