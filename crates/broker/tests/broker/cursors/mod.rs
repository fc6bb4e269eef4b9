//! Each kind of cursor against a plain queue.

mod bodies;
mod depot;
mod paging;

use std::{
    collections::BTreeMap,
    io,
    ops::{ControlFlow, Range},
    sync::{Arc, Mutex, MutexGuard},
};

use artemis_core_broker::{
    cursor::*,
    store::{Change, Key, Store, Visitor},
};
use artemis_core_codec::{
    credit::{AddressSettings, Policy, Usage},
    message::MessageBuilder,
};
use bytes::Bytes;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

const KINDS: [CursorKind; 3] = [CursorKind::Memory, CursorKind::File, CursorKind::Store];

/// A store in memory that outlasts its depot, and fails when told to.
#[derive(Clone, Debug, Default)]
struct Shared(Arc<Mutex<Disk>>);

#[derive(Debug, Default)]
struct Disk {
    records: BTreeMap<Key, Bytes>,
    fails: bool,
    /// How many records each scan has read, if any.
    scans: Vec<usize>,
}

impl Shared {
    fn disk(&self) -> MutexGuard<'_, Disk> {
        self.0.lock().unwrap()
    }
}

impl Store for Shared {
    fn commit(&mut self, changes: &[Change]) -> io::Result<()> {
        assert!(changes.is_sorted_by(|one, next| one.0 < next.0));
        let Disk { records, fails: false, .. } = &mut *self.disk() else {
            return Err(io::ErrorKind::StorageFull.into());
        };
        for (key, record) in changes {
            records.remove(key);
            records.extend(record.clone().map(|record| (*key, record)));
        }
        Ok(())
    }

    fn scan(&mut self, keys: Range<Key>, visit: Visitor<'_>) -> io::Result<ControlFlow<()>> {
        let (mut disk, mut read) = (self.disk(), 0);
        let records = disk.records.range(keys);
        let flow = records.inspect(|_| read += 1).try_for_each(|(key, record)| visit(*key, record));
        disk.scans.extend((read > 0).then_some(read));
        Ok(flow)
    }

    fn size(&self) -> u64 {
        self.disk().records.values().map(|record| record.len() as u64).sum()
    }
}

#[derive(Clone, Copy, Debug)]
struct Plain {
    priority: i8,
    durable: bool,
    size: usize,
}

#[derive(Clone, Debug)]
enum Operation {
    Add {
        messages: Vec<Plain>,
        disk_fails: bool,
    },
    /// Reader 0 wants all, and the others the multiples of their number plus one.
    Take {
        reader: usize,
        count: usize,
    },
    PutBack {
        which: usize,
        delivered: bool,
    },
    Remove {
        which: usize,
    },
    RemoveInTransaction {
        which: usize,
        disk_fails: bool,
    },
    Browse,
    Commit,
    Restart,
}

fn operation() -> impl Strategy<Value = Operation> {
    let size = prop_oneof![15 => 0..300usize, 1 => 90_000..140_000usize];
    let plain = (prop_oneof![4 => Just(4), 1 => 3..6i8], any::<bool>(), size);
    let messages =
        vec(plain.prop_map(|(priority, durable, size)| Plain { priority, durable, size }), 1..12);
    let rarely = || proptest::bool::weighted(0.15);
    prop_oneof![
        5 => (messages, rarely()).prop_map(|(messages, disk_fails)| Operation::Add { messages, disk_fails }),
        6 => (0..3usize, 1..8usize).prop_map(|(reader, count)| Operation::Take { reader, count }),
        4 => (any::<usize>(), any::<bool>()).prop_map(|(which, delivered)| Operation::PutBack { which, delivered }),
        4 => any::<usize>().prop_map(|which| Operation::Remove { which }),
        2 => (any::<usize>(), rarely()).prop_map(|(which, disk_fails)| Operation::RemoveInTransaction { which, disk_fails }),
        1 => Just(Operation::Browse),
        1 => Just(Operation::Commit),
        1 => Just(Operation::Restart),
    ]
}

fn message(number: i64, plain: Plain) -> Message {
    let (mut builder, body) = (MessageBuilder::new(), vec![number as u8; plain.size]);
    let sent =
        builder.timestamp(number).priority(plain.priority).durable(plain.durable).bytes(&body);
    Message::new(sent.into()).unwrap()
}

/// The highest priority first, and then the oldest.
fn order(message: &Message) -> (i8, i64) {
    (-message.contents().headers.priority, message.contents().headers.timestamp)
}

fn open(store: &Shared, kind: CursorKind, address: AddressSettings) -> (Depot, Cursor) {
    let mut limits = Limits::default();
    limits.addresses.insert("q".into(), (kind, address));
    let mut depot = Depot::new(Some(Box::new(store.clone())), limits).unwrap();
    let cursor = Cursor::open(7, "q".into(), true, &mut depot).unwrap();
    depot.sweep(|number| number == 7).unwrap();
    (depot, cursor)
}

/// A durable message whose record takes exactly `size` bytes.
fn sized(number: i64, size: usize) -> Message {
    let of = |size| message(number, Plain { priority: 4, durable: true, size });
    of(size - of(0).size() as usize)
}

fn add(cursor: &mut Cursor, depot: &mut Depot, messages: impl IntoIterator<Item = Message>) {
    let staged = Vec::from_iter(messages.into_iter().map(|message| cursor.stage(message, depot)));
    depot.commit().unwrap();
    staged.into_iter().for_each(|one| cursor.push(one, depot));
}

fn take(cursor: &mut Cursor, depot: &mut Depot) -> Option<Held> {
    cursor.take(&mut Bookmark::default(), depot, |_| true).unwrap()
}

fn commit(depot: &mut Depot, store: &Shared, fails: bool) -> bool {
    store.disk().fails = fails;
    let committed = depot.commit().is_ok();
    store.disk().fails = false;
    committed
}

fn compare(kind: CursorKind, address: AddressSettings, operations: &[Operation]) {
    let store = Shared::default();
    let (mut depot, mut cursor) = open(&store, kind, address);
    let mut waiting: BTreeMap<(i8, i64), (Message, i32)> = BTreeMap::new();
    let (mut held, mut bookmarks, mut numbers) =
        (Vec::<Held>::new(), <[Bookmark; 3]>::default(), 0..);
    let entry = |held: &Held, delivered: bool| {
        (order(held.message()), (held.message().clone(), held.deliveries() + i32::from(delivered)))
    };

    for operation in
        operations.iter().cloned().chain([Operation::Take { reader: 0, count: 10_000 }])
    {
        let mut pick =
            |which: usize| (!held.is_empty()).then(|| held.swap_remove(which % held.len()));
        match operation {
            Operation::Add { messages, disk_fails } => {
                let messages =
                    numbers.by_ref().zip(messages).map(|(number, plain)| message(number, plain));
                let staged: Vec<_> =
                    messages.map(|message| cursor.stage(message, &mut depot)).collect();
                let committed = commit(&mut depot, &store, disk_fails);
                for one in staged {
                    if committed {
                        waiting.extend([entry(&one, false)]);
                        cursor.push(one, &mut depot);
                    } else {
                        cursor.forget(one, &mut depot);
                    }
                }
            }
            Operation::Take { reader, count } => {
                let wanted =
                    |message: &Contents<'_>| message.headers.timestamp % (reader as i64 + 1) == 0;
                for _ in 0..count {
                    let first = waiting
                        .iter()
                        .find(|(_, (message, _))| wanted(&message.contents()))
                        .map(|(key, _)| *key);
                    let taken = cursor.take(&mut bookmarks[reader], &mut depot, wanted).unwrap();
                    assert_eq!(
                        taken.as_ref().map(|one| entry(one, false)),
                        first.and_then(|key| waiting.remove_entry(&key))
                    );
                    let Some(taken) = taken else { break };
                    held.push(taken);
                }
            }
            Operation::PutBack { which, delivered } => {
                if let Some(one) = pick(which) {
                    waiting.extend([entry(&one, delivered)]);
                    cursor.put_back(one, delivered, &mut depot);
                }
            }
            Operation::Remove { which } => {
                pick(which).into_iter().for_each(|one| cursor.remove(one, &mut depot))
            }
            Operation::RemoveInTransaction { which, disk_fails } => {
                if let Some(one) = pick(which) {
                    cursor.stage_removal(&one, &mut depot);
                    match commit(&mut depot, &store, disk_fails) {
                        true => cursor.forget(one, &mut depot),
                        false => held.push(one),
                    }
                }
            }
            Operation::Browse => {
                let mut bookmark = Bookmark::default();
                let seen = std::iter::from_fn(|| {
                    cursor.peek(&mut bookmark, &mut depot, |_| true).unwrap()
                });
                assert!(seen.eq(waiting.values().cloned()));
            }
            Operation::Commit => depot.commit().unwrap(),
            Operation::Restart => {
                depot.commit().unwrap();
                waiting.extend(held.drain(..).map(|one| entry(&one, false)));
                waiting.retain(|_, (message, _)| message.contents().headers.durable);
                (depot, cursor) = open(&store, kind, address);
                bookmarks = Default::default();
            }
        }
        assert_eq!(
            (cursor.len(), cursor.is_empty(), cursor.total()),
            (waiting.len() as u64, waiting.is_empty(), (waiting.len() + held.len()) as u64)
        );
        let counted = if kind != CursorKind::Memory && address.policy == Policy::Page {
            cursor.total() - cursor.paged()
        } else {
            cursor.total()
        };
        assert_eq!(depot.granter.usage().messages, counted);
    }

    held.into_iter().for_each(|one| cursor.remove(one, &mut depot));
    depot.commit().unwrap();
    assert_eq!((depot.granter.usage(), depot.disk_usage()), (Usage::default(), (0, 0)));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_kind_is_a_plain_queue(operations in vec(operation(), 0..60), room in 1..12u64, blocks: bool) {
        let policy = if blocks { Policy::Block } else { Policy::Page };
        for kind in KINDS {
            compare(kind, AddressSettings::new().with_policy(policy).with_max_messages(Some(room)), &operations);
        }
    }
}
