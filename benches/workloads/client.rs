//! The client's state machine with its default settings, and a stub for its broker.

use std::{hint::black_box, time::Instant};

use artemis_core_codec::{
    ChannelId, Encode, Framer, PacketType, SimpleString,
    channel::client::*,
    message::Message,
    packet::*,
    types::{ConsumerId, MessageId},
};

use crate::{CHANNEL, Suite, VERSION, ascii, messages::sample_message};

/// So many operations share one reading of the clock.
const BATCH: usize = 32;

pub fn add(suite: &mut Suite) {
    suite.add("client_send", BATCH, || send(SessionSettings::new(), 1));
    suite.add("client_receive", BATCH, receive);
    suite.add("floor_client_send", 1, || bare_send(false));
    suite.add("floor_client_send_checked", 1, || bare_send(true));
    suite.add("floor_client_receive", BATCH, bare_receive);
    let recovering = || SessionSettings::new().with_recovery(Recovery::All);
    suite.add("scaling_client_send_recovering", BATCH, || send(recovering(), 1));
    for sessions in [100, 10_000] {
        let name = format!("scaling_client_send_sessions_{sessions}");
        suite.add(&name, BATCH, || send(SessionSettings::new(), sessions));
    }
}

struct Stub {
    client: Client,
    framer: Framer,
    replies: Vec<u8>,
    acceptance: Acceptance,
}

/// The reply to a send. As on Java's side, it is encoded once and given each send's id.
struct Acceptance([u8; 21]);

impl Acceptance {
    fn new() -> Self {
        let mut frame = [0; 21];
        NullResponse::new().encode(CHANNEL, VERSION, &mut &mut frame[..]).unwrap();
        Self(frame)
    }

    #[inline]
    fn append(&self, send: &[u8], out: &mut Vec<u8>) {
        let (mut reply, trailer) = (self.0, send.last_chunk::<12>().unwrap());
        reply[5..13].copy_from_slice(&send[5..13]);
        reply[13..].copy_from_slice(&trailer[..8]);
        out.extend_from_slice(&reply);
    }
}

impl Stub {
    fn open(settings: SessionSettings, count: usize) -> (Self, Vec<Session>) {
        let now = Instant::now();
        let mut client = Client::new(ClientSettings::new().with_ttl(None), now);
        let sessions = (0..count).map(|_| client.open_session(settings.clone(), now).unwrap());
        let sessions = sessions.collect();
        let mut stub = Self {
            client,
            framer: Framer::new(),
            replies: Vec::new(),
            acceptance: Acceptance::new(),
        };
        stub.answer(now);
        while stub.client.poll_event().is_some() {}
        (stub, sessions)
    }

    /// Takes the output and answers it, until there is no more.
    #[inline]
    fn answer(&mut self, now: Instant) {
        while !self.client.output().is_empty() {
            let mut output = black_box(self.client.output());
            while let Some(frame) = self.framer.split(&mut output).unwrap() {
                let (channel, out) = (frame.channel(), &mut self.replies);
                match frame.packet_type() {
                    PacketType::SESS_SEND => self.acceptance.append(frame.as_bytes(), out),
                    PacketType::SESS_ACKNOWLEDGE | PacketType::SESS_FLOWTOKEN => {}
                    _ => answer_rare(frame.decode(VERSION).unwrap().detach(), channel, out),
                }
            }
            self.client.handle_written(self.client.output().len());
            if !self.replies.is_empty() {
                self.client.handle_input(black_box(&self.replies), now);
                self.replies.clear();
            }
        }
    }
}

fn answer_rare(request: artemis_core_codec::Packet, channel: ChannelId, out: &mut Vec<u8>) {
    use artemis_core_codec::Packet;
    let reply: Packet = match request {
        Packet::Connect(_) => ConnectResponse::new(true).into(),
        Packet::CreateSession(_) => CreateSessionResponse::new(VERSION).into(),
        Packet::CreateConsumer(_) => QueueInfo::new(true).into(),
        Packet::CreditRequest(it) => CreditGrant::new(it.credits, it.address).into(),
        Packet::BindingQuery(it) => {
            AddressInfo::new(true).with_queue_names([it.address].into_iter().collect()).into()
        }
        Packet::AddUniqueMetadata(_) => NullResponse::new().into(),
        _ => return,
    };
    reply.encode(channel, VERSION, out).unwrap();
}

/// With several sessions, each batch goes through the next.
fn send(settings: SessionSettings, sessions: usize) -> impl FnMut() {
    let (mut stub, sessions) = Stub::open(settings, sessions);
    let settings = ProducerSettings::new().with_address(Some(ascii(24).as_str().into()));
    let producers =
        sessions.iter().map(|&it| stub.client.create_producer(it, settings.clone()).unwrap());
    let mut producers = producers.collect::<Vec<_>>().into_iter().cycle();
    stub.answer(Instant::now());
    let message: Message = sample_message();
    move || {
        let (now, producer, mut settled) = (Instant::now(), producers.next().unwrap(), 0);
        for _ in 0..BATCH {
            stub.client.send(producer, black_box(&message), now).unwrap();
            stub.answer(now);
            while let Some(event) = stub.client.poll_event() {
                settled += usize::from(matches!(event, Event::Settled { result: Ok(()), .. }));
            }
        }
        stub.client.handle_timeout(now);
        assert_eq!(settled, BATCH);
    }
}

/// A batch of frames.
fn deliveries(consumer: ConsumerId) -> Vec<u8> {
    let (mut delivery, mut frames) = (Deliver::new(sample_message(), consumer), Vec::new());
    for id in 0..BATCH {
        delivery.message.headers.message_id = MessageId(id as i64);
        delivery.encode(CHANNEL, VERSION, &mut frames).unwrap();
    }
    frames
}

fn receive() -> impl FnMut() {
    let (mut stub, sessions) = Stub::open(SessionSettings::new(), 1);
    let settings = ConsumerSettings::new().with_ack_mode(AckMode::FireAndForget);
    let queue = SimpleString::from("orders");
    let consumer =
        stub.client.create_consumer(sessions[0], queue, settings, Instant::now()).unwrap();
    stub.answer(Instant::now());
    let input = deliveries(consumer.id());
    move || {
        let (now, mut taken) = (Instant::now(), 0);
        stub.client.handle_input(black_box(&input), now);
        while let Some(event) = stub.client.poll_event() {
            if let Event::Message(_, Deliver { message, .. }) = &event {
                black_box(message.headers.properties.get("property5").unwrap().unwrap());
                stub.client.acknowledge(consumer, message.headers.message_id, now).unwrap();
                taken += 1;
            }
        }
        stub.answer(now);
        stub.client.handle_timeout(now);
        assert_eq!(taken, BATCH);
    }
}

/// The floor for `client_send`: its encoding and decoding, with no client. A client also has to
/// look through the properties, which is `checked`.
fn bare_send(checked: bool) -> impl FnMut() {
    let (message, acceptance) = (sample_message(), Acceptance::new());
    let (mut output, mut input, mut framer) = (Vec::new(), Vec::new(), Framer::new());
    move || {
        let (message, version) = (black_box(&message).borrowed(), black_box(VERSION));
        if checked {
            black_box(message.headers.routing_type().unwrap());
        }
        output.clear();
        SendMessage::new(message).encode(CHANNEL, version, &mut output).unwrap();
        input.clear();
        acceptance.append(black_box(&output), &mut input);
        let reply = framer.split(&mut black_box(&input[..])).unwrap().unwrap();
        black_box(reply.decode_as::<NullResponse<_>>(version).unwrap().correlation_id);
    }
}

/// The floor for `client_receive`, with no client, and a copy that is not the caller's to keep.
fn bare_receive() -> impl FnMut() {
    let input = deliveries(ConsumerId(0));
    let (mut output, mut copy, mut framer) = (Vec::new(), Vec::new(), Framer::new());
    move || {
        let (mut unread, version) = (black_box(&input[..]), black_box(VERSION));
        output.clear();
        while let Some(frame) = framer.split(&mut unread).unwrap() {
            copy.clear();
            copy.extend_from_slice(frame.as_bytes());
            black_box(&copy);
            let delivery: Deliver<_> = frame.decode_as(version).unwrap();
            let headers = delivery.message.headers;
            black_box(headers.properties.get("property5").unwrap().unwrap());
            let acknowledgement = Acknowledge::new(delivery.consumer_id, headers.message_id);
            acknowledgement.encode(CHANNEL, version, &mut output).unwrap();
        }
        black_box(&output);
    }
}
