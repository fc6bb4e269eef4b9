//! Puts a session's replies and confirmations in the order of its requests.

use std::{boxed::Box, collections::VecDeque};

use super::{Refusal, ReplyTo, Responder, outbox::Outbox};
use crate::{
    ChannelId, EncodeError, Packet, channel::ConfirmationWindow, packet::Deliver, types::ConsumerId,
};

/// What a request's outcome means to its session.
#[derive(Debug)]
pub(super) enum Purpose {
    Plain,
    /// A send outside a transaction.
    Send,
    /// A send inside one.
    TransactedSend,
    /// A piece of a large message that is not the last.
    Upload,
    /// With the request's number.
    NewConsumer(ConsumerId, u64),
    /// The marker is the reply.
    Flush(Box<Deliver>),
    /// It has a refusal if it stands for the commit of a failed transaction.
    Rollback(Option<Refusal>),
    /// The same for an XA branch, which has another kind of reply.
    BranchRollback,
    Close,
}

/// A success has a packet if it says more than "done".
pub(super) type Outcome = Result<Option<Box<Packet>>, Refusal>;

/// What a request's frame asks for in return.
#[derive(Clone, Copy)]
pub(super) struct Debt {
    /// Unique on the connection, and rising.
    pub(super) number: u64,
    pub(super) reply_to: Option<ReplyTo>,
    /// The frame's size, if the confirmation window numbers it.
    pub(super) counted: Option<usize>,
}

pub(super) struct Slot {
    pub(super) debt: Debt,
    pub(super) purpose: Purpose,
    pub(super) outcome: Option<Outcome>,
}

pub(super) struct Replies {
    channel: ChannelId,
    slots: VecDeque<Slot>,
    /// Only confirms. Sessions end with their connection, so nothing is kept to resend.
    window: Option<ConfirmationWindow>,
}

impl Replies {
    pub(super) fn new(channel: ChannelId, window_size: i32) -> Self {
        let window = usize::try_from(window_size).ok().map(ConfirmationWindow::new);
        Self { channel, slots: VecDeque::new(), window }
    }

    /// Takes a place in the order, for a request that the broker will answer.
    #[inline]
    pub(super) fn open<A>(&mut self, debt: Debt, purpose: Purpose) -> Responder<A> {
        self.slots.push_back(Slot { debt, purpose, outcome: None });
        Responder::new(self.channel, debt.number, debt.reply_to.is_some())
    }

    /// The same for a request whose outcome is known.
    #[inline]
    pub(super) fn settle(&mut self, debt: Debt, outcome: Result<(), Refusal>) {
        if debt.reply_to.is_some() || self.window.is_some() {
            let outcome = Some(outcome.map(|()| None));
            self.slots.push_back(Slot { debt, purpose: Purpose::Plain, outcome });
        }
    }

    #[inline]
    pub(super) fn find(&mut self, number: u64) -> Option<&mut Slot> {
        let index = self.slots.binary_search_by_key(&number, |slot| slot.debt.number).ok()?;
        self.slots.get_mut(index)
    }

    /// Writes what the oldest request is owed, if it has been answered. Returns its purpose, and its
    /// refusal if the client awaited no reply.
    #[inline]
    pub(super) fn write_next(
        &mut self,
        out: &mut Outbox,
    ) -> Result<Option<(Purpose, Option<Refusal>)>, EncodeError> {
        let Some(outcome) = self.slots.front_mut().and_then(|slot| slot.outcome.take()) else {
            return Ok(None);
        };
        let Some(Slot { debt, purpose, .. }) = self.slots.pop_front() else { return Ok(None) };
        match (&purpose, &outcome, debt.reply_to) {
            (Purpose::Flush(marker), ..) => out.send(self.channel, &**marker)?,
            // Nothing may follow the reply to a close. And Java takes a confirmed send for an
            // accepted one, so none that was refused in silence may ever be confirmed.
            (Purpose::Close, ..) | (Purpose::Send, Err(_), None) => {
                self.confirm(out)?;
                self.window = None;
            }
            _ => {}
        }
        let mut unheard = None;
        match (outcome, debt.reply_to) {
            (Ok(None), Some(to)) => out.send(self.channel, &to.success())?,
            (Ok(Some(reply)), Some(_)) => out.send(self.channel, &*reply)?,
            // As in Artemis, the window doesn't number a request that gets an exception.
            (Err(refusal), Some(to)) => {
                out.send(self.channel, &to.failure(refusal.code, refusal))?;
                return Ok(Some((purpose, None)));
            }
            (outcome, None) => unheard = outcome.err(),
        }
        if let (Some(window), Some(size)) = (&mut self.window, debt.counted)
            && let Some(confirmed) = window.count(size)
        {
            out.send(self.channel, &confirmed)?;
        }
        Ok(Some((purpose, unheard)))
    }

    /// Confirms early, as is due with each ping.
    pub(super) fn confirm(&mut self, out: &mut Outbox) -> Result<(), EncodeError> {
        if let Some(confirmed) = self.window.as_mut().and_then(ConfirmationWindow::flush) {
            out.send(self.channel, &confirmed)?;
        }
        Ok(())
    }
}
