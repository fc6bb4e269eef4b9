//! Runs the examples as their users do.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

/// Long enough for a loaded machine; it only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Builds an example and says where it is. `cargo test --test NAME` would leave it stale.
pub fn build_example(name: &str) -> PathBuf {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let workspace = folders.find(|folder| folder.join("Cargo.lock").exists());
    let built = Command::new(env!("CARGO"))
        .args(["build", "--all-features", "--message-format=json-render-diagnostics"])
        .args(["--example", name])
        .args((!cfg!(debug_assertions)).then_some("--release"))
        .current_dir(workspace.unwrap())
        .output()
        .unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let messages = serde_json::Deserializer::from_slice(&built.stdout).into_iter();
    let mut messages = messages.map(Result::<serde_json::Value, _>::unwrap);
    messages.find_map(|message| message["executable"].as_str().map(PathBuf::from)).unwrap()
}

/// A running program whose standard error is its log. Dropping it kills the process.
pub struct Running {
    pub child: Child,
    log: Receiver<String>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        let (sender, log) = mpsc::channel();
        thread::spawn(move || {
            let lines = stderr.lines().map_while(Result::ok);
            lines.inspect(|line| eprintln!("log: {line}")).try_for_each(|line| sender.send(line))
        });
        Self { child, log }
    }

    /// Skips the log up to a line that has `text`.
    pub fn wait_for_log(&self, text: &str) {
        let next = || self.log.recv_timeout(PATIENCE);
        while !next().unwrap_or_else(|_| panic!("{text:?} was never logged")).contains(text) {}
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Both fail only if the process has gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub static BROKER: LazyLock<PathBuf> = LazyLock::new(|| build_example("broker"));

/// The example broker, on a free loopback port.
pub struct ExampleBroker {
    pub process: Running,
    pub port: u16,
    _folder: tempfile::TempDir,
}

impl ExampleBroker {
    pub fn start(flags: &str) -> Self {
        Self::run(Command::new(&*BROKER).args(flags.split_whitespace()))
    }

    /// Runs a command that ends in the broker and its flags, in an empty folder.
    pub fn run(command: &mut Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut process = Running::start(command.current_dir(&folder).args(["--port", "0"]));
        let mut line = String::new();
        BufReader::new(process.child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        process.wait_for_log("durable messages");
        let port = line.trim_end().strip_prefix("listening on 127.0.0.1:").unwrap();
        Self { process, port: port.parse().unwrap(), _folder: folder }
    }
}
