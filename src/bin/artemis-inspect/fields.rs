//! A packet's fields as they are shown. Text and JSON both start from here, so they hide the same.

use artemis_core_codec::{
    JavaString, Packet,
    message::{Body, Headers, Message},
};
use serde_json::{Map, Value, json};

const HIDDEN: &str = "<hidden>";

/// Applications put credentials in properties and metadata too, under names that hold these.
const SECRET_WORDS: [&str; 13] = [
    "pass",
    "pwd",
    "secret",
    "token",
    "auth",
    "credential",
    "apikey",
    "accesskey",
    "privatekey",
    "jwt",
    "bearer",
    "cookie",
    "signature",
];

type Borrowed<'a> = Packet<&'a [u8]>;

fn message<'a>(packet: &Borrowed<'a>) -> Option<Message<&'a [u8]>> {
    match packet {
        Packet::SendMessage(send) => Some(send.message),
        Packet::Deliver(delivery) => Some(delivery.message),
        _ => None,
    }
}

pub fn headers<'a>(packet: &Borrowed<'a>) -> Option<Headers<&'a [u8]>> {
    match packet {
        Packet::SendLarge(send) => Some(send.headers),
        Packet::DeliverLarge(delivery) => Some(delivery.headers),
        _ => message(packet).map(|message| message.headers),
    }
}

/// The library hides passwords, session names, connector settings and bodies. This hides the rest.
pub fn of(packet: &Borrowed<'_>, with_bodies: bool) -> Value {
    let mut fields = json!(packet);
    match packet {
        Packet::AddMetadata(_) | Packet::AddMetadataV2(_) | Packet::AddUniqueMetadata(_)
            if fields["key"].as_str().is_some_and(names_secret) =>
        {
            fields["data"] = HIDDEN.into();
        }
        Packet::Exception(exception) => {
            fields["message"] = exception.message.map(error_text).into();
            fields["code_name"] = exception.code.name().into();
        }
        Packet::XaResponse(reply) => fields["message"] = reply.message.map(error_text).into(),
        Packet::SendChunk(send) if with_bodies => {
            fields["chunk"]["hex"] = hex::encode(&*send.chunk).into();
        }
        Packet::DeliverChunk(delivery) if with_bodies => {
            fields["chunk"]["hex"] = hex::encode(&*delivery.chunk).into();
        }
        _ => {}
    }
    if let Some(headers) = headers(packet) {
        let parent = if message(packet).is_some() { &mut fields["message"] } else { &mut fields };
        let shown = &mut parent["headers"];
        shown["user_id"] = headers.user_id.map(|id| hex::encode(id.0)).into();
        if let Some(properties) = shown["properties"].as_object_mut() {
            hide_secrets(properties);
        }
    }
    if let Some(message) = message(packet).filter(|_| with_bodies) {
        let (kind, content) =
            body(&message).unwrap_or_else(|| ("hex", hex::encode(&*message.body).into()));
        fields["message"]["body"][kind] = content;
    }
    if !matches!(packet, Packet::Raw(_)) && !packet.unknown_bytes().is_empty() {
        fields["trailing"] = json!({ "length": packet.unknown_bytes().len() });
    }
    fields
}

/// The broker's words, up to where they quote a message's properties, as for a duplicate.
pub fn error_text(text: JavaString<&[u8]>) -> String {
    let text = text.to_string_lossy();
    match text.split_once("TypedProperties[") {
        Some((words, _)) => format!("{words}{HIDDEN}"),
        None => text.to_string(),
    }
}

fn names_secret(key: &str) -> bool {
    let letters = key.to_ascii_lowercase().replace(['-', '_', '.', ' '], "");
    SECRET_WORDS.iter().any(|word| letters.contains(word))
}

fn hide_secrets(properties: &mut Map<String, Value>) {
    for (_, value) in properties.iter_mut().filter(|(key, _)| names_secret(key)) {
        *value = HIDDEN.into();
    }
}

/// `None` unless the body has a structure, and keeps to it.
fn body(message: &Message<&[u8]>) -> Option<(&'static str, Value)> {
    match message.content().ok()? {
        Body::Text(text) => Some(("text", json!(text))),
        Body::Map(map) if map.iter().all(|entry| entry.is_ok()) => Some(("map", json!(map))),
        Body::Stream(values) => {
            Some(("stream", json!(values.collect::<Result<Vec<_>, _>>().ok()?)))
        }
        _ => None,
    }
}

/// As `key=value` pairs, each after a space. Nulls are left out, and lengths read `<5 bytes>`.
pub fn write_text(fields: &Value, line: &mut String) {
    for (key, value) in fields.as_object().into_iter().flatten() {
        match (key.as_str(), value) {
            (_, Value::Null) => {}
            ("message" | "headers" | "handshake", Value::Object(_)) => write_text(value, line),
            (key, Value::Object(sized))
                if key != "properties" && sized.get("length").is_some_and(Value::is_u64) =>
            {
                line.push_str(&format!(" {key}=<{} bytes>", value["length"]));
                for (kind, content) in sized.iter().filter(|(kind, _)| *kind != "length") {
                    line.push_str(&format!(" {kind}={content}"));
                }
            }
            _ => line.push_str(&format!(" {key}={value}")),
        }
    }
}
