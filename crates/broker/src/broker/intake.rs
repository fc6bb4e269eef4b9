//! Checks, routes and numbers a message that has arrived.

use artemis_core_codec::{
    SimpleString,
    channel::broker::Refusal,
    credit::{Admission, Cause},
    types::{ExceptionCode, MessageId},
};

use super::{
    address,
    directory::Directory,
    letters::{Envelope, Letter},
};
use crate::cursor::{Contents, Depot, Message, epoch_millis};

pub(super) struct Intake {
    last_id: MessageId,
}

impl Intake {
    /// Ids are given more slowly than one a nanosecond, so none from an earlier run recurs. Even if
    /// the clock has been set back, none that is still in the store does.
    pub(super) fn new(depot: &Depot) -> Self {
        Self {
            last_id: depot
                .highest_recovered_id
                .max(MessageId(epoch_millis().saturating_mul(1_000_000))),
        }
    }

    /// `None` drops the message.
    ///
    /// A sender that isn't `told` would never hear that its address is full. Its message is kept,
    /// and it learns when its next credit is refused.
    pub(super) fn route(
        &mut self,
        name: &[u8],
        arrived: Contents<'_>,
        told: bool,
        directory: &mut Directory,
        depot: &mut Depot,
    ) -> Result<Option<Letter>, Refusal> {
        let (envelope, address) =
            (Envelope::read(&arrived.headers)?, SimpleString::from_utf16le(name));
        let stripped = envelope.strip(&arrived.headers)?;
        let mut contents = arrived;
        contents.headers.address = Some(address);
        contents.headers.properties =
            stripped.as_ref().map_or(arrived.headers.properties, |properties| properties.build());
        let targets = directory.route(name, &contents, envelope.routing_type, depot)?;
        let id = envelope.duplicate_id(|| directory.address_name(address::split(name).0));
        let is_duplicate = id.as_ref().is_some_and(|id| directory.has_seen(id));

        let granter = &depot.granter;
        let memory_is_full = || {
            granter.settings().global_max_bytes.is_some_and(|limit| granter.usage().bytes >= limit)
        };
        match granter.admit(&address) {
            // A message that was accepted before must not be refused now.
            _ if is_duplicate => {}
            _ if depot.is_exhausted() => return Err(full(Cause::Disk)),
            Admission::Drop(_) => return Ok(None),
            Admission::Reject(cause) if told => return Err(full(cause)),
            // A scheduled message can't be paged.
            _ if envelope.scheduled && memory_is_full() => return Err(full(Cause::GlobalMemory)),
            _ => {}
        }
        Ok(Some(Letter { message: self.number(contents)?, targets, id, is_duplicate }))
    }

    pub(super) fn number(&mut self, mut contents: Contents<'_>) -> Result<Message, Refusal> {
        self.last_id.0 += 1;
        contents.headers.message_id = self.last_id;
        Message::new(contents).map_err(Refusal::illegal)
    }
}

pub(super) fn full(cause: Cause) -> Refusal {
    Refusal::new(ExceptionCode::ADDRESS_FULL, cause)
}
