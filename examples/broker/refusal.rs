//! Why a request failed, as its sender will hear it.

use std::{fmt::Display, io};

use artemis_core_codec::{
    ContentError, EncodeError, large::LargeMessageError, types::ExceptionCode,
};
use thiserror::Error;

#[derive(Clone, Debug, Error)]
#[error("{reason}")]
pub struct Refusal {
    pub code: ExceptionCode,
    reason: String,
}

impl Refusal {
    pub fn new(code: ExceptionCode, reason: impl Display) -> Self {
        Self { code, reason: reason.to_string() }
    }

    pub fn illegal(reason: impl Display) -> Self {
        Self::new(ExceptionCode::ILLEGAL_STATE, reason)
    }

    pub fn unsupported(what: impl Display) -> Self {
        Self::new(ExceptionCode::UNSUPPORTED_PACKET, format!("this broker does not support {what}"))
    }

    /// Refuses the first of these features that is asked for.
    pub fn if_any(features: &[(bool, &str)]) -> Result<(), Self> {
        let asked = features.iter().find(|(asked, _)| *asked);
        asked.map_or(Ok(()), |(_, what)| Err(Self::unsupported(what)))
    }
}

macro_rules! refuse_with {
    ($($error:ty => $code:ident),*) => {$(
        impl From<$error> for Refusal {
            fn from(error: $error) -> Self {
                Self::new(ExceptionCode::$code, error)
            }
        }
    )*};
}

refuse_with!(
    io::Error => IO_ERROR,
    EncodeError => INTERNAL_ERROR,
    ContentError => ILLEGAL_STATE,
    LargeMessageError => LARGE_MESSAGE_ERROR_BODY
);
