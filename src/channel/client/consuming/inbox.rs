//! What has been delivered ahead to a consumer, and how it becomes an event.
//!
//! An [`Event`] is large, and moving it costs more than decoding its frame again. So a frame waits
//! with the few facts that the client acts on, and its event is built where it is returned.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};

use crate::{
    Frame, MapStorage, Version,
    channel::client::{Consumer, Event, link::Link},
    message::Headers,
    packet::{Decode, Deliver, DeliverChunk, DeliverLarge},
    types::MessageId,
};

#[derive(Clone, Copy)]
pub(in crate::channel::client) enum Kind {
    Message(Label),
    LargeMessage(Label),
    Chunk { continues: bool },
    Marker { sequence: i64 },
}

#[derive(Clone, Copy)]
pub(in crate::channel::client) struct Label {
    pub(super) id: MessageId,
    expiration: i64,
}

impl Label {
    #[inline]
    pub(in crate::channel::client) fn of(headers: &Headers<&[u8]>) -> Self {
        Self { id: headers.message_id, expiration: headers.expiration }
    }

    #[inline]
    pub(super) fn has_expired(self, link: &Link) -> bool {
        self.expiration != 0 && self.expiration <= link.epoch_millis()
    }
}

pub(super) struct Arrival {
    pub(super) kind: Kind,
    frame: BytesMut,
    /// The version at which the frame was found to be sound.
    pub(super) version: Version,
}

impl Arrival {
    /// The credit that the broker took for it.
    #[inline]
    pub(super) fn cost(&self) -> usize {
        if let Kind::Marker { .. } = self.kind { 0 } else { self.frame.len() }
    }
}

/// What a consumer has for the application. A delivery's frame is the one that was lent last.
#[derive(Clone, Copy)]
pub(in crate::channel::client) enum News {
    Message(Version),
    LargeMessage(Version),
    Chunk(Version),
    Marker(i64),
    Voided,
    Readable,
}

impl News {
    // Out of line, it builds the event in its caller's memory.
    #[inline(never)]
    pub(in crate::channel::client) fn into_event(self, to: Consumer, link: &mut Link) -> Event {
        let buffers = &mut link.buffers;
        match self {
            Self::Message(version) => buffers
                .share_latest(|frame| Event::Message(to, share::<Deliver<_>>(frame, version))),
            Self::LargeMessage(version) => buffers.share_latest(|frame| {
                Event::LargeMessage(to, share::<DeliverLarge<_>>(frame, version))
            }),
            Self::Chunk(version) => buffers
                .share_latest(|frame| Event::Chunk(to, share::<DeliverChunk<_>>(frame, version))),
            Self::Marker(sequence) => Event::Marker(to, sequence),
            Self::Voided => Event::Voided(to),
            Self::Readable => Event::Readable(to),
        }
    }
}

#[inline]
fn share<'a, P: Decode<'a> + MapStorage>(frame: &'a Frame, version: Version) -> P::With<Bytes> {
    let packet = frame.borrowed().decode_as::<P>(version);
    frame.share(packet.as_ref().expect("it was decoded when it came"))
}

#[derive(Default)]
pub(super) struct Inbox {
    arrivals: VecDeque<Arrival>,
    bytes: usize,
}

impl Inbox {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.arrivals.is_empty()
    }

    /// The size of all its frames.
    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub(super) fn push(&mut self, link: &mut Link, kind: Kind, frame: Frame<&[u8]>) {
        self.bytes += frame.size();
        let arrival =
            Arrival { kind, frame: link.buffers.take(frame.size()), version: link.version };
        // Filled in place, since moving it afterwards would wait for the copy to finish.
        self.arrivals.push_back_mut(arrival).frame.extend_from_slice(frame.as_bytes());
    }

    #[inline]
    pub(super) fn first(&self) -> Option<&Arrival> {
        self.arrivals.front()
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Frame> {
        let Arrival { frame, .. } = self.arrivals.pop_front()?;
        self.bytes -= frame.len();
        Frame::new(frame.freeze())
    }

    /// The newest that is not a marker.
    pub(super) fn last_delivery(&self) -> Option<Kind> {
        self.arrivals.iter().rfind(|arrival| arrival.cost() > 0).map(|arrival| arrival.kind)
    }

    /// Drops all but the markers, and gives the cost of what went.
    pub(super) fn void(&mut self) -> usize {
        let dropped = self.arrivals.iter().map(Arrival::cost).sum();
        self.arrivals.retain(|arrival| arrival.cost() == 0);
        self.bytes -= dropped;
        dropped
    }
}
