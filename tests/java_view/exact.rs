//! JSON without loss, for the types whose `Serialize` hides or mends something.

use std::collections::{BTreeMap, BTreeSet};

use artemis_core_codec::message::{Headers, Message, Properties, Value};
use artemis_core_codec::types::{between_brokers::*, *};
use artemis_core_codec::{ContentError, Storage};
use serde_json::{Value as Json, json};

pub type Described = Result<Json, ContentError>;

pub trait Exact {
    fn exact(&self) -> Described;
}

impl<T: Exact> Exact for Option<T> {
    fn exact(&self) -> Described {
        self.as_ref().map_or(Ok(Json::Null), T::exact)
    }
}

impl<T: Exact> Exact for Secret<T> {
    fn exact(&self) -> Described {
        self.expose().exact()
    }
}

macro_rules! by_code {
    ($($name:ty),*) => {$(
        impl Exact for $name {
            fn exact(&self) -> Described {
                Ok(json!(*self as i8))
            }
        }
    )*};
}

by_code!(RoutingType, DisconnectReason, JournalOperation, StopMode, SyncKind);

macro_rules! exact {
    ($($name:ident: |$this:ident| $json:expr;)*) => {$(
        impl<B: Storage> Exact for $name<B> {
            fn exact(&self) -> Described {
                let $this = self;
                Ok($json)
            }
        }
    )*};
}

pub(super) use exact;

exact! {
    SimpleString: |text| match text.try_to_string() {
        Ok(text) => json!(text),
        Err(_) => json!({"utf16le": hex::encode(text.as_bytes())}),
    };
    JavaString: |text| SimpleString::from_iter(text.units()).exact()?;
    Payload: |bytes| json!(hex::encode(&bytes[..]));
    Names: |names| names.iter().map(|name| name.exact()).collect::<Result<_, _>>()?;
    Xids: |xids| xids.iter().map(|xid| xid.exact()).collect::<Result<_, _>>()?;
    RoutingTypes: |types| json!(BTreeSet::from_iter(types.iter().map(|routing| routing as i8)));
    Xid: |xid| json!({
        "format_id": xid.format_id,
        "branch_qualifier": hex::encode(&xid.branch_qualifier),
        "global_transaction_id": hex::encode(&xid.global_transaction_id),
    });
    Handshake: |handshake| json!({
        "version": handshake.version().map_or(0, |version| version.0),
        "mechanism": handshake.mechanism().exact()?,
        "auth_data": handshake.auth_data().map(|data| hex::encode(data.expose())),
    });
    Connector: |connector| json!({
        "name": connector.name.exact()?,
        "factory_class_name": connector.factory_class_name.exact()?,
        "parameters": entries(connector.parameters.iter().map(parameter))?,
    });
    Properties: |properties| entries(properties.iter().map(|entry| {
        let (key, value) = entry?;
        Ok((key.detach(), typed(value)?))
    }))?;
    Headers: |headers| {
        let mut json = json!(headers);
        json["address"] = headers.address.exact()?;
        json["user_id"] = json!(headers.user_id.map(|id| hex::encode(id.0)));
        json["properties"] = headers.properties.exact()?;
        json
    };
    Message: |message| json!({"body": message.body.exact()?, "headers": message.headers.exact()?});
}

fn parameter(parameter: Parameter<&[u8]>) -> Result<(SimpleString, Json), ContentError> {
    let value = match *parameter.value.expose() {
        ParameterValue::Bool(value) => Value::Bool(value),
        ParameterValue::Int(value) => Value::Int(value),
        ParameterValue::Long(value) => Value::Long(value),
        ParameterValue::String(value) => Value::String(value),
    };
    Ok((parameter.key.units().collect(), typed(value)?))
}

/// Pairs in the order of their keys' bytes. As in Java's maps, the last of equal keys wins.
fn entries(entries: impl Iterator<Item = Result<(SimpleString, Json), ContentError>>) -> Described {
    let mut sorted = BTreeMap::new();
    for entry in entries {
        let (key, value) = entry?;
        sorted.insert(key.as_bytes().to_vec(), json!([key.exact()?, value]));
    }
    Ok(sorted.into_values().collect())
}

pub fn typed<S: Exact>(value: Value<'_, S>) -> Described {
    Ok(match value {
        Value::Null => json!({"null": null}),
        Value::Bool(value) => json!({"boolean": value}),
        Value::Byte(value) => json!({"byte": value}),
        Value::Bytes(value) => json!({"bytes": hex::encode(value)}),
        Value::Short(value) => json!({"short": value}),
        Value::Int(value) => json!({"int": value}),
        Value::Long(value) => json!({"long": value}),
        Value::Float(value) => json!({"float": value.to_bits().cast_signed()}),
        Value::Double(value) => json!({"double": value.to_bits().cast_signed()}),
        Value::String(value) => json!({"string": value.exact()?}),
        Value::Char(value) => json!({"char": value}),
    })
}
