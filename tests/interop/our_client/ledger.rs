//! The ledger against real brokers, through a relay that ends every connection, and `kill -9`.
//!
//! `LEDGER_CUTS` and `LEDGER_KILLS` set the length, and `LEDGER_SEED` the choices. `LEDGER_ROLES`
//! keeps only the queues that it names.

use std::time::{Duration, Instant};
use std::{env, iter, thread};

use artemis_core_codec::{channel::client::*, credit::Window};
use interop_kit::{Dice, PATIENCE, Release, ledger::Tally, relay::Relay};

use super::{
    application::{Application, Role},
    broker::Broker,
    socket::{Socket, logged_in},
};

const PAGING_QUEUE: &str = "page.ledger";
const CUTS_FOR_A_KILL: usize = 500;
/// After this long without progress, what is still to come may be stranded.
const QUIET: Duration = Duration::from_secs(10);

pub fn setting(name: &str, default: usize) -> usize {
    env::var(name).map_or(default, |text| text.parse().expect(name))
}

struct Run<'a> {
    broker: &'a Broker,
    queues: Vec<(String, Transactions)>,
    relay: Relay,
    socket: Socket,
    application: Application,
    /// The messages that the broker may have lost by a known fault of its own.
    at_risk: Vec<u64>,
}

impl<'a> Run<'a> {
    fn start(broker: &'a Broker, roles: Vec<Role>) -> Self {
        let relay = Relay::start(broker.port);
        let client =
            Client::new(logged_in().with_reply_timeout(Duration::from_secs(3)), Instant::now());
        let queues = roles.iter().map(|it| (it.queue.clone(), it.session.transactions)).collect();
        let dice = Dice::new(setting("LEDGER_SEED", 1) as u64);
        let application = Application::new(client, roles, dice, Instant::now());
        let socket = Socket::connect(relay.port());
        Self { broker, queues, socket, relay, application, at_risk: Vec::new() }
    }

    /// Works until `is_done`, and reconnects without a pause. Panics if nothing happens for long.
    fn work(&mut self, mut is_done: impl FnMut(&Self) -> bool) {
        let mut latest = (self.application.progress, Instant::now(), self.relay.connections());
        while !is_done(self) {
            let application = &mut self.application;
            for _ in 0..16 {
                application.office.now = Instant::now();
                if application.take_events().is_some() {
                    self.socket = Socket::connect(self.relay.port());
                    application.office.client.reconnect(Instant::now()).unwrap();
                }
                application.act();
            }
            self.socket.exchange(&mut application.office.client);
            if application.progress != latest.0 {
                latest = (application.progress, Instant::now(), self.relay.connections());
            } else if latest.1.elapsed() > QUIET
                && application.office.winding_down
                && application.unsettled().is_none()
                && self.queues.iter().any(|(queue, _)| self.broker.delivering(queue) > 0)
            {
                return;
            } else if latest.1.elapsed() > PATIENCE / 2 {
                let sessions = self.broker.manage("broker listAllSessionsAsJSON");
                let (what, connections) =
                    (application.unfinished(), self.relay.connections() - latest.2);
                panic!(
                    "stalled on {what:?}, with {connections} reconnections since, and {sessions}"
                );
            }
        }
    }

    fn cut(&mut self, cuts: usize) {
        let (seed, goal) =
            (setting("LEDGER_SEED", 1) + self.relay.cuts(), self.relay.cuts() + cuts);
        self.relay.wreak_havoc(seed as u64, 800_000);
        self.relay.cut();
        self.work(|run| run.relay.cuts() >= goal);
        self.relay.calm();
    }

    /// Kills the broker in the midst of the work.
    fn kill(&mut self) {
        let (broker, goal) = (self.broker, self.application.progress + 300);
        self.work(|run| run.application.progress >= goal);
        let connections = self.relay.connections();
        thread::scope(|scope| {
            scope.spawn(|| broker.restart());
            self.work(|run| run.relay.connections() > connections);
        });
        let sent = self.application.excuse_transient_messages();
        if broker.release == Release::Middle {
            // It stores a paged message's id before the message (ARTEMIS-5379). Killed in between,
            // it takes the second copy for a duplicate, and no client can tell.
            self.at_risk.extend(self.application.latest(PAGING_QUEUE, 300));
        }
        eprintln!("{:?} was killed before message {sent}", broker.release);
    }

    /// Lets the consumers catch up, and has Java's client read what is left.
    fn finish(mut self) -> Tally {
        self.application.office.winding_down = true;
        self.work(|run| run.application.unfinished().is_none());
        let (owed, cuts) = (self.application.unfinished(), self.relay.cuts());
        let Self { broker, queues, relay, mut application, at_risk, .. } = self;
        drop(relay);
        // Artemis can strand a message whose acknowledgement joins a transaction during a cut. It
        // must then be there after a restart.
        let stranded: Vec<_> = queues.iter().map(|(queue, _)| broker.stranded(queue)).collect();
        let mut kinds = queues.iter().map(|(_, kind)| *kind).zip(&stranded);
        assert!(kinds.all(|(kind, &count)| kind != Transactions::None || count == 0));
        if stranded.iter().any(|&count| count > 0) {
            broker.restart();
            application.excuse_transient_messages();
        } else {
            assert_eq!(owed, None, "a consumer has stalled");
        }
        let queues: Vec<_> = queues.into_iter().map(|(queue, _)| queue).collect();
        let mut ledger = application.office.ledger;
        // After a kill, a paging queue's count can be too low.
        let rounds = |queue| {
            iter::repeat_with(move || broker.drain_bodies(queue)).take_while(|it| !it.is_empty())
        };
        let left = queues.iter().flat_map(|queue| rounds(queue).flatten());
        let left: Vec<_> = left.filter_map(|(id, body)| ledger.deliver(id, &body)).collect();
        let mut tally = ledger.close(left);
        let resumed = application.resumptions;
        eprintln!(
            "{:?} {queues:?}: {cuts} cuts, {resumed} sessions resumed, {stranded:?} stranded, {tally}",
            broker.release
        );
        tally.lost.retain(|number| !at_risk.contains(number));
        assert!(tally.is_clean() && tally.done > 0, "{}", ledger.report(&tally));
        tally
    }
}

fn ledger_is_clean(release: Release) {
    use {AckMode::*, Recovery::*};
    let roles = vec![
        Role::new("plain", Transactions::None, Durable).consuming(Confirmed, 1 << 20),
        Role::new("implicit", Transactions::Implicit, All).consuming(Merged, 20_000),
        Role::new("local", Transactions::Local, Durable).consuming(Merged, 0),
        Role::new("xa", Transactions::Xa, Durable).consuming(Confirmed, 50_000),
        // After a restart, Artemis delivers a paged large message that wasn't durable without its body.
        Role { transient: usize::MAX, ..Role::new(PAGING_QUEUE, Transactions::None, Durable) },
    ];
    let only = env::var("LEDGER_ROLES").ok();
    let roles = roles
        .into_iter()
        .filter(|it| only.as_ref().is_none_or(|only| only.contains(&it.queue)))
        .collect();
    let broker = Broker::start(release);
    let mut run = Run::start(&broker, roles);
    let cuts = setting("LEDGER_CUTS", 20);
    let kills = setting("LEDGER_KILLS", cuts.div_ceil(CUTS_FOR_A_KILL));
    // The kills come early, since a restart frees what the broker has stranded.
    for _ in 0..kills {
        run.cut(20);
        run.kill();
    }
    run.cut(cuts);
    run.finish();
}

/// A rejected first copy must not make the broker take the second for a duplicate.
#[test]
fn the_ledger_is_clean_for_an_address_that_rejects() {
    for broker in Broker::each() {
        let mut role = Role::new("fail.ledger", Transactions::None, Recovery::All);
        role.session.credits = role.session.credits.with_window(Window::OFF);
        let mut run = Run::start(broker, vec![role]);
        run.cut(30);
        let tally = run.finish();
        assert!(tally.not_done > 0 && tally.in_doubt > 0);
    }
}

#[test]
fn the_ledger_is_clean_on_the_newest() {
    ledger_is_clean(Release::Newest);
}

#[test]
fn the_ledger_is_clean_on_the_middle() {
    ledger_is_clean(Release::Middle);
}

#[test]
fn the_ledger_is_clean_on_the_oldest() {
    ledger_is_clean(Release::Oldest);
}
