//! Questions about queues and addresses. A Java client accepts only the reply that matches the version.

use super::declare::prelude::*;

packets! {
    /// Asks about a queue.
    #[doc(alias = "SessionQueueQueryMessage")]
    pub struct QueueQuery<B> = (SESS_QUEUEQUERY, FROM_CLIENT) -> SESS_QUEUEQUERY_RESP_V3 {
        /// The queue.
        queue_name: SimpleString<B>,
    }

    /// Describes a queue, below version 126.
    #[doc(alias = "SessionQueueQueryResponseMessage")]
    pub struct QueueQueryResponse = (SESS_QUEUEQUERY_RESP, RESPONSE) {
        /// Whether the queue exists.
        exists: bool,
        /// Whether the queue survives a broker's restart.
        durable: bool = false,
        /// Whether the queue goes when its session does.
        temporary: bool = false,
        /// How many consumers it has.
        consumer_count: i32 = 0,
        /// How many messages it holds.
        message_count: i64 = 0,
        /// Selects the messages that it takes.
        filter: Option<SimpleString<B>> = None,
        /// Its address.
        address: Option<SimpleString<B>> = None,
        /// Its name.
        name: Option<SimpleString<B>> = None,
    }

    /// Describes a queue, at versions 126 to 128.
    #[doc(alias = "SessionQueueQueryResponseMessage_V2")]
    pub struct QueueQueryResponseV2 = (SESS_QUEUEQUERY_RESP_V2, RESPONSE.since(126)) {
        /// Whether the queue exists.
        exists: bool,
        /// Whether the queue survives a broker's restart.
        durable: bool = false,
        /// Whether the queue goes when its session does.
        temporary: bool = false,
        /// How many consumers it has.
        consumer_count: i32 = 0,
        /// How many messages it holds.
        message_count: i64 = 0,
        /// Selects the messages that it takes.
        filter: Option<SimpleString<B>> = None,
        /// Its address.
        address: Option<SimpleString<B>> = None,
        /// Its name.
        name: Option<SimpleString<B>> = None,
        /// Whether clients should create missing queues.
        auto_create_queues: bool = false,
    }

    /// Describes a queue. It answers [`QueueQuery`] and [`CreateConsumer`](super::CreateConsumer).
    #[doc(alias = "SessionQueueQueryResponseMessage_V3")]
    pub struct QueueQueryResponseV3 = (SESS_QUEUEQUERY_RESP_V3, RESPONSE.since(129)) {
        /// Whether the queue exists.
        exists: bool,
        /// Whether the queue survives a broker's restart.
        durable: bool = false,
        /// Whether the queue goes when its session does.
        temporary: bool = false,
        /// How many consumers it has.
        consumer_count: i32 = 0,
        /// How many messages it holds.
        message_count: i64 = 0,
        /// Selects the messages that it takes.
        filter: Option<SimpleString<B>> = None,
        /// Its address.
        address: Option<SimpleString<B>> = None,
        /// Its name.
        name: Option<SimpleString<B>> = None,
        /// Whether clients should create missing queues.
        auto_create_queues: bool = false,
        /// Whether a client created it on first use.
        auto_created: bool = false,
        /// Whether the queue holds messages only while it has a consumer.
        purge_on_no_consumers: bool = false,
        /// The queue's routing type. Artemis never writes `None`.
        routing_type: Option<RoutingType> = Some(RoutingType::Multicast),
        /// The most consumers at a time; -1 for any number.
        max_consumers: i32 = -1,
        /// Whether one consumer gets every message.
        exclusive: Option<bool> [tail 1] = None,
        /// Whether only the newest message for each key is kept.
        last_value: Option<bool> [tail 1] = None,
        /// The window that consumers should use, in bytes.
        default_consumer_window_size: Option<i32> [tail 2] = None,
        /// The property that holds that key.
        last_value_key: Option<SimpleString<B>> [tail 3] = None,
        /// Whether messages stay after they are consumed.
        non_destructive: Option<bool> [tail 3] = None,
        /// How many consumers to wait for.
        consumers_before_dispatch: Option<i32> [tail 3] = None,
        /// How long to wait for them, in milliseconds.
        delay_before_dispatch: Option<i64> [tail 3] = None,
        /// Whether groups are reassigned when a consumer joins.
        group_rebalance: Option<bool> [tail 3] = None,
        /// How many buckets groups are hashed into.
        group_buckets: Option<i32> [tail 3] = None,
        /// Whether the queue is deleted once unused.
        auto_delete: Option<bool> [tail 3] = None,
        /// After how many milliseconds.
        auto_delete_delay: Option<i64> [tail 3] = None,
        /// The most messages that it may hold then.
        auto_delete_message_count: Option<i64> [tail 3] = None,
        /// The property that marks a group's first message.
        group_first_key: Option<SimpleString<B>> [tail 4] = None,
        /// The most messages kept.
        ring_size: Option<i64> [tail 5] = None,
        /// Whether the queue takes messages.
        enabled: Option<bool> [tail 6] = None,
        /// Whether dispatch pauses while groups are reassigned.
        group_rebalance_pause_dispatch: Option<bool> [tail 7] = None,
        /// Whether the broker's configuration defines the queue.
        configuration_managed: Option<bool> [tail 8] = None,
    }

    /// Asks about an address and its queues.
    #[doc(alias = "SessionBindingQueryMessage")]
    pub struct BindingQuery<B> = (SESS_BINDINGQUERY, FROM_CLIENT) -> SESS_BINDINGQUERY_RESP_V5 {
        /// The address.
        address: SimpleString<B>,
    }

    /// Describes an address, below version 126.
    #[doc(alias = "SessionBindingQueryResponseMessage")]
    pub struct BindingQueryResponse = (SESS_BINDINGQUERY_RESP, RESPONSE) {
        /// Whether the address exists.
        exists: bool,
        /// Its queues.
        queue_names: Names<B> = Names::default(),
    }

    /// Describes an address, at version 126.
    #[doc(alias = "SessionBindingQueryResponseMessage_V2")]
    pub struct BindingQueryResponseV2 = (SESS_BINDINGQUERY_RESP_V2, RESPONSE.since(126)) {
        /// Whether the address exists.
        exists: bool,
        /// Its queues.
        queue_names: Names<B> = Names::default(),
        /// Whether clients should create missing queues.
        auto_create_queues: bool = false,
    }

    /// Describes an address, at versions 127 and 128.
    #[doc(alias = "SessionBindingQueryResponseMessage_V3")]
    pub struct BindingQueryResponseV3 = (SESS_BINDINGQUERY_RESP_V3, RESPONSE.since(127)) {
        /// Whether the address exists.
        exists: bool,
        /// Its queues.
        queue_names: Names<B> = Names::default(),
        /// Whether clients should create missing queues.
        auto_create_queues: bool = false,
        /// Whether clients should create missing addresses.
        auto_create_addresses: bool = false,
    }

    /// Describes an address, at versions 129 to 134.
    #[doc(alias = "SessionBindingQueryResponseMessage_V4")]
    pub struct BindingQueryResponseV4 = (SESS_BINDINGQUERY_RESP_V4, RESPONSE.since(129)) {
        /// Whether the address exists.
        exists: bool,
        /// Its queues.
        queue_names: Names<B> = Names::default(),
        /// Whether clients should create missing queues.
        auto_create_queues: bool = false,
        /// Whether clients should create missing addresses.
        auto_create_addresses: bool = false,
        /// What `purge_on_no_consumers` is for a new queue.
        default_purge_on_no_consumers: bool = false,
        /// What `max_consumers` is for a new queue.
        default_max_consumers: i32 = -1,
        /// What `exclusive` is for a new queue.
        default_exclusive: Option<bool> [tail 1] = None,
        /// What `last_value` is for a new queue.
        default_last_value: Option<bool> [tail 1] = None,
        /// What `last_value_key` is for a new queue.
        default_last_value_key: Option<SimpleString<B>> [tail 2] = None,
        /// What `non_destructive` is for a new queue.
        default_non_destructive: Option<bool> [tail 2] = None,
        /// What `consumers_before_dispatch` is for a new queue.
        default_consumers_before_dispatch: Option<i32> [tail 2] = None,
        /// What `delay_before_dispatch` is for a new queue.
        default_delay_before_dispatch: Option<i64> [tail 2] = None,
    }

    /// Describes an address.
    #[doc(alias = "SessionBindingQueryResponseMessage_V5")]
    pub struct BindingQueryResponseV5 = (SESS_BINDINGQUERY_RESP_V5, RESPONSE.since(135)) {
        /// Whether the address exists.
        exists: bool,
        /// Its queues.
        queue_names: Names<B> = Names::default(),
        /// Whether clients should create missing queues.
        auto_create_queues: bool = false,
        /// Whether clients should create missing addresses.
        auto_create_addresses: bool = false,
        /// What `purge_on_no_consumers` is for a new queue.
        default_purge_on_no_consumers: bool = false,
        /// What `max_consumers` is for a new queue.
        default_max_consumers: i32 = -1,
        /// What `exclusive` is for a new queue.
        default_exclusive: Option<bool> [tail 1] = None,
        /// What `last_value` is for a new queue.
        default_last_value: Option<bool> [tail 1] = None,
        /// What `last_value_key` is for a new queue.
        default_last_value_key: Option<SimpleString<B>> [tail 2] = None,
        /// What `non_destructive` is for a new queue.
        default_non_destructive: Option<bool> [tail 2] = None,
        /// What `consumers_before_dispatch` is for a new queue.
        default_consumers_before_dispatch: Option<i32> [tail 2] = None,
        /// What `delay_before_dispatch` is for a new queue.
        default_delay_before_dispatch: Option<i64> [tail 2] = None,
        /// Whether it can have multicast queues.
        supports_multicast: bool [tail 3] = false,
        /// Whether it can have anycast queues.
        supports_anycast: bool [tail 3] = false,
    }
}
