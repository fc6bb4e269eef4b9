//! One client's connection: its socket, its handshake and its sessions.

use std::{
    collections::BTreeMap,
    error::Error,
    mem,
    time::{Duration, Instant},
};

use artemis_core_codec::{
    ChannelId, Encode, Frame, Framer, Packet, PacketType,
    channel::{
        BadCredentials, BrokerKeepalive, Credentials,
        broker::{Gate, Inbound, ReplyTo},
    },
    credit::{ConnectionId, SessionId},
    packet::{Exception, ReattachResponse},
    types::ExceptionCode,
};
use bytes::{Buf, BytesMut};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task, time,
};

use crate::{Broker, outbox::Outbox, session::Session};

const NODE_ID: &str = "example-broker";
const READ_SIZE: usize = 64 << 10;
/// With this much unwritten, deliveries pause.
const DELIVERY_LIMIT: usize = 256 << 10;
/// With this much unwritten, a client that doesn't read its replies is no longer read either.
const READ_LIMIT: usize = 4 << 20;
/// How long a closing connection may take to read its last replies.
const LINGER: Duration = Duration::from_secs(5);

struct Connection<'a> {
    id: ConnectionId,
    broker: &'a Broker,
    framer: Framer,
    gate: Gate,
    keepalive: BrokerKeepalive,
    sessions: BTreeMap<ChannelId, Session>,
    unwritten: BytesMut,
}

/// Serves a client until it leaves or breaks the protocol.
pub async fn serve(
    mut socket: TcpStream,
    id: ConnectionId,
    broker: &Broker,
) -> Result<(), Box<dyn Error>> {
    socket.set_nodelay(true)?;
    let mut connection = Connection {
        id,
        broker,
        framer: Framer::new(),
        gate: Gate::new(),
        keepalive: BrokerKeepalive::new(Instant::now()),
        sessions: BTreeMap::new(),
        unwritten: BytesMut::new(),
    };
    let outcome = connection.exchange(&mut socket).await;
    connection.close();

    // The last replies may say that a message was accepted. Closing a socket with unread input
    // would reset it and could take them back. If the client has gone, there is nobody to tell.
    let farewell = async {
        socket.write_all(&connection.unwritten).await?;
        socket.shutdown().await?;
        tokio::io::copy(&mut socket, &mut tokio::io::sink()).await
    };
    let _ = time::timeout(LINGER, farewell).await;
    outcome
}

impl Connection<'_> {
    async fn exchange(&mut self, socket: &mut TcpStream) -> Result<(), Box<dyn Error>> {
        let (mut reader, mut writer) = socket.split();
        let mut changed = self.broker.store.borrow().changed.subscribe();
        let mut unread = BytesMut::new();
        loop {
            self.send_what_is_due()?;
            let parked = self.broker.store.borrow().granter.poll_timeout();
            let deadline = parked.into_iter().chain(self.keepalive.poll_timeout()).min();
            let reading = self.unwritten.len() < READ_LIMIT;
            unread.reserve(READ_SIZE);

            tokio::select! {
                read = reader.read_buf(&mut unread), if reading => {
                    if read? == 0 {
                        return Ok(self.framer.finish(&unread)?);
                    }
                    self.keepalive.handle_activity(Instant::now());
                    self.receive(&mut unread)?;
                    // Consumers get their turn before this producer's next messages gather.
                    task::yield_now().await;
                }
                written = writer.write_buf(&mut self.unwritten), if !self.unwritten.is_empty() => {
                    written?;
                    // The client's pings go unread meanwhile, but it is evidently alive.
                    if !reading {
                        self.keepalive.handle_activity(Instant::now());
                    }
                }
                _ = time::sleep_until(deadline.unwrap_or_else(Instant::now).into()), if deadline.is_some() => {
                    self.keepalive.handle_timeout(Instant::now())?;
                }
                _ = changed.changed() => {}
            }
        }
    }

    fn receive(&mut self, unread: &mut BytesMut) -> Result<(), Box<dyn Error>> {
        let mut input = &unread[..];
        loop {
            self.framer.set_max_frame_size(self.gate.max_frame_size());
            let Some(frame) = self.framer.split(&mut input)? else { break };
            self.handle(frame)?;
        }
        unread.advance(unread.len() - input.len());
        Ok(())
    }

    fn handle(&mut self, frame: Frame<&[u8]>) -> Result<(), Box<dyn Error>> {
        let (inbound, channel) = (self.gate.admit(frame)?, frame.channel());
        let version = self.gate.reply_version();
        let mut out = Outbox { unwritten: &mut self.unwritten, channel, version };
        match inbound {
            Inbound::Ping(ping) => {
                out.send(&self.keepalive.handle_ping(&ping))?;
                for (&channel, session) in &mut self.sessions {
                    out.channel = channel;
                    session.confirm(&mut out)?;
                }
            }
            // A connection needs no credentials, since each session shows its own.
            Inbound::Connect(request) => {
                let given = Credentials::of_connect(&request);
                if !matches!(given, Ok(None))
                    && let Err(exception) = self.broker.authenticate(given)
                {
                    out.send(&exception)?;
                    return Err("wrong user name or password".into());
                }
                out.send(&Gate::connect_response(&request, NODE_ID))?;
            }
            Inbound::Topology { .. } => out.send(&self.gate.lone_topology(NODE_ID))?,
            Inbound::CreateSession(request) => {
                if let Err(exception) = self.broker.authenticate(Credentials::of_session(&request))
                {
                    return Ok(out.send(&exception)?);
                }
                let id = SessionId::new(self.id, request.session_channel);
                match self.gate.open_session(id.channel, request.version) {
                    Ok(response) => {
                        self.sessions.insert(id.channel, Session::new(id, request));
                        out.send(&response)?;
                    }
                    Err(error) => out.send(&error.to_exception())?,
                }
            }
            // Sessions end with their connection, so the client has to create a new one.
            Inbound::Reattach(_) => out.send(&ReattachResponse::new(-1, false))?,
            Inbound::Session(_) => {
                let session =
                    self.sessions.get_mut(&channel).expect("the gate knows the same ones");
                session.handle(frame, &mut self.broker.store.borrow_mut(), &mut out)?;
                if frame.packet_type() == PacketType::SESS_CLOSE {
                    self.sessions.remove(&channel);
                    self.gate.close_session(channel);
                }
            }
            Inbound::Stray => {}
        }
        Ok(())
    }

    /// Credit for the producers, and messages for the consumers in turn.
    fn send_what_is_due(&mut self) -> Result<(), Box<dyn Error>> {
        let store = &mut *self.broker.store.borrow_mut();
        let version = self.gate.reply_version();
        for reply in store.credit_replies(self.id, Instant::now()) {
            let channel = reply.session.channel;
            Packet::from(reply).encode(channel, version, &mut self.unwritten)?;
        }
        let mut any = true;
        while mem::take(&mut any) && self.unwritten.len() < DELIVERY_LIMIT {
            for (&channel, session) in &mut self.sessions {
                let mut out = Outbox { unwritten: &mut self.unwritten, channel, version };
                any |= session.deliver(store, &mut out)?;
            }
        }
        Ok(())
    }

    fn close(&mut self) {
        let store = &mut *self.broker.store.borrow_mut();
        for (_, mut session) in mem::take(&mut self.sessions) {
            session.close(false, store);
        }
        store.close_connection(self.id);
    }
}

impl Broker {
    fn authenticate(
        &self,
        given: Result<Option<Credentials>, BadCredentials>,
    ) -> Result<(), Exception> {
        match (&self.login, given) {
            (None, _) => Ok(()),
            (Some((user, password)), Ok(Some(given))) if given.are(user, password) => Ok(()),
            _ => Err(ReplyTo::UNCORRELATED
                .failure(ExceptionCode::SECURITY_EXCEPTION, "wrong user name or password")),
        }
    }
}
