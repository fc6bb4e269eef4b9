use super::*;

fn parse(url: &str) -> Settings {
    url.parse().unwrap_or_else(|error| panic!("{url}: {error}"))
}

fn brokers(url: &str) -> String {
    parse(url).brokers.iter().map(Endpoint::to_string).collect::<Vec<_>>().join(" ")
}

fn error(url: &str) -> String {
    url.parse::<Settings>().expect_err(url).to_string()
}

#[test]
fn one_broker_may_be_written_in_many_ways() {
    for url in
        ["tcp://a:61616", "a:61616", "a", "TCP://a/", "(tcp://a)", "\u{feff} \"tcp://a\"\r\n"]
    {
        assert_eq!(brokers(url), "a:61616", "{url}");
    }
    assert_eq!(brokers("tcp://[::1]:5445?ha=true"), "[::1]:5445");
    assert_eq!(brokers("[::1]"), "[::1]:61616");
    assert_eq!(brokers("tcp://my_broker-0.svc:1"), "my_broker-0.svc:1");
}

#[test]
fn a_list_may_be_written_in_many_ways() {
    for url in [
        "(tcp://a:1,tcp://b:2)?ha=true&reconnectAttempts=7",
        "(tcp://a:1, tcp://b:2,)?ha=true;reconnectAttempts=7;",
        "'(a:1,b:2)?ha=true&amp;reconnectAttempts=7'",
        "(tcp://a:1?name=a,tcp://b:2?name=b)?\n  ha=true&\n  reconnectattempts = 7",
        "tcp://a:1?reconnectAttempts=7#tcp://b:2",
        "tcp://a:1,tcp://b:2?reconnectAttempts=7",
    ] {
        assert_eq!(brokers(url), "a:1 b:2", "{url}");
        assert_eq!(parse(url).retry.reconnect_attempts, Some(7), "{url}");
    }
}

#[test]
fn credentials_come_from_parameters_or_before_the_host() {
    for (url, user, password) in [
        ("tcp://a?user=ada@example.org&password=p%26q+r", "ada@example.org", "p&q+r"),
        ("tcp://a?username=ada&password=a,b#c=)?", "ada", "a,b#c=)?"),
        ("(tcp://a,tcp://b)?user=ada&password=100%", "ada", "100%"),
        ("tcp://ada:p@s:s,%C3%A9@a:1", "ada", "p@s:s,é"),
        ("tcp://ada@a?password=p", "ada", "p"),
    ] {
        assert_eq!(parse(url).credentials, Some(Credentials::new(user, password)), "{url}");
    }
}

#[test]
fn parameters_reach_the_settings() {
    let settings = parse(
        "tcp://a?clientID=c&connectionTTL=-1&callTimeout=5&producerWindowSize=1000\
         &consumerWindowSize=0&compressLargeMessages=TRUE&compressionLevel=3&retryInterval=7\
         &initialConnectAttempts=-1&failoverAttempts=2&useTopologyForLoadBalancing=false",
    );
    assert_eq!(settings.client_id.as_deref(), Some("c"));
    assert_eq!((settings.ttl, settings.call_timeout), (None, Duration::from_millis(5)));
    assert_eq!((settings.credits.window.bytes(), settings.credits.max_window), (Some(1000), 0));
    assert_eq!((settings.consumer_window, settings.compression), (Some(0), Some(3)));
    let retry = settings.retry;
    assert_eq!((retry.interval, retry.multiplier), (Duration::from_millis(7), 1.0));
    assert_eq!((retry.initial_attempts, retry.failover_attempts), (None, Some(2)));
    assert!(!settings.spread.over_topology);

    let defaults = parse("tcp://a?compressionLevel=3&blockOnDurableSend=false&trustAll=false");
    assert_eq!((defaults.compression, defaults.credits.max_window), (None, 1 << 20));
    assert_eq!(defaults.retry.reconnect_attempts, None);
}

#[test]
fn tls_holds_for_all_brokers_or_none() {
    for url in ["(tcp://a,tcp://b)?sslEnabled=true", "(tcp://a?sslEnabled=true,tcp://b)"] {
        assert!(parse(url).brokers.iter().all(|broker| broker.tls), "{url}");
    }
    assert!(error("(tcp://a,tcp://b?sslEnabled=true)").contains("`sslEnabled`"));
    assert!(error("(tcp://a,tcp://b?sslEnabled=false)?sslEnabled=true").contains("`sslEnabled`"));
    assert!(error("tcp://a?trustStorePath=ca.pem").contains("needs `sslEnabled=true`"));
    assert!(parse("tcp://a").with_root_certificates("").brokers[0].tls);
}

#[test]
fn an_error_names_the_parameter() {
    for parameter in [
        "trustAll=true",
        "verifyHost=false",
        "preAcknowledge=true",
        "consumerMaxRate=10",
        "httpEnabled=true",
        "reconectAttempts=1",
        "reconnectAttempts=-2",
        "callTimeout=30s",
        "sslEnabled=yes",
        "sslEnabled=",
        "producerWindowSize=0",
        "compressionLevel=10",
        "retryIntervalMultiplier=NaN",
        "enabledProtocols=TLSv1",
        "user=bob",
    ] {
        let error = error(&format!("tcp://a?user=ada&password=p&{parameter}"));
        assert!(error.contains(&format!("`{}`", parameter.split('=').next().unwrap())), "{error}");
    }
}

#[test]
fn an_error_says_what_is_wrong_with_the_form() {
    for (url, hint) in [
        ("", "needs a host"),
        ("(tcp://a,tcp://b", "must end with `)`"),
        ("tcp://a:99999", "port"),
        ("tcp://a:1&ha=true", "`?` before"),
        ("tcp://::1:61616", "[IPv6]"),
        ("ssl://a:1", "sslEnabled"),
        ("amqp://a:1", "`tcp://`"),
        ("failover:(tcp://a:1)", "`failover:`"),
        ("udp://231.7.7.7:9876", "discovery"),
        ("tcp://a?user=u&password=ENC(abc)", "masked"),
        ("tcp://a?user=u&password=p&jms.prefetchPolicy.all=1", "put it before the password"),
        (&"a,".repeat(257), "256 brokers"),
        (&"a,".repeat(40_000), "64 KiB"),
    ] {
        assert!(error(url).contains(hint), "{}", error(url));
    }
}

#[test]
fn nothing_shows_a_password() {
    let urls = [
        "tcp://ada:PASS@a:1",
        "amqp://ada:PASS@a",
        "tcp://ada:PASS",
        "tcp://a?user=ada&password=PASS",
        "tcp://a?user=ada&password:PASS",
        "tcp://a?user=ada&passwrd=PASS",
        "tcp://a?callTimeout=1,password=PASS",
        "tcp://a:1;password=PASS",
        "(tcp://a?password=PASS,tcp://b",
        "(tcp://a?user=ada&password=PASS,tcp://b)?ha=true",
        "tcp://a?sslEnabled=true&trustStorePassword=PASS&keyStorePassword=PASS",
    ];
    for url in urls {
        for inside in ["", "&", ";", "#", ",", "@", "/", "?", ")", ":", "%", "=", " "] {
            let url = url.replace("PASS", &format!("hunter2{inside}hunter2"));
            let outcome = url.parse::<Settings>();
            let shown = format!("{outcome:?} {:?}", outcome.as_ref().map_err(ToString::to_string));
            // With no host after it, that is how a user, a password and a host are written.
            let is_host = url == "tcp://ada:hunter2@hunter2";
            assert!(is_host || !shown.contains("hunter2"), "{url}: {shown}");
        }
    }
    let settings = parse("tcp://a").with_client_certificate([77, 77], [77, 77]);
    assert!(!format!("{:?}", settings.tls).contains("77"));
}
