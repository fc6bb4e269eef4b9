//! Whatever a broker sends and an application does, the client doesn't panic, writes only whole
//! packets, and gives each send and call exactly one outcome.

#![no_main]

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use arbitrary::Arbitrary;
use artemis_core_codec::{
    ChannelId, Encode, Framer, Packet, SimpleString, Version,
    channel::client::*,
    credit::{CreditSettings, Mode, Window},
    large::Splitter,
    message::MessageBuilder,
    packet::*,
    types::{ConsumerId, CorrelationId, ExceptionCode, Handshake, MessageId},
};
use libfuzzer_sys::fuzz_target;

/// A `u8` picks a session, producer, consumer or address among those that there are.
#[derive(Arbitrary, Debug)]
enum Step<'a> {
    OpenSession {
        confirmation_window: Option<u8>,
        credit_window: u8,
        overdraft: bool,
        transacted: bool,
    },
    CloseSession(u8),
    CreateProducer {
        session: u8,
        address: Option<u8>,
        mode: u8,
        timeout: Option<u8>,
    },
    Send {
        producer: u8,
        address: Option<u8>,
        size: u8,
    },
    Upload {
        producer: u8,
        address: Option<u8>,
    },
    Chunk {
        producer: u8,
        size: u8,
        last: bool,
    },
    Cancel(u8),
    CloseProducer(u8),
    Commit(u8),
    CreateConsumer {
        session: u8,
        window: u8,
    },
    Pause(u8, bool),
    Acknowledge(u8),
    CloseConsumer(u8),
    Wait(u16),
    Cut {
        reconnect: bool,
    },
    /// The right answer to the latest request on the control channel, which chance rarely finds.
    Admit,
    Broker(u8, Reply),
    Frame {
        packet_type: u8,
        channel: u8,
        payload: &'a [u8],
    },
    Bytes(&'a [u8]),
}

#[derive(Arbitrary, Debug)]
enum Reply {
    Done(Option<u8>),
    Refused(Option<u8>, bool),
    Grant(u8, u16),
    Full(u8),
    Confirmed(i8),
    Queue,
    Fence,
    Deliver(u8),
}

struct World {
    client: Client,
    now: Instant,
    broker: Version,
    admission: Option<Packet>,
    sessions: Vec<Session>,
    producers: Vec<(Producer, SendMode)>,
    consumers: Vec<Consumer>,
    /// Whether each request that has had no outcome must get one.
    open: HashMap<RequestId, bool>,
    failed: bool,
}

fn pick<T: Copy>(items: &[T], index: u8) -> Result<T, Error> {
    items.get(usize::from(index) % items.len().max(1)).copied().ok_or(Error::NotReady)
}

fn name(index: u8) -> &'static str {
    ["a", "b", "c"][usize::from(index % 3)]
}

fn builder(address: Option<u8>) -> MessageBuilder {
    let mut builder = MessageBuilder::new();
    address.map(|address| builder.address(name(address)));
    builder
}

impl World {
    fn feed(&mut self, channel: ChannelId, packet: impl Encode) {
        let mut bytes = Vec::new();
        if packet.encode(channel, self.broker, &mut bytes).is_ok() {
            self.client.handle_input(&bytes, self.now);
        }
    }

    fn take(&mut self, step: Step) -> Result<(), Error> {
        let (client, now) = (&mut self.client, self.now);
        let (session, producer) = (|it| pick(&self.sessions, it), |it| pick(&self.producers, it));
        let consumer = |it| pick(&self.consumers, it);
        let mut opened = |id, due| assert_eq!(self.open.insert(id, due), None);
        match step {
            Step::OpenSession { confirmation_window, credit_window, overdraft, transacted } => {
                let credits = CreditSettings::new()
                    .with_window(Window::new(credit_window.into()).unwrap_or(Window::OFF))
                    .with_mode(if overdraft { Mode::Overdraft } else { Mode::Waiting })
                    .with_max_idle(1);
                let settings = SessionSettings::new()
                    .with_credits(credits)
                    .with_confirmation_window(confirmation_window.map(u32::from))
                    .with_resend_cache_limit(2000)
                    .with_transactions(if transacted {
                        Transactions::Local
                    } else {
                        Transactions::None
                    });
                self.sessions.push(client.open_session(settings, now)?);
            }
            Step::CloseSession(index) => client.close_session(session(index)?, now)?,
            Step::CreateProducer { session: index, address, mode, timeout } => {
                let mode =
                    pick(&[SendMode::Pipeline, SendMode::Wait, SendMode::FireAndForget], mode)?;
                let settings = ProducerSettings::new()
                    .with_address(address.map(|it| name(it).into()))
                    .with_credit_timeout(timeout.map(|it| Duration::from_millis(it.into())));
                let created = client.create_producer(session(index)?, settings.with_mode(mode))?;
                self.producers.push((created, mode));
            }
            Step::Send { producer: index, address, size } => {
                let (producer, mode) = producer(index)?;
                let id =
                    client.send(producer, &builder(address).bytes(&vec![0; size.into()]), now)?;
                opened(id, mode != SendMode::FireAndForget);
            }
            Step::Upload { producer: index, address } => {
                opened(
                    client.start_upload(
                        producer(index)?.0,
                        &builder(address).bytes(&[]).headers,
                        now,
                    )?,
                    true,
                );
            }
            Step::Chunk { producer: index, size, last } => {
                if let Some(chunk) =
                    Splitter::default().next_chunk(&mut &[0; 255][..size.into()], last)
                {
                    client.send_chunk(producer(index)?.0, chunk, now)?;
                }
            }
            Step::Cancel(index) => client.cancel(producer(index)?.0, now)?,
            Step::CloseProducer(index) => client.close_producer(producer(index)?.0, now)?,
            Step::Commit(index) => opened(client.call(session(index)?, Commit::new(), now)?, true),
            Step::CreateConsumer { session: index, window } => {
                let settings = ConsumerSettings::new().with_window(window.into());
                self.consumers.push(client.create_consumer(
                    session(index)?,
                    "q".into(),
                    settings,
                    now,
                )?);
            }
            Step::Pause(index, paused) => client.set_paused(consumer(index)?, paused)?,
            Step::Acknowledge(index) => {
                opened(client.acknowledge(consumer(index)?, MessageId(1), now)?, true)
            }
            Step::CloseConsumer(index) => client.close_consumer(consumer(index)?, now)?,
            Step::Wait(millis) => {
                self.now += Duration::from_millis(millis.into());
                client.handle_timeout(self.now);
                assert!(
                    client.poll_timeout().is_none_or(|next| next > self.now),
                    "a driver would spin"
                );
            }
            Step::Cut { reconnect } => {
                client.handle_disconnect(now);
                if reconnect {
                    client.reconnect(now)?;
                }
            }
            Step::Admit => {
                let reply = self.admission.take().ok_or(Error::NotReady)?;
                self.feed(ChannelId::CONTROL, reply);
            }
            Step::Broker(channel, reply) => {
                self.feed(ChannelId(10 + i64::from(channel % 2)), reply.packet())
            }
            Step::Frame { packet_type, channel, payload } => {
                let length = (9 + payload.len() as u32).to_be_bytes();
                let channel = pick(&[0_i64, 1, 10, 11], channel)?.to_be_bytes();
                client
                    .handle_input(&[&length[..], &[packet_type], &channel, payload].concat(), now);
            }
            Step::Bytes(bytes) => client.handle_input(bytes, now),
        }
        Ok(())
    }

    fn check(&mut self) {
        let (mut framer, mut output) = (Framer::new(), self.client.output());
        while let Some(frame) = framer.split(&mut output).unwrap() {
            let modern = self.broker > Version::LATEST;
            let handshake = if modern { Handshake::new(self.broker) } else { Handshake::default() };
            self.admission = Some(match frame.decode(self.client.version()).unwrap() {
                Packet::Connect(_) => ConnectResponse::new(true).with_handshake(handshake).into(),
                Packet::CreateSession(_) => CreateSessionResponse::new(self.broker).into(),
                Packet::Reattach(it) => {
                    ReattachResponse::new(it.last_confirmed_command_id, true).into()
                }
                _ => continue,
            });
        }
        assert!(output.is_empty());
        self.client.handle_written(usize::MAX);

        while let Some(event) = self.client.poll_event() {
            assert!(!self.failed, "{event:?} came after the failure");
            match event {
                Event::Settled { id, .. } | Event::Replied { id, .. } => {
                    assert!(self.open.remove(&id).is_some())
                }
                Event::Failed(_) => self.failed = true,
                _ => {}
            }
        }
    }
}

impl Reply {
    fn packet(self) -> Packet {
        let correlation = |id: Option<u8>| id.map(|id| CorrelationId((id % 8).into()));
        let address = |index| SimpleString::from(name(index));
        match self {
            Self::Done(id) => NullResponse::new().with_correlation_id(correlation(id)).into(),
            Self::Refused(id, taken) => {
                let code = if taken {
                    ExceptionCode::DUPLICATE_METADATA
                } else {
                    ExceptionCode::ADDRESS_FULL
                };
                Exception::new(code).with_correlation_id(correlation(id)).into()
            }
            Self::Grant(index, credits) => CreditGrant::new(credits.into(), address(index)).into(),
            Self::Full(index) => CreditRefusal::new(100, address(index)).into(),
            Self::Confirmed(number) => PacketsConfirmed::new(number.into()).into(),
            Self::Queue => QueueQueryResponse::new(true).into(),
            Self::Fence => XaGetTimeoutResponse::new(1).into(),
            Self::Deliver(consumer) => {
                Deliver::new(builder(None).bytes(&[]).detach(), ConsumerId((consumer % 2).into()))
                    .into()
            }
        }
    }
}

fuzz_target!(|input: (u8, Step, Vec<Step>)| {
    let (version, first, steps) = input;
    let now = Instant::now();
    let mut world = World {
        client: Client::new(ClientSettings::new(), now),
        now,
        broker: Version(pick(&[137, 130, 136, 128], version).unwrap()),
        admission: None,
        sessions: Vec::new(),
        producers: Vec::new(),
        consumers: Vec::new(),
        open: HashMap::new(),
        failed: false,
    };
    for step in [first, Step::Admit, Step::Admit].into_iter().chain(steps) {
        // A step that the client refuses must leave it as sound as any other.
        let _ = world.take(step);
        world.check();
    }
    world.client.abandon();
    world.check();
    assert!(
        world.failed && !world.open.values().any(|&due| due),
        "no outcome for {:?}",
        world.open
    );
});
