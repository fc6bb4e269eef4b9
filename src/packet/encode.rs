use alloc::vec::Vec;

use bytes::BufMut;

use super::Role;
use crate::{
    ChannelId, EncodeError, PacketType, Version,
    frame::{HEADER_SIZE, MAX_SIZE, PREFIX_SIZE},
    wire::{Buffer, Sink, measure, rarely},
};

/// Turns a packet into a frame. Every packet implements it, and so does [`Packet`](super::Packet).
///
/// `version` is the connection's [`Version`], or `None` while that is unknown. Credit packets, pings
/// and the others that are the same at every version need none. Fields that the version lacks are
/// left out.
pub trait Encode: Layout {
    /// The packet's type.
    fn packet_type(&self) -> PacketType;

    /// The [newest form](super::Packet::into_newest) of the reply that this request waits for, or
    /// `None` if it must not be answered. An exception can come in its place.
    ///
    /// Pings, credit requests, topology subscriptions and forced deliveries have answers of their
    /// own, but no call waits for those.
    #[inline]
    fn expected_reply(&self) -> Option<PacketType> {
        None
    }

    /// The exact size of the frame, length prefix included.
    ///
    /// # Errors
    /// If the version lacks this packet or room for one of its values, or is needed and unknown, or
    /// the frame would pass 2 GiB.
    #[inline]
    fn encoded_len(&self, version: impl Into<Option<Version>>) -> Result<usize, EncodeError> {
        plan(self, version.into()).map(|(size, _)| size)
    }

    /// Appends the frame to `out`. Nothing is allocated if `out` has room.
    ///
    /// # Errors
    /// As [`encoded_len`](Self::encoded_len), or if `out` is full and can't grow. Nothing is written.
    #[inline]
    fn encode(
        &self,
        channel: ChannelId,
        version: impl Into<Option<Version>>,
        out: &mut impl BufMut,
    ) -> Result<(), EncodeError> {
        let (size, version) = plan(self, version.into())?;
        let room = out.remaining_mut();
        if size > room {
            rarely();
            return Err(EncodeError::NoRoom { packet_type: self.packet_type(), size, room });
        }
        write_frame(self, size, channel, version, &mut Buffer(out));
        Ok(())
    }

    /// The frame as head, body and trailer, for a vectored write that doesn't copy the body.
    ///
    /// The body is a message's, a chunk or replicated data, and empty for other packets. The head and
    /// trailer are written to `scratch`, in place of what it held.
    ///
    /// # Errors
    /// As [`encoded_len`](Self::encoded_len).
    #[inline]
    fn encode_vectored<'a>(
        &'a self,
        channel: ChannelId,
        version: impl Into<Option<Version>>,
        scratch: &'a mut Vec<u8>,
    ) -> Result<[&'a [u8]; 3], EncodeError> {
        let (size, version) = plan(self, version.into())?;
        scratch.clear();
        let mut sink = AroundBody { out: scratch, head_size: None };
        write_frame(self, size, channel, version, &mut sink);
        let head_size = sink.head_size.unwrap_or(size);
        let (head, trailer) = scratch.split_at(head_size);
        Ok([head, self.body(), trailer])
    }
}

/// The private half of [`Encode`].
pub trait Layout {
    /// `None` for a raw packet.
    fn role(&self) -> Option<Role>;

    /// A field whose value the layout of `version` has no room for.
    #[inline]
    fn too_large_for(&self, _version: Version) -> Option<&'static str> {
        None
    }

    fn write_payload(&self, version: Version, sink: &mut impl Sink);

    /// What `write_payload` passes to [`Sink::put_body`].
    fn body(&self) -> &[u8];
}

/// One arm of `Packet`'s encoder, so that a small packet doesn't pay for the stack of the largest.
#[inline(never)]
pub(super) fn apart(
    packet: &impl Encode,
    channel: ChannelId,
    version: Option<Version>,
    out: &mut impl BufMut,
) -> Result<(), EncodeError> {
    packet.encode(channel, version, out)
}

/// The frame's size and the version to write it at.
#[inline]
fn plan<P: Encode + ?Sized>(
    packet: &P,
    version: Option<Version>,
) -> Result<(usize, Version), EncodeError> {
    let packet_type = packet.packet_type();
    let version = match (version, packet.role()) {
        (Some(version), Some(Role { since: Some(since), .. })) if version < since => {
            return Err(EncodeError::NotInVersion { packet_type, since, version });
        }
        (None, Some(role)) if role.since.is_some() || role.layout_depends_on_version => {
            return Err(EncodeError::VersionUnknown(packet_type));
        }
        // Where the layout never changed, any version will do.
        (version, _) => version.unwrap_or(Version::LATEST),
    };
    if let Some(field) = packet.too_large_for(version) {
        return Err(EncodeError::OutOfRange { packet_type, field, version });
    }
    let size = frame_size(packet, version);
    if size > MAX_SIZE {
        rarely();
        return Err(EncodeError::TooLarge { packet_type, size });
    }
    Ok((size, version))
}

#[inline]
pub(super) fn frame_size<P: Encode + ?Sized>(packet: &P, version: Version) -> usize {
    measure(|counter| write_frame(packet, HEADER_SIZE, ChannelId(0), version, counter))
}

#[inline]
fn write_frame<P: Encode + ?Sized>(
    packet: &P,
    size: usize,
    channel: ChannelId,
    version: Version,
    sink: &mut impl Sink,
) {
    // In one piece, since each write checks the buffer's room.
    let mut header = [packet.packet_type().0 as u8; HEADER_SIZE];
    header[..PREFIX_SIZE].copy_from_slice(&((size - PREFIX_SIZE) as u32).to_be_bytes());
    header[PREFIX_SIZE + 1..].copy_from_slice(&channel.0.to_be_bytes());
    sink.put_array(header);
    packet.write_payload(version, sink);
}

struct AroundBody<'a> {
    out: &'a mut Vec<u8>,
    head_size: Option<usize>,
}

impl Sink for AroundBody<'_> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.out.put_slice(bytes);
    }

    #[inline]
    fn put_body(&mut self, _: &[u8]) {
        self.head_size = Some(self.out.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{packet::Raw, types::Payload};

    // Not in tests/codec, whose counting allocator would touch all of these pages.
    #[test]
    fn a_frame_past_two_gib_is_not_encoded() {
        let payload = alloc::vec![0; MAX_SIZE - HEADER_SIZE + 1];
        let raw = |payload| Raw { packet_type: PacketType(1), payload: Payload(payload) };
        assert_eq!(raw(&payload[1..]).encoded_len(None), Ok(i32::MAX as usize));

        let mut out = Vec::new();
        let refusal = raw(&payload[..]).encode(ChannelId(10), None, &mut out);
        assert!(matches!(refusal, Err(EncodeError::TooLarge { .. })) && out.is_empty());
    }
}
