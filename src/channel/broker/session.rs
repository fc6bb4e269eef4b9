//! One session: turns its packets into requests, and answers into their consequences.

use std::{
    boxed::Box,
    collections::{BTreeMap, VecDeque},
    mem, vec,
    vec::Vec,
};

use super::{
    ConnectionError, ConsumerKey, Demand, Refusal, Request, Responder, Returned,
    delivery::Consumer,
    outbox::Outbox,
    producing::Producing,
    replies::{Debt, Outcome, Purpose, Replies},
};
use crate::{
    ChannelId, Encode, Packet, PacketType,
    packet::{
        CreateConsumer, CreateSessionV2, DisconnectConsumer, NewQueue, NewSharedQueue, SendChunk,
    },
    types::{ConsumerId, MessageId, RoutingType},
};

/// The consumers that may be able to take a message, in the order in which they have waited.
pub(super) type Ready = VecDeque<ConsumerKey>;

const MAX_CHUNK_SIZE: i32 = 1 << 20;

pub(super) struct Session<T> {
    channel: ChannelId,
    pub(super) replies: Replies,
    producing: Producing,
    consumers: BTreeMap<ConsumerId, Consumer<T>>,
    max_consumers: usize,
    chunk_size: u64,
    pre_acknowledges: bool,
    transacts_sends: bool,
    transacts_acknowledgements: bool,
    /// What the open transaction has acknowledged.
    acknowledged: Vec<T>,
    /// Why it can only roll back.
    failure: Option<Refusal>,
    /// Unanswered requests whose failure a commit or a last chunk has to report.
    open_parts: usize,
    /// Redeliveries must not overtake the reply to a rollback, on which a client clears its buffer.
    open_rollbacks: usize,
    started: bool,
    closing: bool,
}

impl<T> Session<T> {
    pub(super) fn new(request: &CreateSessionV2<&[u8]>, max_consumers: usize) -> Self {
        Self {
            channel: request.session_channel,
            replies: Replies::new(request.session_channel, request.confirmation_window_size),
            producing: Producing::new(request.default_address.map(|name| name.units().collect())),
            consumers: BTreeMap::new(),
            max_consumers,
            chunk_size: request.min_large_message_size.clamp(1, MAX_CHUNK_SIZE) as u64,
            pre_acknowledges: request.pre_acknowledge,
            transacts_sends: !request.auto_commit_sends,
            transacts_acknowledgements: !request.auto_commit_acks,
            acknowledged: Vec::new(),
            failure: None,
            open_parts: 0,
            open_rollbacks: 0,
            started: false,
            closing: false,
        }
    }

    /// Whether a packet's meaning depends on answers that are still to come.
    #[inline]
    pub(super) fn must_wait(&self, packet_type: PacketType) -> bool {
        use PacketType as P;
        self.open_parts > 0
            && matches!(
                packet_type,
                P::SESS_COMMIT | P::SESS_ROLLBACK | P::SESS_SEND_LARGE | P::SESS_SEND_CONTINUATION
            )
    }

    pub(super) fn is_closing(&self) -> bool {
        self.closing
    }

    /// Returns what the broker has to do, if anything.
    #[inline]
    pub(super) fn handle<'a>(
        &mut self,
        packet: Packet<&'a [u8]>,
        debt: Debt,
        ready: &mut Ready,
    ) -> Option<Request<'a, T>> {
        Some(match packet {
            Packet::SendMessage(send) => match self.producing.address(send.message.headers.address)
            {
                Ok(address) => {
                    let (message, transacted) = (send.message, self.transacts_sends);
                    Request::Send { address, message, transacted, reply: self.open_send(debt) }
                }
                Err(refusal) => return self.refuse_send(debt, refusal),
            },
            Packet::CreditRequest(request) => {
                self.replies.settle(debt, Ok(()));
                Request::Credit { address: request.address, credits: request.credits }
            }
            Packet::Acknowledge(ack) => {
                return self.acknowledge(ack.consumer_id, ack.message_id, true, debt);
            }
            Packet::IndividualAcknowledge(ack) => {
                return self.acknowledge(ack.consumer_id, ack.message_id, false, debt);
            }
            Packet::FlowToken(token) => {
                // It can cross with the consumer's closing.
                if let Some(consumer) = self.consumers.get_mut(&token.consumer_id) {
                    consumer.balance.handle_token(&token);
                    list(
                        consumer,
                        ConsumerKey { session: self.channel, id: token.consumer_id },
                        ready,
                    );
                }
                return self.settle(debt, Ok(()));
            }
            other => return self.handle_rare(other, debt, ready),
        })
    }

    fn handle_rare<'a>(
        &mut self,
        packet: Packet<&'a [u8]>,
        debt: Debt,
        ready: &mut Ready,
    ) -> Option<Request<'a, T>> {
        let mut label = |key, value, unique| Request::Metadata {
            key,
            value,
            unique,
            reply: self.replies.open(debt, Purpose::Plain),
        };
        Some(match packet {
            Packet::AddMetadata(add) => label(add.key, add.data, false),
            Packet::AddMetadataV2(add) => label(add.key, add.data, false),
            Packet::AddUniqueMetadata(add) => label(add.key, add.data, true),

            Packet::CreateAddress(address) => {
                Request::CreateAddress { address, reply: self.open(debt) }
            }
            Packet::CreateQueue(old) => {
                let name = old.address.to_string_lossy();
                let anycast = name.starts_with("jms.queue.") || name.starts_with("jms.tempqueue.");
                let queue =
                    NewQueue::from(old).with_routing_type(anycast.then_some(RoutingType::Anycast));
                Request::CreateQueue { queue, shared: false, reply: self.open(debt) }
            }
            Packet::CreateQueueV2(queue) => {
                Request::CreateQueue { queue, shared: false, reply: self.open(debt) }
            }
            Packet::CreateSharedQueue(old) => {
                return self.handle_rare(NewSharedQueue::from(old).into(), debt, ready);
            }
            Packet::CreateSharedQueueV2(shared) => Request::CreateQueue {
                queue: unshared(shared),
                shared: true,
                reply: self.open(debt),
            },
            Packet::DeleteQueue(delete) => {
                Request::DeleteQueue { name: delete.queue_name, reply: self.open(debt) }
            }
            Packet::QueueQuery(query) => {
                Request::QueueQuery { name: query.queue_name, reply: self.open(debt) }
            }
            Packet::BindingQuery(query) => {
                Request::AddressQuery { address: query.address, reply: self.open(debt) }
            }

            Packet::SendLarge(start) => match self.producing.start_upload(&start) {
                Some(headers) => {
                    Request::StartUpload { headers, reply: self.open_part(debt, Purpose::Upload) }
                }
                None => return self.settle(debt, Ok(())).or(Some(Request::AbortUpload)),
            },
            Packet::SendChunk(chunk) => self.continue_upload(chunk, debt),

            Packet::CreateConsumer(consumer) => return self.create_consumer(consumer, debt),
            Packet::CloseConsumer(close) => {
                let Some(mut consumer) = self.consumers.remove(&close.consumer_id) else {
                    return self.settle(debt, Ok(()));
                };
                let mut returned = Vec::new();
                consumer.give_back(0, &mut returned);
                Request::CloseConsumer {
                    consumer: close.consumer_id,
                    returned,
                    reply: self.open(debt),
                }
            }
            Packet::ForceDelivery(force) => {
                let Some(consumer) = self.consumers.get_mut(&force.consumer_id) else {
                    return self.settle(debt, Ok(()));
                };
                consumer.forced = true;
                let marker = Box::new(force.marker(consumer.queue_name.clone()).into());
                Request::Flush {
                    consumer: force.consumer_id,
                    reply: self.replies.open(debt, Purpose::Flush(marker)),
                }
            }
            Packet::Expire(expired) => {
                self.replies.settle(debt, Ok(()));
                let consumer = self.consumers.get_mut(&expired.consumer_id)?;
                Request::Expire {
                    message: consumer.unacknowledged.acknowledge_one(expired.message_id)?,
                }
            }
            Packet::StartSession(_) | Packet::StopSession(_) => {
                self.started = matches!(packet, Packet::StartSession(_));
                self.list_all(ready);
                return self.settle(debt, Ok(()));
            }

            Packet::Commit(_) if self.failure.is_none() => Request::Commit {
                acknowledged: mem::take(&mut self.acknowledged),
                reply: self.open(debt),
            },
            Packet::Commit(_) => {
                let failure = self.failure.take();
                let returned = self.undo_acknowledgements();
                self.open_rollback(returned, failure, debt)
            }
            // Even without a transaction, Java empties its consumers' buffers before it asks for this.
            Packet::Rollback(rollback) => {
                let returned = self.give_back(rollback.consider_last_message_as_delivered.into());
                self.open_rollback(returned, None, debt)
            }
            Packet::CloseSession(_) => {
                let returned = self.close(false);
                Request::CloseSession { returned, reply: self.replies.open(debt, Purpose::Close) }
            }

            Packet::CreateProducer(_) | Packet::RemoveProducer(_) | Packet::PacketsConfirmed(_) => {
                return self.settle(debt, Ok(()));
            }
            other => return self.settle(debt, Err(Refusal::unsupported(other.packet_type()))),
        })
    }

    #[inline]
    fn open<A>(&mut self, debt: Debt) -> Responder<A> {
        self.replies.open(debt, Purpose::Plain)
    }

    #[inline]
    fn open_part(&mut self, debt: Debt, purpose: Purpose) -> Responder {
        self.open_parts += 1;
        self.replies.open(debt, purpose)
    }

    #[inline]
    fn open_send(&mut self, debt: Debt) -> Responder {
        match self.transacts_sends {
            true => self.open_part(debt, Purpose::TransactedSend),
            false => self.replies.open(debt, Purpose::Send),
        }
    }

    fn open_rollback<'a>(
        &mut self,
        returned: Vec<Returned<T>>,
        failure: Option<Refusal>,
        debt: Debt,
    ) -> Request<'a, T> {
        self.open_rollbacks += 1;
        Request::Rollback { returned, reply: self.replies.open(debt, Purpose::Rollback(failure)) }
    }

    /// For a request that the broker needn't see.
    #[inline]
    fn settle<'a>(&mut self, debt: Debt, outcome: Result<(), Refusal>) -> Option<Request<'a, T>> {
        self.replies.settle(debt, outcome);
        None
    }

    fn refuse_send<'a>(&mut self, debt: Debt, refusal: Refusal) -> Option<Request<'a, T>> {
        let reply = self.open_send(debt);
        self.answer(reply.number, Err(refusal));
        None
    }

    fn continue_upload<'a>(&mut self, chunk: SendChunk<&'a [u8]>, debt: Debt) -> Request<'a, T> {
        let (bytes, transacted) = (chunk.chunk.0, self.transacts_sends);
        match self.producing.continue_upload(chunk) {
            Ok(None) => {
                return Request::ContinueUpload {
                    bytes,
                    reply: self.open_part(debt, Purpose::Upload),
                };
            }
            Ok(Some(headers)) => {
                return Request::FinishUpload {
                    headers,
                    bytes,
                    transacted,
                    reply: self.open_send(debt),
                };
            }
            Err(refusal) if chunk.continues => self.settle(debt, Err(refusal)),
            Err(refusal) => self.refuse_send(debt, refusal),
        };
        Request::AbortUpload
    }

    fn create_consumer<'a>(
        &mut self,
        request: CreateConsumer<&'a [u8]>,
        debt: Debt,
    ) -> Option<Request<'a, T>> {
        let id = request.consumer_id;
        if self.consumers.contains_key(&id) {
            return self
                .settle(debt, Err(Refusal::illegal(format_args!("consumer {id} exists already"))));
        }
        let reply = self.replies.open(debt, Purpose::NewConsumer(id));
        if self.consumers.len() >= self.max_consumers {
            let limit = self.max_consumers;
            let refusal = Refusal::illegal(format_args!(
                "the session has {limit} consumers, which is the limit"
            ));
            self.answer(reply.number, Err(refusal));
            return None;
        }
        let (key, queue_name) =
            (ConsumerKey { session: self.channel, id }, request.queue_name.detach());
        let consumer = Consumer::new(
            key,
            queue_name,
            request.browse_only,
            self.pre_acknowledges,
            self.chunk_size,
        );
        self.consumers.insert(id, consumer);
        Some(Request::CreateConsumer { consumer: request, reply })
    }

    #[inline]
    fn acknowledge<'a>(
        &mut self,
        id: ConsumerId,
        message: MessageId,
        and_earlier: bool,
        debt: Debt,
    ) -> Option<Request<'a, T>> {
        let covered = self.consumers.get_mut(&id).and_then(|consumer| match and_earlier {
            _ if !consumer.acknowledges() => Some(Vec::new()),
            true => consumer.unacknowledged.acknowledge_up_to(message),
            false => consumer.unacknowledged.acknowledge_one(message).map(|one| vec![one]),
        });
        let Some(messages) = covered else {
            let refusal = Refusal::illegal(format_args!(
                "consumer {id} has no message {message} to acknowledge"
            ));
            if self.transacts_acknowledgements {
                self.fail_transaction(refusal.clone());
            }
            return self.settle(debt, Err(refusal));
        };
        if self.transacts_acknowledgements {
            self.acknowledged.extend(messages);
            return self.settle(debt, Ok(()));
        }
        Some(Request::Acknowledge { messages, reply: self.open(debt) })
    }

    pub(super) fn fail_transaction(&mut self, refusal: Refusal) {
        self.failure.get_or_insert(refusal);
    }

    fn undo_acknowledgements(&mut self) -> Vec<Returned<T>> {
        let acknowledged = mem::take(&mut self.acknowledged).into_iter();
        acknowledged.map(|message| Returned { message, delivered: true }).collect()
    }

    /// Ends the transaction, and gives up every message. Of each consumer's unacknowledged ones, the
    /// first `delivered` count as delivered.
    fn give_back(&mut self, delivered: usize) -> Vec<Returned<T>> {
        self.failure = None;
        let mut returned = self.undo_acknowledgements();
        self.consumers
            .values_mut()
            .for_each(|consumer| consumer.give_back(delivered, &mut returned));
        returned
    }

    /// A client that has `vanished` may have seen any message that it was sent.
    pub(super) fn close(&mut self, vanished: bool) -> Vec<Returned<T>> {
        self.closing = true;
        let returned = self.give_back(if vanished { usize::MAX } else { 0 });
        self.consumers.clear();
        returned
    }

    /// Records an outcome. [`write_replies`](Self::write_replies) sends it in its turn.
    #[inline]
    pub(super) fn answer(&mut self, number: u64, mut outcome: Outcome) {
        let Some(slot) = self.replies.find(number) else { return };
        match (&mut slot.purpose, &outcome) {
            (Purpose::TransactedSend | Purpose::Upload, Ok(_)) => self.open_parts -= 1,
            (Purpose::TransactedSend, Err(refusal)) => {
                self.open_parts -= 1;
                self.failure.get_or_insert_with(|| refusal.clone());
            }
            (Purpose::Upload, Err(refusal)) => {
                self.open_parts -= 1;
                self.producing.fail_upload(refusal.clone());
            }
            (Purpose::NewConsumer(id), Err(_)) => drop(self.consumers.remove(id)),
            (Purpose::Rollback(failure), _) => outcome = failure.take().map_or(outcome, Err),
            _ => {}
        }
        slot.outcome = Some(outcome);
    }

    /// Says whether the session has ended.
    #[inline]
    pub(super) fn write_replies(
        &mut self,
        out: &mut Outbox,
        ready: &mut Ready,
    ) -> Result<bool, ConnectionError> {
        while let Some((purpose, unheard)) = self.replies.write_next(out)? {
            match (purpose, unheard) {
                (Purpose::Send, Some(refusal)) => return Err(ConnectionError::SendFailed(refusal)),
                (Purpose::NewConsumer(id), Some(_)) => self.announce_loss(id, out)?,
                (Purpose::NewConsumer(id), None) => {
                    if let Some(consumer) = self.consumers.get_mut(&id) {
                        consumer.announced = true;
                        list(consumer, ConsumerKey { session: self.channel, id }, ready);
                    }
                }
                (Purpose::Rollback(_), _) => {
                    self.open_rollbacks -= 1;
                    self.list_all(ready);
                }
                (Purpose::Close, _) => return Ok(true),
                _ => {}
            }
        }
        Ok(false)
    }

    fn announce_loss(&self, id: ConsumerId, out: &mut Outbox) -> Result<(), ConnectionError> {
        let notice = DisconnectConsumer::new(id);
        // The oldest clients have no such packet.
        if notice.encoded_len(out.version).is_ok() {
            out.send(self.channel, &notice)?;
        }
        Ok(())
    }

    fn list_all(&mut self, ready: &mut Ready) {
        for (&id, consumer) in &mut self.consumers {
            list(consumer, ConsumerKey { session: self.channel, id }, ready);
        }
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
        key: ConsumerKey,
        out: &'a mut Outbox,
        ready: &mut Ready,
    ) -> Option<Demand<'a, T>> {
        let consumer = self.consumers.get_mut(&key.id)?;
        if self.open_rollbacks > 0 || !consumer.is_willing(self.started) {
            return None;
        }
        if !out.has_room_to_deliver() && !consumer.forced {
            list(consumer, key, ready);
            return None;
        }
        Some(consumer.demand(out))
    }
}

#[inline]
fn list<T>(consumer: &mut Consumer<T>, key: ConsumerKey, ready: &mut Ready) {
    if !mem::replace(&mut consumer.listed, true) {
        ready.push_back(key);
    }
}

/// The same settings as an ordinary request.
fn unshared(shared: NewSharedQueue<&[u8]>) -> NewQueue<&[u8]> {
    let mut queue = NewQueue::new(shared.address, shared.queue_name)
        .with_max_consumers(shared.max_consumers.unwrap_or(-1))
        .with_purge_on_no_consumers(shared.purge_on_no_consumers.unwrap_or(false));
    macro_rules! copy {
        ($($field:ident)*) => { $(queue.$field = shared.$field;)* };
    }
    copy!(filter durable routing_type requires_response exclusive last_value last_value_key non_destructive
        consumers_before_dispatch delay_before_dispatch group_rebalance group_buckets auto_delete
        auto_delete_delay auto_delete_message_count group_first_key ring_size enabled
        group_rebalance_pause_dispatch);
    queue
}
