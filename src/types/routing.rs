//! Small enumerations. Artemis writes "none" as -1, and reads any unknown value as none.

use super::list::list;
use crate::{
    Problem, Storage,
    storage::without_storage,
    wire::{Parse, Parsed, Sink, Write, fail, parse_as},
};

macro_rules! optional_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $code:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize))]
        pub enum $name {
            $($(#[$doc])* $variant = $code,)*
        }

        impl $name {
            #[inline]
            pub(crate) fn from_code(code: i8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl Parse<'_> for Option<$name> {
            #[inline]
            fn parse(input: &[u8]) -> Parsed<'_, Self> {
                parse_as(input, $name::from_code)
            }
        }

        impl Write for Option<$name> {
            #[inline]
            fn write(&self, sink: &mut impl Sink) {
                self.map_or(-1, |value| value as i8).write(sink);
            }
        }

        without_storage!($name);
    };
}

optional_enum! {
    /// How an address hands a message to its queues.
    RoutingType {
        /// To every queue: publish and subscribe.
        Multicast = 0,
        /// To one queue: point to point.
        Anycast = 1,
    }
}

optional_enum! {
    /// Why a broker ends a connection.
    #[non_exhaustive]
    DisconnectReason {
        /// The client should connect to the target instead.
        Redirect = 0,
        /// As `Redirect`, after a critical error.
        RedirectOnCriticalError = 1,
        /// The broker is handing its messages to the target.
        ScaleDown = 2,
        /// As `ScaleDown`, after a critical error.
        ScaleDownOnCriticalError = 3,
        /// The broker is stopping.
        ShutDown = 4,
        /// As `ShutDown`, after a critical error.
        ShutDownOnCriticalError = 5,
    }
}

/// In a list there is no "none".
impl Parse<'_> for RoutingType {
    #[inline]
    fn parse(input: &[u8]) -> Parsed<'_, Self> {
        let (rest, code) = i8::parse(input)?;
        match Self::from_code(code) {
            Some(routing_type) => Ok((rest, routing_type)),
            None => fail(input, Problem::UnknownTag(code)),
        }
    }
}

impl Write for RoutingType {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        Some(*self).write(sink);
    }
}

list! {
    /// The routing types of an address.
    RoutingTypes yields RoutingType, collects RoutingType
}
