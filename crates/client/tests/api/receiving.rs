use tokio::io::AsyncReadExt;

use crate::support::*;

#[tokio::test]
async fn an_acknowledgement_covers_one_message_and_the_others_come_again_counted() {
    let (_broker, connection) = connect().await;
    fill(&connection, "q", 0..5).await;
    let mut consumer = connection.consumer(Q).await.unwrap();
    let taken = [take(&mut consumer).await, take(&mut consumer).await, take(&mut consumer).await];
    taken[1].ack().await.unwrap();
    assert!(matches!(taken[1].ack().await, Err(Error::NotHeld)));
    consumer.recover().await.unwrap();
    assert!(matches!(taken[2].ack().await, Err(Error::NotHeld)));
    for expected in [(0, 2), (2, 2), (3, 1)] {
        let delivery = take(&mut consumer).await;
        assert_eq!((number(&delivery), delivery.delivery_count()), expected);
    }

    consumer.close().await.unwrap();
    let mut consumer = connection.consumer(Q).await.unwrap();
    for expected in [(0, 3), (2, 3), (3, 2), (4, 1)] {
        let delivery = take(&mut consumer).await;
        assert_eq!((number(&delivery), delivery.delivery_count()), expected);
    }
}

#[tokio::test]
async fn acknowledgements_in_any_order_are_all_confirmed() {
    let (_broker, connection) = connect().await;
    fill(&connection, "q", 0..301).await;
    let (mut consumer, mut taken) = (connection.consumer(Q).await.unwrap(), Vec::new());
    for _ in 0..301 {
        taken.push(take(&mut consumer).await);
    }
    let order = (0..301).map(|index| index * 100 % 301).filter(|&index| index != 150);
    soon(join_all(order.map(|index| taken[index].ack_confirmed())))
        .await
        .into_iter()
        .for_each(Result::unwrap);
    consumer.close().await.unwrap();
    assert_eq!(browse(&connection, "q").await, [150]);
}

#[tokio::test]
async fn an_acknowledgement_reaches_the_broker_though_nothing_follows_it() {
    let (broker, connection) = connect().await;
    fill(&connection, "q", 0..3).await;
    let mut consumer = connection.consumer(Q).await.unwrap();
    for _ in 0..3 {
        take(&mut consumer).await.ack().await.unwrap();
        tokio::task::yield_now().await;
    }
    let other = Connection::open(broker.url()).await.unwrap();
    let emptied =
        async { while other.queue_info("q").await.unwrap().unwrap().message_count > 0 {} };
    tokio::time::timeout(Duration::from_secs(20), emptied).await.expect("it waited for a ping");
}

#[tokio::test]
async fn a_window_of_zero_takes_only_what_is_asked_for() {
    let (_broker, connection) = connect().await;
    fill(&connection, "q", 0..100).await;
    let mut slow =
        connection.consumer_with(Q, ConsumerOptions::new().with_window(0)).await.unwrap();
    let first = take(&mut slow).await;
    first.ack_confirmed().await.unwrap();
    let mut other = connection.consumer(Q).await.unwrap();
    for expected in 1..100 {
        assert_eq!(number(&*take(&mut other).await), expected);
    }
}

#[tokio::test]
async fn selectors_take_jms_names_and_a_bad_one_is_an_error() {
    let (_broker, connection) = connect().await;
    let producer = connection.producer(Q).await.unwrap();
    for (number, durable) in [(1, true), (2, false), (3, true)] {
        producer
            .send(
                Message::from(number.to_string()).with_durable(durable).with_property("n", number),
            )
            .await
            .unwrap();
    }
    let with =
        |selector| connection.consumer_with(Q, ConsumerOptions::new().with_selector(selector));
    let mut consumer =
        with("JMSDeliveryMode = 'PERSISTENT' AND n > 1 AND JMSPriority = 4").await.unwrap();
    assert_eq!(number(&*take(&mut consumer).await), 3);
    assert!(matches!(with("n >").await, Err(Error::Rejected(_))));
}

#[tokio::test]
async fn a_browser_reads_past_its_window_to_the_end() {
    let (_broker, connection) = connect().await;
    assert_eq!(browse(&connection, "q").await, [0; 0]);
    fill(&connection, "q", 0..500).await;
    connection
        .producer(Q)
        .await
        .unwrap()
        .send(format!("{}500", " ".repeat(300_000)))
        .await
        .unwrap();
    for window in [0, 1000] {
        let options = ConsumerOptions::new().browsing().with_window(window);
        let (mut browser, mut count) = (connection.consumer_with(Q, options).await.unwrap(), 0);
        while let Some(delivery) = soon(browser.next()).await {
            assert_eq!(number(&delivery.unwrap()), count);
            count += 1;
        }
        assert_eq!(count, 501);
    }
}

#[tokio::test]
async fn subscriptions_have_the_names_and_lifetimes_that_jms_gives_them() {
    let broker = Broker::temporary().unwrap();
    let settings = broker.url().parse::<Settings>().unwrap().with_client_id("a.b");
    let connection = Connection::open(&settings).await.unwrap();
    assert!(matches!(Connection::open(&settings).await, Err(Error::Rejected(_))));
    let subscribe = |options| connection.consumer_with(Topic("news"), options);
    let options = ConsumerOptions::new;

    let mut plain = subscribe(options()).await.unwrap();
    subscribe(options().with_durable("d")).await.unwrap().close().await.unwrap();
    let shared = subscribe(options().with_shared("s")).await.unwrap();
    let also_shared = subscribe(options().with_shared("s")).await.unwrap();
    connection.producer(Topic("news")).await.unwrap().send("1").await.unwrap();

    assert_eq!(number(&*take(&mut plain).await), 1);
    let mut durable = subscribe(options().with_durable("d")).await.unwrap();
    assert_eq!(number(&*take(&mut durable).await), 1);
    assert!(matches!(subscribe(options().with_durable("d")).await, Err(Error::Invalid(_))));
    let info = connection.queue_info(r"nonDurable.a\.b.s").await.unwrap().unwrap();
    assert_eq!((info.consumer_count, info.message_count), (2, 1));

    for consumer in [durable, shared, also_shared] {
        consumer.close().await.unwrap();
    }
    assert!(connection.queue_info(r"nonDurable.a\.b.s").await.unwrap().is_none());
    assert!(connection.queue_info(r"a\.b.d").await.unwrap().is_some());
    connection.unsubscribe("d").await.unwrap();
    assert!(connection.queue_info(r"a\.b.d").await.unwrap().is_none());
}

#[tokio::test]
async fn a_queue_is_never_taken_for_a_subscription_of_the_same_name() {
    let (_broker, connection) = connect().await;
    fill(&connection, "billing", 0..2).await;
    let options = ConsumerOptions::new().with_shared_durable("billing");
    let subscribed = connection.consumer_with(Topic("sales"), options).await;
    assert!(matches!(subscribed, Err(Error::Invalid(_))));
    assert!(matches!(connection.unsubscribe("billing").await, Err(Error::Invalid(_))));
    assert_eq!(browse(&connection, "billing").await, [0, 1]);
}

#[tokio::test]
async fn only_a_valid_selector_replaces_a_subscription() {
    let (_broker, connection) = connect().await;
    let subscribe = |selector| {
        let options = ConsumerOptions::new().with_shared_durable("s").with_selector(selector);
        connection.consumer_with(Topic("news"), options)
    };
    let news = connection.producer(Topic("news")).await.unwrap();
    subscribe("").await.unwrap().close().await.unwrap();
    news.send("1").await.unwrap();

    assert!(matches!(subscribe("n == 1").await, Err(Error::Rejected(_))));
    assert_eq!(browse(&connection, "s").await, [1]);

    let mut replaced = subscribe("n IS NULL").await.unwrap();
    news.send("2").await.unwrap();
    assert_eq!(number(&*take(&mut replaced).await), 2);
}

#[tokio::test]
async fn a_streamed_body_that_is_skipped_or_given_back_fails_its_reader_and_is_not_lost() {
    let broker = Broker::temporary().unwrap();
    let settings = broker.url().parse::<Settings>().unwrap().with_max_message_size(200_000);
    let connection = Connection::open(settings).await.unwrap();
    let producer = connection.producer(Q).await.unwrap();
    producer.send(vec![7; 3 << 20]).await.and(producer.send("1").await).unwrap();

    let mut consumer = connection.consumer(Q).await.unwrap();
    let skipped = take(&mut consumer).await;
    assert_eq!(number(&*take(&mut consumer).await), 1);
    assert!(skipped.reader().read_to_end(&mut Vec::new()).await.is_err());
    assert!(matches!(producer.send(&skipped).await, Err(Error::TooLarge { .. })));

    consumer.recover().await.unwrap();
    let mut half_read = take(&mut consumer).await.reader();
    half_read.read_exact(&mut [0; 1000]).await.unwrap();
    consumer.recover().await.unwrap();
    assert!(soon(half_read.read_to_end(&mut Vec::new())).await.is_err());
    let mut whole = Vec::new();
    soon(take(&mut consumer).await.reader().read_to_end(&mut whole)).await.unwrap();
    assert!(whole == vec![7; 3 << 20]);
}

#[tokio::test]
async fn a_large_body_takes_no_more_memory_than_its_size() -> Result {
    let (_broker, connection) = connect().await;
    soon(connection.producer(Q).await?.send(vec![7; 3_300_000])).await?;
    let body = take(&mut connection.consumer(Q).await?).await.bytes()?.clone();
    assert_eq!((body.len(), Vec::from(body).capacity()), (3_300_000, 3_300_000));
    Ok(())
}
