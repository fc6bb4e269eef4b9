//! The sessions of a connection, from their request to their last reply.

use alloc::collections::{BTreeMap, VecDeque};

use super::{
    ProxyError,
    session::{Cost, Session},
};
use crate::{
    ChannelId, Encode, Frame, Packet, Version,
    packet::{Deliver, FlowToken},
    types::{CorrelationId, Secret},
};

/// As many as a broker's gate lets a connection have.
const MAX_SESSIONS: usize = 10_000;
/// How many requests a client may have open before it has a session.
const MAX_STRANGERS_REQUESTS: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Sessions {
    by_channel: BTreeMap<ChannelId, Session>,
    /// The open requests of the control channel, which are answered in order, each with the session
    /// that it asks for. A refusal doesn't name that.
    asked: VecDeque<Option<ChannelId>>,
    any_accepted: bool,
}

impl Sessions {
    /// Whether the broker has shown that it knows the client.
    pub(super) fn any_accepted(&self) -> bool {
        self.any_accepted
    }

    /// Takes the packet as the broker will get it. `paid` is what the client paid to send it.
    pub(super) fn handle_client_packet(
        &mut self,
        frame: &Frame,
        packet: &mut Packet,
        paid: Option<usize>,
        version: Version,
    ) -> Result<(), ProxyError> {
        if frame.channel() == ChannelId::CONTROL {
            return self.handle_control_request(packet);
        }
        let Some(session) = self.by_channel.get_mut(&frame.channel()) else { return Ok(()) };
        session.count(frame);
        // A stranger gets no tables.
        if self.any_accepted { session.translate_request(packet, paid, version) } else { Ok(()) }
    }

    fn handle_control_request(&mut self, packet: &mut Packet) -> Result<(), ProxyError> {
        if packet.expected_reply().is_none() {
            return Ok(());
        }
        let limit = if self.any_accepted { MAX_SESSIONS } else { MAX_STRANGERS_REQUESTS };
        if self.by_channel.len().max(self.asked.len()) >= limit {
            return Err(ProxyError::TooMany { what: "sessions or requests for them", limit });
        }
        if let Packet::Reattach(request) = packet {
            // No session has this name.
            request.name = Secret::default();
        }
        self.asked.push_back(match packet.clone().into_newest() {
            Packet::CreateSessionV2(request) => {
                self.by_channel.insert(request.session_channel, Session::new(&request));
                Some(request.session_channel)
            }
            _ => None,
        });
        Ok(())
    }

    /// Takes the packet as the broker sent it.
    pub(super) fn handle_broker_packet(&mut self, channel: ChannelId, packet: &mut Packet) {
        if channel == ChannelId::CONTROL
            && packet.packet_type().role().is_some_and(|role| role.is_response)
            && let Some(Some(asked)) = self.asked.pop_front()
        {
            match packet {
                Packet::CreateSessionResponse(_) => self.any_accepted = true,
                _ => drop(self.by_channel.remove(&asked)),
            }
        }
        let Some(session) = self.by_channel.get_mut(&channel) else { return };
        session.translate_reply(packet);
        let uncorrelated = matches!(packet, Packet::NullResponse(reply)
            if reply.correlation_id.is_none_or(|id| id == CorrelationId::NONE));
        if uncorrelated && session.is_closing() {
            self.by_channel.remove(&channel);
        }
    }

    /// Takes any packet that has gone to the client. The answer is a token to send the broker.
    pub(super) fn handle_delivery(
        &mut self,
        channel: ChannelId,
        packet: &Packet,
        cost: Cost,
    ) -> Option<FlowToken> {
        let consumer = match packet {
            Packet::Deliver(delivery) => {
                // The marker that answers a forced delivery is free. Only it has no delivery count.
                (delivery.delivery_count != 0 || !is_marker(delivery))
                    .then_some(delivery.consumer_id)?
            }
            Packet::DeliverLarge(delivery) => delivery.consumer_id,
            Packet::DeliverChunk(delivery) => delivery.consumer_id,
            _ => return None,
        };
        self.by_channel.get_mut(&channel)?.handle_delivery(consumer, cost)
    }
}

fn is_marker(delivery: &Deliver) -> bool {
    matches!(delivery.message.headers.forced_delivery_sequence(), Ok(Some(_)))
}
