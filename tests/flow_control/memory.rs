//! What allocates, and how memory grows.

use std::ops::Range;

use allocation_counter::measure;
use artemis_core_codec::credit::{
    Acquire, Cause, ConnectionId, CreditManager, CreditSettings, Decision, Event, Granter,
    GranterSettings, Policy, Sessions,
};
use artemis_core_codec::packet::CreditGrant;
use artemis_core_codec::sync::SharedCreditManager;
use artemis_core_codec::{ChannelId, Encode, Framer, SimpleString, dispatch};

use crate::support::*;

fn addresses(count: usize) -> Vec<SimpleString> {
    (0..count).map(|index| name(&format!("address.{index:06}"))).collect()
}

#[test]
fn sending_asking_blocking_and_granting_allocate_nothing() {
    for settings in [window(4_096), overdraft(4_096)] {
        let mut it = OneProducer::new(settings);
        let (mut paid, mut blocks) = (0, 0);
        let counts = measure(|| {
            for round in 0..1_000 {
                paid += u32::from(it.try_send(500));
                while round % 10 == 0
                    && let Some(event) = it.manager.poll_event()
                {
                    match event {
                        Event::Request { credits, .. } => it.grant(credits),
                        Event::Blocked(_) => blocks += 1,
                        _ => {}
                    }
                }
            }
        });
        assert!(paid > 300 && blocks > 10, "{paid} paid, {blocks} blocks");
        assert_eq!(counts.count_total, 0);
    }
}

#[test]
fn a_stream_of_grants_allocates_nothing_even_as_it_wakes_and_evicts() {
    let mut manager = CreditManager::new(CreditSettings::new().with_max_idle(8));
    let mut stream = Vec::new();
    for (index, address) in addresses(64).into_iter().enumerate() {
        let producer = manager.producer(&address).unwrap();
        match index % 2 {
            0 => assert!(matches!(manager.acquire(&producer, 1, at(0)), Ok(Acquire::Queued(_)))),
            _ => assert!(manager.try_acquire(&producer, 1, at(0)).is_err()),
        }
        CreditGrant::new(32_768, address).encode(ChannelId(10), None, &mut stream).unwrap();
    }
    events(&mut manager);
    assert_eq!(manager.sizes().addresses, 64);
    let mut sessions = Sessions::new();
    sessions.insert(ChannelId(10), manager);

    let counts = measure(|| {
        let (mut framer, mut unread) = (Framer::new(), &stream[..]);
        while let Some(frame) = framer.split(&mut unread).unwrap() {
            dispatch::credits(frame, &mut sessions).unwrap();
        }
    });
    assert_eq!(counts.count_total, 0);
    let manager = sessions.get_mut(ChannelId(10)).unwrap();
    assert_eq!((events(manager).len(), manager.sizes().addresses), (64, 32 + 8));
}

#[test]
fn the_thread_safe_manager_allocates_nothing_while_no_sender_waits() {
    let (manager, mut events) = SharedCreditManager::new(window(4_096));
    let producer = manager.producer(&orders()).unwrap();
    let counts = measure(|| {
        for _ in 0..1_000 {
            while let Some(Event::Request { address, credits }) = events.try_recv() {
                manager.handle_grant(&address, credits).unwrap();
            }
            producer.try_acquire(100).unwrap();
            producer.acquire_blocking(100, None).unwrap();
        }
    });
    assert_eq!(counts.count_total, 0);
}

/// Checks the bytes held for each item, at three scales. Tables double, so allow for that.
fn assert_flat<T>(limit: i64, build: impl Fn(&[SimpleString]) -> T) {
    let each = [10, 1_000, 100_000].map(|count| {
        let (addresses, mut built) = (addresses(count), None);
        measure(|| built = Some(build(&addresses))).bytes_current / count as i64
    });
    println!("bytes each: {each:?}");
    let (least, most) = (each.iter().min().unwrap(), each.iter().max().unwrap());
    assert!(*most < limit && *most < 2 * least, "{each:?}");
}

#[test]
fn the_managers_memory_per_address_is_flat() {
    assert_flat(1_024, |addresses| {
        let mut manager = CreditManager::new(CreditSettings::new());
        let handles: Vec<_> = addresses.iter().map(|it| manager.producer(it).unwrap()).collect();
        (manager, handles)
    });
}

#[test]
fn the_granters_memory_per_parked_request_is_flat() {
    assert_flat(2_048, |addresses| {
        let mut granter = Granter::new(full_at_100(Policy::Block).with_global_max_bytes(Some(0)));
        for (index, address) in (0..).zip(addresses) {
            granter.handle_request(session(index / 10, index as i64), address, 1, at(0)).unwrap();
        }
        assert_eq!(granter.parked(), addresses.len());
        granter
    });
}

#[test]
fn the_granters_memory_per_address_is_flat() {
    assert_flat(512, |addresses| {
        let mut granter = Granter::new(GranterSettings::new());
        addresses.iter().for_each(|address| granter.add_message(address, 1).unwrap());
        granter
    });
}

/// The broker has room for the first half, and is full for the second.
#[test]
fn a_million_addresses_from_one_peer_hold_no_more_than_its_share() {
    let settings = full_at_100(Policy::Block).with_disk_max_bytes(Some(1));
    let mut granter = Granter::new(settings);
    let answers = |granter: &mut Granter, numbers: Range<u32>, expected: Option<Cause>| {
        let mut count = 0;
        for number in numbers {
            let address = SimpleString::from_iter([(number >> 8) as u16, number as u8 as u16]);
            granter.handle_request(session(1, 1), &address, 1, at(0)).unwrap();
            count += granter.poll_reply().map_or(0, |reply| u32::from(reply.refusal == expected));
        }
        count
    };

    let counts = measure(|| assert_eq!(answers(&mut granter, 0..500_000, None), 500_000));
    assert!(counts.bytes_max < 1_024 && granter.addresses().len() == 0, "{counts:?}");

    granter.set_disk_usage(1);
    let no_room = Some(Cause::TooManyParked);
    let counts =
        measure(|| assert_eq!(answers(&mut granter, 500_000..1_000_000, no_room), 490_000));
    assert!(counts.bytes_max < 16 << 20, "{counts:?}");
    assert_eq!((granter.parked(), granter.addresses().len()), (10_000, 10_000));

    let another_peer = granter.handle_request(session(2, 1), &orders(), 1, at(0));
    assert_eq!(another_peer, Ok(Decision::Park(Cause::Disk)));
    granter.close_connection(ConnectionId(1));
    assert_eq!((granter.parked(), granter.addresses().len()), (1, 1));
}

#[test]
fn sessions_and_addresses_that_come_and_go_leave_nothing_behind() {
    let mut granter = Granter::new(full_at_100(Policy::Block).with_global_max_bytes(Some(0)));
    let mut manager = CreditManager::new(CreditSettings::new().with_max_idle(4));
    let addresses = addresses(5_000);
    let counts = measure(|| {
        for (index, address) in (0..).zip(&addresses) {
            let from = session(index % 2 * index, index as i64);
            granter.handle_request(session(0, -1), &orders(), 1, at(0)).unwrap();
            granter.handle_request(from, address, 1, at(0)).unwrap();
            granter.close_session(from);
            granter.close_session(session(0, -1));

            let producer = manager.producer(address).unwrap();
            let Ok(Acquire::Queued(ticket)) = manager.acquire(&producer, 1, at(0)) else {
                panic!("paid without credit");
            };
            events(&mut manager);
            manager.handle_refusal(address, 32_768).unwrap();
            manager.cancel(ticket);
        }
    });
    assert!(counts.bytes_max < 16_384, "{counts:?}");
}

#[test]
fn a_peer_cannot_grow_a_manager_that_is_not_being_polled() {
    let (mut it, unknown) = (OneProducer::new(window(1_000)), name("unknown"));
    let counts = measure(|| {
        for _ in 0..1_000 {
            it.refuse(1);
            it.grant(1_000);
            it.manager.handle_grant(&unknown, 1).unwrap();
        }
    });
    assert_eq!(counts.count_total, 0);
    assert_eq!(it.events(), [request(500), refused()]);
}

#[test]
fn events_that_wait_to_be_polled_allocate_nothing() {
    let mut manager = CreditManager::new(CreditSettings::new());
    let producers = Vec::from_iter(addresses(64).iter().map(|it| manager.producer(it).unwrap()));
    let counts = measure(|| {
        for producer in &producers {
            assert!(manager.try_acquire(producer, 50_000, at(0)).is_err());
            manager.handle_grant(producer.address(), 50_000).unwrap();
        }
    });
    assert_eq!(counts.count_total, 0);
    assert!(events(&mut manager).len() > 2 * 64);
}
