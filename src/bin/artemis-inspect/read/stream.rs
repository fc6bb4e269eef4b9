//! Cuts one direction into frames, and finds them again after a gap or a bad length.

use std::{io, mem};

use artemis_core_codec::{ForeignProtocol, Frame, FrameError, Framer, PREAMBLE, PacketType};
use thiserror::Error;

/// Artemis sends anything over 100 KiB in chunks, unless it is told otherwise.
const MAX_FRAME_SIZE: usize = 8 << 20;
const PREFIX_SIZE: u64 = 4;
const HEADER_SIZE: usize = 13;

#[derive(Clone, Copy, Debug, Error)]
pub enum Trouble {
    #[error("gap: {0} bytes are missing from the capture")]
    Gap(u64),
    #[error("skipped {0} bytes that are not a whole frame")]
    Skipped(u64),
    #[error("bad frame: its length is impossible")]
    BadLength,
    #[error("skipped a frame of {0} bytes, over the limit of 8 MiB")]
    TooLarge(u64),
    #[error("skipped a frame, because too many connections are in the middle of one")]
    Shed,
    #[error("the frame is cut off after {0} bytes")]
    CutOff(usize),
    #[error("this is {0}, not the core protocol")]
    Foreign(ForeignProtocol),
}

pub enum Item<'a> {
    Preamble,
    Frame(Frame<&'a [u8]>),
    Trouble(Trouble),
}

pub trait Sink {
    fn take(&mut self, offset: u64, item: Item<'_>) -> io::Result<()>;

    fn report(&mut self, offset: u64, trouble: Trouble) -> io::Result<()> {
        self.take(offset, Item::Trouble(trouble))
    }
}

enum State {
    /// Nothing has come yet, and the stream may be joined anywhere.
    Joining,
    /// At the start of a frame.
    Framing(Framer),
    /// Inside a frame that can't be read, but is known to end at this offset.
    Skipping {
        until: u64,
    },
    /// Looking for a frame. `suspect` is what the stream is, should there be none.
    Searching {
        since: u64,
        suspect: Option<ForeignProtocol>,
    },
    Foreign,
}

pub struct Stream {
    state: State,
    /// The offset of the first unread byte.
    offset: u64,
    /// `buffer[start..]` is unread.
    buffer: Vec<u8>,
    start: usize,
}

impl Default for Stream {
    fn default() -> Self {
        Self { state: State::Joining, offset: 0, buffer: Vec::new(), start: 0 }
    }
}

impl Stream {
    pub fn expect_opening(&mut self) {
        self.state = framing();
    }

    pub fn buffered(&self) -> usize {
        self.buffer.capacity()
    }

    #[inline]
    pub fn push(&mut self, bytes: &[u8], sink: &mut impl Sink) -> io::Result<()> {
        if self.buffer.is_empty() {
            let unread = self.read(bytes, false, sink)?;
            self.buffer.extend_from_slice(unread);
            return Ok(());
        }
        if self.buffer.spare_capacity_mut().len() < bytes.len() {
            // Doubling would let one large frame take the room of all connections.
            self.buffer.reserve_exact(bytes.len().max(self.buffer.len() / 4));
        }
        self.buffer.extend_from_slice(bytes);
        self.read_buffer(false, sink)
    }

    /// The next `size` bytes will never come.
    pub fn gap(&mut self, size: u64, sink: &mut impl Sink) -> io::Result<()> {
        self.abandon_frame(sink)?;
        sink.report(self.offset, Trouble::Gap(size))?;
        self.offset += size;
        if !matches!(self.state, State::Skipping { until } if until >= self.offset) {
            self.state = searching(self.offset);
        }
        Ok(())
    }

    /// Frees the buffer, at the cost of the frame in it.
    pub fn shed(&mut self, sink: &mut impl Sink) -> io::Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        sink.report(self.offset, Trouble::Shed)?;
        self.abandon_frame(sink)
    }

    pub fn finish(&mut self, sink: &mut impl Sink) -> io::Result<()> {
        self.settle(sink)?;
        match self.buffer.len() - self.start {
            0 => Ok(()),
            unread => sink.report(self.offset, Trouble::CutOff(unread)),
        }
    }

    /// Ends a search, since no bytes will follow on from those at hand.
    fn settle(&mut self, sink: &mut impl Sink) -> io::Result<()> {
        self.read_buffer(true, sink)?;
        if let State::Searching { since, suspect } = self.state
            && since < self.offset
        {
            self.state = searching(self.offset);
            let skipped = Trouble::Skipped(self.offset - since);
            sink.report(since, suspect.map_or(skipped, Trouble::Foreign))?;
        }
        Ok(())
    }

    fn abandon_frame(&mut self, sink: &mut impl Sink) -> io::Result<()> {
        self.settle(sink)?;
        let buffer = mem::take(&mut self.buffer);
        let unread = &buffer[mem::take(&mut self.start)..];
        if !unread.is_empty() {
            let end = frame_size(unread).map(|size| self.offset + size);
            self.offset += unread.len() as u64;
            self.state = end.map_or(searching(self.offset), |until| State::Skipping { until });
        }
        Ok(())
    }

    fn read_buffer(&mut self, is_last: bool, sink: &mut impl Sink) -> io::Result<()> {
        let buffer = mem::take(&mut self.buffer);
        let start = mem::take(&mut self.start);
        let unread = self.read(&buffer[start..], is_last, sink)?;
        let start = buffer.len() - unread.len();
        // Copying only the smaller part keeps the time linear.
        if unread.len() <= start {
            self.buffer = unread.to_vec();
        } else {
            (self.buffer, self.start) = (buffer, start);
        }
        Ok(())
    }

    /// Reads as much of `bytes` as can be judged, and returns the rest.
    #[inline]
    fn read<'a>(
        &mut self,
        mut bytes: &'a [u8],
        is_last: bool,
        sink: &mut impl Sink,
    ) -> io::Result<&'a [u8]> {
        while !bytes.is_empty() {
            match &mut self.state {
                State::Framing(framer) => {
                    let mut rest = bytes;
                    let split = framer.split(&mut rest);
                    let frame_size = split.ok().flatten().map_or(0, |frame| frame.size());
                    if bytes.len() - rest.len() > frame_size {
                        sink.take(self.offset, Item::Preamble)?;
                    }
                    let taken = bytes.len() - rest.len();
                    self.advance(&mut bytes, taken);
                    match split {
                        Ok(Some(frame)) => {
                            sink.take(self.offset - frame_size as u64, Item::Frame(frame))?;
                        }
                        Ok(None) => break,
                        // The rest of the header tells a large frame from noise.
                        Err(FrameError::TooLarge { .. })
                            if bytes.len() < HEADER_SIZE && !is_last =>
                        {
                            break;
                        }
                        Err(error) => self.recover(error, bytes, sink)?,
                    }
                }
                State::Joining if bytes.starts_with(PREAMBLE) => self.state = framing(),
                State::Joining => {
                    self.state = State::Searching { since: self.offset, suspect: suspect(bytes) };
                }
                &mut State::Skipping { until } => {
                    let size = (until - self.offset).min(bytes.len() as u64);
                    self.advance(&mut bytes, size as usize);
                    if self.offset == until {
                        self.state = framing();
                    }
                }
                &mut State::Searching { since, .. } => {
                    let (junk, is_found) = search(bytes, is_last);
                    self.advance(&mut bytes, junk);
                    if !is_found {
                        break;
                    }
                    self.state = framing();
                    if since < self.offset {
                        sink.report(since, Trouble::Skipped(self.offset - since))?;
                    }
                }
                State::Foreign => return Ok(&[]),
            }
        }
        Ok(bytes)
    }

    fn advance(&mut self, bytes: &mut &[u8], size: usize) {
        *bytes = &bytes[size..];
        self.offset += size as u64;
    }

    #[cold]
    fn recover(&mut self, error: FrameError, bytes: &[u8], sink: &mut impl Sink) -> io::Result<()> {
        let trouble;
        (self.state, trouble) = match error {
            FrameError::Foreign(protocol) if self.offset == 0 => {
                (State::Foreign, Trouble::Foreign(protocol))
            }
            FrameError::TooLarge { size, .. }
                if size <= Framer::DEFAULT_MAX_FRAME_SIZE as u64 && has_usual_header(bytes) =>
            {
                (State::Skipping { until: self.offset + size }, Trouble::TooLarge(size))
            }
            _ => {
                let suspect = suspect(bytes).filter(|_| self.offset == 0);
                (State::Searching { since: self.offset, suspect }, Trouble::BadLength)
            }
        };
        sink.report(self.offset, trouble)
    }
}

fn framing() -> State {
    State::Framing(Framer::new().with_max_frame_size(MAX_FRAME_SIZE))
}

fn searching(since: u64) -> State {
    State::Searching { since, suspect: None }
}

/// The protocol that a stream joined at `bytes` seems to carry.
fn suspect(mut bytes: &[u8]) -> Option<ForeignProtocol> {
    const TLS_APPLICATION_DATA: u8 = 0x17;
    match (bytes, Framer::new().split(&mut bytes)) {
        ([TLS_APPLICATION_DATA, 3, 1..=3, ..], _) => Some(ForeignProtocol::Tls),
        (_, Err(FrameError::Foreign(protocol))) => Some(protocol),
        _ => None,
    }
}

/// The size that the prefix of `bytes` promises, if it is there and within bounds.
fn frame_size(bytes: &[u8]) -> Option<u64> {
    let size = u64::from(u32::from_be_bytes(*bytes.first_chunk()?)) + PREFIX_SIZE;
    (HEADER_SIZE as u64..=MAX_FRAME_SIZE as u64).contains(&size).then_some(size)
}

/// Whether the type has a name, and the channel is one that counting from 0 reaches.
fn has_usual_header(bytes: &[u8]) -> bool {
    matches!(bytes, &[_, _, _, _, code, 0, 0, 0, 0, _, _, _, _, ..] if PacketType(code as i8).name().is_some())
}

pub fn could_start_frame(bytes: &[u8]) -> bool {
    frame_size(bytes).is_some() && has_usual_header(bytes)
}

/// How many bytes surely start no frame, and whether one starts after them.
///
/// A header counts once its frame ends where the segment does, or before another header.
fn search(bytes: &[u8], is_last: bool) -> (usize, bool) {
    for (at, header) in bytes.windows(HEADER_SIZE).enumerate() {
        let Some(size) = frame_size(header).filter(|_| has_usual_header(header)) else { continue };
        match bytes.get(at + size as usize..) {
            Some(next) if next.is_empty() || could_start_frame(next) => return (at, true),
            Some(next) if next.len() >= HEADER_SIZE => {}
            Some(_) if is_last => return (at, true),
            None if is_last => {}
            _ => return (at, false),
        }
    }
    (if is_last { bytes.len() } else { bytes.len().saturating_sub(HEADER_SIZE - 1) }, false)
}
