use alloc::string::ToString;
use core::fmt::Display;

use crate::{
    Encode, Packet, Storage, Version,
    packet::{Exception, NullResponse, Sender},
    types::{CorrelationId, ExceptionCode},
};

/// A client is waiting: this builds the reply that it will recognise.
///
/// A Java client ignores a reply with the wrong correlation id, and drops the connection when its
/// wait runs out. A reply that nobody waits for can end an unrelated call.
///
/// ```
/// use artemis_core_codec::{
///     Packet, Version,
///     channel::broker::ReplyTo,
///     packet::{Commit, StartSession},
///     types::CorrelationId,
/// };
///
/// let commit = Packet::from(Commit::new().with_correlation_id(Some(CorrelationId(-2))));
/// let reply_to = ReplyTo::of(&commit, Version::LATEST).expect("a commit is always answered");
/// assert_eq!(reply_to.success().correlation_id, Some(CorrelationId(-2)));
///
/// assert_eq!(ReplyTo::of(&Packet::from(StartSession::new()), Version::LATEST), None);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplyTo(Option<CorrelationId>);

impl ReplyTo {
    /// For the requests on [`ChannelId::CONTROL`](crate::ChannelId::CONTROL), which have no id.
    pub const UNCORRELATED: Self = Self(None);

    /// How to answer `request`, or `None` if it must not be answered, even when it fails.
    pub fn of<B: Storage>(request: &Packet<B>, version: Version) -> Option<Self> {
        let since = |first, id: Option<CorrelationId>| {
            (version >= first).then_some(id.unwrap_or(CorrelationId::NONE))
        };
        let from_client =
            request.packet_type().role().is_some_and(|role| role.sender == Sender::Client);
        request.expected_reply().filter(|_| from_client).map(|_| match request {
            Packet::SendMessage(send) => {
                Self(since(Version::CORRELATION_IDS, Some(send.correlation_id)))
            }
            Packet::SendChunk(chunk) => Self(since(Version::CORRELATION_IDS, chunk.correlation_id)),
            Packet::Commit(commit) => Self(since(Version::COMMIT_IDS, commit.correlation_id)),
            _ => Self::UNCORRELATED,
        })
    }

    /// The request succeeded. Queries, consumer creation, XA and the requests on the control channel
    /// have replies of their own instead.
    pub fn success(self) -> NullResponse {
        NullResponse::new().with_correlation_id(Some(self.0.unwrap_or(CorrelationId::NONE)))
    }

    /// The request failed. This ends a call of any kind.
    pub fn failure(self, code: ExceptionCode, message: impl Display) -> Exception {
        Exception::new(code)
            .with_message(Some(message.to_string().as_str().into()))
            .with_correlation_id(self.0)
    }
}

/// The grant or refusal to send on the channel of the reply's session.
#[cfg(feature = "std")]
impl From<crate::credit::Reply> for Packet {
    fn from(reply: crate::credit::Reply) -> Self {
        match reply.refusal {
            None => crate::packet::CreditGrant::new(reply.credits, reply.address).into(),
            Some(_) => crate::packet::CreditRefusal::new(reply.credits, reply.address).into(),
        }
    }
}
