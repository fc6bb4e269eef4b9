//! When messages go to disk, and how they come back.

use std::{mem, time::SystemTime};

use artemis_core_codec::message::keys;

use super::*;

fn room_for(messages: u64) -> AddressSettings {
    AddressSettings::new().with_max_messages(Some(messages))
}

fn number(held: &Held) -> i64 {
    held.message().contents().headers.timestamp
}

#[test]
fn a_cursor_pages_while_its_consumer_lags_and_hands_over_directly_again() {
    for kind in KINDS {
        let (mut depot, mut cursor) =
            open(&Shared::default(), kind, AddressSettings::new().with_max_messages(Some(10)));
        add(&mut cursor, &mut depot, (0..100).map(|number| sized(number, 10_000)));
        let (paged, in_temporary_file) = (cursor.paged(), depot.disk_usage().1 / 10_000);
        match kind {
            CursorKind::Memory => assert_eq!((paged, in_temporary_file), (0, 0)),
            CursorKind::File => assert_eq!((paged, in_temporary_file), (90, 90)),
            CursorKind::Store => assert_eq!((paged, in_temporary_file), (90, 0)),
        }
        while let Some(held) = take(&mut cursor, &mut depot) {
            assert!(kind == CursorKind::Memory || depot.granter.usage().bytes < 300_000);
            cursor.remove(held, &mut depot);
        }
        add(&mut cursor, &mut depot, (100..105).map(|number| sized(number, 10_000)));
        assert_eq!((cursor.len(), cursor.paged(), depot.disk_usage().1), (5, 0, 0));
    }
}

#[test]
fn a_page_ends_with_the_message_that_fills_256_kib() {
    let store = Shared::default();
    let (mut depot, mut cursor) = open(&store, CursorKind::Store, room_for(1));
    add(&mut cursor, &mut depot, (0..10).map(|number| sized(number, 64 << 10)));
    let paged = [(); 10].map(|()| {
        let held = take(&mut cursor, &mut depot).unwrap();
        cursor.remove(held, &mut depot);
        cursor.paged()
    });
    assert_eq!(paged, [9, 5, 5, 5, 5, 1, 1, 1, 1, 0]);
    assert_eq!(store.disk().scans, [4, 4, 1]);
}

#[test]
fn a_page_from_the_temporary_file_stops_where_the_stores_does() {
    let (mut depot, mut cursor) = open(&Shared::default(), CursorKind::Store, room_for(1));
    let transient = message(5, Plain { priority: 4, durable: false, size: 10 });
    add(&mut cursor, &mut depot, (0..5).map(|number| sized(number, 64 << 10)).chain([transient]));
    let _held = [(); 2].map(|()| take(&mut cursor, &mut depot));
    assert_eq!(cursor.paged(), 1);
}

#[test]
fn a_new_message_follows_paged_ones_to_disk_even_if_memory_has_room() {
    let (mut depot, mut cursor) = open(&Shared::default(), CursorKind::Store, room_for(1));
    add(&mut cursor, &mut depot, (0..2).map(|number| sized(number, 1000)));
    let first = take(&mut cursor, &mut depot).unwrap();
    cursor.remove(first, &mut depot);
    add(&mut cursor, &mut depot, [sized(2, 1000)]);
    assert_eq!(cursor.paged(), 2);
}

#[test]
fn what_a_blocking_address_takes_past_its_limit_waits_on_disk() {
    let address = room_for(3).with_policy(Policy::Block);
    let (mut depot, mut cursor) = open(&Shared::default(), CursorKind::Store, address);
    add(&mut cursor, &mut depot, (0..5).map(|number| sized(number, 1000)));
    assert_eq!(cursor.paged(), 2);
}

#[test]
fn a_restart_reads_a_mib_at_a_time_and_each_message_once() {
    let store = Shared::default();
    let (mut depot, mut cursor) = open(&store, CursorKind::Store, room_for(1));
    add(&mut cursor, &mut depot, (0..10).map(|number| sized(number, 256 << 10)));
    let mut depot = Depot::new(Some(Box::new(store.clone())), Limits::default()).unwrap();
    let cursor = Cursor::open(7, "q".into(), true, &mut depot).unwrap();
    assert_eq!((cursor.len(), mem::take(&mut store.disk().scans)), (10, vec![4, 4, 2]));
}

#[test]
fn after_a_restart_a_file_cursor_pages_only_new_messages_to_its_file() {
    let store = Shared::default();
    let (mut depot, mut cursor) = open(&store, CursorKind::File, room_for(1));
    add(&mut cursor, &mut depot, [sized(0, 1000)]);
    let (mut depot, mut cursor) = open(&store, CursorKind::File, room_for(1));
    add(&mut cursor, &mut depot, [sized(1, 300)]);
    assert_eq!((cursor.paged(), depot.disk_usage()), (2, (1300, 300)));
}

#[test]
fn a_reader_goes_back_only_once_for_a_message_that_was_put_back() {
    let (mut depot, mut cursor) = open(&Shared::default(), CursorKind::Store, room_for(100));
    add(&mut cursor, &mut depot, (0..10).map(|number| sized(number, 100)));
    let first = take(&mut cursor, &mut depot).unwrap();
    cursor.put_back(first, false, &mut depot);
    let (mut bookmark, mut looks) = (Bookmark::default(), 0);
    for _ in 0..3 {
        let wants_none = |_: &Contents<'_>| {
            looks += 1;
            false
        };
        assert!(cursor.take(&mut bookmark, &mut depot, wants_none).unwrap().is_none());
    }
    assert_eq!(looks, 10);
}

#[test]
fn what_a_selector_has_taken_from_disk_leaves_nothing_in_memory() {
    let (mut depot, mut cursor) = open(&Shared::default(), CursorKind::Store, room_for(1));
    add(&mut cursor, &mut depot, (0..2000).map(|number| sized(number, 100)));
    let (mut bookmark, wanted) =
        (Bookmark::default(), |it: &Contents<'_>| it.headers.timestamp > 1);
    while let Some(held) = cursor.take(&mut bookmark, &mut depot, wanted).unwrap() {
        cursor.remove(held, &mut depot);
    }
    assert_eq!(cursor.len(), 2);
    assert!(allocation_counter::measure(|| drop(cursor)).bytes_current > -5000);
}

#[test]
fn a_reader_finds_a_message_that_was_pushed_after_a_later_one() {
    let (mut depot, mut cursor) = open(&Shared::default(), CursorKind::Store, room_for(10));
    let [first, second] = [0, 1].map(|number| cursor.stage(sized(number, 100), &mut depot));
    depot.commit().unwrap();
    let mut bookmark = Bookmark::default();
    let taken = [second, first].map(|staged| {
        cursor.push(staged, &mut depot);
        cursor.take(&mut bookmark, &mut depot, |_| true).unwrap().as_ref().map(number)
    });
    assert_eq!(taken, [Some(1), Some(0)]);
}

#[test]
fn a_scheduled_message_waits_apart_until_it_is_due() {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let (past, later) = (now - 1000, now + 3_600_000);
    let due_at = |number, time: i64| {
        let mut builder = MessageBuilder::new();
        builder.timestamp(number).property(keys::SCHEDULED_DELIVERY, time);
        Message::new(builder.bytes(&[]).into()).unwrap()
    };
    let (mut depot, mut cursor) = open(&Shared::default(), CursorKind::Store, room_for(1));
    add(&mut cursor, &mut depot, [sized(0, 100), sized(1, 100), due_at(2, later), due_at(3, past)]);
    let mut taken = |cursor: &mut Cursor| {
        Vec::from_iter(std::iter::from_fn(|| take(cursor, &mut depot)).map(|held| number(&held)))
    };
    assert_eq!(taken(&mut cursor), [0, 1, 3]);
    cursor.release_due(later - 1);
    assert_eq!((taken(&mut cursor), cursor.next_due()), (vec![], Some(later)));
    cursor.release_due(later);
    assert_eq!((taken(&mut cursor), cursor.next_due()), (vec![2], None));
}

#[test]
fn a_cursors_number_has_56_bits() {
    let mut depot = Depot::new(None, Limits::default()).unwrap();
    let opens = |number| Cursor::open(number, "q".into(), true, &mut depot).is_ok();
    assert_eq!([(1 << 56) - 1, 1 << 56, u64::MAX].map(opens), [true, false, false]);
}

#[test]
fn messages_are_compared_and_shown_by_their_contents() {
    let (one, other) = (sized(1, 100), sized(2, 100));
    assert!(one == sized(1, 100) && one != other);
    assert_eq!(format!("{one:?}"), format!("{:?}", one.contents()));
}
