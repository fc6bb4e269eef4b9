//! Lists stay on the wire as a count and bytes. They are checked when decoded, and read on demand.

use alloc::vec::Vec;
use core::iter;

use bytes::Bytes;

use super::{JavaString, SimpleString};
use crate::{
    Storage,
    wire::{Parse, Parsed, Sink, Write, count, items, write_length},
};

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct RawList<B> {
    pub(super) count: usize,
    pub(super) items: B,
}

impl<B: Storage> RawList<B> {
    #[inline]
    pub(super) fn iter<'a, T: Parse<'a>>(&'a self) -> impl Iterator<Item = T> + Clone {
        let mut rest = self.items.as_ref();
        iter::from_fn(move || {
            let item;
            (rest, item) = T::parse(rest).ok()?;
            Some(item)
        })
    }

    #[inline]
    pub(super) fn map<'a, C>(&'a self, store: impl Fn(&'a [u8]) -> C) -> RawList<C> {
        RawList { count: self.count, items: store(self.items.as_ref()) }
    }
}

impl<'a> RawList<&'a [u8]> {
    #[inline]
    pub(super) fn parse<T: Parse<'a>>(input: &'a [u8]) -> Parsed<'a, Self> {
        let (input, count) = count(input)?;
        let (input, items) = items::<T>(input, count)?;
        Ok((input, Self { count, items }))
    }
}

impl<T: Write> FromIterator<T> for RawList<Bytes> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut encoded = Vec::new();
        let count = items.into_iter().inspect(|item| item.write(&mut encoded)).count();
        Self { count, items: encoded.into() }
    }
}

impl<B: Storage> Write for RawList<B> {
    #[inline]
    fn write(&self, sink: &mut impl Sink) {
        write_length(self.count, sink);
        sink.put(self.items.as_ref());
    }
}

/// Declares a public list type over [`RawList`].
macro_rules! list {
    ($(#[$meta:meta])* $name:ident yields $borrowed:ty, collects $item:ty $(where $storage:ident: Storage)?) => {
        $(#[$meta])*
        ///
        /// Build one with `collect`.
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $name<B: Storage = bytes::Bytes>($crate::types::list::RawList<B>);

        const _: () = {
            use $crate::{types::list::RawList, wire::{Parse, Parsed, Sink, Write}};

            impl<B: Storage> $name<B> {
                /// The number of items.
                pub fn len(&self) -> usize {
                    self.0.count
                }

                /// Whether there are no items.
                pub fn is_empty(&self) -> bool {
                    self.len() == 0
                }

                /// The items, in wire order.
                #[inline]
                pub fn iter(&self) -> impl Iterator<Item = $borrowed> + Clone {
                    self.0.iter()
                }
            }

            $crate::storage::with_storage!($name, |this, store| $name(this.0.map(store)));

            impl<$($storage: Storage)?> FromIterator<$item> for $name {
                fn from_iter<I: IntoIterator<Item = $item>>(items: I) -> Self {
                    Self(RawList::from_iter(items))
                }
            }

            impl<B: Storage> core::fmt::Debug for $name<B> {
                fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                    f.debug_list().entries(self.iter()).finish()
                }
            }

            #[cfg(feature = "serde")]
            impl<B: Storage> serde::Serialize for $name<B> {
                fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    serializer.collect_seq(self.iter())
                }
            }

            impl<'a> Parse<'a> for $name<&'a [u8]> {
                #[inline]
                fn parse(input: &'a [u8]) -> Parsed<'a, Self> {
                    let (input, list) = RawList::parse::<$borrowed>(input)?;
                    Ok((input, Self(list)))
                }
            }

            impl<B: Storage> Write for $name<B> {
                #[inline]
                fn write(&self, sink: &mut impl Sink) {
                    self.0.write(sink);
                }
            }
        };
    };
}

pub(super) use list;

list! {
    /// A list of queue names.
    Names yields SimpleString<&[u8]>, collects SimpleString<C> where C: Storage
}

list! {
    /// A list of Java strings.
    Strings yields JavaString<&[u8]>, collects JavaString<C> where C: Storage
}

list! {
    /// A list of numbers that name files.
    Ids yields i64, collects i64
}
