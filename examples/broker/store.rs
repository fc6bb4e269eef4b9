//! The queues, and the granter that guards their limits.

use std::{collections::HashMap, time::Instant};

use artemis_core_codec::{
    ChannelId, Encode, Packet, SimpleString, Version,
    credit::{Admission, Cause, ConnectionId, Decision, Granter, GranterSettings, Policy, Reply},
    message::{Headers, Message},
    packet::{BindingQueryResponseV5, CreateQueueV2, Deliver, DeliverLarge, QueueQueryResponseV3},
    types::{ConsumerId, ExceptionCode, MessageId, Payload, RoutingType},
};
use tokio::sync::watch;

use crate::{
    cursor::{Cursor, Held},
    disk::{Disk, Extent},
    refusal::Refusal,
};

const MAX_QUEUES: usize = 10_000;
/// Room past the disk's limit, for messages whose credit was granted before it was reached.
const DISK_RESERVE: u64 = 16 << 20;

/// Queues are never deleted, so this stays valid.
#[derive(Clone, Copy)]
pub struct QueueId(usize);

/// An address has one queue here, so its routing type makes no difference.
pub struct Queue {
    pub name: SimpleString,
    pub consumers: i32,
    pub cursor: Cursor,
    address: SimpleString,
    routing_type: RoutingType,
}

pub enum Body<'a> {
    Ordinary(Payload<&'a [u8]>),
    Large(Extent),
}

pub struct Store {
    pub granter: Granter,
    pub disk: Disk,
    /// Wakes the connections, to look for deliveries and credit.
    pub changed: watch::Sender<()>,
    queues: Vec<Queue>,
    by_name: HashMap<SimpleString, QueueId>,
    by_address: HashMap<SimpleString, QueueId>,
    credit_replies: HashMap<ConnectionId, Vec<Reply>>,
    last_id: MessageId,
}

/// Queues.
impl Store {
    pub fn new(limits: GranterSettings, disk: Disk) -> Self {
        Self {
            granter: Granter::new(limits),
            disk,
            changed: watch::Sender::new(()),
            queues: Vec::new(),
            by_name: HashMap::new(),
            by_address: HashMap::new(),
            credit_replies: HashMap::new(),
            last_id: MessageId(0),
        }
    }

    pub fn create_queue(&mut self, request: &CreateQueueV2<&[u8]>) -> Result<(), Refusal> {
        let (name, address) = (request.queue_name.detach(), request.address.detach());
        if self.by_name.contains_key(&name) {
            // After a reconnect, Java asks for its consumers' queues again, and awaits no reply.
            let exists = Refusal::new(ExceptionCode::QUEUE_EXISTS, "the queue exists already");
            return if request.requires_response { Err(exists) } else { Ok(()) };
        }
        let longest = self.granter.settings().max_address_len;
        let last_value = request.last_value == Some(true) || request.last_value_key.is_some();
        Refusal::if_any(&[
            (self.by_address.contains_key(&address), "a second queue on an address"),
            (self.queues.len() >= MAX_QUEUES, "this many queues"),
            (name.units().count().max(address.units().count()) > longest, "names this long"),
            (address.bare_address() != address, "fully qualified queue names"),
            (request.filter.is_some(), "filters"),
            (request.temporary, "temporary queues"),
            (request.purge_on_no_consumers, "purging queues"),
            (request.max_consumers != -1 || request.exclusive == Some(true), "consumer limits"),
            (last_value, "last-value queues"),
            (request.non_destructive == Some(true), "non-destructive queues"),
            (request.ring_size.is_some_and(|size| size != -1), "ring queues"),
        ])?;
        let id = QueueId(self.queues.len());
        self.by_name.insert(name.clone(), id);
        self.by_address.insert(address.clone(), id);
        let routing_type = request.routing_type.unwrap_or(RoutingType::Multicast);
        self.queues.push(Queue {
            name,
            address,
            routing_type,
            consumers: 0,
            cursor: Cursor::default(),
        });
        Ok(())
    }

    pub fn find(&self, name: SimpleString<&[u8]>) -> Option<QueueId> {
        self.by_name.get(name.as_bytes()).copied()
    }

    pub fn queue(&mut self, id: QueueId) -> &mut Queue {
        &mut self.queues[id.0]
    }

    pub fn describe_queue(&self, name: SimpleString<&[u8]>) -> QueueQueryResponseV3 {
        let absent = QueueQueryResponseV3::new(false).with_auto_create_queues(true);
        let Some(queue) = self.find(name).map(|id| &self.queues[id.0]) else {
            return absent.with_name(Some(name.detach())).with_address(Some(name.detach()));
        };
        QueueQueryResponseV3::new(true)
            .with_name(Some(queue.name.clone()))
            .with_address(Some(queue.address.clone()))
            .with_routing_type(Some(queue.routing_type))
            .with_consumer_count(queue.consumers)
            .with_message_count(queue.cursor.len() as i64)
    }

    pub fn describe_address(&self, address: SimpleString<&[u8]>) -> BindingQueryResponseV5 {
        let queue = self.by_address.get(address.as_bytes()).map(|id| &self.queues[id.0]);
        BindingQueryResponseV5::new(queue.is_some())
            .with_queue_names(queue.iter().map(|queue| queue.name.clone()).collect())
            .with_auto_create_addresses(true)
            .with_auto_create_queues(true)
            .with_supports_anycast(true)
            .with_supports_multicast(true)
    }
}

/// Messages.
impl Store {
    /// Takes a message in, unless the limits and the policy say otherwise.
    ///
    /// A sender that awaits no reply would never hear that its address is full. Its message is kept,
    /// on disk, and it learns when its next credit is refused.
    pub fn accept(
        &mut self,
        mut headers: Headers<&[u8]>,
        body: Body<'_>,
        awaits_reply: bool,
    ) -> Result<(), Refusal> {
        let Some(&id) = headers.address.and_then(|to| self.by_address.get(to.as_bytes())) else {
            return Err(Refusal::new(
                ExceptionCode::QUEUE_DOES_NOT_EXIST,
                "the address has no queue",
            ));
        };
        Refusal::if_any(&[(headers.scheduled_delivery()?.is_some(), "scheduled delivery")])?;
        self.check_disk()?;

        let Queue { address, cursor, .. } = &mut self.queues[id.0];
        let has_room = match self.granter.admit(address) {
            // BLOCK accepts whatever has been paid for, but memory needn't hold it.
            Admission::Accept => self.granter.status(address).decision == Decision::Grant,
            Admission::Drop(_) => return Ok(()),
            Admission::Reject(cause) if awaits_reply => return Err(full(cause)),
            Admission::Reject(_) | Admission::Page => false,
        };

        self.last_id.0 += 1;
        headers.message_id = self.last_id;
        let (delivery, large_body): (Packet<_>, _) = match body {
            Body::Ordinary(body) => {
                (Deliver::new(Message { body, headers }, ConsumerId(0)).into(), None)
            }
            Body::Large(body) => {
                (DeliverLarge::new(ConsumerId(0), body.len() as i64, headers).into(), Some(body))
            }
        };
        let mut frame = Vec::with_capacity(delivery.encoded_len(Version::LATEST)?);
        delivery.encode(ChannelId::FIRST_SESSION, Version::LATEST, &mut frame)?;

        // PAGE limits memory. The other policies limit the queue, wherever its messages are.
        let in_memory = has_room && large_body.is_none() && !cursor.is_paging();
        let counts = in_memory || self.granter.settings().address_defaults.policy != Policy::Page;
        let size = frame.len() as u64 + large_body.as_ref().map_or(0, Extent::len);
        let charge = if counts { size } else { 0 };
        if in_memory {
            cursor.keep(self.last_id, charge, frame);
        } else {
            cursor.page(self.last_id, charge, &frame, large_body, &self.disk)?;
        }
        if counts {
            self.granter.add_message(address, charge).expect("every queue's address fits");
        }
        self.changed.send_replace(());
        Ok(())
    }

    /// Stops even a producer that takes no notice of credit.
    pub fn check_disk(&mut self) -> Result<(), Refusal> {
        let used = self.disk.used();
        self.granter.set_disk_usage(used);
        match self.granter.settings().disk_max_bytes {
            Some(limit) if used >= limit.saturating_add(DISK_RESERVE) => Err(full(Cause::Disk)),
            _ => Ok(()),
        }
    }

    /// Forgets an acknowledged message.
    pub fn remove(&mut self, id: QueueId, held: Held) {
        let Queue { address, cursor, .. } = &mut self.queues[id.0];
        if held.charge > 0 {
            self.granter.remove_message(address, held.charge).expect("it was added with this size");
        }
        drop(held);
        cursor.release_pages();
    }
}

/// Credit.
impl Store {
    /// The answers that are due to one connection's producers. Other connections are woken for theirs.
    pub fn credit_replies(&mut self, connection: ConnectionId, now: Instant) -> Vec<Reply> {
        self.granter.set_disk_usage(self.disk.used());
        self.granter.handle_timeout(now);
        while let Some(reply) = self.granter.poll_reply() {
            if reply.session.connection != connection {
                self.changed.send_replace(());
            }
            self.credit_replies.entry(reply.session.connection).or_default().push(reply);
        }
        self.credit_replies.remove(&connection).unwrap_or_default()
    }

    pub fn close_connection(&mut self, connection: ConnectionId) {
        self.granter.close_connection(connection);
        self.credit_replies.remove(&connection);
        // Its last acknowledgements may have made room for another's producers.
        self.changed.send_replace(());
    }
}

fn full(cause: Cause) -> Refusal {
    Refusal::new(ExceptionCode::ADDRESS_FULL, cause)
}
