//! A client and a broker that both act at random around one [`Connection`]. The fuzzer drives it too.
//!
//! Whatever they do, replies come once and in order, confirmations count as Artemis's do, and each
//! delivered handle comes back exactly once.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Instant,
};

use artemis_core_codec::{
    ChannelId, Encode, Frame, Framer, Packet, PacketType, Version,
    channel::broker::{
        Connection, ConnectionSettings, ConsumerKey, Demand, FatalError, Refusal, ReplyTo, Request,
        Responder, Returned,
    },
    message::MessageBuilder,
    packet::*,
    types::{ConsumerId, CorrelationId, MessageId, Payload},
};

const SESSION: ChannelId = ChannelId::FIRST_SESSION;

enum Open {
    Plain(Responder),
    Queue(Responder<QueueInfo>),
    Address(Responder<AddressInfo>),
}

/// Takes any request, and answers when and how it is told to.
struct Broker {
    connection: Connection<i64>,
    unread: Vec<u8>,
    open: Vec<Open>,
    lent: BTreeSet<i64>,
    next_handle: i64,
}

impl Broker {
    fn new() -> Self {
        let connection =
            Connection::new(ConnectionSettings::new().with_max_consumers(2), Instant::now());
        Self {
            connection,
            unread: Vec::new(),
            open: Vec::new(),
            lent: BTreeSet::new(),
            next_handle: 0,
        }
    }

    fn take_back(&mut self, handles: impl IntoIterator<Item = i64>) {
        handles
            .into_iter()
            .for_each(|handle| assert!(self.lent.remove(&handle), "{handle} came back twice"));
    }

    fn take_returned(&mut self, returned: Vec<Returned<i64>>) {
        self.take_back(returned.into_iter().map(|one| one.message));
    }

    fn read(&mut self) -> Result<(), FatalError> {
        use Request::*;
        let unread = std::mem::take(&mut self.unread);
        let mut input = &unread[..];
        while let Some((_, request)) = self.connection.poll_request(&mut input)? {
            let open = match request {
                Credit { .. } | AbortUpload => continue,
                Expire { message } => {
                    self.take_back([message]);
                    continue;
                }
                Acknowledge { messages, reply } | Commit { acknowledged: messages, reply } => {
                    self.take_back(messages);
                    Open::Plain(reply)
                }
                CloseSession { returned, reply }
                | CloseConsumer { returned, reply, .. }
                | Rollback { returned, reply } => {
                    self.take_returned(returned);
                    Open::Plain(reply)
                }
                QueueQuery { reply, .. } | CreateConsumer { reply, .. } => Open::Queue(reply),
                AddressQuery { reply, .. } => Open::Address(reply),
                Login { reply, .. }
                | OpenSession { reply, .. }
                | Metadata { reply, .. }
                | CreateAddress { reply, .. }
                | CreateQueue { reply, .. }
                | DeleteQueue { reply, .. }
                | Send { reply, .. }
                | StartUpload { reply, .. }
                | ContinueUpload { reply, .. }
                | FinishUpload { reply, .. }
                | Flush { reply, .. } => Open::Plain(reply),
            };
            self.open.push(open);
        }
        self.unread = input.to_vec();
        Ok(())
    }

    fn answer(&mut self, which: usize, refuse: bool) -> Result<(), FatalError> {
        let outcome = if refuse { Err(Refusal::illegal("no")) } else { Ok(()) };
        match (!self.open.is_empty()).then(|| self.open.remove(which % self.open.len())) {
            Some(Open::Plain(reply)) => self.connection.answer(reply, outcome),
            Some(Open::Queue(reply)) => {
                self.connection.answer(reply, outcome.map(|()| QueueInfo::new(true)))
            }
            Some(Open::Address(reply)) => {
                self.connection.answer(reply, outcome.map(|()| AddressInfo::new(true)))
            }
            None => Ok(()),
        }
    }

    fn deliver(&mut self, consumer: ConsumerKey, large: bool) {
        let (builder, handle) = (MessageBuilder::new(), self.next_handle);
        let mut message = builder.bytes(b"body");
        message.headers.message_id = MessageId(handle);
        let done = match self.connection.demand(consumer) {
            None => return,
            Some(Demand::Chunk(slot)) => return slot.deliver(b"chunk").map(drop).unwrap(),
            Some(Demand::Message(slot)) if large => {
                slot.deliver_large(message.headers, 8, 1, Some(handle))
            }
            Some(Demand::Message(slot)) => slot.deliver(message, 1, Some(handle)),
        };
        self.lent.insert(handle);
        self.next_handle += 1;
        self.take_back(done.unwrap());
    }

    /// Answers all that has come.
    fn catch_up(&mut self) -> Result<(), FatalError> {
        loop {
            self.read()?;
            if self.open.is_empty() {
                return Ok(());
            }
            self.answer(0, false)?;
            while let Some(consumer) = self.connection.poll_ready() {
                self.deliver(consumer, false);
            }
        }
    }

    fn close(mut self) {
        self.connection.close().into_iter().for_each(|(_, returned)| self.take_returned(returned));
        assert!(self.lent.is_empty(), "{:?} never came back", self.lent);
    }
}

/// Feeds the connection any bytes at all.
pub fn run_stream(stream: &[u8]) -> Vec<u8> {
    let mut broker = Broker::new();
    broker.unread = stream.to_vec();
    let _ = broker.catch_up();
    let written = broker.connection.unwritten().to_vec();
    broker.close();
    written
}

/// Checks what the broker writes against the requests so far.
struct Client {
    version: Version,
    /// The requests that have been neither confirmed nor refused, with any reply that is still due.
    unanswered: VecDeque<Option<(ReplyTo, PacketType)>>,
    numbered: i32,
    delivered: Vec<(ConsumerId, MessageId)>,
}

impl Client {
    fn request(&mut self, kind: u8, detail: u8, number: i64) -> Packet {
        let (consumer, flag) = (ConsumerId((detail % 3).into()), detail & 4 == 0);
        let message = MessageBuilder::new().address("q").bytes(b"body").detach();
        let (owner, id) = self
            .delivered
            .iter()
            .rev()
            .nth(usize::from(detail >> 5))
            .copied()
            .unwrap_or((consumer, MessageId(-1)));
        match kind {
            0 | 1 => SendMessage::new(message)
                .with_requires_response(flag)
                .with_correlation_id(CorrelationId(number))
                .into(),
            2 => SendLarge::new(message.headers).into(),
            3 => SendChunk::new(Payload("chunk".into()), detail & 8 == 0)
                .with_requires_response(flag)
                .into(),
            4 | 5 => CreateConsumer::new(consumer, "q".into())
                .with_requires_response(flag)
                .with_browse_only(detail > 240)
                .into(),
            6 => CloseConsumer::new(consumer).into(),
            7 | 8 => FlowToken::new(consumer, [-1, 0, 1, 500][usize::from(detail >> 6)]).into(),
            9 => Acknowledge::new(owner, id).with_requires_response(flag).into(),
            10 => IndividualAcknowledge::new(owner, id).with_requires_response(flag).into(),
            11 => Expire::new(owner, id).into(),
            12 => ForceDelivery::new(consumer, number).into(),
            13 => Commit::new().with_correlation_id(Some(CorrelationId(number))).into(),
            14 => Rollback::new().with_consider_last_message_as_delivered(flag).into(),
            15 if detail < 40 => StopSession::new().into(),
            15 | 16 => StartSession::new().into(),
            17 => QueueQuery::new("q".into()).into(),
            18 => BindingQuery::new("q".into()).into(),
            _ => XaSuspend::new().into(),
        }
    }

    fn receive(&mut self, mut bytes: &[u8]) {
        let mut framer = Framer::new();
        while let Some(frame) = framer.split(&mut bytes).unwrap() {
            match frame.decode(self.version).unwrap().into_newest() {
                Packet::Deliver(one) if one.delivery_count > 0 => {
                    self.delivered.push((one.consumer_id, one.message.headers.message_id))
                }
                Packet::DeliverLarge(start) => {
                    self.delivered.push((start.consumer_id, start.headers.message_id))
                }
                Packet::PacketsConfirmed(confirmed) => {
                    // The window is one byte, so every request that is numbered is confirmed at once.
                    assert_eq!(
                        self.unanswered.pop_front(),
                        Some(None),
                        "confirmed before its reply"
                    );
                    assert_eq!(confirmed.command_id, self.numbered);
                    self.numbered += 1;
                }
                Packet::Exception(exception) => {
                    let (to, _) = self.unanswered.pop_front().flatten().expect("nobody waits");
                    assert_eq!(
                        exception.correlation_id,
                        to.failure(exception.code, "").correlation_id
                    );
                }
                reply if reply.packet_type().role().unwrap().is_response => {
                    let (to, expected) =
                        self.unanswered.front_mut().and_then(Option::take).expect("nobody waits");
                    assert_eq!(reply.packet_type(), expected);
                    if let Packet::NullResponse(success) = reply {
                        assert_eq!(success.correlation_id, to.success().correlation_id);
                    }
                }
                _ => {}
            }
        }
    }
}

/// Each pair of bytes is one step of either end. Returns how many messages were delivered.
pub fn run_script(script: &[u8]) -> usize {
    let Some((&[version, mode], steps)) = script.split_first_chunk() else { return 0 };
    let version = Version(Version::OLDEST.0 + i32::from(version % 15));
    let (mut broker, now) = (Broker::new(), Instant::now());
    let mut client =
        Client { version, unanswered: VecDeque::new(), numbered: 0, delivered: Vec::new() };
    let open = CreateSession::new("name".into(), SESSION, version)
        .with_confirmation_window_size(1)
        .with_auto_commit_sends(mode & 1 == 0)
        .with_auto_commit_acks(mode & 2 == 0)
        .with_pre_acknowledge(mode > 240);
    open.encode(ChannelId::CONTROL, version, &mut broker.unread).unwrap();
    broker.catch_up().unwrap();
    broker.connection.handle_written(usize::MAX, now);

    let mut steps = steps.as_chunks().0.iter().zip(0..);
    let outcome = steps.try_for_each(|(&[step, detail], number)| {
        match step % 40 {
            kind @ ..20 => {
                let start = broker.unread.len();
                client
                    .request(kind, detail, number)
                    .encode(SESSION, version, &mut broker.unread)
                    .unwrap();
                let sent = Frame::new(&broker.unread[start..]).unwrap().decode(version).unwrap();
                client.unanswered.push_back(ReplyTo::of(&sent, version).zip(sent.expected_reply()));
            }
            20..24 => broker.read()?,
            24..30 => broker.answer(detail.into(), detail > 230)?,
            30..33 => broker.catch_up()?,
            _ => broker.deliver(
                ConsumerKey { session: SESSION, id: ConsumerId((detail % 3).into()) },
                detail > 200,
            ),
        }
        client.receive(broker.connection.unwritten());
        broker.connection.handle_written(usize::MAX, now);
        Ok(())
    });
    match outcome.and_then(|()| broker.catch_up()) {
        Ok(()) => {
            client.receive(broker.connection.unwritten());
            assert!(
                client.unanswered.is_empty() && broker.unread.is_empty(),
                "a request was left waiting"
            );
        }
        Err(error) => assert!(matches!(error, FatalError::SendFailed(_)), "{error}"),
    }
    broker.close();
    client.delivered.len()
}
