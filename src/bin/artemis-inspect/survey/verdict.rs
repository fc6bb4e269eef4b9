//! The verdicts.

use serde::Serialize;

use super::Advice;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Flowing,
    Withholding,
    Refused,
    Unanswered,
    WithoutCredit,
    OutOfCredit,
    Stopped,
    Idle,
    Unknown,
}

impl Verdict {
    pub fn text(self) -> &'static str {
        match self {
            Self::Flowing => "flowing",
            Self::Withholding => "the broker is withholding",
            Self::Refused => "the broker refused",
            Self::Unanswered => "a call is unanswered",
            Self::WithoutCredit => "the client sends without credit",
            Self::OutOfCredit => "the consumer is out of credit",
            Self::Stopped => "the session is stopped",
            Self::Idle => "the consumer is idle",
            Self::Unknown => "unknown",
        }
    }

    pub fn is_fault(self) -> bool {
        !matches!(self, Self::Flowing | Self::Idle | Self::Unknown)
    }

    /// What to check, where the verdict alone says so.
    fn advice(self) -> Option<Advice> {
        match self {
            Self::Withholding => Some(Advice::Withholding),
            Self::Unanswered => Some(Advice::Unanswered),
            Self::WithoutCredit => Some(Advice::WithoutCredit),
            Self::OutOfCredit => Some(Advice::OutOfCredit),
            Self::Stopped => Some(Advice::Stopped),
            Self::Flowing | Self::Refused | Self::Idle | Self::Unknown => None,
        }
    }
}

pub struct Finding {
    pub verdict: Verdict,
    /// False if a healthy conversation, cut off at that packet, could look the same.
    pub is_certain: bool,
    /// Whether messages move in spite of the fault, or do so again.
    pub is_moving: bool,
    /// Whether the fault has ended.
    pub is_over: bool,
    pub reason: Option<String>,
    pub advice: Option<Advice>,
}

impl Finding {
    pub fn new(verdict: Verdict, is_certain: bool, reason: impl Into<String>) -> Self {
        let (reason, advice) = (Some(reason.into()), verdict.advice());
        Self { verdict, is_certain, is_moving: false, is_over: false, reason, advice }
    }

    pub fn certain(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self::new(verdict, true, reason)
    }

    pub fn flowing(remark: Option<String>) -> Self {
        Self { is_moving: true, reason: remark, ..Self::certain(Verdict::Flowing, "") }
    }

    pub fn unknown(reason: impl Into<String>) -> Self {
        Self::new(Verdict::Unknown, false, reason)
    }

    /// The verdict in words, and how far it holds.
    pub fn text(&self) -> String {
        let presumed = if self.is_presumed() { " (presumably)" } else { "" };
        let over = if self.is_over { " (no longer)" } else { "" };
        format!("{}{presumed}{over}", self.verdict.text())
    }

    /// Whether the verdict rests on the capture having run on in silence.
    pub fn is_presumed(&self) -> bool {
        !self.is_certain && self.verdict != Verdict::Unknown
    }
}

/// The fault that a live capture last reported of a row, and whether messages moved then.
#[derive(Default)]
pub struct Announced(Option<(Verdict, bool)>);

impl Announced {
    /// Returns whether `finding` is news.
    pub fn update(&mut self, finding: &Finding) -> bool {
        let fault = finding.verdict.is_fault().then_some((finding.verdict, finding.is_moving));
        finding.is_certain && std::mem::replace(&mut self.0, fault) != fault
    }
}
