//! Producer credits shared between threads and tasks, on any runtime.
//!
//! [`SharedCreditManager::new`] gives two things. The manager goes to whoever reads the connection,
//! and makes a [`SharedProducer`] for each sender. The [`Events`] go to whoever writes to the
//! connection, which sends each request to the broker.
//!
//! ```
//! use artemis_core_codec::SimpleString;
//! use artemis_core_codec::credit::{CreditSettings, Event};
//! use artemis_core_codec::sync::SharedCreditManager;
//!
//! let (credits, mut events) = SharedCreditManager::new(CreditSettings::new());
//! let producer = credits.producer(&SimpleString::from("orders"))?;
//!
//! // This thread stands for the connection, and for a broker with room.
//! let connection = credits.clone();
//! let thread = std::thread::spawn(move || {
//!     while let Some(event) = events.recv_blocking() {
//!         if let Event::Request { address, credits } = event {
//!             connection.handle_grant(&address, credits).unwrap();
//!         }
//!     }
//! });
//!
//! for _ in 0..1_000 {
//!     producer.acquire_blocking(1_024, None)?;
//! }
//! credits.close();
//! thread.join().unwrap();
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod blocking;
mod events;
mod producer;
mod state;

use std::sync::Arc;
use std::time::Instant;
use std::vec::Vec;

pub use self::events::Events;
pub use self::producer::SharedProducer;

use self::state::{Closer, Shared};
use crate::credit::{AcquireError, CreditSettings, NegativeCredits, Sizes, Snapshot};
use crate::{SimpleString, Storage};

/// A thread-safe [`CreditManager`](crate::credit::CreditManager). Clones refer to the same one.
///
/// Dropping the last clone closes the manager, since no grant could reach its senders any more.
#[derive(Clone, Debug)]
pub struct SharedCreditManager {
    shared: Arc<Shared>,
    _closer: Arc<Closer>,
}

impl SharedCreditManager {
    /// A manager with no addresses, and the receiver of its events.
    ///
    /// Keep the receiver: no request can get out without it, so dropping it closes the manager.
    #[must_use]
    pub fn new(settings: CreditSettings) -> (Self, Events) {
        let shared = Arc::new(Shared::new(settings));
        let events = Events::new(shared.clone());
        (Self { _closer: Arc::new(Closer(shared.clone())), shared }, events)
    }

    /// A handle for sending to `address`. An anonymous producer takes one for each send.
    ///
    /// # Errors
    /// [`AcquireError::Closed`].
    pub fn producer(
        &self,
        address: &SimpleString<impl Storage>,
    ) -> Result<SharedProducer, AcquireError> {
        let producer = self.shared.with(|state| state.manager.producer(address))?;
        Ok(SharedProducer::new(self.shared.clone(), producer))
    }

    /// [`SharedProducer::try_acquire`] without a handle.
    ///
    /// # Errors
    /// [`AcquireError::WouldBlock`] or [`AcquireError::Closed`].
    pub fn try_acquire_anonymous(
        &self,
        address: &SimpleString<impl Storage>,
        cost: u32,
    ) -> Result<(), AcquireError> {
        let now = Instant::now();
        self.shared.with(|state| state.manager.try_acquire_anonymous(address, cost, now))
    }

    /// Takes the broker's grant, and wakes the first sender if that is enough for it.
    ///
    /// # Errors
    /// If `credits` is negative.
    #[inline]
    pub fn handle_grant(
        &self,
        address: &SimpleString<impl Storage>,
        credits: i32,
    ) -> Result<(), NegativeCredits> {
        self.shared.with(|state| state.manager.handle_grant(address, credits))
    }

    /// Takes the broker's refusal. The address's waiting senders get [`AcquireError::Full`].
    ///
    /// # Errors
    /// If `credits` is negative.
    pub fn handle_refusal(
        &self,
        address: &SimpleString<impl Storage>,
        credits: i32,
    ) -> Result<(), NegativeCredits> {
        self.shared.with(|state| state.manager.handle_refusal(address, credits))
    }

    /// Starts again after the session was recreated. Waiting senders get [`AcquireError::Reset`].
    pub fn reset(&self) {
        self.shared.with(|state| state.manager.reset());
    }

    /// Gives every waiting and later sender [`AcquireError::Closed`], and ends the [`Events`].
    pub fn close(&self) {
        self.shared.with(|state| state.manager.close());
    }

    /// The state of an address, if it is in the table.
    pub fn snapshot(&self, address: &SimpleString<impl Storage>) -> Option<Snapshot> {
        self.shared.with(|state| state.manager.snapshot(address))
    }

    /// The state of every address in the table, in no particular order.
    pub fn snapshots(&self) -> Vec<Snapshot> {
        self.shared.with(|state| state.manager.snapshots().collect())
    }

    /// The sizes of the table and of the idle cache.
    pub fn sizes(&self) -> Sizes {
        self.shared.with(|state| state.manager.sizes())
    }
}
