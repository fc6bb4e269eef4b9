//! Captures that come through a pipe which stays open.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, Command, Stdio},
};

use serde_json::Value;

use crate::{support::*, traffic::Script};

fn start(arguments: &str, capture: &[u8]) -> Child {
    let mut tool = (Command::new(TOOL).args(arguments.split(' ')))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    write(&mut tool, capture);
    tool
}

fn write(tool: &mut Child, bytes: &[u8]) {
    tool.stdin.as_mut().unwrap().write_all(bytes).unwrap();
}

fn lines(from: impl Read) -> impl Iterator<Item = String> {
    BufReader::new(from).lines().map(Result::unwrap)
}

/// The pipe stays open meanwhile.
fn press_ctrl_c(mut tool: Child) -> Run {
    let _input = tool.stdin.take();
    let pid = tool.id().to_string();
    assert!(Command::new("kill").args(["-s", "INT", &pid]).status().unwrap().success());
    tool.wait_with_output().unwrap().into()
}

#[test]
fn a_stall_is_reported_by_the_clock_and_so_is_its_end() {
    let mut script = Script::flowing();
    let mut tool = start("credits -", &script.client(&request(1000, "a")).wait(0).pcap());
    let mut out = lines(tool.stdout.take().unwrap());
    let stall = out.next().unwrap();
    assert!(stall.contains("a: the broker is withholding") && !stall.contains("unless"), "{stall}");

    write(&mut tool, &script.wait(3000).broker(&grant(1000, "a")).segments.pop().unwrap().record());
    let end = out.next().unwrap();
    assert!(end.contains("(no longer): a request waited for 3.00 s; that stall is over"), "{end}");
    press_ctrl_c(tool).clean();
    assert!(
        out.any(|line| line.starts_with("10  ") && line.ends_with("is withholding (no longer)"))
    );
}

#[test]
fn json_keeps_what_is_reported_live_apart_from_the_rows() {
    for (command, name, expected) in [
        ("credits", "frozen-broker", "unanswered"),
        ("consumers", "stuck-consumer", "out_of_credit"),
    ] {
        let mut tool = start(&format!("{command} --json -"), &recorded(name));
        let first = lines(tool.stderr.as_mut().unwrap()).next().unwrap();
        let event: Value = serde_json::from_str(&first).unwrap();
        assert!(verdict(&event) == expected && event["time"].is_f64(), "{event}");
        assert_eq!(verdict(&press_ctrl_c(tool).clean().only_row()), expected);
    }
}

#[test]
fn a_writer_that_stops_inside_a_record_does_not_run_the_clock() {
    let mut script = Script::flowing();
    let asking = script.client(&request(1000, "a")).wait(0).pcap();
    let answer = script.broker(&grant(1000, "a")).segments.pop().unwrap().record();
    let mut buffering = start("credits --json -", &[&asking, &answer[..20]].concat());

    // One that starts later, and needs a longer silence, shows that enough time has passed.
    let mut clock = start("credits --stall 1 -", &asking);
    lines(clock.stdout.as_mut().unwrap()).next().unwrap();
    clock.wait_with_output().unwrap();

    write(&mut buffering, &answer[20..]);
    let run = Run::from(buffering.wait_with_output().unwrap());
    assert_says(&run.clean().only_row(), "flowing", "");
}
