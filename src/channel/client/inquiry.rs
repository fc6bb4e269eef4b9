//! Asks a broker whether it would still know the second copies of a backlog.
//!
//! It remembers only so many ids for an address, and other producers may have pushed ours out during
//! the outage. No request looks an id up, but a send with a known one rolls back its transaction, and
//! the end of an XA branch shows that. So an id that the broker once had goes into a branch that is
//! never committed, in a session of its own.

use std::{collections::BTreeSet, vec::Vec};

use bytes::Bytes;

use super::{ConnectionError, link::Link, producing::Witness};
use crate::{
    ChannelId, Encode, Packet, SimpleString,
    packet::{CloseSession, CreateProducer, SendMessage, XaEnd, XaRollback, XaStart},
    types::{ProducerId, XA_PROTOCOL_ERROR, Xid},
};

/// ```text
///   Session ──▶ Start ──▶ End ──▶ Rollback ──▶ Close ──▶ Nothing
///                 ▲─────────────────┘ the next address
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
enum Awaiting {
    Session,
    Start,
    End,
    Rollback,
    Close,
    Nothing,
}

pub(super) struct Inquiry {
    /// The session whose backlog waits.
    pub(super) subject: ChannelId,
    pub(super) channel: ChannelId,
    /// The last is the one being asked about.
    witnesses: Vec<Witness>,
    /// The addresses whose ids have gone. A broker that can't be asked is taken to remember.
    pub(super) forgotten: BTreeSet<SimpleString>,
    awaiting: Awaiting,
    branch: Xid,
}

impl Inquiry {
    pub(super) fn new(
        link: &mut Link,
        subject: ChannelId,
        channel: ChannelId,
        witnesses: Vec<Witness>,
    ) -> Self {
        let id = Bytes::copy_from_slice(&link.random().to_be_bytes());
        let branch = Xid { format_id: 0, branch_qualifier: id.clone(), global_transaction_id: id };
        let (forgotten, awaiting) = (BTreeSet::new(), Awaiting::Session);
        Self { subject, channel, witnesses, forgotten, awaiting, branch }
    }

    pub(super) fn is_over(&self) -> bool {
        self.awaiting == Awaiting::Nothing
    }

    /// Takes the answer to the request for its session, and then the replies on its channel.
    pub(super) fn handle_reply(
        &mut self,
        link: &mut Link,
        reply: Packet<&[u8]>,
    ) -> Result<(), ConnectionError> {
        self.awaiting = match (self.awaiting, reply) {
            (Awaiting::Session, Packet::CreateSessionResponse(_)) => {
                let producer = CreateProducer::new(ProducerId(0));
                if producer.encoded_len(link.version).is_ok() {
                    self.write(link, producer)?;
                }
                self.start_next(link)?
            }
            // Outside a branch the message would be delivered, so it can't go any sooner.
            (Awaiting::Start, Packet::XaResponse(start)) if !start.error => self.ask(link)?,
            (Awaiting::Start, Packet::XaResponse(_) | Packet::Exception(_)) => self.close(link)?,
            (Awaiting::End, Packet::XaResponse(end)) => {
                let known = end.error && end.response_code == XA_PROTOCOL_ERROR;
                self.forgotten.extend(self.witnesses.pop().filter(|_| !known).map(|it| it.address));
                Awaiting::Rollback
            }
            (Awaiting::Rollback, Packet::XaResponse(_)) => self.start_next(link)?,
            (Awaiting::Session | Awaiting::Close, Packet::Exception(_))
            | (Awaiting::Close, Packet::NullResponse(_)) => Awaiting::Nothing,
            (_, other) => return Err(ConnectionError::StrayReply(other.packet_type())),
        };
        Ok(())
    }

    fn start_next(&self, link: &mut Link) -> Result<Awaiting, ConnectionError> {
        if self.witnesses.is_empty() {
            return self.close(link);
        }
        self.write(link, XaStart::new(self.branch.clone()))?;
        Ok(Awaiting::Start)
    }

    fn ask(&self, link: &mut Link) -> Result<Awaiting, ConnectionError> {
        if let Some(witness) = self.witnesses.last() {
            self.write(link, SendMessage::new(witness.stand_in()).with_requires_response(false))?;
        }
        self.write(link, XaEnd::new(self.branch.clone()))?;
        self.write(link, XaRollback::new(self.branch.clone()))?;
        Ok(Awaiting::End)
    }

    fn close(&self, link: &mut Link) -> Result<Awaiting, ConnectionError> {
        self.write(link, CloseSession::new())?;
        Ok(Awaiting::Close)
    }

    fn write(&self, link: &mut Link, packet: impl Encode) -> Result<(), ConnectionError> {
        Ok(packet.encode(self.channel, link.version, &mut link.output)?)
    }
}
