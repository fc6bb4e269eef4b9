//! What the limits and policies say, in the order of Artemis's `PagingStoreImpl`.

use super::{
    AddressSettings, Admission, Cause, Decision, DiskPolicy, GranterSettings, Policy, Usage,
};

/// What the rules need to know of an address. An address outside the table has the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Standing {
    pub(super) settings: Option<AddressSettings>,
    pub(super) usage: Usage,
    pub(super) blocked: bool,
}

/// The settings, and the broker-wide usage that they limit.
#[derive(Debug)]
pub(super) struct Rules {
    pub(super) settings: GranterSettings,
    pub(super) memory: Usage,
    pub(super) disk_bytes: u64,
}

#[inline]
fn reached(used: u64, limit: Option<u64>) -> bool {
    limit.is_some_and(|limit| used >= limit)
}

impl Rules {
    pub(super) fn is_exempt(&self, address: &[u8]) -> bool {
        (self.settings.exempt_prefixes.iter()).any(|prefix| address.starts_with(prefix.as_bytes()))
    }

    pub(super) fn is_too_long(&self, address: &[u8]) -> bool {
        address.len() / 2 > self.settings.max_address_len
    }

    #[inline]
    pub(super) fn is_disk_full(&self) -> bool {
        reached(self.disk_bytes, self.settings.disk_max_bytes)
    }

    #[inline]
    pub(super) fn is_memory_full(&self) -> bool {
        reached(self.memory.bytes, self.settings.global_max_bytes)
    }

    #[inline]
    pub(super) fn settings_of<'a>(&'a self, address: &'a Standing) -> &'a AddressSettings {
        address.settings.as_ref().unwrap_or(&self.settings.address_defaults)
    }

    /// The address's own limits come first, so that a release of global memory need visit only the
    /// addresses that it frees.
    #[inline]
    fn fullness(&self, settings: &AddressSettings, usage: Usage) -> Option<Cause> {
        if reached(usage.bytes, settings.max_bytes) {
            Some(Cause::AddressBytes)
        } else if reached(usage.messages, settings.max_messages) {
            Some(Cause::AddressMessages)
        } else {
            self.is_memory_full().then_some(Cause::GlobalMemory)
        }
    }

    #[inline]
    pub(super) fn decide(&self, address: &Standing) -> Decision {
        if address.blocked {
            return Decision::Refuse(Cause::Operator);
        }
        if self.is_disk_full() {
            return match self.settings.disk_policy {
                DiskPolicy::Block => Decision::Park(Cause::Disk),
                DiskPolicy::Fail => Decision::Refuse(Cause::Disk),
                DiskPolicy::Drop => Decision::Grant,
            };
        }
        let settings = self.settings_of(address);
        match (self.fullness(settings, address.usage), settings.policy) {
            (Some(cause), Policy::Block) if settings.flow_control => Decision::Park(cause),
            (Some(cause), Policy::Fail) if settings.flow_control => Decision::Refuse(cause),
            _ => Decision::Grant,
        }
    }

    pub(super) fn admit(&self, address: &Standing) -> Admission {
        match (self.is_disk_full(), self.settings.disk_policy) {
            (true, DiskPolicy::Fail) => return Admission::Reject(Cause::Disk),
            (true, DiskPolicy::Drop) => return Admission::Drop(Cause::Disk),
            _ => {}
        }
        let settings = self.settings_of(address);
        let Some(cause) = self.fullness(settings, address.usage) else {
            return Admission::Accept;
        };
        match settings.policy {
            Policy::Block if settings.flow_control => Admission::Accept,
            Policy::Block | Policy::Page => Admission::Page,
            Policy::Fail => Admission::Reject(cause),
            Policy::Drop => Admission::Drop(cause),
        }
    }
}
