//! A body that is sent as it is read.

use std::{
    future::poll_fn,
    sync::Arc,
    task::Poll,
    time::{Duration, Instant, SystemTime},
};

use artemis_core_codec::{
    channel::client::{self, Readiness},
    large::Splitter,
    types::RoutingType,
};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    sync::oneshot::{self, error::TryRecvError},
    time::timeout,
};

use super::Lane;
use crate::{
    Error, Message, Result,
    engine::{State, outcome},
};

/// Dropping it before the last chunk has been written leaves nothing at the broker.
pub(super) struct Upload {
    pub(super) lane: Arc<Lane>,
    pub(super) max_wait: Option<Duration>,
}

impl Upload {
    pub(super) async fn run(
        self,
        head: &Message,
        routing: Option<RoutingType>,
        mut body: impl AsyncRead + Unpin,
    ) -> Result {
        let id = self.lane.id;
        let (sender, mut settled) = oneshot::channel();
        let mut sender = Some(sender);
        self.when_not_busy(|state| {
            let message = state.desk.stamper.stamp(head, routing, SystemTime::now())?;
            let request = state.desk.client.start_upload(id, &message.headers, Instant::now())?;
            state
                .outboxes
                .get_mut(&id)
                .zip(sender.take())
                .into_iter()
                .for_each(|(it, sender)| it.expect(request, sender));
            Ok(())
        })
        .await?;

        let level = self.lane.session.engine.settings.compression;
        let mut splitter = level.into_iter().fold(Splitter::default(), Splitter::with_compression);
        let mut buffer = Vec::with_capacity(Splitter::DEFAULT_CHUNK_SIZE.get());
        let mut at_end = false;
        while !at_end {
            buffer.clear();
            let mut piece = (&mut body).take(Splitter::DEFAULT_CHUNK_SIZE.get() as u64);
            let read =
                piece.read_to_end(&mut buffer).await.map_err(|error| Error::Io(error.into()))?;
            at_end = read < Splitter::DEFAULT_CHUNK_SIZE.get();
            let mut unsent = &buffer[..];
            while let Some(chunk) = splitter.next_chunk(&mut unsent, at_end) {
                self.when_not_busy(|state| match settled.try_recv() {
                    Err(TryRecvError::Empty) => {
                        Ok(state.desk.client.send_chunk(id, chunk, Instant::now())?)
                    }
                    ended => ended.unwrap_or(Ok(())).and(Err(Error::Closed)),
                })
                .await?;
            }
        }
        // The last chunk may still lack credit.
        if let Err(error @ Error::TimedOut(_)) = self.when_not_busy(|_| Ok(())).await
            && self.cancel()
        {
            return outcome(settled)
                .await
                .map_err(|other| if matches!(other, Error::Closed) { error } else { other });
        }
        outcome(settled).await
    }

    async fn when_not_busy(&self, mut action: impl FnMut(&mut State) -> Result) -> Result {
        let waiting = poll_fn(|cx| {
            self.lane.session.engine.with(|state| {
                match state.desk.client.poll_ready(self.lane.id) {
                    Ok(Readiness::Busy) => {
                        state
                            .outboxes
                            .get_mut(&self.lane.id)
                            .into_iter()
                            .for_each(|it| it.waker = Some(cx.waker().clone()));
                        Poll::Pending
                    }
                    Ok(_) => Poll::Ready(action(state)),
                    Err(error) => {
                        Poll::Ready(state.check_open().and(Err(client::Error::into(error))))
                    }
                }
            })
        });
        let timed_out = Err(Error::TimedOut("credit or a connection to send with"));
        timeout(self.max_wait.unwrap_or(Duration::MAX), waiting).await.unwrap_or(timed_out)
    }

    fn cancel(&self) -> bool {
        self.lane
            .session
            .engine
            .with(|state| state.desk.client.cancel(self.lane.id, Instant::now()).is_ok())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.cancel();
    }
}
