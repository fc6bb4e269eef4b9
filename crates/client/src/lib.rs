//! An async client for Apache Artemis, on its core protocol.

#[allow(dead_code, unused_imports, reason = "nothing opens a connection yet")]
mod dial;
#[allow(dead_code, reason = "nothing opens a connection yet")]
mod settings;

pub use dial::DialError;
pub use settings::{Settings, SettingsError};
