//! Credit packets and the client's managers.

use std::{hint::black_box, sync::Mutex, thread, time::Instant};

use artemis_core_codec::{
    Encode, Frame, Framer, SimpleString,
    credit::{CreditManager, CreditSettings, Event, Producer, Sessions},
    dispatch,
    packet::CreditGrant,
    sync::{Events, SharedCreditManager, SharedProducer},
    tokio::FrameCodec,
};
use bytes::{Buf, Bytes, BytesMut};
use tokio_util::codec::Decoder;

use crate::{CHANNEL, Suite, ascii, numbered_address, shuffled};

const READ_SIZE: usize = 64 << 10;
/// Small, so that a request and its grant come once in 2,048 acquisitions.
const COST: u32 = 16;
const ACQUISITIONS: usize = 1000;
const CONTENDED_ACQUISITIONS: usize = 1_000_000;

pub fn add(suite: &mut Suite) {
    for (suffix, length) in [("", 24), ("_1", 1), ("_1000", 1000)] {
        suite.add(&format!("credit_decode{suffix}"), 1, || decode(length));
        suite.add(&format!("credit_encode{suffix}"), 1, || encode(length));
    }
    suite.add("credit_decode_shared", 1, decode_shared);
    suite.add("floor_share_bytes", 1, || {
        let bytes = Bytes::from(grant_frame(24));
        move || drop(black_box(black_box(&bytes).slice(21..)))
    });

    suite.add("credit_stream", frames(64), || stream(64, READ_SIZE));
    suite.add("credit_stream_shared", frames(64), stream_shared);
    suite.add("credit_stream_shared_frames", frames(64), stream_shared_frames);
    for addresses in [10, 100_000] {
        let name = format!("credit_stream_addresses_{addresses}");
        suite.add(&name, frames(addresses), || stream(addresses, READ_SIZE));
    }
    for read_size in [1, 100, 1460] {
        suite
            .add(&format!("credit_stream_reads_{read_size}"), frames(64), || stream(64, read_size));
    }

    suite.add("acquire", ACQUISITIONS, acquire);
    suite.add("acquire_anonymous", ACQUISITIONS, acquire_anonymous);
    suite.add("acquire_shared", ACQUISITIONS, acquire_shared);
    suite.add("acquire_contended", 2 * CONTENDED_ACQUISITIONS, acquire_contended);
}

fn grant(length: usize) -> CreditGrant {
    CreditGrant::new(32_768, ascii(length).into())
}

fn grant_frame(length: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    grant(length).encode(CHANNEL, None, &mut bytes).unwrap();
    bytes
}

fn decode(length: usize) -> impl FnMut() {
    let bytes = grant_frame(length);
    move || {
        let frame = Frame::new(black_box(&bytes[..])).unwrap();
        let grant: CreditGrant<&[u8]> = frame.decode_as(None).unwrap();
        black_box((frame.channel(), grant.credits, grant.address));
    }
}

fn decode_shared() -> impl FnMut() {
    let frame = Frame::new(Bytes::from(grant_frame(24))).unwrap();
    move || {
        let frame = black_box(&frame);
        let grant: CreditGrant<&[u8]> = frame.borrowed().decode_as(None).unwrap();
        black_box(&(frame.channel(), frame.share(&grant)));
    }
}

fn encode(length: usize) -> impl FnMut() {
    let grant = grant(length);
    let mut out = BytesMut::with_capacity(4096);
    move || {
        out.clear();
        black_box(&grant).encode(black_box(CHANNEL), None, &mut out).unwrap();
        black_box(&out);
    }
}

fn frames(addresses: usize) -> usize {
    addresses.max(10_000)
}

/// The addresses, and a stream of grants for them in random order.
fn grants(count: usize) -> (Vec<SimpleString>, Vec<u8>) {
    let addresses: Vec<SimpleString> =
        (0..count).map(|index| numbered_address(index).into()).collect();
    let mut stream = Vec::new();
    for index in shuffled(frames(count), count) {
        CreditGrant::new(1, addresses[index].borrowed())
            .encode(CHANNEL, None, &mut stream)
            .unwrap();
    }
    (addresses, stream)
}

fn stream(addresses: usize, read_size: usize) -> impl FnMut() {
    let (addresses, stream) = grants(addresses);
    let mut manager = CreditManager::new(CreditSettings::new());
    let producers: Vec<Producer> =
        addresses.iter().map(|address| manager.producer(address).unwrap()).collect();
    while manager.poll_event().is_some() {}
    let mut sessions = Sessions::new();
    sessions.insert(CHANNEL, manager);
    let (mut framer, mut buffer) = (Framer::new(), BytesMut::new());
    move || {
        for read in black_box(&stream).chunks(read_size) {
            buffer.extend_from_slice(read);
            let mut unread = &buffer[..];
            while let Some(frame) = framer.split(&mut unread).unwrap() {
                assert!(dispatch::credits(frame, &mut sessions).unwrap().is_none());
            }
            buffer.advance(buffer.len() - unread.len());
        }
        black_box((&sessions, &producers));
    }
}

/// A session with a thread-safe manager, and what keeps its addresses in use.
fn shared_session(
    addresses: &[SimpleString],
) -> (Sessions<SharedCreditManager>, impl Sized + use<>) {
    let (manager, mut events) = SharedCreditManager::new(CreditSettings::new());
    let producers: Vec<SharedProducer> =
        addresses.iter().map(|address| manager.producer(address).unwrap()).collect();
    while events.try_recv().is_some() {}
    let mut sessions = Sessions::new();
    sessions.insert(CHANNEL, manager);
    (sessions, (producers, events))
}

fn stream_shared() -> impl FnMut() {
    let (addresses, stream) = grants(64);
    let (sessions, in_use) = shared_session(&addresses);
    let mut codec = FrameCodec::client().with_credit_handler(sessions);
    let mut buffer = BytesMut::new();
    move || {
        for read in black_box(&stream).chunks(READ_SIZE) {
            buffer.extend_from_slice(read);
            assert!(codec.decode(&mut buffer).unwrap().is_none());
        }
        black_box((&codec, &in_use));
    }
}

/// The same, but each grant leaves the codec as a frame that shares the buffer.
fn stream_shared_frames() -> impl FnMut() {
    let (addresses, stream) = grants(64);
    let (mut sessions, in_use) = shared_session(&addresses);
    let (mut codec, mut buffer) = (FrameCodec::client(), BytesMut::new());
    move || {
        for read in black_box(&stream).chunks(READ_SIZE) {
            buffer.extend_from_slice(read);
            while let Some(frame) = codec.decode(&mut buffer).unwrap() {
                assert!(dispatch::credits(frame, &mut sessions).unwrap().is_none());
            }
        }
        black_box((&sessions, &in_use));
    }
}

/// Stands for a broker with room.
#[cold]
fn grant_requests(manager: &mut CreditManager) {
    while let Some(event) = manager.poll_event() {
        if let Event::Request { address, credits } = event {
            manager.handle_grant(&address, credits).unwrap();
        }
    }
}

fn acquire() -> impl FnMut() {
    let mut manager = CreditManager::new(CreditSettings::new());
    let producer = manager.producer(&SimpleString::from(ascii(24))).unwrap();
    let now = Instant::now();
    move || {
        for _ in 0..ACQUISITIONS {
            while manager.try_acquire(black_box(&producer), black_box(COST), now).is_err() {
                grant_requests(&mut manager);
            }
        }
    }
}

fn acquire_anonymous() -> impl FnMut() {
    let mut manager = CreditManager::new(CreditSettings::new());
    let addresses: Vec<SimpleString> =
        (0..64).map(|index| numbered_address(index).into()).collect();
    let order: Vec<usize> = shuffled(ACQUISITIONS, addresses.len()).collect();
    let now = Instant::now();
    move || {
        for &index in &order {
            while manager.try_acquire_anonymous(&addresses[index], black_box(COST), now).is_err() {
                grant_requests(&mut manager);
            }
        }
    }
}

/// The same for the thread-safe manager.
#[cold]
fn grant_shared_requests(manager: &SharedCreditManager, events: &mut Events) {
    while let Some(event) = events.try_recv() {
        if let Event::Request { address, credits } = event {
            manager.handle_grant(&address, credits).unwrap();
        }
    }
}

fn acquire_shared() -> impl FnMut() {
    let (manager, mut events) = SharedCreditManager::new(CreditSettings::new());
    let producer = manager.producer(&SimpleString::from(ascii(24))).unwrap();
    move || {
        for _ in 0..ACQUISITIONS {
            while black_box(&producer).try_acquire(black_box(COST)).is_err() {
                grant_shared_requests(&manager, &mut events);
            }
        }
    }
}

/// Two threads on one address.
fn acquire_contended() -> impl FnMut() {
    let (manager, events) = SharedCreditManager::new(CreditSettings::new());
    let events = Mutex::new(events);
    let address = SimpleString::from(ascii(24));
    move || {
        let work = || {
            let producer = manager.producer(&address).unwrap();
            for _ in 0..CONTENDED_ACQUISITIONS {
                while producer.try_acquire(black_box(COST)).is_err() {
                    grant_shared_requests(&manager, &mut events.lock().unwrap());
                }
            }
        };
        thread::scope(|scope| {
            scope.spawn(work);
            work();
        });
    }
}
