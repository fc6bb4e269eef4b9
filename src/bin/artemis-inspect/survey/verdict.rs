//! The verdicts, and what to check for each.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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
            Self::Unanswered => &[
                "whether the broker is paused, collecting garbage or down",
                "whether its backup is frozen or cut off: a reply waits for replication",
                "whether its journal's disk or database has stalled",
                "the network between the client and the broker",
                "whether the messages arrived, before sending them again",
            ],
            Self::WithoutCredit => &[
                "producerWindowSize at the client: -1 turns flow control off, and then BLOCK can't hold it back",
                "whether the client is a bridge, which overdraws by design",
            ],
            Self::OutOfCredit => &[
                "a thread dump of the client: is its listener stuck or slow, or does nobody call receive?",
                "consumerWindowSize at the client: no other consumer gets what this one holds, and 0 holds nothing back",
                "ackBatchSize and the client's transactions, which delay acknowledgements",
            ],
            Self::Stopped => &["whether the client calls start() on its connection or session"],
            Self::Idle => &[
                "whether the queue has messages, and whether other consumers hold them",
                "the consumer's filter and priority, and whether the queue is exclusive or has message groups",
                "whether the queue is paused, or the broker itself",
            ],
            Self::Flowing | Self::Unknown => &[],
        }
    }
}

pub struct Finding {
    pub verdict: Verdict,
    /// False if a healthy conversation, cut off at that packet, could look the same.
    pub is_certain: bool,
    /// Whether messages move in spite of the fault, or do so again.
    pub is_moving: bool,
    pub reason: Option<String>,
}

impl Finding {
    pub fn new(verdict: Verdict, is_certain: bool, reason: impl Into<String>) -> Self {
        Self { verdict, is_certain, is_moving: false, reason: Some(reason.into()) }
    }

    pub fn certain(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self::new(verdict, true, reason)
    }

    pub fn flowing(remark: Option<String>) -> Self {
        Self { verdict: Verdict::Flowing, is_certain: true, is_moving: true, reason: remark }
    }

    pub fn unknown(reason: impl Into<String>) -> Self {
        Self::new(Verdict::Unknown, false, reason)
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
