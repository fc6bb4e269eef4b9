//! A client that speaks packet by packet.

use std::{
    collections::VecDeque,
    io::{Read, Write},
    net::TcpStream,
};

use artemis_core_codec::{
    ChannelId, Encode, Framer, PREAMBLE, Packet, Version,
    message::{Headers, MessageBuilder},
    packet::*,
    types::{ConsumerId, ExceptionCode, Payload, RoutingType},
};
use bytes::BytesMut;

use crate::programs::PATIENCE;

pub const SESSION: ChannelId = ChannelId::FIRST_SESSION;
/// What a call gives once the broker has hung up.
pub const GONE: ExceptionCode = ExceptionCode::NOT_CONNECTED;
const CHUNK_SIZE: usize = 100_000;

pub struct Peer {
    socket: TcpStream,
    framer: Framer,
    unread: BytesMut,
    /// What came while a reply was awaited.
    early: VecDeque<Packet>,
    consumers: i64,
}

/// A message that [`message`] made.
#[derive(Clone, Debug)]
pub struct Received {
    pub consumer: ConsumerId,
    pub number: i64,
    pub deliveries: i32,
    pub headers: Headers,
}

/// A durable message with a number, and a body that follows from it.
pub fn message(queue: &str, number: i64, size: usize) -> SendMessage {
    message_with(queue, number, size, |builder| builder)
}

pub fn message_with(
    queue: &str,
    number: i64,
    size: usize,
    more: impl FnOnce(&mut MessageBuilder) -> &mut MessageBuilder,
) -> SendMessage {
    let mut builder = MessageBuilder::new();
    more(builder.address(queue).property("number", number).property("size", size as i64));
    SendMessage::new(builder.bytes(&body(number, size)).detach())
}

fn body(number: i64, size: usize) -> Vec<u8> {
    let mut body = format!("{number};").repeat(size / 2 + 1).into_bytes();
    body.truncate(size);
    body
}

pub fn queue(name: &str) -> NewQueue {
    NewQueue::new(name.into(), name.into()).with_routing_type(Some(RoutingType::Anycast))
}

impl Peer {
    pub fn connect(port: u16, opening: &[u8]) -> Self {
        let mut socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.write_all(opening).unwrap();
        Self {
            socket,
            framer: Framer::new(),
            unread: BytesMut::new(),
            early: VecDeque::new(),
            consumers: 0,
        }
    }

    /// With a started session.
    pub fn open(port: u16, transacted: bool) -> Self {
        let mut peer = Self::connect(port, PREAMBLE);
        let request = CreateSession::new("name".into(), SESSION, Version::LATEST);
        peer.send_on(
            ChannelId::CONTROL,
            request.with_auto_commit_sends(!transacted).with_auto_commit_acks(!transacted),
        );
        assert_eq!(peer.next(), Some(CreateSessionResponse::new(Version::LATEST).into()));
        peer.send(StartSession::new());
        peer
    }

    /// With these queues created.
    pub fn with_queues(port: u16, names: &[&str]) -> Self {
        let mut peer = Self::open(port, false);
        names.iter().for_each(|name| _ = peer.call(queue(name)).unwrap());
        peer
    }

    pub fn send_on(&mut self, channel: ChannelId, packet: impl Encode) {
        let mut bytes = Vec::new();
        packet.encode(channel, Version::LATEST, &mut bytes).unwrap();
        // If the broker has gone, the next read says so.
        let _ = self.socket.write_all(&bytes);
    }

    pub fn send(&mut self, packet: impl Encode) {
        self.send_on(SESSION, packet);
    }

    /// Sends a message, in chunks if it is large.
    pub fn post(&mut self, send: SendMessage) {
        let body = &*send.message.body;
        if body.len() <= CHUNK_SIZE {
            return self.send(send);
        }
        self.send(SendLarge::new(send.message.headers.clone()));
        body.chunks(CHUNK_SIZE).for_each(|chunk| {
            self.send(SendChunk::new(Payload(chunk), true).with_requires_response(false))
        });
        self.send(
            SendChunk::new(Payload(&[][..]), false).with_requires_response(send.requires_response),
        );
    }

    /// Posts a message, and waits for its outcome.
    pub fn put(&mut self, send: SendMessage) -> Result<(), ExceptionCode> {
        self.post(send);
        self.reply().map(drop)
    }

    /// `None` once the broker has hung up.
    pub fn next(&mut self) -> Option<Packet> {
        self.early.pop_front().or_else(|| self.read())
    }

    fn read(&mut self) -> Option<Packet> {
        loop {
            if let Some(frame) = self.framer.split_shared(&mut self.unread).unwrap() {
                return Some(frame.decode(Version::LATEST).unwrap());
            }
            let mut buffer = [0; 64 << 10];
            match self.socket.read(&mut buffer) {
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                    panic!("the broker is silent")
                }
                Ok(0) | Err(_) => return None,
                Ok(size) => self.unread.extend_from_slice(&buffer[..size]),
            }
        }
    }

    pub fn reply(&mut self) -> Result<Packet, ExceptionCode> {
        loop {
            match self.read().ok_or(GONE)? {
                Packet::Exception(exception) => return Err(exception.code),
                reply if reply.packet_type().role().unwrap().is_response => return Ok(reply),
                other => self.early.push_back(other),
            }
        }
    }

    pub fn call(&mut self, request: impl Encode) -> Result<Packet, ExceptionCode> {
        self.send(request);
        self.reply()
    }

    /// How many messages a queue has, if it exists.
    pub fn depth(&mut self, queue: &str) -> Option<i64> {
        match self.call(QueueQuery::new(queue.into())) {
            Ok(Packet::QueueQueryResponseV3(queue)) => queue.exists.then_some(queue.message_count),
            other => panic!("{other:?}"),
        }
    }

    /// Opens a consumer with this much credit, where -1 is unlimited.
    pub fn consume(&mut self, queue: &str, credits: i32) -> ConsumerId {
        self.consume_with(queue, credits, |request| request)
    }

    pub fn consume_with(
        &mut self,
        queue: &str,
        credits: i32,
        more: impl FnOnce(CreateConsumer) -> CreateConsumer,
    ) -> ConsumerId {
        let id = ConsumerId(self.consumers);
        self.consumers += 1;
        self.call(more(CreateConsumer::new(id, queue.into()))).unwrap();
        self.send(FlowToken::new(id, credits));
        id
    }

    /// The next message, with its body checked. `None` for a marker, or if the broker has hung up.
    pub fn receive(&mut self) -> Option<Received> {
        let (consumer, deliveries, headers, got) = match self.next()? {
            Packet::Deliver(one) => (
                one.consumer_id,
                one.delivery_count,
                one.message.headers,
                one.message.body.to_vec(),
            ),
            Packet::DeliverLarge(start) => {
                let (mut got, mut continues) = (Vec::new(), true);
                while continues {
                    let Packet::DeliverChunk(chunk) = self.next()? else { panic!("no chunk") };
                    got.extend_from_slice(&chunk.chunk);
                    continues = chunk.continues;
                }
                (start.consumer_id, start.delivery_count, start.headers, got)
            }
            other => panic!("{other:?}"),
        };
        let property = |key| headers.properties.get(key).unwrap()?.as_i64();
        let (number, size) = (property("number")?, property("size")?);
        assert!(got == body(number, size as usize), "message {number} is damaged");
        Some(Received { consumer, number, deliveries, headers })
    }

    /// What a consumer without a limit gets until the broker has no more for it.
    pub fn receive_all(&mut self, consumer: ConsumerId) -> Vec<Received> {
        let mut all = Vec::new();
        // A marker can come early when the socket is full, but then a message has come before it.
        loop {
            let before = all.len();
            self.send(ForceDelivery::new(consumer, 0));
            self.call(QueueQuery::new("any".into())).unwrap();
            self.early.retain(|packet| !is_marker(packet));
            while !self.early.is_empty() {
                all.extend(self.receive());
            }
            if all.len() == before {
                return all;
            }
        }
    }

    /// The numbers of a queue's messages, which stay.
    pub fn browse(&mut self, queue: &str) -> Vec<i64> {
        let browser = self.consume_with(queue, -1, |request| request.with_browse_only(true));
        let all = self.receive_all(browser);
        self.call(CloseConsumer::new(browser)).unwrap();
        all.iter().map(|one| one.number).collect()
    }

    /// Takes and acknowledges all of a queue's messages.
    pub fn drain(&mut self, queue: &str) -> Vec<Received> {
        let consumer = self.consume(queue, -1);
        let all = self.receive_all(consumer);
        if let Some(last) = all.last() {
            self.acknowledge(last).unwrap();
        }
        self.call(CloseConsumer::new(consumer)).unwrap();
        all
    }

    pub fn drain_numbers(&mut self, queue: &str) -> Vec<i64> {
        self.drain(queue).iter().map(|one| one.number).collect()
    }

    /// Acknowledges up to `last`, and waits for the reply.
    pub fn acknowledge(&mut self, last: &Received) -> Result<(), ExceptionCode> {
        self.call(
            Acknowledge::new(last.consumer, last.headers.message_id).with_requires_response(true),
        )
        .map(drop)
    }
}

fn is_marker(packet: &Packet) -> bool {
    matches!(packet, Packet::Deliver(one) if one.message.headers.forced_delivery_sequence().unwrap().is_some())
}
