//! What commits and rollbacks write, wait for and take back.

use PacketType as Type;
use artemis_core_codec::types::Payload;

use crate::script::*;

fn open(kind: Transactions) -> Script {
    Script::open(136, unmetered().with_transactions(kind))
}

#[test]
fn a_commit_is_told_from_other_requests_by_its_id_or_by_a_query_ahead() {
    let mut script = Script::open(132, unmetered());
    script.call(Commit::new());
    let [Packet::Commit(commit)] = &script.written()[..] else { panic!() };
    assert!(commit.correlation_id.is_some_and(|id| id.0 > 0));

    // Only the first follows a packet that has no reply, the session's start.
    let mut script = Script::open(131, unmetered());
    (0..2).for_each(|_| _ = script.call(Commit::new()));
    assert_eq!(script.types(), [Type::SESS_QUEUEQUERY, Type::SESS_COMMIT, Type::SESS_COMMIT]);
}

#[test]
fn only_the_end_of_a_transaction_waits_for_sends() {
    let requests: [(_, Packet); 2] = [
        (Transactions::Local, QueueQuery::new("q".into()).into()),
        (Transactions::None, Commit::new().into()),
    ];
    for (kind, request) in requests {
        let mut script = open(kind);
        let producer = script.producer(to("a"));
        script.send(producer);
        script.call(request.clone());
        assert_eq!(script.types().pop(), Some(request.packet_type()));
    }
}

#[test]
fn during_a_commit_nothing_is_handed_out_and_acknowledgements_are_still_checked() {
    let mut script = open(Transactions::Local);
    let consumer = script.holder(AckMode::Confirmed, 0);
    script.call(Commit::new());
    script.reply(delivery(consumer, 0));
    assert_eq!((script.events(), script.client.receive(consumer)), (vec![], Ok(None)));
    assert_eq!(script.acknowledge(consumer, 0), Err(Error::NotHeld));
    script.agree();
    assert_eq!(script.events().pop(), Some(Event::Message(consumer, delivery(consumer, 0))));
}

#[test]
fn a_transaction_hears_about_sends_until_one_to_the_producers_address_is_accepted() {
    for (settings, accepted, asks_again) in
        [(to("a"), true, false), (to("a"), false, true), (anonymous(), true, true)]
    {
        let mut script = open(Transactions::Local);
        let producer = script.producer(settings.with_mode(SendMode::FireAndForget));
        let send = |script: &mut Script| {
            let message = MessageBuilder::new().address("a").bytes(&[]).detach();
            script.client.send(producer, &message, script.now).unwrap();
            script.sends().remove(0)
        };
        let first = send(&mut script);
        assert!(first.requires_response);
        match accepted {
            true => script.accept(first.correlation_id),
            false => script.reject(first.correlation_id),
        }
        assert_eq!(send(&mut script).requires_response, asks_again);
    }
}

#[test]
fn a_rollbacks_flag_goes_only_where_the_client_counts_no_deliveries() {
    for (kind, kept) in [(Transactions::None, true), (Transactions::Local, false)] {
        let mut script = open(kind);
        let rollback = |flag| Rollback::new().with_consider_last_message_as_delivered(flag);
        script.call(rollback(true));
        assert_eq!(script.written(), [rollback(kept).into()]);
    }
}

#[test]
fn a_refused_rollback_costs_the_connection_if_it_has_voided_deliveries() {
    let refusal = || Exception::new(ExceptionCode::ILLEGAL_STATE);
    let mut script = open(Transactions::Local);
    script.call(Rollback::new());
    script.reply(refusal());
    assert!(matches!(script.events()[..], [Event::Replied { result: Err(_), .. }]));

    script.written();
    script.holder(AckMode::Confirmed, 0);
    script.call(Rollback::new());
    script.reply(NullResponse::new());
    script.reply(refusal());
    assert_eq!(script.failure(), ConnectionError::StrayReply(Type::EXCEPTION));
}

#[test]
fn a_consumer_that_has_handed_out_nothing_hears_nothing_of_a_rollback() {
    let mut script = open(Transactions::Local);
    let consumer = script.holder(AckMode::Confirmed, 0);
    script.reply(delivery(consumer, 0));
    let id = script.call(Rollback::new());
    script.agree();
    assert_eq!(script.events(), [Event::Replied { id, result: Ok(Reply::Done) }]);
}

#[test]
fn a_rollback_closes_only_a_browser_that_is_partway_through_a_large_message() {
    let id = ConsumerId(1);
    let whole = || Deliver::new(message(false), id).into();
    let start = || DeliverLarge::new(id, 6, message(false).headers).into();
    let chunk = |continues| DeliverChunk::new(Payload("abc".into()), continues, id).into();
    let marker = || ForceDelivery::new(id, 7).marker("q".into()).into();
    let cases: [(Vec<Packet>, bool); 5] = [
        (vec![whole()], false),
        (vec![start()], true),
        (vec![start(), marker()], true),
        (vec![start(), chunk(true)], true),
        (vec![start(), chunk(true), chunk(false)], false),
    ];
    for ((packets, closed), paused) in cases.iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut script = open(Transactions::Local);
        script.holder(AckMode::Confirmed, 0);
        let browser =
            script.consumer(ConsumerSettings::new().with_browse_only(true).with_paused(paused));
        assert_eq!(browser.id(), id);
        packets.iter().for_each(|packet| script.reply(packet.clone()));
        script.events();
        script.call(Rollback::new());
        script.agree();
        let end = Event::ConsumerClosed { consumer: browser, result: Err(Error::RolledBack) };
        assert_eq!(script.events().contains(&end), *closed, "{packets:?}");
    }
}

#[test]
fn a_cut_fails_a_transaction_whose_sends_were_all_accepted() {
    let settings = unmetered().with_transactions(Transactions::Local).with_recovery(Recovery::All);
    let mut script = Script::open(136, settings);
    let producer = script.producer(to("a"));
    script.send(producer);
    script.agree();
    script.cut("node");
    let commit = script.call(Commit::new());
    (0..2).for_each(|_| _ = script.agree());
    assert_eq!(script.replies(), [(commit, Err(Error::RolledBack))]);
}

#[test]
fn a_close_writes_a_transactions_acknowledgements_only_after_a_round_trip() {
    let mut script = open(Transactions::Local);
    let consumer = script.holder(AckMode::Confirmed, 1);
    script.acknowledge(consumer, 0).unwrap();
    script.client.close_consumer(consumer, script.now).unwrap();
    assert_eq!(types_of(&script.agree()), [Type::SESS_QUEUEQUERY]);
    assert_eq!(script.types(), [Type::SESS_ACKNOWLEDGE, Type::SESS_CONSUMER_CLOSE]);
}

#[test]
fn what_a_rollback_has_voided_no_longer_fills_the_window() {
    let mut script =
        Script::open_with(136, ClientSettings::new().with_max_frame_size(500), unmetered());
    let consumer = script.consumer(ConsumerSettings::new().with_window(10_000).with_paused(true));
    for _ in 0..3 {
        (0..50).for_each(|id| script.reply(delivery(consumer, id)));
        let id = script.call(Rollback::new());
        script.agree();
        assert_eq!(script.events(), [Event::Replied { id, result: Ok(Reply::Done) }]);
    }
}
