//! Delivers one queue's messages to one consumer, as fast as it and its connection allow.

use std::error::Error;

use artemis_core_codec::{
    Encode, EncodeError, Packet, Version,
    channel::broker::{ConsumerBalance, Unacknowledged},
    packet::{Deliver, DeliverChunk},
    types::{ConsumerId, Payload},
};

use crate::{
    cursor::Held,
    disk::Extent,
    outbox::Outbox,
    store::{QueueId, Store},
};

pub struct Consumer {
    pub queue: QueueId,
    pub balance: ConsumerBalance,
    pub unacknowledged: Unacknowledged<Held>,
    /// Goes out once nothing else can.
    pub marker: Option<Deliver>,
    id: ConsumerId,
    chunk_size: u64,
    /// What remains to be sent of a large message.
    large_body: Option<Extent>,
}

impl Consumer {
    pub fn new(id: ConsumerId, queue: QueueId, chunk_size: u64) -> Self {
        Self {
            queue,
            balance: ConsumerBalance::new(),
            unacknowledged: Unacknowledged::new(),
            marker: None,
            id,
            chunk_size,
            large_body: None,
        }
    }

    /// Sends the next frame, and says whether there was one.
    pub fn deliver(
        &mut self,
        started: bool,
        store: &mut Store,
        out: &mut Outbox<'_>,
    ) -> Result<bool, Box<dyn Error>> {
        if started && self.balance.can_deliver() {
            if let Some(body) = self.large_body.take() {
                return self.send_chunk(body, out).map(|()| true);
            }
            if let Some(held) = store.queue(self.queue).cursor.next()? {
                return self.send_message(held, out).map(|()| true);
            }
        }
        Ok(self.marker.take().map(|marker| out.send(&marker)).transpose()?.is_some())
    }

    fn send_message(&mut self, mut held: Held, out: &mut Outbox<'_>) -> Result<(), Box<dyn Error>> {
        held.deliveries = held.deliveries.saturating_add(1);
        let (frame, body, deliveries) = (held.frame(), held.large_body(), held.deliveries);
        // From here on, any failure ends the connection and so puts the message back.
        self.unacknowledged.push(held.id, held);

        let frame = frame?;
        let mut packet = frame.borrowed().decode(Version::LATEST)?;
        match &mut packet {
            Packet::Deliver(delivery) => {
                (delivery.consumer_id, delivery.delivery_count) = (self.id, deliveries);
            }
            Packet::DeliverLarge(start) => {
                (start.consumer_id, start.delivery_count) = (self.id, deliveries);
                self.large_body = body;
            }
            _ => return Err("a page file is corrupt".into()),
        }
        Ok(self.send_paid(&packet, out)?)
    }

    fn send_chunk(&mut self, mut body: Extent, out: &mut Outbox<'_>) -> Result<(), Box<dyn Error>> {
        let chunk = body.split_to(self.chunk_size).to_vec()?;
        let continues = body.len() > 0;
        self.send_paid(&DeliverChunk::new(Payload(&chunk[..]), continues, self.id), out)?;
        self.large_body = continues.then_some(body);
        Ok(())
    }

    fn send_paid(&mut self, packet: &impl Encode, out: &mut Outbox<'_>) -> Result<(), EncodeError> {
        self.balance.spend(packet.encoded_len(out.version)?);
        out.send(packet)
    }

    /// Puts the unacknowledged messages back in their places. A client that is still connected has
    /// only buffered them, so they will not count as redelivered.
    pub fn give_back(&mut self, connected: bool, store: &mut Store) {
        self.large_body = None;
        while let Some(mut held) = self.unacknowledged.pop_oldest() {
            held.deliveries -= i32::from(connected);
            store.queue(self.queue).cursor.put_back(held);
        }
        store.changed.send_replace(());
    }

    pub fn close(mut self, connected: bool, store: &mut Store) {
        self.give_back(connected, store);
        store.queue(self.queue).consumers -= 1;
    }
}
