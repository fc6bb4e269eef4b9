use artemis_core_codec::credit::Policy;
use tokio::io::AsyncReadExt;

use crate::support::*;

fn padded(number: u32) -> String {
    format!("{number:500}")
}

#[tokio::test]
async fn sends_go_in_the_order_of_their_calls_however_they_are_awaited() {
    let (_broker, connection) = connect().await;
    let producer = connection.producer(Q).await.unwrap();
    let sends: Vec<_> = (0..3000).map(|number| producer.send(padded(number))).collect();
    for send in sends.into_iter().rev() {
        soon(send).await.unwrap();
    }
    assert_eq!(browse(&connection, "q").await, Vec::from_iter(0..3000));
}

#[tokio::test(flavor = "multi_thread")]
async fn clones_send_from_many_tasks() {
    let (_broker, connection) = connect().await;
    let producer = connection.producer(Q).await.unwrap();
    let tasks = (0..50).map(|task| {
        let producer = producer.clone();
        tokio::spawn(async move {
            for number in 0..20 {
                producer.send((task * 100 + number).to_string()).await.unwrap();
            }
            producer.send_batch((20..100).map(|it| (task * 100 + it).to_string())).await.unwrap();
        })
    });
    soon(join_all(tasks)).await.into_iter().for_each(Result::unwrap);
    let mut numbers = browse(&connection, "q").await;
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(0..5000));
}

#[tokio::test]
async fn headers_and_properties_arrive_and_each_send_has_its_own_id() {
    let (_broker, connection) = connect().await;
    let producer = connection.producer(Q).await.unwrap();
    let message = Message::from("thé")
        .with_priority(7)
        .with_time_to_live(Duration::from_secs(3600))
        .with_reply_to(Topic("answers"))
        .with_correlation_id("c")
        .with_jms_type("t")
        .with_group("g")
        .with_property("cups", 2);
    producer.send(&message).await.unwrap();
    producer.send(&message).await.unwrap();

    let mut consumer = connection.consumer(Q).await.unwrap();
    let (first, second) = (take(&mut consumer).await, take(&mut consumer).await);
    assert_eq!((&*first.text().unwrap(), first.priority(), first.is_durable()), ("thé", 7, true));
    assert_eq!(first.reply_to(), Some(Topic("answers").into()));
    assert_eq!(
        [first.correlation_id(), first.jms_type(), first.group()].map(Option::unwrap),
        ["c", "t", "g"]
    );
    assert_eq!(first.property("cups"), Some(Value::Int(2)));
    assert_eq!(first.property("_AMQ_ROUTING_TYPE"), Some(Value::Byte(1)));
    assert_eq!(first.property("_AMQ_BRIDGE_DUP"), None);
    assert_eq!(first.expiration(), Some(first.timestamp().unwrap() + Duration::from_secs(3600)));
    assert!(first.id().unwrap().starts_with("ID:") && first.id() != second.id());
    assert!(matches!(first.bytes(), Err(Error::Unreadable(_))));
}

#[tokio::test]
async fn a_blocked_address_holds_up_no_other_and_a_deadline_ends_the_wait() {
    let broker = limited(Policy::Block, 1);
    let connection = Connection::open(broker.url()).await.unwrap();
    let mut changes = connection.status();
    let full = connection.producer(Queue("full")).await.unwrap();
    full.send("0").await.unwrap();
    let large = full.send(format!("{}1", " ".repeat(2 << 20)));
    let late = full.clone().with_deadline(Duration::from_millis(20)).send("2");
    let dropped = full.send("3");
    let last = full.send("4");

    let other = connection.producer(Q).await.unwrap();
    soon(other.send(vec![0; 1 << 20])).await.unwrap();
    assert!(matches!(soon(late).await, Err(Error::TimedOut(_))));
    drop(dropped);
    while !matches!(soon(changes.next()).await.unwrap(), Status::Blocked(it) if it == "full") {}

    let mut consumer = connection.consumer(Queue("full")).await.unwrap();
    for expected in [0, 1, 4] {
        let delivery = take(&mut consumer).await;
        assert_eq!(number(&delivery), expected);
        delivery.ack().await.unwrap();
    }
    large.await.and(last.await).unwrap();
}

#[tokio::test]
async fn a_message_that_is_withdrawn_midway_leaves_nothing() {
    let broker = limited(Policy::Block, 1);
    let connection = Connection::open(broker.url()).await.unwrap();
    let full = connection.producer(Queue("full")).await.unwrap();
    full.send("0").await.unwrap();
    let hasty = full.clone().with_deadline(Duration::from_millis(50));
    assert!(matches!(soon(hasty.send(vec![1; 4 << 20])).await, Err(Error::TimedOut(_))));
    assert!(matches!(soon(hasty.send_batch((0..9000).map(padded))).await, Err(Error::TimedOut(_))));
    let streamed = hasty.send_reader(Message::default(), tokio::io::repeat(1).take(4 << 20));
    assert!(matches!(soon(streamed).await, Err(Error::TimedOut(_))));

    let mut consumer = connection.consumer(Queue("full")).await.unwrap();
    take(&mut consumer).await.ack_confirmed().await.unwrap();
    soon(full.send_batch(["5"])).await.unwrap();
    assert_eq!(number(&*take(&mut consumer).await), 5);
}

#[tokio::test]
async fn a_batch_is_all_or_nothing() {
    let broker = limited(Policy::Fail, 2);
    let connection = Connection::open(broker.url()).await.unwrap();
    let producer = connection.producer(Queue("full")).await.unwrap();
    let unfit = [Message::from("1"), Message::from("2").with_priority(10)];
    let (first, second) = tokio::join!(producer.send_batch(unfit), producer.send_batch(["3", "4"]));
    let third = producer.send_batch((10..1000).map(padded)).await;
    assert!(matches!(first, Err(Error::Invalid(_))), "{first:?}");
    assert!(!third.unwrap_err().is_in_doubt());
    second.unwrap();
    producer.send_batch([""; 0]).await.unwrap();
    assert_eq!(browse(&connection, "full").await, [3, 4]);
}

#[tokio::test]
async fn closing_flushes_sends_and_acknowledgements() {
    let (broker, connection) = connect().await;
    fill(&connection, "in", 0..100).await;
    let mut consumer = connection.consumer(Queue("in")).await.unwrap();
    for _ in 0..99 {
        take(&mut consumer).await.ack().await.unwrap();
    }
    let producer = connection.producer(Q).await.unwrap();
    let sends: Vec<_> = (0..2000).map(|number| producer.send(padded(number))).collect();
    soon(connection.close()).await.unwrap();
    sends
        .into_iter()
        .for_each(|send| tokio::task::unconstrained(send).now_or_never().unwrap().unwrap());
    assert!(matches!(producer.send("late").await, Err(Error::Closed)));
    assert!(soon(consumer.next()).await.is_none());

    let connection = Connection::open(broker.url()).await.unwrap();
    assert_eq!(browse(&connection, "q").await.len(), 2000);
    assert_eq!(browse(&connection, "in").await, [99]);
}

#[tokio::test]
async fn dropping_every_handle_closes_the_connection() {
    let (_broker, connection) = connect().await;
    let (mut changes, producer) = (connection.status(), connection.producer(Q).await.unwrap());
    let requests = connection.request(Queue("nobody"), "?");
    assert!(tokio::time::timeout(Duration::from_millis(100), requests).await.is_err());
    drop(connection);
    producer.send("still open").await.unwrap();
    drop(producer);
    assert!(matches!(soon(changes.next()).await, Some(Status::Connected(_))));
    assert!(matches!(soon(changes.next()).await, Some(Status::Closed(None))));
}

#[tokio::test]
async fn a_body_of_any_size_is_one_message_compressed_or_not() {
    let broker = Broker::temporary().unwrap();
    let plain: Settings = broker.url().parse().unwrap();
    for settings in [plain.clone(), plain.with_compression(1)] {
        let connection = Connection::open(settings.with_max_message_size(1 << 20)).await.unwrap();
        let (producer, mut consumer) =
            (connection.producer(Q).await.unwrap(), connection.consumer(Q).await.unwrap());
        for size in [0, 102_399, 102_400, 102_401, 131_000, 1 << 20, (1 << 20) + 1, 3 << 20] {
            let body = Vec::from_iter((0..251).cycle().take(size));
            producer.send(body.clone()).await.unwrap();
            producer.send_reader(Message::default(), &body[..]).await.unwrap();
            for _ in 0..2 {
                let (delivery, mut read) = (take(&mut consumer).await, Vec::new());
                soon(delivery.reader().read_to_end(&mut read)).await.unwrap();
                assert!(read == body, "{size}");
                match delivery.bytes() {
                    Ok(bytes) => assert!(*bytes == body && size <= 1 << 20),
                    Err(error) => {
                        assert!(matches!(error, Error::TooLarge { .. }) && size > 1 << 20)
                    }
                }
                assert_eq!(delivery.property("_AMQ_LARGE_COMPRESSED"), None);
                delivery.ack().await.unwrap();
            }
        }
        connection.close().await.unwrap();
    }
}

#[tokio::test]
async fn a_topic_is_never_turned_into_a_queue_nor_a_temporary_queue_into_a_lasting_one() {
    let (_broker, connection) = connect().await;
    connection.producer(Topic("news")).await.unwrap().send("unheard").await.unwrap();
    assert!(matches!(connection.producer(Queue("news")).await, Err(Error::NoQueue { .. })));
    let gone = connection.temporary_queue().await.unwrap().destination().clone();
    assert!(connection.queue_info(gone.name()).await.unwrap().is_none());
    assert!(matches!(connection.producer(gone).await, Err(Error::NoQueue { .. })));
}

#[tokio::test]
async fn each_request_gets_its_own_reply() {
    let (_broker, connection) = connect().await;
    let mut requests = connection.consumer(Q).await.unwrap();
    tokio::spawn(async move {
        while let Some(Ok(request)) = requests.next().await {
            request.reply((number(&request) * 2).to_string()).await.unwrap();
            request.ack().await.unwrap();
        }
    });
    let replies =
        soon(join_all((0..50).map(|it: u32| connection.request(Q, it.to_string())))).await;
    let replies = replies.into_iter().map(|reply| number(&reply.unwrap()));
    assert!(replies.eq((0..100).step_by(2)));
}

#[tokio::test]
async fn a_received_message_is_sent_on_without_its_duplicate_id_unless_that_is_set_again() {
    let (_broker, connection) = connect().await;
    let producer = connection.producer(Q).await.unwrap();
    producer.send(Message::from("1").with_duplicate_id("once")).await.unwrap();
    let mut consumer = connection.consumer(Q).await.unwrap();
    let delivery = take(&mut consumer).await;
    assert_eq!(delivery.string_property("_AMQ_DUPL_ID").as_deref(), Some("once"));

    producer.send(&delivery).await.unwrap();
    producer.send(delivery.clone().with_property("attempt", 2)).await.unwrap();
    producer.send(delivery.clone().with_duplicate_id("once")).await.unwrap();
    delivery.ack().await.and(consumer.close().await).unwrap();
    assert_eq!(browse(&connection, "q").await, [1, 1]);
}
