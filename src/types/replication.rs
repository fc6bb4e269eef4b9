//! The values that a primary and its backup exchange.

use bytes::Bytes;

use super::{Payload, SimpleString};
use crate::{
    Problem, Storage, Version,
    open_enum::open_enum,
    storage::{with_storage, without_storage},
    wire::{
        Fault, Narrow, Parse, ParseRest, Parsed, Sink, Write, WriteRest, fail, parse_as,
        transparent,
    },
};

open_enum! {
    /// One of a broker's two journals: that of its addresses and queues, or that of its messages.
    pub struct Journal(pub i8) {
        BINDINGS = 0,
        MESSAGES = 1,
    }
}

open_enum! {
    /// Why a primary refuses a backup.
    #[doc(alias = "BackupRegistrationProblem")]
    pub struct BackupProblem(pub i32) {
        EXCEPTION = 0,
        AUTHENTICATION = 1,
        ALREADY_REPLICATING = 2,
    }
}

transparent!(Journal, BackupProblem);
without_storage!(Journal, BackupProblem);

/// Declares an enum that travels as a number. Any other number reads as the variant after `else`,
/// or is an error if there is none.
macro_rules! coded {
    ($(
        $(#[$meta:meta])*
        $name:ident: $repr:ty { $($(#[$doc:meta])* $variant:ident = $code:literal,)* } $(else $other:ident)?;
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize))]
        pub enum $name {
            $($(#[$doc])* $variant = $code,)*
        }

        impl Parse<'_> for $name {
            #[inline]
            fn parse(input: &[u8]) -> Parsed<'_, Self> {
                match <$repr>::parse(input)? {
                    $((rest, $code) => Ok((rest, Self::$variant)),)*
                    $((rest, _) => Ok((rest, Self::$other)),)?
                    #[allow(unreachable_patterns, reason = "some have a fallback")]
                    (_, code) => fail(input, Problem::UnknownTag(code as i8)),
                }
            }
        }

        impl Write for $name {
            #[inline]
            fn write(&self, sink: &mut impl Sink) {
                (*self as $repr).write(sink);
            }
        }

        without_storage!($name);
    )*};
}

coded! {
    /// What a record does to a journal. It is one byte, and an unknown one reads as `Add`.
    JournalOperation: i8 {
        /// It adds to the record that has its id.
        Update = 0,
        /// It is a new record.
        Add = 1,
        /// It is kept only for the journal's history. Below version 131 it travels as `Add`.
        Event = 2,
    } else Add;

    /// What the ids of a [`SyncStep`](crate::packet::SyncStep) stand for. It is one byte.
    #[derive(Default)]
    SyncKind: i8 {
        /// The files of [`Journal::BINDINGS`].
        #[default]
        Bindings = 0,
        /// The files of [`Journal::MESSAGES`].
        Messages = 1,
        /// Large messages, each of which has a file.
        LargeMessages = 2,
        /// One number, which grows each time a broker of the pair becomes active.
        ActivationSequence = 3,
    };

    /// What a backup should do when its primary stops. It is an i32, and all but 0 is `FailOver`.
    StopMode: i32 {
        /// Stay passive.
        Stop = 0,
        /// Take over.
        FailOver = 1,
    } else FailOver;
}

/// A [`JournalOperation`] below version 131: true for an update.
#[derive(Clone, Copy, Debug)]
pub struct UpdateFlag(pub(crate) bool);

transparent!(UpdateFlag);

impl From<UpdateFlag> for JournalOperation {
    #[inline]
    fn from(UpdateFlag(update): UpdateFlag) -> Self {
        if update { Self::Update } else { Self::Add }
    }
}

impl Narrow for JournalOperation {
    type Older = UpdateFlag;

    #[inline]
    fn narrow(&self) -> Option<UpdateFlag> {
        Some(UpdateFlag(*self == Self::Update))
    }
}

/// What a file that is copied to a backup belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(bound = ""))]
pub enum FileKind<B: Storage = Bytes> {
    /// Tag 0: this journal.
    Journal(Journal),
    /// Tag 1: the pages of this address.
    Page(SimpleString<B>),
    /// Tag 2: a large message.
    #[default]
    LargeMessage,
}

with_storage!(FileKind, |this, store| match this {
    Self::Journal(journal) => FileKind::Journal(*journal),
    Self::Page(address) => FileKind::Page(address.map_storage(store)),
    Self::LargeMessage => FileKind::LargeMessage,
});

impl<'a> Parse<'a> for FileKind<&'a [u8]> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        match i8::parse(input)? {
            (at, 0) => match Journal::parse(at)? {
                (rest, journal) if journal.name().is_some() => Ok((rest, Self::Journal(journal))),
                (_, Journal(code)) => fail(at, Problem::UnknownTag(code)),
            },
            (rest, 1) => parse_as(rest, Self::Page),
            (rest, 2) => Ok((rest, Self::LargeMessage)),
            (_, tag) => fail(input, Problem::UnknownTag(tag)),
        }
    }
}

impl<B: Storage> Write for FileKind<B> {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        match self {
            Self::Journal(journal) => journal.0.write_tagged(0, sink),
            Self::Page(address) => address.write_tagged(1, sink),
            Self::LargeMessage => 2_i8.write(sink),
        }
    }
}

/// The next part of a file that is copied to a backup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(bound = ""))]
pub enum FileData<B: Storage = Bytes> {
    /// A length of -1, or any negative one: there is no more.
    #[default]
    End,
    /// A length and that many bytes. None at all end the file too.
    #[cfg_attr(feature = "serde", serde(untagged))]
    Bytes(Payload<B>),
}

with_storage!(FileData, |this, store| match this {
    Self::End => FileData::End,
    Self::Bytes(bytes) => FileData::Bytes(bytes.map_storage(store)),
});

impl<'a> Parse<'a> for FileData<&'a [u8]> {
    #[inline]
    fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
        match i32::parse(input)? {
            (rest, ..0) => Ok((rest, Self::End)),
            _ => parse_as(input, Self::Bytes),
        }
    }
}

impl<B: Storage> Write for FileData<B> {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        match self {
            Self::End => (-1_i32).write(sink),
            Self::Bytes(bytes) => bytes.write(sink),
        }
    }

    #[inline]
    fn body(&self) -> Option<&[u8]> {
        match self {
            Self::End => None,
            Self::Bytes(bytes) => Some(bytes),
        }
    }
}

/// A message as a broker pages it, left as bytes: it has no length, and each of the broker's
/// protocols stores its messages in its own way.
///
/// The bytes are an i64 transaction id, a byte for the kind of message, the stored message and a
/// list of i64 queue ids. From version 133 the address can follow, as a nullable [`SimpleString`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(bound = ""))]
pub struct PagedMessage<B: Storage = Bytes>(pub Payload<B>);

with_storage!(PagedMessage, |this, store| PagedMessage(this.0.map_storage(store)));

impl<'a> ParseRest<'a> for PagedMessage<&'a [u8]> {
    #[inline]
    fn parse_rest(bytes: &'a [u8], _: Version) -> Result<Self, Fault> {
        Ok(Self(Payload(bytes)))
    }
}

impl<B: Storage> WriteRest for PagedMessage<B> {
    const DEPENDS_ON_VERSION: bool = false;

    #[inline]
    fn write_rest(&self, _: Version, sink: &mut impl Sink) {
        sink.put_body(&self.0);
    }

    #[inline]
    fn body(&self) -> Option<&[u8]> {
        Some(&self.0)
    }
}
