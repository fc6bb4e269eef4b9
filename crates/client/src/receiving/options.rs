//! What a consumer takes, and the queue that JMS would give it for that.

use std::sync::Arc;

use artemis_core_codec::{
    SimpleString,
    channel::client::{AckMode, ConsumerSettings, Reply},
    packet::{QueueInfo, QueueQuery},
    types::RoutingType,
};

use super::{selector, subscription::Subscription};
use crate::{Destination, Error, Result, engine::Session, temporary::TemporaryQueue};

/// How to consume, for [`Connection::consumer_with`](crate::Connection::consumer_with).
///
/// ```
/// use artemis_core_client::ConsumerOptions;
///
/// let options = ConsumerOptions::new().with_selector("region = 'eu'").with_shared_durable("billing");
/// ```
#[derive(Clone, Debug, Default)]
pub struct ConsumerOptions {
    selector: Option<String>,
    priority: i32,
    window: Option<u32>,
    browses: bool,
    subscription: Option<Subscription>,
}

impl ConsumerOptions {
    /// Takes every message. On a topic, it gets those sent while it is open.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes only the messages that match a JMS selector, or a filter in Artemis's own terms.
    #[must_use]
    pub fn with_selector(self, selector: impl Into<String>) -> Self {
        Self { selector: Some(selector.into()).filter(|it| !it.trim().is_empty()), ..self }
    }

    /// Consumers of higher priority are served first, while their windows have room. The default is 0.
    #[must_use]
    pub fn with_priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// How many bytes the broker may deliver ahead. With 0, a message comes only when you ask for
    /// it, which shares slow work fairly. The default is the connection's.
    #[must_use]
    pub fn with_window(self, bytes: u32) -> Self {
        Self { window: Some(bytes), ..self }
    }

    /// Reads a queue without taking from it, and ends at its end.
    #[must_use]
    pub fn browsing(self) -> Self {
        Self { browses: true, ..self }
    }

    /// On a topic: a subscription for one consumer, which collects messages while that is away. The
    /// connection needs a client id. As in JMS, another topic or selector replaces it, and its
    /// messages go with it.
    #[must_use]
    pub fn with_durable(self, name: impl Into<String>) -> Self {
        self.subscribed(name.into(), true, false)
    }

    /// On a topic: a subscription whose consumers share its messages, and which goes with the last.
    #[must_use]
    pub fn with_shared(self, name: impl Into<String>) -> Self {
        self.subscribed(name.into(), false, true)
    }

    /// On a topic: a shared subscription that collects messages while it has no consumer.
    #[must_use]
    pub fn with_shared_durable(self, name: impl Into<String>) -> Self {
        self.subscribed(name.into(), true, true)
    }

    fn subscribed(self, name: String, durable: bool, shared: bool) -> Self {
        Self { subscription: Some(Subscription { name, durable, shared }), ..self }
    }

    /// Finds or creates the queue to consume from.
    pub(super) async fn prepare(
        &self,
        session: &Arc<Session>,
        source: &Destination,
    ) -> Result<Source> {
        let mut filter =
            self.selector.as_deref().map(|it| SimpleString::from(selector::to_filter(it)));
        let (mut queue, mut temporary) = (source.address(), None);
        let subscribes =
            source.routing() == Some(RoutingType::Multicast) && !source.name().contains("::");
        match (&self.subscription, subscribes) {
            (Some(_), false) => {
                return Err(Error::Invalid("only a topic has subscriptions".into()));
            }
            (None, true) if self.browses => {
                return Err(Error::Invalid("a topic can't be browsed".into()));
            }
            (None, false) if query(session, &queue).await?.is_some() => {}
            (None, false) => {
                // The address may have other queues, so this names the one that is wanted.
                session.check(source).await?;
                if let (Destination::Queue(name), None) = (source, query(session, &queue).await?) {
                    session.check(&Destination::Queue(format!("{name}::{name}"))).await?;
                }
            }
            (None, true) => {
                session.check(source).await?;
                let own = TemporaryQueue::create(
                    session,
                    Some(queue),
                    RoutingType::Multicast,
                    filter.take(),
                )
                .await?;
                (queue, temporary) = (own.name.clone(), Some(own));
            }
            (Some(subscription), true) => {
                session.check(source).await?;
                queue = subscription.prepare(session, queue, filter.take()).await?;
            }
        }
        let mut settings = ConsumerSettings::new()
            .with_filter(filter)
            .with_browse_only(self.browses)
            .with_priority(self.priority)
            .with_paused(true)
            .with_ack_mode(AckMode::Merged);
        settings.window =
            self.window.or(session.engine.settings.consumer_window).unwrap_or(settings.window);
        Ok(Source { queue, settings, temporary })
    }
}

pub(super) struct Source {
    pub(super) queue: SimpleString,
    pub(super) settings: ConsumerSettings,
    pub(super) temporary: Option<TemporaryQueue>,
}

pub(crate) async fn query(session: &Session, queue: &SimpleString) -> Result<Option<QueueInfo>> {
    Ok(match session.call(QueueQuery::new(queue.clone())).await? {
        Reply::Queue(info) if info.exists => Some(*info),
        _ => None,
    })
}
