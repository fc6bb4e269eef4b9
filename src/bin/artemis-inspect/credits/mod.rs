//! The `credits` command: books each credit packet and send to the account of its address.

mod account;
mod command;
mod row;
mod spans;
mod verdict;

use std::collections::BTreeMap;

use artemis_core_codec::{
    Frame, PacketType, SimpleString, Version,
    packet::{CreditGrant, CreditRefusal, CreditRequest, SendChunk, SendLarge, SendMessage},
};

use self::account::Account;
pub use self::command::Credits;
use crate::survey::{Book, Entry, Exception, Failure, Omission, Opening};

/// What an account takes besides its address.
const ROW_WEIGHT: usize = 1024;

/// An account's number, or `None` for an address that is not selected.
type Selected = Option<usize>;

/// One session's accounts.
#[derive(Default)]
struct Producers {
    accounts: Vec<Account>,
    /// By address, in UTF-16.
    numbers: BTreeMap<Box<[u8]>, usize>,
    latest: usize,
    default_address: Option<SimpleString>,
    /// Where the chunks of its large message go.
    large_message: Option<Selected>,
}

impl Producers {
    #[inline]
    fn find(
        &mut self,
        address: SimpleString<&[u8]>,
        entry: &mut Entry<'_>,
    ) -> Result<Selected, Failure> {
        let name = address.as_bytes();
        if self.accounts.get(self.latest).is_none_or(|latest| *latest.address != *name) {
            if !entry.options.common.selects(address) {
                return Ok(None);
            }
            self.latest = match self.numbers.get(name) {
                Some(&number) => number,
                None => self.add(name, entry)?,
            };
        }
        self.accounts[self.latest].note_losses(entry.place.connection.losses);
        Ok(Some(self.latest))
    }

    #[cold]
    fn add(&mut self, address: &[u8], entry: &mut Entry<'_>) -> Result<usize, Failure> {
        entry.room.reserve(ROW_WEIGHT + 2 * address.len())?;
        let number = self.accounts.len();
        // Most sessions have one address.
        self.accounts.reserve_exact(usize::from(number == 0));
        self.accounts.push(Account::new(address));
        self.numbers.insert(address.into(), number);
        Ok(number)
    }

    #[inline]
    fn find_for_message(
        &mut self,
        address: Option<SimpleString<&[u8]>>,
        entry: &mut Entry<'_>,
    ) -> Result<Selected, Failure> {
        if let Some(address) = address {
            return self.find(address, entry);
        }
        let address = self.default_address.clone().ok_or(Failure::Omitted(Omission::Address))?;
        self.find(address.borrowed(), entry)
    }

    #[inline]
    fn update(&mut self, selected: Selected, change: impl FnOnce(&mut Account)) {
        if let Some(number) = selected {
            change(&mut self.accounts[number]);
        }
    }
}

/// The row of a call for an address that is not selected, so that its error goes to no other.
fn row_of(selected: Selected) -> Option<u64> {
    Some(selected.map_or(u64::MAX, |number| number as u64))
}

impl Book for Producers {
    type Row = Account;

    fn open(&mut self, opening: &Opening<'_>, entry: &mut Entry<'_>) -> Result<(), Failure> {
        let size = |name: &Option<SimpleString>| name.as_ref().map_or(0, |it| it.as_bytes().len());
        entry.room.release(size(&self.default_address.take()));
        let address = opening.default_address.map(|it| SimpleString::from(&*it.to_string_lossy()));
        entry.room.reserve(size(&address))?;
        self.default_address = address;
        Ok(())
    }

    #[inline]
    fn enter(
        &mut self,
        frame: Frame<&[u8]>,
        version: Option<Version>,
        entry: &mut Entry<'_>,
    ) -> Result<bool, Failure> {
        let (place, stall) = (entry.place, entry.options.stall);
        match frame.packet_type() {
            PacketType::SESS_PRODUCER_REQUEST_CREDITS => {
                let CreditRequest { credits, address, .. } = frame.decode_as(version)?;
                let selected = self.find(address, entry)?;
                self.update(selected, |account| account.request(credits, place.into()));
            }
            PacketType::SESS_PRODUCER_CREDITS => {
                let CreditGrant { credits, address, .. } = frame.decode_as(version)?;
                let selected = self.find(address, entry)?;
                self.update(selected, |account| account.grant(credits, place.time, stall));
            }
            PacketType::SESS_PRODUCER_FAIL_CREDITS => {
                let CreditRefusal { credits, address, .. } = frame.decode_as(version)?;
                let selected = self.find(address, entry)?;
                self.update(selected, |account| account.refuse(credits, place.time, stall));
            }
            PacketType::SESS_SEND => {
                let SendMessage { message, requires_response, .. } = frame.decode_as(version)?;
                let selected = self.find_for_message(message.headers.address, entry)?;
                self.update(selected, |account| account.spend(message.credit_cost()));
                if requires_response {
                    entry.call(frame, row_of(selected));
                }
            }
            PacketType::SESS_SEND_LARGE => {
                self.large_message = None;
                let SendLarge { headers, .. } = frame.decode_as(version)?;
                let selected = self.find_for_message(headers.address, entry)?;
                self.large_message = Some(selected);
                self.update(selected, |account| account.spend(headers.credit_cost()));
            }
            PacketType::SESS_SEND_CONTINUATION => {
                let SendChunk { continues, requires_response, .. } = frame.decode_as(version)?;
                let large_message = self.large_message;
                self.large_message = large_message.filter(|_| continues);
                if requires_response {
                    entry.call(frame, large_message.and_then(row_of));
                }
                self.update(large_message.ok_or(Failure::Omitted(Omission::Address))?, |account| {
                    account.note_losses(place.connection.losses);
                    account.spend_on_chunk(frame.size());
                });
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    #[inline]
    fn answer(
        &mut self,
        row: u64,
        reply: Result<Frame<&[u8]>, Exception>,
        entry: &mut Entry<'_>,
    ) -> Result<(), Failure> {
        let Some(account) = self.accounts.get_mut(row as usize) else { return Ok(()) };
        match reply {
            Ok(_) => account.has_accepted_send = true,
            Err(exception) => {
                account.note_refusal(entry.place.time);
                account.exceptions.add(exception, &mut entry.room)?;
            }
        }
        Ok(())
    }

    fn rows(&mut self, losses: [u64; 2]) -> impl Iterator<Item = &mut Account> {
        let mut accounts: Vec<_> = self.accounts.iter_mut().collect();
        accounts.iter_mut().for_each(|account| account.note_losses(losses));
        accounts.sort_by(|a, b| a.address.cmp(&b.address));
        accounts.into_iter()
    }

    fn legend(has_times: bool) -> &'static str {
        if has_times {
            "Amounts are bytes. In a timeline, # is a stall and x a refusal."
        } else {
            "Amounts are bytes. Without times, a stall that has ended doesn't show."
        }
    }
}
