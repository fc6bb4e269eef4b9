//! The visitor finds every name, and changes nothing else.

use artemis_core_codec::message::{MessageBuilder, keys};
use artemis_core_codec::packet::{NameKind, NamesError, Raw, SendMessage};
use artemis_core_codec::types::Payload;
use artemis_core_codec::{Frame, Packet, PacketType, SimpleString, Version};
use bytes::Bytes;

fn golden() -> impl Iterator<Item = Packet> {
    include_str!("../../testdata/golden.jsonl").lines().map(|line| {
        let sample: serde_json::Value = serde_json::from_str(line).unwrap();
        let frame = Bytes::from(hex::decode(sample["hex"].as_str().unwrap()).unwrap());
        let version = Version(sample["version"].as_i64().unwrap() as i32);
        Frame::new(frame).unwrap().decode(version).unwrap()
    })
}

/// In the typical samples, which Artemis wrote, names and nothing else start with `orders.`.
#[test]
fn no_name_in_any_packet_is_missed() {
    let (mut renamed, mut opaque) = (0, Vec::new());
    for mut packet in golden() {
        let outcome = packet.visit_names(|_, name| {
            renamed += 1;
            *name = "renamed".into();
        });
        match outcome {
            Err(NamesError::Opaque(packet_type)) => opaque.push(packet_type.0),
            // Its text quotes an address.
            _ if matches!(packet, Packet::Exception(_)) => {}
            other => {
                assert!(other.is_ok() && !format!("{packet:?}").contains("orders."), "{packet:?}")
            }
        }
    }
    opaque.dedup();
    assert!(renamed > 100);
    // The journal, pages, files and federation.
    assert_eq!(opaque, [91, 92, 93, 94, 95, 96, 97, 103, -16]);
}

#[test]
fn a_rename_and_its_inverse_change_nothing() {
    for original in golden() {
        let mut packet = original.clone();
        let _ = packet.visit_names(|_, name| {
            *name = SimpleString::from_utf16le([b"t\0", name.as_bytes()].concat().into());
        });
        let _ = packet.visit_names(|_, name| {
            *name = SimpleString::from_utf16le(name.clone().into_bytes().slice(2..));
        });
        assert_eq!(packet, original);
    }
}

#[test]
fn a_message_names_its_address_its_reply_and_its_origin() {
    let send = |prefix: &str| {
        let mut builder = MessageBuilder::new();
        builder.address(&format!("{prefix}orders::{prefix}eu")[..]).property("colour", "orders");
        builder.property(keys::JMS_REPLY_TO, format!("temp-queue://{prefix}replies"));
        builder.property("_AMQ_ORIG_ADDRESS", format!("{prefix}old"));
        builder.property("_AMQ_ORIG_QUEUE", format!("{prefix}older"));
        Packet::from(SendMessage::new(builder.bytes(b"orders").detach()))
    };
    let (mut packet, mut seen) = (send(""), Vec::new());
    let outcome = packet.visit_names(|kind, name| {
        seen.push((kind, name.to_string()));
        *name = format!("acme.{name}").into();
    });
    assert_eq!((outcome, packet), (Ok(()), send("acme.")));

    let (address, queue) = (NameKind::Address, NameKind::Queue);
    let names = [
        (address, "orders"),
        (queue, "eu"),
        (address, "replies"),
        (address, "old"),
        (queue, "older"),
    ];
    assert_eq!(seen, names.map(|(kind, name)| (kind, name.to_owned())));
}

#[test]
fn an_unknown_packet_does_not_pass_for_one_without_names() {
    let mut packet =
        Packet::from(Raw { packet_type: PacketType(1), payload: Payload(Bytes::new()) });
    assert_eq!(packet.visit_names(|_, _| ()), Err(NamesError::Opaque(PacketType(1))));
}
