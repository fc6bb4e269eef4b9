//! Large messages.

use PacketType as Type;
use Readiness::{Busy, Ready, WantsChunk};

use crate::script::*;

fn chunks(script: &mut Script) -> Vec<SendChunk> {
    let chunk = |packet| if let Packet::SendChunk(chunk) = packet { Some(chunk) } else { None };
    script.written().into_iter().filter_map(chunk).collect()
}

#[test]
fn uploads_take_turns_and_ordinary_messages_pass_them() {
    let mut script = Script::open(130, unmetered());
    let [first, second, other] = ["a", "b", "c"].map(|address| script.producer(to(address)));
    script.upload(first);
    script.upload(second);
    assert_eq!([first, second].map(|it| script.readiness(it)), [WantsChunk, Busy]);
    script.chunk(first, false);
    script.send(other);
    assert_eq!(
        script.types(),
        [Type::SESS_SEND_LARGE, Type::SESS_SEND_CONTINUATION, Type::SESS_SEND]
    );

    script.chunk(first, true);
    let [Packet::SendChunk(_), Packet::SendLarge(start)] = &script.written()[..] else { panic!() };
    assert_eq!(start.headers.address, Some("b".into()));
    assert_eq!([first, second].map(|it| script.readiness(it)), [Busy, WantsChunk]);
}

#[test]
fn an_upload_is_settled_in_every_mode() {
    for (mode, after) in
        [(SendMode::Wait, Busy), (SendMode::Pipeline, Ready), (SendMode::FireAndForget, Ready)]
    {
        let mut script = Script::open(136, unmetered());
        let producer = script.producer(to("a").with_mode(mode));
        let id = script.upload(producer);
        script.chunk(producer, false);
        script.chunk(producer, true);
        assert_eq!(script.readiness(producer), after);

        let [middle, last] = &chunks(&mut script)[..] else { panic!() };
        assert_eq!((middle.requires_response, last.requires_response), (false, true));
        assert_eq!(last.producer_id, ProducerId(1));
        script.accept(last.correlation_id.unwrap());
        assert_eq!((script.settled(), script.readiness(producer)), (vec![(id, Ok(()))], Ready));
    }
}

#[test]
fn only_the_final_reply_decides() {
    let mut script = Script::open(136, unmetered().with_recovery(Recovery::All));
    let producer = script.producer(to("a"));
    script.upload(producer);
    script.chunk(producer, false);
    script.chunk(producer, true);
    let [middle, last] = &chunks(&mut script)[..] else { panic!() };
    assert!(middle.requires_response);
    script.accept(middle.correlation_id.unwrap());
    assert_eq!(script.settled(), []);
    script.reject(last.correlation_id.unwrap());
    assert_eq!(code_of(&script.settled()[0].1), ExceptionCode::ADDRESS_FULL);
}

#[test]
fn a_chunk_pays_for_its_whole_frame() {
    let mut script = Script::open(136, SessionSettings::new());
    let producer = script.producer(to("a"));
    script.upload(producer);
    let mut headers = message(true).headers;
    headers.address = Some("a".into());
    script.grant("a", headers.credit_cost() as i32);
    script.chunk(producer, false);
    let frame_size = 13 + 4 + 1000 + 2 + 8 + 4;
    script.grant("a", frame_size - 1);
    assert_eq!((chunks(&mut script).len(), script.readiness(producer)), (0, Busy));
    script.grant("a", 1);
    assert_eq!((chunks(&mut script).len(), script.readiness(producer)), (1, WantsChunk));
}

#[test]
fn a_failed_upload_gives_way_to_the_next() {
    let mut script = Script::open(136, SessionSettings::new());
    let [refused, waiting, cancelled, last] =
        ["a", "b", "c", "d"].map(|it| script.producer(to(it)));
    let ids = [refused, waiting, cancelled, last].map(|producer| script.upload(producer));
    ["b", "d"].into_iter().for_each(|address| script.grant(address, 32_768));
    script.client.cancel(cancelled, script.now).unwrap();
    assert_eq!(script.readiness(waiting), Busy);
    script.reply(CreditRefusal::new(32_768, SimpleString::from("a")));
    assert_eq!(script.readiness(waiting), WantsChunk);
    script.client.cancel(waiting, script.now).unwrap();

    let errors =
        [(2, Error::Cancelled), (0, AcquireError::Full("a".into()).into()), (1, Error::Cancelled)];
    assert_eq!(script.settled(), errors.map(|(index, error)| (ids[index], Err(error))));
    assert_eq!([refused, waiting, last].map(|it| script.readiness(it)), [Ready, Ready, WantsChunk]);
}

#[test]
fn one_timeout_ends_every_upload_that_may_not_wait() {
    let mut script = Script::open(136, SessionSettings::new());
    let ids = [(); 2].map(|()| {
        let producer = script.producer(to("a").with_credit_timeout(Some(Duration::ZERO)));
        script.upload(producer)
    });
    script.pass(Duration::ZERO);
    assert_eq!(
        script.settled(),
        ids.map(|id| (id, Err(AcquireError::TimedOut("a".into()).into())))
    );
    assert!(script.client.poll_timeout() > Some(script.now));
}
