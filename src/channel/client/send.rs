//! The client's methods for sending.

use std::time::Instant;

use super::{
    Client, Error, Producer, ProducerSettings, Readiness, RequestId, Session, link::Link,
    session::SessionState,
};
use crate::{
    Storage,
    large::Chunk,
    message::{Headers, Message},
};

/// Sending.
impl Client {
    /// Creates a producer, which is ready at once.
    ///
    /// # Errors
    /// If the session is not open.
    pub fn create_producer(
        &mut self,
        session: Session,
        settings: ProducerSettings,
    ) -> Result<Producer, Error> {
        self.with_session(session, self.link.now, |state, link| {
            Ok(Producer(session, state.producers.create(link, &mut state.pending, settings)?))
        })
    }

    /// What the producer can take now.
    ///
    /// # Errors
    /// If it is closed, or the connection has failed.
    #[inline]
    pub fn readiness(&self, Producer(session, id): Producer) -> Result<Readiness, Error> {
        self.check_alive()?;
        let state = self.sessions.get(&session.0).ok_or(Error::Closed)?;
        state.check_usable()?;
        state.producers.readiness(id, state.has_room(&self.link))
    }

    /// Sends a message in one frame. [`Event::Settled`](super::Event::Settled) follows.
    ///
    /// If the address has no credit, the client holds the message and the producer is busy until
    /// it has gone or failed. Producers for other addresses carry on.
    ///
    /// # Errors
    /// If the producer is not [`Readiness::Ready`], or the message is unfit. Nothing follows then.
    #[inline]
    pub fn send<B: Storage>(
        &mut self,
        producer: Producer,
        message: &Message<B>,
        now: Instant,
    ) -> Result<RequestId, Error> {
        self.with_producer(producer, Readiness::Ready, now, |state, link| {
            state.producers.send(link, &mut state.pending, producer.1, message.borrowed())
        })
    }

    /// Starts a large message, whose body follows through [`send_chunk`](Self::send_chunk).
    ///
    /// A session has one upload at a time, so the producer is busy until those before it have
    /// finished. [`Event::Settled`](super::Event::Settled) follows the last chunk, or ends the
    /// upload early with an error.
    ///
    /// # Errors
    /// As [`send`](Self::send).
    pub fn start_upload<B: Storage>(
        &mut self,
        producer: Producer,
        headers: &Headers<B>,
        now: Instant,
    ) -> Result<RequestId, Error> {
        self.with_producer(producer, Readiness::Ready, now, |state, link| {
            state.producers.start_upload(link, &mut state.pending, producer.1, headers.borrowed())
        })
    }

    /// Sends the next chunk from a [`Splitter`](crate::large::Splitter).
    ///
    /// # Errors
    /// If the producer is not at [`Readiness::WantsChunk`].
    pub fn send_chunk(
        &mut self,
        producer: Producer,
        chunk: Chunk<'_>,
        now: Instant,
    ) -> Result<(), Error> {
        self.with_producer(producer, Readiness::WantsChunk, now, |state, link| {
            state.producers.send_chunk(link, &mut state.pending, producer.1, chunk)
        })
    }

    /// Withdraws the message that the producer holds, or its unfinished upload, if it has either.
    /// That send fails with [`Error::Cancelled`].
    ///
    /// # Errors
    /// If the producer is closed.
    pub fn cancel(&mut self, Producer(session, id): Producer, now: Instant) -> Result<(), Error> {
        self.with_session(session, now, |state, link| {
            state.producers.cancel(link, &mut state.pending, id)
        })
    }

    /// [Cancels](Self::cancel) and closes a producer. What it has sent is still settled.
    ///
    /// # Errors
    /// If it is closed already.
    pub fn close_producer(&mut self, producer: Producer, now: Instant) -> Result<(), Error> {
        self.cancel(producer, now)?;
        self.with_session(producer.0, now, |state, link| {
            state.producers.remove(link, &mut state.pending, producer.1);
            Ok(())
        })
    }

    #[inline]
    fn with_producer<T>(
        &mut self,
        Producer(session, id): Producer,
        needed: Readiness,
        now: Instant,
        action: impl FnOnce(&mut SessionState, &mut Link) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.with_session(session, now, |state, link| {
            if state.producers.readiness(id, state.has_room(link))? != needed {
                return Err(Error::NotReady);
            }
            let result = action(state, link);
            state.producers.advance(link, &mut state.pending);
            result
        })
    }
}

impl SessionState {
    /// A limit of 0 still lets one thing through at a time.
    #[inline]
    fn has_room(&self, link: &Link) -> bool {
        self.pending.attached
            && link.output.len() < link.settings.max_output.max(1)
            && self.pending.awaited < self.settings.max_pending.max(1)
            && self.pending.window.as_ref().is_none_or(|window| !window.is_full())
    }
}
