//! Cases from Artemis's own bug history, named for their ARTEMIS tickets, and some of ours.

use std::collections::VecDeque;

use artemis_core_codec::credit::{
    Acquire, AcquireError, AddressSettings, Admission, Cause, CreditManager, CreditSettings,
    Decision, Event, Granter, GranterSettings, Policy, Usage,
};

use crate::support::*;

#[test]
fn artemis_6031_an_overdraft_that_ends_at_zero_has_a_request_out() {
    for (cost, expected) in
        [(599, vec![]), (600, vec![request(600), blocked()]), (601, vec![request(601), blocked()])]
    {
        let mut it = OneProducer::new(overdraft(1_000));
        assert!(it.try_send(400));
        assert_eq!(it.books(), (600, 0));
        assert!(it.try_send(cost));
        assert_eq!(it.events(), expected);
        if cost >= 600 {
            it.grant(cost as i32);
            assert_eq!(it.events(), [unblocked()]);
        }
    }
}

#[test]
fn artemis_4003_the_debt_of_a_large_message_is_requested() {
    let mut it = OneProducer::new(overdraft(1_024));
    let chunks = [102_400; 10].into_iter().chain([24_576]);
    assert_eq!(chunks.inspect(|&chunk| assert!(it.try_send(chunk))).sum::<u32>(), 1 << 20);
    assert_eq!(it.events(), [request(102_400), blocked()]);
    it.grant(102_400);
    assert_eq!(it.events(), [request((1 << 20) - 102_400)]);
    it.grant((1 << 20) - 102_400);
    assert_eq!((it.events(), it.books()), (vec![unblocked()], (1_024, 0)));
}

#[test]
fn artemis_4453_an_address_that_awaits_a_grant_survives_1500_others() {
    let mut it = OneProducer::new(CreditSettings::new());
    let ticket = it.queue(1);
    it.events();
    let OneProducer { mut manager, producer } = it;
    drop(producer);
    for index in 1..1_500 {
        let address = name(&format!("anonymous.{index}"));
        assert!(manager.try_acquire_anonymous(&address, 1, at(0)).is_err());
        events(&mut manager);
        manager.handle_grant(&address, 32_768).unwrap();
    }
    events(&mut manager);
    assert_eq!((manager.sizes().addresses, manager.sizes().idle), (1_001, 1_000));
    assert_eq!(manager.snapshot(&name("anonymous.499")), None);
    assert!(manager.snapshot(&name("anonymous.500")).is_some());

    manager.handle_grant(&orders(), 32_768).unwrap();
    assert_eq!(events(&mut manager), [Event::Ready(ticket)]);
    assert_eq!(manager.claim(ticket), Some(Ok(())));
    assert_eq!((manager.sizes().addresses, manager.sizes().idle), (1_000, 1_000));
}

#[test]
fn artemis_1776_a_recreated_session_asks_anew_and_unblocks_once() {
    for settings in [window(1_000), overdraft(1_000)] {
        let mut it = OneProducer::funded(settings);
        it.try_send(1_000);
        assert_eq!(it.events(), [request(1_000), blocked()]);
        it.manager.reset();
        assert_eq!(it.events(), [request(1_000)]);
        it.grant(1_000);
        it.grant(1_000);
        assert_eq!(it.events(), [unblocked()]);
    }
}

#[test]
fn artemis_1776_a_reattached_session_keeps_its_state() {
    use artemis_core_codec::{ChannelId, credit::Sessions};
    let mut it = OneProducer::funded(window(1_000));
    let ticket = it.queue(1_000);
    it.events();
    let (mut old, mut new) = (Sessions::<CreditManager>::new(), Sessions::new());
    old.insert(ChannelId(10), it.manager);
    new.insert(ChannelId(10), old.remove(ChannelId(10)).unwrap());

    let manager = new.get_mut(ChannelId(10)).unwrap();
    manager.handle_grant(&orders(), 1_000).unwrap();
    assert_eq!(manager.claim(ticket), Some(Ok(())));
    assert_eq!(events(manager), [unblocked()]);
}

/// tests/loom runs the same four on threads.
#[test]
fn artemis_1506_acquire_grant_reset_and_close_return_in_every_order() {
    let orderings = (0..256).map(|code| [0, 2, 4, 6].map(|shift| code >> shift & 3));
    let mut played = 0;
    for steps in orderings.filter(|steps| (0..4).all(|step| steps.contains(&step))) {
        let mut it = OneProducer::new(window(1_000));
        let mut outcome = None;
        let mut ticket = None;
        for step in steps {
            match step {
                0 => match it.manager.acquire(&it.producer, 100, at(0)) {
                    Ok(Acquire::Queued(queued)) => ticket = Some(queued),
                    other => outcome = Some(other.map(drop)),
                },
                1 => it.grant(500),
                2 => it.manager.reset(),
                _ => it.manager.close(),
            }
            outcome = outcome.or_else(|| it.manager.claim(ticket?));
        }
        let (before, after) = steps.split_at(steps.iter().position(|&step| step == 0).unwrap());
        let expected = match (before.last(), after.get(1)) {
            _ if before.contains(&3) => Err(AcquireError::Closed(orders())),
            (Some(1), _) | (_, Some(1)) => Ok(()),
            (_, Some(2)) => Err(AcquireError::Reset(orders())),
            _ => Err(AcquireError::Closed(orders())),
        };
        assert_eq!(outcome, Some(expected), "{steps:?}");
        played += 1;
    }
    assert_eq!(played, 24);
}

#[test]
fn artemis_3940_a_limit_on_messages_alone_is_enforced() {
    let cause = Cause::AddressMessages;
    for (policy, decision, reply) in [
        (Policy::Block, Decision::Park(cause), None),
        (Policy::Fail, Decision::Refuse(cause), Some(cause)),
    ] {
        let address = AddressSettings::new().with_policy(policy).with_max_messages(Some(10));
        let mut granter = Granter::new(GranterSettings::new().with_address_defaults(address));
        (0..10).for_each(|_| granter.add_message(&orders(), 1).unwrap());
        assert_eq!(ask(&mut granter, "orders", 1), decision);
        granter.remove_message(&orders(), 1).unwrap();
        assert_eq!(ask(&mut granter, "orders", 2), Decision::Grant);
        assert_eq!(replies(&mut granter), [(1, reply), (2, None)]);
    }
}

#[test]
fn artemis_4569_closed_sessions_leave_nothing_parked() {
    let mut granter = Granter::new(full_at_100(Policy::Block));
    granter.add_message(&orders(), 100).unwrap();
    let sessions = (0..10_000).map(|channel| session(1, channel));
    for from in sessions.clone() {
        granter.handle_request(from, &orders(), 1, at(0)).unwrap();
    }
    assert_eq!(granter.parked(), 10_000);
    sessions.rev().for_each(|from| granter.close_session(from));
    assert_eq!(granter.parked(), 0);
    granter.remove_message(&orders(), 100).unwrap();
    assert_eq!((granter.poll_reply(), granter.addresses().len()), (None, 0));
}

#[test]
fn artemis_2057_credit_does_not_build_up_over_a_million_sends() {
    let (mut it, mut below) = (OneProducer::new(CreditSettings::new()), dice());
    let mut withheld = VecDeque::new();
    let (mut sent, mut spent, mut granted) = (0, 0, 0);
    while sent < 1_000_000 {
        let cost = below(2_048);
        let paid = it.try_send(cost);
        if paid {
            (sent, spent) = (sent + 1, spent + i64::from(cost));
        }
        withheld.extend(it.requests());
        assert!(paid || !withheld.is_empty());
        if below(16) == 0
            && let Some(credits) = withheld.pop_front()
        {
            it.grant(credits);
            granted += i64::from(credits);
            let (balance, requested) = it.books();
            assert!(balance == granted - spent && balance + requested <= 65_536);
        }
    }
}

#[test]
fn artemis_1710_a_full_broker_can_still_be_managed() {
    let settings = full_at_100(Policy::Fail).with_global_max_bytes(Some(100));
    let mut granter = Granter::new(settings.with_disk_max_bytes(Some(1)));
    granter.add_message(&orders(), 100).unwrap();
    assert_eq!(ask(&mut granter, "activemq.managemen", 1), Decision::Refuse(Cause::GlobalMemory));
    granter.set_disk_usage(1);
    for address in ["activemq.management", "activemq.management.reply"] {
        assert_eq!(ask(&mut granter, address, 1), Decision::Grant);
        assert_eq!(granter.admit(&name(address)), Admission::Accept);
    }
}

#[test]
fn artemis_3021_usage_returns_to_exactly_zero() {
    let (mut granter, mut below) = (Granter::new(GranterSettings::new()), dice());
    let mut sizes: Vec<u64> = (0..1_000).map(|_| below(10_000).into()).collect();
    sizes.iter().for_each(|&size| granter.add_message(&orders(), size).unwrap());
    for size in &mut sizes {
        let old = std::mem::replace(size, below(10_000).into());
        granter.resize_message(&name("orders::q"), old, *size).unwrap();
    }
    let held = Usage { bytes: sizes.iter().sum(), messages: 1_000 };
    assert_eq!((granter.usage(), granter.status(&orders()).usage), (held, held));
    sizes.iter().for_each(|&size| granter.remove_message(&orders(), size).unwrap());
    assert_eq!((granter.usage(), granter.addresses().len()), (Usage::default(), 0));
}

#[test]
fn two_waiters_of_30000_bytes_both_finish_in_order() {
    let mut it = OneProducer::new(CreditSettings::new());
    let tickets = [it.queue(30_000), it.queue(30_000)];
    let mut finished = Vec::new();
    while let Some(event) = it.manager.poll_event() {
        match event {
            Event::Request { credits, .. } => it.grant(credits),
            Event::Ready(ticket) => finished.push((ticket, it.manager.claim(ticket))),
            _ => {}
        }
    }
    assert_eq!(finished, tickets.map(|ticket| (ticket, Some(Ok(())))));
}

#[test]
fn late_grants_for_40000_refusals_leave_one_window() {
    let mut it = OneProducer::new(CreditSettings::new());
    for _ in 0..40_000 {
        assert!(!it.try_send(1_024));
        assert_eq!(it.requests(), [32_768]);
        it.refuse(32_768);
    }
    (0..40_000).for_each(|_| it.grant(32_768));
    assert_eq!(it.books(), (65_536, 0));
}
