//! The inspector's readers: capture files, TCP reassembly, raw streams and hex.

#![no_main]

#[allow(dead_code, unused_imports, reason = "the commands use the rest")]
#[path = "../../src/bin/artemis-inspect/read/mod.rs"]
mod read;

use std::{
    collections::{HashMap, HashSet},
    fmt::Display,
    io::{self, Cursor},
};

use artemis_core_codec::{Frame, Version};
use etherparse::PacketBuilder;
use libfuzzer_sys::fuzz_target;
use read::{Connection, Input, Observer, Place, Settings, Side, Time};

const PORT: u16 = 61616;

#[derive(Default)]
struct Recorder {
    frames: Vec<(u64, Vec<u8>)>,
    /// Where each stream's last frame ended.
    positions: HashMap<(u64, Side), u64>,
    ended: HashSet<u64>,
}

impl Observer for Recorder {
    fn frame(
        &mut self,
        place: Place<'_>,
        frame: Frame<&[u8]>,
        _: Option<Version>,
    ) -> io::Result<()> {
        let number = place.connection.number;
        assert!(!self.ended.contains(&number));
        let before =
            self.positions.insert((number, place.side), place.offset + frame.size() as u64);
        assert!(before.unwrap_or(0) <= place.offset, "a byte was read twice");
        self.frames.push((place.offset, frame.as_bytes().to_vec()));
        Ok(())
    }

    fn trouble(&mut self, _: Option<Place<'_>>, what: &dyn Display) -> io::Result<()> {
        assert!(!what.to_string().contains(char::is_control));
        Ok(())
    }

    fn end(&mut self, connection: &Connection, _: Option<Time>) -> io::Result<()> {
        assert!(self.ended.insert(connection.number));
        Ok(())
    }

    fn pause(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn frames(file: Vec<u8>) -> Vec<(u64, Vec<u8>)> {
    let settings = Settings { ports: vec![PORT, PORT + 1], version: None };
    let mut recorder = Recorder::default();
    let input = Input::new("input".into(), Cursor::new(file));
    read::read([Ok(input)].into_iter(), &settings, &mut recorder).ok();
    recorder.frames
}

/// A capture of raw IP packets: a SYN, then each payload at its offset. The numbers wrap early on.
fn capture(segments: &[(usize, &[u8])]) -> Vec<u8> {
    const ORIGIN: u32 = u32::MAX - 500;
    let tcp = |sequence| {
        PacketBuilder::ipv4([127, 0, 0, 1], [127, 0, 0, 2], 64).tcp(1, PORT, sequence, 1)
    };
    let data = segments.iter().map(|&(at, payload)| (tcp(ORIGIN.wrapping_add(at as u32)), payload));
    let mut file = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 65_535, 101].map(u32::to_le_bytes).concat();
    for (builder, payload) in [(tcp(ORIGIN - 1).syn(), &[][..])].into_iter().chain(data) {
        let size = builder.size(payload.len()) as u32;
        file.extend([0, 0, size, size].map(u32::to_le_bytes).concat());
        builder.write(&mut file, payload).unwrap();
    }
    file
}

fuzz_target!(|data: &[u8]| {
    frames(data.to_vec());

    let Some((&[size, step], stream)) = data.split_first_chunk() else { return };
    let size = usize::from(size) + 20;
    let in_order: Vec<_> = (0..).step_by(size).zip(stream.chunks(size)).collect();
    let mut shuffled = in_order.repeat(2);
    shuffled.chunks_mut(usize::from(step) + 1).for_each(<[_]>::reverse);
    assert_eq!(frames(capture(&shuffled)), frames(capture(&in_order)));

    // Bytes picked from a dump's alphabet reach further than the seeds' own.
    const ALPHABET: &[u8; 32] = b"000000000112349af    \n\n:|*.x,\\>-";
    let head = &data[..data.len().min(512)];
    let text: Vec<u8> = head.iter().map(|&byte| ALPHABET[usize::from(byte) % 32]).collect();
    read::hex::read(&text[..]).ok();
    read::hex::read(data).ok();
    assert_eq!(read::hex::read(hex::encode(head).as_bytes()).unwrap(), head);
});
