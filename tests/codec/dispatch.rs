//! The dispatchers' errors. `conversations` shows that handlers get the right packets.

use artemis_core_codec::{
    ChannelId, Framer, PacketType,
    dispatch::{self, CreditHandler, CreditRequestHandler, DispatchError},
    packet::{CreditGrant, CreditRefusal, CreditRequest, Ping},
};

use crate::{encode, frame, frame_of};

/// Adds up the amounts, and fails on 13.
#[derive(Default)]
pub struct Total(pub i32);

impl Total {
    fn add(&mut self, credits: i32) -> Result<(), &'static str> {
        if credits == 13 {
            return Err("unlucky");
        }
        self.0 += credits;
        Ok(())
    }
}

impl CreditHandler for Total {
    type Error = &'static str;

    fn on_grant(&mut self, _: ChannelId, grant: CreditGrant<&[u8]>) -> Result<(), Self::Error> {
        self.add(grant.credits)
    }

    fn on_refusal(&mut self, _: ChannelId, fail: CreditRefusal<&[u8]>) -> Result<(), Self::Error> {
        self.add(-fail.credits)
    }
}

impl CreditRequestHandler for Total {
    type Error = &'static str;

    fn on_request(&mut self, _: ChannelId, ask: CreditRequest<&[u8]>) -> Result<(), Self::Error> {
        self.add(ask.credits)
    }
}

#[test]
fn frames_after_an_error_stay_readable() {
    let ping = encode(&Ping::new(1));
    let stream = [
        encode(&CreditGrant::new(100, "a".into())),
        encode(&CreditGrant::new(13, "a".into())),
        frame_of(PacketType::SESS_PRODUCER_CREDITS, "00"),
        encode(&CreditRequest::new(5, "a".into())),
        ping.clone(),
        encode(&CreditRefusal::new(1, "a".into())),
    ]
    .concat();

    let mut total = Total::default();
    let handler: &mut dyn CreditHandler<Error = _> = &mut total;
    let (mut framer, mut unread) = (Framer::new(), &stream[..]);
    let mut next = || dispatch::credits(framer.split(&mut unread).unwrap().unwrap(), handler);

    assert_eq!(next(), Ok(None));
    let packet_type = PacketType::SESS_PRODUCER_CREDITS;
    assert_eq!(next(), Err(DispatchError::Handler { packet_type, source: "unlucky" }));
    assert!(matches!(next(), Err(DispatchError::Decode(error)) if error.field == "credits"));
    assert_eq!(next(), Err(DispatchError::Unexpected(PacketType::SESS_PRODUCER_REQUEST_CREDITS)));
    assert_eq!(next(), Ok(Some(frame(&ping))));
    assert_eq!(next(), Ok(None));
    assert_eq!(total.0, 99);
}

#[test]
fn a_broker_takes_requests_only() {
    let mut total = Total::default();
    for packet_type in (i8::MIN..=i8::MAX).map(PacketType) {
        let bytes = frame_of(packet_type, "00000007 00000000");
        let expected = match packet_type.0 {
            79 => Ok(None),
            80 | 82 => Err(DispatchError::Unexpected(packet_type)),
            _ => Ok(Some(frame(&bytes))),
        };
        assert_eq!(dispatch::credit_requests(frame(&bytes), &mut total), expected);
    }
    assert_eq!(total.0, 7);
}
