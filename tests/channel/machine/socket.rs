//! A connection whose client reads slowly, or not at all.

use allocation_counter::measure;
use artemis_core_codec::types::DisconnectReason;

use super::*;

const MIB: usize = 1 << 20;

/// A machine whose one consumer has no limit.
fn consuming() -> Machine {
    let mut machine = Machine::open(|request| request.with_pre_acknowledge(true));
    machine.consume(-1);
    machine
}

/// One with exactly `size` bytes to write.
fn backed_up(size: usize) -> Machine {
    let mut machine = consuming();
    machine.deliver(1, 0);
    let overhead = machine.0.unwritten().len();
    machine.written();
    machine.deliver(2, size - overhead);
    assert_eq!(machine.0.unwritten().len(), size);
    machine
}

#[test]
fn deliveries_pause_at_256_kib_unwritten_and_reading_at_4_mib() {
    let mut machine = backed_up(256 << 10);
    assert!(machine.0.demand(CONSUMER).is_none());
    machine.0.handle_written(1, Instant::now());
    assert!(machine.0.demand(CONSUMER).is_some());

    let mut machine = backed_up(4 * MIB);
    assert!(!machine.0.wants_input());
    machine.0.handle_written(1, Instant::now());
    assert!(machine.0.wants_input());
}

#[test]
fn a_write_is_a_sign_of_life_only_while_pings_go_unread() {
    let mut machine = backed_up(4 * MIB);
    let (start, ttl) = (machine.0.poll_timeout().unwrap(), Duration::from_secs(60));
    let at = |seconds| start - ttl + Duration::from_secs(seconds);
    for (count, now, alive_at) in [(0, 1, 0), (1, 2, 2), (1, 3, 2)] {
        machine.0.handle_written(count, at(now));
        assert_eq!(machine.0.poll_timeout(), Some(at(alive_at) + ttl));
    }
    machine.0.handle_activity(at(4));
    assert_eq!(machine.0.poll_timeout(), Some(at(4) + ttl));
}

#[test]
fn a_large_buffer_is_freed_once_it_is_written_and_a_small_one_at_the_next_ping() {
    let ping = frame(ChannelId::PING, Ping::new(60_000));
    for (size, pinged, kept) in
        [(2 * MIB, false, false), (MIB / 4, false, true), (MIB / 4, true, false)]
    {
        let mut machine = consuming();
        let held = measure(|| {
            machine.deliver(1, size);
            machine.0.handle_written(usize::MAX, Instant::now());
            if pinged {
                assert!(machine.0.poll_request(&mut &ping.as_bytes()[..]).unwrap().is_none());
            }
        });
        assert_eq!(held.bytes_current > 1_000, kept, "{size} bytes, pinged: {pinged}");
    }
}

#[test]
fn a_shutdown_is_announced_with_the_node() {
    let mut machine = Machine::open(|request| request);
    machine.0.announce_shutdown().unwrap();
    let notice = DisconnectV3::new()
        .with_node_id(Some("broker".into()))
        .with_reason(Some(DisconnectReason::ShutDown));
    assert_eq!(machine.written(), [notice.into()]);
}

#[test]
fn debug_shows_no_message() {
    let mut machine = backed_up(1_000);
    assert!(format!("{:?}", machine.0).ends_with("unwritten: 1000, .. }"));
    let Some(Demand::Message(slot)) = machine.0.demand(CONSUMER) else { panic!() };
    assert_eq!(format!("{slot:?}"), format!("MessageSlot({CONSUMER:?})"));
    slot.deliver_large(Default::default(), 4, 1, None).unwrap();
    let demand = machine.0.demand(CONSUMER).unwrap();
    assert_eq!(format!("{demand:?}"), format!("Chunk(ChunkSlot({CONSUMER:?}, 0))"));
}
