//! A connection of the model broker, with the bytes that are under way on it.

use std::collections::BTreeMap;

use artemis_core_codec::{
    ChannelId, Encode, Framer, JavaString, Packet, Version,
    packet::*,
    types::{ExceptionCode, Handshake},
};
use bytes::{Buf, BytesMut};

use super::{
    session::{Mishap, Session},
    store::{Store, Stored},
};

/// A secured Artemis cuts the connection over a larger frame.
const MAX_FRAME_SIZE: usize = 128 << 10;

pub struct Connection {
    pub to_broker: BytesMut,
    pub to_client: BytesMut,
    version: Version,
    framer: Framer,
    sessions: BTreeMap<ChannelId, Session>,
}

impl Connection {
    pub fn new(version: Version) -> Self {
        let (to_broker, to_client, sessions) = Default::default();
        let framer = Framer::new().with_max_frame_size(MAX_FRAME_SIZE);
        Self { to_broker, to_client, version, framer, sessions }
    }

    pub fn holdings(&self) -> impl Iterator<Item = &Stored> {
        self.sessions.values().flat_map(Session::holdings)
    }

    pub fn close(self, store: &mut Store) {
        self.sessions.into_values().for_each(|session| session.close(store));
    }

    /// Handles one frame, if a whole one has come, and delivers what it can.
    pub fn work(&mut self, store: &mut Store, mishap: Mishap) -> bool {
        let version = self.version;
        let mut unread = &self.to_broker[..];
        let frame = self.framer.split(&mut unread).unwrap();
        let request = frame.map(|frame| (frame.channel(), frame.decode(version).unwrap().detach()));
        self.to_broker.advance(self.to_broker.len() - unread.len());
        let worked = request.is_some();
        if let Some((channel, packet)) = request {
            let closes = matches!(packet, Packet::CloseSession(_));
            let reply = match self.sessions.get_mut(&channel) {
                Some(session) => session.handle(store, packet, mishap),
                None => Some(self.handle_outside_sessions(packet)),
            };
            reply.inspect(|reply| reply.encode(channel, version, &mut self.to_client).unwrap());
            if closes {
                self.sessions.remove(&channel).unwrap().close(store);
            }
        }
        for (&channel, session) in &mut self.sessions {
            while let Some(delivery) = session.deliver(store) {
                delivery.encode(channel, version, &mut self.to_client).unwrap();
            }
        }
        worked
    }

    fn handle_outside_sessions(&mut self, packet: Packet) -> Packet {
        let version = self.version;
        match packet.into_newest() {
            ping @ Packet::Ping(_) => ping,
            Packet::Connect(_) if version > Version::LATEST => {
                ConnectResponse::new(true).with_handshake(Handshake::new(version)).into()
            }
            Packet::Connect(_) => ConnectResponse::new(true).into(),
            Packet::SubscribeTopologyV2(_) => NodeInfo::new(JavaString::from("node"), version)
                .with_last(true)
                .for_version(version),
            Packet::CreateSessionV2(it) if it.version > version => {
                Exception::new(ExceptionCode::INCOMPATIBLE_CLIENT_SERVER_VERSIONS).into()
            }
            Packet::CreateSessionV2(it) => {
                self.sessions.insert(it.session_channel, Session::new(it, version));
                CreateSessionResponse::new(version).into()
            }
            other => panic!("{other:?} is for no session"),
        }
    }
}
