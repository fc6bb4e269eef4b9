//! Which packets are calls, what answers each, and their variants by version.

use std::boxed::Box;

use super::{Error, Rejection};
use crate::{
    Encode, Packet, PacketType, Version,
    packet::{BindingQueryResponseV5, CreateQueue, CreateQueueV2, QueueQueryResponseV3},
    types::CorrelationId,
};

/// The answer to a call. One in an older layout comes as the newest, with defaults for the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reply {
    /// It succeeded, and there is no more to say.
    Done,
    /// The answer to a [`QueueQuery`](crate::packet::QueueQuery).
    Queue(Box<QueueQueryResponseV3>),
    /// The answer to a [`BindingQuery`](crate::packet::BindingQuery).
    Address(Box<BindingQueryResponseV5>),
    /// The answer to an XA request. An [`XaResponse`](crate::packet::XaResponse) can report an error.
    Xa(Box<Packet>),
}

/// The kind of reply that a request waits for. An exception answers any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Expect {
    Done,
    Queue,
    Address,
    Xa(PacketType),
}

/// A reply, before it is known what it answers.
pub(super) struct Answer {
    /// `None` for an exception.
    pub(super) kind: Option<Expect>,
    pub(super) correlation: Option<CorrelationId>,
    pub(super) result: Result<Reply, Rejection>,
}

/// Builds `$new` from those of its fields that the older `$old` has.
macro_rules! upgrade {
    ($old:expr => $new:ident: $($field:ident)*) => {{
        let old = $old.detach();
        let mut new = $new::new(old.exists);
        $(new.$field = old.$field;)*
        Box::new(new)
    }};
}

impl Answer {
    #[inline]
    pub(super) fn done(correlation: Option<CorrelationId>) -> Self {
        Self::new(Some(Expect::Done), correlation, Ok(Reply::Done))
    }

    #[inline]
    fn new(
        kind: Option<Expect>,
        correlation: Option<CorrelationId>,
        result: Result<Reply, Rejection>,
    ) -> Self {
        Self { kind, correlation: correlation.filter(|id| id.0 > 0), result }
    }

    /// `None` if no request on a session is answered by such a packet.
    pub(super) fn of(packet: Packet<&[u8]>) -> Option<Self> {
        let queue = |reply| (Expect::Queue, Reply::Queue(reply));
        let address = |reply| (Expect::Address, Reply::Address(reply));
        let (kind, reply) = match packet {
            Packet::Exception(it) => {
                return Some(Self::new(None, it.correlation_id, Err(it.into())));
            }
            Packet::NullResponse(it) => return Some(Self::done(it.correlation_id)),
            Packet::QueueQueryResponse(it) => queue(upgrade!(it => QueueQueryResponseV3:
                durable temporary consumer_count message_count filter address name)),
            Packet::QueueQueryResponseV2(it) => queue(upgrade!(it => QueueQueryResponseV3:
                durable temporary consumer_count message_count filter address name auto_create_queues)),
            Packet::QueueQueryResponseV3(it) => queue(Box::new(it.detach())),
            Packet::BindingQueryResponse(it) => {
                address(upgrade!(it => BindingQueryResponseV5: queue_names))
            }
            Packet::BindingQueryResponseV2(it) => {
                address(upgrade!(it => BindingQueryResponseV5: queue_names auto_create_queues))
            }
            Packet::BindingQueryResponseV3(it) => address(upgrade!(it => BindingQueryResponseV5:
                queue_names auto_create_queues auto_create_addresses)),
            Packet::BindingQueryResponseV4(it) => address(upgrade!(it => BindingQueryResponseV5:
                queue_names auto_create_queues auto_create_addresses default_purge_on_no_consumers
                default_max_consumers default_exclusive default_last_value default_last_value_key
                default_non_destructive default_consumers_before_dispatch default_delay_before_dispatch)),
            Packet::BindingQueryResponseV5(it) => address(Box::new(it.detach())),
            Packet::XaResponse(_)
            | Packet::XaInDoubtResponse(_)
            | Packet::XaSetTimeoutResponse(_)
            | Packet::XaGetTimeoutResponse(_) => {
                (Expect::Xa(packet.packet_type()), Reply::Xa(Box::new(packet.detach())))
            }
            _ => return None,
        };
        Some(Self::new(Some(kind), None, Ok(reply)))
    }
}

/// Makes `request` ask for a reply in a form that `version` has, and says which reply that is.
pub(super) fn prepare(request: &mut Packet, version: Option<Version>) -> Result<Expect, Error> {
    if let Packet::CreateQueueV2(create) = request
        && create.encoded_len(version).is_err()
        && let Some(older) = without_settings(create)
    {
        *request = older.into();
    }
    match request {
        Packet::CreateAddress(it) => it.requires_response = true,
        Packet::CreateQueue(it) => it.requires_response = true,
        Packet::CreateQueueV2(it) => it.requires_response = true,
        Packet::CreateSharedQueue(it) => it.requires_response = true,
        Packet::CreateSharedQueueV2(it) => it.requires_response = true,
        Packet::AddMetadataV2(it) => it.requires_confirmation = true,
        Packet::AddUniqueMetadata(it) => it.requires_confirmation = true,
        Packet::Commit(it) => it.correlation_id = None,
        Packet::Rollback(_) | Packet::DeleteQueue(_) | Packet::StopSession(_) => {}
        Packet::QueueQuery(_) => return Ok(Expect::Queue),
        Packet::BindingQuery(_) => return Ok(Expect::Address),
        Packet::XaStart(_)
        | Packet::XaEnd(_)
        | Packet::XaCommit(_)
        | Packet::XaPrepare(_)
        | Packet::XaRollback(_)
        | Packet::XaJoin(_)
        | Packet::XaSuspend(_)
        | Packet::XaResume(_)
        | Packet::XaForget(_) => return Ok(Expect::Xa(PacketType::SESS_XA_RESP)),
        Packet::XaGetInDoubt(_) => return Ok(Expect::Xa(PacketType::SESS_XA_INDOUBT_XIDS_RESP)),
        Packet::XaSetTimeout(_) => return Ok(Expect::Xa(PacketType::SESS_XA_SET_TIMEOUT_RESP)),
        Packet::XaGetTimeout(_) => return Ok(Expect::Xa(PacketType::SESS_XA_GET_TIMEOUT_RESP)),
        other => return Err(Error::WrongPacket(other.packet_type())),
    }
    Ok(Expect::Done)
}

/// The same request for a broker from before routing types, if it sets nothing else that is newer.
fn without_settings(create: &CreateQueueV2) -> Option<CreateQueue> {
    let plain = CreateQueueV2::new(create.address.clone(), create.queue_name.clone())
        .with_filter(create.filter.clone())
        .with_durable(create.durable)
        .with_temporary(create.temporary)
        .with_requires_response(create.requires_response)
        .with_routing_type(create.routing_type);
    (plain == *create).then(|| {
        CreateQueue::new(plain.address, plain.queue_name)
            .with_filter(plain.filter)
            .with_durable(plain.durable)
            .with_temporary(plain.temporary)
    })
}

/// Whether a message that the client still holds would land in the wrong transaction after this.
pub(super) fn ends_transaction(request: &Packet) -> bool {
    matches!(
        request,
        Packet::Commit(_) | Packet::Rollback(_) | Packet::XaEnd(_) | Packet::XaSuspend(_)
    )
}
