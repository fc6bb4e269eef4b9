//! Send modes, credit and limits.

use artemis_core_codec::message::keys;

use crate::script::*;

#[test]
fn only_a_durable_send_outside_a_transaction_waits_by_default() {
    use Readiness::{Busy, Ready};
    let cases = [
        (Transactions::None, true, to("a"), Busy),
        (Transactions::None, false, to("a"), Ready),
        (Transactions::Local, true, to("a"), Ready),
        (Transactions::None, true, to("a").with_mode(SendMode::Pipeline), Ready),
        (Transactions::None, false, to("a").with_mode(SendMode::Wait), Busy),
    ];
    for (transactions, durable, settings, readiness) in cases {
        let mut script = Script::open(136, unmetered().with_transactions(transactions));
        let producer = script.producer(settings);
        let id = script.client.send(producer, &message(durable), script.now).unwrap();
        assert_eq!(script.readiness(producer), readiness);

        let send = script.sends().remove(0);
        assert!(send.requires_response);
        script.accept(send.correlation_id);
        assert_eq!(script.events(), [Event::Settled { id, producer, result: Ok(()) }]);
        assert_eq!(script.readiness(producer), Ready);
    }
}

#[test]
fn every_pipelined_send_is_settled_with_or_without_correlation_ids() {
    for version in [129, 130, 136] {
        let mut script = Script::open(version, unmetered());
        let producer = script.producer(to("a"));
        let ids = [(); 3].map(|()| script.send(producer));
        let sends = script.sends();
        script.accept(sends[0].correlation_id);
        script.reject(sends[1].correlation_id);
        script.accept(sends[2].correlation_id);
        let settled = script.settled();
        assert_eq!([&settled[0], &settled[2]], [&(ids[0], Ok(())), &(ids[2], Ok(()))]);
        assert_eq!((settled[1].0, code_of(&settled[1].1)), (ids[1], ExceptionCode::ADDRESS_FULL));
    }
}

#[test]
fn what_a_broker_would_accept_and_lose_is_refused() {
    let spoilers: [fn(&mut MessageBuilder) -> &mut MessageBuilder; 8] = [
        |it| it.priority(10),
        |it| it.priority(-1),
        |it| it.expiration(-1),
        |it| it.property(keys::ROUTING_TYPE, "queue"),
        |it| it.property(keys::SCHEDULED_DELIVERY, "soon"),
        |it| it.property(keys::FORCED_DELIVERY, 1_i64),
        |it| it.property("_AMQ_ROUTE_TO", &[0; 8][..]),
        |it| it.property("essay", &[0; 131_000][..]),
    ];
    let mut script = Script::open(136, unmetered());
    let producer = script.producer(to("a"));
    script.written();
    for spoil in spoilers {
        let message = spoil(&mut MessageBuilder::new()).bytes(&[]).detach();
        assert!(matches!(script.client.send(producer, &message, script.now), Err(Error::Unfit(_))));
        assert!(matches!(
            script.client.start_upload(producer, &message.headers, script.now),
            Err(Error::Unfit(_))
        ));
    }
    assert_eq!(script.written(), []);
}

#[test]
fn a_producer_that_was_found_busy_is_reported_ready_once() {
    let mut script = Script::open(136, unmetered());
    let producer = script.producer(to("a").with_mode(SendMode::Wait));
    let id = script.send(producer);
    (0..2).for_each(|_| assert_eq!(script.client.poll_ready(producer), Ok(Readiness::Busy)));
    assert_eq!(script.events(), []);
    script.agree();
    assert_eq!(
        script.events(),
        [Event::Settled { id, producer, result: Ok(()) }, Event::Ready(producer)]
    );
}

#[test]
fn fire_and_forget_asks_for_nothing_and_reports_only_failures() {
    let mut script = Script::open(136, SessionSettings::new());
    let producer = script.producer(to("a").with_mode(SendMode::FireAndForget));
    let refused = script.send(producer);
    script.reply(CreditRefusal::new(32_768, SimpleString::from("a")));
    assert_eq!(script.settled(), [(refused, Err(AcquireError::Full("a".into()).into()))]);
    script.send(producer);
    script.grant("a", 32_768);
    assert!(!script.sends()[0].requires_response);
    script.client.abandon();
    assert_eq!(script.settled(), []);
}

#[test]
fn a_message_waits_for_credit_while_other_addresses_flow() {
    let mut script = Script::open(136, SessionSettings::new());
    let (session, held, flowing) =
        (script.session, script.producer(to("a")), script.producer(to("b")));
    assert!(script.written().contains(&CreditRequest::new(32_768, SimpleString::from("a")).into()));
    script.grant("b", 32_768);
    script.send(held);
    script.send(flowing);
    assert_eq!(script.events(), [Event::Blocked(session, "a".into())]);
    assert_eq!(script.client.send(held, &message(false), script.now), Err(Error::NotReady));
    let addresses = |script: &mut Script| -> Vec<_> {
        script
            .sends()
            .iter()
            .map(|it| it.message.headers.address.as_ref().unwrap().to_string())
            .collect()
    };
    assert_eq!(addresses(&mut script), ["b"]);

    script.grant("a", 32_768);
    assert_eq!(script.events(), [Event::Unblocked(session, "a".into()), Event::Ready(held)]);
    assert_eq!(addresses(&mut script), ["a"]);
    assert_eq!(script.readiness(held), Readiness::Ready);
}

#[test]
fn a_refusal_ends_a_block_only_if_there_is_one() {
    let mut script = Script::open(136, SessionSettings::new());
    let (session, producer) = (script.session, script.producer(to("a")));
    let refusal = CreditRefusal::new(32_768, SimpleString::from("a"));
    script.reply(refusal.clone());
    assert_eq!(script.events(), []);
    script.send(producer);
    script.reply(refusal);
    assert_eq!(script.events().pop(), Some(Event::Unblocked(session, "a".into())));
}

#[test]
fn a_message_that_misses_its_deadline_is_never_sent() {
    let mut script = Script::open(136, SessionSettings::new());
    let producer =
        script.producer(to("a").with_credit_timeout(Some(2 * SECOND)).with_mode(SendMode::Wait));
    let late = script.send(producer);
    assert_eq!(script.client.poll_timeout(), Some(script.now + 2 * SECOND));
    script.pass(SECOND);
    assert_eq!(script.settled(), []);
    script.pass(SECOND);
    assert_eq!(script.settled(), [(late, Err(AcquireError::TimedOut("a".into()).into()))]);

    // One that gets its credit in time is not failed later.
    script.send(producer);
    script.grant("a", 32_768);
    assert_eq!(script.sends().len(), 1);
    script.pass(2 * SECOND);
    assert_eq!(script.settled(), []);
}

#[test]
fn a_message_needs_an_address_that_suits_its_producer() {
    let mut script = Script::open(136, unmetered());
    let (named, anonymous) = (script.producer(to("a")), script.producer(anonymous()));
    let mut send = |producer, address: Option<&str>| {
        let mut message = message(false);
        message.headers.address = address.map(Into::into);
        script.client.send(producer, &message, script.now).err()
    };
    assert_eq!([send(named, None), send(named, Some("a"))], [None, None]);
    assert_eq!([send(anonymous, Some("b")), send(anonymous, Some("c"))], [None, None]);
    assert_eq!(send(named, Some("b")), Some(Error::WrongAddress));
    assert_eq!(send(anonymous, None), Some(Error::WrongAddress));
    assert_eq!(send(anonymous, Some("")), Some(Error::WrongAddress));
    let sent = script
        .sends()
        .into_iter()
        .map(|it| (it.producer_id.0, it.message.headers.address.unwrap()));
    assert!(
        sent.eq(
            [(1, "a"), (1, "a"), (2, "b"), (2, "c")].map(|(id, it)| (id, SimpleString::from(it)))
        )
    );
}

#[test]
fn producers_are_announced_only_to_brokers_that_know_them() {
    let both = [PacketType::CREATE_PRODUCER, PacketType::REMOVE_PRODUCER];
    for (version, expected) in [(133, &[][..]), (134, &both)] {
        let mut script = Script::open(version, unmetered());
        let producer = script.producer(to("a"));
        script.client.close_producer(producer, script.now).unwrap();
        assert_eq!(script.types(), expected);
        assert_eq!(script.client.readiness(producer), Err(Error::Closed));
        assert_eq!(script.client.cancel(producer, script.now), Err(Error::Closed));
    }
}

#[test]
fn closing_fails_what_is_held_and_settles_what_was_sent() {
    let mut script = Script::open(136, SessionSettings::new());
    let [flowing, cancelled, held] = ["a", "b", "c"].map(|address| script.producer(to(address)));
    script.grant("a", 32_768);
    let ids = [flowing, cancelled, held].map(|producer| script.send(producer));
    script.client.close_producer(flowing, script.now).unwrap();
    script.client.cancel(cancelled, script.now).unwrap();
    script.client.close_session(script.session, script.now).unwrap();
    assert_eq!(script.client.readiness(held), Err(Error::Closed));

    script.grant("c", 32_768);
    let [send] = &script.sends()[..] else { panic!() };
    script.accept(send.correlation_id);
    let expected =
        [(ids[1], Err(Error::Cancelled)), (ids[2], Err(Error::Closed)), (ids[0], Ok(()))];
    assert_eq!(script.settled(), expected);
    script.reply(NullResponse::new());
    assert_eq!(script.events(), [Event::SessionClosed { session: script.session, result: Ok(()) }]);
    assert!(format!("{:?}", script.client).contains("sessions: 0"));
}

#[test]
fn each_limit_makes_a_producer_busy_until_there_is_room() {
    let mut probe = Script::open(130, unmetered());
    let producer = probe.producer(to("a"));
    probe.send(producer);
    let client = ClientSettings::default;
    let cached = unmetered().with_recovery(Recovery::All).with_resend_cache_limit(300);
    let cases = [
        (client().with_max_output(2 * probe.client.output().len()), unmetered(), 2),
        (client().with_max_output(0), unmetered(), 1),
        (client(), unmetered().with_max_pending(3), 3),
        (client(), unmetered().with_max_pending(0), 1),
        (client(), cached, 2),
    ];
    for (client, session, room) in cases {
        let mut script = Script::open_with(130, client, session);
        let producer = script.producer(to("a"));
        for _ in 0..room {
            script.send(producer);
        }
        (0..2).for_each(|_| assert_eq!(script.client.poll_ready(producer), Ok(Readiness::Busy)));
        assert_eq!(script.events(), []);
        let first = script.sends()[0].correlation_id;
        script.accept(first);
        assert_eq!(script.readiness(producer), Readiness::Ready);
        assert_eq!(script.events().iter().filter(|&it| *it == Event::Ready(producer)).count(), 1);
    }
}

#[test]
fn a_reply_makes_room_for_one_copy() {
    let settings = unmetered().with_recovery(Recovery::All).with_resend_cache_limit(2000);
    let mut script = Script::open(136, settings);
    let producer = script.producer(to("a"));
    let fill = |script: &mut Script| {
        while script.readiness(producer) == Readiness::Ready {
            script.send(producer);
        }
        script.sends()
    };
    let first = fill(&mut script)[0].correlation_id;
    script.accept(first);
    assert_eq!(fill(&mut script).len(), 1);
}

#[test]
fn an_accepted_message_that_would_be_resent_is_still_pending() {
    let mut script =
        Script::open(136, unmetered().with_recovery(Recovery::All).with_max_pending(3));
    let producer = script.producer(to("a").with_mode(SendMode::Pipeline));
    (0..3).for_each(|_| _ = script.client.send(producer, &message(true), script.now).unwrap());
    let first = script.sends()[0].correlation_id;
    script.accept(first);
    assert_eq!((script.settled().len(), script.readiness(producer)), (1, Readiness::Busy));
}

#[test]
fn a_message_that_may_be_resent_asks_for_a_reply_in_every_mode() {
    let mut script = Script::open(136, unmetered().with_recovery(Recovery::All));
    let producer = script.producer(to("a").with_mode(SendMode::FireAndForget));
    script.send(producer);
    assert!(script.sends()[0].requires_response);
}
