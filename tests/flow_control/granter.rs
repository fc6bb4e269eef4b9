//! The broker's side.

use std::time::Duration;

use artemis_core_codec::SimpleString;
use artemis_core_codec::credit::Decision::{Grant, Park, Refuse};
use artemis_core_codec::credit::{
    AddressSettings, Admission, Cause, ConnectionId, DiskPolicy, Granter, GranterSettings,
    NegativeCredits, Policy, RequestError, UsageError,
};

use crate::support::*;

const POLICIES: [Policy; 4] = [Policy::Page, Policy::Block, Policy::Fail, Policy::Drop];

/// A granter on which each of `addresses` holds one message of 100 bytes.
fn filled(settings: GranterSettings, addresses: &[&str]) -> Granter {
    let mut granter = Granter::new(settings);
    addresses.iter().for_each(|address| granter.add_message(&name(address), 100).unwrap());
    granter
}

fn with_timeout(mut settings: GranterSettings, millis: u64) -> GranterSettings {
    settings.address_defaults.park_timeout = Some(Duration::from_millis(millis));
    settings
}

#[test]
fn the_defaults_are_as_documented() {
    let it = GranterSettings::default();
    assert_eq!((it.global_max_bytes, it.disk_max_bytes), (Some(1_073_741_824), None));
    assert_eq!(
        (it.disk_policy, it.exempt_prefixes),
        (DiskPolicy::Block, vec![name("activemq.management")])
    );
    assert_eq!((it.max_addresses, it.max_address_len), (100_000, 1_024));
    assert_eq!(
        (it.max_parked, it.max_parked_per_connection, it.max_replies),
        (100_000, 10_000, 200_000)
    );
    assert_eq!(it.address_defaults, AddressSettings::default());
    let it = it.address_defaults;
    assert_eq!((it.policy, it.max_bytes, it.max_messages), (Policy::Page, None, None));
    assert_eq!((it.park_timeout, it.flow_control), (None, true));
}

#[test]
fn each_policy_meets_each_limit() {
    let address = AddressSettings::new();
    for (cause, address, global) in [
        (Cause::AddressBytes, address.with_max_bytes(Some(100)), None),
        (Cause::AddressMessages, address.with_max_messages(Some(2)), None),
        (Cause::GlobalMemory, address, Some(100)),
    ] {
        for (policy, flow_control, decision, admission) in [
            (Policy::Page, true, Grant, Admission::Page),
            (Policy::Block, true, Park(cause), Admission::Accept),
            (Policy::Fail, true, Refuse(cause), Admission::Reject(cause)),
            (Policy::Drop, true, Grant, Admission::Drop(cause)),
            (Policy::Page, false, Grant, Admission::Page),
            (Policy::Block, false, Grant, Admission::Page),
            (Policy::Fail, false, Grant, Admission::Reject(cause)),
            (Policy::Drop, false, Grant, Admission::Drop(cause)),
        ] {
            let mut granter = Granter::new(GranterSettings::new().with_global_max_bytes(global));
            let address = address.with_policy(policy).with_flow_control(flow_control);
            granter.configure(&orders(), Some(address)).unwrap();
            granter.add_message(&orders(), 99).unwrap();
            assert_eq!(ask(&mut granter, "orders", 1), Grant);
            assert_eq!(granter.admit(&orders()), Admission::Accept);
            granter.add_message(&orders(), 1).unwrap();
            assert_eq!(ask(&mut granter, "orders", 1), decision, "{address:?}");
            assert_eq!(granter.admit(&orders()), admission, "{address:?}");
        }
    }
}

#[test]
fn a_full_disk_comes_before_the_address_and_an_operator_before_both() {
    for policy in POLICIES {
        let usual = filled(full_at_100(policy), &["orders"]).admit(&orders());
        for (disk_policy, decision, admission) in [
            (DiskPolicy::Block, Park(Cause::Disk), usual),
            (DiskPolicy::Fail, Refuse(Cause::Disk), Admission::Reject(Cause::Disk)),
            (DiskPolicy::Drop, Grant, Admission::Drop(Cause::Disk)),
        ] {
            let settings = full_at_100(policy).with_disk_max_bytes(Some(10));
            let mut granter = filled(settings.with_disk_policy(disk_policy), &["orders"]);
            granter.set_disk_usage(9);
            assert_eq!(granter.admit(&orders()), usual);
            granter.set_disk_usage(10);
            assert_eq!(ask(&mut granter, "orders", 1), decision);
            granter.block(&orders()).unwrap();
            assert_eq!(ask(&mut granter, "orders", 1), Refuse(Cause::Operator));
            assert_eq!(granter.admit(&orders()), admission);
            granter.unblock(&orders());
            assert_eq!(granter.status(&orders()).decision, decision);
        }
    }
}

#[test]
fn a_reply_echoes_the_address_while_usage_is_that_of_the_bare_one() {
    let mut granter = filled(full_at_100(Policy::Block), &["a::q1"]);
    // A lone surrogate, which no conversion to text would keep.
    let odd: SimpleString = "a::".encode_utf16().chain([0xD800]).collect();
    let decision = granter.handle_request(session(1, 1), &odd, 0, at(0));
    assert_eq!(decision, Ok(Park(Cause::AddressBytes)));
    assert_eq!(granter.addresses().collect::<Vec<_>>(), [&name("a")]);
    granter.remove_message(&name("a"), 100).unwrap();
    let reply = granter.poll_reply().unwrap();
    assert_eq!((reply.address, reply.credits, reply.refusal), (odd, 0, None));
}

#[test]
fn every_kind_of_release_grants_in_order() {
    let releases: [fn(&mut Granter); 4] = [
        |it| it.remove_message(&orders(), 100).unwrap(),
        |it| it.resize_message(&orders(), 100, 99).unwrap(),
        |it| it.configure(&orders(), Some(AddressSettings::new())).unwrap(),
        |it| it.set_settings(full_at_100(Policy::Page)),
    ];
    for release in releases {
        let mut granter = filled(full_at_100(Policy::Block), &["orders"]);
        for (connection, credits) in [(2, 1), (1, 2), (2, 3)] {
            granter.handle_request(session(connection, 1), &orders(), credits, at(0)).unwrap();
        }
        assert_eq!((replies(&mut granter), granter.parked()), (vec![], 3));
        release(&mut granter);
        assert_eq!(replies(&mut granter), [(1, None), (2, None), (3, None)]);
    }
}

#[test]
fn a_broker_wide_release_frees_addresses_in_order_except_those_still_full() {
    let settings = full_at_100(Policy::Block).with_global_max_bytes(Some(200));
    let releases: [fn(&mut Granter); 2] = [
        |it| it.remove_message(&name("other"), 100).unwrap(),
        |it| it.set_settings(full_at_100(Policy::Block)),
    ];
    for release in releases {
        let mut granter = filled(settings.clone(), &["full", "other"]);
        for (credits, address) in (0..).zip(["full", "z", "y", "x", "w", "v", "z"]) {
            ask(&mut granter, address, credits);
        }
        release(&mut granter);
        assert_eq!(replies(&mut granter), [1, 6, 2, 3, 4, 5].map(|credits| (credits, None)));
        assert_eq!(granter.status(&name("full")).parked, 1);
    }
}

#[test]
fn a_request_waits_out_one_cause_after_another() {
    let settings = full_at_100(Policy::Block).with_global_max_bytes(Some(100));
    let mut granter = filled(settings.with_disk_max_bytes(Some(1)), &["orders", "other"]);
    assert_eq!(ask(&mut granter, "orders", 1), Park(Cause::AddressBytes));
    granter.remove_message(&orders(), 100).unwrap();
    assert_eq!(granter.status(&orders()).decision, Park(Cause::GlobalMemory));
    granter.set_disk_usage(1);
    granter.remove_message(&name("other"), 100).unwrap();
    assert_eq!(replies(&mut granter), []);
    granter.set_disk_usage(0);
    assert_eq!(replies(&mut granter), [(1, None)]);
}

#[test]
fn a_disk_that_fills_answers_parked_requests_unless_it_blocks() {
    for (policy, expected) in [
        (DiskPolicy::Block, vec![]),
        (DiskPolicy::Fail, vec![(1, Some(Cause::Disk))]),
        (DiskPolicy::Drop, vec![(1, None)]),
    ] {
        let settings = full_at_100(Policy::Block).with_disk_max_bytes(Some(1));
        let mut granter = filled(settings.with_disk_policy(policy), &["orders"]);
        ask(&mut granter, "orders", 1);
        granter.set_disk_usage(1);
        assert_eq!(replies(&mut granter), expected);
    }
}

#[test]
fn a_parked_request_is_refused_at_its_deadline_and_only_once() {
    let mut granter = filled(with_timeout(full_at_100(Policy::Block), 10), &["a", "b"]);
    assert_eq!(granter.poll_timeout(), None);
    for (address, millis) in [("a", 0), ("b", 1), ("a", 2), ("a", 5)] {
        granter.handle_request(session(1, 1), &name(address), millis, at(millis as u64)).unwrap();
    }
    granter.handle_timeout(at(9));
    assert_eq!((replies(&mut granter), granter.poll_timeout()), (vec![], Some(at(10))));
    granter.handle_timeout(at(12));
    assert_eq!(replies(&mut granter), [0, 2, 1].map(|it| (it, Some(Cause::AddressBytes))));
    assert_eq!(granter.poll_timeout(), Some(at(15)));
    granter.remove_message(&name("a"), 100).unwrap();
    assert_eq!((replies(&mut granter), granter.poll_timeout()), (vec![(5, None)], None));
}

#[test]
fn a_timeout_past_the_end_of_time_is_none() {
    let mut settings = full_at_100(Policy::Block);
    settings.address_defaults.park_timeout = Some(Duration::MAX);
    let mut granter = filled(settings, &["orders"]);
    ask(&mut granter, "orders", 1);
    assert_eq!((granter.parked(), granter.poll_timeout()), (1, None));
}

#[test]
fn closing_cancels_only_that_sessions_requests_and_replies() {
    let mut granter = filled(full_at_100(Policy::Block), &["full"]);
    for (credits, from) in (0..).zip([session(1, 1), session(1, 2), session(2, 1), session(2, 2)]) {
        granter.handle_request(from, &name("full"), credits + 10, at(0)).unwrap();
        granter.handle_request(from, &name("empty"), credits, at(0)).unwrap();
    }
    granter.close_session(session(1, 1));
    granter.close_connection(ConnectionId(2));
    granter.remove_message(&name("full"), 100).unwrap();
    assert_eq!(replies(&mut granter), [(1, None), (11, None)]);
}

#[test]
fn with_no_room_to_park_a_sessions_requests_are_refused_in_order() {
    let settings = full_at_100(Policy::Block);
    for settings in
        [settings.clone().with_max_parked(3), settings.with_max_parked_per_connection(3)]
    {
        let mut granter = filled(settings, &["a", "b"]);
        granter.handle_request(session(1, 2), &name("a"), 1, at(0)).unwrap();
        ask(&mut granter, "a", 2);
        ask(&mut granter, "b", 3);
        assert_eq!(ask(&mut granter, "a", 4), Refuse(Cause::TooManyParked));
        assert_eq!(replies(&mut granter), [2, 4].map(|it| (it, Some(Cause::TooManyParked))));
        assert_eq!(ask(&mut granter, "a", 5), Park(Cause::AddressBytes));
        assert_eq!(ask(&mut granter, "empty", 6), Grant);
    }
}

#[test]
fn one_connection_cannot_take_all_the_parking() {
    let mut granter = filled(full_at_100(Policy::Block).with_max_parked_per_connection(1), &["a"]);
    for (from, expected) in [
        (session(1, 1), Park(Cause::AddressBytes)),
        (session(1, 2), Refuse(Cause::TooManyParked)),
        (session(2, 1), Park(Cause::AddressBytes)),
    ] {
        assert_eq!(granter.handle_request(from, &name("a"), 1, at(0)), Ok(expected));
    }
}

#[test]
fn a_full_table_turns_new_addresses_away_until_one_leaves() {
    let cause = Cause::TooManyAddresses;
    let mut granter = filled(GranterSettings::new().with_max_addresses(2), &["a", "b"]);
    assert_eq!(["a", "c"].map(|it| ask(&mut granter, it, 1)), [Grant, Refuse(cause)]);
    assert_eq!(granter.admit(&name("c")), Admission::Reject(cause));
    assert_eq!(granter.add_message(&name("c"), 1), Err(UsageError::Untracked(cause)));
    assert_eq!(granter.block(&name("c")), Err(UsageError::Untracked(cause)));

    granter.remove_message(&name("b"), 100).unwrap();
    assert_eq!((ask(&mut granter, "c", 1), granter.addresses().len()), (Grant, 1));
}

#[test]
fn an_overlong_address_is_never_kept() {
    let cause = Cause::AddressTooLong;
    let mut granter = filled(full_at_100(Policy::Block).with_max_address_len(4), &["a"]);
    assert_eq!(["four", "fives"].map(|it| ask(&mut granter, it, 1)), [Grant, Refuse(cause)]);
    assert_eq!(granter.admit(&name("fives")), Admission::Reject(cause));
    let decisions = ["a::qq", "a::q"].map(|it| ask(&mut granter, it, 1));
    assert_eq!(decisions, [Refuse(cause), Park(Cause::AddressBytes)]);
}

#[test]
fn a_negative_request_and_a_backlog_of_replies_are_errors() {
    let mut granter = Granter::new(GranterSettings::new().with_max_replies(2));
    let mut ask = |credits| granter.handle_request(session(1, 1), &orders(), credits, at(0));
    assert_eq!(ask(-1), Err(RequestError::Negative(NegativeCredits(-1))));
    assert_eq!([ask(1), ask(2), ask(3)], [Ok(Grant), Ok(Grant), Err(RequestError::Backlog)]);
    assert_eq!(replies(&mut granter), [(1, None), (2, None)]);
}

#[test]
fn usage_that_does_not_add_up_is_an_error_and_changes_nothing() {
    let mut granter = filled(GranterSettings::new(), &["a", "b"]);
    let before = (granter.usage(), granter.status(&name("a")));
    for outcome in [
        granter.remove_message(&name("a"), 101),
        granter.remove_message(&name("c"), 0),
        granter.resize_message(&name("c"), 0, 1),
        granter.add_message(&name("c"), u64::MAX),
    ] {
        assert_eq!(outcome, Err(UsageError::OutOfRange));
    }
    assert_eq!((granter.usage(), granter.status(&name("a"))), before);
    assert_eq!(granter.addresses().len(), 2);
}

#[test]
fn the_status_counts_an_addresss_parked_requests() {
    let mut granter = filled(full_at_100(Policy::Block), &["a"]);
    for parked in 0..3 {
        assert_eq!(granter.status(&name("a")).parked, parked);
        ask(&mut granter, "a", 1);
    }
}
