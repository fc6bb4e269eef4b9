//! A session's default address and its upload.

use std::{borrow::Cow, mem};

use super::Refusal;
use crate::{
    SimpleString,
    large::{LargeMessageError, Reassembler},
    message::{Headers, keys},
    packet::{SendChunk, SendLarge},
    types::ExceptionCode,
};

pub(super) struct Producing {
    /// The session request's, or else the first that a message named.
    default_address: Option<SimpleString>,
    /// Only the last chunk has a reply, so a failure waits here for that chunk.
    upload: Option<Result<Upload, Refusal>>,
}

struct Upload {
    headers: Headers,
    reassembler: Reassembler,
}

impl Producing {
    pub(super) fn new(default_address: Option<SimpleString>) -> Self {
        Self { default_address, upload: None }
    }

    /// Where a message goes that names `given`.
    #[inline]
    pub(super) fn address<'a>(
        &mut self,
        given: Option<SimpleString<&'a [u8]>>,
    ) -> Result<SimpleString<Cow<'a, [u8]>>, Refusal> {
        if self.default_address.is_none() {
            self.default_address = given.map(|address| address.detach());
        }
        Ok(SimpleString::from_utf16le(match (given, &self.default_address) {
            (Some(given), _) => Cow::Borrowed(given.into_bytes()),
            (None, Some(default)) => Cow::Owned(default.as_bytes().into()),
            (None, None) => return Err(Refusal::illegal("the message has no address")),
        }))
    }

    /// Returns the headers, unless the upload has failed already.
    pub(super) fn start_upload(&mut self, start: &SendLarge<&[u8]>) -> Option<Headers> {
        let upload = self.address(start.headers.address).and_then(|address| {
            let mut headers = start.headers.detach();
            headers.address = Some(address.detach());
            Ok(Upload { headers, reassembler: Reassembler::for_upload(start).map_err(bad_body)? })
        });
        self.upload.insert(upload).as_ref().ok().map(|upload| upload.headers.clone())
    }

    pub(super) fn fail_upload(&mut self, refusal: Refusal) {
        self.upload = Some(Err(refusal));
    }

    /// Checks a chunk. With the last one come the message's final headers.
    pub(super) fn continue_upload(
        &mut self,
        packet: SendChunk<&[u8]>,
    ) -> Result<Option<Headers>, Refusal> {
        let unstarted = || Err(Refusal::illegal("no large message has been started"));
        let upload =
            mem::take(&mut self.upload).unwrap_or_else(unstarted).and_then(|mut upload| {
                let mut chunk = packet.into();
                while upload.reassembler.next_piece(&mut chunk).map_err(bad_body)?.is_some() {}
                Ok(upload)
            });
        if packet.continues {
            return self.upload.insert(upload).as_ref().map(|_| None).map_err(Refusal::clone);
        }
        let mut headers = upload?.headers;
        // Consumers read the body's size from here.
        if packet.message_body_size >= 0 {
            let mut properties =
                headers.properties.to_builder().map_err(|error| bad_body(error.into()))?;
            headers.properties =
                properties.set(keys::LARGE_SIZE, packet.message_body_size).build().detach();
        }
        Ok(Some(headers))
    }
}

fn bad_body(error: LargeMessageError) -> Refusal {
    Refusal::new(ExceptionCode::LARGE_MESSAGE_ERROR_BODY, error)
}
