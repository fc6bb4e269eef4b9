//! Frames and strings that Artemis wrote, replayed without Java.

mod java_view;

use artemis_core_codec::{Frame, Packet, Version};
use bytes::Bytes;
use java_view::{encode, testdata_lines, unhex, version_of};

const HEADER_SIZE: usize = 13;

#[test]
fn every_sample_decodes_to_its_fields_and_encodes_to_its_bytes() {
    for sample in testdata_lines("golden.jsonl") {
        let bytes = unhex(&sample["hex"]);
        java_view::assert_agrees(Frame::new(&bytes[..]).unwrap(), &sample);
    }
}

#[test]
fn what_real_brokers_said_to_each_other_decodes_and_encodes_likewise() {
    let mut types = std::collections::BTreeSet::new();
    for name in ["scale-down", "colocated", "pair", "pair-2.11", "federation"] {
        for sample in testdata_lines(&format!("links/{name}.jsonl")) {
            let bytes = unhex(&sample["hex"]);
            let frame = Frame::new(&bytes[..]).unwrap();
            java_view::assert_agrees(frame, &sample);
            types.insert(frame.packet_type());
        }
    }
    // All but a primary's refusal of a backup, and a large message's chunk, which is not kept.
    assert_eq!(types.len(), 25);
}

#[test]
fn shared_and_vectored_forms_give_the_same_bytes() {
    use artemis_core_codec::Encode;

    for sample in testdata_lines("golden.jsonl") {
        let (frame, version) = (Bytes::from(unhex(&sample["hex"])), version_of(&sample));
        let frame = Frame::new(frame).unwrap();
        let packet = frame.decode(version).unwrap();
        let mut scratch = Vec::new();
        let parts = packet.encode_vectored(frame.channel(), version, &mut scratch);
        assert_eq!(parts.unwrap().concat(), frame.as_bytes(), "{sample}");
    }
}

#[test]
fn every_registered_packet_has_a_sample() {
    let samples = testdata_lines("golden.jsonl");
    for packet_type in java_view::registered_types() {
        let first = samples.iter().find(|line| line["type"] == packet_type.0);
        let first = first.unwrap_or_else(|| panic!("{packet_type} has no golden sample"));
        assert_eq!(version_of(first), Version::LATEST, "{packet_type}");
    }
}

#[test]
fn every_truncation_is_an_error_or_a_shorter_layout() {
    for sample in testdata_lines("golden.jsonl") {
        let (whole, version) = (unhex(&sample["hex"]), version_of(&sample));
        for size in 0..whole.len() {
            let mut cut = whole[..size].to_vec();
            assert_eq!(Frame::new(&cut[..]), None, "its length prefix is now false");
            if size >= HEADER_SIZE {
                java_view::mend_length(&mut cut);
                assert_error_or_layout(Frame::new(&cut[..]).unwrap(), version);
            }
        }
    }
}

fn assert_error_or_layout(frame: Frame<&[u8]>, version: Version) {
    let context = format!("{frame:?} at {version}");
    match frame.decode(version) {
        Err(error) => {
            assert_eq!(error.packet_type, frame.packet_type());
            assert!(!error.field.is_empty(), "{error}, in {context}");
            assert!(error.offset <= frame.size(), "{error}, in {context}");
        }
        // Properties are read lazily, and the cut takes its bytes from them.
        Ok(
            packet @ (Packet::SendMessage(_)
            | Packet::SendLarge(_)
            | Packet::Deliver(_)
            | Packet::DeliverLarge(_)),
        ) => {
            let read = java_view::describe(frame, packet, version);
            assert!(read.is_err(), "{context} passed for whole: {read:?}");
        }
        Ok(packet) => {
            let encoded = encode(&packet, frame.channel(), version);
            assert_eq!(encoded, frame.as_bytes(), "{context}");
        }
    }
}

#[test]
fn strings_have_javas_encodings_and_hash_codes() {
    let samples = testdata_lines("strings.jsonl");
    assert!(samples.iter().any(|sample| sample["text"].is_object()));
    samples.iter().for_each(java_view::assert_string_agrees);
}
