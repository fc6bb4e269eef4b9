//! The broker's granter.

use std::{hint::black_box, time::Instant};

use artemis_core_codec::{
    SimpleString,
    credit::{
        AddressSettings, ConnectionId, Decision, Granter, GranterSettings, Policy, SessionId,
    },
};

use crate::{CHANNEL, Suite, numbered_address, shuffled};

const REQUESTS: usize = 10_000;

pub fn add(suite: &mut Suite) {
    suite.add("granter_request", REQUESTS, || request(64));
    for size in [10, 1000, 100_000] {
        suite.add(&format!("scaling_granter_addresses_{size}"), REQUESTS, || request(size));
        suite.add(&format!("scaling_granter_parked_{size}"), size, || park_and_release(size));
    }
}

/// A granter whose addresses block at two messages, and hold one each.
fn granter(count: usize) -> (Granter, Vec<SimpleString>) {
    let mut granter =
        Granter::new(GranterSettings::new().with_max_addresses(count).with_max_parked(count));
    let settings = AddressSettings::new().with_policy(Policy::Block).with_max_messages(Some(2));
    let addresses: Vec<SimpleString> =
        (0..count).map(|index| numbered_address(index).into()).collect();
    for address in &addresses {
        granter.configure(address, Some(settings)).unwrap();
        granter.add_message(address, 1024).unwrap();
    }
    (granter, addresses)
}

/// Requests on addresses that have room, each answered at once.
fn request(count: usize) -> impl FnMut() {
    let (mut granter, addresses) = granter(count);
    let order: Vec<usize> = shuffled(REQUESTS, count).collect();
    let (session, now) = (SessionId::new(ConnectionId(1), CHANNEL), Instant::now());
    move || {
        for &index in &order {
            granter.handle_request(session, &addresses[index].borrowed(), 32_768, now).unwrap();
            black_box(&granter.poll_reply().unwrap());
        }
    }
}

/// Fills every address and parks a request on it, then drains them all.
fn park_and_release(count: usize) -> impl FnMut() {
    let (mut granter, addresses) = granter(count);
    let now = Instant::now();
    move || {
        for (connection, address) in (0..).zip(&addresses) {
            granter.add_message(address, 1024).unwrap();
            let session = SessionId::new(ConnectionId(connection), CHANNEL);
            assert!(matches!(
                granter.handle_request(session, address, 32_768, now),
                Ok(Decision::Park(_))
            ));
        }
        for address in &addresses {
            granter.remove_message(address, 1024).unwrap();
            black_box(&granter.poll_reply().unwrap());
        }
    }
}
