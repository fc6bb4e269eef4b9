//! Damaged frames: Artemis and the crate read the same values from them, or both refuse them,
//! except in the ways that `Outcome` lists.

use std::collections::BTreeMap;

use artemis_core_codec::packet::Raw;
use artemis_core_codec::types::{ExceptionCode, Payload};
use artemis_core_codec::{ChannelId, DecodeError, Frame, PacketType, Problem, Version, strategies};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value as Json, json};

use self::Outcome::*;
use crate::java_view::{self, unhex};
use crate::oracle::{Oracle, seeded, stamp_user_id};

const CASES: usize = 30_000;
const HEADER_SIZE: usize = 13;

/// The fields that are or hold a list whose count Java doesn't check.
#[rustfmt::skip]
const LENIENT: [&str; 13] = [
    "primary", "backup", "target_connector", "connector", "backup_connector", "upstream_connector",
    "routing_types", "policies", "includes", "excludes", "policy_refs", "transformers",
    "properties",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    SameValues,
    BothRefuse,
    /// We refuse a UTF sequence that its byte count cuts off. Java takes the rest from what follows.
    CutOffUtf,
    /// We refuse a negative count in the lists of `LENIENT`. Java takes it for zero.
    NegativeCount,
    /// We refuse malformed properties when they are read. Java does too, except in the start of a
    /// large message, where it refuses the packet.
    LazyProperties,
    /// Below version 130, bytes after SESS_CREATECONSUMER are not a priority to us.
    PriorityBeforeItsVersion,
    /// We keep an exception code that has no name. Java turns it into GENERIC_EXCEPTION.
    UnnamedExceptionCode,
    /// We keep all 128 bits of a user id. Java sets the UUID's version and variant.
    UserIdBits,
    /// We keep a paged message as bytes. Java reads it, and refuses or ignores some.
    OpaquePagedMessage,
    /// We read the file id -1 with nothing after it, as Java writes it. Java refuses that.
    LoneFileId,
    /// A fault.
    Unexplained,
}

/// Replaces `removed` bytes of the payload with `inserted`.
#[derive(Clone, Debug)]
struct Edit {
    at: Index,
    removed: usize,
    inserted: Vec<u8>,
}

fn edit() -> impl Strategy<Value = Edit> {
    let byte = || prop_oneof![any::<u8>(), 0..13_u8, select(&[0x80, 0xC3, 0xE2, 0xF0, 0xFF][..])];
    let length = prop_oneof![-2..20_i32, select(&[4094, 4095, i32::MAX, i32::MIN][..])];
    let bytes = |count| prop::collection::vec(byte(), count);
    let change = prop_oneof![
        6 => (Just(1), bytes(1..2)),
        2 => (Just(4), length.prop_map(|length| length.to_be_bytes().to_vec())),
        1 => (0..5_usize, bytes(0..10)),
        1 => (Just(usize::MAX), bytes(0..10)),
    ];
    (any::<Index>(), change).prop_map(|(at, (removed, inserted))| Edit { at, removed, inserted })
}

fn apply(edit: Edit, frame: &mut Vec<u8>) {
    let start = HEADER_SIZE + edit.at.index(frame.len() - HEADER_SIZE + 1);
    let end = start.saturating_add(edit.removed).min(frame.len());
    frame.splice(start..end, edit.inserted);
    java_view::mend_length(frame);
}

fn compare(frame: Frame<&[u8]>, version: Version, mut java: Json) -> Outcome {
    let java_refuses = java.get("refused").is_some();
    let packet = match frame.decode(version) {
        Ok(packet) => packet,
        Err(_) if java_refuses => return BothRefuse,
        Err(error) => return explain_refusal(frame, error),
    };
    let mut ours = match java_view::describe(frame, packet, version) {
        Ok(ours) => ours,
        Err(_) if java_refuses => return LazyProperties,
        Err(_) => return Unexplained,
    };
    // A cost is for what a producer writes. Java would write this frame differently.
    ours["cost"].take();
    java["cost"].take();
    if ours == java {
        return SameValues;
    }

    let fields = &mut ours["fields"];
    let difference = match frame.packet_type() {
        PacketType::SESS_CREATECONSUMER if version.0 < 130 => {
            let spare = packet.unknown_bytes();
            match spare.first_chunk() {
                Some(&priority) => fields["priority"] = json!(i32::from_be_bytes(priority)),
                None if java_refuses && !spare.is_empty() => java = ours.clone(),
                None => return Unexplained,
            }
            PriorityBeforeItsVersion
        }
        PacketType::REPLICATION_PAGE_WRITE => {
            let same_page = fields["page_number"] == java["fields"]["page_number"];
            return if java_refuses || same_page { OpaquePagedMessage } else { Unexplained };
        }
        PacketType::REPLICATION_SYNC_FILE if frame.payload() == [0xFF; 8] => return LoneFileId,
        PacketType::EXCEPTION => {
            let code = ExceptionCode(serde_json::from_value(fields["code"].take()).unwrap());
            fields["code"] = json!(code.name().map_or(ExceptionCode::GENERIC_EXCEPTION, |_| code));
            UnnamedExceptionCode
        }
        _ => {
            stamp_user_id(&mut ours);
            UserIdBits
        }
    };
    if ours == java { difference } else { Unexplained }
}

/// Why we refused a frame that Java read.
fn explain_refusal(frame: Frame<&[u8]>, error: DecodeError) -> Outcome {
    match (error.problem, error.field) {
        (Problem::BadText, _) if matches!(frame.as_bytes()[error.offset], 0xC0..0xF0) => CutOffUtf,
        (Problem::BadLength(..0), field) if LENIENT.contains(&field) => NegativeCount,
        _ => Unexplained,
    }
}

impl Oracle {
    fn judge(&mut self, frame: &[u8], version: Version) -> Outcome {
        let java = self.decode(frame, version);
        let whole = Frame::new(frame).unwrap();
        let outcome = compare(whole, version, java.clone());
        let (hex, ours) = (hex::encode(frame), whole.decode(version));
        assert_ne!(outcome, Unexplained, "{hex} at {version}\nours: {ours:?}\njava: {java}");
        outcome
    }
}

#[test]
fn mutated_frames_read_as_in_java() {
    let mut oracle = Oracle::start();
    let samples = java_view::testdata_lines("golden.jsonl");
    let other_version = prop::option::weighted(0.2, strategies::version());
    let edits = prop::collection::vec(edit(), 1..3);

    let mut outcomes = BTreeMap::<_, usize>::new();
    for (sample, version, edits) in seeded((any::<Index>(), other_version, edits)).take(CASES) {
        let sample = sample.get(&samples);
        let version = version.unwrap_or(java_view::version_of(sample));
        let mut frame = unhex(&sample["hex"]);
        edits.into_iter().for_each(|edit| apply(edit, &mut frame));
        *outcomes.entry(oracle.judge(&frame, version)).or_default() += 1;
    }

    println!("{outcomes:?}");
    assert!(outcomes[&SameValues] > CASES / 4 && outcomes[&BothRefuse] > CASES / 4);
}

/// Spellings that random edits seldom hit, and an example of each deliberate difference.
#[test]
fn odd_spellings_have_their_known_outcomes() {
    use PacketType as Type;

    // A large message's headers up to its properties, with and without a user id.
    let headers = |user_id: &str| format!("{:016} 00 {user_id} 00 01 {:032} 04", 0, 0);
    let properties = |block: &str| headers("00") + block;
    let text = |utf: &str| format!("00000009 {:04x} {utf} 00000000", utf.len() / 2);
    #[rustfmt::skip]
    let cases = [
        ("true as 01", Type::SESS_ROLLBACK, "01".into(), SameValues),
        ("overlong NUL and DEL", Type::SESS_ADD_METADATA, text("c080c1bf"), SameValues),
        ("bad continuation byte", Type::SESS_ADD_METADATA, text("e24142"), SameValues),
        ("four-byte UTF-8", Type::SESS_ADD_METADATA, text("f09f9a80"), BothRefuse),
        ("cut-off sequence", Type::SESS_ADD_METADATA, text("41e282"), CutOffUtf),
        ("empty set as a count", Type::SESS_SEND_LARGE, properties("01 00000000"), SameValues),
        ("a key twice", Type::SESS_SEND_LARGE,
            properties("01 00000002 00000000 0301 00000000 0302"), SameValues),
        ("unknown tag", Type::SESS_SEND_LARGE, properties("01 00000001 00000000 0c"), LazyProperties),
        ("user id marker 02", Type::SESS_SEND_LARGE, headers("02") + "00", SameValues),
        ("nil user id", Type::SESS_SEND_LARGE, headers(&format!("01{:032}", 0)) + "00", UserIdBits),
        ("routing types", Type::CREATE_ADDRESS, "00000000 ffffffff 00 00".into(), NegativeCount),
        ("code 109", Type::EXCEPTION, "0000006d 00".into(), UnnamedExceptionCode),
        ("operation 7", Type::REPLICATION_APPEND, format!("01 07 {:016} 2d 00000000", 0), SameValues),
        ("stop mode 7", Type::REPLICATION_SCHEDULED_FAILOVER, "00000007".into(), SameValues),
        ("problem 7", Type::BACKUP_REGISTRATION_FAILED, "00000007".into(), SameValues),
        ("no pending record", Type::REPLICATION_LARGE_MESSAGE_END, format!("{:016} ff", 0), SameValues),
        ("journal 7", Type::REPLICATION_SYNC_FILE, format!("{:016} 00 07 00000000", 0), BothRefuse),
        ("length -7", Type::REPLICATION_SYNC_FILE, format!("{:016} 02 fffffff9", 0), SameValues),
        ("file -1", Type::REPLICATION_SYNC_FILE, "ff".repeat(8), LoneFileId),
        ("no paged message", Type::REPLICATION_PAGE_WRITE, "00000003".into(), OpaquePagedMessage),
        ("priority", Type::SESS_CREATECONSUMER,
            format!("{:016} 00000000 00 00 00 00000007", 0), PriorityBeforeItsVersion),
    ];

    let (mut oracle, version) = (Oracle::start(), Version(129));
    for (name, packet_type, payload, expected) in cases {
        let payload = Payload(hex::decode(payload.replace(' ', "")).unwrap());
        let raw = Raw { packet_type, payload };
        let frame = java_view::encode(&raw, ChannelId::FIRST_SESSION, version);
        assert_eq!(oracle.judge(&frame, version), expected, "{name}");
    }
}
