//! The codec's client, and who is waiting for what from it.

use std::{
    collections::hash_map::Entry,
    task::Waker,
    time::{Duration, Instant},
};

use artemis_core_codec::channel::client::{
    self, Client, ConnectionError, Consumer, Event, Producer, Reply, RequestId, Session,
};
use foldhash::{HashMap, HashSet};
use tokio::sync::oneshot;

use super::outbox::{Desk, Outbox, Outcome};
use crate::{Error, Result, Status, status::Reporter};

pub(crate) type Answer = oneshot::Receiver<Result<Reply>>;

/// Those who wait for a session to open, and then to close.
#[derive(Default)]
pub(crate) struct SessionWatch {
    pub(crate) waiters: Vec<Outcome>,
    /// Nobody wants it any more, but it has yet to open.
    abandoned: bool,
    /// What its transaction has lost, other than through a producer that is still open.
    pub(crate) failure: Option<Error>,
    producers: HashSet<Producer>,
}

#[derive(Default)]
pub(crate) struct ConsumerWatch {
    pub(crate) opened: Option<Outcome>,
    pub(crate) waker: Option<Waker>,
    pub(crate) ended: Option<Result>,
}

/// What the driver has to act on.
#[derive(Default)]
pub(crate) struct News {
    pub(crate) established: bool,
    pub(crate) topology: bool,
    pub(crate) interrupted: Option<ConnectionError>,
    /// Why the latest session to fail did.
    pub(crate) session_failure: Option<Error>,
}

pub(crate) struct State {
    pub(crate) desk: Desk,
    pub(crate) sessions: HashMap<Session, SessionWatch>,
    pub(crate) outboxes: HashMap<Producer, Outbox>,
    pub(crate) consumers: HashMap<Consumer, ConsumerWatch>,
    /// Merged acknowledgements share an id.
    calls: HashMap<RequestId, Vec<oneshot::Sender<Result<Reply>>>>,
    pub(crate) reporter: Reporter,
    pub(crate) news: News,
    /// How often the connection has been lost.
    pub(crate) cuts: u64,
    /// How often acknowledgements that nobody awaited may have been lost.
    pub(crate) doubts: u64,
    /// When to stop waiting for what is unsettled, once the connection is being closed.
    pub(crate) closing: Option<Instant>,
    /// Why the client gave up. It explains more than the last connection's error.
    pub(crate) failure: Option<Error>,
}

impl State {
    pub(crate) fn new(client: Client) -> Self {
        Self {
            desk: Desk::new(client),
            sessions: HashMap::default(),
            outboxes: HashMap::default(),
            consumers: HashMap::default(),
            calls: HashMap::default(),
            reporter: Reporter::default(),
            news: News::default(),
            cuts: 0,
            doubts: 0,
            closing: None,
            failure: None,
        }
    }

    #[inline]
    pub(crate) fn check_open(&self) -> Result {
        match (&self.failure, self.closing) {
            (Some(error), _) => Err(error.clone()),
            (None, Some(_)) => Err(Error::Closed),
            (None, None) => Ok(()),
        }
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        [self.desk.client.poll_timeout(), self.reporter.deadline(), self.closing]
            .into_iter()
            .flatten()
            .min()
    }

    pub(crate) fn begin_closing(&mut self, max_wait: Duration) {
        self.closing
            .get_or_insert(Instant::now() + max_wait.min(Duration::from_secs(u32::MAX.into())));
    }

    pub(crate) fn handle_timeout(&mut self, now: Instant) {
        self.desk.client.handle_timeout(now);
        self.reporter.handle_timeout(now);
        self.continue_closing(now);
    }

    /// Closes the sessions once every send has its outcome, and gives up if that takes too long.
    fn continue_closing(&mut self, now: Instant) {
        let Some(deadline) = self.closing else { return };
        if deadline <= now {
            self.give_up(Error::TimedOut("what was unsettled as the connection closed"));
        } else if self.outboxes.values().all(Outbox::is_idle) {
            let sessions: Vec<_> = self.sessions.keys().copied().collect();
            sessions.into_iter().for_each(|session| self.close_session(session));
            self.dispatch();
        }
    }

    /// Ends the connection for good, and fails all that is pending.
    pub(crate) fn give_up(&mut self, error: Error) {
        self.failure.get_or_insert(error);
        self.desk.client.abandon();
        self.dispatch();
    }

    pub(crate) fn expect(&mut self, id: RequestId) -> Answer {
        let (sender, receiver) = oneshot::channel();
        self.calls.entry(id).or_default().push(sender);
        receiver
    }

    pub(crate) fn close_session(&mut self, session: Session) {
        let closed = self.desk.client.close_session(session, Instant::now());
        if let Some(watch) = self.sessions.get_mut(&session) {
            watch.abandoned = closed == Err(client::Error::NotReady);
        }
    }

    pub(crate) fn add_outbox(&mut self, producer: Producer, outbox: Outbox) {
        if let Some(watch) = self.sessions.get_mut(&outbox.session()) {
            watch.producers.insert(producer);
        }
        self.outboxes.insert(producer, outbox);
    }

    /// Closes a producer that has no handle left, once its last send has an outcome.
    pub(crate) fn release(&mut self, producer: Producer) {
        self.outboxes.get_mut(&producer).into_iter().for_each(|outbox| outbox.released = true);
        self.remove_if_done(producer);
    }

    fn remove_if_done(&mut self, producer: Producer) {
        let Entry::Occupied(entry) = self.outboxes.entry(producer) else { return };
        if !entry.get().released || !entry.get().is_idle() {
            return;
        }
        let mut outbox = entry.remove();
        // This fails only if its session has gone first.
        drop(self.desk.client.close_producer(producer, Instant::now()));
        if let Some(watch) = self.sessions.get_mut(&outbox.session()) {
            watch.failure = watch.failure.take().or(outbox.failure.take());
            watch.producers.remove(&producer);
        }
    }

    pub(crate) fn each_outbox(
        &mut self,
        session: Session,
        mut visit: impl FnMut(&mut Outbox, &mut Desk),
    ) {
        for producer in self.sessions.get(&session).into_iter().flat_map(|it| &it.producers) {
            self.outboxes.get_mut(producer).into_iter().for_each(|it| visit(it, &mut self.desk));
        }
    }

    /// Tells everyone what the codec has for them.
    #[inline]
    pub(crate) fn dispatch(&mut self) {
        while let Some(event) = self.desk.client.poll_event() {
            self.handle_event(event);
        }
    }

    #[inline]
    fn handle_event(&mut self, event: Event) {
        let desk = &mut self.desk;
        match event {
            Event::Settled { id, producer, result } => {
                if let Some(outbox) = self.outboxes.get_mut(&producer) {
                    outbox.handle_settled(desk, id, result);
                    if outbox.released {
                        self.remove_if_done(producer);
                    }
                }
            }
            Event::Ready(producer) => {
                self.outboxes.get_mut(&producer).into_iter().for_each(|it| it.pump(desk))
            }
            Event::Replied { id, result } => self.handle_reply(id, result),
            Event::Readable(consumer) => {
                let watch = self.consumers.get_mut(&consumer);
                watch.and_then(|watch| watch.waker.take()).into_iter().for_each(Waker::wake);
            }
            Event::Blocked(session, address) => self.reporter.handle_blocked(session, address),
            Event::Unblocked(session, address) => self.reporter.handle_unblocked(session, address),
            Event::ConsumerOpened(consumer) => self.handle_consumer(consumer, None),
            Event::ConsumerClosed { consumer, result } => {
                let result = result.map_err(|error| self.explain(error));
                self.handle_consumer(consumer, Some(result));
            }
            Event::SessionOpened(session) => {
                self.news.established = true;
                let watch = self.sessions.entry(session).or_default();
                watch.waiters.drain(..).for_each(|waiter| drop(waiter.send(Ok(()))));
                if watch.abandoned {
                    self.close_session(session);
                }
            }
            Event::SessionClosed { session, result } => {
                let result = result.map_err(|error| self.explain(error));
                let SessionWatch { waiters, producers, .. } =
                    self.sessions.remove(&session).unwrap_or_default();
                let error = result.as_ref().err().unwrap_or(&Error::Closed);
                for producer in producers {
                    let Entry::Occupied(mut entry) = self.outboxes.entry(producer) else {
                        continue;
                    };
                    entry.get_mut().fail_queued(&mut self.desk, error);
                    if entry.get().released {
                        entry.remove();
                    }
                }
                self.reporter.forget(session);
                self.news.session_failure = result.clone().err();
                waiters.into_iter().for_each(|waiter| drop(waiter.send(result.clone())));
            }
            Event::Resumed { .. } => self.news.established = true,
            Event::TopologyChanged => self.news.topology = true,
            Event::Interrupted(error) => {
                self.cuts += 1;
                self.reporter.report(Status::Interrupted(error.clone()));
                self.news.interrupted = Some(error);
            }
            Event::Failed(error) => {
                self.failure = self.failure.take().or(Some(Error::Connection(error)))
            }
            _ => {}
        }
    }

    fn explain(&self, error: client::Error) -> Error {
        match (error, &self.failure) {
            (client::Error::Connection(_), Some(failure)) => failure.clone(),
            (error, _) => error.into(),
        }
    }

    fn handle_reply(&mut self, id: RequestId, result: Result<Reply, client::Error>) {
        if let Some(waiters) = self.calls.remove(&id) {
            let result = result.map_err(|error| self.explain(error));
            return waiters.into_iter().for_each(|waiter| drop(waiter.send(result.clone())));
        }
        match (self.desk.commits.remove(&id).and_then(|it| self.outboxes.get_mut(&it)), result) {
            (Some(outbox), result) => outbox.handle_committed(&mut self.desk, id, result.map(drop)),
            (None, Err(error)) => {
                tracing::debug!(%error, "a request that nobody awaits has failed");
                self.doubts += u64::from(error.is_in_doubt() || error == client::Error::NotHeld);
            }
            (None, Ok(_)) => {}
        }
    }

    fn handle_consumer(&mut self, consumer: Consumer, ended: Option<Result>) {
        let Some(watch) = self.consumers.get_mut(&consumer) else { return };
        if let Some(opened) = watch.opened.take() {
            drop(opened.send(ended.clone().unwrap_or(Ok(()))));
        }
        watch.ended = ended;
        watch.waker.take().into_iter().for_each(Waker::wake);
    }
}
