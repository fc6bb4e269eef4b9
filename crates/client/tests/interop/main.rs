//! The client against the real Artemis, with security on. `tests/interop/run` starts these tests.

mod clusters;
mod failover;
mod jms;
mod peer;
mod services;
mod tls;

use std::{
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use artemis_core_client::{Connection, Consumer, Delivery, Endpoint, Status, StatusStream};
use interop_kit::{Artemis, PASSWORD, PATIENCE, Release, USER};

/// A stock `broker.xml` has these, and the bare defaults don't.
const DEAD_LETTERS: &str = "
    <address-settings><address-setting match='#'>
      <dead-letter-address>DLQ</dead-letter-address>
      <max-delivery-attempts>3</max-delivery-attempts>
    </address-setting></address-settings>
    <addresses><address name='DLQ'><anycast><queue name='DLQ'/></anycast></address></addresses>";

/// The part of a `broker.xml` that declares queues.
fn queues(names: &[&str]) -> String {
    let address = |name| {
        format!("<address name='{name}'><anycast><queue name='{name}'/></anycast></address>")
    };
    format!("<addresses>{}</addresses>", String::from_iter(names.iter().map(address)))
}

/// One broker serves the tests that run together, so each uses names of its own.
fn shared_broker() -> Arc<Artemis> {
    static SHARED: Mutex<Weak<Artemis>> = Mutex::new(Weak::new());
    let mut shared = SHARED.lock().unwrap();
    let broker = shared.upgrade();
    let broker = broker.unwrap_or_else(|| Artemis::start(Release::Newest, DEAD_LETTERS).into());
    *shared = Arc::downgrade(&broker);
    broker
}

/// More parameters can follow an `&`.
fn url(broker: &Artemis) -> String {
    let timeout = PATIENCE.as_millis();
    format!(
        "tcp://127.0.0.1:{}?user={USER}&password={PASSWORD}&callTimeout={timeout}",
        broker.port()
    )
}

async fn connect(broker: &Artemis) -> Connection {
    soon(Connection::open(url(broker))).await.unwrap()
}

/// Turns a hang into a failure.
async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it never finished")
}

async fn until(mut condition: impl AsyncFnMut() -> bool) {
    soon(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

async fn take(consumer: &mut Consumer) -> Delivery {
    soon(consumer.next()).await.expect("the consumer has ended").unwrap()
}

/// Takes the next message, and acknowledges it.
async fn take_text(consumer: &mut Consumer) -> String {
    let delivery = take(consumer).await;
    soon(delivery.ack_confirmed()).await.unwrap();
    delivery.text().unwrap()
}

async fn depth(connection: &Connection, queue: &str) -> u64 {
    let depth = connection.attribute(&format!("queue.{queue}"), "messageCount").await;
    depth.unwrap().as_u64().unwrap()
}

/// The broker that the connection reaches next.
async fn next_broker(changes: &mut StatusStream) -> Endpoint {
    loop {
        match soon(changes.next()).await {
            Some(Status::Connected(broker)) => return broker,
            Some(Status::Interrupted(_) | Status::Blocked(_) | Status::Unblocked(_)) => {}
            last => panic!("the connection has ended: {last:?}"),
        }
    }
}
