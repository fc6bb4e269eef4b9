//! One consumer of the application.

use artemis_core_codec::{channel::client::*, types::MessageId};
use interop_kit::ledger::Receipt;

use super::Office;

#[derive(Default)]
pub struct Receiver {
    consumer: Option<Consumer>,
    closing: bool,
    /// A paused consumer is asked until it has nothing, and again once it is readable.
    may_ask: bool,
    held: Vec<Receipt>,
    /// The large message that is being read.
    partial: Option<(MessageId, Vec<u8>)>,
}

impl Receiver {
    pub fn new(consumer: Consumer, paused: bool) -> Self {
        Self { consumer: Some(consumer), may_ask: paused, ..Self::default() }
    }

    pub fn is(&self, consumer: Consumer) -> bool {
        self.consumer == Some(consumer)
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn close(&mut self, office: &mut Office) {
        if let Some(consumer) = self.consumer.filter(|_| !self.closing) {
            self.closing = true;
            office.client.close_consumer(consumer, office.now).unwrap();
        }
    }

    pub fn receive(&mut self, office: &mut Office) {
        if let Some(consumer) = self.consumer.filter(|_| self.may_ask && !self.closing) {
            match office.client.receive(consumer).unwrap() {
                Some(event) => self.handle(office, &event),
                None => self.may_ask = false,
            }
        }
    }

    /// Acknowledges one message or several, and gives the request and what it covers.
    pub fn acknowledge(&mut self, office: &mut Office) -> Option<(RequestId, Vec<Receipt>)> {
        let consumer = self.consumer.filter(|_| !self.closing && !self.is_empty())?;
        let last = office.dice.below(self.held.len());
        let message = MessageId(self.held[last].copy);
        let (first, result) = match office.dice.one_in(3) {
            true => (last, office.client.acknowledge_one(consumer, message, office.now)),
            false => (0, office.client.acknowledge(consumer, message, office.now)),
        };
        match result {
            Ok(id) => Some((id, self.held.drain(first..=last).collect())),
            Err(Error::NotHeld | Error::RolledBack) => None,
            Err(error) => panic!("{error}"),
        }
    }

    pub fn handle(&mut self, office: &mut Office, event: &Event) {
        match event {
            Event::Message(consumer, it) if self.is(*consumer) => {
                self.take(office, it.message.headers.message_id, &it.message.body);
            }
            Event::LargeMessage(consumer, it) if self.is(*consumer) => {
                assert_eq!(self.partial.replace((it.headers.message_id, Vec::new())), None);
            }
            Event::Chunk(consumer, it) if self.is(*consumer) => {
                self.partial.as_mut().expect("a large message").1.extend_from_slice(&it.chunk);
                if let Some((id, body)) = self.partial.take_if(|_| !it.continues) {
                    self.take(office, id, &body);
                }
            }
            Event::Readable(consumer) if self.is(*consumer) => self.may_ask = true,
            Event::Voided(consumer) if self.is(*consumer) => {
                (self.held, self.partial) = Default::default();
            }
            _ => {}
        }
    }

    fn take(&mut self, office: &mut Office, id: MessageId, body: &[u8]) {
        assert!(self.partial.is_none(), "{id:?} came within a large message");
        assert!(self.held.iter().all(|it| it.copy != id.0), "{id:?} is held already");
        self.held.extend(office.ledger.deliver(id.0, body));
    }
}
