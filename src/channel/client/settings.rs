#![allow(unpredictable_function_pointer_comparisons, reason = "two copies of a clock may differ")]

use core::time::Duration;
use std::{string::String, time::SystemTime};

use crate::{
    Framer, SimpleString, Version,
    channel::{Credentials, DEFAULT_TTL},
    credit::CreditSettings,
    settings::settings,
};

pub(super) const DEFAULT_CONSUMER_WINDOW: u32 = 1 << 20;

settings! {
    /// The settings of a connection.
    pub struct ClientSettings {
        /// Who connects. The default is nobody.
        credentials: Option<Credentials> = None,
        /// The connection's name in the broker's console, and a key that routers can go by. Brokers
        /// take it from version 131 on. The default is none.
        client_id: Option<String> = None,
        /// The newest version to speak. The default is [`Version::LATEST`].
        version: Version = Version::LATEST,
        /// How long either end may stay silent; `None` for ever. The default is one minute.
        ttl: Option<Duration> = Some(DEFAULT_TTL),
        /// How long a request may go unanswered, while nothing else moves, before the connection
        /// counts as lost. The default is 30 seconds.
        reply_timeout: Duration = Duration::from_secs(30),
        /// The largest frame taken from the broker. The default is 128 MiB.
        max_frame_size: usize = Framer::DEFAULT_MAX_FRAME_SIZE,
        /// Producers are busy while this many bytes wait to be written. The default is 256 KiB.
        max_output: usize = 256 << 10,
        /// The time of day, read only to see whether a message has expired. The default is the
        /// system's clock.
        clock: fn() -> SystemTime = SystemTime::now,
        /// For tests: makes session names and duplicate ids repeatable. Two clients with one seed
        /// lose each other's messages. By default they come from the system's randomness.
        seed: Option<u64> = None,
    }

    /// The settings of a session.
    pub struct SessionSettings {
        /// When sends and acknowledgements take effect. The default is at once.
        transactions: Transactions = Transactions::None,
        /// The producer window. The default is 64 KiB for each address. Its mode has no effect,
        /// since a producer holds a message that lacks credit and its caller never waits.
        credits: CreditSettings = CreditSettings::new(),
        /// Whether the session outlives its connection. The default is no.
        recovery: Recovery = Recovery::Off,
        /// Producers are busy while this many bytes are kept for resending. The default is 8 MiB.
        resend_cache_limit: usize = 8 << 20,
        /// Producers are busy while this many requests await a reply. The default, 10,000, is half
        /// of the duplicate ids that Artemis remembers for an address.
        max_pending: usize = 10_000,
    }

    /// The settings of a producer.
    pub struct ProducerSettings {
        /// Where its messages go. By default it is anonymous, and each message names an address.
        address: Option<SimpleString> = None,
        /// What to do about an address that has no queue. The default is to create one.
        if_no_queue: IfNoQueue = IfNoQueue::Create,
        /// For durable messages outside a transaction. The default is [`SendMode::Wait`].
        durable_mode: SendMode = SendMode::Wait,
        /// For all other messages. The default is [`SendMode::Pipeline`].
        other_mode: SendMode = SendMode::Pipeline,
        /// How long a message or a chunk may wait for credit. The default is for ever.
        credit_timeout: Option<Duration> = None,
    }

    /// The settings of a consumer.
    pub struct ConsumerSettings {
        /// Selects the messages to take. The default is all.
        filter: Option<SimpleString> = None,
        /// Whether messages stay in the queue. The default is no.
        browse_only: bool = false,
        /// Consumers of higher priority are served first. The default is 0.
        priority: i32 = 0,
        /// How many bytes the broker may deliver ahead of what you have taken; 0 for nothing. The
        /// default, 1 MiB, gives way to a window that the broker announces for the queue.
        window: u32 = DEFAULT_CONSUMER_WINDOW,
        /// Whether it starts [paused](super::Client::set_paused). The default is no.
        paused: bool = false,
        /// How acknowledgements travel. The default is [`AckMode::Confirmed`].
        ack_mode: AckMode = AckMode::Confirmed,
    }
}

impl ProducerSettings {
    /// Sends every message in `mode`, durable or not.
    #[must_use]
    pub fn with_mode(self, mode: SendMode) -> Self {
        self.with_durable_mode(mode).with_other_mode(mode)
    }
}

/// When a session's sends and acknowledgements take effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transactions {
    /// At once.
    None,
    /// On [`Commit`](crate::packet::Commit).
    Local,
    /// When their XA transaction commits.
    Xa,
    /// At once, and a rollback or a close counts a delivery against every message that was
    /// taken and not acknowledged.
    Implicit,
}

/// What a producer does about a send's outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendMode {
    /// It takes no other message until this one is [settled](super::Event::Settled).
    #[doc(alias = "blockOnDurableSend", alias = "alwaysSyncSend")]
    Wait,
    /// It goes on, and the send is settled when the broker replies.
    #[doc(alias = "useAsyncSend")]
    Pipeline,
    /// It goes on, and only failures that the client learns of are reported. **A message that the
    /// broker rejects is lost without a word.** Large messages are settled all the same.
    FireAndForget,
}

/// Whether a session outlives its connection, and which unsettled messages it then sends again.
///
/// Such a message carries an id that only the broker sees, and that costs it a transaction. Any
/// other is in doubt. Messages in a transaction are never sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    /// The session ends with its connection.
    Off,
    /// It is restored, and sends its durable messages again.
    Durable,
    /// It is restored, and sends all its messages again.
    All,
}

/// What a producer does about an address that has no queue, where a broker would accept a message
/// and drop it. A topic needs none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfNoQueue {
    /// It creates a durable one if the broker's settings allow, as JMS does, and fails if not.
    Create,
    /// The send fails.
    Fail,
    /// It doesn't look. This is for an address that a divert serves.
    Send,
}

/// How a consumer's acknowledgements travel.
///
/// In a transaction they are all written only with the session's next call, such as its commit, and
/// have their outcomes without the broker. If one fails then, so does the transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AckMode {
    /// Each is written at once, and [`Event::Replied`](super::Event::Replied) gives its outcome.
    Confirmed,
    /// They wait for [`handle_timeout`](super::Client::handle_timeout), which is due at once, and
    /// share an id and an outcome.
    Merged,
    /// Each is written at once, and no outcome follows. If one fails, its message comes again.
    FireAndForget,
}
