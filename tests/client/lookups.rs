//! How the client finds an address's queue, or makes one.

use IfNoQueue::{Create, Fail};
use RoutingType::{Anycast, Multicast};

use crate::script::*;

const NOT_A_QUEUE: &str = "is a topic, not a queue";
const NO_TOPIC: &str = "doesn't exist, and may not be created";

/// An address with these routing types and queues. With no type, it doesn't exist here.
fn address(types: &[RoutingType], queues: &[&str]) -> AddressInfo {
    AddressInfo::new(!types.is_empty())
        .with_supports_anycast(types.contains(&Anycast))
        .with_supports_multicast(types.contains(&Multicast))
        .with_queue_names(queues.iter().map(|&name| SimpleString::from(name)).collect())
        .with_auto_create_queues(true)
        .with_auto_create_addresses(true)
}

fn queue(name: &str, routing: RoutingType) -> QueueInfo {
    QueueInfo::new(true).with_name(Some(name.into())).with_routing_type(Some(routing))
}

/// A lookup under way. Each answer gives the client's next request, or else its verdict.
struct Lookup(Script);

impl Lookup {
    fn start(version: i32, address: &str, routing: Option<RoutingType>, policy: IfNoQueue) -> Self {
        let mut script = Script::open(version, unmetered());
        let Script { client, session, now, .. } = &mut script;
        client.check_address(*session, address.into(), routing, policy, *now).unwrap();
        assert_eq!(script.types(), [PacketType::SESS_BINDINGQUERY]);
        Self(script)
    }

    fn describe(&mut self, address: AddressInfo) -> String {
        self.answer(address.for_version(self.0.version))
    }

    fn answer(&mut self, reply: impl Encode) -> String {
        self.0.reply(reply);
        match (&self.0.written()[..], &self.0.replies()[..]) {
            ([Packet::BindingQuery(_)], []) => "look again".into(),
            ([Packet::QueueQuery(it)], []) => format!("ask about {}", it.queue_name),
            ([Packet::CreateAddress(it)], []) => format!("create topic {}", it.address),
            ([Packet::CreateQueueV2(it)], []) => {
                format!("create {:?} {} on {}", it.routing_type.unwrap(), it.queue_name, it.address)
            }
            ([], [(_, Ok(_))]) => "found".into(),
            ([], [(_, Err(Error::NoQueue { reason, .. }))]) => (*reason).into(),
            ([], [(_, Err(Error::Rejected(_)))]) => "rejected".into(),
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn a_full_name_needs_that_very_queue() {
    for (info, next) in [
        (address(&[Anycast], &["q"]), "found"),
        (address(&[Anycast], &["other"]), "create Anycast q on a"),
        (address(&[Multicast], &[]), "create Multicast q on a"),
    ] {
        assert_eq!(Lookup::start(136, "a::q", None, Create).describe(info), next);
    }
}

#[test]
fn a_message_without_a_routing_type_takes_any_queue() {
    let both = |queues| address(&[Anycast, Multicast], queues);
    let next = |version, info| Lookup::start(version, "a", None, Create).describe(info);
    assert_eq!(next(136, both(&["s"])), "found");
    assert_eq!(next(135, both(&[])), "create Anycast a on a");
    assert_eq!(next(134, address(&[], &[])), "create Anycast a on a");
    assert!(next(134, both(&[])).ends_with("give the message a routing type"));
}

#[test]
fn a_topic_needs_no_queue_and_is_created_only_if_both_ends_allow() {
    let missing = || address(&[], &[]);
    for (version, policy, info, next) in [
        (136, Create, address(&[Multicast], &[]), "found"),
        (136, Fail, address(&[], &["on another node"]), "found"),
        (136, Create, address(&[], &["on another node"]), "create topic a"),
        (136, Fail, missing(), NO_TOPIC),
        (136, Create, missing().with_auto_create_addresses(false), NO_TOPIC),
        (129, Create, missing(), "create topic a"),
        (128, Create, missing(), "found"),
    ] {
        assert_eq!(Lookup::start(version, "a", Some(Multicast), policy).describe(info), next);
    }
}

#[test]
fn a_queues_routing_type_is_asked_for_only_if_it_may_be_another() {
    for (version, next) in
        [(136, "found"), (130, "ask about q"), (129, "ask about q"), (128, "found")]
    {
        let mut lookup = Lookup::start(version, "a", Some(Anycast), Fail);
        assert_eq!(lookup.describe(address(&[Anycast], &["q"])), next, "at {version}");
    }
}

#[test]
fn queues_are_tried_until_one_is_anycast_starting_with_the_addresss_own() {
    let mut lookup = Lookup::start(136, "a", Some(Anycast), Fail);
    assert_eq!(lookup.describe(address(&[Anycast, Multicast], &["a", "q"])), "ask about a");
    assert_eq!(lookup.answer(queue("a", Multicast)), "ask about q");
    assert_eq!(lookup.answer(queue("q", Anycast)), "found");
}

#[test]
fn an_address_with_only_subscriptions_is_a_topic_unless_the_broker_says_otherwise() {
    for (version, next) in [(130, NOT_A_QUEUE), (136, "create Anycast a on a")] {
        let mut lookup = Lookup::start(version, "a", Some(Anycast), Create);
        lookup.describe(address(&[Anycast, Multicast], &["s"]));
        assert_eq!(lookup.answer(queue("s", Multicast)), next);
    }
}

#[test]
fn a_queue_on_another_node_will_do_if_none_may_be_created_here() {
    let none = QueueInfo::new(false).with_name(Some("q".into()));
    for described in [none, queue("bridge", Multicast)] {
        for (policy, next) in [(Fail, "found"), (Create, "create Anycast a on a")] {
            let mut lookup = Lookup::start(130, "a", Some(Anycast), policy);
            lookup.describe(address(&[Anycast], &["q"]));
            assert_eq!(lookup.answer(described.clone()), next);
        }
    }
}

#[test]
fn a_creation_that_lost_a_race_is_followed_by_a_look_and_no_second_try() {
    let refused = |routing, code| {
        let mut lookup = Lookup::start(136, "a", Some(routing), Create);
        lookup.describe(address(&[], &[]));
        (lookup.answer(Exception::new(code)), lookup)
    };
    assert_eq!(refused(Anycast, ExceptionCode::SECURITY_EXCEPTION).0, "rejected");

    let (next, mut lookup) = refused(Anycast, ExceptionCode::QUEUE_EXISTS);
    assert_eq!(next, "look again");
    assert_eq!(lookup.describe(address(&[Anycast], &["a"])), "found");

    let (next, mut lookup) = refused(Multicast, ExceptionCode::ADDRESS_EXISTS);
    assert_eq!(next, "look again");
    assert_eq!(lookup.describe(address(&[], &[])), NO_TOPIC);
}
