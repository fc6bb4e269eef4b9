//! Runs the commands that docs/inspect.md gives, on loopback and on the test's own port.

use std::{
    env, fs,
    io::{BufRead, BufReader, Read},
    path::Path,
    process::{Child, ChildStderr, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use interop_kit::PATIENCE;
use serde_json::Value;
use tempfile::TempDir;

const MANUAL: &str = include_str!("../../../docs/inspect.md");
/// The manual's "few seconds", in which libpcap hands over its last batch.
const FEW_SECONDS: Duration = Duration::from_secs(2);

/// The commands of the first line in the manual that starts with `start`, and holds `part`.
fn commands(start: &str, part: &str, port: u16) -> Vec<Vec<String>> {
    let line = MANUAL.lines().find(|line| line.starts_with(start) && line.contains(part));
    let line = line.expect("the manual has changed").split('#').next().unwrap();
    let line = line.replace("-i any", "-i lo").replace("61616", &port.to_string());
    line.split('|').map(|command| command.split_whitespace().map(Into::into).collect()).collect()
}

/// Root may have no sudo.
fn as_root(program: &str) -> Command {
    if Command::new("id").arg("-u").output().unwrap().stdout == b"0\n" {
        return Command::new(program);
    }
    let mut command = Command::new("sudo");
    command.args(["--non-interactive", program]);
    command
}

fn inspector(words: &[String], port: u16) -> Command {
    assert_eq!(words[0], "artemis-inspect");
    let mut command = Command::new(env!("CARGO_BIN_EXE_artemis-inspect"));
    command.args(&words[1..]).args(["--port", &port.to_string()]);
    command
}

fn press_ctrl_c(process: &Child) {
    let pid = process.id().to_string();
    assert!(as_root("kill").args(["-s", "INT", &pid]).status().unwrap().success());
}

struct Tcpdump {
    process: Child,
    errors: BufReader<ChildStderr>,
}

impl Tcpdump {
    fn start(words: &[String], folder: &Path) -> Self {
        assert_eq!(words[..2], ["sudo", "tcpdump"]);
        let mut command = as_root("tcpdump");
        command.args(&words[2..]).current_dir(folder).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().expect("these tests need tcpdump");
        let mut errors = BufReader::new(process.stderr.take().unwrap());
        let mut said = String::new();
        while !said.contains("listening on") {
            assert!(errors.read_line(&mut said).unwrap() > 0, "tcpdump did not start: {said}");
        }
        Self { process, errors }
    }

    fn stop(&mut self) {
        press_ctrl_c(&self.process);
        let mut said = String::new();
        self.errors.read_to_string(&mut said).unwrap();
        assert!(self.process.wait().unwrap().success(), "{said}");
        assert!(said.contains("\n0 packets dropped by kernel"), "{said}");
    }
}

impl Drop for Tcpdump {
    fn drop(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            press_ctrl_c(&self.process);
            self.process.wait().ok();
        }
    }
}

/// The recipe that writes a file.
pub struct Recording {
    tcpdump: Tcpdump,
    port: u16,
    folder: TempDir,
}

impl Recording {
    pub fn start(port: u16) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let tcpdump =
            Tcpdump::start(&commands("sudo tcpdump", "core.pcap", port)[0], folder.path());
        Self { tcpdump, port, folder }
    }

    /// Stops it, and returns the one row that the manual's `command` prints.
    pub fn judge(mut self, command: &str, name: &str) -> Value {
        thread::sleep(FEW_SECONDS);
        self.tcpdump.stop();
        if let Some(kept) = env::var_os("INSPECT_KEEP") {
            let copy = Path::new(&kept).join(name).with_extension("pcap");
            fs::copy(self.folder.path().join("core.pcap"), copy).unwrap();
        }
        let words = &commands(&format!("artemis-inspect {command}"), "core.pcap", self.port)[0];
        let mut inspector = inspector(words, self.port);
        let output = inspector.arg("--json").current_dir(&self.folder).output().unwrap();
        assert!(output.status.success(), "{name}: {output:?}");
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{name}: {output:?}"))
    }
}

/// The recipe that reads a pipe.
pub struct Live {
    tcpdump: Tcpdump,
    inspector: Child,
    lines: Receiver<String>,
}

impl Live {
    pub fn start(port: u16) -> Self {
        let pipeline = commands("sudo tcpdump", "| artemis-inspect credits -", port);
        let mut tcpdump = Tcpdump::start(&pipeline[0], &env::temp_dir());
        let capture = tcpdump.process.stdout.take().unwrap();
        let mut command = inspector(&pipeline[1], port);
        let mut inspector = command.stdin(capture).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(inspector.stdout.take().unwrap()).lines();
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || output.try_for_each(|line| sender.send(line.unwrap())));
        Self { tcpdump, inspector, lines }
    }

    pub fn await_line(&self, part: &str) -> String {
        let mut lines = std::iter::from_fn(|| self.lines.recv_timeout(PATIENCE).ok());
        lines.find(|line| line.contains(part)).unwrap_or_else(|| panic!("no line with {part:?}"))
    }

    /// Presses Ctrl-C, and returns what is printed then.
    pub fn stop(mut self) -> String {
        press_ctrl_c(&self.inspector);
        self.tcpdump.stop();
        assert!(self.inspector.wait().unwrap().success());
        self.lines.iter().collect::<Vec<_>>().join("\n")
    }
}
