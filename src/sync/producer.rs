use core::future::poll_fn;
use core::pin::{Pin, pin};
use core::task::{Context, Poll};
use std::sync::Arc;
use std::time::Instant;

use super::blocking::block_on;
use super::state::Shared;
use crate::SimpleString;
use crate::credit::{Acquire, AcquireError, Producer, Ticket};

/// A producer's hold on its address's credit, for any thread or task.
///
/// A send that has credit costs one atomic operation. Senders that must wait are served in order.
/// The address stays in the manager's table until every handle to it has been dropped.
#[derive(Clone, Debug)]
pub struct SharedProducer {
    shared: Arc<Shared>,
    producer: Producer,
}

impl SharedProducer {
    pub(super) fn new(shared: Arc<Shared>, producer: Producer) -> Self {
        Self { shared, producer }
    }

    /// The address that this handle pays for.
    pub fn address(&self) -> &SimpleString {
        self.producer.address()
    }

    /// Debits `cost` bytes if the send may go now.
    ///
    /// # Errors
    /// [`AcquireError::WouldBlock`], though never in overdraft, or [`AcquireError::Closed`].
    #[inline]
    pub fn try_acquire(&self, cost: u32) -> Result<(), AcquireError> {
        if self.producer.spendable.pay_shared(cost) {
            return Ok(());
        }
        self.try_acquire_under_lock(cost)
    }

    /// Waits for `cost` bytes of credit, and debits them.
    ///
    /// Safe to cancel: the debit happens only as the future completes, and dropping it lets the next
    /// sender move up.
    ///
    /// # Errors
    /// [`AcquireError::Full`], [`AcquireError::Reset`] or [`AcquireError::Closed`].
    #[inline]
    pub async fn acquire(&self, cost: u32) -> Result<(), AcquireError> {
        if self.producer.spendable.pay_shared(cost) {
            return Ok(());
        }
        match self.pay_or_queue(cost)? {
            Some(turn) => turn.await,
            None => Ok(()),
        }
    }

    /// [`acquire`](Self::acquire), until `deadline` completes. Any runtime's timer will do.
    ///
    /// ```
    /// use artemis_core_codec::SimpleString;
    /// use artemis_core_codec::credit::{AcquireError, CreditSettings};
    /// use artemis_core_codec::sync::SharedCreditManager;
    /// use std::time::Duration;
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let orders = SimpleString::from("orders");
    /// let (credits, _events) = SharedCreditManager::new(CreditSettings::new());
    /// let producer = credits.producer(&orders)?;
    ///
    /// let deadline = tokio::time::sleep(Duration::from_millis(10));
    /// let outcome = producer.acquire_until(1_024, deadline).await;
    /// assert_eq!(outcome, Err(AcquireError::TimedOut(orders.clone())));
    ///
    /// credits.handle_grant(&orders, 32_768)?;
    /// producer.acquire(1_024).await?;
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// Those of `acquire`, and [`AcquireError::TimedOut`].
    pub async fn acquire_until(
        &self,
        cost: u32,
        deadline: impl Future,
    ) -> Result<(), AcquireError> {
        let (mut credit, mut deadline) = (pin!(self.acquire(cost)), pin!(deadline));
        poll_fn(|context| match credit.as_mut().poll(context) {
            Poll::Pending => (deadline.as_mut().poll(context)).map(|_| Err(self.timed_out())),
            outcome => outcome,
        })
        .await
    }

    /// [`acquire`](Self::acquire), blocking the thread, until `deadline` if there is one.
    ///
    /// # Errors
    /// Those of `acquire`, and [`AcquireError::TimedOut`].
    #[inline]
    pub fn acquire_blocking(
        &self,
        cost: u32,
        deadline: Option<Instant>,
    ) -> Result<(), AcquireError> {
        if self.producer.spendable.pay_shared(cost) {
            return Ok(());
        }
        self.pay_or_block(cost, deadline)
    }

    #[cold]
    fn try_acquire_under_lock(&self, cost: u32) -> Result<(), AcquireError> {
        let now = Instant::now();
        self.shared.with(|state| (state.manager).try_acquire_from_ledger(&self.producer, cost, now))
    }

    #[cold]
    fn pay_or_block(&self, cost: u32, deadline: Option<Instant>) -> Result<(), AcquireError> {
        match self.pay_or_queue(cost)? {
            Some(turn) => block_on(turn, deadline).unwrap_or_else(|| Err(self.timed_out())),
            None => Ok(()),
        }
    }

    #[cold]
    fn pay_or_queue(&self, cost: u32) -> Result<Option<Turn<'_>>, AcquireError> {
        let now = Instant::now();
        let shared = &*self.shared;
        let outcome =
            shared.with(|state| (state.manager).acquire_from_ledger(&self.producer, cost, now))?;
        Ok(match outcome {
            Acquire::Paid => None,
            Acquire::Queued(ticket) => Some(Turn { shared, ticket, claimed: false }),
        })
    }

    fn timed_out(&self) -> AcquireError {
        AcquireError::TimedOut(self.address().clone())
    }
}

/// A queued send. It claims its ticket when that is ready, or cancels it when dropped.
struct Turn<'a> {
    shared: &'a Shared,
    ticket: Ticket,
    claimed: bool,
}

impl Future for Turn<'_> {
    type Output = Result<(), AcquireError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut waker = Some(context.waker().clone());
        let (outcome, _replaced) = self.shared.with(|state| {
            let outcome = state.manager.claim(self.ticket);
            let replaced = match waker.take_if(|_| outcome.is_none()) {
                Some(waker) => state.senders.insert(self.ticket, waker),
                None => state.senders.remove(&self.ticket),
            };
            (outcome, replaced)
        });
        self.claimed = outcome.is_some();
        outcome.map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if !self.claimed {
            let _waker = self.shared.with(|state| {
                state.manager.cancel(self.ticket);
                state.senders.remove(&self.ticket)
            });
        }
    }
}
