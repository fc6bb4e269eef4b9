//! The Jakarta JMS program `peer.Peer`, and our messages in the JSON that it speaks.

use std::time::{SystemTime, UNIX_EPOCH};

use artemis_core_client::{Body, Message, Value};
use interop_kit::{Artemis, Java, Release};
use serde_json::{Map, Value as Json, json};
use tokio::task::block_in_place;

pub struct Peer(Java);

impl Peer {
    pub fn start(broker: &Artemis) -> Self {
        Self(Java::start(Release::Newest, "peer.Peer", &[&crate::url(broker)]))
    }

    pub fn begin(&mut self, order: Json) {
        block_in_place(|| self.0.send(&order.to_string()));
    }

    pub fn answer(&mut self) -> Json {
        serde_json::from_str(&block_in_place(|| self.0.line())).unwrap()
    }

    pub fn ask(&mut self, order: Json) -> Json {
        self.begin(order);
        let answer = self.answer();
        assert_eq!(answer["error"], Json::Null);
        answer
    }

    /// Gives the headers as they are after the send.
    pub fn send(&mut self, to: &str, message: &Json) -> Json {
        self.ask(json!({"do": "send", "at": to, "message": message}))
    }

    pub fn receive(&mut self, from: &str) -> Json {
        self.ask(json!({"do": "receive", "at": from}))
    }
}

pub fn describe(message: &Message) -> Json {
    let properties = |all: artemis_core_codec::message::Properties<&[u8]>| -> Map<_, _> {
        let entries = all.iter().map(Result::unwrap);
        entries
            .map(|(key, it)| (key.to_string_lossy(), typed(it, |it| it.to_string_lossy())))
            .collect()
    };
    let mut json = json!({
        "id": message.id(),
        "timestamp": millis(message.timestamp()),
        "expiration": millis(message.expiration()),
        "durable": message.is_durable(),
        "priority": message.priority(),
        "correlation": message.correlation_id(),
        "type": message.jms_type(),
        "reply_to": message.reply_to().map(|it| it.to_string()),
        "group": message.group(),
        "properties": properties(message.properties()),
    });
    match message.body().unwrap() {
        Body::Text(_) => json["text"] = message.text().unwrap().into(),
        Body::Bytes(bytes) => json["bytes"] = hex(bytes).into(),
        Body::Map(entries) => json["map"] = properties(entries).into(),
        Body::Stream(items) => {
            json["stream"] =
                items.map(|it| typed(it.unwrap(), |it| it.to_string_lossy())).collect();
        }
        Body::Object(bytes) => json["serialized"] = hex(bytes.unwrap()).into(),
        other => panic!("an unknown kind of body: {other:?}"),
    }
    json
}

fn typed<S>(value: Value<'_, S>, text: impl Fn(S) -> String) -> Json {
    Json::String(match value {
        Value::Null => "Null:".into(),
        Value::Bool(it) => format!("Boolean:{it}"),
        Value::Byte(it) => format!("Byte:{it}"),
        Value::Short(it) => format!("Short:{it}"),
        Value::Int(it) => format!("Integer:{it}"),
        Value::Long(it) => format!("Long:{it}"),
        Value::Float(it) => format!("Float:{it}"),
        Value::Double(it) => format!("Double:{it}"),
        Value::Char(it) => format!("Character:{}", char::from_u32(it.into()).unwrap()),
        Value::String(it) => format!("String:{}", text(it)),
        Value::Bytes(it) => format!("Bytes:{}", hex(it)),
    })
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// As in JMS, 0 is none.
pub fn millis(time: Option<SystemTime>) -> u64 {
    time.map_or(0, |time| time.duration_since(UNIX_EPOCH).unwrap().as_millis() as u64)
}

/// `actual` may have more keys than `expected`, at any depth.
#[track_caller]
pub fn assert_has(actual: &Json, expected: &Json) {
    for (key, value) in expected.as_object().unwrap() {
        match value {
            Json::Object(_) if key == "properties" => assert_has(&actual[key], value),
            _ => assert_eq!(&actual[key], value, "{key} of {actual}"),
        }
    }
}
