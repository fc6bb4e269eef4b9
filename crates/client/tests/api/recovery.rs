use crate::support::*;

#[tokio::test]
async fn durable_sends_arrive_once_and_in_order_through_many_cuts() {
    let broker = Broker::temporary().unwrap();
    let relay = Relay::to(broker.local_addr()).await;
    let connection = Connection::open(&relay.url).await.unwrap();
    let (producer, mut changes) = (connection.producer(Q).await.unwrap(), connection.status());
    relay.cut_every(400_003);
    for numbers in (0..3000).collect::<Vec<u32>>().chunks(100) {
        let text =
            |it: &u32| format!("{}{it}", " ".repeat(if it % 500 == 7 { 60_000 } else { 400 }));
        let sends = numbers.iter().map(|number| producer.send(text(number)));
        soon(join_all(sends)).await.into_iter().for_each(Result::unwrap);
    }
    let changes = std::iter::from_fn(|| changes.next().now_or_never().flatten());
    assert!(changes.filter(|it| matches!(it, Status::Interrupted(_))).count() > 5);
    let direct = Connection::open(broker.url()).await.unwrap();
    assert_eq!(browse(&direct, "q").await, Vec::from_iter(0..3000));
}

#[tokio::test]
async fn a_send_is_in_doubt_rather_than_doubled_once_the_broker_has_forgotten_its_id() {
    for (others, is_remembered, id) in
        [(100, true, None), (20_001, false, None), (20_001, false, Some("own"))]
    {
        let (broker, direct) = connect().await;
        let relay = Relay::to(broker.local_addr()).await;
        let connection = Connection::open(&relay.url).await.unwrap();
        connection.producer(Q).await.unwrap().send("0").await.unwrap();
        let producer = connection.producer(Q).await.unwrap();
        producer.send(Message::from("0").with_durable(false)).await.unwrap();
        let message = id.into_iter().fold(Message::from("1"), Message::with_duplicate_id);

        relay.deafen();
        let outage = async {
            while browse(&direct, "q").await.len() < 3 {}
            let crowd = direct.producer(Q).await.unwrap();
            let sends = join_all((0..others).map(|_| crowd.send("2"))).await;
            sends.into_iter().for_each(Result::unwrap);
            relay.cut();
        };
        match soon(async { tokio::join!(producer.send(message), outage) }).await.0 {
            Ok(()) => assert!(is_remembered),
            Err(Error::InDoubt(cause)) => {
                assert!(!is_remembered && matches!(*cause, Error::Forgotten))
            }
            Err(other) => panic!("{other}"),
        }
        // Well before a ping would wake the connection's task for it.
        let next = tokio::time::timeout(Duration::from_secs(15), producer.send("3"));
        next.await.expect("it hangs").unwrap();
        assert_eq!(browse(&direct, "q").await, [&[0, 0, 1], &vec![2; others][..], &[3]].concat());
    }
}

#[tokio::test]
async fn batches_are_whole_and_their_outcomes_true_through_many_cuts() {
    let broker = Broker::temporary().unwrap();
    let relay = Relay::to(broker.local_addr()).await;
    let connection = Connection::open(&relay.url).await.unwrap();
    let producer = connection.producer(Q).await.unwrap();
    relay.cut_every(150_001);
    let batch =
        |it: u32| producer.send_batch((it * 20..it * 20 + 20).map(|it| format!("{it:500}")));
    let outcomes = soon(join_all((0..100).map(batch))).await;

    let queued = browse(&Connection::open(broker.url()).await.unwrap(), "q").await;
    for (batch, outcome) in (0..).zip(&outcomes) {
        let found = queued.iter().filter(|&&number| number / 20 == batch).count();
        assert!(
            matches!((outcome, found), (Ok(()), 20) | (Err(Error::InDoubt(_)), 0 | 20)),
            "{outcome:?} {found}"
        );
    }
    assert!(!queued.is_empty());
}

#[tokio::test]
async fn consumers_subscriptions_and_temporary_queues_carry_on() {
    let broker = Broker::temporary().unwrap();
    let relay = Relay::to(broker.local_addr()).await;
    let connection = Connection::open(&relay.url).await.unwrap();
    let temporary = connection.temporary_queue().await.unwrap();
    let mut ends = Vec::new();
    for destination in [Q.into(), Topic("t").into(), Destination::from(&temporary)] {
        let consumer = connection.consumer(&destination).await.unwrap();
        ends.push((connection.producer(destination).await.unwrap(), consumer));
    }
    ends[0].0.send("0").await.unwrap();
    let stale = take(&mut ends[0].1).await;

    relay.cut();
    let again = take(&mut ends[0].1).await;
    assert!(matches!(stale.ack_confirmed().await, Err(Error::NotHeld)));
    assert_eq!((number(&again), again.delivery_count()), (0, 2));
    // Sessions come back in the order in which they were opened, so this one is the last.
    soon(connection.producer(Q)).await.unwrap();
    for (producer, consumer) in &mut ends {
        soon(producer.send("1")).await.unwrap();
        assert_eq!(number(&*take(consumer).await), 1);
    }
}

#[tokio::test]
async fn everything_fails_with_the_reason_once_reconnecting_is_given_up() {
    let broker = Broker::temporary().unwrap();
    let connection =
        Connection::open(format!("{}?reconnectAttempts=2&retryInterval=1", broker.url()))
            .await
            .unwrap();
    let (producer, mut consumer) =
        (connection.producer(Q).await.unwrap(), connection.consumer(Q).await.unwrap());
    drop(broker);
    assert!(matches!(soon(consumer.next()).await, Some(Err(Error::Dial(_)))));
    assert!(consumer.next().await.is_none());
    assert!(matches!(producer.send("late").await, Err(Error::Dial(_))));
    assert!(matches!(connection.close().await, Err(Error::Dial(_))));
}

#[tokio::test]
async fn a_wrong_password_fails_at_once_and_is_not_shown() {
    let broker =
        artemis_core_broker::Settings::temporary().with_user("ada", "secret").start().unwrap();
    let url = format!("{}?user=ada&password=hunter2&initialConnectAttempts=-1", broker.url());
    let error = soon(Connection::open(url)).await.unwrap_err();
    assert!(
        error.to_string().contains("SECURITY") && !format!("{error} {error:?}").contains("hunter2")
    );
}

#[test]
fn handles_fail_rather_than_hang_once_their_runtime_has_gone() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (_broker, connection) = runtime().block_on(connect());
    assert!(matches!(runtime().block_on(soon(connection.producer(Q))), Err(Error::Closed)));
}
