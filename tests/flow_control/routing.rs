//! The machines as the dispatcher's handlers.

use artemis_core_codec::credit::{
    Cause, ConnectionId, CreditManager, Granter, NegativeCredits, Policy, RequestError, Sessions,
};
use artemis_core_codec::dispatch::{self, CreditHandler, DispatchError};
use artemis_core_codec::packet::{CreditGrant, CreditRefusal, CreditRequest};
use artemis_core_codec::sync::SharedCreditManager;
use artemis_core_codec::{ChannelId, Encode, Frame, Framer};

use crate::support::*;

fn with_frame<R>(channel: i64, packet: impl Encode, take: impl FnOnce(Frame<&[u8]>) -> R) -> R {
    let mut bytes = Vec::new();
    packet.encode(ChannelId(channel), None, &mut bytes).unwrap();
    take(Framer::new().split(&mut &bytes[..]).unwrap().unwrap())
}

/// Leaves session 10 with 300 bytes, and session 11 with 20 after a refusal.
fn answer_two_sessions(handler: &mut impl CreditHandler<Error = NegativeCredits>) {
    let grant = |credits| CreditGrant::new(credits, orders());
    let mut take = |frame: Frame<&[u8]>| dispatch::credits(frame, handler).map(|it| it.is_none());
    assert!(with_frame(10, grant(300), &mut take).unwrap());
    assert!(with_frame(11, grant(400), &mut take).unwrap());
    assert!(with_frame(11, CreditRefusal::new(1, orders()), &mut take).unwrap());
    assert!(with_frame(11, grant(20), &mut take).unwrap());
    assert!(with_frame(12, grant(5), &mut take).unwrap());
    assert!(with_frame(12, CreditRefusal::new(1, orders()), &mut take).unwrap());
    let negative = with_frame(10, grant(-1), &mut take);
    assert!(matches!(negative, Err(DispatchError::Handler { source: NegativeCredits(-1), .. })));
}

#[test]
fn two_sessions_on_one_connection_have_a_balance_each() {
    let mut sessions = Sessions::new();
    for channel in [11, 10] {
        sessions.insert(ChannelId(channel), OneProducer::new(window(1_000)).manager);
    }
    answer_two_sessions(&mut sessions);
    let balance = |manager: &mut CreditManager| manager.snapshot(&orders()).unwrap().balance;
    let balances: Vec<_> = sessions.iter_mut().map(|(id, it)| (id.0, balance(it))).collect();
    assert_eq!(balances, [(10, 300), (11, 20)]);
}

#[test]
fn so_do_two_thread_safe_ones() {
    let mut sessions = Sessions::new();
    let _kept = [10, 11].map(|channel| {
        let (manager, events) = SharedCreditManager::new(window(1_000));
        let producer = manager.producer(&orders()).unwrap();
        sessions.insert(ChannelId(channel), manager);
        (producer, events)
    });
    answer_two_sessions(&mut sessions);
    let balance = |id| sessions.get(ChannelId(id)).unwrap().snapshot(&orders()).unwrap().balance;
    assert_eq!([10, 11].map(balance), [300, 20]);
}

#[test]
fn the_session_table_is_a_map() {
    let mut sessions = Sessions::default();
    for channel in [5, -1, 9, 7] {
        assert_eq!(sessions.insert(ChannelId(channel), channel), None);
    }
    assert_eq!(sessions.insert(ChannelId(7), 70), Some(7));
    assert_eq!((sessions.remove(ChannelId(5)), sessions.remove(ChannelId(5))), (Some(5), None));
    let found = [-1, 5, 7, 9].map(|channel| sessions.get(ChannelId(channel)).copied());
    assert_eq!(found, [Some(-1), None, Some(70), Some(9)]);
}

#[test]
fn a_request_reaches_the_granter_with_its_connection_channel_and_time() {
    let mut granter = Granter::new(full_at_100(Policy::Block));
    granter.add_message(&orders(), 100).unwrap();
    let mut handler = granter.connection(ConnectionId(3), at(8));
    let mut take = |frame: Frame<&[u8]>| dispatch::credit_requests(frame, &mut handler).map(drop);
    with_frame(10, CreditRequest::new(7, orders()), &mut take).unwrap();
    let negative = with_frame(10, CreditRequest::new(-7, orders()), &mut take);
    assert!(matches!(
        negative,
        Err(DispatchError::Handler { source: RequestError::Negative(_), .. })
    ));

    assert_eq!(granter.status(&orders()).parked_since, Some(at(8)));
    granter.block(&orders()).unwrap();
    let reply = granter.poll_reply().unwrap();
    assert_eq!((reply.session, reply.credits), (session(3, 10), 7));
    assert_eq!((reply.refusal, granter.poll_reply()), (Some(Cause::Operator), None));
}

#[cfg(feature = "tokio")]
mod through_the_codec {
    use artemis_core_codec::packet::Ping;
    use artemis_core_codec::tokio::{CodecError, CreditCodec, FrameCodec};
    use artemis_core_codec::{FrameError, PREAMBLE, credit::CreditSettings};
    use bytes::BytesMut;
    use tokio_util::codec::{Decoder, Encoder};

    use super::*;

    const CHANNEL: ChannelId = ChannelId(10);

    fn codec() -> CreditCodec<Sessions> {
        let mut manager = CreditManager::new(CreditSettings::new());
        manager.producer(&orders()).unwrap();
        let mut codec = FrameCodec::client().with_credit_handler(Sessions::new());
        codec.handler.insert(CHANNEL, manager);
        codec
    }

    fn balance(codec: &CreditCodec<Sessions>) -> i64 {
        codec.handler.get(CHANNEL).unwrap().snapshot(&orders()).unwrap().balance
    }

    /// Each grant, and a ping after it.
    fn wire(grants: &[i32]) -> BytesMut {
        let (mut codec, mut wire) = (codec(), BytesMut::new());
        for &credits in grants {
            codec.encode((CHANNEL, None, CreditGrant::new(credits, orders())), &mut wire).unwrap();
            codec.encode((ChannelId::PING, None, Ping::new(1)), &mut wire).unwrap();
        }
        assert!(wire.starts_with(PREAMBLE));
        wire
    }

    #[test]
    fn each_grant_is_applied_once_and_in_order_however_the_bytes_arrive() {
        let wire = wire(&[1, 20, 300]);
        for size in 1..=wire.len() {
            let (mut codec, mut input, mut seen) = (codec(), BytesMut::new(), Vec::new());
            for read in wire.chunks(size) {
                input.extend_from_slice(read);
                while let Some(frame) = codec.decode(&mut input).unwrap() {
                    seen.push((frame.channel(), balance(&codec)));
                }
            }
            assert_eq!(seen, [1, 21, 321].map(|balance| (ChannelId::PING, balance)));
            assert!(codec.decode_eof(&mut input).unwrap().is_none());
        }
    }

    #[test]
    fn a_bad_grant_and_a_cut_are_errors() {
        let (mut codec, mut input) = (codec(), wire(&[-1, 20]));
        input.truncate(input.len() - 1);
        assert!(matches!(codec.decode(&mut input), Err(CodecError::Credit(_))));
        assert!(codec.decode(&mut input).unwrap().is_some());
        let end = codec.decode_eof(&mut input);
        assert!(matches!(end, Err(CodecError::Frame(FrameError::CutOff { .. }))));
        assert_eq!(balance(&codec), 20);
    }
}
