//! Commits and rollbacks.

use PacketType as Type;

use crate::script::*;

fn open(version: i32, kind: Transactions) -> Script {
    Script::open(version, unmetered().with_transactions(kind).with_recovery(Recovery::Durable))
}

#[test]
fn a_rollback_counts_what_was_taken_and_voids_what_was_delivered_ahead() {
    let mut script = open(136, Transactions::Local);
    let consumer = script.holder(AckMode::Confirmed, 1);
    script.reply(delivery(consumer, 1));
    let id = script.call(Rollback::new());
    script.reply(delivery(consumer, 2));
    let count = Acknowledge::new(consumer.id(), MessageId(0));
    assert_eq!(script.agree(), [StopSession::new().into(), count.into(), Rollback::new().into()]);
    assert_eq!(script.types(), [Type::SESS_START]);

    script.reply(delivery(consumer, 0));
    let again = Event::Message(consumer, delivery(consumer, 0));
    assert_eq!(
        script.events(),
        [Event::Replied { id, result: Ok(Reply::Done) }, Event::Voided(consumer), again]
    );
    assert_eq!(script.acknowledge(consumer, 1), Err(Error::NotHeld));
}

#[test]
fn a_rollback_leaves_a_stopped_session_stopped() {
    let mut script = open(136, Transactions::Local);
    script.holder(AckMode::Confirmed, 1);
    script.call(StopSession::new());
    script.call(Rollback::new());
    script.agree();
    assert_eq!((script.replies().len(), script.written()), (2, vec![]));
}

#[test]
fn a_failure_of_a_one_way_packet_shifts_no_outcome() {
    for (version, code) in [130, 136]
        .into_iter()
        .flat_map(|it| [(it, ExceptionCode::IO_ERROR), (it, ExceptionCode::ILLEGAL_STATE)])
    {
        let mut script = Script::open(version, unmetered().with_transactions(Transactions::Local));
        let consumer = script.holder(AckMode::Confirmed, 1);
        script.client.one_way(script.session, Expire::new(consumer.id(), MessageId(0))).unwrap();
        let commits = [(); 2].map(|()| script.call(Commit::new()));
        script.reply(Exception::new(code));
        script.reply(NullResponse::new());
        script.reply(Exception::new(ExceptionCode::TRANSACTION_ROLLED_BACK));
        let stray = Error::from(ConnectionError::StrayReply(Type::EXCEPTION));
        assert_eq!(
            script.replies(),
            [(commits[0], Err(in_doubt(stray.clone()))), (commits[1], Err(stray))]
        );
    }
}

#[test]
fn a_commit_waits_for_its_sends_and_later_sends_wait_for_it() {
    let mut script =
        Script::open(136, SessionSettings::new().with_transactions(Transactions::Local));
    let (producer, other) = (script.producer(to("a")), script.producer(to("b")));
    script.send(producer);
    let commit = script.call(Commit::new());
    script.written();
    script.grant("a", 32_768);
    assert_eq!(types_of(&script.agree()), [Type::SESS_SEND]);
    assert_eq!(script.readiness(other), Readiness::Busy);
    assert_eq!(types_of(&script.agree()), [Type::SESS_COMMIT]);
    assert_eq!(script.replies(), [(commit, Ok(Reply::Done))]);
    assert_eq!(script.readiness(other), Readiness::Ready);
}

#[test]
fn a_rejected_send_turns_the_commit_into_a_rollback() {
    let mut script = open(136, Transactions::Local);
    let producer = script.producer(to("a"));
    script.send(producer);
    let commit = script.call(Commit::new());
    let send = script.sends().remove(0);
    script.reject(send.correlation_id);
    assert_eq!(types_of(&script.agree()), [Type::SESS_ROLLBACK]);
    assert_eq!(script.replies(), [(commit, Err(Error::RolledBack))]);
}

#[test]
fn a_cut_fails_only_a_transaction_that_has_begun() {
    for (taken, outcome) in [(0, Ok(Reply::Done)), (1, Err(Error::RolledBack))] {
        let mut script = open(136, Transactions::Local);
        script.holder(AckMode::Confirmed, taken);
        script.cut("node");
        let commit = script.call(Commit::new());
        (0..2).for_each(|_| _ = script.agree());
        assert_eq!(script.replies(), [(commit, outcome)]);
    }
}

#[test]
fn a_commit_whose_reply_is_lost_is_in_doubt_and_never_repeated() {
    let mut script = open(136, Transactions::Local);
    let commit = script.call(Commit::new());
    script.cut("node");
    script.agree();
    assert_eq!(script.types(), [Type::SESS_START]);
    assert_eq!(script.replies(), [(commit, Err(in_doubt(LOST)))]);
}

#[test]
fn xa_work_needs_a_branch_that_is_still_there() {
    let mut script = open(136, Transactions::Xa);
    let producer = script.producer(to("a"));
    let send = |script: &mut Script| script.client.send(producer, &message(true), script.now);
    assert_eq!(send(&mut script), Err(Error::NoBranch));
    script.call(XaStart::new(xid()));
    script.agree();
    script.cut("node");
    script.agree();
    assert_eq!(send(&mut script), Err(Error::RolledBack));
}

#[test]
fn an_old_broker_is_made_to_let_go_of_a_branch_before_it_prepares() {
    for (version, expected) in
        [(130, &[Type::SESS_XA_COMMIT, Type::SESS_XA_PREPARE][..]), (131, &[Type::SESS_XA_PREPARE])]
    {
        let mut script = open(version, Transactions::Xa);
        script.call(XaPrepare::new(xid()));
        let packets = script.written();
        assert_eq!(types_of(&packets), expected);
        assert!(!packets.contains(&XaCommit::new(xid()).into()));
    }
}

#[test]
fn acknowledgements_are_written_with_the_commit() {
    [AckMode::Confirmed, AckMode::Merged].into_iter().for_each(commit_acknowledgements);
}

fn commit_acknowledgements(mode: AckMode) {
    let mut script = open(136, Transactions::Local);
    let consumer = script.holder(mode, 3);
    for message in 0..2 {
        let id = script.acknowledge(consumer, message).unwrap();
        script.pass(Duration::ZERO);
        assert_eq!((script.written(), script.replies()), (vec![], vec![(id, Ok(Reply::Done))]));
    }
    script.call(Commit::new());
    let written = script.agree();
    assert_eq!(written[0], Acknowledge::new(consumer.id(), MessageId(1)).into());
    assert_eq!(written.last().unwrap().packet_type(), Type::SESS_COMMIT);
}

#[test]
fn an_acknowledgement_that_can_no_longer_be_written_fails_its_commit() {
    let mut script = open(136, Transactions::Local);
    let consumer = script.holder(AckMode::Merged, 1);
    script.acknowledge(consumer, 0).unwrap();
    script.pass(Duration::ZERO);
    script.reply(DisconnectConsumer::new(consumer.id()));
    script.agree();
    script.events();
    let commit = script.call(Commit::new());
    assert_eq!(types_of(&script.agree()), [Type::SESS_ROLLBACK]);
    assert_eq!(script.replies(), [(commit, Err(Error::RolledBack))]);
}

#[test]
fn a_close_acknowledges_in_a_transaction_only_after_a_round_trip() {
    let (ack, close) = (Type::SESS_ACKNOWLEDGE, Type::SESS_CLOSE);
    let in_a_branch =
        vec![Type::SESS_XA_START, ack, Type::SESS_XA_END, Type::SESS_XA_ROLLBACK, close];
    for (kind, then) in
        [(Transactions::Local, vec![ack, close]), (Transactions::Implicit, in_a_branch)]
    {
        let mut script = open(136, kind);
        script.holder(AckMode::Merged, 1);
        script.client.close_session(script.session, script.now).unwrap();
        assert_eq!(types_of(&script.agree()), [Type::SESS_QUEUEQUERY]);
        assert_eq!(script.types(), then);
    }
}

#[test]
fn a_close_with_nothing_to_count_goes_at_once() {
    for (kind, taken) in
        [(Transactions::None, 1), (Transactions::Implicit, 0), (Transactions::Local, 0)]
    {
        let mut script = open(136, kind);
        script.holder(AckMode::Merged, taken);
        script.client.close_session(script.session, script.now).unwrap();
        assert_eq!(script.types(), [Type::SESS_CLOSE]);
    }
}
