//! Books each packet to the account of its session and address.

use std::collections::{BTreeMap, BTreeSet, btree_map};

use artemis_core_codec::{
    ChannelId, DecodeError, Frame, JavaString, Packet, PacketType, Problem, SimpleString, Version,
    packet::{CreditGrant, CreditRefusal, CreditRequest, SendChunk, SendLarge, SendMessage},
};

use super::account::Account;
use crate::{
    arguments::CreditsOptions,
    read::{Connection, Place},
};

/// For all sessions and rows that have not been printed yet.
pub const MAX_WEIGHT: usize = 16 << 20;
/// What they take besides their addresses.
const SESSION_WEIGHT: usize = 512;
const ROW_WEIGHT: usize = 1024;

type Address<'a> = SimpleString<&'a [u8]>;

#[derive(Default)]
pub struct Session {
    /// Whether its opening was seen, so that its balances started at nothing.
    pub is_created: bool,
    default_address: Option<SimpleString>,
    /// Where the chunks of its large message go.
    large_address: Option<SimpleString>,
    /// By address, in UTF-16.
    pub accounts: BTreeMap<Box<[u8]>, Box<Account>>,
    pub weight: usize,
}

/// One connection's sessions.
pub struct Ledger {
    /// As of the last session's close, for printing that early.
    pub connection: Connection,
    pub sessions: BTreeMap<ChannelId, Box<Session>>,
    pub has_reattached: bool,
    /// Each reason is reported once.
    pub omissions: Vec<Omission>,
    pub has_bad_frames: bool,
}

/// Why a packet that is not malformed was left out of the sums.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Omission {
    #[error("sends are not counted: the handshake is not in the input; give --protocol-version")]
    Version,
    #[error("sends are not counted where the packet that names their address is not in the input")]
    Address,
    #[error("new sessions and addresses are not counted: too many are open; choose with --address")]
    Room,
}

pub enum Failure {
    Malformed(DecodeError),
    Omitted(Omission),
}

impl From<DecodeError> for Failure {
    fn from(error: DecodeError) -> Self {
        match error.problem {
            Problem::VersionUnknown => Self::Omitted(Omission::Version),
            _ => Self::Malformed(error),
        }
    }
}

impl Ledger {
    pub fn new(connection: &Connection) -> Self {
        Self {
            connection: connection.clone(),
            sessions: BTreeMap::new(),
            has_reattached: false,
            omissions: Vec::new(),
            has_bad_frames: false,
        }
    }
}

/// All that booking one packet can touch.
pub struct Entry<'a> {
    pub options: &'a CreditsOptions,
    pub place: Place<'a>,
    pub ledger: &'a mut Ledger,
    pub weight: &'a mut usize,
    pub closed: &'a mut BTreeSet<(u64, ChannelId)>,
}

impl Entry<'_> {
    #[inline]
    pub fn book(&mut self, frame: Frame<&[u8]>, version: Option<Version>) -> Result<(), Failure> {
        let (channel, time, stall) = (frame.channel(), self.place.time, self.options.stall);
        match frame.packet_type() {
            PacketType::SESS_PRODUCER_REQUEST_CREDITS => {
                let CreditRequest { credits, address, .. } = frame.decode_as(version)?;
                self.update(channel, address, |account| account.request(credits, time))
            }
            PacketType::SESS_PRODUCER_CREDITS => {
                let CreditGrant { credits, address, .. } = frame.decode_as(version)?;
                self.update(channel, address, |account| account.grant(credits, time, stall))
            }
            PacketType::SESS_PRODUCER_FAIL_CREDITS => {
                let CreditRefusal { credits, address, .. } = frame.decode_as(version)?;
                self.update(channel, address, |account| account.refuse(credits, time, stall))
            }
            PacketType::SESS_SEND => {
                let SendMessage { message, .. } = frame.decode_as(version)?;
                let spend = |account: &mut Account| account.spend(message.credit_cost());
                match message.headers.address {
                    Some(address) => self.update(channel, address, spend),
                    None => {
                        let address = self.default_address(channel)?;
                        self.update(channel, address.borrowed(), spend)
                    }
                }
            }
            PacketType::SESS_SEND_LARGE => {
                let SendLarge { headers, .. } = frame.decode_as(version)?;
                self.set_large_address(channel, None)?;
                let address = match headers.address {
                    Some(address) => address.detach(),
                    None => self.default_address(channel)?,
                };
                self.set_large_address(channel, Some(address.clone()))?;
                self.update(channel, address.borrowed(), |account| {
                    account.spend(headers.credit_cost())
                })
            }
            PacketType::SESS_SEND_CONTINUATION => {
                let SendChunk { continues, .. } = frame.decode_as(version)?;
                let address = self.session(channel)?.large_address.clone();
                let address = address.ok_or(Failure::Omitted(Omission::Address))?;
                if !continues {
                    self.set_large_address(channel, None)?;
                }
                self.update(channel, address.borrowed(), |account| {
                    account.spend_on_chunk(frame.size())
                })
            }
            PacketType::CREATESESSION | PacketType::CREATESESSION_V2 => match frame
                .decode(version)?
            {
                Packet::CreateSession(new) => self.open(new.session_channel, new.default_address),
                Packet::CreateSessionV2(new) => self.open(new.session_channel, new.default_address),
                _ => Ok(()),
            },
            PacketType::REATTACH_SESSION => {
                self.ledger.has_reattached = true;
                Ok(())
            }
            // Two raw streams are read one after the other, so there the answers are yet to come.
            PacketType::SESS_CLOSE if time.is_some() => {
                self.close(channel);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn open(
        &mut self,
        channel: ChannelId,
        default_address: Option<JavaString<&[u8]>>,
    ) -> Result<(), Failure> {
        self.closed.remove(&(self.place.connection.number, channel));
        let address = default_address.map(|name| SimpleString::from(&*name.to_string_lossy()));
        let session = self.session(channel)?;
        session.is_created = true;
        let old = size(&session.default_address.take());
        let session = self.reweigh(channel, old, size(&address))?;
        session.default_address = address;
        Ok(())
    }

    fn close(&mut self, channel: ChannelId) {
        let Some(session) = self.ledger.sessions.get_mut(&channel) else { return };
        self.ledger.connection = self.place.connection.clone();
        // A channel can be closed again and again, but its rows need only one visit.
        if self.closed.insert((self.place.connection.number, channel)) {
            for account in session.accounts.values_mut() {
                account.note_losses(self.place.connection.losses);
                account.stop_waiting(self.place.time, self.options.stall);
            }
        }
    }

    fn default_address(&mut self, channel: ChannelId) -> Result<SimpleString, Failure> {
        self.session(channel)?.default_address.clone().ok_or(Failure::Omitted(Omission::Address))
    }

    fn set_large_address(
        &mut self,
        channel: ChannelId,
        address: Option<SimpleString>,
    ) -> Result<(), Failure> {
        let old = size(&self.session(channel)?.large_address.take());
        let session = self.reweigh(channel, old, size(&address))?;
        session.large_address = address;
        Ok(())
    }

    fn session(&mut self, channel: ChannelId) -> Result<&mut Session, Failure> {
        self.reweigh(channel, 0, 0)
    }

    /// The session, once it has given up `freed` bytes and been allowed `wanted` more.
    fn reweigh(
        &mut self,
        channel: ChannelId,
        freed: usize,
        wanted: usize,
    ) -> Result<&mut Session, Failure> {
        let claim = |total: &mut usize, size| {
            let fits = *total + size <= MAX_WEIGHT;
            fits.then(|| *total += size).ok_or(Failure::Omitted(Omission::Room))
        };
        let session = match self.ledger.sessions.entry(channel) {
            btree_map::Entry::Occupied(known) => known.into_mut(),
            btree_map::Entry::Vacant(new) => {
                claim(self.weight, SESSION_WEIGHT)?;
                new.insert(Box::new(Session { weight: SESSION_WEIGHT, ..Session::default() }))
            }
        };
        *self.weight -= freed;
        session.weight -= freed;
        claim(self.weight, wanted)?;
        session.weight += wanted;
        Ok(session)
    }

    #[inline]
    fn update(
        &mut self,
        channel: ChannelId,
        address: Address<'_>,
        change: impl FnOnce(&mut Account),
    ) -> Result<(), Failure> {
        if !self.options.common.selects(address) {
            return Ok(());
        }
        let losses = self.place.connection.losses;
        let session = self.ledger.sessions.get_mut(&channel);
        let account = match session.and_then(|known| known.accounts.get_mut(address.as_bytes())) {
            Some(account) => account,
            None => {
                let session = self.reweigh(channel, 0, ROW_WEIGHT + address.as_bytes().len())?;
                session.accounts.entry(address.as_bytes().into()).or_default()
            }
        };
        account.note_losses(losses);
        change(account);
        Ok(())
    }
}

fn size(address: &Option<SimpleString>) -> usize {
    address.as_ref().map_or(0, |address| address.as_bytes().len())
}
