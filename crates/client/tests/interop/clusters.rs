//! Connections find the nodes of a cluster, and follow a router.

use std::collections::BTreeMap;

use artemis_core_client::{Connection, Queue, Result};
use interop_kit::{Artemis, Release, layouts};

use crate::{connect, next_broker, queues, soon, take, take_text, url};

const REDISTRIBUTION: &str = "
    <address-settings><address-setting match='#'>
      <redistribution-delay>0</redistribution-delay>
    </address-setting></address-settings>";

async fn port_of(connection: &Connection) -> u16 {
    next_broker(&mut connection.status()).await.port
}

#[tokio::test(flavor = "multi_thread")]
async fn connections_spread_over_three_nodes_and_outlive_one() -> Result {
    let mut nodes =
        layouts::cluster::<3>(Release::Newest, |_, _| queues(&["orders"]) + REDISTRIBUTION);
    let mut by_port = BTreeMap::new();
    for _ in 0..3 {
        let connection = connect(&nodes[0]).await;
        by_port.insert(port_of(&connection).await, connection);
    }
    let [first, second, _] = nodes.each_ref().map(|node| &by_port[&node.port()]);
    let pinned = format!("{}&useTopologyForLoadBalancing=false", url(&nodes[0]));
    for _ in 0..2 {
        assert_eq!(port_of(&Connection::open(&pinned).await?).await, nodes[0].port());
    }

    let producer = first.producer(Queue("orders")).await?;
    let mut orders = second.consumer(Queue("orders")).await?;
    producer.send("across").await?;
    assert_eq!(take_text(&mut orders).await, "across");

    // The URL names no other node.
    let mut changes = first.status();
    next_broker(&mut changes).await;
    nodes[0].kill();
    assert_ne!(next_broker(&mut changes).await.port, nodes[0].port());
    soon(producer.send("after")).await?;
    assert_eq!(take_text(&mut orders).await, "after");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn queues_that_only_another_node_has_can_be_reached() -> Result {
    let mut nodes = layouts::cluster::<2>(Release::Newest, |_, _| REDISTRIBUTION.into());
    let pinned =
        |node| Connection::open(format!("{}&useTopologyForLoadBalancing=false", url(node)));
    let (here, there) = (pinned(&nodes[0]).await?, pinned(&nodes[1]).await?);
    let mut service = there.consumer(Queue("service")).await?;
    wait_for_remote_queues(&mut nodes[0], "service", 1);

    let (reply, reply_to) = tokio::try_join!(here.request(Queue("service"), "ping"), async {
        let request = take(&mut service).await;
        let reply_to = request.reply_to().unwrap();
        wait_for_remote_queues(&mut nodes[1], reply_to.name(), 1);
        request.reply("pong").await.map(|()| reply_to)
    })?;
    assert_eq!(reply.text()?, "pong");
    assert_eq!(there.queue_info(reply_to.name()).await?, None, "the reply has left a queue");

    let topic = there.temporary_topic().await?;
    let mut listener = there.consumer(&topic).await?;
    wait_for_remote_queues(&mut nodes[0], topic.destination().name(), 2);
    here.producer(&topic).await?.send("news").await?;
    assert_eq!(take_text(&mut listener).await, "news");
    Ok(())
}

/// News of queues travels between nodes apart from messages.
fn wait_for_remote_queues(node: &mut Artemis, address: &str, count: usize) {
    layouts::wait_until("the node knows of the queue", || {
        node.manage(&format!("broker listBindingsForAddress {address}"))
            .matches("RemoteQueueBinding")
            .count()
            == count
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn a_router_chooses_the_broker_and_chooses_again_when_that_dies() -> Result {
    let mut targets =
        vec![Artemis::start(Release::Newest, ""), Artemis::start(Release::Newest, "")];
    let router = layouts::router(&[targets[0].port(), targets[1].port()]);
    // The router turns clients away until it has checked a target.
    let connection = soon(Connection::open(url(&router) + "&initialConnectAttempts=-1")).await?;
    let mut changes = connection.status();
    let producer = connection.producer(Queue("orders")).await?;
    let mut orders = connection.consumer(Queue("orders")).await?;

    while !targets.is_empty() {
        let port = next_broker(&mut changes).await.port;
        let chosen = targets.iter().position(|target| target.port() == port);
        let mut target = targets.remove(chosen.expect("it has stayed with the router"));
        soon(producer.send("tea")).await?;
        assert_eq!(take_text(&mut orders).await, "tea");
        assert_eq!(target.manage("queue.orders getMessagesAcknowledged"), "1");
    }
    Ok(())
}
