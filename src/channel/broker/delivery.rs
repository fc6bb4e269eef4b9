//! One consumer's deliveries.

use std::{iter, ops::Range, vec::Vec};

use super::{
    ConsumerBalance, ConsumerKey, Returned, Unacknowledged, consuming::Ready, outbox::Outbox,
};
use crate::{
    Encode, EncodeError, SimpleString,
    message::{Headers, Message},
    packet::{CreateConsumer, Deliver, DeliverChunk, DeliverLarge},
    types::{MessageId, Payload},
};

/// What a consumer can take now, from [`Connection::demand`](super::Connection::demand).
#[derive(Debug)]
pub enum Demand<'a, T> {
    /// Its queue's next message.
    Message(MessageSlot<'a, T>),
    /// More of the large message that it was given last.
    Chunk(ChunkSlot<'a, T>),
}

/// Room for one message. Dropping it sends nothing.
///
/// Both methods keep `handle` until a request hands it back. They return it at once if the session
/// acknowledges in advance. A browser acknowledges nothing, so it needs no handle.
pub struct MessageSlot<'a, T>(&'a mut Consumer<T>, &'a mut Outbox);

/// Room for one chunk. Dropping it sends nothing.
pub struct ChunkSlot<'a, T>(&'a mut Consumer<T>, &'a mut Outbox);

pub(super) struct Consumer<T> {
    key: ConsumerKey,
    pub(super) queue_name: SimpleString,
    pub(super) balance: ConsumerBalance,
    pub(super) unacknowledged: Unacknowledged<T>,
    browses: bool,
    acknowledges: bool,
    chunk_size: u64,
    /// What remains to be sent of a large message's body.
    unsent: Option<Range<u64>>,
    /// Nothing goes out before the reply to the request of this number, which created it.
    pub(super) unannounced: Option<u64>,
    /// A forced delivery is open, so one message may pass a full outbox.
    pub(super) forced: bool,
    /// It is in the connection's list of those that may be ready.
    pub(super) listed: bool,
}

impl<T> Consumer<T> {
    pub(super) fn new(
        key: ConsumerKey,
        request: &CreateConsumer<&[u8]>,
        number: u64,
        pre_acknowledges: bool,
        chunk_size: u64,
    ) -> Self {
        Self {
            key,
            queue_name: request.queue_name.detach(),
            balance: ConsumerBalance::new(),
            unacknowledged: Unacknowledged::new(),
            browses: request.browse_only,
            acknowledges: !request.browse_only && !pre_acknowledges,
            chunk_size,
            unsent: None,
            unannounced: Some(number),
            forced: false,
            listed: false,
        }
    }

    pub(super) fn acknowledges(&self) -> bool {
        self.acknowledges
    }

    #[inline]
    pub(super) fn list(&mut self, ready: &mut Ready) {
        if !std::mem::replace(&mut self.listed, true) {
            ready.push_back(self.key);
        }
    }

    /// As in Artemis, a browser needs no started session.
    #[inline]
    pub(super) fn is_willing(&self, started: bool) -> bool {
        self.unannounced.is_none() && (started || self.browses) && self.balance.can_deliver()
    }

    #[inline]
    pub(super) fn demand<'a>(&'a mut self, out: &'a mut Outbox) -> Demand<'a, T> {
        match self.unsent {
            None => Demand::Message(MessageSlot(self, out)),
            Some(_) => Demand::Chunk(ChunkSlot(self, out)),
        }
    }

    /// Gives up every unacknowledged message. The first `delivered` of them count as delivered.
    pub(super) fn give_back(&mut self, delivered: usize, returned: &mut Vec<Returned<T>>) {
        self.unsent = None;
        let messages = iter::from_fn(|| self.unacknowledged.pop_oldest()).enumerate();
        returned.extend(
            messages.map(|(index, message)| Returned { message, delivered: index < delivered }),
        );
    }

    #[inline]
    fn send(&mut self, packet: &impl Encode, out: &mut Outbox) -> Result<(), EncodeError> {
        self.forced = false;
        let before = out.unwritten().len();
        out.send(self.key.session, packet)?;
        self.balance.spend(out.unwritten().len() - before);
        Ok(())
    }

    #[inline]
    fn keep(&mut self, id: MessageId, handle: Option<T>) -> Option<T> {
        if self.acknowledges { self.unacknowledged.push(id, handle?) } else { handle }
    }
}

impl<T> MessageSlot<'_, T> {
    /// Delivers a message for the `count`th time. Its id must be unique within its queue.
    ///
    /// # Errors
    /// If the frame would pass 2 GiB. Close the connection, which returns the handle.
    #[inline]
    pub fn deliver(
        self,
        message: Message<&[u8]>,
        count: i32,
        handle: Option<T>,
    ) -> Result<Option<T>, EncodeError> {
        let Self(consumer, out) = self;
        let done = consumer.keep(message.headers.message_id, handle);
        consumer.send(&Deliver::new(message, consumer.key.id).with_delivery_count(count), out)?;
        Ok(done)
    }

    /// Starts to deliver a large message with a body of `size` bytes. Keep that body until the
    /// consumer has all of it, closes or demands another message: it may acknowledge sooner.
    ///
    /// # Errors
    /// As [`deliver`](Self::deliver).
    pub fn deliver_large(
        self,
        headers: Headers<&[u8]>,
        size: u64,
        count: i32,
        handle: Option<T>,
    ) -> Result<Option<T>, EncodeError> {
        let Self(consumer, out) = self;
        let done = consumer.keep(headers.message_id, handle);
        let start = DeliverLarge::new(consumer.key.id, size as i64, headers);
        consumer.send(&start.with_delivery_count(count), out)?;
        consumer.unsent = Some(0..size);
        Ok(done)
    }
}

impl<T> ChunkSlot<'_, T> {
    /// Where in the body the chunk starts.
    pub fn offset(&self) -> u64 {
        self.0.unsent.as_ref().map_or(0, |unsent| unsent.start)
    }

    /// Delivers as much of `bytes`, which start at the [offset](Self::offset), as a chunk holds.
    /// Says whether the body is now complete.
    ///
    /// # Errors
    /// As [`MessageSlot::deliver`].
    pub fn deliver(self, bytes: &[u8]) -> Result<bool, EncodeError> {
        let Self(consumer, out) = self;
        let Range { start, end } = consumer.unsent.take().unwrap_or_default();
        let size = (end - start).min(consumer.chunk_size).min(bytes.len() as u64);
        consumer.unsent = Some(start + size..end).filter(|rest| !rest.is_empty());
        let continues = consumer.unsent.is_some();
        consumer.send(
            &DeliverChunk::new(Payload(&bytes[..size as usize]), continues, consumer.key.id),
            out,
        )?;
        Ok(!continues)
    }
}

impl<T> core::fmt::Debug for MessageSlot<'_, T> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_tuple("MessageSlot").field(&self.0.key).finish()
    }
}

impl<T> core::fmt::Debug for ChunkSlot<'_, T> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_tuple("ChunkSlot").field(&self.0.key).field(&self.offset()).finish()
    }
}
