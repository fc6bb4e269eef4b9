//! Artemis's management API, as messages.

use artemis_core_codec::message::{MessageType, Value as Property};
use serde_json::Value;

use crate::{Destination, Error, Message, Result};

pub(crate) fn address() -> Destination {
    Destination::Address("activemq.management".into())
}

/// The body is a JSON array of arguments, laid out as a text message's.
pub(crate) fn operation(resource: &str, name: &str, arguments: &[Value]) -> Message {
    request(resource, Value::from(arguments).to_string()).with_property("_AMQ_OperationName", name)
}

pub(crate) fn attribute(resource: &str, name: &str) -> Message {
    request(resource, "[]".into()).with_property("_AMQ_Attribute", name)
}

fn request(resource: &str, arguments: String) -> Message {
    Message::from(arguments).with_durable(false).with_property("_AMQ_ResourceName", resource)
}

/// The body is a JSON array of one result, whatever type the reply says it has.
pub(crate) fn result(resource: &str, mut reply: Message) -> Result<Value> {
    reply.headers.message_type = MessageType::TEXT;
    let text = reply.text()?;
    let results: Vec<Value> = match text.is_empty() {
        true => Vec::new(),
        false => {
            serde_json::from_str(&text).map_err(|error| Error::Unreadable(error.to_string()))?
        }
    };
    match (
        results.into_iter().next().unwrap_or_default(),
        reply.property("_AMQ_OperationSucceeded"),
    ) {
        (result, Some(Property::Bool(true))) => Ok(result),
        // The broker's words leave out the resource, though a wrong one is the usual cause.
        (Value::String(words), _) => Err(Error::Management(format!("{resource}: {words}"))),
        (other, _) => Err(Error::Management(format!("{resource}: {other}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_names_its_resource() {
        let reply = Message::from(r#"["no good"]"#).with_property("_AMQ_OperationSucceeded", false);
        let error = result("queue.odrers", reply).unwrap_err();
        assert!(matches!(error, Error::Management(it) if it == "queue.odrers: no good"));
    }
}
