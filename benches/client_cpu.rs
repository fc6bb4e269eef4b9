//! The crate's side of `benches/client-cpu`, and the twin of `bench.ClientCpu`.
//!
//! Takes a loopback port, `settled`, `eager` (settled, without the pause before each read) or
//! `unsettled`, and the seconds to warm up. Prints the CPU nanoseconds per message and the messages
//! per second, each the median of five rounds.

use std::{
    env,
    error::Error,
    fs,
    hint::black_box,
    io::{Read, Write},
    net::TcpStream,
    thread,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use artemis_core_codec::{
    Packet,
    channel::client::{
        Client, ClientSettings, Event, Producer, ProducerSettings, Readiness, SendMode, Session,
        SessionSettings,
    },
    message::MessageBuilder,
    packet::{CreateQueueV2, DeleteQueue, QueueQuery},
    types::RoutingType,
};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const QUEUE: &str = "bench";
const ROUND: Duration = Duration::from_secs(1);
/// The broker writes each reply on its own. Letting them gather saves waking up for every one.
const GATHER: Duration = Duration::from_micros(150);

struct Bench {
    client: Client,
    session: Session,
    socket: TcpStream,
    buffer: Vec<u8>,
    unsettled: u64,
    gathers: bool,
}

fn main() -> Result {
    let [_, port, mode, warm_up, ..] = &Vec::from_iter(env::args())[..] else {
        return Err("start this with benches/client-cpu".into());
    };
    let gathers = mode == "settled";
    let mode = if mode == "unsettled" { SendMode::FireAndForget } else { SendMode::Pipeline };
    let socket = TcpStream::connect(("127.0.0.1", port.parse()?))?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(Duration::from_secs(30)))?;
    let mut client = Client::new(ClientSettings::new(), Instant::now());
    let session = client.open_session(SessionSettings::new(), Instant::now())?;
    let mut bench =
        Bench { client, session, socket, buffer: vec![0; 64 << 10], unsettled: 0, gathers };
    while !bench.exchange()? {}

    // A ring queue takes every message and stays small, with no consumer to compete for the cores.
    let create = CreateQueueV2::new(QUEUE.into(), QUEUE.into()).with_ring_size(Some(1000));
    bench.call(create.with_routing_type(Some(RoutingType::Anycast)))?;
    let settings = ProducerSettings::new().with_address(Some(QUEUE.into())).with_mode(mode);
    let producer = bench.client.create_producer(session, settings)?;

    bench.send_for(producer, mode, Duration::from_secs(warm_up.parse()?))?;
    let (mut cpu, mut rate) = ([0.0; 5], [0.0; 5]);
    for (cpu, rate) in cpu.iter_mut().zip(&mut rate) {
        let (start, cpu_before) = (Instant::now(), cpu_nanos()?);
        let sent = bench.send_for(producer, mode, ROUND)?;
        *cpu = (cpu_nanos()? - cpu_before) / sent as f64;
        *rate = sent as f64 / start.elapsed().as_secs_f64();
        assert_eq!(bench.unsettled, 0);
    }
    bench.call(DeleteQueue::new(QUEUE.into()))?;
    println!("{:.0}\t{:.0}", median(cpu), median(rate));
    Ok(())
}

impl Bench {
    /// Returns how many it sent, once the broker has handled them all.
    fn send_for(&mut self, producer: Producer, mode: SendMode, time: Duration) -> Result<u64> {
        let (mut builder, body) = (MessageBuilder::new(), [7; 1024]);
        let (end, mut sent) = (Instant::now() + time, 0);
        loop {
            while self.client.readiness(producer)? != Readiness::Ready {
                self.exchange()?;
            }
            let now = Instant::now();
            if now >= end {
                return self.call(QueueQuery::new(QUEUE.into())).map(|()| sent);
            }
            let millis = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as i64;
            let message = builder.durable(false).timestamp(millis).bytes(black_box(&body));
            self.client.send(producer, &message, now)?;
            sent += 1;
            self.unsettled += u64::from(mode == SendMode::Pipeline);
        }
    }

    fn call(&mut self, request: impl Into<Packet>) -> Result {
        self.client.call(self.session, request, Instant::now())?;
        while !self.exchange()? {}
        Ok(())
    }

    /// Writes all the output and reads once. True if the session opened or a call was answered.
    fn exchange(&mut self) -> Result<bool> {
        self.socket.write_all(self.client.output())?;
        self.client.handle_written(self.client.output().len());
        if self.gathers && self.unsettled > 1 {
            thread::sleep(GATHER);
        }
        let count = self.socket.read(&mut self.buffer)?;
        let now = Instant::now();
        match count {
            0 => self.client.handle_disconnect(now),
            _ => self.client.handle_input(&self.buffer[..count], now),
        }
        self.client.handle_timeout(now);

        let mut answered = false;
        while let Some(event) = self.client.poll_event() {
            match event {
                Event::Settled { result, .. } => self.unsettled -= result.map(|()| 1)?,
                Event::Replied { result, .. } => answered = result.map(|_| true)?,
                Event::SessionOpened(_) => answered = true,
                Event::SessionClosed { result, .. } => result?,
                _ => {}
            }
        }
        Ok(answered)
    }
}

/// User and system time of the only thread, from Linux's scheduler.
fn cpu_nanos() -> Result<f64> {
    let line = fs::read_to_string("/proc/self/schedstat")
        .map_err(|error| format!("this needs Linux's /proc/self/schedstat: {error}"))?;
    Ok(line.split(' ').next().unwrap_or_default().parse()?)
}

fn median(mut values: [f64; 5]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[2]
}
