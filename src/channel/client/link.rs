//! What all the sessions of a client share.

use std::{
    format,
    time::{Instant, UNIX_EPOCH},
};

use bytes::BytesMut;

use super::{
    ClientSettings, Event, RequestId, buffers::Buffers, events::Events, producing::Witnesses,
    recovery::TemporaryQueues,
};
use crate::{JavaString, Version};

/// A secured Artemis cuts the connection over a larger frame.
pub(super) const MAX_FRAME_SIZE: usize = 128 << 10;

pub(super) struct Link {
    pub(super) settings: ClientSettings,
    pub(super) output: BytesMut,
    pub(super) events: Events,
    pub(super) buffers: Buffers,
    /// The version in force. Sessions write nothing until one of them has settled it.
    pub(super) version: Version,
    /// The time that the caller gave last.
    pub(super) now: Instant,
    pub(super) temporary_queues: TemporaryQueues,
    pub(super) witnesses: Witnesses,
    last_request: i64,
    draws: u64,
}

impl Link {
    pub(super) fn new(settings: ClientSettings, now: Instant) -> Self {
        Self {
            version: settings.version,
            settings,
            output: BytesMut::new(),
            events: Events::default(),
            buffers: Buffers::default(),
            now,
            temporary_queues: TemporaryQueues::default(),
            witnesses: Witnesses::default(),
            last_request: 0,
            draws: 0,
        }
    }

    /// Ids start at 1, since brokers put -1 or 0 in the reply to a request that has none.
    #[inline]
    pub(super) fn next_request(&mut self) -> RequestId {
        self.last_request += 1;
        RequestId(self.last_request)
    }

    #[inline]
    pub(super) fn emit(&mut self, event: Event) {
        self.events.push(event);
    }

    /// A limit of 0 still lets one thing through at a time.
    #[inline]
    pub(super) fn has_room(&self) -> bool {
        self.output.len() < self.settings.max_output.max(1)
    }

    pub(super) fn epoch_millis(&self) -> i64 {
        let elapsed = (self.settings.clock)().duration_since(UNIX_EPOCH).unwrap_or_default();
        elapsed.as_millis() as i64
    }

    pub(super) fn random(&mut self) -> u128 {
        self.draws += 1;
        if let Some(seed) = self.settings.seed {
            // The low bits stay free for those who count up from a draw.
            return u128::from(seed) << 64 | u128::from(self.draws) << 40;
        }
        let mut bytes = [0; size_of::<u128>()];
        getrandom::fill(&mut bytes).expect("the system provides randomness");
        u128::from_be_bytes(bytes)
    }

    pub(super) fn random_name(&mut self) -> JavaString {
        format!("{:032x}", self.random()).into()
    }
}
