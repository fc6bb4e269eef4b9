use core::time::Duration;

use crate::{
    Framer, SimpleString, Version,
    channel::{ConfirmationWindow, Credentials, DEFAULT_TTL},
    credit::CreditSettings,
    settings::settings,
};

settings! {
    /// The settings of a connection.
    pub struct ClientSettings {
        /// Who connects. The default is nobody.
        credentials: Option<Credentials> = None,
        /// The newest version to speak. The default is [`Version::LATEST`].
        version: Version = Version::LATEST,
        /// How long either end may stay silent; `None` for ever. The default is one minute.
        ttl: Option<Duration> = Some(DEFAULT_TTL),
        /// How long the broker may take over the oldest open request before the connection counts
        /// as lost. The default is 30 seconds.
        reply_timeout: Duration = Duration::from_secs(30),
        /// The largest frame taken from the broker. The default is 128 MiB.
        max_frame_size: usize = Framer::DEFAULT_MAX_FRAME_SIZE,
        /// Producers are busy while this many bytes wait to be written. The default is 256 KiB.
        max_output: usize = 256 << 10,
    }

    /// The settings of a session.
    pub struct SessionSettings {
        /// When sends and acknowledgements take effect. The default is at once.
        transactions: Transactions = Transactions::None,
        /// The producer window. The default is 64 KiB for each address.
        credits: CreditSettings = CreditSettings::new(),
        /// The bytes between confirmations. With a window the session can outlive its connection;
        /// see [`Client::reconnect`](super::Client::reconnect). The default is none.
        confirmation_window: Option<u32> = None,
        /// Producers are busy while this many bytes are kept for resending. The default is 8 MiB.
        resend_cache_limit: usize = ConfirmationWindow::DEFAULT_CACHE_LIMIT,
        /// Producers are busy while this many requests await a reply. The default, 10,000, is half
        /// of the duplicate ids that Artemis remembers for an address.
        max_pending: usize = 10_000,
    }

    /// The settings of a producer.
    pub struct ProducerSettings {
        /// Where its messages go. By default it is anonymous, and each message names an address.
        address: Option<SimpleString> = None,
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
        /// How many bytes the broker may deliver ahead. The default is 1 MiB; 0 or 1 means one
        /// frame at a time.
        window: u32 = 1 << 20,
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
