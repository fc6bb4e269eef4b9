//! What a session's consumers, credit and confirmations do as things close and fail.

use artemis_core_codec::{
    SimpleString,
    credit::{ConnectionId, Granter, GranterSettings, SessionId},
    types::Xid,
};

use super::*;

fn xid() -> Xid {
    Xid { format_id: 1, branch_qualifier: "b".into(), global_transaction_id: "g".into() }
}

fn close(machine: &mut Machine) -> Responder {
    let Some(Request::CloseSession { reply, .. }) = machine.feed(CloseSession::new()) else {
        panic!()
    };
    reply
}

#[test]
fn a_closed_consumer_gives_back_its_messages_and_gets_no_more() {
    let mut machine = Machine::open(|request| request);
    machine.consume(-1);
    assert!(machine.deliver(1, 1));
    let Some(Request::CloseConsumer { returned, .. }) =
        machine.feed(CloseConsumer::new(CONSUMER.id))
    else {
        panic!()
    };
    assert_eq!(returned, [Returned { message: 1, delivered: false }]);
    assert!(machine.0.demand(CONSUMER).is_none());
}

#[test]
fn a_closing_session_gets_neither_messages_nor_credit() {
    let (mut granter, address) = (Granter::new(GranterSettings::new()), SimpleString::from("q"));
    let mut grant = |machine: &mut Machine| {
        let session = SessionId::new(ConnectionId(1), SESSION);
        granter.handle_request(session, &address, 10, Instant::now()).unwrap();
        machine.0.answer_credit(granter.poll_reply().unwrap()).unwrap();
        machine.written()
    };
    let mut machine = Machine::open(|request| request);
    machine.consume(-1);
    assert_eq!(grant(&mut machine), [CreditGrant::new(10, address.clone()).into()]);
    let _unanswered = close(&mut machine);
    assert_eq!(grant(&mut machine), []);
    assert!(machine.0.demand(CONSUMER).is_none());
}

#[test]
fn a_second_consumer_with_one_id_does_not_end_the_first() {
    let mut machine = Machine::open(|request| request);
    machine.consume(-1);
    let again = CreateConsumer::new(CONSUMER.id, "q".into()).with_requires_response(false);
    assert!(machine.feed(again).is_none());
    assert_eq!(machine.written(), []);
    assert!(machine.deliver(1, 1));
}

#[test]
fn a_session_that_acknowledges_in_advance_may_do_so_again() {
    let mut machine = Machine::open(|request| request.with_pre_acknowledge(true));
    machine.consume(-1);
    assert!(!machine.deliver(1, 1), "the handle comes back at once");
    let request = machine.feed(Acknowledge::new(CONSUMER.id, MessageId(1)));
    assert!(matches!(request, Some(Request::Acknowledge { messages, .. }) if messages.is_empty()));
}

#[test]
fn a_delivery_costs_its_own_frame_whatever_is_unwritten() {
    let mut machine = Machine::open(|request| request);
    machine.consume(3_000);
    assert_eq!((0..9).take_while(|&id| machine.deliver(id, 1_000)).count(), 3);
}

#[test]
fn no_chunk_goes_past_the_end_of_its_body() {
    let mut machine = Machine::open(|request| request.with_min_large_message_size(3));
    machine.consume(-1);
    let Some(Demand::Message(slot)) = machine.0.demand(CONSUMER) else { panic!() };
    slot.deliver_large(Default::default(), 4, 1, Some(1)).unwrap();
    for bytes in ["body and more", "y and more"] {
        let Some(Demand::Chunk(slot)) = machine.0.demand(CONSUMER) else { panic!() };
        slot.deliver(bytes.as_bytes()).unwrap();
    }
    let last = DeliverChunk::new(Payload("y".into()), false, CONSUMER.id);
    assert_eq!(machine.written().pop(), Some(last.into()));
}

#[test]
fn a_failed_upload_fails_its_transaction() {
    let mut machine = Machine::transacted();
    let unstarted = SendChunk::new(Payload(&b"four"[..]), false);
    assert!(matches!(machine.feed(unstarted), Some(Request::AbortUpload)));
    assert!(matches!(machine.feed(Commit::new()), Some(Request::Rollback { .. })));
}

#[test]
fn a_responder_knows_whether_its_client_waits() {
    let mut machine = Machine::open(|request| request);
    for waits in [true, false] {
        let request = machine.feed(send(Some("q")).with_requires_response(waits));
        assert!(
            matches!(request, Some(Request::Send { reply, .. }) if reply.is_awaited() == waits)
        );
    }
}

#[test]
fn confirmations_go_early_with_a_ping_and_ahead_of_the_reply_to_a_close() {
    let mut machine = Machine::open(|request| request.with_confirmation_window_size(1 << 20));
    machine.feed(StartSession::new());
    machine.feed_on(ChannelId::PING, Ping::new(5));
    assert_eq!(machine.written(), [Ping::new(5).into(), PacketsConfirmed::new(0).into()]);

    machine.feed(StartSession::new());
    let reply = close(&mut machine);
    let [confirmed, Packet::NullResponse(_)] = &machine.answer(reply, Ok(()))[..] else { panic!() };
    assert_eq!(*confirmed, PacketsConfirmed::new(1).into());
}

#[test]
fn a_send_that_fails_unheard_is_never_confirmed() {
    let mut machine = Machine::open(|request| request.with_confirmation_window_size(1));
    let unheard = send(Some("q")).with_requires_response(false);
    let Some(Request::Send { reply, .. }) = machine.feed(unheard) else { panic!() };
    assert!(machine.0.answer(reply, full()).is_err());
    assert_eq!(machine.written(), []);
}

#[test]
fn no_session_is_reattached() {
    let mut machine = Machine::open(|request| request);
    assert!(machine.feed_on(ChannelId::CONTROL, Reattach::new("name".into(), 4)).is_none());
    assert_eq!(machine.written(), [ReattachResponse::new(-1, false).into()]);
}

#[test]
fn a_branchs_acknowledgements_come_back_with_its_rollback() {
    let done = || Packet::from(XaResponse::new(false, 0));
    let mut machine = Machine::open(|request| request.with_xa(true).with_auto_commit_acks(false));
    machine.consume(-1);
    assert!((1..=3).all(|id| machine.deliver(id, 1)));
    machine.written();
    let acknowledge = |id| Acknowledge::new(CONSUMER.id, MessageId(id));
    let Some(Request::Acknowledge { reply, .. }) = machine.feed(acknowledge(1)) else { panic!() };
    machine.answer(reply, Ok(()));

    for packet in
        [Packet::from(XaStart::new(xid())), acknowledge(2).into(), XaEnd::new(xid()).into()]
    {
        assert!(machine.feed(packet).is_none());
    }
    let Some(Request::Rollback { returned, reply }) = machine.feed(XaRollback::new(xid())) else {
        panic!()
    };
    let back = |message, delivered| Returned { message, delivered };
    assert_eq!(returned, [back(2, true), back(3, false)]);
    assert_eq!(machine.answer(reply, Ok(())), [done(), done(), done()]);
    assert!(machine.deliver(2, 1));

    for (xa, auto_commit_acks) in [(false, false), (true, true)] {
        for packet in [Packet::from(XaStart::new(xid())), XaRollback::new(xid()).into()] {
            let mut machine =
                Machine::open(|it| it.with_xa(xa).with_auto_commit_acks(auto_commit_acks));
            assert!(machine.feed(packet).is_none());
            assert_eq!(code(&machine.written()), ExceptionCode::UNSUPPORTED_PACKET);
        }
    }
}

#[test]
fn the_end_of_a_branch_shows_a_duplicate_and_no_other_refusal() {
    let mut machine = Machine::open(|request| request.with_xa(true).with_auto_commit_sends(false));
    let duplicate = Refusal::new(ExceptionCode::DUPLICATE_ID_REJECTED, "known");
    let done = || Packet::from(XaResponse::new(false, 0));
    for (outcome, end) in [
        (Err(duplicate), XaResponse::new(true, -6).into()),
        (Ok(()), done()),
        (Err(Refusal::illegal("no")), done()),
    ] {
        assert!(machine.feed(XaStart::new(xid())).is_none());
        let Some(Request::Send { transacted: true, reply, .. }) =
            machine.feed(send(Some("q")).with_requires_response(false))
        else {
            panic!()
        };
        assert_eq!(machine.answer(reply, outcome), [done()]);
        assert!(machine.feed(XaEnd::new(xid())).is_none());
        let Some(Request::Rollback { reply, .. }) = machine.feed(XaRollback::new(xid())) else {
            panic!()
        };
        assert_eq!(machine.answer(reply, Ok(())), [end, done()]);
    }
    assert!(matches!(machine.feed(send(Some("q"))), Some(Request::Send { transacted: false, .. })));
}

#[test]
fn an_acknowledgement_that_covers_nothing_fails_its_transaction() {
    let mut machine = Machine::transacted();
    assert!(machine.feed(Acknowledge::new(CONSUMER.id, MessageId(1))).is_none());
    assert!(matches!(machine.feed(Commit::new()), Some(Request::Rollback { .. })));
}
