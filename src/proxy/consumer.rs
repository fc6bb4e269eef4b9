//! Consumer credit, where deliveries change size on the way.
//!
//! The broker charges for the frame that it sent, and the client pays back the one that it got. So
//! the proxy keeps both balances, and each token that it passes on brings the broker's level with the
//! client's.

use super::session::Cost;
use crate::{channel::broker::ConsumerBalance, packet::FlowToken, types::ConsumerId};

#[derive(Debug, Default)]
pub(super) struct Consumer {
    client: ConsumerBalance,
    broker: ConsumerBalance,
}

impl Consumer {
    pub(super) fn translate_token(&mut self, token: &mut FlowToken) {
        self.client.handle_token(token);
        // The other values are commands.
        if token.credits > 0 {
            token.credits = self.shortfall().unwrap_or(token.credits);
        }
        self.broker.handle_token(token);
    }

    /// Gives a token of the proxy's own if only the broker has run out. The client may be waiting
    /// for more deliveries before it sends one.
    pub(super) fn handle_delivery(&mut self, id: ConsumerId, cost: Cost) -> Option<FlowToken> {
        self.client.spend(cost.client);
        self.broker.spend(cost.broker);
        if self.broker.can_deliver() || !self.client.can_deliver() {
            return None;
        }
        let token = FlowToken::new(id, self.shortfall()?);
        self.broker.handle_token(&token);
        Some(token)
    }

    /// What the broker's balance lacks, but at least 1: no token says "nothing", and leaving one
    /// out would change the numbering of packets. `None` if flow control is off.
    fn shortfall(&self) -> Option<i32> {
        let lacking = self.client.bytes()?.saturating_sub(self.broker.bytes()?);
        Some(lacking.clamp(1, i32::MAX.into()) as i32)
    }
}
