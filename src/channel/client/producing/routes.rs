//! Which addresses are known to have a queue.
//!
//! Artemis accepts a message that no queue takes, and tells no producer when a queue is deleted. So
//! a send waits for a [`Lookup`] unless its address was looked at in the last second, and while
//! sends go on, more queries travel ahead of them.

use std::{
    boxed::Box,
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
    vec::Vec,
};

use bytes::Bytes;
use foldhash::fast::RandomState;
use hashbrown::HashMap;

use super::lookup::{Lookup, Step, Target};
use crate::{
    SimpleString, Storage,
    channel::client::{
        Error, Event, IfNoQueue, Reply, RequestId,
        link::Link,
        requests::{Purpose, Requests},
    },
    packet::BindingQuery,
    simple_string,
    types::RoutingType,
};

const TRUSTED_FOR: Duration = Duration::from_secs(1);
/// For each address in use, so that a session makes at most a thousand such queries a second.
const BETWEEN_QUERIES: Duration = Duration::from_millis(1);
/// It takes messages without having a queue.
const MANAGEMENT: SimpleString<&[u8]> = simple_string!("activemq.management");

/// An address and a routing type, from one lookup until the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::channel::client) struct RouteId(u64);

/// The route of sends that aren't checked.
const UNCHECKED: RouteId = RouteId(0);

/// Where a message is to go, and the send or the call that asks.
pub(in crate::channel::client) struct Destination<B: Storage = Bytes> {
    pub address: SimpleString<B>,
    pub routing: Option<RoutingType>,
    pub policy: IfNoQueue,
    pub waiter: RequestId,
}

struct Route {
    id: RouteId,
    /// `None` during its lookup.
    target: Option<Target>,
    asked: Instant,
    /// Until then, no query travels ahead of a send.
    quiet_until: Instant,
}

struct Query {
    address: SimpleString,
    routing: Option<RoutingType>,
    kind: QueryKind,
}

enum QueryKind {
    Lookup(Box<Lookup>, Vec<RequestId>),
    /// How many queries are under way.
    Watch(usize),
}

/// What a reply has settled.
pub(super) enum Finding {
    Nothing,
    /// For the sends that waited.
    Looked(Vec<RequestId>, Result<(), Error>),
    /// The unsettled sends on this route came after its queue had gone.
    Gone(RouteId, Error),
}

#[derive(Default)]
pub(in crate::channel::client) struct Routes {
    /// For each address: without a routing type, multicast and anycast.
    known: HashMap<SimpleString, [Option<Route>; 3], RandomState>,
    queries: BTreeMap<RouteId, Query>,
    /// The waiters that are calls, not sends.
    checks: BTreeSet<RequestId>,
    last_id: u64,
    prune_at: usize,
}

#[inline]
fn slot(routing: Option<RoutingType>) -> usize {
    routing.map_or(0, |routing| routing as usize + 1)
}

impl Routes {
    pub(super) fn is_idle(&self) -> bool {
        self.queries.is_empty()
    }

    /// The route, if a message may go now. If not, a [`Finding`] will name `waiter`.
    #[inline]
    pub(super) fn admit(
        &mut self,
        link: &mut Link,
        requests: &mut Requests,
        Destination { address, routing, policy, waiter }: Destination<&[u8]>,
    ) -> Option<RouteId> {
        if policy == IfNoQueue::Send || address == MANAGEMENT {
            return Some(UNCHECKED);
        }
        match self.route(address, routing) {
            Some(Route { id, target: Some(Target::Topic), .. }) => Some(*id),
            Some(Route { id, target: Some(_), quiet_until, .. }) if link.now < *quiet_until => {
                Some(*id)
            }
            _ => self.ask(link, requests, Destination { address, routing, policy, waiter }),
        }
    }

    #[inline]
    fn route(
        &mut self,
        address: SimpleString<&[u8]>,
        routing: Option<RoutingType>,
    ) -> Option<&mut Route> {
        self.known.get_mut(address.as_bytes())?[slot(routing)].as_mut()
    }

    fn pause(&self) -> Duration {
        BETWEEN_QUERIES * self.known.len().min(500) as u32
    }

    /// As [`admit`](Self::admit), for a route that is unknown or due for a query.
    #[cold]
    fn ask(
        &mut self,
        link: &mut Link,
        requests: &mut Requests,
        Destination { address, routing, policy, waiter }: Destination<&[u8]>,
    ) -> Option<RouteId> {
        let quiet_until = link.now + self.pause();
        let id = match self.route(address, routing) {
            Some(Route { id, target: None, .. }) => *id,
            Some(route) if link.now < route.asked + TRUSTED_FOR => {
                (route.asked, route.quiet_until) = (link.now, quiet_until);
                let id = route.id;
                self.watch(link, requests, id, address, routing);
                return Some(id);
            }
            _ => self.look_up(link, requests, address.detach(), routing),
        };
        if let Some(QueryKind::Lookup(lookup, waiters)) =
            self.queries.get_mut(&id).map(|it| &mut it.kind)
        {
            lookup.may_create |= policy == IfNoQueue::Create;
            waiters.push(waiter);
        }
        None
    }

    /// Looks an address up for a call, which `Event::Replied` answers.
    pub(in crate::channel::client) fn check(
        &mut self,
        link: &mut Link,
        requests: &mut Requests,
        call: &Destination,
    ) {
        let &Destination { ref address, routing, policy, waiter } = call;
        match self.admit(
            link,
            requests,
            Destination { address: address.borrowed(), routing, policy, waiter },
        ) {
            Some(_) => link.emit(Event::Replied { id: waiter, result: Ok(Reply::Done) }),
            None => drop(self.checks.insert(waiter)),
        }
    }

    /// Forgets all, and fails the calls that wait.
    pub(super) fn handle_cut(&mut self, link: &mut Link, error: &Error) {
        for id in core::mem::take(self).checks {
            link.emit(Event::Replied { id, result: Err(error.clone()) });
        }
    }

    fn watch(
        &mut self,
        link: &mut Link,
        requests: &mut Requests,
        id: RouteId,
        address: SimpleString<&[u8]>,
        routing: Option<RoutingType>,
    ) {
        requests.ask(link, &BindingQuery::new(address), Purpose::Route(id));
        let new = || Query { address: address.detach(), routing, kind: QueryKind::Watch(0) };
        if let QueryKind::Watch(count) = &mut self.queries.entry(id).or_insert_with(new).kind {
            *count += 1;
        }
    }

    fn look_up(
        &mut self,
        link: &mut Link,
        requests: &mut Requests,
        address: SimpleString,
        routing: Option<RoutingType>,
    ) -> RouteId {
        if self.known.len() >= self.prune_at {
            let in_use =
                |route: &Route| route.target.is_none() || link.now < route.asked + TRUSTED_FOR;
            self.known.retain(|_, routes| routes.iter().flatten().any(in_use));
            self.prune_at = 2 * self.known.len() + 1;
        }
        self.last_id += 1;
        let id = RouteId(self.last_id);
        requests.ask(link, &BindingQuery::new(address.borrowed()), Purpose::Route(id));
        let routes = self.known.entry(address.clone()).or_default();
        routes[slot(routing)] =
            Some(Route { id, target: None, asked: link.now, quiet_until: link.now });
        let kind = QueryKind::Lookup(Box::new(Lookup::new(address.clone(), routing)), Vec::new());
        self.queries.insert(id, Query { address, routing, kind });
        id
    }

    pub(super) fn handle_reply(
        &mut self,
        link: &mut Link,
        requests: &mut Requests,
        id: RouteId,
        reply: Result<Reply, Error>,
    ) -> Finding {
        let Some(Query { address, routing, kind }) = self.queries.remove(&id) else {
            return Finding::Nothing;
        };
        let quiet_until = link.now + self.pause();
        let routes = self.known.get_mut(&address).map(|routes| &mut routes[slot(routing)]);
        let mut replaced = None;
        let route = routes.filter(|route| route.as_ref().is_some_and(|route| route.id == id));
        let route = route.unwrap_or(&mut replaced);
        let unfinished = match kind {
            QueryKind::Lookup(mut lookup, waiters) => {
                match lookup.handle_reply(reply, link.version) {
                    Step::Ask(request) => {
                        requests.ask(link, &*request, Purpose::Route(id));
                        QueryKind::Lookup(lookup, waiters)
                    }
                    Step::Done(found) => {
                        *route = found.clone().ok().map(|it| Route {
                            id,
                            target: Some(it),
                            asked: link.now,
                            quiet_until,
                        });
                        let (calls, sends) =
                            waiters.into_iter().partition::<Vec<_>, _>(|id| self.checks.remove(id));
                        for id in calls {
                            link.emit(Event::Replied {
                                id,
                                result: found.clone().map(|_| Reply::Done),
                            });
                        }
                        return Finding::Looked(sends, found.map(drop));
                    }
                }
            }
            QueryKind::Watch(count) => {
                let target = route.as_ref().and_then(|route| route.target.as_ref());
                let target = target.unwrap_or(&Target::AnyQueue);
                if !matches!(&reply, Ok(Reply::Address(info)) if target.is_in(info)) {
                    *route = None;
                    return Finding::Gone(
                        id,
                        Error::NoQueue { address, reason: "has lost its queue" },
                    );
                }
                if count == 1 {
                    return Finding::Nothing;
                }
                QueryKind::Watch(count - 1)
            }
        };
        self.queries.insert(id, Query { address, routing, kind: unfinished });
        Finding::Nothing
    }

    /// The next sends wait for a lookup, as after this client has deleted a queue.
    pub(in crate::channel::client) fn distrust(&mut self) {
        for route in self.known.values_mut().flatten() {
            route.take_if(|route| route.target.is_some());
        }
    }
}
