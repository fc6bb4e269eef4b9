//! Consumers, and the flow tokens that keep their deliveries coming.

use std::time::Instant;

use super::{
    Client, Consumer, ConsumerSettings, Error, Event, RequestId, Session, call::Expect, link::Link,
    pending::Purpose, session::SessionState,
};
use crate::{
    DecodeError, Encode, Frame, Packet, SimpleString,
    packet::{
        Acknowledge, CloseConsumer, CreateConsumer, Deliver, FlowToken, IndividualAcknowledge,
    },
    types::{ConsumerId, MessageId},
};

/// A consumer's window. The broker charges the whole frame of each delivery.
pub(super) struct Flow {
    window: u64,
    /// Credit that the broker is due.
    owed: u64,
    paused: bool,
    opened: bool,
}

impl Flow {
    /// Never 0 or -1, which are commands.
    fn take_due(&mut self) -> Option<i32> {
        if self.paused || !self.opened || self.owed < self.window.div_ceil(2) {
            return None;
        }
        let credits = i32::try_from(self.owed).unwrap_or(i32::MAX);
        self.owed -= credits as u64;
        Some(credits)
    }
}

/// Receiving.
impl Client {
    /// Starts consuming from `queue`. [`Event::ConsumerOpened`] or [`Event::ConsumerClosed`] follows.
    ///
    /// The client returns flow tokens as messages arrive. To slow the broker down,
    /// [pause](Self::set_paused) the consumer.
    ///
    /// # Errors
    /// If the session is not open.
    pub fn create_consumer(
        &mut self,
        session: Session,
        queue: SimpleString,
        settings: ConsumerSettings,
        now: Instant,
    ) -> Result<Consumer, Error> {
        self.with_session(session, now, |state, link| {
            let id = ConsumerId(state.next_consumer);
            let create = CreateConsumer::new(id, queue)
                .with_filter(settings.filter)
                .with_browse_only(settings.browse_only)
                .with_priority(settings.priority);
            state.pending.write(link, &create, Purpose::OpenConsumer(id))?;
            state.next_consumer += 1;
            let window = settings.window.clamp(1, i32::MAX as u32).into();
            state.consumers.insert(id, Flow { window, owed: window, paused: false, opened: false });
            Ok(Consumer(session, id))
        })
    }

    /// Acknowledges a message and all that the consumer got before it. [`Event::Replied`] follows.
    ///
    /// # Errors
    /// If the consumer is closed.
    pub fn acknowledge(
        &mut self,
        consumer: Consumer,
        message: MessageId,
        now: Instant,
    ) -> Result<RequestId, Error> {
        let packet = Acknowledge::new(consumer.1, message).with_requires_response(true);
        self.call_for(consumer, &packet, now)
    }

    /// Acknowledges one message. [`Event::Replied`] follows.
    ///
    /// # Errors
    /// If the consumer is closed.
    pub fn acknowledge_one(
        &mut self,
        consumer: Consumer,
        message: MessageId,
        now: Instant,
    ) -> Result<RequestId, Error> {
        let packet = IndividualAcknowledge::new(consumer.1, message).with_requires_response(true);
        self.call_for(consumer, &packet, now)
    }

    /// Withholds flow tokens, so that at most one more window arrives, or hands them out again.
    ///
    /// # Errors
    /// If the consumer is closed.
    pub fn set_paused(&mut self, consumer: Consumer, paused: bool) -> Result<(), Error> {
        self.with_consumer(consumer, self.link.now, |state, link| {
            state.update_flow(link, consumer.1, |flow| flow.paused = paused);
            Ok(())
        })
    }

    /// Closes a consumer. Messages can still arrive until [`Event::ConsumerClosed`].
    ///
    /// # Errors
    /// If it is closed already.
    pub fn close_consumer(&mut self, consumer: Consumer, now: Instant) -> Result<(), Error> {
        self.with_consumer(consumer, now, |state, link| {
            let purpose = Purpose::CloseConsumer(consumer.1);
            Ok(state.pending.write(link, &CloseConsumer::new(consumer.1), purpose)?)
        })
    }

    fn call_for(
        &mut self,
        consumer: Consumer,
        packet: &impl Encode,
        now: Instant,
    ) -> Result<RequestId, Error> {
        self.with_consumer(consumer, now, |state, link| {
            let id = link.next_request();
            state.pending.write(link, packet, Purpose::Call(id, Expect::Done))?;
            Ok(id)
        })
    }

    fn with_consumer<T>(
        &mut self,
        Consumer(session, id): Consumer,
        now: Instant,
        action: impl FnOnce(&mut SessionState, &mut Link) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.with_session(session, now, |state, link| {
            if state.consumers.contains_key(&id) { action(state, link) } else { Err(Error::Closed) }
        })
    }
}

impl Consumer {
    /// Its id on the wire, for [`Client::one_way`].
    pub fn id(self) -> ConsumerId {
        self.1
    }
}

impl SessionState {
    pub(super) fn start_consumer(&mut self, link: &mut Link, id: ConsumerId) {
        if self.update_flow(link, id, |flow| flow.opened = true) {
            link.events.push_back(Event::ConsumerOpened(Consumer(self.handle(), id)));
        }
    }

    pub(super) fn end_consumer(
        &mut self,
        link: &mut Link,
        id: ConsumerId,
        result: Result<(), Error>,
    ) {
        if self.consumers.remove(&id).is_some() {
            let consumer = Consumer(self.handle(), id);
            link.events.push_back(Event::ConsumerClosed { consumer, result });
        }
    }

    pub(super) fn handle_delivery(
        &mut self,
        link: &mut Link,
        frame: Frame<&[u8]>,
    ) -> Result<(), DecodeError> {
        let consumer = |id| Consumer(self.handle(), id);
        let mut cost = frame.size() as u64;
        // One copy, so that a message that is kept doesn't hold on to the read buffer.
        let (id, event) = match frame.detach().decode(link.version)? {
            Packet::Deliver(it) => match marker(&it) {
                Some(sequence) => {
                    cost = 0;
                    (it.consumer_id, Event::Marker(consumer(it.consumer_id), sequence))
                }
                None => (it.consumer_id, Event::Message(consumer(it.consumer_id), it)),
            },
            Packet::DeliverLarge(it) => {
                (it.consumer_id, Event::LargeMessage(consumer(it.consumer_id), it))
            }
            Packet::DeliverChunk(it) => {
                (it.consumer_id, Event::Chunk(consumer(it.consumer_id), it))
            }
            _ => return Ok(()),
        };
        // The broker takes back what it delivered to a consumer that has since closed.
        if self.update_flow(link, id, |flow| flow.owed += cost) {
            link.events.push_back(event);
        }
        Ok(())
    }

    /// Changes a consumer's flow, if it exists, and sends the tokens that then fall due.
    fn update_flow(
        &mut self,
        link: &mut Link,
        id: ConsumerId,
        change: impl FnOnce(&mut Flow),
    ) -> bool {
        let Some(flow) = self.consumers.get_mut(&id) else { return false };
        change(flow);
        while let Some(credits) = flow.take_due() {
            self.pending.write_one_way(link, &FlowToken::new(id, credits));
        }
        true
    }
}

/// Only markers and browsed messages have a count of 0, so other messages' properties stay unread.
fn marker(delivery: &Deliver) -> Option<i64> {
    let headers = (delivery.delivery_count == 0).then_some(&delivery.message.headers)?;
    headers.forced_delivery_sequence().ok()?
}
