//! Each dispatcher handles a frame exactly once, hands it back whole, or reports it.

#![no_main]

use artemis_core_codec::{
    ChannelId, Frame, Framer, Packet, Version,
    dispatch::{self, CreditHandler, CreditRequestHandler, DispatchError, SessionHandler},
    packet::*,
};
use libfuzzer_sys::fuzz_target;

/// Keeps what it was given, and fails on odd channels.
#[derive(Default)]
struct Recorder(Vec<Packet>);

macro_rules! record {
    ($($method:ident($packet:ident)),*) => {$(
        fn $method(&mut self, channel: ChannelId, packet: $packet<&[u8]>) -> Result<(), ()> {
            self.0.push(packet.detach().into());
            if channel.0 % 2 == 0 { Ok(()) } else { Err(()) }
        }
    )*};
}

impl CreditHandler for Recorder {
    type Error = ();
    record!(on_grant(CreditGrant), on_refusal(CreditRefusal));
}

impl CreditRequestHandler for Recorder {
    type Error = ();
    record!(on_request(CreditRequest));
}

impl SessionHandler for Recorder {
    record!(
        on_message(Deliver),
        on_large_message(DeliverLarge),
        on_chunk(DeliverChunk),
        on_consumer_disconnect(DisconnectConsumer),
        on_slow_consumer_kill(SlowConsumerKill),
        on_exception(Exception)
    );
}

type Outcome = Result<Option<Frame>, DispatchError<()>>;

fuzz_target!(|stream: &[u8]| {
    let version = Version(122 + i32::from(stream.last().copied().unwrap_or(0) % 15));
    let (mut framer, mut input) = (Framer::new(), stream);
    while let Ok(Some(frame)) = framer.split(&mut input) {
        let frame = frame.detach();
        check(&frame, version, dispatch::credits);
        check(&frame, version, dispatch::credit_requests);
        check(&frame, version, |frame, handler| dispatch::session(frame, version, handler));
    }
});

fn check(frame: &Frame, version: Version, dispatch: impl Fn(Frame, &mut Recorder) -> Outcome) {
    let mut recorder = Recorder::default();
    let outcome = dispatch(frame.clone(), &mut recorder);
    let handled = matches!(outcome, Ok(None) | Err(DispatchError::Handler { .. }));
    assert_eq!(recorder.0, Vec::from_iter(frame.decode(version).ok().filter(|_| handled)));
    match outcome {
        Ok(Some(returned)) => assert_eq!(&returned, frame),
        Err(DispatchError::Decode(error)) => assert_eq!(frame.decode(version), Err(error)),
        _ => assert_eq!(recorder.0.len(), usize::from(handled)),
    }
}
