//! News of the cluster, and which node the client has reached.

use artemis_core_codec::types::Connector;

use crate::script::*;

fn dial(host: &str, port: u16) -> Script {
    let mut script = Script::start(136, ClientSettings::new(), unmetered());
    script.client.handle_dialled(Endpoint::new(host, port, false));
    script.greet();
    script
}

fn at(host: &str, port: u16) -> Option<Connector> {
    Some(Connector::tcp("c".into(), host, port))
}

fn news(node: &str, event: i64) -> NodeInfo {
    NodeInfo::new(JavaString::from(node), Version::LATEST).with_unique_event_id(event)
}

/// Says whether the client reports a change.
fn tell(script: &mut Script, news: NodeInfo) -> bool {
    script.feed(ChannelId::PING, news);
    script.events() == [Event::TopologyChanged]
}

#[test]
fn the_node_that_was_dialled_has_its_port_and_any_name_of_its_host() {
    for (dialled, announced, port, same) in [
        ("Broker", "broker", 1, true),
        ("broker", "broker", 2, false),
        ("localhost", "127.0.0.1", 1, true),
        ("localhost", "broker", 1, false),
    ] {
        let mut script = dial(dialled, 1);
        tell(&mut script, news("a", 1).with_primary(at(announced, port)));
        assert_eq!(script.client.topology().own().is_some(), same, "{dialled}, {announced}:{port}");
    }
}

#[test]
fn the_own_node_follows_its_own_news_and_is_remembered_when_it_leaves() {
    let mut script = dial("a", 1);
    assert!(tell(&mut script, news("a", 1).with_primary(at("a", 1))));
    assert!(tell(&mut script, news("b", 1).with_primary(at("b", 1))));
    assert!(tell(&mut script, news("a", 2).with_backup(at("spare", 1))));
    assert!(tell(&mut script, news("a", 3).with_exit(true)));
    let topology = script.client.topology();
    assert_eq!(topology.own().unwrap().backup, Some(Endpoint::new("spare", 1, false)));
    let [remaining] = Vec::from_iter(topology.nodes())[..] else { panic!() };
    assert_eq!(format!("{topology:?}"), format!("[{remaining:?}]"));
}

#[test]
fn older_news_only_fills_in_a_missing_primary() {
    let mut script = dial("a", 1);
    assert!(tell(&mut script, news("a", 5).with_backup(at("spare", 1))));
    assert!(!tell(&mut script, news("a", 4).with_exit(true)));
    assert!(tell(&mut script, news("a", 4).with_primary(at("a", 1))));
    assert!(!tell(&mut script, news("a", 4).with_primary(at("earlier", 1))));
    assert!(tell(&mut script, news("a", 5).with_exit(true)));
    assert!(!tell(&mut script, news("a", 4).with_primary(at("a", 1))));
}

#[test]
fn past_1024_nodes_only_news_of_those_counts() {
    let mut script = dial("a", 1);
    let mut announce = |node: i32, port| {
        tell(&mut script, news(&node.to_string(), 1).with_primary(at("host", port)))
    };
    assert!((0..1024).all(|node| announce(node, 1)));
    assert_eq!([announce(1024, 1), announce(0, 2)], [false, true]);
}

#[test]
fn a_node_that_never_gave_its_id_is_known_by_its_endpoint() {
    for (host, resent) in [("a", 1), ("b", 0)] {
        let session = unmetered().with_recovery(Recovery::All);
        let mut script = Script::start(136, ClientSettings::new(), session);
        script.client.handle_dialled(Endpoint::new("a", 1, false));
        script.greet();
        script.created();
        let producer = script.producer(to("a"));
        script.send(producer);

        script.client.handle_disconnect(script.now);
        script.client.reconnect(script.now).unwrap();
        script.client.handle_dialled(Endpoint::new(host, 1, false));
        script.greet();
        script.created();
        script.reply(NullResponse::new());
        assert_eq!(script.sends().len(), resent);
    }
}

#[test]
fn an_endpoint_is_shown_as_in_a_url_and_escaped() {
    for (host, shown) in [("a", "a:1"), ("::1", "[::1]:1"), ("a\n", r"a\n:1")] {
        assert_eq!(Endpoint::new(host, 1, false).to_string(), shown);
    }
}
