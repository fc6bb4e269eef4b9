//! Sizes an address's window by how fast it is spent and refilled.

use std::time::{Duration, Instant};

use super::ledger::Ledger;

/// A round within this is prompt on any network.
const ALWAYS_PROMPT: Duration = Duration::from_millis(25);
/// A round past this is not prompt, however far away the broker is.
const NEVER_PROMPT: Duration = Duration::from_millis(400);
/// The window halves for each of these that a round lasts.
const HALF_LIFE: Duration = Duration::from_millis(500);

/// Grants carry no time, so this judges rounds. A round starts at a send that leaves a request
/// outstanding, and ends at the first send that consults the ledger after a grant.
#[derive(Debug)]
pub(super) struct Tuner {
    min: i64,
    max: i64,
    round: Option<Round>,
    /// The shortest round so far, which stands for the distance to the broker.
    quickest: Duration,
}

#[derive(Clone, Copy, Debug)]
struct Round {
    started: Instant,
    granted: i64,
    balance: i64,
    /// Whether the request was made at `started`, so that the round covers a whole round trip.
    whole: bool,
    ran_dry: bool,
}

impl Tuner {
    pub(super) fn new(min: u32, max: u32) -> Self {
        Self { min: min.into(), max: max.into(), round: None, quickest: NEVER_PROMPT }
    }

    /// Resizes the window, if the round so far calls for it.
    pub(super) fn before_send(&mut self, ledger: &mut Ledger, now: Instant) {
        let Some(round) = self.round else { return };
        let elapsed = now.saturating_duration_since(round.started);
        let granted = ledger.granted().wrapping_sub(round.granted);
        if granted != 0 {
            self.round = None;
            if round.whole {
                self.quickest = self.quickest.min(elapsed);
            }
        }
        let prompt = (2 * self.quickest).clamp(ALWAYS_PROMPT, NEVER_PROMPT);
        let window = ledger.window();
        let resized = if round.ran_dry && elapsed > 2 * prompt {
            self.min
        } else if granted == 0 {
            window
        } else if elapsed <= if round.ran_dry { prompt } else { ALWAYS_PROMPT } {
            // A first send waits for the opening grant, which says nothing about the pace.
            let spent = granted.saturating_add(round.balance.saturating_sub(ledger.balance()));
            if spent >= window / 8 { 2 * window } else { window }
        } else {
            window >> (elapsed.as_millis() / HALF_LIFE.as_millis()).min(32)
        };
        ledger.resize(resized.clamp(self.min, self.max));
    }

    /// `was_quiet` is whether no request was outstanding before the send.
    pub(super) fn after_send(
        &mut self,
        ledger: &Ledger,
        was_quiet: bool,
        blocked: bool,
        now: Instant,
    ) {
        if ledger.requested() > 0 {
            let round = self.round.get_or_insert(Round {
                started: now,
                granted: ledger.granted(),
                balance: ledger.balance(),
                whole: was_quiet,
                ran_dry: false,
            });
            round.ran_dry |= blocked;
        }
    }

    /// Returns to the smallest window, after a refusal.
    pub(super) fn fall_back(&mut self, ledger: &mut Ledger) {
        self.round = None;
        ledger.resize(self.min);
    }

    /// Forgets everything, since a new session may be on another broker.
    pub(super) fn reset(&mut self, ledger: &mut Ledger) {
        self.fall_back(ledger);
        self.quickest = NEVER_PROMPT;
    }
}
