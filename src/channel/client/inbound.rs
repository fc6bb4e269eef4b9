//! Routes a session's frames to its parts, through the crate's own dispatcher.

use super::{
    ConnectionError, Error,
    consuming::{Kind, Label},
    link::Link,
    reply::Answer,
    session::SessionState,
};
use crate::{
    ChannelId, Frame, PacketType,
    dispatch::{self, CreditHandler, SessionHandler},
    packet::{
        CreditGrant, CreditRefusal, Deliver, DeliverChunk, DeliverLarge, DisconnectConsumer,
        Exception, SlowConsumerKill,
    },
    types::ConsumerId,
};

type Handled = Result<(), ConnectionError>;

#[inline]
pub(super) fn handle_frame(
    session: &mut SessionState,
    link: &mut Link,
    frame: Frame<&[u8]>,
) -> Handled {
    let (version, unexpected) = (link.version, || ConnectionError::Unexpected(frame.packet_type()));
    if !session.is_on_the_wire() {
        return Err(unexpected());
    }
    let Some(reply) = dispatch::session(frame, version, &mut Inbound { session, link, frame })?
    else {
        return Ok(());
    };
    // One comes for every send, so it skips the enum of all packets.
    if reply.packet_type() == PacketType::NULL_RESPONSE {
        return session.handle_answer(link, Answer::done(&reply.decode_as(version)?));
    }
    let answer = Answer::detailed(reply.decode(version)?).ok_or_else(unexpected)?;
    session.handle_answer(link, answer)
}

struct Inbound<'a> {
    session: &'a mut SessionState,
    link: &'a mut Link,
    frame: Frame<&'a [u8]>,
}

impl Inbound<'_> {
    #[inline]
    fn deliver(&mut self, consumer: ConsumerId, kind: Kind) -> Handled {
        let (mut cx, _, consumers) = self.session.parts(self.link);
        consumers.handle_delivery(&mut cx, consumer, self.frame, kind)
    }
}

impl CreditHandler for Inbound<'_> {
    type Error = ConnectionError;

    fn on_grant(&mut self, _: ChannelId, grant: CreditGrant<&[u8]>) -> Handled {
        let (_, sending, _) = self.session.parts(self.link);
        Ok(sending.credits.handle_grant(&grant.address, grant.credits)?)
    }

    fn on_refusal(&mut self, _: ChannelId, refusal: CreditRefusal<&[u8]>) -> Handled {
        let (_, sending, _) = self.session.parts(self.link);
        Ok(sending.credits.handle_refusal(&refusal.address, refusal.credits)?)
    }
}

impl SessionHandler for Inbound<'_> {
    #[inline]
    fn on_message(&mut self, _: ChannelId, delivery: Deliver<&[u8]>) -> Handled {
        // Only markers and browsed messages have a count of 0, so others' properties stay unread.
        let headers = &delivery.message.headers;
        let marker = (delivery.delivery_count == 0).then(|| headers.forced_delivery_sequence());
        let kind = match marker {
            Some(Ok(Some(sequence))) => Kind::Marker { sequence },
            _ => Kind::Message(Label::of(headers)),
        };
        self.deliver(delivery.consumer_id, kind)
    }

    fn on_large_message(&mut self, _: ChannelId, start: DeliverLarge<&[u8]>) -> Handled {
        self.deliver(start.consumer_id, Kind::LargeMessage(Label::of(&start.headers)))
    }

    fn on_chunk(&mut self, _: ChannelId, chunk: DeliverChunk<&[u8]>) -> Handled {
        self.deliver(chunk.consumer_id, Kind::Chunk { continues: chunk.continues })
    }

    fn on_consumer_disconnect(
        &mut self,
        _: ChannelId,
        notice: DisconnectConsumer<&[u8]>,
    ) -> Handled {
        let (mut cx, _, consumers) = self.session.parts(self.link);
        consumers.close(&mut cx, notice.consumer_id, Some(Error::ConsumerEnded));
        Ok(())
    }

    fn on_slow_consumer_kill(&mut self, _: ChannelId, _: SlowConsumerKill<&[u8]>) -> Handled {
        Err(ConnectionError::SlowConsumer)
    }

    fn on_exception(&mut self, _: ChannelId, exception: Exception<&[u8]>) -> Handled {
        self.session.handle_answer(self.link, Answer::exception(exception))
    }
}
