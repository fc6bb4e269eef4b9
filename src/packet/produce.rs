//! Sending messages.

use super::declare::prelude::*;
use crate::{
    message::{Headers, Message},
    wire::WriteRest,
};

packets! {
    /// Announces a producer, for the broker's statistics. There is no reply.
    #[doc(alias = "CreateProducerMessage")]
    pub struct CreateProducer = (CREATE_PRODUCER, FROM_CLIENT.since(134)) {
        /// The producer.
        producer_id: ProducerId,
        /// Its address, or `None` if each message names its own.
        address: Option<SimpleString<B>> = None,
    }

    /// Withdraws a producer. There is no reply.
    #[doc(alias = "RemoveProducerMessage")]
    pub struct RemoveProducer = (REMOVE_PRODUCER, FROM_CLIENT.since(134)) {
        /// The producer.
        producer_id: ProducerId,
    }

    /// Sends a message. It takes [`Message::credit_cost`] credits.
    #[doc(alias = "SessionSendMessage")]
    pub struct SendMessage<B> = (SESS_SEND, FROM_CLIENT) -> NULL_RESPONSE if requires_response {
        /// The message.
        message: Message<B> [rest send_trailer],
        /// Whether the broker replies. Without a reply, failures go unreported.
        requires_response: bool = true,
        /// Copied into the reply.
        correlation_id: CorrelationId [since 130] = CorrelationId::NONE,
        /// The producer that sends it.
        producer_id: ProducerId [since 134] = ProducerId(0),
    }

    /// Starts a large message, and discards an unfinished one on the session. There is no reply. It
    /// takes [`Headers::credit_cost`] credits.
    #[doc(alias = "SessionSendLargeMessage")]
    pub struct SendLarge<B> = (SESS_SEND_LARGE, FROM_CLIENT) {
        /// The headers and properties.
        headers: Headers<B> [rest no_trailer],
    }

    /// Continues the session's large message.
    #[doc(alias = "SessionSendContinuationMessage")]
    pub struct SendChunk<B> = (SESS_SEND_CONTINUATION, FROM_CLIENT) -> NULL_RESPONSE if requires_response {
        /// The next bytes of the body. The last chunk may be empty.
        chunk: Payload<B>,
        /// Whether more chunks follow.
        continues: bool,
        /// The size of the whole body before compression; -1 if not given.
        message_body_size: i64 [unless continues] = -1,
        /// Whether the broker replies. Without a reply, failures go unreported.
        requires_response: bool = true,
        /// Copied into the reply.
        correlation_id: Option<CorrelationId> [since 130] = Some(CorrelationId::NONE),
        /// The producer that sends it.
        producer_id: ProducerId [since 134] = ProducerId(0),
    }
}

impl<B: Storage> SendChunk<B> {
    /// The producer credits that this chunk takes. Unlike a message, it pays for its whole frame.
    #[inline]
    pub fn credit_cost(&self, version: Version) -> usize {
        super::encode::frame_size(self, version)
    }
}

#[inline]
fn send_trailer(version: Version) -> usize {
    size_of::<bool>()
        + size_of::<CorrelationId>() * usize::from(version >= Version::CORRELATION_IDS)
        + size_of::<ProducerId>() * usize::from(version >= Version::PRODUCER_IDS)
}

#[inline]
pub(super) fn no_trailer(_: Version) -> usize {
    0
}
