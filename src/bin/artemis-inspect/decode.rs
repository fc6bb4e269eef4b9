//! The `decode` command: a line for each packet.

use std::{
    fmt::{Display, Write as _},
    io::{self, Write},
};

use artemis_core_codec::{ChannelId, Frame, Packet, SimpleString, Version, types::ConsumerId};
use hashlink::LruCache;
use serde::Serialize;
use serde_json::Value;

use crate::{
    arguments::DecodeOptions,
    fields,
    read::{Connection, Observer, Place, Time},
    show,
    status::Status,
};

/// How many unfinished large messages the address filter follows.
const MAX_LARGE_MESSAGES: usize = 65_536;

/// A connection, a session and, for a delivery, its consumer.
type LargeMessage = (u64, ChannelId, Option<ConsumerId>);

pub struct Decoder<'a, W> {
    options: &'a DecodeOptions,
    out: W,
    /// Those with a selected address, which their chunks don't repeat.
    large_messages: LruCache<LargeMessage, ()>,
    is_clean: bool,
    has_frames: bool,
}

#[derive(Serialize)]
struct Line {
    time: Option<f64>,
    connection: Option<u64>,
    client: Option<String>,
    broker: Option<String>,
    from: Option<&'static str>,
    offset: Option<u64>,
    size: Option<usize>,
    channel: Option<ChannelId>,
    r#type: Option<i8>,
    name: Option<&'static str>,
    #[serde(flatten)]
    content: Content,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Content {
    Fields(Value),
    Error(String),
}

impl<'a, W: Write> Decoder<'a, W> {
    pub fn new(options: &'a DecodeOptions, out: W) -> Self {
        let large_messages = LruCache::new(MAX_LARGE_MESSAGES);
        Self { options, out, large_messages, is_clean: true, has_frames: false }
    }

    pub fn finish(mut self) -> io::Result<Status> {
        self.out.flush().map(|()| Status::of(self.is_clean, self.has_frames))
    }

    fn has_selected_address(
        &mut self,
        place: Place<'_>,
        channel: ChannelId,
        packet: &Packet<&[u8]>,
    ) -> bool {
        let is_selected = address(packet).is_some_and(|name| self.options.common.selects(name));
        let (consumer, continues) = match packet {
            Packet::SendLarge(_) => (None, None),
            Packet::DeliverLarge(start) => (Some(start.consumer_id), None),
            Packet::SendChunk(chunk) => (None, Some(chunk.continues)),
            Packet::DeliverChunk(chunk) => (Some(chunk.consumer_id), Some(chunk.continues)),
            _ => return is_selected,
        };
        let key = (place.connection.number, channel, consumer);
        let was_selected = self.large_messages.remove(&key).is_some();
        let is_selected = if continues.is_some() { was_selected } else { is_selected };
        if is_selected && continues != Some(false) {
            self.large_messages.insert(key, ());
        }
        is_selected
    }

    fn print(
        &mut self,
        place: Option<Place<'_>>,
        frame: Option<Frame<&[u8]>>,
        content: Content,
    ) -> io::Result<()> {
        self.is_clean &= matches!(content, Content::Fields(_));
        if !self.options.common.json {
            return writeln!(
                self.out,
                "{}",
                show::harmless(text(place, frame, &content).trim_start())
            );
        }
        let endpoints = place.and_then(|place| place.connection.endpoints);
        let line = Line {
            time: place.and_then(|place| place.time).map(show::seconds),
            connection: place.map(|place| place.connection.number),
            client: endpoints.map(|ends| ends.client.to_string()),
            broker: endpoints.map(|ends| ends.broker.to_string()),
            from: place.map(|place| place.side.name()),
            offset: place.map(|place| place.offset),
            size: frame.map(|frame| frame.size()),
            channel: frame.map(|frame| frame.channel()),
            r#type: frame.map(|frame| frame.packet_type().0),
            name: frame.and_then(|frame| frame.packet_type().name()),
            content,
        };
        show::json_line(&mut self.out, &line)
    }
}

impl<W: Write> Observer for Decoder<'_, W> {
    fn frame(
        &mut self,
        place: Place<'_>,
        frame: Frame<&[u8]>,
        version: Option<Version>,
    ) -> io::Result<()> {
        self.has_frames = true;
        let packet = frame.decode(version);
        // A packet that can't be read may be for any address.
        let has_address = !self.options.common.filters_addresses()
            || packet
                .as_ref()
                .map_or(true, |packet| self.has_selected_address(place, frame.channel(), packet));
        let types = &self.options.types;
        if !has_address || !types.is_empty() && !types.contains(&frame.packet_type()) {
            return Ok(());
        }
        let content = match packet {
            Ok(_) if frame.packet_type().name().is_none() => Content::Error(format!(
                "not decoded: unknown type, with {} bytes",
                frame.payload().len()
            )),
            Ok(packet) => match fields::headers(&packet)
                .and_then(|headers| headers.properties.iter().find_map(Result::err))
            {
                Some(error) => Content::Error(format!("bad frame: {error}")),
                None => Content::Fields(fields::of(&packet, self.options.bodies)),
            },
            Err(error) => Content::Error(show::decode_error(&error)),
        };
        self.print(Some(place), Some(frame), content)
    }

    fn trouble(&mut self, place: Option<Place<'_>>, what: &dyn Display) -> io::Result<()> {
        self.print(place, None, Content::Error(what.to_string()))
    }

    fn end(&mut self, _: &Connection, _: Option<Time>) -> io::Result<()> {
        Ok(())
    }

    fn pause(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

fn text(place: Option<Place<'_>>, frame: Option<Frame<&[u8]>>, content: &Content) -> String {
    let mut line = String::new();
    if let Some(Place { connection, side, offset, time }) = place {
        let time = time.map(show::time_of_day).unwrap_or_default();
        write!(line, "{time} #{} {} @{offset:<6}", connection.number, side.name()).ok();
    }
    if let Some(frame) = frame {
        write!(line, " ch {:<2} {}", frame.channel(), frame.packet_type()).ok();
    }
    match content {
        Content::Fields(shown) => fields::write_text(shown, &mut line),
        Content::Error(error) => line.extend([" error: ", error]),
    }
    line
}

fn address<'a>(packet: &Packet<&'a [u8]>) -> Option<SimpleString<&'a [u8]>> {
    match packet {
        Packet::CreditRequest(packet) => Some(packet.address),
        Packet::CreditGrant(packet) => Some(packet.address),
        Packet::CreditRefusal(packet) => Some(packet.address),
        Packet::CreateProducer(packet) => packet.address,
        Packet::CreateAddress(packet) => Some(packet.address),
        Packet::CreateQueue(packet) => Some(packet.address),
        Packet::CreateQueueV2(packet) => Some(packet.address),
        Packet::CreateSharedQueue(packet) => Some(packet.address),
        Packet::CreateSharedQueueV2(packet) => Some(packet.address),
        Packet::BindingQuery(packet) => Some(packet.address),
        Packet::QueueQueryResponse(packet) => packet.address,
        Packet::QueueQueryResponseV2(packet) => packet.address,
        Packet::QueueQueryResponseV3(packet) => packet.address,
        _ => fields::headers(packet)?.address,
    }
}
