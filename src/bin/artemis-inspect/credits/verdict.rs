//! What an account shows, and no more than that.

use artemis_core_codec::PacketType;

use super::account::Account;
use crate::{
    read::Side,
    show::{count, duration},
    survey::{Advice, Evidence, Finding, Omission, Verdict},
};

/// A hang that is certain comes first, since that is how the conversation was left. Then come
/// refusals, a hang that is presumed, and what is over.
pub fn judge(account: &Account, evidence: &Evidence<'_>) -> Finding {
    let hangs = [unanswered(evidence), withheld(account, evidence)].into_iter().flatten();
    let (certain, presumed): (Vec<_>, Vec<_>) = hangs.partition(|hang| hang.is_certain);
    (certain.into_iter().next())
        .or_else(|| refused(account, evidence))
        .or_else(|| match presumed.into_iter().next() {
            // Another stall that may be in the making casts no doubt on the last one.
            Some(hang) if hang.verdict == Verdict::Withholding => {
                past_stall(account, evidence, hang.reason.as_deref()).or(Some(hang))
            }
            hang => hang.or_else(|| past_stall(account, evidence, None)),
        })
        .or_else(|| overdrawn(account, evidence))
        .or_else(|| doubt(account, evidence).map(Finding::unknown))
        .unwrap_or_else(|| {
            let slowest = Some(evidence.session.calls.longest_wait);
            let slow = slowest.filter(|&wait| wait >= evidence.stall);
            let remark = slow.map(|wait| format!("the slowest reply took {}", duration(wait)));
            let is_unconfirmed = !account.has_accepted_send && !evidence.session.calls.has_commit;
            let advice = is_unconfirmed.then_some(Advice::Unconfirmed);
            Finding { advice, ..Finding::flowing(remark) }
        })
}

fn unanswered(evidence: &Evidence<'_>) -> Option<Finding> {
    let no_reply = evidence.oldest_call().and_then(|call| {
        evidence.hang(call).filter(|(is_certain, _)| *is_certain || call.is_send_or_commit())
    });
    let unread = evidence
        .not_reading(Side::Broker)
        .map(|wait| (wait.is_stall, format!("the broker left its socket unread {wait}")));
    let (is_certain, reason) = no_reply.max(unread)?;
    Some(Finding::new(Verdict::Unanswered, is_certain, reason))
}

fn withheld(account: &Account, evidence: &Evidence<'_>) -> Option<Finding> {
    let request = account.oldest_pending()?;
    if evidence.missing_side().is_some() || evidence.blemishes.has_bad_frames {
        return None;
    }
    let wait = evidence.session_wait(request.time);
    let has_arrived = evidence.has_arrived(Side::Client, request);
    // A broker that grants does so before it turns to the session's next packet.
    let is_passed_over = evidence.session.calls.answered_up_to > request.offset;
    let balance = account.granted.saturating_sub(account.spent);
    let has_credit = evidence.is_complete && balance >= account.largest_cost.max(1);
    let is_left_waiting = wait.is_going_on() && has_arrived && (!has_credit || is_passed_over);
    (wait.is_stall || is_left_waiting || wait.length.is_none()).then(|| {
        let detail = match (has_arrived, evidence.is_complete && !has_credit) {
            (false, _) => "; the broker's host hasn't acknowledged the request",
            (true, true) => ", and the producer has too little credit to send",
            (true, false) => "",
        };
        let reason =
            format!("{} requested bytes had no answer {wait}{detail}", account.unanswered());
        Finding::new(Verdict::Withholding, wait.is_stall, reason)
    })
}

fn refused(account: &Account, evidence: &Evidence<'_>) -> Option<Finding> {
    let has_sent = account.spent > 0 || !evidence.is_complete;
    let shared = evidence.exceptions().iter().filter(|exception| exception.is_refusal && has_sent);
    let exception = account.exceptions.as_slice().iter().chain(shared).next();
    let requests = (account.refusals > 0).then(|| {
        let requests = count(account.refusals, "request");
        format!("{requests} for {} bytes in all got a refusal", account.refused)
    });
    let reasons: Vec<_> = requests.into_iter().chain(exception.map(ToString::to_string)).collect();
    let advice = (account.refusals > 0).then_some(Advice::NoRoom);
    (!reasons.is_empty())
        .then(|| Finding { advice, ..Finding::certain(Verdict::Refused, reasons.join(", and ")) })
}

fn past_stall(account: &Account, evidence: &Evidence<'_>, next: Option<&str>) -> Option<Finding> {
    let wait = account.longest_wait.filter(|&wait| wait >= evidence.stall)?;
    let then = next.map_or("that stall is over".into(), |next| format!("later, {next}"));
    let reason = format!("a request waited for {}; {then}", duration(wait));
    let is_over = next.is_none();
    Some(Finding { is_moving: true, is_over, ..Finding::certain(Verdict::Withholding, reason) })
}

fn overdrawn(account: &Account, evidence: &Evidence<'_>) -> Option<Finding> {
    let &Account { requested, granted, spent, .. } = account;
    let reason = if !evidence.is_complete {
        return None;
    } else if requested == 0 && granted == 0 && spent > 0 {
        format!("it sent {spent} bytes and never asked")
    } else if evidence.missing_side().is_none()
        && granted.saturating_sub(spent) < -account.largest_chunk
    {
        format!("it sent {spent} bytes on grants of {granted}")
    } else {
        return None;
    };
    Some(Finding::certain(Verdict::WithoutCredit, reason))
}

/// Why the account can't be said to flow, if so.
fn doubt(account: &Account, evidence: &Evidence<'_>) -> Option<String> {
    let request = account.oldest_pending();
    let is_asking = request.is_some_and(|sent| evidence.session_wait(sent.time).is_going_on());
    // A session that is being closed has done its work.
    let call = evidence.oldest_call().filter(|call| call.kind != PacketType::SESS_CLOSE);

    let reason = match evidence.missing_side().or(evidence.dropped()) {
        Some(reason) => reason,
        None if evidence.blemishes.has_bad_frames && (request.is_some() || call.is_some()) => {
            "a request has no answer, but a bad frame may have been one"
        }
        None if evidence.blemishes.omissions.contains(&Omission::SendVersion) => {
            "its sends can't be read without --protocol-version"
        }
        None if is_asking => "the capture ends before a request for credit could be answered",
        None if account.is_in_doubt => "bytes are missing after the last answer",
        None if account.granted == 0 && account.spent == 0 => "it gave up before it got any credit",
        None if account.spent == 0 => "it has credit, but no send was seen",
        None if account.granted == 0 && !account.has_accepted_send => {
            "no request was seen, but the credit may date from a part that is missing"
        }
        None => return call.and_then(|call| evidence.hang(call)).map(|(_, reason)| reason),
    };
    Some(reason.into())
}
