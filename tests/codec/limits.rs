//! Memory follows the bytes received, never the bytes promised.

use std::hint::black_box;

use allocation_counter::measure;
use artemis_core_codec::{
    Framer, Packet, PacketType,
    message::{Body, Message, PropertiesBuilder, Value},
};
use bytes::BytesMut;

use crate::{frame, frame_of, golden};

/// Reads all that decoding leaves for later, and returns how many errors that gave.
fn read_content(message: Message<&[u8]>) -> usize {
    let in_body = match message.content() {
        Ok(Body::Map(map)) => map.iter().filter(Result::is_err).count(),
        Ok(Body::Stream(stream)) => stream.filter(Result::is_err).count(),
        other => other.is_err().into(),
    };
    in_body + message.headers.properties.iter().filter(Result::is_err).count()
}

#[test]
fn no_length_or_count_at_its_extremes_allocates() {
    let mut refused = 0;
    for (sample, version) in golden() {
        // Every offset, so that no length can be missed.
        for at in 13..sample.len().saturating_sub(3) {
            for extreme in [i32::MAX, i32::MIN, -1, 100 << 20, 0] {
                let mut bytes = sample.clone();
                bytes[at..at + 4].copy_from_slice(&extreme.to_be_bytes());
                let allocated = measure(|| {
                    refused += match black_box(frame(&bytes).decode(version)) {
                        Ok(Packet::SendMessage(send)) => read_content(send.message),
                        Ok(Packet::Deliver(delivery)) => read_content(delivery.message),
                        other => other.is_err().into(),
                    };
                });
                assert_eq!(allocated.count_total, 0, "{}", hex::encode(bytes));
            }
        }
    }
    assert!(refused > 10_000, "only {refused} were refused");
}

#[test]
fn a_frame_that_promises_100_mib_costs_the_ten_bytes_that_came() {
    let mut buffer = BytesMut::from(&[&(100_u32 << 20).to_be_bytes()[..], &[0; 10]].concat()[..]);
    let allocated = measure(|| assert_eq!(Framer::new().split_shared(&mut buffer), Ok(None)));
    assert_eq!(allocated.count_total, 0);
}

#[test]
fn a_drip_of_single_bytes_costs_a_buffer_for_what_came() {
    let bytes = frame_of(PacketType(1), &"07".repeat(200_000));
    let (mut framer, mut buffer, mut frames) = (Framer::new(), BytesMut::new(), 0);
    let allocated = measure(|| {
        for &byte in &bytes {
            buffer.extend_from_slice(&[byte]);
            frames += framer.split_shared(&mut buffer).unwrap().iter().count();
        }
    });
    assert_eq!(frames, 1);
    assert!(allocated.bytes_total < 4 * bytes.len() as u64, "{allocated:?}");
}

#[test]
fn a_hundred_thousand_properties_cost_memory_in_proportion() {
    let mut builder = PropertiesBuilder::new();
    let allocated = measure(|| {
        for number in 0..100_000 {
            builder.set(number.to_string(), number);
        }
    });
    assert!(allocated.bytes_max < 100 * 100_000, "{allocated:?}");
    assert_eq!(builder.set("7", -7).build().get("7"), Ok(Some(Value::Int(-7))));
    assert_eq!(builder.build().iter().count(), 100_000);
}
