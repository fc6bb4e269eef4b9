//! tests/inspect/dumps holds `sample()` as each tool prints it.

use std::fs;

use crate::{support::*, traffic::Script};

/// Has repeated rows, spaces, bars, and text that looks like hex.
fn sample() -> Vec<u8> {
    let body = [&[0; 64][..], b"cafe babe 00 11 |  | <> 22 dead beef"].concat();
    [
        b"ARTEMIS".to_vec(),
        request(1024, "orders"),
        raw_frame(90, &body),
        raw_frame(90, b"0123456 ab"),
    ]
    .concat()
}

fn decode(text: &str) -> Run {
    inspect("decode --hex", &[text.as_bytes()])
}

fn dump(name: &str) -> String {
    fs::read_to_string(format!("{}/tests/inspect/dumps/{name}.txt", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

#[test]
fn bare_digits_read_the_same_however_they_are_set_apart() {
    let (bytes, digits) = (sample(), hex::encode(sample()));
    let each =
        |show: fn(&u8) -> String, between| bytes.iter().map(show).collect::<Vec<_>>().join(between);
    let grouped = |size, between: &str| {
        digits
            .as_bytes()
            .chunks(size)
            .map(String::from_utf8_lossy)
            .collect::<Vec<_>>()
            .join(between)
    };
    let expected = inspect("decode", &[&bytes]).clean();
    for text in [
        digits.to_uppercase(),
        format!("0x{digits}"),
        format!("\u{feff}```\n{digits}\n```\n\n"),
        format!("{{ {} }};", each(|byte| format!("{byte:#x}"), ", ")),
        each(|byte| format!("0X{byte:02X}"), " "),
        format!("\"{}\"", each(|byte| format!("\\x{byte:02x}"), "")),
        grouped(2, " "),
        grouped(2, ":"),
        grouped(2, "-"),
        grouped(2, "\u{a0}"),
        grouped(4, "\t"),
        grouped(60, "\r\n"),
        grouped(60, "\r"),
        grouped(75, "\n"),
    ] {
        assert_eq!(decode(&text), expected, "{text}");
    }
    let utf16 = format!("\u{feff}{digits}\r\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect::<Vec<_>>();
    assert_eq!(inspect("decode --hex", &[&utf16]), expected);
}

#[test]
fn a_length_is_not_taken_for_an_offset() {
    for text in [
        "00000009 43 000000000000000a",
        "0000 0009 4300 0000 0000 0000 0a",
        "00000009\n43 00 00 00 00 00 00 00 0a",
    ] {
        assert!(decode(text).clean().out.contains("SESS_START"), "{text}");
    }
}

#[test]
fn dumps_read_the_same() {
    let expected = inspect("decode", &[&sample()]).clean();
    for name in
        ["xxd", "xxd-g1", "xxd-a", "hexdump-C", "od-tx1", "od-Ax-tx1z", "wireshark", "netty"]
    {
        assert_eq!(decode(&dump(name)), expected, "{name}");
        assert_eq!(decode(&dump(name).replace('\n', " \r\n  ")), expected, "{name}, indented");
    }
}

#[test]
fn what_would_be_misread_is_refused_with_its_cause() {
    let xxd = dump("xxd");
    let without_row: String =
        xxd.split_inclusive('\n').filter(|row| !row.starts_with("00000010")).collect();
    let packet = Script::joined(1).client(&sample()).segments[0].ethernet_packet();
    for (text, cause) in [
        (&*dump("hexdump"), "bytes swapped"),
        (&dump("xxd-e"), "line 1: the row is neither"),
        (&without_row, "line 2: the offset doesn't follow"),
        (&xxd.repeat(2), "one whole dump, of one direction"),
        (&format!("$ xxd client.bin\n{xxd}"), "line 1: '$' is not a hex digit"),
        (&hex::encode(packet), "starts with IP and TCP headers"),
        ("00000000  00 00\n*\nffffffff\n", "over the limit"),
        ("0 0 0 9 43 0 0 0 0 0 0 0 a", "odd number"),
        ("0000000943000000000000000", "odd number"),
        (" \n", "no hex digits"),
        ("\0\0\0\x09", "leave out --hex"),
    ] {
        assert_eq!(decode(text).says(cause).out, "");
    }
}

#[test]
fn two_streams_or_a_capture_can_be_hex() {
    let [client, broker] = conversation("fail");
    let from_hex = inspect(
        "credits --hex",
        &[hex::encode(&client).as_bytes(), hex::encode(&broker).as_bytes()],
    );
    assert_eq!(from_hex.clean(), inspect("credits", &[&client, &broker]));
    let capture = testdata("captures/no-window.pcap");
    assert_eq!(decode(&hex::encode(&capture)).clean(), inspect("decode", &[&capture]));
}
