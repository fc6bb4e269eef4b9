//! What a transaction manager does with one XA branch.

use artemis_core_codec::{
    Packet,
    channel::client::Error,
    packet::{XaCommit, XaEnd, XaPrepare, XaRollback, XaStart},
    types::Xid,
};
use interop_kit::{Dice, ledger::Outcome};

use super::{Work, outcome_of};

const UNKNOWN_BRANCH: i32 = -4;

pub struct Branch {
    xid: Xid,
    work: Work,
    /// The request whose reply is awaited.
    step: Step,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Start,
    End { commit: bool, one_phase: bool },
    Prepare,
    CommitAtOnce,
    Commit { repeated: bool },
    RollBack(Outcome),
}

pub enum Next {
    Work(Work),
    Ask(Box<Packet>),
    Finish(Work, Outcome),
}

impl Branch {
    pub fn start(work: Work) -> (Self, XaStart) {
        let global_transaction_id = format!("{:?}", work.unit).into();
        let xid = Xid { format_id: 7, branch_qualifier: "b".into(), global_transaction_id };
        (Self { xid: xid.clone(), work, step: Step::Start }, XaStart::new(xid))
    }

    pub fn end(&mut self, dice: &mut Dice, work: Work, commit: bool) -> XaEnd {
        (self.work, self.step) = (work, Step::End { commit, one_phase: dice.one_in(2) });
        XaEnd::new(self.xid.clone()).with_failed(!commit && dice.one_in(2))
    }

    pub fn handle_reply(&mut self, result: Result<(), Error>) -> Next {
        let is_gone = matches!(result, Err(Error::Xa { code: UNKNOWN_BRANCH, .. }));
        self.step = match (self.step, outcome_of(&result)) {
            (Step::Start, Outcome::Done) => return Next::Work(self.work),
            (Step::End { commit: true, one_phase: true }, Outcome::Done) => Step::CommitAtOnce,
            (Step::End { commit: true, .. }, Outcome::Done) => Step::Prepare,
            (Step::Prepare, Outcome::Done) => Step::Commit { repeated: false },
            (Step::CommitAtOnce | Step::Commit { .. }, Outcome::Done) => {
                return Next::Finish(self.work, Outcome::Done);
            }
            (Step::Commit { repeated: true }, _) if is_gone => {
                return Next::Finish(self.work, Outcome::Done);
            }
            (Step::Commit { .. }, Outcome::InDoubt) => Step::Commit { repeated: true },
            (Step::Commit { .. }, _) => panic!("a prepared branch didn't commit: {result:?}"),
            (Step::CommitAtOnce, outcome) => Step::RollBack(outcome),
            (Step::RollBack(_), Outcome::InDoubt) => self.step,
            (Step::RollBack(outcome), _) => return Next::Finish(self.work, outcome),
            (Step::Start | Step::End { .. } | Step::Prepare, _) => Step::RollBack(Outcome::NotDone),
        };
        let xid = self.xid.clone();
        Next::Ask(Box::new(match self.step {
            Step::Prepare => XaPrepare::new(xid).into(),
            Step::CommitAtOnce => XaCommit::new(xid).with_one_phase(true).into(),
            Step::Commit { .. } => XaCommit::new(xid).into(),
            _ => XaRollback::new(xid).into(),
        }))
    }
}
