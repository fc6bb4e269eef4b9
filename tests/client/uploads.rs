//! Large messages.

use PacketType as Type;
use Readiness::{Busy, Ready, WantsChunk};
use artemis_core_codec::message::keys;

use crate::script::*;

fn chunks(script: &mut Script) -> Vec<SendChunk> {
    let chunk = |packet| if let Packet::SendChunk(chunk) = packet { Some(chunk) } else { None };
    script.written().into_iter().filter_map(chunk).collect()
}

#[test]
fn uploads_take_turns_and_ordinary_messages_pass_them() {
    let mut script = Script::open(130, unmetered());
    let [first, second, other] = ["a", "b", "c"].map(|address| script.producer(to(address)));
    for producer in [first, second] {
        script.upload(producer);
        script.chunk(producer, false);
    }
    assert_eq!([first, second].map(|it| script.readiness(it)), [WantsChunk, Busy]);
    script.send(other);
    assert_eq!(
        types_of(&script.agree()),
        [Type::SESS_SEND_LARGE, Type::SESS_SEND_CONTINUATION, Type::SESS_SEND]
    );

    script.chunk(first, true);
    let [Packet::SendChunk(_), Packet::SendLarge(start), _] = &script.written()[..] else {
        panic!()
    };
    assert_eq!(start.headers.address, Some("b".into()));
    assert_eq!([first, second].map(|it| script.readiness(it)), [Busy, WantsChunk]);
}

#[test]
fn a_large_message_is_settled_in_every_mode() {
    for (mode, after) in
        [(SendMode::Wait, Busy), (SendMode::Pipeline, Ready), (SendMode::FireAndForget, Ready)]
    {
        let mut script = Script::open(136, unmetered());
        let producer = script.producer(to("a").with_mode(mode));
        let id = script
            .client
            .send(producer, &MessageBuilder::new().bytes(&[7; 131_000]), script.now)
            .unwrap();
        script.agree();
        assert_eq!(script.readiness(producer), after);

        let [last] = &chunks(&mut script)[..] else { panic!() };
        assert_eq!((last.chunk.len(), last.message_body_size), (28_600, 131_000));
        script.accept(last.correlation_id.unwrap());
        assert_eq!((script.settled(), script.readiness(producer)), (vec![(id, Ok(()))], Ready));
    }
}

#[test]
fn after_a_rejected_chunk_the_last_is_never_sent() {
    let mut script = Script::open(136, unmetered());
    let producer = script.producer(to("a"));
    script.upload(producer);
    [false, false, true].into_iter().for_each(|last| script.chunk(producer, last));
    let [first, middle] = &chunks(&mut script)[..] else { panic!() };
    script.accept(first.correlation_id.unwrap());
    script.reject(middle.correlation_id.unwrap());
    assert_eq!(code_of(&script.settled()[0].1), ExceptionCode::ADDRESS_FULL);
    assert_eq!((script.written(), script.readiness(producer)), (vec![], Ready));
}

#[test]
fn the_marks_of_compression_follow_the_body() {
    let mut script = Script::open(136, unmetered());
    let producer = script.producer(to("a").with_mode(SendMode::Pipeline));
    let mut builder = MessageBuilder::new();
    builder.property(keys::LARGE_COMPRESSED, true).property(keys::LARGE_SIZE, 1000_i64);
    let zlib = [0x78, 0x9C, 3, 0, 0, 0, 0, 1];
    for (body, compressed) in [(&[7; 1000][..], false), (&zlib, true)] {
        script.client.send(producer, &builder.bytes(body), script.now).unwrap();
        assert_eq!(script.sends()[0].message.headers.is_compressed(), Ok(compressed));
    }
    script.client.start_upload(producer, &builder.bytes(&[]).headers, script.now).unwrap();
    script.chunk(producer, true);
    let Packet::SendLarge(start) = &script.written()[0] else { panic!() };
    assert_eq!((start.headers.is_compressed(), start.headers.large_size()), (Ok(false), Ok(None)));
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
    let ids = [refused, waiting, cancelled, last].map(|producer| {
        let id = script.upload(producer);
        script.chunk(producer, false);
        id
    });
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
        let id = script.upload(producer);
        script.chunk(producer, false);
        id
    });
    script.pass(Duration::ZERO);
    assert_eq!(
        script.settled(),
        ids.map(|id| (id, Err(AcquireError::TimedOut("a".into()).into())))
    );
    assert!(script.client.poll_timeout() > Some(script.now));
}

#[test]
fn a_message_that_waited_for_credit_passes_an_upload() {
    let mut script = Script::open(136, SessionSettings::new());
    let [uploader, other] = ["a", "b"].map(|address| script.producer(to(address)));
    script.upload(uploader);
    script.chunk(uploader, false);
    script.send(other);
    script.grant("b", 32_768);
    assert_eq!(script.sends().len(), 1);
}

#[test]
fn closing_fails_an_upload_that_lacks_chunks() {
    let mut script = Script::open(136, unmetered());
    let producer = script.producer(to("a"));
    let id = script.upload(producer);
    script.client.close_session(script.session, script.now).unwrap();
    assert_eq!(script.settled(), [(id, Err(Error::Closed))]);
}

#[test]
fn closing_lets_a_large_message_finish_as_long_as_its_credit_lasts() {
    for (credits, outcome) in [(1 << 20, Ok(())), (120_000, Err(Error::Closed))] {
        let client = ClientSettings::new().with_max_output(1000);
        let window = CreditSettings::new().with_window(Window::new(2 << 20).unwrap());
        let mut script =
            Script::open_with(136, client, SessionSettings::new().with_credits(window));
        let producer = script.producer(to("a"));
        script.grant("a", credits);
        let message = MessageBuilder::new().bytes(&vec![7; 250_000]).detach();
        let id = script.client.send(producer, &message, script.now).unwrap();
        script.client.close_session(script.session, script.now).unwrap();
        assert_eq!(script.settled(), []);
        while !script.agree().is_empty() {}
        assert_eq!(script.settled(), [(id, outcome)]);
    }
}
