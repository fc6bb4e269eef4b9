//! What a new session needs before it can stand in for one whose connection was lost.
//!
//! The old session must have stopped first. Were it still at work on what the old connection
//! brought, messages could change places, and its consumers would hold theirs. So each session
//! takes a lock: unique metadata, which the broker gives to the next only once it has closed.

use core::mem;
use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
    vec::Vec,
};

use super::{ConnectionError, Error, requests::Purpose, session::Context};
use crate::{JavaString, Packet, SimpleString, packet::AddUniqueMetadata, types::ExceptionCode};

const LOCK_KEY: &str = "artemis-core-codec-session";
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Artemis deletes a lost connection's temporary queues by name, in the background, and twice. So
/// one that has been made again counts only if it is still there after this long.
const PROBATION: Duration = Duration::from_millis(200);

/// The temporary queues that a client has made. They belong to the connection, not to a session.
#[derive(Default)]
pub(super) struct TemporaryQueues {
    requests: BTreeMap<SimpleString, Packet>,
    missing: BTreeSet<SimpleString>,
    on_probation: BTreeSet<SimpleString>,
}

impl TemporaryQueues {
    pub(super) fn insert(&mut self, name: SimpleString, request: Packet) {
        self.requests.insert(name, request);
    }

    pub(super) fn remove(&mut self, name: &SimpleString) {
        self.requests.remove(name);
        self.missing.remove(name);
        self.on_probation.remove(name);
    }

    pub(super) fn handle_cut(&mut self) {
        self.missing = self.requests.keys().cloned().collect();
        self.on_probation.clear();
    }
}

/// The requests that have shaped a session, to be made again in the same order.
#[derive(Default)]
pub(super) struct Setup(Vec<Packet>);

impl Setup {
    /// Nobody else can have this lock, so the first session needn't wait for the answer.
    pub(super) fn take_lock(&mut self, cx: &mut Context) {
        let lock = AddUniqueMetadata::new(LOCK_KEY.into(), cx.link.random_name());
        cx.requests.ask(cx.link, &lock, Purpose::Vital);
        self.0.push(lock.into());
    }

    /// Keeps a request that has succeeded, in place of any that it overrides.
    pub(super) fn record(&mut self, request: &Packet) {
        if let Some(key) = setting_of(request) {
            self.0.retain(|other| setting_of(other) != Some(key));
            self.0.push(request.clone());
        }
    }
}

/// The key of the metadata that `request` sets, or `Some(None)` for the XA timeout.
fn setting_of(request: &Packet) -> Option<Option<&JavaString>> {
    match request {
        Packet::AddMetadataV2(it) => Some(Some(&it.key)),
        Packet::AddUniqueMetadata(it) => Some(Some(&it.key)),
        Packet::XaSetTimeout(_) => Some(None),
        _ => None,
    }
}

/// Makes a [`Setup`]'s requests one at a time, and then those for missing temporary queues.
pub(super) struct Restoration {
    next: usize,
    began: Instant,
    /// Whether the queues have all been made once, so that one that exists is the new one.
    confirming: bool,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Asking,
    /// Something of the old connection's is still there.
    Pausing(Instant),
    Done,
}

impl Restoration {
    pub(super) fn begin(cx: &mut Context, setup: &Setup) -> Self {
        let mut restoration =
            Self { next: 0, began: cx.link.now, confirming: false, state: State::Asking };
        restoration.ask(cx, setup);
        restoration
    }

    pub(super) fn is_done(&self) -> bool {
        self.state == State::Done
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        if let State::Pausing(until) = self.state { Some(until) } else { None }
    }

    fn ask(&mut self, cx: &mut Context, setup: &Setup) {
        self.state = loop {
            let queues = &cx.link.temporary_queues;
            let queue = || queues.requests.get(queues.missing.first()?);
            match setup.0.get(self.next).or_else(queue).map(|request| cx.fit(request.clone())) {
                None if queues.on_probation.is_empty() => break State::Done,
                None => {
                    let queues = &mut cx.link.temporary_queues;
                    (queues.missing, self.confirming) = (mem::take(&mut queues.on_probation), true);
                    break State::Pausing(cx.link.now + PROBATION);
                }
                Some(Err(_)) => self.move_on(cx, setup),
                Some(Ok(request)) => {
                    cx.requests.ask(cx.link, &request, Purpose::Restore);
                    break State::Asking;
                }
            }
        };
    }

    fn move_on(&mut self, cx: &mut Context, setup: &Setup) {
        if self.next < setup.0.len() {
            self.next += 1;
        } else {
            cx.link.temporary_queues.missing.pop_first();
        }
    }

    pub(super) fn handle_timeout(&mut self, cx: &mut Context, setup: &Setup) {
        if self.deadline().is_some_and(|until| until <= cx.link.now) {
            self.ask(cx, setup);
        }
    }

    /// # Errors
    /// [`Error::Connection`] if another connection might do better, or else why the session ends.
    pub(super) fn handle_reply(
        &mut self,
        cx: &mut Context,
        setup: &Setup,
        reply: Result<(), Error>,
    ) -> Result<(), Error> {
        // A broker that hasn't noticed the cut closes the old connection after the TTL.
        let settings = &cx.link.settings;
        let longest_wait = settings.ttl.unwrap_or_default().saturating_add(settings.reply_timeout);
        let waited = cx.link.now.saturating_duration_since(self.began);
        let still_held = |error: &Error| {
            error.is_rejection(ExceptionCode::DUPLICATE_METADATA)
                || error.is_rejection(ExceptionCode::QUEUE_EXISTS)
        };
        match reply {
            Err(error) if still_held(&error) && waited < longest_wait && !self.confirming => {
                self.state =
                    State::Pausing(cx.link.now + waited.clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
                return Ok(());
            }
            Err(error) if self.next == 0 || error.is_in_doubt() => {
                let rejection =
                    if let Error::Rejected(it) = error.not_done() { Some(it) } else { None };
                return Err(ConnectionError::Unavailable(rejection).into());
            }
            Err(error) if self.next < setup.0.len() => return Err(error),
            Ok(()) if self.next == setup.0.len() => {
                let queues = &mut cx.link.temporary_queues;
                queues
                    .on_probation
                    .extend(queues.missing.pop_first().filter(|_| waited < longest_wait));
            }
            // The consumers of a queue that can't be made again will report it.
            Ok(()) | Err(_) => self.move_on(cx, setup),
        }
        self.ask(cx, setup);
        Ok(())
    }
}
