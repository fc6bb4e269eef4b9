//! All the window arithmetic, for one address.

/// An address's credit and requests, in bytes.
///
/// The amounts asked for are those of Artemis's `AbstractProducerCreditsImpl`. Methods that return
/// an amount have already counted it as requested; it is never zero.
#[derive(Debug)]
pub(super) struct Ledger {
    half_window: i64,
    /// Credit past this is discarded. Answers to our own requests never reach it.
    cap: i64,
    /// Negative only in overdraft.
    balance: i64,
    /// Requested, but not polled yet. No answer can be to this part.
    queued: i64,
    in_flight: i64,
    /// The sum of all grants. It wraps, so only differences count.
    granted: i64,
}

impl Ledger {
    pub(super) fn new(window: u32, balance: u32) -> Self {
        Self {
            half_window: (window / 2).into(),
            cap: window.into(),
            balance: balance.into(),
            queued: 0,
            in_flight: 0,
            granted: 0,
        }
    }

    pub(super) fn window(&self) -> i64 {
        2 * self.half_window
    }

    /// Changes what later requests ask for. Credit in hand or on its way is kept.
    pub(super) fn resize(&mut self, window: i64) {
        self.half_window = window / 2;
        self.cap = self.cap.max(window);
    }

    pub(super) fn granted(&self) -> i64 {
        self.granted
    }

    pub(super) fn balance(&self) -> i64 {
        self.balance
    }

    #[inline]
    pub(super) fn requested(&self) -> i64 {
        self.queued + self.in_flight
    }

    /// The request that precedes a send of `cost`.
    pub(super) fn ask_before(&mut self, cost: i64) -> Option<i64> {
        let need = cost.max(self.half_window);
        if self.balance + self.requested() > need {
            return None;
        }
        self.cap = self.cap.max(2 * need);
        let amount = Some(need - self.requested()).filter(|&amount| amount > 0)?;
        self.queued += amount;
        Some(amount)
    }

    /// The request that a blocked send of `cost` needs, if what is coming falls short.
    pub(super) fn ask_for_shortfall(&mut self, cost: i64) -> Option<i64> {
        if self.balance + self.requested() >= cost {
            return None;
        }
        self.ask_before(cost)
    }

    /// The request that turns an overdraft into a window, once nothing else is coming.
    pub(super) fn ask_for_debt(&mut self) -> Option<i64> {
        if self.requested() > 0 {
            return None;
        }
        self.queued = self.window().saturating_sub(self.balance);
        Some(self.queued)
    }

    /// Forgets the old session's credit and requests, and asks for a window or for `cost`.
    pub(super) fn reset(&mut self, cost: i64) -> i64 {
        let need = cost.max(self.window());
        (self.balance, self.queued, self.in_flight) = (0, need, 0);
        self.cap = self.cap.max(2 * cost);
        need
    }

    pub(super) fn request_sent(&mut self, amount: i64) {
        self.queued -= amount;
        self.in_flight += amount;
    }

    /// Takes a grant, while `lent` of the credit is out of the balance, on loan to the producers.
    #[inline]
    pub(super) fn grant(&mut self, amount: i64, lent: i64) {
        self.answered(amount);
        self.granted = self.granted.wrapping_add(amount);
        self.balance = (self.balance + amount).min(self.cap - lent);
    }

    /// Takes a refusal, which drops the credit but forgives no debt.
    pub(super) fn refuse(&mut self, amount: i64) {
        self.answered(amount);
        self.balance = self.balance.min(0);
    }

    /// Artemis answers a refused request a second time, so answers can exceed requests.
    #[inline]
    fn answered(&mut self, amount: i64) {
        self.in_flight = (self.in_flight - amount).max(0);
    }

    pub(super) fn spend(&mut self, cost: i64) {
        self.balance = self.balance.saturating_sub(cost);
    }

    /// Takes out the credit that sends can use without a request falling due.
    ///
    /// A send that costs less than what is left of it would get `None` from
    /// [`ask_before`](Self::ask_before). Grants keep that true, since they add to the balance at
    /// least what they take from the requests.
    pub(super) fn lend(&mut self) -> i64 {
        let reserve = (self.half_window - self.requested()).max(0);
        let loan = self.balance.saturating_sub(reserve).max(0);
        self.balance -= loan;
        loan
    }

    pub(super) fn take_back(&mut self, unspent: i64) {
        self.balance += unspent;
    }
}
