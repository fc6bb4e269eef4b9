//! A bad network between a client and a broker, both on loopback.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use crate::Dice;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    ToBroker,
    ToClient,
}

/// What goes wrong in one direction of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Both ends see the connection close.
    Cut,
    /// The client sees it close at once. The broker gets the bytes in hand after this long, and
    /// then sees it close.
    Linger(Duration),
    /// The receiver sees the end of the stream, while the other direction goes on.
    HalfClose,
    /// Nothing more arrives, and nobody is told.
    Silence,
    /// Nothing arrives for this long, and then all goes on.
    Stall(Duration),
}

/// A fault that strikes once so many more bytes have passed in its direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trap {
    pub direction: Direction,
    pub after: usize,
    pub fault: Fault,
}

type Planner = Box<dyn FnMut() -> Vec<Trap> + Send>;

#[derive(Default)]
struct State {
    target: u16,
    planner: Option<Planner>,
    bytes_per_second: Option<usize>,
    connections: Vec<Weak<Connection>>,
    accepted: usize,
    cuts: usize,
    closed: bool,
}

struct Connection {
    client: TcpStream,
    broker: TcpStream,
    traps: Mutex<Vec<Trap>>,
}

/// Passes connections on to a port. Dropping it cuts them all.
pub struct Relay {
    port: u16,
    state: Arc<Mutex<State>>,
}

impl Relay {
    pub fn start(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State { target, ..State::default() }));
        let relay = Self { port: listener.local_addr().unwrap().port(), state: state.clone() };
        thread::spawn(move || {
            let clients = listener.incoming().map_while(Result::ok);
            clients.take_while(|_| !state.lock().unwrap().closed).for_each(|it| accept(&state, it));
        });
        relay
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Later connections go to this port.
    pub fn retarget(&self, target: u16) {
        self.state.lock().unwrap().target = target;
    }

    /// Limits each direction of each connection.
    pub fn throttle(&self, bytes_per_second: Option<usize>) {
        self.state.lock().unwrap().bytes_per_second = bytes_per_second;
    }

    /// Cuts the open connections now.
    pub fn cut(&self) {
        self.each_connection(Connection::cut);
    }

    /// Sets a trap on the open connections.
    pub fn arm(&self, trap: Trap) {
        self.each_connection(|connection| connection.traps.lock().unwrap().push(trap));
    }

    /// Gives each new connection the traps that `planner` returns.
    pub fn plan(&self, planner: impl FnMut() -> Vec<Trap> + Send + 'static) {
        self.state.lock().unwrap().planner = Some(Box::new(planner));
    }

    /// Ends each new connection within `reach` bytes, in any way and at any byte, the handshake's
    /// too. One in 200 falls silent, which only the client's timeouts end.
    pub fn wreak_havoc(&self, seed: u64, reach: usize) {
        let mut dice = Dice::new(seed);
        self.plan(move || {
            let pause = Duration::from_millis(dice.below(30) as u64);
            let fault = match dice.below(200) {
                0 => Fault::Silence,
                1..30 => Fault::HalfClose,
                30..70 => Fault::Linger(pause),
                _ => Fault::Cut,
            };
            let reach = reach / dice.pick(&[1, 4, 4, 8, 8, 16, 32, 256]);
            let mut trap = |direction, fault| Trap { direction, after: dice.below(reach), fault };
            let mut traps =
                vec![trap(Direction::ToBroker, fault), trap(Direction::ToClient, fault)];
            let stall = trap(Direction::ToClient, Fault::Stall(pause));
            let direction = dice.pick(&[Direction::ToBroker, Direction::ToClient]);
            traps.extend(dice.one_in(5).then_some(Trap { direction, ..stall }));
            traps
        });
    }

    /// Removes all traps, and plans no more.
    pub fn calm(&self) {
        self.state.lock().unwrap().planner = None;
        self.each_connection(|connection| connection.traps.lock().unwrap().clear());
    }

    /// How many connections have reached the target.
    pub fn connections(&self) -> usize {
        self.state.lock().unwrap().accepted
    }

    /// How many connections a trap has ended.
    pub fn cuts(&self) -> usize {
        self.state.lock().unwrap().cuts
    }

    fn each_connection(&self, action: impl Fn(&Connection)) {
        let state = self.state.lock().unwrap();
        state.connections.iter().filter_map(Weak::upgrade).for_each(|it| action(&it));
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.state.lock().unwrap().closed = true;
        self.cut();
        // Wakes the listener.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn accept(shared: &Arc<Mutex<State>>, client: TcpStream) {
    let mut state = shared.lock().unwrap();
    let Ok(broker) = TcpStream::connect(("127.0.0.1", state.target)) else { return };
    let _ = (client.set_nodelay(true), broker.set_nodelay(true));
    let traps = state.planner.as_mut().map(|planner| planner()).unwrap_or_default();
    let connection = Arc::new(Connection { client, broker, traps: Mutex::new(traps) });
    state.connections.retain(|it| it.strong_count() > 0);
    state.connections.push(Arc::downgrade(&connection));
    state.accepted += 1;
    for direction in [Direction::ToBroker, Direction::ToClient] {
        let (connection, shared) = (connection.clone(), shared.clone());
        thread::spawn(move || connection.pump(direction, &shared));
    }
}

/// A socket that fails here has been closed already, so errors are ignored.
impl Connection {
    fn cut(&self) {
        let _ = (self.client.shutdown(Shutdown::Both), self.broker.shutdown(Shutdown::Both));
    }

    fn pump(&self, direction: Direction, state: &Mutex<State>) {
        let (mut from, mut to) = match direction {
            Direction::ToBroker => (&self.client, &self.broker),
            Direction::ToClient => (&self.broker, &self.client),
        };
        let mut buffer = vec![0; 64 << 10];
        loop {
            let rate = state.lock().unwrap().bytes_per_second;
            let most = rate.map_or(buffer.len(), |rate| (rate / 50).clamp(1, buffer.len()));
            let Ok(count @ 1..) = from.read(&mut buffer[..most]) else { break };
            rate.inspect(|&rate| thread::sleep(Duration::from_secs(count as u64) / rate as u32));
            let (passed, fault) = self.spring(direction, count);
            let (before, after) = buffer[..count].split_at(passed);
            if to.write_all(before).is_err() {
                break;
            }
            match fault {
                None => continue,
                Some(Fault::Stall(pause)) => {
                    thread::sleep(pause);
                    let _ = to.write_all(after);
                    continue;
                }
                Some(_) => state.lock().unwrap().cuts += 1,
            }
            match fault {
                Some(Fault::Linger(pause)) => {
                    // Reading stays open, or the other direction would end the connection now.
                    let _ = self.client.shutdown(Shutdown::Write);
                    let _held = self.traps.lock().unwrap();
                    thread::sleep(pause);
                    let _ = to.write_all(after);
                    break;
                }
                Some(Fault::HalfClose) => drop(to.shutdown(Shutdown::Write)),
                Some(Fault::Silence) => {}
                _ => break,
            }
            let _ = std::io::copy(&mut from, &mut std::io::sink());
            break;
        }
        // Waits for the other direction, if that lingers.
        let _held = self.traps.lock().unwrap();
        self.cut();
    }

    /// How many of `count` bytes pass before a trap is sprung, and its fault.
    fn spring(&self, direction: Direction, count: usize) -> (usize, Option<Fault>) {
        let mut traps = self.traps.lock().unwrap();
        let own = traps.iter().copied().filter(|trap| trap.direction == direction);
        let sprung = own.filter(|trap| trap.after < count).min_by_key(|trap| trap.after);
        traps.retain(|&trap| match sprung {
            Some(sprung) => matches!(sprung.fault, Fault::Stall(_)) && trap != sprung,
            None => true,
        });
        for trap in traps.iter_mut().filter(|trap| trap.direction == direction) {
            trap.after = trap.after.saturating_sub(count);
        }
        sprung.map_or((count, None), |trap| (trap.after, Some(trap.fault)))
    }
}
