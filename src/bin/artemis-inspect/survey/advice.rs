//! What to check, since the wire shows a fault and seldom its cause.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Advice {
    Withholding,
    NoRoom,
    Forbidden,
    Unanswered,
    WithoutCredit,
    Unconfirmed,
    OutOfCredit,
    Stopped,
    Holding,
    Idle,
    Killed,
}

impl Advice {
    /// The rows that it is for.
    pub fn case(self) -> &'static str {
        match self {
            Self::Withholding => "the broker is withholding",
            Self::NoRoom => "the broker refused for want of room",
            Self::Forbidden => "the broker denied permission",
            Self::Unanswered => "a call is unanswered",
            Self::WithoutCredit => "the client sends without credit",
            Self::Unconfirmed => "messages flow but no send asks for a reply",
            Self::OutOfCredit => "the consumer is out of credit",
            Self::Stopped => "the session is stopped",
            Self::Holding => "the consumer is idle and holds messages",
            Self::Idle => "the consumer is idle",
            Self::Killed => "the broker cut off a slow consumer",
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
            Self::NoRoom => &[
                "the address's size against max-size-bytes and max-size-messages, if its address-full-policy is FAIL",
                "its pages against page-limit-bytes and page-limit-messages, if its page-full-policy is FAIL",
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
            Self::Holding => &[
                "a thread dump of the client: is its listener stuck or slow, or does nobody call receive?",
                "ackBatchSize and the client's transactions, which delay acknowledgements",
                "whether the queue has any messages but those that its consumers hold",
            ],
            Self::Killed => &[
                "the consumer's rate against slow-consumer-threshold, since slow-consumer-policy is KILL (log: AMQ221048)",
            ],
            Self::Forbidden => &[
                "the user's roles against the security-setting that matches the address: only the closest match counts",
            ],
            Self::Unconfirmed => &[
                "whether they reached a queue: a send that the broker turns away, as for want of permission, gets no error",
                "blockOnNonDurableSend and blockOnDurableSend at the client, which make it ask",
            ],
        }
    }
}
