//! Message selectors, in the dialect of Artemis's core filters.
//!
//! That is JMS's, with `AMQPriority`, `AMQTimestamp`, `AMQExpiration`, `AMQDurable`, `AMQUserID`,
//! `AMQGroupID`, `AMQAddress` and `AMQSize` for the headers. A JMS client translates its own names.
//!
//! ```
//! use artemis_core_broker::selector::Selector;
//! use artemis_core_codec::message::MessageBuilder;
//!
//! let selector: Selector = "region IN ('eu', 'uk') AND AMQPriority > 3".parse()?;
//! let mut builder = MessageBuilder::new();
//! let message = builder.property("region", "eu").text("two coffees");
//! assert!(selector.matches(&message.into()));
//! # Ok::<(), artemis_core_broker::selector::SelectorError>(())
//! ```

mod evaluate;
mod like;
mod parse;
mod tokens;

use std::str::FromStr;

use thiserror::Error;

use self::evaluate::{Expression, Value};
use crate::cursor::Contents;

/// A test of a message's headers and properties. Its text may have 64 KiB, and nest 64 deep.
#[derive(Clone, Debug)]
pub struct Selector(Expression);

/// The text is not a selector, or is past a limit.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("invalid selector: {problem} at byte {offset}")]
#[non_exhaustive]
pub struct SelectorError {
    /// Where in the text.
    pub offset: usize,
    /// What is wrong there.
    pub problem: &'static str,
}

impl Selector {
    /// The longest selector, in bytes of UTF-8.
    const MAX_LENGTH: usize = 64 << 10;
    /// How deep a selector may nest. A run of `AND`s or of `OR`s is one level.
    const MAX_DEPTH: usize = 64;

    /// Whether the selector is true of a message. As in Artemis, one that can't be evaluated is not.
    pub fn matches(&self, message: &Contents<'_>) -> bool {
        matches!(self.0.evaluate(message), Some(Value::Bool(true)))
    }
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        if text.len() > Self::MAX_LENGTH {
            return Err(SelectorError { offset: Self::MAX_LENGTH, problem: "longer than 64 KiB" });
        }
        parse::selector(text).map(Self)
    }
}
