//! Acts on each request, and keeps what sessions own.

use std::{collections::BTreeMap, mem, time::Instant};

use artemis_core_codec::{
    SimpleString,
    channel::{
        Credentials,
        broker::{
            Connection, ConnectionSettings, ConsumerKey, Refusal, Request, Responder, Returned,
        },
    },
    credit::{ConnectionId, Decision, SessionId},
    packet::{CreateConsumer, QueueInfo},
    types::{ConsumerId, ExceptionCode},
};

use super::{
    clients::{ClientId, Clients, Delivered, SessionKey},
    definitions,
    letters::Fate,
    metadata::SessionMetadata,
    post::Post,
    producers::{Arrival, Producers},
    queue::{Lifetime, QueueId, Seat},
};
use crate::cursor::Contents;

/// A connection's output has room for only so many. The others would be woken in vain each turn.
const WOKEN_AT_ONCE: usize = 32;

pub(super) struct Hub {
    pub(super) clients: Clients,
    pub(super) post: Post,
    sessions: BTreeMap<SessionKey, Session>,
    metadata: SessionMetadata,
    producers: Producers,
    users: Vec<Credentials>,
    settings: ConnectionSettings,
}

#[derive(Default)]
struct Session {
    consumers: BTreeMap<ConsumerId, (QueueId, Seat)>,
    was_held_back: bool,
}

impl Hub {
    pub(super) fn new(post: Post, users: Vec<Credentials>, settings: ConnectionSettings) -> Self {
        Self {
            clients: Clients::default(),
            post,
            sessions: BTreeMap::new(),
            metadata: SessionMetadata::default(),
            producers: Producers::default(),
            users,
            settings,
        }
    }

    pub(super) fn connect(&mut self, now: Instant) -> ClientId {
        self.clients.insert(Connection::new(self.settings.clone(), now))
    }

    /// Acts on the whole frames in `input`.
    pub(super) fn receive(&mut self, id: ClientId, input: &mut &[u8], now: Instant) {
        self.clients.touch(id).connection.handle_activity(now);
        loop {
            let client = self.clients.get(id);
            if client.failure.is_some() {
                return;
            }
            let polled = client.connection.poll_request(input);
            let Some((channel, request)) = client.check(polled).flatten() else { break };
            self.handle((id, channel), request, now);
            // At once, so that a consumer that keeps up never finds its address full.
            self.post.dispatch(&mut self.clients);
        }
        self.post.depot.write_backlog();
    }

    /// Ends a turn: commits, and gives the consumers and producers what that has freed.
    pub(super) fn settle(&mut self, now: Instant) -> Vec<ClientId> {
        self.post.settle(&mut self.clients);
        self.post.handle_timeout(now);
        let mut waking = self.clients.touched().to_vec();
        loop {
            waking.retain(|&id| self.wake_consumers(id));
            self.post.dispatch(&mut self.clients);
            if waking.is_empty() {
                break;
            }
        }
        self.answer_credits();
        self.clients.take_touched()
    }

    /// Wakes the next few of a connection's ready consumers, and says whether there were any.
    pub(super) fn wake_consumers(&mut self, id: ClientId) -> bool {
        let mut any = false;
        for _ in 0..WOKEN_AT_ONCE {
            let Some(key) = self.clients.get(id).connection.poll_ready() else { break };
            self.clients.touch(id);
            any = true;
            if let Some(&(queue, seat)) = self
                .sessions
                .get(&(id, key.session))
                .and_then(|session| session.consumers.get(&key.id))
            {
                self.post.wake(queue, seat);
            }
        }
        any
    }

    fn answer_credits(&mut self) {
        while let Some(reply) = self.post.depot.granter.poll_reply() {
            let client = self.clients.touch(reply.session.connection.0 as ClientId);
            let answered = client.connection.answer_credit(reply);
            client.check(answered);
        }
    }

    /// Returns the last bytes to write.
    pub(super) fn disconnect(&mut self, id: ClientId) -> Vec<u8> {
        self.post.settle(&mut self.clients);
        for (channel, returned) in self.clients.get(id).connection.close() {
            self.close_session((id, channel), returned);
        }
        for queue in self.post.directory.disown(id) {
            self.post.delete_queue(queue);
        }
        self.answer_credits();
        self.clients.remove(id).connection.unwritten().to_vec()
    }

    fn handle(&mut self, key: SessionKey, request: Request<'_, Delivered>, now: Instant) {
        use Request::*;
        let id = key.0;
        // Whatever isn't part of the flow of messages sees all that came before it. A producer asks
        // after its address as it goes, which must not cost a sync each time.
        if !matches!(
            request,
            Send { .. }
                | Credit { .. }
                | AddressQuery { .. }
                | Acknowledge { .. }
                | Commit { .. }
                | StartUpload { .. }
                | ContinueUpload { .. }
                | FinishUpload { .. }
        ) {
            self.post.settle(&mut self.clients);
        }
        match request {
            Login { credentials, reply } => {
                self.clients.answer(id, reply, self.authenticate(Some(credentials)))
            }
            OpenSession { credentials, reply } => {
                let outcome = self.authenticate(credentials);
                self.sessions.extend(outcome.is_ok().then(|| (key, Session::default())));
                self.clients.answer(id, reply, outcome);
            }
            CloseSession { returned, reply } => {
                self.close_session(key, returned);
                self.answer_when_stored(id, reply, Ok(()));
            }
            Metadata { key: name, value, unique, reply } => {
                let outcome =
                    self.metadata.set(key, name.units().collect(), value.units().collect(), unique);
                self.clients.answer(id, reply, outcome);
            }

            CreateAddress { address, reply } => {
                let (name, types) = (address.address.bare_address(), address.routing_types.iter());
                let Post { directory, depot, .. } = &mut self.post;
                let outcome = directory.create_address(
                    name.as_bytes(),
                    types,
                    address.auto_created,
                    true,
                    depot,
                );
                self.answer_when_stored(id, reply, outcome);
            }
            CreateQueue { queue, shared, reply } => {
                let lifetime = match (shared, queue.durable, queue.temporary) {
                    (true, false, _) => Lifetime::Consumers,
                    (false, _, true) => Lifetime::Connection(id),
                    _ => Lifetime::Unlimited,
                };
                let outcome = self.post.directory.create_queue(
                    queue.detach(),
                    shared,
                    lifetime,
                    &mut self.post.depot,
                );
                self.answer_when_stored(id, reply, outcome);
            }
            DeleteQueue { name, reply } => {
                let outcome = self.post.directory.find(name.as_bytes()).and_then(|queue| {
                    if self.post.directory.queues[&queue].has_consumers() {
                        return Err(Refusal::illegal("a queue with consumers can't be deleted"));
                    }
                    self.post.delete_queue(queue);
                    Ok(())
                });
                self.answer_when_stored(id, reply, outcome);
            }
            QueueQuery { name, reply } => {
                let outcome = definitions::check_name(name.as_bytes())
                    .map(|()| self.post.directory.describe_queue(name.as_bytes()));
                self.clients.answer(id, reply, outcome);
            }
            AddressQuery { address, reply } => {
                let name = address.as_bytes();
                let outcome = definitions::check_name(name)
                    .map(|()| self.post.directory.describe_address(name));
                self.clients.answer(id, reply, outcome);
            }

            Credit { address, credits } => self.request_credit(key, address, credits, now),
            Send { address, message, transacted, reply } => {
                let arrival = Arrival {
                    address: address.as_bytes(),
                    contents: message.into(),
                    transacted,
                    reply,
                };
                self.producers.send(key, arrival, &mut self.post, &mut self.clients);
            }
            StartUpload { headers, reply } => {
                self.producers.start_upload(key, headers.durable, &mut self.post.depot);
                self.clients.answer(id, reply, Ok(()));
            }
            ContinueUpload { bytes, reply } => {
                let outcome = self.producers.upload(key, bytes, &mut self.post.depot);
                self.clients.answer(id, reply, outcome.map(drop));
            }
            FinishUpload { headers, bytes, transacted, reply } => {
                let body = match self.producers.upload(key, bytes, &mut self.post.depot) {
                    Ok(body) => body,
                    Err(refusal) => return self.clients.answer(id, reply, Err(refusal)),
                };
                let contents = Contents { headers: headers.borrowed(), body };
                let address = contents.headers.address.unwrap_or_default().into_bytes();
                let arrival = Arrival { address, contents, transacted, reply };
                self.producers.send(key, arrival, &mut self.post, &mut self.clients);
                self.producers.end_upload(key, &mut self.post.depot);
            }
            AbortUpload => self.producers.end_upload(key, &mut self.post.depot),

            CreateConsumer { consumer, reply } => {
                let outcome = self.create_consumer(key, &consumer);
                self.clients.answer(id, reply, outcome);
            }
            CloseConsumer { consumer, returned, reply } => {
                self.post.give_back(returned);
                if let Some((queue, seat)) = self.session(key).consumers.remove(&consumer) {
                    self.post.detach(queue, seat);
                }
                self.answer_when_stored(id, reply, Ok(()));
            }
            Flush { consumer, reply } => {
                if let Some(&(queue, seat)) = self.session(key).consumers.get(&consumer) {
                    self.post.wake(queue, seat);
                }
                self.post.dispatch(&mut self.clients);
                self.clients.answer(id, reply, Ok(()));
            }
            Acknowledge { messages, reply } if reply.is_awaited() => {
                self.post.submit((id, reply), None, messages, true, &mut self.clients)
            }
            Acknowledge { messages, reply } => {
                messages.into_iter().for_each(|message| self.post.remove(message));
                self.clients.answer(id, reply, Ok(()));
            }
            Expire { message } => self.post.divert(message, Fate::Expired),

            Commit { acknowledged, reply } => {
                self.producers.commit(key, acknowledged, reply, &mut self.post, &mut self.clients)
            }
            Rollback { returned, reply } => {
                self.producers.roll_back(key, &mut self.post.depot);
                self.post.give_back(returned);
                self.answer_when_stored(id, reply, Ok(()));
            }
        }
    }

    fn session(&mut self, key: SessionKey) -> &mut Session {
        self.sessions.get_mut(&key).expect("requests come only from open sessions")
    }

    /// A success is answered once everything so far is on disk.
    fn answer_when_stored(&mut self, id: ClientId, reply: Responder, outcome: Result<(), Refusal>) {
        match outcome {
            Ok(()) => self.post.submit((id, reply), None, Vec::new(), true, &mut self.clients),
            refused => self.clients.answer(id, reply, refused),
        }
    }

    fn authenticate(&self, given: Option<Credentials>) -> Result<(), Refusal> {
        let is_known = |given: Credentials| {
            self.users.iter().any(|user| given.are(&user.username, user.password.expose()))
        };
        match self.users.is_empty() || given.is_some_and(is_known) {
            true => Ok(()),
            false => {
                Err(Refusal::new(ExceptionCode::SECURITY_EXCEPTION, "wrong user name or password"))
            }
        }
    }

    fn close_session(&mut self, key: SessionKey, returned: Vec<Returned<Delivered>>) {
        self.producers.roll_back(key, &mut self.post.depot);
        self.producers.end_upload(key, &mut self.post.depot);
        self.post.give_back(returned);
        let session = self.sessions.remove(&key).unwrap_or_default();
        session.consumers.into_values().for_each(|(queue, seat)| self.post.detach(queue, seat));
        self.metadata.close(key);
        self.post.depot.granter.close_session(granter_key(key));
    }

    fn create_consumer(
        &mut self,
        key: SessionKey,
        request: &CreateConsumer<&[u8]>,
    ) -> Result<QueueInfo, Refusal> {
        let (name, id) = (request.queue_name.as_bytes(), request.consumer_id);
        let number = self.post.directory.find(name)?;
        let queue = self.post.directory.queues.get_mut(&number).expect("it was just found");
        let seat = queue.attach(key.0, ConsumerKey { session: key.1, id }, request)?;
        self.session(key).consumers.insert(id, (number, seat));
        Ok(self.post.directory.describe_queue(name))
    }

    fn request_credit(
        &mut self,
        key: SessionKey,
        address: SimpleString<&[u8]>,
        credits: i32,
        now: Instant,
    ) {
        let decision =
            self.post.depot.granter.handle_request(granter_key(key), &address, credits, now);
        // The wire carries no cause, so the log tells it, once for each session.
        if let Some(Decision::Park(cause) | Decision::Refuse(cause)) =
            self.clients.get(key.0).check(decision)
            && !mem::replace(&mut self.session(key).was_held_back, true)
        {
            log::warn!("holding back a producer for {address:?}: {cause}");
        }
        self.answer_credits();
    }
}

fn granter_key((id, channel): SessionKey) -> SessionId {
    SessionId::new(ConnectionId(id as u64), channel)
}
