//! What a consumer takes, and the queue that JMS would give it for that.

use std::sync::Arc;

use artemis_core_codec::{
    SimpleString,
    channel::client::{AckMode, ConsumerSettings, Reply},
    packet::{DeleteQueue, NewQueue, NewSharedQueue, QueueInfo, QueueQuery},
    types::{ExceptionCode, RoutingType},
};

use super::selector;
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
    pub(super) browses: bool,
    subscription: Option<Subscription>,
}

#[derive(Clone, Debug)]
struct Subscription {
    name: String,
    durable: bool,
    shared: bool,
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
    /// connection needs a client id. As in JMS, another topic or selector replaces it.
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

impl Subscription {
    async fn prepare(
        &self,
        session: &Session,
        topic: SimpleString,
        filter: Option<SimpleString>,
    ) -> Result<SimpleString> {
        let client_id = session.engine.settings.client_id.as_deref();
        if !self.shared && client_id.is_none() {
            return Err(Error::Invalid(
                "a durable subscription that isn't shared needs a client id".into(),
            ));
        }
        let name = subscription_queue(client_id, &self.name, self.durable);
        let existing = query(session, &name).await?;
        let same = |it: &QueueInfo| {
            it.configuration_managed == Some(true)
                || (it.address.as_ref(), &it.filter) == (Some(&topic), &filter)
        };
        match existing {
            Some(it) if it.consumer_count > 0 && !(self.shared && same(&it)) => {
                return Err(Error::Invalid(format!(
                    "subscription {:?} has a consumer already",
                    self.name
                )));
            }
            Some(it) if same(&it) && self.durable => return Ok(name),
            Some(it) if !same(&it) => drop(session.call(DeleteQueue::new(name.clone())).await?),
            _ => {}
        }
        let routing = Some(RoutingType::Multicast);
        let created = if self.shared {
            let request = NewSharedQueue::new(topic, name.clone()).with_routing_type(routing);
            session.call(request.with_filter(filter).with_durable(self.durable)).await
        } else {
            session
                .call(
                    NewQueue::new(topic, name.clone())
                        .with_routing_type(routing)
                        .with_filter(filter),
                )
                .await
        };
        let exists = |error: &Error| matches!(error, Error::Rejected(it) if it.code == ExceptionCode::QUEUE_EXISTS);
        match created {
            // Opening the consumer will tell whether it is there.
            Err(error) if !exists(&error) && !error.is_in_doubt() => Err(error),
            _ => Ok(name),
        }
    }
}

/// The name that Artemis's JMS client gives a subscription's queue.
pub(crate) fn subscription_queue(
    client_id: Option<&str>,
    name: &str,
    durable: bool,
) -> SimpleString {
    let escaped =
        client_id.into_iter().chain([name]).map(|it| it.replace('\\', r"\\").replace('.', r"\."));
    let parts: Vec<_> =
        (!durable).then(|| "nonDurable".into()).into_iter().chain(escaped).collect();
    parts.join(".").into()
}

pub(crate) async fn query(session: &Session, queue: &SimpleString) -> Result<Option<QueueInfo>> {
    Ok(match session.call(QueueQuery::new(queue.clone())).await? {
        Reply::Queue(info) if info.exists => Some(*info),
        _ => None,
    })
}
