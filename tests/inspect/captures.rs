//! What real captures do to a stream. Most tests disturb normal.pcap, and expect the same packets.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use crate::{
    support::*,
    traffic::{self, ETHERNET, Script, Segment, header, normal, pcap, record},
};

/// The lines in an order, and without the values, that a disturbance may change.
fn essence(mut lines: Vec<Value>) -> Vec<Value> {
    for line in &mut lines {
        for key in ["time", "connection", "client", "broker"] {
            line[key] = Value::Null;
        }
    }
    lines.sort_by_key(|line| line["from"].to_string());
    lines
}

fn decode(capture: &[u8]) -> Run {
    inspect("decode --json", &[capture])
}

fn original() -> Run {
    decode(&testdata("captures/normal.pcap")).clean()
}

#[track_caller]
fn assert_reads_as_normal(capture: &[u8]) {
    assert_eq!(essence(decode(capture).clean().json()), essence(original().json()));
    let rows = inspect("credits --json", &[capture]).clean().json();
    assert_eq!(rows.iter().map(|row| &row["verdict"]).collect::<Vec<_>>(), ["flowing"; 2]);
}

fn cut_small(segments: Vec<Segment>, size: usize, overlap: usize) -> Vec<Segment> {
    let cut = |segment: Segment| match segment.payload.len() {
        0 => vec![segment],
        end => (0..end)
            .step_by(size)
            .map(|at| segment.part(at..end.min(at + size + overlap)))
            .collect(),
    };
    segments.into_iter().flat_map(cut).collect()
}

#[test]
fn every_link_type_reads_the_same() {
    let expected = original();
    let ethernet = |tail: &[u8]| [&[0; 12], tail].concat();
    for (link, link_header) in [
        (0, vec![2, 0, 0, 0]),
        (108, vec![0, 0, 0, 2]),
        (101, vec![]),
        (228, vec![]),
        (113, [&[0; 14][..], &[8, 0]].concat()),
        (276, [&[8, 0][..], &[0; 18]].concat()),
        (ETHERNET, ethernet(&[0x81, 0, 0, 7, 8, 0])),
    ] {
        let mut capture = header(link);
        for segment in normal() {
            // Ethernet pads short packets.
            let packet = [link_header.clone(), segment.ip_packet(), vec![0; 6]].concat();
            capture.extend(record(segment.micros, &packet, packet.len()));
        }
        assert_eq!(decode(&capture), expected, "link type {link}");
    }
    decode(&[header(105), normal()[0].record()].concat()).says("link type 105 is not supported");
}

#[test]
fn big_endian_files_and_nanoseconds_read_the_same() {
    let words =
        |words: &[u32]| words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<_>>();
    let block = |kind: u32, body: Vec<u8>| {
        let size = body.len().next_multiple_of(4);
        let padding = vec![0; size - body.len()];
        [words(&[kind, size as u32 + 12]), body, padding, words(&[size as u32 + 12])].concat()
    };
    let mut old = words(&[0xa1b2_3c4d, 0x0002_0004, 0, 0, 262_144, ETHERNET]);
    let mut new = [
        block(0x0a0d_0d0a, words(&[0x1a2b_3c4d, 0x0001_0000, !0, !0])),
        block(1, words(&[105 << 16, 0])),
        block(1, words(&[ETHERNET << 16, 0, 0x0009_0001, 9 << 24, 0])),
    ]
    .concat();
    for segment in normal() {
        let (packet, nanos) = (segment.ethernet_packet(), segment.micros * 1000);
        let size = packet.len() as u32;
        old.extend(words(&[
            (nanos / 1_000_000_000) as u32,
            (nanos % 1_000_000_000) as u32,
            size,
            size,
        ]));
        old.extend(&packet);
        new.extend(block(
            6,
            [words(&[1, (nanos >> 32) as u32, nanos as u32, size, size]), packet].concat(),
        ));
    }
    assert_eq!(decode(&old), original());
    assert_eq!(decode(&new), original());
}

#[test]
fn ipv6_reads_the_same() {
    let segments: Vec<_> =
        normal().into_iter().map(|old| Segment { is_ipv6: true, ..old }).collect();
    assert_reads_as_normal(&pcap(&segments));
}

#[test]
fn the_port_selects_the_traffic() {
    let capture = testdata("captures/fail-drained.pcapng");
    decode(&capture)
        .finds_nothing("no TCP data on port 61616")
        .finds_nothing("give --port 61617\n");
    let row = inspect("credits --json --port 5445,61617", &[&capture]).clean().only_row();
    assert_eq!(row["broker"], "[::1]:61617");
}

#[test]
fn a_client_may_have_the_brokers_port() {
    let segments: Vec<_> =
        normal().into_iter().map(|old| Segment { client_port: 61616, ..old }).collect();
    assert_reads_as_normal(&pcap(&segments));
}

#[test]
fn connections_are_kept_apart_also_when_a_port_is_reused() {
    let twins = normal()
        .into_iter()
        .flat_map(|old| [1, 2].map(|client_port| Segment { client_port, ..old.clone() }));
    let reused =
        shifted(normal(), 1 << 30).into_iter().map(|old| Segment { client_port: 1, ..old });
    let lines = decode(&pcap(&twins.chain(reused).collect::<Vec<_>>())).clean().json();
    for connection in 1..=3 {
        let own = lines.iter().filter(|line| line["connection"] == connection).cloned().collect();
        assert_eq!(essence(own), essence(original().json()));
    }
}

fn shifted(mut segments: Vec<Segment>, by: u32) -> Vec<Segment> {
    for segment in &mut segments {
        segment.sequence = segment.sequence.wrapping_add(by);
        segment.acknowledgement = segment.acknowledgement.map(|number| number.wrapping_add(by));
    }
    segments
}

#[test]
fn sequence_numbers_wrap() {
    let by = 0u32.wrapping_sub(normal()[0].sequence).wrapping_sub(3000);
    assert_reads_as_normal(&pcap(&shifted(normal(), by)));
}

#[test]
fn retransmissions_count_once() {
    let mut segments: Vec<_> =
        cut_small(normal(), 50, 20).into_iter().flat_map(|once| [once.clone(), once]).collect();
    // Also after the connection has closed.
    segments.extend(normal());
    assert_reads_as_normal(&pcap(&segments));
}

#[test]
fn frames_may_be_split_anywhere() {
    assert_reads_as_normal(&pcap(&cut_small(normal(), 3, 0)));
}

#[test]
fn reordered_segments_are_put_in_order() {
    for distance in [2, 7, 1000] {
        let mut segments = cut_small(normal(), 200, 30);
        segments[2..].chunks_mut(distance).for_each(<[_]>::reverse);
        assert_reads_as_normal(&pcap(&segments));
    }
}

#[test]
fn a_gap_is_reported_and_costs_only_the_frames_that_it_touches() {
    let all = essence(original().json());
    let segments = cut_small(normal(), 150, 0);
    let origin = segments[0].sequence.wrapping_add(1);
    let sent = segments
        .iter()
        .enumerate()
        .filter(|(_, one)| !one.is_from_broker && !one.payload.is_empty());
    for (index, lost) in sent.skip(8).step_by(9) {
        let start = u64::from(lost.sequence.wrapping_sub(origin));
        let end = start + lost.payload.len() as u64;
        let run = decode(&pcap(&[&segments[..index], &segments[index + 1..]].concat()));
        let run = run.says(&format!("gap: {} bytes are missing", end - start));
        let is_gap =
            |line: &&Value| line["error"].as_str().is_some_and(|error| error.starts_with("gap"));
        assert_eq!(run.json().iter().find(is_gap).unwrap()["offset"], start);

        let is_spared = |line: &&Value| {
            let offset = line["offset"].as_u64().unwrap();
            line["from"] == "broker"
                || offset >= end
                || offset + line["size"].as_u64().unwrap() <= start
        };
        assert_eq!(
            essence(run.packets()),
            all.iter().filter(is_spared).cloned().collect::<Vec<_>>()
        );
    }
}

#[test]
fn a_gap_at_the_end_shows_in_the_acknowledgement() {
    let capture = Script::opened(1).client(&request(1, "a")).lose().wait(1).pcap();
    decode(&capture).says("gap: 23 bytes are missing");
}

#[test]
fn a_wrong_acknowledgement_loses_no_packet() {
    let mut script = Script::opened(1);
    script.broker(&grant(1, "a"));
    script.segments.last_mut().unwrap().acknowledgement = Some(900_000);
    script.wait(2000).client(&request(2, "a"));
    assert_eq!(decode(&script.pcap()).packets().len(), 4);
}

#[test]
fn a_capture_may_start_inside_a_frame() {
    let segments = cut_small(normal(), 1000, 0);
    let start = segments.iter().position(|segment| segment.payload.len() == 1000).unwrap() + 1;
    let capture = pcap(&segments[start..]);

    let run =
        decode(&capture).says("bytes that are not a whole frame").says("give --protocol-version");
    let chunk = run.json().into_iter().find(|line| line["type"] == 73).unwrap();
    assert!(chunk.get("fields").is_none() && chunk["error"].is_string());
    inspect("credits", &[&capture]).says("sends are not counted").says("from part of the session");

    let fields = |run: Run| -> Vec<Value> {
        let from_client = run.packets().into_iter().filter(|line| line["from"] == "client");
        from_client.map(|line| line["fields"].clone()).collect()
    };
    let found = fields(inspect("decode --json --protocol-version 136", &[&capture]));
    let all = fields(original());
    let first_chunk = all.iter().position(|fields| fields.get("chunk").is_some()).unwrap();
    assert_eq!(found, all[first_chunk + 1..]);
}

#[test]
fn a_capture_may_start_between_frames_or_just_after_tcps_handshake() {
    let capture = Script::joined(1).client(&request(1, "a")).broker(&grant(1, "a")).pcap();
    assert_eq!(decode(&capture).clean().packets().len(), 2);
    assert_reads_as_normal(&pcap(&normal()[3..]));
}

#[test]
fn a_file_that_is_cut_off_yields_what_it_has() {
    for (name, port) in [("normal.pcap", 61616), ("fail-drained.pcapng", 61617)] {
        let whole = testdata(&format!("captures/{name}"));
        let run = |bytes| inspect(&format!("decode --json --port {port}"), &[bytes]);
        let some = run(&whole[..whole.len() / 2 + 1]).says("is cut off").packets();
        assert!(some.len() > 20 && run(&whole).packets().starts_with(&some));
        run(&whole[..10]).says("header is damaged or cut off");
    }
}

#[test]
fn a_damaged_record_is_reported_with_its_offset() {
    let capture = [header(ETHERNET), vec![0xff; 100]].concat();
    decode(&capture).says("the record at byte 24 is damaged");
}

#[test]
fn a_short_snapshot_length_is_named() {
    let mut capture = header(ETHERNET);
    for segment in normal() {
        let packet = segment.ethernet_packet();
        capture.extend(traffic::record(
            segment.micros,
            &packet[..packet.len().min(200)],
            packet.len(),
        ));
    }
    let run = decode(&capture).says("capture with -s 0").says("gap: ");
    let grants = |run: &Run| run.packets().iter().filter(|line| line["type"] == 80).count();
    assert_eq!(grants(&run), grants(&original()));

    for (command, key) in [("credits", "spent"), ("consumers", "deliveries")] {
        let run = inspect(&format!("{command} --json"), &[&capture]).says("capture with -s 0");
        assert_eq!(run.errors.lines().count(), 1, "{run:?}");
        assert!(run.json()[0][key].is_null(), "{run:?}");
    }
    inspect("credits", &[&capture]).says("  unknown  ");
}

#[test]
fn rotated_files_continue_and_unrelated_ones_do_not() {
    let segments = cut_small(normal(), 100, 0);
    let (first, second) = segments.split_at(segments.len() / 2);
    assert_eq!(inspect("decode --json", &[&pcap(first), &pcap(second)]), decode(&pcap(&segments)));

    let block = testdata("captures/block.pcap");
    let rows = inspect("credits --json", &[&block, &block]).clean().json();
    assert_eq!(json!([rows[0]["connection"], rows[1]["connection"]]), json!([1, 2]));
    inspect("credits", &[&block, b"ARTEMIS"]).says("b is not a capture").says("withholding");
}

#[test]
fn other_protocols_are_named_once() {
    let mut script = Script::opened(1);
    script.segments.truncate(4);
    script.segments[2].payload[..6].copy_from_slice(b"\x16\x03\x01\x02\x00\x01");
    assert_eq!(decode(&script.pcap()).says("this is TLS, not the core protocol").json().len(), 1);

    let joined =
        Script::joined(1).client(&[&b"\x17\x03\x03\x00\x40"[..], &[0xa7; 64]].concat()).pcap();
    decode(&joined).says("this is TLS");
    inspect("credits", &[b"AMQP\0\x01\0\0"]).says("this is AMQP");
    decode(b"CONNECT\naccept-version:1.2\n\n\0").says("this is STOMP");
    decode(b"\x28\xb5\x2f\xfd").says("zstd -dc");
}

#[test]
fn many_gaps_do_not_bury_the_verdict() {
    let mut script = Script::flowing();
    for _ in 0..50 {
        script.client(&send(1, "a")).lose().client(&send(1, "a"));
    }
    let run = inspect("credits", &[&script.pcap()]).says("40 more places could not be read");
    assert_eq!(run.errors.lines().count(), 11);
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn gzip_reads_the_same_and_yields_what_it_has_when_cut_off() {
    let capture = testdata("captures/normal.pcap");
    let (first, second) = capture.split_at(1001);
    assert_eq!(decode(&[gzip(first), gzip(second)].concat()), original());
    let [client, broker] = conversation("normal");
    assert_eq!(
        inspect("decode", &[&gzip(&client), &broker]),
        inspect("decode", &[&client, &broker])
    );
    let dump = gzip(hex::encode(&capture).as_bytes());
    assert_eq!(inspect("decode --json --hex", &[&dump]), original());

    let packed = gzip(&capture);
    let cut = decode(&packed[..packed.len() / 2]).says("cannot read a (gzip) past byte");
    let some = cut.says("it is cut off or damaged").packets();
    assert!(some.len() > 20 && original().packets().starts_with(&some));
}

#[test]
fn an_empty_capture_is_put_down_first_to_silence_and_then_to_the_port() {
    for command in ["credits", "credits --json", "consumers", "decode"] {
        let errors = inspect(command, &[&header(ETHERNET)]).finds_nothing("is silent").errors;
        assert!(errors.find("is silent") < errors.find("--port"), "{errors}");
    }
    inspect("credits", &[&Script::opened(1).pcap()]).finds_nothing("is silent");
    inspect("consumers", &[&Script::flowing().pcap()]).finds_nothing("no consumer was found");
    inspect("credits --address b", &[&Script::flowing().pcap()])
        .finds_nothing("for that --address");
}

#[test]
fn a_capture_in_an_archive_is_not_taken_for_a_raw_stream() {
    let capture = testdata("captures/normal.pcap");
    let mut tar = [&[0; 512][..], &capture].concat();
    tar[..9].copy_from_slice(b"core.pcap");
    tar[257..262].copy_from_slice(b"ustar");
    for archive in [gzip(&tar), tar, [b"PK\x03\x04", &capture[..]].concat()] {
        assert_eq!(decode(&archive).says("is an archive; unpack it").out, "");
    }
    decode(&gzip(&gzip(&capture))).says("gzip -dc");
}
