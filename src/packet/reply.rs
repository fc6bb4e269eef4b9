//! Replies that serve any request, and confirmations.

use super::declare::prelude::*;

packets! {
    /// A request failed.
    #[doc(alias = "ActiveMQExceptionMessage")]
    pub struct Exception = (EXCEPTION, RESPONSE) {
        /// The kind of failure.
        code: ExceptionCode,
        /// The broker's description.
        message: Option<JavaString<B>> = None,
        /// The request's id, if its layout has one.
        correlation_id: Option<CorrelationId> [since 130] = None,
    }

    /// A request succeeded.
    #[doc(alias = "NullResponseMessage")]
    pub struct NullResponse = (NULL_RESPONSE, RESPONSE) {
        /// The request's id.
        correlation_id: Option<CorrelationId> [since 130] = Some(CorrelationId::NONE),
    }

    /// The peer may drop packets from its resend cache. It says nothing about whether they
    /// succeeded.
    #[doc(alias = "PacketsConfirmedMessage")]
    pub struct PacketsConfirmed = (PACKETS_CONFIRMED, FROM_BOTH.unconfirmed()) {
        /// The number of the last packet received on this channel, counted from 0.
        command_id: i32,
    }
}
