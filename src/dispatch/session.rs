use super::{CreditHandler, DispatchError, credits, deliver};
use crate::{
    ChannelId, Frame, PacketType, Storage, Version,
    packet::{
        Deliver, DeliverChunk, DeliverLarge, DisconnectConsumer, Exception, SlowConsumerKill,
    },
};

/// Takes everything that a broker sends to a session unasked.
#[doc(alias = "ClientSessionPacketHandler")]
pub trait SessionHandler: CreditHandler {
    /// A message arrived.
    fn on_message(
        &mut self,
        channel: ChannelId,
        delivery: Deliver<&[u8]>,
    ) -> Result<(), Self::Error>;

    /// A large message begins.
    fn on_large_message(
        &mut self,
        channel: ChannelId,
        start: DeliverLarge<&[u8]>,
    ) -> Result<(), Self::Error>;

    /// A large message continues.
    fn on_chunk(
        &mut self,
        channel: ChannelId,
        chunk: DeliverChunk<&[u8]>,
    ) -> Result<(), Self::Error>;

    /// The broker closed a consumer.
    fn on_consumer_disconnect(
        &mut self,
        channel: ChannelId,
        notice: DisconnectConsumer<&[u8]>,
    ) -> Result<(), Self::Error>;

    /// The broker is about to cut the connection, because a consumer is too slow.
    fn on_slow_consumer_kill(
        &mut self,
        channel: ChannelId,
        notice: SlowConsumerKill<&[u8]>,
    ) -> Result<(), Self::Error>;

    /// Something failed that no call is waiting for.
    fn on_exception(
        &mut self,
        channel: ChannelId,
        exception: Exception<&[u8]>,
    ) -> Result<(), Self::Error>;
}

/// Passes a session's unsolicited packets to `handler`. Replies and confirmations come back, since
/// they belong to whoever made the request.
///
/// An exception can be either. Offer it to your pending calls first: here it goes to the handler.
///
/// # Errors
/// If the packet is malformed or of any other type, or the handler fails.
#[inline]
pub fn session<B: Storage, H: SessionHandler + ?Sized>(
    frame: Frame<B>,
    version: Version,
    handler: &mut H,
) -> Result<Option<Frame<B>>, DispatchError<H::Error>> {
    let Some(frame) = credits(frame, handler)? else { return Ok(None) };
    macro_rules! to {
        ($method:ident) => {
            deliver(frame.borrowed(), Some(version), |channel, packet| {
                handler.$method(channel, packet)
            })?
        };
    }
    match frame.packet_type() {
        PacketType::SESS_RECEIVE_MSG => to!(on_message),
        PacketType::SESS_RECEIVE_LARGE_MSG => to!(on_large_message),
        PacketType::SESS_RECEIVE_CONTINUATION => to!(on_chunk),
        PacketType::DISCONNECT_CONSUMER => to!(on_consumer_disconnect),
        PacketType::DISCONNECT_CONSUMER_KILL => to!(on_slow_consumer_kill),
        PacketType::EXCEPTION => to!(on_exception),
        PacketType::PACKETS_CONFIRMED => return Ok(Some(frame)),
        reply if reply.role().is_some_and(|role| role.is_response) => return Ok(Some(frame)),
        other => return Err(DispatchError::Unexpected(other)),
    }
    Ok(None)
}
