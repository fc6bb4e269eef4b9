//! Follows one session's life and calls, and hands the rest to its book.

use artemis_core_codec::{Encode, Frame, PacketType, Version};

use super::{Book, Entry, Exception, Exceptions, Failure, Opening, Room, calls::Calls};
use crate::{
    arguments::SurveyOptions,
    read::{Place, Time},
};

/// What a session takes besides its rows.
const SESSION_WEIGHT: usize = 512;

/// What is known of a session, whatever the command.
#[derive(Default)]
pub struct Facts {
    /// Whether its opening was seen, so that its balances started at nothing.
    pub is_created: bool,
    /// Whether it is started, and since when; `None` until that shows.
    pub started: Option<(bool, Option<Time>)>,
    /// Whether the client has closed it, and when.
    pub closed: Option<Option<Time>>,
    pub calls: Calls,
    /// Those that belong to no one row.
    pub exceptions: Exceptions,
}

#[derive(Default)]
pub struct Session<B> {
    pub facts: Facts,
    pub book: B,
    pub weight: usize,
}

impl<B: Book> Session<B> {
    pub fn new(total: &mut usize) -> Result<Box<Self>, Failure> {
        let mut weight = 0;
        Room { own: &mut weight, total }.reserve(SESSION_WEIGHT)?;
        Ok(Box::new(Self { weight, ..Self::default() }))
    }

    pub fn open(
        &mut self,
        opening: &Opening<'_>,
        options: &SurveyOptions,
        place: Place<'_>,
        total: &mut usize,
    ) -> Result<(), Failure> {
        let facts = &mut self.facts;
        (facts.is_created, facts.started, facts.closed) = (true, Some((false, place.time)), None);
        let room = Room { own: &mut self.weight, total };
        self.book.open(opening, &mut Entry { options, place, room, calls: &mut facts.calls })
    }

    #[inline]
    pub fn enter(
        &mut self,
        options: &SurveyOptions,
        place: Place<'_>,
        frame: Frame<&[u8]>,
        version: Option<Version>,
        total: &mut usize,
    ) -> Result<(), Failure> {
        let Facts { started, closed, calls, exceptions, .. } = &mut self.facts;
        calls.note_losses(place.connection.losses);
        let mut entry =
            Entry { options, place, room: Room { own: &mut self.weight, total }, calls };
        if self.book.enter(frame, version, &mut entry)? {
            return Ok(());
        }

        let Some(role) = frame.packet_type().role() else { return Ok(()) };
        if role.is_response {
            let call = entry.calls.answer(place.time);
            return match (call.and_then(|call| call.row), Exception::in_reply(frame, call)?) {
                (Some(row), error) => {
                    self.book.answer(row, error.map_or(Ok(frame), Err), &mut entry)
                }
                (None, Some(exception)) => exceptions.add(exception, &mut entry.room),
                (None, None) => Ok(()),
            };
        }
        if role.reply.is_some() && wants_reply(frame, version)? {
            entry.call(frame, None);
        }
        match frame.packet_type() {
            kind @ (PacketType::SESS_START | PacketType::SESS_STOP) => {
                let is_started = kind == PacketType::SESS_START;
                if started.is_none_or(|(was_started, _)| was_started != is_started) {
                    *started = Some((is_started, place.time));
                }
            }
            PacketType::SESS_CLOSE => _ = closed.get_or_insert(place.time),
            _ => {}
        }
        Ok(())
    }
}

fn wants_reply(frame: Frame<&[u8]>, version: Option<Version>) -> Result<bool, Failure> {
    let packet = match frame.packet_type() {
        // A book that has no use for sends isn't hindered by those that can't be read.
        PacketType::SESS_SEND | PacketType::SESS_SEND_CONTINUATION => frame.decode(version).ok(),
        // In the others, versions differ only in last fields that are read if they are there.
        _ => Some(frame.decode(version.unwrap_or(Version::LATEST))?),
    };
    Ok(packet.is_some_and(|packet| packet.expected_reply().is_some()))
}
