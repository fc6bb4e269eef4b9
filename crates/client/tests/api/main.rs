//! The client against the workspace's own broker, so without Java.

mod receiving;
mod recovery;
mod sending;
mod support;
mod transactions;
