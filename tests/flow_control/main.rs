//! Producer flow control at both ends, through the public API.

mod cases;
mod granter;
mod manager;
mod memory;
mod overdraft;
mod routing;
mod shared;
mod simulation;
mod support;
mod tuning;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use simulation::{BrokerKind, Tally};

fn simulate(kind: BrokerKind) -> Tally {
    let total = std::cell::RefCell::new(Tally::default());
    let config = Config {
        cases: 250,
        rng_seed: RngSeed::Fixed(79),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&vec(any::<u8>(), 0..3_000), |script| {
        for (what, count) in simulation::run(kind, &script) {
            *total.borrow_mut().entry(what).or_default() += count;
        }
        Ok(())
    });
    outcome.unwrap();
    total.into_inner()
}

/// Invariants prove little in a simulation where nothing happens.
fn assert_reached(tally: &Tally, situations: &[&str]) {
    let everywhere = ["paid", "would block", "claimed", "cancelled", "full", "reset", "closed"];
    for what in
        everywhere.iter().chain(&["evicted", "parked", "stalled", "widened"]).chain(situations)
    {
        assert!(tally.get(what) > Some(&10), "too little of {what:?} in {tally:?}");
    }
}

#[test]
fn the_invariants_hold_against_our_granter() {
    assert_reached(&simulate(BrokerKind::Ours), &["timed out", "no room to park"]);
}

#[test]
fn the_invariants_hold_against_a_broker_that_behaves_as_artemis_does() {
    assert_reached(&simulate(BrokerKind::Artemis), &["late grant", "surplus discarded"]);
}
