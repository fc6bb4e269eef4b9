//! The two streams of a connection, and the version that they agree on.

use std::io;

use artemis_core_codec::{PacketType, Version, channel::VersionTracker, packet::Sender};

use super::{
    Connection, Observer, Place, Side, Time,
    stream::{Item, Sink, Stream, Trouble},
};

/// The side that sends this type, if only one does.
pub fn sender(packet_type: PacketType) -> Option<Side> {
    match packet_type.role()?.sender {
        Sender::Client => Some(Side::Client),
        Sender::Broker => Some(Side::Broker),
        Sender::Both | Sender::BetweenBrokers => None,
    }
}

pub struct Conversation {
    pub connection: Connection,
    streams: [Stream; 2],
    context: Context,
}

struct Context {
    versions: VersionTracker,
    fallback_version: Option<Version>,
    /// Never goes back, so that a frame is not dated before the one that it follows.
    clock: Option<Time>,
    tells_sides_by_type: bool,
    is_foreign: bool,
}

impl Context {
    fn version_for(&self, packet_type: PacketType) -> Option<Version> {
        let versions = &self.versions;
        let fallback = || {
            // Half a handshake still sets a ceiling.
            let announced = versions.client_version().or(versions.broker_version());
            self.fallback_version.map(|given| announced.map_or(given, |newest| newest.min(given)))
        };
        versions.version().or_else(fallback).or_else(|| versions.version_for(packet_type))
    }
}

impl Conversation {
    pub fn new(connection: Connection, fallback_version: Option<Version>) -> Self {
        let context = Context {
            versions: VersionTracker::observer(),
            fallback_version,
            clock: None,
            tells_sides_by_type: false,
            is_foreign: false,
        };
        Self { connection, streams: Default::default(), context }
    }

    /// For a lone stream, which may have been pasted together from both directions.
    pub fn tell_sides_by_type(&mut self) {
        self.context.tells_sides_by_type = true;
    }

    /// The next byte of `side` is its first.
    pub fn expect_opening(&mut self, side: Side) {
        self.streams[side as usize].expect_opening();
    }

    pub fn advance_clock(&mut self, time: Option<Time>) {
        self.context.clock = self.context.clock.max(time);
    }

    pub fn buffered(&self) -> usize {
        self.streams.iter().map(Stream::buffered).sum()
    }

    pub fn push(
        &mut self,
        side: Side,
        bytes: &[u8],
        observer: &mut impl Observer,
    ) -> io::Result<()> {
        self.with(side, observer, |stream, sink| stream.push(bytes, sink))
    }

    pub fn gap(&mut self, side: Side, size: u64, observer: &mut impl Observer) -> io::Result<()> {
        self.with(side, observer, |stream, sink| stream.gap(size, sink))
    }

    pub fn shed(&mut self, side: Side, observer: &mut impl Observer) -> io::Result<()> {
        self.with(side, observer, Stream::shed)
    }

    pub fn finish(&mut self, side: Side, observer: &mut impl Observer) -> io::Result<()> {
        self.with(side, observer, Stream::finish)
    }

    fn with<'a, O: Observer>(
        &'a mut self,
        side: Side,
        observer: &'a mut O,
        step: impl FnOnce(&mut Stream, &mut Relay<'a, O>) -> io::Result<()>,
    ) -> io::Result<()> {
        let Self { connection, streams, context } = self;
        if context.is_foreign {
            *streams = Default::default();
            return Ok(());
        }
        step(&mut streams[side as usize], &mut Relay { connection, context, side, observer })
    }
}

/// Adds to what a stream finds all that only the conversation knows.
struct Relay<'a, O> {
    connection: &'a mut Connection,
    context: &'a mut Context,
    side: Side,
    observer: &'a mut O,
}

impl<O: Observer> Sink for Relay<'_, O> {
    #[inline]
    fn take(&mut self, offset: u64, item: Item<'_>) -> io::Result<()> {
        let Self { connection, context, observer, .. } = self;
        let mut side = self.side;
        match item {
            Item::Preamble => connection.from_start = true,
            Item::Frame(frame) => {
                if context.tells_sides_by_type {
                    side = sender(frame.packet_type()).unwrap_or(side);
                    connection.seen[side as usize] = true;
                }
                // The observer meets the same error when it decodes the frame.
                context.versions.observe(&frame).ok();
                let place = Place { connection, side, offset, time: context.clock };
                observer.frame(place, frame, context.version_for(frame.packet_type()))?;
            }
            Item::Trouble(trouble) => {
                context.is_foreign |= matches!(trouble, Trouble::Foreign(_));
                // Nothing follows a cut, so it hides nothing.
                connection.losses[side as usize] +=
                    u64::from(!matches!(trouble, Trouble::CutOff(_)));
                let place = Place { connection, side, offset, time: context.clock };
                observer.trouble(Some(place), &trouble)?;
            }
        }
        Ok(())
    }
}
