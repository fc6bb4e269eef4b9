//! Runs artemis-inspect as a user would.

mod captures;
mod hex_dumps;
#[cfg(target_os = "linux")]
mod memory;
mod output;
mod raw_streams;
mod secrets;
mod support;
mod traffic;
mod verdicts;
