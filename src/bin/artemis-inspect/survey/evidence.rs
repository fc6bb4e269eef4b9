//! What is known around a row.
//!
//! A hung connection is silent, so a capture's last packet is not its end. A wait that is still
//! going on then has only a lower bound, and a short one looks just as it does in a capture that
//! was cut off a moment before the answer.

use std::fmt;

use artemis_core_codec::ChannelId;

use super::{Call, Exception, Mark, Omission, session::Facts};
use crate::{
    read::{Connection, Side, Time},
    show::duration,
};

/// Why a connection's sums may be off, besides gaps.
#[derive(Default)]
pub struct Blemishes {
    pub has_reattached: bool,
    /// Whether the broker said that it cuts the connection because of a slow consumer.
    pub is_killed: bool,
    pub has_bad_frames: bool,
    pub omissions: Vec<Omission>,
}

pub struct Evidence<'a> {
    pub connection: &'a Connection,
    pub channel: ChannelId,
    pub session: &'a Facts,
    pub blemishes: &'a Blemishes,
    /// Whether every packet of the session was counted.
    pub is_complete: bool,
    /// When the connection was closed, or else how far the capture is known to reach.
    pub end: Option<Time>,
    pub stall: Time,
}

/// A wait that got no answer.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    /// `None` in input without times.
    pub length: Option<Time>,
    /// Whether it lasted long enough to count, whatever came after.
    pub is_stall: bool,
    /// What cut it short, if it wasn't going on when the input ended.
    pub ended_by: Option<&'static str>,
}

impl Wait {
    pub fn is_going_on(&self) -> bool {
        self.ended_by.is_none()
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.length.map(duration), self.ended_by) {
            (Some(length), None) => write!(f, "for at least {length}"),
            (Some(length), Some(end)) => write!(f, "for {length}, until {end}"),
            (None, _) => f.write_str("when the input ends"),
        }
    }
}

impl<'a> Evidence<'a> {
    pub fn new(
        connection: &'a Connection,
        blemishes: &'a Blemishes,
        channel: ChannelId,
        session: &'a Facts,
        now: Option<Time>,
        stall: Time,
    ) -> Self {
        let is_complete = (session.is_created
            || connection.from_start && !blemishes.has_reattached)
            && connection.losses == [0; 2]
            && blemishes.omissions.is_empty()
            && !blemishes.has_bad_frames;
        let end = connection.closed.and_then(|(_, time)| time).or(now);
        Self { connection, channel, session, blemishes, is_complete, end, stall }
    }

    /// The time that the connection's table covers.
    pub fn period(&self) -> Option<[Time; 2]> {
        let start = self.connection.first_time?;
        Some([start, self.end?.max(start)])
    }

    /// Why nothing can be said about answers, if so.
    pub fn missing_side(&self) -> Option<&'static str> {
        match self.connection.seen {
            [_, false] => Some("the broker's side is not in the input"),
            [false, _] => Some("the client's side is not in the input"),
            _ => None,
        }
    }

    /// What the broker did, if it closed the connection under the session.
    pub fn dropped(&self) -> Option<&'static str> {
        let what = match self.connection.closed {
            _ if self.blemishes.is_killed => {
                "the broker cut the connection because a consumer on it was too slow"
            }
            Some((Side::Broker, _)) => "the broker closed the connection",
            _ => return None,
        };
        self.session.closed.is_none().then_some(what)
    }

    /// Whether the other host has the packet that `sender` sent at `mark`.
    pub fn has_arrived(&self, sender: Side, mark: Mark) -> bool {
        self.connection.received[sender as usize] > mark.offset
    }

    /// A wait from `since` to `end`, which `ended_by` names.
    pub fn wait_until(
        &self,
        since: Option<Time>,
        end: Option<Time>,
        ended_by: Option<&'static str>,
    ) -> Wait {
        let length = since.zip(end).map(|(since, end)| end.saturating_sub(since));
        Wait { length, is_stall: length.is_some_and(|length| length >= self.stall), ended_by }
    }

    /// A wait that lasts as long as the connection.
    pub fn connection_wait(&self, since: Option<Time>) -> Wait {
        let ended_by = self.connection.closed.map(|(side, _)| match side {
            Side::Client => "the client closed the connection",
            Side::Broker => "the broker closed the connection",
        });
        self.wait_until(since, self.end, ended_by)
    }

    /// A wait that lasts as long as the session.
    pub fn session_wait(&self, since: Option<Time>) -> Wait {
        match self.session.closed {
            Some(end) => self.wait_until(since, end, Some("the session was closed")),
            None => self.connection_wait(since),
        }
    }

    /// How long `side` has left its socket unread, if it does.
    pub fn not_reading(&self, side: Side) -> Option<Wait> {
        let wait = self.connection_wait(Some(self.connection.not_reading_since[side as usize]?));
        Some(wait).filter(|wait| wait.is_stall || wait.is_going_on())
    }

    pub fn oldest_call(&self) -> Option<Call> {
        self.session.calls.oldest()
    }

    /// If the client was left waiting for the reply to `call`: whether that is certain, and why.
    pub fn hang(&self, call: Call) -> Option<(bool, String)> {
        if self.missing_side().is_some() || self.blemishes.has_bad_frames {
            return None;
        }
        let wait = self.connection_wait(call.sent.time);
        let has_arrived = self.has_arrived(Side::Client, call.sent);

        let is_certain = wait.is_stall || self.dropped().is_some() && call.is_send_or_commit();
        let network = if has_arrived { "" } else { "; the broker's host hasn't acknowledged it" };
        (is_certain || wait.is_going_on() && has_arrived)
            .then(|| (is_certain, format!("{} had no reply {wait}{network}", call.name())))
    }

    /// Those that the session got, and that belong to no one row.
    pub fn exceptions(&self) -> &'a [Exception] {
        self.session.exceptions.as_slice()
    }
}
