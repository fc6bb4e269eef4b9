//! Producers that are left waiting, or are turned away.

use artemis_core_codec::{
    ChannelId, Version,
    packet::{
        BindingQuery, Commit, CreateSession, CreditRefusal, DeleteQueue, Exception, XaResponse,
    },
    types::ExceptionCode,
};
use serde_json::{Value, json};

use crate::{support::*, traffic::Script};

fn row(script: &Script) -> Value {
    script.row("credits")
}

#[test]
fn a_request_is_presumed_withheld_once_it_has_arrived_and_certainly_once_it_has_stalled() {
    let mut script = Script::flowing();
    assert_says(&row(script.client(&request(1000, "a"))), "unknown?", "could be answered");
    assert_says(&row(script.wait(0)), "withholding?", "for at least 0.1 ms");
    assert_says(&row(script.wait(500)), "withholding", "for at least 500.2 ms");
    assert_says(
        &row(script.close().wait(9000)),
        "withholding",
        "500.3 ms, until the client closed",
    );
}

#[test]
fn a_request_that_the_broker_passed_over_is_withheld_though_credit_is_left() {
    let mut script = Script::flowing();
    script.client(&request(9000, "a")).broker(&grant(9000, "a")).client(&request(1000, "a"));
    assert_says(&row(script.wait(1)), "unknown?", "");
    assert_says(&row(script.client(&blocking_send("a")).broker(&reply())), "withholding?", "");
}

#[test]
fn an_earlier_stall_stays_certain() {
    let mut script = Script::flowing();
    script.client(&request(1, "a")).wait(600).broker(&grant(1, "a"));
    assert_says(
        &row(script.client(&request(1, "a")).wait(1)),
        "withholding",
        "; later, 1 requested",
    );
}

#[test]
fn a_send_or_commit_is_unanswered_until_its_reply_comes() {
    for (call, name) in [(blocking_send("a"), "a send"), (frame(Commit::new()), "a commit")] {
        let mut script = Script::flowing();
        script.client(&request(1000, "a")).broker(&grant(1000, "a"));
        assert_says(&row(script.client(&call)), "flowing", "");
        assert_says(&row(script.wait(40)), "unanswered?", name);
        assert_says(&row(script.wait(2000)), "unanswered", "for at least 2.04 s");
        assert_says(&row(script.broker(&reply())), "flowing", "the slowest reply took 2.04 s");
        assert_says(&row(script.client(&call).hang_up()), "unanswered", "the broker closed");
    }
}

#[test]
fn other_calls_count_once_they_have_stalled() {
    let mut script = Script::flowing();
    script.client(&frame(BindingQuery::new("a".into())));
    assert_says(&row(script.wait(40)), "unknown?", "SESS_BINDINGQUERY had no reply");
    assert_says(&row(script.wait(600)), "unanswered", "SESS_BINDINGQUERY had no reply");
}

#[test]
fn a_hang_outranks_an_earlier_refusal_only_if_it_is_certain() {
    let mut script = Script::flowing();
    script.client(&request(1, "a")).broker(&frame(CreditRefusal::new(1, "a".into())));
    assert_says(&row(script.client(&blocking_send("a")).wait(1)), "refused", "");
    assert_says(&row(script.wait(600)), "unanswered", "");
}

#[test]
fn sends_that_are_always_in_flight_are_no_stall() {
    let mut script = Script::flowing();
    script.client(&request(1 << 20, "a")).broker(&grant(1 << 20, "a"));
    script.client(&blocking_send("a").repeat(20));
    for _ in 0..1000 {
        script.wait(10).broker(&reply()).client(&blocking_send("a"));
    }
    assert_says(&row(&script), "unanswered?", "");
    assert_eq!(row(script.broker(&reply().repeat(20)))["reason"], Value::Null);
}

#[test]
fn a_reply_that_the_capture_missed_is_no_hang() {
    let mut script = Script::flowing();
    script.client(&blocking_send("a")).broker(&reply()).lose().client_waits(1).wait(5000);
    assert_says(&row(&script), "unknown?", "bytes are missing");
}

#[test]
fn a_broker_that_does_not_read_is_not_answering() {
    let mut script = Script::flowing();
    assert_says(&row(script.wait(1).with_full_window()), "unanswered?", "socket unread");
    assert_says(&row(script.wait(600).with_full_window()), "unanswered", "socket unread");
    assert_says(&row(script.wait(1)), "flowing", "");
}

#[test]
fn flowing_needs_a_send_and_a_connection_that_the_broker_left_open() {
    let mut script = Script::opened(1);
    assert_says(
        &row(script.client(&request(9, "a")).broker(&grant(9, "a"))),
        "unknown?",
        "no send",
    );
    assert_says(&row(Script::flowing().hang_up()), "unknown?", "the broker closed");
    assert_says(
        &row(Script::joined(1).client(&blocking_send("a")).broker(&reply())),
        "flowing",
        "",
    );
}

#[test]
fn an_exception_goes_to_the_address_whose_send_it_answers() {
    let mut script = Script::joined(1);
    let full = exception(ExceptionCode::ADDRESS_FULL, "b is full");
    script.client(&[blocking_send("a"), blocking_send("b")].concat().repeat(10));
    script.broker(&[reply(), full].concat().repeat(10));
    let run = |filter| {
        inspect(&format!("credits --json --protocol-version 136{filter}"), &[&script.pcap()])
    };
    let [a, b] = run("").json().try_into().unwrap();
    assert_says(&a, "flowing", "");
    assert_says(&b, "refused", "10 times: b is full");
    let listed = json!({
        "code": 210, "name": "ADDRESS_FULL", "message": "b is full", "reply_to": "SESS_SEND", "count": 10,
    });
    assert_eq!([&a["exceptions"], &b["exceptions"]], [&json!([]), &json!([listed])]);
    assert_eq!(run(" --address a").only_row(), a);
}

#[test]
fn a_failed_commit_is_a_refusal_and_other_exceptions_are_shown() {
    let mut script = Script::flowing();
    script.client(&frame(DeleteQueue::new("q".into())));
    script.broker(&exception(ExceptionCode::QUEUE_DOES_NOT_EXIST, "no such queue"));
    assert_says(&row(&script), "flowing", "");
    assert!(inspect("credits", &[&script.pcap()]).clean().out.contains("no such queue"));

    script.client(&frame(Commit::new())).broker(&frame(XaResponse::new(true, 100)));
    assert_says(&row(&script), "refused", "SESS_COMMIT with XA_ERROR (100)");
}

#[test]
fn a_client_that_never_got_a_session_is_reported() {
    let create = frame_on(1, CreateSession::new("name".into(), ChannelId(10), Version::LATEST));
    let mut script = Script::opened(1);
    script.client(&create).wait(600);
    inspect("credits", &[&script.pcap()]).finds_nothing("CREATESESSION had no reply for at least");
    script.broker(&frame_on(1, Exception::new(ExceptionCode::SECURITY_EXCEPTION)));
    inspect("consumers", &[&script.pcap()]).finds_nothing("CREATESESSION with SECURITY_EXCEPTION");
}
