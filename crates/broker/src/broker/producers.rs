//! Sends, and what a session has of them that no queue has yet: its upload and its transaction.

use std::{collections::BTreeMap, slice};

use artemis_core_codec::{
    SimpleString,
    channel::broker::{Refusal, Responder},
    credit::Cause,
    message::MessageBuilder,
    types::ExceptionCode,
};

use super::{
    clients::{Clients, Delivered, SessionKey},
    definitions::MANAGEMENT_ADDRESS,
    intake::full,
    letters::{self, Letter},
    post::Post,
};
use crate::cursor::{Body, BodyId, Contents, Depot, Message};

#[derive(Default)]
pub(super) struct Producers {
    uploads: BTreeMap<SessionKey, BodyId>,
    uncommitted: BTreeMap<SessionKey, Vec<Letter>>,
    uncommitted_bytes: u64,
}

/// A whole message, as a session has sent it.
pub(super) struct Arrival<'a> {
    pub(super) address: &'a [u8],
    pub(super) contents: Contents<'a>,
    pub(super) transacted: bool,
    pub(super) reply: Responder,
}

impl Producers {
    pub(super) fn start_upload(&mut self, session: SessionKey, durable: bool, depot: &mut Depot) {
        self.end_upload(session, depot);
        self.uploads.insert(session, depot.bodies().create(durable));
    }

    /// Returns the body so far.
    pub(super) fn upload(
        &mut self,
        session: SessionKey,
        bytes: &[u8],
        depot: &mut Depot,
    ) -> Result<Body<'static>, Refusal> {
        if let Some(&id) = self.uploads.get(&session).filter(|_| !depot.is_exhausted()) {
            return Ok(Body::Large { id, size: depot.bodies().append(id, bytes) });
        }
        self.end_upload(session, depot);
        Err(full(Cause::Disk))
    }

    pub(super) fn end_upload(&mut self, session: SessionKey, depot: &mut Depot) {
        self.uploads.remove(&session).into_iter().for_each(|body| depot.bodies().release(body));
    }

    pub(super) fn send(
        &mut self,
        session: SessionKey,
        arrival: Arrival<'_>,
        post: &mut Post,
        clients: &mut Clients,
    ) {
        let (Arrival { address, contents, transacted, reply }, client) = (arrival, session.0);
        let is_management = || SimpleString::from_utf16le(address) == MANAGEMENT_ADDRESS;
        if !reply.is_awaited() && is_management() && refuse_management(&contents, post).is_some() {
            return clients.answer(client, reply, Ok(()));
        }
        match post.route(address, contents, transacted || reply.is_awaited()) {
            Ok(Some(letter)) if transacted => {
                // Unheard, a refusal only fails the transaction, which is how a client asks about an id.
                let outcome = match reply.is_awaited() {
                    true => Ok(()),
                    false => refuse_duplicates(slice::from_ref(&letter), post, clients),
                };
                let outcome =
                    outcome.and_then(|()| self.set_aside(session, letter, &mut post.depot));
                clients.answer(client, reply, outcome)
            }
            // As in Artemis, a duplicate succeeds. That must wait until the first copy is safe.
            Ok(Some(letter)) if letter.is_duplicate => {
                post.submit((client, reply), None, Vec::new(), true, clients)
            }
            Ok(Some(letter)) => {
                post.submit((client, reply), Some(letter), Vec::new(), false, clients)
            }
            dropped_or_refused => clients.answer(client, reply, dropped_or_refused.map(drop)),
        }
    }

    fn set_aside(
        &mut self,
        session: SessionKey,
        letter: Letter,
        depot: &mut Depot,
    ) -> Result<(), Refusal> {
        if depot
            .granter
            .settings()
            .global_max_bytes
            .is_some_and(|limit| self.uncommitted_bytes >= limit)
        {
            return Err(Refusal::new(
                ExceptionCode::ADDRESS_FULL,
                "uncommitted messages have filled the broker's memory",
            ));
        }
        self.uncommitted_bytes += letter.message.size();
        // As in Artemis, a transaction fills its addresses as it goes.
        depot.reserve(&letter.message);
        self.uncommitted.entry(session).or_default().push(letter);
        Ok(())
    }

    /// A session's uncommitted sends, with the messages that the caller must unreserve.
    fn take(&mut self, session: SessionKey) -> (Vec<Letter>, Vec<Message>) {
        let letters = self.uncommitted.remove(&session).unwrap_or_default();
        self.uncommitted_bytes -= letters.iter().map(|letter| letter.message.size()).sum::<u64>();
        let reserved = letters.iter().map(|letter| letter.message.clone()).collect();
        (letters, reserved)
    }

    pub(super) fn roll_back(&mut self, session: SessionKey, depot: &mut Depot) {
        self.take(session).1.iter().for_each(|message| depot.unreserve(message));
    }

    pub(super) fn commit(
        &mut self,
        session: SessionKey,
        acknowledged: Vec<Delivered>,
        reply: Responder,
        post: &mut Post,
        clients: &mut Clients,
    ) {
        let (letters, reserved) = self.take(session);
        if let Err(refusal) = refuse_duplicates(&letters, post, clients) {
            post.give_back_delivered(acknowledged);
            clients.answer(session.0, reply, Err(refusal));
        } else {
            post.submit((session.0, reply), letters, acknowledged, true, clients);
        }
        reserved.iter().for_each(|message| post.depot.unreserve(message));
    }
}

fn refuse_duplicates(
    letters: &[Letter],
    post: &mut Post,
    clients: &mut Clients,
) -> Result<(), Refusal> {
    let mut ids = letters.iter().filter_map(|letter| letter.id.as_ref());
    // The refusal says that the first copy is safe, so it has to be by then.
    if ids.clone().any(|id| post.directory.has_seen(id)) {
        post.settle(clients);
    }
    if ids.any(|id| post.directory.has_seen(id)) {
        let reason = "the transaction has a duplicate message";
        return Err(Refusal::new(ExceptionCode::DUPLICATE_ID_REJECTED, reason));
    }
    Ok(())
}

/// A request that awaits no reply still waits for an answer on its queue for replies.
fn refuse_management(request: &Contents<'_>, post: &mut Post) -> Option<()> {
    let mut builder = MessageBuilder::new();
    let address = letters::refuse_management(&request.headers, &mut builder)?;
    let answer = builder.text(r#"["this broker does not support management"]"#);
    let letter = post.route(address.as_bytes(), answer.into(), false).ok()??;
    post.add_now(letter.message, letter.targets);
    Some(())
}
