//! Prints the credit packets in one direction of a connection.
//!
//! `cargo run --example credits` reads a recording of a real broker that refuses a producer. Give it
//! a path to read your own file of raw stream bytes.

use std::{
    env,
    error::Error,
    fs::File,
    io::{self, Read, StdoutLock, Write},
    process::ExitCode,
};

use artemis_core_codec::{
    ChannelId, Framer, PacketType,
    dispatch::{self, CreditHandler, CreditRequestHandler, DispatchError},
    packet::{CreditGrant, CreditRefusal, CreditRequest},
};

const RECORDING: &[u8] = include_bytes!("../testdata/conversations/fail.broker.bin");

struct Printer(StdoutLock<'static>);

/// A client's side. Addresses borrow from the read buffer, and `Display` escapes control characters.
impl CreditHandler for Printer {
    type Error = io::Error;

    fn on_grant(&mut self, channel: ChannelId, grant: CreditGrant<&[u8]>) -> io::Result<()> {
        writeln!(self.0, "grant {channel} {} {}", grant.credits, grant.address)
    }

    fn on_refusal(&mut self, channel: ChannelId, refusal: CreditRefusal<&[u8]>) -> io::Result<()> {
        writeln!(self.0, "fail {channel} {} {}", refusal.credits, refusal.address)
    }
}

/// A broker's side.
impl CreditRequestHandler for Printer {
    type Error = io::Error;

    fn on_request(&mut self, channel: ChannelId, request: CreditRequest<&[u8]>) -> io::Result<()> {
        writeln!(self.0, "request {channel} {} {}", request.credits, request.address)
    }
}

fn print_credits(mut stream: impl Read) -> Result<(), Box<dyn Error>> {
    let mut printer = Printer(io::stdout().lock());
    let mut framer = Framer::new();
    let mut buffer = Vec::new();

    while stream.by_ref().take(64 * 1024).read_to_end(&mut buffer)? > 0 {
        let mut unread = &buffer[..];
        while let Some(frame) = framer.split(&mut unread)? {
            // A real peer is one side, and calls only its own dispatcher. Other frames come back.
            let outcome = match frame.packet_type() {
                PacketType::SESS_PRODUCER_REQUEST_CREDITS => {
                    dispatch::credit_requests(frame, &mut printer)
                }
                _ => dispatch::credits(frame, &mut printer),
            };
            match outcome {
                Err(DispatchError::Handler { source, .. }) => match source.kind() {
                    io::ErrorKind::BrokenPipe => return Ok(()),
                    _ => return Err(source.into()),
                },
                other => other?,
            };
        }
        buffer.drain(..buffer.len() - unread.len());
    }
    Ok(framer.finish(&buffer)?)
}

fn main() -> ExitCode {
    let outcome = match env::args_os().nth(1) {
        None => print_credits(RECORDING),
        Some(path) => match File::open(&path) {
            Ok(file) => print_credits(file),
            Err(error) => Err(format!("cannot open {}: {error}", path.display()).into()),
        },
    };
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
