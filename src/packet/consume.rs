//! Receiving messages.

use super::declare::prelude::*;
use super::produce::no_trailer;
use crate::{
    message::{Headers, Message},
    wire::WriteRest,
};

packets! {
    /// Opens a consumer. The reply is the one to a [`QueueQuery`](super::QueueQuery).
    #[doc(alias = "SessionCreateConsumerMessage")]
    pub struct CreateConsumer<B> = (SESS_CREATECONSUMER, FROM_CLIENT) -> SESS_QUEUEQUERY_RESP_V3 if requires_response {
        /// The consumer.
        consumer_id: ConsumerId,
        /// The queue.
        queue_name: SimpleString<B>,
        /// Selects the messages to take.
        filter: Option<SimpleString<B>> = None,
        /// Whether messages stay in the queue.
        browse_only: bool = false,
        /// Whether the broker replies. Without a reply, failures go unreported.
        requires_response: bool = true,
        /// Consumers of higher priority are served first.
        priority: i32 [since 130] [tail 1] = 0,
    }

    /// Closes a consumer.
    #[doc(alias = "SessionConsumerCloseMessage")]
    pub struct CloseConsumer = (SESS_CONSUMER_CLOSE, FROM_CLIENT) -> NULL_RESPONSE {
        /// The consumer.
        consumer_id: ConsumerId,
    }

    /// Lets the broker deliver more. Each delivery costs its whole frame size. There is no reply.
    #[doc(alias = "SessionConsumerFlowCreditMessage")]
    pub struct FlowToken = (SESS_FLOWTOKEN, FROM_CLIENT) {
        /// The consumer.
        consumer_id: ConsumerId,
        /// Bytes to add to the consumer's balance. -1 turns flow control off for good, and 0
        /// empties the balance.
        credits: i32,
    }

    /// Acknowledges every delivery to a consumer, up to and including one message.
    #[doc(alias = "SessionAcknowledgeMessage")]
    pub struct Acknowledge = (SESS_ACKNOWLEDGE, FROM_CLIENT) -> NULL_RESPONSE if requires_response {
        /// The consumer.
        consumer_id: ConsumerId,
        /// The message.
        message_id: MessageId,
        /// Whether the broker replies. Without a reply, failures go unreported.
        requires_response: bool = false,
    }

    /// Acknowledges one message.
    #[doc(alias = "SessionIndividualAcknowledgeMessage")]
    pub struct IndividualAcknowledge = (SESS_INDIVIDUAL_ACKNOWLEDGE, FROM_CLIENT) -> NULL_RESPONSE if requires_response {
        /// The consumer.
        consumer_id: ConsumerId,
        /// The message.
        message_id: MessageId,
        /// Whether the broker replies. Without a reply, failures go unreported.
        requires_response: bool = false,
    }

    /// Reports that a message had expired when it reached the client. There is no reply.
    #[doc(alias = "SessionExpireMessage")]
    pub struct Expire = (SESS_EXPIRED, FROM_CLIENT) {
        /// The consumer.
        consumer_id: ConsumerId,
        /// The message.
        message_id: MessageId,
    }

    /// Asks for whatever can be delivered now, and then a marker: a message with the property
    /// [`FORCED_DELIVERY`](crate::message::keys::FORCED_DELIVERY). Java's timed receive waits for
    /// it.
    #[doc(alias = "SessionForceConsumerDelivery")]
    pub struct ForceDelivery = (SESS_FORCE_CONSUMER_DELIVERY, FROM_CLIENT) {
        /// The consumer.
        consumer_id: ConsumerId,
        /// Copied into the marker.
        sequence: i64,
    }

    /// Delivers a message.
    #[doc(alias = "SessionReceiveMessage")]
    pub struct Deliver<B> = (SESS_RECEIVE_MSG, FROM_BROKER) {
        /// The message.
        message: Message<B> [rest deliver_trailer],
        /// The consumer.
        consumer_id: ConsumerId,
        /// How often the message has been delivered, this time included.
        delivery_count: i32 = 1,
    }

    /// Starts the delivery of a large message.
    #[doc(alias = "SessionReceiveLargeMessage")]
    pub struct DeliverLarge<B> = (SESS_RECEIVE_LARGE_MSG, FROM_BROKER) {
        /// The consumer.
        consumer_id: ConsumerId,
        /// How often the message has been delivered, this time included.
        delivery_count: i32 = 1,
        /// How many bytes the chunks hold together; so the compressed size, if the body is
        /// compressed.
        large_message_size: i64,
        /// The headers and properties.
        headers: Headers<B> [rest no_trailer],
    }

    /// Continues a consumer's large message. Packets for other consumers can come between chunks.
    #[doc(alias = "SessionReceiveContinuationMessage")]
    pub struct DeliverChunk<B> = (SESS_RECEIVE_CONTINUATION, FROM_BROKER) {
        /// The next bytes of the body. The last chunk may be empty.
        chunk: Payload<B>,
        /// Whether more chunks follow.
        continues: bool,
        /// The consumer.
        consumer_id: ConsumerId,
    }

    /// The broker has closed one consumer, for example because its queue was deleted.
    #[doc(alias = "DisconnectConsumerMessage")]
    pub struct DisconnectConsumer = (DISCONNECT_CONSUMER, FROM_BROKER.since(124)) {
        /// The consumer.
        consumer_id: ConsumerId,
    }
}

#[inline]
fn deliver_trailer(_: Version) -> usize {
    size_of::<ConsumerId>() + size_of::<i32>()
}
