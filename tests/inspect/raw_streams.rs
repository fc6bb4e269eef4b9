use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use artemis_core_codec::{
    ChannelId, Encode, Version, message::MessageBuilder, packet::SendMessage,
};
use serde_json::{Value, json};

use crate::{support::*, traffic::Script};

/// What Artemis's own decoders read in a conversation.
fn javas_view(name: &str) -> Vec<Value> {
    let files =
        ["client", "broker"].map(|side| testdata(&format!("conversations/{name}.{side}.jsonl")));
    serde_json::Deserializer::from_slice(&files.concat()).into_iter().map(Result::unwrap).collect()
}

#[test]
fn packets_and_sums_are_those_that_artemis_saw() {
    for name in ["normal", "block", "fail"] {
        let ([client, broker], java) = (conversation(name), javas_view(name));
        let heads = |lines: &[Value]| -> Value {
            lines.iter().map(|line| json!([line["type"], line["name"], line["channel"]])).collect()
        };
        assert_eq!(
            heads(&inspect("decode --json", &[&client, &broker]).clean().packets()),
            heads(&java)
        );

        let rows = inspect("credits --json", &[&client, &broker]).clean().json();
        assert!(!rows.is_empty());
        for row in rows {
            let own = || java.iter().filter(|line| line["channel"] == row["channel"]);
            for (key, code) in [("requested", 79), ("granted", 80), ("refused", 82)] {
                let amounts = own()
                    .filter(|line| line["type"] == code)
                    .map(|line| &line["fields"]["credits"]);
                assert_eq!(
                    row[key],
                    amounts.filter_map(Value::as_i64).sum::<i64>(),
                    "{name} {key}"
                );
            }
            assert_eq!(row["spent"], own().filter_map(|line| line["cost"].as_i64()).sum::<i64>());
        }
    }
}

#[test]
fn every_golden_frame_is_decoded_at_its_version() {
    let golden = testdata("golden.jsonl");
    let golden: Vec<Value> =
        serde_json::Deserializer::from_slice(&golden).into_iter().map(Result::unwrap).collect();
    // These would set the version for the frames after them, to a random one.
    let announces = |line: &Value| [-4, -5, 113, -17, 31].iter().any(|code| line["type"] == *code);
    for version in 122..=136 {
        let lines = golden.iter().filter(|line| line["version"] == version && !announces(line));
        let frames: Vec<_> =
            lines.map(|line| hex::decode(line["hex"].as_str().unwrap()).unwrap()).collect();
        if !frames.is_empty() {
            let run = inspect(
                &format!("decode --json --bodies --protocol-version {version}"),
                &[&frames.concat()],
            );
            assert_eq!(run.clean().packets().len(), frames.len());
        }
    }
}

#[test]
fn an_unanswered_request_is_withheld_only_if_the_brokers_stream_is_given() {
    let client = [client_opening(), request(5, "a")].concat();
    assert_eq!(
        inspect("credits --json", &[&client, &broker_opening()]).only_row()["verdict"],
        "withholding"
    );
    assert_eq!(inspect("credits --json", &[&client]).clean().only_row()["verdict"], "unknown");
}

#[test]
fn a_lone_stream_may_be_either_sides_or_both() {
    let run = inspect("decode --json", &[&[grant(1, "a"), request(1, "a")].concat()]).clean();
    assert_eq!(
        run.json().iter().map(|line| &line["from"]).collect::<Vec<_>>(),
        ["broker", "client"]
    );
}

#[test]
fn the_version_is_never_guessed() {
    let mut old = Vec::new();
    let mut builder = MessageBuilder::new();
    SendMessage::new(builder.address("a").bytes(b""))
        .encode(ChannelId(10), Version(129), &mut old)
        .unwrap();
    assert!(
        inspect("decode --json", &[&old])
            .says("depends on the protocol version")
            .packets()
            .is_empty()
    );
    let line = inspect("decode --json --protocol-version 129", &[&old]).clean().only_row();
    assert_eq!(line["fields"]["message"]["headers"]["address"], "a");

    // The client's announcement alone doesn't settle it, and a whole handshake beats the option.
    let [client, broker] = conversation("normal");
    inspect("decode", &[&client]).says("give --protocol-version");
    assert_eq!(
        inspect("decode --protocol-version 122", &[&client, &broker]),
        inspect("decode", &[&client, &broker])
    );
}

#[test]
fn decoding_goes_on_after_a_bad_frame() {
    let good = request(1, "a");
    for (bad, cause) in [
        (raw_frame(79, &[0, 0, 0, 1, 0, 0, 0, 99]), "`address` at frame offset 17"),
        (raw_frame(5, b"abc"), "unknown type"),
        (vec![0xff; 40], "its length is impossible"),
        (raw_frame(71, &vec![0; 8 << 20]), "over the limit of 8 MiB"),
    ] {
        let run = inspect("decode --json", &[&[&good[..], &bad, &good].concat()]).says(cause);
        assert_eq!(run.json()[1]["offset"], good.len());
        let offsets: Value = run.packets().iter().map(|line| line["offset"].clone()).collect();
        assert_eq!(offsets, json!([0, good.len() + bad.len()]), "{cause}");
    }
    inspect("decode", &[&good[..20]]).says("cut off after 20 bytes");
    inspect("credits", &[&raw_frame(80, b"")])
        .says("broker offset 0: SESS_PRODUCER_CREDITS (80): bad frame");
}

#[test]
fn mistaken_files_are_named() {
    let [client, broker] = conversation("fail");
    inspect("decode", &[&broker, &client]).says("a holds what a broker sends");
    inspect("decode", &[&client, &client]).says("b holds what a client sends");
    inspect("decode", &[&client, &broker, &broker]).says("too many files");
    inspect("decode", &[hex::encode(&client).as_bytes()]).says("add --hex");
    inspect("decode", &[b""]).says("a is empty");
    inspect("decode absent", &[]).says("cannot open absent");
}

#[test]
fn filters_select_types_and_addresses() {
    let [client, broker] = conversation("normal");
    let names = |filter: &str| -> Vec<Value> {
        let run = inspect(&format!("decode --json {filter}"), &[&client, &broker]).clean();
        run.json().iter().map(|line| line["name"].clone()).collect()
    };
    assert_eq!(names("--type -4,connect_response"), ["CONNECT", "CONNECT_RESPONSE"]);
    assert_eq!(names("--address other"), [""; 0]);
    assert_eq!(names("--address orders --type 10"), [""; 0]);
    let with_address = "--type 71,72,73,75,76,77,79,80";
    assert_eq!(names(&format!("--address orders {with_address}")), names(with_address));
    assert_eq!(inspect("decode --json --address a", &[&request(1, "a::q")]).packets().len(), 1);
}

#[test]
fn a_live_pipe_is_printed_as_it_comes_and_a_closed_one_ends_it_quietly() {
    let mut tool = (Command::new(TOOL).args(["decode", "-"]))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = tool.stdin.take().unwrap();
    let mut script = Script::opened(1);
    input.write_all(&script.pcap()).unwrap();
    let mut lines = BufReader::new(tool.stdout.take().unwrap()).lines();
    assert!(lines.next().unwrap().unwrap().contains("CONNECT"));
    drop(lines);

    while input.write_all(&script.client(&request(1, "a")).segments.pop().unwrap().record()).is_ok()
    {
    }
    Run::from(tool.wait_with_output().unwrap()).clean();
}
