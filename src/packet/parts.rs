//! Finds the parts of a packet that a proxy changes. Each declaration lists its own, field by field.
//!
//! None can be missed: a field compiles only if its type is listed here, and a string only if
//! `meaning!` knows the field's name too.

use super::NameKind;
use crate::{
    Version,
    message::{Headers, Message},
    types::{between_brokers::*, *},
};

pub(crate) enum Part<'a> {
    Name(NameKind, &'a mut SimpleString),
    Headers(&'a mut Headers),
    Connector(&'a mut Connector),
    Version(&'a mut Version),
    /// Something that can hold names in a form that this crate doesn't take apart.
    Opaque,
}

/// What the string in a field of this name stands for.
macro_rules! meaning {
    (address) => {
        meaning::Address
    };
    (default_address) => {
        meaning::Address
    };
    (name) => {
        meaning::Queue
    };
    (queue_name) => {
        meaning::Queue
    };
    (queue_names) => {
        meaning::Queue
    };

    (backup_group_name) => {
        meaning::Text
    };
    (bindings_directory) => {
        meaning::Text
    };
    (client_id) => {
        meaning::Text
    };
    (cluster_user) => {
        meaning::Text
    };
    (data) => {
        meaning::Text
    };
    (default_last_value_key) => {
        meaning::Text
    };
    (federation_name) => {
        meaning::Text
    };
    (filter) => {
        meaning::Text
    };
    (group_first_key) => {
        meaning::Text
    };
    (journal_directory) => {
        meaning::Text
    };
    (key) => {
        meaning::Text
    };
    (large_messages_directory) => {
        meaning::Text
    };
    (last_value_key) => {
        meaning::Text
    };
    (message) => {
        meaning::Text
    };
    (node_id) => {
        meaning::Text
    };
    (paging_directory) => {
        meaning::Text
    };
    (scale_down_group_name) => {
        meaning::Text
    };
    (scale_down_node_id) => {
        meaning::Text
    };
    (scaled_down_node_id) => {
        meaning::Text
    };
    (target_node_id) => {
        meaning::Text
    };
    (username) => {
        meaning::Text
    };

    ($other:ident) => {
        meaning::Unlisted
    };
}

pub(super) mod meaning {
    use super::NameKind;

    pub(crate) struct Address;
    pub(crate) struct Queue;
    pub(crate) struct Text;
    pub(crate) struct Unlisted;

    #[diagnostic::on_unimplemented(
        message = "say in `meaning!` whether this field holds an address, a queue's name or neither"
    )]
    pub(crate) trait Listed {
        const KIND: Option<NameKind>;
    }

    impl Listed for Address {
        const KIND: Option<NameKind> = Some(NameKind::Address);
    }

    impl Listed for Queue {
        const KIND: Option<NameKind> = Some(NameKind::Queue);
    }

    impl Listed for Text {
        const KIND: Option<NameKind> = None;
    }
}

use meaning::Listed;

/// The type of a field whose name has the meaning `M`.
pub(crate) trait Parts<M> {
    fn parts(&mut self, visit: &mut dyn FnMut(Part<'_>));
}

impl<M, T: Parts<M>> Parts<M> for Option<T> {
    fn parts(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        if let Some(value) = self {
            value.parts(visit);
        }
    }
}

impl<M: Listed> Parts<M> for SimpleString {
    fn parts(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        if let Some(kind) = M::KIND {
            visit(Part::Name(kind, self));
        }
    }
}

impl<M: Listed> Parts<M> for JavaString {
    fn parts(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        if let Some(kind) = M::KIND {
            let mut name = self.units().collect();
            visit(Part::Name(kind, &mut name));
            *self = name.units().collect();
        }
    }
}

impl<M: Listed> Parts<M> for Names {
    fn parts(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
        let visited = self.iter().map(|name| {
            let mut name = name.detach();
            Parts::<M>::parts(&mut name, visit);
            name
        });
        *self = visited.collect();
    }
}

macro_rules! parts {
    ($($($name:ty)|+ => |$this:pat_param, $visit:pat_param| $body:expr;)*) => {$($(
        impl<M> Parts<M> for $name {
            #[inline]
            fn parts(&mut self, $visit: &mut dyn FnMut(Part<'_>)) {
                let $this = self;
                $body
            }
        }
    )+)*};
}

parts! {
    Headers => |headers, visit| visit(Part::Headers(headers));
    Message => |message, visit| visit(Part::Headers(&mut message.headers));
    Connector => |connector, visit| visit(Part::Connector(connector));
    Version => |version, visit| visit(Part::Version(version));
    Handshake => |handshake, visit| handshake.change_version(|it| visit(Part::Version(it)));

    // Journals and pages hold names in Artemis's storage formats, and policies hold patterns.
    Journal | FileKind | FileData | PagedMessage | FederationPolicies => |_, visit| visit(Part::Opaque);

    bool | i8 | i32 | i64 | Ids | Payload | Secret<JavaString> | Xid | Xids
    | ChannelId | ConsumerId | CorrelationId | MessageId | ProducerId | RecordId | TransactionId
    | BackupProblem | DisconnectReason | ExceptionCode | JournalOperation | RoutingType
    | RoutingTypes | StopMode | SyncKind | Vote
    | FederationCredentials | FederationLink | Transformers => |_, _| ();
}
