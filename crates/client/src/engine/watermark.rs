//! How many bytes must have arrived before the system wakes the driver.
//!
//! Artemis writes each reply and each delivery separately, and being woken costs more than handling
//! ten of them. So while many more are on their way, the socket's low-water mark is raised. It is
//! lowered again if they take longer than a moment.

use std::time::{Duration, Instant};

use tokio::net::TcpStream;

const PERIOD: Duration = Duration::from_millis(1);
/// After a stream has proved to be waiting for us, it is left alone for this long.
const REST: Duration = Duration::from_millis(20);
const SMALLEST_REPLY: usize = 13;
const MANY_REPLIES: usize = 32;
/// Bytes in a period.
const STREAMING: usize = 32 << 10;
const HIGHEST: usize = 64 << 10;

pub(super) struct Watermark {
    current: usize,
    for_replies: usize,
    for_stream: usize,
    last_read: Instant,
    period_began: Instant,
    period_bytes: usize,
    rests_until: Instant,
}

impl Watermark {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self {
            current: 1,
            for_replies: 0,
            for_stream: 0,
            last_read: now,
            period_began: now,
            period_bytes: 0,
            rests_until: now,
        }
    }

    pub(super) fn handle_read(&mut self, count: usize, replies_due: usize, now: Instant) {
        // A third of them may not have been written yet, and the broker must never run dry.
        self.for_replies =
            if replies_due < MANY_REPLIES { 0 } else { replies_due / 2 * SMALLEST_REPLY };
        self.last_read = now;
        self.period_bytes += count;
        let elapsed = now.saturating_duration_since(self.period_began);
        if elapsed >= PERIOD {
            let bytes = (self.period_bytes as f64 / elapsed.div_duration_f64(PERIOD)) as usize;
            self.for_stream =
                if bytes < STREAMING || now < self.rests_until { 0 } else { bytes / 3 };
            (self.period_began, self.period_bytes) = (now, 0);
        }
    }

    /// Sets the mark before the driver sleeps, and says when it must be back to lower it.
    pub(super) fn apply(&mut self, socket: &TcpStream, now: Instant) -> Option<Instant> {
        let deadline = self.last_read + PERIOD;
        if deadline <= now {
            if self.for_stream > 0 {
                self.rests_until = now + REST;
            }
            (self.for_replies, self.for_stream) = (0, 0);
        }
        let wanted = self.for_replies.max(self.for_stream).clamp(1, HIGHEST);
        // Changing it is a system call too.
        if wanted * 3 < self.current * 2 || wanted > self.current * 2 {
            self.current = set(socket, wanted, self.current);
        }
        (self.current > 1).then(|| deadline.max(now + PERIOD / 2))
    }
}

/// Linux wakes a reader at once if the mark is lowered below what has arrived.
#[cfg(target_os = "linux")]
fn set(socket: &TcpStream, bytes: usize, before: usize) -> usize {
    use nix::{libc, setsockopt_impl, sockopt_impl};

    sockopt_impl!(LowWater, SetOnly, libc::SOL_SOCKET, libc::SO_RCVLOWAT, usize);
    nix::sys::socket::setsockopt(socket, LowWater, &bytes).map_or(before, |()| bytes)
}

#[cfg(not(target_os = "linux"))]
fn set(_: &TcpStream, _: usize, before: usize) -> usize {
    before
}
