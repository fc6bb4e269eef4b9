//! What the model broker's sessions share.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use artemis_core_codec::{
    JavaString, SimpleString,
    message::{Headers, Message, PropertiesBuilder, Value, keys},
    types::{MessageId, Xid},
};

const RESEND_ID: &str = "_AMQ_BRIDGE_DUP";

#[derive(Clone)]
pub struct Stored {
    pub message: Message,
    pub is_large: bool,
    pub deliveries: i32,
}

impl Stored {
    pub fn id(&self) -> MessageId {
        self.message.headers.message_id
    }
}

#[derive(Default)]
pub struct Transaction {
    pub sends: Vec<Stored>,
    pub acknowledged: Vec<Stored>,
    pub prepared: bool,
}

#[derive(Default)]
pub struct Store {
    pub queues: BTreeMap<SimpleString, VecDeque<Stored>>,
    /// Those that have ended, and await a decision.
    pub branches: HashMap<Xid, Transaction>,
    pub claims: HashSet<JavaString>,
    /// The messages that have reached a queue since this was last emptied.
    pub arrivals: Vec<Message>,
    /// The numbers of the messages of which a copy was refused.
    pub refused: HashSet<u64>,
    /// How many of those reached a queue all the same, because the refusal was lost.
    pub second_tries: usize,
    /// Each with its address.
    duplicate_ids: HashSet<(SimpleString, Vec<u8>)>,
    last_id: i64,
}

impl Store {
    /// Like Artemis, it drops a duplicate, and a message without a queue, in silence.
    pub fn route(&mut self, mut stored: Stored) {
        let headers = &mut stored.message.headers;
        let mut ids = [RESEND_ID, keys::DUPLICATE_ID].into_iter();
        if let Some(Value::Bytes(id)) = ids.find_map(|key| headers.properties.get(key).unwrap())
            && !self.duplicate_ids.insert((headers.address.clone().unwrap(), id.to_vec()))
        {
            return;
        }
        let mut properties: PropertiesBuilder = headers.properties.to_builder().unwrap();
        self.last_id += 1;
        headers.message_id = MessageId(self.last_id);
        headers.properties = properties.remove(RESEND_ID).build().detach();
        if let Some(queue) = self.queues.get_mut(headers.address.as_ref().unwrap()) {
            let number = interop_kit::ledger::number_of(&stored.message.body);
            self.second_tries += usize::from(number.is_some_and(|it| self.refused.contains(&it)));
            self.arrivals.push(stored.message.clone());
            queue.push_back(stored);
        }
    }

    pub fn knows_resend_id(&self, message: &Message) -> bool {
        let Headers { address, properties, .. } = &message.headers;
        matches!(properties.get(RESEND_ID), Ok(Some(Value::Bytes(id)))
            if self.duplicate_ids.contains(&(address.clone().unwrap(), id.to_vec())))
    }

    pub fn commit(&mut self, transaction: Transaction) {
        transaction.sends.into_iter().for_each(|stored| self.route(stored));
    }

    pub fn give_back(&mut self, messages: impl IntoIterator<Item = Stored>) {
        for stored in messages {
            let queue =
                self.queues.get_mut(stored.message.headers.address.as_ref().unwrap()).unwrap();
            queue.insert(queue.partition_point(|other| other.id() < stored.id()), stored);
        }
    }

    pub fn holdings(&self) -> impl Iterator<Item = &Stored> {
        self.queues.values().flatten().chain(self.branches.values().flat_map(|it| &it.acknowledged))
    }

    /// Keeps only what a journal would.
    pub fn crash(&mut self) {
        let unprepared: Vec<_> = self.branches.extract_if(|_, it| !it.prepared).collect();
        self.give_back(unprepared.into_iter().flat_map(|(_, it)| it.acknowledged));
        self.queues.values_mut().for_each(|queue| queue.retain(|it| it.message.headers.durable));
    }
}
