//! The two brokers, each on loopback with a login and a store of its own.

use std::{fs, process::Command, time::Duration};

use anyhow::{Result, ensure};
use interop_kit::{artemis_tool, free_port};
use peers::{PASSWORD, USER};
use tempfile::TempDir;

use crate::process::Process;

/// The send rows have no consumer. A ring queue drops its oldest message, so it never fills up.
pub const RING: &str = "ring";

pub struct Broker {
    pub process: Process,
    pub port: u16,
    _folder: TempDir,
}

impl Broker {
    /// As `artemis create` leaves it, with one acceptor and the given queues.
    pub fn artemis(queues: &[String]) -> Result<Self> {
        let (folder, port) = (folder()?, free_port());
        let created = Command::new(artemis_tool())
            .args(["create", "--silent", "--host", "127.0.0.1", "--no-web", "--require-login"])
            .args(["amqp", "mqtt", "stomp", "hornetq"].map(|it| format!("--no-{it}-acceptor")))
            .args(["--user", USER, "--password", PASSWORD, "--default-port", &port.to_string()])
            .arg(folder.path())
            .output()?;
        ensure!(created.status.success(), "{}", String::from_utf8_lossy(&created.stderr));

        let mut addresses = String::from("<addresses>");
        for name in queues {
            let ring = if name.starts_with(RING) { "ring-size='1000'" } else { "" };
            addresses += &format!(
                "<address name='{name}'><anycast><queue name='{name}' {ring}/></anycast></address>"
            );
        }
        let xml = folder.path().join("etc/broker.xml");
        fs::write(&xml, fs::read_to_string(&xml)?.replace("<addresses>", &addresses))?;
        let mut command = Command::new(folder.path().join("bin/artemis"));
        Self::start(command.arg("run"), "Server is now active", port, folder)
    }

    pub fn ours() -> Result<Self> {
        let (folder, port) = (folder()?, free_port());
        let mut command = Command::new("target/release/examples/broker");
        command.args(["--user", USER, "--password", PASSWORD, "--port", &port.to_string()]);
        Self::start(command.arg("--data-dir").arg(folder.path()), "listening", port, folder)
    }

    fn start(command: &mut Command, ready: &str, port: u16, folder: TempDir) -> Result<Self> {
        let process = Process::start(command)?;
        while !process.read(Duration::from_secs(120))?.contains(ready) {}
        Ok(Self { process, port, _folder: folder })
    }
}

/// Not in the system's temporary folder, where a sync may cost nothing.
fn folder() -> Result<TempDir> {
    Ok(tempfile::Builder::new().prefix("end-to-end-").tempdir_in(fs::canonicalize("target")?)?)
}
