//! What must not reach the output, in text or in JSON.

use artemis_core_codec::{
    ChannelId, Version,
    message::MessageBuilder,
    packet::{
        AddMetadataV2, Connect, CreateConsumer, CreateSession, Exception, Reattach, SendChunk,
        SendLarge, SendMessage,
    },
    types::{ConsumerId, ExceptionCode, Handshake, Payload},
};

use crate::support::*;

const SECRET: &str = "hunter2";
const DECODE: [&str; 2] = ["decode --protocol-version 136", "decode --protocol-version 136 --json"];

/// As text, as hex or as a list of numbers, in UTF-8 or UTF-16.
fn shows(run: &Run, secret: &str) -> bool {
    let all = format!("{}{}", run.out, run.errors);
    let wide: Vec<u8> = secret.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let as_bytes = |bytes: &[u8]| {
        let list = serde_json::to_string(bytes).unwrap();
        all.contains(&hex::encode(bytes)) || all.contains(list.trim_matches(['[', ']']))
    };
    all.contains(secret) || as_bytes(secret.as_bytes()) || as_bytes(&wide)
}

#[test]
fn the_recorded_password_is_hidden() {
    let capture = testdata("captures/normal.pcap");
    assert!(capture.windows(12).any(|bytes| bytes == b"guest-secret"));
    for arguments in
        ["decode", "decode --json", "decode --bodies", "decode --json --bodies", "credits"]
    {
        assert!(!shows(&inspect(arguments, &[&capture]).clean(), "guest-secret"), "{arguments}");
    }
}

#[test]
fn passwords_tokens_and_unknown_bytes_are_hidden_even_with_bodies() {
    let mut builder = MessageBuilder::new();
    builder
        .property("Authorization", SECRET)
        .property("x-api-key", SECRET)
        .property("db.password", SECRET);
    let session = CreateSession::new(SECRET.into(), ChannelId(10), Version::LATEST);
    let with_trailing = raw_frame(79, &[&request(1, "a")[13..], SECRET.as_bytes()].concat());
    let frames = [
        frame(Connect::new().with_handshake(Handshake::with_plain_credentials(
            Version::LATEST,
            "u",
            SECRET,
        ))),
        frame(session.with_password(Some(SECRET.into()))),
        frame(Reattach::new(SECRET.into(), 0)),
        frame(AddMetadataV2::new("access_token".into(), SECRET.into())),
        frame(SendMessage::new(builder.bytes(b""))),
        frame(SendLarge::new(builder.bytes(b"").headers)),
        with_trailing,
        raw_frame(125, SECRET.as_bytes()),
        raw_frame(5, SECRET.as_bytes()),
        raw_frame(30, SECRET.as_bytes()),
    ];
    for arguments in DECODE {
        let run = inspect(&format!("{arguments} --bodies"), &[&frames.concat()]);
        assert_eq!(run.out.lines().count(), frames.len());
        assert!(!shows(&run, SECRET) && run.out.contains("trailing"), "{run:?}");
    }
    let refused = inspect("decode --hex", &[format!("00000000: 00 01  {SECRET}").as_bytes()]);
    assert!(!shows(&refused.says("line 1"), SECRET));
}

#[test]
fn bodies_are_shown_only_on_request() {
    for bytes in [
        frame(SendMessage::new(MessageBuilder::new().text(SECRET))),
        frame(SendMessage::new(MessageBuilder::new().bytes(SECRET.as_bytes()))),
        frame(SendChunk::new(Payload(SECRET.as_bytes()), true)),
    ] {
        for arguments in DECODE {
            assert!(!shows(&inspect(arguments, &[&bytes]).clean(), SECRET));
            assert!(shows(&inspect(&format!("{arguments} --bodies"), &[&bytes]).clean(), SECRET));
        }
    }
}

#[test]
fn a_peers_text_cannot_drive_the_terminal_or_add_lines() {
    let hostile = "a\x1b[2J\n\r\t\x07\x7f\u{85}\u{9b}\u{2028}\u{202e}\u{e0041}z";
    let stream = |text: &str| {
        let mut builder = MessageBuilder::new();
        let send = frame(SendMessage::new(builder.address(text).property(text, text).text(text)));
        let exception = Exception::new(ExceptionCode::ADDRESS_FULL).with_message(Some(text.into()));
        let consumer = frame(CreateConsumer::new(ConsumerId(0), text.into()));
        [request(1, text), send, consumer, frame(exception.clone()), frame(exception)].concat()
    };
    for command in
        ["decode --bodies", "decode --bodies --json", "credits", "credits --json", "consumers"]
    {
        let run =
            |text| inspect(&format!("{command} --protocol-version 136"), &[&stream(text)]).clean();
        let out = run(hostile).out;
        assert!(out.chars().all(|c| matches!(c, ' '..='~' | '\n')), "{out:?}");
        assert_eq!(out.lines().count(), run("tame").out.lines().count());
    }
    assert_eq!(inspect("credits --json", &[&request(1, hostile)]).only_row()["address"], hostile);
}

#[test]
fn properties_that_an_exception_quotes_are_hidden() {
    let words =
        format!("Duplicate message: CoreMessage[properties=TypedProperties[token={SECRET}]]");
    let stream = [blocking_send("a"), exception(ExceptionCode::DUPLICATE_ID_REJECTED, &words)];
    for command in ["decode", "decode --json", "credits", "credits --json"] {
        let run = inspect(&format!("{command} --protocol-version 136"), &[&stream.concat()]);
        assert!(!shows(&run, SECRET) && run.out.contains("Duplicate message"), "{run:?}");
    }
}

#[test]
fn packets_between_brokers_show_their_fields_but_not_their_passwords() {
    let golden = testdata("golden.jsonl");
    let lines = serde_json::Deserializer::from_slice(&golden).into_iter().map(Result::unwrap);
    let golden: Vec<serde_json::Value> = lines.collect();
    for (name, password) in [
        ("CLUSTER_CONNECT", "/cluster_password"),
        ("BACKUP_REGISTRATION", "/cluster_password"),
        ("FEDERATION_DOWNSTREAM_CONNECT", "/credentials/password"),
    ] {
        let sample = golden.iter().find(|line| line["name"] == name).unwrap();
        let bytes = hex::decode(sample["hex"].as_str().unwrap()).unwrap();
        let secret = sample["fields"].pointer(password).unwrap().as_str().unwrap();
        for arguments in DECODE {
            let run = inspect(&format!("{arguments} --bodies"), &[&bytes]).clean();
            assert!(run.out.contains("user") && !shows(&run, secret), "{run:?}");
        }
    }
}
