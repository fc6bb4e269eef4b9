//! Producer credits. They are the same at every version.

use super::declare::prelude::*;

packets! {
    /// Asks for room to send to an address. The answer can come much later.
    #[doc(alias = "SessionRequestProducerCreditsMessage")]
    pub struct CreditRequest<B> = (SESS_PRODUCER_REQUEST_CREDITS, FROM_CLIENT) {
        /// How many bytes.
        credits: i32,
        /// The address.
        address: SimpleString<B>,
    }

    /// Grants a [`CreditRequest`].
    #[doc(alias = "SessionProducerCreditsMessage")]
    pub struct CreditGrant<B> = (SESS_PRODUCER_CREDITS, FROM_BROKER) {
        /// The amount that was requested.
        credits: i32,
        /// The address, byte for byte as requested.
        address: SimpleString<B>,
    }

    /// Refuses a [`CreditRequest`], because the address is full or blocked. Artemis still grants
    /// the same request once there is room.
    #[doc(alias = "SessionProducerCreditsFailMessage")]
    pub struct CreditRefusal<B> = (SESS_PRODUCER_FAIL_CREDITS, FROM_BROKER) {
        /// The amount that was requested. It is not credit.
        credits: i32,
        /// The address, byte for byte as requested.
        address: SimpleString<B>,
    }
}
