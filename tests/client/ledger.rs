//! The seeded simulation. `SIMULATION_SEEDS` sets how many runs there are.

use interop_kit::Dice;

use crate::simulation::Simulation;

#[test]
fn no_run_loses_doubles_or_misreports_a_message() {
    let seeds = std::env::var("SIMULATION_SEEDS").map_or(60, |text| text.parse().unwrap());
    let mut outcomes = [0; 3];
    for seed in 0..seeds {
        eprintln!("seed {seed}");
        let mut simulation = Simulation::new(Dice::new(seed));
        (0..2000).for_each(|_| simulation.step());
        let tally = simulation.finish();
        outcomes =
            [outcomes[0] + tally.done, outcomes[1] + tally.not_done, outcomes[2] + tally.in_doubt];
    }
    eprintln!("done, not done and in doubt: {outcomes:?}");
    assert!(outcomes.iter().all(|&count| count > 0));
}

#[test]
fn whatever_the_broker_sends_last_every_request_has_one_outcome() {
    for seed in 0..200 {
        eprintln!("seed {seed}");
        let mut simulation = Simulation::new(Dice::new(seed));
        (0..300).for_each(|_| simulation.step());
        let dice = simulation.dice();
        let payload: Vec<_> = (0..40).map(|_| dice.pick(&[0, 0, 0, 1, 255])).collect();
        let frames = [(); 4]
            .map(|()| (dice.below(128) as u8, dice.below(5) as u8, &payload[dice.below(40)..]));
        simulation.end_with(frames);
    }
}
