//! Requests and their replies.

use artemis_core_codec::EncodeError;

use crate::script::*;

fn results(script: &mut Script) -> Vec<(RequestId, Result<Reply, Error>)> {
    let result = |event| match event {
        Event::Replied { id, result } => (id, result),
        other => panic!("not a reply: {other:?}"),
    };
    script.events().into_iter().map(result).collect()
}

#[test]
fn calls_are_answered_in_order() {
    let mut script = Script::open(136, unmetered());
    let calls = [script.call(DeleteQueue::new("q".into())), script.call(Rollback::new())];
    script.reply(Exception::new(ExceptionCode::QUEUE_DOES_NOT_EXIST));
    script.reply(NullResponse::new());
    let results = results(&mut script);
    assert_eq!(
        (results[0].0, code_of(&results[0].1)),
        (calls[0], ExceptionCode::QUEUE_DOES_NOT_EXIST)
    );
    assert_eq!(results[1..], [(calls[1], Ok(Reply::Done))]);
}

#[test]
fn an_unrelated_reply_completes_nothing() {
    let mut script = Script::open(136, unmetered());
    script.reply(NullResponse::new());
    let call = script.call(QueueQuery::new("q".into()));
    script.reply(NullResponse::new());
    script.reply(BindingQueryResponse::new(true));
    script.reject(CorrelationId(5));
    script.feed(ChannelId(11), QueueQueryResponseV3::new(false));
    assert_eq!(script.events(), []);

    let reply = QueueQueryResponseV3::new(true);
    script.reply(reply.clone());
    assert_eq!(results(&mut script), [(call, Ok(Reply::Queue(reply.into())))]);
}

#[test]
fn an_id_of_zero_is_no_id() {
    let mut script = Script::open(130, unmetered());
    let call = script.call(Commit::new());
    script.accept(CorrelationId(0));
    assert_eq!(results(&mut script), [(call, Ok(Reply::Done))]);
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
        let replies: Vec<_> = results(&mut script).into_iter().map(|(_, it)| it.unwrap()).collect();
        assert_eq!(replies, [Reply::Queue(queue.into()), Reply::Address(address.into())]);
    }
}

#[test]
fn xa_requests_wait_for_their_own_kind_of_reply() {
    let mut script = Script::open(136, unmetered());
    let exchanges: [(Packet, Packet); 4] = [
        (XaSuspend::new().into(), XaResponse::new(false, 0).into()),
        (XaGetInDoubt::new().into(), XaInDoubtResponse::new(Default::default()).into()),
        (XaSetTimeout::new(5).into(), XaSetTimeoutResponse::new(true).into()),
        (XaGetTimeout::new().into(), XaGetTimeoutResponse::new(5).into()),
    ];
    for (request, reply) in exchanges {
        let call = script.call(request);
        script.reply(NullResponse::new());
        script.reply(reply.clone());
        assert_eq!(results(&mut script), [(call, Ok(Reply::Done))]);
    }
}

#[test]
fn a_call_always_asks_for_its_reply() {
    let name = || SimpleString::from("q");
    let requests = |asks| -> [Packet; 8] {
        [
            CreateAddress::new(name(), Default::default()).with_requires_response(asks).into(),
            CreateQueue::new(name(), name()).with_requires_response(asks).into(),
            CreateQueueV2::new(name(), name()).with_requires_response(asks).into(),
            CreateSharedQueue::new(name(), name()).with_requires_response(asks).into(),
            CreateSharedQueueV2::new(name(), name()).with_requires_response(asks).into(),
            AddMetadataV2::new("k".into(), "v".into()).with_requires_confirmation(asks).into(),
            AddUniqueMetadata::new("k".into(), "v".into()).with_requires_confirmation(asks).into(),
            Commit::new().with_correlation_id((!asks).then_some(CorrelationId(9))).into(),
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
fn the_reply_deadline_runs_from_when_a_request_became_the_oldest() {
    let settings = ClientSettings::new().with_reply_timeout(5 * SECOND);
    let mut script = Script::open_with(136, settings, unmetered());
    script.pass(10 * SECOND);
    let deadline = script.now + 5 * SECOND;
    script.call(Commit::new());
    script.pass(4 * SECOND);
    let second = script.call(Commit::new());
    assert_eq!(script.client.poll_timeout(), Some(deadline));
    script.reply(NullResponse::new());
    script.pass(4 * SECOND);
    assert_eq!(script.events().len(), 1);

    script.pass(SECOND);
    let result = Err(ConnectionError::NoReply(5 * SECOND).into());
    assert_eq!(script.events()[0], Event::Replied { id: second, result });
}

#[test]
fn a_transaction_cannot_end_before_a_held_message_or_an_upload() {
    let mut script =
        Script::open(136, SessionSettings::new().with_transactions(Transactions::Local));
    let (session, now, producer) = (script.session, script.now, script.producer(to("a")));
    script.send(producer);
    assert_eq!(script.client.call(session, Commit::new(), now), Err(Error::NotReady));
    script.call(QueueQuery::new("q".into()));
    script.grant("a", 32_768);
    script.upload(producer);
    assert_eq!(script.client.call(session, Rollback::new(), now), Err(Error::NotReady));
    script.chunk(producer, true);
    script.call(Commit::new());
    assert_eq!(script.types().last(), Some(&PacketType::SESS_COMMIT));
}
