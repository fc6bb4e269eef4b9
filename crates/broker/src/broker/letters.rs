//! What the broker reads in a message, and the messages that it writes itself.

use artemis_core_codec::{
    ContentError, SimpleString,
    channel::broker::Refusal,
    message::{Headers, MessageBuilder, PropertiesBuilder, Value, keys},
    types::RoutingType,
};
use bytes::Bytes;

use super::address::Targets;
use crate::cursor::{Contents, Message};

/// Checked like [`keys::DUPLICATE_ID`] and in its place, but never shown to consumers.
const BRIDGE_DUPLICATE_ID: &str = "_AMQ_BRIDGE_DUP";
const MAX_DUPLICATE_ID_SIZE: usize = 4 << 10;

/// A message that has been routed.
pub(super) struct Letter {
    pub(super) message: Message,
    pub(super) targets: Targets,
    pub(super) id: Option<DuplicateId>,
    /// Its address had seen that id when it arrived.
    pub(super) is_duplicate: bool,
}

pub(super) struct DuplicateId {
    pub(super) address: SimpleString,
    pub(super) from_bridge: bool,
    pub(super) bytes: Bytes,
}

/// The properties that decide where a message goes.
#[derive(Default)]
pub(super) struct Envelope<'a> {
    pub(super) routing_type: Option<RoutingType>,
    pub(super) scheduled: bool,
    bridge_id: Option<&'a [u8]>,
    own_id: Option<&'a [u8]>,
}

impl<'a> Envelope<'a> {
    /// Also checks that all the properties can be read.
    pub(super) fn read(headers: &'a Headers<&[u8]>) -> Result<Self, Refusal> {
        let mut envelope = Self::default();
        for entry in headers.properties.iter() {
            let (key, value) = entry.map_err(malformed)?;
            let bytes = value.as_bytes().or_else(|| Some(value.as_string()?.into_bytes()));
            if key == keys::ROUTING_TYPE {
                let types = [RoutingType::Multicast, RoutingType::Anycast];
                envelope.routing_type =
                    types.into_iter().find(|&kind| value.as_i64() == Some(kind as i64));
            } else if key == BRIDGE_DUPLICATE_ID {
                envelope.bridge_id = bytes;
            } else if key == keys::DUPLICATE_ID {
                envelope.own_id = bytes;
            } else if key == keys::SCHEDULED_DELIVERY {
                envelope.scheduled = true;
            }
        }
        if envelope.bridge_id.or(envelope.own_id).is_some_and(|id| id.len() > MAX_DUPLICATE_ID_SIZE)
        {
            return Err(Refusal::illegal("a duplicate id may have 4 KiB at most"));
        }
        Ok(envelope)
    }

    pub(super) fn duplicate_id(
        &self,
        address: impl FnOnce() -> Option<SimpleString>,
    ) -> Option<DuplicateId> {
        let bytes = Bytes::copy_from_slice(self.bridge_id.or(self.own_id)?);
        Some(DuplicateId { address: address()?, from_bridge: self.bridge_id.is_some(), bytes })
    }

    /// The properties that consumers see, if they are not those that came.
    pub(super) fn strip(
        &self,
        headers: &Headers<&[u8]>,
    ) -> Result<Option<PropertiesBuilder>, Refusal> {
        let mut stripped = self
            .bridge_id
            .map(|_| headers.properties.to_builder())
            .transpose()
            .map_err(malformed)?;
        stripped.iter_mut().for_each(|properties| _ = properties.remove(BRIDGE_DUPLICATE_ID));
        Ok(stripped)
    }
}

fn malformed(error: ContentError) -> Refusal {
    Refusal::illegal(error)
}

/// Why a message leaves its queue undelivered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Undeliverable,
    Expired,
}

impl Fate {
    /// The names in Artemis's stock configuration.
    pub(super) fn address(self) -> SimpleString {
        match self {
            Self::Undeliverable => "DLQ".into(),
            Self::Expired => "ExpiryQueue".into(),
        }
    }

    /// The properties of the copy that goes there, as Artemis's `QueueImpl` makes them.
    pub(super) fn properties(
        self,
        original: &Contents<'_>,
        queue: &SimpleString,
        now: i64,
    ) -> PropertiesBuilder {
        let headers = original.headers;
        let mut properties = headers.properties.to_builder().unwrap_or_default();
        properties.set("_AMQ_ORIG_QUEUE", queue).set("_AMQ_ORIG_MESSAGE_ID", headers.message_id.0);
        properties.set("_AMQ_ORIG_ADDRESS", headers.address.map_or(Value::Null, Value::String));
        if let Ok(Some(routing_type)) = headers.routing_type() {
            properties.remove(keys::ROUTING_TYPE).set("_AMQ_ORIG_ROUTING_TYPE", routing_type as i8);
        }
        if self == Self::Expired {
            properties.set("_AMQ_ACTUAL_EXPIRY", now);
        }
        properties
    }
}

/// Prepares the answer to a management request, and says where it goes.
pub(super) fn refuse_management(
    request: &Headers<&[u8]>,
    answer: &mut MessageBuilder,
) -> Option<SimpleString> {
    let reply_to = request.properties.get(keys::JMS_REPLY_TO).ok()??.as_string()?.to_string_lossy();
    answer.durable(false).property("_AMQ_OperationSucceeded", false);
    if let Ok(Some(id)) = request.properties.get(keys::JMS_CORRELATION_ID) {
        answer.property(keys::JMS_CORRELATION_ID, id);
    }
    Some(reply_to.split_once("://").map_or(&*reply_to, |(_, address)| address).into())
}
