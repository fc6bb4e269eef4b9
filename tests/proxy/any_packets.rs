//! Peers that say anything at all.

use artemis_core_codec::types::ConsumerId;
use artemis_core_codec::{ChannelId, Encode, Packet, PacketType as Type, strategies};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{LATEST, Line, SESSION};

/// Mostly packets about one address and one consumer, with any amounts.
fn packet() -> impl Strategy<Value = Packet> {
    let counted = [
        Type::SESS_PRODUCER_REQUEST_CREDITS,
        Type::SESS_PRODUCER_CREDITS,
        Type::SESS_PRODUCER_FAIL_CREDITS,
        Type::SESS_SEND,
        Type::SESS_SEND_LARGE,
        Type::SESS_SEND_CONTINUATION,
        Type::SESS_FLOWTOKEN,
        Type::SESS_RECEIVE_MSG,
        Type::PACKETS_CONFIRMED,
    ];
    let counted = prop::strategy::Union::new(counted.map(|it| strategies::packet_of(it, LATEST)));
    prop_oneof![5 => counted, 1 => strategies::packet(LATEST)].prop_map(|mut packet| {
        packet.visit_names(|_, name| *name = "orders".into()).unwrap();
        match &mut packet {
            Packet::FlowToken(token) => token.consumer_id = ConsumerId(0),
            Packet::Deliver(delivery) => delivery.consumer_id = ConsumerId(0),
            _ => {}
        }
        packet
    })
}

proptest! {
    #![proptest_config(Config {
        cases: 40,
        rng_seed: RngSeed::Fixed(61616),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn each_packet_comes_out_once_and_as_the_same_type(
        packets in prop::collection::vec((any::<bool>(), prop::bool::weighted(0.05), packet()), 100),
    ) {
        let mut line = Line::open(300, 1000);
        for (from_client, control, packet) in packets {
            let packet_type = packet.packet_type();
            // These would change the version that the script encodes at.
            if announces_a_version(packet_type) {
                continue;
            }
            let channel = if control { ChannelId::CONTROL } else { SESSION };
            let passed = if from_client {
                line.client_sends(channel, packet).unwrap();
                line.broker_reads()
            } else {
                line.broker_sends(channel, packet).unwrap();
                prop_assert!(line.broker_reads().iter().all(|it| matches!(it, Packet::FlowToken(_))));
                line.client_reads()
            };
            prop_assert_eq!(Vec::from_iter(passed.iter().map(Packet::packet_type)), [packet_type]);
        }
    }
}

fn announces_a_version(packet_type: Type) -> bool {
    let name = packet_type.name().unwrap();
    name.starts_with("CONNECT") || name.contains("CREATESESSION") || name.contains("TOPOLOGY")
}
