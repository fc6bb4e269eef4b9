//! The `consumers` command: books each flow token, delivery and acknowledgement to its consumer.

mod consumer;
mod row;
mod unacknowledged;
mod verdict;

use std::collections::{BTreeMap, btree_map};

use artemis_core_codec::{
    Frame, Packet, PacketType, Version,
    packet::{
        Acknowledge, CloseConsumer, CreateConsumer, Deliver, DeliverChunk, DeliverLarge,
        DisconnectConsumer, Expire, FlowToken, IndividualAcknowledge,
    },
    types::ConsumerId,
};

use self::consumer::Consumer;
use crate::survey::{Book, Entry, Exception, Failure, Opening, Room};

/// One session's consumers.
#[derive(Default)]
pub struct Consumers {
    by_id: BTreeMap<ConsumerId, Box<Consumer>>,
    /// Those whose id has been used again.
    replaced: Vec<Consumer>,
    /// They stay in the map for the deliveries that were on their way.
    closed: Vec<ConsumerId>,
    /// `None` if the session's opening was not seen.
    pre_acknowledges: Option<bool>,
    rollbacks: u64,
}

impl Consumers {
    fn create(
        &mut self,
        create: &CreateConsumer<&[u8]>,
        entry: &mut Entry<'_>,
    ) -> Result<(), Failure> {
        let needs_no_acknowledgement = create.browse_only || self.pre_acknowledges == Some(true);
        let new = Consumer::created(create, needs_no_acknowledgement, entry)?;
        if let Some(mut old) = self.by_id.insert(create.consumer_id, Box::new(new)) {
            old.close("its id was used again", entry.place.time);
            self.replaced.push(*old);
        }
        Ok(())
    }

    #[inline]
    fn update(
        &mut self,
        id: ConsumerId,
        entry: &mut Entry<'_>,
        change: impl FnOnce(&mut Consumer, &mut Entry<'_>),
    ) -> Result<(), Failure> {
        let losses = entry.place.connection.losses;
        let consumer = match self.by_id.entry(id) {
            btree_map::Entry::Occupied(known) => known.into_mut(),
            // With nothing missed, it is one that was closed and has been printed.
            btree_map::Entry::Vacant(_) if self.pre_acknowledges.is_some() && losses == [0; 2] => {
                return Ok(());
            }
            btree_map::Entry::Vacant(new) => new.insert(Box::new(Consumer::joined(id, entry)?)),
        };
        consumer.catch_up(losses, self.rollbacks);
        change(consumer, entry);
        Ok(())
    }

    fn close(&mut self, id: ConsumerId, why: &'static str, entry: &Entry<'_>) {
        if let Some(consumer) = self.by_id.get_mut(&id).filter(|known| known.closed.is_none()) {
            consumer.catch_up(entry.place.connection.losses, self.rollbacks);
            consumer.close(why, entry.place.time);
            self.closed.push(id);
        }
    }
}

impl Book for Consumers {
    type Row = Consumer;

    fn open(&mut self, opening: &Opening<'_>, _: &mut Entry<'_>) -> Result<(), Failure> {
        self.pre_acknowledges = Some(opening.pre_acknowledge);
        Ok(())
    }

    #[inline]
    fn enter(
        &mut self,
        frame: Frame<&[u8]>,
        version: Option<Version>,
        entry: &mut Entry<'_>,
    ) -> Result<bool, Failure> {
        let (size, now) = (frame.size(), entry.place.time);
        match frame.packet_type() {
            PacketType::SESS_RECEIVE_MSG => {
                let Deliver { message, consumer_id, delivery_count, .. } =
                    frame.decode_as(version)?;
                let headers = message.headers;
                // The marker that answers a forced delivery is no message, and costs nothing.
                if delivery_count != 0 || !matches!(headers.forced_delivery_sequence(), Ok(Some(_)))
                {
                    self.update(consumer_id, entry, |it, entry| it.deliver(&headers, size, entry))?;
                }
            }
            PacketType::SESS_RECEIVE_LARGE_MSG => {
                let DeliverLarge { headers, consumer_id, .. } = frame.decode_as(version)?;
                self.update(consumer_id, entry, |it, entry| it.deliver(&headers, size, entry))?;
            }
            PacketType::SESS_RECEIVE_CONTINUATION => {
                let DeliverChunk { consumer_id, .. } = frame.decode_as(version)?;
                self.update(consumer_id, entry, |it, entry| it.charge(size, entry))?;
            }
            PacketType::SESS_FLOWTOKEN => {
                let FlowToken { consumer_id, credits, .. } = frame.decode_as(version)?;
                self.update(consumer_id, entry, |it, entry| it.grant(credits, entry))?;
            }
            PacketType::SESS_ACKNOWLEDGE => {
                let Acknowledge { consumer_id, message_id, requires_response, .. } =
                    frame.decode_as(version)?;
                if requires_response {
                    entry.call(frame, Some(consumer_id.0 as u64));
                }
                self.update(consumer_id, entry, |it, _| it.acknowledge_up_to(message_id, now))?;
            }
            PacketType::SESS_INDIVIDUAL_ACKNOWLEDGE => {
                let IndividualAcknowledge { consumer_id, message_id, requires_response, .. } =
                    frame.decode_as(version)?;
                if requires_response {
                    entry.call(frame, Some(consumer_id.0 as u64));
                }
                self.update(consumer_id, entry, |it, _| it.acknowledge(message_id, now))?;
            }
            PacketType::SESS_EXPIRED => {
                let Expire { consumer_id, message_id, .. } = frame.decode_as(version)?;
                self.update(consumer_id, entry, |it, _| it.acknowledge(message_id, now))?;
            }
            PacketType::SESS_CREATECONSUMER => {
                // Versions differ only in a last field, which is read if it is there.
                let create: CreateConsumer<_> = frame.decode_as(Version::LATEST)?;
                if create.requires_response {
                    entry.call(frame, Some(create.consumer_id.0 as u64));
                }
                self.create(&create, entry)?;
            }
            PacketType::SESS_CONSUMER_CLOSE => {
                let CloseConsumer { consumer_id, .. } = frame.decode_as(version)?;
                entry.call(frame, None);
                self.close(consumer_id, "it was closed", entry);
            }
            PacketType::DISCONNECT_CONSUMER => {
                let DisconnectConsumer { consumer_id, .. } = frame.decode_as(version)?;
                self.close(consumer_id, consumer::DISCONNECTED, entry);
            }
            PacketType::SESS_ROLLBACK | PacketType::SESS_XA_ROLLBACK => {
                entry.call(frame, None);
                self.rollbacks += 1;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn answer(
        &mut self,
        row: u64,
        reply: Result<Frame<&[u8]>, Exception>,
        entry: &mut Entry<'_>,
    ) -> Result<(), Failure> {
        let id = ConsumerId(row as i64);
        let Some(consumer) = self.by_id.get_mut(&id) else { return Ok(()) };
        match reply {
            Ok(frame) if frame.packet_type() == PacketType::NULL_RESPONSE => {}
            Ok(frame) => {
                let address = match frame.decode(Version::LATEST)? {
                    Packet::QueueQueryResponse(queue) => queue.address,
                    Packet::QueueQueryResponseV2(queue) => queue.address,
                    Packet::QueueQueryResponseV3(queue) => queue.address,
                    _ => None,
                };
                consumer.note_address(address, entry);
            }
            Err(exception) => {
                let is_never_created = exception.answers(PacketType::SESS_CREATECONSUMER);
                consumer.exceptions.add(exception, &mut entry.room)?;
                if is_never_created {
                    self.close(id, consumer::NEVER_CREATED, entry);
                }
            }
        }
        Ok(())
    }

    fn rows(&mut self, losses: [u64; 2]) -> impl Iterator<Item = &mut Consumer> {
        let rollbacks = self.rollbacks;
        let current = self.by_id.values_mut().map(move |consumer| {
            consumer.catch_up(losses, rollbacks);
            &mut **consumer
        });
        self.replaced.iter_mut().chain(current).filter(|consumer| consumer.is_selected)
    }

    fn has_finished(&self) -> bool {
        !self.closed.is_empty()
    }

    fn take_finished(&mut self, room: &mut Room<'_>) -> Vec<Consumer> {
        let mut finished = std::mem::take(&mut self.replaced);
        for id in std::mem::take(&mut self.closed) {
            if let btree_map::Entry::Occupied(known) = self.by_id.entry(id)
                && known.get().closed.is_some()
            {
                finished.push(*known.remove());
            }
        }
        finished.iter().for_each(|consumer| room.release(consumer.weight()));
        finished.retain(|consumer| consumer.is_selected);
        finished
    }

    fn legend(_: bool) -> &'static str {
        "Credit is in bytes, and a delivery may overdraw it. A consumer without any is starved."
    }
}
