//! Spreads a process's connections over the brokers.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak},
};

use artemis_core_codec::channel::client::Endpoint;
use uuid::Uuid;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Spread {
    /// Otherwise every connection tries the brokers as they are listed.
    pub in_turn: bool,
    pub over_topology: bool,
}

impl Default for Spread {
    fn default() -> Self {
        Self { in_turn: true, over_topology: true }
    }
}

/// What the connections to one list of brokers share, while any of them or their settings exists.
#[derive(Debug)]
pub(crate) struct Cluster(Mutex<State>);

#[derive(Debug)]
struct State {
    turn: usize,
    learned: Vec<Endpoint>,
}

impl Cluster {
    pub(crate) fn of(listed: &[Endpoint]) -> Arc<Self> {
        static ALL: LazyLock<Mutex<HashMap<Vec<Endpoint>, Weak<Cluster>>>> =
            LazyLock::new(Mutex::default);
        let mut all = lock(&ALL);
        all.get(listed).and_then(Weak::upgrade).unwrap_or_else(|| {
            // A random start spreads processes that have one connection each, as in Java.
            let turn = Uuid::new_v4().as_fields().0 as usize;
            let cluster = Arc::new(Self(Mutex::new(State { turn, learned: Vec::new() })));
            all.retain(|_, cluster| cluster.strong_count() > 0);
            all.insert(listed.to_vec(), Arc::downgrade(&cluster));
            cluster
        })
    }

    /// The brokers in the order for one new connection to try them.
    pub(super) fn take_turn(&self, listed: &[Endpoint], spread: Spread) -> Vec<Endpoint> {
        let mut state = lock(&self.0);
        let learned =
            state.learned.iter().filter(|it| spread.over_topology && !listed.contains(it));
        let mut brokers: Vec<_> = listed.iter().chain(learned).cloned().collect();
        if spread.in_turn {
            let turn = state.turn % brokers.len();
            brokers.rotate_left(turn);
            // While there is no choice, the first node that is learned comes next.
            state.turn = turn + 1;
        }
        brokers
    }

    /// Nodes keep their places, so that the turns stay fair.
    pub(super) fn learn(&self, nodes: Vec<Endpoint>) {
        let learned = &mut lock(&self.0).learned;
        learned.retain(|known| nodes.contains(known));
        for node in nodes {
            if !learned.contains(&node) {
                learned.push(node);
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
