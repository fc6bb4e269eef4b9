//! `Ok` means that a queue has the message.

use RoutingType::{Anycast, Multicast};

use crate::script::*;

fn open(policy: IfNoQueue) -> (Script, Producer) {
    let mut script = Script::open(136, unmetered());
    let producer = script.producer(to("a").with_if_no_queue(policy));
    script.written();
    (script, producer)
}

fn with_queue() -> AddressInfo {
    AddressInfo::new(true)
        .with_supports_anycast(true)
        .with_queue_names([SimpleString::from("a")].into_iter().collect())
}

#[test]
fn the_first_send_finds_creates_or_lacks_its_queue() {
    use PacketType as Type;
    let missing = |allowed| {
        AddressInfo::new(false).with_auto_create_queues(allowed).with_auto_create_addresses(allowed)
    };
    let topic = AddressInfo::new(true).with_supports_multicast(true).with_auto_create_queues(true);
    let cases = [
        (IfNoQueue::Create, None, with_queue(), Some(Type::SESS_SEND)),
        (IfNoQueue::Create, None, missing(true), Some(Type::CREATE_QUEUE_V2)),
        (IfNoQueue::Create, Some(Multicast), missing(true), Some(Type::CREATE_ADDRESS)),
        (IfNoQueue::Create, None, topic.clone(), Some(Type::SESS_SEND)),
        (IfNoQueue::Create, Some(Anycast), topic, None),
        (IfNoQueue::Create, Some(Multicast), with_queue(), None),
        (IfNoQueue::Create, None, missing(false), None),
        (IfNoQueue::Fail, None, missing(true), None),
    ];
    for (policy, routing, info, next) in cases {
        let ((mut script, producer), mut builder) = (open(policy), MessageBuilder::new());
        routing.map(|routing| builder.routing_type(routing));
        script.client.send(producer, &builder.text("tea"), script.now).unwrap();
        assert_eq!(script.types(), [Type::SESS_BINDINGQUERY]);
        script.reply(info);
        assert_eq!(script.agree().first().map(Packet::packet_type), next);
        script.agree();
        match &script.settled()[..] {
            [(_, Ok(()))] => assert!(next.is_some()),
            [(_, Err(Error::NoQueue { .. }))] => assert!(next.is_none()),
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn a_queue_that_goes_puts_later_sends_in_doubt() {
    let (mut script, producer) = open(IfNoQueue::Fail);
    let first = script.send(producer);
    script.reply(with_queue());
    let accepted = script.sends()[0].correlation_id;
    script.pass(Duration::from_millis(1));
    let second = script.send(producer);
    let [Packet::BindingQuery(_), Packet::SendMessage(dropped)] = &script.written()[..] else {
        panic!()
    };
    script.accept(accepted);
    script.reply(AddressInfo::new(false));
    script.accept(dropped.correlation_id);
    let [done, (id, Err(Error::InDoubt(_)))] = &script.settled()[..] else { panic!() };
    assert_eq!((done, *id), (&(first, Ok(())), second));

    script.send(producer);
    assert_eq!(script.types(), [PacketType::SESS_BINDINGQUERY]);
}

#[test]
fn after_a_second_of_silence_a_send_waits_for_another_lookup() {
    let (mut script, producer) = open(IfNoQueue::Create);
    let check =
        script.client.check_address(script.session, "a".into(), None, IfNoQueue::Fail, script.now);
    script.reply(with_queue());
    assert_eq!(script.replies(), [(check.unwrap(), Ok(Reply::Done))]);
    script.written();
    script.send(producer);
    assert_eq!(script.types(), [PacketType::SESS_SEND]);
    script.pass(SECOND);
    script.send(producer);
    assert_eq!(script.types(), [PacketType::SESS_BINDINGQUERY]);
}

/// Checks `address`, which has a queue, and says whether the client had to ask.
fn asks(script: &mut Script, address: &str, routing: Option<RoutingType>) -> bool {
    let Script { client, session, now, .. } = script;
    let check = client.check_address(*session, address.into(), routing, IfNoQueue::Fail, *now);
    let asked = !script.written().is_empty();
    if asked {
        script.reply(match routing {
            Some(Multicast) => AddressInfo::new(true).with_supports_multicast(true),
            _ => with_queue(),
        });
    }
    assert_eq!(script.replies(), [(check.unwrap(), Ok(Reply::Done))]);
    asked
}

#[test]
fn each_address_and_routing_type_is_looked_up_once() {
    let (mut script, _) = open(IfNoQueue::Fail);
    for expected in [true, false] {
        for address in ["a", "b", "c", "d", "e"] {
            for routing in [None, Some(Multicast), Some(Anycast)] {
                assert_eq!(asks(&mut script, address, routing), expected, "{address} {routing:?}");
            }
        }
    }
}

#[test]
fn a_topic_is_never_looked_up_again() {
    let (mut script, _) = open(IfNoQueue::Fail);
    assert!(asks(&mut script, "a", Some(Multicast)));
    script.pass(2 * SECOND);
    assert!(!asks(&mut script, "a", Some(Multicast)));
}

#[test]
fn deleting_a_queue_makes_the_next_send_look_again() {
    let (mut script, _) = open(IfNoQueue::Fail);
    assert!(asks(&mut script, "a", None));
    script.call(DeleteQueue::new("a".into()));
    script.agree();
    script.events();
    assert!(asks(&mut script, "a", None));
}

#[test]
fn addresses_that_are_no_longer_used_are_forgotten() {
    let (mut script, _) = open(IfNoQueue::Fail);
    let held = allocation_counter::measure(|| {
        for number in 0..1000 {
            script.now += SECOND;
            asks(&mut script, &number.to_string(), None);
        }
    });
    assert!(held.bytes_current < 50_000, "{held:?}");
}

#[test]
fn sends_to_one_address_wait_for_one_lookup_and_others_for_their_own() {
    let (mut script, first) = open(IfNoQueue::Fail);
    let [second, other] =
        ["a", "b"].map(|it| script.producer(to(it).with_if_no_queue(IfNoQueue::Fail)));
    script.written();
    let ids = [first, second, other].map(|producer| script.send(producer));
    assert_eq!(script.types(), [PacketType::SESS_BINDINGQUERY; 2]);
    script.reply(with_queue());
    script.reply(AddressInfo::new(false));
    assert_eq!(script.sends().len(), 2);
    assert!(matches!(script.settled()[..], [(id, Err(Error::NoQueue { .. }))] if id == ids[2]));
}

#[test]
fn a_send_needs_both_its_queue_and_its_credit_whichever_comes_first() {
    let mut steps: [fn(&mut Script); 2] = [|it| it.reply(with_queue()), |it| it.grant("a", 1000)];
    for _ in 0..2 {
        let mut script = Script::open(136, SessionSettings::new());
        let producer = script.producer(to("a").with_if_no_queue(IfNoQueue::Fail));
        script.send(producer);
        let sent = steps.map(|step| {
            step(&mut script);
            script.sends().len()
        });
        assert_eq!(sent, [0, 1]);
        steps.reverse();
    }
}

#[test]
fn a_commit_waits_to_hear_that_the_queue_was_still_there() {
    let mut script = Script::open(136, unmetered().with_transactions(Transactions::Local));
    let settings = to("a").with_if_no_queue(IfNoQueue::Fail).with_mode(SendMode::FireAndForget);
    let producer = script.producer(settings);
    script.send(producer);
    script.written();
    script.reply(with_queue());
    script.agree();

    script.pass(Duration::from_millis(10));
    script.send(producer);
    let commit = script.call(Commit::new());
    assert_eq!(script.types(), [PacketType::SESS_BINDINGQUERY, PacketType::SESS_SEND]);
    script.reply(AddressInfo::new(false));
    script.agree();
    assert_eq!(script.replies(), [(commit, Err(Error::RolledBack))]);
}

#[test]
fn one_query_a_millisecond_travels_ahead_of_sends() {
    let (mut script, producer) = open(IfNoQueue::Fail);
    assert!(asks(&mut script, "a", None));
    script.pass(Duration::from_millis(1));
    (0..2).for_each(|_| _ = script.send(producer));
    let send = PacketType::SESS_SEND;
    assert_eq!(script.types(), [PacketType::SESS_BINDINGQUERY, send, send]);
}
