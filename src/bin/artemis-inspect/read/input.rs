//! Tells the kinds of input apart by their first bytes, and hands each to its reader.

use std::io::{Cursor, Read};

use anyhow::{Context, Result, bail, ensure};

use super::{Observer, Pipe, Settings, capture, raw, tcp::Connections};

/// A file or a pipe, whose first bytes can be looked at before it is read.
pub struct Input {
    pub(super) name: String,
    head: Vec<u8>,
    rest: Box<dyn Read + Send>,
    pub(super) pipe: Option<Pipe>,
}

impl Input {
    pub fn new(name: String, reader: impl Read + Send + 'static) -> Self {
        Self { name, head: Vec::new(), rest: Box::new(reader), pipe: None }
    }

    /// Its bytes come straight from `pipe`, so a silence there is a silence on the wire.
    pub fn live(self, pipe: Option<Pipe>) -> Self {
        Self { pipe, ..self }
    }

    /// At least the first `size` bytes, unless the input is shorter.
    pub(super) fn peek(&mut self, size: usize) -> Result<&[u8]> {
        let more = size.saturating_sub(self.head.len()) as u64;
        let read = self.rest.by_ref().take(more).read_to_end(&mut self.head);
        read.with_context(|| format!("cannot read {}", self.name))?;
        Ok(&self.head)
    }

    /// The first read yields all that was peeked at.
    pub(super) fn into_reader(self) -> (String, impl Read + Send) {
        (self.name, Cursor::new(self.head).chain(self.rest))
    }

    fn is_capture(&mut self) -> Result<bool> {
        let tool = match self.peek(4)? {
            [b'B', b'Z', b'h', ..] => "bzip2",
            [0x28, 0xb5, 0x2f, 0xfd, ..] => "zstd",
            [0xfd, b'7', b'z', b'X', ..] => "xz",
            head => return Ok(capture::has_magic(head)),
        };
        bail!("{} is compressed; pipe it through `{tool} -dc`, and give - as the file", self.name)
    }
}

/// Reads any number of captures, or one or two raw streams. Each is opened when its turn comes.
pub fn read(
    mut inputs: impl Iterator<Item = Result<Input>>,
    settings: &Settings,
    observer: &mut impl Observer,
) -> Result<()> {
    const MIXED: &str = "give captures, or one or two raw streams: the client's, then the broker's";

    let mut first = inputs.next().context("no input")??;
    if first.is_capture()? {
        let mut connections = Connections::new(settings);
        let outcome = [Ok(first)].into_iter().chain(inputs).try_for_each(|input| {
            let mut input = input?;
            ensure!(input.is_capture()?, "{} is not a capture; {MIXED}", input.name);
            capture::read(input, &mut connections, observer)
        });
        // A bad file doesn't void the ones before it.
        connections.end_all(observer)?;
        return outcome.and_then(|()| Ok(connections.expect_traffic()?));
    }

    let Some(mut second) = inputs.next().transpose()? else {
        return raw::read_one(first, settings, observer);
    };
    ensure!(!second.is_capture()?, "{} is not a capture; {MIXED}", first.name);
    ensure!(inputs.next().is_none(), "too many files; {MIXED}");
    raw::read_pair([first, second], settings, observer)
}
