//! The connections, as the rest of the broker sees them.

use std::{fmt::Display, mem};

use artemis_core_codec::{
    ChannelId,
    channel::broker::{Answer, Connection, Refusal, Responder},
};
use slab::Slab;

use super::queue::QueueId;
use crate::cursor::Held;

/// Used again once its connection has closed.
pub(super) type ClientId = usize;
pub(super) type SessionKey = (ClientId, ChannelId);

/// A message that a consumer has, or had.
#[derive(Debug)]
pub(super) struct Delivered {
    pub(super) queue: QueueId,
    pub(super) held: Held,
}

pub(super) struct Client {
    pub(super) connection: Connection<Delivered>,
    /// Why it has to be closed.
    pub(super) failure: Option<String>,
    touched: bool,
}

#[derive(Default)]
pub(super) struct Clients {
    all: Slab<Client>,
    /// Those that may have something to write, so that idle ones cost nothing.
    touched: Vec<ClientId>,
}

impl Clients {
    pub(super) fn insert(&mut self, connection: Connection<Delivered>) -> ClientId {
        self.all.insert(Client { connection, failure: None, touched: false })
    }

    pub(super) fn remove(&mut self, id: ClientId) -> Client {
        self.touched.retain(|&other| other != id);
        self.all.remove(id)
    }

    pub(super) fn ids(&self) -> Vec<ClientId> {
        self.all.iter().map(|(id, _)| id).collect()
    }

    /// For a look that leaves nothing to write.
    pub(super) fn get(&mut self, id: ClientId) -> &mut Client {
        &mut self.all[id]
    }

    pub(super) fn touch(&mut self, id: ClientId) -> &mut Client {
        let client = &mut self.all[id];
        if !mem::replace(&mut client.touched, true) {
            self.touched.push(id);
        }
        client
    }

    pub(super) fn take_touched(&mut self) -> Vec<ClientId> {
        self.touched.iter().for_each(|&id| self.all[id].touched = false);
        mem::take(&mut self.touched)
    }

    pub(super) fn touched(&self) -> &[ClientId] {
        &self.touched
    }

    pub(super) fn answer<A: Answer>(
        &mut self,
        id: ClientId,
        reply: Responder<A>,
        outcome: Result<A, Refusal>,
    ) {
        let client = self.touch(id);
        let answered = client.connection.answer(reply, outcome);
        client.check(answered);
    }
}

impl Client {
    /// An error ends the connection, at the end of the turn.
    pub(super) fn check<T>(&mut self, outcome: Result<T, impl Display>) -> Option<T> {
        outcome.map_err(|error| self.failure.get_or_insert_with(|| error.to_string())).ok()
    }
}
