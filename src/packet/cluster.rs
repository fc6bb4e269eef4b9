//! What brokers ask of each other: joining, backups, votes and federation.

use super::{declare::prelude::*, produce::no_trailer};
use crate::wire::WriteRest;

packets! {
    /// Logs a broker in to another, on [`ChannelId::CLUSTER`]. Until that succeeds, the rest of the
    /// channel is ignored.
    #[doc(alias = "ClusterConnectMessage")]
    pub struct ClusterConnect<B> = (CLUSTER_CONNECT, BETWEEN_BROKERS) -> CLUSTER_CONNECT_REPLY {
        /// The cluster's user.
        cluster_user: JavaString<B>,
        /// The cluster's password.
        cluster_password: Secret<JavaString<B>>,
    }

    /// Answers [`ClusterConnect`], also to refuse it.
    #[doc(alias = "ClusterConnectReplyMessage")]
    pub struct ClusterConnectResponse = (CLUSTER_CONNECT_REPLY, BROKERS_RESPONSE) {
        /// Whether the login was right.
        authorized: bool,
    }

    /// A broker joins the cluster, on [`ChannelId::CLUSTER`]. There is no reply.
    #[doc(alias = "NodeAnnounceMessage")]
    pub struct AnnounceNode<B> = (NODE_ANNOUNCE, BETWEEN_BROKERS) {
        /// The node. A primary and its backup share one id.
        node_id: JavaString<B>,
        /// The group that pairs the node with a backup.
        backup_group_name: Option<JavaString<B>> = None,
        /// Whether the sender is the backup.
        backup: bool = false,
        /// Orders the news about one node; Artemis uses the time.
        unique_event_id: i64 = 0,
        /// How to reach the sender, even if it is the backup.
        connector: Option<Connector<B>> = None,
        /// How to reach a primary's backup.
        backup_connector: Option<Connector<B>> = None,
        /// The group that the node scales down to.
        scale_down_group_name: Option<JavaString<B>> = None,
    }

    /// A node has handed its messages to another, which may now take its clients. It travels on
    /// [`ChannelId::CLUSTER`], and there is no reply.
    #[doc(alias = "ScaleDownAnnounceMessage")]
    pub struct AnnounceScaleDown<B> = (SCALEDOWN_ANNOUNCEMENT, BETWEEN_BROKERS) {
        /// The node that took the messages.
        target_node_id: SimpleString<B>,
        /// The node that is leaving.
        scaled_down_node_id: SimpleString<B>,
    }

    /// A backup asks a primary to replicate to it, on [`ChannelId::CLUSTER`]. Success shows only as
    /// traffic on [`ChannelId::REPLICATION`].
    #[doc(alias = "BackupRegistrationMessage")]
    pub struct RegisterBackup<B> = (BACKUP_REGISTRATION, BETWEEN_BROKERS) {
        /// The cluster's user.
        cluster_user: JavaString<B>,
        /// The cluster's password.
        cluster_password: Secret<JavaString<B>>,
        /// Whether the sender is a former primary that wants to take over again.
        wants_failback: bool = false,
        /// How to reach the backup.
        connector: Connector<B>,
    }

    /// Refuses [`RegisterBackup`].
    #[doc(alias = "BackupReplicationStartFailedMessage")]
    pub struct BackupRefusal = (BACKUP_REGISTRATION_FAILED, BETWEEN_BROKERS) {
        /// Why.
        problem: BackupProblem,
    }

    /// Asks a node to run a backup of the sender beside itself, on [`ChannelId::CLUSTER`].
    #[doc(alias = "BackupRequestMessage")]
    pub struct BackupRequest = (BACKUP_REQUEST, BETWEEN_BROKERS) -> BACKUP_REQUEST_RESPONSE {
        /// How many backups the node ran when it voted.
        backups: i32,
        /// The sender's journal, if the two share a store.
        journal_directory: Option<JavaString<B>> = None,
        /// Its bindings, likewise.
        bindings_directory: Option<JavaString<B>> = None,
        /// Its large messages, likewise.
        large_messages_directory: Option<JavaString<B>> = None,
        /// Its pages, likewise.
        paging_directory: Option<JavaString<B>> = None,
        /// The sender, if the backup is to replicate.
        node_id: Option<SimpleString<B>> = None,
    }

    /// Answers [`BackupRequest`].
    #[doc(alias = "BackupResponseMessage")]
    pub struct BackupResponse = (BACKUP_REQUEST_RESPONSE, BROKERS_RESPONSE) {
        /// Whether the backup runs.
        backup_started: bool,
    }

    /// Asks a node for its vote, on [`ChannelId::CLUSTER`].
    #[doc(alias = "QuorumVoteMessage")]
    pub struct QuorumVote<B> = (QUORUM_VOTE, BETWEEN_BROKERS) -> QUORUM_VOTE_REPLY {
        /// The question.
        vote: Vote<B> [rest no_trailer],
    }

    /// Answers [`QuorumVote`].
    #[doc(alias = "QuorumVoteReplyMessage")]
    pub struct QuorumVoteResponse<B> = (QUORUM_VOTE_REPLY, BROKERS_RESPONSE) {
        /// The answer.
        vote: Vote<B> [rest no_trailer],
    }

    /// Asks a broker to connect back and take messages from the sender, on
    /// [`ChannelId::FEDERATION`]. There is no reply.
    #[doc(alias = "FederationDownstreamConnectMessage")]
    pub struct FederationConnect<B> = (FEDERATION_DOWNSTREAM_CONNECT, BETWEEN_BROKERS) {
        /// The federation's name.
        federation_name: JavaString<B>,
        /// The login to connect back with.
        credentials: Option<FederationCredentials<B>> = None,
        /// All of the federation's policies.
        policies: FederationPolicies<B> = FederationPolicies::default(),
        /// All of its transformers.
        transformers: Transformers<B> = Transformers::default(),
        /// How to connect back, and which policies to follow.
        link: FederationLink<B>,
    }
}
