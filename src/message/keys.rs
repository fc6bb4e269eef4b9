//! The properties that Artemis gives a meaning.
//!
//! [`simple_string!`](crate::simple_string) turns one into its wire form at compile time.

/// A byte: 0 to reach only multicast queues, 1 only anycast ones.
pub const ROUTING_TYPE: &str = "_AMQ_ROUTING_TYPE";
/// A long: the size of a large or compressed body, before compression.
pub const LARGE_SIZE: &str = "_AMQ_LARGE_SIZE";
/// A boolean: the body is one zlib stream.
pub const LARGE_COMPRESSED: &str = "_AMQ_LARGE_COMPRESSED";
/// A long: when to deliver, in milliseconds since the epoch.
pub const SCHEDULED_DELIVERY: &str = "_AMQ_SCHED_DELIVERY";
/// A string: messages of one group go to one consumer.
pub const GROUP_ID: &str = "_AMQ_GROUP_ID";
/// An int: the position within the group.
pub const GROUP_SEQUENCE: &str = "_AMQ_GROUP_SEQUENCE";
/// Bytes or a string: the broker drops a message whose id it has seen on that address.
pub const DUPLICATE_ID: &str = "_AMQ_DUPL_ID";
/// A string: a last-value queue keeps only the newest message for each.
pub const LAST_VALUE: &str = "_AMQ_LVQ_NAME";
/// A string: the authenticated sender.
pub const VALIDATED_USER: &str = "_AMQ_VALIDATED_USER";
/// A string: the JMS destination for replies.
pub const JMS_REPLY_TO: &str = "JMSReplyTo";
/// A string: the JMS message type.
pub const JMS_TYPE: &str = "JMSType";
/// A string or bytes: the JMS correlation id.
pub const JMS_CORRELATION_ID: &str = "JMSCorrelationID";
/// A long: marks the answer to [`ForceDelivery`](crate::packet::ForceDelivery), which is no message
/// for the application.
pub const FORCED_DELIVERY: &str = "_hornetq.forced.delivery.seq";
