//! All of the I/O: a socket and a timer around a [`Client`].

use std::time::{Duration, Instant};

use artemis_core_codec::{
    Packet, SimpleString,
    channel::client::{Client, ClientSettings, Event, Reply, Session, SessionSettings},
    packet::{CreateQueueV2, QueueQuery},
    types::RoutingType,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{sleep_until, timeout},
};

use crate::Result;

/// A connection with one session.
pub struct Connection {
    pub client: Client,
    pub session: Session,
    socket: TcpStream,
    buffer: Vec<u8>,
}

impl Connection {
    pub async fn open(
        broker: &str,
        settings: ClientSettings,
        session: SessionSettings,
    ) -> Result<Self> {
        let socket = timeout(settings.reply_timeout, TcpStream::connect(broker)).await;
        let socket = (socket.unwrap_or_else(|elapsed| Err(elapsed.into())))
            .map_err(|error| format!("can't connect to {broker}: {error}"))?;
        socket.set_nodelay(true)?;

        let mut client = Client::new(settings, Instant::now());
        let session = client.open_session(session, Instant::now())?;
        let mut connection = Self { client, session, socket, buffer: vec![0; 64 << 10] };
        while connection.next_event().await? != Event::SessionOpened(session) {}
        Ok(connection)
    }

    /// Waits for the socket or the client's timer, and does one read or write. Safe to cancel.
    pub async fn drive(&mut self) {
        let (mut reader, mut writer) = self.socket.split();
        let output = self.client.output();
        let wake = self.client.poll_timeout().unwrap_or(Instant::now() + Duration::from_secs(60));
        tokio::select! {
            biased;
            read = reader.read(&mut self.buffer) => match read {
                Ok(0) | Err(_) => self.client.handle_disconnect(Instant::now()),
                Ok(count) => self.client.handle_input(&self.buffer[..count], Instant::now()),
            },
            written = writer.write(output), if !output.is_empty() => match written {
                Ok(0) | Err(_) => self.client.handle_disconnect(Instant::now()),
                Ok(count) => self.client.handle_written(count),
            },
            () = sleep_until(wake.into()) => {}
        }
        self.client.handle_timeout(Instant::now());
    }

    /// The next event, or the error that ended the session.
    pub async fn next_event(&mut self) -> Result<Event> {
        loop {
            match self.client.poll_event() {
                Some(Event::SessionClosed { result: Err(error), .. }) => return Err(error.into()),
                Some(event) => return Ok(event),
                None => self.drive().await,
            }
        }
    }

    async fn call(&mut self, request: impl Into<Packet>) -> Result<Reply> {
        let call = self.client.call(self.session, request, Instant::now())?;
        loop {
            match self.next_event().await? {
                Event::Replied { id, result } if id == call => return Ok(result?),
                _ => {}
            }
        }
    }

    /// The address of `queue`, which is created if need be. Artemis would acknowledge and discard
    /// a message for an address without a queue.
    pub async fn ensure_queue(&mut self, queue: &SimpleString) -> Result<SimpleString> {
        if let Some(address) = self.address_of(queue).await? {
            return Ok(address);
        }
        let create = CreateQueueV2::new(queue.clone(), queue.clone());
        match self.call(create.with_routing_type(Some(RoutingType::Anycast))).await {
            Ok(_) => Ok(queue.clone()),
            // Another client may have been quicker.
            Err(error) => self.address_of(queue).await.ok().flatten().ok_or(error),
        }
    }

    async fn address_of(&mut self, queue: &SimpleString) -> Result<Option<SimpleString>> {
        Ok(match self.call(QueueQuery::new(queue.clone())).await? {
            Reply::Queue(reply) if reply.exists => reply.address,
            _ => None,
        })
    }
}
