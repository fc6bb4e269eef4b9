//! Describes the crate's values as the Java oracle describes Artemis's, so that equality of JSON
//! compares every field by name. `testdata/README.md` explains the form.

#![allow(dead_code, reason = "each test target uses a part")]

mod between_brokers;
pub mod exact;

use std::fs;
use std::path::Path;

use artemis_core_codec::{
    ChannelId, ContentError, Encode, Frame, JavaString, Packet, PacketType, SimpleString, Version,
    packet::AddMetadata,
};
pub use exact::Exact;
use serde_json::{Value as Json, json};

/// The bytes of a file under `testdata/`.
pub fn testdata(name: &str) -> Vec<u8> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata");
    fs::read(path.join(name)).unwrap_or_else(|error| panic!("testdata/{name}: {error}"))
}

/// The lines of a `.jsonl` file under `testdata/`.
pub fn testdata_lines(name: &str) -> Vec<Json> {
    let lines = serde_json::Deserializer::from_reader(std::io::Cursor::new(testdata(name)));
    lines.into_iter().map(Result::unwrap).collect()
}

pub fn unhex(hex: &Json) -> Vec<u8> {
    hex::decode(hex.as_str().unwrap()).unwrap()
}

pub fn version_of(sample: &Json) -> Version {
    Version(serde_json::from_value(sample["version"].clone()).unwrap())
}

/// All 108 types.
pub fn registered_types() -> Vec<PacketType> {
    let named = PacketType::NAMED.iter().copied();
    let registered: Vec<_> = named.filter(|named| named.role().is_some()).collect();
    assert_eq!(registered.len(), 108);
    registered
}

pub fn encode(packet: &impl Encode, channel: ChannelId, version: Version) -> Vec<u8> {
    let mut frame = Vec::new();
    packet.encode(channel, version, &mut frame).unwrap();
    assert_eq!(packet.encoded_len(version), Ok(frame.len()));
    frame
}

/// Makes the length prefix true again after an edit.
pub fn mend_length(frame: &mut [u8]) {
    let length = u32::try_from(frame.len() - 4).unwrap();
    frame[..4].copy_from_slice(&length.to_be_bytes());
}

/// Asserts that a frame which Java wrote decodes to Java's values, and encodes to Java's bytes.
pub fn assert_agrees(frame: Frame<&[u8]>, java: &Json) {
    let version = version_of(java);
    let context = || format!("{frame:?} at {version}: {}", hex::encode(frame.as_bytes()));
    let packet = frame.decode(version).unwrap_or_else(|error| panic!("{error}, in {}", context()));
    let mut java = java.clone();
    java.as_object_mut().unwrap().remove("hex");
    assert_eq!(describe(frame, packet, version), Ok(java), "{}", context());
    assert!(is_read_to_its_end(&packet), "{}", context());
    let encoded = encode(&packet, frame.channel(), version);
    assert_eq!(encoded, frame.as_bytes(), "{}", context());
}

/// Whether the packet's type is known, and all of its bytes but the padding of a file's last part.
pub fn is_read_to_its_end(packet: &Packet<&[u8]>) -> bool {
    match packet {
        Packet::Raw(_) => false,
        Packet::SyncFile(_) => true,
        _ => packet.unknown_bytes().is_empty(),
    }
}

/// Asserts that both kinds of string hold a sample's text, and encode it as Java did.
pub fn assert_string_agrees(java: &Json) {
    let simple_form = unhex(&java["simple_string"]);
    let units = SimpleString::from_utf16le(&simple_form[4..]);
    let (simple, string) = match java["text"].as_str() {
        Some(text) => (SimpleString::from(text), JavaString::from(text)),
        None => (units.units().collect(), units.units().collect()),
    };
    assert_eq!(simple, units);
    assert_eq!(simple.exact(), Ok(java["text"].clone()));
    assert_eq!(simple.java_hash_code(), java["hash_code"]);

    // A packet that is two strings and nothing else.
    let written = AddMetadata::new(string.clone(), string.clone());
    let frame = encode(&written, ChannelId::FIRST_SESSION, Version::LATEST);
    let frame = Frame::new(&frame[..]).unwrap();
    assert_eq!(frame.payload(), unhex(&java["string"]).repeat(2));
    let read: AddMetadata<_> = frame.decode_as(None).unwrap();
    assert_eq!(read.key.exact(), Ok(java["text"].clone()));
}

/// What the oracle would say of `frame`, which holds `packet`. Fails if its properties are malformed.
pub fn describe(
    frame: Frame<&[u8]>,
    packet: Packet<&[u8]>,
    version: Version,
) -> Result<Json, ContentError> {
    let packet_type = packet.packet_type();
    let cost = match packet {
        Packet::SendMessage(send) => Some(send.message.credit_cost()),
        Packet::SendLarge(send) => Some(send.headers.credit_cost()),
        Packet::SendChunk(send) => Some(send.credit_cost(version)),
        _ => None,
    };
    Ok(json!({
        "name": packet_type.name(),
        "type": packet_type,
        "version": version,
        "channel": frame.channel(),
        "is_response": packet_type.role().map(|role| role.is_response),
        "is_confirmed": frame.counts_for_confirmation(),
        "cost": cost,
        "fields": fields(packet, version)?,
    }))
}

fn fields(packet: Packet<&[u8]>, version: Version) -> Result<Json, ContentError> {
    let mut fields = json!(packet);

    // `Serialize` is for logs: it hides secrets and bodies, and mends text. These come from the API.
    macro_rules! exactly {
        ($($($name:ident)|+ => $fields:tt)*) => {
            match packet {
                $($(Packet::$name(inner) => exactly!(@set inner $fields),)+)*
                _ => {}
            }
        };
        (@set $inner:ident [$($field:ident),+]) => {{
            $(fields[stringify!($field)] = $inner.$field.exact()?;)+
        }};
    }
    exactly! {
        AddMetadata | AddMetadataV2 | AddUniqueMetadata => [key, data]
        BindingQuery | CreateProducer | CreditGrant | CreditRefusal | CreditRequest => [address]
        BindingQueryResponse | BindingQueryResponseV2 | BindingQueryResponseV3 => [queue_names]
        BindingQueryResponseV4 | BindingQueryResponseV5 => [queue_names, default_last_value_key]
        Connect => [node_id, handshake]
        ConnectResponse => [handshake]
        CreateAddress => [address, routing_types]
        CreateConsumer => [queue_name, filter]
        CreateQueue | CreateSharedQueue => [address, queue_name, filter]
        CreateQueueV2 | CreateSharedQueueV2 =>
            [address, queue_name, filter, routing_type, last_value_key, group_first_key]
        CreateSession => [name, username, password, default_address]
        CreateSessionV2 => [name, username, password, default_address, client_id]
        DeleteQueue | QueueQuery => [queue_name]
        Deliver | Exception | SendMessage | XaResponse => [message]
        DeliverChunk | SendChunk => [chunk]
        DeliverLarge | SendLarge => [headers]
        Disconnect | SlowConsumerKill => [node_id]
        DisconnectV2 => [node_id, scale_down_node_id]
        DisconnectV3 => [node_id, reason, target_node_id, target_connector]
        QueueQueryResponse | QueueQueryResponseV2 => [filter, address, name]
        QueueQueryResponseV3 =>
            [filter, address, name, routing_type, last_value_key, group_first_key]
        Reattach => [name]
        Topology => [node_id, primary, backup]
        TopologyV2 => [node_id, primary, backup, backup_group_name]
        TopologyV3 | TopologyV4 =>
            [node_id, primary, backup, backup_group_name, scale_down_group_name]
        XaCommit | XaEnd | XaFailed | XaForget | XaJoin => [xid]
        XaPrepare | XaResume | XaRollback | XaStart => [xid]
        XaInDoubtResponse => [xids]

        AnnounceNode =>
            [node_id, backup_group_name, connector, backup_connector, scale_down_group_name]
        AnnounceScaleDown => [target_node_id, scaled_down_node_id]
        BackupRefusal => [problem]
        BackupRequest => [
            journal_directory, bindings_directory, large_messages_directory, paging_directory, node_id
        ]
        ClusterConnect => [cluster_user, cluster_password]
        FederationConnect => [federation_name, credentials, policies, transformers, link]
        PrimaryStopping => [mode]
        QuorumVote | QuorumVoteResponse => [vote]
        RegisterBackup => [cluster_user, cluster_password, connector]
        ReplicateAppend | ReplicateAppendTx => [operation, record]
        ReplicateDeleteTx | ReplicatePrepare => [record]
        ReplicateLargeWrite => [chunk]
        ReplicatePageEvent => [address]
        ReplicatePageWrite => [paged_message]
        SyncFile => [file, data]
        SyncStep => [node_id, kind]
    }

    // Java has a subclass where we have a version gate, and a default where we have `None`.
    let object = fields.as_object_mut().unwrap();
    let (correlated_since, uncorrelated) = match packet {
        Packet::Commit(_) => (132, -1),
        Packet::Exception(_) => (130, 0),
        _ => (130, -1),
    };
    if version.0 < correlated_since {
        object.remove("correlation_id");
    } else if let Some(absent @ Json::Null) = object.get_mut("correlation_id") {
        *absent = json!(uncorrelated);
    }
    if let Some(absent @ Json::Null) = object.get_mut("pending_record_id") {
        *absent = json!(0);
    }
    if version.0 < 134 && matches!(packet, Packet::SendMessage(_) | Packet::SendChunk(_)) {
        object.remove("producer_id");
    }
    if let Packet::ConnectResponse(_) = packet {
        let handshake = object["handshake"].as_object_mut().unwrap();
        handshake.retain(|key, _| key == "version");
    }
    Ok(fields)
}
