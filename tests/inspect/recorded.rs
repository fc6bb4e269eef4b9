//! The captures that the interop tests recorded, whole and cut off.

use crate::{support::*, traffic::packet_ends};

#[test]
fn each_scenario_gets_its_verdict() {
    for (command, name, verdict, words) in [
        ("credits", "healthy-producer", "flowing", ""),
        ("credits", "block-durable", "withholding?", "for at least"),
        ("credits", "block-transient", "withholding?", "for at least"),
        ("credits", "disk-full", "withholding?", "too little credit"),
        ("credits", "fail-durable", "refused", "AMQ229102: Address \"fail.durable.0\" is full"),
        ("credits", "fail-transient", "refused", "got a refusal"),
        ("credits", "fail-commit", "refused", "SESS_COMMIT with ADDRESS_FULL"),
        ("credits", "operator-block", "refused", "got a refusal"),
        ("credits", "forbidden", "refused", "does not have permission='SEND'"),
        ("credits", "frozen-broker", "unanswered?", "a send had no reply for at least"),
        ("credits", "frozen-backup", "unanswered?", "a commit had no reply for at least"),
        ("consumers", "healthy-consumer", "flowing", ""),
        ("consumers", "stuck-consumer", "out_of_credit?", "and isn't acknowledging"),
        ("consumers", "stopped-consumer", "stopped?", "not started"),
        ("consumers", "idle-consumer", "idle?", "nothing was delivered"),
    ] {
        let capture = testdata(&format!("captures/{name}.pcap.gz"));
        let row = inspect(&format!("{command} --json"), &[&capture]).clean().only_row();
        assert_says(&row, verdict, words);
    }
}

#[test]
fn credits_names_a_stuck_consumer_where_there_is_no_producer() {
    inspect("credits", &[&recorded("stuck-consumer")]).finds_nothing("holds a full window");
}

fn assert_no_prefix_is_a_certain_fault(command: &str, capture: &[u8]) {
    let mut last = Vec::new();
    for end in packet_ends(capture) {
        let run = inspect(&format!("{command} --json"), &[&capture[..end]]);
        last = run.json();
        for row in &last {
            let is_fault = !["flowing", "idle", "unknown"].iter().any(|it| row["verdict"] == *it);
            let is_hedged = row["certain"] == false
                && row["reason"]
                    .as_str()
                    .is_some_and(|it| it.contains("unless the capture was cut"));
            assert!(!is_fault || is_hedged, "cut at {end}: {row}");
        }
    }
    assert!(!last.is_empty() && last.iter().all(|row| verdict(row) == "flowing"), "{last:?}");
}

#[test]
fn no_prefix_of_a_healthy_producer_is_a_certain_fault() {
    assert_no_prefix_is_a_certain_fault("credits", &recorded("healthy-producer"));
    assert_no_prefix_is_a_certain_fault("credits", &testdata("captures/normal.pcap"));
}

#[test]
fn no_prefix_of_a_healthy_consumer_is_a_certain_fault() {
    assert_no_prefix_is_a_certain_fault("consumers", &recorded("healthy-consumer"));
    assert_no_prefix_is_a_certain_fault("consumers", &testdata("captures/normal.pcap"));
}
