//! A session of the model broker. It panics at any request that a client must never make.

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
};

use artemis_core_codec::{
    Encode, JavaString, Packet, SimpleString, Version,
    message::{Headers, Message},
    packet::*,
    types::{ConsumerId, CorrelationId, ExceptionCode, MessageId, Payload, RoutingType, Xid},
};

use super::store::{Store, Stored, Transaction};

const CHUNK_SIZE: usize = 100 << 10;

/// What goes wrong with a packet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mishap {
    None,
    /// A send, a chunk or a commit is turned down.
    Refusal,
    /// It takes effect, and yet an exception answers it, even if it asked for no reply.
    StorageFailure,
}

struct Consumer {
    queue: SimpleString,
    credit: i64,
    delivering: VecDeque<Stored>,
    /// The rest of a large message.
    chunks: VecDeque<DeliverChunk>,
}

pub struct Session {
    request: CreateSessionV2,
    version: Version,
    started: bool,
    transaction: Transaction,
    branch: Option<Xid>,
    upload: Option<(Headers, Vec<u8>)>,
    consumers: BTreeMap<ConsumerId, Consumer>,
    claims: Vec<JavaString>,
}

impl Session {
    pub fn new(request: CreateSessionV2, version: Version) -> Self {
        let (transaction, consumers, claims) = Default::default();
        Self {
            request,
            version,
            started: false,
            transaction,
            branch: None,
            upload: None,
            consumers,
            claims,
        }
    }

    pub fn holdings(&self) -> impl Iterator<Item = &Stored> {
        self.consumers.values().flat_map(|it| &it.delivering).chain(&self.transaction.acknowledged)
    }

    pub fn close(mut self, store: &mut Store) {
        self.roll_back(store);
        self.claims.iter().for_each(|claim| _ = store.claims.remove(claim));
    }

    /// Gives what is to be written back.
    pub fn handle(&mut self, store: &mut Store, packet: Packet, mishap: Mishap) -> Option<Packet> {
        let id = match &packet {
            Packet::SendMessage(it) => Some(it.correlation_id),
            Packet::SendChunk(it) => it.correlation_id,
            Packet::Commit(it) => it.correlation_id,
            _ => None,
        };
        let id = id.or(Some(CorrelationId::NONE));
        let exception = |code| Some(Exception::new(code).with_correlation_id(id).into());
        let wants_reply = packet.expected_reply().is_some();
        let stores = !wants_reply || id != Some(CorrelationId::NONE);
        match (&packet, mishap) {
            (Packet::SendMessage(_) | Packet::SendChunk(_), Mishap::Refusal) if wants_reply => {
                let start = match (&packet, &self.upload) {
                    (Packet::SendMessage(it), _) => &it.message.body[..],
                    (Packet::SendChunk(it), Some((_, body))) if body.is_empty() => &it.chunk[..],
                    (_, upload) => upload.as_ref().map_or(&[][..], |(_, body)| body),
                };
                store.refused.extend(interop_kit::ledger::number_of(start));
                return exception(ExceptionCode::ADDRESS_FULL);
            }
            (Packet::Commit(_), Mishap::Refusal) => {
                store.give_back(mem::take(&mut self.transaction).acknowledged);
                return exception(ExceptionCode::TRANSACTION_ROLLED_BACK);
            }
            _ => {}
        }
        match self.carry_out(store, packet.into_newest()) {
            None if mishap == Mishap::StorageFailure && stores => {
                exception(ExceptionCode::IO_ERROR)
            }
            None => wants_reply.then(|| NullResponse::new().with_correlation_id(id).into()),
            reply => reply,
        }
    }

    /// `None` if there is no more to say than yes.
    fn carry_out(&mut self, store: &mut Store, packet: Packet) -> Option<Packet> {
        match packet {
            Packet::StartSession(_) => self.started = true,
            Packet::StopSession(_) => self.started = false,
            Packet::CreateProducer(_) | Packet::RemoveProducer(_) | Packet::CloseSession(_) => {}
            Packet::CreditRequest(it) => {
                return Some(CreditGrant::new(it.credits, it.address).into());
            }
            Packet::AddUniqueMetadata(it) if store.claims.insert(it.data.clone()) => {
                self.claims.push(it.data)
            }
            Packet::AddUniqueMetadata(_) => {
                return Some(Exception::new(ExceptionCode::DUPLICATE_METADATA).into());
            }
            Packet::CreateQueueV2(it) => _ = store.queues.entry(it.queue_name).or_default(),
            Packet::QueueQuery(it) => return Some(self.describe(store, it.queue_name)),
            Packet::BindingQuery(it) => {
                let exists = store.queues.contains_key(&it.address);
                let names = exists.then_some(it.address).into_iter().collect();
                let info =
                    AddressInfo::new(exists).with_queue_names(names).with_supports_anycast(exists);
                return Some(info.with_auto_create_queues(true).for_version(self.version));
            }
            Packet::SendMessage(it) => self.accept(store, it.message, false),
            Packet::SendLarge(it) => self.upload = Some((it.headers, Vec::new())),
            Packet::SendChunk(it) => {
                self.upload
                    .as_mut()
                    .expect("a chunk follows its headers")
                    .1
                    .extend_from_slice(&it.chunk);
                if let Some((headers, body)) = self.upload.take_if(|_| !it.continues) {
                    self.accept(store, Message { headers, body: Payload(body.into()) }, true);
                }
            }
            Packet::CreateConsumer(it) if !store.queues.contains_key(&it.queue_name) => {
                return Some(Exception::new(ExceptionCode::QUEUE_DOES_NOT_EXIST).into());
            }
            Packet::CreateConsumer(it) => {
                let (queue, (delivering, chunks)) = (it.queue_name.clone(), Default::default());
                self.consumers
                    .insert(it.consumer_id, Consumer { queue, credit: 0, delivering, chunks });
                return Some(self.describe(store, it.queue_name));
            }
            Packet::CloseConsumer(it) => {
                store.give_back(
                    self.consumers.remove(&it.consumer_id).into_iter().flat_map(|it| it.delivering),
                );
            }
            Packet::FlowToken(it) => self.consumer(it.consumer_id).credit += i64::from(it.credits),
            Packet::Acknowledge(it) => self.acknowledge(it.consumer_id, it.message_id, true),
            Packet::IndividualAcknowledge(it) => {
                self.acknowledge(it.consumer_id, it.message_id, false)
            }
            Packet::Commit(_) => store.commit(mem::take(&mut self.transaction)),
            Packet::Rollback(_) => self.roll_back(store),
            other => {
                let code = self.carry_out_xa(store, other).err();
                return Some(XaResponse::new(code.is_some(), code.unwrap_or(0)).into());
            }
        }
        None
    }

    fn carry_out_xa(&mut self, store: &mut Store, packet: Packet) -> Result<(), i32> {
        const UNKNOWN_BRANCH: i32 = -4;
        const PROTOCOL_ERROR: i32 = -6;
        match packet {
            Packet::XaStart(it) => assert_eq!(self.branch.replace(it.xid), None),
            Packet::XaEnd(it) => {
                let xid = self.branch.take_if(|xid| *xid == it.xid).ok_or(UNKNOWN_BRANCH)?;
                let branch = mem::take(&mut self.transaction);
                let rolled_back = branch.sends.iter().any(|it| store.knows_resend_id(&it.message));
                store.branches.insert(xid, branch);
                if rolled_back {
                    return Err(PROTOCOL_ERROR);
                }
            }
            Packet::XaPrepare(it) => {
                store.branches.get_mut(&it.xid).ok_or(UNKNOWN_BRANCH)?.prepared = true
            }
            Packet::XaCommit(it) => {
                let branch = store.branches.remove(&it.xid).ok_or(UNKNOWN_BRANCH)?;
                store.commit(branch);
            }
            Packet::XaRollback(it) => {
                self.roll_back(store);
                let branch = store.branches.remove(&it.xid).ok_or(UNKNOWN_BRANCH)?;
                store.give_back(branch.acknowledged);
            }
            other => panic!("the model doesn't know {other:?}"),
        }
        Ok(())
    }

    fn describe(&self, store: &Store, name: SimpleString) -> Packet {
        let info = QueueInfo::new(store.queues.contains_key(&name)).with_durable(true);
        let info = info.with_routing_type(Some(RoutingType::Anycast)).with_name(Some(name.clone()));
        info.with_address(Some(name)).for_version(self.version)
    }

    fn check_branch(&self) {
        assert!(
            !self.request.xa || self.request.auto_commit_sends || self.branch.is_some(),
            "work outside a branch takes effect at once"
        );
    }

    fn accept(&mut self, store: &mut Store, message: Message, is_large: bool) {
        self.check_branch();
        let stored = Stored { message, is_large, deliveries: 0 };
        if self.request.auto_commit_sends {
            store.route(stored)
        } else {
            self.transaction.sends.push(stored)
        }
    }

    fn consumer(&mut self, id: ConsumerId) -> &mut Consumer {
        self.consumers.get_mut(&id).expect("the consumer is open")
    }

    fn acknowledge(&mut self, consumer: ConsumerId, message: MessageId, and_earlier: bool) {
        self.check_branch();
        let delivering = &mut self.consumer(consumer).delivering;
        let last =
            delivering.iter().position(|it| it.id() == message).expect("the message is held");
        let covered: Vec<_> = delivering.drain(if and_earlier { 0 } else { last }..=last).collect();
        if !self.request.auto_commit_acks && (!self.request.xa || self.branch.is_some()) {
            self.transaction.acknowledged.extend(covered);
        }
    }

    fn roll_back(&mut self, store: &mut Store) {
        store.give_back(mem::take(&mut self.transaction).acknowledged);
        for consumer in self.consumers.values_mut() {
            consumer.chunks.clear();
            store.give_back(consumer.delivering.drain(..));
        }
    }

    /// The next delivery or chunk that a consumer has credit for.
    pub fn deliver(&mut self, store: &mut Store) -> Option<Packet> {
        let mut willing = self.consumers.iter_mut().filter(|(_, it)| self.started && it.credit > 0);
        willing.find_map(|(&id, consumer)| {
            let packet = consumer
                .chunks
                .pop_front()
                .map(Packet::from)
                .or_else(|| consumer.start(store, id))?;
            consumer.credit -= packet.encoded_len(self.version).unwrap() as i64;
            Some(packet)
        })
    }
}

impl Consumer {
    fn start(&mut self, store: &mut Store, id: ConsumerId) -> Option<Packet> {
        let mut stored = store.queues.get_mut(&self.queue)?.pop_front()?;
        stored.deliveries += 1;
        self.delivering.push_back(stored.clone());
        let Stored { message, is_large, deliveries } = stored;
        if !is_large {
            return Some(Deliver::new(message, id).with_delivery_count(deliveries).into());
        }
        let size = message.body.len();
        for start in (0..size).step_by(CHUNK_SIZE) {
            let end = size.min(start + CHUNK_SIZE);
            self.chunks.push_back(DeliverChunk::new(
                Payload(message.body.0.slice(start..end)),
                end < size,
                id,
            ));
        }
        Some(
            DeliverLarge::new(id, size as i64, message.headers)
                .with_delivery_count(deliveries)
                .into(),
        )
    }
}
