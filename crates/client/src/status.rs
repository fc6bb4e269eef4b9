//! What becomes of a connection, for its owner and for `tracing`.

use std::{
    collections::HashMap,
    pin::Pin,
    task::{Context, Poll},
    time::{Duration, Instant},
};

use artemis_core_codec::{
    SimpleString,
    channel::client::{ConnectionError, Endpoint, Session},
};
use futures_core::Stream;
use tokio::sync::mpsc;

use crate::Error;

/// A moment's wait for credit is usual. This long means that the address is full.
const BLOCKED_AFTER: Duration = Duration::from_secs(1);
const MAX_UNREAD: usize = 1024;

/// A change in a connection's state.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Status {
    /// It is connected to this broker. Producers and consumers carry on.
    Connected(Endpoint),
    /// It was lost, and the client is reconnecting. Calls wait meanwhile.
    Interrupted(ConnectionError),
    /// The broker has withheld credit for this address for a second.
    Blocked(String),
    /// That is over.
    Unblocked(String),
    /// The last: it was closed, or has failed for good with this error.
    Closed(Option<Error>),
}

/// A stream of [`Status`], from [`Connection::status`](crate::Connection::status). It starts with
/// the present one. While 1,024 are unread, it misses further ones.
#[derive(Debug)]
pub struct StatusStream(mpsc::Receiver<Status>);

impl StatusStream {
    /// The next change, or `None` after the last.
    pub async fn next(&mut self) -> Option<Status> {
        self.0.recv().await
    }
}

impl Stream for StatusStream {
    type Item = Status;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Status>> {
        self.0.poll_recv(cx)
    }
}

#[derive(Default)]
pub(crate) struct Reporter {
    present: Option<Status>,
    listeners: Vec<mpsc::Sender<Status>>,
    /// When to report each block, or `None` once that is done.
    blocks: HashMap<(Session, SimpleString), Option<Instant>>,
    next_check: Option<Instant>,
}

impl Reporter {
    pub(crate) fn listen(&mut self) -> StatusStream {
        let (sender, receiver) = mpsc::channel(MAX_UNREAD);
        self.present.iter().for_each(|present| drop(sender.try_send(present.clone())));
        self.listeners.retain(|listener| !listener.is_closed());
        if !matches!(self.present, Some(Status::Closed(_))) {
            self.listeners.push(sender);
        }
        StatusStream(receiver)
    }

    pub(crate) fn report(&mut self, status: Status) {
        match &status {
            Status::Connected(broker) => tracing::info!(%broker, "connected"),
            Status::Interrupted(error) => tracing::warn!(%error, "reconnecting"),
            Status::Blocked(address) => tracing::warn!(?address, "the broker withholds credit"),
            Status::Unblocked(address) => tracing::info!(?address, "no longer blocked"),
            Status::Closed(None) => tracing::debug!("closed"),
            Status::Closed(Some(error)) => tracing::error!(%error, "the connection has failed"),
        }
        self.listeners.iter().for_each(|listener| drop(listener.try_send(status.clone())));
        match status {
            Status::Blocked(_) | Status::Unblocked(_) => return,
            Status::Closed(_) => self.listeners.clear(),
            Status::Connected(_) | Status::Interrupted(_) => {}
        }
        self.present = Some(status);
    }

    pub(crate) fn handle_blocked(&mut self, session: Session, address: SimpleString) {
        let due = Instant::now() + BLOCKED_AFTER;
        self.blocks.insert((session, address), Some(due));
        self.next_check.get_or_insert(due);
    }

    pub(crate) fn handle_unblocked(&mut self, session: Session, address: SimpleString) {
        if let Some(((_, address), None)) = self.blocks.remove_entry(&(session, address)) {
            self.report(Status::Unblocked(address.to_string_lossy()));
        }
    }

    pub(crate) fn forget(&mut self, session: Session) {
        let ended: Vec<_> =
            self.blocks.keys().filter(|(other, _)| *other == session).cloned().collect();
        ended.into_iter().for_each(|(session, address)| self.handle_unblocked(session, address));
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.next_check
    }

    pub(crate) fn handle_timeout(&mut self, now: Instant) {
        if self.next_check.is_none_or(|check| now < check) {
            return;
        }
        let mut lasting = Vec::new();
        for ((_, address), due) in &mut self.blocks {
            lasting.extend(due.take_if(|due| *due <= now).map(|_| address.to_string_lossy()));
        }
        self.next_check = self.blocks.values().flatten().min().copied();
        lasting.into_iter().for_each(|address| self.report(Status::Blocked(address)));
    }
}
