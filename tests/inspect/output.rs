//! Snapshots. To accept a change: `INSTA_UPDATE=always cargo test --features cli --test inspect`.

use insta::assert_snapshot;

use crate::{support::*, traffic::Script};

fn of_capture(arguments: &str, name: &str) -> String {
    inspect(arguments, &[&testdata(&format!("captures/{name}"))]).clean().out
}

#[test]
fn credits() {
    for name in ["normal", "block", "blocked", "fail", "no-window"] {
        assert_snapshot!(format!("credits-{name}"), of_capture("credits", &format!("{name}.pcap")));
    }
    assert_snapshot!(
        "credits-fail-drained",
        of_capture("credits --port 61617", "fail-drained.pcapng")
    );
    assert_snapshot!("credits-json", of_capture("credits --json", "block.pcap"));
    let [client, broker] = conversation("fail");
    assert_snapshot!("credits-raw", inspect("credits", &[&client, &broker]).clean().out);
}

#[test]
fn hangs() {
    for (command, name) in [
        ("credits", "block-durable"),
        ("credits", "frozen-broker"),
        ("consumers", "stuck-consumer"),
    ] {
        assert_snapshot!(
            format!("{command}-{name}"),
            of_capture(command, &format!("{name}.pcap.gz"))
        );
    }
    assert_snapshot!("consumers-json", of_capture("consumers --json", "stuck-consumer.pcap.gz"));
}

#[test]
fn the_manual_shows_what_is_printed() {
    for (command, name) in [("credits", "block-durable"), ("consumers", "stuck-consumer")] {
        let out = of_capture(command, &format!("{name}.pcap.gz"));
        let table = out.split("\n\n").next().unwrap();
        assert!(include_str!("../../docs/inspect.md").contains(table), "{table}");
    }
}

#[test]
fn decode() {
    assert_snapshot!("decode", of_capture("decode", "normal.pcap"));
    assert_snapshot!("decode-json", of_capture("decode --json", "no-window.pcap"));
    assert_snapshot!(
        "decode-bodies",
        of_capture("decode --bodies --type SESS_SEND", "normal.pcap")
    );
}

#[test]
fn errors() {
    let mut script = Script::joined(50_000);
    script.client(&send(100, "a")[30..]).client(&send(100, "a")).client(&request(1, "a")).lose();
    script.client(&request(2, "a")).broker(&raw_frame(80, b"")).broker(&grant(2, "a")[..20]);
    let all = ["decode", "decode --json", "credits"].map(|arguments| {
        let run = inspect(arguments, &[&script.pcap()]);
        format!("$ {arguments}\n{}{}exit {}\n", run.errors, run.out, run.status)
    });
    assert_snapshot!("errors", all.join("\n"));
}
