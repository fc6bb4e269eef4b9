//! The packets of one session that the broker has yet to answer or confirm.
//!
//! A broker answers a session's requests in order, so a reply can only be to the oldest of them.
//! It also shows that every packet before that request has been handled.

use std::{collections::VecDeque, time::Instant};

use super::{
    RequestId, SendMode,
    call::{Answer, Expect},
    link::Link,
};
use crate::{
    ChannelId, Encode, EncodeError, Frame,
    channel::{ConfirmationWindow, confirmation::frames},
    packet::PacketsConfirmed,
    types::{ConsumerId, CorrelationId, ProducerId},
};

/// What a packet was sent for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// It gets no reply.
    OneWay,
    Message(Send),
    /// A chunk before the last, which asks for a reply only so that it is never sent twice.
    Chunk(RequestId),
    LastChunk(Send),
    Call(RequestId, Expect),
    OpenConsumer(ConsumerId),
    CloseConsumer(ConsumerId),
    CloseSession,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Send {
    pub(super) id: RequestId,
    pub(super) producer: ProducerId,
    pub(super) mode: SendMode,
}

impl Purpose {
    #[inline]
    fn is_answered_by(self, answer: &Answer, has_ids: bool) -> bool {
        let (expect, id) = match self {
            Self::Message(Send { id, .. }) | Self::Chunk(id) | Self::LastChunk(Send { id, .. }) => {
                (Expect::Done, has_ids.then_some(CorrelationId(id.0)))
            }
            Self::Call(_, expect) => (expect, None),
            Self::OpenConsumer(_) => (Expect::Queue, None),
            Self::OneWay | Self::CloseConsumer(_) | Self::CloseSession => (Expect::Done, None),
        };
        answer.correlation == id && answer.kind.is_none_or(|kind| kind == expect)
    }
}

pub(super) struct Pending {
    pub(super) channel: ChannelId,
    /// In the order sent. With a window there is one for each cached frame, even a one-way one.
    purposes: VecDeque<Purpose>,
    pub(super) awaited: usize,
    /// Since when the oldest request has been the oldest.
    since: Instant,
    pub(super) window: Option<ConfirmationWindow>,
    /// Whether the broker knows of the window. If not, it confirms nothing, and the cache is for a
    /// session that replaces this one.
    pub(super) reattaches: bool,
    /// While false, packets go only to the cache.
    pub(super) attached: bool,
    /// By how much the broker's numbers may be ahead of ours, from packets that it handled twice.
    slack: i32,
}

impl Pending {
    pub(super) fn new(
        channel: ChannelId,
        window: Option<ConfirmationWindow>,
        now: Instant,
    ) -> Self {
        let purposes = VecDeque::new();
        Self {
            channel,
            purposes,
            awaited: 0,
            since: now,
            window,
            reattaches: false,
            attached: false,
            slack: 0,
        }
    }

    #[inline]
    pub(super) fn write(
        &mut self,
        link: &mut Link,
        packet: &impl Encode,
        purpose: Purpose,
    ) -> Result<(), EncodeError> {
        let start = link.output.len();
        packet.encode(self.channel, link.version, &mut link.output)?;
        self.track(link, start, purpose);
        Ok(())
    }

    pub(super) fn write_one_way(&mut self, link: &mut Link, packet: &impl Encode) {
        let written = self.write(link, packet, Purpose::OneWay);
        link.check(written);
    }

    pub(super) fn write_encoded(&mut self, link: &mut Link, frame: &[u8], purpose: Purpose) {
        let start = link.output.len();
        link.output.extend_from_slice(frame);
        self.track(link, start, purpose);
    }

    /// Takes note of the frame that the output holds from `start` on.
    #[inline]
    fn track(&mut self, link: &mut Link, start: usize, purpose: Purpose) {
        let needless = self.window.is_none() || (self.attached && !self.reattaches);
        if purpose == Purpose::OneWay && needless {
            return;
        }
        if let Some(window) = &mut self.window
            && let Some(frame) = Frame::new(&link.output[start..])
        {
            let recorded = window.record(&frame);
            link.check(recorded);
        }
        if !self.attached {
            link.output.truncate(start);
        }
        if purpose != Purpose::OneWay {
            if self.awaited == 0 {
                self.since = link.now;
            }
            self.awaited += 1;
        }
        self.purposes.push_back(purpose);
    }

    /// Since when the broker has owed a reply.
    pub(super) fn due_since(&self) -> Option<Instant> {
        (self.attached && self.awaited > 0).then_some(self.since)
    }

    /// Ends the oldest request, if `answer` is to it.
    #[inline]
    pub(super) fn complete(&mut self, link: &Link, answer: &Answer) -> Option<Purpose> {
        let one_way = self.leading_one_way();
        let purpose = *self.purposes.get(one_way)?;
        let has_ids = link.version.is_some_and(|version| version.0 >= 130);
        if !purpose.is_answered_by(answer, has_ids) {
            return None;
        }
        (0..one_way).for_each(|_| self.release(true));
        // Artemis gives no number to a request that it answers with an exception.
        self.release(answer.result.is_ok());
        self.awaited -= 1;
        self.since = link.now;
        Some(purpose)
    }

    /// Drops the one-way packets that are confirmed. A request stays until its reply has come: a
    /// confirmation doesn't say whether it succeeded.
    pub(super) fn handle_confirmed(&mut self, command_id: i32) {
        let Some(window) = self.window.as_ref().filter(|_| self.reattaches) else { return };
        let covered = window.frames_through(command_id);
        if covered >= 0 {
            self.slack = self.slack.min(covered);
            let handled = self.leading_one_way().min((covered - self.slack) as usize);
            (0..handled).for_each(|_| self.release(true));
        }
    }

    #[inline]
    fn leading_one_way(&self) -> usize {
        self.purposes.iter().take_while(|&&purpose| purpose == Purpose::OneWay).count()
    }

    #[inline]
    fn release(&mut self, counted: bool) {
        self.purposes.pop_front();
        if let Some(window) = &mut self.window {
            window.release();
            if counted {
                window.count_released();
            }
        }
    }

    /// Writes the confirmation that `due` finds, if the broker expects any.
    #[inline]
    pub(super) fn confirm(
        &mut self,
        link: &mut Link,
        due: impl FnOnce(&mut ConfirmationWindow) -> Option<PacketsConfirmed>,
    ) {
        if self.reattaches
            && let Some(confirmed) = self.window.as_mut().and_then(due)
        {
            link.write(self.channel, &confirmed);
        }
    }

    /// Writes all that is cached, and carries on from there.
    ///
    /// With `in_doubt`, the one-way packets before the first request may have been handled already.
    /// Each is harmless the second time, but takes another number.
    pub(super) fn attach(&mut self, link: &mut Link, in_doubt: bool) {
        if in_doubt {
            self.slack = self.slack.saturating_add(self.leading_one_way() as i32);
        }
        link.output.extend_from_slice(self.cached());
        self.attached = true;
        self.since = link.now;
    }

    fn cached(&self) -> &[u8] {
        self.window.as_ref().map_or(&[], ConfirmationWindow::unconfirmed)
    }

    /// Everything pending, oldest first, with its frame if that was kept.
    pub(super) fn iter(&self) -> impl Iterator<Item = (Purpose, Option<Frame<&[u8]>>)> {
        let mut frames = frames(self.cached());
        self.purposes.iter().map(move |&purpose| (purpose, frames.next()))
    }
}
