#![doc = include_str!("../README.md")]

// Each module uses only those above it.
pub mod store;

pub mod cursor;

pub mod selector;

mod broker;

pub use artemis_core_codec::credit::{AddressSettings, Policy};
pub use broker::{Broker, Settings, StartError};
