//! What the tables say to check fits the cause.

use artemis_core_codec::{
    packet::{Commit, CreateConsumer, CreditRefusal, SlowConsumerKill},
    types::{ConsumerId, ExceptionCode},
};

use crate::{
    consumers::{acknowledge, deliver, receiving},
    support::*,
    traffic::Script,
};

fn advice(command: &str, script: &Script) -> String {
    let out = inspect(command, &[&script.pcap()]).clean().out;
    out.split_once("\nWhere ").map_or("", |(_, advice)| advice).into()
}

fn after_a_send_got(code: ExceptionCode) -> String {
    advice("credits", Script::flowing().client(&blocking_send("a")).broker(&exception(code, "no")))
}

#[test]
fn only_a_refusal_for_want_of_room_points_to_the_limits() {
    let mut script = Script::flowing();
    script.client(&request(1, "a")).broker(&frame(CreditRefusal::new(1, "a".into())));
    for full in [advice("credits", &script), after_a_send_got(ExceptionCode::ADDRESS_FULL)] {
        assert!(full.contains("max-size-bytes") && full.contains("page-limit-messages"), "{full}");
    }
    let denied = after_a_send_got(ExceptionCode::SECURITY_EXCEPTION);
    assert!(denied.contains("security-setting") && !denied.contains("max-size"), "{denied}");
    assert_eq!(after_a_send_got(ExceptionCode::DUPLICATE_ID_REJECTED), "");
}

#[test]
fn a_forbidden_consumer_points_to_its_rights_and_never_starved() {
    let mut script = Script::opened(1);
    script.client(&frame(CreateConsumer::new(ConsumerId(0), "q".into()))).wait(50);
    script.broker(&exception(ExceptionCode::SECURITY_EXCEPTION, "no"));
    assert!(advice("consumers", &script).contains("security-setting"));
    assert_eq!(script.row("consumers")["starved"], 0.0);
}

#[test]
fn an_idle_consumer_that_holds_messages_points_to_the_client() {
    let mut script = receiving(1 << 20);
    let holding = advice("consumers", script.broker(&deliver(1, 0)).client_waits(9000));
    assert!(holding.contains("thread dump"), "{holding}");
    let mut script = receiving(1 << 20);
    script.broker(&deliver(1, 0));
    let empty = advice("consumers", script.client(&acknowledge(1)).client_waits(9000));
    assert!(empty.contains("filter") && !empty.contains("thread dump"), "{empty}");
}

#[test]
fn sends_that_nothing_confirms_may_not_have_arrived() {
    assert!(advice("credits", &Script::flowing()).contains("whether they reached a queue"));
    for call in [blocking_send("a"), frame(Commit::new())] {
        let mut script = Script::flowing();
        script.client(&request(1000, "a")).broker(&grant(1000, "a"));
        assert_eq!(advice("credits", script.client(&call).broker(&reply())), "");
    }
}

#[test]
fn a_slow_consumer_that_was_killed_is_told_why() {
    let mut script = receiving(1 << 20);
    script.broker(&deliver(1, 0)).broker(&frame_on(1, SlowConsumerKill::new())).hang_up();
    assert_says(&script.row("consumers"), "unknown?", "a consumer on it was too slow");
    assert!(advice("consumers", &script).contains("slow-consumer-threshold"));
}
