//! How a broker asks another to federate with it.

use alloc::vec::Vec;
use core::fmt;

use bytes::Bytes;

use super::{
    Connector, JavaString, Secret,
    list::{Strings, list},
    record::records,
};
use crate::{
    Storage,
    storage::{with_storage, without_storage},
    wire::{Nullable, Parse, Parsed, Sink, Write, consumed},
};

records! {
    /// The login for those of a federation's links that have none of their own.
    #[derive(Eq, Hash)]
    pub struct FederationCredentials {
        /// Who connects.
        user: Option<JavaString<B>>,
        /// Their password.
        password: Option<Secret<JavaString<B>>>,
    }

    /// A Java class that changes each federated message.
    pub struct Transformer {
        /// What policies call it.
        name: JavaString<B>,
        /// The class.
        class_name: JavaString<B>,
        /// Its settings.
        properties: TransformerProperties<B>,
    }

    /// One setting of a [`Transformer`].
    pub struct TransformerProperty {
        /// The setting's name.
        key: JavaString<B>,
        /// Its value, which may be a password.
        value: Secret<JavaString<B>>,
    }

    /// The content of a [`FederationLink`]. Times are in milliseconds.
    #[doc(alias = "FederationDownstreamConfiguration")]
    pub struct LinkSettings {
        /// The link's name.
        name: JavaString<B>,
        /// Who connects, if not the federation's user.
        username: Option<JavaString<B>>,
        /// Their password.
        password: Option<Secret<JavaString<B>>>,
        /// Whether both directions use one connection.
        share_connection: bool,
        /// Added to the priority of the consumers that the link makes.
        priority_adjustment: i32,
        /// The time between pings.
        client_failure_check_period: i64,
        /// How long either end may stay silent.
        connection_ttl: i64,
        /// The first wait before connecting again.
        retry_interval: i64,
        /// How that wait grows.
        retry_interval_multiplier: f64,
        /// The longest wait. Artemis writes `retry_interval` here too.
        max_retry_interval: i64,
        /// How often to try the first connection; -1 for ever.
        initial_connect_attempts: i32,
        /// How often to try after that; -1 for ever.
        reconnect_attempts: i32,
        /// How long a call waits for its reply.
        call_timeout: i64,
        /// How long it waits for a failover to end.
        call_failover_timeout: i64,
        /// The names of the policies that the link follows.
        policy_refs: Strings<B>,
        /// How to reach the broker that asks.
        upstream_connector: Connector<B>,
    }
}

without_storage!(f64);

impl<B: Storage> Nullable for FederationCredentials<B> {}

list! {
    /// The transformers of a federation.
    Transformers yields Transformer<&[u8]>, collects Transformer<C> where C: Storage
}

list! {
    /// The settings of a [`Transformer`].
    TransformerProperties yields TransformerProperty<&[u8]>, collects TransformerProperty<C> where C: Storage
}

/// How the receiver should connect back to the broker that asks it to federate.
///
/// It is checked when decoded but stays in wire form, or it would make every
/// [`Packet`](crate::Packet) larger. Build one from its [`LinkSettings`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FederationLink<B: Storage = Bytes>(B);

impl<B: Storage> FederationLink<B> {
    /// The settings.
    pub fn settings(&self) -> LinkSettings<&[u8]> {
        LinkSettings::parse(self.0.as_ref()).expect("checked when it was made").1
    }
}

impl<B: Storage> From<LinkSettings<B>> for FederationLink {
    fn from(settings: LinkSettings<B>) -> Self {
        let mut encoded = Vec::new();
        settings.write(&mut encoded);
        Self(encoded.into())
    }
}

with_storage!(FederationLink, |this, store| FederationLink(store(this.0.as_ref())));

impl<B: Storage> fmt::Debug for FederationLink<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings().fmt(f)
    }
}

#[cfg(feature = "serde")]
impl<B: Storage> serde::Serialize for FederationLink<B> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.settings().serialize(serializer)
    }
}

impl<'a> Parse<'a> for FederationLink<&'a [u8]> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        let (rest, _) = LinkSettings::parse(input)?;
        Ok((rest, Self(consumed(input, rest))))
    }
}

impl<B: Storage> Write for FederationLink<B> {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        sink.put(self.0.as_ref());
    }
}
