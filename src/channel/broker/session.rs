//! One session: turns its packets into requests, and answers into their consequences.

use std::{boxed::Box, mem, vec::Vec};

use super::{
    FatalError, Refusal, Request, Responder, Returned,
    consuming::{Consuming, Ready},
    outbox::Outbox,
    producing::Producing,
    queues,
    replies::{Debt, Outcome, Purpose, Replies},
};
use crate::{
    ChannelId, Encode, Packet, PacketType,
    packet::{CreateSessionV2, DisconnectConsumer, NewSharedQueue, SendChunk, XaResponse},
    types::{ConsumerId, ExceptionCode, MessageId, XA_PROTOCOL_ERROR},
};

/// The work that belongs to a transaction.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Coverage {
    sends: bool,
    acknowledgements: bool,
}

pub(super) struct Session<T> {
    channel: ChannelId,
    pub(super) replies: Replies,
    producing: Producing,
    pub(super) consuming: Consuming<T>,
    /// Under XA, nothing outside a branch.
    transacts: Coverage,
    /// What an XA branch takes in.
    branch: Coverage,
    /// What the open transaction has acknowledged.
    acknowledged: Vec<T>,
    /// Why it can only roll back.
    failure: Option<Refusal>,
    /// Unanswered requests whose failure a commit or a last chunk has to report.
    open_parts: usize,
    closing: bool,
}

impl<T> Session<T> {
    pub(super) fn new(request: &CreateSessionV2<&[u8]>, max_consumers: usize) -> Self {
        let (none, asked) = (
            Coverage::default(),
            Coverage {
                sends: !request.auto_commit_sends,
                acknowledgements: !request.auto_commit_acks,
            },
        );
        let (transacts, branch) = if request.xa { (none, asked) } else { (asked, none) };
        Self {
            channel: request.session_channel,
            replies: Replies::new(request.session_channel, request.confirmation_window_size),
            producing: Producing::new(request.default_address.map(|name| name.units().collect())),
            consuming: Consuming::new(request, max_consumers),
            transacts,
            branch,
            acknowledged: Vec::new(),
            failure: None,
            open_parts: 0,
            closing: false,
        }
    }

    /// Whether a packet's meaning depends on answers that are still to come.
    #[inline]
    pub(super) fn must_wait(&self, packet_type: PacketType) -> bool {
        use PacketType as P;
        self.open_parts > 0
            && matches!(
                packet_type,
                P::SESS_COMMIT
                    | P::SESS_ROLLBACK
                    | P::SESS_XA_END
                    | P::SESS_XA_ROLLBACK
                    | P::SESS_SEND_LARGE
                    | P::SESS_SEND_CONTINUATION
            )
    }

    pub(super) fn is_closing(&self) -> bool {
        self.closing
    }

    /// Returns what the broker has to do, if anything.
    #[inline]
    pub(super) fn handle<'a>(
        &mut self,
        packet: Packet<&'a [u8]>,
        debt: Debt,
        ready: &mut Ready,
    ) -> Option<Request<'a, T>> {
        Some(match packet {
            Packet::SendMessage(send) => match self.producing.address(send.message.headers.address)
            {
                Ok(address) => {
                    let (message, transacted) = (send.message, self.transacts.sends);
                    Request::Send { address, message, transacted, reply: self.open_send(debt) }
                }
                Err(refusal) => return self.refuse_send(debt, refusal),
            },
            Packet::CreditRequest(request) => {
                self.replies.settle(debt, Ok(()));
                Request::Credit { address: request.address, credits: request.credits }
            }
            Packet::Acknowledge(ack) => {
                return self.acknowledge(ack.consumer_id, ack.message_id, true, debt);
            }
            Packet::IndividualAcknowledge(ack) => {
                return self.acknowledge(ack.consumer_id, ack.message_id, false, debt);
            }
            Packet::FlowToken(token) => {
                self.consuming.handle_token(&token, ready);
                return self.settle(debt, Ok(()));
            }
            other => return self.handle_rare(other, debt, ready),
        })
    }

    fn handle_rare<'a>(
        &mut self,
        packet: Packet<&'a [u8]>,
        debt: Debt,
        ready: &mut Ready,
    ) -> Option<Request<'a, T>> {
        let mut label = |key, value, unique| Request::Metadata {
            key,
            value,
            unique,
            reply: self.replies.open(debt, Purpose::Plain),
        };
        Some(match packet {
            Packet::AddMetadata(add) => label(add.key, add.data, false),
            Packet::AddMetadataV2(add) => label(add.key, add.data, false),
            Packet::AddUniqueMetadata(add) => label(add.key, add.data, true),

            Packet::CreateAddress(address) => {
                Request::CreateAddress { address, reply: self.open(debt) }
            }
            Packet::CreateQueue(old) => {
                let queue = Box::new(queues::from_oldest(old));
                Request::CreateQueue { queue, shared: false, reply: self.open(debt) }
            }
            Packet::CreateQueueV2(queue) => Request::CreateQueue {
                queue: Box::new(queue),
                shared: false,
                reply: self.open(debt),
            },
            Packet::CreateSharedQueue(old) => {
                return self.handle_rare(NewSharedQueue::from(old).into(), debt, ready);
            }
            Packet::CreateSharedQueueV2(shared) => Request::CreateQueue {
                queue: Box::new(queues::from_shared(shared)),
                shared: true,
                reply: self.open(debt),
            },
            Packet::DeleteQueue(delete) => {
                Request::DeleteQueue { name: delete.queue_name, reply: self.open(debt) }
            }
            Packet::QueueQuery(query) => {
                Request::QueueQuery { name: query.queue_name, reply: self.open(debt) }
            }
            Packet::BindingQuery(query) => {
                Request::AddressQuery { address: query.address, reply: self.open(debt) }
            }

            Packet::SendLarge(start) => match self.producing.start_upload(&start) {
                Some(headers) => {
                    Request::StartUpload { headers, reply: self.open_part(debt, Purpose::Upload) }
                }
                None => return self.settle(debt, Ok(())).or(Some(Request::AbortUpload)),
            },
            Packet::SendChunk(chunk) => self.continue_upload(chunk, debt),

            Packet::CreateConsumer(consumer) => {
                let reply = self
                    .replies
                    .open(debt, Purpose::NewConsumer(consumer.consumer_id, debt.number));
                if let Err(refusal) = self.consuming.create(&consumer, debt.number) {
                    self.answer(debt.number, Err(refusal));
                    return None;
                }
                Request::CreateConsumer { consumer, reply }
            }
            Packet::CloseConsumer(close) => match self.consuming.close(close.consumer_id) {
                Some(returned) => Request::CloseConsumer {
                    consumer: close.consumer_id,
                    returned,
                    reply: self.open(debt),
                },
                None => return self.settle(debt, Ok(())),
            },
            Packet::ForceDelivery(force) => match self.consuming.force(&force) {
                Some(marker) => {
                    let reply = self.replies.open(debt, Purpose::Flush(Box::new(marker)));
                    Request::Flush { consumer: force.consumer_id, reply }
                }
                None => return self.settle(debt, Ok(())),
            },
            Packet::Expire(expired) => {
                self.replies.settle(debt, Ok(()));
                let covered =
                    self.consuming.acknowledge(expired.consumer_id, expired.message_id, false);
                Request::Expire { message: covered.ok()?.pop()? }
            }
            Packet::StartSession(_) | Packet::StopSession(_) => {
                self.consuming.set_started(matches!(packet, Packet::StartSession(_)), ready);
                return self.settle(debt, Ok(()));
            }

            Packet::Commit(_) if self.failure.is_none() => Request::Commit {
                acknowledged: mem::take(&mut self.acknowledged),
                reply: self.open(debt),
            },
            Packet::Commit(_) => {
                let failure = self.failure.take();
                let returned = self.undo_acknowledgements();
                self.open_rollback(returned, Purpose::Rollback(failure), debt)
            }
            // Even without a transaction, Java empties its consumers' buffers before it asks for this.
            Packet::Rollback(rollback) => {
                let returned = self.give_back(rollback.consider_last_message_as_delivered.into());
                self.open_rollback(returned, Purpose::Rollback(None), debt)
            }
            Packet::XaStart(_) if self.has_branches() => {
                self.transacts = self.branch;
                return self.answer_for_branch(debt, branch_success());
            }
            Packet::XaEnd(_) if self.has_branches() => {
                self.transacts = Coverage::default();
                // As in Artemis. A client learns by this whether an id is still known.
                let outcome = match self.failure.as_ref().map(|failure| failure.code) {
                    Some(ExceptionCode::DUPLICATE_ID_REJECTED) => {
                        Ok(Some(Box::new(XaResponse::new(true, XA_PROTOCOL_ERROR).into())))
                    }
                    _ => branch_success(),
                };
                return self.answer_for_branch(debt, outcome);
            }
            Packet::XaRollback(_) if self.has_branches() => {
                let returned = self.give_back(0);
                self.open_rollback(returned, Purpose::BranchRollback, debt)
            }
            Packet::CloseSession(_) => {
                let returned = self.close(false);
                Request::CloseSession { returned, reply: self.replies.open(debt, Purpose::Close) }
            }

            Packet::CreateProducer(_) | Packet::RemoveProducer(_) | Packet::PacketsConfirmed(_) => {
                return self.settle(debt, Ok(()));
            }
            other => return self.settle(debt, Err(Refusal::unsupported(other.packet_type()))),
        })
    }

    #[inline]
    fn open<A>(&mut self, debt: Debt) -> Responder<A> {
        self.replies.open(debt, Purpose::Plain)
    }

    #[inline]
    fn open_part(&mut self, debt: Debt, purpose: Purpose) -> Responder {
        self.open_parts += 1;
        self.replies.open(debt, purpose)
    }

    #[inline]
    fn open_send(&mut self, debt: Debt) -> Responder {
        match self.transacts.sends {
            true => self.open_part(debt, Purpose::TransactedSend),
            false => self.replies.open(debt, Purpose::Send),
        }
    }

    fn open_rollback<'a>(
        &mut self,
        returned: Vec<Returned<T>>,
        purpose: Purpose,
        debt: Debt,
    ) -> Request<'a, T> {
        self.consuming.begin_rollback();
        Request::Rollback { returned, reply: self.replies.open(debt, purpose) }
    }

    /// For a request that the broker needn't see.
    #[inline]
    fn settle<'a>(&mut self, debt: Debt, outcome: Result<(), Refusal>) -> Option<Request<'a, T>> {
        self.replies.settle(debt, outcome);
        None
    }

    fn has_branches(&self) -> bool {
        self.branch != Coverage::default()
    }

    fn answer_for_branch<'a>(&mut self, debt: Debt, outcome: Outcome) -> Option<Request<'a, T>> {
        let reply: Responder = self.open(debt);
        self.answer(reply.number, outcome);
        None
    }

    fn refuse_send<'a>(&mut self, debt: Debt, refusal: Refusal) -> Option<Request<'a, T>> {
        let reply = self.open_send(debt);
        self.answer(reply.number, Err(refusal));
        None
    }

    fn continue_upload<'a>(&mut self, chunk: SendChunk<&'a [u8]>, debt: Debt) -> Request<'a, T> {
        let (bytes, transacted) = (chunk.chunk.0, self.transacts.sends);
        match self.producing.continue_upload(chunk) {
            Ok(None) => {
                return Request::ContinueUpload {
                    bytes,
                    reply: self.open_part(debt, Purpose::Upload),
                };
            }
            Ok(Some(headers)) => {
                return Request::FinishUpload {
                    headers,
                    bytes,
                    transacted,
                    reply: self.open_send(debt),
                };
            }
            Err(refusal) if chunk.continues => self.settle(debt, Err(refusal)),
            Err(refusal) => self.refuse_send(debt, refusal),
        };
        Request::AbortUpload
    }

    #[inline]
    fn acknowledge<'a>(
        &mut self,
        id: ConsumerId,
        message: MessageId,
        and_earlier: bool,
        debt: Debt,
    ) -> Option<Request<'a, T>> {
        let outcome = match (
            self.consuming.acknowledge(id, message, and_earlier),
            self.transacts.acknowledgements,
        ) {
            (Ok(messages), false) => {
                return Some(Request::Acknowledge { messages, reply: self.open(debt) });
            }
            (Err(refusal), false) => Err(refusal),
            (covered, true) => covered
                .map(|messages| self.acknowledged.extend(messages))
                .inspect_err(|refusal| self.fail_transaction(refusal.clone())),
        };
        self.settle(debt, outcome)
    }

    fn fail_transaction(&mut self, refusal: Refusal) {
        self.failure.get_or_insert(refusal);
    }

    fn undo_acknowledgements(&mut self) -> Vec<Returned<T>> {
        let acknowledged = mem::take(&mut self.acknowledged).into_iter();
        acknowledged.map(|message| Returned { message, delivered: true }).collect()
    }

    /// Ends the transaction, and gives up every message. Of each consumer's unacknowledged ones, the
    /// first `delivered` count as delivered.
    fn give_back(&mut self, delivered: usize) -> Vec<Returned<T>> {
        self.failure = None;
        let mut returned = self.undo_acknowledgements();
        self.consuming.give_back(delivered, &mut returned);
        returned
    }

    /// A client that has `vanished` may have seen any message that it was sent.
    pub(super) fn close(&mut self, vanished: bool) -> Vec<Returned<T>> {
        self.closing = true;
        let returned = self.give_back(if vanished { usize::MAX } else { 0 });
        self.consuming.close_all();
        returned
    }

    /// Records an outcome. [`write_replies`](Self::write_replies) sends it in its turn.
    #[inline]
    pub(super) fn answer(&mut self, number: u64, mut outcome: Outcome) {
        let Some(slot) = self.replies.find(number) else { return };
        match (&mut slot.purpose, &outcome) {
            (Purpose::TransactedSend | Purpose::Upload, Ok(_)) => self.open_parts -= 1,
            (Purpose::TransactedSend, Err(refusal)) => {
                self.open_parts -= 1;
                self.failure.get_or_insert_with(|| refusal.clone());
            }
            (Purpose::Upload, Err(refusal)) => {
                self.open_parts -= 1;
                self.producing.fail_upload(refusal.clone());
            }
            (Purpose::NewConsumer(id, _), Err(_)) => self.consuming.refuse(*id, number),
            (Purpose::Rollback(failure), _) => outcome = failure.take().map_or(outcome, Err),
            (Purpose::BranchRollback, Ok(_)) => outcome = branch_success(),
            _ => {}
        }
        slot.outcome = Some(outcome);
    }

    /// Says whether the session has ended.
    #[inline]
    pub(super) fn write_replies(
        &mut self,
        out: &mut Outbox,
        ready: &mut Ready,
    ) -> Result<bool, FatalError> {
        while let Some((purpose, unheard)) = self.replies.write_next(out)? {
            match (purpose, unheard) {
                (Purpose::Send, Some(refusal)) => return Err(FatalError::SendFailed(refusal)),
                (Purpose::NewConsumer(id, _), Some(_)) => self.announce_loss(id, out)?,
                (Purpose::NewConsumer(id, number), None) => {
                    self.consuming.announce(id, number, ready)
                }
                (Purpose::Rollback(_) | Purpose::BranchRollback, _) => {
                    self.consuming.end_rollback(ready)
                }
                (Purpose::Close, _) => return Ok(true),
                _ => {}
            }
        }
        Ok(false)
    }

    fn announce_loss(&self, id: ConsumerId, out: &mut Outbox) -> Result<(), FatalError> {
        let notice = DisconnectConsumer::new(id);
        // The oldest clients have no such packet.
        if !self.consuming.exists(id) && notice.encoded_len(out.version).is_ok() {
            out.send(self.channel, &notice)?;
        }
        Ok(())
    }
}

fn branch_success() -> Outcome {
    Ok(Some(Box::new(XaResponse::new(false, 0).into())))
}
