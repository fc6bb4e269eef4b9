//! A client, with the test playing its broker.

pub use std::time::{Duration, Instant};

pub use artemis_core_codec::{
    ChannelId, Encode, Framer, Packet, PacketType, SimpleString, Version,
    channel::client::*,
    credit::{AcquireError, CreditSettings, Window},
    large::Splitter,
    message::{Message, MessageBuilder},
    packet::*,
    types::{ConsumerId, CorrelationId, ExceptionCode, Handshake, MessageId, ProducerId},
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

pub fn to(address: &str) -> ProducerSettings {
    ProducerSettings::new().with_address(Some(address.into()))
}

pub fn message(durable: bool) -> Message {
    MessageBuilder::new().durable(durable).bytes(&[7; 100]).detach()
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
        self.written().iter().map(Packet::packet_type).collect()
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
    pub fn consumer(&mut self, window: u32) -> Consumer {
        let settings = ConsumerSettings::new().with_window(window);
        let consumer =
            self.client.create_consumer(self.session, "q".into(), settings, self.now).unwrap();
        self.written();
        self.reply(QueueQueryResponseV3::new(true));
        assert_eq!(self.events(), [Event::ConsumerOpened(consumer)]);
        consumer
    }

    #[allow(dead_code)]
    /// Loses the connection, and greets the client on the next.
    pub fn cut(&mut self) {
        self.client.handle_disconnect(self.now);
        assert_eq!(self.events().pop(), Some(Event::Interrupted(ConnectionError::Lost)));
        assert!(self.client.output().is_empty());
        self.client.reconnect(self.now).unwrap();
        self.written();
        self.greet();
    }

    pub fn failure(&mut self) -> ConnectionError {
        match self.events().pop() {
            Some(Event::Failed(error)) => error,
            other => panic!("not a failure: {other:?}"),
        }
    }
}
