//! The store against an ordered map.

use std::{collections::BTreeMap, ops::ControlFlow};

use artemis_core_broker::store::{FileStore, Key, Store};
use bytes::Bytes;
use proptest::{
    collection::{btree_map, vec},
    option,
    prelude::*,
    test_runner::RngSeed,
};

fn key() -> impl Strategy<Value = Key> {
    (0..3u64, 0..40u64).prop_map(|(list, index)| Key { list, index })
}

fn record() -> impl Strategy<Value = Bytes> {
    (any::<u8>(), prop_oneof![0..20usize, 0..12_000usize, Just(40_000)])
        .prop_map(|(byte, size)| vec![byte; size].into())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 30, rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn it_is_an_ordered_map(steps in vec((btree_map(key(), option::weighted(0.6, record()), 0..30), key(), key()), 1..10)) {
        let (mut store, mut model) = (FileStore::temporary(std::env::temp_dir()).unwrap(), BTreeMap::new());
        for (changes, one, other) in steps {
            store.commit(&Vec::from_iter(changes.clone())).unwrap();
            model.extend(changes);
            model.retain(|_, record| record.is_some());

            let (keys, mut seen) = (one.min(other)..one.max(other), BTreeMap::new());
            let flow = store.scan(keys.clone(), &mut |key, record| {
                assert!(seen.last_key_value().is_none_or(|(last, _)| *last < key));
                seen.insert(key, Some(Bytes::copy_from_slice(record)));
                ControlFlow::Continue(())
            });
            prop_assert!(flow.unwrap().is_continue() && seen.iter().eq(model.range(keys)));
            prop_assert_eq!(store.size(), model.values().flatten().map(|record| record.len() as u64 + 12).sum::<u64>());
        }
    }
}
