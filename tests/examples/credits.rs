//! The `credits` example.

use std::{fs, path::PathBuf, process::Command, sync::LazyLock};

use artemis_core_codec::{
    ChannelId, Encode, Packet,
    packet::{CreditGrant, CreditRefusal, CreditRequest, Ping},
};

use crate::programs::build_example;

/// Its standard output, standard error and exit code, given a file of these bytes or no argument.
fn run(stream: Option<&[u8]>) -> (String, String, i32) {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| build_example("credits"));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, stream.unwrap_or_default()).unwrap();
    let output = Command::new(&*PROGRAM).args(stream.map(|_| file.path())).output().unwrap();
    let [out, error] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    (out, error, output.status.code().unwrap())
}

fn stream() -> Vec<u8> {
    let packets: [Packet; 4] = [
        CreditRequest::new(1, "a b".into()).into(),
        Ping::new(0).into(),
        CreditGrant::new(-2, "é\n\x1b".into()).into(),
        CreditRefusal::new(3, "c".into()).into(),
    ];
    let mut stream = Vec::new();
    packets.iter().for_each(|packet| packet.encode(ChannelId(11), None, &mut stream).unwrap());
    stream
}

const LINES: &str = "request 11 1 a b\ngrant 11 -2 é\\n\\u{1b}\nfail 11 3 c\n";

#[test]
fn without_an_argument_it_reads_a_real_brokers_answers() {
    let (out, _, code) = run(None);
    assert!(out.starts_with("grant 10 ") && out.contains("\nfail 10 ") && code == 0, "{out}");
}

#[test]
fn it_prints_a_line_for_each_credit_packet_with_or_without_the_preamble() {
    for preamble in [&b""[..], b"ARTEMIS"] {
        // More than one read's worth.
        let bytes = [preamble, &stream().repeat(1000)].concat();
        assert_eq!(run(Some(&bytes)), (LINES.repeat(1000), String::new(), 0));
    }
}

#[test]
fn a_bad_or_cut_off_frame_is_an_error_after_the_good_ones() {
    let empty_grant = b"\0\0\0\x09\x50\0\0\0\0\0\0\0\x0a";
    for (tail, complaint) in [(&empty_grant[..], "`credits`"), (&empty_grant[..5], "cut off")] {
        let (out, error, code) = run(Some(&[&stream(), tail].concat()));
        assert_eq!((&*out, code), (LINES, 1));
        assert!(error.contains(complaint), "{error}");
    }
}
