//! Finding out whether an address has a queue for a message, and creating one as JMS does.

use std::{boxed::Box, vec::Vec};

use crate::{
    Packet, SimpleString, Version,
    channel::client::{Error, Reply},
    packet::{AddressInfo, BindingQuery, CreateAddress, NewQueue, QueueQuery},
    types::{ExceptionCode, RoutingType},
};

const SEPARATOR: &[u8] = b":\0:\0";

/// What takes an address's messages.
#[derive(Clone)]
pub(super) enum Target {
    /// Whoever subscribes, if anyone does.
    Topic,
    AnyQueue,
    Queue(SimpleString),
}

impl Target {
    pub(super) fn is_in(&self, info: &AddressInfo) -> bool {
        match self {
            Self::Topic => true,
            Self::AnyQueue => !info.queue_names.is_empty(),
            Self::Queue(name) => info.queue_names.iter().any(|other| other == *name),
        }
    }
}

pub(super) enum Step {
    Ask(Box<Packet>),
    Done(Result<Target, Error>),
}

pub(super) struct Lookup {
    address: SimpleString,
    routing: Option<RoutingType>,
    pub(super) may_create: bool,
    tried_creating: bool,
    info: Box<AddressInfo>,
    /// Queues of the address whose routing type is unknown. The last is being asked about.
    candidates: Vec<SimpleString>,
    saw_subscription: bool,
    /// A queue of the address on another node of the cluster.
    elsewhere: Option<SimpleString>,
    creating: Option<Target>,
}

impl Lookup {
    /// Its first request is a [`BindingQuery`].
    pub(super) fn new(address: SimpleString, routing: Option<RoutingType>) -> Self {
        Self {
            address,
            routing,
            may_create: false,
            tried_creating: false,
            info: Box::new(AddressInfo::new(false)),
            candidates: Vec::new(),
            saw_subscription: false,
            elsewhere: None,
            creating: None,
        }
    }

    pub(super) fn handle_reply(&mut self, reply: Result<Reply, Error>, version: Version) -> Step {
        match (reply, self.creating.take()) {
            (Ok(_), Some(target)) => Step::Done(Ok(target)),
            (Ok(Reply::Address(info)), None) => {
                self.info = info;
                self.judge_address(version)
            }
            (Ok(reply), None) => {
                let candidate = self.candidates.pop();
                match reply {
                    Reply::Queue(queue) if queue.exists && queue.name == candidate => {
                        self.saw_subscription |= queue.routing_type == Some(RoutingType::Multicast);
                        if let (Some(RoutingType::Anycast), Some(name)) =
                            (queue.routing_type, candidate)
                        {
                            return Step::Done(Ok(Target::Queue(name)));
                        }
                    }
                    // For a queue on another node, a broker describes none, or its bridge's queue.
                    _ => self.elsewhere = candidate,
                }
                self.try_next_candidate(version)
            }
            // Another client may have been quicker.
            (Err(error), Some(_))
                if error.is_rejection(ExceptionCode::QUEUE_EXISTS)
                    || error.is_rejection(ExceptionCode::ADDRESS_EXISTS) =>
            {
                ask(BindingQuery::new(self.address.clone()))
            }
            (Err(error), _) => Step::Done(Err(error.not_done())),
        }
    }

    fn judge_address(&mut self, version: Version) -> Step {
        let (info, knows_types) = (&self.info, version >= Version::ADDRESS_ROUTING_TYPES);
        let only_topic = info.supports_multicast && !info.supports_anycast;
        let only_queues = info.supports_anycast && !info.supports_multicast;
        let has_queues = !info.queue_names.is_empty();
        let found = |target| Step::Done(Ok(target));

        if let Some(name) = self.named_queue() {
            let target = Target::Queue(name.clone());
            let unmarked = if only_topic { RoutingType::Multicast } else { RoutingType::Anycast };
            return match target.is_in(info) {
                true => found(target),
                false => self.create_queue(name, self.routing.unwrap_or(unmarked), version),
            };
        }
        match self.routing {
            Some(RoutingType::Multicast) if only_queues => self.fail("is a queue, not a topic"),
            Some(RoutingType::Multicast) if info.exists => found(Target::Topic),
            // Only other nodes have it.
            Some(RoutingType::Multicast) if has_queues && !self.may_create => found(Target::Topic),
            Some(RoutingType::Multicast) => self.create_topic(version),
            None if only_topic => found(Target::Topic),
            None if has_queues => found(Target::AnyQueue),
            None if info.exists && !knows_types => self.fail(
                "has no queue, and this broker doesn't say whether it is a topic; \
                 give the message a routing type",
            ),
            Some(RoutingType::Anycast) if only_topic => self.fail("is a topic, not a queue"),
            _ => {
                self.candidates = info.queue_names.iter().map(|name| name.detach()).collect();
                self.candidates.sort_by_key(|name| *name == self.address);
                match self.candidates.pop_if(|_| only_queues || version < Version::ROUTING_TYPES) {
                    Some(name) => found(Target::Queue(name)),
                    None => self.try_next_candidate(version),
                }
            }
        }
    }

    fn try_next_candidate(&mut self, version: Version) -> Step {
        match self.candidates.last() {
            Some(name) => ask(QueueQuery::new(name.clone())),
            None if self.saw_subscription && !self.info.supports_anycast => {
                self.fail("is a topic, not a queue")
            }
            // As in JMS, this node gets a queue too if it may.
            None => match self.elsewhere.take().filter(|_| !self.may_create_queue()) {
                Some(name) => Step::Done(Ok(Target::Queue(name))),
                None => self.create_queue(self.address.clone(), RoutingType::Anycast, version),
            },
        }
    }

    /// The `queue` of `address::queue`.
    fn named_queue(&self) -> Option<SimpleString> {
        let rest = &self.address.as_bytes()[self.address.bare_address().as_bytes().len()..];
        Some(SimpleString::from_utf16le(rest.strip_prefix(SEPARATOR)?).detach())
    }

    fn may_create_queue(&self) -> bool {
        self.may_create && self.info.auto_create_queues
    }

    fn create_queue(&mut self, name: SimpleString, routing: RoutingType, version: Version) -> Step {
        if self.tried_creating {
            return self.fail("has no queue, and a queue elsewhere has the name that it needs");
        }
        if !self.may_create_queue() {
            return self.fail("has no queue, and none may be created");
        }
        let mut queue = NewQueue::new(self.address.bare_address().detach(), name.clone())
            .with_routing_type(Some(routing))
            .with_auto_created(true);
        queue.max_consumers = self.info.default_max_consumers;
        queue.purge_on_no_consumers = self.info.default_purge_on_no_consumers;
        (self.tried_creating, self.creating) = (true, Some(Target::Queue(name)));
        ask(queue.for_version(version))
    }

    fn create_topic(&mut self, version: Version) -> Step {
        // Before routing types, a topic was no more than a name.
        if version < Version::ROUTING_TYPES {
            return Step::Done(Ok(Target::Topic));
        }
        if self.tried_creating || !self.may_create || !self.info.auto_create_addresses {
            return self.fail("doesn't exist, and may not be created");
        }
        (self.tried_creating, self.creating) = (true, Some(Target::Topic));
        let routing = [RoutingType::Multicast].into_iter().collect();
        ask(CreateAddress::new(self.address.clone(), routing).with_auto_created(true))
    }

    fn fail(&self, reason: &'static str) -> Step {
        Step::Done(Err(Error::NoQueue { address: self.address.clone(), reason }))
    }
}

fn ask(request: impl Into<Packet>) -> Step {
    Step::Ask(Box::new(request.into()))
}
