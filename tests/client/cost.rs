//! Cost follows the work.

use allocation_counter::measure;
use artemis_core_codec::credit::Mode;

use crate::script::*;

#[test]
fn a_send_and_its_reply_allocate_nothing() {
    for recovery in [Recovery::Off, Recovery::All] {
        let mut script = Script::open(136, SessionSettings::new().with_recovery(recovery));
        let (producer, message, now) = (script.producer(to("a")), message(true), script.now);
        let grant = script.encode(CHANNEL, CreditGrant::new(32_768, SimpleString::from("a")));
        let reply = |id| NullResponse::new().with_correlation_id(Some(CorrelationId(id)));
        let replies: Vec<_> = (1..=4000).map(|id| script.encode(CHANNEL, reply(id))).collect();
        let mut accepted = 0;
        let mut run = |replies: &[Vec<u8>]| {
            let client = &mut script.client;
            for (index, reply) in replies.iter().enumerate() {
                if index % 100 == 0 {
                    client.handle_input(&grant, now);
                }
                client.send(producer, &message, now).unwrap();
                client.handle_written(client.output().len());
                client.handle_input(reply, now);
                while let Some(event) = client.poll_event() {
                    accepted += usize::from(matches!(event, Event::Settled { result: Ok(()), .. }));
                }
            }
        };
        run(&replies[..2000]);
        assert_eq!(measure(|| run(&replies[2000..])).count_total, 0);
        assert_eq!(accepted, 4000);
    }
}

#[test]
fn idle_producers_keep_nothing_of_their_messages() {
    const PRODUCERS: i64 = 1000;
    for size in [100_000, 100 << 10] {
        let mut script = Script::open(136, unmetered().with_recovery(Recovery::All));
        let message = MessageBuilder::new().bytes(&vec![7; size]).detach();
        let held = measure(|| {
            for _ in 0..PRODUCERS {
                let producer = script.producer(to("a"));
                script.client.send(producer, &message, script.now).unwrap();
                script.agree();
                assert!(matches!(script.settled()[..], [(_, Ok(()))]));
            }
        });
        eprintln!("{} bytes held", held.bytes_current);
        assert!(held.bytes_current < PRODUCERS * 1000);
    }
}

#[test]
fn no_mode_sends_without_a_grant() {
    let credits = CreditSettings::new().with_mode(Mode::Overdraft);
    let mut script = Script::open(136, SessionSettings::new().with_credits(credits));
    let producer = script.producer(to("a"));
    script.send(producer);
    assert_eq!((script.sends().len(), script.readiness(producer)), (0, Readiness::Busy));
}
