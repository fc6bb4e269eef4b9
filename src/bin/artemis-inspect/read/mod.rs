//! Turns captures, raw streams and hex dumps into frames, and tells an [`Observer`] of each.
//!
//! The fuzz target compiles this module too, so it uses nothing else of the binary.

mod capture;
mod conversation;
mod flow;
pub mod hex;
mod input;
mod link;
mod pipe;
mod raw;
mod stream;
mod tcp;

use std::{fmt::Display, io, net::SocketAddr};

use artemis_core_codec::{Frame, Version};
pub use input::{Input, read};
pub use pipe::Pipe;
pub use tcp::NoTraffic;

/// Microseconds since the epoch.
pub type Time = u64;

pub const SECOND: Time = 1_000_000;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The ports that brokers listen on.
    pub ports: Vec<u16>,
    /// The version of connections whose handshake is not in the input.
    pub version: Option<Version>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Client,
    Broker,
}

impl Side {
    const BOTH: [Self; 2] = [Self::Client, Self::Broker];

    fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Client => "client",
            Self::Broker => "broker",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Endpoints {
    pub client: SocketAddr,
    pub broker: SocketAddr,
}

/// What is known of a connection so far. Arrays are indexed by [`Side`].
#[derive(Clone, Debug, Default)]
pub struct Connection {
    /// Counted from 1, in order of appearance.
    pub number: u64,
    /// `None` for raw streams.
    pub endpoints: Option<Endpoints>,
    /// Whether the input holds its opening.
    pub from_start: bool,
    /// Whether the input holds that side at all.
    pub seen: [bool; 2],
    /// How often frames of that side may have been missed.
    pub losses: [u64; 2],
    /// Whether the snapshot length cut packets of that side.
    pub is_snapped: [bool; 2],
    /// How much of that side's stream the other's host has acknowledged.
    pub received: [u64; 2],
    /// Since when that side's TCP window has been full, because it doesn't read its socket.
    pub not_reading_since: [Option<Time>; 2],
    pub first_time: Option<Time>,
    /// Who was the first to close it, and when.
    pub closed: Option<(Side, Option<Time>)>,
}

/// Where in the input something happened.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    pub connection: &'a Connection,
    pub side: Side,
    /// Counted from the first byte of that side's stream that the input holds.
    pub offset: u64,
    pub time: Option<Time>,
}

/// An error from any of these methods ends the reading.
pub trait Observer {
    fn frame(
        &mut self,
        place: Place<'_>,
        frame: Frame<&[u8]>,
        version: Option<Version>,
    ) -> io::Result<()>;

    /// Something could not be read: in a stream, or without a place, in a file.
    fn trouble(&mut self, place: Option<Place<'_>>, what: &dyn Display) -> io::Result<()>;

    /// Nothing more comes of this connection. `now` is how far the capture has been read.
    fn end(&mut self, connection: &Connection, now: Option<Time>) -> io::Result<()>;

    /// The reader may have to wait for input, so this is the time to flush.
    fn pause(&mut self) -> io::Result<()>;

    /// In a live capture, this connection has been told of in full up to `now`.
    fn tick(&mut self, _connection: &Connection, _now: Time) -> io::Result<()> {
        Ok(())
    }
}
