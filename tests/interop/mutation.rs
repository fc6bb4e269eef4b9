//! Damaged frames: Artemis and the crate read the same values from them, or both refuse them,
//! except in the ways that `Deliberate` lists.

use std::collections::BTreeMap;

use artemis_core_codec::types::ExceptionCode;
use artemis_core_codec::{Frame, PacketType, Problem, Version};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value as Json, json};

use crate::java_view::{self, unhex};
use crate::oracle::{Oracle, seeded, stamp_user_id};

const CASES: usize = 40_000;
const HEADER_SIZE: usize = 13;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    SameValues,
    BothRefuse,
    Differ(Deliberate),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Deliberate {
    /// We refuse a UTF sequence that its byte count cuts off. Java takes the rest from what follows.
    CutOffUtf,
    /// We refuse a negative count. Java takes some of them for zero.
    NegativeCount,
    /// Below version 130, bytes after SESS_CREATECONSUMER are not a priority to us.
    PriorityBeforeItsVersion,
    /// We keep an exception code that has no name. Java turns it into GENERIC_EXCEPTION.
    UnnamedExceptionCode,
    /// We keep all 128 bits of a user id. Java sets the UUID's version and variant.
    UserIdBits,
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

/// Our description of a frame. Java reads properties here too, so malformed ones are a refusal.
fn ours(frame: Frame<&[u8]>, version: Version) -> Result<Json, Problem> {
    let packet = frame.decode(version).map_err(|error| error.problem)?;
    java_view::describe(frame, packet, version).map_err(|error| error.problem)
}

fn compare(frame: Frame<&[u8]>, version: Version, mut java: Json) -> Option<Outcome> {
    let java_refuses = java.get("refused").is_some();
    let mut ours = match ours(frame, version) {
        Ok(ours) => ours,
        Err(_) if java_refuses => return Some(Outcome::BothRefuse),
        Err(Problem::BadText) => return Some(Outcome::Differ(Deliberate::CutOffUtf)),
        Err(Problem::BadLength(..0)) => return Some(Outcome::Differ(Deliberate::NegativeCount)),
        Err(_) => return None,
    };
    // A cost is for what a producer writes. Java would write this frame differently.
    ours["cost"].take();
    java["cost"].take();
    if ours == java {
        return Some(Outcome::SameValues);
    }

    let fields = &mut ours["fields"];
    let difference = match frame.packet_type() {
        PacketType::SESS_CREATECONSUMER if version.0 < 130 => {
            let spare = frame.decode(version).ok()?.unknown_bytes().to_vec();
            match spare.first_chunk() {
                Some(&priority) => fields["priority"] = json!(i32::from_be_bytes(priority)),
                None if java_refuses && !spare.is_empty() => java = ours.clone(),
                None => return None,
            }
            Deliberate::PriorityBeforeItsVersion
        }
        PacketType::EXCEPTION => {
            let code = ExceptionCode(serde_json::from_value(fields["code"].take()).unwrap());
            fields["code"] = json!(code.name().map_or(ExceptionCode::GENERIC_EXCEPTION, |_| code));
            Deliberate::UnnamedExceptionCode
        }
        _ => {
            stamp_user_id(&mut ours);
            Deliberate::UserIdBits
        }
    };
    (ours == java).then_some(Outcome::Differ(difference))
}

#[test]
fn mutated_frames_read_as_in_java() {
    let mut oracle = Oracle::start();
    let samples = java_view::testdata_lines("golden.jsonl");
    let other_version = prop::option::weighted(0.2, artemis_core_codec::strategies::version());
    let cases = (any::<Index>(), other_version, prop::collection::vec(edit(), 1..3));

    let mut outcomes = BTreeMap::<_, usize>::new();
    for (sample, other_version, edits) in seeded(cases).take(CASES) {
        let sample = sample.get(&samples);
        let version = other_version.unwrap_or(java_view::version_of(sample));
        let mut bytes = unhex(&sample["hex"]);
        edits.into_iter().for_each(|edit| apply(edit, &mut bytes));

        let frame = Frame::new(&bytes[..]).unwrap();
        let java = oracle.decode(&bytes, version);
        let outcome = compare(frame, version, java.clone());
        if outcome.is_none() {
            let (hex, ours) = (hex::encode(&bytes), ours(frame, version));
            let ours = ours.map(|ours| ours.to_string());
            println!("{frame:?} at {version}: {hex}\n  ours: {ours:?}\n  java: {java}");
        }
        *outcomes.entry(outcome).or_default() += 1;
    }

    println!("{outcomes:#?}");
    assert_eq!(outcomes.get(&None), None, "unexplained differences");
    assert!(outcomes[&Some(Outcome::SameValues)] > CASES / 4);
    assert!(outcomes[&Some(Outcome::BothRefuse)] > CASES / 4);
}
