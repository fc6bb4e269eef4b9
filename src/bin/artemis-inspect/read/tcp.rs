//! Sorts segments into connections, and bounds the memory that they take together.

use std::{collections::BTreeSet, io};

use artemis_core_codec::PREAMBLE;
use hashlink::LinkedHashMap;

use super::{
    Connection, Endpoints, Observer, Settings, Side, Time, conversation::Conversation, flow::Flow,
    link::Segment,
};

const MAX_CONNECTIONS: usize = 10_000;
/// For unfinished frames and segments out of order, over all connections.
const MAX_BUFFERED: usize = 16 << 20;
const MAX_OTHER_PORTS: usize = 16;

/// The captures could be read, but hold nothing for these ports.
#[derive(Debug, thiserror::Error)]
#[error("the capture has no TCP data on port {ports}")]
pub struct NoTraffic {
    ports: String,
    /// Where core connections were opened instead, as `--port` takes them.
    pub other_ports: Option<String>,
}

pub struct Connections<'a> {
    settings: &'a Settings,
    /// In the order to forget them: those closed, then those silent for longest.
    flows: LinkedHashMap<Endpoints, Box<Flow>>,
    opened: u64,
    buffered: usize,
    /// The time of the latest packet.
    now: Option<Time>,
    /// How much longer a live capture is known to have run, without a packet.
    silence: Time,
    has_traffic: bool,
    other_ports: BTreeSet<u16>,
}

impl<'a> Connections<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self {
            settings,
            flows: LinkedHashMap::new(),
            opened: 0,
            buffered: 0,
            now: None,
            silence: 0,
            has_traffic: false,
            other_ports: BTreeSet::new(),
        }
    }

    /// Connections carry on into the next file, as tcpdump -C writes them, unless time goes back.
    pub fn start_file(
        &mut self,
        time: Option<Time>,
        observer: &mut impl Observer,
    ) -> io::Result<()> {
        // Packets of different queues or interfaces are written slightly out of order.
        const JITTER: Time = 10_000;
        if time.zip(self.now).is_some_and(|(time, now)| time < now.saturating_sub(JITTER)) {
            self.end_all(observer)?;
            self.now = None;
        }
        Ok(())
    }

    /// Any packet shows that the capture was still running.
    pub fn advance_clock(&mut self, time: Option<Time>) {
        self.now = self.now.max(time);
        self.silence = 0;
    }

    /// In a live capture, no packet has followed the latest for `silence`.
    pub fn tick(&mut self, silence: Time, observer: &mut impl Observer) -> io::Result<()> {
        self.silence = silence;
        let Some(now) = self.clock() else { return Ok(()) };
        for flow in self.flows.values_mut() {
            self.buffered -= flow.buffered();
            flow.tick(now, observer)?;
            self.buffered += flow.buffered();
        }
        Ok(())
    }

    fn clock(&self) -> Option<Time> {
        self.now.map(|now| now.saturating_add(self.silence))
    }

    pub fn wants(&self, segment: &Segment<'_>) -> bool {
        [segment.source, segment.destination].iter().any(|end| self.is_broker(end.port()))
    }

    /// Of a segment that is not wanted, notes only whether it opens a core connection.
    pub fn pass_over(&mut self, segment: &Segment<'_>) {
        if segment.payload.starts_with(PREAMBLE) && self.other_ports.len() < MAX_OTHER_PORTS {
            self.other_ports.insert(segment.destination.port());
        }
    }

    fn is_broker(&self, port: u16) -> bool {
        self.settings.ports.contains(&port)
    }

    fn locate(&self, segment: &Segment<'_>) -> (Endpoints, Side) {
        let outward = Endpoints { client: segment.source, broker: segment.destination };
        let inward = Endpoints { client: segment.destination, broker: segment.source };
        // 61616 is among the ports that macOS and Windows give to clients.
        let is_inward = !self.is_broker(segment.destination.port())
            || self.is_broker(segment.source.port()) && self.flows.contains_key(&inward);
        if is_inward { (inward, Side::Broker) } else { (outward, Side::Client) }
    }

    pub fn add(
        &mut self,
        segment: &Segment<'_>,
        time: Option<Time>,
        observer: &mut impl Observer,
    ) -> io::Result<()> {
        self.has_traffic |= !segment.payload.is_empty() || segment.missing > 0;
        let (endpoints, side) = self.locate(segment);
        let flow = match self.flows.to_back(&endpoints) {
            Some(flow) if flow.owns(side, segment) => flow,
            _ => self.open(endpoints, time, observer)?,
        };
        let before = flow.buffered();
        flow.add(side, segment, time, observer)?;
        let (after, is_closed) = (flow.buffered(), flow.is_closed());
        self.buffered = self.buffered + after - before;
        if is_closed {
            // It stays, so that a late retransmission is not taken for a new connection.
            self.flows.to_front(&endpoints);
        }
        if self.buffered > MAX_BUFFERED {
            self.shed(observer)?;
        }
        Ok(())
    }

    #[cold]
    fn open(
        &mut self,
        endpoints: Endpoints,
        time: Option<Time>,
        observer: &mut impl Observer,
    ) -> io::Result<&mut Box<Flow>> {
        if let Some(earlier) = self.flows.remove(&endpoints) {
            self.end(earlier, observer)?;
        } else if self.flows.len() == MAX_CONNECTIONS
            && let Some((_, oldest)) = self.flows.pop_front()
        {
            if !oldest.is_closed() {
                let number = oldest.number();
                let why = format!(
                    "over {MAX_CONNECTIONS} connections are open; the rest of connection {number}, \
                     the longest silent, will count as a new one"
                );
                observer.trouble(None, &why)?;
            }
            self.end(oldest, observer)?;
        }
        self.opened += 1;
        let connection = Connection {
            number: self.opened,
            endpoints: Some(endpoints),
            first_time: time,
            ..Connection::default()
        };
        let flow = Flow::new(Conversation::new(connection, self.settings.version));
        Ok(self.flows.entry(endpoints).or_insert(Box::new(flow)))
    }

    /// Frees a good part at once, so that the walk is rare.
    #[cold]
    fn shed(&mut self, observer: &mut impl Observer) -> io::Result<()> {
        for flow in self.flows.values_mut() {
            if self.buffered <= MAX_BUFFERED / 4 * 3 {
                break;
            }
            self.buffered -= flow.buffered();
            flow.shed(observer)?;
            self.buffered += flow.buffered();
        }
        Ok(())
    }

    fn end(&mut self, flow: Box<Flow>, observer: &mut impl Observer) -> io::Result<()> {
        self.buffered -= flow.buffered();
        flow.end(self.clock(), observer)
    }

    pub fn end_all(&mut self, observer: &mut impl Observer) -> io::Result<()> {
        let mut flows: Vec<_> = self.flows.drain().map(|(_, flow)| flow).collect();
        flows.sort_by_key(|flow| flow.number());
        flows.into_iter().try_for_each(|flow| self.end(flow, observer))
    }

    pub fn expect_traffic(&self) -> Result<(), NoTraffic> {
        if self.has_traffic {
            return Ok(());
        }
        let ports: Vec<_> = self.settings.ports.iter().map(u16::to_string).collect();
        let others: Vec<_> = self.other_ports.iter().map(u16::to_string).collect();
        let other_ports = (!others.is_empty()).then(|| others.join(","));
        Err(NoTraffic { ports: ports.join(" or "), other_ports })
    }
}
