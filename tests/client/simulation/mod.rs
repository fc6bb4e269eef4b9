//! The client, a bad network and a model of Artemis, all moved by dice. After each step the ledger
//! checks the outcomes so far against what the broker holds.

mod connection;
mod session;
mod store;

use std::{
    iter, mem,
    time::{Duration, Instant},
};

use artemis_core_codec::{
    Version,
    channel::client::*,
    credit::{CreditSettings, Window},
};
use bytes::Buf;
use interop_kit::{
    Dice,
    ledger::{Receipt, Tally, number_of},
};

use self::{connection::Connection, session::Mishap, store::Store};
use super::application::{Application, Role};

/// A run that takes more steps than this to finish its work has stalled.
const MAX_CLOSING_STEPS: usize = 100_000;

pub struct Simulation {
    application: Application,
    store: Store,
    version: Version,
    current: Connection,
    /// The client has left these, but the broker is still at work on them.
    abandoned: Vec<Connection>,
    /// One step in so many goes wrong.
    calm: usize,
}

impl Simulation {
    pub fn new(mut dice: Dice) -> Self {
        let (now, version) = (Instant::now(), Version(dice.pick(&[137, 136, 132, 130, 129])));
        let settings = ClientSettings::new().with_seed(Some(1)).with_max_output(dice.pick(&[
            256 << 10,
            3000,
            0,
        ]));
        // The client gives up unless one of its sessions recovers, and this one is never closed.
        let mut roles = vec![role(&mut dice, "xa", Transactions::Xa, Recovery::Durable)];
        for queue in ["a", "b"] {
            let kind =
                dice.pick(&[Transactions::None, Transactions::Implicit, Transactions::Local]);
            let recovery = dice.pick(&[Recovery::All, Recovery::Durable, Recovery::Off]);
            roles.push(role(&mut dice, queue, kind, recovery));
        }
        let calm = dice.pick(&[40, 150, 600]);
        let application = Application::new(Client::new(settings, now), roles, dice, now);
        let (store, abandoned) = Default::default();
        Self { application, store, version, current: Connection::new(version), abandoned, calm }
    }

    pub fn dice(&mut self) -> &mut Dice {
        &mut self.application.office.dice
    }

    /// Panics if the ledger shows a fault afterwards.
    pub fn step(&mut self) {
        let calm = self.calm;
        if self.dice().one_in(calm) {
            self.go_wrong()
        } else {
            self.go_on()
        }
        self.take_events();
        self.audit();
    }

    /// Lets the application finish its work and empty its queues, with no more faults.
    pub fn finish(mut self) -> Tally {
        self.application.office.winding_down = true;
        for _ in 0..MAX_CLOSING_STEPS / 20 {
            if self.application.unfinished().is_none() {
                return self.audit();
            }
            for _ in 0..20 {
                self.go_on();
                self.take_events();
            }
        }
        panic!("stalled: {:?}", self.application.unfinished());
    }

    /// Passes the client these frames, each a type, a channel and a payload, and then abandons it.
    /// Panics unless every request gets one outcome.
    pub fn end_with<'a>(self, frames: impl IntoIterator<Item = (u8, u8, &'a [u8])>) {
        let (mut open, office) = (self.application.open_requests(), self.application.office);
        let mut client = office.client;
        for (packet_type, channel, payload) in frames {
            let length = (9 + payload.len() as u32).to_be_bytes();
            let channel = [10_i64, 11, 12, 0, 1][usize::from(channel) % 5].to_be_bytes();
            client.handle_input(
                &[&length[..], &[packet_type], &channel, payload].concat(),
                office.now,
            );
        }
        client.handle_timeout(office.now);
        let mut events: Vec<_> = iter::from_fn(|| client.poll_event()).collect();
        client.abandon();
        events.extend(iter::from_fn(|| client.poll_event()));
        assert!(matches!(events.pop(), Some(Event::Failed(_))));
        for event in events {
            if let Event::Settled { id, .. } | Event::Replied { id, .. } = event {
                assert!(open.remove(&id), "{id:?} has two outcomes");
            }
        }
        assert!(open.is_empty(), "{open:?} have no outcome");
    }

    fn go_on(&mut self) {
        let office = &mut self.application.office;
        let most = if office.dice.one_in(3) { office.dice.below(300) } else { usize::MAX };
        match office.dice.below(8) {
            0..3 => {
                for _ in 0..4 {
                    self.application.act();
                    self.take_events();
                }
            }
            3 => {
                let count = office.client.output().len().min(most);
                self.current.to_broker.extend_from_slice(&office.client.output()[..count]);
                office.client.handle_written(count);
            }
            4 => {
                let count = self.current.to_client.len().min(most);
                office.client.handle_input(&self.current.to_client[..count], office.now);
                self.current.to_client.advance(count);
            }
            5 => _ = (0..=most / 30).all(|_| self.current.work(&mut self.store, Mishap::None)),
            6 if !self.abandoned.is_empty() => {
                if !(0..=most / 30).all(|_| self.abandoned[0].work(&mut self.store, Mishap::None)) {
                    self.abandoned.remove(0).close(&mut self.store);
                }
            }
            _ => self.pass(Duration::from_millis(1)),
        }
    }

    fn go_wrong(&mut self) {
        match self.dice().below(16) {
            0..6 => _ = self.current.work(&mut self.store, Mishap::Refusal),
            6..8 => _ = self.current.work(&mut self.store, Mishap::StorageFailure),
            8 => self.pass(Duration::from_secs(31)),
            9..11 => self.pass(Duration::from_secs(2)),
            11 => {
                self.disconnect();
                self.abandoned.drain(..).for_each(|connection| connection.close(&mut self.store));
                self.store.crash();
                self.application.excuse_transient_messages();
            }
            _ => self.disconnect(),
        }
    }

    fn pass(&mut self, time: Duration) {
        let office = &mut self.application.office;
        office.now += time;
        office.client.handle_timeout(office.now);
        let next = office.client.poll_timeout();
        assert!(next.is_none_or(|next| next > office.now), "a driver would spin");
    }

    fn disconnect(&mut self) {
        let office = &mut self.application.office;
        office.client.handle_disconnect(office.now);
        self.take_events();
    }

    /// Reconnects at once. Of the bytes under way, any number may still reach the broker.
    fn take_events(&mut self) {
        if self.application.take_events().is_some() {
            let mut old = mem::replace(&mut self.current, Connection::new(self.version));
            old.to_broker.truncate(self.dice().below(2 * old.to_broker.len()));
            self.abandoned.push(old);
            let office = &mut self.application.office;
            office.client.reconnect(office.now).unwrap();
        }
    }

    fn audit(&mut self) -> Tally {
        let ledger = &mut self.application.office.ledger;
        self.store
            .arrivals
            .drain(..)
            .for_each(|it| _ = ledger.identify(it.headers.message_id.0, &it.body));
        let delivered = self.abandoned.iter().chain([&self.current]).flat_map(Connection::holdings);
        let tally = ledger.audit(self.store.holdings().chain(delivered).map(|stored| Receipt {
            number: number_of(&stored.message.body).unwrap(),
            copy: stored.id().0,
        }));
        // The model keeps order, so the client must too. But a second try follows what passed the first.
        assert!(
            tally.is_clean() && tally.late <= self.store.second_tries,
            "{}",
            ledger.report(&tally)
        );
        tally
    }
}

fn role(dice: &mut Dice, queue: &str, kind: Transactions, recovery: Recovery) -> Role {
    let ack_mode = dice.pick(&[AckMode::Confirmed, AckMode::Merged, AckMode::FireAndForget]);
    let mut role =
        Role::new(queue, kind, recovery).consuming(ack_mode, dice.pick(&[1 << 20, 5000, 0]));
    role.consumer = role.consumer.map(|it| it.with_paused(dice.one_in(2)));
    let window = dice.pick(&[Window::DEFAULT, Window::OFF, Window::new(3000).unwrap()]);
    role.session = role.session.with_credits(CreditSettings::new().with_window(window));
    role.session.max_pending = dice.pick(&[10_000, 4]);
    role.session.resend_cache_limit = dice.pick(&[8 << 20, 150_000, 2000]);
    Role { large: 20, ..role }
}
