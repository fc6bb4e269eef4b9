//! Runs a Java main class on one Artemis release and talks to it line by line.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, fs, thread};

/// Long enough for a loaded machine; it only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(180);

/// An Artemis release that `pom.xml` has a profile for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// Has every Java package.
    Newest,
    /// Has only the package `scenario`.
    Oldest,
}

impl Release {
    pub const ALL: [Self; 2] = [Self::Newest, Self::Oldest];
}

/// A running JVM. Dropping it kills the process and removes its temporary files.
pub struct Java {
    class: String,
    child: Child,
    lines: Receiver<String>,
    _files: tempfile::TempDir,
}

impl Java {
    /// Starts `class`, such as `scenario.Broker`. Its standard error joins the test's output.
    pub fn start(release: Release, class: &str, arguments: &[&str]) -> Self {
        let profile = format!("{release:?}").to_lowercase();
        let built =
            Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/interop/target").join(profile);
        let jars = fs::read_to_string(built.join("classpath"))
            .expect("the Java side is not built: start these tests with tests/interop/run");
        let classpath = env::join_paths(env::split_paths(&jars).chain([built.join("classes")]));
        let files = tempfile::tempdir().unwrap();

        let mut child = Command::new("java")
            // Quick to start and light on cores, since many run at once.
            .args(["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"])
            .arg(format!("-Djava.io.tmpdir={}", files.path().display()))
            .env("CLASSPATH", classpath.unwrap())
            .args(["scenario.Launcher", class])
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("java is not on PATH");

        let stdout = BufReader::new(child.stdout.take().unwrap());
        let stderr = BufReader::new(child.stderr.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = stdout.lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        thread::spawn(move || {
            for line in stderr.split(b'\n').map_while(Result::ok) {
                eprintln!("java: {}", String::from_utf8_lossy(&line));
            }
        });
        Self { class: class.to_owned(), child, lines, _files: files }
    }

    /// Writes one line to its standard input.
    pub fn send(&mut self, line: &str) {
        let stdin = self.child.stdin.as_mut().unwrap();
        if let Err(error) = stdin.write_all(format!("{line}\n").as_bytes()) {
            panic!("{} no longer reads its input: {error}", self.class);
        }
    }

    /// The next line of its standard output. Panics if it ends or stays silent.
    pub fn line(&mut self) -> String {
        self.lines
            .recv_timeout(PATIENCE)
            .unwrap_or_else(|error| panic!("no line from {}: {error}", self.class))
    }

    /// Sends a line and returns the next one printed.
    pub fn ask(&mut self, line: &str) -> String {
        self.send(line);
        self.line()
    }
}

impl Drop for Java {
    fn drop(&mut self) {
        // Both fail only if the process has gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn a_broker_of_each_release_echoes_a_ping() {
    use std::io::Read;

    for (release, number) in Release::ALL.into_iter().zip(["2.57.0", "2.11.0"]) {
        let mut broker = Java::start(release, "scenario.Broker", &[]);
        assert_eq!(broker.line(), number);
        let port: u16 = broker.line().parse().unwrap();

        let ping = hex::decode("000000110a0000000000000000000000000000ea60").unwrap();
        let mut socket = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(&[b"ARTEMIS", &*ping].concat()).unwrap();
        let mut echo = vec![0; ping.len()];
        socket.read_exact(&mut echo).unwrap();
        assert_eq!(echo, ping);
    }
}
