//! Producer credit, where sends change size on the way.
//!
//! A client must get exactly what it asked for, or it waits for the rest for ever. So the proxy asks
//! the broker for more or less, and changes the answer back.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, VecDeque},
};

use super::{ProxyError, session::Cost};
use crate::{
    SimpleString,
    packet::{CreditGrant, CreditRefusal, CreditRequest},
};

/// Java's client keeps credit for 1,000 addresses that have no producer of their own.
const MAX_ADDRESSES: usize = 10_000;
/// Past this many unanswered requests on an address, more go through as they are.
const MAX_REQUESTS: usize = 64;
/// A client asks for half of its window at a time, so it holds up to this many times its request.
const REQUESTS_IN_WINDOW: f64 = 2.0;

/// A session's accounts, by the broker's name for the address.
#[derive(Debug, Default)]
pub(super) struct Accounts(BTreeMap<Box<[u8]>, Account>);

#[derive(Debug, Default)]
struct Account {
    /// How much sends have grown, less how much requests have.
    owed: i64,
    /// What the client has paid for recent sends, and how much those grew. Each request halves both.
    recent_cost: f64,
    recent_growth: f64,
    /// The requests that were changed and have not been granted, oldest first.
    open: VecDeque<Request>,
}

#[derive(Clone, Copy, Debug)]
struct Request {
    client: i32,
    broker: i32,
    /// Artemis grants a refused request later, and other brokers never do.
    refused: bool,
}

impl Accounts {
    fn get(&mut self, address: &SimpleString) -> Option<&mut Account> {
        self.0.get_mut(address.as_bytes())
    }

    pub(super) fn spend(&mut self, address: &SimpleString, cost: Cost) {
        if let Some(account) = self.get(address) {
            let growth = cost.broker as i64 - cost.client as i64;
            account.owed = account.owed.saturating_add(growth);
            account.recent_cost += cost.client as f64;
            account.recent_growth += growth as f64;
        }
    }

    pub(super) fn translate_request(
        &mut self,
        request: &mut CreditRequest,
    ) -> Result<(), ProxyError> {
        match self.get(&request.address) {
            Some(account) => request.credits = account.ask(request.credits),
            // Nothing is known of its sends yet.
            None => self.open(&request.address)?,
        }
        Ok(())
    }

    fn open(&mut self, address: &SimpleString) -> Result<(), ProxyError> {
        if self.0.len() >= 2 * MAX_ADDRESSES {
            // Each loses no more than the growth of one window.
            self.0.retain(|_, account| account.open.iter().any(|request| !request.refused));
            if self.0.len() > MAX_ADDRESSES {
                return Err(ProxyError::TooMany {
                    what: "addresses waiting for credit in a session",
                    limit: MAX_ADDRESSES,
                });
            }
        }
        self.0.insert(address.as_bytes().into(), Account::default());
        Ok(())
    }

    pub(super) fn translate_grant(&mut self, grant: &mut CreditGrant) {
        if let Some(account) = self.get(&grant.address)
            && let Some(index) = account.open.iter().position(|open| open.broker == grant.credits)
            && let Some(request) = account.open.remove(index)
        {
            grant.credits = request.client;
        }
    }

    pub(super) fn translate_refusal(&mut self, refusal: &mut CreditRefusal) {
        let unanswered = |open: &&mut Request| open.broker == refusal.credits && !open.refused;
        if let Some(account) = self.get(&refusal.address)
            && let Some(request) = account.open.iter_mut().find(unanswered)
        {
            request.refused = true;
            account.owed = account.owed.saturating_add(request.surcharge());
            refusal.credits = request.client;
        }
    }
}

impl Account {
    /// What to ask the broker for: what is owed, and the growth of what the client is yet to send.
    fn ask(&mut self, client: i32) -> i32 {
        if self.open.len() >= MAX_REQUESTS
            && let Some(oldest) = self.open.iter().position(|request| request.refused)
        {
            self.open.remove(oldest);
        }
        if client <= 0 || self.open.len() >= MAX_REQUESTS {
            return client;
        }
        let rate = self.recent_growth.max(0.0) / self.recent_cost.max(1.0);
        let ahead = (rate * REQUESTS_IN_WINDOW * f64::from(client)) as i64;
        (self.recent_cost, self.recent_growth) = (self.recent_cost / 2.0, self.recent_growth / 2.0);

        // At least 1, so that a full address still holds the client back.
        let wanted = self.owed.saturating_add(ahead).saturating_add(client.into());
        let broker = wanted.clamp(1, i32::MAX.into()) as i32;
        let request = Request { client, broker, refused: false };
        self.owed -= request.surcharge();
        if broker != client {
            self.open.push_back(request);
        }
        broker
    }
}

impl Request {
    fn surcharge(&self) -> i64 {
        i64::from(self.broker) - i64::from(self.client)
    }
}
