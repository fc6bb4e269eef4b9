//! The broker's side: whether to grant, park or refuse each request.

mod addresses;
mod index;
mod judging;
mod output;
mod parking;
mod rules;
mod settings;

use std::collections::VecDeque;
use std::time::Instant;

pub use self::output::{
    AddressStatus, Admission, Cause, ConnectionId, Decision, Reply, SessionId, Usage,
};
pub use self::settings::{AddressSettings, DiskPolicy, GranterSettings, Policy};

use self::addresses::Addresses;
use self::parking::Parking;
use self::rules::Rules;
use super::{NegativeCredits, RequestError, UsageError};
use crate::{SimpleString, Storage};

/// A broker's producer flow control, for all its connections.
///
/// Pass in requests, report what the broker holds, and drain [`poll_reply`](Self::poll_reply) after
/// every change. Each request gets one reply, in order per address, unless its session closes first.
/// Every method takes `address::queue` to mean `address`.
///
/// ```
/// use artemis_core_codec::credit::*;
/// use artemis_core_codec::{ChannelId, SimpleString};
/// use std::time::Instant;
///
/// let orders = SimpleString::from("orders");
/// let session = SessionId::new(ConnectionId(1), ChannelId(10));
/// let mut granter = Granter::new(GranterSettings::new());
/// let limits = AddressSettings::new().with_policy(Policy::Block).with_max_bytes(Some(1_000));
/// granter.configure(&orders, Some(limits))?;
///
/// assert_eq!(granter.admit(&orders), Admission::Accept);
/// granter.add_message(&orders, 1_000)?;
///
/// let decision = granter.handle_request(session, &orders, 32_768, Instant::now())?;
/// assert_eq!(decision, Decision::Park(Cause::AddressBytes));
/// assert_eq!(granter.poll_reply(), None);
///
/// // A consumer acknowledges the message.
/// granter.remove_message(&orders, 1_000)?;
/// let reply = granter.poll_reply().unwrap();
/// assert_eq!((reply.session, reply.credits, reply.refusal), (session, 32_768, None));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Granter {
    rules: Rules,
    addresses: Addresses,
    parking: Parking,
    replies: VecDeque<Reply>,
}

/// A [`Granter`] as the [`CreditRequestHandler`](crate::dispatch::CreditRequestHandler) of one
/// connection, from [`Granter::connection`].
#[derive(Debug)]
pub struct ConnectionGranter<'a> {
    pub(crate) granter: &'a mut Granter,
    pub(crate) connection: ConnectionId,
    pub(crate) now: Instant,
}

/// Requests and replies.
impl Granter {
    /// A granter for an empty broker.
    pub fn new(settings: GranterSettings) -> Self {
        Self {
            rules: Rules { settings, memory: Usage::default(), disk_bytes: 0 },
            addresses: Addresses::default(),
            parking: Parking::default(),
            replies: VecDeque::new(),
        }
    }

    /// The handler for frames that arrived on `connection` at `now`. Give it only those of sessions
    /// that exist and are authenticated.
    pub fn connection(&mut self, connection: ConnectionId, now: Instant) -> ConnectionGranter<'_> {
        ConnectionGranter { granter: self, connection, now }
    }

    /// Takes a credit request. The decision is for logs and metrics; the answer to send always
    /// comes from [`poll_reply`](Self::poll_reply).
    ///
    /// A request that finds no room to park is refused, and to keep its session's replies in order
    /// so are that session's earlier requests on the address.
    ///
    /// # Errors
    /// If `credits` is negative, or replies have not been polled.
    #[inline]
    pub fn handle_request(
        &mut self,
        session: SessionId,
        address: &SimpleString<impl Storage>,
        credits: i32,
        now: Instant,
    ) -> Result<Decision, RequestError> {
        NegativeCredits::check(credits)?;
        if self.replies.len() >= self.rules.settings.max_replies {
            return Err(RequestError::Backlog);
        }
        let reply = |address: SimpleString| Reply { session, address, credits, refusal: None };
        if let Some(echo) = self.name_with_room(address.as_bytes()).cloned()
            // Knowing that the queue won't grow lets the compiler build the reply in place.
            && self.replies.len() < self.replies.capacity()
        {
            self.replies.push_back(reply(echo));
            return Ok(Decision::Grant);
        }
        Ok(self.judge_request(reply(address.detach()), address.bare_address(), now))
    }

    /// The usual case: a bare address that is in the table, has room, and has nothing parked.
    #[inline]
    fn name_with_room(&self, address: &[u8]) -> Option<&SimpleString> {
        let address = &self.addresses.entries[self.addresses.find(address)?];
        (!address.has_parked() && self.rules.decide(&address.standing) == Decision::Grant)
            .then_some(&address.name)
    }

    fn judge_request(&mut self, reply: Reply, name: SimpleString<&[u8]>, now: Instant) -> Decision {
        let session = reply.session;
        let slot = self.addresses.find(name.as_bytes());
        let mut decision = self.decide(name.as_bytes(), slot);
        if matches!(decision, Decision::Park(_)) {
            decision = self.check_room_to_park(&reply).unwrap_or(decision);
        }
        let refusal = match decision {
            Decision::Grant => None,
            Decision::Refuse(cause) => Some(cause),
            Decision::Park(_) => {
                let slot = slot.unwrap_or_else(|| self.addresses.insert(name.detach()));
                self.parking.push(slot, reply, now);
                self.settle(slot, None);
                return decision;
            }
        };
        // What was parked goes first. If the address still parks, only this session's goes.
        if let Some(slot) = slot.filter(|&slot| self.parking.oldest(slot).is_some()) {
            if matches!(self.decide(name.as_bytes(), Some(slot)), Decision::Park(_)) {
                while let Some(earlier) = self.parking.pop(slot, session) {
                    self.replies.push_back(Reply { refusal, ..earlier });
                }
            }
            self.settle(slot, None);
        }
        self.replies.push_back(Reply { refusal, ..reply });
        decision
    }

    /// The next answer to send. Call it until it gives `None`.
    #[inline]
    pub fn poll_reply(&mut self) -> Option<Reply> {
        self.replies.pop_front()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next. Any other call may change it.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let (deadline, _) = self.addresses.first_deadline()?;
        Some(deadline)
    }

    /// Refuses the requests whose [`park_timeout`](AddressSettings::park_timeout) is up at `now`.
    ///
    /// ```
    /// use artemis_core_codec::credit::*;
    /// use artemis_core_codec::{ChannelId, SimpleString};
    /// use std::time::{Duration, Instant};
    ///
    /// let orders = SimpleString::from("orders");
    /// let limits = AddressSettings::new()
    ///     .with_policy(Policy::Block)
    ///     .with_max_messages(Some(1))
    ///     .with_park_timeout(Some(Duration::from_secs(3)));
    /// let mut granter = Granter::new(GranterSettings::new().with_address_defaults(limits));
    /// granter.add_message(&orders, 100)?;
    ///
    /// let (session, now) = (SessionId::new(ConnectionId(1), ChannelId(10)), Instant::now());
    /// granter.handle_request(session, &orders, 32_768, now)?;
    /// let deadline = granter.poll_timeout().unwrap();
    /// assert_eq!(deadline, now + Duration::from_secs(3));
    ///
    /// granter.handle_timeout(deadline);
    /// assert_eq!(granter.poll_reply().unwrap().refusal, Some(Cause::AddressMessages));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn handle_timeout(&mut self, now: Instant) {
        while let Some((deadline, slot)) = self.addresses.first_deadline()
            && deadline <= now
        {
            self.settle(slot, Some(now));
        }
    }

    /// Forgets a session's parked requests, and its replies that have not been polled.
    pub fn close_session(&mut self, session: SessionId) {
        self.unpark_session(session);
        self.replies.retain(|reply| reply.session != session);
    }

    /// Closes every session of a connection.
    pub fn close_connection(&mut self, connection: ConnectionId) {
        for channel in self.parking.channels_of(connection) {
            self.unpark_session(SessionId::new(connection, channel));
        }
        self.replies.retain(|reply| reply.session.connection != connection);
    }
}

/// Messages and usage.
impl Granter {
    /// What to do with a message that has arrived for `address`.
    ///
    /// To keep a queue in order, go on paging while it has messages on disk, whatever this says.
    pub fn admit(&self, address: &SimpleString<impl Storage>) -> Admission {
        let name = address.bare_address();
        if self.rules.is_exempt(name.as_bytes()) {
            return Admission::Accept;
        }
        match self.standing(name.as_bytes(), self.addresses.find(name.as_bytes())) {
            Ok(standing) => self.rules.admit(&standing),
            Err(cause) => Admission::Reject(cause),
        }
    }

    /// Counts a message of `bytes` that is now in memory.
    ///
    /// # Errors
    /// If the table can't take the address. That can't happen right after [`admit`](Self::admit)
    /// accepted the message, unless the address is exempt.
    pub fn add_message(
        &mut self,
        address: &SimpleString<impl Storage>,
        bytes: u64,
    ) -> Result<(), UsageError> {
        self.change_usage(address.borrowed(), None, Some(bytes))
    }

    /// Counts a message in memory whose size has changed.
    ///
    /// # Errors
    /// If the address doesn't hold that much.
    pub fn resize_message(
        &mut self,
        address: &SimpleString<impl Storage>,
        old_bytes: u64,
        new_bytes: u64,
    ) -> Result<(), UsageError> {
        self.change_usage(address.borrowed(), Some(old_bytes), Some(new_bytes))
    }

    /// Counts a message of `bytes` that has left memory, and grants what that makes room for.
    ///
    /// # Errors
    /// If the address doesn't hold that much.
    pub fn remove_message(
        &mut self,
        address: &SimpleString<impl Storage>,
        bytes: u64,
    ) -> Result<(), UsageError> {
        self.change_usage(address.borrowed(), Some(bytes), None)
    }

    /// Sets how much of the disk is in use, and answers the parked requests that this decides.
    pub fn set_disk_usage(&mut self, bytes: u64) {
        self.rules.disk_bytes = bytes;
        if self.rules.is_disk_full() && self.rules.settings.disk_policy != DiskPolicy::Block {
            self.settle_all();
        }
        self.release_broker_wide();
    }
}

/// Management.
impl Granter {
    /// Gives an address its own settings, or with `None` the defaults again.
    ///
    /// # Errors
    /// If the table can't take the address.
    pub fn configure(
        &mut self,
        address: &SimpleString<impl Storage>,
        settings: Option<AddressSettings>,
    ) -> Result<(), UsageError> {
        self.change(address.borrowed(), |_, standing| {
            standing.settings = settings;
            Ok(())
        })
    }

    /// Refuses an address's requests, parked ones included, until [`unblock`](Self::unblock).
    /// Messages already paid for are admitted as before.
    ///
    /// # Errors
    /// If the table can't take the address.
    pub fn block(&mut self, address: &SimpleString<impl Storage>) -> Result<(), UsageError> {
        self.change(address.borrowed(), |_, standing| {
            standing.blocked = true;
            Ok(())
        })
    }

    /// Ends an operator's [`block`](Self::block).
    pub fn unblock(&mut self, address: &SimpleString<impl Storage>) {
        if let Some(slot) = self.addresses.find(address.bare_address().as_bytes()) {
            self.addresses.entries[slot].standing.blocked = false;
            self.settle(slot, None);
        }
    }

    /// The settings in force.
    pub fn settings(&self) -> &GranterSettings {
        &self.rules.settings
    }

    /// Replaces the settings, and judges parked requests again. A lower cap evicts nothing.
    pub fn set_settings(&mut self, settings: GranterSettings) {
        self.rules.settings = settings;
        self.settle_all();
    }

    /// The state of an address, whether or not it is in the table.
    pub fn status(&self, address: &SimpleString<impl Storage>) -> AddressStatus {
        let name = address.bare_address();
        let slot = self.addresses.find(name.as_bytes());
        let oldest = slot.and_then(|slot| self.parking.oldest(slot));
        AddressStatus {
            usage: slot
                .map_or_else(Usage::default, |slot| self.addresses.entries[slot].standing.usage),
            decision: self.decide(name.as_bytes(), slot),
            parked: slot.map_or(0, |slot| self.parking.len_on(slot)),
            parked_since: oldest.map(|(_, since)| since),
        }
    }

    /// What all addresses hold in memory.
    pub fn usage(&self) -> Usage {
        self.rules.memory
    }

    /// The addresses that have usage, settings, a block or parked requests.
    pub fn addresses(&self) -> impl ExactSizeIterator<Item = &SimpleString> {
        (self.addresses.entries.iter()).map(|(_, address)| &address.name)
    }

    /// How many requests are parked.
    pub fn parked(&self) -> usize {
        self.parking.len()
    }
}
