//! Reads the records of a pcap or pcapng file.

use anyhow::{Result, anyhow, bail};
use pcap_parser::{
    Block, InterfaceDescriptionBlock, Linktype, PcapBlockOwned, PcapError, create_reader,
    traits::PcapNGPacketBlock,
};

use super::{Input, Observer, SECOND, Time, link, pipe::Watch, tcp::Connections};

/// Also the limit on a record. tcpdump's largest is a quarter of it.
const BUFFER_SIZE: usize = 1 << 20;
const MAX_INTERFACES: usize = 4096;

const PCAP_MAGICS: [u32; 3] = [0xa1b2_c3d4, 0xa1b2_3c4d, 0xa1b2_cd34];
const PCAP_HEADER_SIZE: usize = 24;
const PCAPNG_MAGIC: &[u8] = b"\n\r\r\n";

pub fn has_magic(head: &[u8]) -> bool {
    head.starts_with(PCAPNG_MAGIC)
        || head.first_chunk().is_some_and(|&magic| {
            PCAP_MAGICS.contains(&u32::from_le_bytes(magic))
                || PCAP_MAGICS.contains(&u32::from_be_bytes(magic))
        })
}

pub fn read(
    mut input: Input,
    connections: &mut Connections,
    observer: &mut impl Observer,
) -> Result<()> {
    // The parser wants the whole header from its first read, which a pipe doesn't promise.
    let header_size = header_size(input.peek(PCAP_HEADER_SIZE)?);
    input.peek(header_size)?;
    let mut watch = input.pipe.take().map(Watch::new);
    let (name, reader) = input.into_reader();
    let mut reader = create_reader(BUFFER_SIZE, reader)
        .map_err(|_| anyhow!("{name}: the capture's header is damaged or cut off"))?;

    let mut interfaces = Interfaces::default();
    let mut warnings = Warnings::default();
    let mut is_first = true;
    let fault = loop {
        let is_full = reader.data().len() == BUFFER_SIZE;
        match reader.next() {
            Ok((size, block)) => {
                match interfaces.record_in(&block) {
                    Ok(Some(record)) => {
                        if std::mem::take(&mut is_first) {
                            connections.start_file(record.time, observer)?;
                        }
                        warnings.deliver(&name, &record, connections, observer)?;
                    }
                    Ok(None) => {}
                    Err(fault) => break fault,
                }
                reader.consume_noshift(size);
            }
            Err(PcapError::Incomplete(_)) if !is_full => {
                observer.pause()?;
                if let Some(watch) = &mut watch {
                    // A writer that stops inside a record is holding bytes back.
                    let is_between_records = reader.data().is_empty();
                    watch.await_bytes(|silence| {
                        connections.tick(if is_between_records { silence } else { 0 }, observer)?;
                        observer.pause()
                    })?;
                }
                if reader.refill().is_err() {
                    bail!(
                        "cannot read {name} past byte {}: it is cut off or damaged",
                        reader.consumed()
                    );
                }
            }
            Err(PcapError::Eof) => return Ok(()),
            Err(PcapError::UnexpectedEof) => break "is cut off",
            Err(PcapError::BufferTooSmall) => break "is damaged, or over the limit of 1 MiB",
            Err(_) => break "is damaged",
        }
    };
    let at = reader.consumed();
    Ok(observer.trouble(None, &format_args!("{name}: the record at byte {at} {fault}"))?)
}

fn header_size(head: &[u8]) -> usize {
    match head.strip_prefix(PCAPNG_MAGIC).and_then(|rest| rest.first_chunk()) {
        // In the wrong byte order, a small number reads as a large one.
        Some(&size) => BUFFER_SIZE.min(u32::from_le_bytes(size).min(u32::from_be_bytes(size)) as _),
        None => PCAP_HEADER_SIZE,
    }
}

struct Record<'a> {
    link: Linktype,
    time: Option<Time>,
    data: &'a [u8],
    original_size: u32,
}

/// What has been said about this file already.
#[derive(Default)]
struct Warnings {
    link_type: bool,
    snapshot_length: bool,
}

impl Warnings {
    fn deliver(
        &mut self,
        name: &str,
        record: &Record<'_>,
        connections: &mut Connections,
        observer: &mut impl Observer,
    ) -> Result<()> {
        connections.advance_clock(record.time);
        match link::segment(record.link, record.data, record.original_size) {
            Ok(Some(segment)) if connections.wants(&segment) => {
                if segment.missing > 0 && !std::mem::replace(&mut self.snapshot_length, true) {
                    let advice = "packets were cut to the snapshot length; capture with -s 0";
                    observer.trouble(None, &format_args!("{name}: {advice}"))?;
                }
                connections.add(&segment, record.time, observer)?;
            }
            Ok(Some(segment)) => connections.pass_over(&segment),
            Err(unknown) if !std::mem::replace(&mut self.link_type, true) => {
                observer.trouble(None, &format_args!("{name}: {unknown}"))?;
            }
            _ => {}
        }
        Ok(())
    }
}

struct Interface {
    link: Linktype,
    ticks_per_second: Option<u64>,
    offset_seconds: i64,
}

impl Interface {
    fn record<'a>(&self, ticks: Option<u64>, data: &'a [u8], original_size: u32) -> Record<'a> {
        let time = ticks.zip(self.ticks_per_second).and_then(|(ticks, rate)| {
            let micros = match rate {
                SECOND => ticks,
                _ => (u128::from(ticks) * u128::from(SECOND) / u128::from(rate)).try_into().ok()?,
            };
            micros.checked_add_signed(self.offset_seconds.checked_mul(SECOND as i64)?)
        });
        Record { link: self.link, time, data, original_size }
    }
}

impl From<&InterfaceDescriptionBlock<'_>> for Interface {
    fn from(block: &InterfaceDescriptionBlock<'_>) -> Self {
        // The parser's own method refuses every power of two.
        let base: u64 = if block.if_tsresol & 0x80 == 0 { 10 } else { 2 };
        Self {
            link: block.linktype,
            ticks_per_second: base.checked_pow((block.if_tsresol & 0x7f).into()),
            offset_seconds: block.ts_offset(),
        }
    }
}

#[derive(Default)]
struct Interfaces(Vec<Interface>);

impl Interfaces {
    /// The packet in `block`, if it holds one. An error says what is wrong with the block.
    fn record_in<'a>(
        &mut self,
        block: &'a PcapBlockOwned<'a>,
    ) -> Result<Option<Record<'a>>, &'static str> {
        let interface = |id: u32| self.0.get(id as usize).ok_or("names an unknown interface");
        match block {
            PcapBlockOwned::Legacy(packet) => {
                let interface = interface(0)?;
                let ticks = interface
                    .ticks_per_second
                    .map(|rate| u64::from(packet.ts_sec) * rate + u64::from(packet.ts_usec));
                return Ok(Some(interface.record(ticks, packet.data, packet.origlen)));
            }
            PcapBlockOwned::NG(Block::EnhancedPacket(packet)) => {
                let ticks = Some(u64::from(packet.ts_high) << 32 | u64::from(packet.ts_low));
                let interface = interface(packet.if_id)?;
                return Ok(Some(interface.record(ticks, packet.packet_data(), packet.origlen)));
            }
            PcapBlockOwned::NG(Block::SimplePacket(packet)) => {
                return Ok(Some(interface(0)?.record(None, packet.packet_data(), packet.origlen)));
            }
            PcapBlockOwned::LegacyHeader(header) => {
                let rate = if header.is_nanosecond_precision() { 1000 * SECOND } else { SECOND };
                // The upper bits tell of a checksum after each packet.
                let link = Linktype(header.network.0 & 0xffff);
                self.0.push(Interface { link, ticks_per_second: Some(rate), offset_seconds: 0 });
            }
            PcapBlockOwned::NG(Block::SectionHeader(_)) => self.0.clear(),
            PcapBlockOwned::NG(Block::InterfaceDescription(description)) => {
                if self.0.len() == MAX_INTERFACES {
                    return Err("is over the limit of 4,096 interfaces");
                }
                self.0.push(description.into());
            }
            PcapBlockOwned::NG(_) => {}
        }
        Ok(None)
    }
}
