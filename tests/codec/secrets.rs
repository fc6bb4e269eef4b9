//! `Debug` and `Serialize` show no password, token or body.

use artemis_core_codec::{
    Packet, PacketType,
    message::MessageBuilder,
    packet::{
        Connect, CreateSession, CreateSessionV2, DisconnectV3, QuorumVote, Reattach, SendMessage,
        Sender,
    },
    types::between_brokers::{Ballot, FailoverBallot},
    types::{Connector, Handshake, Parameter, ParameterValue, Secret},
};

use crate::{CHANNEL, LATEST, encode, frame, frame_of};

const SECRET: &str = "correct-horse";

/// All that can be printed of a frame, which holds the secret but must not show it.
fn shown(bytes: &[u8]) -> String {
    assert!(bytes.windows(SECRET.len()).any(|window| window == SECRET.as_bytes()));
    let packet = frame(bytes).decode(LATEST).unwrap();
    let json = serde_json::to_string(&packet).unwrap();
    let shown = format!("{:?} {packet:?} {:?} {json}", frame(bytes), packet.detach());
    // As text, as hex, and as a list of bytes.
    for spelling in [SECRET, "636f7272", "99, 111, 114", "99,111,114"] {
        assert!(!shown.contains(spelling), "{shown}");
    }
    shown
}

#[test]
fn a_sessions_password() {
    let password = Some(Secret::from(SECRET));
    let old = CreateSession::new("name".into(), CHANNEL, LATEST).with_password(password.clone());
    let new = CreateSessionV2::new("name".into(), CHANNEL, LATEST).with_password(password);
    for packet in [Packet::from(old), new.into()] {
        let shown = shown(&encode(&packet));
        assert!(shown.contains("password: Some(<hidden>)") && shown.contains(r#":"<hidden>""#));
    }
}

#[test]
fn a_sessions_name_which_suffices_to_reattach() {
    let create = CreateSession::new(SECRET.into(), CHANNEL, LATEST);
    for packet in [Packet::from(create), Reattach::new(SECRET.into(), -1).into()] {
        assert!(shown(&encode(&packet)).contains("name: <hidden>"));
    }
}

#[test]
fn the_credentials_in_connect() {
    let handshake = Handshake::with_plain_credentials(LATEST, "guest", SECRET);
    assert_eq!(*handshake.auth_data().unwrap().expose(), b"\0guest\0correct-horse");
    let shown = shown(&encode(&Connect::new().with_handshake(handshake)));
    assert!(shown.contains(r#"mechanism: Some("PLAIN"), auth_data: Some(<hidden>)"#));
}

#[test]
fn connector_parameters_of_any_name() {
    let settings = [("host", "broker-2"), ("keyStorePassword", SECRET), ("anything", SECRET)];
    let parameters = settings.map(|(key, value)| Parameter {
        key: key.into(),
        value: Secret::new(ParameterValue::String(value.into())),
    });
    let parameters = parameters.into_iter().collect();
    let connector = Connector { name: "a".into(), factory_class_name: "b".into(), parameters };
    assert!(
        matches!(connector.parameters.get("host"), Some(ParameterValue::String(value)) if value == "broker-2")
    );
    let redirect = DisconnectV3::new().with_target_connector(Some(connector));
    assert_eq!(shown(&encode(&redirect)).matches("broker-2").count(), 3);
}

#[test]
fn bodies_trailing_bytes_and_unknown_packets() {
    let builder = MessageBuilder::new();
    let secret = hex::encode(SECRET);
    for bytes in [
        encode(&SendMessage::new(builder.bytes(SECRET.as_bytes()))),
        frame_of(PacketType::SESS_START, &secret),
        frame_of(PacketType(1), &secret),
        frame_of(PacketType::REPLICATION_PAGE_WRITE, &format!("{:016} {secret}", 0)),
        frame_of(PacketType::REPLICATION_PREPARE, &format!("{:018} 0000000d {secret}", 0)),
        frame_of(PacketType::QUORUM_VOTE, &format!("00000000 {secret}")),
    ] {
        assert!(shown(&bytes).contains("<13 bytes>"));
    }
}

#[test]
fn the_passwords_of_clusters_and_federations() {
    let mut count = 0;
    for (bytes, _) in crate::golden() {
        let packet_type = frame(&bytes).packet_type();
        if packet_type.role().unwrap().sender == Sender::BetweenBrokers {
            // Each password in the samples ends so.
            count += bytes.windows(7).filter(|window| window == b"-secret").count();
            let packet = frame(&bytes).decode(LATEST);
            let shown = format!("{packet:?} {}", serde_json::json!(packet.ok()));
            assert!(!shown.contains("-secret"), "{shown}");
        }
    }
    // Connecting and registering; a federation's login, a link's and a transformer's setting.
    assert_eq!(count, 5);
}

#[test]
fn the_connector_that_a_vote_quotes() {
    let connector = Some(Secret::from(SECRET));
    let ballot = FailoverBallot { vote: true, node_id: "node-7".into(), connector };
    let shown = shown(&encode(&QuorumVote::new(Ballot::Failover(ballot).into())));
    assert_eq!(shown.matches("node-7").count(), 3);
}
