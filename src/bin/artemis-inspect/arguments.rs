//! The command line.

use std::{path::PathBuf, time::Duration};

use artemis_core_codec::{PacketType, SimpleString, Version};
use clap::{Args, Parser, value_parser};

use crate::read::{Settings, Time};

/// Reads captured Artemis core traffic, and says why a producer or a consumer is stuck.
#[derive(Debug, Parser)]
#[command(name = "artemis-inspect", version, after_help = AFTER_HELP)]
pub enum Command {
    /// Print a line for each packet
    Decode(DecodeOptions),
    /// Sum up producer credits by connection, session and address, with a verdict for each
    Credits(SurveyOptions),
    /// Sum up each consumer's credit, deliveries and acknowledgements, with a verdict for each
    Consumers(SurveyOptions),
}

const AFTER_HELP: &str = "\
Examples:
  tcpdump -i any -w core.pcap tcp port 61616
  artemis-inspect credits core.pcap
  tcpdump -i any -U -w - tcp port 61616 | artemis-inspect consumers -

The exit status is 1 if anything could not be read, and 3 if nothing was found.";

#[derive(Debug, Args)]
pub struct Common {
    /// Captures (pcap or pcapng), or one or two raw streams: the client's, then the broker's.
    /// They may be gzipped. Give - for standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Read the files as hex: bare digits, or a dump by xxd, hexdump -C, Wireshark or Netty
    #[arg(long)]
    pub hex: bool,
    /// The broker's port; several can be given
    #[arg(long, default_value = "61616", value_delimiter = ',')]
    port: Vec<u16>,
    /// The version of connections whose handshake is not in the input (136 from Artemis 2.37 on)
    #[arg(long, value_name = "VERSION")]
    #[arg(value_parser = value_parser!(i32).range(i64::from(Version::OLDEST.0)..=Version::LATEST.0.into()))]
    protocol_version: Option<i32>,
    /// Show only this address; several can be given
    #[arg(long)]
    address: Vec<String>,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
}

impl Common {
    pub fn settings(&self) -> Settings {
        Settings { ports: self.port.clone(), version: self.protocol_version.map(Version) }
    }

    pub fn filters_addresses(&self) -> bool {
        !self.address.is_empty()
    }

    /// `a` also selects `a::q`.
    pub fn selects(&self, address: SimpleString<&[u8]>) -> bool {
        !self.filters_addresses()
            || self.address.iter().any(|name| address == **name || address.bare_address() == **name)
    }
}

#[derive(Debug, Args)]
pub struct DecodeOptions {
    #[command(flatten)]
    pub common: Common,
    /// Show only this type, by name (SESS_SEND) or code (71); several can be given
    #[arg(long = "type", value_name = "TYPE", value_parser = packet_type)]
    #[arg(value_delimiter = ',', allow_hyphen_values = true)]
    pub types: Vec<PacketType>,
    /// Show message bodies, and whatever secrets they hold
    #[arg(long)]
    pub bodies: bool,
}

#[derive(Debug, Args)]
pub struct SurveyOptions {
    #[command(flatten)]
    pub common: Common,
    /// How long a wait must last to count as a stall
    #[arg(long, value_name = "SECONDS", default_value = "0.5", value_parser = seconds)]
    pub stall: Time,
}

fn packet_type(text: &str) -> Result<PacketType, &'static str> {
    let is_named =
        |known: &PacketType| known.name().is_some_and(|name| name.eq_ignore_ascii_case(text));
    (text.parse().ok().map(PacketType))
        .or_else(|| PacketType::NAMED.iter().copied().find(is_named))
        .ok_or("expected a name such as SESS_SEND, or a code from -128 to 127")
}

fn seconds(text: &str) -> Result<Time, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .and_then(|duration| Time::try_from(duration.as_micros()).ok())
        .filter(|&micros| micros > 0)
        .ok_or("expected a positive number of seconds, such as 0.5")
}
