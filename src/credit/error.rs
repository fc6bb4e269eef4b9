use thiserror::Error;

use super::Cause;
use crate::SimpleString;

/// Why a send was given no credit. Nothing was debited, and the message must not be sent.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum AcquireError {
    /// There is too little credit now, or other senders are waiting for it. More has been asked
    /// for: try again after [`Event::Unblocked`](super::Event::Unblocked).
    #[error(
        "no credit for address {0:?} yet; if this lasts, check the broker's disk usage \
         (max-disk-usage), then its global-max-size and the address's limits"
    )]
    WouldBlock(SimpleString),
    /// The broker refused credit while this send was waiting. The next send asks again.
    #[error(
        "the broker refused credit for address {0:?}; check its disk usage (max-disk-usage), its \
         global-max-size, the address's limits, and whether an operator has blocked the address"
    )]
    Full(SimpleString),
    /// The deadline passed while the broker was withholding credit.
    #[error(
        "timed out waiting for credit for address {0:?}; check the broker's disk usage \
         (max-disk-usage), then its global-max-size, the address's limits and its consumers"
    )]
    TimedOut(SimpleString),
    /// The session is closed.
    #[error("no credit for address {0:?}: the session is closed; check why, and open another")]
    Closed(SimpleString),
    /// The session was recreated while this send was waiting. Credit has been asked for anew.
    #[error(
        "the session was recreated while waiting for credit for address {0:?}; check whether \
         earlier sends arrived, then send again"
    )]
    Reset(SimpleString),
}

impl AcquireError {
    /// The address that the send was for.
    pub fn address(&self) -> &SimpleString {
        let (Self::WouldBlock(address)
        | Self::Full(address)
        | Self::TimedOut(address)
        | Self::Closed(address)
        | Self::Reset(address)) = self;
        address
    }
}

/// A window size that can't work.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("a producer window of {0} bytes can't work: use 2 to 2147483647, or -1 for no window")]
pub struct InvalidWindow(pub i64);

/// A peer asked for, granted or refused a negative amount. The packet changed nothing.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("the peer sent a negative amount of producer credit ({0})")]
pub struct NegativeCredits(pub i32);

impl NegativeCredits {
    #[inline]
    pub(super) fn check(credits: i32) -> Result<i64, Self> {
        if credits < 0 {
            return Err(Self(credits));
        }
        Ok(credits.into())
    }
}

/// A credit request that will get no answer. The broker should close the connection.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum RequestError {
    /// The amount was negative.
    #[error(transparent)]
    Negative(#[from] NegativeCredits),
    /// [`max_replies`](super::GranterSettings::max_replies) are queued already, which leaves no
    /// room even for a refusal.
    #[error("too many credit replies are queued; drain Granter::poll_reply after each read")]
    Backlog,
}

/// A change to an address that the granter could not record. It changed nothing.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum UsageError {
    /// The address is new, and the table can't take it.
    #[error("can't track another address: {0}")]
    Untracked(Cause),
    /// More was removed than had been added, or a total passed `u64::MAX`.
    #[error("the reported usage doesn't add up: a total would leave the range of a u64")]
    OutOfRange,
}
