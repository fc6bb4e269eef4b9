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
