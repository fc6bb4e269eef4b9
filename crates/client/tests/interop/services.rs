//! What a service asks of one broker: logins, management, transactions and redelivery.

use std::time::Duration;

use artemis_core_client::{
    Connection, ConsumerOptions, Error, ExceptionCode, Message, Queue, Result, Settings, Status,
    Topic, Xid,
};
use futures_util::future::try_join_all;
use interop_kit::{Artemis, PASSWORD, Release, USER};
use serde_json::json;
use tokio::io::{AsyncReadExt, repeat};

use crate::{
    DEAD_LETTERS, connect, depth, queues, shared_broker, soon, take, take_text, until, url,
};

fn is_forbidden<T>(result: Result<T>) -> bool {
    matches!(result, Err(Error::Rejected(it)) if it.code == ExceptionCode::SECURITY_EXCEPTION)
}

/// All that a worker does, for each release.
async fn works_on(release: Release) -> Result {
    let broker = Artemis::start(release, DEAD_LETTERS);
    let settings: Settings = url(&broker).parse()?;
    let wrong = soon(Connection::open(settings.clone().with_credentials(USER, "hunter2"))).await;
    assert!(!format!("{wrong:?}").contains("hunter2"));
    assert!(is_forbidden(wrong.clone()), "{wrong:?}");

    let connection = connect(&broker).await;
    let producer = connection.producer(Queue("orders")).await?;
    let guest = Connection::open(settings.with_credentials("guest", PASSWORD)).await?;
    let forbidden = guest.producer(Queue("orders")).await?;
    assert!(is_forbidden(forbidden.send(Message::from("no").with_durable(false)).await));
    assert!(soon(forbidden.send_batch(["no", "no"])).await.is_err_and(|it| !it.is_in_doubt()));

    let large = "tea ".repeat(100_000);
    producer.send("first").await?;
    producer.send_batch(["second", &large]).await?;
    assert_eq!(depth(&connection, "orders").await, 3);

    // An acknowledgement covers its own message alone.
    let mut orders = connection.consumer(Queue("orders")).await?;
    let _first = take(&mut orders).await;
    assert_eq!(take_text(&mut orders).await, "second");
    assert!(take_text(&mut orders).await == large);
    for count in [2, 3] {
        orders.recover().await?;
        let again = take(&mut orders).await;
        assert_eq!((again.text()?, again.delivery_count()), ("first".into(), count));
    }
    orders.recover().await?;
    let mut transaction = connection.transaction().await?;
    let mut dead = transaction.consumer(Queue("DLQ")).await?;
    let revived = transaction.producer(Queue("orders")).await?;
    for commits in [false, true] {
        let letter = take(&mut dead).await;
        revived.send(format!("{} {commits}", letter.text()?)).await?;
        letter.ack().await?;
        if commits { transaction.commit().await? } else { transaction.rollback().await? }
    }
    assert_eq!(take_text(&mut orders).await, "first true");
    until(async || depth(&connection, "orders").await + depth(&connection, "DLQ").await == 0).await;

    let mut news = connection.consumer(Topic("news")).await?;
    connection.producer(Topic("news")).await?.send("extra").await?;
    assert_eq!(take_text(&mut news).await, "extra");
    connection.close().await
}

#[tokio::test]
async fn a_worker_works_on_the_newest_release() -> Result {
    works_on(Release::Newest).await
}

#[tokio::test]
async fn a_worker_works_on_the_middle_release() -> Result {
    works_on(Release::Middle).await
}

#[tokio::test]
async fn a_worker_works_on_the_oldest_release() -> Result {
    works_on(Release::Oldest).await
}

#[tokio::test]
async fn management_calls_take_arguments_and_report_failures() -> Result {
    let broker = shared_broker();
    let connection = connect(&broker).await;
    let coloured = ["red", "blue", "red"].map(|it| Message::from(it).with_property("colour", it));
    connection.producer(Queue("managed")).await?.send_batch(coloured).await?;

    let manage = async |operation, arguments: &[_]| {
        connection.manage("queue.managed", operation, arguments).await
    };
    assert_eq!(manage("removeMessages", &[json!("colour = 'red'")]).await?, 2);
    assert_eq!(manage("pause", &[]).await?, json!(null));
    assert_eq!(connection.attribute("queue.managed", "paused").await?, true);
    assert_eq!(depth(&connection, "managed").await, 1);
    assert!(matches!(manage("boil", &[]).await, Err(Error::Management(it)) if it.contains("boil")));
    let missing = connection.attribute("queue.missing", "messageCount").await;
    assert!(matches!(missing, Err(Error::Management(_))), "{missing:?}");
    Ok(())
}

#[tokio::test]
async fn a_body_beyond_the_limit_streams_in_both_directions() -> Result {
    const SIZE: u64 = 20 << 20;
    let broker = shared_broker();
    for compress in [false, true] {
        let settings: Settings =
            format!("{}&compressLargeMessage={compress}", url(&broker)).parse()?;
        let connection = Connection::open(settings.with_max_message_size(1 << 20)).await?;
        let producer = connection.producer(Queue("streamed")).await?;
        soon(producer.send_reader(Message::default(), repeat(7).take(SIZE))).await?;

        let mut consumer = connection.consumer(Queue("streamed")).await?;
        let (delivery, mut body) = (take(&mut consumer).await, Vec::new());
        assert!(matches!(delivery.bytes(), Err(Error::TooLarge { .. })));
        soon(delivery.reader().read_to_end(&mut body)).await.unwrap();
        assert!(body == vec![7; SIZE as usize]);
        delivery.ack_confirmed().await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_full_address_holds_up_no_other() -> Result {
    let blocking = "<address-settings><address-setting match='stuck'>
          <max-size-bytes>100000</max-size-bytes>
          <page-size-bytes>10000</page-size-bytes>
          <address-full-policy>BLOCK</address-full-policy>
        </address-setting></address-settings>";
    let broker = Artemis::start(Release::Newest, blocking);
    let connection = connect(&broker).await;
    let mut changes = connection.status();
    let stuck = connection.producer(Queue("stuck")).await?;
    let sends = Vec::from_iter((0..300).map(|_| stuck.send(vec![0; 10_000])));
    while !matches!(soon(changes.next()).await.unwrap(), Status::Blocked(it) if it == "stuck") {}
    let hasty = stuck.clone().with_deadline(Duration::from_millis(50));
    assert!(matches!(soon(hasty.send("late")).await, Err(Error::TimedOut(_))));
    soon(connection.producer(Queue("free")).await?.send("passes")).await?;

    let mut consumer = connection.consumer(Queue("stuck")).await?;
    for _ in &sends {
        take(&mut consumer).await.ack().await?;
    }
    soon(try_join_all(sends)).await?;
    assert_eq!(connection.attribute("queue.stuck", "messagesAdded").await?, 300);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn prepared_branches_are_recovered_after_the_broker_is_killed() -> Result {
    let mut broker = Artemis::start(Release::Newest, &queues(&["in", "out"]));
    let connection = connect(&broker).await;
    connection.producer(Queue("in")).await?.send_batch(["kept", "undone"]).await?;
    let xids = ["kept", "undone", "unprepared"].map(|name| Xid {
        format_id: 1,
        branch_qualifier: "branch".into(),
        global_transaction_id: name.into(),
    });

    let mut xa = connection.xa().await?;
    let (mut input, output) = (xa.consumer(Queue("in")).await?, xa.producer(Queue("out")).await?);
    for xid in &xids[..2] {
        xa.start(xid).await?;
        let delivery = take(&mut input).await;
        output.send(delivery.text()?).await?;
        delivery.ack().await?;
        xa.end(xid).await?;
        xa.prepare(xid).await?;
    }
    xa.start(&xids[2]).await?;
    output.send("unprepared").await?;

    broker.restart();
    assert!(soon(xa.end(&xids[2])).await.is_err(), "work that was lost has ended well");
    drop(input);
    let mut manager = connection.xa().await?;
    let found = manager.recover().await?;
    assert!(found.len() == 2 && xids[..2].iter().all(|xid| found.contains(xid)), "{found:?}");
    manager.commit(&xids[0]).await?;
    manager.rollback(&xids[1]).await?;
    assert!(matches!(manager.commit(&xids[2]).await, Err(Error::Xa { code: -4, .. })));
    assert_eq!(manager.recover().await?, []);

    for (queue, left) in [("in", "undone"), ("out", "kept")] {
        assert_eq!(depth(&connection, queue).await, 1);
        let mut browser =
            connection.consumer_with(Queue(queue), ConsumerOptions::new().browsing()).await?;
        assert_eq!(take(&mut browser).await.text()?, left);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reply_to_a_temporary_queue_that_has_gone_leaves_no_queue() -> Result {
    let broker = shared_broker();
    let (asker, server) = (connect(&broker).await, connect(&broker).await);
    let mut questions = server.consumer(Queue("gone.questions")).await?;
    let answers = asker.temporary_queue().await?;
    let (name, question) = (answers.destination().name().to_owned(), Message::from("?"));
    asker.producer(Queue("gone.questions")).await?.send(question.with_reply_to(&answers)).await?;
    let question = take(&mut questions).await;

    // After this, the next reply is written before the broker has said that the queue has gone.
    question.reply("early").await?;
    drop(answers);
    assert_eq!(asker.queue_info(&name).await?, None);
    for late in ["late", "later"] {
        let outcome = question.reply(late).await;
        assert_eq!(server.queue_info(&name).await?, None, "the {late} reply has left a queue");
        assert!(late == "late" || outcome.is_err());
    }
    Ok(())
}
