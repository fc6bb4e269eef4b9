use artemis_core_codec::{
    ChannelId, Version,
    message::{MessageBuilder, keys},
    packet::{
        Acknowledge, CloseConsumer, CreateConsumer, CreateSession, CreateSessionResponse, Deliver,
        DisconnectConsumer, FlowToken, IndividualAcknowledge, Rollback, StartSession, StopSession,
    },
    types::{ConsumerId, ExceptionCode, MessageId},
};
use serde_json::{Value, json};

use crate::{support::*, traffic::Script};

const ID: ConsumerId = ConsumerId(0);

fn row(script: &Script) -> Value {
    script.row("consumers")
}

fn token(credits: i32) -> Vec<u8> {
    frame(FlowToken::new(ID, credits))
}

pub fn deliver(id: i64, body_size: usize) -> Vec<u8> {
    let (mut builder, body) = (MessageBuilder::new(), vec![7; body_size]);
    let mut message = builder.address("a").bytes(&body);
    message.headers.message_id = MessageId(id);
    frame(Deliver::new(message, ID))
}

pub fn acknowledge(id: i64) -> Vec<u8> {
    frame(Acknowledge::new(ID, MessageId(id)))
}

fn created(pre_acknowledge: bool, browse_only: bool) -> Script {
    let session = CreateSession::new("name".into(), ChannelId(10), Version::LATEST);
    let consumer = CreateConsumer::new(ID, "q".into()).with_browse_only(browse_only);
    let mut script = Script::opened(1);
    script.client(&frame_on(1, session.with_pre_acknowledge(pre_acknowledge)));
    script.broker(&frame_on(1, CreateSessionResponse::new(Version::LATEST)));
    script.client(&frame(consumer)).broker(&reply());
    script
}

/// A started consumer with this window.
pub fn receiving(window: i32) -> Script {
    let mut script = created(false, false);
    script.client(&frame(StartSession::new())).client(&token(window));
    script
}

/// Holding the ten messages that its window has room for.
fn full() -> Script {
    let mut script = receiving(10 * deliver(0, 100).len() as i32 - 5);
    (1..=10).for_each(|id| _ = script.broker(&deliver(id, 100)));
    script
}

#[test]
fn a_full_window_is_presumed_stuck_once_it_has_arrived_and_certainly_once_it_has_stalled() {
    let mut script = full();
    assert_says(&row(&script), "unknown?", "on its way");
    assert_says(&row(script.client(&acknowledge(1))), "out_of_credit?", "9 messages, and isn't");
    let row = row(script.client_waits(2000));
    assert_says(&row, "out_of_credit", "isn't acknowledging; it had no credit for at least 2.00 s");
    let keys = ["queue", "credit", "deliveries", "unacknowledged", "acknowledging", "starved"];
    assert_eq!(json!(keys.map(|key| &row[key])), json!(["q", -5, 10, 9, false, 2.0002]));
}

#[test]
fn a_slow_consumer_is_told_from_one_that_has_stopped() {
    let mut script = full();
    (1..=5).for_each(|id| _ = script.client_waits(1000).client(&acknowledge(id)));
    assert_says(&row(script.client_waits(900)), "out_of_credit", "is still acknowledging");
    assert_says(&row(script.client_waits(9000)), "out_of_credit", "isn't acknowledging");
    script.client(&acknowledge(10)).client(&token(1000));
    assert_says(&row(&script), "flowing", "it was out of credit for 14.90 s");
}

#[test]
fn acknowledgements_and_rollbacks_release_what_they_cover() {
    let mut script = full();
    let mut held_after = |packet: &[u8]| row(script.client(packet))["unacknowledged"].clone();
    assert_eq!(held_after(&frame(IndividualAcknowledge::new(ID, MessageId(7)))), 9);
    assert_eq!(held_after(&acknowledge(3)), 6);
    assert_eq!(held_after(&acknowledge(99)), 6);
    assert_eq!(held_after(&frame(Rollback::new())), 0);
}

#[test]
fn browsers_and_pre_acknowledged_sessions_hold_nothing() {
    for mut script in [created(true, false), created(false, true)] {
        script.client(&frame(StartSession::new())).client(&token(1000)).broker(&deliver(1, 0));
        assert_says(&row(&script), "flowing", "");
        assert_eq!(row(&script)["unacknowledged"], 0);
    }
}

#[test]
fn tokens_reset_and_lift_the_limit_and_markers_cost_nothing() {
    let mut builder = MessageBuilder::new();
    let marker = builder.property(keys::FORCED_DELIVERY, 0i64).bytes(b"");
    let mut script = receiving(1);
    let waiting = row(script.broker(&frame(Deliver::new(marker, ID).with_delivery_count(0))));
    assert_eq!(json!([waiting["credit"], waiting["deliveries"]]), json!([1, 0]));
    assert_says(&row(script.client(&token(0)).wait(600)), "out_of_credit", "not asked for more");
    let unlimited = row(script.client(&token(-1)).broker(&deliver(1, 9)).client(&acknowledge(1)));
    assert_eq!(json!([unlimited["credit"], unlimited["unlimited"]]), json!([null, true]));
}

#[test]
fn a_stop_counts_unless_it_is_part_of_closing() {
    assert_says(&row(created(false, false).client(&token(9)).wait(600)), "stopped", "not started");
    let mut script = receiving(1000);
    script.broker(&deliver(1, 0)).client(&acknowledge(1));
    assert_says(&row(script.client(&frame(StopSession::new())).broker(&reply())), "stopped?", "");
    script.client(&frame(CloseConsumer::new(ID))).broker(&reply());
    assert_says(&row(script.wait(5000)), "flowing", "");
}

#[test]
fn a_consumer_is_idle_once_its_rhythm_breaks() {
    let mut script = receiving(1 << 20);
    assert_says(&row(script.wait(600)), "idle", "nothing was delivered for at least");
    (1..=9).for_each(|id| _ = script.wait(1000).broker(&deliver(id, 0)));
    assert_says(&row(script.client_waits(900)), "flowing", "");
    assert_says(&row(script.client_waits(9000)), "idle", "it holds 9 messages unacknowledged");
}

#[test]
fn what_cannot_be_told_is_unknown() {
    let mut joined = Script::joined(1);
    joined.broker(&deliver(1, 0)).client(&acknowledge(1));
    assert_says(&row(&joined), "flowing", "");
    assert_says(&row(joined.wait(600)), "unknown?", "its credit is not known");
    inspect("consumers", &[&joined.pcap()]).says("deliveries are not counted");

    let mut script = full();
    script.client(&token(5000)).lose().wait(5000);
    assert_says(&row(&script), "unknown?", "its credit is not known");

    let mut script = receiving(1 << 20);
    script.broker(&deliver(1, 0)).client_waits(1).with_full_window();
    assert_says(&row(&script), "unknown?", "socket unread");
    assert_says(
        &row(script.broker(&frame(DisconnectConsumer::new(ID)))),
        "unknown?",
        "disconnected",
    );

    let mut script = Script::opened(1);
    script.client(&frame(CreateConsumer::new(ID, "q".into())));
    let refused =
        row(script.broker(&exception(ExceptionCode::QUEUE_DOES_NOT_EXIST, "no q")).wait(600));
    assert_says(&refused, "unknown?", "refused to create it");
    assert_eq!(refused["exceptions"][0]["message"], "no q");
}

#[test]
fn the_filter_takes_the_queue_or_its_address() {
    let capture = full().pcap();
    for name in ["q", "a"] {
        inspect(&format!("consumers --json --address {name}"), &[&capture]).clean().only_row();
    }
    inspect("consumers --address b", &[&capture]).finds_nothing("no consumer");
}

#[test]
fn raw_streams_give_the_sums_of_their_capture() {
    let [client, broker] = conversation("block");
    let raw = inspect("consumers --json", &[&client, &broker]).clean().only_row();
    let timed = inspect("consumers --json", &[&testdata("captures/block.pcap")]).only_row();
    for key in ["queue", "credit", "deliveries", "verdict"] {
        assert_eq!(raw[key], timed[key], "{key}");
    }
    assert!(raw["unacknowledged"].is_null() && raw["starved"].is_null());
}
