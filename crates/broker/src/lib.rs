#![doc = include_str!("../README.md")]

// Each module uses only those above it.
pub mod store;

pub mod cursor;

pub mod selector;

mod broker;

pub use broker::{Broker, Settings, StartError};
