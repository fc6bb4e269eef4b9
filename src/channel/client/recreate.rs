//! Replacing a session on Artemis 2.57 and later, which never reattach.
//!
//! The unsettled messages are sent again, and the broker drops those whose duplicate-detection id
//! it has seen. That check is not atomic, so the old session must have stopped first: were it still
//! at work on what the old connection brought, messages could be reordered, doubled or lost. Each
//! session therefore claims a piece of unique metadata before it sends anything, and the broker
//! gives it to the new one only once the old one has closed.

use core::{mem, time::Duration};
use std::time::Instant;

use super::{
    Error,
    call::Answer,
    link::Link,
    pending::{Pending, Purpose},
    session::{SessionState, State, new_name},
};
use crate::{
    packet::{AddUniqueMetadata, CloseSession, StartSession},
    types::{ExceptionCode, Secret},
};

const CLAIM_KEY: &str = "artemis-core-codec-session";
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

impl SessionState {
    /// Keeps the messages for a new session, and fails whatever else belonged to the old one.
    pub(super) fn prepare_replacement(&mut self, link: &mut Link) {
        self.name = Secret::new(new_name());
        self.state = State::Creating;
        let fresh = Pending::new(self.pending.channel, self.settings.new_window(), link.now);
        let old = mem::replace(&mut self.pending, fresh);

        self.pending.write_one_way(link, &StartSession::new());
        self.producers.announce_all(link, &mut self.pending);
        for (purpose, frame) in old.iter() {
            match (purpose, frame) {
                (Purpose::Message(_) | Purpose::CloseSession, Some(frame)) => {
                    self.pending.write_encoded(link, frame.as_bytes(), purpose);
                }
                _ => self.settle(link, purpose, Err(Error::SessionLost)),
            }
        }
        self.end_consumers(link, &Err(Error::SessionLost));
        self.producers.restart(link, &mut self.pending);
    }

    pub(super) fn claim(&mut self, link: &mut Link, began: Instant) {
        self.state = State::Claiming { began, since: link.now };
        let claim = AddUniqueMetadata::new(CLAIM_KEY.into(), self.claim.clone());
        link.write(self.pending.channel, &claim);
    }

    #[cold]
    pub(super) fn handle_claim_answer(&mut self, link: &mut Link, began: Instant, answer: Answer) {
        let Err(refusal) = answer.result else { return self.open(link) };
        // A broker that hasn't noticed the cut closes the old session after the TTL.
        let patience =
            link.settings.ttl.unwrap_or_default().saturating_add(link.settings.reply_timeout);
        let waited = link.now.saturating_duration_since(began);
        if !self.opened {
            // Without the claim the session is usable, but not safe to replace.
            self.pending.window = None;
            self.open(link);
        } else if refusal.code == ExceptionCode::DUPLICATE_METADATA && waited < patience {
            let until = link.now + waited.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            self.state = State::Pausing { began, until };
        } else {
            link.write(self.pending.channel, &CloseSession::new());
            self.end(link, Err(Error::SessionLost));
        }
    }
}
