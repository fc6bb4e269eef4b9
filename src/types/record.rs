//! The macro for a value that is nothing but its fields, one after another.

/// Declares a struct with its parser, its encoder and its strategy.
macro_rules! records {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $ty:ty,)* }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize), serde(bound = ""))]
        pub struct $name<B: $crate::Storage = bytes::Bytes> {
            $($(#[$field_meta])* pub $field: $ty,)*
        }

        const _: () = {
            use $crate::wire::{Parse, Parsed, Sink, Write, named};

            $crate::storage::with_storage!($name, |this, store| $name {
                $($field: this.$field.map_storage(store),)*
            });

            impl<'a> Parse<'a> for $name<&'a [u8]> {
                #[inline]
                fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
                    $(let (input, $field) = named(input, stringify!($field))?;)*
                    Ok((input, Self { $($field),* }))
                }
            }

            impl<B: $crate::Storage> Write for $name<B> {
                #[inline]
                fn write(&self, sink: &mut impl Sink) {
                    $(self.$field.write(sink);)*
                }
            }

            #[cfg(feature = "proptest")]
            impl $crate::generate::Generate for $name {
                fn strategy(version: $crate::Version) -> proptest::strategy::BoxedStrategy<Self> {
                    use proptest::strategy::Strategy;
                    use $crate::generate::pairs;

                    type B = bytes::Bytes;
                    pairs!($((<$ty>::strategy(version)))*)
                        .prop_map(|pairs!($($field)*)| Self { $($field),* })
                        .boxed()
                }
            }
        };
    )*};
}

pub(super) use records;
