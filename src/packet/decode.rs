use bytes::Bytes;

use super::{AddMetadataV2, Packet, Role};
use crate::{
    DecodeError, Frame, MapStorage, PacketType, Problem, Storage, Version,
    frame::{PREFIX_SIZE, payload},
    types::{Payload, Trailing},
    wire::{Fault, Reader, rarely},
};

/// One packet type in its borrowed form, for [`Frame::decode_as`].
pub trait Decode<'a>: ReadPayload<'a> {}

impl<'a, T: ReadPayload<'a>> Decode<'a> for T {}

/// The private half of [`Decode`].
pub trait ReadPayload<'a>: Sized {
    const TYPE: PacketType;
    const ROLE: Role;

    fn read_payload(reader: Reader<'a>, version: Version) -> Result<Self, Fault>;
}

impl<'a> Frame<&'a [u8]> {
    /// Decodes whatever packet the frame holds, without copying or allocating.
    ///
    /// `version` is the connection's [`Version`], or `None` while that is unknown. Types that have
    /// no struct come back as [`Packet::Raw`].
    ///
    /// # Errors
    /// If the payload is malformed, or its layout depends on a version that wasn't given.
    #[inline]
    pub fn decode(
        self,
        version: impl Into<Option<Version>>,
    ) -> Result<Packet<&'a [u8]>, DecodeError> {
        Packet::decode(self, version.into())
    }

    /// Decodes a packet whose type you know. This is faster than [`decode`](Self::decode), which has to
    /// fill an enum as large as the largest packet.
    ///
    /// # Errors
    /// As [`decode`](Self::decode), or if the frame holds another type.
    #[inline(always)]
    pub fn decode_as<T: Decode<'a>>(
        self,
        version: impl Into<Option<Version>>,
    ) -> Result<T, DecodeError> {
        let bytes = self.into_bytes();
        let packet_type = self.packet_type();
        let refuse = |problem| {
            rarely();
            Err(DecodeError { packet_type, field: "type", offset: PREFIX_SIZE, problem })
        };
        if packet_type != T::TYPE {
            return refuse(Problem::OtherPacket(T::TYPE));
        }
        let version = match version.into() {
            None if T::ROLE.layout_depends_on_version => return refuse(Problem::VersionUnknown),
            version => version.unwrap_or(Version::LATEST),
        };
        T::read_payload(Reader { rest: payload(bytes) }, version)
            .map_err(|fault| fault.in_frame(T::TYPE, bytes))
    }
}

impl Frame<Bytes> {
    /// Decodes whatever packet the frame holds, into a form that shares the frame's memory.
    ///
    /// # Errors
    /// If the payload is malformed, or its layout depends on a version that wasn't given.
    #[inline]
    pub fn decode(&self, version: impl Into<Option<Version>>) -> Result<Packet, DecodeError> {
        Packet::decode_shared(self, version.into())
    }
}

// Each arm of `Packet`'s decoders is a function, so that a small packet doesn't pay for the
// registers and stack of the largest, and the struct is built where it stays.

#[inline(never)]
pub(super) fn borrowed<'a, T: Decode<'a> + Into<Packet<&'a [u8]>>>(
    frame: Frame<&'a [u8]>,
    version: Option<Version>,
) -> Result<Packet<&'a [u8]>, DecodeError> {
    frame.decode_as(version).map(T::into)
}

#[inline(never)]
pub(super) fn shared<'a, T: Decode<'a> + MapStorage<With<Bytes>: Into<Packet>>>(
    frame: &'a Frame,
    version: Option<Version>,
) -> Result<Packet, DecodeError> {
    match &frame.borrowed().decode_as::<T>(version) {
        Ok(packet) => Ok(frame.share(packet).into()),
        Err(error) => Err(*error),
    }
}

impl<B: Storage> Frame<B> {
    /// Whether the confirmation window gives this frame a number. Both ends must agree on it.
    #[doc(alias = "isRequiresConfirmations")]
    #[inline]
    pub fn counts_for_confirmation(&self) -> bool {
        match self.packet_type() {
            // These two have one layout, and say so themselves.
            PacketType::SESS_ADD_METADATA2 | PacketType::SESS_UNIQUE_ADD_METADATA => {
                AddMetadataV2::read_payload(Reader { rest: self.payload() }, Version::LATEST)
                    .is_ok_and(|packet| packet.requires_confirmation)
            }
            other => other.role().is_none_or(|role| role.confirmed),
        }
    }
}

/// Follows the tail groups of a packet: each is there if any byte remains where it would start.
pub(super) struct TailGroups {
    entered: u8,
    complete: bool,
}

impl TailGroups {
    pub(super) const START: Self = Self { entered: 0, complete: true };

    #[inline]
    pub(super) fn has(&mut self, group: u8, reader: &Reader<'_>) -> bool {
        if group > self.entered && reader.rest.is_empty() {
            self.complete = false;
            return false;
        }
        self.entered = group;
        true
    }

    #[inline]
    pub(super) fn finish(self, reader: Reader<'_>) -> Trailing<&[u8]> {
        let groups = if self.complete { Trailing::<Bytes>::ALL_GROUPS } else { self.entered };
        Trailing { groups, unknown: Payload(reader.rest) }
    }
}
