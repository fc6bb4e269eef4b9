//! A client's sessions, and which of them need attention, so that no call visits them all.

use std::{
    boxed::Box,
    collections::{BTreeMap, BTreeSet},
    time::Instant,
    vec::Vec,
};

use super::{
    ConnectionError, Consumer, Producer, Session, SessionSettings, consuming::News, link::Link,
    reply_timeout::Progress, round_robin::RoundRobin, session::SessionState,
};
use crate::ChannelId;

struct Entry {
    state: SessionState,
    /// No later than the session's deadline. One that comes early is just set again.
    timer: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Sessions {
    entries: BTreeMap<ChannelId, Box<Entry>>,
    opened: i64,
    timers: BTreeSet<(Instant, ChannelId)>,
    with_news: RoundRobin<ChannelId>,
    wanting_room: RoundRobin<ChannelId>,
}

impl Sessions {
    pub(super) fn insert(&mut self, link: &mut Link, settings: &SessionSettings) -> ChannelId {
        let channel = self.next_channel();
        let state = SessionState::new(link, channel, settings);
        self.entries.insert(channel, Box::new(Entry { state, timer: None }));
        channel
    }

    pub(super) fn next_channel(&mut self) -> ChannelId {
        self.opened += 1;
        ChannelId(ChannelId::FIRST_SESSION.0 + self.opened - 1)
    }

    #[inline]
    pub(super) fn get(&self, channel: ChannelId) -> Option<&SessionState> {
        self.entries.get(&channel).map(|entry| &entry.state)
    }

    pub(super) fn channels(&self) -> Vec<ChannelId> {
        self.entries.keys().copied().collect()
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Acts on a session, and then does whatever follows from that.
    #[inline]
    pub(super) fn with<T>(
        &mut self,
        link: &mut Link,
        channel: ChannelId,
        action: impl FnOnce(&mut SessionState, &mut Link) -> T,
    ) -> Option<T> {
        let Entry { state, timer } = &mut **self.entries.get_mut(&channel)?;
        let result = action(state, link);
        state.advance(link);
        if state.has_news() {
            self.with_news.insert(channel);
        }
        if state.wants_room() {
            self.wanting_room.insert(channel);
        }
        if state.has_ended() {
            if let Some(at) = *timer {
                self.timers.remove(&(at, channel));
            }
            self.entries.remove(&channel);
        } else if let Some(deadline) = state.deadline(link)
            && timer.is_none_or(|at| deadline < at)
        {
            if let Some(at) = timer.replace(deadline) {
                self.timers.remove(&(at, channel));
            }
            self.timers.insert((deadline, channel));
        }
        Some(result)
    }

    #[inline]
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.timers.first().map(|&(at, _)| at)
    }

    pub(super) fn handle_timeout(
        &mut self,
        link: &mut Link,
        progress: &Progress,
    ) -> Result<(), ConnectionError> {
        while let Some(&(at, channel)) = self.timers.first()
            && at <= link.now
        {
            self.timers.pop_first();
            self.entries.get_mut(&channel).into_iter().for_each(|entry| entry.timer = None);
            self.with(link, channel, |state, link| state.handle_timeout(link, progress))
                .transpose()?;
        }
        Ok(())
    }

    /// Lets uploads go on, and finds a producer that was waiting, while the output has room.
    #[inline]
    pub(super) fn poll_ready(&mut self, link: &mut Link) -> Option<Producer> {
        if self.wanting_room.is_empty() { None } else { self.share_room(link) }
    }

    fn share_room(&mut self, link: &mut Link) -> Option<Producer> {
        while link.has_room() {
            let channel = self.wanting_room.first()?;
            let ready = self.with(link, channel, |state, link| {
                state.advance(link);
                link.has_room().then(|| state.next_ready())
            });
            self.wanting_room.next_turn(matches!(ready, Some(None | Some(Some(_)))));
            if let Some(Some(Some(producer))) = ready {
                return Some(Producer(Session(channel), producer));
            }
        }
        None
    }

    #[inline]
    pub(super) fn has_news(&self) -> bool {
        !self.with_news.is_empty()
    }

    /// Takes from the sessions in turn.
    #[inline]
    pub(super) fn poll_news(&mut self, link: &mut Link) -> Option<(Consumer, News)> {
        loop {
            let channel = self.with_news.first()?;
            let news = self.with(link, channel, |state, link| {
                let attentive = state.is_attentive();
                let (mut cx, _, consumers) = state.parts(link);
                attentive.then(|| consumers.poll(&mut cx))?
            });
            self.with_news.next_turn(matches!(news, Some(Some(_))));
            if let Some(Some((id, news))) = news {
                return Some((Consumer(Session(channel), id), news));
            }
        }
    }
}
