//! Takes captures apart into segments, and writes segments as captures of any kind.

use etherparse::{PacketBuilder, SlicedPacket, TransportSlice};
use pcap_parser::parse_pcap;
use serde_json::Value;

use crate::support::*;

pub const ETHERNET: u32 = 1;
const BROKER_PORT: u16 = 61616;

#[derive(Clone, Debug, Default)]
pub struct Segment {
    pub micros: u64,
    pub client_port: u16,
    pub is_from_broker: bool,
    pub is_ipv6: bool,
    pub sequence: u32,
    pub acknowledgement: Option<u32>,
    pub syn: bool,
    pub fin: bool,
    pub is_window_full: bool,
    pub payload: Vec<u8>,
}

impl Segment {
    pub fn ip_packet(&self) -> Vec<u8> {
        let (mut hosts, mut ports) = ([1, 2], [self.client_port, BROKER_PORT]);
        if self.is_from_broker {
            hosts.reverse();
            ports.reverse();
        }
        let ip = if self.is_ipv6 {
            PacketBuilder::ipv6([hosts[0]; 16], [hosts[1]; 16], 64)
        } else {
            PacketBuilder::ipv4([127, 0, 0, hosts[0]], [127, 0, 0, hosts[1]], 64)
        };
        let mut tcp =
            ip.tcp(ports[0], ports[1], self.sequence, if self.is_window_full { 0 } else { 1000 });
        if let Some(number) = self.acknowledgement {
            tcp = tcp.ack(number);
        }
        if self.syn {
            tcp = tcp.syn();
        }
        if self.fin {
            tcp = tcp.fin();
        }
        // Checksums are slow in a debug build, and captures on the sender have wrong ones anyway.
        let mut packet = Vec::new();
        tcp.write(&mut packet, &[]).unwrap();
        packet.extend_from_slice(&self.payload);
        let (at, length) = if self.is_ipv6 { (4, packet.len() - 40) } else { (2, packet.len()) };
        packet[at..at + 2].copy_from_slice(&u16::try_from(length).unwrap().to_be_bytes());
        packet
    }

    pub fn ethernet_packet(&self) -> Vec<u8> {
        let ether_type = if self.is_ipv6 { [0x86, 0xdd] } else { [8, 0] };
        [&[0; 12][..], &ether_type, &self.ip_packet()].concat()
    }

    /// The part of it that carries `range` of its payload.
    pub fn part(&self, range: std::ops::Range<usize>) -> Self {
        let sequence = self.sequence.wrapping_add(range.start as u32);
        Self { sequence, payload: self.payload[range].to_vec(), ..self.clone() }
    }

    pub fn record(&self) -> Vec<u8> {
        let packet = self.ethernet_packet();
        record(self.micros, &packet, packet.len())
    }
}

/// The segments of normal.pcap, which is on Ethernet.
pub fn normal() -> Vec<Segment> {
    let file = testdata("captures/normal.pcap");
    let (_, capture) = parse_pcap(&file).unwrap();
    let segments = capture.blocks.iter().map(|block| {
        let packet = SlicedPacket::from_ethernet(block.data).unwrap();
        let Some(TransportSlice::Tcp(tcp)) = packet.transport else { panic!("not TCP") };
        let is_from_broker = tcp.source_port() == BROKER_PORT;
        Segment {
            micros: u64::from(block.ts_sec) * 1_000_000 + u64::from(block.ts_usec),
            client_port: if is_from_broker { tcp.destination_port() } else { tcp.source_port() },
            is_from_broker,
            is_ipv6: false,
            sequence: tcp.sequence_number(),
            acknowledgement: tcp.ack().then(|| tcp.acknowledgment_number()),
            syn: tcp.syn(),
            fin: tcp.fin(),
            is_window_full: false,
            payload: tcp.payload().to_vec(),
        }
    });
    segments.collect()
}

/// The size of each prefix of a pcap file that ends with a packet.
pub fn packet_ends(file: &[u8]) -> Vec<usize> {
    let mut end = header(ETHERNET).len();
    let (_, capture) = parse_pcap(file).unwrap();
    let sizes = capture.blocks.iter().map(|block| record(0, block.data, 0).len());
    sizes
        .map(|size| {
            end += size;
            end
        })
        .collect()
}

pub fn header(link: u32) -> Vec<u8> {
    [0xa1b2_c3d4, 0x0004_0002, 0, 0, 262_144, link].map(u32::to_le_bytes).concat()
}

pub fn record(micros: u64, packet: &[u8], original_size: usize) -> Vec<u8> {
    let fields =
        [micros / 1_000_000, micros % 1_000_000, packet.len() as u64, original_size as u64];
    [&fields.map(|field| (field as u32).to_le_bytes()).concat(), packet].concat()
}

pub fn pcap(segments: &[Segment]) -> Vec<u8> {
    [header(ETHERNET)]
        .into_iter()
        .chain(segments.iter().map(Segment::record))
        .collect::<Vec<_>>()
        .concat()
}

/// A made-up connection. Each segment takes a tenth of a millisecond.
pub struct Script {
    pub segments: Vec<Segment>,
    client_port: u16,
    micros: u64,
    next: [u32; 2],
}

impl Script {
    /// One request has been granted, and spent.
    pub fn flowing() -> Self {
        let mut script = Self::opened(1);
        script.client(&request(1000, "a")).broker(&grant(1000, "a")).client(&send(900, "a"));
        script
    }

    /// The one row that `command` prints for it.
    pub fn row(&self, command: &str) -> Value {
        inspect(&format!("{command} --json --protocol-version 136"), &[&self.pcap()]).only_row()
    }

    /// Joined in the middle.
    pub fn joined(client_port: u16) -> Self {
        Self { segments: Vec::new(), client_port, micros: 0, next: [1000, 5000] }
    }

    /// After TCP's handshake and Artemis's.
    pub fn opened(client_port: u16) -> Self {
        let mut script = Self::joined(client_port);
        script.control(false).syn = true;
        script.segments[0].acknowledgement = None;
        script.control(true).syn = true;
        script.client(&client_opening()).broker(&broker_opening());
        script
    }

    fn add(&mut self, is_from_broker: bool, payload: &[u8]) {
        let side = usize::from(is_from_broker);
        self.micros += 100;
        self.segments.push(Segment {
            micros: self.micros,
            client_port: self.client_port,
            is_from_broker,
            sequence: self.next[side],
            acknowledgement: Some(self.next[1 - side]),
            payload: payload.to_vec(),
            ..Segment::default()
        });
        self.next[side] += payload.len() as u32;
    }

    /// A segment for a flag that takes a sequence number.
    fn control(&mut self, is_from_broker: bool) -> &mut Segment {
        self.add(is_from_broker, &[]);
        self.next[usize::from(is_from_broker)] += 1;
        self.segments.last_mut().unwrap()
    }

    pub fn client(&mut self, bytes: &[u8]) -> &mut Self {
        bytes.chunks(60_000).for_each(|payload| self.add(false, payload));
        self
    }

    pub fn broker(&mut self, bytes: &[u8]) -> &mut Self {
        if bytes.is_empty() {
            self.add(true, &[]);
        }
        bytes.chunks(60_000).for_each(|payload| self.add(true, payload));
        self
    }

    /// Time passes, and then the broker's TCP acknowledges.
    pub fn wait(&mut self, millis: u64) -> &mut Self {
        self.micros += millis * 1000;
        self.broker(&[])
    }

    /// The capture missed the last segment.
    pub fn lose(&mut self) -> &mut Self {
        self.segments.pop();
        self
    }

    pub fn close(&mut self) -> &mut Self {
        self.control(false).fin = true;
        self.control(true).fin = true;
        self
    }

    /// The broker closes it.
    pub fn hang_up(&mut self) -> &mut Self {
        self.control(true).fin = true;
        self
    }

    /// Time passes, and then the client's TCP acknowledges.
    pub fn client_waits(&mut self, millis: u64) -> &mut Self {
        self.micros += millis * 1000;
        self.add(false, &[]);
        self
    }

    /// The last segment's sender has no room for more.
    pub fn with_full_window(&mut self) -> &mut Self {
        self.segments.last_mut().unwrap().is_window_full = true;
        self
    }

    pub fn pcap(&self) -> Vec<u8> {
        pcap(&self.segments)
    }
}
