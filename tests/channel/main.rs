//! The rules of a connection, without a socket or a clock.

mod codec;
mod confirmation;
mod consumer;
mod credentials;
mod gate;
mod keepalive;
mod machine;
mod replies;
mod version;

use artemis_core_codec::{ChannelId, Encode, Frame, Framer, Version};
use bytes::BytesMut;

const SESSION: ChannelId = ChannelId::FIRST_SESSION;

fn frame(channel: ChannelId, packet: impl Encode) -> Frame {
    let mut bytes = BytesMut::new();
    packet.encode(channel, Version::LATEST, &mut bytes).unwrap();
    Frame::new(bytes.freeze()).unwrap()
}

/// The bytes of one direction of a conversation between Java's client and Artemis.
fn recording(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/testdata/conversations/{name}.bin", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn recorded_frames(name: &str) -> Vec<Frame> {
    let (mut framer, mut unread) = (Framer::new(), BytesMut::from(&recording(name)[..]));
    std::iter::from_fn(|| framer.split_shared(&mut unread).unwrap()).collect()
}
