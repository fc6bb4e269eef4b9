//! The plain manager, in waiting mode.

use artemis_core_codec::credit::{
    Acquire, AcquireError, CreditManager, CreditSettings, Event, InvalidWindow, Mode,
    NegativeCredits, Window,
};

use crate::support::*;

fn sizes(manager: &mut CreditManager) -> (usize, usize) {
    let sizes = manager.sizes();
    (sizes.addresses, sizes.idle)
}

fn grant_requests(manager: &mut CreditManager) {
    for event in events(manager) {
        if let Event::Request { address, credits } = event {
            manager.handle_grant(&address, credits).unwrap();
        }
    }
}

#[test]
fn the_defaults_are_those_of_artemis() {
    let CreditSettings { window, mode, max_idle, .. } = CreditSettings::default();
    assert_eq!((window.bytes(), mode, max_idle), (Some(65_536), Mode::Waiting, 1_000));
    assert_eq!(Window::default(), window);
}

#[test]
fn a_window_that_cannot_work_cannot_be_made() {
    for size in [i32::MIN, -2, 0, 1] {
        assert_eq!(Window::try_from(size), Err(InvalidWindow(size.into())));
    }
    for size in [2, i32::MAX] {
        assert_eq!(Window::try_from(size).unwrap().bytes(), Some(size as u32));
    }
    assert_eq!(Window::new(1 << 31), Err(InvalidWindow(1 << 31)));
    assert_eq!(Window::try_from(-1), Ok(Window::OFF));
}

#[test]
fn a_new_address_asks_for_half_a_window_once() {
    let mut it = OneProducer::new(window(1_001));
    let _second = it.manager.producer(&orders()).unwrap();
    assert_eq!(it.events(), [request(500)]);
    assert_eq!(it.books(), (0, 500));
}

#[test]
fn a_send_asks_when_no_more_than_half_a_window_is_left() {
    let mut it = OneProducer::funded(window(1_000));
    assert!(it.try_send(100));
    assert_eq!(it.events(), [request(500)]);
    it.grant(500);

    assert!(it.try_send(399) && it.try_send(1));
    assert_eq!((it.events(), it.books()), (vec![], (500, 0)));
    assert!(it.try_send(0));
    assert_eq!(it.events(), [request(500)]);
    assert!(it.try_send(500));
    assert_eq!((it.events(), it.books()), (vec![], (0, 500)));
}

#[test]
fn a_large_send_asks_for_its_cost_less_what_is_coming() {
    let mut it = OneProducer::new(window(1_000));
    it.queue(2_000);
    assert_eq!(it.events(), [request(500), request(1_500), blocked()]);
}

#[test]
fn a_request_too_large_for_one_packet_goes_in_parts() {
    let mut it = OneProducer::funded(window(2));
    let ticket = it.queue(u32::MAX);
    let requests = it.requests();
    assert_eq!(requests, [i32::MAX, i32::MAX, 1]);
    requests.into_iter().for_each(|credits| it.grant(credits));
    assert_eq!(it.manager.claim(ticket), Some(Ok(())));
    assert_eq!(it.books(), (1, 0));
}

#[test]
fn a_failed_try_is_told_when_to_try_again() {
    let mut it = OneProducer::new(window(1_000));
    let outcome = it.manager.try_acquire(&it.producer, 400, at(0));
    assert_eq!(outcome, Err(AcquireError::WouldBlock(orders())));
    assert!(!it.try_send(300) && !it.try_send(450));
    assert_eq!(it.events(), [request(500), blocked()]);
    it.grant(299);
    assert_eq!(it.events(), []);
    it.grant(1);
    assert_eq!(it.events(), [unblocked()]);

    // The old block's cost is forgotten.
    assert!(!it.try_send(400));
    it.grant(99);
    assert_eq!(it.events(), [request(300), blocked()]);
}

#[test]
fn what_small_sends_take_from_one_that_was_turned_away_is_asked_for_again() {
    let mut it = OneProducer::funded(window(1_000));
    assert!(!it.try_send(2_000));
    assert_eq!(it.requests(), [2_000]);
    it.grant(1_000);
    assert!(it.try_send(500));
    assert_eq!((it.events(), it.books()), (vec![], (1_000, 1_000)));
    assert!(it.try_send(1));
    assert_eq!(it.events(), [request(1_000)]);
}

#[test]
fn queued_sends_go_in_order_and_nothing_passes_them() {
    let mut it = OneProducer::new(window(1_000));
    let (first, second) = (it.queue(400), it.queue(1));
    it.events();
    it.grant(399);
    assert!(!it.try_send(1));
    assert_eq!((it.manager.claim(first), it.manager.claim(second)), (None, None));

    it.grant(100);
    it.grant(1);
    assert_eq!(it.events(), [Event::Ready(first)]);
    assert_eq!((it.manager.claim(second), it.books()), (None, (500, 0)));
    assert_eq!(it.manager.claim(first), Some(Ok(())));
    assert_eq!(it.manager.claim(first), None);
    assert_eq!(it.events(), [Event::Ready(second), request(500)]);
    assert_eq!(it.manager.claim(second), Some(Ok(())));
    assert_eq!((it.events(), it.books()), (vec![unblocked()], (99, 500)));
}

#[test]
fn cancelling_loses_no_credit_and_moves_the_next_send_up() {
    let mut it = OneProducer::new(window(1_000));
    let (first, second) = (it.queue(400), it.queue(500));
    it.events();
    it.grant(500);
    it.manager.cancel(first);
    assert_eq!(it.events(), [Event::Ready(second)]);
    assert_eq!((it.manager.claim(first), it.books()), (None, (500, 0)));
    assert_eq!(it.manager.claim(second), Some(Ok(())));
}

#[test]
fn an_address_stays_blocked_after_its_last_send_gives_up() {
    let mut it = OneProducer::new(window(1_000));
    let (first, last) = (it.queue(100), it.queue(400));
    it.events();
    it.manager.cancel(first);
    it.manager.cancel(last);
    it.grant(399);
    assert_eq!(it.events(), []);
    it.grant(1);
    assert_eq!(it.events(), [unblocked()]);
}

#[test]
fn a_refusal_drops_the_balance_and_fails_only_those_waiting() {
    let mut it = OneProducer::funded(window(1_000));
    let (first, second) = (it.queue(600), it.queue(1));
    it.events();
    it.refuse(600);
    it.refuse(600);
    it.manager.cancel(second);
    assert_eq!((it.events(), it.books()), (vec![Event::Ready(first), refused()], (0, 0)));
    assert_eq!(it.manager.claim(first), Some(Err(AcquireError::Full(orders()))));
    assert_eq!((it.manager.claim(first), it.manager.claim(second)), (None, None));
    let snapshot = it.manager.snapshot(&orders()).unwrap();
    assert_eq!((snapshot.refused, snapshot.blocked_since), (true, None));

    let next = it.queue(10);
    assert_eq!(it.events(), [request(500), blocked()]);
    it.grant(500);
    assert_eq!(it.manager.claim(next), Some(Ok(())));
}

#[test]
fn a_late_grant_is_used_and_ends_the_refusal_at_the_next_send() {
    let mut it = OneProducer::new(window(1_000));
    it.events();
    it.refuse(500);
    it.grant(1_000);
    assert!(it.try_send(1));
    assert!(!it.manager.snapshot(&orders()).unwrap().refused);
    assert_eq!((it.events(), it.books()), (vec![refused()], (999, 0)));
}

#[test]
fn surplus_is_capped_at_the_window_or_twice_the_largest_request() {
    let mut it = OneProducer::funded(window(1_000));
    it.grant(i32::MAX);
    assert_eq!(it.books(), (1_000, 0));
    assert!(it.try_send(1) && it.try_send(1));
    it.grant(i32::MAX);
    assert_eq!(it.books(), (1_000, 0));

    it.queue(3_000);
    it.events();
    it.grant(i32::MAX);
    assert_eq!(it.books(), (6_000, 0));
}

#[test]
fn a_grant_cannot_answer_a_request_that_was_never_polled() {
    let mut it = OneProducer::new(window(1_000));
    it.grant(500);
    assert_eq!(it.books(), (500, 500));
    assert_eq!(it.events(), [request(500)]);
}

#[test]
fn negative_amounts_are_errors_and_unknown_addresses_are_ignored() {
    let mut it = OneProducer::funded(window(1_000));
    assert_eq!(it.manager.handle_grant(&orders(), -1), Err(NegativeCredits(-1)));
    assert_eq!(it.manager.handle_refusal(&orders(), i32::MIN), Err(NegativeCredits(i32::MIN)));
    assert_eq!(it.manager.handle_grant(&orders(), 0), Ok(()));
    assert_eq!(it.manager.handle_grant(&name("orders::q"), 7), Ok(()));
    assert_eq!(it.manager.handle_refusal(&name("other"), 7), Ok(()));
    assert_eq!((it.events(), it.books(), sizes(&mut it.manager)), (vec![], (500, 0), (1, 0)));
}

#[test]
fn a_reset_asks_for_a_window_or_for_the_waiting_send() {
    let mut it = OneProducer::funded(window(1_000));
    assert!(it.try_send(1));
    it.manager.reset();
    assert_eq!((it.events(), it.books()), (vec![request(1_000)], (0, 1_000)));

    let ticket = it.queue(5_000);
    it.manager.reset();
    assert_eq!(it.events(), [Event::Ready(ticket), blocked(), request(5_000)]);
    assert_eq!(it.manager.claim(ticket), Some(Err(AcquireError::Reset(orders()))));
}

#[test]
fn a_reset_makes_room_for_a_send_that_had_not_asked_yet() {
    let mut it = OneProducer::new(window(1_000));
    let first = it.queue(1);
    assert!(!it.try_send(5_000));
    it.events();
    it.grant(500);
    assert_eq!(it.manager.claim(first), Some(Ok(())));
    it.manager.reset();
    assert_eq!(it.requests(), [5_000]);
    it.grant(i32::MAX);
    assert_eq!((it.events(), it.books()), (vec![unblocked()], (10_000, 0)));
}

#[test]
fn a_reset_ends_a_refusal() {
    let mut it = OneProducer::funded(window(1_000));
    it.refuse(0);
    it.manager.reset();
    assert!(!it.manager.snapshot(&orders()).unwrap().refused);
}

#[test]
fn closing_fails_every_send_and_withdraws_the_requests() {
    let closed = AcquireError::Closed(orders());
    let mut it = OneProducer::new(window(1_000));
    let ticket = it.queue(1);
    assert!(!it.manager.is_closed());
    it.manager.close();
    assert!(it.manager.is_closed());
    assert_eq!(it.events(), [Event::Ready(ticket), blocked()]);
    assert_eq!(it.manager.claim(ticket), Some(Err(closed.clone())));
    assert_eq!(it.manager.acquire(&it.producer, 0, at(0)), Err(closed.clone()));
    assert_eq!(it.manager.try_acquire_anonymous(&orders(), 0, at(0)), Err(closed.clone()));
    assert_eq!(it.manager.producer(&orders()).unwrap_err(), closed);
    assert_eq!(sizes(&mut it.manager), (0, 0));
}

#[test]
fn a_handle_dies_with_its_manager() {
    for settings in [window(1_000), CreditSettings::new().with_window(Window::OFF)] {
        let mut old = OneProducer::funded(settings);
        assert!(old.try_send(1));
        drop(old.manager);
        let mut new = OneProducer::funded(settings);
        let outcome = new.manager.try_acquire(&old.producer, 1, at(0));
        assert_eq!(outcome, Err(AcquireError::Closed(orders())));
    }
}

#[test]
fn with_the_window_off_nothing_is_asked_for_or_kept() {
    let mut it = OneProducer::new(CreditSettings::new().with_window(Window::OFF));
    assert_eq!(it.manager.acquire(&it.producer, u32::MAX, at(0)), Ok(Acquire::Paid));
    assert_eq!(it.manager.try_acquire_anonymous(&name("other"), u32::MAX, at(0)), Ok(()));
    it.refuse(1);
    it.manager.reset();
    assert!(it.try_send(u32::MAX));
    assert_eq!((it.events(), sizes(&mut it.manager)), (vec![], (0, 0)));
    it.manager.close();
    assert!(!it.try_send(0));
}

#[test]
fn an_address_is_idle_once_its_last_handle_is_dropped() {
    let OneProducer { mut manager, producer } = OneProducer::funded(window(1_000));
    let handles = [producer.clone(), manager.producer(&orders()).unwrap()];
    assert_eq!(manager.snapshot(&orders()).unwrap().producers, 3);
    drop(handles);
    assert_eq!(sizes(&mut manager), (1, 0));
    drop(producer);
    assert_eq!(sizes(&mut manager), (1, 1));

    let _again = manager.producer(&orders()).unwrap();
    assert_eq!(manager.snapshot(&orders()).unwrap().balance, 500);
    assert_eq!((events(&mut manager), sizes(&mut manager)), (vec![], (1, 0)));
}

#[test]
fn the_address_idle_for_longest_goes_first_and_a_named_one_never() {
    let mut manager = CreditManager::new(window(1_000).with_max_idle(3));
    let _named = manager.producer(&name("named")).unwrap();
    for address in ["a", "b", "c", "b", "d", "a", "e"] {
        manager.producer(&name(address)).unwrap();
        grant_requests(&mut manager);
    }
    assert_eq!(sizes(&mut manager), (4, 3));
    let mut kept: Vec<_> = manager.snapshots().map(|it| it.address.to_string()).collect();
    kept.sort();
    assert_eq!(kept, ["a", "d", "e", "named"]);
}

#[test]
fn an_anonymous_send_to_a_new_address_takes_account_of_dropped_handles() {
    let OneProducer { mut manager, .. } = { OneProducer::funded(window(1_000).with_max_idle(0)) };
    assert!(manager.try_acquire_anonymous(&name("other"), 1, at(0)).is_err());
    assert_eq!(manager.snapshot(&orders()), None);
}

#[test]
fn a_snapshot_says_why_a_producer_is_blocked() {
    let mut it = OneProducer::funded(window(1_000));
    for now in [at(7), at(9)] {
        assert!(matches!(it.manager.acquire(&it.producer, 600, now), Ok(Acquire::Queued(_))));
    }
    let seen = it.manager.snapshot(&orders()).unwrap();
    assert_eq!((seen.balance, seen.requested, seen.waiters, seen.producers), (500, 600, 2, 1));
    assert_eq!((&seen.address, seen.blocked_since, seen.refused), (&orders(), Some(at(7)), false));
    assert_eq!(it.manager.snapshots().collect::<Vec<_>>(), [seen]);
}

#[test]
fn errors_name_the_address_and_say_what_to_check() {
    use AcquireError::{Closed, Full, Reset, TimedOut, WouldBlock};
    let address = name("orders\n\u{1b}[2J");
    for (make, hint) in [
        (WouldBlock as fn(_) -> _, "max-disk-usage"),
        (Full, "max-disk-usage"),
        (TimedOut, "max-disk-usage"),
        (Closed, "closed"),
        (Reset, "recreated"),
    ] {
        let error = make(address.clone());
        let message = error.to_string();
        assert_eq!(error.address(), &address);
        assert!(message.contains("\"orders") && message.contains(hint), "{message}");
        assert!(!message.contains(char::is_control), "{message:?}");
    }
}

#[test]
fn credit_that_is_on_its_way_is_not_asked_for_again() {
    let mut session = OneProducer::funded(window(1_000));
    assert!(session.try_send(1));
    assert_eq!(session.requests(), [500]);
    session.grant(300);
    assert_eq!(session.books(), (799, 200));
    assert!(session.try_send(700));
    assert_eq!(session.requests(), [0; 0]);
}

#[test]
fn a_reset_leaves_room_for_twice_the_first_waiters_cost() {
    let mut session = OneProducer::funded(window(1_000));
    assert!(session.try_send(1));
    session.queue(900);
    session.manager.reset();
    session.events();
    session.grant(5_000);
    assert_eq!(session.books(), (1_800, 0));
}
