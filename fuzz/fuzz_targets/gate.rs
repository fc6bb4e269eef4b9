//! Whatever a client sends, only the sessions that the broker opened get a frame, all at one
//! version, and every answer can be encoded.

#![no_main]

use std::{collections::BTreeSet, time::Instant};

use artemis_core_codec::{
    ChannelId, Encode, Framer, Packet,
    channel::{
        BrokerKeepalive, Credentials,
        broker::{Gate, Inbound, ReplyTo},
    },
    types::ExceptionCode,
};
use libfuzzer_sys::fuzz_target;

const MAX_SESSIONS: usize = 3;

fuzz_target!(|stream: &[u8]| {
    let (mut framer, mut input) = (Framer::new(), stream);
    let mut gate = Gate::new().with_max_sessions(MAX_SESSIONS);
    let mut keepalive = BrokerKeepalive::new(Instant::now());
    let (mut open, mut agreed) = (BTreeSet::new(), None);

    while let Ok(Some(frame)) = framer.split(&mut input) {
        let channel = frame.channel();
        // A broker would hang up. Going on shows that a refused frame gains nothing either.
        let answer: Option<Packet> = match gate.admit(frame) {
            Err(_) => None,
            Ok(Inbound::Ping(ping)) => {
                let echo = keepalive.handle_ping(&ping);
                let deadline = keepalive.poll_timeout();
                assert!(deadline.is_none_or(|due| keepalive.handle_timeout(due).is_err()));
                Some(echo.into())
            }
            Ok(Inbound::Connect(request)) => (Credentials::of_connect(&request).is_ok())
                .then(|| Gate::connect_response(&request, "node").into()),
            Ok(Inbound::Topology { .. }) => Some(gate.lone_topology("node")),
            Ok(Inbound::Reattach(_)) => None,
            Ok(Inbound::CreateSession(request)) => match Credentials::of_session(&request) {
                Ok(Some(given)) if given.are("guest", "guest-secret") => {
                    match gate.open_session(request.session_channel, request.version) {
                        Ok(response) => {
                            assert!(request.session_channel >= ChannelId::FIRST_SESSION);
                            assert!(open.insert(request.session_channel));
                            agreed = agreed.or(gate.version());
                            Some(response.into())
                        }
                        Err(error) => Some(error.to_exception().into()),
                    }
                }
                _ => Some(ReplyTo::UNCORRELATED.failure(ExceptionCode(105), "no").into()),
            },
            Ok(Inbound::Session(version)) => {
                assert!(open.contains(&channel) && agreed == Some(version));
                let request = frame.decode(version).ok();
                if let Some(Packet::CloseSession(_)) = request {
                    open.remove(&channel);
                    gate.close_session(channel);
                }
                request.and_then(|one| ReplyTo::of(&one, version)).map(|to| to.success().into())
            }
            Ok(Inbound::Stray) => {
                assert!(agreed.is_some() && !open.contains(&channel));
                None
            }
        };
        if let Some(answer) = answer {
            answer.encode(channel, gate.reply_version(), &mut Vec::new()).unwrap();
        }
        assert!(open.len() <= MAX_SESSIONS);
        assert_eq!(gate.is_authenticated(), agreed.is_some());
        assert_eq!(gate.max_frame_size() > 1 << 20, agreed.is_some());
        assert!(agreed.is_none() || agreed == gate.version());
    }
});
