//! The four requests for a queue, as one.

use crate::{
    packet::{CreateQueue, NewQueue, NewSharedQueue},
    types::RoutingType,
};

/// Before routing types, the address's prefix told a queue from a subscription.
pub(super) fn from_oldest(old: CreateQueue<&[u8]>) -> NewQueue<&[u8]> {
    let name = old.address.to_string_lossy();
    let anycast = name.starts_with("jms.queue.") || name.starts_with("jms.tempqueue.");
    NewQueue::from(old).with_routing_type(anycast.then_some(RoutingType::Anycast))
}

/// The same settings as an ordinary request.
pub(super) fn from_shared(shared: NewSharedQueue<&[u8]>) -> NewQueue<&[u8]> {
    let mut queue = NewQueue::new(shared.address, shared.queue_name)
        .with_max_consumers(shared.max_consumers.unwrap_or(-1))
        .with_purge_on_no_consumers(shared.purge_on_no_consumers.unwrap_or(false));
    macro_rules! copy {
        ($($field:ident)*) => { $(queue.$field = shared.$field;)* };
    }
    copy!(filter durable routing_type requires_response exclusive last_value last_value_key non_destructive
        consumers_before_dispatch delay_before_dispatch group_rebalance group_buckets auto_delete
        auto_delete_delay auto_delete_message_count group_first_key ring_size enabled
        group_rebalance_pause_dispatch);
    queue
}
