//! Pings, and the time to live (TTL) that they announce.

use std::time::{Duration, Instant};

use thiserror::Error;

use crate::{Storage, packet::Ping};

/// How long a connection may stay silent unless the client says otherwise: one minute.
pub const DEFAULT_TTL: Duration = Duration::from_mins(1);

/// The TTL of a connection that never expires, on the wire.
const FOR_EVER: i64 = -1;

/// The peer has been silent for a whole TTL. Close the connection.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("the peer has sent nothing for {ttl:?}")]
#[non_exhaustive]
pub struct TtlExpired {
    /// The TTL in force.
    pub ttl: Duration,
}

#[derive(Clone, Copy, Debug)]
struct Silence {
    since: Instant,
    ttl: Option<Duration>,
}

impl Silence {
    fn deadline(&self) -> Option<Instant> {
        self.since.checked_add(self.ttl?)
    }

    fn check(&self, now: Instant) -> Result<(), TtlExpired> {
        match self.ttl {
            Some(ttl) if now.saturating_duration_since(self.since) >= ttl => {
                Err(TtlExpired { ttl })
            }
            _ => Ok(()),
        }
    }
}

/// A client's side of keeping a connection alive: when to ping, and when to give up on the broker.
///
/// ```
/// use artemis_core_codec::channel::{ClientKeepalive, DEFAULT_TTL};
/// use std::time::Instant;
///
/// let start = Instant::now();
/// let mut keepalive = ClientKeepalive::new(Some(DEFAULT_TTL), start);
/// let ping = keepalive.handle_timeout(start)?.expect("the first ping is due at once");
/// assert_eq!(ping.ttl_millis, 60_000);
/// assert_eq!(keepalive.poll_timeout(), Some(start + DEFAULT_TTL / 2));
///
/// assert!(keepalive.handle_timeout(start + DEFAULT_TTL).is_err()); // no echo came
/// # Ok::<(), artemis_core_codec::channel::TtlExpired>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ClientKeepalive {
    silence: Silence,
    next_ping: Option<Instant>,
}

impl ClientKeepalive {
    /// For a connection made at `now`. With a `ttl` of `None` neither end ever gives up.
    ///
    /// It pings at once and then twice a TTL, but at least every 30 seconds, in case the broker
    /// overrides a long TTL. A TTL under 2 ms counts as 2 ms.
    pub fn new(ttl: Option<Duration>, now: Instant) -> Self {
        let ttl = ttl.map(|ttl| ttl.max(Duration::from_millis(2)));
        Self { silence: Silence { since: now, ttl }, next_ping: Some(now) }
    }

    /// Bytes arrived. Any will do, so that a long frame on a slow link counts as life.
    #[inline]
    pub fn handle_activity(&mut self, now: Instant) {
        self.silence.since = now;
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next. Activity only ever postpones it,
    /// so a timer that is already set need not be moved.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.next_ping.into_iter().chain(self.silence.deadline()).min()
    }

    /// The ping to send on [`ChannelId::PING`](crate::ChannelId::PING), if one is due at `now`.
    ///
    /// # Errors
    /// If the broker has been silent for the whole TTL.
    pub fn handle_timeout(&mut self, now: Instant) -> Result<Option<Ping>, TtlExpired> {
        self.silence.check(now)?;
        if self.next_ping.is_none_or(|due| now < due) {
            return Ok(None);
        }
        let ttl = self.silence.ttl;
        self.next_ping = now.checked_add(ttl.unwrap_or(DEFAULT_TTL).min(DEFAULT_TTL) / 2);
        // Artemis adds the TTL to the time of day, so one near the top of an i64 would wrap.
        let millis = ttl.and_then(|ttl| u32::try_from(ttl.as_millis()).ok());
        Ok(Some(Ping::new(millis.map_or(FOR_EVER, i64::from))))
    }
}

/// A broker's side of keeping a connection alive. It echoes pings and never starts one.
#[derive(Clone, Copy, Debug)]
pub struct BrokerKeepalive {
    silence: Silence,
    overridden: bool,
}

impl BrokerKeepalive {
    /// For a connection accepted at `now`. The TTL is [`DEFAULT_TTL`] until a ping names another.
    pub fn new(now: Instant) -> Self {
        Self { silence: Silence { since: now, ttl: Some(DEFAULT_TTL) }, overridden: false }
    }

    /// Keeps to `ttl`, whatever the client's pings say.
    #[doc(alias = "connectionTTLOverride")]
    #[must_use]
    pub fn with_ttl_override(self, ttl: Duration) -> Self {
        Self { silence: Silence { ttl: Some(ttl), ..self.silence }, overridden: true }
    }

    /// Bytes arrived. Any will do, so that a long frame on a slow link counts as life.
    #[inline]
    pub fn handle_activity(&mut self, now: Instant) {
        self.silence.since = now;
    }

    /// Adopts the TTL of a ping, and returns the echo to send on the same channel. As in Artemis,
    /// -1 means for ever, and any other TTL below 1 has run out at once.
    pub fn handle_ping<B: Storage>(&mut self, ping: &Ping<B>) -> Ping {
        if !self.overridden {
            let millis = u64::try_from(ping.ttl_millis).unwrap_or(0);
            self.silence.ttl = (ping.ttl_millis != FOR_EVER).then(|| Duration::from_millis(millis));
        }
        Ping::new(ping.ttl_millis)
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next. A ping can bring it forward.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.silence.deadline()
    }

    /// Checks the TTL at `now`.
    ///
    /// # Errors
    /// If the client has been silent for all of it.
    pub fn handle_timeout(&self, now: Instant) -> Result<(), TtlExpired> {
        self.silence.check(now)
    }
}
