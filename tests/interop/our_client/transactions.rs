//! Commits and rollbacks, local and XA.

use artemis_core_codec::types::Xid;

use super::*;

const KINDS: [Transactions; 3] = [Transactions::Implicit, Transactions::Local, Transactions::Xa];

/// A session whose transactions are begun and ended in one way, whatever their kind.
struct Teller {
    peer: Peer,
    kind: Transactions,
    xid: Xid,
}

fn xid(name: String) -> Xid {
    Xid { format_id: 1, branch_qualifier: "b".into(), global_transaction_id: name.into() }
}

impl Teller {
    fn open(broker: &Broker, kind: Transactions, name: &str) -> Self {
        let settings =
            SessionSettings::new().with_transactions(kind).with_recovery(Recovery::Durable);
        let mut teller = Self { peer: Peer::open(broker, settings), kind, xid: xid(name.into()) };
        teller.begin();
        teller
    }

    fn begin(&mut self) {
        if self.kind == Transactions::Xa {
            self.xid.format_id += 1;
            self.peer.call(XaStart::new(self.xid.clone())).unwrap();
        }
    }

    fn end(&mut self, commit: bool) -> Result<Reply, Error> {
        let (peer, xid) = (&mut self.peer, self.xid.clone());
        let result = match (self.kind, commit) {
            (Transactions::Xa, _) => {
                peer.call(XaEnd::new(xid.clone())).and_then(|_| match commit {
                    true => peer
                        .call(XaPrepare::new(xid.clone()))
                        .and_then(|_| peer.call(XaCommit::new(xid))),
                    false => peer.call(XaRollback::new(xid)),
                })
            }
            (_, true) => peer.call(Commit::new()),
            (_, false) => peer.call(Rollback::new()),
        };
        self.begin();
        result
    }
}

#[test]
fn a_transaction_keeps_only_what_is_committed() {
    for broker in Broker::each() {
        for kind in [Transactions::Local, Transactions::Xa] {
            let queue = &format!("transacted.{kind:?}");
            let mut teller = Teller::open(broker, kind, queue);
            let producer = teller.peer.producer(queue, ProducerSettings::new());
            for commit in [false, true] {
                teller.peer.send(producer, queue, true);
                assert_eq!(teller.end(commit), Ok(Reply::Done));
            }
            assert_eq!(broker.drain(queue), [1]);
        }
    }
}

#[test]
fn a_rollback_voids_what_was_delivered_ahead() {
    for broker in Broker::each() {
        for kind in KINDS {
            let queue = &format!("voided.{kind:?}");
            Peer::stock(broker, queue, 10);
            let mut teller = Teller::open(broker, kind, queue);
            let consumer = teller.peer.consumer(queue, ConsumerSettings::new());
            assert_eq!(teller.peer.take(consumer).number, 0);
            teller.end(false).unwrap();
            let again = teller.peer.take(consumer);
            assert_eq!((again.number, again.deliveries), (0, 2), "{kind:?}");
            teller.peer.acknowledge(consumer, again).unwrap();
            teller.end(true).unwrap();
            let next = teller.peer.take(consumer);
            assert_eq!((next.number, next.deliveries), (1, 1), "{kind:?}");
            teller.end(false).unwrap();
            teller.peer.close();
            assert_eq!(broker.drain(queue), Vec::from_iter(1..10));
        }
    }
}

#[test]
fn a_rollback_voids_a_half_read_large_message() {
    for broker in Broker::each() {
        for kind in KINDS {
            let (queue, body) = (&format!("half.{kind:?}"), body(5, 1_000_000));
            let message = MessageBuilder::new().address(queue.as_str()).bytes(&body).detach();
            Peer::open(broker, SessionSettings::new()).publish(&message).unwrap();
            let mut teller = Teller::open(broker, kind, queue);
            let consumer =
                teller.peer.consumer(queue, ConsumerSettings::new().with_window(200_000));
            teller.peer.take(consumer);
            teller.end(false).unwrap();

            let Event::LargeMessage(_, start) = teller.peer.receive(consumer) else { panic!() };
            assert_eq!(start.delivery_count, 2);
            let mut read = Vec::new();
            while read.len() < body.len() {
                let Event::Chunk(_, it) = teller.peer.receive(consumer) else { panic!() };
                read.extend_from_slice(&it.chunk);
            }
            assert!(read == body);
        }
    }
}

#[test]
fn rollbacks_lead_to_the_dead_letter_queue() {
    for broker in Broker::each() {
        for kind in KINDS {
            let queue = &format!("poison.{kind:?}");
            Peer::stock(broker, queue, 2);
            let mut teller = Teller::open(broker, kind, queue);
            let consumer = teller.peer.consumer(queue, ConsumerSettings::new());
            for expected in [(0, 1), (0, 2), (0, 3), (1, 1)] {
                let taken = teller.peer.take(consumer);
                assert_eq!((taken.number, taken.deliveries), expected, "{kind:?}");
                teller.end(false).unwrap();
            }
            assert_eq!(broker.drain("dead"), [0]);
        }
    }
}

#[test]
fn a_failed_xa_commit_is_an_error() {
    for broker in Broker::each() {
        let mut peer =
            Peer::open(broker, SessionSettings::new().with_transactions(Transactions::Xa));
        let result = peer.call(XaCommit::new(xid("never started".into())));
        assert!(matches!(result, Err(Error::Xa { code: -4, .. })), "{result:?}");
    }
}

#[test]
fn a_rejected_send_fails_the_commit() {
    for broker in Broker::each() {
        for kind in [Transactions::Local, Transactions::Xa] {
            let queue = &format!("doomed.{kind:?}");
            let mut teller = Teller::open(broker, kind, queue);
            let producer = teller.peer.producer(queue, ProducerSettings::new());
            teller.peer.send(producer, queue, true);
            teller
                .peer
                .publish(&MessageBuilder::new().address("manual.none").text("tea"))
                .unwrap_err();
            assert_eq!(teller.end(true), Err(Error::RolledBack));
            assert_eq!(broker.drain(queue), [0_u64; 0]);
        }
    }
}

#[test]
fn a_transaction_that_spans_a_cut_fails_at_its_commit() {
    for broker in Broker::each() {
        for kind in [Transactions::Local, Transactions::Xa] {
            let queue = &format!("spanning.{kind:?}");
            let mut teller = Teller::open(broker, kind, queue);
            let producer = teller.peer.producer(queue, ProducerSettings::new());
            teller.peer.send(producer, queue, true);
            teller.peer.settle();
            teller.peer.cut();
            assert_eq!(teller.end(true), Err(Error::RolledBack));
            teller.peer.send(producer, queue, true);
            assert_eq!(teller.end(true), Ok(Reply::Done));
            assert_eq!(broker.drain(queue), [1]);
        }
    }
}
