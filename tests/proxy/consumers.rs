//! A consumer gets every message, and about a window of them at a time, whatever deliveries become.

use std::collections::VecDeque;

use artemis_core_codec::channel::broker::ConsumerBalance;
use artemis_core_codec::packet::{
    CloseConsumer, Deliver, DeliverChunk, DeliverLarge, FlowToken, ForceDelivery, PacketsConfirmed,
};
use artemis_core_codec::types::{ConsumerId, Payload};
use artemis_core_codec::{Encode, Packet};

use crate::{LATEST, Line, SESSION, message};

const CONSUMER: ConsumerId = ConsumerId(3);

/// A broker with an endless queue, and a client that takes one frame at a time.
struct Run {
    line: Line,
    balance: ConsumerBalance,
    delivered: usize,
    /// The sizes of the frames that the client has and has not consumed.
    buffer: VecDeque<usize>,
    /// The packets that the client has sent and that the broker has received.
    sent: i32,
    received: i32,
}

impl Run {
    fn new(growth: isize) -> Self {
        let (line, balance) = (Line::open(growth, 1000), ConsumerBalance::new());
        Self { line, balance, delivered: 0, buffer: VecDeque::new(), sent: 0, received: 0 }
    }

    fn next_delivery(&mut self) -> Packet {
        self.delivered += 1;
        let message = message(&self.line.broker_address, self.delivered % 50);
        match self.delivered % 20 {
            0 => DeliverLarge::new(CONSUMER, 300, message.headers).into(),
            1 => DeliverChunk::new(Payload(vec![0; 300].into()), false, CONSUMER).into(),
            _ => Deliver::new(message, CONSUMER).into(),
        }
    }

    /// Sends a token, and lets the broker do all that it can.
    fn grant(&mut self, credits: usize) {
        self.line.client_sends(SESSION, FlowToken::new(CONSUMER, credits as i32)).unwrap();
        self.sent += 1;
        while let tokens @ [_, ..] = &self.line.broker_reads()[..] {
            for token in tokens {
                let Packet::FlowToken(token) = token else { panic!("{token:?}") };
                self.balance.handle_token(token);
                self.received += 1;
            }
            while self.balance.can_deliver() {
                let delivery = self.next_delivery();
                self.balance.spend(delivery.encoded_len(LATEST).unwrap());
                self.line.broker_sends(SESSION, delivery).unwrap();
            }
        }
        let deliveries = self.line.client_reads();
        self.buffer.extend(deliveries.iter().map(|packet| packet.encoded_len(LATEST).unwrap()));
    }

    /// As Java does: the whole window at first, and then what was consumed, once that is half of it.
    fn consume(&mut self, window: usize, count: usize) {
        self.grant(window);
        let mut owed = 0;
        for number in 0..count {
            // What the broker sends for one token can grow before the next token makes up for it.
            assert!(self.buffer.iter().sum::<usize>() < 2 * window, "flooded at {number}");
            owed += self.buffer.pop_front().unwrap_or_else(|| panic!("stalled at {number}"));
            if owed >= window / 2 {
                self.grant(std::mem::take(&mut owed));
            }
        }
    }
}

#[test]
fn deliveries_that_shrink_or_grow_neither_stall_nor_flood() {
    // At 500, the broker's window is gone before the client has had half of its own.
    for growth in [0, 5, 500, -5, -40] {
        let mut run = Run::new(growth);
        run.consume(20_000, 5000);
        assert!(growth > 0 || run.received == run.sent, "no token is added without need");
    }
}

#[test]
fn a_consumer_without_a_window_gets_one_message_at_a_time() {
    for growth in [0, 500, -500] {
        let mut run = Run::new(growth);
        for _ in 0..100 {
            run.grant(1);
            assert_eq!(run.buffer.len(), 1);
            let size = run.buffer.pop_front().unwrap();
            run.grant(size - 1);
            assert_eq!((run.buffer.len(), run.balance.bytes()), (0, Some(0)));
        }
    }
}

#[test]
fn confirmations_leave_out_the_tokens_that_the_proxy_added() {
    let mut run = Run::new(500);
    for _ in 0..5 {
        run.grant(10_000);
        assert!(run.received > run.sent);
        run.line.broker_sends(SESSION, PacketsConfirmed::new(run.received - 1)).unwrap();
        assert_eq!(run.line.client_reads(), [PacketsConfirmed::new(run.sent - 1).into()]);
    }
}

#[test]
fn commands_pass_as_they_are_and_markers_are_free() {
    let mut line = Line::open(500, -1);
    let delivery = Deliver::new(message(&line.broker_address, 10), CONSUMER);
    let marker = ForceDelivery::new(CONSUMER, 1).marker(line.broker_address.as_str().into());
    let passes = |line: &mut Line, credits| {
        line.client_sends(SESSION, FlowToken::new(CONSUMER, credits)).unwrap();
        assert_eq!(line.broker_reads(), [FlowToken::new(CONSUMER, credits).into()]);
    };
    passes(&mut line, 10_000);
    line.broker_sends(SESSION, marker).unwrap();
    passes(&mut line, 7);

    line.broker_sends(SESSION, delivery.clone()).unwrap();
    passes(&mut line, 0);
    passes(&mut line, 7);
    passes(&mut line, -1);
    line.broker_sends(SESSION, delivery).unwrap();
    passes(&mut line, 7);
}

#[test]
fn a_closed_consumer_gets_no_token() {
    let mut line = Line::open(500, -1);
    line.client_sends(SESSION, FlowToken::new(CONSUMER, 1000)).unwrap();
    line.client_sends(SESSION, CloseConsumer::new(CONSUMER)).unwrap();
    line.broker_sends(SESSION, Deliver::new(message(&line.broker_address, 10), CONSUMER)).unwrap();
    assert_eq!(line.broker_reads().len(), 2);
}
