//! The example client, run as its users run it.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::LazyLock;

use interop_kit::{Artemis, Release};

use crate::programs::{Running, build_example};

/// An address that starts with a policy's name is full at 200 KB.
fn broker() -> Artemis {
    let settings = ["BLOCK", "FAIL"].map(|policy| {
        format!(
            "<address-setting match='{}.#'><max-size-bytes>200000</max-size-bytes>\
             <address-full-policy>{policy}</address-full-policy></address-setting>",
            policy.to_lowercase()
        )
    });
    Artemis::start(
        Release::Newest,
        &format!("<address-settings>{}</address-settings>", settings.concat()),
    )
}

/// The system refuses it more than 32 MiB of data.
fn client(broker: &Artemis, arguments: &str) -> Command {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| build_example("client"));
    let mut command = Command::new("bash");
    command.args(["-c", r#"ulimit -d 32768 && exec "$0" "$@""#]).arg(&*PROGRAM);
    command.args(["--broker", &format!("127.0.0.1:{}", broker.port()), "--user", "ada"]);
    command.env("ARTEMIS_PASSWORD", "secret").args(arguments.split(' '));
    command
}

/// Whether it succeeded, then its standard output and error.
fn run(command: &mut Command) -> (bool, String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.success(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

#[test]
fn a_200_mib_message_goes_both_ways_in_32_mib() {
    // No two blocks are alike, and chunks don't line up with them.
    let blocks = || (0..200 << 4).map(|number: u32| number.to_be_bytes().repeat(16 << 10));
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = BufWriter::new(File::create(&file).unwrap());
    blocks().for_each(|block| writer.write_all(&block).unwrap());
    assert_eq!(writer.into_inner().unwrap().metadata().unwrap().len(), 200 << 20);

    let mut broker = broker();
    let (_, counts, log) = run(client(&broker, "send film --file").arg(file.path()));
    assert_eq!(counts, "accepted 1, failed 0\n", "{log}");

    let mut receiver = Running::start(&mut client(&broker, "receive film --count 1"));
    let mut body = BufReader::new(receiver.child.stdout.take().unwrap());
    let mut received = vec![0; 64 << 10];
    for block in blocks() {
        body.read_exact(&mut received).unwrap();
        assert!(received == block);
    }
    assert_eq!(body.read(&mut received).unwrap(), 0);
    assert!(receiver.child.wait().unwrap().success());
    assert_eq!(broker.manage("queue.film getMessageCount"), "0");
}

#[test]
fn it_names_exactly_the_messages_that_a_full_address_did_not_take() {
    let mut broker = broker();
    let send = "send fail.example --count 1000 --mode pipeline";
    let (succeeded, counts, log) = run(&mut client(&broker, send));
    let failed = log.lines().filter_map(|line| line.strip_prefix("message ")?.split_once(' '));
    let failed: Vec<u32> = failed.map(|(number, _)| number.parse().unwrap()).collect();
    assert!(!succeeded && (1..1000).contains(&failed.len()), "{log}");
    assert_eq!(counts, format!("accepted {}, failed {}\n", 1000 - failed.len(), failed.len()));

    let accepted = (1..=1000).filter(|number| !failed.contains(number));
    let accepted: Vec<_> = accepted.map(|number| format!("{number} hello\n")).collect();
    let receive = format!("receive fail.example --count {}", accepted.len());
    assert_eq!(run(&mut client(&broker, &receive)).1, accepted.concat());
    assert_eq!(broker.manage("queue.fail.example getMessageCount"), "0");
}

#[test]
fn it_shows_that_it_is_blocked_and_finishes_once_drained() {
    let broker = broker();
    let mut sender =
        Running::start(&mut client(&broker, "send block.example --count 3000 --non-durable"));
    sender.wait_for_log("blocked at message");
    let (_, texts, _) = run(&mut client(&broker, "receive block.example --count 3000"));
    assert_eq!(texts, String::from_iter((1..=3000).map(|number| format!("{number} hello\n"))));
    let counts = std::io::read_to_string(sender.child.stdout.take().unwrap()).unwrap();
    assert_eq!(counts, "accepted 3000, failed 0\n");
}

#[test]
fn it_reports_a_wrong_password_without_showing_it() {
    let broker = broker();
    let (succeeded, _, log) = run(&mut client(&broker, "send q --password hunter2"));
    assert!(!succeeded && log.contains("SECURITY_EXCEPTION") && !log.contains("hunter2"), "{log}");
}
