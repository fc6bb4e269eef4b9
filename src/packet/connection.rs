//! Pings, the opening handshake and disconnects.

use super::declare::prelude::*;

packets! {
    /// Keeps a connection alive, on channel 0. The client sends it and the broker echoes it.
    pub struct Ping = (PING, FROM_BOTH.unconfirmed()) {
        /// How long either end may stay silent; -1 for ever.
        ttl_millis: i64,
    }

    /// Opens a connection, on channel 1. Before Artemis 2.57 it only asked whether a client that
    /// reconnects may fail over to this broker.
    #[doc(alias = "CheckFailoverMessage")]
    pub struct Connect = (CONNECT, FROM_CLIENT) -> CONNECT_RESPONSE {
        /// The node that the client was connected to, if any.
        node_id: Option<JavaString<B>> = None,
        /// The client's version and credentials.
        handshake: Handshake<B> [tail 1] = Handshake::default(),
    }

    /// Answers [`Connect`].
    #[doc(alias = "CheckFailoverReplyMessage")]
    pub struct ConnectResponse = (CONNECT_RESPONSE, RESPONSE) {
        /// Whether the client may use this broker.
        ok_to_failover: bool,
        /// The broker's version.
        handshake: Handshake<B> [tail 1] = Handshake::default(),
    }

    /// The broker is shutting down. Sent below version 125, on channel 0.
    #[doc(alias = "DisconnectMessage")]
    pub struct Disconnect = (DISCONNECT, FROM_BROKER.unconfirmed()) {
        /// The broker's node id.
        node_id: Option<SimpleString<B>> = None,
    }

    /// The broker is going away. Sent at versions 125 to 130, on channel 0.
    #[doc(alias = "DisconnectMessage_V2")]
    pub struct DisconnectV2 = (DISCONNECT_V2, FROM_BROKER.unconfirmed().since(125)) {
        /// The broker's node id.
        node_id: Option<SimpleString<B>> = None,
        /// The node that takes over its messages.
        scale_down_node_id: Option<SimpleString<B>> = None,
    }

    /// The broker is going away, or redirects the client. Sent on channel 0.
    #[doc(alias = "DisconnectMessage_V3")]
    pub struct DisconnectV3 = (DISCONNECT_V3, FROM_BROKER.unconfirmed().since(131)) {
        /// The broker's node id.
        node_id: Option<SimpleString<B>> = None,
        /// Why.
        reason: Option<DisconnectReason> = None,
        /// The node to use instead.
        target_node_id: Option<SimpleString<B>> = None,
        /// How to reach that node.
        target_connector: Option<Connector<B>> = None,
    }

    /// The broker is about to cut the connection because a consumer is too slow. Sent on channel 1.
    #[doc(alias = "DisconnectConsumerWithKillMessage")]
    pub struct SlowConsumerKill = (DISCONNECT_CONSUMER_KILL, FROM_BROKER.since(128)) {
        /// The broker's node id.
        node_id: Option<SimpleString<B>> = None,
    }
}
