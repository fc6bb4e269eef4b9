//! The example client against the example broker. What is reported accepted is what is received.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::LazyLock;

use crate::programs::{ExampleBroker, Running, build_example};

/// With this text a message takes about 1 KiB.
static TEXT: LazyLock<String> = LazyLock::new(|| "x".repeat(480));
/// Only turns a lost message into a failure rather than a hang.
const DEADLINE: &str = "--deadline 60";

fn client(broker: &ExampleBroker, arguments: &str) -> Command {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| build_example("client"));
    let mut command = Command::new(&*PROGRAM);
    command.args(["--broker", &format!("127.0.0.1:{}", broker.port)]);
    command.args(arguments.split_whitespace());
    command
}

fn sender(broker: &ExampleBroker, count: usize, flags: &str) -> Command {
    client(broker, &format!("send q {} --count {count} {flags}", *TEXT))
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

/// The numbers of the messages that were accepted. The others must have failed with `reason`.
#[track_caller]
fn send(broker: &ExampleBroker, count: usize, flags: &str, reason: &str) -> Vec<usize> {
    let Output { status, stdout, stderr } = sender(broker, count, flags).output().unwrap();
    let mut accepted = BTreeSet::from_iter(1..=count);
    for line in text(&stderr).lines().filter_map(|line| line.strip_prefix("message ")) {
        let (number, why) = line.split_once(" failed: ").unwrap();
        assert!(why.contains(reason) && accepted.remove(&number.parse().unwrap()), "{line}");
    }
    let failed = count - accepted.len();
    let counts = format!("accepted {}, failed {failed}\n", accepted.len());
    assert_eq!((text(&stdout), status.success()), (&*counts, failed == 0), "{}", text(&stderr));
    accepted.into_iter().collect()
}

#[track_caller]
fn send_all(broker: &ExampleBroker, count: usize, flags: &str) {
    assert_eq!(send(broker, count, flags, "").len(), count);
}

#[track_caller]
fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    output.stdout
}

#[track_caller]
fn assert_receives(broker: &ExampleBroker, numbers: impl IntoIterator<Item = usize>) {
    let expected = Vec::from_iter(numbers);
    let receive = format!("receive q --count {} {DEADLINE}", expected.len());
    let output = run(&mut client(broker, &receive));
    let whole = |line: &str| line.strip_suffix(&*TEXT).unwrap().trim().parse::<usize>().unwrap();
    assert_eq!(Vec::from_iter(text(&output).lines().map(whole)), expected);
}

/// If nothing else is in the queue, a new message is the next to arrive.
#[track_caller]
fn assert_empty(broker: &ExampleBroker) {
    run(&mut client(broker, "send q end"));
    let next = run(&mut client(broker, &format!("receive q --count 1 {DEADLINE}")));
    assert_eq!(text(&next), "1 end\n");
}

#[test]
fn page_keeps_ten_times_the_limit_in_order() {
    let broker = ExampleBroker::start("--policy page --max-bytes 100000");
    send_all(&broker, 1000, "--mode pipeline");
    assert_receives(&broker, 1..=500);
    // There is room in memory again, but these must not overtake the paged ones.
    send_all(&broker, 10, "--mode wait");
    assert_receives(&broker, (501..=1000).chain(1..=10));
    assert_empty(&broker);
}

#[test]
fn block_stalls_the_sender_until_the_queue_is_drained() {
    let broker = ExampleBroker::start("--policy block --max-bytes 65536");
    let mut sending = Running::start(&mut sender(&broker, 500, "--non-durable"));
    broker.process.wait_for_log("the address is at its limit on bytes");
    sending.wait_for_log("blocked at message");
    run(&mut client(&broker, "send another-queue"));

    assert_receives(&broker, 1..=500);
    let mut counts = String::new();
    sending.child.stdout.take().unwrap().read_to_string(&mut counts).unwrap();
    assert_eq!(counts, "accepted 500, failed 0\n");
    assert_empty(&broker);
}

#[test]
fn either_end_can_put_a_deadline_on_a_block() {
    for (broker_flags, client_flags, reason) in
        [("--park-timeout-ms 20", "", "refused credit"), ("", "--deadline 0.02", "timed out")]
    {
        let broker =
            ExampleBroker::start(&format!("--policy block --max-messages 5 {broker_flags}"));
        let accepted = send(&broker, 20, &format!("--window 2048 {client_flags}"), reason);
        assert!(accepted.len() < 20);
        assert_receives(&broker, accepted);
        assert_empty(&broker);
    }
}

#[test]
fn fail_reports_every_message_that_it_rejects() {
    for flags in ["--mode wait", "--mode pipeline", "--non-durable", "--non-durable --window -1"] {
        let broker = ExampleBroker::start("--policy fail --max-messages 20");
        assert_eq!(send(&broker, 200, flags, "").len(), 20, "{flags}");
        assert_receives(&broker, 1..=20);
        assert_empty(&broker);
    }
}

#[test]
fn drop_discards_only_what_does_not_fit() {
    let broker = ExampleBroker::start("--policy drop --max-messages 20");
    send_all(&broker, 200, "--non-durable");
    assert_receives(&broker, 1..=20);
    assert_empty(&broker);
}

#[test]
fn the_global_limit_and_the_disk_hold_producers_back_too() {
    for limits in ["--policy fail --global-max-bytes 20000", "--max-bytes 1 --max-disk-bytes 20000"]
    {
        let broker = ExampleBroker::start(limits);
        let accepted = send(&broker, 100, "--non-durable", "");
        assert!((15..25).contains(&accepted.len()), "{accepted:?}");
        assert_receives(&broker, accepted);
        assert_empty(&broker);
    }
}

#[test]
fn large_messages_arrive_whole_or_fail_whole() {
    // Longer than a page file, and no multiple of the chunk size.
    let body = Vec::from_iter((0..251).cycle().take((17 << 20) + 1));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &body).unwrap();

    for (policy, accepted, failed) in [("page", 2, 0), ("fail", 1, 1)] {
        let broker = ExampleBroker::start(&format!("--policy {policy} --max-bytes 65536"));
        let sent = client(&broker, "send q --count 2 --file").arg(file.path()).output().unwrap();
        assert_eq!(text(&sent.stdout), format!("accepted {accepted}, failed {failed}\n"));
        let receive = format!("receive q --count {accepted} {DEADLINE}");
        assert!(run(&mut client(&broker, &receive)) == body.repeat(accepted), "a body is damaged");
        assert_empty(&broker);
    }
}

#[test]
fn only_the_right_password_gets_in() {
    let broker = ExampleBroker::start("--user ada --password sésame");
    for login in ["", "--user ada --password wrong"] {
        let output = client(&broker, &format!("send q {login}")).output().unwrap();
        let error = text(&output.stderr);
        assert!(
            !output.status.success() && error.contains("wrong user name or password"),
            "{error}"
        );
    }
    send_all(&broker, 1, "--user ada --password sésame");
}
