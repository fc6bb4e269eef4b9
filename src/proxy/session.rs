//! What a proxy keeps for one session.

use alloc::collections::BTreeMap;

use super::{ProxyError, consumer::Consumer, numbering::Numbering, producer::Accounts};
use crate::{
    Frame, Packet, SimpleString, Version,
    packet::{CreateSessionV2, FlowToken},
    types::ConsumerId,
};

const MAX_CONSUMERS: usize = 100_000;

/// The credit that each peer counts for one packet.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cost {
    pub(super) client: usize,
    pub(super) broker: usize,
}

/// The producer credits that a packet takes, if it is part of a send.
pub(super) fn send_cost(packet: &Packet, version: Version) -> Option<usize> {
    match packet {
        Packet::SendMessage(send) => Some(send.message.credit_cost()),
        Packet::SendLarge(send) => Some(send.headers.credit_cost()),
        Packet::SendChunk(send) => Some(send.credit_cost(version)),
        _ => None,
    }
}

#[derive(Debug)]
pub(super) struct Session {
    consumers: BTreeMap<ConsumerId, Consumer>,
    accounts: Accounts,
    /// Only if the session has a confirmation window.
    numbering: Option<Numbering>,
    /// Where messages without an address go: that of the request, or else of the first message.
    default_address: Option<SimpleString>,
    /// Where the chunks of the latest large message go.
    upload_address: Option<SimpleString>,
    closing: bool,
}

impl Session {
    pub(super) fn new(request: &CreateSessionV2) -> Self {
        Self {
            consumers: BTreeMap::new(),
            accounts: Accounts::default(),
            numbering: (request.confirmation_window_size != -1).then(Numbering::default),
            default_address: request.default_address.as_ref().map(|it| it.units().collect()),
            upload_address: None,
            closing: false,
        }
    }

    pub(super) fn is_closing(&self) -> bool {
        self.closing
    }

    /// Takes note of a frame from the client.
    pub(super) fn count(&mut self, frame: &Frame) {
        if let Some(numbering) = self.numbering.as_mut().filter(|_| frame.counts_for_confirmation())
        {
            numbering.count_forwarded();
        }
    }

    pub(super) fn translate_request(
        &mut self,
        packet: &mut Packet,
        paid: Option<usize>,
        version: Version,
    ) -> Result<(), ProxyError> {
        if let (Some(client), Some(broker)) = (paid, send_cost(packet, version)) {
            self.handle_send(packet, Cost { client, broker });
        }
        match packet {
            Packet::CreditRequest(request) => self.accounts.translate_request(request)?,
            Packet::FlowToken(token) => {
                self.consumers.entry(token.consumer_id).or_default().translate_token(token);
                if self.consumers.len() > MAX_CONSUMERS {
                    return Err(ProxyError::TooMany {
                        what: "consumers in a session",
                        limit: MAX_CONSUMERS,
                    });
                }
            }
            Packet::CloseConsumer(close) => drop(self.consumers.remove(&close.consumer_id)),
            Packet::CloseSession(_) => {
                // The channel takes no more tokens.
                self.consumers.clear();
                self.closing = true;
            }
            _ => {}
        }
        Ok(())
    }

    fn handle_send(&mut self, send: &Packet, cost: Cost) {
        let address = match send {
            Packet::SendMessage(send) => send.message.headers.address.as_ref(),
            Packet::SendLarge(send) => {
                self.upload_address = send.headers.address.as_ref().map(SimpleString::detach);
                self.upload_address.as_ref()
            }
            _ => self.upload_address.as_ref(),
        };
        if self.default_address.is_none() {
            self.default_address = address.map(SimpleString::detach);
        }
        if let Some(address) = address.or(self.default_address.as_ref()) {
            self.accounts.spend(address, cost);
        }
    }

    pub(super) fn translate_reply(&mut self, packet: &mut Packet) {
        match packet {
            Packet::CreditGrant(grant) => self.accounts.translate_grant(grant),
            Packet::CreditRefusal(refusal) => self.accounts.translate_refusal(refusal),
            Packet::DisconnectConsumer(gone) => drop(self.consumers.remove(&gone.consumer_id)),
            Packet::PacketsConfirmed(confirmed) => {
                if let Some(numbering) = &mut self.numbering {
                    confirmed.command_id = numbering.for_client(confirmed.command_id);
                }
            }
            _ => {}
        }
    }

    pub(super) fn handle_delivery(
        &mut self,
        consumer: ConsumerId,
        cost: Cost,
    ) -> Option<FlowToken> {
        let token = self.consumers.get_mut(&consumer)?.handle_delivery(consumer, cost)?;
        if let Some(numbering) = &mut self.numbering {
            numbering.count_inserted();
        }
        Some(token)
    }
}
