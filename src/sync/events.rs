use core::future::poll_fn;
use core::task::{Context, Poll};
use std::sync::Arc;

use super::blocking::block_on;
use super::state::{Closer, Shared};
use crate::credit::Event;

/// The events of a [`SharedCreditManager`](super::SharedCreditManager), its requests among them.
///
/// Dropping this closes the manager, since its senders would otherwise wait for ever.
#[derive(Debug)]
pub struct Events {
    shared: Closer,
}

impl Events {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { shared: Closer(shared) }
    }

    /// Waits for the next event. `None` once the manager is closed. Safe to cancel.
    pub async fn recv(&mut self) -> Option<Event> {
        poll_fn(|context| self.poll_recv(context)).await
    }

    /// [`recv`](Self::recv), blocking the thread.
    pub fn recv_blocking(&mut self) -> Option<Event> {
        block_on(self.recv(), None).flatten()
    }

    /// The next event, if there is one now.
    pub fn try_recv(&mut self) -> Option<Event> {
        self.shared.0.with(|state| state.manager.poll_pending())
    }

    /// [`recv`](Self::recv), for a task that polls several sessions.
    pub fn poll_recv(&mut self, context: &mut Context<'_>) -> Poll<Option<Event>> {
        let mut waker = Some(context.waker().clone());
        self.shared.0.with(|state| match state.manager.poll_pending() {
            None if !state.manager.is_closed() => {
                core::mem::swap(&mut state.receiver, &mut waker);
                Poll::Pending
            }
            event => Poll::Ready(event),
        })
    }
}
