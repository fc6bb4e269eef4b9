//! No sequence of operations on credit managers and a granter breaks a flow control invariant.

#![no_main]

#[path = "../../tests/flow_control/simulation/mod.rs"]
mod simulation;

use libfuzzer_sys::fuzz_target;
use simulation::BrokerKind;

fuzz_target!(|input: &[u8]| {
    if let Some((broker, script)) = input.split_first() {
        let kind = if broker % 2 == 0 { BrokerKind::Ours } else { BrokerKind::Artemis };
        simulation::run(kind, script);
    }
});
