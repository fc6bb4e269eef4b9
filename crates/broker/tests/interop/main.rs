//! Java's JMS client and the stock `artemis` tool, against this broker.

use std::{fs, iter, process::Command};

use artemis_core_broker::{Broker, Settings};
use artemis_core_codec::credit::AddressSettings;
use interop_kit::{Artemis, Java, PASSWORD, Release, USER, artemis_tool};

const EVERYDAY: [&str; 4] = ["Queues", "Topics", "Acknowledgements", "Selectors"];

/// What `artemis create` writes, with a quicker search for expired messages.
const STOCK_ADDRESSES: &str = "
    <message-expiry-scan-period>200</message-expiry-scan-period>
    <address-settings><address-setting match='#'>
        <dead-letter-address>DLQ</dead-letter-address>
        <expiry-address>ExpiryQueue</expiry-address>
        <auto-delete-queues>false</auto-delete-queues>
        <auto-delete-addresses>false</auto-delete-addresses>
    </address-setting></address-settings>
    <addresses>
        <address name='DLQ'><anycast><queue name='DLQ'/></anycast></address>
        <address name='ExpiryQueue'><anycast><queue name='ExpiryQueue'/></anycast></address>
    </addresses>";

fn scenarios(port: u16, classes: &[&str]) -> Vec<String> {
    let url = format!("tcp://127.0.0.1:{port}");
    let mut java =
        Java::start(Release::Newest, "jms.Scenarios", &[&[&url, USER, PASSWORD], classes].concat());
    iter::repeat_with(|| java.line()).take_while(|line| line != "end").collect()
}

#[test]
fn jms_programs_see_what_they_see_on_artemis() {
    let expected = scenarios(Artemis::start(Release::Newest, STOCK_ADDRESSES).port(), &EVERYDAY);
    println!("{}", expected.join("\n"));
    assert!(expected.len() >= 60 && !expected.iter().any(|line| line.contains("FAILED")));

    let folder = tempfile::tempdir().unwrap();
    let always_paging = AddressSettings::new().with_max_bytes(Some(1));
    for settings in [
        Settings::temporary(),
        Settings::persistent(folder.path()).with_address_defaults(always_paging),
    ] {
        let broker = settings.with_user(USER, PASSWORD).start().unwrap();
        let ours = scenarios(broker.port(), &EVERYDAY);
        let differences = iter::zip(&expected, &ours).filter(|(expected, ours)| expected != ours);
        let differences: String = differences
            .map(|(expected, ours)| format!("Artemis: {expected}\n   ours: {ours}\n"))
            .collect();
        assert!(differences.is_empty() && ours.len() == expected.len(), "\n{differences}");
        broker.stop().unwrap();
    }
}

#[test]
fn jms_programs_are_told_what_is_not_supported() {
    let broker = Broker::temporary().unwrap();
    assert_eq!(
        scenarios(broker.port(), &["Unsupported"]),
        [
            "lastValueQueues: this broker does not support last-value queues / ok",
            "management: this broker does not support management / ok",
            "managementWithoutAReply: false this broker does not support management",
            "wildcards: this broker does not support wildcard addresses / ok",
            "xa: this broker does not support XA / ok",
        ]
    );
}

#[test]
fn the_stock_tool_works() {
    let folder = tempfile::tempdir().unwrap();
    let broker =
        Settings::persistent(folder.path().join("data")).with_user(USER, PASSWORD).start().unwrap();
    let run = |command: &str, flags: &str| {
        let output = Command::new(artemis_tool())
            .args(command.split(' '))
            .args(["--url", &broker.url(), "--user", USER, "--password", PASSWORD])
            .args(flags.split(' '))
            .env("JAVA_ARGS", "-XX:+UseSerialGC -XX:TieredStopAtLevel=1")
            .current_dir(&folder)
            .output()
            .unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success() && !text.contains("Exception"), "{command}: {text}");
        text
    };
    for (command, flags, summary) in [
        ("producer", "--message-count 300 --commit-interval 50", "Produced: 300 messages"),
        ("browser", "--message-count 1000", "browsed: 300 messages"),
        (
            "consumer",
            "--message-count 1000 --break-on-null --receive-timeout 1000",
            "Consumed: 300 messages",
        ),
    ] {
        let text = run(command, flags);
        assert!(text.contains(summary), "{command}: {text}");
    }

    run(
        "perf client",
        "--message-count 2000 --persistent --max-pending 100 --json report.json queue://perf",
    );
    let mut samples: Vec<serde_json::Value> =
        serde_json::from_slice(&fs::read(folder.path().join("report.json")).unwrap()).unwrap();
    let report = samples.pop().unwrap();
    assert_eq!(
        [&report["result"], &report["totalSent"], &report["totalReceived"]]
            .map(|value| value.to_string()),
        ["\"success\"", "2000", "2000"],
        "{report}"
    );
}
