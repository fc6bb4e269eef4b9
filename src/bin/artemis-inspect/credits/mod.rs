//! The `credits` command: follows each session's credit packets and sends.

mod account;
mod ledger;
mod report;
mod spans;
mod verdict;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    io::{self, Write},
};

use artemis_core_codec::{ChannelId, Frame, Version};

use self::{
    ledger::{Entry, Failure, Ledger, MAX_WEIGHT, Session},
    report::Report,
    verdict::Evidence,
};
use crate::{
    arguments::CreditsOptions,
    read::{Connection, Observer, Place, Time},
    show,
    terminal::Terminal,
};

pub struct Credits<'a, W: Write> {
    options: &'a CreditsOptions,
    report: Report<W>,
    terminal: Terminal,
    ledgers: BTreeMap<u64, Ledger>,
    /// Sessions that can be printed early, to make room.
    closed: BTreeSet<(u64, ChannelId)>,
    weight: usize,
    is_clean: bool,
}

impl<'a, W: Write> Credits<'a, W> {
    pub fn new(options: &'a CreditsOptions, out: W, terminal: Terminal) -> Self {
        Self {
            options,
            report: Report::new(out, options.common.json),
            terminal,
            ledgers: BTreeMap::new(),
            closed: BTreeSet::new(),
            weight: 0,
            is_clean: true,
        }
    }

    /// Returns whether everything could be read.
    pub fn finish(self) -> io::Result<bool> {
        self.report.finish().map(|()| self.is_clean)
    }

    fn print(
        &mut self,
        ledger: &Ledger,
        channel: ChannelId,
        session: Session,
        now: Option<Time>,
    ) -> io::Result<()> {
        self.weight -= session.weight;
        let connection = &ledger.connection;
        let evidence = Evidence {
            connection,
            is_complete: (session.is_created || connection.from_start && !ledger.has_reattached)
                && connection.losses == [0; 2]
                && ledger.omissions.is_empty()
                && !ledger.has_bad_frames,
            has_bad_frames: ledger.has_bad_frames,
            end: connection.close_time.or(now),
            stall: self.options.stall,
        };
        (session.accounts.into_iter()).try_for_each(|(address, account)| {
            self.report.row(channel, &address, *account, &evidence)
        })
    }

    #[cold]
    fn print_closed(&mut self, now: Option<Time>) -> io::Result<()> {
        while let Some((number, channel)) = self.closed.pop_first() {
            let Some(mut ledger) = self.ledgers.remove(&number) else { continue };
            if let Some(session) = ledger.sessions.remove(&channel) {
                self.print(&ledger, channel, *session, now)?;
            }
            self.ledgers.insert(number, ledger);
        }
        Ok(())
    }
}

impl<W: Write> Observer for Credits<'_, W> {
    #[inline]
    fn frame(
        &mut self,
        place: Place<'_>,
        frame: Frame<&[u8]>,
        version: Option<Version>,
    ) -> io::Result<()> {
        if self.weight > MAX_WEIGHT / 8 * 7 {
            self.print_closed(place.time)?;
        }
        let ledger = self
            .ledgers
            .entry(place.connection.number)
            .or_insert_with(|| Ledger::new(place.connection));
        let (options, weight, closed) = (self.options, &mut self.weight, &mut self.closed);
        match (Entry { options, place, ledger, weight, closed }).book(frame, version) {
            Ok(()) => Ok(()),
            Err(Failure::Omitted(why)) if ledger.omissions.contains(&why) => Ok(()),
            Err(Failure::Omitted(why)) => {
                ledger.omissions.push(why);
                self.trouble(Some(place), &why)
            }
            Err(Failure::Malformed(error)) => {
                ledger.has_bad_frames = true;
                let what = format!("{}: {}", error.packet_type, show::decode_error(&error));
                self.trouble(Some(place), &what)
            }
        }
    }

    fn trouble(&mut self, place: Option<Place<'_>>, what: &dyn Display) -> io::Result<()> {
        self.is_clean = false;
        match place {
            Some(Place { connection, side, offset, .. }) => self.terminal.complain(&format_args!(
                "connection {}, {} offset {offset}: {what}",
                connection.number,
                side.name()
            )),
            None => self.terminal.complain(what),
        }
        Ok(())
    }

    fn end(&mut self, connection: &Connection, now: Option<Time>) -> io::Result<()> {
        let Some(mut ledger) = self.ledgers.remove(&connection.number) else { return Ok(()) };
        ledger.connection = connection.clone();
        for (channel, session) in std::mem::take(&mut ledger.sessions) {
            self.closed.remove(&(connection.number, channel));
            self.print(&ledger, channel, *session, now)?;
        }
        self.report.end_table()
    }

    fn pause(&mut self) -> io::Result<()> {
        Ok(())
    }
}
