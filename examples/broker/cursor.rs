//! One queue's pending messages: the oldest in memory, the rest in page files.
//!
//! A consumer that keeps up takes each message as it arrives, so nothing gathers here. Otherwise
//! messages wait in memory up to the address's limit, and then in pages. A paged message takes no
//! memory until a consumer reaches it, and goes from its page straight to that consumer.

use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, Read},
};

use artemis_core_codec::{Frame, types::MessageId};
use bytes::{Buf, Bytes};

use crate::disk::{Disk, Extent};

/// A page takes no more messages once it is this large, so that it can be deleted when they go.
const PAGE_SIZE: u64 = 16 << 20;
/// A record is a message's id and charge, the sizes of its frame and its body, and then those two.
const RECORD_HEADER_SIZE: u64 = 32;

/// A message that the broker has accepted, until it is acknowledged.
pub struct Held {
    pub id: MessageId,
    /// The bytes that the granter counts for it, if it counts it at all.
    pub charge: u64,
    pub deliveries: i32,
    place: Place,
}

enum Place {
    Memory(Bytes),
    Page { frame: Extent, body: Extent },
}

impl Held {
    /// The frame that delivers it or, if it is large, starts to.
    pub fn frame(&self) -> io::Result<Frame> {
        let bytes = match &self.place {
            Place::Memory(bytes) => bytes.clone(),
            Place::Page { frame, .. } => frame.to_vec()?.into(),
        };
        Frame::new(bytes).ok_or_else(|| io::Error::other("a page file is corrupt"))
    }

    /// The body of a large message, which is always in a page.
    pub fn large_body(&self) -> Option<Extent> {
        let Place::Page { body, .. } = &self.place else { return None };
        Some(body.clone())
    }
}

#[derive(Default)]
pub struct Cursor {
    /// Older than anything unread in `pages`. Ids ascend, so a message that comes back finds its place.
    ready: BTreeMap<MessageId, Held>,
    /// What is unread of each page.
    pages: VecDeque<Extent>,
    paged: usize,
}

impl Cursor {
    pub fn len(&self) -> usize {
        self.ready.len() + self.paged
    }

    /// While it is, a message kept in memory would overtake those in the pages.
    pub fn is_paging(&self) -> bool {
        self.paged > 0
    }

    pub fn keep(&mut self, id: MessageId, charge: u64, frame: Vec<u8>) {
        self.put_back(Held { id, charge, deliveries: 0, place: Place::Memory(frame.into()) });
    }

    pub fn page(
        &mut self,
        id: MessageId,
        charge: u64,
        frame: &[u8],
        large_body: Option<Extent>,
        disk: &Disk,
    ) -> io::Result<()> {
        let body_size = large_body.as_ref().map_or(0, Extent::len);
        let header = [id.0 as u64, charge, frame.len() as u64, body_size].map(u64::to_be_bytes);
        let record = [header.as_flattened(), frame].concat();

        if self.pages.back().is_none_or(|page| page.file_size() >= PAGE_SIZE) {
            self.pages.push_back(disk.create()?);
        }
        let page = self.pages.back_mut().expect("there is a page by now");
        match large_body {
            Some(body) => page.append(Read::chain(&record[..], body))?,
            None => page.append(&record[..])?,
        }
        self.paged += 1;
        Ok(())
    }

    /// The oldest message. If its page can't be read, it stays there.
    pub fn next(&mut self) -> io::Result<Option<Held>> {
        if let Some((_, held)) = self.ready.pop_first() {
            return Ok(Some(held));
        }
        self.release_pages();
        let Some(page) = self.pages.front_mut().filter(|page| page.len() > 0) else {
            return Ok(None);
        };
        let header = page.clone().split_to(RECORD_HEADER_SIZE).to_vec()?;
        let mut header = &header[..];
        let (id, charge) = (MessageId(header.get_i64()), header.get_u64());
        page.split_to(RECORD_HEADER_SIZE);
        let (frame, body) = (page.split_to(header.get_u64()), page.split_to(header.get_u64()));
        self.paged -= 1;
        Ok(Some(Held { id, charge, deliveries: 0, place: Place::Page { frame, body } }))
    }

    pub fn put_back(&mut self, held: Held) {
        self.ready.insert(held.id, held);
    }

    /// Lets go of the pages that have been read. While unacknowledged messages keep the last one
    /// alive anyway, it takes more, or a slow acknowledger would cost a file for each message.
    pub fn release_pages(&mut self) {
        while let Some(page) = self.pages.front()
            && page.len() == 0
            && (self.pages.len() > 1 || !page.is_shared())
        {
            self.pages.pop_front();
        }
    }
}
