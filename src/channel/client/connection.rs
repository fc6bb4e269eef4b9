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
        let echoed;
        if self.partial_frame.is_empty() {
            let mut unread = bytes;
            echoed = self.handle_frames(link, sessions, topology, &mut unread)?;
            if !unread.is_empty() {
                self.partial_frame.extend_from_slice(unread);
            }
        } else {
            let mut kept = mem::take(&mut self.partial_frame);
            kept.extend_from_slice(bytes);
            let mut unread = &kept[..];
            echoed = self.handle_frames(link, sessions, topology, &mut unread)?;
            if !unread.is_empty() || kept.len() <= MAX_IDLE_BUFFER {
                kept.advance(kept.len() - unread.len());
                self.partial_frame = kept;
            }
        }
        self.progress.handle_time(link.now, bytes.len() > echoed);
        Ok(())
    }

    /// Takes the whole frames off `unread`, and says how many of their bytes were echoes of pings.
    fn handle_frames(
        &mut self,
        link: &mut Link,
        sessions: &mut Sessions,
        topology: &mut ClusterTopology,
        unread: &mut &[u8],
    ) -> Result<usize, ConnectionError> {
        let mut echoed = 0;
        while let Some(frame) = self.framer.split(unread)? {
            match frame.channel() {
                ChannelId::PING if frame.packet_type() == PacketType::PING => {
                    self.progress.handle_echo();
                    echoed += frame.size();
                }
                ChannelId::PING | ChannelId::CONTROL => {
                    self.control.handle_frame(link, sessions, topology, frame)?
                }
                channel => {
                    let was_open = sessions.with(link, channel, |it, link| {
                        let was_open = it.is_open();
                        inbound::handle_frame(it, link, frame).map(|()| was_open)
                    });
                    match was_open.transpose()? {
                        // The control channel waits only for sessions that are not.
                        Some(true) => continue,
                        Some(false) => {}
                        None => self.control.handle_other_channel(link, frame)?,
                    }
                }
            }
            self.control.advance(link, sessions, topology)?;
        }
        Ok(echoed)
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
