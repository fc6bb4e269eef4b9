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
pub use federation::{
    FederationCredentials, FederationLink, LinkSettings, Transformer, TransformerProperties,
    TransformerProperty, Transformers,
};
pub use handshake::Handshake;
pub use ids::{
    ChannelId, ConsumerId, CorrelationId, MessageId, ProducerId, RecordId, TransactionId, UserId,
};
pub use java_string::JavaString;
pub use list::{Ids, Names, Strings};
pub use opaque::{Payload, Secret, Trailing};
pub use policy::{
    AddressPolicy, Policies, Policy, PolicySet, QueueMatch, QueueMatches, QueuePolicy,
};
pub(crate) use replication::UpdateFlag;
pub use replication::{
    BackupProblem, FileData, FileKind, Journal, JournalOperation, PagedMessage, StopMode, SyncKind,
};
pub use routing::{DisconnectReason, RoutingType, RoutingTypes};
pub use simple_string::{SimpleString, Text};
pub use vote::{BackupBallot, Ballot, FailoverBallot, Vote};
pub use xid::{Xid, Xids};
