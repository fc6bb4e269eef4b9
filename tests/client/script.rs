//! A client, with the test playing its broker.

pub use std::time::{Duration, Instant};

pub use artemis_core_codec::{
    ChannelId, Encode, Framer, JavaString, Packet, PacketType, SimpleString, Version,
    channel::client::*,
    credit::{AcquireError, CreditSettings, Window},
    large::Splitter,
    message::{Message, MessageBuilder},
    packet::*,
    types::{ConsumerId, CorrelationId, ExceptionCode, Handshake, MessageId, RoutingType, Xid},
};

pub const CHANNEL: ChannelId = ChannelId::FIRST_SESSION;
pub const SECOND: Duration = Duration::from_secs(1);
pub const LOST: Error = Error::Connection(ConnectionError::Lost);

pub struct Script {
    pub client: Client,
    pub session: Session,
    pub now: Instant,
    /// From 137 on, the broker says it in the handshake, as Artemis 2.57 does.
    pub version: Version,
}

/// With this, sends need no credit.
pub fn unmetered() -> SessionSettings {
    SessionSettings::new().with_credits(CreditSettings::new().with_window(Window::OFF))
}

/// With this, sends don't wait for their address to be looked up.
pub fn to(address: &str) -> ProducerSettings {
    anonymous().with_address(Some(address.into()))
}

pub fn anonymous() -> ProducerSettings {
    ProducerSettings::new().with_if_no_queue(IfNoQueue::Send)
}

pub fn in_doubt(cause: impl Into<Error>) -> Error {
    Error::InDoubt(Box::new(cause.into()))
}

pub fn message(durable: bool) -> Message {
    MessageBuilder::new().durable(durable).bytes(&[7; 100]).detach()
}

pub fn delivery(consumer: Consumer, id: i64) -> Deliver {
    let mut delivery = Deliver::new(message(false), consumer.id());
    delivery.message.headers.message_id = MessageId(id);
    delivery
}

pub fn xid() -> Xid {
    Xid { format_id: 1, branch_qualifier: "b".into(), global_transaction_id: "g".into() }
}

pub fn types_of(packets: &[Packet]) -> Vec<PacketType> {
    packets.iter().map(Packet::packet_type).collect()
}

pub fn code_of<T: std::fmt::Debug>(result: &Result<T, Error>) -> ExceptionCode {
    match result {
        Err(Error::Rejected(rejection)) => rejection.code,
        other => panic!("not a rejection: {other:?}"),
    }
}

impl Script {
    /// Before the broker has said anything.
    pub fn start(version: i32, client: ClientSettings, session: SessionSettings) -> Self {
        let now = Instant::now();
        let mut client = Client::new(client, now);
        let session = client.open_session(session, now).unwrap();
        Self { client, session, now, version: Version(version) }
    }

    pub fn open(version: i32, session: SessionSettings) -> Self {
        Self::open_with(version, ClientSettings::new(), session)
    }

    pub fn open_with(version: i32, client: ClientSettings, session: SessionSettings) -> Self {
        let mut script = Self::start(version, client, session);
        script.greet();
        script.announce("node");
        script.created();
        if script.types().contains(&PacketType::SESS_UNIQUE_ADD_METADATA) {
            script.reply(NullResponse::new());
        }
        assert_eq!(script.events(), [Event::SessionOpened(script.session)]);
        script.written();
        script
    }

    pub fn greet(&mut self) {
        let modern = self.version > Version::LATEST;
        let handshake = if modern { Handshake::new(self.version) } else { Handshake::default() };
        self.feed(ChannelId::CONTROL, ConnectResponse::new(true).with_handshake(handshake));
    }

    /// Tells the client which node it has reached.
    pub fn announce(&mut self, node: &str) {
        let news = NodeInfo::new(JavaString::from(node), self.version).with_last(true);
        self.feed(ChannelId::PING, news.for_version(self.version));
    }

    pub fn created(&mut self) {
        self.feed(ChannelId::CONTROL, CreateSessionResponse::new(self.version));
    }

    pub fn encode(&self, channel: ChannelId, packet: impl Encode) -> Vec<u8> {
        let mut bytes = Vec::new();
        packet.encode(channel, self.version, &mut bytes).unwrap();
        bytes
    }

    pub fn feed(&mut self, channel: ChannelId, packet: impl Encode) {
        self.client.handle_input(&self.encode(channel, packet), self.now);
    }

    pub fn reply(&mut self, packet: impl Encode) {
        self.feed(CHANNEL, packet);
    }

    pub fn accept(&mut self, id: CorrelationId) {
        self.reply(NullResponse::new().with_correlation_id(Some(id)));
    }

    pub fn reject(&mut self, id: CorrelationId) {
        self.reply(Exception::new(ExceptionCode::ADDRESS_FULL).with_correlation_id(Some(id)));
    }

    pub fn grant(&mut self, address: &str, credits: i32) {
        self.reply(CreditGrant::new(credits, SimpleString::from(address)));
    }

    /// Takes the client's output.
    pub fn written(&mut self) -> Vec<Packet> {
        let (mut framer, mut output, mut packets) = (Framer::new(), self.client.output(), vec![]);
        while let Some(frame) = framer.split(&mut output).unwrap() {
            packets.push(frame.decode(self.version).unwrap().detach());
        }
        assert!(output.is_empty());
        self.client.handle_written(self.client.output().len());
        packets
    }

    pub fn types(&mut self) -> Vec<PacketType> {
        types_of(&self.written())
    }

    pub fn sends(&mut self) -> Vec<SendMessage> {
        let send = |packet| if let Packet::SendMessage(send) = packet { Some(send) } else { None };
        self.written().into_iter().filter_map(send).collect()
    }

    pub fn events(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.client.poll_event()).collect()
    }

    pub fn settled(&mut self) -> Vec<(RequestId, Result<(), Error>)> {
        let outcome = |event| match event {
            Event::Settled { id, result, .. } => Some((id, result)),
            _ => None,
        };
        self.events().into_iter().filter_map(outcome).collect()
    }

    pub fn replies(&mut self) -> Vec<(RequestId, Result<Reply, Error>)> {
        let outcome = |event| match event {
            Event::Replied { id, result } => Some((id, result)),
            _ => None,
        };
        self.events().into_iter().filter_map(outcome).collect()
    }

    /// Says yes to every request in the output, none of which may need a longer answer.
    pub fn agree(&mut self) -> Vec<Packet> {
        let packets = self.written();
        for packet in &packets {
            match (packet, packet.expected_reply()) {
                (Packet::SendMessage(it), Some(_)) => self.accept(it.correlation_id),
                (
                    Packet::SendChunk(SendChunk { correlation_id: Some(id), .. })
                    | Packet::Commit(Commit { correlation_id: Some(id), .. }),
                    _,
                ) => self.accept(*id),
                (_, Some(PacketType::NULL_RESPONSE)) => self.reply(NullResponse::new()),
                (_, Some(PacketType::SESS_XA_RESP)) => self.reply(XaResponse::new(false, 0)),
                (_, Some(PacketType::SESS_QUEUEQUERY_RESP_V3)) => self.reply(QueueInfo::new(true)),
                (_, reply) => assert_eq!(reply, None),
            }
        }
        packets
    }

    pub fn pass(&mut self, time: Duration) {
        self.now += time;
        self.client.handle_timeout(self.now);
    }

    pub fn producer(&mut self, settings: ProducerSettings) -> Producer {
        self.client.create_producer(self.session, settings).unwrap()
    }

    pub fn readiness(&self, producer: Producer) -> Readiness {
        self.client.readiness(producer).unwrap()
    }

    pub fn send(&mut self, producer: Producer) -> RequestId {
        self.client.send(producer, &message(false), self.now).unwrap()
    }

    pub fn upload(&mut self, producer: Producer) -> RequestId {
        self.client.start_upload(producer, &message(true).headers, self.now).unwrap()
    }

    pub fn chunk(&mut self, producer: Producer, last: bool) {
        let mut splitter = Splitter::default();
        let chunk = splitter.next_chunk(&mut &[7; 1000][..], last).unwrap();
        self.client.send_chunk(producer, chunk, self.now).unwrap();
    }

    pub fn call(&mut self, request: impl Into<Packet>) -> RequestId {
        self.client.call(self.session, request, self.now).unwrap()
    }

    /// An open consumer, whose first flow token is still in the output.
    pub fn consumer(&mut self, settings: ConsumerSettings) -> Consumer {
        let consumer =
            self.client.create_consumer(self.session, "q".into(), settings, self.now).unwrap();
        self.agree();
        assert_eq!(self.events(), [Event::ConsumerOpened(consumer)]);
        consumer
    }

    /// A consumer that has handed out the messages with the ids from 0 to `count - 1`.
    pub fn holder(&mut self, ack_mode: AckMode, count: i64) -> Consumer {
        let consumer = self.consumer(ConsumerSettings::new().with_ack_mode(ack_mode));
        (0..count).for_each(|id| self.reply(delivery(consumer, id)));
        assert_eq!(self.events().len(), count as usize);
        self.written();
        consumer
    }

    pub fn acknowledge(&mut self, consumer: Consumer, id: i64) -> Result<RequestId, Error> {
        self.client.acknowledge(consumer, MessageId(id), self.now)
    }

    /// Loses the connection, and creates the session on one to `node`. Its claim is in the output.
    pub fn cut(&mut self, node: &str) {
        self.client.handle_disconnect(self.now);
        assert!(self.client.output().is_empty());
        self.client.reconnect(self.now).unwrap();
        self.greet();
        self.announce(node);
        self.written();
        self.created();
    }

    /// Answers the inquiry whose session is asked for in the output, with whether each address's ids
    /// are `known`. Gives the messages that it asked about.
    pub fn answer_inquiry(&mut self, known: impl Fn(&SimpleString) -> bool) -> Vec<Message> {
        let (channel, mut asked) = (self.inquiry_channel(), Vec::<Message>::new());
        self.created();
        loop {
            for packet in self.written() {
                match packet {
                    Packet::CreateProducer(_) => {}
                    Packet::SendMessage(send) => asked.push(send.message),
                    Packet::XaEnd(_)
                        if known(asked.last().unwrap().headers.address.as_ref().unwrap()) =>
                    {
                        self.feed(channel, XaResponse::new(true, -6))
                    }
                    Packet::XaStart(_) | Packet::XaEnd(_) | Packet::XaRollback(_) => {
                        self.feed(channel, XaResponse::new(false, 0))
                    }
                    Packet::CloseSession(_) => {
                        self.feed(channel, NullResponse::new());
                        return asked;
                    }
                    other => panic!("{other:?}"),
                }
            }
            assert!(!self.client.output().is_empty(), "the inquiry has stopped");
        }
    }

    /// Takes the output, which must end with the request for an inquiry's session.
    pub fn inquiry_channel(&mut self) -> ChannelId {
        match self.written().pop() {
            Some(Packet::CreateSession(it)) if it.xa && !it.auto_commit_sends => it.session_channel,
            other => panic!("no inquiry: {other:?}"),
        }
    }

    pub fn failure(&mut self) -> ConnectionError {
        match self.events().pop() {
            Some(Event::Failed(error)) => error,
            other => panic!("not a failure: {other:?}"),
        }
    }
}
