//! The broker's thread. Each turn reads what has arrived, commits it with one sync, and writes.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, ErrorKind, Read, Write},
    mem,
    net::{Shutdown, SocketAddr},
    time::{Duration, Instant},
};

use mio::{
    Events, Interest, Poll, Token, Waker,
    net::{TcpListener, TcpStream},
};

use super::{clients::ClientId, hub::Hub};

const LISTENER: Token = Token(usize::MAX);
const STOP: Token = Token(usize::MAX - 1);
/// The tokens of closing sockets start here, and those of clients at 0.
const FIRST_CLOSING: usize = usize::MAX / 2;
/// How much one connection is read in a turn.
const READ_SIZE: usize = 512 << 10;
/// How often a turn fills and writes a connection's output. Deliveries must outrun what is read, or
/// messages would be paged while their consumers wait.
const WRITES_A_TURN: usize = 16;
/// How long a closing connection may take to read its last replies.
const LINGER: Duration = Duration::from_secs(5);
/// The least time between two checks of all TTLs, and between two tries to accept.
const PATROL: Duration = Duration::from_millis(100);

pub(super) struct Sockets {
    poll: Poll,
    listener: TcpListener,
    open: BTreeMap<ClientId, Socket>,
    closing: BTreeMap<usize, Closing>,
    closed: usize,
    /// Those that may have more to read.
    readable: BTreeSet<ClientId>,
    next_patrol: Option<Instant>,
    /// Shared, so that a connection keeps only the start of an unfinished frame.
    buffer: Vec<u8>,
}

struct Socket {
    stream: TcpStream,
    peer: SocketAddr,
    unread: Vec<u8>,
    /// Reading waits until the client has read its replies.
    paused: bool,
    /// The client has hung up, so even a short read leaves the end of the stream to be seen.
    ending: bool,
}

/// The last replies may say that a message was accepted. Closing a socket with unread input would
/// reset it, and could take them back.
struct Closing {
    stream: TcpStream,
    unwritten: Vec<u8>,
    deadline: Instant,
}

impl Sockets {
    pub(super) fn listen(address: SocketAddr) -> io::Result<(Self, SocketAddr, Waker)> {
        let (poll, mut listener) = (Poll::new()?, TcpListener::bind(address)?);
        poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
        let (address, stop) = (listener.local_addr()?, Waker::new(poll.registry(), STOP)?);
        let sockets = Self {
            poll,
            listener,
            open: BTreeMap::new(),
            closing: BTreeMap::new(),
            closed: 0,
            readable: BTreeSet::new(),
            next_patrol: None,
            buffer: vec![0; READ_SIZE],
        };
        Ok((sockets, address, stop))
    }

    pub(super) fn serve(mut self, mut hub: Hub) -> io::Result<()> {
        let (mut events, mut busy) = (Events::with_capacity(1024), false);
        loop {
            let now = Instant::now();
            let deadline = hub.post.poll_timeout(now).into_iter().chain(self.next_patrol).min();
            let deadline = if busy || !self.readable.is_empty() { Some(now) } else { deadline };
            match self
                .poll
                .poll(&mut events, deadline.map(|deadline| deadline.saturating_duration_since(now)))
            {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                other => other?,
            }

            let now = Instant::now();
            for event in &events {
                match event.token() {
                    STOP => return self.stop(hub),
                    LISTENER => self.accept(&mut hub, now),
                    Token(token @ FIRST_CLOSING..) => self.linger(token),
                    Token(id) => {
                        let Some(socket) = self.open.get_mut(&id) else { continue };
                        socket.ending |= event.is_read_closed() || event.is_error();
                        if event.is_readable() || socket.ending {
                            self.readable.insert(id);
                        }
                        hub.clients.touch(id);
                    }
                }
            }
            if self.next_patrol.take_if(|due| *due <= now).is_some() {
                self.patrol(&mut hub, now);
            }
            for id in mem::take(&mut self.readable) {
                self.read(id, &mut hub, now);
            }
            busy = (0..WRITES_A_TURN).all(|_| self.deliver(&mut hub, now));
        }
    }

    /// Says whether there is more to write at once.
    fn deliver(&mut self, hub: &mut Hub, now: Instant) -> bool {
        for id in hub.settle(now) {
            self.write(id, hub, now);
        }
        !hub.clients.touched().is_empty() || hub.post.has_deliveries()
    }

    fn patrol_by(&mut self, time: Option<Instant>) {
        self.next_patrol = self.next_patrol.into_iter().chain(time).min();
    }

    fn patrol(&mut self, hub: &mut Hub, now: Instant) {
        self.accept(hub, now);
        self.closing.retain(|_, closing| closing.deadline > now);
        let mut next = self.closing.values().map(|closing| closing.deadline).min();
        for id in hub.clients.ids() {
            let client = hub.clients.get(id);
            // What has arrived during a long turn is a sign of life too.
            let alive = if self.readable.contains(&id) && client.connection.wants_input() {
                Ok(())
            } else {
                client.connection.handle_timeout(now)
            };
            match client.check(alive) {
                Some(()) => next = next.into_iter().chain(client.connection.poll_timeout()).min(),
                None => _ = hub.clients.touch(id),
            }
        }
        self.patrol_by(next.map(|next| next.max(now + PATROL)));
    }

    fn accept(&mut self, hub: &mut Hub, now: Instant) {
        loop {
            let (mut stream, peer) = match self.listener.accept() {
                Ok(accepted) => accepted,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                // Most likely out of file descriptors, which is no reason to stop.
                Err(error) => {
                    log::error!("cannot accept a connection: {error}");
                    return self.patrol_by(Some(now + 10 * PATROL));
                }
            };
            let id = hub.connect(now);
            let registered = self.poll.registry().register(
                &mut stream,
                Token(id),
                Interest::READABLE | Interest::WRITABLE,
            );
            let client = hub.clients.touch(id);
            client.check(registered.and_then(|()| stream.set_nodelay(true)));
            self.patrol_by(client.connection.poll_timeout());
            self.open.insert(
                id,
                Socket { stream, peer, unread: Vec::new(), paused: false, ending: false },
            );
        }
    }

    fn read(&mut self, id: ClientId, hub: &mut Hub, now: Instant) {
        let Some(socket) = self.open.get_mut(&id) else { return };
        let client = hub.clients.get(id);
        socket.paused = !client.connection.wants_input() && !socket.ending;
        if socket.paused {
            return;
        }
        // A short remainder goes in front of the new bytes, and a long one has them appended.
        let kept = if socket.unread.len() <= READ_SIZE / 2 { socket.unread.len() } else { 0 };
        self.buffer[..kept].copy_from_slice(&socket.unread[..kept]);
        let end = match socket.stream.read(&mut self.buffer[kept..]) {
            Ok(0) => return self.close(id, hub, now),
            Ok(count) => kept + count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return,
            Err(error) if error.kind() == ErrorKind::Interrupted => {
                self.readable.insert(id);
                return;
            }
            Err(error) => {
                log::debug!("{}: {error}", socket.peer);
                return self.close(id, hub, now);
            }
        };
        // On Unix a short read has emptied the socket, and more bytes bring another event.
        if end == READ_SIZE || socket.ending || !cfg!(unix) {
            self.readable.insert(id);
        }
        let appended = kept < socket.unread.len();
        if appended {
            socket.unread.extend_from_slice(&self.buffer[..end]);
        }
        let mut input = if appended { &socket.unread[..] } else { &self.buffer[..end] };
        hub.receive(id, &mut input, now);
        if !appended || input.len() < socket.unread.len() {
            socket.unread = input.to_vec();
        }
        self.patrol_by(hub.clients.get(id).connection.poll_timeout());
    }

    fn write(&mut self, id: ClientId, hub: &mut Hub, now: Instant) {
        let Some(socket) = self.open.get_mut(&id) else { return };
        let client = hub.clients.get(id);
        if let Some(failure) = &client.failure {
            log::warn!("{}: {failure}", socket.peer);
            return self.close(id, hub, now);
        }
        match write_some(&mut socket.stream, client.connection.unwritten()) {
            Ok(count) => client.connection.handle_written(count, now),
            // What the client sent before it left is still to be read.
            Err(_) => {
                client.connection.handle_written(usize::MAX, now);
                socket.ending = true;
                self.readable.insert(id);
                return;
            }
        }
        if socket.paused && client.connection.wants_input() {
            self.readable.insert(id);
        }
        hub.wake_consumers(id);
    }

    fn close(&mut self, id: ClientId, hub: &mut Hub, now: Instant) {
        let Some(Socket { mut stream, .. }) = self.open.remove(&id) else { return };
        let (unwritten, token) = (hub.disconnect(id), FIRST_CLOSING + self.closed);
        self.readable.remove(&id);
        self.closed = (self.closed + 1) % (FIRST_CLOSING / 2);
        if self
            .poll
            .registry()
            .reregister(&mut stream, Token(token), Interest::READABLE | Interest::WRITABLE)
            .is_ok()
        {
            self.closing.insert(token, Closing { stream, unwritten, deadline: now + LINGER });
            self.patrol_by(Some(now + LINGER));
            self.linger(token);
        }
    }

    fn linger(&mut self, token: usize) {
        let Some(Closing { stream, unwritten, .. }) = self.closing.get_mut(&token) else { return };
        let mut step = || {
            unwritten.drain(..write_some(stream, unwritten)?);
            if !unwritten.is_empty() {
                return Err(ErrorKind::WouldBlock.into());
            }
            stream.shutdown(Shutdown::Write)?;
            // A client that keeps sending doesn't hold the others up.
            let mut rest = (&*stream).take(8 * READ_SIZE as u64);
            io::copy(&mut rest, &mut io::sink())?;
            if rest.limit() > 0 { Ok(()) } else { Err(io::Error::from(ErrorKind::WouldBlock)) }
        };
        if !step().is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            self.closing.remove(&token);
        }
    }

    fn stop(mut self, mut hub: Hub) -> io::Result<()> {
        let now = Instant::now();
        // Acknowledgements that have arrived still count.
        hub.clients.ids().into_iter().for_each(|id| self.read(id, &mut hub, now));
        hub.post.settle(&mut hub.clients);
        for id in hub.clients.ids() {
            let client = hub.clients.get(id);
            let announced = client.connection.announce_shutdown();
            client.check(announced);
            self.close(id, &mut hub, now);
        }
        hub.post.depot.commit()
    }
}

/// Writes until the socket is full.
fn write_some(stream: &mut TcpStream, bytes: &[u8]) -> io::Result<usize> {
    let mut written = 0;
    while written < bytes.len() {
        match stream.write(&bytes[written..]) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(count) => written += count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(written)
}
