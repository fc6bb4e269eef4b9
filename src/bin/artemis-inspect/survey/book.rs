//! What a command keeps for each session, and what it is given to do so.

use artemis_core_codec::{DecodeError, Frame, JavaString, PacketType, Problem, Version};
use serde_json::Value;

use super::{Announced, Call, Evidence, Exception, Finding, Mark, Room, calls::Calls};
use crate::{arguments::SurveyOptions, read::Place};

/// One session's rows. The survey itself follows the session's life, its calls and their replies.
pub trait Book: Default {
    type Row: Row;

    /// The session was created.
    fn open(&mut self, opening: &Opening<'_>, entry: &mut Entry<'_>) -> Result<(), Failure>;

    /// Returns whether the frame was one for this book, which has then noted any call in it.
    fn enter(
        &mut self,
        frame: Frame<&[u8]>,
        version: Option<Version>,
        entry: &mut Entry<'_>,
    ) -> Result<bool, Failure>;

    /// A call that was made for `row` has its reply.
    fn answer(
        &mut self,
        row: u64,
        reply: Result<Frame<&[u8]>, Exception>,
        entry: &mut Entry<'_>,
    ) -> Result<(), Failure>;

    /// The rows to show, brought up to date with the gaps that the connection has had.
    fn rows(&mut self, losses: [u64; 2]) -> impl Iterator<Item = &mut Self::Row>;

    /// Whether [`take_finished`](Self::take_finished) has anything to give.
    fn has_finished(&self) -> bool {
        false
    }

    /// Gives up the rows that are over, though the session isn't.
    fn take_finished(&mut self, _room: &mut Room<'_>) -> Vec<Self::Row> {
        Vec::new()
    }

    /// The line under the tables.
    fn legend(has_times: bool) -> &'static str;
}

pub trait Row {
    /// The titles of its [`cells`](Self::cells), between tabs.
    fn heading(has_times: bool) -> &'static str;

    /// Tells it from the session's other rows.
    fn name(&self) -> String;

    fn judge(&self, evidence: &Evidence<'_>) -> Finding;

    fn cells(&self, evidence: &Evidence<'_>, finding: &Finding) -> Vec<String>;

    /// An object with its own keys.
    fn json(&self, evidence: &Evidence<'_>, finding: &Finding) -> Value;

    /// Those in reply to its own calls.
    fn exceptions(&self) -> &[Exception];

    fn announced(&mut self) -> &mut Announced;
}

/// How a session was created.
pub struct Opening<'a> {
    pub default_address: Option<JavaString<&'a [u8]>>,
    pub pre_acknowledge: bool,
}

/// All that booking one packet can touch, besides the book.
pub struct Entry<'a> {
    pub options: &'a SurveyOptions,
    pub place: Place<'a>,
    pub room: Room<'a>,
    pub(super) calls: &'a mut Calls,
}

impl Entry<'_> {
    /// The packet is one that the broker must answer.
    #[inline]
    pub fn call(&mut self, frame: Frame<&[u8]>, row: Option<u64>) {
        let call = Call { kind: frame.packet_type(), row, sent: Mark::from(self.place) };
        self.calls.push(call, &mut self.room);
    }
}

/// Why a packet that is not malformed was left out of the sums.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Omission {
    #[error("sends are not counted: the handshake is not in the input; give --protocol-version")]
    SendVersion,
    #[error(
        "deliveries are not counted: the handshake is not in the input; give --protocol-version"
    )]
    DeliveryVersion,
    #[error("sends are not counted where the packet that names their address is not in the input")]
    Address,
    #[error("new sessions and rows are not counted: too many are open; choose with --address")]
    Room,
}

pub enum Failure {
    Malformed(DecodeError),
    Omitted(Omission),
}

impl From<DecodeError> for Failure {
    /// Only packets with a message are decoded without a version.
    fn from(error: DecodeError) -> Self {
        match (error.problem, error.packet_type) {
            (
                Problem::VersionUnknown,
                PacketType::SESS_RECEIVE_MSG | PacketType::SESS_RECEIVE_LARGE_MSG,
            ) => Self::Omitted(Omission::DeliveryVersion),
            (Problem::VersionUnknown, _) => Self::Omitted(Omission::SendVersion),
            _ => Self::Malformed(error),
        }
    }
}
