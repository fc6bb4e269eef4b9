//! What a consumer's state shows, and no more than that.

use super::consumer::{Consumer, Credit, DISCONNECTED, NEVER_CREATED, Pace};
use crate::{
    read::{Side, Time},
    show::{count, duration},
    survey::{Advice, Evidence, Finding, Omission, Verdict, Wait},
};

/// A pause breaks a rhythm once it is this many times the mean interval, and this long.
const TIMES_USUAL_INTERVAL: u64 = 4;
const SHORTEST_PAUSE: Time = 10_000;

/// A consumer in the light of the evidence.
pub struct Case<'a> {
    pub consumer: &'a Consumer,
    pub evidence: &'a Evidence<'a>,
}

impl Case<'_> {
    /// A wait that lasts as long as the consumer.
    fn wait(&self, since: Option<Time>) -> Wait {
        match self.consumer.closed {
            Some((why, end)) => self.evidence.wait_until(since, end, Some(why)),
            None => self.evidence.session_wait(since),
        }
    }

    fn is_closed(&self) -> bool {
        self.consumer.closed.is_some() || self.evidence.session.closed.is_some()
    }

    /// Whether packets that change its credit were passed over.
    fn is_uncounted(&self) -> bool {
        let blemishes = self.evidence.blemishes;
        self.evidence.missing_side().is_some()
            || blemishes.has_bad_frames
            || blemishes.omissions.contains(&Omission::DeliveryVersion)
    }

    pub fn credit(&self) -> Credit {
        match self.consumer.credit {
            Credit::Bytes(_) if self.is_uncounted() => Credit::Unknown,
            credit => credit,
        }
    }

    /// `None` if the snapshot length or a missing version hides them.
    pub fn deliveries(&self) -> Option<u64> {
        let connection = self.evidence.connection;
        let is_hidden = connection.is_snapped[Side::Broker as usize]
            || !connection.seen[Side::Broker as usize]
            || self.evidence.blemishes.omissions.contains(&Omission::DeliveryVersion);
        (!is_hidden).then_some(self.consumer.deliveries.count)
    }

    /// `None` also without times, since nothing then says how the two sides interleaved.
    pub fn unacknowledged(&self) -> Option<u64> {
        let is_known = self.evidence.period().is_some() && !self.is_uncounted();
        self.deliveries().and(self.consumer.unacknowledged.count()).filter(|_| is_known)
    }

    /// The time without credit that it was left in.
    pub fn starvation(&self) -> Option<Wait> {
        let exists = !matches!(self.consumer.closed, Some((NEVER_CREATED, _)));
        (exists && matches!(self.credit(), Credit::Bytes(..=0)))
            .then(|| self.wait(self.consumer.starved_since))
    }

    /// All its time without credit.
    pub fn starved(&self) -> Option<Time> {
        self.evidence.period().filter(|_| self.credit() != Credit::Unknown)?;
        let last = self.starvation().and_then(|wait| wait.length);
        Some(self.consumer.starved.saturating_add(last.unwrap_or(0)))
    }

    /// The pause since the last of `events`, if it breaks their rhythm.
    fn pause(&self, events: &Pace) -> Option<Wait> {
        let usual = events.mean_interval().unwrap_or(0).saturating_mul(TIMES_USUAL_INTERVAL);
        let wait = self.wait(events.last.or(self.consumer.first_time));
        Some(wait).filter(|wait| wait.length >= Some(usual.max(SHORTEST_PAUSE)))
    }

    /// Of a consumer that is out of credit and holds messages: whether it is merely slow.
    pub fn is_acknowledging(&self) -> Option<bool> {
        let starvation = self.starvation()?;
        self.unacknowledged().filter(|&held| held > 0)?;
        // After a moment without credit, its last acknowledgements may be the last that it sends.
        let has_lasted =
            starvation.is_stall || self.consumer.longest_starved >= self.evidence.stall;
        let acknowledgements = &self.consumer.acknowledgements;
        let has_paused = self.pause(acknowledgements).is_some_and(|pause| pause.is_stall);
        Some(has_lasted && acknowledgements.count > 1 && !has_paused)
    }

    pub fn judge(&self) -> Finding {
        if let Some((why @ (DISCONNECTED | NEVER_CREATED), _)) = self.consumer.closed {
            return Finding::unknown(why);
        }
        if let Some(missing) = self.evidence.missing_side() {
            return Finding::unknown(missing);
        }
        let faults = [self.stopped(), self.out_of_credit()].into_iter().flatten();
        // The first of those that are most certain.
        let mut finding = (faults.min_by_key(|fault| !fault.is_certain))
            .or_else(|| self.doubt().map(Finding::unknown))
            .or_else(|| self.idle())
            .unwrap_or_else(|| self.flowing());
        let hang = self.evidence.oldest_call().and_then(|call| self.evidence.hang(call));
        if let Some((true, hang)) = hang {
            finding.reason =
                Some(finding.reason.map_or(hang.clone(), |it| format!("{it}; {hang}")));
        }
        finding
    }

    fn stopped(&self) -> Option<Finding> {
        let (false, since) = self.evidence.session.started? else { return None };
        let is_first_stop = self.consumer.deliveries.count == 0;
        // A start may be among what is missing.
        if self.evidence.connection.losses[Side::Client as usize] > 0 {
            return None;
        }
        // Clients stop a session for a moment to roll back, and before they close it.
        let wait = self.wait(since.max(self.consumer.first_time));
        let has_ended_before = self.consumer.closed.is_some_and(|(_, end)| end < since);
        let was_never_started = is_first_stop && since <= self.consumer.first_time;
        (!has_ended_before && (wait.is_stall || wait.is_going_on() || was_never_started)).then(
            || {
                let reason = format!("its session was not started {wait}, so nothing is delivered");
                Finding::new(Verdict::Stopped, wait.is_stall || !wait.is_going_on(), reason)
            },
        )
    }

    fn out_of_credit(&self) -> Option<Finding> {
        let wait = self.starvation()?;
        let has_arrived = |last| self.evidence.has_arrived(Side::Broker, last);
        let is_left_so = wait.is_going_on() && self.consumer.last_delivery.is_none_or(has_arrived);
        if !wait.is_stall && !is_left_so {
            return None;
        }
        let held = count(self.unacknowledged().unwrap_or(0), "message");
        let state = match self.is_acknowledging() {
            Some(true) => format!("it holds a full window, {held}, and is still acknowledging"),
            Some(false) => format!("it holds a full window, {held}, and isn't acknowledging"),
            None if !self.consumer.has_had_credit => "it has not asked for any message".into(),
            None => "it has not asked for more messages".into(),
        };
        let reason = format!("{state}; it had no credit {wait}");
        let is_moving = self.is_acknowledging() == Some(true);
        Some(Finding { is_moving, ..Finding::new(Verdict::OutOfCredit, wait.is_stall, reason) })
    }

    /// Whether messages reach it, and it deals with them.
    fn has_worked(&self) -> bool {
        let Consumer { deliveries, acknowledgements, needs_no_acknowledgement, .. } = self.consumer;
        // Clients may batch their acknowledgements by the megabyte.
        let is_steadily_fed = deliveries.span() >= Some(self.evidence.stall);
        acknowledgements.count > 0
            || is_steadily_fed
            || deliveries.count > 0 && (*needs_no_acknowledgement || self.is_closed())
    }

    /// Whether it was at work for as long as the input shows it.
    fn is_at_work(&self) -> bool {
        let pause = self.pause(&self.consumer.activity);
        let is_counted = |pause: Wait| pause.is_stall || pause.is_going_on();
        self.has_worked() && (self.is_closed() || !pause.is_some_and(is_counted))
    }

    fn doubt(&self) -> Option<String> {
        if let Some(wait) = self.evidence.not_reading(Side::Client).filter(|_| !self.is_closed()) {
            return Some(format!("the client left its socket unread {wait}, as a frozen one does"));
        }
        if let Some(dropped) = self.evidence.dropped().filter(|_| !self.is_closed()) {
            return Some(dropped.into());
        }
        let has_arrived = |last| self.evidence.has_arrived(Side::Broker, last);
        let is_started =
            self.evidence.session.started.is_some() || self.consumer.deliveries.count > 0;
        let reason = match self.credit() {
            _ if self.is_at_work() => return None,
            Credit::Unknown => {
                "part of its traffic is not in the input, so its credit is not known"
            }
            _ if !is_started
                || !self.evidence.is_complete && self.consumer.deliveries.count == 0 =>
            {
                "nothing was delivered, but the input doesn't show whether its session is started"
            }
            _ if !self.consumer.last_delivery.is_none_or(has_arrived) => {
                "the capture ends while a delivery is on its way"
            }
            Credit::Bytes(..=0) => "it ended a moment after its credit did",
            _ => return None,
        };
        Some(reason.into())
    }

    fn idle(&self) -> Option<Finding> {
        if self.is_at_work() {
            return None;
        }
        let last = self.consumer.last_delivery.map_or(self.consumer.first_time, |last| last.time);
        let wait = self.wait(last);
        // A stuck client keeps some credit if the queue has less than a window for it.
        let (held, advice) = match self.unacknowledged() {
            Some(held @ 1..) => {
                (format!("; it holds {} unacknowledged", count(held, "message")), Advice::Holding)
            }
            _ => (String::new(), Advice::Idle),
        };
        let reason = format!("it has credit, but nothing was delivered {wait}{held}");
        let finding = Finding::new(Verdict::Idle, wait.is_stall || !wait.is_going_on(), reason);
        Some(Finding { advice: Some(advice), ..finding })
    }

    fn flowing(&self) -> Finding {
        let longest = Some(self.consumer.longest_starved).filter(|&it| it >= self.evidence.stall);
        Finding::flowing(longest.map(|time| format!("it was out of credit for {}", duration(time))))
    }
}
