use std::time::Duration;
use std::vec::Vec;

use crate::{SimpleString, settings::settings};

/// What happens when an address, or the broker's memory as a whole, is full.
///
/// ```
/// use artemis_core_codec::SimpleString;
/// use artemis_core_codec::credit::*;
///
/// let (orders, full) = (SimpleString::from("orders"), Cause::AddressBytes);
/// let mut granter = Granter::new(GranterSettings::new());
/// granter.add_message(&orders, 1_000)?;
///
/// for (policy, request, message) in [
///     (Policy::Page, Decision::Grant, Admission::Page),
///     (Policy::Block, Decision::Park(full), Admission::Accept),
///     (Policy::Fail, Decision::Refuse(full), Admission::Reject(full)),
///     (Policy::Drop, Decision::Grant, Admission::Drop(full)),
/// ] {
///     let limits = AddressSettings::new().with_policy(policy).with_max_bytes(Some(1_000));
///     granter.configure(&orders, Some(limits))?;
///     assert_eq!(granter.status(&orders).decision, request);
///     assert_eq!(granter.admit(&orders), message);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[doc(alias = "AddressFullMessagePolicy")]
pub enum Policy {
    /// Grant credit, and write new messages to disk.
    #[default]
    Page,
    /// Park requests until there is room. Messages already paid for are accepted.
    Block,
    /// Refuse requests, and reject messages.
    Fail,
    /// Grant credit, and discard new messages.
    Drop,
}

/// What happens when the disk is full. It comes before the address's [`Policy`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[doc(alias = "DiskFullMessagePolicy")]
pub enum DiskPolicy {
    /// Park requests until there is room. Messages already paid for follow the address's policy.
    #[default]
    Block,
    /// Refuse requests, and reject messages.
    Fail,
    /// Grant credit, and discard new messages.
    Drop,
}

settings! {
    /// The limits and policy of an address. It is full when its usage is at or over either limit.
    #[derive(Copy)]
    pub struct AddressSettings {
        /// The default is [`Policy::Page`].
        policy: Policy = Policy::Page,
        /// The limit on bytes in memory. By default there is none.
        max_bytes: Option<u64> = None,
        /// The limit on messages in memory. By default there is none.
        max_messages: Option<u64> = None,
        /// How long a request may stay parked, for any cause, before it is refused. By default, for ever.
        #[doc(alias = "sendFailIfNoSpaceAfterTimeout")]
        park_timeout: Option<Duration> = None,
        /// Whether memory limits hold back credit, which is the default. If not, they apply only as each
        /// message arrives, and [`Policy::Block`] pages. The disk and an operator can still hold it back.
        #[doc(alias = "producerFlowControl")]
        flow_control: bool = true,
    }

    /// The broker-wide limits, and the caps on the granter's own memory.
    pub struct GranterSettings {
        /// The settings of an address that has none of its own.
        address_defaults: AddressSettings = AddressSettings::new(),
        /// With this many bytes in memory over all addresses, every address is full. The default is
        /// 1 GiB.
        global_max_bytes: Option<u64> = Some(1 << 30),
        /// The disk is full at this [usage](super::Granter::set_disk_usage). By default it never is.
        disk_max_bytes: Option<u64> = None,
        /// The default is [`DiskPolicy::Block`].
        disk_policy: DiskPolicy = DiskPolicy::Block,
        /// An address that starts with one of these skips every check, so that a full broker can still
        /// be managed. The default is `activemq.management`.
        exempt_prefixes: Vec<SimpleString> = Vec::from(["activemq.management".into()]),
        /// How many addresses may have usage, settings, a block or parked requests at once. The default
        /// is 100,000.
        max_addresses: usize = 100_000,
        /// The longest address, in UTF-16 code units. The default is 1,024.
        max_address_len: usize = 1_024,
        /// How many requests may be parked. The default is 100,000.
        max_parked: usize = 100_000,
        /// How many of those may come from one connection. The default is 10,000.
        max_parked_per_connection: usize = 10_000,
        /// With this many replies waiting to be polled, a request is an error. The default is 200,000.
        max_replies: usize = 200_000,
    }
}
