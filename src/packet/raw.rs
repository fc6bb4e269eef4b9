use super::{Packet, declare::prelude::*};
use crate::{Frame, frame::payload};

/// A packet of a type that this crate doesn't know. It encodes to the bytes that it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(bound = ""))]
pub struct Raw<B: Storage = Bytes> {
    /// The frame's type.
    pub packet_type: PacketType,
    /// Everything after the header. It may hold a password.
    pub payload: Payload<B>,
}

with_storage!(Raw, |this, store| Raw {
    packet_type: this.packet_type,
    payload: this.payload.map_storage(store),
});

impl<'a> From<Frame<&'a [u8]>> for Raw<&'a [u8]> {
    fn from(frame: Frame<&'a [u8]>) -> Self {
        Self { packet_type: frame.packet_type(), payload: Payload(payload(frame.into_bytes())) }
    }
}

impl<B: Storage> From<Raw<B>> for Packet<B> {
    fn from(raw: Raw<B>) -> Self {
        Self::Raw(raw)
    }
}

impl<B: Storage> Encode for Raw<B> {
    fn packet_type(&self) -> PacketType {
        self.packet_type
    }
}

impl<B: Storage> Layout for Raw<B> {
    fn role(&self) -> Option<Role> {
        None
    }

    fn write_payload(&self, _: Version, sink: &mut impl Sink) {
        sink.put(&self.payload);
    }

    fn body(&self) -> &[u8] {
        &[]
    }
}
