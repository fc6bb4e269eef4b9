//! Consumers.

mod delivery;
mod download;
mod inbox;
mod options;
mod reader;
mod selector;
mod subscription;

use std::{
    fmt,
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Instant,
};

use artemis_core_codec::{
    channel::client::Event,
    packet::{QueueQuery, Rollback},
};
pub use delivery::Delivery;
use futures_core::Stream;
pub use options::ConsumerOptions;
pub(crate) use options::query;
pub use reader::BodyReader;
pub(crate) use subscription::unsubscribe;
use tokio::{sync::oneshot, task::coop};

use self::{download::Download, inbox::Inbox, options::Source};
use crate::{
    Destination, Error, Message, Result,
    engine::{ConsumerWatch, Session, outcome},
    temporary::TemporaryQueue,
};

/// A stream of deliveries. The broker sends at most a window of them ahead.
///
/// It carries on through lost connections. It ends when it or its connection is closed, and after
/// an error. Dropping it gives back every message that isn't acknowledged.
pub struct Consumer {
    inbox: Arc<Inbox>,
    /// A plain subscription's queue.
    temporary: Option<TemporaryQueue>,
    /// A large body and what has come of it, with the connection's count of cuts.
    assembling: Option<(Download, Vec<u8>, u64)>,
    browsing: Option<Browsing>,
    streaming: bool,
    ended: bool,
}

/// A browser is at the end once a marker comes with nothing ahead of it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Browsing {
    Reading,
    Asked,
    AskedAndRead,
}

impl Consumer {
    pub(crate) async fn open(
        session: Arc<Session>,
        source: Destination,
        options: &ConsumerOptions,
    ) -> Result<Self> {
        let source = options.prepare(&session, &source).await?;
        Self::of(session, source).await
    }

    async fn of(session: Arc<Session>, source: Source) -> Result<Self> {
        let Source { queue, settings, temporary } = source;
        let browsing = settings.browse_only.then_some(Browsing::Reading);
        let (sender, opened) = oneshot::channel();
        let id = session.engine.with(|state| -> Result<_> {
            state.check_open()?;
            let id =
                state.desk.client.create_consumer(session.id, queue, settings, Instant::now())?;
            state
                .consumers
                .insert(id, ConsumerWatch { opened: Some(sender), ..ConsumerWatch::default() });
            Ok(id)
        })?;
        let inbox = Arc::new(Inbox::new(session, id));
        let consumer =
            Self { inbox, temporary, assembling: None, browsing, streaming: false, ended: false };
        outcome(opened).await.map(|()| consumer)
    }

    /// The next delivery, as [`Stream`] gives it. Safe to cancel.
    #[inline]
    pub async fn next(&mut self) -> Option<Result<Delivery>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await
    }

    /// Gives back every delivery that isn't acknowledged. They come again, with their counts
    /// raised, until the broker moves them to its dead-letter queue.
    ///
    /// # Errors
    /// If this is a transaction's consumer: roll that back instead.
    pub async fn recover(&self) -> Result {
        if self.inbox.session.is_transacted() {
            return Err(Error::Invalid("a transaction's consumer recovers by a rollback".into()));
        }
        self.inbox.session.call(Rollback::new()).await.map(drop)
    }

    /// As dropping it, but waits until the broker has the acknowledgements and the other messages.
    pub async fn close(self) -> Result {
        let session = self.inbox.session.clone();
        session
            .engine
            .watch_acknowledgements(async {
                drop(self);
                match session.is_transacted() {
                    // Its answer comes after the close's.
                    true => session.call(QueueQuery::new("?".into())).await.map(drop),
                    false => session.close().await,
                }
            })
            .await
    }

    #[inline]
    fn poll_delivery(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Delivery>>> {
        if std::mem::take(&mut self.streaming) {
            *self.inbox.streamed() = None;
        }
        loop {
            let polled = self.inbox.poll_event(cx)?;
            if polled.is_pending() && self.browsing == Some(Browsing::Reading) {
                self.browsing = Some(Browsing::Asked);
                self.inbox.request_marker()?;
            }
            let Some((event, cuts)) = ready!(polled) else { return Poll::Ready(Ok(None)) };
            self.browsing = match (self.browsing, &event) {
                (Some(Browsing::Asked), Event::Marker(..)) if self.assembling.is_none() => {
                    return Poll::Ready(Ok(None));
                }
                (Some(_), Event::Marker(..)) => Some(Browsing::Reading),
                (Some(_), Event::Voided(_)) => {
                    let lost = artemis_core_codec::channel::client::ConnectionError::Lost;
                    return Poll::Ready(Err(Error::Connection(lost)));
                }
                (Some(Browsing::Asked), _) => Some(Browsing::AskedAndRead),
                (other, _) => other,
            };
            if let Some(delivery) = self.handle_event(event, cuts) {
                return Poll::Ready(Ok(Some(delivery)));
            }
        }
    }

    #[inline]
    fn handle_event(&mut self, event: Event, cuts: u64) -> Option<Delivery> {
        let limit = self.inbox.session.engine.settings.max_message_size;
        let download = match event {
            Event::Message(_, it) if it.message.headers.is_compressed() == Ok(true) => {
                Download::of_compressed(it)
            }
            Event::Message(_, it) => {
                let message = Message::received(it.message.headers, Ok(it.message.body.0));
                return Some(Delivery::new(message, it.delivery_count, self.inbox.clone(), cuts));
            }
            Event::LargeMessage(_, start) => Download::new(start),
            Event::Chunk(_, chunk) => {
                self.assembling.as_mut()?.0.push(chunk);
                return self.assemble();
            }
            Event::Voided(_) => return self.assembling.take().and(None),
            _ => return None,
        };
        if download.size().is_some_and(|size| size <= limit as u64) {
            self.assembling = Some((download, Vec::new(), cuts));
            return self.assemble();
        }
        let message = download.message(Err(Error::TooLarge { limit }));
        let delivery = Delivery::new(message, download.delivery_count(), self.inbox.clone(), cuts);
        (*self.inbox.streamed(), self.streaming) = (Some(download), true);
        Some(delivery)
    }

    /// A body that is corrupt makes a delivery too, so that it can be acknowledged or given back.
    fn assemble(&mut self) -> Option<Delivery> {
        let (download, body, _) = self.assembling.as_mut()?;
        let size = download.size().unwrap_or(0) as usize;
        let result = loop {
            match download.read(body) {
                Ok(true) => make_room(body, size),
                Ok(false) if download.is_complete() => break Ok(()),
                Ok(false) => return None,
                Err(error) => break Err(error),
            }
        };
        let (download, body, cuts) = self.assembling.take()?;
        let message = download.message(result.map(|()| body.into()));
        Some(Delivery::new(message, download.delivery_count(), self.inbox.clone(), cuts))
    }
}

/// Grows a body in few steps to exactly the `size` that it claims, but only as its bytes come.
fn make_room(body: &mut Vec<u8>, size: usize) {
    if body.capacity() < size.min(body.len().saturating_mul(2)) {
        body.reserve_exact(size.min(body.len().saturating_mul(16)) - body.len());
    }
}

impl Stream for Consumer {
    type Item = Result<Delivery>;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.ended {
            return Poll::Ready(None);
        }
        // A full window must not keep the connection's task from its turn.
        let turn = ready!(coop::poll_proceed(cx));
        let next = ready!(self.poll_delivery(cx)).transpose();
        turn.made_progress();
        self.ended = !matches!(next, Some(Ok(_)));
        Poll::Ready(next)
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        // A queue can be deleted only without consumers, and only through an open session.
        if let Some(queue) = self.temporary.take() {
            self.inbox.close(false);
            drop(queue);
        }
        self.inbox.close(!self.inbox.session.is_transacted());
    }
}

impl fmt::Debug for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").field("ended", &self.ended).finish_non_exhaustive()
    }
}
