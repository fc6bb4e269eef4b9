//! Carrying a session over to a new connection, on a broker that still has it.
//!
//! The number in the broker's reply to a reattach is not enough to tell what to resend. Artemis
//! counts a packet only once its work is stored, so it may still be busy with later ones, and
//! resending those would double them. The client therefore first sends a fence: a request that
//! changes nothing. When that is answered, so is every request that the old connection brought,
//! and those still pending never arrived.

use super::{
    Event,
    call::{Answer, Expect},
    link::Link,
    session::{SessionState, State},
};
use crate::{
    ChannelId, PacketType,
    packet::{Reattach, XaGetTimeout},
};

impl SessionState {
    /// Keeps the session for the next connection, if it can be kept.
    pub(super) fn detach(&mut self) -> bool {
        let resumable = self.pending.window.is_some() && self.opened;
        if resumable {
            self.state = State::Detached;
            self.pending.attached = false;
        }
        resumable
    }

    pub(super) fn write_reattach(&self, link: &mut Link) {
        if let Some(window) = &self.pending.window {
            link.write(
                ChannelId::CONTROL,
                &Reattach::new(self.name.clone(), window.last_handled()),
            );
        }
    }

    pub(super) fn handle_reattached(&mut self, link: &mut Link, last_confirmed: i32) {
        self.pending.handle_confirmed(last_confirmed);
        self.state = State::Fencing { since: link.now };
        link.write(self.pending.channel, &XaGetTimeout::new());
    }

    /// A reply that is not to the oldest request: to a fence, or else to nothing.
    #[cold]
    pub(super) fn handle_stray_answer(&mut self, link: &mut Link, answer: &Answer) {
        let counted_fence = answer.kind == Some(Expect::Xa(PacketType::SESS_XA_GET_TIMEOUT_RESP));
        // A broker without XA refuses the fence, which serves as well.
        let refused_fence = answer.kind.is_none() && answer.correlation.is_none();
        if counted_fence && let Some(window) = &mut self.pending.window {
            window.count_released();
        }
        if (counted_fence || refused_fence) && matches!(self.state, State::Fencing { .. }) {
            self.state = State::Open;
            self.pending.attach(link, true);
            link.events.push_back(Event::Resumed { session: self.handle(), reattached: true });
        }
    }
}
