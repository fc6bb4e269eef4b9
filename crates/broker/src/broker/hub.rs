//! Acts on each request, and keeps what sessions own.

use std::{
    collections::{BTreeMap, HashMap},
    mem,
    time::Instant,
};

use artemis_core_codec::{
    ChannelId, SimpleString,
    channel::{
        Credentials,
        broker::{
            Connection, ConnectionSettings, ConsumerKey, Refusal, Request, Responder, Returned,
        },
    },
    credit::{Cause, ConnectionId, Decision, SessionId},
    message::MessageBuilder,
    packet::{CreateConsumer, QueueInfo},
    types::{ConsumerId, ExceptionCode},
};

use super::{
    clients::{ClientId, Clients, Delivered},
    definitions::{self, MANAGEMENT_ADDRESS},
    letters::{self, Fate, Letter},
    post::{Post, full},
    queue::{Lifetime, QueueId, Seat},
};
use crate::cursor::{Body, BodyId, Contents};

/// The bytes of metadata that a session may have.
const MAX_METADATA_SIZE: usize = 64 << 10;

type SessionKey = (ClientId, ChannelId);

pub(super) struct Hub {
    pub(super) clients: Clients,
    pub(super) post: Post,
    sessions: BTreeMap<SessionKey, Session>,
    /// How many sessions have each key and value as metadata.
    labels: HashMap<(SimpleString, SimpleString), usize>,
    /// The bytes of all sessions' uncommitted sends.
    uncommitted: u64,
    users: Vec<Credentials>,
    settings: ConnectionSettings,
}

#[derive(Default)]
struct Session {
    consumers: BTreeMap<ConsumerId, (QueueId, Seat)>,
    labels: HashMap<SimpleString, SimpleString>,
    upload: Option<BodyId>,
    uncommitted: Vec<Letter>,
    was_held_back: bool,
}

impl Hub {
    pub(super) fn new(post: Post, users: Vec<Credentials>, settings: ConnectionSettings) -> Self {
        Self {
            clients: Clients::default(),
            post,
            sessions: BTreeMap::new(),
            labels: HashMap::new(),
            uncommitted: 0,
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
        self.post.depot.relieve();
    }

    /// Ends a turn: commits, and gives the consumers and producers what that has freed.
    pub(super) fn settle(&mut self, now: Instant) -> Vec<ClientId> {
        self.post.settle(&mut self.clients);
        self.post.handle_timeout(now);
        for id in self.clients.take_touched() {
            self.clients.touch(id);
            self.wake_consumers(id);
        }
        self.post.dispatch(&mut self.clients);
        self.answer_credits();
        self.clients.take_touched()
    }

    /// Says whether any consumer has become ready.
    pub(super) fn wake_consumers(&mut self, id: ClientId) -> bool {
        let mut any = false;
        while let Some(key) = self.clients.get(id).connection.poll_ready() {
            if let Some(&(queue, seat)) = self
                .sessions
                .get(&(id, key.session))
                .and_then(|session| session.consumers.get(&key.id))
            {
                self.post.wake(queue, seat);
                any = true;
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
        let owned = self
            .post
            .directory
            .queues
            .iter_mut()
            .filter(|(_, queue)| queue.lifetime == Lifetime::Connection(id));
        let mut unused = Vec::new();
        for (&number, queue) in owned {
            // Another connection's consumer keeps it for as long as it stays.
            queue.lifetime = Lifetime::Consumers;
            unused.extend((!queue.has_consumers()).then_some(number));
        }
        unused.into_iter().for_each(|queue| self.post.delete_queue(queue));
        self.clients.remove(id).connection.unwritten().to_vec()
    }

    fn handle(&mut self, key: SessionKey, request: Request<'_, Delivered>, now: Instant) {
        use Request::*;
        let id = key.0;
        // Whatever isn't part of the flow of messages sees all that came before it.
        if !matches!(
            request,
            Send { .. }
                | Credit { .. }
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
                    self.label(key, name.units().collect(), value.units().collect(), unique);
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
                let contents =
                    Contents { headers: message.headers, body: Body::Inline(message.body) };
                self.send(key, address.as_bytes(), contents, transacted, reply);
            }
            StartUpload { headers, reply } => {
                self.end_upload(key);
                self.session(key).upload = Some(self.post.depot.bodies().create(headers.durable));
                self.clients.answer(id, reply, Ok(()));
            }
            ContinueUpload { bytes, reply } => {
                let outcome = self.upload(key, bytes).map(drop);
                self.clients.answer(id, reply, outcome);
            }
            FinishUpload { headers, bytes, transacted, reply } => {
                let address = headers.address.clone().unwrap_or_default();
                match self.upload(key, bytes) {
                    Ok(body) => self.send(
                        key,
                        address.as_bytes(),
                        Contents { headers: headers.borrowed(), body },
                        transacted,
                        reply,
                    ),
                    Err(refusal) => self.clients.answer(id, reply, Err(refusal)),
                }
                self.end_upload(key);
            }
            AbortUpload => self.end_upload(key),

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
                self.post.submit((id, reply), None, messages, false, &mut self.clients)
            }
            Acknowledge { messages, reply } => {
                messages.into_iter().for_each(|message| self.post.remove(message));
                self.clients.answer(id, reply, Ok(()));
            }
            Expire { message } => self.post.divert(message, Fate::Expired),

            Commit { acknowledged, reply } => self.commit(key, acknowledged, reply),
            Rollback { returned, reply } => {
                self.discard_sends(key);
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
        self.discard_sends(key);
        self.end_upload(key);
        self.post.give_back(returned);
        let session = self.sessions.remove(&key).unwrap_or_default();
        session.consumers.into_values().for_each(|(queue, seat)| self.post.detach(queue, seat));
        session.labels.into_iter().for_each(|label| self.unlabel(label));
        self.post.depot.granter.close_session(granter_key(key));
    }

    fn label(
        &mut self,
        key: SessionKey,
        name: SimpleString,
        value: SimpleString,
        unique: bool,
    ) -> Result<(), Refusal> {
        let label = (name, value);
        let taken = self.labels.contains_key(&label);
        let labels = &mut self.session(key).labels;
        if labels.get(&label.0) == Some(&label.1) {
            return Ok(());
        }
        if unique && taken {
            let reason = format!("another session has {:?} as its {:?}", label.1, label.0);
            return Err(Refusal::new(ExceptionCode::DUPLICATE_METADATA, reason));
        }
        let all = labels.iter().chain([(&label.0, &label.1)]);
        if all
            .map(|(name, value)| name.as_bytes().len() + value.as_bytes().len() + 64)
            .sum::<usize>()
            > MAX_METADATA_SIZE
        {
            return Err(Refusal::illegal("a session may have 64 KiB of metadata at most"));
        }
        if let Some(replaced) = labels.insert(label.0.clone(), label.1.clone()) {
            self.unlabel((label.0.clone(), replaced));
        }
        *self.labels.entry(label).or_default() += 1;
        Ok(())
    }

    fn unlabel(&mut self, label: (SimpleString, SimpleString)) {
        if let Some(count) = self.labels.remove(&label).filter(|&count| count > 1) {
            self.labels.insert(label, count - 1);
        }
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

    fn upload(&mut self, key: SessionKey, bytes: &[u8]) -> Result<Body<'static>, Refusal> {
        match self.session(key).upload.filter(|_| !self.post.depot.is_exhausted()) {
            Some(id) => Ok(Body::Large { id, size: self.post.depot.bodies().append(id, bytes) }),
            None => {
                self.end_upload(key);
                Err(full(Cause::Disk))
            }
        }
    }

    fn end_upload(&mut self, key: SessionKey) {
        if let Some(body) = self.session(key).upload.take() {
            self.post.depot.bodies().release(body);
        }
    }

    fn send(
        &mut self,
        key: SessionKey,
        address: &[u8],
        contents: Contents<'_>,
        transacted: bool,
        reply: Responder,
    ) {
        let id = key.0;
        if !reply.is_awaited()
            && SimpleString::from_utf16le(address) == MANAGEMENT_ADDRESS
            && self.refuse_management(&contents).is_some()
        {
            return self.clients.answer(id, reply, Ok(()));
        }
        let letter = match self.post.route(address, contents, transacted || reply.is_awaited()) {
            Ok(Some(letter)) => letter,
            other => return self.clients.answer(id, reply, other.map(drop)),
        };
        if transacted {
            let outcome = self.set_aside(key, letter);
            return self.clients.answer(id, reply, outcome);
        }
        // As in Artemis, a duplicate succeeds. That must wait until the first copy is safe.
        let is_duplicate = letter.id.as_ref().is_some_and(|id| self.post.has_seen(id));
        self.post.submit(
            (id, reply),
            (!is_duplicate).then_some(letter),
            Vec::new(),
            is_duplicate,
            &mut self.clients,
        );
    }

    /// A request that awaits no reply still waits for an answer on its queue for replies.
    fn refuse_management(&mut self, request: &Contents<'_>) -> Option<()> {
        let mut builder = MessageBuilder::new();
        let address = letters::refuse_management(&request.headers, &mut builder)?;
        let answer = builder.text(r#"["this broker does not support management"]"#);
        let contents = Contents { headers: answer.headers, body: Body::Inline(answer.body) };
        let letter = self.post.route(address.as_bytes(), contents, false).ok()??;
        self.post.add_now(letter.message, letter.targets);
        Some(())
    }

    fn set_aside(&mut self, key: SessionKey, letter: Letter) -> Result<(), Refusal> {
        if self
            .post
            .depot
            .granter
            .settings()
            .global_max_bytes
            .is_some_and(|limit| self.uncommitted >= limit)
        {
            return Err(Refusal::new(
                ExceptionCode::ADDRESS_FULL,
                "uncommitted messages have filled the broker's memory",
            ));
        }
        self.uncommitted += letter.message.size();
        letter
            .message
            .contents()
            .large_body()
            .into_iter()
            .for_each(|body| self.post.depot.bodies().hold(body));
        self.session(key).uncommitted.push(letter);
        Ok(())
    }

    /// Takes a session's uncommitted sends, with the large bodies that the caller must release.
    fn take_sends(&mut self, key: SessionKey) -> (Vec<Letter>, Vec<BodyId>) {
        let letters = mem::take(&mut self.session(key).uncommitted);
        self.uncommitted -= letters.iter().map(|letter| letter.message.size()).sum::<u64>();
        let bodies =
            letters.iter().filter_map(|letter| letter.message.contents().large_body()).collect();
        (letters, bodies)
    }

    fn discard_sends(&mut self, key: SessionKey) {
        self.take_sends(key).1.into_iter().for_each(|body| self.post.depot.bodies().release(body));
    }

    fn commit(&mut self, key: SessionKey, acknowledged: Vec<Delivered>, reply: Responder) {
        let (letters, bodies) = self.take_sends(key);
        let has_duplicate = |post: &mut Post| {
            letters.iter().filter_map(|letter| letter.id.as_ref()).any(|id| post.has_seen(id))
        };
        // The refusal says that the first copy is safe, so it has to be by then.
        if has_duplicate(&mut self.post) && {
            self.post.settle(&mut self.clients);
            has_duplicate(&mut self.post)
        } {
            self.post.give_back(
                acknowledged.into_iter().map(|message| Returned { message, delivered: true }),
            );
            let refusal = Refusal::new(
                ExceptionCode::DUPLICATE_ID_REJECTED,
                "the transaction has a duplicate message",
            );
            self.clients.answer(key.0, reply, Err(refusal));
        } else {
            self.post.submit((key.0, reply), letters, acknowledged, false, &mut self.clients);
        }
        bodies.into_iter().for_each(|body| self.post.depot.bodies().release(body));
    }
}

fn granter_key((id, channel): SessionKey) -> SessionId {
    SessionId::new(ConnectionId(id as u64), channel)
}
