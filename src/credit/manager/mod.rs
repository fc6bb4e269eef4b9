//! The client's side: what one session may send to each address.

mod account;
mod ledger;
mod output;
mod producer;
mod settings;
mod steps;
mod table;
mod tuner;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::Instant;
use std::vec::Vec;

pub use self::output::{Acquire, Event, Sizes, Snapshot, Ticket};
pub use self::producer::Producer;
pub use self::settings::{CreditSettings, Mode, Window};

use self::account::Account;
use self::output::Outbox;
use self::producer::{Hold, Released, Spendable};
use self::table::Table;
use super::{AcquireError, NegativeCredits};
use crate::{SimpleString, Storage};

/// One session's producer credits.
///
/// Acquire credit before each send, pass in the broker's grants and refusals, and drain
/// [`poll_event`](Self::poll_event) after either. A send costs the encoded size of its message; a
/// large message pays for its headers, then for the whole frame of each chunk.
///
/// ```
/// use artemis_core_codec::SimpleString;
/// use artemis_core_codec::credit::{Acquire, CreditManager, CreditSettings, Event};
/// use std::time::Instant;
///
/// let orders = SimpleString::from("orders");
/// let mut credits = CreditManager::new(CreditSettings::new());
/// let producer = credits.producer(&orders)?;
///
/// // Nothing has been granted yet, so the first send queues.
/// let Acquire::Queued(ticket) = credits.acquire(&producer, 1_024, Instant::now())? else {
///     unreachable!()
/// };
///
/// let mut sent = 0;
/// while let Some(event) = credits.poll_event() {
///     match event {
///         // A client writes the request. Here a broker with room answers at once.
///         Event::Request { address, credits: amount } => credits.handle_grant(&address, amount)?,
///         Event::Ready(ready) if ready == ticket => {
///             credits.claim(ticket).expect("it is ready")?;
///             sent += 1;
///         }
///         _ => {}
///     }
/// }
/// assert_eq!(sent, 1);
/// assert_eq!(credits.snapshot(&orders).unwrap().balance, 32_768 - 1_024);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[doc(alias = "ClientProducerCreditManager")]
pub struct CreditManager {
    settings: CreditSettings,
    table: Table,
    outbox: Outbox,
    /// Queued sends that have failed, until they are claimed or cancelled.
    failed: HashMap<Ticket, AcquireError>,
    next_serial: u64,
    released: Arc<Released>,
    /// What every producer spends from, if the window is off.
    unmetered: Arc<Spendable>,
    closed: bool,
}

impl CreditManager {
    /// A manager with no addresses.
    pub fn new(settings: CreditSettings) -> Self {
        let unmetered = Arc::<Spendable>::default();
        unmetered.fill(Spendable::BOTTOMLESS);
        Self {
            settings,
            table: Table::new(settings.max_idle),
            outbox: Outbox::default(),
            failed: HashMap::new(),
            next_serial: 0,
            released: Arc::default(),
            unmetered,
            closed: false,
        }
    }

    /// A handle for sending to `address`. In waiting mode, a new address asks for half a window.
    ///
    /// A named producer keeps its handle. An anonymous one takes a handle for each send, and the
    /// idle cache keeps the balance in between.
    ///
    /// # Errors
    /// [`AcquireError::Closed`].
    pub fn producer(
        &mut self,
        address: &SimpleString<impl Storage>,
    ) -> Result<Producer, AcquireError> {
        self.collect_released();
        let new_hold = |address, slot, released: &Arc<Released>| {
            Arc::new(Hold { address, slot, released: released.clone() })
        };
        let Some(slot) = self.open(address.borrowed())? else {
            return Ok(Producer {
                spendable: self.unmetered.clone(),
                hold: new_hold(address.detach(), None, &self.released),
            });
        };
        let account = &mut self.table.accounts[slot];
        let hold = (account.hold.as_ref().and_then(Weak::upgrade))
            .unwrap_or_else(|| new_hold(account.address.clone(), Some(slot), &self.released));
        account.hold = Some(Arc::downgrade(&hold));
        let spendable = account.spendable.clone();
        self.table.review(slot);
        Ok(Producer { spendable, hold })
    }

    /// Debits `cost` bytes if the send may go now. `now` dates the block, if one begins.
    ///
    /// ```
    /// use artemis_core_codec::SimpleString;
    /// use artemis_core_codec::credit::{AcquireError, CreditManager, CreditSettings, Event};
    /// use std::time::Instant;
    ///
    /// let orders = SimpleString::from("orders");
    /// let mut credits = CreditManager::new(CreditSettings::new());
    /// let producer = credits.producer(&orders)?;
    ///
    /// let outcome = credits.try_acquire(&producer, 1_024, Instant::now());
    /// assert_eq!(outcome, Err(AcquireError::WouldBlock(orders.clone())));
    ///
    /// let request = Event::Request { address: orders.clone(), credits: 32_768 };
    /// assert_eq!(credits.poll_event(), Some(request));
    /// assert_eq!(credits.poll_event(), Some(Event::Blocked(orders.clone())));
    ///
    /// credits.handle_grant(&orders, 32_768)?;
    /// assert_eq!(credits.poll_event(), Some(Event::Unblocked(orders)));
    /// credits.try_acquire(&producer, 1_024, Instant::now())?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`AcquireError::WouldBlock`], though never in overdraft. [`AcquireError::Closed`], which is
    /// also what a handle from another manager gets once it needs this one.
    #[inline]
    pub fn try_acquire(
        &mut self,
        producer: &Producer,
        cost: u32,
        now: Instant,
    ) -> Result<(), AcquireError> {
        if producer.spendable.pay(cost) {
            return Ok(());
        }
        self.try_acquire_from_ledger(producer, cost, now)
    }

    /// [`try_acquire`](Self::try_acquire) for an anonymous producer, which looks the address up.
    ///
    /// # Errors
    /// As for `try_acquire`.
    pub fn try_acquire_anonymous(
        &mut self,
        address: &SimpleString<impl Storage>,
        cost: u32,
        now: Instant,
    ) -> Result<(), AcquireError> {
        match self.open(address.borrowed())? {
            // Under the thread-safe manager, other threads may be spending the same credit.
            Some(slot) if !self.table.accounts[slot].spendable.pay_shared(cost) => {
                self.pay_or_turn_away(slot, cost, now)
            }
            _ => Ok(()),
        }
    }

    /// Debits `cost` bytes, or queues the send behind those already waiting on its address.
    ///
    /// # Errors
    /// [`AcquireError::Closed`].
    #[inline]
    pub fn acquire(
        &mut self,
        producer: &Producer,
        cost: u32,
        now: Instant,
    ) -> Result<Acquire, AcquireError> {
        if producer.spendable.pay(cost) {
            return Ok(Acquire::Paid);
        }
        self.acquire_from_ledger(producer, cost, now)
    }

    /// Ends a queued send's wait if it has an outcome, and debits it if that is success.
    ///
    /// Gives `None` while it must wait on, and for a ticket that was claimed or cancelled before.
    /// The errors are [`Full`](AcquireError::Full), [`Reset`](AcquireError::Reset) and
    /// [`Closed`](AcquireError::Closed).
    #[must_use]
    pub fn claim(&mut self, ticket: Ticket) -> Option<Result<(), AcquireError>> {
        if !self.is_waiting(ticket) {
            return self.failed.remove(&ticket).map(Err);
        }
        self.update(ticket.slot, |account, outbox| account.claim(ticket, outbox)).then_some(Ok(()))
    }

    /// Withdraws a queued send, as at its deadline. No credit is lost, and the next send moves up.
    pub fn cancel(&mut self, ticket: Ticket) {
        if self.is_waiting(ticket) {
            self.update(ticket.slot, |account, _| account.cancel(ticket));
        } else {
            self.failed.remove(&ticket);
        }
    }

    /// Takes the broker's grant. One for an unknown address is ignored.
    ///
    /// # Errors
    /// If `credits` is negative.
    #[inline]
    pub fn handle_grant(
        &mut self,
        address: &SimpleString<impl Storage>,
        credits: i32,
    ) -> Result<(), NegativeCredits> {
        let amount = NegativeCredits::check(credits)?;
        if let Some(slot) = self.table.find(address.as_bytes()) {
            let account = &mut self.table.accounts[slot];
            account.ledger.grant(amount, account.spendable.peek());
            if account.is_blocked() || account.is_idle() {
                self.follow_up_grant(slot);
            }
        }
        Ok(())
    }

    /// Takes the broker's refusal: drops the address's credit, and fails the sends queued on it with
    /// [`AcquireError::Full`]. One for an unknown address is ignored.
    ///
    /// # Errors
    /// If `credits` is negative.
    pub fn handle_refusal(
        &mut self,
        address: &SimpleString<impl Storage>,
        credits: i32,
    ) -> Result<(), NegativeCredits> {
        let amount = NegativeCredits::check(credits)?;
        if let Some(slot) = self.table.find(address.as_bytes()) {
            let error = AcquireError::Full(self.table.accounts[slot].address.clone());
            let waiters = self.update(slot, |account, outbox| account.refuse(amount, outbox));
            self.fail(waiters, &error);
        }
        Ok(())
    }

    /// Starts again after the session was recreated, as on failover. Queued sends fail with
    /// [`AcquireError::Reset`], and every address asks for credit anew.
    ///
    /// Don't call this after a reattach: the broker still has the session and its requests.
    pub fn reset(&mut self) {
        self.collect_released();
        self.outbox.discard_requests();
        let slots: Vec<usize> = self.table.accounts.iter().map(|(slot, _)| slot).collect();
        for slot in slots {
            let error = AcquireError::Reset(self.table.accounts[slot].address.clone());
            let waiters = self.update(slot, Account::reset);
            self.fail(waiters, &error);
        }
    }

    /// Fails every queued and later send with [`AcquireError::Closed`], and empties the table.
    pub fn close(&mut self) {
        self.closed = true;
        self.unmetered.empty();
        self.outbox.discard_requests();
        for (_, mut account) in self.table.take_all() {
            let error = AcquireError::Closed(account.address.clone());
            self.fail(account.take_waiters(), &error);
        }
    }

    /// Whether [`close`](Self::close) has been called.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// The next thing to do or to know. Call it until it gives `None`.
    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        if !self.has_ready() && !self.has_pending() {
            return None;
        }
        self.poll_ready().map(Event::Ready).or_else(|| self.poll_pending())
    }

    /// The state of an address, if it is in the table.
    pub fn snapshot(&self, address: &SimpleString<impl Storage>) -> Option<Snapshot> {
        let slot = self.table.find(address.as_bytes())?;
        Some(self.table.accounts[slot].snapshot())
    }

    /// The state of every address in the table, in no particular order.
    pub fn snapshots(&self) -> impl Iterator<Item = Snapshot> {
        (self.table.accounts.iter()).map(|(_, account)| account.snapshot())
    }

    /// The sizes of the table and of the idle cache, after taking account of dropped handles.
    pub fn sizes(&mut self) -> Sizes {
        self.collect_released();
        self.table.sizes()
    }
}

impl CreditManager {
    /// The slot of an address, which is added if it is new. `None` if the window is off.
    fn open(&mut self, address: SimpleString<&[u8]>) -> Result<Option<usize>, AcquireError> {
        if self.closed {
            return Err(AcquireError::Closed(address.detach()));
        }
        let Some(window) = self.settings.window.bytes() else {
            return Ok(None);
        };
        if let Some(slot) = self.table.find(address.as_bytes()) {
            return Ok(Some(slot));
        }
        self.collect_released();
        self.outbox.reserve_for(self.table.accounts.len() + 1);
        let (settings, outbox) = (&self.settings, &mut self.outbox);
        let open = |slot| Account::open(address.detach(), slot, window, settings, outbox);
        Ok(Some(self.table.insert(open)))
    }

    /// The slot of a handle's address. `None` if the window is off.
    fn slot_of(&self, producer: &Producer) -> Result<Option<usize>, AcquireError> {
        if self.closed || !Arc::ptr_eq(&self.released, &producer.hold.released) {
            return Err(AcquireError::Closed(producer.address().clone()));
        }
        Ok(producer.hold.slot)
    }

    fn collect_released(&mut self) {
        self.released.with(|slots| {
            for slot in slots.drain(..) {
                // Since then the address may have been given a new handle, or have left the table.
                if let Some(account) = self.table.accounts.get_mut(slot) {
                    account.hold.take_if(|hold| hold.strong_count() == 0);
                    self.table.review(slot);
                }
            }
        });
    }

    fn update<R>(&mut self, slot: usize, change: impl FnOnce(&mut Account, &mut Outbox) -> R) -> R {
        let result = self.table.accounts[slot].update(&mut self.outbox, change);
        self.table.review(slot);
        result
    }

    #[inline(never)]
    fn follow_up_grant(&mut self, slot: usize) {
        self.update(slot, |_, _| ());
    }

    fn pay_or_turn_away(
        &mut self,
        slot: usize,
        cost: u32,
        now: Instant,
    ) -> Result<(), AcquireError> {
        self.update(slot, |account, outbox| {
            if account.pay(cost, now, outbox) {
                return Ok(());
            }
            account.turn_away(cost);
            Err(AcquireError::WouldBlock(account.address.clone()))
        })
    }

    fn is_waiting(&self, ticket: Ticket) -> bool {
        (self.table.accounts.get(ticket.slot)).is_some_and(|account| account.is_waiting(ticket))
    }

    fn fail(&mut self, waiters: BTreeMap<Ticket, u32>, error: &AcquireError) {
        for ticket in waiters.into_keys() {
            self.failed.insert(ticket, error.clone());
            self.outbox.ready.push_back(ticket);
        }
    }
}

impl Drop for CreditManager {
    fn drop(&mut self) {
        self.unmetered.empty();
    }
}
