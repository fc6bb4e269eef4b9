//! `kill -9` at random moments.
//!
//! One client sends to `in`. Another moves messages from there to both `out` and `copy`, a few in a
//! transaction. A third consumes `out`.

use std::{process::Command, sync::mpsc, thread, time::Duration};

use artemis_core_codec::{
    packet::{Acknowledge, Commit, FlowToken, SendMessage},
    types::{ConsumerId, ExceptionCode},
};

use crate::{
    peer::*,
    programs::{BROKER, ExampleBroker, PATIENCE, Running},
};

const KILLS: usize = 200;

/// The numbers that the broker answered for, and those that it was asked about when it died.
#[derive(Default)]
struct Outcome {
    done: Vec<i64>,
    in_doubt: Vec<i64>,
}

fn numbered(queue: &str, number: i64) -> SendMessage {
    let size = if number % 50 == 7 { 120_000 } else { 300 };
    message_with(queue, number, size, |builder| {
        builder.property("_AMQ_BRIDGE_DUP", &number.to_be_bytes()[..])
    })
}

fn produce(mut peer: Peer, first: i64) -> Outcome {
    let mut outcome = Outcome::default();
    for start in (first..).step_by(4) {
        outcome.in_doubt.extend(start..start + 4);
        (start..start + 4).for_each(|number| peer.post(numbered("in", number)));
        while !outcome.in_doubt.is_empty() {
            match peer.reply() {
                Ok(_) => outcome.done.push(outcome.in_doubt.remove(0)),
                Err(GONE) => return outcome,
                Err(code) => panic!("{code}"),
            }
        }
    }
    unreachable!()
}

/// Takes `batch` messages at a time, and has `finish` acknowledge them.
fn consume(
    mut peer: Peer,
    batch: usize,
    finish: impl Fn(&mut Peer, &[Received]) -> Result<(), ExceptionCode>,
) -> Outcome {
    let mut outcome = Outcome::default();
    peer.send(FlowToken::new(ConsumerId(0), -1));
    while let Some(taken) = (0..batch).map(|_| peer.receive()).collect::<Option<Vec<_>>>() {
        outcome.in_doubt.extend(taken.iter().map(|one| one.number));
        match finish(&mut peer, &taken) {
            Ok(()) => outcome.done.append(&mut outcome.in_doubt),
            Err(GONE) => break,
            Err(code) => panic!("{code}"),
        }
    }
    outcome
}

#[test]
fn nothing_is_lost_doubled_or_half_done() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(12));
    let command = || {
        let mut command = Command::new(&*BROKER);
        command.args(["--max-messages", "20", "--data-dir"]).arg(folder.path());
        command
    };
    let mut broker = ExampleBroker::run(&mut command());
    Peer::with_queues(broker.port, &["in", "out", "copy"]);
    let (mut waiting, mut moved, mut next) = (Vec::<i64>::new(), Vec::<i64>::new(), 0);
    let (mut transactions, mut doubts) = (0, 0);

    for round in 0..KILLS {
        let [producer, mut mover, mut consumer] =
            [false, true, false].map(|transacted| Peer::open(broker.port, transacted));
        mover.consume("in", 0);
        consumer.consume("out", 0);
        let (committing, commits) = mpsc::channel();
        let (sent, committed, consumed) = thread::scope(|scope| {
            let sent = scope.spawn(|| produce(producer, next));
            let committed = scope.spawn(|| {
                consume(mover, 5, |peer, taken| {
                    for (one, queue) in taken.iter().flat_map(|one| [(one, "out"), (one, "copy")]) {
                        peer.post(numbered(queue, one.number).with_requires_response(false));
                    }
                    peer.send(Acknowledge::new(taken[4].consumer, taken[4].headers.message_id));
                    committing.send(()).unwrap();
                    peer.call(Commit::new()).map(drop)
                })
            });
            let consumed =
                scope.spawn(|| consume(consumer, 6, |peer, taken| peer.acknowledge(&taken[5])));
            // Counting commits keeps the load the same on a slow machine.
            (0..random.usize(..5)).for_each(|_| commits.recv_timeout(PATIENCE).unwrap());
            thread::sleep(Duration::from_micros(random.u64(..8_000)));
            broker.process.child.kill().unwrap();
            (sent.join().unwrap(), committed.join().unwrap(), consumed.join().unwrap())
        });
        drop(broker);
        // A recovery can be cut short too.
        if round % 5 == 0 {
            let _starting = Running::start(command().args(["--port", "0"]));
            thread::sleep(Duration::from_micros(random.u64(..30_000)));
        }
        broker = ExampleBroker::run(&mut command());

        // Sent again with their ids, those in doubt are there exactly once.
        let mut peer = Peer::open(broker.port, false);
        sent.in_doubt.iter().for_each(|&number| peer.put(numbered("in", number)).unwrap());
        next = sent.in_doubt.last().unwrap() + 1;
        waiting.extend(sent.done.iter().chain(&sent.in_doubt));

        let copied = peer.drain_numbers("copy");
        let with_doubt = [&committed.done[..], &committed.in_doubt].concat();
        assert!(
            copied == committed.done || copied == with_doubt,
            "round {round}: {copied:?} of {with_doubt:?}"
        );
        assert_eq!(Vec::from_iter(waiting.drain(..copied.len())), copied, "round {round}");
        assert_eq!(peer.browse("in"), waiting, "round {round}");

        moved.extend(&copied);
        assert_eq!(
            Vec::from_iter(moved.drain(..consumed.done.len())),
            consumed.done,
            "round {round}"
        );
        let left = peer.browse("out");
        assert!(
            left == moved || left == moved[consumed.in_doubt.len()..],
            "round {round}: {left:?} of {moved:?}"
        );
        moved = left;

        transactions += copied.len() / 5;
        doubts += usize::from(!committed.in_doubt.is_empty());
        // Some must be left for the next round, but not ever more.
        if waiting.len() > 200 {
            assert_eq!(peer.drain_numbers("in"), std::mem::take(&mut waiting));
        }
    }
    println!("{next} messages and {transactions} transactions; {doubts} kills met a commit");
    assert!(transactions > KILLS && doubts > 10, "the load was too light to show anything");
}
