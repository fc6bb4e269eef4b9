//! An account as a line of a table, or as JSON.

use artemis_core_codec::SimpleString;
use serde_json::{Value, json};

use super::{account::Account, spans::Spans, verdict};
use crate::{
    read::{Side, Time},
    show,
    survey::{Announced, Evidence, Exception, Finding, Omission, Row, Verdict},
};

const TIMELINE_CELLS: usize = 20;

/// An account's waits, with the one that it was left in.
#[derive(Default)]
struct Waits {
    longest: Option<Time>,
    /// Whether the longest was still going on.
    is_lower_bound: bool,
    stalls: Spans,
}

impl Account {
    fn waits(&self, evidence: &Evidence<'_>, finding: &Finding) -> Waits {
        if evidence.missing_side().is_some() {
            return Waits::default();
        }
        let mut waits = Waits {
            longest: self.longest_wait,
            is_lower_bound: false,
            stalls: self.stalls.clone(),
        };
        if let Some(since) = self.oldest_pending().and_then(|request| request.time) {
            let wait = evidence.session_wait(Some(since));
            let is_withheld = finding.verdict == Verdict::Withholding && finding.is_presumed();
            waits.is_lower_bound = wait.is_going_on();
            waits.longest = waits.longest.max(wait.length);
            if let Some(length) = wait.length.filter(|_| wait.is_stall || is_withheld) {
                waits.stalls.add(since, since + length);
            }
        }
        waits
    }

    /// `None` if the input leaves out so many sends that the sum would mislead.
    fn known_spent(&self, evidence: &Evidence<'_>) -> Option<i64> {
        let client = Side::Client as usize;
        let is_unknown = evidence.connection.is_snapped[client]
            || evidence.blemishes.omissions.contains(&Omission::SendVersion)
            || self.spent == 0 && evidence.connection.losses[client] > 0
            || !evidence.connection.seen[client];
        (!is_unknown).then_some(self.spent)
    }
}

impl Row for Account {
    fn heading(has_times: bool) -> &'static str {
        if has_times {
            "ADDRESS\tREQUESTED\tGRANTED\tREFUSED\tSPENT\tMEAN WAIT\tLONGEST\tTIMELINE"
        } else {
            "ADDRESS\tREQUESTED\tGRANTED\tREFUSED\tSPENT"
        }
    }

    fn name(&self) -> String {
        SimpleString::from_utf16le(&*self.address).to_string_lossy()
    }

    fn judge(&self, evidence: &Evidence<'_>) -> Finding {
        verdict::judge(self, evidence)
    }

    fn cells(&self, evidence: &Evidence<'_>, finding: &Finding) -> Vec<String> {
        let mut cells = vec![self.name()];
        cells.extend([self.requested, self.granted, self.refused].map(|sum| sum.to_string()));
        cells.push(show::number(self.known_spent(evidence)));
        if let Some(period) = evidence.period() {
            let waits = self.waits(evidence, finding);
            cells.extend([
                show::wait(self.mean_wait(), false),
                show::wait(waits.longest, waits.is_lower_bound),
                timeline([(&waits.stalls, '#'), (&self.refusal_times, 'x')], period),
            ]);
        }
        cells
    }

    fn json(&self, evidence: &Evidence<'_>, finding: &Finding) -> Value {
        let waits = self.waits(evidence, finding);
        let stalls = waits.stalls.as_slice().iter().map(|span| span.map(show::seconds));
        json!({
            "address": self.name(),
            "requested": self.requested,
            "granted": self.granted,
            "refused": self.refused,
            "spent": self.known_spent(evidence),
            "unanswered": evidence.missing_side().is_none().then(|| self.unanswered()),
            "mean_wait": self.mean_wait().map(show::seconds),
            "longest_wait": waits.longest.map(show::seconds),
            "stalls": Vec::from_iter(stalls),
        })
    }

    fn exceptions(&self) -> &[Exception] {
        self.exceptions.as_slice()
    }

    fn announced(&mut self) -> &mut Announced {
        &mut self.announced
    }
}

fn timeline(layers: [(&Spans, char); 2], [start, end]: [Time; 2]) -> String {
    let cell = |time: Time| {
        let elapsed = u128::from(time.clamp(start, end) - start);
        (elapsed * TIMELINE_CELLS as u128 / (u128::from(end - start) + 1)) as usize
    };
    let mut cells = ['.'; TIMELINE_CELLS];
    for (spans, mark) in layers {
        for &[from, to] in spans.as_slice() {
            cells[cell(from)..=cell(to)].fill(mark);
        }
    }
    String::from_iter(cells)
}
