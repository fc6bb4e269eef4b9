//! A session's consumers, and when each may be delivered to.

use std::{
    collections::{BTreeMap, VecDeque},
    vec,
    vec::Vec,
};

use super::{ConsumerKey, Demand, Refusal, Returned, delivery::Consumer, outbox::Outbox};
use crate::{
    ChannelId,
    packet::{CreateConsumer, CreateSessionV2, Deliver, FlowToken, ForceDelivery},
    types::{ConsumerId, MessageId},
};

/// The consumers that may be able to take a message, in the order in which they have waited.
pub(super) type Ready = VecDeque<ConsumerKey>;

const MAX_CHUNK_SIZE: i32 = 1 << 20;

pub(super) struct Consuming<T> {
    session: ChannelId,
    consumers: BTreeMap<ConsumerId, Consumer<T>>,
    limit: usize,
    chunk_size: u64,
    pre_acknowledges: bool,
    started: bool,
    /// Redeliveries must not overtake the reply to a rollback, on which a client clears its buffer.
    open_rollbacks: usize,
}

impl<T> Consuming<T> {
    pub(super) fn new(request: &CreateSessionV2<&[u8]>, limit: usize) -> Self {
        Self {
            session: request.session_channel,
            consumers: BTreeMap::new(),
            limit,
            chunk_size: request.min_large_message_size.clamp(1, MAX_CHUNK_SIZE) as u64,
            pre_acknowledges: request.pre_acknowledge,
            started: false,
            open_rollbacks: 0,
        }
    }

    /// Adds a consumer that gets nothing until the reply to request `number` is [written](Self::announce).
    pub(super) fn create(
        &mut self,
        request: &CreateConsumer<&[u8]>,
        number: u64,
    ) -> Result<(), Refusal> {
        let (id, limit) = (request.consumer_id, self.limit);
        if self.consumers.contains_key(&id) {
            return Err(Refusal::illegal(format_args!("consumer {id} exists already")));
        }
        if self.consumers.len() >= limit {
            return Err(Refusal::illegal(format_args!(
                "the session has {limit} consumers, which is the limit"
            )));
        }
        let key = ConsumerKey { session: self.session, id };
        self.consumers.insert(
            id,
            Consumer::new(key, request, number, self.pre_acknowledges, self.chunk_size),
        );
        Ok(())
    }

    pub(super) fn announce(&mut self, id: ConsumerId, number: u64, ready: &mut Ready) {
        if let Some(consumer) = self.consumers.get_mut(&id) {
            consumer.unannounced.take_if(|request| *request == number);
            consumer.list(ready);
        }
    }

    /// Takes back the consumer that request `number` created.
    pub(super) fn refuse(&mut self, id: ConsumerId, number: u64) {
        if self.consumers.get(&id).is_some_and(|consumer| consumer.unannounced == Some(number)) {
            self.consumers.remove(&id);
        }
    }

    pub(super) fn exists(&self, id: ConsumerId) -> bool {
        self.consumers.contains_key(&id)
    }

    pub(super) fn close(&mut self, id: ConsumerId) -> Option<Vec<Returned<T>>> {
        let mut returned = Vec::new();
        self.consumers.remove(&id)?.give_back(0, &mut returned);
        Some(returned)
    }

    pub(super) fn close_all(&mut self) {
        self.consumers.clear();
    }

    /// A token can cross with its consumer's closing.
    #[inline]
    pub(super) fn handle_token(&mut self, token: &FlowToken<&[u8]>, ready: &mut Ready) {
        if let Some(consumer) = self.consumers.get_mut(&token.consumer_id) {
            consumer.balance.handle_token(token);
            consumer.list(ready);
        }
    }

    /// Returns the marker.
    pub(super) fn force(&mut self, request: &ForceDelivery<&[u8]>) -> Option<Deliver> {
        let consumer = self.consumers.get_mut(&request.consumer_id)?;
        consumer.forced = true;
        Some(request.marker(consumer.queue_name.clone()))
    }

    pub(super) fn set_started(&mut self, started: bool, ready: &mut Ready) {
        self.started = started;
        self.consumers.values_mut().for_each(|consumer| consumer.list(ready));
    }

    pub(super) fn begin_rollback(&mut self) {
        self.open_rollbacks += 1;
    }

    pub(super) fn end_rollback(&mut self, ready: &mut Ready) {
        self.open_rollbacks -= 1;
        self.set_started(self.started, ready);
    }

    /// Takes what an acknowledgement covers.
    #[inline]
    pub(super) fn acknowledge(
        &mut self,
        id: ConsumerId,
        message: MessageId,
        and_earlier: bool,
    ) -> Result<Vec<T>, Refusal> {
        let covered = self.consumers.get_mut(&id).and_then(|consumer| match and_earlier {
            _ if !consumer.acknowledges() => Some(Vec::new()),
            true => consumer.unacknowledged.acknowledge_up_to(message),
            false => consumer.unacknowledged.acknowledge_one(message).map(|one| vec![one]),
        });
        covered.ok_or_else(|| {
            Refusal::illegal(format_args!("consumer {id} has no message {message} to acknowledge"))
        })
    }

    /// Gives up every message. The first `delivered` of each consumer's count as delivered.
    pub(super) fn give_back(&mut self, delivered: usize, returned: &mut Vec<Returned<T>>) {
        self.consumers.values_mut().for_each(|consumer| consumer.give_back(delivered, returned));
    }

    /// Takes a consumer off the list, and says whether it wants a message.
    #[inline]
    pub(super) fn unlist(&mut self, id: ConsumerId) -> bool {
        self.consumers.get_mut(&id).is_some_and(|consumer| {
            consumer.listed = false;
            consumer.is_willing(self.started)
        })
    }

    #[inline]
    pub(super) fn demand<'a>(
        &'a mut self,
        id: ConsumerId,
        out: &'a mut Outbox,
        ready: &mut Ready,
    ) -> Option<Demand<'a, T>> {
        let consumer = self.consumers.get_mut(&id)?;
        if self.open_rollbacks > 0 || !consumer.is_willing(self.started) {
            return None;
        }
        if !out.has_room_to_deliver() && !consumer.forced {
            consumer.list(ready);
            return None;
        }
        Some(consumer.demand(out))
    }
}
