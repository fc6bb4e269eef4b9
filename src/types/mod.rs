//! The values that packets are made of.

mod connector;
mod exception_code;
mod federation;
mod handshake;
mod ids;
mod java_string;
mod list;
mod opaque;
mod policy;
mod record;
mod replication;
mod routing;
mod simple_string;
mod text;
mod utf16;
mod vote;
mod xid;

pub use connector::{Connector, Parameter, ParameterValue, Parameters};
pub use exception_code::ExceptionCode;
pub use handshake::Handshake;
pub use ids::{ChannelId, ConsumerId, CorrelationId, MessageId, ProducerId, UserId};
pub use java_string::JavaString;
pub use list::Names;
pub use opaque::{Payload, Secret, Trailing};
pub use routing::{DisconnectReason, RoutingType, RoutingTypes};
pub use simple_string::{SimpleString, Text};
#[cfg(feature = "std")]
pub(crate) use xid::XA_PROTOCOL_ERROR;
pub use xid::{Xid, Xids};

/// The values that only packets between brokers hold: for replication, votes and federation.
pub mod between_brokers {
    pub use super::federation::{
        FederationCredentials, FederationLink, LinkSettings, Transformer, TransformerProperties,
        TransformerProperty, Transformers,
    };
    pub use super::ids::{RecordId, TransactionId};
    pub use super::list::{Ids, Strings};
    pub use super::policy::{
        AddressPolicy, FederationPolicies, FederationPolicy, PolicySet, QueueMatch, QueueMatches,
        QueuePolicy,
    };
    pub(crate) use super::replication::UpdateFlag;
    pub use super::replication::{
        BackupProblem, FileData, FileKind, Journal, JournalOperation, PagedMessage, StopMode,
        SyncKind,
    };
    pub use super::vote::{BackupBallot, Ballot, FailoverBallot, Vote};
}
