//! A broker with changing limits and usage, and separate books of what it owes.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use artemis_core_codec::credit::{
    AddressSettings, Cause, ConnectionId, Decision, DiskPolicy, Granter, GranterSettings, Policy,
    SessionId, Usage,
};
use artemis_core_codec::{SimpleString, dispatch};

use super::{Kind, Parcel, Stage};

/// Who answers the requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BrokerKind {
    /// The granter.
    Ours,
    /// A model of Artemis, which parks without limit and grants a refused request later. The granter
    /// only tells it what is full.
    Artemis,
}

/// A request that is owed an answer.
struct Owed {
    session: SessionId,
    address: SimpleString,
    credits: i32,
    since: Instant,
    refused: bool,
}

pub(super) struct Broker {
    kind: BrokerKind,
    granter: Granter,
    /// In order of arrival.
    owed: Vec<Owed>,
    refusals: Vec<Parcel>,
    messages: Vec<(SimpleString, u64)>,
}

fn address_settings(stage: &mut Stage) -> AddressSettings {
    use Policy::{Block, Drop, Fail, Page};
    AddressSettings::new()
        .with_policy(stage.pick(&[Block, Block, Block, Fail, Fail, Page, Drop]))
        .with_max_bytes(stage.pick(&[Some(100), Some(300), None]))
        .with_max_messages(stage.pick(&[Some(2), None]))
        .with_park_timeout(stage.pick(&[None, Some(5), Some(0)]).map(Duration::from_millis))
        .with_flow_control(stage.below(8) < 7)
}

impl Broker {
    pub(super) fn new(kind: BrokerKind, stage: &mut Stage) -> Self {
        let mut settings = GranterSettings::new()
            .with_address_defaults(address_settings(stage))
            .with_global_max_bytes(stage.pick(&[Some(500), None]))
            .with_disk_max_bytes(Some(1))
            .with_disk_policy(stage.pick(&[DiskPolicy::Block, DiskPolicy::Fail, DiskPolicy::Drop]));
        if kind == BrokerKind::Ours {
            settings.max_addresses = stage.pick(&[100, 100, 2]);
            settings.max_parked = stage.pick(&[100, 5]);
            settings.max_parked_per_connection = stage.pick(&[100, 3]);
        }
        let granter = Granter::new(settings);
        Self { kind, granter, owed: Vec::new(), refusals: Vec::new(), messages: Vec::new() }
    }

    /// Does one of the things that a broker or its operator does.
    pub(super) fn act(&mut self, stage: &mut Stage) {
        let (address, size) = (stage.address(), stage.below(256) as u64);
        let chosen = stage.below(self.messages.len().max(1));
        let tracked = match stage.below(20) {
            0..7 => (self.granter.add_message(&address, size))
                .map(|()| self.messages.push((address, size))),
            7..14 if self.messages.is_empty() => Ok(()),
            7..13 => {
                let (address, size) = self.messages.swap_remove(chosen);
                return self.granter.remove_message(&address, size).unwrap();
            }
            13 => {
                let (address, old) = &mut self.messages[chosen];
                return self
                    .granter
                    .resize_message(address, std::mem::replace(old, size), size)
                    .unwrap();
            }
            14 => return self.granter.set_disk_usage(size / 192),
            15 => self.granter.block(&address),
            16 | 17 => return self.granter.unblock(&address),
            18 => {
                let settings = (size < 192).then(|| address_settings(stage));
                self.granter.configure(&address, settings)
            }
            _ => {
                let settings = self.granter.settings().clone();
                return self
                    .granter
                    .set_settings(settings.with_global_max_bytes(Some(size * 4 + 1)));
            }
        };
        let table_is_full = self.granter.addresses().len() == self.granter.settings().max_addresses;
        assert!(tracked.is_ok() || table_is_full);
    }

    pub(super) fn receive(&mut self, request: &Parcel, stage: &mut Stage) {
        let Parcel { session, ref address, credits, .. } = *request;
        let decision = self.granter.status(address).decision;
        if matches!(decision, Decision::Park(_)) {
            stage.count("parked");
        }
        let refused = self.kind == BrokerKind::Artemis && matches!(decision, Decision::Refuse(_));
        if refused {
            self.refusals.push(Parcel::new(Kind::Refusal, session, address.clone(), credits));
        }
        self.owed.push(Owed {
            session,
            address: address.clone(),
            credits,
            since: stage.now,
            refused,
        });
        if self.kind == BrokerKind::Ours {
            let mut handler = self.granter.connection(session.connection, stage.now);
            assert!(dispatch::credit_requests(request.frame(), &mut handler).unwrap().is_none());
        }
    }

    pub(super) fn handle_timeout(&mut self, stage: &mut Stage) {
        let (parked, due) = (self.granter.parked(), self.granter.poll_timeout());
        self.granter.handle_timeout(stage.now);
        assert_eq!(self.granter.parked() < parked, due.is_some_and(|due| due <= stage.now));
        assert!(self.granter.poll_timeout().is_none_or(|due| due > stage.now));
        if self.granter.parked() < parked {
            stage.count("timed out");
        }
    }

    pub(super) fn answers(&mut self, stage: &mut Stage) -> Vec<Parcel> {
        let mut answers = std::mem::take(&mut self.refusals);
        if self.kind == BrokerKind::Artemis {
            let has_room =
                |it: &mut Owed| self.granter.status(&it.address).decision == Decision::Grant;
            for owed in self.owed.extract_if(.., has_room) {
                let kind = if owed.refused { Kind::LateGrant } else { Kind::Grant };
                if owed.refused {
                    stage.count("late grant");
                }
                answers.push(Parcel::new(kind, owed.session, owed.address, owed.credits));
            }
        }
        while let Some(reply) = self.granter.poll_reply() {
            // Only a request that found no room to park may pass those of other sessions.
            let no_room = reply.refusal == Some(Cause::TooManyParked);
            let next = self.owed.iter().position(|owed| {
                owed.address.bare_address() == reply.address.bare_address()
                    && (!no_room || owed.session == reply.session)
            });
            let owed = self.owed.remove(next.expect("invariant 5: answered twice"));
            assert_eq!(
                (owed.session, &owed.address, owed.credits),
                (reply.session, &reply.address, reply.credits),
                "invariant 5"
            );
            let has_room = self.granter.status(&owed.address).decision == Decision::Grant;
            assert!(reply.refusal.is_some() || has_room, "granted without room");
            if no_room {
                stage.count("no room to park");
            }
            let kind = if reply.refusal.is_some() { Kind::Refusal } else { Kind::Grant };
            answers.push(Parcel::new(kind, reply.session, reply.address, reply.credits));
        }
        answers
    }

    pub(super) fn close_session(&mut self, session: SessionId) {
        self.granter.close_session(session);
        self.owed.retain(|owed| owed.session != session);
    }

    pub(super) fn close_connection(&mut self, connection: ConnectionId) {
        self.granter.close_connection(connection);
        self.owed.retain(|owed| owed.session.connection != connection);
    }

    /// Whether the session waits for a request that this very address has no room for.
    pub(super) fn withholds(&self, session: SessionId, address: &SimpleString) -> bool {
        self.owed.iter().any(|it| it.session == session && it.address == *address && !it.refused)
            && self.granter.status(address).decision != Decision::Grant
    }

    pub(super) fn check(&self, stage: &Stage) {
        let total = |wanted: &dyn Fn(&SimpleString) -> bool| {
            let sizes = self.messages.iter().filter(|(it, _)| wanted(it)).map(|&(_, size)| size);
            Usage { bytes: sizes.clone().sum(), messages: sizes.count() as u64 }
        };
        assert_eq!(self.granter.usage(), total(&|_| true));
        for address in &stage.addresses {
            let same = |other: &SimpleString| other.bare_address() == address.bare_address();
            let status = self.granter.status(address);
            assert_eq!(status.usage, total(&same));
            if self.kind == BrokerKind::Ours {
                let mut owed = self.owed.iter().filter(|owed| same(&owed.address));
                assert_eq!(status.parked, owed.clone().count(), "invariant 5");
                assert_eq!(status.parked_since, owed.next().map(|owed| owed.since));
                let must_wait = matches!(status.decision, Decision::Park(_));
                assert!(status.parked == 0 || must_wait, "a release woke nobody");
            }
        }
        if self.kind == BrokerKind::Ours {
            let caps = self.granter.settings();
            assert_eq!(self.granter.parked(), self.owed.len());
            assert!(self.owed.len() <= caps.max_parked, "invariant 6");
            assert!(self.granter.addresses().len() <= caps.max_addresses, "invariant 6");
            let connections: BTreeSet<_> =
                self.owed.iter().map(|it| it.session.connection).collect();
            for connection in connections {
                let parked = self.owed.iter().filter(|it| it.session.connection == connection);
                assert!(parked.count() <= caps.max_parked_per_connection, "invariant 6");
            }
        }
    }

    /// Removes every message, block and setting.
    pub(super) fn empty(&mut self, stage: &Stage) {
        self.granter.set_disk_usage(0);
        for (address, size) in self.messages.drain(..) {
            self.granter.remove_message(&address, size).unwrap();
        }
        for address in &stage.addresses {
            self.granter.unblock(address);
        }
        for address in self.granter.addresses().cloned().collect::<Vec<_>>() {
            self.granter.configure(&address, None).unwrap();
        }
    }

    pub(super) fn assert_empty(&self) {
        assert_eq!((self.owed.len(), self.granter.addresses().len()), (0, 0));
        assert_eq!(self.granter.poll_timeout(), None);
    }
}
