//! Runs a Java main class on one Artemis release and talks to it line by line.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, fs, thread};

/// Long enough for a loaded machine; it only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(180);

const NOT_BUILT: &str = "the Java side is not built: start these tests with tests/interop/run";

/// An Artemis release that `pom.xml` has a profile for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// 2.57.0, with every Java package.
    Newest,
    /// 2.40.0, with only the package `scenario`.
    Middle,
    /// 2.11.0, with only the package `scenario`, on Java 17.
    Oldest,
}

impl Release {
    pub const ALL: [Self; 3] = [Self::Newest, Self::Middle, Self::Oldest];

    fn folder(self) -> PathBuf {
        let profile = format!("{self:?}").to_lowercase();
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../interop/target").join(profile)
    }

    fn java(self) -> PathBuf {
        if self == Self::Oldest { self.folder().join("java") } else { "java".into() }
    }
}

/// The stock `artemis` command of the 2.40.0 distribution.
pub fn artemis_tool() -> PathBuf {
    let tool = Release::Middle.folder().join("apache-artemis-2.40.0/bin/artemis");
    tool.canonicalize().expect(NOT_BUILT)
}

/// A running JVM. Dropping it kills the process and removes its temporary files.
pub struct Java {
    class: String,
    child: Child,
    /// The lock only lets threads share a `&Java`.
    lines: Mutex<Receiver<String>>,
    _files: tempfile::TempDir,
}

impl Java {
    /// Starts `class`, such as `scenario.Broker`. Its standard error joins the test's output.
    pub fn start(release: Release, class: &str, arguments: &[&str]) -> Self {
        let built = release.folder();
        let jars = fs::read_to_string(built.join("classpath")).expect(NOT_BUILT);
        let classpath = env::join_paths(env::split_paths(&jars).chain([built.join("classes")]));
        let files = tempfile::tempdir().unwrap();

        let mut child = Command::new(release.java())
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
        Self { class: class.to_owned(), child, lines: lines.into(), _files: files }
    }

    /// Sends the process a signal, such as `STOP` or `CONT`.
    pub fn signal(&self, name: &str) {
        let pid = self.child.id().to_string();
        assert!(Command::new("kill").args(["-s", name, &pid]).status().unwrap().success());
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
            .get_mut()
            .unwrap()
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
