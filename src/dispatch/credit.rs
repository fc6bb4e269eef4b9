use super::{DispatchError, deliver};
use crate::{
    ChannelId, Frame, PacketType, Storage,
    packet::{CreditGrant, CreditRefusal, CreditRequest},
};

/// Takes a broker's answers to credit requests. It serves a connection, and `channel` names the
/// session.
///
/// Neither method has a default, because a dropped answer hangs a producer.
pub trait CreditHandler {
    /// What handling can fail with.
    type Error;

    /// The broker granted credits.
    fn on_grant(
        &mut self,
        channel: ChannelId,
        grant: CreditGrant<&[u8]>,
    ) -> Result<(), Self::Error>;

    /// The broker refused credits.
    fn on_refusal(
        &mut self,
        channel: ChannelId,
        refusal: CreditRefusal<&[u8]>,
    ) -> Result<(), Self::Error>;
}

/// Takes a client's credit requests: the broker's twin of [`CreditHandler`].
pub trait CreditRequestHandler {
    /// What handling can fail with.
    type Error;

    /// The client asked for credits. Answer now or later, with the same amount and address.
    fn on_request(
        &mut self,
        channel: ChannelId,
        request: CreditRequest<&[u8]>,
    ) -> Result<(), Self::Error>;
}

/// Passes a grant or a refusal to `handler`, and returns any other frame.
///
/// # Errors
/// If the packet is malformed or is a credit request, or the handler fails.
#[inline]
pub fn credits<B: Storage, H: CreditHandler + ?Sized>(
    frame: Frame<B>,
    handler: &mut H,
) -> Result<Option<Frame<B>>, DispatchError<H::Error>> {
    match frame.packet_type() {
        PacketType::SESS_PRODUCER_CREDITS => {
            deliver(frame.borrowed(), None, |channel, grant| handler.on_grant(channel, grant))?;
        }
        PacketType::SESS_PRODUCER_FAIL_CREDITS => {
            deliver(frame.borrowed(), None, |channel, refusal| {
                handler.on_refusal(channel, refusal)
            })?;
        }
        request @ PacketType::SESS_PRODUCER_REQUEST_CREDITS => {
            return Err(DispatchError::Unexpected(request));
        }
        _ => return Ok(Some(frame)),
    }
    Ok(None)
}

/// Passes a credit request to `handler`, and returns any other frame.
///
/// # Errors
/// If the packet is malformed or is a grant or a refusal, or the handler fails.
#[inline]
pub fn credit_requests<B: Storage, H: CreditRequestHandler + ?Sized>(
    frame: Frame<B>,
    handler: &mut H,
) -> Result<Option<Frame<B>>, DispatchError<H::Error>> {
    match frame.packet_type() {
        PacketType::SESS_PRODUCER_REQUEST_CREDITS => {
            deliver(frame.borrowed(), None, |channel, request| {
                handler.on_request(channel, request)
            })?;
            Ok(None)
        }
        answer @ (PacketType::SESS_PRODUCER_CREDITS | PacketType::SESS_PRODUCER_FAIL_CREDITS) => {
            Err(DispatchError::Unexpected(answer))
        }
        _ => Ok(Some(frame)),
    }
}
