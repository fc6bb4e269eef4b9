//! Creating and deleting addresses and queues.

use super::declare::prelude::*;

packets! {
    /// Creates an address.
    #[doc(alias = "CreateAddressMessage")]
    pub struct CreateAddress<B> = (CREATE_ADDRESS, FROM_CLIENT.since(129)) -> NULL_RESPONSE if requires_response {
        /// The address.
        address: SimpleString<B>,
        /// The kinds of queue that it can have.
        routing_types: RoutingTypes<B>,
        /// Whether the broker replies. Without a reply, failures go unreported.
        requires_response: bool = true,
        /// Whether a client created it on first use.
        auto_created: bool = false,
    }

    /// Creates a queue: anycast if the address starts with `jms.queue.` or `jms.tempqueue.`, else
    /// multicast.
    #[doc(alias = "CreateQueueMessage")]
    pub struct CreateQueue<B> = (CREATE_QUEUE, FROM_CLIENT) -> NULL_RESPONSE if requires_response {
        /// The address.
        address: SimpleString<B>,
        /// The queue.
        queue_name: SimpleString<B>,
        /// Selects the messages to take.
        filter: Option<SimpleString<B>> = None,
        /// Whether the queue survives a broker's restart.
        durable: bool = true,
        /// Whether the queue goes when its session does.
        temporary: bool = false,
        /// Whether the broker replies. Without a reply, failures go unreported.
        requires_response: bool = true,
    }

    /// Creates a queue. A setting of `None` leaves the choice to the broker.
    #[doc(alias = "CreateQueueMessage_V2")]
    pub struct CreateQueueV2<B> = (CREATE_QUEUE_V2, FROM_CLIENT.since(129)) -> NULL_RESPONSE if requires_response {
        /// The address.
        address: SimpleString<B>,
        /// The queue.
        queue_name: SimpleString<B>,
        /// Selects the messages to take.
        filter: Option<SimpleString<B>> = None,
        /// Whether the queue survives a broker's restart.
        durable: bool = true,
        /// Whether the queue goes when its session does.
        temporary: bool = false,
        /// Whether the broker replies. Without a reply, failures go unreported.
        requires_response: bool = true,
        /// Whether a client created it on first use.
        auto_created: bool = false,
        /// The queue's routing type.
        routing_type: Option<RoutingType> = None,
        /// The most consumers at a time; -1 for any number.
        max_consumers: i32 = -1,
        /// Whether the queue holds messages only while it has a consumer.
        purge_on_no_consumers: bool = false,
        /// Whether one consumer gets every message.
        exclusive: Option<bool> [tail 1] = None,
        /// Whether only the newest message for each key is kept.
        last_value: Option<bool> [tail 1] = None,
        /// The property that holds that key.
        last_value_key: Option<SimpleString<B>> [tail 2] = None,
        /// Whether messages stay after they are consumed.
        non_destructive: Option<bool> [tail 2] = None,
        /// How many consumers to wait for.
        consumers_before_dispatch: Option<i32> [tail 2] = None,
        /// How long to wait for them, in milliseconds.
        delay_before_dispatch: Option<i64> [tail 2] = None,
        /// Whether groups are reassigned when a consumer joins.
        group_rebalance: Option<bool> [tail 2] = None,
        /// How many buckets groups are hashed into.
        group_buckets: Option<i32> [tail 2] = None,
        /// Whether the queue is deleted once unused.
        auto_delete: Option<bool> [tail 2] = None,
        /// After how many milliseconds.
        auto_delete_delay: Option<i64> [tail 2] = None,
        /// The most messages that it may hold then.
        auto_delete_message_count: Option<i64> [tail 2] = None,
        /// The property that marks a group's first message.
        group_first_key: Option<SimpleString<B>> [tail 3] = None,
        /// The most messages kept.
        ring_size: Option<i64> [tail 4] = None,
        /// Whether the queue takes messages.
        enabled: Option<bool> [tail 5] = None,
        /// Whether dispatch pauses while groups are reassigned.
        group_rebalance_pause_dispatch: Option<bool> [tail 6] = None,
    }

    /// Creates a queue that sessions share, unless it exists. Only 1.x clients send it.
    #[doc(alias = "CreateSharedQueueMessage")]
    pub struct CreateSharedQueue<B> = (CREATE_SHARED_QUEUE, FROM_CLIENT) -> NULL_RESPONSE if requires_response {
        /// The address.
        address: SimpleString<B>,
        /// The queue.
        queue_name: SimpleString<B>,
        /// Selects the messages to take.
        filter: Option<SimpleString<B>> = None,
        /// Whether the queue survives a broker's restart.
        durable: bool = true,
        /// Whether the broker replies. Without a reply, failures go unreported.
        requires_response: bool = true,
    }

    /// Creates a queue that sessions share, unless it exists. A setting of `None` leaves the choice
    /// to the broker.
    #[doc(alias = "CreateSharedQueueMessage_V2")]
    pub struct CreateSharedQueueV2<B> = (CREATE_SHARED_QUEUE_V2, FROM_CLIENT.since(129)) -> NULL_RESPONSE if requires_response {
        /// The address.
        address: SimpleString<B>,
        /// The queue.
        queue_name: SimpleString<B>,
        /// Selects the messages to take.
        filter: Option<SimpleString<B>> = None,
        /// Whether the queue survives a broker's restart.
        durable: bool = true,
        /// The queue's routing type.
        routing_type: Option<RoutingType> = None,
        /// Whether the broker replies. Without a reply, failures go unreported.
        requires_response: bool = true,
        /// The most consumers at a time; -1 for any number.
        max_consumers: Option<i32> [tail 1] = None,
        /// Whether the queue holds messages only while it has a consumer.
        purge_on_no_consumers: Option<bool> [tail 1] = None,
        /// Whether one consumer gets every message.
        exclusive: Option<bool> [tail 1] = None,
        /// Whether only the newest message for each key is kept.
        last_value: Option<bool> [tail 1] = None,
        /// The property that holds that key.
        last_value_key: Option<SimpleString<B>> [tail 2] = None,
        /// Whether messages stay after they are consumed.
        non_destructive: Option<bool> [tail 2] = None,
        /// How many consumers to wait for.
        consumers_before_dispatch: Option<i32> [tail 2] = None,
        /// How long to wait for them, in milliseconds.
        delay_before_dispatch: Option<i64> [tail 2] = None,
        /// Whether groups are reassigned when a consumer joins.
        group_rebalance: Option<bool> [tail 2] = None,
        /// How many buckets groups are hashed into.
        group_buckets: Option<i32> [tail 2] = None,
        /// Whether the queue is deleted once unused.
        auto_delete: Option<bool> [tail 2] = None,
        /// After how many milliseconds.
        auto_delete_delay: Option<i64> [tail 2] = None,
        /// The most messages that it may hold then.
        auto_delete_message_count: Option<i64> [tail 2] = None,
        /// The property that marks a group's first message.
        group_first_key: Option<SimpleString<B>> [tail 3] = None,
        /// The most messages kept.
        ring_size: Option<i64> [tail 4] = None,
        /// Whether the queue takes messages.
        enabled: Option<bool> [tail 5] = None,
        /// Whether dispatch pauses while groups are reassigned.
        group_rebalance_pause_dispatch: Option<bool> [tail 6] = None,
    }

    /// Deletes a queue and its messages.
    #[doc(alias = "SessionDeleteQueueMessage")]
    pub struct DeleteQueue<B> = (DELETE_QUEUE, FROM_CLIENT) -> NULL_RESPONSE {
        /// The queue.
        queue_name: SimpleString<B>,
    }
}
