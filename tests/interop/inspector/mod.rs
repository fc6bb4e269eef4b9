//! The inspector judges captures of real Java clients and brokers. These tests need tcpdump, and
//! root or sudo. `INSPECT_ROUNDS=10` runs each scenario ten times.

mod recipe;

use std::{
    env,
    ops::Range,
    thread,
    time::{Duration, Instant},
};

use interop_kit::{Artemis, Java, PASSWORD, PATIENCE, Release, USER, free_port};
use serde_json::{Value, json};

use self::recipe::{Live, Recording};

const POLICIES: &str = "<address-settings>
    <address-setting match='block.#'>
        <max-size-bytes>50000</max-size-bytes><address-full-policy>BLOCK</address-full-policy>
    </address-setting>
    <address-setting match='fail.#'>
        <max-size-messages>5</max-size-messages><address-full-policy>FAIL</address-full-policy>
    </address-setting>
</address-settings>";

/// A broker, and a Java application that uses it.
struct Site {
    broker: Artemis,
    application: Java,
}

/// Captures that are kept have the usual port.
fn broker_port() -> u16 {
    if env::var_os("INSPECT_KEEP").is_some() { 61616 } else { free_port() }
}

fn rounds() -> Range<u32> {
    0..env::var("INSPECT_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

impl Site {
    fn new(port: u16, xml: &str) -> Self {
        let broker = Artemis::start_on(Release::Newest, port, xml);
        Self { broker, application: Java::start(Release::Newest, "inspector.Application", &[]) }
    }

    /// Two JVMs that are still loading classes can stall in earnest.
    fn warmed(mut self) -> Self {
        self.connect(USER);
        self.run("session transacted, producer warm durable, send 100, commit");
        self.run("consumer warm, start, receive 100, commit, close");
        self
    }

    fn connect(&mut self, user: &str) {
        self.run(&format!("connect tcp://127.0.0.1:{} {user} {PASSWORD}", self.broker.port()));
    }

    #[track_caller]
    fn run(&mut self, steps: &str) {
        for step in steps.split(", ") {
            let expected = match step.split_once(' ') {
                Some(("hang", _)) => "hung",
                Some(("fail", _)) => "error",
                _ => "done",
            };
            let outcome = self.application.ask(step.trim_start_matches("fail "));
            assert!(outcome.starts_with(expected), "{step}: {outcome}");
        }
    }

    /// Starts the capture, and then the client, as the manual says.
    fn record(&mut self, user: &str, steps: &str) -> Recording {
        let recording = Recording::start(self.broker.port());
        self.connect(user);
        self.run(steps);
        recording
    }

    fn judge(&mut self, command: &str, name: &str, steps: &str) -> Value {
        let row = self.record(USER, steps).judge(command, name);
        self.run("close");
        row
    }

    fn fill(&mut self, queue: &str, count: u32) {
        self.connect(USER);
        self.run(&format!("session transacted, producer {queue} transient, send {count}, commit"));
        self.run("close");
    }
}

#[track_caller]
fn assert_says(row: &Value, verdict: &str, words: &str) {
    let reason = row["reason"].as_str().unwrap_or_default();
    assert!(row["verdict"] == verdict && reason.contains(words), "{row}");
}

#[test]
fn producers_get_their_verdicts() {
    let mut site = Site::new(broker_port(), POLICIES).warmed();
    for n in rounds() {
        let steps = format!("session auto, producer orders.{n} durable, send 40, close");
        assert_says(&site.judge("credits", "healthy-producer", &steps), "flowing", "");

        for kind in ["durable", "transient"] {
            let steps = format!(
                "session auto, producer block.{kind}.{n} {kind}, hang acquireCredits send 99"
            );
            let row = site.judge("credits", &format!("block-{kind}"), &steps);
            assert_says(&row, "withholding", "for at least");
        }

        let steps = format!("session auto, producer fail.durable.{n} durable, fail send 99");
        assert_says(&site.judge("credits", "fail-durable", &steps), "refused", "is full");
        let steps = format!("session auto, producer fail.transient.{n} transient, fail send 999");
        assert_says(&site.judge("credits", "fail-transient", &steps), "refused", "got a refusal");
        let steps = format!(
            "session transacted, producer fail.commit.{n} durable, send 5, commit, send 5, fail commit"
        );
        assert_says(&site.judge("credits", "fail-commit", &steps), "refused", "SESS_COMMIT");

        let recording =
            site.record(USER, &format!("session auto, producer held.{n} durable, send 1"));
        assert_eq!(site.broker.manage(&format!("address.held.{n} block")), "true");
        site.run("fail send 99, close");
        assert_says(&recording.judge("credits", "operator-block"), "refused", "got a refusal");

        let recording =
            site.record("guest", "session auto, producer warm durable, fail send 1, close");
        assert_says(&recording.judge("credits", "forbidden"), "refused", "SECURITY_EXCEPTION");
    }
}

#[test]
fn consumers_get_their_verdicts() {
    let mut site = Site::new(broker_port(), "").warmed();
    for n in rounds() {
        site.fill(&format!("orders.{n}"), 600);
        let consume = |steps| format!("session auto, consumer orders.{n}{steps}");

        let row = site.judge("consumers", "stopped-consumer", &consume(""));
        assert_says(&row, "stopped", "not started");

        let recording = site.record(USER, &consume(", start, receive 1"));
        let row = recording.judge("consumers", "stuck-consumer");
        assert_says(&row, "out_of_credit", "isn't acknowledging");
        let held = site.broker.manage(&format!("queue.orders.{n} getDeliveringCount"));
        assert_eq!(row["unacknowledged"].to_string(), held);
        site.run("close");

        let row =
            site.judge("consumers", "healthy-consumer", &consume(", start, receive 599, close"));
        assert_says(&row, "flowing", "");
        assert_eq!(json!([row["deliveries"], row["unacknowledged"]]), json!([599, 0]));

        let row = site.judge("consumers", "idle-consumer", &consume(", start"));
        assert_says(&row, "idle", "nothing was delivered");
    }
}

#[test]
fn a_full_disk_is_withholding() {
    let xml = "<min-disk-free>1000000GB</min-disk-free><disk-scan-period>100</disk-scan-period>";
    let mut site = Site::new(broker_port(), xml);
    for _ in rounds() {
        let steps = "session auto, producer orders durable, hang acquireCredits send 1";
        assert_says(&site.judge("credits", "disk-full", steps), "withholding", "too little credit");
    }
}

#[test]
fn a_frozen_broker_leaves_a_send_unanswered() {
    let mut site = Site::new(broker_port(), "").warmed();
    for _ in rounds() {
        let recording = site.record(USER, "session auto, producer orders durable, send 3");
        site.broker.signal("STOP");
        site.run("hang sendBlocking send 1");
        assert_says(&recording.judge("credits", "frozen-broker"), "unanswered", "a send had no");
        site.broker.signal("CONT");
        site.run("close");
    }
}

fn replicating(role: &str, own_port: u16, other_port: u16) -> String {
    format!(
        "<connectors>
            <connector name='own'>tcp://127.0.0.1:{own_port}</connector>
            <connector name='other'>tcp://127.0.0.1:{other_port}</connector>
        </connectors>
        <journal-file-size>1048576</journal-file-size>
        <ha-policy><replication><{role}/></replication></ha-policy>
        <cluster-connections><cluster-connection name='pair'>
            <connector-ref>own</connector-ref>
            <static-connectors><connector-ref>other</connector-ref></static-connectors>
        </cluster-connection></cluster-connections>"
    )
}

#[test]
fn a_frozen_backup_leaves_a_commit_unanswered() {
    let ports = [broker_port(), free_port()];
    let mut site = Site::new(ports[0], &replicating("primary", ports[0], ports[1]));
    let xml = replicating("backup", ports[1], ports[0]);
    let backup = Artemis::start_on(Release::Newest, ports[1], &xml);
    let deadline = Instant::now() + PATIENCE;
    while site.broker.manage("broker isReplicaSync") != "true" {
        assert!(Instant::now() < deadline, "the backup never caught up");
        thread::sleep(Duration::from_millis(100));
    }
    let mut site = site.warmed();
    for _ in rounds() {
        let steps = "session transacted, producer orders durable, send 3, commit";
        let recording = site.record(USER, steps);
        backup.signal("STOP");
        site.run("send 1, hang sendBlocking commit");
        assert_says(&recording.judge("credits", "frozen-backup"), "unanswered", "a commit had no");
        backup.signal("CONT");
        site.run("close");
    }
}

#[test]
fn a_live_capture_reports_a_stall_and_its_end_and_prints_its_table_on_ctrl_c() {
    let mut site = Site::new(broker_port(), POLICIES).warmed();
    for n in rounds() {
        let live = Live::start(site.broker.port());
        site.connect(USER);
        site.run(&format!("session auto, producer block.{n} durable, hang acquireCredits send 60"));
        let stall = live.await_line("had no answer for at least");
        assert!(
            stall.contains("the broker is withholding") && !stall.contains("unless"),
            "{stall}"
        );

        site.broker.manage(&format!("queue.block.{n} removeAllMessages"));
        live.await_line("that stall is over");
        let table = live.stop();
        assert!(
            table.contains("VERDICT") && table.contains("the broker is withholding"),
            "{table}"
        );
        site.run("close");
    }
}
