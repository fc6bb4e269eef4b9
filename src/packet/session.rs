//! Creating, reattaching and controlling sessions.

use super::declare::prelude::*;

packets! {
    /// Opens a session, on channel 1. Valid at every version.
    #[doc(alias = "CreateSessionMessage")]
    pub struct CreateSession<B> = (CREATESESSION, FROM_CLIENT.unconfirmed()) -> CREATESESSION_RESP {
        /// Unique on the broker, and all that it takes to reattach. Java uses a UUID.
        name: Secret<JavaString<B>>,
        /// The channel that the session will use.
        session_channel: ChannelId,
        /// The client's version.
        version: Version,
        /// Who connects.
        username: Option<JavaString<B>> = None,
        /// Their password.
        password: Option<Secret<JavaString<B>>> = None,
        /// The largest chunk that the broker should deliver.
        min_large_message_size: i32 = 102_400,
        /// Whether the session takes part in XA transactions.
        xa: bool = false,
        /// Whether sends take effect without a commit.
        auto_commit_sends: bool = true,
        /// Whether acknowledgements take effect without a commit.
        auto_commit_acks: bool = true,
        /// The bytes between confirmations, in both directions; -1 for none.
        confirmation_window_size: i32 = -1,
        /// Whether the broker acknowledges messages before it delivers them.
        pre_acknowledge: bool = false,
        /// Where messages without an address go.
        default_address: Option<JavaString<B>> = None,
    }

    /// As [`CreateSession`], with a client id.
    #[doc(alias = "CreateSessionMessage_V2")]
    pub struct CreateSessionV2<B> = (CREATESESSION_V2, FROM_CLIENT.unconfirmed().since(131)) -> CREATESESSION_RESP {
        /// Unique on the broker, and all that it takes to reattach. Java uses a UUID.
        name: Secret<JavaString<B>>,
        /// The channel that the session will use.
        session_channel: ChannelId,
        /// The client's version.
        version: Version,
        /// Who connects.
        username: Option<JavaString<B>> = None,
        /// Their password.
        password: Option<Secret<JavaString<B>>> = None,
        /// The largest chunk that the broker should deliver.
        min_large_message_size: i32 = 102_400,
        /// Whether the session takes part in XA transactions.
        xa: bool = false,
        /// Whether sends take effect without a commit.
        auto_commit_sends: bool = true,
        /// Whether acknowledgements take effect without a commit.
        auto_commit_acks: bool = true,
        /// The bytes between confirmations, in both directions; -1 for none.
        confirmation_window_size: i32 = -1,
        /// Whether the broker acknowledges messages before it delivers them.
        pre_acknowledge: bool = false,
        /// Where messages without an address go.
        default_address: Option<JavaString<B>> = None,
        /// The JMS client id.
        client_id: Option<JavaString<B>> = None,
    }

    /// The session is open.
    #[doc(alias = "CreateSessionResponseMessage")]
    pub struct CreateSessionResponse = (CREATESESSION_RESP, RESPONSE.unconfirmed()) {
        /// The broker's own newest version, not the agreed one.
        server_version: Version,
    }

    /// Moves a session to a new connection, on channel 1.
    #[doc(alias = "ReattachSessionMessage")]
    pub struct Reattach<B> = (REATTACH_SESSION, FROM_CLIENT.unconfirmed()) -> REATTACH_SESSION_RESP {
        /// The session's name.
        name: Secret<JavaString<B>>,
        /// The number of the last packet that the client received; -1 for none.
        last_confirmed_command_id: i32,
    }

    /// Answers [`Reattach`], after the broker has resent what the client missed.
    #[doc(alias = "ReattachSessionResponseMessage")]
    pub struct ReattachResponse = (REATTACH_SESSION_RESP, RESPONSE.unconfirmed()) {
        /// The number of the last packet that the broker received; -1 for none.
        last_confirmed_command_id: i32,
        /// Whether the session was still there.
        reattached: bool,
    }

    /// Starts deliveries. There is no reply.
    pub struct StartSession = (SESS_START, FROM_CLIENT) {}

    /// Pauses deliveries.
    pub struct StopSession = (SESS_STOP, FROM_CLIENT) -> NULL_RESPONSE {}

    /// Ends the session. The reply is the channel's last packet.
    #[doc(alias = "SessionCloseMessage")]
    pub struct CloseSession = (SESS_CLOSE, FROM_CLIENT) -> NULL_RESPONSE {}

    /// Commits the session's transaction.
    #[doc(alias = "SessionCommitMessage")]
    pub struct Commit = (SESS_COMMIT, FROM_CLIENT) -> NULL_RESPONSE {
        /// Copied into the reply. Java leaves it out when it doesn't wait.
        correlation_id: Option<CorrelationId> [since 132] = None,
    }

    /// Rolls the session's transaction back.
    #[doc(alias = "RollbackMessage")]
    pub struct Rollback = (SESS_ROLLBACK, FROM_CLIENT) -> NULL_RESPONSE {
        /// Whether the last delivery counts toward its message's delivery count.
        consider_last_message_as_delivered: bool = false,
    }

    /// Labels the session. Only very old clients send it.
    #[doc(alias = "SessionAddMetaDataMessage")]
    pub struct AddMetadata<B> = (SESS_ADD_METADATA, FROM_CLIENT.unconfirmed()) -> NULL_RESPONSE {
        /// The name. JMS clients use `jms-session` and `jms-client-id`.
        key: JavaString<B>,
        /// The value.
        data: JavaString<B>,
    }

    /// Labels the session.
    #[doc(alias = "SessionAddMetaDataMessageV2")]
    pub struct AddMetadataV2<B> = (SESS_ADD_METADATA2, FROM_CLIENT) -> NULL_RESPONSE if requires_confirmation {
        /// The name. JMS clients use `jms-session` and `jms-client-id`.
        key: JavaString<B>,
        /// The value.
        data: JavaString<B>,
        /// Whether the broker replies, and the confirmation window counts this packet.
        requires_confirmation: bool = true,
    }

    /// Labels the session, and fails if another has the same label.
    #[doc(alias = "SessionUniqueAddMetaDataMessage")]
    pub struct AddUniqueMetadata<B> = (SESS_UNIQUE_ADD_METADATA, FROM_CLIENT) -> NULL_RESPONSE {
        /// The name. JMS clients use `jms-session` and `jms-client-id`.
        key: JavaString<B>,
        /// The value.
        data: JavaString<B>,
        /// Whether the broker replies, and the confirmation window counts this packet.
        requires_confirmation: bool = true,
    }
}
