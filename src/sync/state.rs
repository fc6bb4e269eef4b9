//! The lock around the manager, and the one place that wakes anybody.

use core::task::Waker;
use std::collections::HashMap;
use std::sync::{Arc, PoisonError};

use crate::credit::{CreditManager, CreditSettings, Ticket};
use crate::threading::{Mutex, MutexGuard};

/// A waker is stored under the same lock as the check that found nothing, so no wake-up is missed.
/// Wakers are the runtime's code, so they are cloned, woken and dropped outside it.
#[derive(Debug)]
pub(super) struct State {
    pub(super) manager: CreditManager,
    pub(super) senders: HashMap<Ticket, Waker>,
    pub(super) receiver: Option<Waker>,
}

impl State {
    #[inline]
    fn may_have_to_wake(&self) -> bool {
        self.manager.has_ready() || (self.receiver.is_some() && self.has_news())
    }

    #[inline]
    fn has_news(&self) -> bool {
        self.manager.has_pending() || self.manager.is_closed()
    }

    fn next_to_wake(&mut self) -> Option<Waker> {
        match self.manager.poll_ready() {
            Some(ticket) => self.senders.remove(&ticket),
            None if self.has_news() => self.receiver.take(),
            None => None,
        }
    }
}

#[derive(Debug)]
pub(super) struct Shared(Mutex<State>);

impl Shared {
    pub(super) fn new(settings: CreditSettings) -> Self {
        Self(Mutex::new(State {
            manager: CreditManager::new(settings),
            senders: HashMap::new(),
            receiver: None,
        }))
    }

    /// Runs `action` under the lock, then wakes those that it gave something to do.
    #[inline]
    pub(super) fn with<R>(&self, action: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.lock();
        let result = action(&mut state);
        if state.may_have_to_wake() {
            self.wake(state);
        }
        result
    }

    /// Locks again for each waker, since collecting them would make a grant allocate.
    #[cold]
    fn wake<'a>(&'a self, mut state: MutexGuard<'a, State>) {
        loop {
            let waker = state.next_to_wake();
            let more = state.may_have_to_wake();
            drop(state);
            if let Some(waker) = waker {
                waker.wake();
            }
            if !more {
                return;
            }
            state = self.lock();
        }
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Held by each end that waiting senders depend on. Dropping it closes the manager.
#[derive(Debug)]
pub(super) struct Closer(pub(super) Arc<Shared>);

impl Drop for Closer {
    fn drop(&mut self) {
        self.0.with(|state| state.manager.close());
    }
}
