//! The codec through its public API: what holds for any input, and what bad input is told.
//! Agreement with Artemis is shown by `golden`, `conversations` and `interop`.

mod allocation;
mod between_brokers;
mod dispatch;
mod errors;
mod framing;
#[path = "../java_view/mod.rs"]
mod java_view;
mod large;
mod limits;
mod messages;
mod round_trip;
mod secrets;
mod strings;

use artemis_core_codec::{ChannelId, Encode, Frame, PacketType, Version};
use proptest::test_runner::{Config, RngSeed};

const CHANNEL: ChannelId = ChannelId(10);
const LATEST: Version = Version::LATEST;

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(61616),
        failure_persistence: None,
        ..Config::default()
    }
}

fn encode(packet: &impl Encode) -> Vec<u8> {
    java_view::encode(packet, CHANNEL, LATEST)
}

fn frame(bytes: &[u8]) -> Frame<&[u8]> {
    Frame::new(bytes).unwrap()
}

/// The bytes of a frame, given its payload in hex.
fn frame_of(packet_type: PacketType, payload: &str) -> Vec<u8> {
    let header = format!("00000000 {:02x} {:016x}", packet_type.0, CHANNEL.0);
    let mut bytes = unhex(&(header + payload));
    java_view::mend_length(&mut bytes);
    bytes
}

fn unhex(text: &str) -> Vec<u8> {
    hex::decode(text.replace(' ', "")).unwrap()
}

/// Every golden frame, with its version.
fn golden() -> Vec<(Vec<u8>, Version)> {
    let samples = java_view::testdata_lines("golden.jsonl");
    samples
        .iter()
        .map(|line| (java_view::unhex(&line["hex"]), java_view::version_of(line)))
        .collect()
}
