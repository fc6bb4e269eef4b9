//! Reads captured Artemis core traffic, and says why a producer or a consumer is stuck.

mod arguments;
mod consumers;
mod credits;
mod decode;
mod fields;
mod read;
mod show;
mod source;
mod status;
mod survey;
mod terminal;

use std::{
    io::{self, BufWriter, IsTerminal},
    process::ExitCode,
};

use anyhow::Result;
use clap::Parser;

use crate::{
    arguments::{Command, Common, DecodeOptions, SurveyOptions},
    consumers::Consumers,
    credits::Credits,
    decode::Decoder,
    read::{NoTraffic, Observer},
    status::Status,
    survey::Survey,
    terminal::Terminal,
};

const SILENCE: &str = "A producer or consumer that is already blocked is silent, so start the \
                       capture before it connects.";

fn main() -> ExitCode {
    let outcome = match &Command::parse() {
        Command::Decode(options) => decode(options),
        Command::Credits(options) => credits(options),
        Command::Consumers(options) => consumers(options),
    };
    match outcome {
        Ok(status) => status.into(),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::complain(&format_args!("{error:#}"));
            Status::Unreadable.into()
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn decode(options: &DecodeOptions) -> Result<Status> {
    // Lines that scroll by show progress enough.
    let terminal = Terminal::new(&options.common.files, !io::stdout().is_terminal());
    let mut decoder = Decoder::new(options, BufWriter::new(terminal.clone()));
    let reading = read_files(&options.common, &terminal, &mut decoder);
    conclude(reading, decoder.finish(), "packet", &options.common)
}

fn credits(options: &SurveyOptions) -> Result<Status> {
    let terminal = Terminal::new(&options.common.files, true);
    let mut credits = Credits::new(options, &terminal);
    let reading = read_files(&options.common, &terminal, &mut credits);
    conclude(reading, credits.finish(), "credit packet or send", &options.common)
}

fn consumers(options: &SurveyOptions) -> Result<Status> {
    let terminal = Terminal::new(&options.common.files, true);
    let mut survey = Survey::<Consumers>::new(options, terminal.clone());
    let reading = read_files(&options.common, &terminal, &mut survey);
    conclude(reading, survey.finish(), "consumer", &options.common)
}

fn read_files(common: &Common, terminal: &Terminal, observer: &mut impl Observer) -> Result<()> {
    let inputs = common.files.iter().map(|path| source::open(path, common.hex, terminal));
    let outcome = read::read(inputs, &common.settings(), observer);
    terminal.clear_progress();
    outcome
}

/// Says why nothing was found, if so.
fn conclude(
    reading: Result<()>,
    status: io::Result<Status>,
    subject: &str,
    common: &Common,
) -> Result<Status> {
    let no_traffic = reading.err().map(anyhow::Error::downcast::<NoTraffic>).transpose()?;
    let status = status?;
    if let Some(no_traffic) = no_traffic {
        let hint = match &no_traffic.other_ports {
            Some(ports) => format!("It has core connections elsewhere: give --port {ports}"),
            None => format!("{SILENCE} If the broker listens on another port, give --port."),
        };
        terminal::complain(&format_args!("{no_traffic}. {hint}"));
    } else if status == Status::NothingFound {
        let filter = if common.filters_addresses() { " for that --address" } else { "" };
        terminal::complain(&format_args!("no {subject} was found{filter}. {SILENCE}"));
    }
    Ok(status)
}
