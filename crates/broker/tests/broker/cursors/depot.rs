//! When a depot writes, and what it does about a disk that is full or fails.

use std::time::{Duration, Instant};

use artemis_core_codec::{SimpleString, credit::Admission};

use super::*;

const MIB: usize = 1 << 20;
const MILLISECOND: Duration = Duration::from_millis(1);
/// What a waiting change counts for, beside its bytes.
const CHANGE: usize = 64;

fn depot_with(limits: impl FnOnce(&mut Limits)) -> (Depot, Shared) {
    let (store, mut all) = (Shared::default(), Limits::default());
    limits(&mut all);
    (Depot::new(Some(Box::new(store.clone())), all).unwrap(), store)
}

/// Makes one change that nobody waits for.
fn change(depot: &mut Depot, durable: bool, size: usize) -> BodyId {
    let body = depot.bodies().create(durable);
    depot.bodies().append(body, &vec![7; size]);
    body
}

fn all_is_written(depot: &mut Depot) -> bool {
    depot.poll_timeout(Instant::now()).is_none()
}

fn accepts(depot: &Depot) -> bool {
    depot.granter.admit(&SimpleString::from("q")) == Admission::Accept
}

#[test]
fn a_change_waits_10_ms_for_the_store_100_for_the_temporary_file_and_not_on_a_full_disk() {
    for (durable, limit, delay) in [(true, None, 10), (false, None, 100), (true, Some(1), 0)] {
        let (mut depot, _) = depot_with(|limits| limits.max_store_bytes = limit);
        assert!(all_is_written(&mut depot));
        change(&mut depot, durable, 10);
        let now = Instant::now();
        let due = now + delay * MILLISECOND;
        depot.poll_timeout(now);
        depot.handle_timeout(due - MILLISECOND);
        assert_eq!(depot.poll_timeout(now), Some(due));
        depot.handle_timeout(due);
        assert!(all_is_written(&mut depot));
    }
}

#[test]
fn a_backlog_is_written_at_2_mib() {
    let limit = 2 * MIB;
    for durable in [true, false] {
        for (size, written) in [(limit - 1, false), (limit, true)] {
            let (mut depot, _) = depot_with(|_| ());
            change(&mut depot, durable, 1000);
            change(&mut depot, durable, size - 1000 - 2 * CHANGE);
            depot.write_backlog();
            assert_eq!(all_is_written(&mut depot), written, "{size} bytes");
        }
    }
}

#[test]
fn a_disk_that_has_failed_counts_as_full_and_is_left_alone_for_a_second() {
    let ((mut depot, store), start) = (depot_with(|_| ()), Instant::now());
    change(&mut depot, true, 2 * MIB);
    assert!(!commit(&mut depot, &store, true) && !accepts(&depot));

    let retry = depot.poll_timeout(start).unwrap();
    assert!(retry >= start + Duration::from_secs(1));
    depot.write_backlog();
    depot.handle_timeout(retry - MILLISECOND);
    assert_eq!((store.size(), accepts(&depot)), (0, false));
    depot.handle_timeout(retry);
    assert_eq!((store.size(), accepts(&depot)), (2 << 20, true));
}

#[test]
fn a_depot_is_exhausted_16_mib_past_a_limit_or_a_failure() {
    for (limit, fails, size, exhausted) in [
        (Some(1000), false, 16 * MIB + 999, false),
        (Some(1000), false, 16 * MIB + 1000, true),
        (None, true, 16 * MIB - CHANGE - 1, false),
        (None, true, 16 * MIB - CHANGE, true),
        (None, false, 17 * MIB, false),
    ] {
        let (mut depot, store) = depot_with(|limits| limits.max_store_bytes = limit);
        change(&mut depot, true, size);
        fails.then(|| commit(&mut depot, &store, true));
        assert_eq!(depot.is_exhausted(), exhausted, "{size} bytes, failed: {fails}");
    }
}

#[test]
fn the_disks_usage_includes_what_is_yet_to_be_written() {
    let (mut depot, mut cursor) =
        open(&Shared::default(), CursorKind::Store, AddressSettings::new());
    let [dropped, _] = [100, 200].map(|size| change(&mut depot, true, size));
    depot.bodies().release(dropped);
    let _staged = cursor.stage(sized(0, 1000), &mut depot);
    assert_eq!(depot.disk_usage(), (1200, 0));
}

#[test]
fn a_sweep_removes_the_messages_of_cursors_that_are_gone_10_000_at_a_time() {
    let (mut depot, store) = depot_with(|_| ());
    for (number, count) in [(1, 2), (2, 10_002), (3, 3), (4, 1)] {
        let mut cursor = Cursor::open(number, "q".into(), true, &mut depot).unwrap();
        add(&mut cursor, &mut depot, std::iter::repeat_n(sized(0, 100), count));
    }
    depot.sweep(|number| number % 2 == 1).unwrap();
    depot.commit().unwrap();
    let Disk { records, scans, .. } = &*store.disk();
    assert_eq!((records.len(), scans.iter().max()), (5, Some(&10_001)));
}
