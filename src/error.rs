//! One error type for each reaction: close the connection, skip a frame, or mend a value.

use core::fmt;

use thiserror::Error;

use crate::{PacketType, Version};

/// The stream can't be cut into frames any more. Close the connection.
///
/// Offsets count from the first byte of the stream.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum FrameError {
    /// A length prefix promises more than the limit.
    #[error("the frame at stream offset {offset} is {size} bytes long, over the limit of {limit}")]
    TooLarge {
        /// Where the frame starts.
        offset: u64,
        /// The size promised, prefix included.
        size: u64,
        /// The limit in force.
        limit: usize,
    },
    /// A length prefix is negative, or leaves no room for the header.
    #[error(
        "the frame at stream offset {offset} has a length of {length}, but its header alone takes 9 bytes"
    )]
    BadLength {
        /// Where the frame starts.
        offset: u64,
        /// The prefix as read.
        length: i32,
    },
    /// The stream ended inside a frame.
    #[error("the frame at stream offset {offset} is cut off after {received} bytes")]
    CutOff {
        /// Where the frame starts.
        offset: u64,
        /// How much of it arrived.
        received: usize,
    },
    /// The stream opens as another protocol does.
    #[error("the peer speaks {0}, not the Artemis core protocol; check the port and its settings")]
    Foreign(ForeignProtocol),
}

/// A protocol that is often pointed at a core port by mistake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ForeignProtocol {
    /// TLS, which has to be unwrapped before the bytes reach this crate.
    Tls,
    /// AMQP, of any version.
    Amqp,
    /// STOMP.
    Stomp,
    /// OpenWire, the protocol of ActiveMQ Classic.
    OpenWire,
    /// MQTT.
    Mqtt,
    /// HTTP, including WebSocket upgrades.
    Http,
}

impl fmt::Display for ForeignProtocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tls => "TLS",
            Self::Amqp => "AMQP",
            Self::Stomp => "STOMP",
            Self::OpenWire => "OpenWire",
            Self::Mqtt => "MQTT",
            Self::Http => "HTTP",
        })
    }
}

/// One frame doesn't hold the packet that it claims to. The frames after it are still readable.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("cannot decode {packet_type}: `{field}` at frame offset {offset}: {problem}")]
#[non_exhaustive]
pub struct DecodeError {
    /// The frame's type.
    pub packet_type: PacketType,
    /// The field that could not be read.
    pub field: &'static str,
    /// Where the bad value starts, counted from the frame's length prefix.
    pub offset: usize,
    /// What is wrong with it.
    pub problem: Problem,
}

/// A message's properties or body are malformed. They are parsed only when read.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("cannot read the message's {part} at offset {offset}: {problem}")]
#[non_exhaustive]
pub struct ContentError {
    /// What was being read.
    pub part: &'static str,
    /// Where the bad value starts, counted from the start of that part.
    pub offset: usize,
    /// What is wrong with it.
    pub problem: Problem,
}

/// What is wrong with a value on the wire.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum Problem {
    /// The bytes end inside the value.
    #[error("the bytes end inside it")]
    Truncated,
    /// A length or count is negative, or otherwise impossible.
    #[error("{0} is not a valid length")]
    BadLength(i32),
    /// A length or count reaches past the bytes that remain.
    #[error("a length of {0} reaches past the end")]
    PastEnd(i32),
    /// A byte that selects a type has no meaning.
    #[error("{0} is not a known type tag")]
    UnknownTag(i8),
    /// The name of a Java class selects a layout, and is none that Artemis has.
    #[error("it names an unknown Java class")]
    UnknownClass,
    /// Text is not in Artemis's UTF form.
    #[error("the text is not in Artemis's UTF form")]
    BadText,
    /// A well-known property has another type than Artemis gives it.
    #[error("the property has the wrong type")]
    WrongValueType,
    /// The body is compressed.
    #[error("it is compressed; inflate it first")]
    Compressed,
    /// The layout depends on the protocol version, and none was given.
    #[error("its layout depends on the protocol version, which is not known")]
    VersionUnknown,
    /// The frame was decoded as a packet of another type.
    #[error("expected {0}")]
    OtherPacket(PacketType),
}

/// A packet can't be encoded. Nothing was written.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum EncodeError {
    /// The packet is newer than the connection's version.
    #[error("{packet_type} needs protocol version {since}, but the connection speaks {version}")]
    NotInVersion {
        /// The packet's type.
        packet_type: PacketType,
        /// The first version that has it.
        since: Version,
        /// The version given.
        version: Version,
    },
    /// The packet or its layout depends on the protocol version, and none was given.
    #[error("{0} depends on the protocol version, which is not known")]
    VersionUnknown(PacketType),
    /// A field is narrower at the connection's version, and its value doesn't fit.
    #[error("`{field}` of {packet_type} is too large for protocol version {version}")]
    OutOfRange {
        /// The packet's type.
        packet_type: PacketType,
        /// The field.
        field: &'static str,
        /// The version given.
        version: Version,
    },
    /// The frame would be larger than the 2 GiB that its length prefix can express.
    #[error("{packet_type} would take {size} bytes, more than a frame can hold")]
    TooLarge {
        /// The packet's type.
        packet_type: PacketType,
        /// The size of the frame.
        size: usize,
    },
    /// The buffer has a fixed size, and too little of it is left.
    #[error("{packet_type} takes {size} bytes, but the buffer has room for {room}")]
    NoRoom {
        /// The packet's type.
        packet_type: PacketType,
        /// The size of the frame.
        size: usize,
        /// The room left.
        room: usize,
    },
}

/// A Java string that is not valid Unicode: it holds a lone surrogate, or half a code unit.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("the string is not valid UTF-16")]
#[non_exhaustive]
pub struct InvalidText;
