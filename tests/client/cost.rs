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
fn a_delivery_and_its_acknowledgement_allocate_nothing() {
    let mut script = Script::open(136, SessionSettings::new());
    let consumer = script.consumer(ConsumerSettings::new().with_ack_mode(AckMode::FireAndForget));
    let frames: Vec<_> = (0..20).map(|id| script.encode(CHANNEL, delivery(consumer, id))).collect();
    let (input, now, mut taken) = (frames.concat(), script.now, 0);
    let mut run = || {
        let client = &mut script.client;
        for _ in 0..500 {
            client.handle_input(&input, now);
            while let Some(Event::Message(_, it)) = client.poll_event() {
                client.acknowledge(consumer, it.message.headers.message_id, now).unwrap();
                taken += 1;
            }
            client.handle_written(client.output().len());
        }
    };
    run();
    assert_eq!(measure(run).count_total, 0);
    assert_eq!(taken, 20_000);
}

#[test]
fn a_kept_message_stays_as_it_came_and_holds_only_its_own_memory() {
    let mut script = Script::open(136, SessionSettings::new());
    let consumer = script.consumer(ConsumerSettings::new());
    let mut pass = |id: i64, size: usize| {
        let mut sent = delivery(consumer, id);
        sent.message.body.0 = vec![id as u8; size].into();
        script.reply(sent);
        script.written();
        let Some(Event::Message(_, it)) = script.events().pop() else { panic!("no message") };
        it.message.body.0
    };
    let mut kept = Vec::with_capacity(200);
    let held = measure(|| {
        for id in 0..200 {
            pass(255, if id % 2 == 0 { 50_000 } else { 100 });
            kept.push(pass(id, 100));
        }
        pass(255, 4 << 20);
    });
    assert!(kept.iter().enumerate().all(|(id, body)| body[..] == [id as u8; 100]));
    assert!(held.bytes_current < 200 * 1000, "{} bytes are held", held.bytes_current);
}

#[test]
fn a_client_keeps_little_of_the_messages_that_were_dropped() {
    let mut script = Script::open(136, SessionSettings::new());
    let consumer = script.consumer(ConsumerSettings::new().with_window(16 << 20));
    let mut large = delivery(consumer, 0);
    large.message.body.0 = vec![7; 100_000].into();
    let held = measure(|| {
        (0..100).for_each(|_| script.reply(large.clone()));
        assert_eq!(script.events().len(), 100);
    });
    assert!(held.bytes_current < 2 << 20, "{} bytes are held", held.bytes_current);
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
