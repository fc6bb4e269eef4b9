//! One socket's worth of a client: its frames, its pings and its deadlines.

use core::mem;
use std::time::Instant;

use bytes::{Buf, BytesMut};

use super::{
    ClusterTopology, ConnectionError, control::Control, inbound, link::Link,
    reply_timeout::Progress, sessions::Sessions,
};
use crate::{ChannelId, Encode, Framer, PacketType, channel::ClientKeepalive};

/// A buffer that one large frame has grown past this is let go once it is empty.
const MAX_IDLE_BUFFER: usize = 1 << 20;

pub(super) struct Connection {
    pub(super) control: Control,
    pub(super) progress: Progress,
    keepalive: ClientKeepalive,
    framer: Framer,
    partial_frame: BytesMut,
}

impl Connection {
    pub(super) fn start(
        link: &mut Link,
        sessions: &Sessions,
        topology: &ClusterTopology,
    ) -> Result<Self, ConnectionError> {
        let mut connection = Self {
            control: Control::start(link, sessions, topology)?,
            progress: Progress::new(link.now),
            keepalive: ClientKeepalive::new(link.settings.ttl, link.now),
            framer: Framer::new().with_max_frame_size(link.settings.max_frame_size),
            partial_frame: BytesMut::new(),
        };
        connection.ping_if_due(link)?;
        Ok(connection)
    }

    pub(super) fn handle_input(
        &mut self,
        link: &mut Link,
        sessions: &mut Sessions,
        topology: &mut ClusterTopology,
        bytes: &[u8],
    ) -> Result<(), ConnectionError> {
        self.keepalive.handle_activity(link.now);
        // Whole frames are read where they lie, unless part of one is left from last time.
        let mut kept = mem::take(&mut self.partial_frame);
        let was_kept = !kept.is_empty();
        if was_kept {
            kept.extend_from_slice(bytes);
        }
        let (mut unread, mut echoed) = (if was_kept { &kept[..] } else { bytes }, 0);
        while let Some(frame) = self.framer.split(&mut unread)? {
            match frame.channel() {
                ChannelId::PING if frame.packet_type() == PacketType::PING => {
                    self.progress.handle_echo();
                    echoed += frame.size();
                }
                ChannelId::PING | ChannelId::CONTROL => {
                    self.control.handle_frame(link, sessions, topology, frame)?
                }
                channel => {
                    let handled = sessions
                        .with(link, channel, |it, link| inbound::handle_frame(it, link, frame));
                    handled.transpose()?;
                }
            }
            self.control.advance(link, sessions, topology)?;
        }
        self.progress.handle_time(link.now, bytes.len() > echoed);
        match (was_kept, unread.len()) {
            (_, 0) if kept.len() > MAX_IDLE_BUFFER => kept = BytesMut::new(),
            (true, left) => kept.advance(kept.len() - left),
            (false, left) => kept.extend_from_slice(&bytes[bytes.len() - left..]),
        }
        self.partial_frame = kept;
        Ok(())
    }

    #[inline]
    pub(super) fn ping_is_due(&self, link: &Link) -> bool {
        self.keepalive.poll_timeout().is_some_and(|due| due <= link.now)
    }

    pub(super) fn deadline(&self, link: &Link) -> Option<Instant> {
        self.keepalive.poll_timeout().into_iter().chain(self.control.deadline(link)).min()
    }

    pub(super) fn handle_timeout(
        &mut self,
        link: &mut Link,
        sessions: &mut Sessions,
        topology: &ClusterTopology,
    ) -> Result<(), ConnectionError> {
        self.progress.handle_time(link.now, false);
        self.control.handle_timeout(link, &self.progress)?;
        sessions.handle_timeout(link, &self.progress)?;
        self.control.advance(link, sessions, topology)?;
        self.ping_if_due(link)
    }

    fn ping_if_due(&mut self, link: &mut Link) -> Result<(), ConnectionError> {
        if let Some(ping) = self.keepalive.handle_timeout(link.now)? {
            ping.encode(ChannelId::PING, None, &mut link.output)?;
            self.progress.handle_ping(link.now);
        }
        Ok(())
    }
}
