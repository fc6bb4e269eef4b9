//! The handler traits, implemented for the credit machines.

use super::{CreditHandler, CreditRequestHandler};
use crate::ChannelId;
use crate::credit::{
    ConnectionGranter, CreditManager, NegativeCredits, RequestError, SessionId, Sessions,
};
use crate::packet::{CreditGrant, CreditRefusal, CreditRequest};

/// The plain and the thread-safe manager have the same methods, but share no trait.
macro_rules! route_by_channel {
    ($manager:ty) => {
        impl CreditHandler for Sessions<$manager> {
            type Error = NegativeCredits;

            #[inline]
            fn on_grant(
                &mut self,
                channel: ChannelId,
                grant: CreditGrant<&[u8]>,
            ) -> Result<(), NegativeCredits> {
                match self.get_mut(channel) {
                    Some(manager) => manager.handle_grant(&grant.address, grant.credits),
                    None => Ok(()),
                }
            }

            fn on_refusal(
                &mut self,
                channel: ChannelId,
                refusal: CreditRefusal<&[u8]>,
            ) -> Result<(), NegativeCredits> {
                match self.get_mut(channel) {
                    Some(manager) => manager.handle_refusal(&refusal.address, refusal.credits),
                    None => Ok(()),
                }
            }
        }
    };
}

route_by_channel!(CreditManager);
#[cfg(feature = "sync")]
route_by_channel!(crate::sync::SharedCreditManager);

impl CreditRequestHandler for ConnectionGranter<'_> {
    type Error = RequestError;

    fn on_request(
        &mut self,
        channel: ChannelId,
        request: CreditRequest<&[u8]>,
    ) -> Result<(), RequestError> {
        let session = SessionId::new(self.connection, channel);
        self.granter.handle_request(session, &request.address, request.credits, self.now)?;
        Ok(())
    }
}
