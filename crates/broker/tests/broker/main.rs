//! The cursors, the store and the broker. Nothing here needs Java.

mod crashes;
mod cursors;
mod example;
mod folder;
mod limits;
mod peer;
#[path = "../../../../tests/programs/mod.rs"]
mod programs;
mod restarts;
mod scaling;
mod selectors;
mod sessions;
mod store;
