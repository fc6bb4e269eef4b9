use std::{
    fmt, io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use artemis_core_codec::{channel::client::Event, types::MessageId};
use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, ReadBuf};

use super::inbox::Inbox;
use crate::{Error, Result};

/// A body as it travels, inflated if need be. From [`Delivery::reader`](crate::Delivery::reader).
///
/// If the message goes back to its queue meanwhile, reading fails and it will be delivered again.
pub struct BodyReader {
    unread: Bytes,
    /// `Ok(None)` if `unread` is the last.
    rest: Result<Option<(Arc<Inbox>, MessageId)>>,
}

impl BodyReader {
    pub(super) fn whole(body: Result<Bytes>) -> Self {
        Self { unread: body.clone().unwrap_or_default(), rest: body.map(|_| None) }
    }

    pub(super) fn streamed(inbox: Arc<Inbox>, message: MessageId) -> Self {
        Self { unread: Bytes::new(), rest: Ok(Some((inbox, message))) }
    }
}

/// `None` at the end of the body.
fn poll_piece(
    cx: &mut Context<'_>,
    inbox: &Inbox,
    message: MessageId,
) -> Poll<Result<Option<Bytes>>> {
    let mut streamed = inbox.streamed();
    let Some(download) = streamed.as_mut().filter(|it| it.message_id() == message) else {
        let reason = "its consumer has gone on to the next message";
        return Poll::Ready(Err(Error::Unreadable(reason.into())));
    };
    let mut piece = Vec::new();
    while !download.read(&mut piece)? {
        if download.is_complete() {
            return Poll::Ready(Ok(None));
        }
        match ready!(inbox.poll_event(cx))? {
            Some((Event::Chunk(_, chunk), _)) => download.push(chunk),
            Some((Event::Marker(..), _)) => inbox.request_marker()?,
            Some(_) => {
                *streamed = None;
                return Poll::Ready(Err(Error::NotHeld));
            }
            None => return Poll::Ready(Err(Error::Closed)),
        }
    }
    Poll::Ready(Ok(Some(piece.into())))
}

impl AsyncRead for BodyReader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        out: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        while self.unread.is_empty() {
            let Some((inbox, message)) = self.rest.clone().map_err(io::Error::other)? else {
                break;
            };
            match ready!(poll_piece(cx, &inbox, message)) {
                Ok(Some(piece)) => self.unread = piece,
                end => self.rest = end.map(|_| None),
            }
        }
        let count = self.unread.len().min(out.remaining());
        out.put_slice(&self.unread[..count]);
        self.unread.advance(count);
        Poll::Ready(Ok(()))
    }
}

impl fmt::Debug for BodyReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BodyReader").finish_non_exhaustive()
    }
}
