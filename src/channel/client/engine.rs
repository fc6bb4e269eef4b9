//! A client's life across connections, and the way to its sessions.

use core::mem;
use std::{boxed::Box, time::Instant};

use bytes::Buf;

use super::{
    ClientSettings, ClusterTopology, ConnectionError, Error, Event, Producer, Readiness, Session,
    connection::Connection,
    consuming::Consumers,
    link::Link,
    producing::Sending,
    reply_timeout::Progress,
    session::{Context, SessionState},
    sessions::Sessions,
};
use crate::Version;

/// ```text
///   Connected ◀──▶ Interrupted
///       └──▶ Failed ◀──┘
/// ```
enum Phase {
    Connected(Box<Connection>),
    Interrupted(ConnectionError),
    Failed(ConnectionError),
}

pub(super) struct Engine {
    pub(super) link: Link,
    pub(super) sessions: Sessions,
    pub(super) topology: ClusterTopology,
    phase: Phase,
    /// Whether `poll_event` has stopped short to let a ping out.
    yielded: bool,
}

impl Engine {
    pub(super) fn new(settings: ClientSettings, now: Instant) -> Self {
        let mut engine = Self {
            link: Link::new(settings, now),
            phase: Phase::Interrupted(ConnectionError::Lost),
            sessions: Sessions::default(),
            topology: ClusterTopology::default(),
            yielded: false,
        };
        engine.connect();
        engine
    }

    pub(super) fn is_connected(&self) -> bool {
        matches!(self.phase, Phase::Connected(_))
    }

    pub(super) fn version(&self) -> Option<Version> {
        if let Phase::Connected(it) = &self.phase { it.control.version() } else { None }
    }

    #[inline]
    pub(super) fn handle_written(&mut self, count: usize) {
        // A failure may have emptied the output while the write was under way.
        if count >= self.link.output.len() {
            self.link.output.clear();
        } else {
            self.link.output.advance(count);
        }
        if let Phase::Connected(connection) = &mut self.phase {
            connection.progress.handle_written(count, self.link.output.len());
        }
        if let Some(ready) = self.sessions.poll_ready(&mut self.link) {
            self.link.emit(Event::Ready(ready));
        }
    }

    #[inline]
    pub(super) fn poll_event(&mut self) -> Option<Event> {
        let Self { link, sessions, .. } = self;
        if link.events.is_empty() {
            if let Some(ready) = sessions.poll_ready(link) {
                return Some(Event::Ready(ready));
            }
            if sessions.has_news() {
                return self.poll_news();
            }
        }
        link.events.pop()
    }

    fn poll_news(&mut self) -> Option<Event> {
        let Self { link, sessions, .. } = self;
        let ping_is_due = matches!(&self.phase, Phase::Connected(it) if it.ping_is_due(link));
        if !mem::replace(&mut self.yielded, ping_is_due) && ping_is_due {
            return None;
        }
        match sessions.poll_news(link) {
            Some((consumer, news)) => Some(news.into_event(consumer, link)),
            None => link.events.pop(),
        }
    }

    #[inline]
    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        let own =
            if let Phase::Connected(it) = &self.phase { it.deadline(&self.link) } else { None };
        own.into_iter().chain(self.sessions.deadline()).min()
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        self.drive(now, |it, link, sessions, topology| it.handle_timeout(link, sessions, topology));
        if let Phase::Interrupted(_) = self.phase {
            // No reply is awaited now, so this only clears timers.
            drop(self.sessions.handle_timeout(&mut self.link, &Progress::new(now)));
        }
    }

    pub(super) fn reconnect(&mut self, now: Instant) -> Result<(), Error> {
        self.check_alive()?;
        let Phase::Interrupted(_) = self.phase else { return Err(Error::NotReady) };
        self.link.now = now;
        self.connect();
        Ok(())
    }

    pub(super) fn abandon(&mut self) {
        match &self.phase {
            Phase::Connected(_) => self.disconnect(ConnectionError::Lost, false),
            Phase::Interrupted(error) => self.disconnect(error.clone(), false),
            Phase::Failed(_) => {}
        }
    }

    fn connect(&mut self) {
        self.topology.handle_connect();
        match Connection::start(&mut self.link, &self.sessions, &self.topology) {
            Ok(connection) => self.phase = Phase::Connected(Box::new(connection)),
            Err(error) => self.disconnect(error, false),
        }
    }

    #[inline]
    pub(super) fn drive(
        &mut self,
        now: Instant,
        action: impl FnOnce(
            &mut Connection,
            &mut Link,
            &mut Sessions,
            &mut ClusterTopology,
        ) -> Result<(), ConnectionError>,
    ) {
        self.link.now = now;
        if let Phase::Connected(connection) = &mut self.phase
            && let Err(error) =
                action(connection, &mut self.link, &mut self.sessions, &mut self.topology)
        {
            let may_recover = error.is_transient();
            self.disconnect(error, may_recover);
        }
    }

    #[cold]
    fn disconnect(&mut self, error: ConnectionError, may_recover: bool) {
        let (place, mut recovers) = (self.topology.place(), false);
        for channel in self.sessions.channels() {
            self.sessions.with(&mut self.link, channel, |session, link| {
                if may_recover && session.recovers() {
                    recovers = true;
                    session.handle_cut(link, &error, &place);
                } else {
                    session.end(link, Err(error.clone().into()));
                }
            });
        }
        self.link.output.clear();
        self.link.temporary_queues.handle_cut();
        let (phase, event) = match recovers {
            true => (Phase::Interrupted(error.clone()), Event::Interrupted(error)),
            false => (Phase::Failed(error.clone()), Event::Failed(error)),
        };
        self.phase = phase;
        self.link.emit(event);
    }

    #[inline]
    pub(super) fn check_alive(&self) -> Result<(), Error> {
        if let Phase::Failed(error) = &self.phase { Err(error.clone().into()) } else { Ok(()) }
    }

    #[inline]
    pub(super) fn with_session<T>(
        &mut self,
        session: Session,
        now: Instant,
        action: impl FnOnce(&mut SessionState, &mut Link) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.check_alive()?;
        self.link.now = now;
        // Boxed, an error leaves the result small enough for registers.
        let result = self.sessions.with(&mut self.link, session.0, |state, link| {
            state.check_usable().map_err(Box::new)?;
            action(state, link).map_err(Box::new)
        });
        let Some(result) = result else { return Err(Error::Closed) };
        result.map_err(|error| *error)
    }

    #[inline]
    pub(super) fn with_parts<T>(
        &mut self,
        session: Session,
        now: Instant,
        action: impl FnOnce(&mut Context, &mut Sending, &mut Consumers) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.with_session(session, now, |state, link| {
            let (mut cx, sending, consumers) = state.parts(link);
            action(&mut cx, sending, consumers)
        })
    }

    #[inline]
    pub(super) fn when<T>(
        &mut self,
        needed: Readiness,
        Producer(session, id): Producer,
        now: Instant,
        action: impl FnOnce(&mut Context, &mut Sending) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.with_session(session, now, |state, link| {
            let readiness = state.readiness(link, id)?;
            let (mut cx, sending, _) = state.parts(link);
            if readiness == Readiness::Busy {
                sending.watch(id);
            }
            if readiness == needed { action(&mut cx, sending) } else { Err(Error::NotReady) }
        })
    }
}
