//! Memory for deliveries, which is used again once the application has dropped them.
//!
//! A delivery is copied, so that a message that is kept doesn't hold on to the read buffer. It
//! holds only its own buffer, of at most about twice its size.

use std::collections::VecDeque;

use bytes::BytesMut;

use crate::Frame;

/// How many bytes of frames are watched for reuse: a default consumer window.
const MAX_LENT_BYTES: usize = 1 << 20;
/// Sizes are rounded up to this, so that similar messages fit each other's buffers.
const GRAIN: usize = 128;

#[derive(Default)]
pub(super) struct Buffers {
    /// The frames that messages were handed out from. The oldest is the likeliest to be free.
    lent: VecDeque<Frame>,
    lent_bytes: usize,
}

impl Buffers {
    /// An empty buffer with room for `size` bytes.
    #[inline]
    pub(super) fn take(&mut self, size: usize) -> BytesMut {
        let size = size.next_multiple_of(GRAIN);
        if let Some(oldest) = self.take_oldest()
            && let Ok(mut buffer) = oldest.into_bytes().try_into_mut()
            && (size..=2 * size).contains(&buffer.capacity())
        {
            buffer.clear();
            return buffer;
        }
        // A buffer that has been split keeps the memory of its reference count from use to use.
        BytesMut::with_capacity(size).split_off(0)
    }

    /// Keeps a frame for [`share_latest`](Self::share_latest), and then until it is free.
    #[inline]
    pub(super) fn lend(&mut self, frame: Frame) {
        self.lent_bytes += frame.size();
        while self.lent_bytes > MAX_LENT_BYTES && self.take_oldest().is_some() {}
        self.lent.push_back(frame);
    }

    /// Lets `share` give out parts of the frame that was lent last.
    #[inline]
    pub(super) fn share_latest<T>(&mut self, share: impl FnOnce(&Frame) -> T) -> T {
        // One that is past the limit by itself is not kept.
        let oversize = if self.lent_bytes > MAX_LENT_BYTES { self.take_oldest() } else { None };
        share(oversize.as_ref().or(self.lent.back()).expect("a frame has been lent"))
    }

    #[inline]
    fn take_oldest(&mut self) -> Option<Frame> {
        self.lent_bytes -= self.lent.front()?.size();
        self.lent.pop_front()
    }
}
