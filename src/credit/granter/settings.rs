use std::time::Duration;
use std::vec::Vec;

use crate::SimpleString;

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

/// Declares the `with_*` setter of each field.
macro_rules! setters {
    ($($setter:ident => $field:ident: $kind:ty),* $(,)?) => {$(
        #[doc = concat!("Sets [`", stringify!($field), "`](Self::", stringify!($field), ").")]
        #[must_use]
        pub fn $setter(self, $field: $kind) -> Self {
            Self { $field, ..self }
        }
    )*};
}

/// The limits and policy of an address. It is full when its usage is at or over either limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AddressSettings {
    /// The default is [`Policy::Page`].
    pub policy: Policy,
    /// The limit on bytes in memory. By default there is none.
    pub max_bytes: Option<u64>,
    /// The limit on messages in memory. By default there is none.
    pub max_messages: Option<u64>,
    /// How long a request may stay parked, for any cause, before it is refused. By default, for ever.
    #[doc(alias = "sendFailIfNoSpaceAfterTimeout")]
    pub park_timeout: Option<Duration>,
    /// Whether memory limits hold back credit, which is the default. If not, they apply only as each
    /// message arrives, and [`Policy::Block`] pages. The disk and an operator can still hold it back.
    #[doc(alias = "producerFlowControl")]
    pub flow_control: bool,
}

impl AddressSettings {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            policy: Policy::Page,
            max_bytes: None,
            max_messages: None,
            park_timeout: None,
            flow_control: true,
        }
    }

    setters! {
        with_policy => policy: Policy,
        with_max_bytes => max_bytes: Option<u64>,
        with_max_messages => max_messages: Option<u64>,
        with_park_timeout => park_timeout: Option<Duration>,
        with_flow_control => flow_control: bool,
    }
}

impl Default for AddressSettings {
    fn default() -> Self {
        Self::new()
    }
}

/// The broker-wide limits, and the caps on the granter's own memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GranterSettings {
    /// The settings of an address that has none of its own.
    pub address_defaults: AddressSettings,
    /// With this many bytes in memory over all addresses, every address is full. The default is
    /// 1 GiB.
    pub global_max_bytes: Option<u64>,
    /// The disk is full at this [usage](super::Granter::set_disk_usage). By default it never is.
    pub disk_max_bytes: Option<u64>,
    /// The default is [`DiskPolicy::Block`].
    pub disk_policy: DiskPolicy,
    /// An address that starts with one of these skips every check, so that a full broker can still
    /// be managed. The default is `activemq.management`.
    pub exempt_prefixes: Vec<SimpleString>,
    /// How many addresses may have usage, settings, a block or parked requests at once. The default
    /// is 100,000.
    pub max_addresses: usize,
    /// The longest address, in UTF-16 code units. The default is 1,024.
    pub max_address_len: usize,
    /// How many requests may be parked. The default is 100,000.
    pub max_parked: usize,
    /// How many of those may come from one connection. The default is 10,000.
    pub max_parked_per_connection: usize,
    /// With this many replies waiting to be polled, a request is an error. The default is 200,000.
    pub max_replies: usize,
}

impl GranterSettings {
    /// The defaults.
    pub fn new() -> Self {
        Self {
            address_defaults: AddressSettings::new(),
            global_max_bytes: Some(1 << 30),
            disk_max_bytes: None,
            disk_policy: DiskPolicy::Block,
            exempt_prefixes: Vec::from([SimpleString::from("activemq.management")]),
            max_addresses: 100_000,
            max_address_len: 1_024,
            max_parked: 100_000,
            max_parked_per_connection: 10_000,
            max_replies: 200_000,
        }
    }

    setters! {
        with_address_defaults => address_defaults: AddressSettings,
        with_global_max_bytes => global_max_bytes: Option<u64>,
        with_disk_max_bytes => disk_max_bytes: Option<u64>,
        with_disk_policy => disk_policy: DiskPolicy,
        with_exempt_prefixes => exempt_prefixes: Vec<SimpleString>,
        with_max_addresses => max_addresses: usize,
        with_max_address_len => max_address_len: usize,
        with_max_parked => max_parked: usize,
        with_max_parked_per_connection => max_parked_per_connection: usize,
        with_max_replies => max_replies: usize,
    }
}

impl Default for GranterSettings {
    fn default() -> Self {
        Self::new()
    }
}
