//! Reads captured Artemis core traffic, and says why a producer is blocked.

mod arguments;
mod credits;
mod decode;
mod fields;
mod read;
mod show;
mod terminal;

use std::{
    fs::File,
    io::{self, BufWriter, Cursor, IsTerminal, Read, Write},
    path::Path,
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::Parser;

use crate::{
    arguments::{Command, Common},
    credits::Credits,
    decode::Decoder,
    read::{Input, Observer},
    terminal::Terminal,
};

fn main() -> ExitCode {
    match run(&Command::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::complain(&format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Returns whether everything could be read.
fn run(command: &Command) -> Result<bool> {
    match command {
        Command::Decode(options) => {
            // Lines that scroll by show progress enough.
            let terminal = Terminal::new(&options.common.files, !io::stdout().is_terminal());
            let mut decoder = Decoder::new(options, BufWriter::new(terminal.clone()));
            let outcome = read_files(&options.common, &terminal, &mut decoder);
            let is_clean = decoder.finish();
            outcome?;
            Ok(is_clean?)
        }
        Command::Credits(options) => {
            let terminal = Terminal::new(&options.common.files, true);
            let mut out = BufWriter::new(terminal.clone());
            let mut credits = Credits::new(options, &mut out, terminal.clone());
            read_files(&options.common, &terminal, &mut credits)?;
            let is_clean = credits.finish()?;
            out.flush()?;
            Ok(is_clean)
        }
    }
}

fn read_files(common: &Common, terminal: &Terminal, observer: &mut impl Observer) -> Result<()> {
    let inputs = common.files.iter().map(|path| open(path, common.hex, terminal));
    let outcome = read::read(inputs, &common.settings(), observer);
    terminal.clear_progress();
    outcome
}

fn open(path: &Path, is_hex: bool, terminal: &Terminal) -> Result<Input> {
    let (name, reader): (_, Box<dyn Read + Send>) = if path == Path::new("-") {
        ("standard input".into(), Box::new(io::stdin()))
    } else {
        let name = show::harmless(&path.to_string_lossy());
        let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
        (name, Box::new(file))
    };
    let reader = terminal.track(reader);
    if is_hex {
        let bytes = read::hex::read(reader).with_context(|| name.clone())?;
        return Ok(Input::new(name, Cursor::new(bytes)));
    }
    Ok(Input::new(name, reader))
}
