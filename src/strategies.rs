//! [proptest](mod@proptest) strategies for your own tests. Every value is one that Artemis can write.
//!
//! ```
//! use artemis_core_codec::{Encode, Version, strategies};
//! use proptest::prelude::*;
//!
//! proptest!(ProptestConfig::with_cases(16), |(packet in strategies::packet(Version::LATEST))| {
//!     prop_assert!(packet.encoded_len(Version::LATEST)? >= 13);
//! });
//! ```

use alloc::vec::Vec;

use bytes::Bytes;
use proptest::{collection::vec, prelude::*, sample::select, strategy::Union};

use crate::{
    Packet, PacketType, Version,
    generate::Generate,
    message::{Headers, Message, MessageType, Properties, PropertiesBuilder, Value},
    packet::Sender,
    types::{between_brokers::*, *},
    wire::Write,
};

/// Any client–broker packet that `version` has. Fields that it lacks have their defaults, and tail
/// groups are cut at random.
pub fn packet(version: Version) -> impl Strategy<Value = Packet> {
    packet_where(version, |sender| sender != Sender::BetweenBrokers)
}

/// As [`packet`], of the types that pass between brokers.
pub fn packet_between_brokers(version: Version) -> impl Strategy<Value = Packet> {
    packet_where(version, |sender| sender == Sender::BetweenBrokers)
}

fn packet_where(version: Version, wanted: fn(Sender) -> bool) -> impl Strategy<Value = Packet> {
    let exists = |named: &&PacketType| {
        named.role().is_some_and(|role| wanted(role.sender) && role.since <= Some(version))
    };
    Union::new(PacketType::NAMED.iter().filter(exists).map(|&named| packet_of(named, version)))
}

/// As [`packet`], of one type. A type without a struct gives [`Packet::Raw`].
pub fn packet_of(packet_type: PacketType, version: Version) -> BoxedStrategy<Packet> {
    Packet::strategy(packet_type, version)
}

/// Any version that this crate speaks.
pub fn version() -> impl Strategy<Value = Version> {
    (Version::OLDEST.0..=Version::LATEST.0).prop_map(Version)
}

/// Mostly short ASCII; also other text, lone surrogates and odd lengths.
pub fn simple_string() -> impl Strategy<Value = SimpleString> {
    prop_oneof![
        9 => units(0..40).prop_map(SimpleString::from_iter),
        1 => bytes(16).prop_map(SimpleString::from_utf16le),
    ]
}

/// Text of every form, often at the lengths where the form changes.
pub fn java_string() -> impl Strategy<Value = JavaString> {
    let long = (units(1..8), 4093..4098_usize)
        .prop_map(|(pattern, length)| pattern.into_iter().cycle().take(length).collect());
    prop_oneof![12 => units(0..40), 6 => units(7..11), 1 => long].prop_map(JavaString::from_iter)
}

/// Up to eight properties of any type.
pub fn properties() -> impl Strategy<Value = Properties> {
    let plain = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<i8>().prop_map(Value::Byte),
        any::<i16>().prop_map(Value::Short),
        any::<i32>().prop_map(Value::Int),
        any::<i64>().prop_map(Value::Long),
        any::<f32>().prop_map(Value::Float),
        any::<f64>().prop_map(Value::Double),
        any::<u16>().prop_map(Value::Char),
    ];
    let entry = (simple_string(), 0..11, plain, bytes(16), simple_string());
    vec(entry, 0..=8).prop_map(|entries| {
        let mut builder = PropertiesBuilder::new();
        for (key, kind, plain, bytes, string) in entries {
            match kind {
                0 => builder.set(key, &bytes[..]),
                1 => builder.set(key, string),
                _ => builder.set(key, plain),
            };
        }
        builder.build().detach()
    })
}

/// A message with any headers. Its body is random, whatever its type says.
pub fn message() -> impl Strategy<Value = Message> {
    Message::strategy(Version::LATEST)
}

fn units(length: core::ops::Range<usize>) -> impl Strategy<Value = Vec<u16>> {
    let anything = prop_oneof![0..0x80_u16, 0x80..0x800_u16, 0xD7FF..0xE001_u16, any::<u16>()];
    prop_oneof![2 => vec(0x20..0x7F_u16, length.clone()), 1 => vec(anything, length)]
}

fn bytes(most: usize) -> impl Strategy<Value = Bytes> {
    vec(any::<u8>(), 0..=most).prop_map(Bytes::from)
}

macro_rules! generate {
    ($($name:ty => $strategy:expr;)*) => {$(
        impl Generate for $name {
            fn strategy(_: Version) -> BoxedStrategy<Self> {
                $strategy.boxed()
            }
        }
    )*};
}

/// Only packets differ by version.
fn of<T: Generate>() -> BoxedStrategy<T> {
    T::strategy(Version::LATEST)
}

fn list_of<T: Generate, L: FromIterator<T> + core::fmt::Debug>() -> impl Strategy<Value = L> {
    vec(of::<T>(), 0..4).prop_map(L::from_iter)
}

generate! {
    bool => any::<bool>();
    i8 => any::<i8>();
    f64 => prop_oneof![Just(1.0), -1e9..1e9];
    i32 => prop_oneof![any::<i32>(), -2..3];
    i64 => prop_oneof![any::<i64>(), -2..3_i64];
    Version => version();
    ChannelId => of().prop_map(ChannelId);
    ConsumerId => of().prop_map(ConsumerId);
    CorrelationId => of().prop_map(CorrelationId);
    MessageId => of().prop_map(MessageId);
    ProducerId => of().prop_map(ProducerId);
    UserId => any::<[u8; 16]>().prop_map(UserId);
    ExceptionCode => select(ExceptionCode::NAMED);
    RoutingType => select(&[RoutingType::Multicast, RoutingType::Anycast][..]);
    DisconnectReason => (0..6_i8).prop_filter_map("a known reason", DisconnectReason::from_code);
    SimpleString => simple_string();
    JavaString => java_string();
    Secret<JavaString> => java_string().prop_map(Secret::new);
    Payload => bytes(64).prop_map(Payload);
    Names => list_of::<SimpleString, _>();
    Xids => list_of::<Xid, _>();
    RoutingTypes => proptest::sample::subsequence(&[RoutingType::Multicast, RoutingType::Anycast][..], 0..=2)
        .prop_map(RoutingTypes::from_iter);
    Xid => (of(), bytes(24), bytes(24)).prop_map(|(format_id, branch_qualifier, global_transaction_id)| {
        Xid { format_id, branch_qualifier, global_transaction_id }
    });
    ParameterValue => prop_oneof![
        of().prop_map(ParameterValue::Bool),
        of().prop_map(ParameterValue::Int),
        of().prop_map(ParameterValue::Long),
        of().prop_map(ParameterValue::String),
    ];
    // Java keeps parameters in a map, so no key repeats.
    Parameters => proptest::collection::btree_map(units(0..20), of(), 0..4).prop_map(|entries| {
        let parameter = |(key, value)| Parameter { key: JavaString::from_iter(key), value: Secret::new(value) };
        entries.into_iter().map(parameter).collect()
    });
    Connector => (of(), of(), of()).prop_map(|(name, factory_class_name, parameters)| {
        Connector { name, factory_class_name, parameters }
    });
    Handshake => prop_oneof![
        Just(Handshake::default()),
        version().prop_map(Handshake::new),
        (version(), "[a-zé]{0,12}", "[ -~]{0,12}")
            .prop_map(|(version, user, password)| Handshake::with_plain_credentials(version, &user, &password)),
    ];
    Headers => (of(), of(), of(), select(MessageType::NAMED), of(), of(), of(), any::<i8>(), properties()).prop_map(
        |(message_id, address, user_id, message_type, durable, expiration, timestamp, priority, properties)| {
            Headers { message_id, address, user_id, message_type, durable, expiration, timestamp, priority, properties }
        }
    );
    Message => (of(), of()).prop_map(|(body, headers)| Message { body, headers });
}

// The values between brokers.
generate! {
    RecordId => of().prop_map(RecordId);
    TransactionId => of().prop_map(TransactionId);
    Journal => select(Journal::NAMED);
    BackupProblem => select(BackupProblem::NAMED);
    JournalOperation => select(&[JournalOperation::Update, JournalOperation::Add, JournalOperation::Event][..]);
    UpdateFlag => of().prop_map(UpdateFlag);
    StopMode => select(&[StopMode::Stop, StopMode::FailOver][..]);
    SyncKind => select(&[
        SyncKind::Bindings, SyncKind::Messages, SyncKind::LargeMessages, SyncKind::ActivationSequence,
    ][..]);
    FileKind => prop_oneof![
        of().prop_map(FileKind::Journal),
        of().prop_map(FileKind::Page),
        Just(FileKind::LargeMessage),
    ];
    FileData => prop_oneof![3 => of().prop_map(FileData::Bytes), 1 => Just(FileData::End)];
    Vote => prop_oneof![
        of().prop_map(|ballot: FailoverBallot| Ballot::Failover(ballot).into()),
        of().prop_map(|ballot: BackupBallot| Ballot::Backup(ballot).into()),
        (of(), of()).prop_map(|(handler, content)| Vote { handler, content }),
    ];
    FederationPolicy => prop_oneof![
        of().prop_map(FederationPolicy::Addresses),
        of().prop_map(FederationPolicy::Queues),
        of().prop_map(FederationPolicy::Set),
    ];
    FederationLink => of().prop_map(|settings: LinkSettings| settings.into());
    Ids => list_of::<i64, _>();
    Strings => list_of::<JavaString, _>();
    FederationPolicies => list_of::<FederationPolicy, _>();
    QueueMatches => list_of::<QueueMatch, _>();
    Transformers => list_of::<Transformer, _>();
    TransformerProperties => list_of::<TransformerProperty, _>();
}

/// A large core message: the one kind whose stored form is any bytes after their length.
impl Generate for PagedMessage {
    fn strategy(version: Version) -> BoxedStrategy<Self> {
        const LARGE: i8 = 1;
        let parts = (of::<TransactionId>(), of::<Payload>(), of::<Ids>(), simple_string());
        let paged = parts.prop_map(move |(transaction, stored, queues, address)| {
            let mut bytes = Vec::new();
            transaction.write(&mut bytes);
            stored.write_tagged(LARGE, &mut bytes);
            queues.write(&mut bytes);
            if version >= Version::LONG_PAGE_NUMBERS {
                Some(address).write(&mut bytes);
            }
            Self(Payload(bytes.into()))
        });
        paged.boxed()
    }
}
