//! What stands behind the handles: the codec's client under one lock, and a task that does its I/O.
//!
//! A handle calls the codec directly, so a message is encoded once, straight into the output, and
//! is decoded only when it is taken.

mod driver;
mod outbox;
mod session;
mod stamp;
mod state;

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    task::Waker,
    time::Instant,
};

pub(crate) use driver::start;
pub(crate) use outbox::{Batch, Outbox, Ticket, Work};
pub(crate) use session::Session;
pub(crate) use state::{Answer, ConsumerWatch, State};
use tokio::sync::oneshot;

use crate::{ConnectionError, Error, Result, Settings};

pub(crate) struct Engine {
    pub(crate) settings: Settings,
    inner: Mutex<Inner>,
}

struct Inner {
    state: State,
    driver: Parked,
}

/// What the driver waits for, so that it is woken only for anything else.
#[derive(Default)]
struct Parked {
    waker: Option<Waker>,
    timer: Option<Instant>,
    /// It can't write now, and will look at the output when it can.
    stuck: bool,
    /// Acknowledgements that nobody awaits have come since it last ran.
    acknowledged: bool,
    /// It will be back within a moment for more of those.
    lingering: bool,
}

impl Engine {
    fn lock(&self) -> MutexGuard<'_, Inner> {
        // The state is as the codec left it, which a caller's panic doesn't change.
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Acts on the state, and sets going whatever follows from that.
    #[inline]
    pub(crate) fn with<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        self.act(false, action)
    }

    /// As [`with`](Self::with), for an acknowledgement that can wait a moment for company.
    #[inline]
    pub(crate) fn with_no_hurry<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        self.act(true, action)
    }

    #[inline]
    fn act<T>(&self, can_wait: bool, action: impl FnOnce(&mut State) -> T) -> T {
        let mut inner = self.lock();
        let Inner { state, driver } = &mut *inner;
        let result = action(state);
        state.dispatch();
        driver.acknowledged |= can_wait;
        let waker = driver.waker.take_if(|_| {
            let sooner = |deadline| driver.timer.is_none_or(|timer| deadline < timer);
            let has_output = !driver.stuck && !state.desk.client.output().is_empty();
            has_output
                || state.closing.is_some()
                || !(can_wait && driver.lingering) && state.deadline().is_some_and(sooner)
        });
        drop(inner);
        waker.into_iter().for_each(Waker::wake);
        result
    }

    /// Acts on the state in a way that leaves the driver nothing to do but perhaps write.
    #[inline]
    pub(crate) fn take<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        let mut inner = self.lock();
        let Inner { state, driver } = &mut *inner;
        let result = action(state);
        let waker =
            driver.waker.take_if(|_| !driver.stuck && !state.desk.client.output().is_empty());
        drop(inner);
        waker.into_iter().for_each(Waker::wake);
        result
    }

    /// Runs `closing`, and fails if acknowledgements were lost meanwhile.
    pub(crate) async fn watch_acknowledgements(
        &self,
        closing: impl Future<Output = Result>,
    ) -> Result {
        let before = self.with(|state| state.doubts);
        closing.await?;
        match self.with(|state| state.doubts) == before {
            true => Ok(()),
            false => Err(Error::InDoubt(Box::new(Error::Connection(ConnectionError::Lost)))),
        }
    }
}

/// What a waiter is told. Its sender goes without a word only if the state itself has.
pub(crate) async fn outcome<T>(receiver: oneshot::Receiver<Result<T>>) -> Result<T> {
    receiver.await.unwrap_or(Err(Error::Closed))
}
