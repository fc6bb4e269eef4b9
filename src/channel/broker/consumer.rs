//! What a broker keeps for each consumer.

use alloc::{collections::VecDeque, vec::Vec};

use bytes::Bytes;
use foldhash::fast::FixedState;
use hashbrown::HashMap;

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
/// `T` is whatever you need to put a message back. On average, each operation takes a constant time for each
/// message that it adds or takes.
#[derive(Clone, Debug)]
pub struct Unacknowledged<T> {
    /// An individual acknowledgement leaves a gap, but never at the front.
    in_order: VecDeque<Option<(MessageId, T)>>,
    /// The broker picks the ids, so no peer can make them collide.
    positions: HashMap<MessageId, usize, FixedState>,
    /// The position of the front.
    first: usize,
}

impl<T> Unacknowledged<T> {
    /// No messages.
    pub const fn new() -> Self {
        Self {
            in_order: VecDeque::new(),
            positions: HashMap::with_hasher(FixedState::with_seed(0)),
            first: 0,
        }
    }

    /// Records a delivery. If `id` is still waiting from an earlier one, that one is returned.
    #[inline]
    pub fn push(&mut self, id: MessageId, message: T) -> Option<T> {
        let earlier = self.positions.insert(id, self.first.wrapping_add(self.in_order.len()));
        self.in_order.push_back(Some((id, message)));
        self.take(earlier?)
    }

    /// Takes what an [`Acknowledge`](crate::packet::Acknowledge) covers: `id` and all sent before it.
    /// An id that is not here covers nothing, and gives `None`.
    pub fn acknowledge_up_to(&mut self, id: MessageId) -> Option<Vec<T>> {
        let count = self.positions.get(&id)?.wrapping_sub(self.first) + 1;
        let mut covered = Vec::with_capacity(count);
        for (id, message) in self.in_order.drain(..count).flatten() {
            self.positions.remove(&id);
            covered.push(message);
        }
        self.first = self.first.wrapping_add(count);
        self.close_gaps();
        Some(covered)
    }

    /// Takes what an [`IndividualAcknowledge`](crate::packet::IndividualAcknowledge) or an
    /// [`Expire`](crate::packet::Expire) names.
    #[inline]
    pub fn acknowledge_one(&mut self, id: MessageId) -> Option<T> {
        let position = self.positions.remove(&id)?;
        self.take(position)
    }

    /// Takes the oldest. When the consumer closes or rolls back, put them all back in their queue.
    pub fn pop_oldest(&mut self) -> Option<T> {
        self.acknowledge_one(self.in_order.front()?.as_ref()?.0)
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    #[inline]
    fn take(&mut self, position: usize) -> Option<T> {
        let (_, message) = self.in_order.get_mut(position.wrapping_sub(self.first))?.take()?;
        self.close_gaps();
        Some(message)
    }

    /// Drops those at the front, and all of them once they outnumber the messages.
    #[inline]
    fn close_gaps(&mut self) {
        while self.in_order.pop_front_if(|place| place.is_none()).is_some() {
            self.first = self.first.wrapping_add(1);
        }
        if self.in_order.len() > 2 * self.positions.len() {
            self.in_order.retain(Option::is_some);
            self.first = 0;
            self.positions.extend(self.in_order.iter().flatten().map(|(id, _)| *id).zip(0..));
        }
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
