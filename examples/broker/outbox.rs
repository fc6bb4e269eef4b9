//! The bytes that wait to be written to one client.

use artemis_core_codec::{ChannelId, Encode, EncodeError, Version};
use bytes::BytesMut;

/// One channel's way to the client.
pub struct Outbox<'a> {
    pub unwritten: &'a mut BytesMut,
    pub channel: ChannelId,
    pub version: Version,
}

impl Outbox<'_> {
    pub fn send(&mut self, packet: &impl Encode) -> Result<(), EncodeError> {
        packet.encode(self.channel, self.version, self.unwritten)
    }
}
