use core::mem;

#[cfg(feature = "compression")]
use super::zlib::Inflater;
use super::{Chunk, LargeMessageError};
use crate::{
    Storage,
    packet::{DeliverLarge, SendLarge},
};

/// Checks one large message's [`Chunk`]s and hands on its body, piece by piece. It keeps none of it.
#[derive(Debug)]
pub struct Reassembler {
    announced: Option<u64>,
    /// The last chunk of a compressed upload gives a size that the chunks don't add up to.
    last_chunk_gives_size: bool,
    received: u64,
    complete: bool,
    #[cfg(feature = "compression")]
    inflater: Option<Inflater>,
}

impl Reassembler {
    /// How large a compressed delivery may inflate, unless you set another limit: 1 GiB.
    #[cfg(feature = "compression")]
    pub const DEFAULT_MAX_INFLATED_SIZE: u64 = 1 << 30;

    /// For a consumer: the pieces are the body that the producer wrote, inflated if need be.
    ///
    /// # Errors
    /// If the properties are malformed, or the body is compressed and the `compression` feature is off.
    pub fn for_delivery<B: Storage>(start: &DeliverLarge<B>) -> Result<Self, LargeMessageError> {
        let plain = Self::new(start.large_message_size.try_into().ok(), false);
        match start.headers.is_compressed()? {
            false => Ok(plain),
            #[cfg(feature = "compression")]
            true => {
                Ok(Self { inflater: Some(Inflater::new(Self::DEFAULT_MAX_INFLATED_SIZE)), ..plain })
            }
            #[cfg(not(feature = "compression"))]
            true => Err(LargeMessageError::CompressionDisabled),
        }
    }

    /// For a broker: the pieces are the body as it travels, so a compressed one stays compressed.
    ///
    /// # Errors
    /// If the properties are malformed.
    pub fn for_upload<B: Storage>(start: &SendLarge<B>) -> Result<Self, LargeMessageError> {
        Ok(Self::new(None, !start.headers.is_compressed()?))
    }

    fn new(announced: Option<u64>, last_chunk_gives_size: bool) -> Self {
        Self {
            announced,
            last_chunk_gives_size,
            received: 0,
            complete: false,
            #[cfg(feature = "compression")]
            inflater: None,
        }
    }

    /// The same reassembler with another limit on the size of an inflated body.
    #[cfg(feature = "compression")]
    #[must_use]
    pub fn with_max_inflated_size(mut self, limit: u64) -> Self {
        if let Some(inflater) = &mut self.inflater {
            inflater.limit = limit;
        }
        self
    }

    /// Takes the next piece of the body off `chunk`. Call it until it returns `None`.
    ///
    /// # Errors
    /// If the chunks don't add up to the announced size, or a compressed body is corrupt or too large.
    pub fn next_piece<'a, 'chunk: 'a>(
        &'a mut self,
        chunk: &mut Chunk<'chunk>,
    ) -> Result<Option<&'a [u8]>, LargeMessageError> {
        let unread = &mut chunk.bytes.0;
        if self.complete && !unread.is_empty() {
            return Err(LargeMessageError::AfterEnd);
        }
        let received = self.received + unread.len() as u64;
        let announced = self.announced.or(chunk.body_size.filter(|_| self.last_chunk_gives_size));
        if let Some(announced) = announced
            && (received > announced || (received < announced && !chunk.continues))
        {
            return Err(LargeMessageError::WrongSize { announced, received });
        }

        #[cfg(feature = "compression")]
        let piece = match &mut self.inflater {
            Some(inflater) => inflater.next_piece(unread, !chunk.continues)?,
            None => mem::take(unread),
        };
        #[cfg(not(feature = "compression"))]
        let piece = mem::take(unread);
        self.received = received - unread.len() as u64;
        self.complete |= piece.is_empty() && !chunk.continues;
        Ok((!piece.is_empty()).then_some(piece))
    }

    /// Whether the whole body has been handed on, and was found right.
    pub fn is_complete(&self) -> bool {
        self.complete
    }
}
