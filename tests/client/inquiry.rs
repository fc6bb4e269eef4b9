//! Asking the broker, after a cut, whether it would still know a second copy.

use artemis_core_codec::message::keys;

use crate::script::*;

struct Outage {
    script: Script,
    producer: Producer,
    stored: Vec<SendMessage>,
    unanswered: Vec<(RequestId, SendMessage)>,
}

/// Has a message stored for each of `stored`, and is cut with one under way to each of `unanswered`.
fn outage(stored: &[&str], unanswered: &[&str]) -> Outage {
    let mut script = Script::open(136, unmetered().with_recovery(Recovery::Durable));
    let producer = script.producer(anonymous().with_mode(SendMode::Pipeline));
    let stored = stored.iter().map(|address| {
        let (_, sent) = send(&mut script, producer, address);
        script.accept(sent.correlation_id);
        sent
    });
    let stored = stored.collect();
    let unanswered = unanswered.iter().map(|it| send(&mut script, producer, it)).collect();
    script.events();
    script.cut("node");
    script.agree();
    Outage { script, producer, stored, unanswered }
}

fn send(script: &mut Script, producer: Producer, address: &str) -> (RequestId, SendMessage) {
    let message = MessageBuilder::new().address(address).text("tea").detach();
    (script.client.send(producer, &message, script.now).unwrap(), script.sends().remove(0))
}

fn resent(script: &mut Script) -> Vec<Message> {
    script.sends().into_iter().map(|send| send.message).collect()
}

#[test]
fn it_asks_about_the_last_stored_id_of_each_address_with_a_backlog() {
    let Outage { mut script, producer, stored, unanswered } =
        outage(&["a", "b", "a", "idle"], &["a", "b", "a", "new"]);
    assert_eq!(script.readiness(producer), Readiness::Busy);
    let asked = script.answer_inquiry(|_| true);
    assert_eq!(asked.len(), 2);
    for (stand_in, SendMessage { message, .. }) in asked.iter().zip(&stored[1..]) {
        assert_eq!(stand_in.headers.address, message.headers.address);
        assert_eq!(stand_in.headers.properties, message.headers.properties);
        assert!(stand_in.body.is_empty() && !stand_in.headers.durable);
    }
    assert_eq!(resent(&mut script), Vec::from_iter(unanswered.into_iter().map(|it| it.1.message)));
}

#[test]
fn only_the_messages_for_a_forgotten_address_are_in_doubt() {
    let Outage { mut script, producer, unanswered, .. } = outage(&["a", "b"], &["a", "b", "a"]);
    script.answer_inquiry(|address| address.to_string_lossy() == "b");
    let doubted = [0, 2].map(|place| (unanswered[place].0, Err(in_doubt(Error::Forgotten))));
    assert_eq!(script.settled(), doubted);
    let [again] = &script.sends()[..] else { panic!() };
    assert_eq!(again.message, unanswered[1].1.message);
    script.accept(again.correlation_id);
    assert_eq!(script.settled(), [(unanswered[1].0, Ok(()))]);
    assert_eq!(script.readiness(producer), Readiness::Ready);
}

#[test]
fn nothing_is_asked_without_a_backlog_or_without_a_stored_id() {
    let mut script = outage(&["a"], &[]).script;
    assert_eq!(script.types(), [PacketType::SESS_START, PacketType::CREATE_PRODUCER]);
    let mut script = outage(&["a"], &["b"]).script;
    assert_eq!(script.types().pop(), Some(PacketType::SESS_SEND));
}

#[test]
fn an_id_of_the_applications_is_no_witness() {
    let mut script = Script::open(136, unmetered().with_recovery(Recovery::Durable));
    let producer = script.producer(anonymous());
    let mut builder = MessageBuilder::new();
    let own = builder.address("a").property(keys::DUPLICATE_ID, "mine").text("tea");
    script.client.send(producer, &own, script.now).unwrap();
    script.agree();
    let (_, unanswered) = send(&mut script, producer, "a");
    script.cut("node");
    script.agree();
    assert_eq!(resent(&mut script), [unanswered.message]);
}

#[test]
fn a_broker_that_refuses_xa_gets_no_stand_in_and_is_taken_to_remember() {
    let refusal = || Exception::new(ExceptionCode::UNSUPPORTED_PACKET);
    let starts = [None, Some(Packet::from(refusal())), Some(XaResponse::new(true, -3).into())];
    for start in starts {
        let Outage { mut script, unanswered, .. } = outage(&["a"], &["a"]);
        let channel = script.inquiry_channel();
        if let Some(reply) = start {
            script.created();
            assert_eq!(script.types().pop(), Some(PacketType::SESS_XA_START));
            script.feed(channel, reply);
            assert_eq!(script.types(), [PacketType::SESS_CLOSE]);
            script.feed(channel, NullResponse::new());
        } else {
            script.feed(ChannelId::CONTROL, refusal());
        }
        assert_eq!(resent(&mut script), [unanswered[0].1.message.clone()]);
    }
}

#[test]
fn an_inquiry_that_is_cut_or_unanswered_is_made_again() {
    for times_out in [false, true] {
        let Outage { mut script, unanswered, .. } = outage(&["a"], &["a"]);
        script.inquiry_channel();
        script.created();
        script.events();
        if times_out {
            (0..31).for_each(|_| script.pass(SECOND));
            assert!(matches!(
                script.events()[..],
                [Event::Interrupted(ConnectionError::NoReply { .. })]
            ));
        }
        script.cut("node");
        script.agree();
        script.answer_inquiry(|_| false);
        assert_eq!(script.settled(), [(unanswered[0].0, Err(in_doubt(Error::Forgotten)))]);
    }
}

#[test]
fn another_nodes_ids_are_never_asked_about() {
    let Outage { mut script, producer, .. } = outage(&["a"], &[]);
    script.cut("another");
    script.agree();
    let (_, unanswered) = send(&mut script, producer, "a");
    script.cut("another");
    script.agree();
    assert_eq!(resent(&mut script), [unanswered.message]);
}

#[test]
fn a_witness_is_not_replaced_by_an_id_that_was_stored_after_the_cut() {
    let Outage { mut script, stored, .. } = outage(&["a"], &["a"; 6]);
    script.answer_inquiry(|_| true);
    let resent = script.sends();
    resent[..5].iter().for_each(|send| script.accept(send.correlation_id));
    script.cut("node");
    script.agree();
    let [asked] = &script.answer_inquiry(|_| true)[..] else { panic!() };
    assert_eq!(asked.headers.properties, stored[0].message.headers.properties);
}
