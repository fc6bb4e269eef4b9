//! A queue: which of its consumers gets the next message.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, VecDeque},
    error::Error,
    mem,
};

use artemis_core_codec::{
    channel::broker::{ConsumerKey, Demand, MessageSlot, Refusal},
    message,
    packet::{CreateConsumer, NewQueue, QueueInfo},
    types::{ExceptionCode, RoutingType},
};
use slab::Slab;

use super::{
    clients::{Client, ClientId, Clients, Delivered},
    definitions,
};
use crate::{
    cursor::{Body, BodyId, Bookmark, Contents, Cursor, Depot, Held, epoch_millis},
    selector::Selector,
};

/// Never used again.
pub(super) type QueueId = u64;
pub(super) type Queues = BTreeMap<QueueId, Queue>;
/// A consumer within its queue.
pub(super) type Seat = usize;

/// Groups that hash alike share a consumer, which bounds the table.
const GROUP_BUCKETS: i32 = 1 << 16;

/// What ends a queue, other than a request to delete it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lifetime {
    Unlimited,
    Connection(ClientId),
    Consumers,
}

pub(super) struct Queue {
    pub(super) definition: NewQueue,
    pub(super) lifetime: Lifetime,
    pub(super) cursor: Cursor,
    /// No message in memory expires before this.
    pub(super) next_expiry: Option<i64>,
    /// It is on the list of those that may have something to deliver.
    pub(super) listed: bool,
    id: QueueId,
    selector: Option<Selector>,
    consumers: Slab<Consumer>,
    /// Those that could take a message when last asked: first those in the middle of a large one,
    /// then by priority, then by how long they have waited.
    willing: VecDeque<Seat>,
    /// So many of the waiting messages have been passed over by all of those. While there are no
    /// others, nobody need be asked.
    pub(super) passed_over: u64,
    groups: HashMap<i32, Seat>,
}

struct Consumer {
    client: ClientId,
    key: ConsumerKey,
    selector: Option<Selector>,
    browses: bool,
    priority: i32,
    bookmark: Bookmark,
    willing: bool,
    /// The large body that it is being sent.
    body: Option<BodyId>,
}

/// What became of one attempt to deliver.
pub(super) enum Step {
    Delivered,
    Expired(Held),
    Idle,
}

impl Queue {
    pub(super) fn new(
        id: QueueId,
        definition: NewQueue,
        selector: Option<Selector>,
        lifetime: Lifetime,
        cursor: Cursor,
    ) -> Self {
        Self {
            // Any that were stored may have expired meanwhile.
            next_expiry: (cursor.total() > 0).then_some(0),
            definition,
            lifetime,
            cursor,
            listed: false,
            id,
            selector,
            consumers: Slab::new(),
            willing: VecDeque::new(),
            passed_over: 0,
            groups: HashMap::new(),
        }
    }

    pub(super) fn routing_type(&self) -> RoutingType {
        self.definition.routing_type.unwrap_or(RoutingType::Multicast)
    }

    pub(super) fn has_consumers(&self) -> bool {
        !self.consumers.is_empty()
    }

    pub(super) fn wants(&self, message: &Contents<'_>) -> bool {
        (self.has_consumers() || !self.definition.purge_on_no_consumers)
            && selects(&self.selector, message)
    }

    pub(super) fn describe(&self) -> QueueInfo {
        let definition = &self.definition;
        QueueInfo::new(true)
            .with_name(Some(definition.queue_name.clone()))
            .with_address(Some(definition.address.clone()))
            .with_filter(definition.filter.clone())
            .with_routing_type(Some(self.routing_type()))
            .with_durable(definition.durable)
            .with_temporary(self.lifetime != Lifetime::Unlimited)
            .with_auto_created(definition.auto_created)
            .with_max_consumers(definition.max_consumers)
            .with_purge_on_no_consumers(definition.purge_on_no_consumers)
            .with_exclusive(Some(definition.exclusive == Some(true)))
            .with_consumer_count(self.consumers.len() as i32)
            .with_message_count(self.cursor.total() as i64)
    }

    pub(super) fn attach(
        &mut self,
        client: ClientId,
        key: ConsumerKey,
        request: &CreateConsumer<&[u8]>,
    ) -> Result<Seat, Refusal> {
        if usize::try_from(self.definition.max_consumers)
            .is_ok_and(|limit| self.consumers.len() >= limit)
        {
            return Err(Refusal::new(
                ExceptionCode::MAX_CONSUMER_LIMIT_EXCEEDED,
                "the queue has all the consumers that it may",
            ));
        }
        Ok(self.consumers.insert(Consumer {
            client,
            key,
            selector: definitions::selector(request.filter)?,
            browses: request.browse_only,
            priority: request.priority,
            bookmark: Bookmark::default(),
            willing: false,
            body: None,
        }))
    }

    pub(super) fn detach(&mut self, seat: Seat, depot: &mut Depot) {
        self.consumers.remove(seat).release_body(depot);
        self.willing.retain(|&other| other != seat);
        let groups = self.groups.len();
        self.groups.retain(|_, owner| *owner != seat);
        // The others have passed over the messages of its groups.
        if self.groups.len() < groups {
            let others = self.consumers.iter_mut().filter(|(_, consumer)| !consumer.browses);
            others.for_each(|(_, consumer)| consumer.bookmark = Bookmark::default());
            self.passed_over = 0;
        }
    }

    /// Puts a consumer in line, unless it is there.
    pub(super) fn wake(&mut self, seat: Seat) {
        if !mem::replace(&mut self.consumers[seat].willing, true) {
            self.passed_over = 0;
            self.line_up(seat);
        }
    }

    fn line_up(&mut self, seat: Seat) {
        let rank = |seat: Seat| {
            let consumer = &self.consumers[seat];
            consumer.body.is_none().then_some(Reverse(consumer.priority))
        };
        let place = self.willing.partition_point(|&other| rank(other) <= rank(seat));
        self.willing.insert(place, seat);
    }

    /// Gives one frame to the first consumer in line that has use for one, and sends it to the back.
    pub(super) fn step(&mut self, clients: &mut Clients, depot: &mut Depot) -> Step {
        let (mut place, has_news) = (0, self.cursor.len() > self.passed_over);
        while let Some(&seat) = self.willing.get(place) {
            let Consumer { client: id, body, .. } = self.consumers[seat];
            // Those in the middle of a large message stand first.
            if !has_news && body.is_none() {
                break;
            }
            let client = clients.get(id);
            let served = self.serve(seat, client, depot);
            let (failed, step) = (served.is_err(), client.check(served).flatten());
            if matches!(step, Some(Step::Idle)) && body.is_none() {
                place += 1;
                continue;
            }
            if failed || step.is_some() {
                clients.touch(id);
            }
            self.willing.remove(place);
            match step {
                None => self.consumers[seat].willing = false,
                // Its large message was rolled back, so it no longer stands first.
                Some(Step::Idle) => self.line_up(seat),
                Some(step) => {
                    self.line_up(seat);
                    return step;
                }
            }
        }
        self.passed_over = self.cursor.len();
        Step::Idle
    }

    /// `None` if the consumer can take nothing now.
    fn serve(
        &mut self,
        seat: Seat,
        client: &mut Client,
        depot: &mut Depot,
    ) -> Result<Option<Step>, Box<dyn Error>> {
        let consumer = &mut self.consumers[seat];
        let slot = match client.connection.demand(consumer.key).filter(|_| client.failure.is_none())
        {
            None => return Ok(None),
            Some(Demand::Message(slot)) => slot,
            Some(Demand::Chunk(slot)) => {
                let body = consumer.body.ok_or("a large message has no body")?;
                if depot.bodies().read(body, slot.offset(), |bytes| slot.deliver(bytes))?? {
                    consumer.release_body(depot);
                }
                return Ok(Some(Step::Delivered));
            }
        };
        consumer.release_body(depot);

        if consumer.browses {
            let wanted = |message: &Contents<'_>| {
                !has_expired(message) && selects(&consumer.selector, message)
            };
            let Some((message, deliveries)) =
                self.cursor.peek(&mut consumer.bookmark, depot, wanted)?
            else {
                return Ok(Some(Step::Idle));
            };
            consumer.deliver(slot, message.contents(), deliveries, None, depot)?;
            return Ok(Some(Step::Delivered));
        }

        let exclusive = self.definition.exclusive == Some(true);
        let group_of = |message: &Contents<'_>| match exclusive {
            true => Some(0),
            false => Some(message.headers.group_id().ok()??.java_hash_code() % GROUP_BUCKETS),
        };
        let wanted = |message: &Contents<'_>| {
            let owner =
                (!self.groups.is_empty()).then(|| self.groups.get(&group_of(message)?)).flatten();
            owner.is_none_or(|&owner| owner == seat) && selects(&consumer.selector, message)
        };
        let Some(held) = self.cursor.take(&mut consumer.bookmark, depot, wanted)? else {
            return Ok(Some(Step::Idle));
        };
        let (message, count) = (held.message().clone(), held.deliveries().saturating_add(1));
        let contents = message.contents();
        if has_expired(&contents) {
            return Ok(Some(Step::Expired(held)));
        }
        self.groups.extend(group_of(&contents).map(|group| (group, seat)));
        if let Some(done) = consumer.deliver(
            slot,
            contents,
            count,
            Some(Delivered { queue: self.id, held }),
            depot,
        )? {
            self.cursor.remove(done.held, depot);
        }
        Ok(Some(Step::Delivered))
    }
}

impl Consumer {
    fn deliver(
        &mut self,
        slot: MessageSlot<'_, Delivered>,
        Contents { headers, body }: Contents<'_>,
        count: i32,
        handle: Option<Delivered>,
        depot: &mut Depot,
    ) -> Result<Option<Delivered>, Box<dyn Error>> {
        Ok(match body {
            Body::Inline(body) => {
                slot.deliver(message::Message { body, headers }, count, handle)?
            }
            Body::Large { id, size } => {
                depot.bodies().hold(id);
                self.body = Some(id);
                slot.deliver_large(headers, size, count, handle)?
            }
        })
    }

    fn release_body(&mut self, depot: &mut Depot) {
        if let Some(body) = self.body.take() {
            depot.bodies().release(body);
        }
    }
}

fn selects(selector: &Option<Selector>, message: &Contents<'_>) -> bool {
    selector.as_ref().is_none_or(|selector| selector.matches(message))
}

fn has_expired(message: &Contents<'_>) -> bool {
    message.headers.expiration != 0 && message.headers.expiration <= epoch_millis()
}
