//! The crate's client against real brokers. Java's client receives what ours reports accepted.

#[allow(dead_code, reason = "the simulation uses the rest")]
#[path = "../../client/application/mod.rs"]
mod application;
mod broker;
mod ledger;
mod order;
mod peer;
mod policies;
mod receiving;
mod recovery;
mod sending;
mod socket;
mod transactions;

use std::time::Instant;

use artemis_core_codec::{
    Version,
    channel::{Credentials, client::*},
    message::MessageBuilder,
    packet::*,
    types::{ExceptionCode, RoutingType},
};
use interop_kit::{Release, USER};

use self::{
    broker::Broker,
    peer::{Peer, body},
    socket::logged_in,
};

fn pipelined() -> ProducerSettings {
    ProducerSettings::new().with_mode(SendMode::Pipeline)
}

fn code_of(error: &Error) -> Option<ExceptionCode> {
    match error {
        Error::Rejected(it) | Error::Connection(ConnectionError::Refused(it)) => Some(it.code),
        _ => None,
    }
}

#[test]
fn the_handshake_finds_each_brokers_version() {
    for (broker, version) in Broker::each().zip([Version::LATEST, Version(136), Version(130)]) {
        let peer = Peer::open(broker, SessionSettings::new());
        assert_eq!(peer.client.version(), Some(version));
    }
}

#[test]
fn a_wrong_password_is_a_security_error() {
    for broker in Broker::each() {
        let client = logged_in().with_credentials(Some(Credentials::new(USER, "wrong")));
        let peer = Peer::connect(broker.port, client, SessionSettings::new());
        let Event::SessionClosed { result: Err(error), .. } = &peer.events[0] else {
            panic!("{:?}", peer.events)
        };
        assert_eq!(code_of(error), Some(ExceptionCode::SECURITY_EXCEPTION), "{error}");
        assert_eq!(matches!(error, Error::Connection(_)), broker.release == Release::Newest);
    }
}

#[test]
fn calls_get_their_own_replies() {
    for broker in Broker::each() {
        let mut peer = Peer::open(broker, SessionSettings::new());
        peer.create_queue("calls");
        let Ok(Reply::Address(reply)) = peer.call(BindingQuery::new("calls".into())) else {
            panic!()
        };
        assert!(reply.queue_names.iter().eq(["calls"].map(artemis_core_codec::SimpleString::from)));
        assert_eq!(peer.call(DeleteQueue::new("calls".into())), Ok(Reply::Done));
        let error = peer.call(DeleteQueue::new("calls".into())).unwrap_err();
        assert_eq!(code_of(&error), Some(ExceptionCode::QUEUE_DOES_NOT_EXIST));
    }
}

#[test]
fn a_client_id_shows_at_brokers_that_take_one() {
    for broker in Broker::each() {
        let client = logged_in().with_client_id(Some("till-7".into()));
        let peer = Peer::connect(broker.port, client, SessionSettings::new());
        assert_eq!(peer.events, [Event::SessionOpened(peer.session)]);
        if broker.release != Release::Oldest {
            let listing = broker
                .manage(r#"broker listConnections {"field":"","operation":"","value":""} 1 999"#);
            assert!(listing.contains("till-7"), "{listing}");
        }
    }
}
