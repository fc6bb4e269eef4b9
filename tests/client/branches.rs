//! XA branches.

use PacketType as Type;

use crate::script::*;

const UNKNOWN_BRANCH: i32 = -4;

fn open() -> Script {
    Script::open(136, SessionSettings::new().with_transactions(Transactions::Xa))
}

fn branch(number: i32) -> Xid {
    Xid { format_id: number, ..xid() }
}

/// Makes a call that the broker agrees to. Gives what was written, and the outcome.
fn call(script: &mut Script, request: impl Into<Packet>) -> (Vec<Type>, Result<Reply, Error>) {
    script.written();
    script.call(request);
    (types_of(&script.agree()), script.replies().pop().unwrap().1)
}

fn give_up(script: &mut Script, xid: Xid) {
    call(script, XaStart::new(xid.clone())).1.unwrap();
    call(script, XaEnd::new(xid).with_failed(true)).1.unwrap();
}

#[test]
fn a_session_has_local_transactions_or_branches() {
    let Script { mut client, session, now, .. } = open();
    assert_eq!(
        client.call(session, Commit::new(), now),
        Err(Error::WrongPacket(Type::SESS_COMMIT))
    );

    let Script { mut client, session, now, .. } = Script::open(136, unmetered());
    let refused = client.call(session, XaStart::new(xid()), now);
    assert_eq!(refused, Err(Error::WrongPacket(Type::SESS_XA_START)));
}

#[test]
fn one_branch_is_under_way_from_when_it_is_taken_up_until_it_ends_itself() {
    let requests: [Packet; 3] =
        [XaStart::new(xid()).into(), XaJoin::new(xid()).into(), XaResume::new(xid()).into()];
    for request in requests {
        let mut script = open();
        call(&mut script, request.clone()).1.unwrap();
        call(&mut script, XaEnd::new(branch(2))).1.unwrap();
        assert_eq!(call(&mut script, request.clone()), (vec![], Err(Error::NotReady)));
        call(&mut script, XaEnd::new(xid())).1.unwrap();
        call(&mut script, request).1.unwrap();
    }
}

#[test]
fn giving_a_branch_up_withdraws_what_waits_for_credit() {
    let mut script = open();
    let producer = script.producer(to("a"));
    call(&mut script, XaStart::new(xid())).1.unwrap();
    let held = script.send(producer);
    script.call(XaEnd::new(xid()).with_failed(true));
    assert_eq!(script.settled(), [(held, Err(Error::RolledBack))]);
    assert_eq!(script.types().pop(), Some(Type::SESS_XA_END));
}

#[test]
fn a_failed_branch_is_rolled_back_once_whatever_is_asked_of_it() {
    let mut script = open();
    (1..=3).for_each(|number| give_up(&mut script, branch(number)));
    let requests: [(Packet, _); 3] = [
        (XaPrepare::new(branch(1)).into(), Err(Error::RolledBack)),
        (XaCommit::new(branch(2)).into(), Err(Error::RolledBack)),
        (XaRollback::new(branch(3)).into(), Ok(Reply::Done)),
    ];
    for (number, (request, outcome)) in (1..).zip(requests) {
        assert_eq!(call(&mut script, request), (vec![Type::SESS_XA_ROLLBACK], outcome));
        let later = call(&mut script, XaPrepare::new(branch(number)));
        assert_eq!(later, (vec![Type::SESS_XA_PREPARE], Ok(Reply::Done)));
    }
}

#[test]
fn only_a_failed_branch_may_be_unknown_when_it_is_rolled_back() {
    let mut script = open();
    give_up(&mut script, branch(1));
    let unknown = Error::Xa { code: UNKNOWN_BRANCH, message: None };
    for (number, outcome) in [(1, Ok(Reply::Done)), (2, Err(unknown))] {
        let id = script.call(XaRollback::new(branch(number)));
        script.reply(XaResponse::new(true, UNKNOWN_BRANCH));
        assert_eq!(script.replies(), [(id, outcome)]);
    }
}

#[test]
fn no_rollback_takes_deliveries_from_the_branch_under_way() {
    let mut script = open();
    script.holder(AckMode::Confirmed, 0);
    give_up(&mut script, branch(1));
    call(&mut script, XaStart::new(branch(2))).1.unwrap();
    assert_eq!(call(&mut script, XaRollback::new(branch(1))), (vec![], Err(Error::NotReady)));
    assert_eq!(call(&mut script, XaPrepare::new(branch(1))), (vec![], Err(Error::RolledBack)));
}

#[test]
fn an_xa_error_answers_only_an_xa_request() {
    let mut script = open();
    script.call(QueueQuery::new("q".into()));
    script.reply(XaResponse::new(true, UNKNOWN_BRANCH));
    assert_eq!(script.failure(), ConnectionError::StrayReply(Type::SESS_XA_RESP));
}

#[test]
fn deliveries_go_back_through_a_branch_of_the_clients_own() {
    let mut script = open();
    script.holder(AckMode::Confirmed, 1);
    let (written, outcome) = call(&mut script, XaRollback::new(xid()));
    let own =
        [Type::SESS_XA_START, Type::SESS_ACKNOWLEDGE, Type::SESS_XA_END, Type::SESS_XA_ROLLBACK];
    assert_eq!(written, [&[Type::SESS_STOP][..], &own, &[Type::SESS_XA_ROLLBACK]].concat());
    assert_eq!(outcome, Ok(Reply::Done));
}
