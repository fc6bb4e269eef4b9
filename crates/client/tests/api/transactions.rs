use crate::support::*;

#[tokio::test]
async fn sends_and_acknowledgements_take_effect_together_or_not_at_all() {
    let (_broker, connection) = connect().await;
    fill(&connection, "in", 0..10).await;
    let mut transaction = connection.transaction().await.unwrap();
    let mut input = transaction.consumer(Queue("in")).await.unwrap();
    let output = transaction.producer(Queue("out")).await.unwrap();
    for (count, commits) in [(1, false), (2, true)] {
        let delivery = take(&mut input).await;
        assert_eq!((number(&delivery), delivery.delivery_count()), (0, count));
        output.send(&delivery).await.unwrap();
        delivery.ack().await.unwrap();
        assert_eq!(browse(&connection, "out").await, [0; 0]);
        if commits { transaction.commit().await } else { transaction.rollback().await }.unwrap();
    }
    assert!(matches!(input.recover().await, Err(Error::Invalid(_))));
    transaction.close().await.unwrap();
    assert!(soon(input.next()).await.is_none());
    assert_eq!(browse(&connection, "out").await, [0]);
    assert_eq!(browse(&connection, "in").await, Vec::from_iter(1..10));
}

#[tokio::test]
async fn a_commit_covers_sends_that_nobody_awaited_and_fails_if_one_did() {
    let (_broker, connection) = connect().await;
    let mut transaction = connection.transaction().await.unwrap();
    let producer = transaction.producer(Q).await.unwrap();
    drop((producer.send("1"), producer.send(Message::from("2").with_priority(10))));
    assert!(matches!(soon(transaction.commit()).await, Err(Error::RolledBack)));

    (0..2000).for_each(|number| drop(producer.send(format!("{number:500}"))));
    drop(producer);
    soon(transaction.commit()).await.unwrap();
    assert_eq!(browse(&connection, "q").await, Vec::from_iter(0..2000));
}

#[tokio::test]
async fn a_lost_connection_fails_the_open_transaction_at_its_commit() {
    let broker = Broker::temporary().unwrap();
    let relay = Relay::to(broker.local_addr()).await;
    let connection = Connection::open(&relay.url).await.unwrap();
    fill(&connection, "in", 0..1).await;
    let mut transaction = connection.transaction().await.unwrap();
    let mut input = transaction.consumer(Queue("in")).await.unwrap();
    let output = transaction.producer(Queue("out")).await.unwrap();
    for cuts in [true, false] {
        let delivery = take(&mut input).await;
        if cuts {
            relay.cut();
            soon(connection.queue_info("in")).await.unwrap();
        }
        soon(output.send(&delivery)).await.unwrap();
        delivery.ack().await.unwrap();
        let committed = soon(transaction.commit()).await;
        assert!(
            matches!((cuts, &committed), (true, Err(Error::RolledBack)) | (false, Ok(()))),
            "{committed:?}"
        );
    }
    assert_eq!(browse(&connection, "out").await, [0]);
}

#[tokio::test]
async fn work_on_a_delivery_from_before_a_cut_is_not_committed_later_either() {
    let broker = Broker::temporary().unwrap();
    let relay = Relay::to(broker.local_addr()).await;
    let connection = Connection::open(&relay.url).await.unwrap();
    fill(&connection, "in", 0..2).await;
    let mut transaction = connection.transaction().await.unwrap();
    let mut input = transaction.consumer(Queue("in")).await.unwrap();
    let output = transaction.producer(Queue("out")).await.unwrap();
    let taken = [take(&mut input).await, take(&mut input).await];
    relay.cut();
    soon(connection.queue_info("in")).await.unwrap();
    for delivery in &taken {
        soon(output.send(delivery)).await.unwrap();
        delivery.ack().await.unwrap();
        assert!(matches!(soon(transaction.commit()).await, Err(Error::RolledBack)));
    }
    assert_eq!(browse(&connection, "out").await, [0; 0]);
}

#[tokio::test]
async fn a_delivery_that_has_gone_back_cannot_acknowledge_its_successor() {
    let (_broker, connection) = connect().await;
    fill(&connection, "q", 0..1).await;
    let mut transaction = connection.transaction().await.unwrap();
    let mut consumer = transaction.consumer(Q).await.unwrap();
    for was_acknowledged in [false, true] {
        let old = take(&mut consumer).await;
        if was_acknowledged {
            old.ack().await.unwrap();
        }
        transaction.rollback().await.unwrap();
        let _new = take(&mut consumer).await;
        assert!(matches!(old.ack().await, Err(Error::NotHeld)));
        transaction.commit().await.unwrap();
        transaction.rollback().await.unwrap();
    }
    transaction.close().await.unwrap();

    let mut consumer = connection.consumer(Q).await.unwrap();
    let old = take(&mut consumer).await;
    consumer.recover().await.unwrap();
    let new = take(&mut consumer).await;
    assert!(matches!(old.ack_confirmed().await, Err(Error::NotHeld)));
    new.ack_confirmed().await.unwrap();
}
