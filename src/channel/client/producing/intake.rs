//! Makes what the caller gives into what is sent.

use super::{
    held::Stream,
    outgoing::{Editor, Marks},
    producer::ProducerState,
    send::{History, Send},
    transfer::Transfer,
};
use crate::{
    channel::client::{
        Error, Recovery, RequestId, SendMode, SessionSettings, link::Link, session::Context,
    },
    credit::CreditManager,
    large::Chunk,
    message::Headers,
    types::ProducerId,
};

pub(super) struct Intake {
    editor: Editor,
    recovery: Recovery,
    /// A stream that grows past this is not kept for resending.
    longest_copy: usize,
    /// A message's resend id is this plus its request id.
    origin: u128,
}

impl Intake {
    pub(super) fn new(link: &mut Link, settings: &SessionSettings) -> Self {
        Self {
            editor: Editor::default(),
            recovery: settings.recovery,
            longest_copy: settings.resend_cache_limit,
            origin: link.random(),
        }
    }

    /// Checks a message's headers, gives it an id and its producer's credit, and decides how it is
    /// to be sent.
    #[inline]
    pub(super) fn begin(
        &self,
        cx: &mut Context,
        (producer, state): (ProducerId, &mut ProducerState),
        credits: &mut CreditManager,
        headers: &Headers<&[u8]>,
    ) -> Result<(Send, Marks), Error> {
        let (marks, durable) = (Marks::of(headers)?, headers.durable);
        cx.transaction.check_work()?;
        state.turn_to(headers.address, credits)?;
        let transacted = cx.transaction.covers_sends();
        let mode = state.mode(durable && !transacted);
        let repeatable = match self.recovery {
            Recovery::Off => false,
            Recovery::Durable => durable && !transacted,
            Recovery::All => !transacted,
        };
        // Only a reply tells that a message needn't be sent again. And some rejections leave a
        // transaction free to commit, but those would meet the producer's first message too.
        let needs_reply = repeatable || transacted && !state.proven;
        let send = Send {
            id: cx.link.next_request(),
            producer,
            mode,
            routing: marks.routing,
            if_no_queue: state.settings.if_no_queue,
            credit_timeout: state.settings.credit_timeout,
            durable,
            asks_reply: mode != SendMode::FireAndForget || needs_reply,
            repeatable,
            has_own_id: marks.has_own_id,
            history: History::Unwritten,
        };
        Ok((send, marks))
    }

    /// The headers as they go out, with a body that is `compressed` or not.
    #[inline]
    pub(super) fn finish<'a>(
        &'a mut self,
        send: Send,
        headers: Headers<&'a [u8]>,
        marks: Marks,
        compressed: bool,
    ) -> Result<Headers<&'a [u8]>, Error> {
        let resend_id = send.repeatable.then(|| self.resend_id(send.id));
        self.editor.edit(headers, marks, compressed, resend_id)
    }

    #[inline]
    pub(super) fn resend_id(&self, send: RequestId) -> u128 {
        self.origin.wrapping_add(send.0 as u128)
    }

    /// Adds a chunk to an upload. Only the first shows what its headers must say.
    pub(super) fn extend(
        &mut self,
        transfer: &mut Transfer,
        stream: &mut Stream,
        chunk: Chunk<'_>,
    ) -> Result<(), Error> {
        if stream.compressed.is_none() {
            let compressed = chunk.compressed.unwrap_or(stream.marks.compressed);
            let headers =
                self.finish(transfer.send, transfer.headers(), stream.marks, compressed)?;
            *transfer = Transfer::upload(transfer.send, headers);
            stream.compressed = Some(compressed);
        }
        stream.bytes += chunk.bytes.len() as i64;
        let inflated_size = chunk.body_size.map(|size| size as i64).or(stream.marks.size);
        let body_size = match stream.compressed {
            Some(true) => inflated_size.unwrap_or(-1),
            _ => stream.bytes,
        };
        transfer.push(&chunk.bytes, (!chunk.continues).then_some(body_size));
        transfer.send.repeatable &= transfer.size() <= self.longest_copy;
        Ok(())
    }
}
