//! Starts the real Artemis and Java programs, which `tests/interop/run build` has prepared.

mod artemis;
mod java;

pub use artemis::{Artemis, PASSWORD, USER, free_port};
pub use java::{Java, PATIENCE, Release, artemis_tool};
