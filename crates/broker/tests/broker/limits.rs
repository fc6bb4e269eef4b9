//! Memory, the store and the temporary file at their limits.

use std::{fs, time::Duration};

use artemis_core_broker::{
    Settings,
    cursor::{CursorKind, Limits},
};
use artemis_core_codec::{
    Encode, Packet, Version,
    credit::{AddressSettings, DiskPolicy, Policy},
    packet::*,
    types::ExceptionCode,
};

use crate::{peer::*, programs::ExampleBroker};

const MIB: usize = 1 << 20;

/// A line of `/proc/PID/status`, in bytes.
fn memory(broker: &ExampleBroker, line: &str) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", broker.process.child.id())).unwrap();
    status
        .split_whitespace()
        .skip_while(|&word| word != line)
        .nth(1)
        .unwrap()
        .parse::<usize>()
        .unwrap()
        << 10
}

/// Fills a queue with durable messages and others in turn, and drains it. Returns the peak of memory.
fn drain_backlog(flags: &str, bytes: usize, size: usize) -> usize {
    let (broker, count) = (ExampleBroker::start(flags), (bytes / size) as i64);
    let mut peer = Peer::with_queues(broker.port, &["q"]);
    for number in 0..count {
        let send = message_with("q", number, size, |builder| builder.durable(number % 1_000 < 700));
        peer.post(send.with_requires_response(false));
    }
    assert_eq!(peer.depth("q"), Some(count));
    let consumer = peer.consume("q", MIB as i32);
    let cost =
        Deliver::new(message("q", 0, size).message, consumer).encoded_len(Version::LATEST).unwrap();
    for number in 0..count {
        let received = peer.receive().unwrap();
        assert_eq!(received.number, number);
        if (number + 1) % 16 == 0 || number + 1 == count {
            peer.send(Acknowledge::new(consumer, received.headers.message_id));
            peer.send(FlowToken::new(consumer, 16 * cost as i32));
        }
    }
    assert_eq!(peer.depth("q"), Some(0));
    let peak = memory(&broker, "VmHWM:");
    println!("{count} messages of {size} bytes took {} MiB at most", peak / MIB);
    peak
}

#[test]
fn a_backlog_drains_in_order_in_a_fraction_of_its_size() {
    assert!(drain_backlog("--max-bytes 1000000", 64 * MIB, 32 << 10) < 32 * MIB);
}

#[test]
#[ignore = "writes 2 GB, and needs --release"]
fn a_backlog_of_2_gb_drains_in_order_within_128_mib() {
    assert!(drain_backlog("", 2 << 30, 1 << 10) < 128 * MIB);
}

#[test]
fn an_idle_connection_keeps_no_large_buffer() {
    let broker = ExampleBroker::start("--temporary --max-bytes 1000000000");
    let mut peer = Peer::with_queues(broker.port, &["q"]);
    let idle = memory(&broker, "VmRSS:");
    peer.call(message("q", 1, 100 * MIB)).unwrap();
    assert_eq!(peer.drain_numbers("q"), [1]);
    assert!(memory(&broker, "VmRSS:") < idle + 10 * MIB);
}

/// Whether the next answer to a credit request is a grant.
fn is_granted(peer: &mut Peer) -> bool {
    match peer.next().unwrap() {
        Packet::CreditGrant(_) => true,
        Packet::CreditRefusal(_) => false,
        other => panic!("{other:?}"),
    }
}

#[test]
fn each_limit_blocks_refuses_or_times_out_a_producer() {
    for limit in ["memory", "store", "temporary file"] {
        for reaction in ["block", "refuse", "time out"] {
            let mut limits = Limits::default();
            let mut address = AddressSettings::new().with_max_bytes(Some(20_000));
            match limit {
                "memory" => limits.cursor = CursorKind::Memory,
                "store" => limits.max_store_bytes = Some(20_000),
                _ => (limits.cursor, limits.max_temporary_bytes) = (CursorKind::File, Some(5_000)),
            }
            limits.granter.disk_policy =
                if reaction == "refuse" { DiskPolicy::Fail } else { DiskPolicy::Block };
            if (limit, reaction) == ("memory", "refuse") {
                address.policy = Policy::Fail;
            }
            address.park_timeout = (reaction == "time out").then_some(Duration::from_millis(20));
            let folder = tempfile::tempdir().unwrap();
            let broker = Settings::persistent(folder.path())
                .with_limits(limits)
                .with_address_defaults(address)
                .start()
                .unwrap();

            let mut producer = Peer::with_queues(broker.port(), &["q"]);
            let outcomes =
                Vec::from_iter((0..4).map(|number| producer.put(message("q", number, 10_000))));
            let last = if reaction == "refuse" { Err(ExceptionCode::ADDRESS_FULL) } else { Ok(()) };
            assert_eq!(outcomes[3], last, "{limit}, {reaction}");
            producer.send(CreditRequest::new(1, "q".into()));
            if reaction == "block" {
                producer.send(QueueQuery::new("q".into()));
                assert!(
                    matches!(producer.next(), Some(Packet::QueueQueryResponseV3(_))),
                    "{limit}"
                );
            } else {
                assert!(!is_granted(&mut producer), "{limit}, {reaction}");
            }

            assert_eq!(
                Peer::open(broker.port(), false).drain("q").len(),
                outcomes.iter().flatten().count()
            );
            if reaction != "block" {
                producer.send(CreditRequest::new(1, "q".into()));
            }
            assert!(is_granted(&mut producer), "{limit}, {reaction}");
        }
    }
}

#[test]
fn uncommitted_and_scheduled_messages_cannot_take_all_memory() {
    let mut limits = Limits::default();
    limits.granter.global_max_bytes = Some(25_000);
    let broker = Settings::temporary().with_limits(limits).start().unwrap();
    let (mut plain, mut transacted) =
        (Peer::with_queues(broker.port(), &["q"]), Peer::open(broker.port(), true));
    let outcomes = [Ok(()), Ok(()), Ok(()), Err(ExceptionCode::ADDRESS_FULL)];
    assert_eq!([0, 1, 2, 3].map(|number| transacted.put(message("q", number, 10_000))), outcomes);
    assert_eq!(transacted.call(Commit::new()).unwrap_err(), ExceptionCode::ADDRESS_FULL);
    assert_eq!(plain.depth("q"), Some(0));

    let later = |number| {
        message_with("q", number, 10_000, |builder| {
            builder.property("_AMQ_SCHED_DELIVERY", i64::MAX)
        })
    };
    assert_eq!([0, 1, 2, 3].map(|number| plain.put(later(number))), outcomes);
}

#[test]
fn a_transaction_fills_its_address_as_it_goes() {
    for policy in [Policy::Fail, Policy::Block] {
        let small = AddressSettings::new().with_policy(policy).with_max_messages(Some(2));
        let broker = Settings::temporary().with_address_defaults(small).start().unwrap();
        let (mut other, mut transacted) =
            (Peer::with_queues(broker.port(), &["q"]), Peer::open(broker.port(), true));
        let outcomes = [0, 1, 2].map(|number| transacted.put(message("q", number, 10)).is_ok());
        assert_eq!(outcomes, [true, true, policy == Policy::Block]);
        other.send(CreditRequest::new(1, "q".into()));
        other.send(QueueQuery::new("q".into()));
        assert!(!matches!(other.next(), Some(Packet::CreditGrant(_))));

        transacted.call(Rollback::new()).unwrap();
        assert!(
            transacted.put(message("q", 3, 10)).is_ok() && transacted.call(Commit::new()).is_ok()
        );
        assert_eq!(Peer::open(broker.port(), false).drain_numbers("q"), [3]);
    }
}
