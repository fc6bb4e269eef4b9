use artemis_core_codec::channel::{BadCredentials, Credentials};
use artemis_core_codec::packet::{Connect, CreateSessionV2};
use artemis_core_codec::types::{Handshake, Secret};
use artemis_core_codec::{ChannelId, Frame, JavaString, PacketType, Version};

use crate::{SESSION, frame, recorded_frames};

type Found = Result<Option<Credentials>, BadCredentials>;

fn of_session(username: Option<JavaString>, password: Option<JavaString>) -> Found {
    let request = CreateSessionV2::new("name".into(), SESSION, Version::LATEST);
    Credentials::of_session(
        &request.with_username(username).with_password(password.map(Secret::new)),
    )
}

/// Those of ada's handshake, with the bytes `from` overwritten by `to`.
fn of_connect(from: &[u8], to: &[u8]) -> Found {
    let handshake = Handshake::with_plain_credentials(Version::LATEST, "ada", "secret");
    let request = frame(ChannelId::CONTROL, Connect::new().with_handshake(handshake));
    let mut bytes = request.as_bytes().to_vec();
    let at = bytes.windows(from.len()).position(|window| window == from).unwrap();
    bytes[at..][..to.len()].copy_from_slice(to);
    let request: Connect<&[u8]> = Frame::new(&bytes[..]).unwrap().decode_as(None).unwrap();
    Credentials::of_connect(&request)
}

#[test]
fn the_java_clients_are_read_from_both_packets() {
    let frames = recorded_frames("normal.client");
    let first = |kind| frames.iter().find(|frame| frame.packet_type() == kind).unwrap().borrowed();
    let connect = first(PacketType::CONNECT).decode_as(None).unwrap();
    let create = first(PacketType::CREATESESSION_V2).decode_as(None).unwrap();
    for found in
        [Credentials::of_connect::<&[u8]>(&connect), Credentials::of_session::<&[u8]>(&create)]
    {
        let credentials = found.unwrap().unwrap();
        assert!(credentials.are("guest", "guest-secret"));
        assert!(!format!("{credentials:?}").contains("guest-secret"));
    }
}

#[test]
fn only_an_exact_match_counts() {
    let given = of_session(Some("ada".into()), Some("sésame".into())).unwrap().unwrap();
    assert!(given.are("ada", "sésame"));
    for password in ["", "sésam", "sésame ", "sésamE", "Sésame"] {
        assert!(!given.are("ada", password), "{password}");
    }
    assert!(!given.are("Ada", "sésame"));
}

#[test]
fn they_may_be_missing() {
    assert!(of_session(None, Some("secret".into())).unwrap().is_none());
    assert!(of_session(Some("ada".into()), None).unwrap().unwrap().are("ada", ""));
    let anonymous = Connect::new().with_handshake(Handshake::new(Version::LATEST));
    assert!(Credentials::of_connect(&anonymous).unwrap().is_none());
}

#[test]
fn unreadable_ones_are_an_error() {
    let surrogate = || Some(JavaString::from_iter([0xd800_u16]));
    for found in [
        of_session(surrogate(), None),
        of_session(Some("ada".into()), surrogate()),
        of_connect(b"secret", b"\xff"),
        of_connect(b"\0secret", b" "),
        of_connect(b"\0ada", b"b\0"),
    ] {
        assert_eq!(found.unwrap_err(), BadCredentials::Malformed);
    }
    assert_eq!(of_connect(b"\0P\0L", b"\0X").unwrap_err(), BadCredentials::Mechanism);
}
