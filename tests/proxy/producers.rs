//! A producer gets what it asks for, and the broker is asked for what it gets.

use artemis_core_codec::Packet;
use artemis_core_codec::packet::{
    CreditGrant, CreditRefusal, CreditRequest, SendLarge, SendMessage,
};

use crate::{Line, SESSION, message};

const REQUEST: i32 = 32_768;

/// What each peer has counted.
#[derive(Default)]
struct Books {
    client_balance: i64,
    broker_granted: i64,
    broker_received: i64,
}

/// Asks for credit, and gives the amount that reaches the broker.
fn ask(line: &mut Line) -> i32 {
    line.client_sends(SESSION, CreditRequest::new(REQUEST, line.client_address.as_str().into()))
        .unwrap();
    match &line.broker_reads()[..] {
        [Packet::CreditRequest(request)] => request.credits,
        other => panic!("{other:?}"),
    }
}

fn grant(line: &mut Line, credits: i32) {
    line.broker_sends(SESSION, CreditGrant::new(credits, line.broker_address.as_str().into()))
        .unwrap();
    let expected = CreditGrant::new(REQUEST, line.client_address.as_str().into());
    assert_eq!(line.client_reads(), [expected.into()]);
}

/// Sends as Java does, asking for more whenever it has less than it asks for.
fn produce(line: &mut Line, count: usize) -> Books {
    let mut books = Books::default();
    for number in 0..count {
        if books.client_balance < REQUEST.into() {
            let credits = ask(line);
            grant(line, credits);
            books.client_balance += i64::from(REQUEST);
            books.broker_granted += i64::from(credits);
        }
        let message = message(&line.client_address, 100 + number % 37);
        let (cost, send) = match number % 10 {
            9 => (message.headers.credit_cost(), Packet::from(SendLarge::new(message.headers))),
            _ => (message.credit_cost(), SendMessage::new(message).into()),
        };
        books.client_balance -= cost as i64;
        line.client_sends(SESSION, send).unwrap();
        books.broker_received += match &line.broker_reads()[..] {
            [Packet::SendMessage(send)] => send.message.credit_cost(),
            [Packet::SendLarge(send)] => send.headers.credit_cost(),
            other => panic!("{other:?}"),
        } as i64;
        assert!(books.broker_received <= books.broker_granted, "overdrawn at {number}");
    }
    books
}

#[test]
fn the_broker_never_gets_more_than_it_granted_and_grants_little_more() {
    for growth in [0, 5, 500, -5, -500] {
        let books = produce(&mut Line::open(growth, -1), 10_000);
        let window = 2 * i64::from(REQUEST) * if growth == 500 { 9 } else { 2 };
        assert!(books.broker_granted - books.broker_received <= window, "{growth}");
    }
}

#[test]
fn requests_that_wait_are_each_answered_with_the_clients_amount() {
    let mut line = Line::open(50, -1);
    produce(&mut line, 100);
    let mut waiting = Vec::new();
    for size in 0..200 {
        line.client_sends(SESSION, SendMessage::new(message("orders", size))).unwrap();
        line.broker_reads();
        waiting.push(ask(&mut line));
    }
    assert!(waiting[0] != REQUEST && waiting[199] == REQUEST, "only so many are kept");
    waiting.into_iter().for_each(|credits| grant(&mut line, credits));
}

#[test]
fn a_refusal_is_translated_whether_or_not_its_grant_follows() {
    let mut line = Line::open(50, -1);
    produce(&mut line, 100);
    for round in 0..500 {
        line.client_sends(SESSION, SendMessage::new(message("orders", 10))).unwrap();
        line.broker_reads();
        let credits = ask(&mut line);
        assert!(credits > REQUEST);
        let refusal = CreditRefusal::new(credits, line.broker_address.as_str().into());
        line.broker_sends(SESSION, refusal).unwrap();
        assert_eq!(line.client_reads(), [CreditRefusal::new(REQUEST, "orders".into()).into()]);
        if round % 100 == 0 {
            grant(&mut line, credits);
        }
    }
}

#[test]
fn a_session_may_go_through_any_number_of_addresses() {
    let mut line = Line::open(5, -1);
    for number in 0..25_000 {
        line.client_sends(SESSION, CreditRequest::new(1, number.to_string().into())).unwrap();
    }
    line.broker_reads();
    produce(&mut line, 1000);
}
