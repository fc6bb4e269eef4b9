//! Tells the kinds of input apart by their first bytes, and hands each to its reader.

use std::io::{Cursor, Read};

use anyhow::{Context, Result, bail, ensure};
use artemis_core_codec::PREAMBLE;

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
            [0x04, 0x22, 0x4d, 0x18, ..] => "lz4",
            // One layer is off already.
            [0x1f, 0x8b, ..] => "gzip",
            head if capture::has_magic(head) => return Ok(true),
            _ => {
                ensure!(
                    !self.is_archive()?,
                    "{} is an archive; unpack it, and give the capture in it",
                    self.name
                );
                return Ok(false);
            }
        };
        bail!("{} is compressed; pipe it through `{tool} -dc`, and give - as the file", self.name)
    }

    fn is_archive(&mut self) -> Result<bool> {
        const TAR_MAGIC: &[u8] = b"ustar";
        const TAR_MAGIC_AT: usize = 257;

        Ok(match self.peek(4)? {
            [b'P', b'K', 3, 4, ..] | [b'7', b'z', 0xbc, 0xaf, ..] => true,
            // A tar file starts with a name. A stream's own start is never held up for more bytes.
            head if head.starts_with(&[0]) || head.starts_with(&PREAMBLE[..4]) => false,
            _ => (self.peek(TAR_MAGIC_AT + TAR_MAGIC.len())?.get(TAR_MAGIC_AT..))
                .is_some_and(|rest| rest.starts_with(TAR_MAGIC)),
        })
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
