//! The sessions' metadata, of which JMS client ids are made.

use std::collections::{BTreeMap, HashMap};

use artemis_core_codec::{SimpleString, channel::broker::Refusal, types::ExceptionCode};

use super::clients::SessionKey;

/// The bytes of metadata that a session may have.
const MAX_SIZE: usize = 64 << 10;
/// What an entry counts for, beside its text.
const OVERHEAD: usize = 64;

#[derive(Default)]
pub(super) struct SessionMetadata {
    by_session: BTreeMap<SessionKey, HashMap<SimpleString, SimpleString>>,
    /// How many sessions have each name and value.
    counts: HashMap<(SimpleString, SimpleString), usize>,
}

impl SessionMetadata {
    pub(super) fn set(
        &mut self,
        session: SessionKey,
        name: SimpleString,
        value: SimpleString,
        unique: bool,
    ) -> Result<(), Refusal> {
        let (own, entry) =
            (self.by_session.entry(session).or_default(), (name.clone(), value.clone()));
        if own.get(&name) == Some(&value) {
            return Ok(());
        }
        if unique && self.counts.contains_key(&entry) {
            let reason = format!("another session has {value:?} as its {name:?}");
            return Err(Refusal::new(ExceptionCode::DUPLICATE_METADATA, reason));
        }
        let sizes = own
            .iter()
            .chain([(&name, &value)])
            .map(|(name, value)| name.as_bytes().len() + value.as_bytes().len() + OVERHEAD);
        if sizes.sum::<usize>() > MAX_SIZE {
            return Err(Refusal::illegal("a session may have 64 KiB of metadata at most"));
        }
        if let Some(replaced) = own.insert(name.clone(), value) {
            self.uncount((name, replaced));
        }
        *self.counts.entry(entry).or_default() += 1;
        Ok(())
    }

    pub(super) fn close(&mut self, session: SessionKey) {
        self.by_session
            .remove(&session)
            .into_iter()
            .flatten()
            .for_each(|entry| self.uncount(entry));
    }

    fn uncount(&mut self, entry: (SimpleString, SimpleString)) {
        if let Some(count) = self.counts.remove(&entry).filter(|&count| count > 1) {
            self.counts.insert(entry, count - 1);
        }
    }
}
