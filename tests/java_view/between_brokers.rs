//! As `exact`, for the values that pass between brokers.

use std::collections::BTreeMap;

use artemis_core_codec::types::{between_brokers::*, *};
use artemis_core_codec::{ContentError, Storage};
use serde_json::{Value as Json, json};

use super::exact::{Described, Exact, exact};

/// A struct as `Serialize` gives it, but with these fields exact.
macro_rules! mended {
    ($this:expr, $($field:ident),+) => {{
        let mut json = json!($this);
        $(json[stringify!($field)] = $this.$field.exact()?;)+
        json
    }};
}

/// Java reads a problem that it has no name for as null.
impl Exact for BackupProblem {
    fn exact(&self) -> Described {
        Ok(json!(self.name().map(|_| self.0)))
    }
}

exact! {
    PagedMessage: |message| message.0.exact()?;
    FileData: |data| match data {
        FileData::Bytes(bytes) => bytes.exact()?,
        FileData::End => json!(""),
    };
    FileKind: |file| match file {
        FileKind::Page(address) => json!({"Page": address.exact()?}),
        other => json!(other),
    };
    Vote: |vote| json!({
        "handler": vote.handler.exact()?,
        "content": vote.content.exact()?,
        "ballot": vote.ballot().map_or(Ok(json!("malformed")), |ballot| ballot.exact())?,
    });
    Ballot: |ballot| match ballot {
        Ballot::Failover(ballot) => mended!(ballot, node_id, connector),
        Ballot::Backup(ballot) => mended!(ballot, node_id),
        other => panic!("{other:?}"),
    };
    FederationCredentials: |credentials| mended!(credentials, user, password);
    FederationLink: |link| {
        let link = link.settings();
        let mut json = mended!(link, name, username, password, policy_refs, upstream_connector);
        json["retry_interval_multiplier"] = json!(link.retry_interval_multiplier.to_bits().cast_signed());
        json
    };
    FederationPolicy: |policy| match policy {
        FederationPolicy::Addresses(it) => json!({"Addresses": mended!(it, name, transformer_ref, includes, excludes)}),
        FederationPolicy::Queues(it) => json!({"Queues": mended!(it, name, transformer_ref, includes, excludes)}),
        FederationPolicy::Set(it) => json!({"Set": mended!(it, name, policy_refs)}),
        other => panic!("{other:?}"),
    };
    QueueMatch: |it| mended!(it, address_match, queue_match);
    Transformer: |it| mended!(it, name, class_name, properties);
    TransformerProperty: |it| mended!(it, key, value);

    Strings: |list| set(list.iter(), |text| key(Some(*text)))?;
    QueueMatches: |list| set(list.iter(), |it| key(it.address_match) + "/" + &key(it.queue_match))?;
    Transformers: |list| set(list.iter(), |it| key(Some(it.name)))?;
    TransformerProperties: |list| set(list.iter(), |it| key(Some(it.key)))?;
    FederationPolicies: |list| set(list.iter(), |policy| match policy {
        FederationPolicy::Addresses(AddressPolicy { name, .. })
        | FederationPolicy::Queues(QueuePolicy { name, .. })
        | FederationPolicy::Set(PolicySet { name, .. }) => key(Some(*name)),
        other => panic!("{other:?}"),
    })?;
}

fn key(text: Option<JavaString<&[u8]>>) -> String {
    text.map_or("-".into(), |text| hex::encode(SimpleString::from_iter(text.units()).as_bytes()))
}

/// In the order of their keys. As in Java's maps, the last of equal keys wins.
fn set<T: Exact>(
    items: impl Iterator<Item = T>,
    key: impl Fn(&T) -> String,
) -> Result<Json, ContentError> {
    BTreeMap::from_iter(items.map(|item| (key(&item), item))).values().map(T::exact).collect()
}
