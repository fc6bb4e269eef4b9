//! The broker's machine, on a client's raw stream and on a script of both ends' steps.

#![no_main]

#[path = "../../tests/channel/machine/simulation.rs"]
mod simulation;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    simulation::run_stream(input);
    // Longer scripts only repeat themselves.
    simulation::run_script(&input[..input.len().min(1_024)]);
});
