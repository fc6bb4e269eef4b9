//! The requests of one session that await their replies.
//!
//! A broker answers in order, so a reply can only be to the oldest. But when its storage fails,
//! Artemis also answers packets that asked for no reply, with an exception that names no request.
//! Taken for the next request's answer, that would shift every later outcome by one.

use core::mem;
use std::{boxed::Box, collections::VecDeque};

use super::{
    RequestId, Session, calls::Call, link::Link, producing::RouteId, reply::Answer,
    reply_timeout::Wait,
};
use crate::{
    ChannelId, Encode, PacketType, SimpleString, Version,
    packet::{Commit, QueueQuery},
    types::{ConsumerId, CorrelationId},
};

/// What a request was made for.
pub(super) enum Purpose {
    /// A message, or the last chunk of one.
    Send,
    /// Any other chunk.
    Chunk(RequestId),
    Route(RouteId),
    /// `None` if nobody waits for the outcome.
    Acknowledge(Option<RequestId>),
    Call(Box<Call>),
    OpenConsumer(ConsumerId),
    CloseConsumer(ConsumerId),
    BeforeClose,
    CloseSession,
    Restore,
    /// The session is out of step with the broker unless this succeeds.
    Vital,
    /// A later request fails if this had to succeed.
    Optional,
}

struct Request {
    purpose: Purpose,
    reply: PacketType,
    correlation: Option<CorrelationId>,
    follows_one_way: bool,
}

pub(super) struct Requests {
    channel: ChannelId,
    open: VecDeque<Request>,
    wrote_one_way: bool,
    /// The broker reads nothing after a request to close.
    wrote_close: bool,
    /// For the oldest request.
    wait: Option<Wait>,
}

impl Requests {
    pub(super) fn new(channel: ChannelId) -> Self {
        Self {
            channel,
            open: VecDeque::new(),
            wrote_one_way: false,
            wrote_close: false,
            wait: None,
        }
    }

    #[inline]
    pub(super) fn session(&self) -> Session {
        Session(self.channel)
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.open.len()
    }

    #[inline]
    pub(super) fn wait(&mut self) -> Option<&mut Wait> {
        self.wait.as_mut()
    }

    /// Writes a packet that asks for no reply.
    #[inline]
    pub(super) fn tell(&mut self, link: &mut Link, packet: &impl Encode) {
        self.write(link, packet, None, Purpose::Optional);
    }

    /// Writes a packet, and expects whatever reply it asks for.
    #[inline]
    pub(super) fn ask(&mut self, link: &mut Link, packet: &impl Encode, purpose: Purpose) {
        self.write(link, packet, None, purpose);
    }

    /// As [`ask`](Self::ask), for a message or chunk that carries `id`.
    #[inline]
    pub(super) fn send(
        &mut self,
        link: &mut Link,
        packet: &impl Encode,
        id: RequestId,
        purpose: Purpose,
    ) {
        let id = (link.version >= Version::CORRELATION_IDS).then_some(CorrelationId(id.0));
        self.write(link, packet, id, purpose);
    }

    /// Asks what changes nothing, for the sake of the reply.
    pub(super) fn round_trip(&mut self, link: &mut Link, purpose: Purpose) {
        self.ask(link, &QueueQuery::new(SimpleString::from("?")), purpose);
    }

    /// Writes a commit whose reply can't be mistaken: by its id, or else by a query ahead of it.
    pub(super) fn commit(&mut self, link: &mut Link, purpose: Purpose) {
        let id = link.next_request();
        let id = (link.version >= Version::COMMIT_IDS).then_some(CorrelationId(id.0));
        if id.is_none() && self.wrote_one_way {
            self.round_trip(link, Purpose::Vital);
        }
        self.write(link, &Commit::new().with_correlation_id(id), id, purpose);
    }

    #[inline]
    fn write(
        &mut self,
        link: &mut Link,
        packet: &impl Encode,
        correlation: Option<CorrelationId>,
        purpose: Purpose,
    ) {
        if self.wrote_close {
            return;
        }
        self.wrote_close = matches!(purpose, Purpose::CloseSession);
        let encoded = packet.encode(self.channel, link.version, &mut link.output);
        encoded
            .expect("what the caller gave has been measured, and the rest exists at any version");
        let Some(reply) = packet.expected_reply() else {
            self.wrote_one_way = true;
            return;
        };
        let follows_one_way = mem::take(&mut self.wrote_one_way);
        self.open.push_back(Request { purpose, reply, correlation, follows_one_way });
        self.wait.get_or_insert(Wait::new(link.now));
    }

    /// Ends the oldest request, unless `answer` may not be to that one.
    #[inline]
    pub(super) fn complete(&mut self, link: &Link, answer: &Answer) -> Option<Purpose> {
        let request = self.open.pop_front_if(|request| request.is_answered_by(answer))?;
        self.wait = (!self.open.is_empty()).then(|| Wait::new(link.now));
        Some(request.purpose)
    }

    /// Forgets all requests, since no reply will come, and gives them oldest first.
    pub(super) fn take_all(&mut self) -> impl Iterator<Item = Purpose> + use<> {
        let old = mem::replace(self, Self::new(self.channel));
        old.open.into_iter().map(|request| request.purpose)
    }
}

impl Request {
    #[inline]
    fn is_answered_by(&self, answer: &Answer) -> bool {
        answer.correlation == self.correlation
            && match &answer.result {
                Ok(_) => answer.packet_type == self.reply,
                Err(_) if matches!(self.purpose, Purpose::Vital) => false,
                Err(_) if answer.packet_type != PacketType::EXCEPTION => {
                    answer.packet_type == self.reply
                }
                // No decision of the broker's is ever sent for a packet that asked for no reply.
                Err(error) => {
                    !(error.is_in_doubt() && self.follows_one_way && self.correlation.is_none())
                }
            }
    }
}
