use bytes::Bytes;

use super::list::list;
use crate::{
    Storage,
    storage::with_storage,
    wire::{Parse, Parsed, Parser, Sink, Write},
};

/// `XAER_PROTO`, which Artemis gives for the end of a branch that a duplicate has rolled back.
#[cfg(feature = "std")]
pub(crate) const XA_PROTOCOL_ERROR: i32 = -6;

/// Names a branch of an XA transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Xid<B: Storage = Bytes> {
    /// Says how the transaction manager built the other two fields.
    pub format_id: i32,
    /// The branch. It comes before the global id on the wire.
    pub branch_qualifier: B,
    /// The transaction.
    pub global_transaction_id: B,
}

with_storage!(Xid, |this, store| Xid {
    format_id: this.format_id,
    branch_qualifier: store(this.branch_qualifier.as_ref()),
    global_transaction_id: store(this.global_transaction_id.as_ref()),
});

#[cfg(feature = "serde")]
impl<B: Storage> serde::Serialize for Xid<B> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;

        let mut xid = serializer.serialize_struct("Xid", 3)?;
        xid.serialize_field("format_id", &self.format_id)?;
        xid.serialize_field("branch_qualifier", self.branch_qualifier.as_ref())?;
        xid.serialize_field("global_transaction_id", self.global_transaction_id.as_ref())?;
        xid.end()
    }
}

impl<'a> Parse<'a> for Xid<&'a [u8]> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        (i32::parse, <&[u8]>::parse, <&[u8]>::parse)
            .map(|(format_id, branch_qualifier, global_transaction_id)| Self {
                format_id,
                branch_qualifier,
                global_transaction_id,
            })
            .parse(input)
    }
}

impl<B: Storage> Write for Xid<B> {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        self.format_id.write(sink);
        self.branch_qualifier.as_ref().write(sink);
        self.global_transaction_id.as_ref().write(sink);
    }
}

list! {
    /// A list of XA transaction branches.
    Xids yields Xid<&[u8]>, collects Xid<C> where C: Storage
}
