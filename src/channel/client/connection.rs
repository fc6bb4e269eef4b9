//! The client's methods for bytes, time, and the end of a connection.

use core::mem;
use std::time::Instant;

use bytes::Buf;

use super::{Client, ConnectionError, Error, Event, Phase, control::Control, session::State};
use crate::{ChannelId, Frame, Framer, channel::ConfirmationWindow};

/// Driving.
impl Client {
    /// The bytes to write to the broker. Report each write to [`handle_written`](Self::handle_written).
    #[inline]
    pub fn output(&self) -> &[u8] {
        &self.link.output
    }

    /// The first `count` bytes of the [output](Self::output) have been written.
    #[inline]
    pub fn handle_written(&mut self, count: usize) {
        // A failure may have emptied the output while the write was under way.
        self.link.output.advance(count.min(self.link.output.len()));
    }

    /// Takes bytes from the broker, however they were split or joined.
    pub fn handle_input(&mut self, bytes: &[u8], now: Instant) {
        self.link.now = now;
        let Phase::Connected(control) = &mut self.phase else { return };
        control.keepalive.handle_activity(now);

        // Whole frames are read where they lie, unless part of one is left from last time.
        let mut kept = mem::take(&mut self.partial_frame);
        let result = if kept.is_empty() {
            self.handle_frames(bytes).map(|rest| kept.extend_from_slice(rest))
        } else {
            kept.extend_from_slice(bytes);
            let rest = self.handle_frames(&kept).map(<[u8]>::len);
            rest.map(|rest| kept.advance(kept.len() - rest))
        };
        match result {
            Ok(()) => self.partial_frame = kept,
            Err(error) => self.disconnect(error),
        }
    }

    /// The socket has closed or failed.
    pub fn handle_disconnect(&mut self, now: Instant) {
        self.link.now = now;
        if let Phase::Connected(_) = self.phase {
            self.disconnect(ConnectionError::Lost);
        }
    }

    /// The next thing that happened. Drain these after each input, or they pile up.
    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        self.link.events.pop_front()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next. Any other call can change it.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let keepalive = match &self.phase {
            Phase::Connected(control) => control.keepalive.poll_timeout(),
            _ => None,
        };
        let sessions = self.sessions.values().map(|session| session.poll_timeout());
        sessions.chain([keepalive, self.reply_deadline()]).flatten().min()
    }

    /// Pings, and acts on the deadlines that have passed. Calling it early does no harm.
    ///
    /// Pass in any input that is waiting first, since it may hold the reply that is overdue.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.link.now = now;
        for session in self.sessions.values_mut() {
            session.handle_timeout(&mut self.link);
        }
        let result = self.check_broker();
        self.link.check(result);
        self.act_on_fault();
    }

    /// Starts over on a new socket, after [`Event::Interrupted`]. For each session that was kept,
    /// [`Event::Resumed`] or [`Event::SessionClosed`] follows.
    ///
    /// - Before Artemis 2.57, a session that the broker still has is **reattached**, and everything
    ///   carries on.
    /// - Later releases never reattach, so the session is **recreated**. Once the old one has
    ///   closed, the unsettled messages are sent again, and their duplicate-detection ids keep the
    ///   broker from taking them twice. Consumers, open calls and an upload that had begun fail with
    ///   [`Error::SessionLost`]. A transacted session is not kept.
    /// - Otherwise the session closes with that error.
    ///
    /// # Errors
    /// If the client has failed for good, or is still connected.
    pub fn reconnect(&mut self, now: Instant) -> Result<(), Error> {
        self.check_alive()?;
        let Phase::Interrupted(_) = self.phase else { return Err(Error::NotReady) };
        self.link.now = now;
        self.connect();
        Ok(())
    }

    /// Gives up, connected or not. Everything pending fails, and [`Event::Failed`] comes last.
    pub fn abandon(&mut self) {
        match &self.phase {
            Phase::Connected(_) => self.fail(ConnectionError::Lost),
            Phase::Interrupted(error) => self.fail(error.clone()),
            Phase::Failed(_) => {}
        }
    }

    pub(super) fn connect(&mut self) {
        self.framer = Framer::new().with_max_frame_size(self.link.settings.max_frame_size);
        self.phase = Phase::Connected(Control::start(&mut self.link, &self.sessions));
        self.handle_timeout(self.link.now);
    }

    /// Returns what is left after the last whole frame.
    fn handle_frames<'a>(&mut self, mut bytes: &'a [u8]) -> Result<&'a [u8], ConnectionError> {
        while let Some(frame) = self.framer.split(&mut bytes)? {
            self.handle_frame(frame)?;
            self.link.fault.take().map_or(Ok(()), Err)?;
        }
        Ok(bytes)
    }

    #[inline]
    fn handle_frame(&mut self, frame: Frame<&[u8]>) -> Result<(), ConnectionError> {
        let channel = frame.channel();
        if let Some(session) = self.sessions.get_mut(&channel) {
            session.handle_frame(&mut self.link, frame)?;
            if session.state == State::Ended {
                self.sessions.remove(&channel);
            }
        } else if let ChannelId::PING | ChannelId::CONTROL = channel
            && let Phase::Connected(control) = &mut self.phase
        {
            control.handle_frame(&mut self.link, &mut self.sessions, frame)?;
        }
        Ok(())
    }

    fn reply_deadline(&self) -> Option<Instant> {
        let Phase::Connected(control) = &self.phase else { return None };
        let sessions = self.sessions.values().filter_map(|session| session.due_since());
        sessions.chain(control.due_since()).min()?.checked_add(self.link.settings.reply_timeout)
    }

    fn check_broker(&mut self) -> Result<(), ConnectionError> {
        if self.reply_deadline().is_some_and(|deadline| deadline <= self.link.now) {
            return Err(ConnectionError::NoReply(self.link.settings.reply_timeout));
        }
        if let Phase::Connected(control) = &mut self.phase
            && let Some(ping) = control.keepalive.handle_timeout(self.link.now)?
        {
            self.link.write(ChannelId::PING, &ping);
            for session in self.sessions.values_mut().filter(|session| session.pending.attached) {
                session.pending.confirm(&mut self.link, ConfirmationWindow::flush);
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn act_on_fault(&mut self) {
        if let Some(error) = self.link.fault.take() {
            self.disconnect(error);
        }
    }

    /// Keeps the sessions that another connection could take over, and ends the rest.
    #[cold]
    fn disconnect(&mut self, error: ConnectionError) {
        if error.is_transient() && self.link.fault.is_none() {
            self.sessions.retain(|_, session| {
                let kept = session.detach();
                if !kept {
                    session.end(&mut self.link, Err(error.clone().into()));
                }
                kept
            });
            if !self.sessions.is_empty() {
                return self.enter(Phase::Interrupted(error.clone()), Event::Interrupted(error));
            }
        }
        self.fail(error);
    }

    fn fail(&mut self, error: ConnectionError) {
        for mut session in mem::take(&mut self.sessions).into_values() {
            session.end(&mut self.link, Err(error.clone().into()));
        }
        self.enter(Phase::Failed(error.clone()), Event::Failed(error));
    }

    fn enter(&mut self, phase: Phase, event: Event) {
        self.phase = phase;
        self.partial_frame.clear();
        self.link.output.clear();
        self.link.fault = None;
        self.link.events.push_back(event);
    }
}
