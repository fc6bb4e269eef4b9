//! Runs artemis-inspect as a user would.

mod advice;
mod captures;
mod consumers;
mod hangs;
mod hex_dumps;
#[cfg(unix)]
mod live;
#[cfg(target_os = "linux")]
mod memory;
mod output;
mod raw_streams;
mod recorded;
mod secrets;
mod support;
mod traffic;
mod verdicts;
