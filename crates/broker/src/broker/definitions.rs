//! Which requests for queues and addresses this broker takes, and how it keeps them.

use std::io;

use artemis_core_codec::{
    Encode, SimpleString, channel::broker::Refusal, packet::NewQueue, types::ExceptionCode,
};

use crate::{
    cursor::{Depot, encode},
    selector::Selector,
    store::List,
};

pub(super) const MANAGEMENT_ADDRESS: &str = "activemq.management";
/// In UTF-16 code units, as the granter counts.
const MAX_NAME_LENGTH: usize = 1_024;

pub(super) fn check_name(name: &[u8]) -> Result<(), Refusal> {
    if name.len() / 2 > MAX_NAME_LENGTH {
        return Err(Refusal::illegal(format_args!(
            "a name may have {MAX_NAME_LENGTH} characters at most"
        )));
    }
    match SimpleString::from_utf16le(name) == MANAGEMENT_ADDRESS {
        true => Err(Refusal::unsupported("management")),
        false => Ok(()),
    }
}

/// Refuses a queue that would not behave as its creator expects.
pub(super) fn check_queue(queue: &NewQueue) -> Result<(), Refusal> {
    check_name(queue.queue_name.as_bytes())?;
    if queue.queue_name.is_empty() {
        return Err(Refusal::illegal("a queue needs a name"));
    }
    let wildcard =
        queue.address.to_string_lossy().split('.').any(|word| word == "#" || word == "*");
    let unsupported = [
        (wildcard, "wildcard addresses"),
        (queue.last_value == Some(true) || queue.last_value_key.is_some(), "last-value queues"),
        (queue.non_destructive == Some(true), "non-destructive queues"),
        (queue.ring_size.is_some_and(|size| size != -1), "ring queues"),
        (queue.consumers_before_dispatch.is_some_and(|count| count > 0), "waiting for consumers"),
        (queue.group_first_key.is_some() || queue.group_rebalance == Some(true), "group settings"),
        (queue.enabled == Some(false), "disabled queues"),
    ];
    unsupported
        .iter()
        .find(|(asked, _)| *asked)
        .map_or(Ok(()), |(_, what)| Err(Refusal::unsupported(what)))
}

pub(super) fn selector(filter: Option<SimpleString<&[u8]>>) -> Result<Option<Selector>, Refusal> {
    let text = filter.map(|filter| filter.to_string_lossy()).filter(|text| !text.trim().is_empty());
    let parsed = text.map(|text| text.parse()).transpose();
    parsed.map_err(|error| Refusal::new(ExceptionCode::INVALID_FILTER_EXPRESSION, error))
}

/// Keeps the request that makes an address or a queue again after a restart.
pub(super) fn store(number: u64, request: &impl Encode, depot: &mut Depot) {
    if let Some(shelf) = &mut depot.shelves.durable {
        shelf.set(
            List::Definitions.key(number),
            Some(encode(request).expect("names and selectors are limited")),
        );
    }
}

pub(super) fn remove(number: u64, depot: &mut Depot) {
    if let Some(shelf) = &mut depot.shelves.durable {
        shelf.set(List::Definitions.key(number), None);
    }
}

/// Clients take a broker with the same node id to have the same messages, so each store has its own.
pub(super) fn node_id(depot: &mut Depot) -> io::Result<String> {
    let (fresh, mut stored) = (uuid::Uuid::new_v4().to_string(), None);
    let Some(shelf) = &mut depot.shelves.durable else { return Ok(fresh) };
    shelf.scan(List::NodeId.through(List::NodeId), |_, id| {
        stored = Some(String::from_utf8_lossy(id).into_owned());
        Ok(false)
    })?;
    if stored.is_none() {
        shelf.set(List::NodeId.key(0), Some(fresh.clone().into()));
        // A full disk must not keep consumers from a backlog. The id goes with the next commit.
        let _ = depot.commit();
    }
    Ok(stored.unwrap_or(fresh))
}
