//! Which broker to try next, and when. It does no I/O.
//!
//! Attempts come in rounds, with a growing pause between them. A round has every broker that is
//! worth trying by then, once.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use artemis_core_codec::channel::client::Endpoint;
use tokio::time::Instant;

use super::{Cluster, Spread};
use crate::Settings;

/// Only the same node can tell a resent message from a new one, so it gets this long to fail over,
const WAIT_FOR_BACKUP: Duration = Duration::from_secs(30);
/// or this long to come back, before other nodes are tried.
const WAIT_FOR_NODE: Duration = Duration::from_secs(5);
/// Keeps a broker that drops each connection at once from making the client spin.
const SHORTEST_LIFE: Duration = Duration::from_millis(20);
/// In one round. With the default pauses, it outlasts a router's five seconds between health checks.
const MAX_REDIRECTS: u32 = 10;

/// Attempts count rounds, and `None` is for ever.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Retry {
    pub connect_timeout: Duration,
    pub initial_attempts: Option<u32>,
    pub reconnect_attempts: Option<u32>,
    /// Rounds with other nodes. `None` is for as long as `reconnect_attempts` lasts.
    pub failover_attempts: Option<u32>,
    pub interval: Duration,
    pub multiplier: f64,
    pub max_interval: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            connect_timeout: Duration::from_secs(10),
            initial_attempts: Some(1),
            reconnect_attempts: None,
            failover_attempts: None,
            interval: Duration::from_millis(100),
            multiplier: 2.0,
            max_interval: Duration::from_secs(2),
        }
    }
}

impl Retry {
    fn pause_after(&self, failures: u32) -> Duration {
        let Some(doublings) = failures.checked_sub(1) else { return Duration::ZERO };
        let longest = self.max_interval.max(self.interval);
        let pause = self.interval.as_secs_f64() * self.multiplier.max(1.0).powf(doublings.into());
        Duration::try_from_secs_f64(pause).map_or(longest, |pause| pause.min(longest))
    }
}

/// The cluster as the last connection saw it.
#[derive(Debug, Default)]
pub(super) struct Known {
    /// Where the own node serves, as it announces itself.
    pub primary: Option<Endpoint>,
    pub backup: Option<Endpoint>,
    pub other_primaries: Vec<Endpoint>,
    pub other_backups: Vec<Endpoint>,
}

/// Why a redirect is not followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Declined {
    Plain,
    TooMany,
}

/// The time since the sessions were last up.
#[derive(Debug, Default)]
struct Outage {
    began: Option<Instant>,
    rounds: u32,
    rounds_with_others: u32,
    /// In this round.
    redirects: u32,
    untried: VecDeque<Endpoint>,
    /// A redirect's target, which goes before all else.
    target: Option<Endpoint>,
    trying: Option<Endpoint>,
    trying_target: bool,
}

#[derive(Debug)]
pub(super) struct Route {
    listed: Vec<Endpoint>,
    retry: Retry,
    spread: Spread,
    cluster: Arc<Cluster>,
    known: Known,
    /// Where the sessions were last up, and since when.
    current: Option<(Endpoint, Instant)>,
    previous: Option<Endpoint>,
    /// A router chooses for its clients, so they neither avoid it nor go round it.
    routed: bool,
    outage: Outage,
}

impl Route {
    pub(super) fn new(settings: &Settings) -> Self {
        Self {
            listed: settings.brokers.clone(),
            retry: settings.retry,
            spread: settings.spread,
            cluster: settings.cluster.clone(),
            known: Known::default(),
            current: None,
            previous: None,
            routed: false,
            outage: Outage::default(),
        }
    }

    /// The next broker and when to try it, or `None` once the attempts are spent.
    pub(super) fn next(&mut self, now: Instant) -> Option<(Endpoint, Instant)> {
        let mut pause = Duration::ZERO;
        self.outage.trying_target = self.outage.target.is_some();
        let broker = if let Some(target) = self.outage.target.take() {
            pause = self.retry.pause_after(self.outage.redirects - 1);
            target
        } else {
            if self.outage.untried.is_empty() {
                pause = self.retry.pause_after(self.outage.rounds);
                self.plan_round(now, now + pause)?;
            }
            self.outage.untried.pop_front()?
        };
        self.outage.trying = Some(broker.clone());
        let earliest = self.current.as_ref().map_or(now, |(_, since)| *since + SHORTEST_LIFE);
        Some((broker, earliest.max(now + pause)))
    }

    fn plan_round(&mut self, now: Instant, start: Instant) -> Option<()> {
        let began = *self.outage.began.get_or_insert(now);
        let brokers = match &self.current {
            None if is_left(self.retry.initial_attempts, self.outage.rounds) => {
                self.cluster.take_turn(&self.listed, self.spread)
            }
            None => return None,
            Some((current, _)) => self.reconnect_round(current.clone(), start - began)?,
        };
        for broker in brokers {
            if self.is_safe(&broker) && !self.outage.untried.contains(&broker) {
                self.outage.untried.push_back(broker);
            }
        }
        self.outage.rounds = self.outage.rounds.saturating_add(1);
        self.outage.redirects = 0;
        Some(())
    }

    fn reconnect_round(&mut self, current: Endpoint, waited: Duration) -> Option<Vec<Endpoint>> {
        let Known { primary, backup, other_primaries, other_backups } = &self.known;
        let own_left = is_left(self.retry.reconnect_attempts, self.outage.rounds);
        let others_due = match own_left {
            true => waited >= if backup.is_some() { WAIT_FOR_BACKUP } else { WAIT_FOR_NODE },
            false => self.retry.failover_attempts.is_some(),
        };
        let with_others =
            others_due && is_left(self.retry.failover_attempts, self.outage.rounds_with_others);
        if !own_left && !with_others {
            return None;
        }

        let others = || other_primaries.iter().chain(other_backups);
        let is_own = |broker: &&Endpoint| !others().any(|other| other == *broker);
        let mut round = vec![current];
        round.extend(backup.iter().chain(primary).cloned());
        round.extend(self.previous.iter().filter(is_own).cloned());
        round.extend(self.listed.iter().filter(|it| self.routed || is_own(it)).cloned());
        if with_others {
            round.extend(others().cloned());
            self.outage.rounds_with_others = self.outage.rounds_with_others.saturating_add(1);
        }
        Some(round)
    }

    /// A TLS connection never moves to a plain one.
    fn is_safe(&self, broker: &Endpoint) -> bool {
        broker.tls || !self.listed[0].tls && !self.current.as_ref().is_some_and(|(it, _)| it.tls)
    }

    pub(super) fn redirect(&mut self, target: Endpoint) -> Result<(), Declined> {
        let from_tls = self.outage.trying.as_ref().is_some_and(|router| router.tls);
        if !self.is_safe(&target) || from_tls && !target.tls {
            return Err(Declined::Plain);
        }
        if self.outage.redirects == MAX_REDIRECTS {
            return Err(Declined::TooMany);
        }
        // If the target is dead, the router may know another by then.
        if let (Some(router), false) = (&self.outage.trying, self.outage.trying_target) {
            self.outage.untried.push_front(router.clone());
        }
        self.outage.redirects += 1;
        self.outage.target = Some(target);
        self.routed = true;
        Ok(())
    }

    pub(super) fn learn(&mut self, known: Known) {
        self.known = known;
        self.share();
    }

    pub(super) fn established(&mut self, now: Instant) {
        let Some(broker) = std::mem::take(&mut self.outage).trying else { return };
        let old = self.current.replace((broker.clone(), now)).map(|(old, _)| old);
        self.previous = old.filter(|old| *old != broker).or(self.previous.take());
        self.share();
    }

    /// Behind NAT the nodes' own names mean nothing here, and then none matches what was dialled.
    fn share(&self) {
        let here = self.outage.trying.as_ref().or(self.current.as_ref().map(|(it, _)| it));
        if let (Some(here), Some(_), false) = (here, &self.known.primary, self.routed) {
            let nodes = [here].into_iter().chain(&self.known.other_primaries);
            self.cluster.learn(nodes.filter(|it| self.is_safe(it)).cloned().collect());
        }
    }

    /// Whether a fault in this broker's TLS is the user's to mend before anything can work.
    pub(super) fn depends_on(&self, broker: &Endpoint) -> bool {
        self.current.is_none() && (self.listed.contains(broker) || self.outage.trying_target)
    }
}

fn is_left(attempts: Option<u32>, made: u32) -> bool {
    attempts.is_none_or(|attempts| made < attempts)
}
