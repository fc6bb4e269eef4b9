//! Recognises other protocols by their opening bytes.

use crate::ForeignProtocol::{self, *};

/// What `start`, the first bytes of a stream, belongs to.
///
/// Read as a length prefix, each of these but OpenWire's is over the default frame limit.
pub(super) fn recognise(start: &[u8]) -> Option<ForeignProtocol> {
    match start {
        // A handshake or alert record, then the major version.
        [0x15 | 0x16, 3, 0..=4, _, ..] => Some(Tls),
        [0x10, _, 0, 4 | 6, ..] => Some(Mqtt),
        [_, _, _, _, 1, magic @ ..] if magic.starts_with(b"ActiveMQ") => Some(OpenWire),
        _ => match start.first_chunk()? {
            b"AMQP" => Some(Amqp),
            b"CONN" | b"STOM" | b"ERRO" => Some(Stomp),
            b"GET " | b"POST" | b"HEAD" | b"HTTP" | b"PRI " => Some(Http),
            _ => None,
        },
    }
}
