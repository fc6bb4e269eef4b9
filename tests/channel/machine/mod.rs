//! The broker's connection and session machine.

mod sessions;
mod simulation;
mod socket;

use std::time::{Duration, Instant};

use artemis_core_codec::{
    ChannelId, Encode, Framer, Packet, PacketType, Version,
    channel::broker::{
        Connection, ConnectionSettings, ConsumerKey, Demand, FatalError, Refusal, Request,
        Responder, Returned,
    },
    message::MessageBuilder,
    packet::*,
    types::{ConsumerId, ExceptionCode, MessageId, Payload, RoutingType},
};
use proptest::{collection::vec, prelude::*, strategy::ValueTree, test_runner::TestRunner};

use crate::{SESSION, frame, recorded_frames, recording};

const CONSUMER: ConsumerKey = ConsumerKey { session: SESSION, id: ConsumerId(0) };

#[test]
fn any_order_of_requests_and_answers_keeps_the_rules() {
    let (mut runner, scripts) = (TestRunner::deterministic(), vec(any::<u8>(), 0..600));
    let delivered =
        (0..500).map(|_| simulation::run_script(&scripts.new_tree(&mut runner).unwrap().current()));
    assert!(delivered.sum::<usize>() > 1_000);
}

#[test]
fn javas_requests_get_the_kinds_of_reply_that_artemis_gave() {
    let replies = |frames: Vec<Packet>| {
        let kinds = frames.into_iter().map(|packet| packet.packet_type());
        Vec::from_iter(kinds.filter(|kind| kind.role().unwrap().is_response))
    };
    let artemis = recorded_frames("block.broker")
        .into_iter()
        .map(|frame| frame.decode(Version::LATEST).unwrap());
    let ours = replies(decode(&simulation::run_stream(&recording("block.client"))));
    assert!(ours.len() > 5);
    assert_eq!(ours, replies(artemis.collect()));
}

fn decode(mut bytes: &[u8]) -> Vec<Packet> {
    let mut framer = Framer::new();
    std::iter::from_fn(|| {
        Some(framer.split(&mut bytes).unwrap()?.decode(Version::LATEST).unwrap().detach())
    })
    .collect()
}

struct Machine(Connection<i64>);

impl Machine {
    fn open(more: impl FnOnce(CreateSession) -> CreateSession) -> Self {
        let mut machine = Self(Connection::new(ConnectionSettings::new(), Instant::now()));
        let request = more(CreateSession::new("name".into(), SESSION, Version::LATEST));
        let Some(Request::OpenSession { reply, .. }) = machine.feed_on(ChannelId::CONTROL, request)
        else {
            panic!()
        };
        machine.answer(reply, Ok(()));
        machine
    }

    fn transacted() -> Self {
        Self::open(|request| request.with_auto_commit_sends(false).with_auto_commit_acks(false))
    }

    fn feed_on(
        &mut self,
        channel: ChannelId,
        packet: impl Encode,
    ) -> Option<Request<'static, i64>> {
        let mut input = &*frame(channel, packet).as_bytes().to_vec().leak();
        self.0.poll_request(&mut input).unwrap().map(|(_, request)| request)
    }

    fn feed(&mut self, packet: impl Encode) -> Option<Request<'static, i64>> {
        self.feed_on(SESSION, packet)
    }

    fn written(&mut self) -> Vec<Packet> {
        let packets = decode(self.0.unwritten());
        self.0.handle_written(usize::MAX, Instant::now());
        packets
    }

    fn answer(&mut self, reply: Responder, outcome: Result<(), Refusal>) -> Vec<Packet> {
        self.0.answer(reply, outcome).unwrap();
        self.written()
    }

    fn consume(&mut self, credits: i32) {
        let Some(Request::CreateConsumer { reply, .. }) =
            self.feed(CreateConsumer::new(CONSUMER.id, "q".into()))
        else {
            panic!()
        };
        self.feed(StartSession::new());
        self.feed(FlowToken::new(CONSUMER.id, credits));
        assert_eq!(self.0.poll_ready(), None, "the client doesn't know its consumer yet");
        self.0.answer(reply, Ok(QueueInfo::new(true))).unwrap();
        assert_eq!(self.0.poll_ready(), Some(CONSUMER));
        self.written();
    }

    fn deliver(&mut self, id: i64, size: usize) -> bool {
        let Some(Demand::Message(slot)) = self.0.demand(CONSUMER) else { return false };
        let (builder, body) = (MessageBuilder::new(), vec![0; size]);
        let mut message = builder.bytes(&body);
        message.headers.message_id = MessageId(id);
        slot.deliver(message, 1, Some(id)).unwrap().is_none()
    }
}

fn send(address: Option<&str>) -> SendMessage {
    let mut message = MessageBuilder::new().bytes(b"body").detach();
    message.headers.address = address.map(Into::into);
    SendMessage::new(message)
}

fn code(packets: &[Packet]) -> ExceptionCode {
    let [Packet::Exception(exception)] = packets else { panic!("{packets:?}") };
    exception.code
}

fn full() -> Result<(), Refusal> {
    Err(Refusal::new(ExceptionCode::ADDRESS_FULL, "full"))
}

#[test]
fn a_message_without_an_address_goes_to_the_sessions_first() {
    let mut machine = Machine::open(|request| request);
    assert!(machine.feed(send(None)).is_none());
    assert_eq!(code(&machine.written()), ExceptionCode::ILLEGAL_STATE);
    for (given, expected) in [(Some("a"), "a"), (Some("b"), "b"), (None, "a")] {
        assert!(
            matches!(machine.feed(send(given)), Some(Request::Send { address, .. }) if address == expected)
        );
    }
    let mut machine = Machine::open(|request| request.with_default_address(Some("d".into())));
    assert!(
        matches!(machine.feed(send(None)), Some(Request::Send { address, .. }) if address == "d")
    );
}

#[test]
fn a_send_that_fails_unheard_ends_the_connection_or_fails_the_commit() {
    let unheard = || send(Some("q")).with_requires_response(false);
    let mut machine = Machine::open(|request| request);
    let Some(Request::Send { reply, transacted: false, .. }) = machine.feed(unheard()) else {
        panic!()
    };
    assert!(matches!(machine.0.answer(reply, full()), Err(FatalError::SendFailed(_))));

    let mut machine = Machine::transacted();
    let Some(Request::Send { reply, transacted: true, .. }) = machine.feed(unheard()) else {
        panic!()
    };
    assert!(machine.feed(Commit::new()).is_none(), "it waits for the send's outcome");
    assert_eq!(machine.answer(reply, full()), []);
    let Some(Request::Rollback { reply, .. }) = machine.feed(Commit::new()) else { panic!() };
    assert_eq!(code(&machine.answer(reply, Ok(()))), ExceptionCode::ADDRESS_FULL);
    assert!(matches!(machine.feed(Commit::new()), Some(Request::Commit { .. })));
}

#[test]
fn an_uploads_failure_waits_for_its_last_chunk() {
    let mut machine = Machine::open(|request| request);
    let (start, last) = (
        SendLarge::new(send(Some("q")).message.headers),
        SendChunk::new(Payload(&b"four"[..]), false),
    );
    let Some(Request::StartUpload { reply, .. }) = machine.feed(start.clone()) else { panic!() };
    assert_eq!(machine.answer(reply, full()), []);
    machine.feed(SendChunk::new(last.chunk, true).with_requires_response(false));
    assert!(matches!(machine.feed(last), Some(Request::AbortUpload)));
    assert_eq!(code(&machine.written()), ExceptionCode::ADDRESS_FULL);

    let Some(Request::StartUpload { reply, .. }) = machine.feed(start) else { panic!() };
    machine.answer(reply, Ok(()));
    let Some(Request::FinishUpload { headers, bytes, .. }) =
        machine.feed(last.with_message_body_size(4))
    else {
        panic!()
    };
    assert_eq!((headers.large_size(), bytes), (Ok(Some(4)), &b"four"[..]));
}

#[test]
fn only_what_the_client_has_seen_counts_as_delivered() {
    let flags = |returned: &[Returned<i64>]| {
        Vec::from_iter(returned.iter().map(|one| (one.message, one.delivered)))
    };
    let mut machine = Machine::transacted();
    machine.consume(-1);
    assert!((1..=3).all(|id| machine.deliver(id, 1)));
    assert!(machine.feed(Acknowledge::new(CONSUMER.id, MessageId(1))).is_none());
    let rollback = Rollback::new().with_consider_last_message_as_delivered(true);
    let Some(Request::Rollback { returned, reply }) = machine.feed(rollback) else { panic!() };
    assert_eq!(flags(&returned), [(1, true), (2, true), (3, false)]);
    assert!(!machine.deliver(1, 1), "a redelivery must not overtake the reply");
    machine.answer(reply, Ok(()));

    assert!(machine.0.poll_ready() == Some(CONSUMER) && machine.deliver(1, 1));
    let [(SESSION, returned)] = &machine.0.close()[..] else { panic!() };
    assert_eq!(flags(returned), [(1, true)]);
}

#[test]
fn deliveries_pause_for_credit_and_for_the_socket() {
    let mut machine = Machine::open(|request| request);
    machine.consume(1);
    assert!(machine.deliver(1, 300_000) && !machine.deliver(2, 1));
    machine.feed(FlowToken::new(CONSUMER.id, -1));
    assert!(machine.0.poll_ready().is_none() && !machine.deliver(2, 1));

    // Otherwise the client would hear that a queue with messages is empty.
    let Some(Request::Flush { reply, .. }) = machine.feed(ForceDelivery::new(CONSUMER.id, 7))
    else {
        panic!()
    };
    assert!(machine.deliver(2, 1) && !machine.deliver(3, 1));
    let [_, _, Packet::Deliver(marker)] = &machine.answer(reply, Ok(()))[..] else { panic!() };
    assert_eq!(marker.message.headers.forced_delivery_sequence(), Ok(Some(7)));

    assert!(machine.0.poll_ready() == Some(CONSUMER) && machine.deliver(3, 5 << 20));
    assert!(!machine.0.wants_input());
}

#[test]
fn a_large_body_goes_out_in_the_sessions_chunks() {
    let mut machine = Machine::open(|request| request.with_min_large_message_size(3));
    machine.consume(-1);
    let Some(Demand::Message(slot)) = machine.0.demand(CONSUMER) else { panic!() };
    slot.deliver_large(Default::default(), 4, 1, Some(1)).unwrap();
    while let Some(Demand::Chunk(slot)) = machine.0.demand(CONSUMER) {
        let offset = slot.offset() as usize;
        assert_eq!(slot.deliver(&b"body"[offset..]), Ok(offset == 3));
    }
    let chunk = |bytes: &'static str, continues| {
        DeliverChunk::new(Payload(bytes.into()), continues, CONSUMER.id).into()
    };
    assert_eq!(machine.written()[1..], [chunk("bod", true), chunk("y", false)]);
}

#[test]
fn every_request_for_a_queue_comes_in_one_form() {
    let mut machine = Machine::open(|request| request);
    let shared = CreateSharedQueueV2::new("t".into(), "s".into())
        .with_max_consumers(Some(2))
        .with_durable(false);
    for (packet, expected) in [
        (
            Packet::from(CreateQueue::new("jms.queue.q".into(), "q".into())),
            (Some(RoutingType::Anycast), -1, true, false),
        ),
        (CreateSharedQueue::new("t".into(), "s".into()).into(), (None, -1, true, true)),
        (shared.into(), (None, 2, false, true)),
    ] {
        let Some(Request::CreateQueue { queue, shared, .. }) = machine.feed(packet) else {
            panic!()
        };
        assert_eq!((queue.routing_type, queue.max_consumers, queue.durable, shared), expected);
    }
}

#[test]
fn a_consumer_that_fails_unheard_is_disconnected() {
    let mut machine = Machine::open(|request| request);
    let create = CreateConsumer::new(CONSUMER.id, "q".into()).with_requires_response(false);
    let Some(Request::CreateConsumer { reply, .. }) = machine.feed(create) else { panic!() };
    machine.0.answer(reply, Err(Refusal::illegal("no"))).unwrap();
    assert_eq!(machine.written(), [DisconnectConsumer::new(CONSUMER.id).into()]);
}

#[test]
fn a_closed_sessions_channel_is_free_and_silence_ends_the_connection() {
    let mut machine = Machine::open(|request| request);
    let again = || CreateSession::new("name".into(), SESSION, Version::LATEST);
    assert!(machine.feed_on(ChannelId::CONTROL, again()).is_none());
    assert_eq!(code(&machine.written()), ExceptionCode::ILLEGAL_STATE);
    let Some(Request::CloseSession { reply, .. }) = machine.feed(CloseSession::new()) else {
        panic!()
    };
    assert!(machine.feed(send(Some("q"))).is_none());
    assert_eq!(machine.answer(reply, Ok(()))[0].packet_type(), PacketType::NULL_RESPONSE);

    let xa = again().with_xa(true).with_auto_commit_sends(false).with_auto_commit_acks(false);
    assert!(machine.feed_on(ChannelId::CONTROL, xa).is_none());
    assert_eq!(code(&machine.written()), ExceptionCode::UNSUPPORTED_PACKET);
    assert!(machine.feed_on(ChannelId::CONTROL, again()).is_some());

    let deadline = machine.0.poll_timeout().unwrap();
    assert!(machine.0.handle_timeout(deadline - Duration::from_millis(1)).is_ok());
    assert!(matches!(machine.0.handle_timeout(deadline), Err(FatalError::Silent(_))));
}
