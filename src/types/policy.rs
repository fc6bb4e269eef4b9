//! Which addresses and queues a federation covers.

use bytes::Bytes;

use super::{
    JavaString,
    list::{Strings, list},
    record::records,
};
use crate::{
    Problem, Storage,
    wire::{Parse, Parsed, Sink, Write, fail, named, parse_as},
};

const ADDRESSES: &str =
    "org.apache.activemq.artemis.core.config.federation.FederationAddressPolicyConfiguration";
const QUEUES: &str =
    "org.apache.activemq.artemis.core.config.federation.FederationQueuePolicyConfiguration";
const SET: &str = "org.apache.activemq.artemis.core.config.federation.FederationPolicySet";

/// A rule of a federation.
///
/// On the wire it is the name of a Java class, and then that class's fields. Those have no length,
/// so nothing can be read past an unknown class.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(bound = ""))]
#[non_exhaustive]
pub enum FederationPolicy<B: Storage = Bytes> {
    /// See [`AddressPolicy`].
    Addresses(AddressPolicy<B>),
    /// See [`QueuePolicy`].
    Queues(QueuePolicy<B>),
    /// See [`PolicySet`].
    Set(PolicySet<B>),
}

records! {
    /// Copies what is sent to some addresses of the upstream broker.
    pub struct AddressPolicy {
        /// What links and sets call it.
        name: JavaString<B>,
        /// Whether the queue that it makes upstream is deleted once unused.
        auto_delete: Option<bool>,
        /// After how many milliseconds.
        auto_delete_delay: Option<i64>,
        /// The most messages that it may hold then.
        auto_delete_message_count: Option<i64>,
        /// How many links a message may cross.
        max_hops: i32,
        /// The name of a [`Transformer`](super::between_brokers::Transformer) to apply.
        transformer_ref: Option<JavaString<B>>,
        /// Patterns of the addresses to cover.
        includes: Strings<B>,
        /// Patterns of those to leave out.
        excludes: Strings<B>,
        /// Whether a divert counts as demand for an address.
        enable_divert_bindings: bool,
    }

    /// Lets consumers take from some queues of the upstream broker.
    pub struct QueuePolicy {
        /// What links and sets call it.
        name: JavaString<B>,
        /// Whether another federation's consumers count as demand.
        include_federated: bool,
        /// Added to the priority of the consumers that it makes upstream.
        priority_adjustment: Option<i32>,
        /// The name of a [`Transformer`](super::between_brokers::Transformer) to apply.
        transformer_ref: Option<JavaString<B>>,
        /// The queues to cover.
        includes: QueueMatches<B>,
        /// Those to leave out.
        excludes: QueueMatches<B>,
    }

    /// Selects queues. A missing pattern matches all.
    pub struct QueueMatch {
        /// A pattern of addresses.
        address_match: Option<JavaString<B>>,
        /// A pattern of queue names.
        queue_match: Option<JavaString<B>>,
    }

    /// Several policies under one name.
    pub struct PolicySet {
        /// What links and sets call it.
        name: JavaString<B>,
        /// The names of the policies.
        policy_refs: Strings<B>,
    }
}

list! {
    /// The rules of a federation.
    FederationPolicies yields FederationPolicy<&[u8]>, collects FederationPolicy<C> where C: Storage
}

list! {
    /// The queues that a [`QueuePolicy`] selects.
    QueueMatches yields QueueMatch<&[u8]>, collects QueueMatch<C> where C: Storage
}

impl<'a> Parse<'a> for FederationPolicy<&'a [u8]> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        match named::<JavaString<_>>(input, "class_name")? {
            (rest, class) if class == ADDRESSES => parse_as(rest, Self::Addresses),
            (rest, class) if class == QUEUES => parse_as(rest, Self::Queues),
            (rest, class) if class == SET => parse_as(rest, Self::Set),
            _ => fail(input, Problem::UnknownClass),
        }
    }
}

impl<B: Storage> Write for FederationPolicy<B> {
    fn write(&self, sink: &mut impl Sink) {
        fn write_as(class: &str, policy: &impl Write, sink: &mut impl Sink) {
            JavaString::from(class).write(sink);
            policy.write(sink);
        }
        match self {
            Self::Addresses(policy) => write_as(ADDRESSES, policy, sink),
            Self::Queues(policy) => write_as(QUEUES, policy, sink),
            Self::Set(policy) => write_as(SET, policy, sink),
        }
    }
}
