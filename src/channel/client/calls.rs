//! Which packets are calls, and what their outcomes are.

use super::{Error, Reply, RequestId, reply::XA_UNKNOWN_BRANCH, transaction::is_about_branch};
use crate::{Encode, Packet};

/// How the broker's answer becomes a call's outcome.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    AsAnswered,
    Done,
    RolledBack,
    /// For the rollback of a branch that the broker may have dropped with its connection.
    GoneIsDone,
}

pub(super) struct Call {
    pub(super) id: RequestId,
    pub(super) request: Packet,
    pub(super) verdict: Verdict,
    /// Whether deliveries are void until its reply.
    pub(super) voids: bool,
    /// Whether it was written to an earlier connection too.
    repeated: bool,
}

/// What becomes of a call whose reply was lost.
pub(super) enum AfterCut {
    Repeat,
    Outcome(Result<Reply, Error>),
}

impl Call {
    /// # Errors
    /// If `request` has no reply, or a method of its own.
    pub(super) fn new(id: RequestId, mut request: Packet) -> Result<Self, Error> {
        request.ask_for_reply();
        let is_call = is_about_branch(&request)
            || is_query(&request)
            || matches!(
                request,
                Packet::CreateAddress(_)
                    | Packet::CreateQueue(_)
                    | Packet::CreateQueueV2(_)
                    | Packet::CreateSharedQueue(_)
                    | Packet::CreateSharedQueueV2(_)
                    | Packet::DeleteQueue(_)
                    | Packet::AddMetadataV2(_)
                    | Packet::AddUniqueMetadata(_)
                    | Packet::StopSession(_)
                    | Packet::Commit(_)
                    | Packet::Rollback(_)
                    | Packet::XaSetTimeout(_)
            );
        if !is_call {
            return Err(Error::WrongPacket(request.packet_type()));
        }
        Ok(Self { id, request, verdict: Verdict::AsAnswered, voids: false, repeated: false })
    }

    pub(super) fn outcome(&self, answer: Result<Reply, Error>) -> Result<Reply, Error> {
        match (self.verdict, answer) {
            (Verdict::RolledBack, _) => Err(Error::RolledBack),
            (Verdict::Done, _) => Ok(Reply::Done),
            (Verdict::GoneIsDone, Err(Error::Xa { code: XA_UNKNOWN_BRANCH, .. })) => {
                Ok(Reply::Done)
            }
            (_, Err(error)) if is_query(&self.request) => Err(error.not_done()),
            (_, Err(error)) if self.repeated => Err(error.in_doubt()),
            (_, answer) => answer,
        }
    }

    pub(super) fn handle_cut(&mut self, error: &Error) -> AfterCut {
        match &self.request {
            // The end of the session has done the same.
            Packet::Rollback(_) => AfterCut::Outcome(Ok(Reply::Done)),
            request
                if is_about_branch(request)
                    || matches!(request, Packet::Commit(_) | Packet::DeleteQueue(_)) =>
            {
                AfterCut::Outcome(self.outcome(Err(error.clone().in_doubt())))
            }
            _ => {
                self.repeated = true;
                AfterCut::Repeat
            }
        }
    }
}

fn is_query(request: &Packet) -> bool {
    matches!(
        request,
        Packet::QueueQuery(_)
            | Packet::BindingQuery(_)
            | Packet::XaGetInDoubt(_)
            | Packet::XaGetTimeout(_)
    )
}
