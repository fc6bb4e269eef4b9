//! Input that would fill any table or buffer, with the heap limited to 64 MiB.

use std::{
    io::{BufWriter, Write},
    process::{Command, Stdio},
    thread,
};

use artemis_core_codec::{
    packet::{CloseConsumer, CloseSession, Commit, CreateConsumer, CreditRequest, Rollback},
    types::ConsumerId,
};

use crate::{
    consumers::{acknowledge, deliver, receiving},
    support::*,
    traffic::{ETHERNET, Script, header},
};

fn credits(scripts: impl Iterator<Item = Script> + Send) -> Run {
    limited("credits", scripts)
}

fn limited(command: &str, scripts: impl Iterator<Item = Script> + Send) -> Run {
    let script = r#"ulimit -d 65536 && exec "$0" "$1" --json -"#;
    let mut tool = (Command::new("sh").args(["-c", script, TOOL, command]))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = BufWriter::new(tool.stdin.take().unwrap());
    thread::scope(|scope| {
        scope.spawn(move || {
            let records =
                scripts.flat_map(|script| script.segments).map(|segment| segment.record());
            [header(ETHERNET)]
                .into_iter()
                .chain(records)
                .for_each(|bytes| input.write_all(&bytes).unwrap());
        });
        let mut run = Run::from(tool.wait_with_output().unwrap());
        // A slow run passes for a live capture, and reports its stalls as they come.
        run.errors =
            run.errors.split_inclusive('\n').filter(|line| !line.starts_with('{')).collect();
        run
    })
}

fn with(mut script: Script, steps: impl FnOnce(&mut Script) -> &mut Script) -> Script {
    steps(&mut script);
    script
}

#[test]
fn open_connections_are_limited_and_closed_ones_make_room() {
    let connect = |port| with(Script::joined(port), |script| script.client(&request(1, "a")));
    let run = credits((1..=10_001).map(connect)).says("over 10000 connections are open");
    assert_eq!((run.out.lines().count(), run.errors.lines().count()), (10_001, 1));

    let brief = (2..=12_000).map(|port| with(Script::joined(port), Script::close));
    let run = credits([connect(1)].into_iter().chain(brief)).clean();
    assert_eq!(run.only_row()["requested"], 1);
}

#[test]
fn segments_behind_a_gap_are_not_held_for_ever() {
    let sends = send(50_000, "a").repeat(20);
    let stuck = |port, rounds| {
        let mut script = Script::opened(port);
        script.client(&request(1, "a")).lose();
        (0..rounds).fold(&mut script, |script, _| script.client(&sends));
        script
    };
    let spent = |run: Run| -> i64 {
        run.says("gap: 23 bytes").json().iter().map(|row| row["spent"].as_i64().unwrap()).sum()
    };
    let of_one_round = spent(credits([stuck(1, 1)].into_iter()));
    assert_eq!(spent(credits([stuck(1, 80)].into_iter())), 80 * of_one_round);
    assert_eq!(spent(credits((1..=80).map(|port| stuck(port, 1)))), 80 * of_one_round);
}

#[test]
fn unfinished_frames_share_a_limit_that_the_largest_frame_fits() {
    let largest = send((8 << 20) - send(0, "a").len(), "a");
    credits([with(Script::opened(1), |script| script.client(&largest))].into_iter()).clean();

    let start = &send(2 << 20, "a")[..1 << 20];
    credits((1..=80).map(|port| with(Script::opened(port), |script| script.client(start))))
        .says("too many connections are in the middle of one");
}

#[test]
fn addresses_are_limited_and_closed_sessions_make_room() {
    let mut script = Script::opened(1);
    let template = request(1, &"a".repeat(4000));
    for number in 0..10_000u16 {
        script.client(&[&template[..template.len() - 2], &number.to_le_bytes()].concat());
    }
    let run = credits([script].into_iter());
    assert_eq!(run.errors.matches("too many are open; choose with --address").count(), 1);

    let mut script = Script::opened(1);
    for channel in 10..12_010 {
        let request = frame_on(channel, CreditRequest::new(1, "a".into()));
        script.client(&[request, frame_on(channel, CloseSession::new())].concat());
    }
    assert_eq!(credits([script].into_iter()).clean().out.lines().count(), 12_000);
}

#[test]
fn requests_and_stalls_are_summed_rather_than_kept() {
    let mut script = Script::opened(1);
    for _ in 0..100 {
        script.client(&request(1, "a")).wait(600).broker(&grant(1, "a"));
    }
    script.client(&request(1, "a").repeat(10_000));
    let row = credits([script].into_iter()).clean().only_row();
    assert_eq!(
        (row["unanswered"].as_i64(), row["stalls"].as_array().unwrap().len()),
        (Some(10_000), 16)
    );
}

#[test]
fn calls_are_counted_once_there_is_no_room_to_keep_them() {
    let mut script = Script::flowing();
    script.client(&[frame(Commit::new()), frame(Rollback::new())].concat().repeat(200_000));
    script.broker(&reply().repeat(2000)).wait(600);
    assert_says(&credits([script].into_iter()).clean().only_row(), "unanswered", "a commit");
}

#[test]
fn unacknowledged_messages_are_counted_once_there_is_no_room_for_their_ids() {
    let held = |acknowledged: &[i64]| {
        let mut script = receiving(-1);
        for thousand in 0..150 {
            script.broker(
                &(0..1000).flat_map(|n| deliver(thousand * 1000 + n, 0)).collect::<Vec<_>>(),
            );
        }
        acknowledged.iter().for_each(|&id| _ = script.client(&acknowledge(id)));
        limited("consumers", [script].into_iter()).clean().only_row()["unacknowledged"].as_u64()
    };
    assert_eq!([held(&[]), held(&[5]), held(&[5, 149_989])], [Some(150_000), None, Some(10)]);
}

#[test]
fn closed_consumers_make_room_while_their_session_lasts() {
    let mut script = Script::opened(1);
    for id in (0..30_000).map(ConsumerId) {
        let create = frame(CreateConsumer::new(id, "q".into()).with_requires_response(false));
        script.client(&[create, frame(CloseConsumer::new(id))].concat()).broker(&reply());
    }
    assert_eq!(limited("consumers", [script].into_iter()).clean().out.lines().count(), 30_000);
}
