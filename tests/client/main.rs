//! The client against a scripted broker, on a clock that only the tests move.

mod calls;
mod connection;
mod consuming;
mod recovery;
mod script;
mod sending;
mod simulation;
mod uploads;
