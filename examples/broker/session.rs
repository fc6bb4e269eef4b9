//! One session's requests.

use std::{collections::BTreeMap, error::Error, mem, time::Instant};

use artemis_core_codec::{
    Encode, EncodeError, Frame, Packet, SimpleString, Version,
    channel::{ConfirmationWindow, broker::ReplyTo},
    credit::{Decision, SessionId},
    large::Reassembler,
    message::{Headers, keys},
    packet::{CreateConsumer, CreateSessionV2, CreditRequest, SendChunk, SendLarge},
    types::{ConsumerId, ExceptionCode, MessageId},
};

use crate::{
    consumer::Consumer,
    disk::Extent,
    outbox::Outbox,
    refusal::Refusal,
    store::{Body, Store},
};

const MAX_CONSUMERS: usize = 1_000;

pub struct Session {
    id: SessionId,
    /// The request that opened it, without the password.
    settings: CreateSessionV2,
    default_address: Option<SimpleString>,
    /// Only confirms. Sessions end with their connection, so nothing is kept to resend.
    confirmations: Option<ConfirmationWindow>,
    started: bool,
    consumers: BTreeMap<ConsumerId, Consumer>,
    /// Only the last chunk's reply counts, so a failure waits here for that chunk.
    upload: Result<Upload, Refusal>,
    was_held_back: bool,
}

/// A large message on its way into a file.
struct Upload {
    headers: Headers,
    reassembler: Reassembler,
    body: Extent,
}

fn no_upload() -> Result<Upload, Refusal> {
    Err(Refusal::illegal("no large message has been started"))
}

impl Session {
    pub fn new(id: SessionId, request: CreateSessionV2<&[u8]>) -> Self {
        let window = usize::try_from(request.confirmation_window_size).ok();
        Self {
            id,
            settings: request.with_password(None).detach(),
            default_address: request.default_address.map(|address| address.units().collect()),
            confirmations: window.map(ConfirmationWindow::new),
            started: false,
            consumers: BTreeMap::new(),
            upload: no_upload(),
            was_held_back: false,
        }
    }

    /// Acts on a frame and answers it. An error ends the connection.
    pub fn handle(
        &mut self,
        frame: Frame<&[u8]>,
        store: &mut Store,
        out: &mut Outbox<'_>,
    ) -> Result<(), Box<dyn Error>> {
        let request = frame.decode(out.version)?;
        if let Packet::CloseSession(_) = request {
            // Nothing may follow the reply to this.
            self.confirm(out)?;
            self.confirmations = None;
        }
        match (self.act(&request, out.version, store), ReplyTo::of(&request, out.version)) {
            (Ok(Some(reply)), Some(_)) => out.send(&reply)?,
            (Ok(None), Some(to)) => out.send(&to.success())?,
            (Ok(_), None) => {}
            // As in Artemis, the confirmation window doesn't count it.
            (Err(refusal), Some(to)) => return Ok(out.send(&to.failure(refusal.code, refusal))?),
            // Hanging up is the only way to say that this failed.
            (Err(refusal), None) => {
                return Err(format!("{}: {refusal}", request.packet_type()).into());
            }
        }
        // After the reply, because Java takes a confirmed send for an accepted one.
        if let Some(confirmed) =
            self.confirmations.as_mut().and_then(|window| window.handled(&frame))
        {
            out.send(&confirmed)?;
        }
        Ok(())
    }

    /// Returns the reply, if it is more than "done".
    fn act(
        &mut self,
        request: &Packet<&[u8]>,
        version: Version,
        store: &mut Store,
    ) -> Result<Option<Packet>, Refusal> {
        match *request {
            Packet::QueueQuery(query) => {
                return Ok(Some(store.describe_queue(query.queue_name).for_version(version)));
            }
            Packet::BindingQuery(query) => {
                return Ok(Some(store.describe_address(query.address).for_version(version)));
            }
            Packet::CreateQueueV2(create) => store.create_queue(&create)?,

            Packet::CreditRequest(request) => self.request_credit(request, store)?,
            Packet::SendMessage(send) => {
                let headers = self.check_send(send.message.headers)?;
                store.accept(headers, Body::Ordinary(send.message.body), send.requires_response)?;
            }
            Packet::SendLarge(start) => self.upload = self.start_upload(start, store),
            Packet::SendChunk(chunk) => self.continue_upload(chunk, store)?,

            Packet::CreateConsumer(create) => {
                self.create_consumer(create, store)?;
                return Ok(Some(store.describe_queue(create.queue_name).for_version(version)));
            }
            Packet::StartSession(_) => self.started = true,
            Packet::StopSession(_) => self.started = false,
            // These two can cross with the consumer's closing.
            Packet::FlowToken(token) => {
                if let Some(consumer) = self.consumers.get_mut(&token.consumer_id) {
                    consumer.balance.handle_token(&token);
                }
            }
            Packet::ForceDelivery(force) => {
                if let Some(consumer) = self.consumers.get_mut(&force.consumer_id) {
                    consumer.marker = Some(force.marker(store.queue(consumer.queue).name.clone()));
                }
            }
            Packet::Acknowledge(ack) => {
                let known = self.acknowledge(ack.consumer_id, ack.message_id, true, store);
                check_acknowledged(known, ack.requires_response)?;
            }
            Packet::IndividualAcknowledge(ack) => {
                let known = self.acknowledge(ack.consumer_id, ack.message_id, false, store);
                check_acknowledged(known, ack.requires_response)?;
            }
            Packet::Expire(expired) => {
                self.acknowledge(expired.consumer_id, expired.message_id, false, store);
            }
            // Even without a transaction, Java empties its consumers' buffers before it asks for this.
            Packet::Rollback(_) => {
                self.consumers.values_mut().for_each(|consumer| consumer.give_back(true, store));
            }
            Packet::CloseConsumer(close) => {
                if let Some(consumer) = self.consumers.remove(&close.consumer_id) {
                    consumer.close(true, store);
                }
            }
            Packet::CloseSession(_) => self.close(true, store),

            // An address comes into being with its queue, and no work ever waits for a commit.
            Packet::CreateAddress(_)
            | Packet::Commit(_)
            | Packet::CreateProducer(_)
            | Packet::RemoveProducer(_)
            | Packet::AddMetadata(_)
            | Packet::AddMetadataV2(_)
            | Packet::PacketsConfirmed(_) => {}
            other => return Err(Refusal::unsupported(other.packet_type())),
        }
        Ok(None)
    }

    /// Confirms early, as is due with each ping.
    pub fn confirm(&mut self, out: &mut Outbox<'_>) -> Result<(), EncodeError> {
        let confirmed = self.confirmations.as_mut().and_then(ConfirmationWindow::flush);
        confirmed.map_or(Ok(()), |confirmed| out.send(&confirmed))
    }

    pub fn close(&mut self, connected: bool, store: &mut Store) {
        while let Some((_, consumer)) = self.consumers.pop_first() {
            consumer.close(connected, store);
        }
        store.granter.close_session(self.id);
    }
}

/// Producing.
impl Session {
    fn request_credit(
        &mut self,
        request: CreditRequest<&[u8]>,
        store: &mut Store,
    ) -> Result<(), Refusal> {
        let CreditRequest { address, credits, .. } = request;
        let decision = store.granter.handle_request(self.id, &address, credits, Instant::now());
        // The wire carries no cause, so the log tells it, once for each session.
        if let Decision::Park(cause) | Decision::Refuse(cause) =
            decision.map_err(Refusal::illegal)?
            && !mem::replace(&mut self.was_held_back, true)
        {
            eprintln!("holding back a producer for {address:?}: {cause}");
        }
        Ok(())
    }

    /// Fills in a missing address, which means the session's first.
    fn check_send<'a>(
        &'a mut self,
        mut headers: Headers<&'a [u8]>,
    ) -> Result<Headers<&'a [u8]>, Refusal> {
        Refusal::if_any(&[(self.settings.xa || !self.settings.auto_commit_sends, "transactions")])?;
        if self.default_address.is_none() {
            self.default_address = headers.address.map(|address| address.detach());
        }
        headers.address =
            headers.address.or(self.default_address.as_ref().map(SimpleString::borrowed));
        Ok(headers)
    }

    fn start_upload(&mut self, start: SendLarge<&[u8]>, store: &Store) -> Result<Upload, Refusal> {
        Ok(Upload {
            headers: self.check_send(start.headers)?.detach(),
            reassembler: Reassembler::for_upload(&start)?,
            body: store.disk.create()?,
        })
    }

    fn continue_upload(
        &mut self,
        chunk: SendChunk<&[u8]>,
        store: &mut Store,
    ) -> Result<(), Refusal> {
        let upload = mem::replace(&mut self.upload, no_upload()).and_then(|mut upload| {
            store.check_disk()?;
            let mut chunk = chunk.into();
            while let Some(piece) = upload.reassembler.next_piece(&mut chunk)? {
                upload.body.append(piece)?;
            }
            Ok(upload)
        });
        if chunk.continues {
            self.upload = upload;
            return Ok(());
        }

        let Upload { headers, body, .. } = upload?;
        let mut properties = headers.properties.to_builder()?;
        // Consumers read the body's size from here.
        if chunk.message_body_size >= 0 {
            properties.set(keys::LARGE_SIZE, chunk.message_body_size);
        }
        let mut headers = headers.borrowed();
        headers.properties = properties.build();
        store.accept(headers, Body::Large(body), chunk.requires_response)
    }
}

/// Consuming.
impl Session {
    fn create_consumer(
        &mut self,
        request: CreateConsumer<&[u8]>,
        store: &mut Store,
    ) -> Result<(), Refusal> {
        let id = request.consumer_id;
        Refusal::if_any(&[
            (self.settings.xa || !self.settings.auto_commit_acks, "transactions"),
            (self.settings.pre_acknowledge, "pre-acknowledgement"),
            (request.filter.is_some(), "filters"),
            (request.browse_only, "browsing"),
            (self.consumers.len() >= MAX_CONSUMERS, "this many consumers on a session"),
            (self.consumers.contains_key(&id), "two consumers with one id"),
        ])?;
        let missing =
            || Refusal::new(ExceptionCode::QUEUE_DOES_NOT_EXIST, "the queue does not exist");
        let queue = store.find(request.queue_name).ok_or_else(missing)?;
        let chunk_size = self.settings.min_large_message_size.clamp(1, 1 << 20) as u64;
        self.consumers.insert(id, Consumer::new(id, queue, chunk_size));
        store.queue(queue).consumers += 1;
        Ok(())
    }

    /// Gives each consumer one frame if it can take one, and says whether any did.
    pub fn deliver(
        &mut self,
        store: &mut Store,
        out: &mut Outbox<'_>,
    ) -> Result<bool, Box<dyn Error>> {
        let mut any = false;
        for consumer in self.consumers.values_mut() {
            any |= consumer.deliver(self.started, store, out)?;
        }
        Ok(any)
    }

    /// Says whether the consumer had the message.
    fn acknowledge(
        &mut self,
        id: ConsumerId,
        message: MessageId,
        and_earlier: bool,
        store: &mut Store,
    ) -> bool {
        let Some(consumer) = self.consumers.get_mut(&id) else { return false };
        let covered = match and_earlier {
            true => consumer.unacknowledged.acknowledge_up_to(message),
            false => consumer.unacknowledged.acknowledge_one(message).map(|held| vec![held]),
        };
        let Some(covered) = covered else { return false };
        covered.into_iter().for_each(|held| store.remove(consumer.queue, held));
        true
    }
}

/// A late or repeated acknowledgement loses nothing, so it is no reason to hang up.
fn check_acknowledged(known: bool, awaits_reply: bool) -> Result<(), Refusal> {
    if known || !awaits_reply {
        return Ok(());
    }
    Err(Refusal::illegal("the consumer has no such message to acknowledge"))
}
