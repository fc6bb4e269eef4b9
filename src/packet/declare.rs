//! The macro that turns a packet's declaration into its struct, decoder, encoder and strategy.
//!
//! A field's type chooses its encoding. A modifier says when the field is on the wire:
//!
//! | Modifier | The field is there |
//! |---|---|
//! | `[since 130]` | from that version on |
//! | `[unless flag]` | if that earlier field is false |
//! | `[tail 2]` | if any byte remains where that group of fields starts |
//! | `[tail 1 if test]` | likewise if `test` holds of the earlier fields, and otherwise always |
//! | `[below 133 as i32]` | always, but as that other type below that version |
//! | `[rest size]` | always, and takes all but the last `size(version)` bytes |
//!
//! A field with `= default` gets a setter and reads as that default when absent. The others are the
//! arguments of `new`. Write `Name<B>` if those arguments fix the storage.
//!
//! A string's field needs a line in `meaning!`, which says whether it is an address or a queue's name.
//!
//! A request names the newest form of its reply after an arrow: `-> NULL_RESPONSE`, or
//! `-> NULL_RESPONSE if requires_response` where a field decides.

use core::fmt;

use crate::types::Payload;

/// The expression in brackets if there is one, or else the other.
macro_rules! either {
    ([] $otherwise:expr) => {
        $otherwise
    };
    ([$special:expr] $otherwise:expr) => {
        $special
    };
}

/// Sorts the fields into arguments and defaults, and writes `new`.
macro_rules! constructor {
    ($name:ident $generic:tt [$($argument:tt)*] [$($value:tt)*] $field:ident: $ty:ty, $($more:tt)*) => {
        constructor!($name $generic [$($argument)* $field: $ty,] [$($value)* $field,] $($more)*);
    };
    ($name:ident $generic:tt $arguments:tt [$($value:tt)*] $field:ident: $ty:ty = $default:expr, $($more:tt)*) => {
        constructor!($name $generic $arguments [$($value)* $field: $default,] $($more)*);
    };
    ($name:ident [] [] $values:tt) => {
        constructor!(@new $name [] [] $values);

        impl Default for $name {
            fn default() -> Self {
                Self::new()
            }
        }
    };
    ($name:ident $generic:tt $arguments:tt $values:tt) => {
        constructor!(@new $name $generic $arguments $values);
    };
    (@new $name:ident [$($storage:ident)?] [$($argument:tt)*] [$($value:tt)*]) => {
        impl<$($storage: Storage)?> $name<$($storage)?> {
            /// A packet whose other fields have their defaults.
            #[inline]
            pub fn new($($argument)*) -> Self {
                Self { $($value)* trailing: Trailing::default() }
            }
        }
    };
}

macro_rules! packets {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident $(<$storage:ident>)? = ($constant:ident, $role:expr)
        $(-> $reply:ident $(if $asks:ident)?)? {$(
            $(#[$field_meta:meta])*
            $field:ident: $ty:ty
            $([rest $trailer:expr])? $([since $since:literal])? $([unless $flag:ident])?
            $([tail $group:literal $(if $optional:expr)?])? $([below $widened:literal as $narrow:ty])?
            $(= $default:expr)?,
        )*}
    )*) => {$(pastey::paste! {
        $(#[$meta])*
        ///
        #[doc = concat!("Type [`", stringify!($constant), "`](crate::PacketType::", stringify!($constant), ").")]
        #[doc(alias = "" $constant)]
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize), serde(bound = ""))]
        #[non_exhaustive]
        pub struct $name<B: Storage = Bytes> {
            $(
                $(#[$field_meta])*
                $(#[doc = concat!("\n\nOn the wire from version ", $since, ".")])?
                $(#[doc = concat!("\n\nOn the wire unless `", stringify!($flag), "` is true.")])?
                $(#[doc = concat!("\n\nIn tail group ", $group, ", which older peers leave out.")])?
                $(#[doc = concat!("\n\nNarrower on the wire below version ", $widened, ".")])?
                pub $field: $ty,
            )*
            /// How the packet ended on the wire.
            #[cfg_attr(feature = "serde", serde(skip))]
            pub trailing: Trailing<B>,
        }

        constructor!($name [$($storage)?] [] [] $($field: $ty $(= $default)?,)*);

        impl<B: Storage> $name<B> {$($(
            #[doc = concat!("Sets `", stringify!($field), "`. The default is `", stringify!($default), "`.")]
            #[inline]
            #[must_use]
            pub fn [<with_ $field>](self, $field: $ty) -> Self {
                Self { $field, ..self }
            }
        )?)*}

        with_storage!($name, |this, store| $name {
            $($field: this.$field.map_storage(store),)*
            trailing: this.trailing.map_storage(store),
        });

        impl<B: Storage> fmt::Debug for $name<B> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let fields: &[(&str, &dyn fmt::Debug)] = &[$((stringify!($field), &self.$field)),*];
                debug_packet(f, stringify!($name), fields, self.trailing.unknown_bytes())
            }
        }

        impl<B: Storage> $name<B> {
            pub(super) const ROLE: Role = Role {
                layout_depends_on_version: false
                    $($(|| $since > 0)? $(|| $widened > 0)? $(|| {let _ = $trailer; <$ty>::DEPENDS_ON_VERSION})?)*,
                $(reply: Some(PacketType::$reply),)?
                ..$role
            };

            #[cfg(feature = "std")]
            pub(super) fn ask_for_reply(&mut self) {
                $($(self.$asks = true;)?)?
            }
        }

        #[allow(unused_variables, reason = "not every packet has a field")]
        impl $name {
            #[inline]
            pub(super) fn parts(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
                $(Parts::<meaning!($field)>::parts(&mut self.$field, visit);)*
            }
        }

        #[allow(unused_mut, unused_variables, reason = "not every packet has every modifier")]
        impl<'a> ReadPayload<'a> for $name<&'a [u8]> {
            const TYPE: PacketType = PacketType::$constant;
            const ROLE: Role = Self::ROLE;

            #[inline(always)]
            fn read_payload(mut reader: Reader<'a>, version: Version) -> Result<Self, Fault> {
                let mut groups = TailGroups::START;
                $(
                    let present = true
                        $(&& version >= Version($since))?
                        $(&& is_false($flag))?
                        $(&& (groups.has($group, &reader) $(|| is_false($optional))?))?;
                    let name = stringify!($field);
                    let $field = either!(
                        [
                            $(reader.field_before(name, $trailer(version), version)?)?
                            $(if version < Version($widened) {
                                reader.field::<$narrow>(name)?.into()
                            } else {
                                reader.field(name)?
                            })?
                        ]
                        either!([$(if present { reader.field(name)? } else { $default })?] reader.field(name)?)
                    );
                )*
                Ok(Self { $($field,)* trailing: groups.finish(reader) })
            }
        }

        impl<B: Storage> Encode for $name<B> {
            #[inline]
            fn packet_type(&self) -> PacketType {
                PacketType::$constant
            }

            #[inline]
            fn expected_reply(&self) -> Option<PacketType> {
                Self::ROLE.reply $($(.filter(|_| self.$asks))?)?
            }
        }

        #[allow(unused_variables, reason = "not every packet has every modifier")]
        impl<B: Storage> Layout for $name<B> {
            #[inline]
            fn role(&self) -> Option<Role> {
                Some(Self::ROLE)
            }

            #[inline]
            fn too_large_for(&self, version: Version) -> Option<&'static str> {
                $($(if version < Version($widened) && self.$field.narrow().is_none() {
                    return Some(stringify!($field));
                })?)*
                None
            }

            // Inlined into the count of its bytes, most of it folds to a constant.
            #[inline(always)]
            fn write_payload(&self, version: Version, sink: &mut impl Sink) {
                // A group that didn't come is written all the same if one of its fields was set since.
                let groups = self.trailing.groups
                    $($(.max($group * u8::from(self.$field != <$ty>::default())))?)*;
                $(
                    if true $(&& version >= Version($since))? $(&& !self.$flag)? $(&& $group <= groups)? {
                        either!(
                            [
                                $({let _ = $trailer; self.$field.write_rest(version, sink)})?
                                $(match self.$field.narrow().filter(|_| version < Version($widened)) {
                                    Some(narrow) => <$narrow>::write(&narrow, sink),
                                    None => self.$field.write(sink),
                                })?
                            ]
                            self.$field.write(sink)
                        );
                    }
                )*
                // Artemis finds the fields after a message from the frame's end, so nothing may follow.
                let ends_open = true $($(&& {let _ = $trailer; false})?)*;
                if ends_open && !self.trailing.unknown.is_empty() {
                    sink.put(&self.trailing.unknown);
                }
            }

            #[inline]
            fn body(&self) -> &[u8] {
                None$(.or(self.$field.body()))*.unwrap_or_default()
            }
        }

        #[cfg(feature = "proptest")]
        #[allow(unused_mut, unused_variables, reason = "not every packet has every modifier")]
        impl Generate for $name {
            fn strategy(version: Version) -> BoxedStrategy<Self> {
                #[allow(dead_code, reason = "not every packet has a field with storage")]
                type B = Bytes;
                let values = pairs!($(({
                    let values = <$ty>::strategy(version);
                    $(let narrow = <$narrow>::strategy(version).prop_map_into().boxed();
                    let values = if version < Version($widened) { narrow } else { values };)?
                    values
                }))* (tail_cut()));
                values.prop_map(move |pairs!($($field)* cut)| {
                    // No peer reads a packet that is cut at a conditional tail.
                    let mut complete = true;
                    $(
                        let present = true
                            $(&& version >= Version($since))?
                            $(&& !$flag)?
                            $(&& { complete &= $group <= cut $(|| {let _ = $optional; true})?; complete })?;
                        $(let $field = if present { $field } else { $default };)?
                    )*
                    let cut_short = Trailing { groups: cut, ..Trailing::default() };
                    Self { $($field,)* trailing: if complete { Trailing::default() } else { cut_short } }
                }).boxed()
            }
        }
    })*};
}

/// Everything that a file of declarations needs.
pub(super) mod prelude {
    pub(crate) use core::fmt;

    pub(crate) use bytes::Bytes;
    #[cfg(feature = "proptest")]
    pub(crate) use proptest::strategy::{BoxedStrategy, Strategy};

    #[cfg(feature = "proptest")]
    pub(crate) use crate::generate::{Generate, pairs, tail_cut};
    pub(in crate::packet) use crate::{
        PacketType, Storage, Version,
        packet::{
            declare::{debug_packet, is_false},
            decode::{ReadPayload, TailGroups},
            encode::{Encode, Layout},
            parts::{Part, Parts, meaning},
            role::*,
        },
        storage::with_storage,
        types::{between_brokers::*, *},
        wire::{Fault, Narrow, Reader, Sink, Write},
    };
}

/// Also tells the compiler the flag's type before the struct is built.
#[inline]
pub(super) fn is_false(flag: bool) -> bool {
    !flag
}

pub(super) fn debug_packet(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    fields: &[(&str, &dyn fmt::Debug)],
    unknown: &[u8],
) -> fmt::Result {
    let mut packet = f.debug_struct(name);
    for (name, value) in fields {
        packet.field(name, value);
    }
    if !unknown.is_empty() {
        packet.field("trailing", &Payload(unknown));
    }
    packet.finish()
}
