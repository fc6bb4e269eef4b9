//! News of the cluster's nodes, on channel 0.

use super::declare::prelude::*;

packets! {
    /// Asks for news of the cluster. Only very old clients send it.
    #[doc(alias = "SubscribeClusterTopologyUpdatesMessage")]
    pub struct SubscribeTopology = (SUBSCRIBE_TOPOLOGY, FROM_CLIENT) {
        /// Whether the subscriber is another broker.
        cluster_connection: bool = false,
    }

    /// Asks for news of the cluster, and announces the client's version.
    #[doc(alias = "SubscribeClusterTopologyUpdatesMessageV2")]
    pub struct SubscribeTopologyV2 = (SUBSCRIBE_TOPOLOGY_V2, FROM_CLIENT) {
        /// Whether the subscriber is another broker.
        cluster_connection: bool = false,
        /// The client's version. The broker keeps to it, whatever a session request says later.
        client_version: Version,
    }

    /// A node joined or left. Sent to clients that announced no version.
    #[doc(alias = "ClusterTopologyChangeMessage")]
    pub struct Topology<B> = (CLUSTER_TOPOLOGY, FROM_BROKER) {
        /// Whether the node has left.
        exit: bool = false,
        /// The node.
        node_id: JavaString<B>,
        /// How to reach the node. With no connector at all, it is the broker that you are connected
        /// to.
        primary: Option<Connector<B>> [unless exit] = None,
        /// How to reach its backup.
        backup: Option<Connector<B>> [unless exit] = None,
        /// Whether the topology is now complete. A Java client waits for this.
        last: bool [unless exit] = false,
    }

    /// A node joined or left. At every version, this is the packet for a node that left.
    #[doc(alias = "ClusterTopologyChangeMessage_V2")]
    pub struct TopologyV2<B> = (CLUSTER_TOPOLOGY_V2, FROM_BROKER) {
        /// Whether the node has left.
        exit: bool = false,
        /// The node.
        node_id: JavaString<B>,
        /// Orders the news about one node; Artemis uses the time.
        unique_event_id: i64 = 0,
        /// How to reach the node. With no connector at all, it is the broker that you are connected
        /// to.
        primary: Option<Connector<B>> [unless exit] = None,
        /// How to reach its backup.
        backup: Option<Connector<B>> [unless exit] = None,
        /// Whether the topology is now complete. A Java client waits for this.
        last: bool [unless exit] = false,
        /// The group that pairs the node with a backup.
        backup_group_name: Option<JavaString<B>> [tail 1] = None,
    }

    /// A node joined. Clustered brokers send it at versions 125 to 130.
    #[doc(alias = "ClusterTopologyChangeMessage_V3")]
    pub struct TopologyV3<B> = (CLUSTER_TOPOLOGY_V3, FROM_BROKER.since(125)) {
        /// Whether the node has left.
        exit: bool = false,
        /// The node.
        node_id: JavaString<B>,
        /// Orders the news about one node; Artemis uses the time.
        unique_event_id: i64 = 0,
        /// How to reach the node. With no connector at all, it is the broker that you are connected
        /// to.
        primary: Option<Connector<B>> [unless exit] = None,
        /// How to reach its backup.
        backup: Option<Connector<B>> [unless exit] = None,
        /// Whether the topology is now complete. A Java client waits for this.
        last: bool [unless exit] = false,
        /// The group that pairs the node with a backup.
        backup_group_name: Option<JavaString<B>> = None,
        /// The group that the node scales down to.
        scale_down_group_name: Option<JavaString<B>> = None,
    }

    /// A node joined.
    #[doc(alias = "ClusterTopologyChangeMessage_V4")]
    pub struct TopologyV4<B> = (CLUSTER_TOPOLOGY_V4, FROM_BROKER.since(131)) {
        /// Whether the node has left.
        exit: bool = false,
        /// The node.
        node_id: JavaString<B>,
        /// Orders the news about one node; Artemis uses the time.
        unique_event_id: i64 = 0,
        /// How to reach the node. With no connector at all, it is the broker that you are connected
        /// to.
        primary: Option<Connector<B>> [unless exit] = None,
        /// How to reach its backup.
        backup: Option<Connector<B>> [unless exit] = None,
        /// Whether the topology is now complete. A Java client waits for this.
        last: bool [unless exit] = false,
        /// The group that pairs the node with a backup.
        backup_group_name: Option<JavaString<B>> = None,
        /// The group that the node scales down to.
        scale_down_group_name: Option<JavaString<B>> = None,
        /// The broker's own newest version, not the agreed one.
        server_version: Version,
    }
}
