//! Requests and their replies.

use artemis_core_codec::EncodeError;

use crate::script::*;

#[test]
fn calls_are_answered_in_order() {
    let mut script = Script::open(136, unmetered());
    let calls = [script.call(DeleteQueue::new("q".into())), script.call(Rollback::new())];
    script.reply(Exception::new(ExceptionCode::QUEUE_DOES_NOT_EXIST));
    script.reply(NullResponse::new());
    let results = script.replies();
    assert_eq!(
        (results[0].0, code_of(&results[0].1)),
        (calls[0], ExceptionCode::QUEUE_DOES_NOT_EXIST)
    );
    assert_eq!(results[1..], [(calls[1], Ok(Reply::Done))]);
}

#[test]
fn a_reply_that_fits_no_request_ends_the_connection() {
    let strays: [Packet; 3] = [
        NullResponse::new().into(),
        BindingQueryResponse::new(true).into(),
        Exception::new(ExceptionCode::ADDRESS_FULL)
            .with_correlation_id(Some(CorrelationId(5)))
            .into(),
    ];
    for (stray, asked) in strays.iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut script = Script::open(136, unmetered());
        asked.then(|| script.call(QueueQuery::new("q".into())));
        script.reply(stray.clone());
        assert!(matches!(script.failure(), ConnectionError::StrayReply(_)));
    }
}

#[test]
fn only_a_decision_of_the_brokers_is_not_done() {
    for (code, doubtful) in
        [(ExceptionCode::SECURITY_EXCEPTION, false), (ExceptionCode::IO_ERROR, true)]
    {
        let mut script = Script::open(136, unmetered());
        script.call(StopSession::new());
        script.reply(NullResponse::new());
        script.call(DeleteQueue::new("q".into()));
        script.reply(Exception::new(code));
        assert_eq!(script.replies()[1].1.as_ref().unwrap_err().is_in_doubt(), doubtful);
    }
}

#[test]
fn an_id_of_zero_is_no_id() {
    let mut script = Script::open(130, unmetered());
    let call = script.call(StopSession::new());
    script.accept(CorrelationId(0));
    assert_eq!(script.replies(), [(call, Ok(Reply::Done))]);
}

#[test]
fn older_replies_come_as_the_newest() {
    for version in [125, 126, 127, 129, 135] {
        let mut script = Script::open(version, unmetered());
        script.call(QueueQuery::new("q".into()));
        script.call(BindingQuery::new("q".into()));
        let queue = QueueQueryResponseV3::new(true)
            .with_message_count(3)
            .with_auto_create_queues(version > 125);
        let address = BindingQueryResponseV5::new(true).with_auto_create_addresses(version > 126);
        script.reply(queue.clone().for_version(script.version));
        script.reply(address.clone().for_version(script.version));
        let replies: Vec<_> = script.replies().into_iter().map(|(_, it)| it.unwrap()).collect();
        assert_eq!(replies, [Reply::Queue(queue.into()), Reply::Address(address.into())]);
    }
}

#[test]
fn xa_replies_become_outcomes() {
    let mut script = Script::open(136, unmetered().with_transactions(Transactions::Xa));
    let failure = |code| Error::Xa { code, message: None };
    let commit = || XaCommit::new(xid()).into();
    let exchanges: [(Packet, Packet, _); 7] = [
        (commit(), XaResponse::new(false, 0).into(), Ok(Reply::Done)),
        (commit(), XaResponse::new(true, 100).into(), Err(failure(100))),
        (commit(), XaResponse::new(true, -7).into(), Err(in_doubt(failure(-7)))),
        (
            XaGetInDoubt::new().into(),
            XaInDoubtResponse::new([xid()].into_iter().collect()).into(),
            Ok(Reply::Branches(vec![xid()])),
        ),
        (XaSetTimeout::new(5).into(), XaSetTimeoutResponse::new(true).into(), Ok(Reply::Done)),
        (XaSetTimeout::new(5).into(), XaSetTimeoutResponse::new(false).into(), Err(failure(-3))),
        (
            XaGetTimeout::new().into(),
            XaGetTimeoutResponse::new(5).into(),
            Ok(Reply::Timeout(5 * SECOND)),
        ),
    ];
    for (request, reply, outcome) in exchanges {
        let call = script.call(request);
        script.reply(reply);
        assert_eq!(script.replies(), [(call, outcome)]);
    }
}

#[test]
fn a_call_always_asks_for_its_reply() {
    let name = || SimpleString::from("q");
    let requests = |asks| -> [Packet; 6] {
        [
            CreateAddress::new(name(), Default::default()).with_requires_response(asks).into(),
            CreateQueue::new(name(), name()).with_requires_response(asks).into(),
            CreateQueueV2::new(name(), name()).with_requires_response(asks).into(),
            CreateSharedQueue::new(name(), name()).with_requires_response(asks).into(),
            CreateSharedQueueV2::new(name(), name()).with_requires_response(asks).into(),
            AddMetadataV2::new("k".into(), "v".into()).with_requires_confirmation(asks).into(),
        ]
    };
    let mut script = Script::open(136, unmetered());
    for request in requests(false) {
        script.call(request);
    }
    assert_eq!(script.written(), requests(true));
}

#[test]
fn an_old_broker_gets_the_old_queue_request_unless_a_setting_would_be_lost() {
    let mut script = Script::open(128, unmetered());
    let create = CreateQueueV2::new("a".into(), "q".into()).with_durable(false);
    script.call(create.clone());
    assert_eq!(
        script.written(),
        [CreateQueue::new("a".into(), "q".into()).with_durable(false).into()]
    );
    let refused = script.client.call(script.session, create.with_max_consumers(1), script.now);
    assert!(matches!(refused, Err(Error::Encode(EncodeError::NotInVersion { .. }))));
}

#[test]
fn calls_and_one_way_packets_are_kept_apart() {
    let Script { mut client, session, now, .. } = Script::open(136, unmetered());
    let wrong = Error::WrongPacket;
    assert_eq!(client.call(session, StartSession::new(), now), Err(wrong(PacketType::SESS_START)));
    assert_eq!(client.one_way(session, Commit::new()), Err(wrong(PacketType::SESS_COMMIT)));
    assert!(client.output().is_empty());
    assert_eq!(client.one_way(session, StartSession::new()), Ok(()));
    assert_eq!(client.output().len(), 13);
}

#[test]
fn a_query_is_never_in_doubt() {
    let mut script = Script::open(136, unmetered());
    script.call(StopSession::new());
    script.call(QueueQuery::new("q".into()));
    script.reply(NullResponse::new());
    script.reply(Exception::new(ExceptionCode::IO_ERROR));
    assert_eq!(code_of(&script.replies()[1].1), ExceptionCode::IO_ERROR);
}
