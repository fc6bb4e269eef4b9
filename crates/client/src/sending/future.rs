use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use tokio::{
    sync::oneshot,
    time::{Instant, Sleep, sleep_until},
};

use super::Lane;
use crate::{Error, Result, engine::Ticket};

/// The outcome of a send that has begun.
///
/// Dropping it withdraws the message if it has yet to be written. Either way the message arrives
/// whole or not at all. In a transaction the send goes on, and the commit waits for it.
#[must_use = "dropping it withdraws the message, unless that has been written"]
pub struct Sending {
    lane: Arc<Lane>,
    /// `None` once there is nothing to withdraw.
    ticket: Option<Ticket>,
    outcome: oneshot::Receiver<Result>,
    deadline: Option<Pin<Box<Sleep>>>,
}

impl Sending {
    #[inline]
    pub(super) fn new(
        lane: Arc<Lane>,
        ticket: Option<Ticket>,
        outcome: oneshot::Receiver<Result>,
        max_wait: Option<Duration>,
    ) -> Self {
        let deadline = max_wait.and_then(|it| Instant::now().checked_add(it));
        Self { lane, ticket, outcome, deadline: deadline.map(|it| Box::pin(sleep_until(it))) }
    }
}

impl Future for Sending {
    type Output = Result;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result> {
        if let Poll::Ready(outcome) = Pin::new(&mut self.outcome).poll(cx) {
            self.ticket = None;
            return Poll::Ready(outcome.unwrap_or(Err(Error::Closed)));
        }
        if self.deadline.take_if(|deadline| deadline.as_mut().poll(cx).is_ready()).is_some()
            && let Some(ticket) = self.ticket
        {
            self.lane.withdraw(ticket, Error::TimedOut("credit or a connection to send with"));
        }
        Poll::Pending
    }
}

impl Drop for Sending {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket.filter(|_| self.lane.withdraws_dropped_sends) {
            self.lane.withdraw(ticket, Error::Closed);
        }
    }
}

impl fmt::Debug for Sending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sending").finish_non_exhaustive()
    }
}
