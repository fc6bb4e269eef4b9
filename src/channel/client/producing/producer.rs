//! One session's producers, and what each is waiting for.

use std::collections::{BTreeMap, VecDeque};

use super::send::Receipt;
use crate::{
    Encode, SimpleString,
    channel::client::{
        Error, ProducerSettings, Readiness, RequestId, SendMode, link::Link, requests::Requests,
    },
    credit::{self, CreditManager},
    packet::{CreateProducer, RemoveProducer},
    types::ProducerId,
};

/// ```text
///          send             written               settled
///   Idle ───────▶ Holding ──────────▶ Awaiting ─────────▶ Idle
///     │            ▲   │            (SendMode::Wait)
///     │      chunk │   ▼ written
///     └────────▶ Uploading
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    Idle,
    /// It has frames that can't be written yet.
    Holding(RequestId),
    /// It has written all the chunks that it was given, and more are to come.
    Uploading(RequestId),
    Awaiting(RequestId),
}

pub(super) struct ProducerState {
    pub(super) settings: ProducerSettings,
    pub(super) activity: Activity,
    /// For its own address, or that of its latest message.
    credit: Option<credit::Producer>,
    /// Whether the broker has accepted a message for the one address that it sends to.
    pub(super) proven: bool,
    interest: Interest,
}

/// Whether the caller is to be told when the producer is no longer busy.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Interest {
    None,
    Waiting,
    InLine,
}

impl ProducerState {
    /// Checks a message's address, and turns to its credit.
    #[inline]
    pub(super) fn turn_to(
        &mut self,
        address: Option<SimpleString<&[u8]>>,
        credits: &mut CreditManager,
    ) -> Result<(), Error> {
        let current = self.credit.as_ref().map(|credit| credit.address().borrowed());
        match (address, self.settings.address.is_some()) {
            (None, true) => {}
            (Some(address), _) if Some(address) == current => {}
            (Some(address), false) if !address.is_empty() => {
                self.credit = Some(credits.producer(&address)?);
            }
            _ => return Err(Error::WrongAddress),
        }
        Ok(())
    }

    #[inline]
    pub(super) fn credit(&self) -> Result<&credit::Producer, Error> {
        let Some(credit) = &self.credit else { return Err(Error::WrongAddress) };
        Ok(credit)
    }

    #[inline]
    pub(super) fn mode(&self, durable: bool) -> SendMode {
        if durable { self.settings.durable_mode } else { self.settings.other_mode }
    }

    /// As far as the producer itself is concerned.
    #[inline]
    pub(super) fn readiness(&self) -> Readiness {
        match self.activity {
            Activity::Idle => Readiness::Ready,
            Activity::Uploading(_) => Readiness::WantsChunk,
            Activity::Holding(_) | Activity::Awaiting(_) => Readiness::Busy,
        }
    }

    /// The send that is not yet all written.
    pub(super) fn unfinished(&self) -> Option<RequestId> {
        match self.activity {
            Activity::Holding(id) | Activity::Uploading(id) => Some(id),
            Activity::Idle | Activity::Awaiting(_) => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Producers {
    states: BTreeMap<ProducerId, ProducerState>,
    last_id: i32,
    /// Those to be reported ready once the session has room, oldest first.
    line: VecDeque<ProducerId>,
}

impl Producers {
    pub(super) fn insert(
        &mut self,
        settings: ProducerSettings,
        credit: Option<credit::Producer>,
    ) -> ProducerId {
        loop {
            self.last_id = self.last_id.wrapping_add(1);
            if !self.states.contains_key(&ProducerId(self.last_id)) {
                break;
            }
        }
        let (activity, interest) = (Activity::Idle, Interest::None);
        let state = ProducerState { settings, activity, credit, proven: false, interest };
        self.states.insert(ProducerId(self.last_id), state);
        ProducerId(self.last_id)
    }

    #[inline]
    pub(super) fn get(&self, id: ProducerId) -> Result<&ProducerState, Error> {
        let Some(state) = self.states.get(&id) else { return Err(Error::Closed) };
        Ok(state)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: ProducerId) -> Result<&mut ProducerState, Error> {
        let Some(state) = self.states.get_mut(&id) else { return Err(Error::Closed) };
        Ok(state)
    }

    pub(super) fn remove(&mut self, id: ProducerId) {
        self.states.remove(&id);
    }

    /// Tells the broker that a producer exists, or no longer does, if it keeps a list of them.
    pub(super) fn announce(&self, link: &mut Link, requests: &mut Requests, id: ProducerId) {
        if RemoveProducer::new(id).encoded_len(link.version).is_err() {
            return;
        }
        match self.states.get(&id).map(|state| state.settings.address.clone()) {
            Some(address) => requests.tell(link, &CreateProducer::new(id).with_address(address)),
            None => requests.tell(link, &RemoveProducer::new(id)),
        }
    }

    pub(super) fn announce_all(&self, link: &mut Link, requests: &mut Requests) {
        self.states.keys().for_each(|&id| self.announce(link, requests, id));
    }

    /// Changes what the producer of `send` is doing, if it is still busy with that send.
    #[inline]
    pub(super) fn advance(&mut self, send: Receipt, activity: Activity) {
        let Some(state) = self.states.get_mut(&send.producer) else { return };
        if state.unfinished() == Some(send.id) || state.activity == Activity::Awaiting(send.id) {
            state.activity = activity;
            if state.interest == Interest::Waiting {
                self.watch(send.producer);
            }
        }
    }

    pub(super) fn watch(&mut self, id: ProducerId) {
        match self.states.get_mut(&id) {
            Some(state) if state.interest == Interest::InLine => {}
            Some(state) if state.readiness() == Readiness::Busy => {
                state.interest = Interest::Waiting
            }
            Some(state) => {
                state.interest = Interest::InLine;
                self.line.push_back(id);
            }
            None => {}
        }
    }

    #[inline]
    pub(super) fn has_line(&self) -> bool {
        !self.line.is_empty()
    }

    /// The first in line for which `session_has_room`. Only uploads go on in a session without.
    pub(super) fn next_in_line(&mut self, session_has_room: bool) -> Option<ProducerId> {
        loop {
            let uploads = |id| self.get(id).is_ok_and(|it| it.readiness() == Readiness::WantsChunk);
            let place = self.line.iter().position(|&id| session_has_room || uploads(id))?;
            let id = self.line.remove(place)?;
            let Some(state) = self.states.get_mut(&id) else { continue };
            if state.readiness() != Readiness::Busy {
                state.interest = Interest::None;
                return Some(id);
            }
            state.interest = Interest::Waiting;
        }
    }
}
