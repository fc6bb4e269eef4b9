//! A broker as people deploy it: from a `broker.xml`, with security and a journal.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use tempfile::TempDir;

use crate::{Java, Release};

/// A user who may do anything. The user `guest`, with the same password, may do all but send.
pub const USER: &str = "ada";
pub const PASSWORD: &str = "secret";

/// A loopback port that is free now. Brokers in a cluster must know each other's before they start.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A secured, persistent broker in a process of its own. Dropping it removes its files.
pub struct Artemis {
    release: Release,
    port: u16,
    process: Option<Java>,
    folder: TempDir,
}

impl Artemis {
    /// Starts a broker on a free port. `xml` goes inside `<core>`.
    pub fn start(release: Release, xml: &str) -> Self {
        Self::start_on(release, free_port(), xml)
    }

    /// As [`start`](Self::start). An element in `xml` replaces the default of that name. A backup
    /// counts as started while it waits for its turn.
    pub fn start_on(release: Release, port: u16, xml: &str) -> Self {
        let acceptor =
            format!("<acceptor name='core'>tcp://127.0.0.1:{port}?protocols=CORE</acceptor>");
        let defaults = [
            ("acceptors", acceptor.as_str()),
            ("journal-type", "NIO"),
            // The page cache outlives a killed process, so syncing would only slow the tests.
            ("journal-datasync", "false"),
            // A nearly full disk on the test machine would otherwise block every producer.
            ("max-disk-usage", "-1"),
            ("jmx-management-enabled", "false"),
            ("cluster-password", "cluster-secret"),
        ];
        let unset = defaults.iter().filter(|(name, _)| !xml.contains(&format!("<{name}>")));
        let defaults: String =
            unset.map(|(name, text)| format!("<{name}>{text}</{name}>")).collect();
        let core = format!("<core xmlns='urn:activemq:core'>{defaults}{xml}</core>");

        let folder = tempfile::tempdir().unwrap();
        let file = format!("<configuration xmlns='urn:activemq'>{core}</configuration>");
        fs::write(folder.path().join("broker.xml"), file).unwrap();
        let mut broker = Self { release, port, process: None, folder };
        broker.restart();
        broker
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The instance's folder, which holds `broker.xml` and `data`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Ends the process as `kill -9` does.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Kills the process if it runs, and starts another on the same files.
    pub fn restart(&mut self) {
        self.kill();
        let folder = self.folder.path().to_str().unwrap();
        let mut process = Java::start(self.release, "scenario.Deployed", &[folder]);
        assert_eq!(process.line(), "started");
        self.process = Some(process);
    }

    /// Sends the process a signal, such as `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        self.process.as_ref().expect("the broker was killed").signal(name);
    }

    /// Calls a method of a management resource inside the broker, and gives its result as text:
    /// `"broker isReplicaSync"`, `"queue.orders getMessageCount"` or `"address.orders block"`.
    /// A failure starts with `error`. `"server isActive"` also works on a backup.
    pub fn manage(&mut self, command: &str) -> String {
        self.process.as_mut().expect("the broker was killed").ask(command)
    }
}
