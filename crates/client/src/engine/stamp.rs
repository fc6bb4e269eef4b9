//! Gives each message what a JMS producer would: an id, a timestamp and a routing type.

use std::time::SystemTime;

use artemis_core_codec::{
    message::{self as wire, PropertiesBuilder, keys},
    simple_string,
    types::{Payload, RoutingType, UserId},
};
use uuid::Uuid;

use crate::{
    Message, Result,
    message::{epoch_millis, millis},
};

pub(crate) struct Stamper {
    /// Counts up from a random UUID, in bits that its version and variant don't use.
    last_id: u128,
    properties: PropertiesBuilder,
}

impl Stamper {
    pub(crate) fn new() -> Self {
        Self {
            last_id: Uuid::new_v4().as_u128() & !(1 << 61),
            properties: PropertiesBuilder::new(),
        }
    }

    #[inline]
    pub(crate) fn stamp<'a>(
        &'a mut self,
        message: &'a Message,
        routing: Option<RoutingType>,
        now: SystemTime,
    ) -> Result<wire::Message<&'a [u8]>> {
        let body = Payload(&message.raw_body()?[..]);
        let mut headers = message.headers.borrowed();
        // The producer has the address, and a received message would bring its old one.
        headers.address = None;
        headers.timestamp = epoch_millis(now);
        if !message.keeps_id {
            self.last_id += 1;
            headers.user_id = Some(UserId(self.last_id.to_be_bytes()));
        }
        if let Some(life) = message.time_to_live {
            let end = headers.timestamp.saturating_add(millis(life));
            headers.expiration = if life.is_zero() { 0 } else { end };
        }

        self.properties.copy_from(message.properties())?;
        if message.duplicate_id_is_spent {
            self.properties.remove(simple_string!(keys::DUPLICATE_ID));
        }
        match routing {
            Some(routing) => self.properties.set(simple_string!(keys::ROUTING_TYPE), routing as i8),
            None => self.properties.remove(simple_string!(keys::ROUTING_TYPE)),
        };
        if let Some(delay) = message.delay {
            self.properties
                .set(keys::SCHEDULED_DELIVERY, headers.timestamp.saturating_add(millis(delay)));
        }
        headers.properties = self.properties.build();
        Ok(wire::Message { body, headers })
    }
}
