//! One message's identity, and the settings that it was sent under.

use core::time::Duration;

use super::{Destination, producer::Activity};
use crate::{
    SimpleString,
    channel::client::{
        Error, IfNoQueue, RequestId, SendMode,
        link::Link,
        requests::{Purpose, Requests},
    },
    message::Message,
    packet::SendMessage,
    types::{CorrelationId, ProducerId, RoutingType},
};

#[derive(Clone, Copy)]
pub(super) struct Send {
    pub(super) id: RequestId,
    pub(super) producer: ProducerId,
    pub(super) mode: SendMode,
    pub(super) routing: Option<RoutingType>,
    pub(super) if_no_queue: IfNoQueue,
    pub(super) credit_timeout: Option<Duration>,
    pub(super) durable: bool,
    pub(super) asks_reply: bool,
    /// Whether it has an id by which the broker knows a second copy, and is kept whole.
    pub(super) repeatable: bool,
    /// Whether that id is the application's.
    pub(super) has_own_id: bool,
    pub(super) history: History,
}

/// As much of a [`Send`] as its outcome needs.
#[derive(Clone, Copy)]
pub(super) struct Receipt {
    pub(super) id: RequestId,
    pub(super) producer: ProducerId,
    pub(super) mode: SendMode,
    pub(super) history: History,
}

/// What became of a message on earlier connections.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum History {
    Unwritten,
    MayHaveArrived,
    /// The caller has been told so.
    Accepted,
}

impl Send {
    #[inline]
    pub(super) fn write(self, link: &mut Link, requests: &mut Requests, message: Message<&[u8]>) {
        let packet = SendMessage::new(message)
            .with_requires_response(self.asks_reply)
            .with_correlation_id(CorrelationId(self.id.0))
            .with_producer_id(self.producer);
        requests.send(link, &packet, self.id, Purpose::Send);
    }

    #[inline]
    pub(super) fn once_written(self) -> Activity {
        if self.mode == SendMode::Wait { Activity::Awaiting(self.id) } else { Activity::Idle }
    }

    #[inline]
    pub(super) fn destination(self, address: SimpleString<&[u8]>) -> Destination<&[u8]> {
        Destination { address, routing: self.routing, policy: self.if_no_queue, waiter: self.id }
    }

    #[inline]
    pub(super) fn receipt(self) -> Receipt {
        Receipt { id: self.id, producer: self.producer, mode: self.mode, history: self.history }
    }
}

impl Receipt {
    /// What `error` means for this message. In a transaction, it will be rolled back whatever came
    /// of it. Outside one, an earlier copy may have been taken.
    pub(super) fn failure(self, error: Error, transacted: bool) -> Error {
        match (transacted, self.history) {
            (true, _) => error.not_done(),
            (false, History::Unwritten) => error,
            (false, _) => error.in_doubt(),
        }
    }
}
