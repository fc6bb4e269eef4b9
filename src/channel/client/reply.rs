//! A broker's replies, without their versions.

use core::time::Duration;
use std::{boxed::Box, vec::Vec};

use super::{Error, Rejection};
use crate::{
    Encode, Packet, PacketType,
    packet::{AddressInfo, Exception, NullResponse, QueueInfo},
    types::{CorrelationId, Xid},
};

/// `XAER_NOTA`: the broker has no such branch.
pub(super) const XA_UNKNOWN_BRANCH: i32 = -4;
const XA_ERROR: i32 = -3;
/// `XAER_RMERR`, `XAER_RMFAIL`, `XA_HEURMIX`, `XA_HEURCOM` and `XA_HEURHAZ`.
const XA_DOUBTS: [i32; 5] = [XA_ERROR, -7, 5, 7, 8];

/// The answer to a call that succeeded. What an older broker doesn't say has its default.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reply {
    /// There is no more to say.
    Done,
    /// The answer to a [`QueueQuery`](crate::packet::QueueQuery).
    Queue(Box<QueueInfo>),
    /// The answer to a [`BindingQuery`](crate::packet::BindingQuery).
    Address(Box<AddressInfo>),
    /// The answer to [`XaGetInDoubt`](crate::packet::XaGetInDoubt): the branches that await a
    /// decision.
    Branches(Vec<Xid>),
    /// The answer to [`XaGetTimeout`](crate::packet::XaGetTimeout).
    Timeout(Duration),
}

/// A reply, before it is known what it answers.
pub(super) struct Answer {
    /// In its newest form.
    pub(super) packet_type: PacketType,
    pub(super) correlation: Option<CorrelationId>,
    pub(super) result: Result<Reply, Error>,
}

impl Answer {
    #[inline]
    pub(super) fn done(reply: &NullResponse<&[u8]>) -> Self {
        Self::new(PacketType::NULL_RESPONSE, reply.correlation_id, Ok(Reply::Done))
    }

    pub(super) fn exception(exception: Exception<&[u8]>) -> Self {
        let rejection = Rejection::from(exception);
        let error = match rejection.is_decision() {
            true => Error::Rejected(rejection),
            false => Error::Rejected(rejection).in_doubt(),
        };
        Self::new(PacketType::EXCEPTION, exception.correlation_id, Err(error))
    }

    /// One of the replies that say more than yes or no. `None` for any other packet.
    pub(super) fn detailed(packet: Packet<&[u8]>) -> Option<Self> {
        let packet = packet.into_newest();
        let result = match packet {
            Packet::QueueQueryResponseV3(it) => Ok(Reply::Queue(Box::new(it.detach()))),
            Packet::BindingQueryResponseV5(it) => Ok(Reply::Address(Box::new(it.detach()))),
            Packet::XaResponse(it) if it.error => {
                let message = it.message.map(|text| text.detach());
                let error = Error::Xa { code: it.response_code, message };
                Err(if XA_DOUBTS.contains(&it.response_code) { error.in_doubt() } else { error })
            }
            Packet::XaSetTimeoutResponse(it) if !it.ok => {
                Err(Error::Xa { code: XA_ERROR, message: None })
            }
            Packet::XaResponse(_) | Packet::XaSetTimeoutResponse(_) => Ok(Reply::Done),
            Packet::XaInDoubtResponse(it) => {
                Ok(Reply::Branches(it.xids.iter().map(|xid| xid.detach()).collect()))
            }
            Packet::XaGetTimeoutResponse(it) => {
                Ok(Reply::Timeout(Duration::from_secs(it.timeout_seconds.max(0) as u64)))
            }
            _ => return None,
        };
        Some(Self::new(packet.packet_type(), None, result))
    }

    #[inline]
    fn new(
        packet_type: PacketType,
        correlation: Option<CorrelationId>,
        result: Result<Reply, Error>,
    ) -> Self {
        Self { packet_type, correlation: correlation.filter(|id| id.0 > 0), result }
    }
}
