//! The client against a scripted broker and a simulated one, on a clock that only the tests move.

mod application;
mod calls;
mod connection;
mod consuming;
mod ledger;
mod script;
mod sending;
mod simulation;
mod uploads;
