//! What an account shows, and no more than that.

use serde::Serialize;

use super::account::Account;
use crate::{
    read::{Connection, Time},
    show::duration,
};

/// A hung producer falls silent, so its capture ends soon after its last request. That request
/// counts as withheld once it has waited this long, and this many times longer than usual.
const SHORTEST_FINAL_WAIT: Time = 10_000;
const TIMES_USUAL_WAIT: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Flowing,
    Withholding,
    Refused,
    WithoutCredit,
    Unknown,
}

impl Verdict {
    pub fn text(self) -> &'static str {
        match self {
            Self::Flowing => "flowing",
            Self::Withholding => "the broker is withholding",
            Self::Refused => "the broker refused",
            Self::WithoutCredit => "the client sends without credit",
            Self::Unknown => "unknown",
        }
    }

    pub fn checks(self) -> &'static [&'static str] {
        match self {
            Self::Withholding => &[
                "the address's size against max-size-bytes and max-size-messages, if its address-full-policy is BLOCK (log: AMQ222183)",
                "the size of all addresses against global-max-size and global-max-messages",
                "the disk against max-disk-usage and min-disk-free, whatever the address's policy (log: AMQ222210, AMQ222212)",
                "whether the address's queues have consumers, and whether those acknowledge",
                "whether the broker itself was paused or overloaded",
            ],
            Self::Refused => &[
                "the address's size against max-size-bytes and max-size-messages, if its address-full-policy is FAIL",
                "the size of all addresses against global-max-size and global-max-messages",
                "the disk against max-disk-usage and min-disk-free, if disk-full-policy is FAIL",
                "whether an operator has blocked the address",
                "whether messages were lost: a send that asks for no reply gets no error",
            ],
            Self::WithoutCredit => &[
                "producerWindowSize at the client: -1 turns flow control off, and then BLOCK can't hold it back",
                "whether the client is a bridge, which overdraws by design",
            ],
            Self::Flowing | Self::Unknown => &[],
        }
    }
}

/// What is known around an account.
pub struct Evidence<'a> {
    pub connection: &'a Connection,
    /// Whether every packet of the session was counted.
    pub is_complete: bool,
    pub has_bad_frames: bool,
    /// When the connection or the capture ended.
    pub end: Option<Time>,
    pub stall: Time,
}

pub struct Finding {
    pub verdict: Verdict,
    pub reason: Option<String>,
    /// The bytes still waited for at the end; `None` if a side is missing.
    pub unanswered: Option<i64>,
}

/// Ends the account's waits, and judges it.
pub fn judge(account: &mut Account, evidence: &Evidence<'_>) -> Finding {
    account.note_losses(evidence.connection.losses);
    let has_both_sides = evidence.connection.seen == [true; 2];
    let unanswered = account.unanswered();
    let final_wait = account.stop_waiting(evidence.end, evidence.stall);
    if !has_both_sides {
        (account.longest_wait, account.stalls) = Default::default();
    }
    let (verdict, reason) = decide(account, evidence, unanswered, final_wait)
        .map_or((Verdict::Flowing, None), |(verdict, reason)| (verdict, Some(reason)));
    if let (Verdict::Withholding, Some(wait), Some(end)) = (verdict, final_wait, evidence.end) {
        account.stalls.add(end - wait, end);
    }
    Finding { verdict, reason, unanswered: has_both_sides.then_some(unanswered) }
}

/// `None` if credit flows.
fn decide(
    account: &Account,
    evidence: &Evidence<'_>,
    unanswered: i64,
    final_wait: Option<Time>,
) -> Option<(Verdict, String)> {
    let &Account { requested, granted, refused, spent, refusals, .. } = account;
    let unknown = |reason: &str| Some((Verdict::Unknown, reason.into()));
    let withholding = |reason| Some((Verdict::Withholding, reason));

    if refusals > 0 {
        let plural = if refusals == 1 { "" } else { "s" };
        let reason = format!("{refusals} request{plural} for {refused} bytes in all got a refusal");
        return Some((Verdict::Refused, reason));
    }
    if evidence.is_complete && requested == 0 && granted == 0 && spent > 0 {
        return Some((Verdict::WithoutCredit, format!("it sent {spent} bytes and never asked")));
    }
    match evidence.connection.seen {
        [_, false] => return unknown("the broker's side is not in the input"),
        [false, _] => return unknown("the client's side is not in the input"),
        _ if evidence.has_bad_frames && unanswered > 0 => {
            return unknown("a request has no answer, but a bad frame may have been one");
        }
        _ => {}
    }

    let balance = granted.saturating_sub(spent);
    let is_open = evidence.connection.close_time.is_none();
    let has_credit = evidence.is_complete && balance >= account.last_cost.max(1);
    let is_waiting = unanswered > 0 && is_open && !has_credit;
    let usual = account.mean_wait().unwrap_or(0).saturating_mul(TIMES_USUAL_WAIT);
    match final_wait {
        None if unanswered > 0 => {
            return withholding(format!(
                "{unanswered} requested bytes have no answer when the input ends"
            ));
        }
        Some(wait)
            if wait >= evidence.stall || is_waiting && wait >= usual.max(SHORTEST_FINAL_WAIT) =>
        {
            let (wait, what) = (duration(wait), if is_open { "capture" } else { "connection" });
            return withholding(format!(
                "{unanswered} requested bytes have had no answer for {wait} when the {what} ends"
            ));
        }
        _ => {}
    }
    if let Some(wait) = account.longest_wait.filter(|&wait| wait >= evidence.stall) {
        return withholding(format!("a request waited for {}; that stall is over", duration(wait)));
    }

    if evidence.is_complete && balance < -account.largest_chunk {
        return Some((
            Verdict::WithoutCredit,
            format!("it sent {spent} bytes on grants of {granted}"),
        ));
    }
    if is_waiting {
        unknown("the capture ends too soon after a request to tell; capture for longer")
    } else if account.is_in_doubt {
        unknown("bytes are missing after the last answer")
    } else if requested == 0 && granted == 0 && spent > 0 {
        unknown("no request was seen, but the credit may date from a part that is missing")
    } else {
        None
    }
}
