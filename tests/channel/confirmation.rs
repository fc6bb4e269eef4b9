use artemis_core_codec::{
    Frame,
    channel::{ConfirmationError, ConfirmationWindow},
    packet::{AddMetadataV2, Exception, PacketsConfirmed, Ping},
    types::ExceptionCode,
};

use crate::{SESSION, frame};

/// A frame of 24 bytes that counts, and can be told from the others.
fn counted(number: u8) -> Frame {
    frame(SESSION, AddMetadataV2::new(number.to_string().into(), "".into()))
}

#[test]
fn a_receiver_confirms_each_window_and_nothing_twice() {
    let mut window = ConfirmationWindow::new(48);
    assert_eq!((window.flush(), window.last_handled()), (None, -1));
    assert_eq!(window.handled(&frame(SESSION, Ping::new(0))), None);
    assert_eq!(window.handled(&counted(0)), None);
    assert_eq!(window.handled(&counted(1)), Some(PacketsConfirmed::new(1)));
    assert_eq!(window.flush(), None);
    assert_eq!(window.handled(&counted(2)), None);
    assert_eq!((window.flush(), window.last_handled()), (Some(PacketsConfirmed::new(2)), 2));
}

#[test]
fn a_sender_keeps_what_is_unconfirmed() {
    let mut window = ConfirmationWindow::new(48);
    for frame in [counted(0), frame(SESSION, Ping::new(0)), counted(1), counted(2)] {
        window.record(&frame).unwrap();
    }
    assert_eq!([window.handle_confirmed(1), window.handle_confirmed(1)], [Ok(()); 2]);
    for stale_or_early in [0, 3] {
        let unknown = ConfirmationError::UnknownPacket(stale_or_early);
        assert_eq!(window.handle_confirmed(stale_or_early), Err(unknown));
    }
    assert_eq!(window.unconfirmed(), counted(2).as_bytes());
    assert_eq!(
        format!("{window:?}"),
        "ConfirmationWindow { size: 48, last_handled: -1, last_released: 1, cached_frames: 1, .. }"
    );
    assert_eq!((window.handle_confirmed(2), window.unconfirmed()), (Ok(()), &[][..]));
}

#[test]
fn a_full_cache_takes_as_much_again_and_no_more() {
    // The limit is never below the window.
    let mut window = ConfirmationWindow::new(48).with_cache_limit(1);
    for round in 0..2 {
        for number in 0..4 {
            assert_eq!(window.is_full(), number >= 2);
            window.record(&counted(number)).unwrap();
        }
        assert_eq!(window.record(&counted(4)), Err(ConfirmationError::Overflow { limit: 48 }));
        window.handle_confirmed(4 * round + 3).unwrap();
    }
    assert_eq!(ConfirmationWindow::DEFAULT_CACHE_LIMIT, 8 * 1024 * 1024);
}

#[test]
fn a_request_that_gets_an_exception_is_never_resent() {
    let exception = frame(SESSION, Exception::new(ExceptionCode::ADDRESS_FULL));
    for size in [1, 48, 1_000] {
        for refused in 0..1u32 << 5 {
            let (mut client, mut broker) =
                (ConfirmationWindow::new(size), ConfirmationWindow::new(size));
            (0..6).for_each(|number| client.record(&counted(number)).unwrap());
            for number in 0..5 {
                if refused & 1 << number != 0 {
                    client.handled(&exception);
                } else if let Some(confirmed) = broker.handled(&counted(number)) {
                    client.handle_confirmed(confirmed.command_id).unwrap();
                }
            }
            // The client reattaches before the broker has read the sixth.
            client.handle_confirmed(broker.last_handled()).unwrap();
            assert_eq!(client.unconfirmed(), counted(5).as_bytes(), "{size} {refused:b}");
        }
    }
}
