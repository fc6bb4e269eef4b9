//! The oddities of the packets between brokers.

use artemis_core_codec::channel::VersionTracker;
use artemis_core_codec::packet::{
    ReplicateAppend, ReplicatePageEvent, Sender, SubscribeTopologyV2, SyncFile,
};
use artemis_core_codec::types::Payload;
use artemis_core_codec::types::between_brokers::{
    Ballot, FileData, Journal, JournalOperation, RecordId,
};
use artemis_core_codec::{Encode, EncodeError, Packet, PacketType, Problem, Version};

use crate::{CHANNEL, LATEST, encode, frame, frame_of, golden, java_view};

#[test]
fn twenty_seven_types_pass_between_brokers() {
    let roles = PacketType::NAMED.iter().map(|named| named.role().unwrap());
    assert_eq!(roles.filter(|role| role.sender == Sender::BetweenBrokers).count(), 27);
}

#[test]
fn none_makes_the_enum_larger_than_the_packets_of_clients_do() {
    assert!(size_of::<Packet>() <= 368 && size_of::<Packet<&[u8]>>() <= 224);
}

#[test]
fn below_131_an_update_is_true_and_an_event_is_an_addition() {
    use JournalOperation::*;

    for (operation, new, old) in [(Update, 0, 0xFF), (Add, 1, 0), (Event, 2, 0)] {
        let append =
            ReplicateAppend::new(Journal::MESSAGES, operation, RecordId(7), 45, Payload(&[][..]));
        let byte = |version| java_view::encode(&append, CHANNEL, Version(version))[14];
        assert_eq!((byte(131), byte(130)), (new, old));
    }
}

#[test]
fn below_133_a_page_number_must_fit_four_bytes() {
    let event = |page| ReplicatePageEvent::new("orders".into(), page);
    let (last, version, mut out) = (i64::from(i32::MAX), Version(132), Vec::new());
    assert!(event(last).encoded_len(version).is_ok());
    assert!(event(last + 1).encoded_len(Version(133)).is_ok());

    let packet_type = PacketType::REPLICATION_PAGE_EVENT;
    let refusal = EncodeError::OutOfRange { packet_type, field: "page_number", version };
    let packet: Packet = event(last + 1).into();
    assert_eq!(packet.encoded_len(version), Err(refusal));
    assert_eq!(packet.encode(CHANNEL, version, &mut out), Err(refusal));
    assert!(out.is_empty());
}

#[test]
fn a_primary_that_announces_no_version_is_older_than_131() {
    let mut tracker = VersionTracker::observer();
    assert_eq!(tracker.version_for(PacketType::REPLICATION_APPEND), None);
    tracker.observe(&frame(&encode(&SubscribeTopologyV2::new(LATEST)))).unwrap();
    assert_eq!(tracker.version_for(PacketType::REPLICATION_APPEND), Some(Version(130)));
    assert_eq!(tracker.version_for(PacketType::SESS_SEND), None);
}

#[test]
fn only_file_minus_one_may_come_alone() {
    let alone = frame_of(PacketType::REPLICATION_SYNC_FILE, "ffffffffffffffff");
    let sync: SyncFile<_> = frame(&alone).decode_as(None).unwrap();
    assert_eq!((sync.file_id, encode(&sync)), (-1, alone.clone()));

    let other = frame_of(PacketType::REPLICATION_SYNC_FILE, "0000000000000003");
    let error = frame(&other).decode(None).unwrap_err();
    assert_eq!((error.field, error.problem), ("file", Problem::Truncated));
}

#[test]
fn the_padding_after_a_files_last_part_is_kept() {
    let bytes = frame_of(PacketType::REPLICATION_SYNC_FILE, "0000000000000003 02 00000001 61 dead");
    let sync: SyncFile<_> = frame(&bytes).decode_as(None).unwrap();
    assert_eq!((sync.data, encode(&sync)), (FileData::Bytes(Payload(&b"a"[..])), bytes.clone()));
}

#[test]
fn a_vote_passes_whatever_its_handler_makes_of_it() {
    let vote_for = |handler: &str, content: &str| {
        let name = hex::encode(artemis_core_codec::SimpleString::from(handler).as_bytes());
        let payload = format!("{:08x} {name} {content}", name.len() / 2);
        let bytes = frame_of(PacketType::QUORUM_VOTE, &payload);
        let Ok(Packet::QuorumVote(request)) = frame(&bytes).decode(None) else { panic!() };
        assert_eq!(encode(&request), bytes);
        request.vote.detach()
    };
    let older = vote_for("LiveFailoverQuorumVote", "ff 00000001 0061 00");
    assert!(
        matches!(older.ballot(), Ok(Some(Ballot::Failover(it))) if it.vote && it.node_id == "a")
    );
    assert_eq!(vote_for("SomebodysOwn", "c0ffee").ballot(), Ok(None));

    let error = vote_for("RequestBackupQuorumVote", "00000001 00").ballot().unwrap_err();
    assert_eq!((error.part, error.offset, error.problem), ("vote", 5, Problem::Truncated));
}

#[test]
fn an_unknown_policy_class_ends_decoding() {
    let is_federation =
        |bytes: &Vec<u8>| frame(bytes).packet_type() == PacketType::FEDERATION_DOWNSTREAM_CONNECT;
    let mut bytes = golden().into_iter().map(|(bytes, _)| bytes).find(is_federation).unwrap();
    let at = bytes.windows(10).position(|window| window == b"org.apache").unwrap();
    bytes[at] = b'x';
    let error = frame(&bytes).decode(LATEST).unwrap_err();
    assert_eq!(
        (error.field, error.offset, error.problem),
        ("policies", at - 6, Problem::UnknownClass)
    );
}
