//! A session that closes when its last user is dropped.

use std::{sync::Arc, time::Instant};

use artemis_core_codec::{
    Packet,
    channel::client::{self, Recovery, Reply, SessionSettings, Transactions},
};
use tokio::sync::oneshot;

use super::{Answer, Engine, State, outcome};
use crate::{Destination, Result};

pub(crate) struct Session {
    pub(crate) engine: Arc<Engine>,
    pub(crate) id: client::Session,
    pub(crate) kind: Transactions,
    /// The connection's first session, which has its client id and so must close last.
    first: Option<Arc<Session>>,
}

impl Session {
    /// It can be used once the receiver says so.
    pub(super) fn request(
        engine: Arc<Engine>,
        kind: Transactions,
        first: Option<Arc<Self>>,
    ) -> Result<(Arc<Self>, oneshot::Receiver<Result>)> {
        let settings = SessionSettings::new()
            .with_transactions(kind)
            .with_recovery(Recovery::Durable)
            .with_credits(engine.settings.credits);
        let (sender, opened) = oneshot::channel();
        let id = engine.with(|state| -> Result<_> {
            state.check_open()?;
            let id = state.desk.client.open_session(settings, Instant::now())?;
            state.sessions.entry(id).or_default().waiters.push(sender);
            Ok(id)
        })?;
        Ok((Arc::new(Self { engine, id, kind, first }), opened))
    }

    pub(crate) fn first(self: &Arc<Self>) -> &Arc<Self> {
        self.first.as_ref().unwrap_or(self)
    }

    /// Another session of the same connection.
    pub(crate) async fn sibling(self: &Arc<Self>, kind: Transactions) -> Result<Arc<Self>> {
        let (session, opened) =
            Self::request(self.engine.clone(), kind, Some(self.first().clone()))?;
        outcome(opened).await.map(|()| session)
    }

    #[inline]
    pub(crate) fn is_transacted(&self) -> bool {
        matches!(self.kind, Transactions::Local | Transactions::Xa)
    }

    pub(crate) fn ask(&self, state: &mut State, request: impl Into<Packet>) -> Result<Answer> {
        state.check_open()?;
        let id = state.desk.client.call(self.id, request, Instant::now())?;
        Ok(state.expect(id))
    }

    pub(crate) async fn call(&self, request: impl Into<Packet>) -> Result<Reply> {
        outcome(self.engine.with(|state| self.ask(state, request))?).await
    }

    /// Finds or creates what `destination` names.
    pub(crate) async fn check(&self, destination: &Destination) -> Result {
        loop {
            let answer = self.engine.with(|state| -> Result<_> {
                state.check_open()?;
                let (address, routing, policy) =
                    (destination.address(), destination.routing(), destination.if_no_queue());
                let id = state.desk.client.check_address(
                    self.id,
                    address,
                    routing,
                    policy,
                    Instant::now(),
                )?;
                Ok(state.expect(id))
            })?;
            match outcome(answer).await {
                Err(crate::Error::Connection(error)) if error.is_transient() => {}
                other => return other.map(drop),
            }
        }
    }

    /// Closes it now, though others may still hold it, and waits until that is done.
    pub(crate) async fn close(&self) -> Result {
        let (sender, closed) = oneshot::channel();
        self.engine.with(|state| {
            match state.sessions.get_mut(&self.id) {
                Some(watch) => watch.waiters.push(sender),
                None => drop(sender.send(state.failure.clone().map_or(Ok(()), Err))),
            }
            state.close_session(self.id);
        });
        outcome(closed).await
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.engine.with(|state| {
            state.close_session(self.id);
            if self.first.is_none() {
                state.begin_closing(self.engine.settings.call_timeout);
            }
        });
    }
}
