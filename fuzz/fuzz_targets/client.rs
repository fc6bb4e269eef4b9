//! The client's simulation, with the fuzzer's bytes for dice. Now and then the broker also sends
//! bytes of the fuzzer's, and then the client must still settle everything without a panic.

#![no_main]

#[allow(dead_code, reason = "the tests against Artemis use the rest")]
#[path = "../../tests/client/application/mod.rs"]
mod application;
#[path = "../../tests/client/simulation/mod.rs"]
mod simulation;

use interop_kit::Dice;
use libfuzzer_sys::fuzz_target;

use self::simulation::Simulation;

/// A type, a channel and a payload.
type RawFrame<'a> = (u8, u8, &'a [u8]);

fuzz_target!(|input: (&[u8], Vec<RawFrame>)| {
    let (choices, frames) = input;
    let mut simulation = Simulation::new(Dice::scripted(choices));
    while simulation.dice().is_scripted() {
        simulation.step();
    }
    if frames.is_empty() {
        simulation.finish();
    } else {
        simulation.end_with(frames);
    }
});
