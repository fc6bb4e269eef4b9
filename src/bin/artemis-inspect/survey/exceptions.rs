//! The errors that a broker answered with, in its own words.

use std::fmt;

use artemis_core_codec::{DecodeError, Frame, Packet, PacketType, Version, types::ExceptionCode};
use serde::Serialize;

use super::{Advice, Call, Failure, Room};
use crate::{fields, show};

const MAX_MESSAGE_CHARACTERS: usize = 500;

/// All of one code in reply to one kind of call, with the words of the first.
#[derive(Clone, Debug, Serialize)]
pub struct Exception {
    code: i32,
    name: Option<&'static str>,
    message: Option<String>,
    /// `None` if the call is not in the input.
    reply_to: Option<&'static str>,
    count: u64,
    /// Whether it turned messages away.
    #[serde(skip)]
    pub is_refusal: bool,
}

impl Exception {
    /// The error in the reply to `call`, if it is one.
    #[inline]
    pub fn in_reply(reply: Frame<&[u8]>, call: Option<Call>) -> Result<Option<Self>, DecodeError> {
        match reply.packet_type() {
            PacketType::EXCEPTION | PacketType::SESS_XA_RESP => Self::decode(reply, call),
            _ => Ok(None),
        }
    }

    fn decode(reply: Frame<&[u8]>, call: Option<Call>) -> Result<Option<Self>, DecodeError> {
        // Versions differ only in a last field, which is read if it is there.
        let (code, name, message, has_id) = match reply.decode(Version::LATEST)? {
            Packet::Exception(error) => {
                (error.code.0, error.code.name(), error.message, error.correlation_id.is_some())
            }
            Packet::XaResponse(reply) if reply.error => {
                (reply.response_code, Some("XA_ERROR"), reply.message, false)
            }
            _ => return Ok(None),
        };
        let words = |text| show::shortened(&fields::error_text(text), MAX_MESSAGE_CHARACTERS);
        // Only sends and commits have an id for the reply to repeat.
        let is_refusal = has_id
            || code == ExceptionCode::ADDRESS_FULL.0
            || call.is_some_and(|call| call.is_send_or_commit());
        let (message, reply_to) = (message.map(words), call.and_then(|call| call.kind.name()));
        Ok(Some(Self { code, name, message, reply_to, count: 1, is_refusal }))
    }

    pub fn answers(&self, kind: PacketType) -> bool {
        self.reply_to == kind.name()
    }

    /// Other errors explain themselves.
    pub fn advice(&self) -> Option<Advice> {
        match ExceptionCode(self.code) {
            ExceptionCode::SECURITY_EXCEPTION => Some(Advice::Forbidden),
            // A full disk gives the second.
            ExceptionCode::ADDRESS_FULL | ExceptionCode::IO_ERROR => Some(Advice::NoRoom),
            _ => None,
        }
    }

    fn weight(&self) -> usize {
        size_of::<Self>() + self.message.as_ref().map_or(0, String::capacity)
    }

    /// Clients provoke these on purpose, and carry on.
    pub fn is_routine(&self) -> bool {
        [
            ExceptionCode::QUEUE_EXISTS,
            ExceptionCode::ADDRESS_EXISTS,
            ExceptionCode::INCOMPATIBLE_CLIENT_SERVER_VERSIONS,
        ]
        .contains(&ExceptionCode(self.code))
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (call, name) = (self.reply_to.unwrap_or("a request"), self.name.unwrap_or("error"));
        write!(f, "the broker answered {call} with {name} ({})", self.code)?;
        if self.count > 1 {
            write!(f, " {} times", self.count)?;
        }
        let words = |message: &String| write!(f, ": {}", message.trim_end_matches('.'));
        self.message.as_ref().map_or(Ok(()), words)
    }
}

#[derive(Default)]
pub struct Exceptions(Vec<Exception>);

impl Exceptions {
    /// Artemis has about fifty codes.
    const MAX_KINDS: usize = 64;

    pub fn add(&mut self, new: Exception, room: &mut Room<'_>) -> Result<(), Failure> {
        let kind = |one: &Exception| (one.code, one.reply_to, one.is_refusal);
        if let Some(known) = self.0.iter_mut().find(|known| kind(known) == kind(&new)) {
            known.count += 1;
        } else if self.0.len() < Self::MAX_KINDS {
            room.reserve(new.weight())?;
            self.0.reserve_exact(1);
            self.0.push(new);
        }
        Ok(())
    }

    pub fn weight(&self) -> usize {
        self.0.iter().map(Exception::weight).sum()
    }

    pub fn as_slice(&self) -> &[Exception] {
        &self.0
    }
}
