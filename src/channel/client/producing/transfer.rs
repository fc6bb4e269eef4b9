//! A message that is kept until it can be written, or in case it must be written again.

use std::{collections::VecDeque, vec::Vec};

use super::send::Send;
use crate::{
    ChannelId, Encode, Frame, SimpleString, Version,
    channel::client::{
        SendMode,
        link::Link,
        requests::{Purpose, Requests},
    },
    large::Splitter,
    message::{Headers, Message},
    packet::{Decode, SendChunk, SendLarge, SendMessage},
    types::{CorrelationId, Payload},
};

/// A larger message goes in chunks of this size.
pub(super) const CHUNK_SIZE: usize = Splitter::DEFAULT_CHUNK_SIZE.get();

/// Frames are kept in this layout, since the next connection may have another version.
const KEPT: Version = Version::LATEST;

pub(super) struct Transfer {
    pub(super) send: Send,
    /// Once it has met a cut: an id that the broker had stored for its address by then.
    pub(super) witness: Option<u128>,
    /// The frame of the message, or the one that opens a large message.
    head: Vec<u8>,
    head_written: bool,
    upload: Option<Upload>,
    size: usize,
}

#[derive(Default)]
struct Upload {
    chunks: VecDeque<Vec<u8>>,
    written: usize,
    /// The size of the body before compression, once the last chunk is here.
    body_size: Option<i64>,
}

/// The frame that is to be written next.
#[derive(Clone, Copy)]
pub(super) struct Next {
    pub(super) cost: u32,
    pub(super) is_last: bool,
}

impl Transfer {
    /// `buffer` is for its memory alone.
    #[inline]
    pub(super) fn whole(send: Send, message: Message<&[u8]>, buffer: Vec<u8>) -> Self {
        let head = keep(&SendMessage::new(message), buffer);
        Self { send, witness: None, size: head.len(), head, head_written: false, upload: None }
    }

    /// An upload is settled in every mode, since only a reply tells that no chunk is missing.
    pub(super) fn upload(mut send: Send, headers: Headers<&[u8]>) -> Self {
        send.asks_reply = true;
        if send.mode == SendMode::FireAndForget {
            send.mode = SendMode::Pipeline;
        }
        let head = keep(&SendLarge::new(headers), Vec::new());
        Self {
            send,
            witness: None,
            size: head.len(),
            head,
            head_written: false,
            upload: Some(Upload::default()),
        }
    }

    /// Makes this a copy of another message, in the same memory.
    #[inline]
    pub(super) fn refill(&mut self, send: Send, message: Message<&[u8]>) {
        *self = Self::whole(send, message, core::mem::take(&mut self.head));
    }

    /// The memory that [`refill`](Self::refill) would reuse, or `None` for an upload.
    #[inline]
    pub(super) fn reusable(&self) -> Option<usize> {
        self.upload.is_none().then(|| size_of::<Self>() + self.head.capacity())
    }

    /// Adds to an upload's body. `body_size` says that this is the end.
    pub(super) fn push(&mut self, bytes: &[u8], body_size: Option<i64>) {
        let Some(upload) = &mut self.upload else { return };
        upload.chunks.extend(bytes.chunks(CHUNK_SIZE).map(Vec::from));
        if bytes.is_empty() && body_size.is_some() {
            upload.chunks.push_back(Vec::new());
        }
        upload.body_size = body_size;
        self.size += bytes.len();
    }

    /// All that it has been given, in bytes.
    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn is_upload(&self) -> bool {
        self.upload.is_some()
    }

    pub(super) fn is_complete(&self) -> bool {
        self.upload.as_ref().is_none_or(|upload| upload.body_size.is_some())
    }

    pub(super) fn headers(&self) -> Headers<&[u8]> {
        match self.upload {
            None => read::<SendMessage<_>>(&self.head).message.headers,
            Some(_) => read::<SendLarge<_>>(&self.head).headers,
        }
    }

    pub(super) fn address(&self) -> SimpleString<&[u8]> {
        self.headers().address.unwrap_or_default()
    }

    /// `None` if an upload has written all that it has.
    pub(super) fn next(&self, version: Version) -> Option<Next> {
        let (cost, is_last) = match &self.upload {
            None => (read::<SendMessage<_>>(&self.head).message.credit_cost(), true),
            Some(upload) => {
                let chunk = upload.next_chunk()?;
                match self.head_written {
                    false => (self.headers().credit_cost(), false),
                    true => (chunk.credit_cost(version), !chunk.continues),
                }
            }
        };
        Some(Next { cost: cost as u32, is_last })
    }

    /// Writes the [next](Self::next) frame, and says whether it is a chunk before the last.
    pub(super) fn write_next(&mut self, link: &mut Link, requests: &mut Requests) -> bool {
        let send = self.send;
        let head_written = core::mem::replace(&mut self.head_written, true);
        let Some(upload) = &mut self.upload else {
            send.write(link, requests, read::<SendMessage<_>>(&self.head).message);
            return false;
        };
        let Some(chunk) = upload.next_chunk().filter(|_| head_written) else {
            requests.tell(link, &read::<SendLarge<_>>(&self.head));
            return false;
        };
        let continues = chunk.continues;
        let purpose = if continues { Purpose::Chunk(send.id) } else { Purpose::Send };
        let chunk = chunk.with_correlation_id(Some(CorrelationId(send.id.0)));
        requests.send(link, &chunk.with_producer_id(send.producer), send.id, purpose);
        upload.written += 1;
        if !self.send.repeatable {
            upload.chunks.drain(..core::mem::take(&mut upload.written));
        }
        continues
    }

    /// Goes back to the first frame, if that is possible.
    pub(super) fn rewind(&mut self) -> bool {
        let possible = self.send.repeatable || !self.head_written;
        self.head_written = false;
        if let Some(upload) = &mut self.upload {
            upload.written = 0;
        }
        possible
    }
}

impl Upload {
    fn next_chunk(&self) -> Option<SendChunk<&[u8]>> {
        let bytes = self.chunks.get(self.written)?;
        let body_size = self.body_size.filter(|_| self.written + 1 == self.chunks.len());
        let chunk = SendChunk::new(Payload(&bytes[..]), body_size.is_none());
        Some(chunk.with_message_body_size(body_size.unwrap_or(-1)))
    }
}

#[inline]
fn keep(packet: &impl Encode, mut frame: Vec<u8>) -> Vec<u8> {
    frame.clear();
    frame.reserve_exact(packet.encoded_len(KEPT).unwrap_or_default());
    packet.encode(ChannelId(0), KEPT, &mut frame).expect("it is at most a chunk and its headers");
    frame
}

fn read<'a, P: Decode<'a>>(frame: &'a [u8]) -> P {
    Frame::new(frame).and_then(|frame| frame.decode_as(KEPT).ok()).expect("`keep` wrote it")
}
