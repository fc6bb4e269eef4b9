//! Parked requests, found in constant time by address, by session and by connection.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;
use std::vec::Vec;

use hashlink::LinkedHashMap;

use super::{ConnectionId, Reply, SessionId};
use crate::ChannelId;

#[derive(Debug)]
struct Parked {
    reply: Reply,
    since: Instant,
}

/// The serial numbers of a session's requests, oldest first, by the slot of their address.
type Lanes = HashMap<usize, VecDeque<u64>>;

#[derive(Debug, Default)]
struct Connection {
    len: usize,
    sessions: HashMap<ChannelId, Lanes>,
}

/// No map keeps an empty value, so memory follows the requests that are parked.
#[derive(Debug, Default)]
pub(super) struct Parking {
    queues: HashMap<usize, LinkedHashMap<u64, Parked>>,
    connections: HashMap<ConnectionId, Connection>,
    len: usize,
    next_serial: u64,
}

impl Parking {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn len_from(&self, connection: ConnectionId) -> usize {
        self.connections.get(&connection).map_or(0, |held| held.len)
    }

    pub(super) fn len_on(&self, slot: usize) -> usize {
        self.queues.get(&slot).map_or(0, LinkedHashMap::len)
    }

    /// The session and arrival time of an address's oldest request.
    pub(super) fn oldest(&self, slot: usize) -> Option<(SessionId, Instant)> {
        let (_, parked) = self.queues.get(&slot)?.front()?;
        Some((parked.reply.session, parked.since))
    }

    /// The addresses that have requests, in the order of their oldest.
    pub(super) fn slots(&self) -> Vec<usize> {
        let mut slots: Vec<usize> = self.queues.keys().copied().collect();
        slots.sort_by_cached_key(|slot| self.queues[slot].front().map(|(&serial, _)| serial));
        slots
    }

    pub(super) fn channels_of(&self, connection: ConnectionId) -> Vec<ChannelId> {
        let held = self.connections.get(&connection);
        held.map_or_else(Vec::new, |held| held.sessions.keys().copied().collect())
    }

    pub(super) fn slots_of(&self, session: SessionId) -> Vec<usize> {
        let held = self.connections.get(&session.connection);
        let lanes = held.and_then(|held| held.sessions.get(&session.channel));
        lanes.map_or_else(Vec::new, |lanes| lanes.keys().copied().collect())
    }

    pub(super) fn push(&mut self, slot: usize, reply: Reply, since: Instant) {
        let serial = self.next_serial;
        self.next_serial += 1;
        let held = self.connections.entry(reply.session.connection).or_default();
        let lanes = held.sessions.entry(reply.session.channel).or_default();
        lanes.entry(slot).or_default().push_back(serial);
        held.len += 1;
        self.len += 1;
        let queue = self.queues.entry(slot).or_default();
        queue.insert(serial, Parked { reply, since });
    }

    /// Takes out a session's oldest request on an address.
    pub(super) fn pop(&mut self, slot: usize, session: SessionId) -> Option<Reply> {
        let held = self.connections.get_mut(&session.connection)?;
        let lanes = held.sessions.get_mut(&session.channel)?;
        let lane = lanes.get_mut(&slot)?;
        let queue = self.queues.get_mut(&slot)?;
        let parked = queue.remove(&lane.pop_front()?)?;
        held.len -= 1;
        self.len -= 1;
        if queue.is_empty() {
            self.queues.remove(&slot);
        }
        if lane.is_empty() {
            lanes.remove(&slot);
        }
        if lanes.is_empty() {
            held.sessions.remove(&session.channel);
        }
        if held.sessions.is_empty() {
            self.connections.remove(&session.connection);
        }
        Some(parked.reply)
    }
}
