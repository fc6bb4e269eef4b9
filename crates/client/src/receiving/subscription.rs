//! Named subscriptions, whose queues share one namespace with all the broker's others.

use std::sync::Arc;

use artemis_core_codec::{
    SimpleString,
    channel::client::{ConsumerSettings, Transactions},
    packet::{DeleteQueue, NewQueue, NewSharedQueue, QueueInfo},
    types::{ExceptionCode, RoutingType},
};

use super::{Consumer, options::Source, query};
use crate::{Error, Result, engine::Session};

#[derive(Clone, Debug)]
pub(super) struct Subscription {
    pub(super) name: String,
    pub(super) durable: bool,
    pub(super) shared: bool,
}

impl Subscription {
    /// Finds, creates or replaces its queue.
    pub(super) async fn prepare(
        &self,
        session: &Arc<Session>,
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
        let existing = find(session, &name).await?;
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
            Some(it) if !same(&it) => {
                // A mistyped selector must not cost the messages that have collected.
                if let Some(filter) = filter.clone().filter(|_| self.durable) {
                    try_filter(session, name.clone(), filter).await?;
                }
                session.call(DeleteQueue::new(name.clone())).await?;
            }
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
fn subscription_queue(client_id: Option<&str>, name: &str, durable: bool) -> SimpleString {
    let escaped =
        client_id.into_iter().chain([name]).map(|it| it.replace('\\', r"\\").replace('.', r"\."));
    let parts: Vec<_> =
        (!durable).then(|| "nonDurable".into()).into_iter().chain(escaped).collect();
    parts.join(".").into()
}

pub(crate) async fn unsubscribe(session: &Session, name: &str) -> Result {
    let queue = subscription_queue(session.engine.settings.client_id.as_deref(), name, true);
    find(session, &queue).await?;
    session.call(DeleteQueue::new(queue)).await.map(drop)
}

/// Fails if an ordinary queue has the name, so that it is never read or deleted as a subscription.
async fn find(session: &Session, queue: &SimpleString) -> Result<Option<QueueInfo>> {
    match query(session, queue).await? {
        Some(it) if it.routing_type == Some(RoutingType::Anycast) => Err(Error::Invalid(format!(
            "{:?} is the name of a queue, so it can't be that of a subscription",
            queue.to_string_lossy()
        ))),
        other => Ok(other),
    }
}

/// Has the broker judge a filter. A consumer without a window takes nothing, and needs no
/// permission that the subscriber lacks.
async fn try_filter(session: &Arc<Session>, queue: SimpleString, filter: SimpleString) -> Result {
    let mut settings = ConsumerSettings::new().with_filter(Some(filter)).with_paused(true);
    settings.window = 0;
    let session = session.sibling(Transactions::Implicit).await?;
    Consumer::of(session, Source { queue, settings, temporary: None }).await?.close().await
}
