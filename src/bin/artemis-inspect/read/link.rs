//! Finds the TCP segment in a captured packet.

use std::net::{IpAddr, SocketAddr};

use etherparse::{EtherType, LaxNetSlice, LaxSlicedPacket, TransportSlice};
use pcap_parser::Linktype;
use thiserror::Error;

const LOOPBACK_HEADER_SIZE: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Segment<'a> {
    pub source: SocketAddr,
    pub destination: SocketAddr,
    pub sequence: u32,
    pub acknowledgement: Option<u32>,
    pub syn: bool,
    pub fin: bool,
    pub rst: bool,
    pub is_window_full: bool,
    pub payload: &'a [u8],
    /// How much more payload there was than the capture kept.
    pub missing: u32,
}

#[derive(Debug, Error)]
#[error("link type {0} is not supported; capture on Ethernet, on loopback or with -i any")]
pub struct UnknownLink(i32);

/// `None` for anything but TCP. A packet that is damaged or fragmented shows later, as a gap.
#[inline]
pub fn segment(
    link: Linktype,
    data: &[u8],
    original_size: u32,
) -> Result<Option<Segment<'_>>, UnknownLink> {
    let cooked = |type_at: usize, header_size: usize| {
        let (header, rest) = data.split_at_checked(header_size)?;
        let ether_type = EtherType(u16::from_be_bytes([header[type_at], header[type_at + 1]]));
        Some(LaxSlicedPacket::from_ether_type(ether_type, rest))
    };
    let packet = match link {
        Linktype::ETHERNET => LaxSlicedPacket::from_ethernet(data).ok(),
        Linktype::LINUX_SLL => cooked(14, 16),
        Linktype::LINUX_SLL2 => cooked(0, 20),
        Linktype::NULL | Linktype::LOOP => {
            data.get(LOOPBACK_HEADER_SIZE..).and_then(|ip| LaxSlicedPacket::from_ip(ip).ok())
        }
        Linktype::RAW | Linktype::IPV4 | Linktype::IPV6 => LaxSlicedPacket::from_ip(data).ok(),
        Linktype(other) => return Err(UnknownLink(other)),
    };
    let cut = original_size.saturating_sub(data.len() as u32);
    Ok(packet.as_ref().and_then(|packet| tcp(packet, cut)))
}

/// Whether `bytes` are a packet as Wireshark copies it, headers and all.
pub fn opens_with_headers(bytes: &[u8]) -> bool {
    [Linktype::ETHERNET, Linktype::LINUX_SLL, Linktype::LINUX_SLL2, Linktype::NULL, Linktype::RAW]
        .into_iter()
        .any(|link| matches!(segment(link, bytes, 0), Ok(Some(_))))
        && !super::stream::could_start_frame(bytes)
}

#[inline]
fn tcp<'a>(packet: &LaxSlicedPacket<'a>, cut: u32) -> Option<Segment<'a>> {
    let Some(TransportSlice::Tcp(tcp)) = &packet.transport else { return None };
    let (source, destination): (IpAddr, IpAddr) = match packet.net.as_ref()? {
        LaxNetSlice::Ipv4(ip) => {
            (ip.header().source_addr().into(), ip.header().destination_addr().into())
        }
        LaxNetSlice::Ipv6(ip) => {
            (ip.header().source_addr().into(), ip.header().destination_addr().into())
        }
        LaxNetSlice::Arp(_) => return None,
    };
    Some(Segment {
        source: (source, tcp.source_port()).into(),
        destination: (destination, tcp.destination_port()).into(),
        sequence: tcp.sequence_number(),
        acknowledgement: tcp.ack().then(|| tcp.acknowledgment_number()),
        syn: tcp.syn(),
        fin: tcp.fin(),
        rst: tcp.rst(),
        is_window_full: tcp.window_size() == 0,
        payload: tcp.payload(),
        missing: if packet.ip_payload()?.incomplete { cut } else { 0 },
    })
}
