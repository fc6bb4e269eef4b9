use std::vec::Vec;

use crate::ChannelId;

/// The credit managers of one connection, by the channel of their session.
///
/// Credit belongs to a session, while a handler serves a whole connection. This is that handler: it
/// implements [`CreditHandler`](crate::dispatch::CreditHandler) for plain and for thread-safe
/// managers. A packet for an unknown channel is ignored, since its session may just have closed.
///
/// ```
/// use artemis_core_codec::credit::{CreditManager, CreditSettings, Sessions};
/// use artemis_core_codec::packet::CreditGrant;
/// use artemis_core_codec::{ChannelId, Encode, Frame, SimpleString, dispatch};
///
/// let (channel, orders) = (ChannelId(10), SimpleString::from("orders"));
/// let mut credits = CreditManager::new(CreditSettings::new());
/// let _producer = credits.producer(&orders)?;
/// let mut sessions = Sessions::new();
/// sessions.insert(channel, credits);
///
/// let mut received = Vec::new();
/// CreditGrant::new(32_768, orders.clone()).encode(channel, None, &mut received)?;
/// dispatch::credits(Frame::new(&received[..]).unwrap(), &mut sessions)?;
/// assert_eq!(sessions.get(channel).unwrap().snapshot(&orders).unwrap().balance, 32_768);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sessions<M = super::CreditManager> {
    /// Sorted by channel. A connection has few sessions, so searching beats hashing.
    entries: Vec<(ChannelId, M)>,
}

impl<M> Sessions<M> {
    /// An empty table.
    pub const fn new() -> Self {
        Self { entries: Vec::new() }
    }

    /// Adds a session's manager, and returns the one that it replaces.
    pub fn insert(&mut self, channel: ChannelId, manager: M) -> Option<M> {
        match self.position(channel) {
            Ok(index) => Some(core::mem::replace(&mut self.entries[index].1, manager)),
            Err(index) => {
                self.entries.insert(index, (channel, manager));
                None
            }
        }
    }

    /// Takes a session's manager out.
    pub fn remove(&mut self, channel: ChannelId) -> Option<M> {
        let index = self.position(channel).ok()?;
        Some(self.entries.remove(index).1)
    }

    /// A session's manager.
    #[inline]
    pub fn get(&self, channel: ChannelId) -> Option<&M> {
        let index = self.position(channel).ok()?;
        Some(&self.entries[index].1)
    }

    /// A session's manager, to change.
    #[inline]
    pub fn get_mut(&mut self, channel: ChannelId) -> Option<&mut M> {
        let index = self.position(channel).ok()?;
        Some(&mut self.entries[index].1)
    }

    /// Every manager, in the order of the channels.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (ChannelId, &mut M)> {
        self.entries.iter_mut().map(|(channel, manager)| (*channel, manager))
    }

    #[inline]
    fn position(&self, channel: ChannelId) -> Result<usize, usize> {
        self.entries.binary_search_by_key(&channel.0, |(channel, _)| channel.0)
    }
}

impl<M> Default for Sessions<M> {
    fn default() -> Self {
        Self::new()
    }
}
