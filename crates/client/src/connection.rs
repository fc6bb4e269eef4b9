use std::{fmt, sync::Arc};

use artemis_core_codec::{
    channel::client::Transactions,
    packet::{AddMetadataV2, AddUniqueMetadata, QueueInfo},
};
use serde_json::Value;

use crate::{
    ConnectionError, Consumer, ConsumerOptions, Destination, Error, Message, Producer, Result,
    Settings, SettingsError, Status, StatusStream, Temporary, Transaction, XaResource,
    engine::{self, Session},
    management,
    receiving::{query, unsubscribe},
    request::Requests,
};

/// A connection to a broker. Clones share it, and can go to other tasks.
///
/// When it is lost, it reconnects and restores its producers and consumers, and calls wait
/// meanwhile. It closes in the background once it and all that was made from it have been dropped.
/// Before your program exits, [`close`](Self::close) it.
#[derive(Clone)]
pub struct Connection {
    session: Arc<Session>,
    requests: Arc<Requests>,
}

impl Connection {
    /// Connects to a URL such as `tcp://localhost:61616`, or with [`Settings`]. It must be called
    /// within a tokio runtime, on which it spawns one task.
    pub async fn open(
        settings: impl TryInto<Settings, Error: Into<SettingsError>>,
    ) -> Result<Self> {
        let settings = settings.try_into().map_err(Into::into)?;
        let session = engine::start(settings).await.map_err(|error| match error {
            // Older brokers refuse a wrong password one step later, and it should look the same.
            Error::Connection(ConnectionError::Refused(rejection)) => Error::Rejected(rejection),
            other => other,
        })?;
        if let Some(id) = &session.engine.settings.client_id {
            session
                .call(AddUniqueMetadata::new("jms-client-id".into(), id.as_str().into()))
                .await?;
        }
        session.call(AddMetadataV2::new("jms-session".into(), "".into())).await?;
        Ok(Self { session, requests: Arc::default() })
    }

    /// A producer. Its queue or topic is created if it is missing and the broker allows.
    pub async fn producer(&self, destination: impl Into<Destination>) -> Result<Producer> {
        // With a session each, no producer waits for another's large message.
        Producer::open(self.session.sibling(Transactions::None).await?, destination.into()).await
    }

    /// A consumer of a queue, or of what is sent to a topic while it is open.
    pub async fn consumer(&self, source: impl Into<Destination>) -> Result<Consumer> {
        self.consumer_with(source, ConsumerOptions::new()).await
    }

    /// A consumer with a selector, a subscription, or other options.
    pub async fn consumer_with(
        &self,
        source: impl Into<Destination>,
        options: ConsumerOptions,
    ) -> Result<Consumer> {
        // With a session each, one consumer's recovery leaves the others alone.
        Consumer::open(self.session.sibling(Transactions::Implicit).await?, source.into(), &options)
            .await
    }

    /// Deletes a durable subscription and its messages. It must have no consumer.
    pub async fn unsubscribe(&self, name: &str) -> Result {
        unsubscribe(&self.session, name).await
    }

    /// A place for local transactions.
    pub async fn transaction(&self) -> Result<Transaction> {
        self.session.sibling(Transactions::Local).await.map(Transaction)
    }

    /// A place for XA transactions.
    pub async fn xa(&self) -> Result<XaResource> {
        self.session.sibling(Transactions::Xa).await.map(XaResource)
    }

    /// A new temporary queue.
    pub async fn temporary_queue(&self) -> Result<Temporary> {
        Temporary::queue(&self.session).await
    }

    /// A new temporary topic.
    pub async fn temporary_topic(&self) -> Result<Temporary> {
        Temporary::topic(&self.session).await
    }

    /// Sends a request, and waits for its reply for up to the
    /// [call timeout](Settings::with_call_timeout).
    ///
    /// The request gets a `JMSReplyTo`, and its own id as its correlation id, so the reply may name
    /// either. If no reply comes, the outcome is [in doubt](crate::Error::InDoubt).
    pub async fn request(
        &self,
        destination: impl Into<Destination>,
        request: impl Into<Message>,
    ) -> Result<Message> {
        let (destination, request) = (destination.into(), request.into());
        let requester = self.requests.requester(&self.session).await?;
        requester.request(&destination, request).await
    }

    /// Calls an operation of a management resource: `broker`, `queue.NAME` or `address.NAME`. The
    /// user needs the `manage` permission.
    pub async fn manage(
        &self,
        resource: &str,
        operation: &str,
        arguments: &[Value],
    ) -> Result<Value> {
        let request = management::operation(resource, operation, arguments);
        management::result(resource, self.request(management::address(), request).await?)
    }

    /// Reads an attribute of a management resource.
    ///
    /// ```no_run
    /// # async fn example(connection: artemis_core_client::Connection) -> artemis_core_client::Result {
    /// let depth = connection.attribute("queue.orders", "messageCount").await?;
    /// # Ok(()) }
    /// ```
    pub async fn attribute(&self, resource: &str, name: &str) -> Result<Value> {
        let request = management::attribute(resource, name);
        management::result(resource, self.request(management::address(), request).await?)
    }

    /// What the broker says of a queue, or `None` if it has no such queue. It needs no permission.
    pub async fn queue_info(&self, queue: &str) -> Result<Option<QueueInfo>> {
        query(&self.session, &queue.into()).await
    }

    /// The connection's present state, and then each change.
    pub fn status(&self) -> StatusStream {
        self.session.engine.with(|state| state.reporter.listen())
    }

    /// Waits until every send that has begun has its outcome and every acknowledgement has reached
    /// the broker. Then it closes, with all its clones, producers and consumers.
    ///
    /// # Errors
    /// If the connection had failed, or that took longer than the
    /// [call timeout](Settings::with_call_timeout). It is in doubt if the connection was lost with
    /// acknowledgements under way.
    pub async fn close(&self) -> Result {
        let (engine, mut changes) = (&self.session.engine, self.status());
        engine
            .watch_acknowledgements(async {
                engine.with(|state| state.begin_closing(engine.settings.call_timeout));
                while changes.next().await.is_some() {}
                match self.status().next().await {
                    Some(Status::Closed(Some(error))) => Err(error),
                    _ => Ok(()),
                }
            })
            .await
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}
