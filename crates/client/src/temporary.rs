//! Queues and topics that last as long as their connection.

use std::{fmt, sync::Arc};

use artemis_core_codec::{
    SimpleString,
    packet::{DeleteQueue, NewQueue},
    types::RoutingType,
};
use uuid::Uuid;

use crate::{Destination, Result, engine::Session};

/// Artemis routes nothing to a queue with this filter. One keeps a temporary topic in being.
const MATCHES_NOTHING: &str = "__AMQX=-1";

/// A temporary queue or topic. Dropping it deletes it, unless it still has a consumer.
///
/// After a lost connection it is made again, without the messages that it held.
pub struct Temporary {
    destination: Destination,
    _queue: TemporaryQueue,
}

impl Temporary {
    pub(crate) async fn queue(session: &Arc<Session>) -> Result<Self> {
        let queue = TemporaryQueue::create(session, None, RoutingType::Anycast, None).await?;
        Ok(Self {
            destination: Destination::TemporaryQueue(queue.name.to_string_lossy()),
            _queue: queue,
        })
    }

    pub(crate) async fn topic(session: &Arc<Session>) -> Result<Self> {
        let queue = TemporaryQueue::create(
            session,
            None,
            RoutingType::Multicast,
            Some(MATCHES_NOTHING.into()),
        )
        .await?;
        Ok(Self {
            destination: Destination::TemporaryTopic(queue.name.to_string_lossy()),
            _queue: queue,
        })
    }

    /// Its name, to send to, consume from or reply to. A `&Temporary` serves too.
    pub fn destination(&self) -> &Destination {
        &self.destination
    }
}

impl From<&Temporary> for Destination {
    fn from(temporary: &Temporary) -> Self {
        temporary.destination.clone()
    }
}

impl fmt::Debug for Temporary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.destination.fmt(f)
    }
}

pub(crate) struct TemporaryQueue {
    session: Arc<Session>,
    pub(crate) name: SimpleString,
}

impl TemporaryQueue {
    /// Without an `address`, it gets one of its own name.
    pub(crate) async fn create(
        session: &Arc<Session>,
        address: Option<SimpleString>,
        routing: RoutingType,
        filter: Option<SimpleString>,
    ) -> Result<Self> {
        loop {
            let queue = Self { session: session.clone(), name: Uuid::new_v4().to_string().into() };
            let request =
                NewQueue::new(address.clone().unwrap_or(queue.name.clone()), queue.name.clone())
                    .with_routing_type(Some(routing))
                    .with_filter(filter.clone())
                    .with_durable(false)
                    .with_temporary(true);
            let cuts = session.engine.with(|state| state.cuts);
            match session.call(request).await {
                // The first try may have made one that goes with the old connection.
                Err(error)
                    if error.is_in_doubt() && cuts != session.engine.with(|state| state.cuts) => {}
                other => return other.map(|_| queue),
            }
        }
    }
}

impl Drop for TemporaryQueue {
    fn drop(&mut self) {
        // If this fails, the queue still goes with the connection.
        drop(
            self.session
                .engine
                .with(|state| self.session.ask(state, DeleteQueue::new(self.name.clone()))),
        );
    }
}
