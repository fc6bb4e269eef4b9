//! One producer of the application.

use artemis_core_codec::{
    channel::client::*,
    large::Splitter,
    message::{MessageBuilder, MessageType, keys},
};
use interop_kit::ledger::{Unit, number_of};

use super::{Office, Role};

const CHUNK: usize = Splitter::DEFAULT_CHUNK_SIZE.get();

pub struct Sender {
    pub producer: Producer,
    /// Like a driver, it asks again only once it has been told that the producer is ready.
    pub is_waiting: bool,
    upload: Option<Upload>,
}

struct Upload {
    id: RequestId,
    splitter: Splitter,
    body: Vec<u8>,
    given: usize,
}

impl Sender {
    pub fn new(producer: Producer) -> Self {
        Self { producer, is_waiting: false, upload: None }
    }

    pub fn readiness(&mut self, office: &mut Office) -> Readiness {
        if self.is_waiting {
            return Readiness::Busy;
        }
        let readiness = office.client.poll_ready(self.producer).unwrap();
        self.is_waiting = readiness == Readiness::Busy;
        readiness
    }

    pub fn send(
        &mut self,
        office: &mut Office,
        role: &Role,
        unit: Unit,
        durable: bool,
    ) -> Result<RequestId, Error> {
        let Office { client, ledger, dice, now, .. } = office;
        let size = match dice.one_in(role.large) {
            true if dice.one_in(2) => CHUNK - 300 + dice.below(600),
            true => dice.below(3 * CHUNK),
            false => dice.below(2000),
        };
        let stream = format!("{}, {:?}, durable {durable}", role.queue, self.producer);
        let body = ledger.send(unit, &stream, size);
        let mut builder = MessageBuilder::new();
        builder.durable(durable);
        if dice.one_in(role.own_id) {
            builder.property(keys::DUPLICATE_ID, &number_of(&body).unwrap().to_be_bytes()[..]);
        }
        if !dice.one_in(if size > 2000 { 2 } else { 2 * role.large }) {
            return client.send(self.producer, &builder.bytes(&body), *now);
        }
        let id = client.start_upload(self.producer, &builder.headers(MessageType::BYTES), *now)?;
        let splitter = Splitter::new((1 + size / 8 + dice.below(size)).try_into().unwrap());
        self.upload = Some(Upload { id, splitter, body, given: 0 });
        Ok(id)
    }

    /// Sends a chunk, if one is wanted.
    pub fn upload(&mut self, office: &mut Office) {
        if self.readiness(office) == Readiness::WantsChunk {
            let upload = self.upload.as_mut().expect("an upload under way");
            let mut rest = &upload.body[upload.given..];
            let chunk = upload.splitter.next_chunk(&mut rest, true).expect("a chunk to come");
            office.client.send_chunk(self.producer, chunk, office.now).unwrap();
            upload.given = upload.body.len() - rest.len();
        }
    }

    pub fn handle_settled(&mut self, id: RequestId) {
        self.upload.take_if(|upload| upload.id == id);
    }
}
