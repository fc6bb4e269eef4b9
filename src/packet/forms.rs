//! Packets that have gained fields under new type codes. Programs deal in the newest form of each,
//! and convert at the wire.

use super::{declare::prelude::*, *};

/// What a broker says of a queue, at any version.
pub type QueueInfo<B = Bytes> = QueueQueryResponseV3<B>;
/// What a broker says of an address, at any version.
pub type AddressInfo<B = Bytes> = BindingQueryResponseV5<B>;
/// What a broker says of a node of its cluster, at any version.
pub type NodeInfo<B = Bytes> = TopologyV4<B>;
/// A request for a queue, at any version.
pub type NewQueue<B = Bytes> = CreateQueueV2<B>;
/// A request for a queue that sessions share, at any version.
pub type NewSharedQueue<B = Bytes> = CreateSharedQueueV2<B>;

/// For each newest form: how to start one, and the fields that each older form shares with it.
/// `old = new` is a field that was renamed.
macro_rules! forms {
    ($($new:ident = $blank:expr => {$($old:ident: $($field:ident $(= $renamed:ident)?)*;)*})*) => {
        $($(
            impl<B: Storage> From<$new<B>> for $old<B> {
                /// Leaves out what this form lacks.
                fn from(new: $new<B>) -> Self {
                    Self { $($field: either!([$(new.$renamed)?] new.$field),)* trailing: Trailing::default() }
                }
            }

            impl<B: Storage> From<$old<B>> for $new<B> {
                /// What the older form lacks gets its default.
                fn from(old: $old<B>) -> Self {
                    let mut new = <$new as crate::MapStorage>::map_storage(&$blank, |_| B::default());
                    $(*either!([$(&mut new.$renamed)?] &mut new.$field) = old.$field;)*
                    new
                }
            }
        )*)*

        impl<B: Storage> Packet<B> {
            /// The same packet in its newest form, so that one match arm serves every version.
            #[must_use]
            pub fn into_newest(self) -> Self {
                match self {
                    $($(Self::$old(old) => Self::$new(old.into()),)*)*
                    newest => newest,
                }
            }
        }
    };
}

forms! {
    QueueQueryResponseV3 = QueueInfo::new(false) => {
        QueueQueryResponse: exists durable temporary consumer_count message_count filter address name;
        QueueQueryResponseV2: exists durable temporary consumer_count message_count filter address name
            auto_create_queues;
    }
    BindingQueryResponseV5 = AddressInfo::new(false) => {
        BindingQueryResponse: exists queue_names;
        BindingQueryResponseV2: exists queue_names auto_create_queues;
        BindingQueryResponseV3: exists queue_names auto_create_queues auto_create_addresses;
        BindingQueryResponseV4: exists queue_names auto_create_queues auto_create_addresses
            default_purge_on_no_consumers default_max_consumers default_exclusive default_last_value
            default_last_value_key default_non_destructive default_consumers_before_dispatch
            default_delay_before_dispatch;
    }
    TopologyV4 = NodeInfo::new(JavaString::default(), Version::OLDEST) => {
        Topology: exit node_id primary backup last;
        TopologyV2: exit node_id unique_event_id primary backup last backup_group_name;
        TopologyV3: exit node_id unique_event_id primary backup last backup_group_name
            scale_down_group_name;
    }
    DisconnectV3 = DisconnectV3::new() => {
        Disconnect: node_id;
        DisconnectV2: node_id scale_down_node_id = target_node_id;
    }
    CreateSessionV2 = CreateSessionV2::new("".into(), ChannelId(0), Version::OLDEST) => {
        CreateSession: name session_channel version username password min_large_message_size xa
            auto_commit_sends auto_commit_acks confirmation_window_size pre_acknowledge default_address;
    }
    CreateQueueV2 = NewQueue::new("".into(), "".into()) => {
        CreateQueue: address queue_name filter durable temporary requires_response;
    }
    CreateSharedQueueV2 = NewSharedQueue::new("".into(), "".into()) => {
        CreateSharedQueue: address queue_name filter durable requires_response;
    }
}

/// The first of these forms that `$version` has.
macro_rules! first_known {
    ($packet:expr, $version:expr, $($form:ident)|+, else $oldest:ident) => {
        $(if <$form>::ROLE.since <= $version {
            $form::from($packet).into()
        } else)+ {
            $oldest::from($packet).into()
        }
    };
}

impl<B: Storage> QueueInfo<B> {
    /// This reply in the form that a client waits for at `version`.
    pub fn for_version(self, version: Version) -> Packet<B> {
        first_known!(self, Some(version), QueueQueryResponseV3 | QueueQueryResponseV2, else QueueQueryResponse)
    }
}

impl<B: Storage> AddressInfo<B> {
    /// This reply in the form that a client waits for at `version`.
    pub fn for_version(self, version: Version) -> Packet<B> {
        first_known!(self, Some(version),
            BindingQueryResponseV5 | BindingQueryResponseV4 | BindingQueryResponseV3 | BindingQueryResponseV2,
            else BindingQueryResponse)
    }
}

impl<B: Storage> NodeInfo<B> {
    /// This news in the form that Artemis gives it at `version`, which is `None` if the client has
    /// announced none.
    pub fn for_version(self, version: impl Into<Option<Version>>) -> Packet<B> {
        let version = version.into();
        if version < Some(Version::OLDEST) {
            Topology::from(self).into()
        } else if self.exit {
            TopologyV2::from(self).into()
        } else if self.primary.is_some() || self.backup.is_some() {
            first_known!(self, version, TopologyV4 | TopologyV3, else TopologyV2)
        } else {
            first_known!(self, version, TopologyV4, else TopologyV2)
        }
    }
}

impl<B: Storage> DisconnectV3<B> {
    /// This notice in the form that a client reads at `version`, which is `None` if it has announced
    /// none. Below 131 there is no reason and no redirect, and a target takes over the messages.
    pub fn for_version(self, version: impl Into<Option<Version>>) -> Packet<B> {
        let version = version.into();
        first_known!(self, version, DisconnectV3 | DisconnectV2, else Disconnect)
    }
}

impl<B: Storage> CreateSessionV2<B> {
    /// This request in the form that a broker reads at `version`, which is `None` while unknown.
    /// Below 131 there is no client id.
    pub fn for_version(self, version: impl Into<Option<Version>>) -> Packet<B> {
        let version = version.into();
        first_known!(self, version, CreateSessionV2, else CreateSession)
    }
}

impl<B: Storage> NewQueue<B> {
    /// This request in the form that a broker reads at `version`. Below 129 the address's prefix
    /// stands for the routing type, and a request with any other newer setting can't be encoded.
    pub fn for_version(self, version: Version) -> Packet<B> {
        let older = CreateQueue::from(self.clone());
        let kept = Self::from(older.clone())
            .with_routing_type(self.routing_type)
            .with_auto_created(self.auto_created);
        if version < Version::ROUTING_TYPES && kept == self { older.into() } else { self.into() }
    }
}
