//! The example broker, with a client that gets things wrong.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use artemis_core_codec::message::MessageBuilder;
use artemis_core_codec::packet::*;
use artemis_core_codec::types::{ConsumerId, ExceptionCode, Payload};
use artemis_core_codec::{ChannelId, Encode, Framer, PREAMBLE, PacketType, Version};
use bytes::BytesMut;

use crate::programs::{ExampleBroker, PATIENCE, build_example};

const SESSION: ChannelId = ChannelId::FIRST_SESSION;

/// Speaks packet by packet.
struct Peer {
    socket: TcpStream,
    framer: Framer,
    unread: BytesMut,
}

impl Peer {
    fn connect(broker: &ExampleBroker, opening: &[u8]) -> Self {
        let mut socket = TcpStream::connect(("127.0.0.1", broker.port)).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.write_all(opening).unwrap();
        Self { socket, framer: Framer::new(), unread: BytesMut::new() }
    }

    fn with_session(broker: &ExampleBroker) -> Self {
        let mut peer = Self::connect(broker, PREAMBLE);
        peer.send(ChannelId::CONTROL, CreateSession::new("name".into(), SESSION, Version::LATEST));
        assert_eq!(peer.next(), Some(CreateSessionResponse::new(Version::LATEST).into()));
        peer
    }

    fn send(&mut self, channel: ChannelId, packet: impl Encode) {
        let mut bytes = Vec::new();
        packet.encode(channel, Version::LATEST, &mut bytes).unwrap();
        self.socket.write_all(&bytes).unwrap();
    }

    /// `None` once the broker has hung up.
    fn next(&mut self) -> Option<Packet> {
        loop {
            if let Some(frame) = self.framer.split_shared(&mut self.unread).unwrap() {
                return Some(frame.decode(Version::LATEST).unwrap());
            }
            let mut buffer = [0; 4096];
            match self.socket.read(&mut buffer).unwrap() {
                0 => return None,
                size => self.unread.extend_from_slice(&buffer[..size]),
            }
        }
    }

    fn call(&mut self, request: impl Encode) -> Result<Packet, ExceptionCode> {
        self.send(SESSION, request);
        match self.next().expect("the broker hung up") {
            Packet::Exception(exception) => Err(exception.code),
            reply => Ok(reply),
        }
    }

    fn depth(&mut self) -> i64 {
        match self.call(QueueQuery::new("q".into())) {
            Ok(Packet::QueueQueryResponseV3(queue)) if queue.exists => queue.message_count,
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    fn assert_dropped(mut self, broker: &ExampleBroker, reason: &str) {
        assert_eq!(self.next(), None);
        drop(self);
        broker.process.wait_for_log(reason);
    }
}

fn create_queue() -> CreateQueueV2 {
    CreateQueueV2::new("q".into(), "q".into())
}

fn send_to(address: &str) -> SendMessage {
    SendMessage::new(MessageBuilder::new().address(address).bytes(b"body").detach())
}

#[test]
fn a_stranger_is_dropped_with_the_reason_and_changes_nothing() {
    let broker = ExampleBroker::start("");
    Peer::connect(&broker, b"AMQP\0\x01\0\0").assert_dropped(&broker, "the peer speaks AMQP");
    Peer::connect(&broker, b"ARTEMIS\0\x10\0\0").assert_dropped(&broker, "limit of 1048576");

    let mut early = Peer::connect(&broker, PREAMBLE);
    early.send(ChannelId::CONTROL, create_queue());
    early.assert_dropped(&broker, "not allowed before authentication");

    let mut silent = Peer::connect(&broker, PREAMBLE);
    silent.send(ChannelId::PING, Ping::new(1));
    assert_eq!(silent.next(), Some(Ping::new(1).into()));
    silent.assert_dropped(&broker, "the peer has sent nothing for 1ms");

    assert!(Peer::with_session(&broker).call(create_queue()).is_ok());
}

#[test]
fn neither_a_refused_login_nor_a_reattach_opens_a_session() {
    let broker = ExampleBroker::start("--user ada --password secret");
    let login = CreateSession::new("name".into(), SESSION, Version::LATEST);
    let mut owner = Peer::connect(&broker, PREAMBLE);
    let as_ada = login.clone().with_username(Some("ada".into()));
    owner.send(ChannelId::CONTROL, as_ada.with_password(Some("secret".into())));
    assert!(matches!(owner.next(), Some(Packet::CreateSessionResponse(_))));

    let mut other = Peer::connect(&broker, PREAMBLE);
    other.send(ChannelId::CONTROL, login);
    let Some(Packet::Exception(refusal)) = other.next() else { panic!("it was let in") };
    assert_eq!(refusal.code, ExceptionCode::SECURITY_EXCEPTION);
    other.send(ChannelId::CONTROL, Reattach::new("name".into(), -1));
    assert_eq!(other.next(), Some(ReattachResponse::new(-1, false).into()));
    other.send(SESSION, create_queue());
    other.assert_dropped(&broker, "not allowed before authentication");

    assert!(owner.call(create_queue()).is_ok());
}

#[test]
fn what_it_cannot_do_is_refused_and_never_ignored() {
    let broker = ExampleBroker::start("");
    let mut peer = Peer::with_session(&broker);
    let unsupported = Err(ExceptionCode::UNSUPPORTED_PACKET);
    assert_eq!(peer.call(create_queue().with_last_value(Some(true))), unsupported);
    peer.call(create_queue()).unwrap();
    assert_eq!(peer.call(XaSuspend::new()), unsupported);
    assert_eq!(peer.call(send_to("missing")), Err(ExceptionCode::QUEUE_DOES_NOT_EXIST));

    peer.send(SESSION, send_to("missing").with_requires_response(false));
    peer.assert_dropped(&broker, "the address has no queue");
}

#[test]
fn a_broken_upload_leaves_no_message() {
    let broker = ExampleBroker::start("");
    let mut peer = Peer::with_session(&broker);
    peer.call(create_queue()).unwrap();
    let start = SendLarge::new(send_to("q").message.headers);
    let last = SendChunk::new(Payload(&b"body"[..]), false);
    assert_eq!(peer.call(last), Err(ExceptionCode::ILLEGAL_STATE));

    peer.send(SESSION, start.clone());
    let wrong_size = peer.call(last.with_message_body_size(5));
    assert_eq!(wrong_size, Err(ExceptionCode::LARGE_MESSAGE_ERROR_BODY));
    assert_eq!(peer.depth(), 0);

    // A new start discards what there is of the message before.
    peer.send(SESSION, start.clone());
    peer.call(SendChunk::new(last.chunk, true)).unwrap();
    peer.send(SESSION, start);
    peer.call(last.with_message_body_size(4)).unwrap();
    assert_eq!(peer.depth(), 1);
}

#[test]
fn a_consumer_gets_no_more_than_it_has_paid_for() {
    let broker = ExampleBroker::start("");
    let mut peer = Peer::with_session(&broker);
    peer.call(create_queue()).unwrap();
    peer.call(CreateConsumer::new(ConsumerId(0), "q".into())).unwrap();
    peer.send(SESSION, FlowToken::new(ConsumerId(0), 1));
    for _ in 0..2 {
        peer.call(send_to("q")).unwrap();
    }
    assert_eq!(peer.depth(), 2, "the session has not been started");
    peer.send(SESSION, StartSession::new());
    assert_eq!(peer.next().unwrap().packet_type(), PacketType::SESS_RECEIVE_MSG);
    assert_eq!(peer.depth(), 2, "a reply, and no second message, comes next");
}

#[test]
fn it_says_why_it_cannot_start() {
    let (running, folder) = (ExampleBroker::start(""), tempfile::tempdir().unwrap());
    let program = build_example("broker");
    let missing = folder.path().join("missing");
    for (flags, reason) in [
        (&["--port", &running.port.to_string()][..], "cannot listen on port"),
        (&["--port", "0", "--page-dir", missing.to_str().unwrap()], "cannot write to"),
        (&["--port", "0", "--user", "ada"], "--password"),
    ] {
        let mut command = Command::new(&program);
        let output = command
            .current_dir(&folder)
            .args(flags)
            .env_remove("ARTEMIS_PASSWORD")
            .output()
            .unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && error.contains(reason), "{error}");
    }
}
