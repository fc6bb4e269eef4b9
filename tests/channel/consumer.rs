use artemis_core_codec::channel::broker::{ConsumerBalance, Unacknowledged};
use artemis_core_codec::packet::{FlowToken, ForceDelivery};
use artemis_core_codec::types::{ConsumerId, MessageId};

fn after_tokens(credits: &[i32]) -> ConsumerBalance {
    let mut balance = ConsumerBalance::default();
    for &credits in credits {
        balance.handle_token(&FlowToken::new(ConsumerId(0), credits));
    }
    balance
}

#[test]
fn tokens_add_up_except_for_the_two_commands() {
    for (tokens, bytes, can_deliver) in [
        (&[][..], Some(0), false),
        (&[1], Some(1), true),
        (&[100, 50, -2], Some(148), true),
        (&[i32::MAX, i32::MAX], Some(2 * i64::from(i32::MAX)), true),
        (&[100, 0], Some(0), false),
        (&[100, -1, 0, 5], None, true),
    ] {
        let balance = after_tokens(tokens);
        assert_eq!((balance.bytes(), balance.can_deliver()), (bytes, can_deliver), "{tokens:?}");
    }
}

#[test]
fn a_debt_is_paid_off_before_the_next_delivery() {
    let mut balance = after_tokens(&[1]);
    balance.spend(500);
    balance.handle_token(&FlowToken::new(ConsumerId(0), 499));
    assert!(!balance.can_deliver());
    balance.handle_token(&FlowToken::new(ConsumerId(0), 1));
    assert!(balance.can_deliver());

    let mut unlimited = after_tokens(&[-1]);
    for balance in [&mut balance, &mut unlimited] {
        balance.spend(usize::MAX);
        balance.spend(usize::MAX);
    }
    assert_eq!((balance.can_deliver(), unlimited.can_deliver()), (false, true));
}

fn delivered(ids: &[i64]) -> Unacknowledged<i64> {
    let mut unacknowledged = Unacknowledged::default();
    for &id in ids {
        assert_eq!(unacknowledged.push(MessageId(id), id), None);
    }
    unacknowledged
}

#[test]
fn an_acknowledgement_covers_what_was_sent_earlier_whatever_the_ids() {
    let mut waiting = delivered(&[9, 2, 7, 1, 5]);
    assert_eq!(waiting.acknowledge_one(MessageId(2)), Some(2));
    assert_eq!(waiting.acknowledge_up_to(MessageId(7)), Some(vec![9, 7]));
    assert_eq!((waiting.len(), waiting.is_empty()), (2, false));
    assert_eq!([(); 3].map(|()| waiting.pop_oldest()), [Some(1), Some(5), None]);
    assert!(waiting.is_empty());
}

#[test]
fn an_unknown_or_repeated_acknowledgement_covers_nothing() {
    let mut waiting = delivered(&[1, 2, 3]);
    waiting.pop_oldest();
    for id in [1, 4].map(MessageId) {
        assert_eq!((waiting.acknowledge_up_to(id), waiting.acknowledge_one(id)), (None, None));
    }
    assert_eq!(waiting.len(), 2);
}

#[test]
fn a_second_delivery_takes_the_place_of_the_first() {
    let mut waiting = delivered(&[1, 2]);
    assert_eq!(waiting.push(MessageId(1), -1), Some(1));
    assert_eq!(waiting.acknowledge_up_to(MessageId(1)), Some(vec![2, -1]));
}

#[test]
fn the_marker_carries_the_sequence_and_overtakes_nothing() {
    let marker = ForceDelivery::new(ConsumerId(3), 42).marker("q".into());
    assert_eq!((marker.consumer_id, marker.delivery_count), (ConsumerId(3), 0));
    let headers = &marker.message.headers;
    assert_eq!(headers.forced_delivery_sequence(), Ok(Some(42)));
    assert_eq!(
        (&headers.address, headers.priority, headers.durable),
        (&Some("q".into()), 0, false)
    );
    assert_eq!(marker.message.body[..], [0; 4]);
}

#[test]
fn gaps_behind_a_stuck_message_change_nothing() {
    let mut waiting = delivered(&[0]);
    for id in 1..1_000 {
        waiting.push(MessageId(id), id);
        if id % 100 != 0 {
            assert_eq!(waiting.acknowledge_one(MessageId(id)), Some(id));
        }
    }
    assert_eq!(waiting.acknowledge_up_to(MessageId(300)), Some(vec![0, 100, 200, 300]));
    assert_eq!((waiting.pop_oldest(), waiting.len()), (Some(400), 5));
}

#[test]
fn gaps_behind_a_stuck_message_take_no_memory() {
    let mut waiting = delivered(&[0]);
    let held = allocation_counter::measure(|| {
        for id in (1..20_000).step_by(2) {
            let pair = [id, id + 1];
            pair.iter().for_each(|&id| _ = waiting.push(MessageId(id), id));
            pair.iter().for_each(|&id| _ = waiting.acknowledge_one(MessageId(id)));
        }
    });
    assert!(held.bytes_max < 1_000, "{held:?}");
}
