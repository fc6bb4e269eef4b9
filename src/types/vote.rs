//! What the nodes of a cluster vote on.

use alloc::vec::Vec;
use core::fmt;

use bytes::Bytes;

use super::{JavaString, Payload, Secret, SimpleString, record::records};
use crate::{
    ContentError, Storage, Version,
    storage::with_storage,
    wire::{Fault, ParseRest, Reader, Sink, Write, WriteRest},
};

const FAILOVER: &str = "PrimaryFailoverQuorumVote";
/// What [`FAILOVER`] is called in older releases. Newer ones still answer to it.
const OLD_FAILOVER: &str = "LiveFailoverQuorumVote";
const BACKUP: &str = "RequestBackupQuorumVote";

/// A question to the cluster, or one node's answer.
///
/// The handler decides the layout of the rest, which has no length. As in Artemis, that is read only
/// [on demand](Self::ballot), so the vote of any handler passes through.
///
/// ```
/// use artemis_core_codec::types::between_brokers::{BackupBallot, Ballot, Vote};
///
/// let ballot = BackupBallot { backups: 2, node_id: Some("a".into()), backup_available: true };
/// let vote = Vote::from(Ballot::<bytes::Bytes>::Backup(ballot.clone()));
/// assert_eq!(vote.handler, "RequestBackupQuorumVote");
/// assert_eq!(vote.ballot()?, Some(Ballot::Backup(ballot.borrowed())));
/// # Ok::<(), artemis_core_codec::ContentError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Vote<B: Storage = Bytes> {
    /// Names the question.
    pub handler: SimpleString<B>,
    /// The rest of the frame.
    pub content: Payload<B>,
}

/// The content of a [`Vote`] whose handler is one of Artemis's own.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(bound = "", untagged))]
#[non_exhaustive]
pub enum Ballot<B: Storage = Bytes> {
    /// For `PrimaryFailoverQuorumVote` and `LiveFailoverQuorumVote`.
    Failover(FailoverBallot<B>),
    /// For `RequestBackupQuorumVote`.
    Backup(BackupBallot<B>),
}

records! {
    /// Whether a primary is still in the cluster.
    #[doc(alias = "ServerConnectVote")]
    pub struct FailoverBallot {
        /// An answer repeats the question's value if the voter sees the primary, and else turns it
        /// round. A backup asks with false, so true lets it take over.
        vote: bool,
        /// The primary.
        node_id: JavaString<B>,
        /// The primary's connector as Java prints it, settings included, if the voter sees it.
        connector: Option<Secret<JavaString<B>>>,
    }

    /// Which node has room to run a backup.
    #[doc(alias = "RequestBackupVote")]
    pub struct BackupBallot {
        /// How many backups the voter runs; -1 in the question.
        backups: i32,
        /// The voter.
        node_id: Option<JavaString<B>>,
        /// Whether it can run another.
        backup_available: bool,
    }
}

impl<B: Storage> Vote<B> {
    /// The content, or `None` if the handler is unknown.
    ///
    /// # Errors
    /// If the content doesn't have its handler's layout.
    pub fn ballot(&self) -> Result<Option<Ballot<&[u8]>>, ContentError> {
        let mut reader = Reader { rest: &self.content };
        let ballot = if self.handler == FAILOVER || self.handler == OLD_FAILOVER {
            reader.read().map(Ballot::Failover)
        } else if self.handler == BACKUP {
            reader.read().map(Ballot::Backup)
        } else {
            return Ok(None);
        };
        ballot.map(Some).map_err(|fault| fault.in_content("vote", &self.content))
    }

    fn shown(&self) -> shown::Vote<'_> {
        let content = match self.ballot() {
            Ok(Some(ballot)) => shown::Content::Ballot(ballot),
            _ => shown::Content::Bytes(self.content.borrowed()),
        };
        shown::Vote { handler: self.handler.borrowed(), content }
    }
}

/// A vote with its ballot in place of its bytes, where it has one.
#[allow(dead_code, reason = "only `Debug` and `Serialize` read it")]
mod shown {
    use super::{Ballot, Payload, SimpleString};

    #[derive(Debug)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize))]
    pub(super) struct Vote<'a> {
        pub(super) handler: SimpleString<&'a [u8]>,
        pub(super) content: Content<'a>,
    }

    #[derive(Debug)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize), serde(untagged))]
    pub(super) enum Content<'a> {
        Ballot(Ballot<&'a [u8]>),
        Bytes(Payload<&'a [u8]>),
    }
}

impl<B: Storage> From<Ballot<B>> for Vote {
    fn from(ballot: Ballot<B>) -> Self {
        let mut content = Vec::new();
        let handler = match ballot {
            Ballot::Failover(ballot) => {
                ballot.write(&mut content);
                FAILOVER
            }
            Ballot::Backup(ballot) => {
                ballot.write(&mut content);
                BACKUP
            }
        };
        Self { handler: handler.into(), content: Payload(content.into()) }
    }
}

with_storage!(Vote, |this, store| Vote {
    handler: this.handler.map_storage(store),
    content: this.content.map_storage(store),
});

impl<B: Storage> fmt::Debug for Vote<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shown().fmt(f)
    }
}

#[cfg(feature = "serde")]
impl<B: Storage> serde::Serialize for Vote<B> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.shown().serialize(serializer)
    }
}

impl<'a> ParseRest<'a> for Vote<&'a [u8]> {
    #[inline]
    fn parse_rest(bytes: &'a [u8], _: Version) -> Result<Self, Fault> {
        let mut reader = Reader { rest: bytes };
        Ok(Self { handler: reader.field("handler")?, content: Payload(reader.rest) })
    }
}

impl<B: Storage> WriteRest for Vote<B> {
    const DEPENDS_ON_VERSION: bool = false;

    #[inline]
    fn write_rest(&self, _: Version, sink: &mut impl Sink) {
        self.handler.write(sink);
        sink.put(&self.content);
    }
}
