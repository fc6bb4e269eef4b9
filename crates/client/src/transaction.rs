//! Transactions, local and XA.

use std::{fmt, future::poll_fn, mem, sync::Arc, task::Poll, time::Duration};

use artemis_core_codec::{
    Packet,
    channel::client::Reply,
    packet::{
        Commit, Rollback, XaCommit, XaEnd, XaForget, XaGetInDoubt, XaJoin, XaPrepare, XaResume,
        XaRollback, XaSetTimeout, XaStart, XaSuspend,
    },
    types::Xid,
};

use crate::{
    Consumer, ConsumerOptions, Destination, Error, Producer, Result,
    engine::{Session, State, outcome},
};

/// Producers and consumers whose sends and acknowledgements take effect together, at each
/// [`commit`](Self::commit). It can be used again after that. Closing it rolls back.
///
/// ```no_run
/// # use artemis_core_client::*;
/// # async fn example(connection: Connection) -> Result {
/// let mut transaction = connection.transaction().await?;
/// let mut orders = transaction.consumer(Queue("orders")).await?;
/// let invoices = transaction.producer(Queue("invoices")).await?;
/// while let Some(order) = orders.next().await.transpose()? {
///     invoices.send(order.text()?).await?;
///     order.ack().await?;
///     transaction.commit().await?;
/// }
/// # Ok(()) }
/// ```
pub struct Transaction(pub(crate) Arc<Session>);

/// As [`Transaction`], for a transaction manager. Its producers and consumers work only between
/// [`start`](Self::start) and [`end`](Self::end).
///
/// After an outcome that is [in doubt](Error::InDoubt), [`recover`](Self::recover) tells whether the
/// branch is still prepared.
pub struct XaResource(pub(crate) Arc<Session>);

macro_rules! transacted {
    ($($name:ident),*) => {$(
        impl $name {
            /// A producer whose messages reach their queues at the commit.
            pub async fn producer(&self, destination: impl Into<Destination>) -> Result<Producer> {
                Producer::open(self.0.clone(), destination.into()).await
            }

            /// A consumer whose acknowledgements take effect at the commit.
            pub async fn consumer(&self, source: impl Into<Destination>) -> Result<Consumer> {
                self.consumer_with(source, ConsumerOptions::new()).await
            }

            /// As [`consumer`](Self::consumer), with options.
            pub async fn consumer_with(&self, source: impl Into<Destination>, options: ConsumerOptions) -> Result<Consumer> {
                Consumer::open(self.0.clone(), source.into(), &options).await
            }

            /// Closes it with its producers and consumers, and waits until that is done. Otherwise
            /// it closes when the last of them is dropped.
            pub async fn close(self) -> Result {
                self.0.close().await
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

transacted!(Transaction, XaResource);

impl Transaction {
    /// Commits, after the sends that have begun, awaited or not.
    ///
    /// # Errors
    /// [`Error::RolledBack`] if one of them failed or the connection was lost meanwhile.
    /// [`Error::InDoubt`] if it was lost during the commit itself.
    pub async fn commit(&mut self) -> Result {
        finish(&self.0, Commit::new().into(), Rollback::new().into()).await
    }

    /// Discards the sends. Every message that was taken comes again, with its count raised.
    pub async fn rollback(&mut self) -> Result {
        abandon(&self.0, Rollback::new()).await
    }
}

impl XaResource {
    /// Begins work on a new branch.
    pub async fn start(&mut self, xid: &Xid) -> Result {
        self.call(XaStart::new(xid.clone())).await
    }

    /// Begins work on a branch that exists.
    pub async fn join(&mut self, xid: &Xid) -> Result {
        self.call(XaJoin::new(xid.clone())).await
    }

    /// Takes up a suspended branch.
    pub async fn resume(&mut self, xid: &Xid) -> Result {
        self.call(XaResume::new(xid.clone())).await
    }

    /// Ends the work, after the sends that have begun.
    ///
    /// # Errors
    /// [`Error::RolledBack`] if some of the work was lost. The branch can then only be rolled back.
    pub async fn end(&mut self, xid: &Xid) -> Result {
        finish(&self.0, XaEnd::new(xid.clone()).into(), failed_end(xid)).await
    }

    /// Ends the work as failed. The branch can then only be rolled back.
    pub async fn fail(&mut self, xid: &Xid) -> Result {
        abandon(&self.0, failed_end(xid)).await
    }

    /// As [`end`](Self::end), until [`resume`](Self::resume).
    pub async fn suspend(&mut self, xid: &Xid) -> Result {
        finish(&self.0, XaSuspend::new().into(), failed_end(xid)).await
    }

    /// Has the broker promise that it can commit the branch, even after a restart.
    pub async fn prepare(&mut self, xid: &Xid) -> Result {
        self.call(XaPrepare::new(xid.clone())).await
    }

    /// Commits a prepared branch.
    pub async fn commit(&mut self, xid: &Xid) -> Result {
        self.call(XaCommit::new(xid.clone())).await
    }

    /// Commits a branch that has ended and was not prepared.
    pub async fn commit_one_phase(&mut self, xid: &Xid) -> Result {
        self.call(XaCommit::new(xid.clone()).with_one_phase(true)).await
    }

    /// Rolls back a branch that has ended.
    pub async fn rollback(&mut self, xid: &Xid) -> Result {
        self.call(XaRollback::new(xid.clone())).await
    }

    /// Forgets a branch that an operator has decided.
    pub async fn forget(&mut self, xid: &Xid) -> Result {
        self.call(XaForget::new(xid.clone())).await
    }

    /// The branches that are prepared and await a decision, whoever prepared them.
    pub async fn recover(&mut self) -> Result<Vec<Xid>> {
        let reply = self.0.call(XaGetInDoubt::new()).await?;
        Ok(if let Reply::Branches(branches) = reply { branches } else { Vec::new() })
    }

    /// How long a new branch may stay unprepared before the broker rolls it back.
    pub async fn set_timeout(&mut self, timeout: Duration) -> Result {
        let seconds = timeout.as_millis().div_ceil(1000).try_into().unwrap_or(i32::MAX);
        self.call(XaSetTimeout::new(seconds)).await
    }

    async fn call(&self, request: impl Into<Packet>) -> Result {
        self.0.call(request).await.map(drop)
    }
}

fn failed_end(xid: &Xid) -> Packet {
    XaEnd::new(xid.clone()).with_failed(true).into()
}

/// Makes `request` once the codec has every send, or `otherwise` if one never reached it.
async fn finish(session: &Session, request: Packet, otherwise: Packet) -> Result {
    let (answer, failed) = poll_fn(|cx| {
        session.engine.with(|state| {
            let mut waits = false;
            state.each_outbox(session.id, |outbox, _| {
                if outbox.has_queued() && !mem::replace(&mut waits, true) {
                    outbox.waker = Some(cx.waker().clone());
                }
            });
            if waits {
                return Poll::Pending;
            }
            let failed = take_failure(state, session);
            let request = if failed { &otherwise } else { &request };
            Poll::Ready((session.ask(state, request.clone()), failed))
        })
    })
    .await;
    let result = outcome(answer?).await;
    session.engine.with(|state| take_failure(state, session));
    if failed { Err(Error::RolledBack) } else { result.map(drop) }
}

async fn abandon(session: &Session, request: impl Into<Packet>) -> Result {
    let answer = session.engine.with(|state| {
        state.each_outbox(session.id, |outbox, desk| outbox.fail_queued(desk, &Error::RolledBack));
        let answer = session.ask(state, request);
        state.dispatch();
        take_failure(state, session);
        answer
    });
    outcome(answer?).await.map(drop)
}

fn take_failure(state: &mut State, session: &Session) -> bool {
    let closed = state.sessions.get_mut(&session.id).and_then(|watch| watch.failure.take());
    let mut failed = closed.is_some();
    state.each_outbox(session.id, |outbox, _| failed |= outbox.failure.take().is_some());
    failed
}
