//! The confirmation window, which lets a session move to a new connection and lose nothing.

use bytes::{Buf, BytesMut};
use thiserror::Error;

use crate::{Frame, PacketType, Storage, frame::PREFIX_SIZE, packet::PacketsConfirmed};

/// The two ends no longer agree on a session's packets. Close the session.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConfirmationError {
    /// The peer named a packet that was never sent, or one before those that it had confirmed.
    #[error("the peer confirmed packet {0}, which is not in the resend cache")]
    UnknownPacket(i32),
    /// The resend cache has taken as much again as its limit since it became full.
    #[error("the peer confirms nothing, and the resend cache is over its limit of {limit} bytes")]
    Overflow {
        /// The limit in force.
        limit: usize,
    },
}

/// One session's confirmation window, for either end: it numbers and confirms the packets
/// received, and keeps those sent until the peer confirms them.
///
/// The numbers never travel with the packets, so both ends must count alike. Artemis's broker
/// leaves out a request that it answers with an [`Exception`](crate::packet::Exception): a broker
/// doesn't pass those to [`handled`](Self::handled). A client passes it every frame of the session,
/// in order, and the window allows for each exception by itself.
///
/// To reattach, a broker passes the client's number to [`handle_confirmed`](Self::handle_confirmed),
/// writes [`unconfirmed`](Self::unconfirmed), and then replies with
/// [`last_handled`](Self::last_handled).
///
/// ```
/// use artemis_core_codec::{ChannelId, Encode, Frame, channel::ConfirmationWindow, packet::StartSession};
///
/// let mut bytes = Vec::new();
/// StartSession::new().encode(ChannelId(10), None, &mut bytes)?;
/// let frame = Frame::new(&bytes[..]).expect("one whole frame");
///
/// let (mut sender, mut receiver) = (ConfirmationWindow::new(20), ConfirmationWindow::new(20));
/// sender.record(&frame)?;
/// sender.record(&frame)?;
/// assert_eq!(receiver.handled(&frame), None); // 13 bytes of 20
///
/// let confirmed = receiver.handled(&frame).expect("26 bytes of 20");
/// sender.handle_confirmed(confirmed.command_id)?;
/// assert!(sender.unconfirmed().is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[doc(alias = "confirmationWindowSize")]
pub struct ConfirmationWindow {
    size: usize,
    last_handled: i32,
    bytes_to_confirm: usize,

    /// Whole frames, oldest first.
    cache: BytesMut,
    cached_frames: usize,
    last_released: i32,
    limit: usize,
    recorded_while_full: usize,
}

impl ConfirmationWindow {
    /// How many bytes fill the resend cache, unless you set another limit: 8 MiB.
    pub const DEFAULT_CACHE_LIMIT: usize = 8 << 20;

    /// A window that confirms after every `size` bytes, as the session request said.
    ///
    /// A broker should refuse a session whose `size` is more than it wants to cache.
    pub fn new(size: usize) -> Self {
        Self {
            size,
            last_handled: -1,
            bytes_to_confirm: 0,
            cache: BytesMut::new(),
            cached_frames: 0,
            last_released: -1,
            limit: 0,
            recorded_while_full: 0,
        }
        .with_cache_limit(Self::DEFAULT_CACHE_LIMIT)
    }

    /// The same window with a resend cache that is [full](Self::is_full) at `limit` bytes, or at
    /// the window's size if that is more: the peer needn't confirm any sooner.
    #[must_use]
    pub fn with_cache_limit(self, limit: usize) -> Self {
        Self { limit: limit.max(self.size), ..self }
    }

    /// Counts a frame received, once it has been acted on. Send what comes back on its channel.
    #[inline]
    pub fn handled<B: Storage>(&mut self, frame: &Frame<B>) -> Option<PacketsConfirmed> {
        // The peer has handled one frame more than it will ever number. It handles them in order,
        // so the oldest is done, and from here on the numbers fit again.
        if frame.packet_type() == PacketType::EXCEPTION {
            self.release();
        }
        if frame.counts_for_confirmation() { self.count(frame.size()) } else { None }
    }

    /// Numbers a frame of `size` bytes.
    #[inline]
    pub(super) fn count(&mut self, size: usize) -> Option<PacketsConfirmed> {
        self.last_handled = self.last_handled.wrapping_add(1);
        self.bytes_to_confirm = self.bytes_to_confirm.saturating_add(size);
        if self.bytes_to_confirm < self.size { None } else { self.flush() }
    }

    /// Confirms early whatever is still to be confirmed: with a ping, and before a session closes.
    pub fn flush(&mut self) -> Option<PacketsConfirmed> {
        (core::mem::take(&mut self.bytes_to_confirm) > 0)
            .then(|| PacketsConfirmed::new(self.last_handled))
    }

    /// The number of the last frame handled; -1 for none.
    pub fn last_handled(&self) -> i32 {
        self.last_handled
    }

    /// Keeps a copy of a frame that is being sent, if it is of a kind that counts.
    ///
    /// # Errors
    /// [`ConfirmationError::Overflow`]. The frame was not kept.
    #[inline]
    pub fn record<B: Storage>(&mut self, frame: &Frame<B>) -> Result<(), ConfirmationError> {
        if !frame.counts_for_confirmation() {
            return Ok(());
        }
        if !self.is_full() {
            self.recorded_while_full = 0;
        } else if self.recorded_while_full < self.limit {
            self.recorded_while_full += frame.size();
        } else {
            return Err(ConfirmationError::Overflow { limit: self.limit });
        }
        self.cache.extend_from_slice(frame.as_bytes());
        self.cached_frames += 1;
        Ok(())
    }

    /// Whether to hold messages back until the peer confirms. There is still room for replies.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.cache.len() >= self.limit
    }

    /// Drops the frames up to and including number `command_id` from the resend cache.
    ///
    /// # Errors
    /// [`ConfirmationError::UnknownPacket`]. Nothing was dropped.
    pub fn handle_confirmed(&mut self, command_id: i32) -> Result<(), ConfirmationError> {
        let count = usize::try_from(command_id.wrapping_sub(self.last_released))
            .ok()
            .filter(|&count| count <= self.cached_frames)
            .ok_or(ConfirmationError::UnknownPacket(command_id))?;
        (0..count).for_each(|_| self.release());
        self.last_released = command_id;
        Ok(())
    }

    /// The frames that the peer hasn't confirmed, end to end, to write again after a reattach.
    pub fn unconfirmed(&self) -> &[u8] {
        &self.cache
    }

    /// Drops the oldest frame.
    fn release(&mut self) {
        if let Some(&length) = self.cache.first_chunk() {
            self.cache.advance(u32::from_be_bytes(length) as usize + PREFIX_SIZE);
            self.cached_frames -= 1;
        }
    }
}

/// Leaves out the cached frames, which hold messages.
impl core::fmt::Debug for ConfirmationWindow {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("ConfirmationWindow")
            .field("size", &self.size)
            .field("last_handled", &self.last_handled)
            .field("last_released", &self.last_released)
            .field("cached_frames", &self.cached_frames)
            .finish_non_exhaustive()
    }
}
