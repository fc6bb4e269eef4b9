//! One session's producers, and the way of a message or an upload into the output.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Instant,
    vec::Vec,
};

use super::{
    Error, Event, Producer, ProducerSettings, Readiness, RequestId, SendMode, Session,
    SessionSettings, Transactions,
    hold::Held,
    link::{DuplicateIds, Link},
    pending::{Pending, Purpose, Send},
};
use crate::{
    Encode, SimpleString,
    credit::{self, CreditManager, Ticket},
    large::Chunk,
    message::{Headers, Message},
    packet::{CreateProducer, RemoveProducer, SendLarge, SendMessage},
    types::{CorrelationId, ProducerId},
};

pub(super) struct Producers {
    pub(super) credits: CreditManager,
    pub(super) states: BTreeMap<ProducerId, ProducerState>,
    last_id: i32,
    pub(super) tickets: BTreeMap<Ticket, ProducerId>,
    pub(super) deadlines: BTreeSet<(Instant, ProducerId)>,
    /// A refusal can come for an address that no send waits for, which ends no block.
    pub(super) blocked: BTreeSet<SimpleString>,
    /// The broker discards an unfinished upload when another starts, so only the first may send.
    pub(super) uploads: VecDeque<ProducerId>,
    /// `Some` if messages may be sent again.
    duplicate_ids: Option<DuplicateIds>,
    transacted: bool,
}

#[derive(Default)]
pub(super) struct ProducerState {
    pub(super) settings: ProducerSettings,
    /// For its own address, or that of its latest message.
    pub(super) credit: Option<credit::Producer>,
    pub(super) held: Option<Held>,
    /// The frame that `held` describes. Its memory is reused.
    pub(super) frame: Vec<u8>,
    pub(super) upload: Option<Send>,
    /// In [`SendMode::Wait`], until its send is settled.
    awaits_reply: bool,
}

impl ProducerState {
    /// Checks the address, turns to its credit, and picks the mode.
    #[inline]
    fn begin(
        &mut self,
        credits: &mut CreditManager,
        headers: &Headers<&[u8]>,
        transacted: bool,
    ) -> Result<SendMode, Error> {
        let current = self.credit.as_ref().map(|credit| credit.address().borrowed());
        match (headers.address, self.settings.address.is_some()) {
            (None, true) => {}
            (Some(address), _) if Some(address) == current => {}
            (Some(address), false) => self.credit = Some(credits.producer(&address)?),
            _ => return Err(Error::WrongAddress),
        }
        let durable = headers.durable && !transacted;
        Ok(if durable { self.settings.durable_mode } else { self.settings.other_mode })
    }

    fn announce(&self, link: &mut Link, pending: &mut Pending, id: ProducerId) {
        let create = CreateProducer::new(id).with_address(self.settings.address.clone());
        write_if_known(link, pending, &create);
    }
}

/// Older brokers keep no list of producers.
fn write_if_known(link: &mut Link, pending: &mut Pending, packet: &impl Encode) {
    if packet.encoded_len(link.version).is_ok() {
        pending.write_one_way(link, packet);
    }
}

impl Producers {
    pub(super) fn new(settings: &SessionSettings) -> Self {
        Self {
            credits: CreditManager::new(settings.credits),
            states: BTreeMap::new(),
            last_id: 0,
            tickets: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            blocked: BTreeSet::new(),
            uploads: VecDeque::new(),
            duplicate_ids: settings.confirmation_window.map(|_| DuplicateIds::new()),
            transacted: settings.transactions != Transactions::None,
        }
    }

    pub(super) fn create(
        &mut self,
        link: &mut Link,
        pending: &mut Pending,
        settings: ProducerSettings,
    ) -> Result<ProducerId, Error> {
        let credit = settings.address.as_ref().map(|it| self.credits.producer(it)).transpose()?;
        let id = loop {
            self.last_id = self.last_id.wrapping_add(1);
            if !self.states.contains_key(&ProducerId(self.last_id)) {
                break ProducerId(self.last_id);
            }
        };
        let state = ProducerState { settings, credit, ..ProducerState::default() };
        state.announce(link, pending, id);
        self.states.insert(id, state);
        self.advance(link, pending);
        Ok(id)
    }

    pub(super) fn announce_all(&self, link: &mut Link, pending: &mut Pending) {
        self.states.iter().for_each(|(&id, state)| state.announce(link, pending, id));
    }

    pub(super) fn remove(&mut self, link: &mut Link, pending: &mut Pending, id: ProducerId) {
        self.states.remove(&id);
        write_if_known(link, pending, &RemoveProducer::new(id));
    }

    #[inline]
    pub(super) fn readiness(&self, id: ProducerId, has_room: bool) -> Result<Readiness, Error> {
        let state = self.states.get(&id).ok_or(Error::Closed)?;
        Ok(match state.upload {
            _ if !has_room || state.held.is_some() => Readiness::Busy,
            Some(_) => Readiness::WantsChunk,
            None if state.awaits_reply => Readiness::Busy,
            None => Readiness::Ready,
        })
    }

    #[inline]
    pub(super) fn send(
        &mut self,
        link: &mut Link,
        pending: &mut Pending,
        producer: ProducerId,
        message: Message<&[u8]>,
    ) -> Result<RequestId, Error> {
        let state = self.states.get_mut(&producer).ok_or(Error::Closed)?;
        let mode = state.begin(&mut self.credits, &message.headers, self.transacted)?;
        let send = Send { id: link.next_request(), producer, mode };

        // Without an address, it would go wherever the session's first message went.
        let credit = state.credit.as_ref().ok_or(Error::WrongAddress)?;
        let mut headers = Headers { address: Some(credit.address().borrowed()), ..message.headers };
        if let Some(ids) = &mut self.duplicate_ids {
            ids.stamp(&mut headers, send.id)?;
        }
        let message = Message { headers, ..message };

        // Only a reply tells that a message needn't be sent again.
        let replied = mode != SendMode::FireAndForget || pending.window.is_some();
        let purpose = if replied { Purpose::Message(send) } else { Purpose::OneWay };
        let packet = SendMessage::new(message)
            .with_requires_response(replied)
            .with_correlation_id(CorrelationId(send.id.0))
            .with_producer_id(producer);
        packet.encoded_len(link.version)?;

        let held = Held::new(send, purpose, message.credit_cost());
        let ticket = held.acquire(&mut self.credits, credit, link.now)?;
        match ticket {
            None => pending.write(link, &packet, purpose)?,
            Some(_) => packet.encode(pending.channel, link.version, cleared(&mut state.frame))?,
        }
        state.awaits_reply = mode == SendMode::Wait;
        if let Some(ticket) = ticket {
            self.wait(held, ticket, link.now);
        }
        Ok(send.id)
    }

    pub(super) fn start_upload(
        &mut self,
        link: &mut Link,
        pending: &mut Pending,
        producer: ProducerId,
        headers: Headers<&[u8]>,
    ) -> Result<RequestId, Error> {
        let state = self.states.get_mut(&producer).ok_or(Error::Closed)?;
        let mode = match state.begin(&mut self.credits, &headers, self.transacted)? {
            SendMode::FireAndForget => SendMode::Pipeline,
            mode => mode,
        };
        let send = Send { id: link.next_request(), producer, mode };

        let address = state.credit.as_ref().map(|credit| credit.address().borrowed());
        let headers = Headers { address, ..headers };
        SendLarge::new(headers).encode(pending.channel, link.version, cleared(&mut state.frame))?;
        state.held = Some(Held::new(send, Purpose::OneWay, headers.credit_cost()));
        state.upload = Some(send);
        state.awaits_reply = mode == SendMode::Wait;
        self.uploads.push_back(producer);
        Ok(send.id)
    }

    pub(super) fn send_chunk(
        &mut self,
        link: &mut Link,
        pending: &mut Pending,
        producer: ProducerId,
        chunk: Chunk<'_>,
    ) -> Result<(), Error> {
        let state = self.states.get_mut(&producer).ok_or(Error::Closed)?;
        let send = state.upload.ok_or(Error::NotReady)?;
        let packet = chunk.to_send();
        let purpose = match (packet.continues, &pending.window) {
            (false, _) => Purpose::LastChunk(send),
            (true, Some(_)) => Purpose::Chunk(send.id),
            (true, None) => Purpose::OneWay,
        };
        packet
            .with_requires_response(purpose != Purpose::OneWay)
            .with_correlation_id(Some(CorrelationId(send.id.0)))
            .with_producer_id(producer)
            .encode(pending.channel, link.version, cleared(&mut state.frame))?;
        state.held = Some(Held::new(send, purpose, state.frame.len()));
        Ok(())
    }

    #[inline]
    pub(super) fn settle(
        &mut self,
        link: &mut Link,
        session: Session,
        Send { id, producer, mode }: Send,
        result: Result<(), Error>,
    ) {
        if mode == SendMode::Wait
            && let Some(state) = self.states.get_mut(&producer)
        {
            state.awaits_reply = false;
        }
        if mode != SendMode::FireAndForget || result.is_err() {
            let producer = Producer(session, producer);
            link.events.push_back(Event::Settled { id, producer, result });
        }
    }
}

fn cleared(frame: &mut Vec<u8>) -> &mut Vec<u8> {
    frame.clear();
    frame
}
