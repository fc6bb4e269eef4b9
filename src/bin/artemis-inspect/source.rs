//! Opens files and pipes, and unwraps gzip and hex.

use std::{
    fs::File,
    io::{self, Cursor, Read},
    path::Path,
    process,
    sync::{Once, OnceLock},
    time::Instant,
};

use anyhow::{Context, Result};
use flate2::read::MultiGzDecoder;

use crate::{
    read::{self, Input, Pipe},
    show,
    terminal::Terminal,
};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// What a shell reports for a process that Ctrl-C has ended.
const INTERRUPTED_STATUS: i32 = 130;

type Reader = Box<dyn Read + Send>;

pub fn open(path: &Path, is_hex: bool, terminal: &Terminal) -> Result<Input> {
    let (mut name, mut reader, is_file): (_, Reader, _) = if path == Path::new("-") {
        ("standard input".into(), Box::new(io::stdin()), false)
    } else {
        let name = show::harmless(&path.to_string_lossy());
        let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
        (name, Box::new(file), path.is_file())
    };
    let mut pipe = None;
    if !is_file && !is_hex {
        reader = Box::new(pipe.insert(Pipe::new(reader, catch_interrupt())).clone());
    }

    let (mut reader, mut head) = (terminal.track(reader), Vec::new());
    let peeked = reader.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut head);
    peeked.with_context(|| format!("cannot read {name}"))?;
    let is_gzip = head == GZIP_MAGIC;
    let mut reader: Reader = Box::new(Cursor::new(head).chain(reader));
    if is_gzip {
        // gzip holds bytes back, so its silences say nothing about the wire.
        (reader, pipe) = (Box::new(MultiGzDecoder::new(reader)), None);
        name += " (gzip)";
    }
    if is_hex {
        reader = Box::new(Cursor::new(read::hex::read(reader).with_context(|| name.clone())?));
    }
    Ok(Input::new(name, reader).live(pipe))
}

/// From now on the first Ctrl-C only ends the input, so that the results are still printed.
fn catch_interrupt() -> &'static OnceLock<Instant> {
    static INTERRUPTED: OnceLock<Instant> = OnceLock::new();
    static CAUGHT: Once = Once::new();
    CAUGHT.call_once(|| {
        let handler = || {
            if INTERRUPTED.set(Instant::now()).is_err() {
                process::exit(INTERRUPTED_STATUS);
            }
        };
        ctrlc::set_handler(handler).expect("this is the only handler");
    });
    &INTERRUPTED
}
