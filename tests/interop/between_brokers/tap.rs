//! Stands in front of a broker, records what passes, and checks every frame of it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use artemis_core_codec::channel::VersionTracker;
use artemis_core_codec::packet::Sender;
use artemis_core_codec::{Frame, Framer, PacketType, Version};
use bytes::BytesMut;
use interop_kit::free_port;

use crate::{java_view, oracle::Oracle};

/// Of each type between brokers, so many frames are also read by Artemis's decoder.
const COMPARED: usize = 40;
/// Of those, so many are kept for the tests that have no Java, if they are no larger than this.
const KEPT: usize = 4;
const KEPT_SIZE: usize = 2048;

/// Each read of a connection in order, with its direction: 0 from the end that connected.
type Reads = Vec<(usize, Vec<u8>)>;

pub struct Tap {
    /// Where the others connect.
    pub port: u16,
    /// Where the broker should listen.
    pub broker_port: u16,
    connections: Arc<Mutex<Vec<Reads>>>,
}

impl Tap {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, broker_port) = (listener.local_addr().unwrap().port(), free_port());
        let connections = Arc::<Mutex<Vec<Reads>>>::default();
        let shared = Arc::downgrade(&connections);
        thread::spawn(move || {
            for caller in listener.incoming().map(Result::unwrap) {
                // Once the test is over, the broker's port may be another test's.
                let Some(record) = shared.upgrade() else { return };
                let Ok(broker) = TcpStream::connect(("127.0.0.1", broker_port)) else { continue };
                let number = {
                    let mut all = record.lock().unwrap();
                    all.push(Vec::new());
                    all.len() - 1
                };
                let ends =
                    [(caller.try_clone().unwrap(), broker.try_clone().unwrap()), (broker, caller)];
                for (direction, (from, to)) in ends.into_iter().enumerate() {
                    let record = record.clone();
                    let keep = move |bytes: &[u8]| {
                        record.lock().unwrap()[number].push((direction, bytes.into()))
                    };
                    thread::spawn(move || copy(from, to, keep));
                }
            }
        });
        Self { port, broker_port, connections }
    }

    /// Whether a whole frame of this type has passed.
    pub fn has_seen(&self, packet_type: PacketType) -> bool {
        self.frames().iter().any(|frame| frame.packet_type() == packet_type)
    }

    /// The frames of both directions, one connection after another.
    pub fn frames(&self) -> Vec<Frame> {
        self.recorded().iter().flat_map(frames).collect()
    }

    fn recorded(&self) -> Vec<Reads> {
        self.connections.lock().unwrap().clone()
    }
}

fn copy(mut from: TcpStream, mut to: TcpStream, keep: impl Fn(&[u8])) {
    let mut buffer = vec![0; 1 << 16];
    let _ = to.set_nodelay(true);
    while let Ok(size @ 1..) = from.read(&mut buffer) {
        keep(&buffer[..size]);
        if to.write_all(&buffer[..size]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}

fn frames(reads: &Reads) -> Vec<Frame> {
    let mut directions = [0, 1].map(|_| (Framer::new(), BytesMut::new()));
    let mut frames = Vec::new();
    for (direction, bytes) in reads {
        let (framer, unread) = &mut directions[*direction];
        unread.extend_from_slice(bytes);
        frames.extend(std::iter::from_fn(|| framer.split_shared(unread).unwrap()));
    }
    frames
}

/// What was found on the links.
pub struct Findings {
    /// The types between brokers.
    pub types: BTreeSet<PacketType>,
    /// What `artemis-inspect decode` prints of the connections that had them.
    pub shown: String,
}

/// Asserts that every frame decodes, and encodes to the same bytes. With `RECORD` in the
/// environment, some are kept in `testdata/links/NAME.jsonl`.
pub fn check(name: &str, taps: &[Tap]) -> Findings {
    let (mut oracle, mut counts, mut shown) = (Oracle::start(), BTreeMap::new(), String::new());
    let (mut total, mut kept) = (0, BTreeMap::<_, Vec<_>>::new());
    for reads in taps.iter().flat_map(|tap| tap.recorded()) {
        let (mut versions, mut between_brokers) = (VersionTracker::observer(), false);
        for frame in frames(&reads) {
            let (frame, packet_type) = (frame.borrowed(), frame.packet_type());
            let packet = versions.decode(frame).unwrap();
            let version = versions.version_for(packet_type).unwrap_or(Version::LATEST);
            assert!(java_view::is_read_to_its_end(&packet), "{packet:?}");
            assert!(
                java_view::encode(&packet, frame.channel(), version) == frame.as_bytes(),
                "{packet:?}"
            );
            total += 1;

            if packet_type.role().unwrap().sender == Sender::BetweenBrokers {
                between_brokers = true;
                let count = counts.entry(packet_type).or_insert(0);
                *count += 1;
                if *count <= COMPARED {
                    let mut java = oracle.decode(frame.as_bytes(), version);
                    java_view::assert_agrees(frame, &java);
                    if frame.size() <= KEPT_SIZE {
                        java["hex"] = hex::encode(frame.as_bytes()).into();
                        kept.entry(packet_type).or_default().push(format!("{java}\n"));
                    }
                }
            }
        }
        if between_brokers {
            shown += &inspect(&reads);
        }
    }
    println!("{total} frames, with {counts:?}");
    if std::env::var_os("RECORD").is_some() {
        let lines = kept.into_values().flat_map(|mut lines| {
            lines.dedup();
            lines.into_iter().take(KEPT)
        });
        let file = format!("{}/testdata/links/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
        fs::write(file, String::from_iter(lines)).unwrap();
    }
    assert!(!shown.contains("secret"), "a password is shown");
    Findings { types: counts.into_keys().collect(), shown }
}

fn inspect(reads: &Reads) -> String {
    let folder = tempfile::tempdir().unwrap();
    let files = [0, 1].map(|direction| {
        let file = folder.path().join(direction.to_string());
        let stream = reads.iter().filter(|read| read.0 == direction).map(|read| &read.1[..]);
        fs::write(&file, Vec::from_iter(stream).concat()).unwrap();
        file
    });
    let output =
        Command::new(env!("CARGO_BIN_EXE_artemis-inspect")).arg("decode").args(files).output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}
