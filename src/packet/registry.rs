//! The macro that turns the list of packets into the [`Packet`](super::Packet) enum.

macro_rules! registry {
    ($($family:ident: $($name:ident),*;)*) => {
        $(pub use $family::{$($name),*};)*
        registry!(@all $($($name)*)*);
    };
    (@all $($name:ident)*) => {
        /// Any packet. `Debug` and `Serialize` show the packet inside.
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize), serde(bound = "", untagged))]
        #[non_exhaustive]
        #[allow(clippy::large_enum_variant, reason = "decoding must not allocate")]
        pub enum Packet<B: Storage = Bytes> {
            $(
                #[doc = concat!("See [`", stringify!($name), "`].")]
                $name($name<B>),
            )*
            /// A packet of an unknown type.
            Raw(Raw<B>),
        }

        /// Evaluates `$body` with `$packet` bound to whichever struct is inside.
        macro_rules! inside {
            ($enum:expr, $packet:ident => $body:expr) => {
                match $enum {
                    $(Packet::$name($packet) => $body,)*
                    Packet::Raw($packet) => $body,
                }
            };
        }

        impl<'a> Packet<&'a [u8]> {
            #[inline]
            fn decode(frame: Frame<&'a [u8]>, version: Option<Version>) -> Result<Self, DecodeError> {
                match frame.packet_type() {
                    $(<$name<&[u8]>>::TYPE => decode::borrowed::<$name<_>>(frame, version),)*
                    _ => Ok(Self::Raw(Raw::from(frame))),
                }
            }
        }

        impl Packet {
            #[inline]
            fn decode_shared(frame: &Frame, version: Option<Version>) -> Result<Self, DecodeError> {
                match frame.packet_type() {
                    $(<$name<&[u8]>>::TYPE => decode::shared::<$name<_>>(frame, version),)*
                    _ => Ok(Self::Raw(frame.share(&Raw::from(frame.borrowed())))),
                }
            }

            pub(crate) fn parts(&mut self, visit: &mut dyn FnMut(Part<'_>)) {
                match self {
                    $(Self::$name(packet) => packet.parts(visit),)*
                    Self::Raw(_) => visit(Part::Opaque),
                }
            }
        }

        impl<B: Storage> Packet<B> {
            /// The bytes after the last known field.
            pub fn unknown_bytes(&self) -> &[u8] {
                match self {
                    $(Self::$name(packet) => packet.trailing.unknown_bytes(),)*
                    Self::Raw(raw) => &raw.payload,
                }
            }

            /// Makes a request ask for its reply, where that is optional.
            #[cfg(feature = "std")]
            pub(crate) fn ask_for_reply(&mut self) {
                match self {
                    $(Self::$name(packet) => packet.ask_for_reply(),)*
                    Self::Raw(_) => {}
                }
            }
        }

        impl PacketType {
            /// Who sends this type and when, or `None` if the type is unknown.
            #[inline]
            pub const fn role(self) -> Option<Role> {
                match self {
                    $(<$name<&[u8]>>::TYPE => Some(<$name>::ROLE),)*
                    _ => None,
                }
            }
        }

        $(impl<B: Storage> From<$name<B>> for Packet<B> {
            #[inline]
            fn from(packet: $name<B>) -> Self {
                Self::$name(packet)
            }
        })*

        with_storage!(Packet, |this, store| inside!(this, packet => packet.map_storage(store).into()));

        impl<B: Storage> fmt::Debug for Packet<B> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                inside!(self, packet => packet.fmt(f))
            }
        }

        impl<B: Storage> Encode for Packet<B> {
            #[inline]
            fn packet_type(&self) -> PacketType {
                inside!(self, packet => packet.packet_type())
            }

            #[inline]
            fn expected_reply(&self) -> Option<PacketType> {
                inside!(self, packet => packet.expected_reply())
            }

            #[inline]
            fn encode(
                &self,
                channel: crate::ChannelId,
                version: impl Into<Option<Version>>,
                out: &mut impl bytes::BufMut,
            ) -> Result<(), crate::EncodeError> {
                // One match, rather than one for each step of the provided method.
                let version = version.into();
                inside!(self, packet => encode::apart(packet, channel, version, out))
            }
        }

        impl<B: Storage> Layout for Packet<B> {
            fn role(&self) -> Option<Role> {
                inside!(self, packet => packet.role())
            }

            fn too_large_for(&self, version: Version) -> Option<&'static str> {
                inside!(self, packet => packet.too_large_for(version))
            }

            fn write_payload(&self, version: Version, sink: &mut impl Sink) {
                inside!(self, packet => packet.write_payload(version, sink))
            }

            fn body(&self) -> &[u8] {
                inside!(self, packet => packet.body())
            }
        }

        #[cfg(feature = "proptest")]
        impl Packet {
            pub(crate) fn strategy(packet_type: PacketType, version: Version) -> BoxedStrategy<Self> {
                match packet_type {
                    $(<$name<&[u8]>>::TYPE => <$name>::strategy(version).prop_map(Self::$name).boxed(),)*
                    _ => Payload::strategy(version)
                        .prop_map(move |payload| Self::Raw(Raw { packet_type, payload }))
                        .boxed(),
                }
            }
        }
    };
}
