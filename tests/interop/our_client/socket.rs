//! The least that drives a client.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

use artemis_core_codec::channel::{
    Credentials,
    client::{Client, ClientSettings},
};
use interop_kit::{PASSWORD, USER};

pub fn logged_in() -> ClientSettings {
    ClientSettings::new().with_credentials(Some(Credentials::new(USER, PASSWORD)))
}

pub struct Socket {
    stream: TcpStream,
    buffer: Vec<u8>,
}

impl Socket {
    pub fn connect(port: u16) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(Duration::from_millis(4))).unwrap();
        stream.set_write_timeout(Some(Duration::from_millis(4))).unwrap();
        Self { stream, buffer: vec![0; 256 << 10] }
    }

    pub fn end_with(&mut self, output: &[u8]) {
        self.stream.set_write_timeout(None).unwrap();
        self.stream.write_all(output).unwrap();
        self.stream.shutdown(Shutdown::Both).unwrap();
    }

    /// Writes once and reads once.
    pub fn exchange(&mut self, client: &mut Client) {
        let mut is_open = moved(self.stream.write(client.output()), |count| {
            client.handle_written(count);
            true
        });
        is_open &= moved(self.stream.read(&mut self.buffer), |count| {
            client.handle_input(&self.buffer[..count], Instant::now());
            count > 0
        });
        if !is_open {
            client.handle_disconnect(Instant::now());
        }
        client.handle_timeout(Instant::now());
    }
}

/// Whether the socket is still open.
fn moved(result: std::io::Result<usize>, then: impl FnOnce(usize) -> bool) -> bool {
    match result.map_err(|error| error.kind()) {
        Ok(count) => then(count),
        Err(kind) => {
            matches!(kind, ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
        }
    }
}
