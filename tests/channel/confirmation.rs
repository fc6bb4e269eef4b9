use artemis_core_codec::{
    Frame,
    channel::{ConfirmationError, ConfirmationWindow},
    packet::{AddMetadataV2, PacketsConfirmed, Ping},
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
