//! What a broker keeps for each consumer.

use alloc::{collections::BTreeMap, vec::Vec};
use core::iter;

use bytes::Bytes;

use crate::{
    SimpleString, Storage,
    message::{Headers, Message, PropertiesBuilder, keys},
    packet::{Deliver, FlowToken, ForceDelivery},
    types::{MessageId, Payload},
};

/// How many bytes a consumer has allowed the broker to deliver. It starts with none.
///
/// Any positive balance buys one frame of any size, so a large message can stall between chunks.
///
/// ```
/// use artemis_core_codec::{channel::broker::ConsumerBalance, packet::FlowToken, types::ConsumerId};
///
/// let mut balance = ConsumerBalance::new();
/// balance.handle_token(&FlowToken::new(ConsumerId(0), 1));
/// assert!(balance.can_deliver());
/// balance.spend(500);
/// assert_eq!((balance.can_deliver(), balance.bytes()), (false, Some(-499)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConsumerBalance(Option<i64>);

impl ConsumerBalance {
    /// The balance of a new consumer.
    pub const fn new() -> Self {
        Self(Some(0))
    }

    /// Adds a token's credits, or obeys it if it is one of the two commands.
    #[inline]
    pub fn handle_token<B: Storage>(&mut self, token: &FlowToken<B>) {
        self.0 = self.0.and_then(|balance| match token.credits {
            -1 => None,
            0 => Some(0),
            credits => Some(balance.saturating_add(credits.into())),
        });
    }

    /// Whether another frame may go out, provided that the session is started.
    #[inline]
    pub fn can_deliver(&self) -> bool {
        self.0.is_none_or(|balance| balance > 0)
    }

    /// Pays for a `Deliver`, `DeliverLarge` or `DeliverChunk`, by the size of its whole frame.
    #[inline]
    pub fn spend(&mut self, frame_size: usize) {
        self.0 = self.0.map(|balance| balance.saturating_sub_unsigned(frame_size as u64));
    }

    /// The balance, or `None` once the consumer has turned flow control off.
    pub fn bytes(&self) -> Option<i64> {
        self.0
    }
}

impl Default for ConsumerBalance {
    fn default() -> Self {
        Self::new()
    }
}

/// The messages that one consumer has been sent and has not acknowledged, in the order sent.
///
/// `T` is whatever you need to put a message back. No operation scans the messages that it leaves.
#[derive(Clone, Debug)]
pub struct Unacknowledged<T> {
    in_order: BTreeMap<u64, (MessageId, T)>,
    positions: BTreeMap<MessageId, u64>,
    next_position: u64,
}

impl<T> Unacknowledged<T> {
    /// No messages.
    pub const fn new() -> Self {
        Self { in_order: BTreeMap::new(), positions: BTreeMap::new(), next_position: 0 }
    }

    /// Records a delivery. If `id` is still waiting from an earlier one, that one is returned.
    pub fn push(&mut self, id: MessageId, message: T) -> Option<T> {
        let earlier = self.acknowledge_one(id);
        self.positions.insert(id, self.next_position);
        self.in_order.insert(self.next_position, (id, message));
        self.next_position += 1;
        earlier
    }

    /// Takes what an [`Acknowledge`](crate::packet::Acknowledge) covers: `id` and all sent before it.
    /// An id that is not here covers nothing, and gives `None`.
    pub fn acknowledge_up_to(&mut self, id: MessageId) -> Option<Vec<T>> {
        self.positions.contains_key(&id).then(|| {
            iter::from_fn(|| self.positions.contains_key(&id).then(|| self.pop_oldest())?).collect()
        })
    }

    /// Takes what an [`IndividualAcknowledge`](crate::packet::IndividualAcknowledge) or an
    /// [`Expire`](crate::packet::Expire) names.
    pub fn acknowledge_one(&mut self, id: MessageId) -> Option<T> {
        let (_, message) = self.in_order.remove(&self.positions.remove(&id)?)?;
        Some(message)
    }

    /// Takes the oldest. When the consumer closes or rolls back, put them all back in their queue.
    pub fn pop_oldest(&mut self) -> Option<T> {
        let (_, (id, message)) = self.in_order.pop_first()?;
        self.positions.remove(&id);
        Some(message)
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.in_order.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.in_order.is_empty()
    }
}

impl<T> Default for Unacknowledged<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<B: Storage> ForceDelivery<B> {
    /// The answer for a consumer of `queue_name`. Send it after whatever can be delivered now, even
    /// without balance or to a stopped session. It costs nothing and is never acknowledged.
    pub fn marker(&self, queue_name: SimpleString) -> Deliver {
        let mut properties = PropertiesBuilder::new();
        let headers = Headers {
            address: Some(queue_name),
            durable: false,
            // Java sorts its buffer by priority, and the marker must not overtake a message.
            priority: 0,
            properties: properties.set(keys::FORCED_DELIVERY, self.sequence).build().detach(),
            ..Headers::default()
        };
        let message = Message { body: Payload(Bytes::from_static(&[0; 4])), headers };
        Deliver::new(message, self.consumer_id).with_delivery_count(0)
    }
}
