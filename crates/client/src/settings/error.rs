use std::convert::Infallible;

use thiserror::Error;

/// Why a URL can't be used. It quotes no value from the URL, since any could be a stray password.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum SettingsError {
    /// It doesn't have a URL's form. The text says what is wrong.
    #[error("bad broker URL: {0}")]
    Malformed(&'static str),
    /// Artemis's client has no parameter of this name.
    #[error("the broker URL has an unknown parameter, `{}`", .0.escape_debug())]
    Unknown(String),
    /// This client can't do what a parameter asks.
    #[error("the broker URL's `{name}` can't be honoured: {reason}")]
    Unsupported {
        /// The parameter.
        name: &'static str,
        /// Why not, or what to do instead.
        reason: &'static str,
    },
    /// A parameter's value is of the wrong kind, or out of range.
    #[error("the broker URL's `{name}` must be {expected}")]
    Value {
        /// The parameter.
        name: &'static str,
        /// What it takes.
        expected: &'static str,
    },
    /// A parameter that holds for the whole connection has two values.
    #[error("the broker URL's `{0}` must have one value, for all its brokers")]
    Conflict(&'static str),
}

/// Lets a function take either a URL or finished settings.
impl From<Infallible> for SettingsError {
    fn from(never: Infallible) -> Self {
        match never {}
    }
}
