use artemis_core_codec::{
    ChannelId, Version,
    message::MessageBuilder,
    packet::{CloseSession, CreateSession, CreditRefusal, CreditRequest, Reattach, SendMessage},
};
use serde_json::{Value, json};

use crate::{support::*, traffic::Script};

fn row(script: &Script) -> Value {
    script.row("credits")
}

#[test]
fn the_recorded_captures_are_told_apart() {
    for (name, verdict) in [
        ("normal.pcap", "flowing"),
        ("block.pcap", "withholding"),
        ("blocked.pcap", "withholding"),
        ("fail.pcap", "refused"),
        ("fail-drained.pcapng", "refused"),
        ("no-window.pcap", "without_credit"),
    ] {
        let capture = testdata(&format!("captures/{name}"));
        let rows = inspect("credits --json --port 61616,61617", &[&capture]).clean().json();
        assert!(
            !rows.is_empty() && rows.iter().all(|row| row["verdict"] == verdict),
            "{name}: {rows:?}"
        );
    }
}

#[test]
fn a_stall_is_timed_and_the_threshold_can_be_set() {
    let mut script = Script::flowing();
    script.client(&request(1000, "a")).wait(400).broker(&grant(1000, "a"));
    assert_eq!(row(&script)["verdict"], "flowing");
    let row = inspect("credits --json --stall 0.4002", &[&script.pcap()]).only_row();
    assert_eq!(row["verdict"], "withholding");
    assert_eq!(json!([row["longest_wait"], row["stalls"]]), json!([0.4002, [[0.0008, 0.401]]]));
}

#[test]
fn a_request_in_flight_at_the_end_is_not_blamed_on_the_broker() {
    assert_eq!(row(Script::flowing().client(&request(1000, "a")))["verdict"], "unknown");
    assert_eq!(
        row(Script::flowing().client(&request(1000, "a")).wait(40))["verdict"],
        "withholding"
    );

    let mut with_credit = Script::flowing();
    with_credit.client(&request(5000, "a")).broker(&grant(5000, "a")).client(&request(1000, "a"));
    assert_eq!(row(with_credit.wait(40))["verdict"], "unknown");
    assert_eq!(row(with_credit.wait(600))["verdict"], "withholding");
}

#[test]
fn a_wait_ends_with_its_session_or_connection() {
    let close = frame(CloseSession::new());
    assert_eq!(
        row(Script::flowing().client(&request(1, "a")).client(&close).broker(&reply()).wait(5000))
            ["verdict"],
        "flowing"
    );
    assert_eq!(
        row(Script::flowing().client(&request(1, "a")).close().wait(5000))["verdict"],
        "flowing"
    );
    assert_eq!(
        row(Script::flowing().client(&request(1, "a")).wait(5000).client(&close))["verdict"],
        "withholding"
    );
}

#[test]
fn a_grant_that_the_capture_missed_is_not_a_stall() {
    let mut script = Script::flowing();
    script
        .client(&request(1000, "a"))
        .broker(&grant(1000, "a"))
        .lose()
        .client(&send(900, "a"))
        .wait(5000);
    assert_eq!(
        json!([row(&script)["verdict"], row(&script)["complete"]]),
        json!(["unknown", false])
    );
    script.client(&request(1000, "a")).broker(&grant(1000, "a"));
    assert_eq!(row(&script)["verdict"], "flowing");
}

#[test]
fn one_side_alone_proves_no_stall() {
    let mut script = Script::flowing();
    script.wait(5000).client(&request(1, "a")).segments.retain(|segment| !segment.is_from_broker);
    let row = row(&script);
    assert_eq!(row["reason"], "the broker's side is not in the input");
    assert_eq!(json!([row["longest_wait"], row["stalls"]]), json!([null, []]));
}

#[test]
fn a_late_grant_of_a_refused_request_answers_nothing_twice() {
    let mut script = Script::flowing();
    script.client(&request(500, "a")).broker(&frame(CreditRefusal::new(500, "a".into())));
    let row = row(script.wait(5000).broker(&grant(500, "a")));
    let seen =
        ["requested", "granted", "refused", "unanswered", "stalls", "verdict"].map(|key| &row[key]);
    assert_eq!(json!(seen), json!([1500, 1500, 500, 0, [], "refused"]));
}

#[test]
fn overspending_is_claimed_only_of_a_session_seen_whole() {
    assert_eq!(row(Script::flowing().client(&send(900, "a")))["verdict"], "without_credit");
    assert_eq!(row(Script::joined(1).client(&send(900, "a")).wait(1))["verdict"], "unknown");
    let reattach = frame_on(1, Reattach::new("name".into(), -1));
    assert_eq!(
        row(Script::opened(1).client(&reattach).client(&send(900, "a")))["verdict"],
        "unknown"
    );
}

#[test]
fn each_session_and_address_has_its_own_row() {
    let mut script = Script::flowing();
    script
        .client(&request(7, "b"))
        .client(&frame_on(11, CreditRequest::new(9, "a".into())))
        .wait(1000);
    let rows = |arguments| -> Value {
        let rows = inspect(arguments, &[&script.pcap()]).clean().json();
        rows.iter().map(|row| json!([row["channel"], row["address"], row["verdict"]])).collect()
    };
    let expected =
        json!([[10, "a", "flowing"], [10, "b", "withholding"], [11, "a", "withholding"]]);
    assert_eq!(rows("credits --json"), expected);
    assert_eq!(rows("credits --json --address b"), json!([expected[1]]));
}

#[test]
fn a_message_without_an_address_is_booked_to_the_sessions_default() {
    let create = CreateSession::new("name".into(), ChannelId(10), Version::LATEST)
        .with_default_address(Some("a".into()));
    let builder = MessageBuilder::new();
    let message = builder.bytes(b"body");
    let mut script = Script::opened(1);
    let row = row(script.client(&frame_on(1, create)).client(&frame(SendMessage::new(message))));
    assert_eq!(json!([row["address"], row["spent"]]), json!(["a", message.credit_cost()]));
}
