//! A Java service can't tell this client from a Java peer.

use std::time::{Duration, SystemTime};

use artemis_core_client::{
    Connection, ConsumerOptions, Message, PropertiesBuilder, Queue, Result, StreamBuilder, Topic,
    Value,
};
use serde_json::{Value as Json, json};

use crate::{
    connect, depth,
    peer::{Peer, assert_has, describe, hex, millis},
    shared_broker, take, take_text, url,
};

/// What `ObjectOutputStream` makes of the string "tea".
const SERIALIZED: &[u8] = b"\xac\xed\x00\x05t\x00\x03tea";
const AWKWARD: &str = "grüße, 世界 🫖\0\n";

/// Each of our messages, with its description.
fn bodies() -> Vec<(Message, Json)> {
    let mut map = PropertiesBuilder::new();
    map.set("flag", true)
        .set("byte", -1_i8)
        .set("short", 2_i16)
        .set("int", 3)
        .set("long", i64::MIN);
    map.set("float", 1.5_f32)
        .set("double", -2.25)
        .set("text", AWKWARD)
        .set("bytes", &[1_u8, 2][..]);
    map.set("letter", Value::Char(0xe9));
    let mut stream = StreamBuilder::default();
    stream.push(true).push(-1_i8).push(2_i16).push(3).push(i64::MIN).push(1.5_f32).push(-2.25);
    stream.push(Value::String(AWKWARD.into())).push(Value::Bytes(&[1, 2])).push(Value::Char(0xe9));

    let names =
        ["flag", "byte", "short", "int", "long", "float", "double", "text", "bytes", "letter"];
    let (long, text) = (format!("Long:{}", i64::MIN), format!("String:{AWKWARD}"));
    #[rustfmt::skip]
    let values = [
        "Boolean:true", "Byte:-1", "Short:2", "Integer:3", &long, "Float:1.5", "Double:-2.25", &text,
        "Bytes:0102", "Character:é",
    ];
    let entries = Json::from_iter(names.into_iter().zip(values));
    let every_byte = Vec::from_iter(0..=u8::MAX);
    vec![
        (AWKWARD.into(), json!({"text": AWKWARD})),
        ("".into(), json!({"text": ""})),
        (every_byte[..].into(), json!({"bytes": hex(&every_byte)})),
        (Message::default(), json!({"bytes": ""})),
        (Message::from_map(&map), json!({"map": entries})),
        (Message::from_stream(&stream), json!({"stream": values})),
    ]
}

#[tokio::test(flavor = "multi_thread")]
async fn every_body_and_header_crosses_in_both_directions() -> Result {
    let broker = shared_broker();
    let (connection, mut java) = (connect(&broker).await, Peer::start(&broker));
    let producer = connection.producer(Queue("to-java")).await?;
    let mut consumer = connection.consumer(Queue("from-java")).await?;

    for (message, description) in bodies() {
        producer.send(message).await?;
        assert_has(&java.receive("queue://to-java"), &description);
        java.send("queue://from-java", &description);
        assert_has(&describe(&*take(&mut consumer).await), &description);
    }
    producer.send(Message::from_object(SERIALIZED)).await?;
    assert_eq!(java.receive("queue://to-java")["object"], "tea");
    java.send("queue://from-java", &json!({"object": "tea"}));
    assert_eq!(describe(&*take(&mut consumer).await)["serialized"], hex(SERIALIZED));

    let before = millis(Some(SystemTime::now()));
    producer.send("plain").await?;
    let browsing = ConsumerOptions::new().browsing();
    let id = take(&mut connection.consumer_with(Queue("to-java"), browsing).await?).await.id();
    let plain = java.receive("queue://to-java");
    let defaults = json!({
        "durable": true, "priority": 4, "expiration": 0, "redelivered": false, "reply_to": null,
        "correlation": null, "destination": "queue://to-java",
    });
    assert_has(&plain, &defaults);
    assert_eq!(plain["id"], id.unwrap());
    assert!((before..=millis(Some(SystemTime::now()))).contains(&time(&plain, "timestamp")));

    let mut headers = json!({
        "text": "tea", "durable": false, "priority": 9, "correlation": "order 7", "type": "order",
        "reply_to": "topic://news", "group": "kitchen",
        "properties": {
            "flag": "Boolean:false", "byte": "Byte:1", "short": "Short:2", "int": "Integer:3",
            "long": "Long:4", "float": "Float:0.5", "double": "Double:0.25", "größe": "String:groß",
            "JMSXGroupSeq": "Integer:2",
        },
    });
    let message = Message::from("tea")
        .with_durable(false)
        .with_priority(9)
        .with_correlation_id("order 7")
        .with_jms_type("order")
        .with_reply_to(Topic("news"))
        .with_group("kitchen")
        .with_group_sequence(2)
        .with_time_to_live(Duration::from_secs(3600))
        .with_delay(Duration::from_millis(300))
        .with_property("flag", false)
        .with_property("byte", 1_i8)
        .with_property("short", 2_i16)
        .with_property("int", 3)
        .with_property("long", 4_i64)
        .with_property("float", 0.5_f32)
        .with_property("double", 0.25)
        .with_property("größe", "groß");
    producer.send(message).await?;
    let received = java.receive("queue://to-java");
    assert_has(&received, &headers);
    let sent_at = time(&received, "timestamp");
    assert_eq!(time(&received, "expiration"), sent_at + 3_600_000);
    assert_eq!(time(&received, "delivery_time"), sent_at + 300);
    assert!(millis(Some(SystemTime::now())) >= sent_at + 300);

    headers["time_to_live"] = 3_600_000.into();
    let sent = java.send("queue://from-java", &headers);
    let delivery = take(&mut consumer).await;
    assert_eq!(delivery.group_sequence(), Some(2));
    headers["time_to_live"].take();
    headers["properties"]["JMSXGroupSeq"].take();
    assert_has(&describe(&delivery), &headers);
    for header in ["id", "timestamp", "expiration"] {
        assert_eq!(describe(&delivery)[header], sent[header]);
    }
    assert_eq!((delivery.delivery_count(), delivery.address().unwrap()), (1, "from-java".into()));
    consumer.close().await?;
    assert_eq!(java.receive("queue://from-java")["redelivered"], true);
    Ok(())
}

fn time(message: &Json, header: &str) -> u64 {
    message[header].as_u64().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn five_megabytes_of_text_cross_plain_and_compressed() -> Result {
    let broker = shared_broker();
    let mut java = Peer::start(&broker);
    // Java sends a text that compresses below its large-message size as an ordinary message.
    let varied: String = (0..330_000).map(|line| format!("line {line:>6} é世\n")).collect();
    let repetitive = "a".repeat(5_000_000);
    for (text, compress) in [(&varied, false), (&varied, true), (&repetitive, true)] {
        let parameters = format!("compressLargeMessage={compress}");
        let connection = Connection::open(format!("{}&{parameters}", url(&broker))).await?;
        connection.producer(Queue("large")).await?.send(text.as_str()).await?;
        let stored = connection.attribute("queue.large", "persistentSize").await?;
        assert_eq!(stored.as_u64().unwrap() < 2_500_000, compress, "{stored} bytes");
        assert!(java.receive("queue://large")["text"] == **text, "{parameters}");

        let message = json!({"text": text});
        java.ask(json!({"do": "send", "at": "queue://large", "message": message, "parameters": parameters}));
        assert!(take_text(&mut connection.consumer(Queue("large")).await?).await == *text);
        connection.close().await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn requests_are_answered_with_java_at_either_end() -> Result {
    let broker = shared_broker();
    let (connection, mut java) = (connect(&broker).await, Peer::start(&broker));
    for mut order in [json!({"do": "reply"}), json!({"do": "reply", "by_id": true})] {
        order["at"] = "queue://java-service".into();
        java.begin(order);
        let requester = connection.clone();
        let reply =
            tokio::spawn(async move { requester.request(Queue("java-service"), "tea").await });
        let request = java.answer();
        assert!(
            request["reply_to"].as_str().is_some_and(|it| it.starts_with("temp-queue://")),
            "{request}"
        );
        assert_eq!(request["id"], request["correlation"]);
        assert_eq!(reply.await.unwrap()?.text()?, "TEA");
    }

    let mut requests = connection.consumer(Queue("our-service")).await?;
    for request in [json!({"text": "tea"}), json!({"text": "tea", "correlation": "order 7"})] {
        java.begin(json!({"do": "request", "at": "queue://our-service", "message": request}));
        let request = take(&mut requests).await;
        request.reply(request.text()? + " is served").await?;
        request.ack().await?;
        assert_eq!(java.answer()["text"], "tea is served");
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn subscriptions_are_those_that_java_makes() -> Result {
    let broker = shared_broker();
    let mut java = Peer::start(&broker);
    let (id, selector) = ("clientID=shop.eu", "JMSPriority > 5 AND JMSDeliveryMode = 'PERSISTENT'");
    let order = |action: &str, kind: &str, name: &str| json!({"do": action, "at": "topic://prices", kind: name, "selector": selector, "parameters": id});
    let options = || ConsumerOptions::new().with_selector(selector);
    let open = async || Connection::open(format!("{}&{id}", url(&broker))).await;

    // Each side makes one of each kind, and the other finds its messages there.
    java.ask(order("subscribe", "durable", "by.java"));
    java.ask(order("subscribe", "shared_durable", "shared.by.java"));
    let connection = open().await?;
    for options in [options().with_durable("by.us"), options().with_shared_durable("shared.by.us")]
    {
        connection.consumer_with(Topic("prices"), options).await?.close().await?;
    }
    let mut plain = connection.consumer(Topic("prices")).await?;
    let prices = connection.producer(Topic("prices")).await?;
    prices.send("low").await?;
    prices.send(Message::from("high").with_priority(6)).await?;
    for options in
        [options().with_durable("by.java"), options().with_shared_durable("shared.by.java")]
    {
        let mut consumer = connection.consumer_with(Topic("prices"), options).await?;
        assert_eq!(take_text(&mut consumer).await, "high");
        consumer.close().await?;
    }
    let mut both = [take_text(&mut plain).await, take_text(&mut plain).await];
    both.sort();
    assert_eq!(both, ["high", "low"]);

    java.begin(order("subscribe", "durable", "by.us"));
    assert!(java.answer()["error"].as_str().unwrap().contains("InvalidClientIDException"));
    assert!(open().await.is_err(), "two connections have one client id");
    connection.close().await?;
    for (kind, name) in [("durable", "by.us"), ("shared_durable", "shared.by.us")] {
        let expected = json!({"text": "high", "destination": "topic://prices"});
        assert_has(&java.ask(order("receive", kind, name)), &expected);
    }

    let connection = open().await?;
    assert_eq!(depth(&connection, r"shop\.eu.by\.us").await, 0);
    connection.unsubscribe("by.us").await?;
    assert!(connection.queue_info(r"shop\.eu.by\.us").await?.is_none());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shared_subscription_and_a_temporary_topic_work_across_languages() -> Result {
    let broker = shared_broker();
    let (connection, mut java) = (connect(&broker).await, Peer::start(&broker));
    let shared = ConsumerOptions::new().with_shared("crew").with_window(0);
    let _idle = connection.consumer_with(Topic("jobs"), shared).await?;
    connection.producer(Topic("jobs")).await?.send("job").await?;
    let job = java.ask(json!({"do": "receive", "at": "topic://jobs", "shared": "crew"}));
    assert_eq!(job["text"], "job");

    let topic = connection.temporary_topic().await?;
    let mut listener = connection.consumer(&topic).await?;
    java.send(&topic.destination().to_string(), &json!({"text": "news"}));
    assert_eq!(take_text(&mut listener).await, "news");
    Ok(())
}
