//! A session's transaction, and what may be done with it.
//!
//! ```text
//!            send, acknowledge           a send fails, or the connection is lost
//!   Clean ──────────────────────▶ Dirty ─────────────────────────────────────────▶ Doomed
//!     ▲                             │                                                │
//!     └──── commit, roll back ──────┴──────────── roll back, also for a commit ──────┘
//! ```
//!
//! Under XA this describes the branch under way, and ending the branch is what leaves `Dirty`.

use std::{boxed::Box, vec::Vec};

use super::{Error, Transactions, calls::Verdict};
use crate::{
    Encode, Packet,
    packet::{Rollback, XaRollback},
    types::Xid,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Work {
    Clean,
    Dirty,
    Doomed,
}

/// How to carry out a call.
pub(super) enum Plan {
    Write(Verdict),
    Commit,
    /// Voids the deliveries, and writes this in place of the request.
    RollBack(Box<Packet>, Verdict),
}

pub(super) struct Transaction {
    kind: Transactions,
    work: Work,
    branch: Option<Xid>,
    /// Branches that have ended without all their work, until they are rolled back.
    failed_branches: Vec<Xid>,
}

impl Transaction {
    pub(super) fn new(kind: Transactions) -> Self {
        Self { kind, work: Work::Clean, branch: None, failed_branches: Vec::new() }
    }

    #[inline]
    pub(super) fn covers_sends(&self) -> bool {
        matches!(self.kind, Transactions::Local | Transactions::Xa)
    }

    pub(super) fn kind(&self) -> Transactions {
        self.kind
    }

    /// Outside a branch, or in one that it has lost, the broker would commit the work at once.
    #[inline]
    pub(super) fn check_work(&self) -> Result<(), Error> {
        match (self.kind, &self.branch, self.work) {
            (Transactions::Xa, None, _) => Err(Error::NoBranch),
            (Transactions::Xa, _, Work::Doomed) => Err(Error::RolledBack),
            _ => Ok(()),
        }
    }

    #[inline]
    pub(super) fn note_work(&mut self) {
        if self.work == Work::Clean && self.covers_sends() {
            self.work = Work::Dirty;
        }
    }

    pub(super) fn doom(&mut self) {
        if self.kind == Transactions::Local || self.branch.is_some() {
            self.work = Work::Doomed;
        }
    }

    /// Messages that were taken count as work, since what is sent next may depend on them.
    pub(super) fn handle_cut(&mut self, any_taken: bool) {
        if self.work == Work::Dirty || any_taken || self.branch.is_some() {
            self.doom();
        }
    }

    /// Whether `request` is one for this kind of session.
    pub(super) fn allows(&self, request: &Packet) -> bool {
        match request {
            Packet::Commit(_) | Packet::Rollback(_) => self.kind != Transactions::Xa,
            _ => !is_about_branch(request) || self.kind == Transactions::Xa,
        }
    }

    /// Whether the sends so far must have their outcomes before `request` goes.
    pub(super) fn is_ended_by(&self, request: &Packet) -> bool {
        let ends = matches!(request, Packet::Commit(_) | Packet::XaEnd(_) | Packet::XaSuspend(_));
        self.covers_sends() && ends || self.is_abandoned_by(request)
    }

    pub(super) fn is_abandoned_by(&self, request: &Packet) -> bool {
        match request {
            Packet::Rollback(_) => self.covers_sends(),
            Packet::XaEnd(end) => end.failed,
            _ => false,
        }
    }

    pub(super) fn plan(&mut self, request: &Packet, has_consumers: bool) -> Result<Plan, Error> {
        let doomed = self.work == Work::Doomed;
        let roll_back = |xid: &Xid, verdict| {
            Plan::RollBack(Box::new(XaRollback::new(xid.clone()).into()), verdict)
        };
        Ok(match request {
            Packet::Commit(_) | Packet::Rollback(_) => {
                self.work = Work::Clean;
                match request {
                    Packet::Commit(_) if doomed => {
                        Plan::RollBack(Box::new(Rollback::new().into()), Verdict::RolledBack)
                    }
                    Packet::Commit(_) => Plan::Commit,
                    // With the deliveries counted, its flag would count one that was never taken.
                    _ if self.kind != Transactions::None => {
                        Plan::RollBack(Box::new(Rollback::new().into()), Verdict::AsAnswered)
                    }
                    _ => Plan::RollBack(Box::new(request.clone()), Verdict::AsAnswered),
                }
            }
            Packet::XaStart(_) | Packet::XaJoin(_) | Packet::XaResume(_)
                if self.branch.is_some() =>
            {
                return Err(Error::NotReady);
            }
            Packet::XaEnd(end) if self.branch.as_ref() != Some(&end.xid) => {
                Plan::Write(Verdict::AsAnswered)
            }
            Packet::XaEnd(_) | Packet::XaSuspend(_) => {
                let given_up = self.is_abandoned_by(request);
                self.work = Work::Clean;
                self.failed_branches.extend(self.branch.take().filter(|_| doomed || given_up));
                match (doomed, given_up) {
                    (true, true) => Plan::Write(Verdict::Done),
                    (true, false) => Plan::Write(Verdict::RolledBack),
                    (false, _) => Plan::Write(Verdict::AsAnswered),
                }
            }
            // It would take back what the branch under way has been given.
            Packet::XaRollback(_) if self.branch.is_some() && has_consumers => {
                return Err(Error::NotReady);
            }
            Packet::XaRollback(it) if self.has_failed(&it.xid) => {
                roll_back(&it.xid, Verdict::GoneIsDone)
            }
            Packet::XaRollback(it) => roll_back(&it.xid, Verdict::AsAnswered),
            _ => match named_branch(request).filter(|xid| self.has_failed(xid)) {
                Some(xid) if self.branch.is_none() => roll_back(xid, Verdict::RolledBack),
                Some(_) => return Err(Error::RolledBack),
                None => Plan::Write(Verdict::AsAnswered),
            },
        })
    }

    fn has_failed(&self, xid: &Xid) -> bool {
        self.failed_branches.contains(xid)
    }

    /// `verdict` is the one that [`plan`](Self::plan) gave for `request`.
    pub(super) fn handle_answer(&mut self, request: &Packet, verdict: Verdict, succeeded: bool) {
        let Some(xid) = named_branch(request) else { return };
        if verdict != Verdict::AsAnswered {
            self.failed_branches.retain(|failed| failed != xid);
        } else if succeeded
            && matches!(request, Packet::XaStart(_) | Packet::XaJoin(_) | Packet::XaResume(_))
        {
            (self.branch, self.work) = (Some(xid.clone()), Work::Clean);
        }
    }
}

/// The branch that `request` takes up or decides.
fn named_branch(request: &Packet) -> Option<&Xid> {
    match request {
        Packet::XaStart(it) => Some(&it.xid),
        Packet::XaJoin(it) => Some(&it.xid),
        Packet::XaResume(it) => Some(&it.xid),
        Packet::XaPrepare(it) => Some(&it.xid),
        Packet::XaCommit(it) => Some(&it.xid),
        Packet::XaRollback(it) => Some(&it.xid),
        _ => None,
    }
}

pub(super) fn is_about_branch(request: &Packet) -> bool {
    request.expected_reply() == Some(crate::PacketType::SESS_XA_RESP)
}
