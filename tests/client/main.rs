//! The client against a scripted broker, on a clock that only the tests move.

mod calls;
mod connection;
mod consuming;
mod script;
mod sending;
mod uploads;
