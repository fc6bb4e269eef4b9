//! The client against a scripted broker and a simulated one, on a clock that only the tests move.

mod addresses;
#[allow(dead_code, reason = "the tests against Artemis use the rest")]
mod application;
mod bodies;
mod branches;
mod calls;
mod connection;
mod consuming;
mod cost;
mod inquiry;
mod ledger;
mod lookups;
mod memory;
mod recovery;
mod reply_timeout;
mod restoring;
mod rollbacks;
mod script;
mod sending;
mod simulation;
mod topology;
mod transactions;
mod uploads;
