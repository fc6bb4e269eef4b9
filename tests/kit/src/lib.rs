//! Starts the real Artemis and Java programs, which `tests/interop/run build` has prepared.

mod artemis;
mod dice;
mod java;
pub mod layouts;
pub mod ledger;
pub mod relay;

pub use artemis::{Artemis, PASSWORD, USER, free_port};
pub use dice::Dice;
pub use java::{Java, PATIENCE, Release, artemis_tool};
