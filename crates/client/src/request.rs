//! Requests that await replies, on one temporary queue for the whole connection.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use artemis_core_codec::{channel::client::Transactions, types::UserId};
use tokio::{sync::oneshot, task::AbortHandle};
use uuid::Uuid;

use crate::{
    Consumer, ConsumerOptions, Destination, Error, Message, Result, Temporary,
    engine::{Session, outcome},
    message::jms_id,
    sending::Lane,
};

/// The waiting requests by their ids, or why no more replies will come.
type Waiting = Arc<Mutex<Result<HashMap<String, oneshot::Sender<Result<Message>>>>>>;

/// Opens a [`Requester`] for the first request, and another if the broker ends that one.
#[derive(Default)]
pub(crate) struct Requests(tokio::sync::Mutex<Option<Arc<Requester>>>);

impl Requests {
    pub(crate) async fn requester(&self, session: &Arc<Session>) -> Result<Arc<Requester>> {
        let mut current = self.0.lock().await;
        match current.as_ref().filter(|it| lock(&it.waiting).is_ok()) {
            Some(requester) => Ok(requester.clone()),
            None => Ok(current.insert(Arc::new(Requester::open(session).await?)).clone()),
        }
    }
}

pub(crate) struct Requester {
    session: Arc<Session>,
    reply_to: Destination,
    waiting: Waiting,
    task: AbortHandle,
}

impl Requester {
    async fn open(session: &Arc<Session>) -> Result<Self> {
        let session = session.sibling(Transactions::Implicit).await?;
        let queue = Temporary::queue(&session).await?;
        let reply_to = queue.destination().clone();
        let replies =
            Consumer::open(session.clone(), reply_to.clone(), &ConsumerOptions::new()).await?;
        let waiting = Arc::new(Mutex::new(Ok(HashMap::new())));
        let task = tokio::spawn(route(replies, queue, waiting.clone())).abort_handle();
        Ok(Self { session, reply_to, waiting, task })
    }

    pub(crate) async fn request(
        &self,
        destination: &Destination,
        request: Message,
    ) -> Result<Message> {
        let mut request = request.with_reply_to(&self.reply_to);
        let id = UserId(Uuid::new_v4().into_bytes());
        (request.headers.user_id, request.keeps_id) = (Some(id), true);
        // Some services answer with the request's id and some with its correlation id.
        let key = jms_id(id);
        let request = request.with_correlation_id(&key);

        let (sender, reply) = oneshot::channel();
        lock(&self.waiting).as_mut().map_err(|error| error.clone())?.insert(key.clone(), sender);
        let _entry = Entry(&self.waiting, key);
        Lane::send_once(&self.session, destination, request).await?;
        let max_wait = self.session.engine.settings.call_timeout;
        let reply = tokio::time::timeout(max_wait, outcome(reply)).await;
        reply
            .unwrap_or(Err(Error::TimedOut("a reply")))
            .map_err(|error| Error::InDoubt(error.into()))
    }
}

impl Drop for Requester {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Takes a request off the list however it ends.
struct Entry<'a>(&'a Waiting, String);

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        lock(self.0).iter_mut().for_each(|waiting| drop(waiting.remove(&self.1)));
    }
}

async fn route(mut replies: Consumer, _queue: Temporary, waiting: Waiting) {
    let error = loop {
        let reply = match replies.next().await {
            Some(Ok(reply)) => reply,
            Some(Err(error)) => break error,
            None => break Error::Closed,
        };
        // A failure here ends the consumer too, which the next turn reports.
        drop(reply.ack());
        let waiter =
            reply.correlation_id().and_then(|id| lock(&waiting).as_mut().ok()?.remove(&id));
        match waiter {
            Some(waiter) => drop(waiter.send(Ok(reply.into_message()))),
            None => tracing::debug!("a reply came that no request awaits"),
        }
    };
    end(&waiting, error);
}

fn end(waiting: &Waiting, error: Error) {
    let waiters = std::mem::replace(&mut *lock(waiting), Err(error.clone()));
    waiters.into_iter().flatten().for_each(|(_, waiter)| drop(waiter.send(Err(error.clone()))));
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Connection, Queue, engine};

    #[tokio::test]
    async fn the_end_of_the_reply_queue_fails_only_the_requests_that_were_waiting() {
        let broker = artemis_core_broker::Broker::temporary().unwrap();
        let server = Connection::open(broker.url()).await.unwrap();
        let mut questions = server.consumer(Queue("q")).await.unwrap();
        let session = engine::start(broker.url().parse().unwrap()).await.unwrap();
        let (requests, queue) = (Requests::default(), Queue("q").into());
        let ask = async || requests.requester(&session).await?.request(&queue, "?".into()).await;

        let (first, ()) = tokio::join!(ask(), async {
            questions.next().await.unwrap().unwrap();
            end(&requests.requester(&session).await.unwrap().waiting, Error::ConsumerEnded);
        });
        assert!(matches!(first, Err(Error::InDoubt(it)) if matches!(*it, Error::ConsumerEnded)));

        tokio::spawn(async move { questions.next().await.unwrap()?.reply("!").await });
        assert_eq!(ask().await.unwrap().text().unwrap(), "!");
    }
}
