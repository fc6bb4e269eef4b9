//! Reads files that hold a stream's bytes and nothing else.

use std::{
    fmt::Display,
    io::{self, BufRead, BufReader},
};

use anyhow::{Context, Result, bail, ensure};
use artemis_core_codec::{Frame, FrameError, Framer, PREAMBLE, Version, channel::VersionTracker};

use super::{
    Connection, Input, Observer, Place, Settings, Side,
    conversation::{Conversation, sender},
    link,
};

/// How far into each of two streams the handshake is looked for.
const HANDSHAKE_SEARCH: usize = 64 << 10;
/// Enough to tell text, and a packet's link, IP and TCP headers.
const OPENING_SIZE: usize = 128;

/// Reads a stream of either side, or frames of both.
pub fn read_one(mut input: Input, settings: &Settings, observer: &mut impl Observer) -> Result<()> {
    ensure!(!input.peek(1)?.is_empty(), "{} is empty", input.name);
    check_opening(&mut input)?;
    let side = Preview::default().look_at(input.peek(OPENING_SIZE)?)?.unwrap_or(Side::Client);
    let mut conversation = Conversation::new(connection(), settings.version);
    conversation.tell_sides_by_type();
    feed(input, side, &mut conversation, observer)?;
    Ok(observer.end(&conversation.connection, None)?)
}

/// Reads the client's stream and then the broker's, since nothing says how they interleaved.
pub fn read_pair(
    mut inputs: [Input; 2],
    settings: &Settings,
    observer: &mut impl Observer,
) -> Result<()> {
    let mut preview = Preview::default();
    for (input, side) in inputs.iter_mut().zip(Side::BOTH) {
        check_opening(input)?;
        ensure!(
            preview.look_at(input.peek(HANDSHAKE_SEARCH)?)? != Some(side.other()),
            "{} holds what a {} sends; give the client's stream, then the broker's",
            input.name,
            side.other().name(),
        );
    }
    let connection = Connection { seen: [true; 2], ..connection() };
    let mut conversation =
        Conversation::new(connection, preview.versions.version().or(settings.version));
    for (input, side) in inputs.into_iter().zip(Side::BOTH) {
        feed(input, side, &mut conversation, observer)?;
    }
    Ok(observer.end(&conversation.connection, None)?)
}

fn connection() -> Connection {
    Connection { number: 1, received: [u64::MAX; 2], ..Connection::default() }
}

/// Names what people give by mistake, which would otherwise show only as a bad length.
fn check_opening(input: &mut Input) -> Result<()> {
    let head = input.peek(OPENING_SIZE)?;
    if head.is_empty()
        || head.starts_with(PREAMBLE)
        || PREAMBLE.starts_with(head)
        || matches!(Framer::new().split(&mut &*head), Err(FrameError::Foreign(_)))
    {
        return Ok(());
    }
    let is_text =
        matches!(head, [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, _, 0, ..] | [0xfe, 0xff, 0, ..])
            || head.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    if is_text {
        bail!("{} is text, not a capture or a raw stream; for a hex dump, add --hex", input.name);
    }
    ensure!(
        !link::opens_with_headers(head),
        "{} starts with IP and TCP headers; give the TCP payload alone, or the capture itself",
        input.name
    );
    Ok(())
}

fn feed(
    input: Input,
    side: Side,
    conversation: &mut Conversation,
    observer: &mut impl Observer,
) -> Result<()> {
    let (name, reader) = input.into_reader();
    let mut reader = BufReader::with_capacity(256 << 10, reader);
    conversation.expect_opening(side);
    loop {
        observer.pause()?;
        let bytes = reader.fill_buf().with_context(|| format!("cannot read {name}"))?;
        let size = bytes.len();
        if size == 0 {
            return Ok(conversation.finish(side, observer)?);
        }
        conversation.push(side, bytes, observer)?;
        reader.consume(size);
    }
}

/// A look ahead, because the client's packets need the version that the broker announces.
struct Preview {
    versions: VersionTracker,
    side: Option<Side>,
}

impl Default for Preview {
    fn default() -> Self {
        Self { versions: VersionTracker::observer(), side: None }
    }
}

impl Preview {
    /// The side that sent `head`, if that shows.
    fn look_at(&mut self, head: &[u8]) -> io::Result<Option<Side>> {
        self.side = head.starts_with(PREAMBLE).then_some(Side::Client);
        let mut conversation = Conversation::new(connection(), None);
        conversation.expect_opening(Side::Client);
        conversation.push(Side::Client, head, self)?;
        Ok(self.side)
    }
}

/// Whatever is wrong gets reported when the stream is read in earnest.
impl Observer for Preview {
    fn frame(&mut self, _: Place<'_>, frame: Frame<&[u8]>, _: Option<Version>) -> io::Result<()> {
        self.versions.observe(&frame).ok();
        self.side = self.side.or(sender(frame.packet_type()));
        Ok(())
    }

    fn trouble(&mut self, _: Option<Place<'_>>, _: &dyn Display) -> io::Result<()> {
        Ok(())
    }

    fn end(&mut self, _: &Connection, _: Option<super::Time>) -> io::Result<()> {
        Ok(())
    }

    fn pause(&mut self) -> io::Result<()> {
        Ok(())
    }
}
