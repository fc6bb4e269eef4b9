//! The handle that makes a send cost a compare and a subtract.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::vec::Vec;

use crate::SimpleString;
use crate::threading::atomic::AtomicI64;

/// A producer's hold on its address's credit, from
/// [`CreditManager::producer`](super::CreditManager::producer).
///
/// The address stays in the manager's table until every handle to it has been dropped. All handles
/// to one address, clones included, share one balance.
#[derive(Clone, Debug)]
pub struct Producer {
    pub(crate) spendable: Arc<Spendable>,
    pub(super) hold: Arc<Hold>,
}

impl Producer {
    /// The address that this handle pays for.
    pub fn address(&self) -> &SimpleString {
        &self.hold.address
    }
}

/// Credit on loan from a ledger, which sends may spend without consulting it.
///
/// It is empty whenever a send has more to do: while the address is blocked or refused, and once it
/// is closed. A send must cost less than what is left, so even a free one can't pass when it is
/// empty. The count guards no other memory, so every access is relaxed.
#[derive(Debug, Default)]
pub(crate) struct Spendable(AtomicI64);

impl Spendable {
    /// What it holds when the window is off.
    pub(super) const BOTTOMLESS: i64 = i64::MAX;

    /// Pays without an atomic read-modify-write. The caller has the manager to itself.
    #[inline]
    pub(super) fn pay(&self, cost: u32) -> bool {
        let left = self.peek() - i64::from(cost);
        if left > 0 {
            self.fill(left);
        }
        left > 0
    }

    /// Pays while other threads may be paying too.
    #[inline]
    pub(crate) fn pay_shared(&self, cost: u32) -> bool {
        let mut held = self.peek();
        while held != Self::BOTTOMLESS {
            let left = held - i64::from(cost);
            if left <= 0 {
                return false;
            }
            match self.0.compare_exchange_weak(held, left, Relaxed, Relaxed) {
                Ok(_) => break,
                Err(current) => held = current,
            }
        }
        true
    }

    #[inline]
    pub(super) fn peek(&self) -> i64 {
        self.0.load(Relaxed)
    }

    /// While other threads can pay, it may be filled only when it is empty.
    #[inline]
    pub(super) fn fill(&self, credit: i64) {
        self.0.store(credit, Relaxed);
    }

    pub(super) fn empty(&self) -> i64 {
        self.0.swap(0, Relaxed)
    }
}

/// What all handles to one address share. Dropping it tells the manager.
#[derive(Debug)]
pub(super) struct Hold {
    pub(super) address: SimpleString,
    /// `None` if the window is off.
    pub(super) slot: Option<usize>,
    pub(super) released: Arc<Released>,
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Some(slot) = self.slot {
            self.released.with(|slots| slots.push(slot));
        }
    }
}

/// The slots whose last handle was dropped since the manager last looked.
#[derive(Debug, Default)]
pub(super) struct Released(Mutex<Vec<usize>>);

impl Released {
    pub(super) fn with<R>(&self, action: impl FnOnce(&mut Vec<usize>) -> R) -> R {
        action(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
