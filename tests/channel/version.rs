use artemis_core_codec::channel::VersionTracker;
use artemis_core_codec::packet::*;
use artemis_core_codec::types::{CorrelationId, ExceptionCode, Handshake, Payload};
use artemis_core_codec::{ChannelId, PacketType, Problem, Version};

use crate::{SESSION, frame, recorded_frames};

const TOO_NEW: ExceptionCode = ExceptionCode::INCOMPATIBLE_CLIENT_SERVER_VERSIONS;

fn after(mut tracker: VersionTracker, packets: &[Packet]) -> VersionTracker {
    for packet in packets {
        tracker.observe(&frame(ChannelId::CONTROL, packet.clone())).unwrap();
    }
    tracker
}

fn create(version: i32) -> Packet {
    CreateSession::new("name".into(), SESSION, Version(version)).into()
}

fn created(version: i32) -> Packet {
    CreateSessionResponse::new(Version(version)).into()
}

#[test]
fn the_lower_version_is_in_force_however_it_is_announced() {
    for (client, broker) in [(131, 136), (136, 131), (140, 131)] {
        let (client, broker) = (Version(client), Version(broker));
        let from_client: [Packet; 2] = [
            Connect::new().with_handshake(Handshake::new(client)).into(),
            SubscribeTopologyV2::new(client).into(),
        ];
        let from_broker: [Packet; 3] = [
            ConnectResponse::new(true).with_handshake(Handshake::new(broker)).into(),
            TopologyV4::new("node".into(), broker).into(),
            created(broker.0),
        ];
        for request in from_client.chunks(1) {
            assert_eq!(
                after(VersionTracker::broker(broker), request).version(),
                Some(Version(131))
            );
            let halfway = after(VersionTracker::observer(), request);
            assert_eq!((halfway.client_version(), halfway.version()), (Some(client), None));

            for reply in from_broker.chunks(1) {
                for tracker in [after(halfway, reply), after(VersionTracker::client(client), reply)]
                {
                    assert_eq!(tracker.broker_version(), Some(broker));
                    assert_eq!(tracker.version(), Some(Version(131)));
                }
            }
        }
    }
}

#[test]
fn a_handshake_from_before_2_57_announces_nothing_and_erases_nothing() {
    let old = [Connect::new().into(), ConnectResponse::new(true).into()];
    assert_eq!(after(VersionTracker::observer(), &old), VersionTracker::observer());
    let known = after(VersionTracker::client(Version(130)), &[created(136)]);
    assert_eq!(after(known, &old), known);
}

#[test]
fn without_a_subscription_the_first_accepted_session_decides() {
    let newer = CreateSessionV2::new("name".into(), SESSION, Version(134)).into();
    let seen = [create(137), Exception::new(TOO_NEW).into(), newer];
    let refused = after(VersionTracker::observer(), &seen);
    assert_eq!(refused.client_version(), None);
    let accepted = after(refused, &[created(136), create(129), created(136)]);
    assert_eq!(accepted.version(), Some(Version(134)));
    let older = after(VersionTracker::observer(), &[create(129), created(136)]);
    assert_eq!(older.version(), Some(Version(129)));

    let mut broker = after(VersionTracker::broker(Version::LATEST), &[create(134)]);
    assert_eq!(broker.version(), None);
    broker.accept_session(Version(134));
    broker.accept_session(Version(129));
    assert_eq!(broker.version(), Some(Version(134)));
}

#[test]
fn a_subscription_wins_over_a_session_request() {
    let seen = [SubscribeTopologyV2::new(Version(133)).into(), create(129), created(136)];
    assert_eq!(after(VersionTracker::observer(), &seen).version(), Some(Version(133)));
}

#[test]
fn a_client_retries_each_older_version_and_then_gives_up() {
    let mut tracker = VersionTracker::client(Version::LATEST);
    assert_eq!(tracker.retry(ExceptionCode::SECURITY_EXCEPTION), None);
    assert_eq!(tracker.offer(), Version::LATEST);
    let tries: Vec<_> = (0..20).map_while(|_| tracker.retry(TOO_NEW)).collect();
    assert_eq!(tries, Vec::from_iter((122..=135).rev().map(Version)));
    assert_eq!(tracker.offer(), Version::OLDEST);
}

#[test]
fn a_client_offers_no_more_than_the_broker_has_announced() {
    let topology = [TopologyV4::new("node".into(), Version(132)).into()];
    assert_eq!(after(VersionTracker::client(Version::LATEST), &topology).offer(), Version(132));
    assert_eq!(after(VersionTracker::client(Version(130)), &topology).offer(), Version(130));
}

#[test]
fn only_an_exception_is_decoded_before_the_version_is_known() {
    let mut tracker = VersionTracker::client(Version::LATEST);
    for id in [None, Some(CorrelationId(7))] {
        let exception = Exception::new(TOO_NEW).with_correlation_id(id);
        let bytes = frame(ChannelId::CONTROL, exception.clone());
        assert_eq!(tracker.decode(bytes.borrowed()).unwrap().detach(), exception.into());
    }
    let reply = frame(SESSION, NullResponse::new());
    assert_eq!(tracker.decode(reply.borrowed()).unwrap_err().problem, Problem::VersionUnknown);

    let tracker = after(tracker, &[created(129)]);
    assert_eq!(tracker.version_for(PacketType::EXCEPTION), Some(Version(129)));
}

#[test]
fn a_malformed_announcement_changes_nothing() {
    let cut = Raw { packet_type: PacketType::CREATESESSION_RESP, payload: Payload(&[0_u8; 3][..]) };
    let mut tracker = VersionTracker::observer();
    assert!(tracker.observe(&frame(ChannelId::CONTROL, cut)).is_err());
    assert_eq!(tracker, VersionTracker::observer());
}

#[test]
fn either_end_decodes_what_artemis_sent_it() {
    for (mut tracker, name) in [
        (VersionTracker::client(Version::LATEST), "normal.broker"),
        (VersionTracker::broker(Version::LATEST), "normal.client"),
    ] {
        for frame in recorded_frames(name) {
            assert_eq!(tracker.decode(frame.borrowed()), frame.borrowed().decode(Version(136)));
        }
        assert_eq!(tracker.version(), Some(Version(136)));
    }
}
