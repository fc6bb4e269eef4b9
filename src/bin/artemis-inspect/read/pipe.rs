//! Input that may fall silent, and the clock that runs meanwhile.

use std::{
    io::{self, BufRead, Cursor, Read},
    sync::{
        Arc, Mutex, MutexGuard, OnceLock,
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use super::Time;

const CHUNK_SIZE: usize = 64 << 10;
const CHUNKS_AHEAD: usize = 8;
const TICK: Duration = Duration::from_millis(100);
/// libpcap hands packets over in batches, up to a second late. A shorter silence proves nothing.
const CAPTURE_LAG: Duration = Duration::from_millis(1250);
/// Ctrl-C reaches the writer too, which then writes what it has left.
const LAST_WORDS: Duration = Duration::from_millis(300);

/// Reads ahead on a thread, so that a wait for it can be timed and interrupted. Clones share it.
#[derive(Clone)]
pub struct Pipe(Arc<Mutex<Inbox>>);

struct Inbox {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: io::Result<Cursor<Vec<u8>>>,
    interrupted: &'static OnceLock<Instant>,
}

impl Pipe {
    /// The input ends soon after `interrupted` is set.
    pub fn new(
        mut reader: impl Read + Send + 'static,
        interrupted: &'static OnceLock<Instant>,
    ) -> Self {
        let (sender, chunks) = mpsc::sync_channel(CHUNKS_AHEAD);
        thread::spawn(move || {
            let mut buffer = vec![0; CHUNK_SIZE];
            loop {
                let chunk = match reader.read(&mut buffer) {
                    Ok(0) => break,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    read => read.map(|size| buffer[..size].to_vec()),
                };
                if sender.send(chunk).is_err() {
                    break;
                }
            }
        });
        Self(Arc::new(Mutex::new(Inbox { chunks, current: Ok(Cursor::default()), interrupted })))
    }

    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.0.lock().expect("only one thread reads")
    }
}

impl Inbox {
    /// Waits for up to a tick. Returns whether a read would now return at once.
    fn is_ready(&mut self) -> bool {
        let is_used_up = |chunk: &mut Cursor<_>| matches!(chunk.fill_buf(), Ok([]));
        if !self.current.as_mut().is_ok_and(is_used_up)
            || self.interrupted.get().is_some_and(|when| when.elapsed() > LAST_WORDS)
        {
            return true;
        }
        match self.chunks.recv_timeout(TICK) {
            Ok(chunk) => self.current = chunk.map(Cursor::new),
            Err(RecvTimeoutError::Timeout) => return false,
            Err(RecvTimeoutError::Disconnected) => {}
        }
        true
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut inbox = self.inbox();
        while !inbox.is_ready() {}
        match &mut inbox.current {
            Ok(chunk) => chunk.read(buffer),
            Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
        }
    }
}

/// Keeps time for a capture that comes through a pipe.
pub struct Watch {
    pipe: Pipe,
    next_tick: Instant,
}

impl Watch {
    /// A file that is merely piped in has mostly been read before the first tick.
    pub fn new(pipe: Pipe) -> Self {
        Self { pipe, next_tick: Instant::now() + CAPTURE_LAG }
    }

    /// Waits for the pipe. Now and then, tells `tick` how long the wire has surely been silent.
    pub fn await_bytes(&mut self, mut tick: impl FnMut(Time) -> io::Result<()>) -> io::Result<()> {
        // Counted in ticks, so that the time that this process was held up is left out.
        let mut waited = Duration::ZERO;
        loop {
            if Instant::now() >= self.next_tick {
                tick(waited.saturating_sub(CAPTURE_LAG).as_micros() as Time)?;
                self.next_tick = Instant::now() + TICK;
            }
            if self.pipe.inbox().is_ready() {
                return Ok(());
            }
            waited += TICK;
        }
    }
}
