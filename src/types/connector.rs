use alloc::{
    format,
    string::{String, ToString},
};
use core::fmt;

use bytes::Bytes;

use super::{JavaString, Secret, list::list};
use crate::{
    Problem, Storage,
    storage::with_storage,
    wire::{Nullable, Parse, Parsed, Parser, Sink, Write, fail, parse_as},
};

/// Parameters whose values are shown. Any other may be a password, whatever it is called.
const PUBLIC_KEYS: [&str; 12] = [
    "host",
    "port",
    "localAddress",
    "localPort",
    "protocols",
    "scheme",
    "serverId",
    "sslEnabled",
    "httpEnabled",
    "httpUpgradeEnabled",
    "tcpSendBufferSize",
    "tcpReceiveBufferSize",
];

const TCP: &str = "org.apache.activemq.artemis.core.remoting.impl.netty.NettyConnectorFactory";
const IN_PROCESS: &str = "org.apache.activemq.artemis.core.remoting.impl.invm.InVMConnectorFactory";

/// How to reach a broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(bound = ""))]
#[doc(alias = "TransportConfiguration")]
pub struct Connector<B: Storage = Bytes> {
    /// The connector's name in the broker's configuration.
    pub name: JavaString<B>,
    /// The Java class that opens such a connection.
    pub factory_class_name: JavaString<B>,
    /// The host, the port and other settings. The keys of "extra" settings start with `$.EP.`.
    pub parameters: Parameters<B>,
}

impl Connector {
    /// A plain TCP connection to `host`, with every other setting left to the client.
    pub fn tcp(name: JavaString, host: &str, port: u16) -> Self {
        let parameter = |(key, text): (&str, &str)| Parameter {
            key: key.into(),
            value: Secret::new(ParameterValue::String(text.into())),
        };
        let port = port.to_string();
        let parameters = [("host", host), ("port", &port)].into_iter().map(parameter).collect();
        Self { name, factory_class_name: TCP.into(), parameters }
    }
}

impl<B: Storage> Connector<B> {
    /// Where it connects to, in the form that sockets take. As in Java, the host defaults to
    /// `localhost` and the port to 61616.
    ///
    /// `None` if it connects within a process, or if its port is none. The host is the peer's text.
    ///
    /// ```
    /// use artemis_core_codec::types::Connector;
    ///
    /// assert_eq!(Connector::tcp("a".into(), "::1", 5672).host_and_port().unwrap(), "[::1]:5672");
    /// ```
    pub fn host_and_port(&self) -> Option<String> {
        let (host, port) = self.tcp_address()?;
        Some(if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") })
    }

    /// An IPv6 host has no brackets.
    pub(crate) fn tcp_address(&self) -> Option<(String, u16)> {
        let port = self.text("port", "61616").parse().ok()?;
        let host = self.text("host", "localhost").trim_matches(['[', ']']).into();
        (self.factory_class_name != IN_PROCESS).then_some((host, port))
    }

    /// Artemis takes a parameter as a string or as a value of its type.
    pub(crate) fn text(&self, key: &str, default: &str) -> String {
        match self.parameters.get(key) {
            None => default.into(),
            Some(ParameterValue::String(text)) => text.to_string_lossy(),
            Some(ParameterValue::Int(number)) => number.to_string(),
            Some(ParameterValue::Long(number)) => number.to_string(),
            Some(ParameterValue::Bool(flag)) => flag.to_string(),
        }
    }
}

with_storage!(Connector, |this, store| Connector {
    name: this.name.map_storage(store),
    factory_class_name: this.factory_class_name.map_storage(store),
    parameters: this.parameters.map_storage(store),
});

impl<B: Storage> Nullable for Connector<B> {}

impl<'a> Parse<'a> for Connector<&'a [u8]> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        (JavaString::parse, JavaString::parse, Parameters::parse)
            .map(|(name, factory_class_name, parameters)| Self {
                name,
                factory_class_name,
                parameters,
            })
            .parse(input)
    }
}

impl<B: Storage> Write for Connector<B> {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        self.name.write(sink);
        self.factory_class_name.write(sink);
        self.parameters.write(sink);
    }
}

list! {
    /// The settings of a [`Connector`].
    Parameters yields Parameter<&[u8]>, collects Parameter<C> where C: Storage
}

impl<B: Storage> Parameters<B> {
    /// The value of `key`. If the key repeats the last one wins, as in Java.
    pub fn get(&self, key: &str) -> Option<ParameterValue<&[u8]>> {
        let found = self.iter().filter(|parameter| parameter.key == key).last()?;
        Some(*found.value.expose())
    }
}

/// One setting of a [`Connector`].
///
/// `Debug` and `Serialize` show the values of a few harmless keys, such as `host` and `port`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Parameter<B: Storage = Bytes> {
    /// The setting's name.
    pub key: JavaString<B>,
    /// Its value, which may be a key store's password.
    pub value: Secret<ParameterValue<B>>,
}

/// The value of a [`Parameter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(bound = "", untagged))]
pub enum ParameterValue<B: Storage = Bytes> {
    /// Tag 0.
    Bool(bool),
    /// Tag 1.
    Int(i32),
    /// Tag 2.
    Long(i64),
    /// Tag 3.
    String(JavaString<B>),
}

impl<B: Storage> Parameter<B> {
    fn public_value(&self) -> Option<&ParameterValue<B>> {
        PUBLIC_KEYS.iter().any(|key| self.key == *key).then(|| self.value.expose())
    }
}

impl<B: Storage> fmt::Debug for Parameter<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.public_value() {
            Some(value) => write!(f, "{:?}: {value:?}", self.key),
            None => write!(f, "{:?}: {:?}", self.key, self.value),
        }
    }
}

/// As a pair of key and value.
#[cfg(feature = "serde")]
impl<B: Storage> serde::Serialize for Parameter<B> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.public_value() {
            Some(value) => (&self.key, value).serialize(serializer),
            None => (&self.key, &self.value).serialize(serializer),
        }
    }
}

impl<'a> Parse<'a> for Parameter<&'a [u8]> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        (JavaString::parse, Secret::parse).map(|(key, value)| Self { key, value }).parse(input)
    }
}

impl<'a> Parse<'a> for ParameterValue<&'a [u8]> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        match i8::parse(input)? {
            (rest, 0) => parse_as(rest, Self::Bool),
            (rest, 1) => parse_as(rest, Self::Int),
            (rest, 2) => parse_as(rest, Self::Long),
            (rest, 3) => parse_as(rest, Self::String),
            (_, tag) => fail(input, Problem::UnknownTag(tag)),
        }
    }
}

impl<B: Storage> Write for Parameter<B> {
    fn write(&self, sink: &mut impl Sink) {
        self.key.write(sink);
        match self.value.expose() {
            ParameterValue::Bool(value) => value.write_tagged(0, sink),
            ParameterValue::Int(value) => value.write_tagged(1, sink),
            ParameterValue::Long(value) => value.write_tagged(2, sink),
            ParameterValue::String(value) => value.write_tagged(3, sink),
        }
    }
}
