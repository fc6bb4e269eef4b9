//! Where messages go and come from.

use std::fmt;

use artemis_core_codec::{SimpleString, channel::client::IfNoQueue, types::RoutingType};

/// A queue: each message goes to one consumer, and waits until there is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Queue<S>(pub S);

/// A topic: each message goes to every subscription that exists when it is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topic<S>(pub S);

/// Any place to send to. `address::queue` as a name picks one queue of an address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Destination {
    /// A [`Queue`]. It is created on first use, if the broker allows.
    Queue(String),
    /// A [`Topic`], likewise.
    Topic(String),
    /// A queue that lasts as long as the connection that made it.
    TemporaryQueue(String),
    /// A topic that does.
    TemporaryTopic(String),
    /// An address with whatever queues it has, as Artemis's core clients name it.
    Address(String),
}

impl Destination {
    /// The name, without a prefix.
    pub fn name(&self) -> &str {
        let (Self::Queue(name)
        | Self::Topic(name)
        | Self::TemporaryQueue(name)
        | Self::TemporaryTopic(name)
        | Self::Address(name)) = self;
        name
    }

    pub(crate) fn address(&self) -> SimpleString {
        self.name().into()
    }

    pub(crate) fn routing(&self) -> Option<RoutingType> {
        match self {
            Self::Queue(_) | Self::TemporaryQueue(_) => Some(RoutingType::Anycast),
            Self::Topic(_) | Self::TemporaryTopic(_) => Some(RoutingType::Multicast),
            Self::Address(_) => None,
        }
    }

    /// What its messages say. Given a routing type, Artemis makes a durable queue for a message if
    /// its node has none, as when a temporary queue is on another node or has just gone.
    pub(crate) fn message_routing(&self) -> Option<RoutingType> {
        self.routing().filter(|_| !matches!(self, Self::TemporaryQueue(_)))
    }

    /// A temporary one that has gone must not come back as a lasting one.
    pub(crate) fn if_no_queue(&self) -> IfNoQueue {
        match self {
            Self::Queue(_) | Self::Topic(_) => IfNoQueue::Create,
            _ => IfNoQueue::Fail,
        }
    }

    fn prefix(&self) -> &'static str {
        match self {
            Self::Queue(_) => "queue://",
            Self::Topic(_) => "topic://",
            Self::TemporaryQueue(_) => "temp-queue://",
            Self::TemporaryTopic(_) => "temp-topic://",
            Self::Address(_) => "",
        }
    }

    /// As `JMSReplyTo` has it.
    pub(crate) fn to_jms(&self) -> String {
        [self.prefix(), self.name()].concat()
    }

    pub(crate) fn from_jms(text: &str) -> Self {
        let kinds = [Self::Queue, Self::Topic, Self::TemporaryQueue, Self::TemporaryTopic];
        let named = |kind: fn(String) -> Self| {
            Some(kind(text.strip_prefix(kind(String::new()).prefix())?.into()))
        };
        kinds.into_iter().find_map(named).unwrap_or_else(|| Self::Address(text.into()))
    }
}

/// With its JMS prefix. It may be a peer's text, so control characters are escaped.
impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.prefix(), self.address())
    }
}

impl<S: Into<String>> From<Queue<S>> for Destination {
    fn from(Queue(name): Queue<S>) -> Self {
        Self::Queue(name.into())
    }
}

impl<S: Into<String>> From<Topic<S>> for Destination {
    fn from(Topic(name): Topic<S>) -> Self {
        Self::Topic(name.into())
    }
}

impl From<&Self> for Destination {
    fn from(destination: &Self) -> Self {
        destination.clone()
    }
}
