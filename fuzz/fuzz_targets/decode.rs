//! Whatever decodes, encodes again to equal values, and to the same bytes from then on. Looking at
//! its names changes nothing.
//!
//! The input is a version byte, then a frame without its length prefix.

#![no_main]

use artemis_core_codec::{Encode, EncodeError, Frame, Version};
use libfuzzer_sys::fuzz_target;

fuzz_target!(|input: &[u8]| {
    let Some((&version, rest)) = input.split_first() else { return };
    let version = Version(version.into());
    let bytes = [&(rest.len() as u32).to_be_bytes(), rest].concat();
    let Some(frame) = Frame::new(&bytes[..]) else { return };

    let packet = match frame.decode(version) {
        Ok(packet) => packet,
        Err(error) => return assert!(error.offset <= bytes.len(), "{error}"),
    };
    assert_eq!(frame.detach().decode(version), Ok(packet.detach()));
    assert!(!format!("{packet:?}").contains(char::is_control));
    serde_json::to_vec(&packet).expect("every packet serializes");

    let mut visited = packet.detach();
    let _ = visited.visit_names(|_, _| ());
    assert_eq!(visited.borrowed(), packet);

    let mut first = Vec::new();
    match packet.encode(frame.channel(), version, &mut first) {
        Err(EncodeError::NotInVersion { .. }) => return,
        encoded => encoded.expect("a decoded packet encodes"),
    }
    assert_eq!(packet.encoded_len(version), Ok(first.len()));

    let again =
        Frame::new(&first[..]).expect("one frame").decode(version).expect("our bytes decode");
    assert_eq!(again, packet);
    let mut scratch = Vec::new();
    let second =
        again.encode_vectored(frame.channel(), version, &mut scratch).expect("it encodes again");
    assert_eq!(second.concat(), first);
});
