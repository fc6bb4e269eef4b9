//! What a consumer and its deliveries share.

use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Instant,
};

use artemis_core_codec::{
    channel::client::{self, Event},
    packet::ForceDelivery,
};

use super::download::Download;
use crate::{Error, Result, engine::Session};

pub(super) struct Inbox {
    pub(super) session: Arc<Session>,
    pub(super) id: client::Consumer,
    /// The body that is too large for memory and is being read, if there is one.
    streamed: Mutex<Option<Download>>,
    /// Changed only under the engine's lock.
    voids: AtomicU64,
}

impl Inbox {
    pub(super) fn new(session: Arc<Session>, id: client::Consumer) -> Self {
        Self { session, id, streamed: Mutex::default(), voids: AtomicU64::new(0) }
    }

    /// How often the consumer's deliveries have gone back to their queue.
    #[inline]
    pub(super) fn voids(&self) -> u64 {
        self.voids.load(Relaxed)
    }

    pub(super) fn streamed(&self) -> MutexGuard<'_, Option<Download>> {
        self.streamed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The consumer's next event and the number of lost connections so far, or `None` once it has
    /// been closed.
    #[inline]
    pub(super) fn poll_event(&self, cx: &mut Context<'_>) -> Poll<Result<Option<(Event, u64)>>> {
        self.session.engine.take(|state| {
            let received = state.desk.client.receive(self.id);
            if let Ok(Some(event)) = received {
                if let Event::Voided(_) = event {
                    self.voids.fetch_add(1, Relaxed);
                }
                return Poll::Ready(Ok(Some((event, state.cuts))));
            }
            let Some(watch) = state.consumers.get_mut(&self.id) else {
                return Poll::Ready(Ok(None));
            };
            match &watch.ended {
                Some(ended) => Poll::Ready(ended.clone().map(|()| None)),
                None => {
                    watch.waker = Some(cx.waker().clone());
                    Poll::Pending
                }
            }
        })
    }

    /// Asks for a marker behind whatever the broker can deliver now.
    pub(super) fn request_marker(&self) -> Result {
        let request = ForceDelivery::new(self.id.id(), 0);
        self.session
            .engine
            .with(|state| state.desk.client.one_way(self.session.id, request).map_err(Error::from))
    }

    /// Gives back all that is unacknowledged.
    pub(super) fn close(&self, with_session: bool) {
        self.session.engine.with(|state| {
            let waker = state.consumers.remove(&self.id).and_then(|watch| watch.waker);
            waker.into_iter().for_each(std::task::Waker::wake);
            if with_session {
                state.close_session(self.session.id);
            } else {
                // This fails only if it has ended already.
                drop(state.desk.client.close_consumer(self.id, Instant::now()));
            }
        });
    }
}
