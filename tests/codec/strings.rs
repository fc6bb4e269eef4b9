use std::hash::{BuildHasher, RandomState};

use artemis_core_codec::{
    JavaString, PacketType, SimpleString,
    message::PropertiesBuilder,
    packet::{CreateProducer, Reattach},
    simple_string, strategies,
    types::ProducerId,
};
use proptest::prelude::*;

use crate::{encode, frame, frame_of, seeded};

/// Runs of each width of character, so that every change falls at every place in a block.
fn text() -> impl Strategy<Value = String> {
    let run = prop_oneof![
        "[\0-\x7f]{0,70}",
        "[a-z]{0,40}[\u{80}-\u{ff}Ā注😀][a-z]{0,40}",
        "[ \x7f\u{80}а-я\u{7ff}]{0,70}",
        "[\u{800}-\u{ffff}]{0,40}",
        "[a\u{10000}😀\u{10ffff}]{0,40}",
        "\\PC{0,40}",
    ];
    let repeats = prop_oneof![40 => Just(1), 4 => 2..20_usize, 1 => Just(400)];
    (prop::collection::vec(run, 1..4), repeats)
        .prop_map(|(runs, times)| runs.concat().repeat(times))
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn every_way_to_encode_text_agrees_with_the_standard_library(text in text()) {
        let expected: SimpleString = text.encode_utf16().collect();
        prop_assert_eq!(&SimpleString::from(text.clone()), &expected);

        let mut buffer = vec![0xAA; expected.as_bytes().len()];
        prop_assert_eq!(SimpleString::from_str_in(&text, &mut buffer), Some(expected.borrowed()));
        if let Some(short) = buffer.get_mut(1..) {
            prop_assert_eq!(SimpleString::from_str_in(&text, short), None);
        }

        let mut builder = PropertiesBuilder::new();
        let properties = builder.set(&text, true).build();
        prop_assert_eq!(properties.iter().next().unwrap()?.0, expected);
        prop_assert_eq!(JavaString::from(text.clone()), JavaString::from_iter(text.encode_utf16()));
    }

    #[test]
    fn text_comes_back(text in text()) {
        let (simple, java) = (SimpleString::from(&*text), JavaString::from(&*text));
        for back in [simple.try_to_string()?, simple.to_string_lossy(), java.try_to_string()?] {
            prop_assert_eq!(&back, &text);
        }
        prop_assert_eq!(simple.is_empty(), text.is_empty());
    }

    #[test]
    fn any_units_convert_as_the_standard_library_converts_them(string in strategies::simple_string()) {
        let units: Vec<u16> = string.units().collect();
        let whole = string.as_bytes().len() % 2 == 0;
        prop_assert_eq!(string.to_string_lossy(), String::from_utf16_lossy(&units));
        prop_assert_eq!(string.try_to_string().ok(), String::from_utf16(&units).ok().filter(|_| whole));
        prop_assert_eq!(string == *string.to_string_lossy(), string.try_to_string().is_ok());
    }

    #[test]
    fn a_fault_anywhere_is_treated_as_the_standard_library_treats_it(
        text in text(),
        at: prop::sample::Index,
        surrogate in 0xD800..0xE000_u16,
        byte: u8,
    ) {
        let mut units: Vec<u16> = text.encode_utf16().collect();
        units.insert(at.index(units.len() + 1), surrogate);
        let (simple, java) = (SimpleString::from_iter(units.clone()), JavaString::from_iter(units.clone()));
        prop_assert!(simple.try_to_string().is_err() && java.try_to_string().is_err());
        prop_assert_eq!(simple.to_string_lossy(), String::from_utf16_lossy(&units));
        prop_assert_eq!(java.to_string_lossy(), String::from_utf16_lossy(&units));

        let mut bytes = text.into_bytes();
        bytes.insert(at.index(bytes.len() + 1), byte);
        let expected = str::from_utf8(&bytes).map(|text| text.encode_utf16().collect());
        prop_assert_eq!(SimpleString::from_utf8(&bytes), expected);
    }

    #[test]
    fn a_string_equals_only_its_own_text(a in "[aé\u{c3}\u{a9}]{0,3}", b in "[aé\u{c3}\u{a9}]{0,3}", pad in 0..20_usize) {
        let [a, b] = [a, b].map(|text| "x".repeat(pad) + &text);
        let simple = [&*a, &*b].map(SimpleString::from);
        let java = [&*a, &*b].map(JavaString::from);
        let hasher = RandomState::new();
        let verdicts = [
            simple[0] == *b,
            simple[0] == simple[1],
            hasher.hash_one(&simple[0]) == hasher.hash_one(&simple[1]),
            java[0] == *b,
            java[0] == java[1],
            hasher.hash_one(&java[0]) == hasher.hash_one(&java[1]),
        ];
        prop_assert_eq!(verdicts, [a == b; 6]);
    }
}

#[test]
fn lone_surrogates_and_odd_lengths_survive_the_wire() {
    let address = SimpleString::from_utf16le(&b"a\0\0\xd8z"[..]);
    let bytes = encode(&CreateProducer::new(ProducerId(1)).with_address(Some(address.detach())));
    let decoded: CreateProducer<_> = frame(&bytes).decode_as(None).unwrap();
    assert_eq!(decoded.address, Some(address));
    assert_eq!(address.to_string(), "a\u{fffd}");
    assert_eq!(format!("{address:?}"), r#""a\u{d800}" + 0x7a"#);
}

#[test]
fn the_overlong_forms_of_old_releases_are_the_same_text() {
    let bytes =
        frame_of(PacketType::REATTACH_SESSION, "00000009 000b 61626364656667 c080 c1bf 00000000");
    let name = *frame(&bytes).decode_as::<Reattach<_>>(None).unwrap().name.expose();
    let current = JavaString::from("abcdefg\0\x7f");
    assert_eq!(name, current);
    let hasher = RandomState::new();
    assert_eq!(hasher.hash_one(name), hasher.hash_one(current));
}

#[test]
fn a_peers_text_cannot_drive_a_terminal_or_forge_a_line() {
    let hostile = "a\n\x1b[2J\u{9b}\u{202e}\u{2028}'é";
    let shown = r"a\n\u{1b}[2J\u{9b}\u{202e}\u{2028}'é";
    assert_eq!(SimpleString::from(hostile).to_string(), shown);
    assert_eq!(JavaString::from(hostile).to_string(), shown);
    assert_eq!(format!("{:?}", JavaString::from(hostile)), format!("\"{shown}\""));
    assert_eq!(format!("{:>4}|", SimpleString::from("ab")), "  ab|");
}

#[test]
fn the_bare_address_ends_at_the_first_separator() {
    // The last holds the separator's bytes, but across code units.
    let names =
        [("ab::q", "ab"), ("a::q::r", "a"), ("a:q", "a:q"), ("::q", ""), ("㨀㨀\0", "㨀㨀\0")];
    for (name, address) in names {
        assert_eq!(SimpleString::from(name).bare_address(), address);
    }
}

#[test]
fn wide_units_are_not_taken_for_ascii_even_in_pairs() {
    assert_eq!(SimpleString::from("ŁŁ").try_to_string().unwrap(), "ŁŁ");
}

#[test]
fn simple_strings_sort_by_their_bytes() {
    let [a, ab, b] = ["a", "ab", "b"].map(SimpleString::from);
    assert!(a < ab && ab < b);
}

#[test]
fn a_constant_has_the_bytes_of_its_text() {
    const TEXT: &str = "a\0\x7f\u{80}é\u{7ff}\u{800}注\u{ffff}\u{10000}😀\u{10ffff}z";
    const SHARED: SimpleString = SimpleString::from_static(simple_string!(TEXT));
    assert_eq!(SHARED, SimpleString::from_iter(TEXT.encode_utf16()));
    assert!(simple_string!("").is_empty());
}
