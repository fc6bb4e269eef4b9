use std::{
    fmt,
    future::{Ready, ready},
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use artemis_core_codec::{
    channel::client::{self, RequestId},
    message::keys,
};

use super::{BodyReader, inbox::Inbox};
use crate::{
    Error, Message, Result,
    engine::{Hurry, State, outcome},
    sending::Lane,
};

/// A message that a consumer holds. It has all of [`Message`]'s methods for reading.
///
/// Until it is acknowledged, the broker keeps it. It comes again after
/// [`recover`](crate::Consumer::recover), a rollback or a lost connection, or to another consumer
/// once this one ends. Dropping it changes none of that.
pub struct Delivery {
    message: Message,
    count: i32,
    inbox: Arc<Inbox>,
    /// How often the connection had been lost when it came.
    cuts: u64,
    /// How often its consumer's deliveries had gone back.
    voids: u64,
    acknowledged: AtomicBool,
}

impl Delivery {
    #[inline]
    pub(super) fn new(message: Message, count: i32, inbox: Arc<Inbox>, cuts: u64) -> Self {
        let (voids, acknowledged) = (inbox.voids(), AtomicBool::new(false));
        Self { message, count, inbox, cuts, voids, acknowledged }
    }

    /// How often it has been delivered, this time included; 0 if it is only browsed.
    pub fn delivery_count(&self) -> u32 {
        self.count.max(0) as u32
    }

    /// The message, to keep or to send on. Acknowledge it first, or clone it instead.
    pub fn into_message(self) -> Message {
        self.message
    }

    /// Reads the body, in constant memory if it is [too large](Error::TooLarge) for anything else.
    /// Such a body can be read once, and only until you take the consumer's next message.
    pub fn reader(&self) -> BodyReader {
        match self.message.raw_body() {
            Err(Error::TooLarge { .. }) => {
                BodyReader::streamed(self.inbox.clone(), self.message.headers.message_id)
            }
            body => BodyReader::whole(body.cloned()),
        }
    }

    /// Acknowledges this message and no other, without waiting for the broker, as JMS does.
    ///
    /// If the connection is lost before the broker has stored that, the message comes again. Use
    /// [`ack_confirmed`](Self::ack_confirmed) to know. In a transaction, the commit tells.
    ///
    /// # Errors
    /// If it was acknowledged or given back before, or its consumer has ended.
    #[inline]
    pub fn ack(&self) -> Ready<Result> {
        ready(self.inbox.session.engine.with_hurry(|state| {
            let result = match self.acknowledge(state) {
                Err(client::Error::NotHeld) if state.cuts != self.cuts => Ok(()),
                Err(error) => state.check_open().and(Err(error.into())),
                Ok(_) => Ok(()),
            };
            (result, Hurry::CanWait)
        }))
    }

    /// Acknowledges this message and no other. `Ok` means that it will never come again, unless it
    /// is in a transaction that is rolled back.
    ///
    /// The acknowledgement is made at this call, so you can have many in flight.
    pub fn ack_confirmed(&self) -> impl Future<Output = Result> + Send + use<> {
        let answer = self.inbox.session.engine.with(|state| -> Result<_> {
            state.check_open()?;
            let id = self.acknowledge(state)?;
            Ok(state.expect(id))
        });
        async { outcome(answer?).await.map(drop) }
    }

    #[inline]
    fn acknowledge(&self, state: &mut State) -> Result<RequestId, client::Error> {
        // The id may now be that of another message, on another node.
        if state.cuts != self.cuts {
            // The work that it has led to must not be committed without it.
            if let Some(session) = state.sessions.get_mut(&self.inbox.session.id) {
                session.failure = Some(Error::NotHeld);
            }
            return Err(client::Error::NotHeld);
        }
        // If it has come again, the id is that of the new delivery.
        if self.inbox.voids() != self.voids || self.acknowledged.load(Relaxed) {
            return Err(client::Error::NotHeld);
        }
        let message = self.message.headers.message_id;
        let id = state.desk.client.acknowledge_one(self.inbox.id, message, Instant::now())?;
        self.acknowledged.store(true, Relaxed);
        Ok(id)
    }

    /// Sends `reply` to this message's `JMSReplyTo`, with its correlation id, or else its id, as the
    /// correlation id. From a transaction's consumer, the reply is part of the transaction.
    ///
    /// # Errors
    /// As any send, or if this message names no destination.
    pub async fn reply(&self, reply: impl Into<Message>) -> Result {
        let destination =
            self.reply_to().ok_or(Error::Invalid("the message has no JMSReplyTo".into()))?;
        let reply = match (reply.into(), self.property(keys::JMS_CORRELATION_ID), self.id()) {
            (reply, ..) if reply.property(keys::JMS_CORRELATION_ID).is_some() => reply,
            (reply, Some(id), _) => reply.with_property(keys::JMS_CORRELATION_ID, id),
            (reply, None, Some(id)) => reply.with_correlation_id(&id),
            (reply, None, None) => reply,
        };
        Lane::send_once(&self.inbox.session, &destination, reply).await
    }
}

impl Deref for Delivery {
    type Target = Message;

    #[inline]
    fn deref(&self) -> &Message {
        &self.message
    }
}

/// To send it on.
impl From<&Delivery> for Message {
    fn from(delivery: &Delivery) -> Self {
        delivery.message.clone()
    }
}

impl fmt::Debug for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Delivery")
            .field("message", &self.message)
            .field("count", &self.count)
            .finish()
    }
}
