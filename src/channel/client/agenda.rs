//! Keeps a session's requests in order while one of them has to wait: for the sends of the
//! transaction that it ends, for the answer to a commit or an XA request, or for a connection.

use std::{boxed::Box, collections::VecDeque};

use bytes::Bytes;

use super::{
    ConnectionError, Error, Event, Reply, RequestId, Transactions,
    calls::{AfterCut, Call, Verdict},
    consuming::{Consumers, Scope},
    producing::{Destination, Sending},
    recovery::Setup,
    requests::Purpose,
    session::Context,
    transaction::{Plan, is_about_branch},
};
use crate::{
    Packet, PacketType, Version,
    packet::{CloseSession, StartSession, StopSession, XaCommit, XaEnd, XaRollback, XaStart},
    types::{ConsumerId, MessageId, Xid},
};

/// An older broker forgets the branch that a session ended last when its connection is lost, even
/// a prepared one. That can then neither commit nor give its messages back.
const KEEPS_PREPARED_BRANCHES: Version = Version(131);

/// Something that the caller has asked of a session.
pub(super) enum Step {
    Call(Box<Call>),
    CheckAddress(Destination),
    Acknowledge(RequestId, (ConsumerId, MessageId, Scope)),
    Start,
    OpenConsumer(ConsumerId),
    /// A process that is exiting would end the connection right behind what a close acknowledges in
    /// a transaction, and could strand those messages. It doesn't outlive a round trip.
    BeforeClose,
    CloseConsumer(ConsumerId),
    Close,
}

#[derive(Default)]
pub(super) struct Agenda {
    steps: VecDeque<Step>,
    /// Whether a commit or an XA request is under way. Later sends could make the broker answer a
    /// commit before it is stored, and it is unknown which branch they would be in. A close waits
    /// for its round trip in the same way.
    awaits_decision: bool,
    stopped: bool,
    pub(super) setup: Setup,
}

impl Agenda {
    /// Whether a request could go at once.
    #[inline]
    pub(super) fn is_clear(&self) -> bool {
        self.steps.is_empty() && !self.awaits_decision
    }

    pub(super) fn push(&mut self, step: Step) {
        if matches!(step, Step::Close | Step::CloseConsumer(_)) {
            self.steps.push_back(Step::BeforeClose);
        }
        self.steps.push_back(step);
    }

    /// Lets deliveries flow, unless the caller or a rollback has stopped them.
    pub(super) fn start(&self, cx: &mut Context, consumers: &Consumers) {
        if !self.stopped && !consumers.is_rolling_back() {
            cx.requests.tell(cx.link, &StartSession::new());
        }
    }

    /// Carries out the next step, if it needn't wait.
    pub(super) fn advance(
        &mut self,
        cx: &mut Context,
        sending: &mut Sending,
        consumers: &mut Consumers,
    ) -> bool {
        let may_go = match self.steps.front() {
            None => false,
            Some(_) if self.awaits_decision => false,
            Some(Step::Call(call)) if cx.transaction.is_ended_by(&call.request) => {
                if cx.transaction.is_abandoned_by(&call.request) {
                    sending.withdraw_all(cx, &Error::RolledBack);
                }
                sending.is_idle()
            }
            Some(Step::Close) => sending.is_written(),
            Some(_) => true,
        };
        let Some(step) = may_go.then(|| self.steps.pop_front()).flatten() else { return false };
        if !matches!(step, Step::BeforeClose | Step::Acknowledge(..)) {
            consumers.flush(cx);
        }
        match step {
            Step::BeforeClose if acknowledges_at_close(cx, consumers) => {
                self.awaits_decision = true;
                cx.requests.round_trip(cx.link, Purpose::BeforeClose);
            }
            Step::BeforeClose => {}
            Step::Call(call) => self.call(cx, call, sending, consumers),
            Step::CheckAddress(it) => sending.routes.check(cx.link, cx.requests, &it),
            Step::Acknowledge(id, what) => {
                if let Err(error) = consumers.acknowledge(cx, what, Some(id)) {
                    cx.transaction.doom();
                    if consumers.reports_outcomes(what.0) {
                        cx.link.emit(Event::Replied { id, result: Err(error) });
                    }
                }
            }
            Step::Start => {
                self.stopped = false;
                self.start(cx, consumers);
            }
            Step::OpenConsumer(id) => consumers.open(cx, id),
            Step::CloseConsumer(id) => consumers.close(cx, id, None),
            Step::Close => {
                // The broker rolls back as it closes.
                count_deliveries(cx, consumers);
                consumers.begin_rollback(cx);
                cx.requests.ask(cx.link, &CloseSession::new(), Purpose::CloseSession);
            }
        }
        true
    }

    fn call(
        &mut self,
        cx: &mut Context,
        mut call: Box<Call>,
        sending: &mut Sending,
        consumers: &mut Consumers,
    ) {
        let planned = cx.fit(call.request.clone()).and_then(|request| {
            Ok((cx.transaction.plan(&call.request, consumers.any())?, request))
        });
        let (plan, mut request) = match planned {
            Ok(planned) => planned,
            Err(error) => {
                return cx
                    .link
                    .emit(Event::Replied { id: call.id, result: call.outcome(Err(error)) });
            }
        };
        match plan {
            Plan::Commit => {
                self.awaits_decision = cx.transaction.covers_sends();
                return cx.requests.commit(cx.link, Purpose::Call(call));
            }
            Plan::Write(verdict) => call.verdict = verdict,
            Plan::RollBack(rollback, verdict) => {
                (call.verdict, call.voids) = (verdict, consumers.any());
                if call.voids {
                    prepare_rollback(cx, consumers);
                }
                request = *rollback;
            }
        }
        match &request {
            Packet::StopSession(_) => self.stopped = true,
            Packet::DeleteQueue(_) => sending.routes.distrust(),
            other => self.awaits_decision = is_about_branch(other),
        }
        if matches!(request, Packet::XaPrepare(_)) && cx.link.version < KEEPS_PREPARED_BRANCHES {
            // Any commit, even one that fails, makes the session let go of its last branch.
            let decoy = XaCommit::new(scratch_branch(cx));
            cx.requests.ask(cx.link, &decoy, Purpose::Optional);
        }
        cx.requests.ask(cx.link, &request, Purpose::Call(call));
    }

    /// # Errors
    /// If a rollback has failed, since the broker still holds what the consumers have dropped.
    pub(super) fn handle_reply(
        &mut self,
        cx: &mut Context,
        call: &Call,
        answer: Result<Reply, Error>,
        consumers: &mut Consumers,
    ) -> Result<(), ConnectionError> {
        let is_xa = is_about_branch(&call.request);
        let out_of_step =
            answer.is_err() && !is_xa && (call.voids || call.verdict != Verdict::AsAnswered);
        let is_commit =
            matches!((&call.request, call.verdict), (Packet::Commit(_), Verdict::AsAnswered));
        self.awaits_decision &= !(is_xa || is_commit);
        cx.transaction.handle_answer(&call.request, call.verdict, answer.is_ok());
        let result = call.outcome(answer);
        self.remember(cx, &call.request, &result, consumers);
        cx.link.emit(Event::Replied { id: call.id, result });
        if out_of_step {
            return Err(ConnectionError::StrayReply(PacketType::EXCEPTION));
        }
        if call.voids {
            // Had this gone with the rollback, new deliveries could have overtaken its reply.
            consumers.finish_rollback(cx);
            self.start(cx, consumers);
        }
        Ok(())
    }

    pub(super) fn handle_round_trip(&mut self) {
        self.awaits_decision = false;
    }

    /// Keeps what a later session would have to do again.
    fn remember(
        &mut self,
        cx: &mut Context,
        request: &Packet,
        result: &Result<Reply, Error>,
        consumers: &mut Consumers,
    ) {
        match (request.clone().into_newest(), result) {
            (Packet::DeleteQueue(it), result)
                if result.as_ref().err().is_none_or(Error::is_in_doubt) =>
            {
                cx.link.temporary_queues.remove(&it.queue_name);
            }
            (_, Err(_)) => {}
            (Packet::CreateQueueV2(it), _) if it.temporary => {
                cx.link.temporary_queues.insert(it.queue_name, request.clone());
            }
            (Packet::CreateSharedQueueV2(it), _) if !it.durable => {
                consumers.note_shared_queue(it.queue_name, request.clone());
            }
            _ => self.setup.record(request),
        }
    }

    /// `unanswered` are the steps that the lost connection had under way, oldest first.
    pub(super) fn handle_cut(
        &mut self,
        cx: &mut Context,
        unanswered: VecDeque<Step>,
        error: &Error,
        consumers: &mut Consumers,
    ) {
        self.awaits_decision = false;
        let waiting = core::mem::take(&mut self.steps);
        for mut step in unanswered {
            if let Step::Call(call) = &mut step
                && let AfterCut::Outcome(result) = call.handle_cut(error)
            {
                self.remember(cx, &call.request, &result, consumers);
                cx.link.emit(Event::Replied { id: call.id, result });
            } else {
                self.steps.push_back(step);
            }
        }
        self.steps.extend(waiting);
    }

    /// Fails the steps that are left.
    pub(super) fn fail(&mut self, cx: &mut Context, error: &Error, consumers: &mut Consumers) {
        for step in self.steps.drain(..) {
            let (id, result) = match step {
                Step::Call(call) => (call.id, call.outcome(Err(error.clone()))),
                Step::Acknowledge(_, (consumer, ..)) if !consumers.reports_outcomes(consumer) => {
                    continue;
                }
                Step::CheckAddress(Destination { waiter: id, .. }) | Step::Acknowledge(id, _) => {
                    (id, Err(error.clone()))
                }
                _ => continue,
            };
            cx.link.emit(Event::Replied { id, result });
        }
    }
}

/// Stops deliveries, counts those that were taken, and voids them all.
fn prepare_rollback(cx: &mut Context, consumers: &mut Consumers) {
    cx.requests.ask(cx.link, &StopSession::new(), Purpose::Vital);
    match cx.transaction.kind() {
        // The caller's branch has ended. Ours returns the deliveries even if the broker no longer
        // knows the other.
        Transactions::Xa => count_in_scratch_branch(cx, consumers),
        _ => count_deliveries(cx, consumers),
    }
    consumers.begin_rollback(cx);
}

fn acknowledges_at_close(cx: &Context, consumers: &Consumers) -> bool {
    cx.transaction.kind() != Transactions::None && consumers.any_taken()
        || cx.transaction.covers_sends() && consumers.any_unwritten()
}

/// The broker counts a delivery only against a message whose acknowledgement it rolls back.
fn count_deliveries(cx: &mut Context, consumers: &mut Consumers) {
    match cx.transaction.kind() {
        Transactions::Local => consumers.acknowledge_taken(cx),
        Transactions::Implicit if consumers.any_taken() => count_in_scratch_branch(cx, consumers),
        _ => {}
    }
}

fn count_in_scratch_branch(cx: &mut Context, consumers: &mut Consumers) {
    let xid = scratch_branch(cx);
    cx.requests.ask(cx.link, &XaStart::new(xid.clone()), Purpose::Vital);
    consumers.acknowledge_taken(cx);
    cx.requests.ask(cx.link, &XaEnd::new(xid.clone()), Purpose::Vital);
    cx.requests.ask(cx.link, &XaRollback::new(xid), Purpose::Vital);
}

fn scratch_branch(cx: &mut Context) -> Xid {
    let global_transaction_id = Bytes::from(cx.link.random().to_be_bytes().to_vec());
    Xid { format_id: 1, branch_qualifier: Bytes::from_static(b"0"), global_transaction_id }
}
