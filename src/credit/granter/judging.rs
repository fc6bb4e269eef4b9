//! Applies the rules to a new request, and again to parked ones whenever something changes.

use std::time::Instant;

use super::addresses::Wait;
use super::rules::Standing;
use super::{Cause, Decision, Granter, Reply, SessionId, Usage};
use crate::SimpleString;
use crate::credit::UsageError;

impl Granter {
    /// The standing of an address, or why the table could not take it.
    pub(super) fn standing(&self, name: &[u8], slot: Option<usize>) -> Result<Standing, Cause> {
        if let Some(slot) = slot {
            Ok(self.addresses.entries[slot].standing)
        } else if self.rules.is_too_long(name) {
            Err(Cause::AddressTooLong)
        } else if self.addresses.entries.len() >= self.rules.settings.max_addresses {
            Err(Cause::TooManyAddresses)
        } else {
            Ok(Standing::default())
        }
    }

    pub(super) fn decide(&self, name: &[u8], slot: Option<usize>) -> Decision {
        if self.rules.is_exempt(name) {
            return Decision::Grant;
        }
        self.standing(name, slot)
            .map_or_else(Decision::Refuse, |standing| self.rules.decide(&standing))
    }

    /// The refusal that a request gets if it can't be parked.
    pub(super) fn check_room_to_park(&self, reply: &Reply) -> Option<Decision> {
        let settings = &self.rules.settings;
        if self.rules.is_too_long(reply.address.as_bytes()) {
            return Some(Decision::Refuse(Cause::AddressTooLong));
        }
        let full = self.parking.len() >= settings.max_parked
            || self.parking.len_from(reply.session.connection)
                >= settings.max_parked_per_connection;
        full.then_some(Decision::Refuse(Cause::TooManyParked))
    }

    /// Answers those of an address's parked requests that need wait no longer, oldest first.
    pub(super) fn settle(&mut self, slot: usize, now: Option<Instant>) {
        let address = &self.addresses.entries[slot];
        let timeout = self.rules.settings_of(&address.standing).park_timeout;
        let mut wait = None;
        while let Some((session, since)) = self.parking.oldest(slot) {
            let deadline = timeout.and_then(|timeout| since.checked_add(timeout));
            let expired = deadline.zip(now).is_some_and(|(end, now)| end <= now);
            let refusal = match self.decide(address.name.as_bytes(), Some(slot)) {
                Decision::Grant => None,
                Decision::Park(cause) if !expired => {
                    wait = Some(Wait { cause, deadline });
                    break;
                }
                Decision::Park(cause) | Decision::Refuse(cause) => Some(cause),
            };
            let reply = self.parking.pop(slot, session);
            self.replies.extend(reply.map(|reply| Reply { refusal, ..reply }));
        }
        self.addresses.file(slot, wait);
    }

    pub(super) fn settle_all(&mut self) {
        for slot in self.parking.slots() {
            self.settle(slot, None);
        }
    }

    pub(super) fn release_broker_wide(&mut self) {
        for (cause, full) in [
            (Cause::Disk, self.rules.is_disk_full()),
            (Cause::GlobalMemory, self.rules.is_memory_full()),
        ] {
            while !full && let Some(slot) = self.addresses.pop_waiting_on(cause) {
                self.settle(slot, None);
            }
        }
    }

    pub(super) fn unpark_session(&mut self, session: SessionId) {
        for slot in self.parking.slots_of(session) {
            while self.parking.pop(slot, session).is_some() {}
            self.settle(slot, None);
        }
    }

    /// Changes an address's standing, then answers what that frees. An error changes nothing.
    pub(super) fn change(
        &mut self,
        address: SimpleString<&[u8]>,
        change: impl FnOnce(&mut Usage, &mut Standing) -> Result<(), UsageError>,
    ) -> Result<(), UsageError> {
        let name = address.bare_address();
        let slot = self.addresses.find(name.as_bytes());
        let mut standing = (self.standing(name.as_bytes(), slot)).map_err(UsageError::Untracked)?;
        change(&mut self.rules.memory, &mut standing)?;
        let slot = slot.unwrap_or_else(|| self.addresses.insert(name.detach()));
        self.addresses.entries[slot].standing = standing;
        self.settle(slot, None);
        self.release_broker_wide();
        Ok(())
    }

    pub(super) fn change_usage(
        &mut self,
        address: SimpleString<&[u8]>,
        removed: Option<u64>,
        added: Option<u64>,
    ) -> Result<(), UsageError> {
        let [removed, added] = [removed, added]
            .map(|size| size.map_or_else(Usage::default, |bytes| Usage { bytes, messages: 1 }));
        self.change(address, |memory, standing| {
            let changed =
                |usage: Usage| usage.changed(removed, added).ok_or(UsageError::OutOfRange);
            (*memory, standing.usage) = (changed(*memory)?, changed(standing.usage)?);
            Ok(())
        })
    }
}
