//! All 108 packets, one struct for each type code: 81 between clients and brokers, and 27 between
//! brokers.
//!
//! A struct's fields are in wire order, and each field's type says how it is encoded:
//!
//! | Type | Encoding |
//! |---|---|
//! | `i32`, `i64`, ids, codes | big-endian |
//! | `bool` | one byte: `FF` or `00`; any other byte reads as true |
//! | `Option<T>` | `00`, or a marker (`01` for strings, else `FF`) and the value |
//! | `Option<RoutingType>`, `Option<DisconnectReason>` | one byte, -1 for `None` |
//! | `Option<CorrelationId>`, `Option<RecordId>` | no marker: it is there if eight bytes remain |
//! | `Payload` | an i32 length and the bytes |
//! | lists | an i32 count and the items |
//! | `Message`, `Headers`, `Vote`, `PagedMessage` | whatever the packet's other fields leave of the frame |
//!
//! Strings and the other [types](crate::types) describe their own encoding. Packets travel on their
//! session's channel unless they say otherwise.
//!
//! ```
//! use artemis_core_codec::{ChannelId, Encode, Frame, Packet, Version, packet::CreateQueueV2};
//!
//! let request = CreateQueueV2::new("orders".into(), "orders.eu".into()).with_max_consumers(1);
//! let mut bytes = Vec::new();
//! request.encode(ChannelId(10), Version::LATEST, &mut bytes)?;
//!
//! let frame = Frame::new(&bytes[..]).expect("one whole frame");
//! match frame.decode(Version::LATEST)? {
//!     Packet::CreateQueueV2(create) => assert_eq!(create.queue_name, "orders.eu"),
//!     other => panic!("unexpected {other:?}"),
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[macro_use]
mod declare;
mod decode;
mod encode;
mod forms;
mod names;
#[macro_use]
mod parts;
#[macro_use]
mod registry;
mod raw;
mod role;

mod cluster;
mod connection;
mod consume;
mod credit;
mod produce;
mod query;
mod queue;
mod replication;
mod reply;
mod session;
mod topology;
mod xa;

pub use decode::Decode;
pub use encode::Encode;
pub use forms::{AddressInfo, NewQueue, NewSharedQueue, NodeInfo, QueueInfo};
pub use names::{NameKind, NamesError};
pub(crate) use parts::Part;
pub use raw::Raw;
pub use role::{Role, Sender};

use self::declare::prelude::*;
use crate::{DecodeError, Frame};

registry! {
    connection: Ping, Connect, ConnectResponse, Disconnect, DisconnectV2, DisconnectV3,
        SlowConsumerKill;
    topology: SubscribeTopology, SubscribeTopologyV2, Topology, TopologyV2, TopologyV3, TopologyV4;
    session: CreateSession, CreateSessionV2, CreateSessionResponse, Reattach, ReattachResponse,
        StartSession, StopSession, CloseSession, Commit, Rollback, AddMetadata,
        AddMetadataV2, AddUniqueMetadata;
    reply: Exception, NullResponse, PacketsConfirmed;
    queue: CreateAddress, CreateQueue, CreateQueueV2, CreateSharedQueue, CreateSharedQueueV2,
        DeleteQueue;
    query: QueueQuery, QueueQueryResponse, QueueQueryResponseV2, QueueQueryResponseV3,
        BindingQuery, BindingQueryResponse, BindingQueryResponseV2, BindingQueryResponseV3,
        BindingQueryResponseV4, BindingQueryResponseV5;
    credit: CreditRequest, CreditGrant, CreditRefusal;
    produce: CreateProducer, RemoveProducer, SendMessage, SendLarge, SendChunk;
    consume: CreateConsumer, CloseConsumer, FlowToken, Acknowledge, IndividualAcknowledge,
        Expire, ForceDelivery, Deliver, DeliverLarge, DeliverChunk, DisconnectConsumer;
    xa: XaStart, XaEnd, XaCommit, XaPrepare, XaRollback, XaJoin, XaSuspend, XaResume,
        XaForget, XaFailed, XaGetInDoubt, XaSetTimeout, XaGetTimeout, XaResponse,
        XaInDoubtResponse, XaSetTimeoutResponse, XaGetTimeoutResponse;
    cluster: ClusterConnect, ClusterConnectResponse, AnnounceNode, AnnounceScaleDown, RegisterBackup,
        BackupRefusal, BackupRequest, BackupResponse, QuorumVote, QuorumVoteResponse,
        FederationConnect;
    replication: ReplicateAppend, ReplicateAppendTx, ReplicateDelete, ReplicateDeleteTx,
        ReplicatePrepare, ReplicateCommit, ReplicatePageWrite, ReplicatePageEvent,
        ReplicateLargeBegin, ReplicateLargeWrite, ReplicateLargeEnd, SyncStep, SyncFile,
        PrimaryStopping, ReplicationResponse, ReplicationResponseV2;
}
