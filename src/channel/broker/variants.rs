//! A broker fills in the newest form of a packet, and sends the one that the client's version knows.

use crate::{
    Packet, Storage, Version,
    packet::{
        BindingQueryResponse, BindingQueryResponseV2, BindingQueryResponseV3,
        BindingQueryResponseV4, BindingQueryResponseV5, Disconnect, DisconnectV2, DisconnectV3,
        QueueQueryResponse, QueueQueryResponseV2, QueueQueryResponseV3, Topology, TopologyV2,
        TopologyV3, TopologyV4,
    },
};

/// Moves the named fields into another form of a packet. Those after a `;` get the values given.
macro_rules! convert {
    ($from:expr => $to:ident { $($field:ident),* $(; $($other:ident: $value:expr),*)? }) => {
        $to { $($field: $from.$field,)* $($($other: $value,)*)? trailing: Default::default() }
    };
}

pub(super) use convert;

impl<B: Storage> QueueQueryResponseV3<B> {
    /// This reply in the form that a client waits for at `version`.
    pub fn for_version(self, version: Version) -> Packet<B> {
        macro_rules! older {
            ($to:ident $(, $more:ident)*) => {
                convert!(self => $to {
                    exists, durable, temporary, consumer_count, message_count, filter, address, name
                    $(, $more)*
                }).into()
            };
        }
        match version.0 {
            129.. => self.into(),
            126.. => older!(QueueQueryResponseV2, auto_create_queues),
            _ => older!(QueueQueryResponse),
        }
    }
}

impl<B: Storage> BindingQueryResponseV5<B> {
    /// This reply in the form that a client waits for at `version`.
    pub fn for_version(self, version: Version) -> Packet<B> {
        macro_rules! older {
            ($to:ident $(, $more:ident)*) => {
                convert!(self => $to { exists, queue_names $(, $more)* }).into()
            };
        }
        match version.0 {
            135.. => self.into(),
            129.. => older!(
                BindingQueryResponseV4,
                auto_create_queues,
                auto_create_addresses,
                default_purge_on_no_consumers,
                default_max_consumers,
                default_exclusive,
                default_last_value,
                default_last_value_key,
                default_non_destructive,
                default_consumers_before_dispatch,
                default_delay_before_dispatch
            ),
            127.. => older!(BindingQueryResponseV3, auto_create_queues, auto_create_addresses),
            126 => older!(BindingQueryResponseV2, auto_create_queues),
            _ => older!(BindingQueryResponse),
        }
    }
}

impl<B: Storage> TopologyV4<B> {
    /// This news in the form that Artemis gives it at `version`, which is `None` if the client has
    /// announced none.
    pub fn for_version(self, version: impl Into<Option<Version>>) -> Packet<B> {
        macro_rules! older {
            ($to:ident $(, $more:ident)*) => {
                convert!(self => $to { exit, node_id, primary, backup, last $(, $more)* }).into()
            };
        }
        let clustered = self.primary.is_some() || self.backup.is_some();
        match version.into() {
            Some(Version(131..)) if !self.exit => self.into(),
            Some(Version(125..)) if !self.exit && clustered => {
                older!(TopologyV3, unique_event_id, backup_group_name, scale_down_group_name)
            }
            Some(Version(122..)) => older!(TopologyV2, unique_event_id, backup_group_name),
            _ => older!(Topology),
        }
    }
}

impl<B: Storage> DisconnectV3<B> {
    /// This notice in the form that a client reads at `version`, which is `None` if it has announced
    /// none. Below 131 there is no reason and no redirect, and a target takes over the messages.
    pub fn for_version(self, version: impl Into<Option<Version>>) -> Packet<B> {
        match version.into() {
            Some(Version(131..)) => self.into(),
            Some(Version(125..)) => {
                convert!(self => DisconnectV2 { node_id; scale_down_node_id: self.target_node_id })
                    .into()
            }
            _ => convert!(self => Disconnect { node_id }).into(),
        }
    }
}
