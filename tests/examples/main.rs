//! The examples, run as programs on loopback. Nothing here needs Java.

mod credits;
#[path = "../programs/mod.rs"]
mod programs;
mod together;
