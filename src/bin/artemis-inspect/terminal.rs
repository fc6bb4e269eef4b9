//! Keeps the progress bar out of the way of everything else that is printed.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Read, Write},
    path::PathBuf,
};

use indicatif::{ProgressBar, ProgressStyle};

/// Writes to standard output. Clones share the bar.
#[derive(Clone)]
pub struct Terminal(ProgressBar);

impl Terminal {
    pub fn new(files: &[PathBuf], wants_progress: bool) -> Self {
        // Nor should it be drawn over what somebody is pasting.
        let is_typed =
            files.iter().any(|path| path.as_os_str() == "-") && io::stdin().is_terminal();
        if !wants_progress || is_typed {
            return Self(ProgressBar::hidden());
        }
        let sizes = files.iter().map(|path| path.metadata().ok().filter(|file| file.is_file()));
        let (bar, template) = match sizes.map(|file| Some(file?.len())).sum() {
            Some(size) => (ProgressBar::new(size), "{wide_bar} {bytes}/{total_bytes}, {eta} left"),
            None => (ProgressBar::no_length(), "{bytes} read"),
        };
        Self(bar.with_style(ProgressStyle::with_template(template).expect("a valid template")))
    }

    pub fn track<R: Read + Send>(&self, reader: R) -> impl Read + Send + use<R> {
        self.0.wrap_read(reader)
    }

    pub fn clear_progress(&self) {
        self.0.finish_and_clear();
    }

    /// Writes a line to standard error as it is.
    pub fn aside(&self, line: &[u8]) {
        self.0.suspend(|| io::stderr().write_all(line).ok());
    }

    pub fn complain(&self, message: &dyn Display) {
        self.0.suspend(|| complain(message));
    }
}

pub fn complain(message: &dyn Display) {
    // If standard error is closed too, the exit status is all that is left.
    io::stderr().write_all(format!("artemis-inspect: {message}\n").as_bytes()).ok();
}

impl Write for Terminal {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if io::stdout().is_terminal() {
            self.0.suspend(|| io::stdout().write(bytes))
        } else {
            io::stdout().write(bytes)
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
