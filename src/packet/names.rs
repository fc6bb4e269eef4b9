//! Every address and queue name in a packet.

use thiserror::Error;

use super::{Encode, Packet, parts::Part};
use crate::{
    ContentError, PacketType, SimpleString,
    message::{Headers, keys},
    simple_string,
};

/// What a name is the name of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NameKind {
    /// Where messages are sent.
    Address,
    /// Where they wait for consumers.
    Queue,
}

/// Not all names in a packet can be found, so it must not pass for one that has been renamed.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum NamesError {
    /// The type is unknown, or holds a broker's stored data or a federation's patterns.
    #[error("the names in {0} are out of reach")]
    Opaque(PacketType),
    /// A message's properties are malformed.
    #[error(transparent)]
    Content(#[from] ContentError),
}

type Constant = SimpleString<&'static [u8]>;

const NAMING_PROPERTIES: [(Constant, NameKind); 3] = [
    (simple_string!(keys::JMS_REPLY_TO), NameKind::Address),
    (simple_string!("_AMQ_ORIG_ADDRESS"), NameKind::Address),
    (simple_string!("_AMQ_ORIG_QUEUE"), NameKind::Queue),
];

/// What JMS puts before the address to reply to.
const SCHEMES: [Constant; 4] = [
    simple_string!("queue://"),
    simple_string!("topic://"),
    simple_string!("temp-queue://"),
    simple_string!("temp-topic://"),
];

const SEPARATOR: Constant = simple_string!("::");

impl Packet {
    /// Shows `visit` every address and queue name in the packet, to read or to replace.
    ///
    /// In a message those are its address and the properties `JMSReplyTo`, without its `queue://` or
    /// the like, `_AMQ_ORIG_ADDRESS` and `_AMQ_ORIG_QUEUE`. A fully qualified `address::queue` comes
    /// as two names. Filters, bodies and the text of exceptions are not searched.
    ///
    /// ```
    /// use artemis_core_codec::{Packet, packet::CreateConsumer, types::ConsumerId};
    ///
    /// let mut packet = Packet::from(CreateConsumer::new(ConsumerId(0), "orders::eu".into()));
    /// packet.visit_names(|_, name| *name = format!("acme.{}", name.to_string_lossy()).into())?;
    /// assert_eq!(packet, CreateConsumer::new(ConsumerId(0), "acme.orders::acme.eu".into()).into());
    /// # Ok::<(), artemis_core_codec::packet::NamesError>(())
    /// ```
    ///
    /// # Errors
    /// If some names can't be found. Others may have been visited.
    pub fn visit_names(
        &mut self,
        mut visit: impl FnMut(NameKind, &mut SimpleString),
    ) -> Result<(), NamesError> {
        let (opaque, mut outcome) = (NamesError::Opaque(self.packet_type()), Ok(()));
        self.parts(&mut |part| match part {
            Part::Name(kind, name) => visit_qualified(kind, name, &mut visit),
            Part::Headers(headers) => {
                outcome = outcome.and(visit_headers(headers, &mut visit).map_err(Into::into));
            }
            Part::Opaque => outcome = Err(opaque),
            Part::Connector(_) | Part::Version(_) => {}
        });
        outcome
    }
}

type Visit<'a> = &'a mut dyn FnMut(NameKind, &mut SimpleString);

fn visit_qualified(kind: NameKind, name: &mut SimpleString, visit: Visit<'_>) {
    let (whole, address_size) = (name.as_bytes(), name.bare_address().as_bytes().len());
    if address_size == whole.len() {
        return visit(kind, name);
    }
    let mut address = copy(&whole[..address_size]);
    let mut queue = copy(&whole[address_size + SEPARATOR.as_bytes().len()..]);
    visit(NameKind::Address, &mut address);
    visit(NameKind::Queue, &mut queue);
    *name = join(&[address.as_bytes(), SEPARATOR.as_bytes(), queue.as_bytes()]);
}

fn visit_headers(headers: &mut Headers, visit: Visit<'_>) -> Result<(), ContentError> {
    if let Some(address) = &mut headers.address {
        visit_qualified(NameKind::Address, address, visit);
    }
    // Of equal keys the last counts, and setting it removes the others.
    let mut values = [None; NAMING_PROPERTIES.len()];
    for entry in headers.properties.iter() {
        let (key, value) = entry?;
        if let Some(index) = NAMING_PROPERTIES.iter().position(|(naming, _)| *naming == key) {
            values[index] = value.as_string();
        }
    }
    let mut changed = None;
    for ((key, kind), value) in NAMING_PROPERTIES.into_iter().zip(values) {
        let Some(value) = value.map(SimpleString::into_bytes) else { continue };
        let scheme =
            SCHEMES.map(SimpleString::into_bytes).into_iter().find(|it| value.starts_with(it));
        let (scheme, old) = value.split_at(scheme.map_or(0, <[u8]>::len));
        let mut name = copy(old);
        visit_qualified(kind, &mut name, visit);
        if name.as_bytes() != old {
            let builder = match &mut changed {
                Some(builder) => builder,
                None => changed.insert(headers.properties.to_builder()?),
            };
            builder.set(key, join(&[scheme, name.as_bytes()]));
        }
    }
    if let Some(builder) = changed {
        headers.properties = builder.build().detach();
    }
    Ok(())
}

fn copy(bytes: &[u8]) -> SimpleString {
    SimpleString::from_utf16le(bytes).detach()
}

fn join(parts: &[&[u8]]) -> SimpleString {
    SimpleString::from_utf16le(parts.concat().into())
}
