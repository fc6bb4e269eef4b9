//! The plain manager, in overdraft mode.

use artemis_core_codec::credit::Acquire;

use crate::support::*;

#[test]
fn it_starts_with_a_window_and_no_request() {
    let mut it = OneProducer::new(overdraft(1_001));
    assert_eq!((it.events(), it.books()), (vec![], (1_001, 0)));
}

#[test]
fn a_send_never_waits_and_a_block_is_reported_once() {
    let mut it = OneProducer::new(overdraft(1_000));
    for now in [at(3), at(4), at(5)] {
        assert_eq!(it.manager.acquire(&it.producer, 500, now), Ok(Acquire::Paid));
    }
    assert_eq!((it.events(), it.books()), (vec![request(500), blocked()], (-500, 500)));
    assert_eq!(it.manager.snapshot(&orders()).unwrap().blocked_since, Some(at(4)));
}

#[test]
fn a_debt_that_outlasts_the_grants_is_asked_for_with_a_window_on_top() {
    let mut it = OneProducer::new(overdraft(1_000));
    assert!((0..4).all(|_| it.try_send(500)));
    assert_eq!(it.requests(), [500]);
    it.grant(499);
    assert_eq!(it.events(), []);
    it.grant(1);
    assert_eq!((it.events(), it.books()), (vec![request(1_500)], (-500, 1_500)));
    it.grant(500);
    assert_eq!(it.events(), []);
    it.grant(1);
    assert_eq!(it.events(), [unblocked()]);
}

#[test]
fn a_refusal_ends_the_block_but_not_the_debt_and_nothing_spins() {
    let mut it = OneProducer::new(overdraft(1_000));
    assert!(it.try_send(1_200));
    assert_eq!(it.events(), [request(1_200), blocked()]);
    it.refuse(1_200);
    assert_eq!((it.events(), it.books()), (vec![refused()], (-200, 0)));
    assert!(it.try_send(1));
    assert_eq!(it.events(), [request(500), blocked()]);
}
