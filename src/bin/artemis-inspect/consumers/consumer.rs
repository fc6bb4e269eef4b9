//! One consumer's credit, as the broker keeps it, and what the consumer did with its deliveries.

use artemis_core_codec::{
    SimpleString,
    message::Headers,
    packet::CreateConsumer,
    types::{ConsumerId, MessageId},
};

use super::unacknowledged::Unacknowledged;
use crate::{
    read::Time,
    survey::{Announced, Entry, Exceptions, Failure, Mark},
};

/// What a consumer takes besides its queue's name and its messages.
const ROW_WEIGHT: usize = 1024;

pub const DISCONNECTED: &str = "the broker disconnected it";
pub const NEVER_CREATED: &str = "the broker refused to create it";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Credit {
    /// Its creation, or a packet since, is not in the input.
    #[default]
    Unknown,
    Unlimited,
    Bytes(i64),
}

/// How often something happens.
#[derive(Default)]
pub struct Pace {
    pub count: u64,
    first: Option<Time>,
    pub last: Option<Time>,
}

impl Pace {
    #[inline]
    fn note(&mut self, now: Option<Time>) {
        self.count += 1;
        self.first = self.first.or(now);
        self.last = now;
    }

    /// From the first to the last.
    pub fn span(&self) -> Option<Time> {
        Some(self.last?.saturating_sub(self.first?))
    }

    pub fn mean_interval(&self) -> Option<Time> {
        self.span()?.checked_div(self.count - 1)
    }
}

#[derive(Default)]
pub struct Consumer {
    pub id: i64,
    /// `None` if its creation is not in the input.
    pub queue: Option<SimpleString>,
    pub is_selected: bool,
    pub first_time: Option<Time>,
    /// What ended it, and when.
    pub closed: Option<(&'static str, Option<Time>)>,
    pub credit: Credit,
    pub has_had_credit: bool,
    /// Since when its credit has been used up.
    pub starved_since: Option<Time>,
    /// The sum, and the longest, of the times without credit that are over.
    pub starved: Time,
    pub longest_starved: Time,
    pub deliveries: Pace,
    pub last_delivery: Option<Mark>,
    pub acknowledgements: Pace,
    /// Deliveries, acknowledgements and flow tokens together.
    pub activity: Pace,
    pub needs_no_acknowledgement: bool,
    pub unacknowledged: Unacknowledged,
    pub exceptions: Exceptions,
    pub announced: Announced,
    losses: [u64; 2],
    rollbacks: u64,
}

impl Consumer {
    /// One whose creation is not in the input.
    pub fn joined(id: ConsumerId, entry: &mut Entry<'_>) -> Result<Self, Failure> {
        Self::new(id, None, entry)
    }

    pub fn created(
        create: &CreateConsumer<&[u8]>,
        needs_no_acknowledgement: bool,
        entry: &mut Entry<'_>,
    ) -> Result<Self, Failure> {
        let mut new = Self::new(create.consumer_id, Some(create.queue_name), entry)?;
        new.needs_no_acknowledgement = needs_no_acknowledgement;
        new.note_address(Some(create.queue_name), entry);
        new.set_credit(Credit::Bytes(0), entry.place.time);
        Ok(new)
    }

    fn new(
        id: ConsumerId,
        queue: Option<SimpleString<&[u8]>>,
        entry: &mut Entry<'_>,
    ) -> Result<Self, Failure> {
        entry.room.reserve(ROW_WEIGHT + queue.map_or(0, |name| name.as_bytes().len()))?;
        Ok(Self {
            id: id.0,
            queue: queue.map(|name| name.detach()),
            is_selected: !entry.options.common.filters_addresses(),
            first_time: entry.place.time,
            losses: entry.place.connection.losses,
            ..Self::default()
        })
    }

    pub fn weight(&self) -> usize {
        let name = self.queue.as_ref().map_or(0, |name| name.as_bytes().len());
        ROW_WEIGHT + name + self.unacknowledged.weight() + self.exceptions.weight()
    }

    /// Takes the connection's count of losses, and the session's of rollbacks.
    #[inline]
    pub fn catch_up(&mut self, losses: [u64; 2], rollbacks: u64) {
        if self.closed.is_some() {
            return;
        }
        if std::mem::replace(&mut self.losses, losses) != losses && self.credit != Credit::Unlimited
        {
            (self.credit, self.starved_since) = (Credit::Unknown, None);
        }
        // The broker takes back all that it has delivered.
        if std::mem::replace(&mut self.rollbacks, rollbacks) != rollbacks {
            self.unacknowledged.clear();
        }
    }

    /// `--address` selects a consumer by its queue's name, or by the address that feeds the queue.
    #[inline]
    pub fn note_address(&mut self, address: Option<SimpleString<&[u8]>>, entry: &Entry<'_>) {
        self.is_selected =
            self.is_selected || address.is_some_and(|name| entry.options.common.selects(name));
    }

    #[inline]
    fn set_credit(&mut self, credit: Credit, now: Option<Time>) {
        self.credit = credit;
        if matches!(credit, Credit::Bytes(..=0)) {
            self.starved_since = self.starved_since.or(now);
        } else if let Some((since, now)) = self.starved_since.take().zip(now) {
            self.starved = self.starved.saturating_add(now.saturating_sub(since));
            self.longest_starved = self.longest_starved.max(now.saturating_sub(since));
        }
    }

    pub fn grant(&mut self, credits: i32, entry: &Entry<'_>) {
        let credit = match (credits, self.credit) {
            (-1, _) | (_, Credit::Unlimited) => Credit::Unlimited,
            // Two raw streams don't say which deliveries came before a reset.
            (0, _) if entry.place.time.is_none() => Credit::Unknown,
            (0, _) => Credit::Bytes(0),
            (_, Credit::Bytes(balance)) => Credit::Bytes(balance.saturating_add(credits.into())),
            (_, Credit::Unknown) => Credit::Unknown,
        };
        // The moment between its creation and its first window is no starvation.
        if !std::mem::replace(&mut self.has_had_credit, true) {
            self.starved_since = None;
        }
        self.activity.note(entry.place.time);
        self.set_credit(credit, entry.place.time);
    }

    /// Each packet of a delivery costs its whole frame.
    #[inline]
    pub fn charge(&mut self, frame_size: usize, entry: &Entry<'_>) {
        self.last_delivery = Some(entry.place.into());
        self.activity.note(entry.place.time);
        if let Credit::Bytes(balance) = self.credit {
            let credit = Credit::Bytes(balance.saturating_sub(frame_size as i64));
            self.set_credit(credit, entry.place.time);
        }
    }

    #[inline]
    pub fn deliver(&mut self, headers: &Headers<&[u8]>, frame_size: usize, entry: &mut Entry<'_>) {
        self.deliveries.note(entry.place.time);
        self.note_address(headers.address, entry);
        self.charge(frame_size, entry);
        if !self.needs_no_acknowledgement {
            self.unacknowledged.add(headers.message_id, &mut entry.room);
        }
    }

    #[inline]
    pub fn acknowledge(&mut self, id: MessageId, now: Option<Time>) {
        self.note_acknowledgement(now);
        self.unacknowledged.remove(id);
    }

    #[inline]
    pub fn acknowledge_up_to(&mut self, id: MessageId, now: Option<Time>) {
        self.note_acknowledgement(now);
        self.unacknowledged.remove_up_to(id);
    }

    #[inline]
    fn note_acknowledgement(&mut self, now: Option<Time>) {
        self.acknowledgements.note(now);
        self.activity.note(now);
    }

    pub fn close(&mut self, why: &'static str, now: Option<Time>) {
        self.closed.get_or_insert((why, now));
    }
}
