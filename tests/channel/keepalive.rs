use std::time::{Duration, Instant};

use artemis_core_codec::channel::{BrokerKeepalive, ClientKeepalive, DEFAULT_TTL};
use artemis_core_codec::packet::Ping;

const TICK: Duration = Duration::from_nanos(1);

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

#[test]
fn a_client_pings_twice_a_ttl_and_at_least_every_30_seconds() {
    for (ttl, announced, period) in [
        (Some(seconds(10)), 10_000, seconds(5)),
        (Some(DEFAULT_TTL), 60_000, seconds(30)),
        (Some(seconds(3_600)), 3_600_000, seconds(30)),
        (Some(Duration::ZERO), 2, Duration::from_millis(1)),
        (Some(Duration::MAX), -1, seconds(30)),
        (None, -1, seconds(30)),
    ] {
        let mut now = Instant::now();
        let mut keepalive = ClientKeepalive::new(ttl, now);
        for _ in 0..5 {
            assert_eq!(keepalive.poll_timeout(), Some(now));
            assert_eq!(keepalive.handle_timeout(now), Ok(Some(Ping::new(announced))));
            keepalive.handle_activity(now);
            now += period;
            assert_eq!(keepalive.handle_timeout(now - TICK), Ok(None));
        }
    }
}

#[test]
fn a_client_gives_up_after_a_whole_ttl_of_silence() {
    let start = Instant::now();
    let mut keepalive = ClientKeepalive::new(Some(seconds(10)), start);
    keepalive.handle_activity(start + seconds(1));
    let deadline = start + seconds(11);
    assert!(keepalive.handle_timeout(deadline - TICK).unwrap().is_some());
    assert_eq!(keepalive.poll_timeout(), Some(deadline));

    let expired = keepalive.handle_timeout(deadline).unwrap_err();
    assert_eq!(expired.to_string(), "the peer has sent nothing for 10s");
    assert!(ClientKeepalive::new(None, start).handle_timeout(start + seconds(1 << 30)).is_ok());
}

#[track_caller]
fn assert_expires(keepalive: BrokerKeepalive, since: Instant, ttl: Duration) {
    assert_eq!(keepalive.poll_timeout(), Some(since + ttl));
    assert_eq!(keepalive.handle_timeout(since + ttl - TICK), Ok(()));
    assert_eq!(keepalive.handle_timeout(since + ttl).unwrap_err().ttl, ttl);
}

#[test]
fn a_broker_waits_a_minute_until_a_ping_says_otherwise() {
    let start = Instant::now();
    let mut keepalive = BrokerKeepalive::new(start);
    assert_expires(keepalive, start, seconds(60));

    assert_eq!(keepalive.handle_ping(&Ping::new(5_000)), Ping::new(5_000));
    assert_expires(keepalive, start, seconds(5));
    keepalive.handle_activity(start + seconds(4));
    assert_expires(keepalive, start + seconds(4), seconds(5));
}

#[test]
fn a_broker_takes_any_ttl() {
    let start = Instant::now();
    for (millis, alive) in
        [(-1, true), (i64::MAX, true), (0, false), (-2, false), (i64::MIN, false)]
    {
        let mut keepalive = BrokerKeepalive::new(start);
        assert_eq!(keepalive.handle_ping(&Ping::new(millis)), Ping::new(millis));
        let later = if alive { start + seconds(1 << 30) } else { start };
        assert_eq!(keepalive.handle_timeout(later).is_ok(), alive, "{millis}");
        assert_eq!(keepalive.poll_timeout().is_none_or(|deadline| deadline > later), alive);
    }
}

#[test]
fn an_override_holds_whatever_the_pings_say() {
    let start = Instant::now();
    let mut keepalive = BrokerKeepalive::new(start).with_ttl_override(seconds(7));
    assert_eq!(keepalive.handle_ping(&Ping::new(-1)), Ping::new(-1));
    assert_expires(keepalive, start, seconds(7));
}
