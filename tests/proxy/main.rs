//! The proxy's rules, between a scripted client and a scripted broker.

#[cfg(feature = "proptest")]
mod any_packets;
mod connection;
mod consumers;
mod names;
mod producers;

use artemis_core_codec::message::{Message, MessageBuilder};
use artemis_core_codec::packet::{CreateSessionResponse, CreateSessionV2};
use artemis_core_codec::proxy::{Outbox, Proxy, Rewrite};
use artemis_core_codec::types::Connector;
use artemis_core_codec::{ChannelId, Encode, Frame, Framer, Packet, Version};
use bytes::BytesMut;

const SESSION: ChannelId = ChannelId::FIRST_SESSION;
const LATEST: Version = Version::LATEST;

type Error = Box<dyn std::error::Error>;

/// Names start with `client` on one side of the proxy, and with `broker` on the other.
#[derive(Debug)]
struct Prefixes {
    client: String,
    broker: String,
}

fn swap_prefix(packet: &mut Packet, from: &str, to: &str) -> Result<(), Error> {
    Ok(packet.visit_names(|_, name| *name = name.to_string_lossy().replacen(from, to, 1).into())?)
}

impl Rewrite for Prefixes {
    type Error = Error;

    fn advertise(&mut self, broker: &Connector) -> Result<Connector, Error> {
        Ok(Connector::tcp(broker.name.clone(), "proxy", 1))
    }

    fn on_client_packet(&mut self, _: ChannelId, packet: &mut Packet) -> Result<(), Error> {
        swap_prefix(packet, &self.client, &self.broker)
    }

    fn on_broker_packet(&mut self, _: ChannelId, packet: &mut Packet) -> Result<(), Error> {
        swap_prefix(packet, &self.broker, &self.client)
    }
}

/// A proxy, and both of its peers' ends.
struct Line {
    proxy: Proxy<Prefixes>,
    outbox: Outbox,
    /// One address, as the client and the broker know it.
    client_address: String,
    broker_address: String,
}

impl Line {
    /// Names are `growth` characters longer for the broker.
    fn new(growth: isize) -> Self {
        let client = "c".repeat(growth.min(0).unsigned_abs());
        let broker = "b".repeat(growth.max(0).unsigned_abs());
        Self {
            client_address: format!("{client}orders"),
            broker_address: format!("{broker}orders"),
            proxy: Proxy::new(Prefixes { client, broker }),
            outbox: Outbox::default(),
        }
    }

    /// As `new`, with an open session that has this confirmation window.
    fn open(growth: isize, confirmation_window: i32) -> Self {
        let mut line = Self::new(growth);
        let request = session_request(SESSION).with_confirmation_window_size(confirmation_window);
        line.client_sends(ChannelId::CONTROL, request).unwrap();
        line.broker_sends(ChannelId::CONTROL, CreateSessionResponse::new(LATEST)).unwrap();
        assert_eq!((line.broker_reads().len(), line.client_reads().len()), (1, 1));
        line
    }

    fn client_sends(&mut self, channel: ChannelId, packet: impl Encode) -> Result<(), Error> {
        self.proxy.handle_client_bytes(&mut encode(channel, &packet), &mut self.outbox)
    }

    fn broker_sends(&mut self, channel: ChannelId, packet: impl Encode) -> Result<(), Error> {
        self.proxy.handle_broker_bytes(&mut encode(channel, &packet), &mut self.outbox)
    }

    fn client_reads(&mut self) -> Vec<Packet> {
        decode_all(&mut self.outbox.to_client)
    }

    fn broker_reads(&mut self) -> Vec<Packet> {
        decode_all(&mut self.outbox.to_broker)
    }
}

fn session_request(channel: ChannelId) -> CreateSessionV2 {
    CreateSessionV2::new("name".into(), channel, LATEST)
}

fn encode(channel: ChannelId, packet: &impl Encode) -> BytesMut {
    let mut bytes = BytesMut::new();
    packet.encode(channel, LATEST, &mut bytes).unwrap();
    bytes
}

fn decode_all(bytes: &mut BytesMut) -> Vec<Packet> {
    let mut framer = Framer::new();
    let frames = std::iter::from_fn(|| framer.split_shared(bytes).unwrap());
    frames.map(|frame: Frame| frame.decode(LATEST).unwrap()).collect()
}

fn message(address: &str, size: usize) -> Message {
    MessageBuilder::new().address(address).bytes(&vec![7; size]).detach()
}
