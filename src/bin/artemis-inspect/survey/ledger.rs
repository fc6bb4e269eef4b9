//! One connection's sessions.

use std::{
    collections::{BTreeMap, btree_map},
    io,
    ops::RangeInclusive,
};

use artemis_core_codec::{ChannelId, Frame, Packet, PacketType, Version};

use super::{
    Book, Call, Evidence, Exception, Failure, Omission, Opening, Room, Row,
    evidence::Blemishes,
    report::Report,
    session::{Facts, Session},
};
use crate::{
    arguments::SurveyOptions,
    read::{Connection, Place, Side, Time},
};

/// These serve the connection as a whole, or other brokers.
const FIXED_CHANNELS: RangeInclusive<i64> = 0..=4;

/// What a packet did besides changing the sums.
pub enum Event {
    None,
    /// Its session has rows that can be printed early.
    Finished,
    /// The broker refused the connection or a session.
    TurnedAway(Box<Exception>),
}

pub struct Ledger<B> {
    /// As of the last [`Event::Finished`], for printing early.
    connection: Connection,
    sessions: BTreeMap<ChannelId, Box<Session<B>>>,
    blemishes: Blemishes,
    /// The latest step towards a session, while it awaits its reply.
    greeting: Option<Call>,
    /// Whether a call that no row shows has been reported as unanswered.
    has_remarked: bool,
}

impl<B: Book> Ledger<B> {
    pub fn new(connection: &Connection) -> Box<Self> {
        Box::new(Self {
            connection: connection.clone(),
            sessions: BTreeMap::new(),
            blemishes: Blemishes::default(),
            greeting: None,
            has_remarked: false,
        })
    }

    pub fn channels(&self) -> impl Iterator<Item = ChannelId> {
        self.sessions.keys().copied()
    }

    pub fn weight(&self) -> usize {
        self.sessions.values().map(|session| session.weight).sum()
    }

    /// Returns whether it is the first of its kind.
    pub fn note_omission(&mut self, why: Omission) -> bool {
        let is_new = !self.blemishes.omissions.contains(&why);
        self.blemishes.omissions.extend(is_new.then_some(why));
        is_new
    }

    pub fn note_bad_frame(&mut self) {
        self.blemishes.has_bad_frames = true;
    }

    #[inline]
    pub fn book(
        &mut self,
        options: &SurveyOptions,
        place: Place<'_>,
        frame: Frame<&[u8]>,
        version: Option<Version>,
        total: &mut usize,
    ) -> Result<Event, Failure> {
        if FIXED_CHANNELS.contains(&frame.channel().0) {
            return self.book_greeting(options, place, frame, total);
        }
        // The reply to a close may come after its session was printed.
        if frame.packet_type() == PacketType::NULL_RESPONSE
            && !self.sessions.contains_key(&frame.channel())
        {
            return Ok(Event::None);
        }
        let session = self.session(frame.channel(), total)?;
        session.enter(options, place, frame, version, total)?;
        let is_finished = match frame.packet_type() {
            PacketType::SESS_CLOSE => true,
            PacketType::SESS_CONSUMER_CLOSE | PacketType::DISCONNECT_CONSUMER => {
                session.book.has_finished()
            }
            _ => false,
        };
        // Two raw streams are read one after the other, so there the answers are yet to come.
        if is_finished && place.time.is_some() {
            self.connection = place.connection.clone();
            return Ok(Event::Finished);
        }
        Ok(Event::None)
    }

    #[cold]
    fn book_greeting(
        &mut self,
        options: &SurveyOptions,
        place: Place<'_>,
        frame: Frame<&[u8]>,
        total: &mut usize,
    ) -> Result<Event, Failure> {
        let kind = frame.packet_type();
        match kind {
            PacketType::PING => return Ok(Event::None),
            PacketType::DISCONNECT_CONSUMER_KILL => {
                self.blemishes.is_killed = true;
                return Ok(Event::None);
            }
            _ if place.side == Side::Broker => {
                let exception = Exception::in_reply(frame, self.greeting.take())?;
                let exception = exception.filter(|exception| !exception.is_routine());
                return Ok(exception.map_or(Event::None, |it| Event::TurnedAway(Box::new(it))));
            }
            PacketType::CREATESESSION | PacketType::CREATESESSION_V2 => {
                let (channel, default_address, pre_acknowledge) =
                    match frame.decode(Version::LATEST)? {
                        Packet::CreateSession(new) => {
                            (new.session_channel, new.default_address, new.pre_acknowledge)
                        }
                        Packet::CreateSessionV2(new) => {
                            (new.session_channel, new.default_address, new.pre_acknowledge)
                        }
                        _ => return Ok(Event::None),
                    };
                let opening = Opening { default_address, pre_acknowledge };
                self.session(channel, total)?.open(&opening, options, place, total)?;
            }
            PacketType::REATTACH_SESSION => self.blemishes.has_reattached = true,
            PacketType::CONNECT | PacketType::SUBSCRIBE_TOPOLOGY_V2 => {}
            _ => return Ok(Event::None),
        }
        self.greeting = Some(Call { kind, row: None, sent: place.into() });
        Ok(Event::None)
    }

    #[inline]
    fn session(
        &mut self,
        channel: ChannelId,
        total: &mut usize,
    ) -> Result<&mut Session<B>, Failure> {
        Ok(match self.sessions.entry(channel) {
            btree_map::Entry::Occupied(known) => known.into_mut(),
            btree_map::Entry::Vacant(new) => new.insert(Session::new(total)?),
        })
    }

    /// Prints and forgets a session that is closed, or else those of its rows that are over.
    pub fn print_finished(
        &mut self,
        channel: ChannelId,
        now: Option<Time>,
        stall: Time,
        total: &mut usize,
        report: &mut Report,
    ) -> io::Result<()> {
        let Some(session) = self.sessions.get_mut(&channel) else { return Ok(()) };
        let Session { facts, book, weight } = &mut **session;
        let evidence = Evidence::new(&self.connection, &self.blemishes, channel, facts, now, stall);
        if facts.closed.is_none() {
            let rows = book.take_finished(&mut Room { own: weight, total });
            return rows.iter().try_for_each(|row| report.row(row, &evidence));
        }
        book.rows(self.connection.losses).try_for_each(|row| report.row(row, &evidence))?;
        *total -= *weight;
        self.sessions.remove(&channel);
        Ok(())
    }

    /// Prints every row, and what else the broker did to a client that has none.
    pub fn print(
        &mut self,
        connection: &Connection,
        now: Option<Time>,
        options: &SurveyOptions,
        report: &mut Report,
    ) -> io::Result<()> {
        let unshown =
            self.each_row(connection, now, options, |row, evidence| report.row(row, evidence))?;
        for session in self.sessions.values_mut().filter(|_| !options.common.filters_addresses()) {
            if session.book.rows(connection.losses).next().is_none() {
                let exceptions = session.facts.exceptions.as_slice().iter();
                (exceptions.filter(|exception| !exception.is_routine()))
                    .for_each(|exception| report.remark(connection.number, exception));
            }
        }
        if let Some((_, what)) = unshown.filter(|(is_certain, _)| *is_certain || report.is_empty())
        {
            report.remark(connection.number, &what);
        }
        Ok(())
    }

    /// Reports what has changed for the worse, or has recovered.
    pub fn announce(
        &mut self,
        connection: &Connection,
        now: Time,
        options: &SurveyOptions,
        report: &mut Report,
    ) -> io::Result<()> {
        let unshown = self.each_row(connection, Some(now), options, |row, evidence| {
            let finding = row.judge(evidence);
            let is_news = row.announced().update(&finding);
            if is_news { report.announce(row, evidence, &finding, now) } else { Ok(()) }
        })?;
        let unshown = unshown.filter(|(is_certain, _)| *is_certain);
        if let Some((_, what)) = unshown.as_ref().filter(|_| !self.has_remarked) {
            report.remark(connection.number, what);
        }
        self.has_remarked = unshown.is_some();
        Ok(())
    }

    /// Returns an unanswered call that no row shows: whether that is certain, and the words for it.
    fn each_row(
        &mut self,
        connection: &Connection,
        now: Option<Time>,
        options: &SurveyOptions,
        mut visit: impl FnMut(&mut B::Row, &Evidence<'_>) -> io::Result<()>,
    ) -> io::Result<Option<(bool, String)>> {
        let evidence = |channel, facts| {
            Evidence::new(connection, &self.blemishes, channel, facts, now, options.stall)
        };
        let no_session = Facts::default();
        let greeting = self.greeting.filter(|_| connection.losses[Side::Broker as usize] == 0);
        let mut unshown = greeting.and_then(|call| evidence(ChannelId(1), &no_session).hang(call));
        for (&channel, session) in &mut self.sessions {
            session.facts.calls.note_losses(connection.losses);
            let evidence = evidence(channel, &session.facts);
            let mut rows = session.book.rows(connection.losses).peekable();
            if rows.peek().is_none() && !options.common.filters_addresses() {
                unshown = unshown.max(evidence.oldest_call().and_then(|call| evidence.hang(call)));
            }
            rows.try_for_each(|row| visit(row, &evidence))?;
        }
        Ok(unshown)
    }
}
