//! What stands behind the handles: the codec's client under one lock, and a task that does its I/O.
//!
//! A handle calls the codec directly, so a message is encoded once, straight into the output, and
//! is decoded only when it is taken.

mod driver;
mod outbox;
mod pacing;
mod session;
mod stamp;
mod state;
mod watermark;

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    task::Waker,
};

pub(crate) use driver::start;
pub(crate) use outbox::{Batch, Outbox, Ticket, Work};
pub(crate) use pacing::Hurry;
pub(crate) use session::Session;
pub(crate) use state::{Answer, ConsumerWatch, State};
use tokio::sync::oneshot;

use self::pacing::Pacing;
use crate::{ConnectionError, Error, Result, Settings};

pub(crate) struct Engine {
    pub(crate) settings: Settings,
    inner: Mutex<Inner>,
}

struct Inner {
    state: State,
    pacing: Pacing,
}

impl Engine {
    fn lock(&self) -> MutexGuard<'_, Inner> {
        // The state is as the codec left it, which a caller's panic doesn't change.
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Acts on the state, and sets going whatever follows from that.
    #[inline]
    pub(crate) fn with<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        self.with_hurry(|state| (action(state), Hurry::Now))
    }

    /// As [`with`](Self::with), for an action that says whether its bytes can wait.
    #[inline]
    pub(crate) fn with_hurry<T>(&self, action: impl FnOnce(&mut State) -> (T, Hurry)) -> T {
        let mut inner = self.lock();
        let Inner { state, pacing } = &mut *inner;
        let before = state.desk.client.output().len();
        let (result, hurry) = action(state);
        state.dispatch();
        let lengths = (before, state.desk.client.output().len());
        let waker = pacing.handle_action(hurry, lengths, || state.deadline());
        // Closing has steps that only the driver takes.
        let waker = waker.or_else(|| pacing.waker.take_if(|_| state.closing.is_some()));
        drop(inner);
        waker.into_iter().for_each(Waker::wake);
        result
    }

    /// Takes from the state, which leaves the driver nothing to do but perhaps write.
    #[inline]
    pub(crate) fn take<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        let mut inner = self.lock();
        let Inner { state, pacing } = &mut *inner;
        let result = action(state);
        let waker = pacing.handle_output(state.desk.client.output().len());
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
