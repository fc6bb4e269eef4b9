//! One of the codec's producers, with the queue in front of it.

use std::{sync::Arc, time::Duration};

use artemis_core_codec::{
    channel::client::{self, ProducerSettings, SendMode},
    large::{self, Splitter},
    message::keys,
};
use tokio::sync::oneshot;

use super::Sending;
use crate::{
    Destination, Error, Message, Result,
    engine::{Hurry, Outbox, Session, State, Ticket, Work},
};

pub(crate) struct Lane {
    pub(super) session: Arc<Session>,
    pub(super) id: client::Producer,
    /// Not in the caller's transaction, which would then commit without them.
    pub(super) withdraws_dropped_sends: bool,
}

impl Lane {
    pub(crate) fn open(
        session: Arc<Session>,
        destination: &Destination,
        mode: SendMode,
    ) -> Result<Arc<Self>> {
        let settings = ProducerSettings::new()
            .with_address(Some(destination.address()))
            .with_if_no_queue(destination.if_no_queue())
            .with_mode(mode);
        let id = session.engine.with(|state| -> Result<_> {
            state.check_open()?;
            let id = state.desk.client.create_producer(session.id, settings)?;
            state.add_outbox(id, Outbox::new(id, session.id, destination.message_routing()));
            Ok(id)
        })?;
        let withdraws_dropped_sends = !session.is_transacted() || mode == SendMode::FireAndForget;
        Ok(Arc::new(Self { session, id, withdraws_dropped_sends }))
    }

    /// Sends one message through a lane of its own, so that a blocked address holds up no other.
    pub(crate) async fn send_once(
        session: &Arc<Session>,
        destination: &Destination,
        message: Message,
    ) -> Result {
        Self::open(session.clone(), destination, SendMode::Pipeline)?.send(message, None).await
    }

    #[inline]
    pub(super) fn send(self: Arc<Self>, message: Message, deadline: Option<Duration>) -> Sending {
        let message = self.compress(message);
        self.push(Work::One(message), deadline)
    }

    #[inline]
    pub(super) fn push(self: Arc<Self>, work: Work, deadline: Option<Duration>) -> Sending {
        let (sender, outcome) = oneshot::channel();
        let ticket = self.session.engine.with_hurry(|state| {
            match (state.check_open(), state.outboxes.get_mut(&self.id)) {
                (Ok(()), Some(outbox)) => {
                    (Some(outbox.push(&mut state.desk, work, sender)), outbox.hurry(&state.desk))
                }
                (open, _) => {
                    drop(sender.send(open.and(Err(Error::Closed))));
                    (None, Hurry::Now)
                }
            }
        });
        Sending::new(self, ticket, outcome, deadline)
    }

    /// As Java does, this leaves alone what fits in one frame.
    #[inline]
    pub(super) fn compress(&self, mut message: Message) -> Message {
        let (Some(level), Ok(body)) = (self.session.engine.settings.compression, &mut message.body)
        else {
            return message;
        };
        let size = body.len();
        if size <= Splitter::DEFAULT_CHUNK_SIZE.get() {
            return message;
        }
        let compressed = large::deflate(body, level);
        if compressed.len() >= size {
            return message;
        }
        *body = compressed.into();
        message
            .with_property(keys::LARGE_COMPRESSED, true)
            .with_property(keys::LARGE_SIZE, size as i64)
    }

    pub(super) fn withdraw(&self, ticket: Ticket, error: Error) {
        self.session.engine.with(|State { outboxes, desk, .. }| {
            outboxes
                .get_mut(&self.id)
                .into_iter()
                .for_each(|it| it.withdraw(desk, ticket, error.clone()));
        });
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        self.session.engine.with(|state| state.release(self.id));
    }
}
