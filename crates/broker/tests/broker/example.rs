//! The example broker, with a client that gets things wrong.

use std::process::Command;

use artemis_core_codec::{
    ChannelId, PREAMBLE, Packet, Version,
    packet::*,
    types::{ConsumerId, ExceptionCode, Payload},
};

use crate::{
    peer::*,
    programs::{BROKER, ExampleBroker},
};

#[track_caller]
fn assert_dropped(mut peer: Peer, broker: &ExampleBroker, reason: &str) {
    assert_eq!(peer.next(), None);
    broker.process.wait_for_log(reason);
}

#[test]
fn a_stranger_is_dropped_with_the_reason_and_changes_nothing() {
    let broker = ExampleBroker::start("");
    assert_dropped(Peer::connect(broker.port, b"AMQP\0\x01\0\0"), &broker, "the peer speaks AMQP");
    assert_dropped(Peer::connect(broker.port, b"ARTEMIS\0\x10\0\0"), &broker, "limit of 1048576");

    let mut early = Peer::connect(broker.port, PREAMBLE);
    early.send_on(ChannelId::CONTROL, queue("q"));
    assert_dropped(early, &broker, "not allowed before authentication");

    let mut silent = Peer::connect(broker.port, PREAMBLE);
    silent.send_on(ChannelId::PING, Ping::new(1));
    assert_eq!(silent.next(), Some(Ping::new(1).into()));
    assert_dropped(silent, &broker, "the peer has sent nothing for 1ms");

    assert!(Peer::open(broker.port, false).call(queue("q")).is_ok());
}

#[test]
fn neither_a_refused_login_nor_a_reattach_opens_a_session() {
    let broker = ExampleBroker::start("--user ada --password secret");
    let login = CreateSession::new("name".into(), SESSION, Version::LATEST);
    let mut owner = Peer::connect(broker.port, PREAMBLE);
    let as_ada = login.clone().with_username(Some("ada".into()));
    owner.send_on(ChannelId::CONTROL, as_ada.with_password(Some("secret".into())));
    assert!(matches!(owner.next(), Some(Packet::CreateSessionResponse(_))));

    let mut other = Peer::connect(broker.port, PREAMBLE);
    other.send_on(ChannelId::CONTROL, login);
    let Some(Packet::Exception(refusal)) = other.next() else { panic!("it was let in") };
    assert_eq!(refusal.code, ExceptionCode::SECURITY_EXCEPTION);
    other.send_on(ChannelId::CONTROL, Reattach::new("name".into(), -1));
    assert_eq!(other.next(), Some(ReattachResponse::new(-1, false).into()));
    other.send(queue("q"));
    assert_dropped(other, &broker, "not allowed before authentication");

    assert!(owner.call(queue("q")).is_ok());
}

#[test]
fn what_it_cannot_do_is_refused_and_never_ignored() {
    let broker = ExampleBroker::start("");
    let mut peer = Peer::open(broker.port, false);
    let unsupported = Err(ExceptionCode::UNSUPPORTED_PACKET);
    assert_eq!(peer.call(queue("q").with_last_value(Some(true))), unsupported);
    peer.call(queue("q")).unwrap();
    assert_eq!(peer.call(XaSuspend::new()), unsupported);
    assert_eq!(peer.call(queue("q::")), Err(ExceptionCode::ILLEGAL_STATE));
    assert_eq!(peer.call(message("missing", 0, 4)), Err(ExceptionCode::QUEUE_DOES_NOT_EXIST));

    peer.send(message("missing", 0, 4).with_requires_response(false));
    assert_dropped(peer, &broker, "the address has no queue");
}

#[test]
fn a_broken_upload_leaves_no_message() {
    let broker = ExampleBroker::start("");
    let mut peer = Peer::open(broker.port, false);
    peer.call(queue("q")).unwrap();
    let start = SendLarge::new(message("q", 0, 4).message.headers);
    let last = SendChunk::new(Payload(&b"body"[..]), false);
    assert_eq!(peer.call(last), Err(ExceptionCode::ILLEGAL_STATE));

    peer.send(start.clone());
    let wrong_size = peer.call(last.with_message_body_size(5));
    assert_eq!(wrong_size, Err(ExceptionCode::LARGE_MESSAGE_ERROR_BODY));
    assert_eq!(peer.depth("q"), Some(0));

    // A new start discards what there is of the message before.
    peer.send(start.clone());
    peer.call(SendChunk::new(last.chunk, true)).unwrap();
    peer.send(start);
    peer.call(last.with_message_body_size(4)).unwrap();
    assert_eq!(peer.depth("q"), Some(1));
}

#[test]
fn a_consumer_gets_no_more_than_it_has_paid_for() {
    let broker = ExampleBroker::start("");
    let mut peer = Peer::open(broker.port, false);
    peer.call(queue("q")).unwrap();
    peer.call(StopSession::new()).unwrap();
    peer.consume("q", 1);
    for _ in 0..2 {
        peer.call(message("q", 0, 4)).unwrap();
    }
    peer.send(ForceDelivery::new(ConsumerId(0), 0));
    assert!(peer.receive().is_none(), "the session is stopped");
    peer.send(StartSession::new());
    assert_eq!(peer.receive_all(ConsumerId(0)).len(), 1);
}

#[test]
fn it_says_why_it_cannot_start() {
    let (running, folder) = (ExampleBroker::start(""), tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("notes.txt"), "mine").unwrap();
    let missing = folder.path().join("missing");
    for (flags, reason) in [
        (&["--port", &running.port.to_string()][..], "cannot listen on port"),
        (&["--port", "0", "--page-dir", missing.to_str().unwrap()], "cannot write to"),
        (&["--port", "0", "--user", "ada"], "--password"),
        (&["--port", "0", "--data-dir", "."], "not this broker's data folder"),
    ] {
        let mut command = Command::new(&*BROKER);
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
