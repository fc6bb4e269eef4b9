//! What all the sessions of a connection share.

use core::hash::BuildHasher;
use std::{collections::VecDeque, hash::RandomState, time::Instant};

use bytes::BytesMut;

use super::{ClientSettings, ConnectionError, Event, RequestId};
use crate::{
    ChannelId, ContentError, Encode, Version,
    message::{Headers, PropertiesBuilder, keys},
};

pub(super) struct Link {
    pub(super) settings: ClientSettings,
    pub(super) output: BytesMut,
    pub(super) events: VecDeque<Event>,
    /// Fixed by the first session, since cached frames have its layouts.
    pub(super) version: Option<Version>,
    /// The time that the caller gave last.
    pub(super) now: Instant,
    /// Something that ends the connection, found where it could not be returned.
    pub(super) fault: Option<ConnectionError>,
    last_request: i64,
}

impl Link {
    pub(super) fn new(settings: ClientSettings, now: Instant) -> Self {
        let (output, events) = Default::default();
        Self { settings, output, events, version: None, now, fault: None, last_request: 0 }
    }

    /// The version to announce on a new connection.
    pub(super) fn own_version(&self) -> Version {
        self.version.unwrap_or(self.settings.version.clamp(Version::OLDEST, Version::LATEST))
    }

    /// Ids start at 1, since brokers put -1 or 0 in the reply to a request that has none.
    #[inline]
    pub(super) fn next_request(&mut self) -> RequestId {
        self.last_request += 1;
        RequestId(self.last_request)
    }

    /// Writes a packet that no confirmation window counts.
    pub(super) fn write(&mut self, channel: ChannelId, packet: &impl Encode) {
        let written = packet.encode(channel, self.version, &mut self.output);
        self.check(written);
    }

    #[inline]
    pub(super) fn check(&mut self, result: Result<(), impl Into<ConnectionError>>) {
        if let Err(error) = result {
            self.fault.get_or_insert(error.into());
        }
    }
}

/// Bits that nobody can guess: the standard library keys this hash from the system's randomness.
pub(super) fn random() -> u128 {
    let keyed = RandomState::new();
    u128::from(keyed.hash_one(0)) << 64 | u128::from(keyed.hash_one(1))
}

/// Gives messages ids by which the broker recognises one that is sent again.
pub(super) struct DuplicateIds {
    origin: u128,
    properties: PropertiesBuilder,
}

impl DuplicateIds {
    pub(super) fn new() -> Self {
        Self { origin: random(), properties: PropertiesBuilder::new() }
    }

    /// An id that the application has set is kept.
    #[inline]
    pub(super) fn stamp<'a>(
        &'a mut self,
        headers: &mut Headers<&'a [u8]>,
        id: RequestId,
    ) -> Result<(), ContentError> {
        if headers.duplicate_id()?.is_none() {
            let value = self.origin.wrapping_add(id.0 as u128).to_be_bytes();
            self.properties.copy_from(headers.properties)?;
            headers.properties = self.properties.set(keys::DUPLICATE_ID, &value[..]).build();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_bit_of_a_random_number_varies() {
        let draws = [(); 100].map(|()| super::random());
        assert_eq!(draws.iter().fold(0, |any, draw| any | draw), u128::MAX);
        assert_eq!(draws.iter().fold(u128::MAX, |all, draw| all & draw), 0);
    }
}
