//! Properties of every packet type at every version.

use std::hash::{BuildHasher, RandomState};

use artemis_core_codec::{ChannelId, Encode, Frame, Packet, PacketType, Version, strategies};
use proptest::{prelude::*, test_runner::TestRunner};

use crate::{CHANNEL, LATEST, frame, frame_of, java_view, seeded};

/// Runs `check` on packets of each type, at each version that has it.
fn for_every_packet(cases: u32, check: impl Fn(Packet, Version)) {
    for packet_type in java_view::registered_types() {
        let since = packet_type.role().unwrap().since.unwrap_or(Version::OLDEST);
        let packets = (since.0..=LATEST.0)
            .prop_map(Version)
            .prop_flat_map(|version| (strategies::packet_of(packet_type, version), Just(version)));
        let outcome = TestRunner::new(seeded(cases)).run(&packets, |(packet, version)| {
            assert_eq!(packet.packet_type(), packet_type);
            check(packet, version);
            Ok(())
        });
        outcome.unwrap();
    }
}

#[test]
fn every_form_decodes_to_what_was_encoded() {
    let hasher = RandomState::new();
    for_every_packet(48, |packet, version| {
        let bytes = java_view::encode(&packet, ChannelId(-7), version);
        assert_eq!(frame(&bytes).channel(), ChannelId(-7));

        let borrowed = frame(&bytes).decode(version).unwrap();
        assert_eq!(borrowed, packet.borrowed());
        assert_eq!(borrowed.detach(), packet);
        assert_eq!(frame(&bytes).detach().decode(version).unwrap(), packet);
        assert_eq!(hasher.hash_one(borrowed), hasher.hash_one(&packet));

        let mut scratch = vec![1, 2, 3];
        let parts = borrowed.encode_vectored(ChannelId(-7), version, &mut scratch).unwrap();
        assert_eq!(parts.concat(), bytes);
    });
}

#[test]
fn a_truncated_packet_never_passes_for_the_whole() {
    for_every_packet(6, |packet, version| {
        let whole = java_view::encode(&packet, CHANNEL, version);
        // Cuts in the middle of a long string are all alike.
        for size in (13..whole.len()).filter(|size| *size < 400 || whole.len() - size < 100) {
            let mut cut = whole[..size].to_vec();
            java_view::mend_length(&mut cut);
            match frame(&cut).decode(version) {
                Ok(shorter) => assert_ne!(shorter, packet.borrowed()),
                Err(error) => assert!((13..=size).contains(&error.offset), "{error}"),
            }
        }
    });
}

#[test]
fn a_packet_needs_a_version_exactly_if_its_role_says_so() {
    for_every_packet(4, |packet, version| {
        let bytes = java_view::encode(&packet, CHANNEL, version);
        let needed = packet.packet_type().role().unwrap().layout_depends_on_version;
        assert_eq!(frame(&bytes).decode(None).ok(), (!needed).then(|| packet.borrowed()));
    });
}

#[test]
fn bytes_from_a_newer_peer_are_kept() {
    use PacketType as T;
    // These end with a value that has no length, so that nothing can follow.
    let mut seen =
        vec![T::SESS_SEND, T::SESS_SEND_LARGE, T::SESS_RECEIVE_MSG, T::SESS_RECEIVE_LARGE_MSG];
    seen.extend([T::QUORUM_VOTE, T::QUORUM_VOTE_REPLY, T::REPLICATION_PAGE_WRITE]);
    for (mut bytes, version) in crate::golden() {
        // A type's first sample has every field.
        if !seen.contains(&frame(&bytes).packet_type()) {
            seen.push(frame(&bytes).packet_type());
            bytes.extend(b"new");
            java_view::mend_length(&mut bytes);
            let packet = frame(&bytes).decode(version).unwrap();
            assert_eq!(packet.unknown_bytes(), b"new", "{packet:?}");
            assert!(format!("{packet:?}").contains("trailing: <3 bytes>"), "{packet:?}");
            assert_eq!(java_view::encode(&packet, frame(&bytes).channel(), version), bytes);
        }
    }
    assert_eq!(seen.len(), 108);
}

#[test]
fn other_types_pass_through_whole() {
    let others = (i8::MIN..=i8::MAX).map(PacketType).filter(|code| code.role().is_none());
    assert_eq!(others.clone().filter(|code| code.name().is_some()).count(), 0);
    for packet_type in others {
        let bytes = frame_of(packet_type, "c0ffee");
        let packet = frame(&bytes).decode(None).unwrap();
        assert!(matches!(packet, Packet::Raw(raw) if *raw.payload == [0xC0, 0xFF, 0xEE]));
        assert_eq!(crate::encode(&packet), bytes);
    }
}

#[test]
fn setting_a_field_of_a_missing_tail_group_writes_the_group() {
    // As Artemis 2.0 sends it: no tail group.
    let old = frame_of(PacketType::CREATE_QUEUE_V2, "00000000 00000000 00 ff00ff 0001ffffffff00");
    let Ok(Packet::CreateQueueV2(create)) = frame(&old).decode(LATEST) else { panic!() };
    assert_eq!(crate::encode(&create), old);

    let changed = crate::encode(&create.with_ring_size(Some(5)));
    let Ok(Packet::CreateQueueV2(again)) = frame(&changed).decode(LATEST) else { panic!() };
    assert_eq!(again.ring_size, Some(5));
    assert_eq!(changed.len(), old.len() + 2 + 9 + 1 + 9);
}

#[test]
fn the_shared_form_points_into_its_frame() {
    let bytes = frame_of(PacketType::SESS_PRODUCER_CREDITS, "00000001 00000002 6100");
    let shared = Frame::new(bytes::Bytes::from(bytes)).unwrap();
    let Ok(Packet::CreditGrant(grant)) = shared.decode(None) else { panic!() };
    assert!(std::ptr::eq(grant.address.as_bytes(), &shared.as_bytes()[21..]));

    // Bytes from elsewhere, at lower and at higher addresses, are copied.
    for foreign in [b"b\0", &[b'b', std::hint::black_box(0)]] {
        let foreign = artemis_core_codec::SimpleString::from_utf16le(&foreign[..]);
        assert_eq!(shared.share(&foreign), "b");
    }
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn any_payload_that_decodes_encodes_to_equal_values(
        packet_type in prop::sample::select(java_view::registered_types()),
        payload in prop::collection::vec(prop_oneof![4 => Just(0), 2 => 0..4_u8, 1 => any::<u8>()], 0..48),
    ) {
        let bytes = frame_of(packet_type, &hex::encode(payload));
        match frame(&bytes).decode(LATEST) {
            Ok(packet) => {
                let again = crate::encode(&packet);
                prop_assert_eq!(frame(&again).decode(LATEST), Ok(packet));
            }
            Err(error) => prop_assert_eq!(error.packet_type, packet_type),
        }
    }
}

#[test]
fn a_reply_to_a_request_without_an_id_carries_minus_one() {
    let reply = artemis_core_codec::packet::NullResponse::new();
    assert_eq!(crate::encode(&reply), frame_of(PacketType::NULL_RESPONSE, "ffffffffffffffff"));
}
