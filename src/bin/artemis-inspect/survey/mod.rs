//! What `credits` and `consumers` share: following sessions and their calls, and printing verdicts.

mod advice;
mod book;
mod calls;
mod evidence;
mod exceptions;
mod ledger;
mod report;
mod room;
mod session;
mod verdict;

use std::{collections::BTreeSet, fmt::Display, io};

use artemis_core_codec::{ChannelId, Frame, Version};
use foldhash::fast::RandomState;
use hashbrown::HashMap;

pub use self::{
    advice::Advice,
    book::{Book, Entry, Failure, Omission, Opening, Row},
    calls::{Call, Mark},
    evidence::{Evidence, Wait},
    exceptions::{Exception, Exceptions},
    room::Room,
    verdict::{Announced, Finding, Verdict},
};
use self::{
    ledger::{Event, Ledger},
    report::{Form, Report},
};
use crate::{
    arguments::SurveyOptions,
    read::{Connection, Observer, Place, Time},
    show,
    status::Status,
    terminal::Terminal,
};

/// More would bury the verdicts.
const MAX_TROUBLES_SHOWN: u64 = 10;

pub struct Survey<'a, B> {
    options: &'a SurveyOptions,
    report: Report,
    ledgers: HashMap<u64, Box<Ledger<B>>, RandomState>,
    /// Sessions with rows that can be printed early, to make room.
    finished: BTreeSet<(u64, ChannelId)>,
    weight: usize,
    is_clean: bool,
    troubles_in_streams: u64,
}

impl<'a, B: Book> Survey<'a, B> {
    pub fn new(options: &'a SurveyOptions, terminal: Terminal) -> Self {
        Self::in_form(
            options,
            terminal,
            if options.common.json { Form::Json } else { Form::Tables },
        )
    }

    /// One that runs beside another survey, and only remarks on faults.
    pub fn aside(options: &'a SurveyOptions, terminal: Terminal) -> Self {
        Self::in_form(options, terminal, Form::Remarks)
    }

    fn in_form(options: &'a SurveyOptions, terminal: Terminal, form: Form) -> Self {
        Self {
            options,
            report: Report::new(terminal, form),
            ledgers: HashMap::default(),
            finished: BTreeSet::new(),
            weight: 0,
            is_clean: true,
            troubles_in_streams: 0,
        }
    }

    pub fn finish(self) -> io::Result<Status> {
        if let Some(more @ 1..) = self.troubles_in_streams.checked_sub(MAX_TROUBLES_SHOWN) {
            let more = show::count(more, "more place");
            self.report.complain(&format_args!("{more} could not be read; `decode` lists all"));
        }
        let status = Status::of(self.is_clean, !self.report.is_empty());
        self.report.finish::<B>().map(|()| status)
    }

    /// The bytes that its sessions and rows take.
    pub fn weight(&self) -> usize {
        self.weight
    }

    #[cold]
    fn print_finished(&mut self, now: Option<Time>) -> io::Result<()> {
        while let Some((number, channel)) = self.finished.pop_first() {
            if let Some(ledger) = self.ledgers.get_mut(&number) {
                let (stall, weight) = (self.options.stall, &mut self.weight);
                ledger.print_finished(channel, now, stall, weight, &mut self.report)?;
            }
        }
        Ok(())
    }

    fn complain_at(&mut self, place: Place<'_>, what: &dyn Display) {
        let (number, side, offset) = (place.connection.number, place.side.name(), place.offset);
        self.report.complain(&format_args!("connection {number}, {side} offset {offset}: {what}"));
    }
}

impl<B: Book> Observer for Survey<'_, B> {
    #[inline]
    fn frame(
        &mut self,
        place: Place<'_>,
        frame: Frame<&[u8]>,
        version: Option<Version>,
    ) -> io::Result<()> {
        if room::is_scarce(self.weight) {
            self.print_finished(place.time)?;
        }
        let number = place.connection.number;
        let ledger = self.ledgers.entry(number).or_insert_with(|| Ledger::new(place.connection));
        match ledger.book(self.options, place, frame, version, &mut self.weight) {
            Ok(Event::None) => {}
            Ok(Event::Finished) => _ = self.finished.insert((number, frame.channel())),
            Ok(Event::TurnedAway(exception)) => self.report.remark(number, &exception),
            Err(Failure::Omitted(why)) => {
                self.is_clean = false;
                if ledger.note_omission(why) {
                    self.complain_at(place, &why);
                }
            }
            Err(Failure::Malformed(error)) => {
                ledger.note_bad_frame();
                let what = format!("{}: {}", error.packet_type, show::decode_error(&error));
                self.trouble(Some(place), &what)?;
            }
        }
        Ok(())
    }

    fn trouble(&mut self, place: Option<Place<'_>>, what: &dyn Display) -> io::Result<()> {
        self.is_clean = false;
        match place {
            None => self.report.complain(what),
            // One line has named the snapshot length already.
            Some(place) if place.connection.is_snapped[place.side as usize] => {}
            Some(place) => {
                self.troubles_in_streams += 1;
                if self.troubles_in_streams <= MAX_TROUBLES_SHOWN {
                    self.complain_at(place, what);
                }
            }
        }
        Ok(())
    }

    fn end(&mut self, connection: &Connection, now: Option<Time>) -> io::Result<()> {
        let Some(mut ledger) = self.ledgers.remove(&connection.number) else { return Ok(()) };
        for channel in ledger.channels() {
            self.finished.remove(&(connection.number, channel));
        }
        self.weight -= ledger.weight();
        ledger.print(connection, now, self.options, &mut self.report)?;
        self.report.end_table()
    }

    fn pause(&mut self) -> io::Result<()> {
        self.report.flush()
    }

    fn tick(&mut self, connection: &Connection, now: Time) -> io::Result<()> {
        let Some(ledger) = self.ledgers.get_mut(&connection.number) else { return Ok(()) };
        ledger.announce(connection, now, self.options, &mut self.report)
    }
}
